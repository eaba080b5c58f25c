//! Any `equation;query;evidence` is refused, or answered alike by both engines and the interpreter.

#![no_main]

use std::time::Instant;

use exactscm_core::{
    Class, Context, Definition, Method, Model, Monitor, Numbers, Options, Question, Result, Value,
    interpret,
};

fn check(text: &str) -> Result<()> {
    let start = Instant::now();
    let is_early = move |_| start.elapsed().as_millis() < 200;
    let monitor = &Monitor::new(&is_early);
    let mut parts = text.splitn(3, ';');
    let (equation, query, given) =
        (parts.next().unwrap_or_default(), parts.next().unwrap_or("Y"), parts.next());
    let equations = [
        ("X", "bernoulli(p)"),
        ("Z", "uniform([-1, 0, 2.5])"),
        ("S", "'a' if X else uniform(['a', 'b'])"),
        ("Y", equation),
    ];
    let equations = equations.map(|(name, text)| (name.into(), Definition::Text(text.into())));
    let parameters = vec![("p".into(), Value::Small(1, 4))];
    let model = &Model::new(parameters, Vec::new(), equations.into(), monitor)?;
    let question = Question::mean(model, query, false, Vec::new(), given)?;
    let by = |method, exact| {
        let options = &Options { method, exact, threads: Some(1), ..Options::default() };
        Ok(question.answer(model, Context { options, monitor, distributed: None })?.numbers)
    };
    let _: Result<Numbers> = by(None, false);
    let answers = [Method::Enumerate, Method::Eliminate].map(|method| by(Some(method), true));
    match answers {
        [Err(_), Err(_)] => {}
        [Err(error), _] | [_, Err(error)]
            if matches!(error.class(), Class::Interrupted | Class::TooLarge) => {}
        [enumerated, eliminated] => {
            assert_eq!(enumerated, eliminated);
            if given.is_none() {
                let options = &Options { exact: true, threads: Some(1), ..Options::default() };
                let context = Context { options, monitor, distributed: None };
                let plain = interpret(model, query, &["True".into()], &[], 0.01, context)?;
                assert_eq!(enumerated?, Numbers::Exact(plain));
            }
        }
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = check(text);
});
