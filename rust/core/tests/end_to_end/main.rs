//! From text to numbers, on each engine and each back end that this processor has.

mod engines;
mod models;
mod sampling;
mod sweeps;

use exactscm_core::{
    Answer, Backend, Context, Method, Model, Monitor, Numbers, Options, Question, interpret,
};

/// Each engine on each back end.
fn ways() -> impl Iterator<Item = Options> {
    Backend::available().flat_map(|backend| {
        [Method::Enumerate, Method::Eliminate].map(|method| Options {
            method: Some(method),
            backend,
            ..Options::default()
        })
    })
}

fn with<T>(options: &Options, run: impl FnOnce(Context) -> T) -> T {
    run(Context { options, monitor: &Monitor::silent(), distributed: None })
}

fn question(model: &Model, text: &str, given: Option<&str>) -> Question {
    Question::mean(model, text, false, Vec::new(), given).unwrap()
}

fn answer(model: &Model, question: &Question, options: &Options) -> Answer {
    with(options, |context| question.answer(model, context)).unwrap()
}

fn floats(numbers: Numbers) -> Vec<f64> {
    match numbers {
        Numbers::Floats(floats) => floats,
        Numbers::Exact(fractions) => fractions.iter().map(|x| x.to_f64().value()).collect(),
    }
}

/// A mean by the plain interpreter, which shares no code with the engines.
fn interpreted(model: &Model, text: &str, exact: bool) -> Numbers {
    let mean = |context: Context| interpret(model, text, &["1".into()], &[], f64::MAX, context);
    Numbers::Exact(with(&Options { exact, ..Options::default() }, mean).unwrap())
}

#[track_caller]
fn assert_close(found: f64, truth: f64, context: impl std::fmt::Debug) {
    assert!((found - truth).abs() <= 1e-12 * truth.abs(), "{found} is not {truth}: {context:?}");
}

#[test]
#[cfg(target_arch = "aarch64")]
fn neon_is_among_the_back_ends() {
    assert_eq!(Backend::default().name(), "neon");
}
