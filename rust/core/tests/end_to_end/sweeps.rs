//! Sweeps and gradients against the interpreter and against closed forms.

use exactscm_core::Points;

use crate::models::{BITS, binomial, logistic};
use crate::{assert_close, floats, interpreted, question, ways, with};

#[test]
fn each_point_of_a_grid_agrees_with_the_interpreter() {
    let text = "Y(X=1, W=W(X=0)) > Y(X=0)";
    // The lengths are odd, so the last vector is only partly full.
    let a: Vec<f64> = (-8..9).map(|step| f64::from(step) / 4.0).collect();
    let b: Vec<f64> = (1..20).map(|step| f64::from(step) / 8.0).collect();
    let truths: Vec<f64> = (a.iter().flat_map(|&a| b.iter().map(move |&b| logistic(a, b))))
        .map(|model| floats(interpreted(&model, text, false))[0])
        .collect();
    let model = logistic(1.0, 1.0);
    let points = Points {
        names: &["a".into(), "b".into()],
        values: vec![&a, &b],
        is_grid: true,
        total: truths.len() as f64,
    };
    for options in ways() {
        let question = question(&model, text, None);
        let swept = with(&options, |context| question.sweep(&model, &points, None, context));
        let found = &swept.unwrap().outputs[0];
        assert_eq!(found.len(), truths.len());
        for (place, (&found, &truth)) in found.iter().zip(&truths).enumerate() {
            assert_close(found, truth, (place, &options));
        }
    }
}

#[test]
fn a_long_sweep_follows_its_closed_form() {
    let model = binomial(10, 0.5);
    let ps: Vec<f64> = (0..=5000).map(|step| f64::from(step) / 5000.0).collect();
    let points =
        Points { names: &["p".into()], values: vec![&ps], is_grid: false, total: ps.len() as f64 };
    for options in ways() {
        let question = question(&model, "Y % 2", None);
        let swept = with(&options, |context| question.sweep(&model, &points, None, context));
        let found = &swept.unwrap().outputs[0];
        assert_eq!(found.len(), ps.len());
        for (found, p) in found.iter().zip(&ps) {
            let truth = (1.0 - (1.0 - 2.0 * p).powi(10)) / 2.0;
            assert!((found - truth).abs() < 1e-14, "{found} is not {truth} at {p}: {options:?}");
        }
    }
}

#[test]
fn a_gradient_follows_its_closed_form() {
    let model = binomial(BITS / 2, 0.1);
    for options in ways() {
        let question = question(&model, "Y % 2", None);
        let found = with(&options, |context| question.gradient(&model, (0, None), false, context));
        assert_close(found.unwrap().parameters[0], 10.0 * 0.8_f64.powi(9), options);
    }
}
