//! A formula or a claim: its terms, its steps, and its value from those of the terms.

use exactscm_core::{self as core, Kind, Numbers};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{self, Text, Value};
use crate::errors::refusal;
use crate::model::Model;

type Reading = (String, Option<String>);
type Part = (Reading, Vec<(Reading, Value)>);

#[pyclass(frozen, module = "exactscm._core")]
pub struct Estimand {
    model: Py<Model>,
    core: core::Estimand,
}

#[pymethods]
impl Estimand {
    #[new]
    fn new(py: Python, model: Py<Model>, text: Text, states: &Bound<PyDict>) -> PyResult<Self> {
        let (states, inner) = (convert::switches(states)?, &model.get().0);
        let core = py.detach(|| core::Estimand::new(inner, &text.0, &states)).map_err(refusal)?;
        Ok(Self { model, core })
    }

    fn terms(&self) -> Vec<(bool, Part, Option<Part>, bool)> {
        let model = &self.model.get().0;
        let reading = |part: &core::Part| (part.text.clone(), part.name(model).map(Into::into));
        let part = |part: &core::Part| {
            let equalities = part.equalities.iter();
            (reading(part), equalities.map(|(own, to)| (reading(own), Value(to.clone()))).collect())
        };
        let terms = self.core.terms.iter();
        terms.map(|t| (t.is_event, part(&t.query), t.given.as_ref().map(part), t.draws)).collect()
    }

    fn steps(&self) -> Vec<(String, Vec<usize>, Option<Value>)> {
        let steps = self.core.steps(&self.model.get().0).into_iter();
        steps.map(|(name, operands, leaf)| (name, operands, leaf.map(Value))).collect()
    }

    fn summed(&self) -> Vec<&str> {
        self.core.summed(&self.model.get().0)
    }

    fn value<'py>(
        &self,
        py: Python<'py>,
        model: &Model,
        terms: Vec<Option<Value>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let count = self.core.terms.len();
        let names = |model| core::Model::parameters(model).map(|(name, _)| name);
        if terms.len() != count || !names(&model.0).eq(names(&self.model.get().0)) {
            return Err(refusal(Kind::NoSuchNumber { count }));
        }
        let terms: Vec<_> = terms.into_iter().map(|term| term.map(|value| value.0)).collect();
        let value = py.detach(|| self.core.value(&model.0, &terms)).map_err(refusal)?;
        let number = match value.exact() {
            Some(exact) => Numbers::Exact(vec![exact]),
            None => Numbers::Floats(vec![value.decimal().unwrap_or(f64::INFINITY)]),
        };
        convert::list(py, number)?.get_item(0)
    }
}
