//! The sampler against the interpreter.

use exactscm_core::{Backend, Model, Options, sample};

use crate::models::{circuit, logistic};
use crate::{floats, interpreted, with};

const ROWS: usize = 20_001;

fn draw(model: &Model, text: &str, backend: Backend) -> Vec<f64> {
    let options = Options { backend, ..Options::default() };
    let columns = with(&options, |context| sample(model, &[text.into()], None, ROWS, 1, context));
    let column = &columns.unwrap()[0];
    let values: Vec<f64> = column.values.iter().map(|x| x.to_string().parse().unwrap()).collect();
    column.codes.iter().map(|&code| values[code as usize]).collect()
}

#[test]
fn samples_have_the_right_mean_and_are_the_same_on_each_back_end() {
    for model in [circuit(0), logistic(0.5, 0.75)] {
        let text = "Y(X=1) > Y(X=0)";
        let truth = floats(interpreted(&model, text, false))[0];
        let rows = draw(&model, text, Backend::Portable);
        let mean = rows.iter().sum::<f64>() / ROWS as f64;
        let error = (truth * (1.0 - truth) / ROWS as f64).sqrt();
        assert!((mean - truth).abs() < 4.0 * error, "{mean} is far from {truth}");
        for backend in Backend::available() {
            assert!(draw(&model, text, backend) == rows, "{}", backend.name());
        }
    }
}
