//! A question: built in one place, and then answered, planned, swept or differentiated.

use std::sync::{Arc, OnceLock};

use exactscm_core::{self as core, Contrast, Kind, Points, Roles};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::answers::{self, Plan, Shape};
use crate::convert::{Text, Value, text, texts, values};
use crate::errors::refusal;
use crate::model::Model;
use crate::options::{Options, method_name};

type Floats<'py> = Bound<'py, PyArray1<f64>>;
type Swept<'py> = (Vec<Floats<'py>>, Vec<Vec<Value>>, &'static str);
type Gradient<'py> = (Vec<f64>, Vec<(String, Floats<'py>)>);
type Operations = Vec<(String, Vec<u32>, Option<String>)>;
type Traced = (Operations, Vec<u32>, Vec<u32>, Vec<(u32, Option<String>)>, Vec<Value>);

/// Each leaf becomes the text of a fraction.
fn operations(steps: Vec<core::Operation>) -> Operations {
    let fraction = |leaf: core::Value| leaf.exact().map(|x| x.to_string());
    steps.into_iter().map(|(name, places, leaf)| (name, places, leaf.and_then(fraction))).collect()
}

#[pyclass(frozen, module = "exactscm._core")]
pub struct Question {
    model: Py<Model>,
    core: core::Question,
    shape: Shape,
}

impl Question {
    fn new(
        model: Py<Model>,
        shape: Shape,
        ask: impl FnOnce(&core::Model) -> core::Result<core::Question>,
    ) -> PyResult<Self> {
        Ok(Self { core: ask(&model.get().0).map_err(refusal)?, model, shape })
    }

    fn model(&self) -> &core::Model {
        &self.model.get().0
    }

    fn check(&self, contrasts: &[Contrast]) -> PyResult<()> {
        let count = match self.shape {
            Shape::Mean => 1,
            Shape::Nested => 12,
            _ => 0,
        };
        match contrasts.iter().all(|&(plus, minus)| plus.max(minus.unwrap_or(0)) < count) {
            true => Ok(()),
            false => Err(refusal(Kind::NoSuchNumber { count })),
        }
    }
}

#[pymethods]
impl Question {
    #[staticmethod]
    fn mean(
        model: Py<Model>,
        expression: Text,
        given: Option<Text>,
        event: bool,
    ) -> PyResult<Self> {
        Self::new(model, Shape::Mean, |model| {
            core::Question::mean(model, &expression.0, event, Vec::new(), text(&given))
        })
    }

    #[staticmethod]
    fn means(
        model: Py<Model>,
        expression: Text,
        switches: &Bound<PyDict>,
        given: Option<Text>,
    ) -> PyResult<Self> {
        let switches = crate::convert::switches(switches)?;
        Self::new(model, Shape::Means, |model| {
            core::Question::mean(model, &expression.0, false, switches, text(&given))
        })
    }

    #[staticmethod]
    fn joint(model: Py<Model>, expressions: Vec<Text>, given: Option<Text>) -> PyResult<Self> {
        Self::new(model, Shape::Joint, |model| {
            core::Question::joint(model, &texts(expressions), text(&given))
        })
    }

    #[staticmethod]
    fn marginals(model: Py<Model>, given: Option<Text>) -> PyResult<Self> {
        Self::new(model, Shape::Marginals, |model| core::Question::marginals(model, text(&given)))
    }

    #[staticmethod]
    fn nested(
        model: Py<Model>,
        x: Text,
        x0: Value,
        x1: Value,
        y: Text,
        w: Option<Vec<Text>>,
    ) -> PyResult<Self> {
        let w = w.map(texts);
        let roles = Roles { x: &x.0, levels: [x0.0, x1.0], y: &y.0, w: w.as_deref() };
        Self::new(model, Shape::Nested, |model| core::Question::nested(model, roles))
    }

    fn answer<'py>(&self, py: Python<'py>, options: &Options) -> PyResult<Bound<'py, PyAny>> {
        let answer = options.run(py, |context, _| {
            let answer = self.core.answer(self.model(), context)?;
            context.monitor.reserve(answers::python_bytes(&answer), "the answer")?;
            Ok(answer)
        })?;
        answers::read_out(py, self.model(), self.shape, answer)
    }

    fn plan(&self, py: Python, options: &Options) -> PyResult<Plan> {
        options.run(py, |context, _| self.core.plan(self.model(), context)).map(answers::plan)
    }

    fn magnitude(&self, py: Python, options: &Options) -> PyResult<f64> {
        options.run(py, |context, _| self.core.magnitude(self.model(), context))
    }

    fn residue(&self, py: Python, options: &Options) -> PyResult<(u64, u64)> {
        self.check(&[(0, None)])?;
        options.run(py, |context, _| self.core.residue(self.model(), context))
    }

    fn trace(&self, py: Python, decide: Py<PyAny>, options: &Options) -> PyResult<Traced> {
        let raised = Arc::new(OnceLock::new());
        let slot = raised.clone();
        let oracle = move |steps, comparison: String, sides: [u32; 2]| {
            let ask = |py: Python| {
                decide.call1(py, (operations(steps), comparison, sides))?.is_truthy(py)
            };
            Python::attach(ask).map_err(|error| slot.set(error)).ok()
        };
        let traced =
            options.run(py, |context, _| self.core.trace(self.model(), Box::new(oracle), context));
        let (traced, steps) = raised.get().map_or(traced, |error| Err(error.clone_ref(py)))?;
        let core::Traced { numbers, divisors, faults, labels } = traced;
        Ok((operations(steps), numbers, divisors, faults, values(labels)))
    }

    fn sweep<'py>(
        &self,
        py: Python<'py>,
        columns: Vec<(Text, PyReadonlyArray1<'py, f64>)>,
        grid: bool,
        total: f64,
        contrasts: Option<Vec<Contrast>>,
        options: &Options,
    ) -> PyResult<Swept<'py>> {
        self.check(contrasts.as_deref().unwrap_or_default())?;
        let (names, columns): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let names = texts(names);
        let points = Points {
            names: &names,
            values: columns.iter().map(|column| column.as_slice()).collect::<Result<_, _>>()?,
            is_grid: grid,
            total,
        };
        let swept = options.run(py, |context, _| {
            self.core.sweep(self.model(), &points, contrasts.as_deref(), context)
        })?;
        let outputs = swept.outputs.into_iter().map(|output| output.into_pyarray(py)).collect();
        Ok((outputs, swept.labels.into_iter().map(values).collect(), method_name(swept.method)))
    }

    fn gradient<'py>(
        &self,
        py: Python<'py>,
        contrast: Contrast,
        entries: bool,
        options: &Options,
    ) -> PyResult<Gradient<'py>> {
        self.check(&[contrast])?;
        let gradient = options
            .run(py, |context, _| self.core.gradient(self.model(), contrast, entries, context))?;
        Ok((
            gradient.parameters,
            gradient
                .tables
                .into_iter()
                .map(|(name, derivatives)| (name, derivatives.into_pyarray(py)))
                .collect(),
        ))
    }
}
