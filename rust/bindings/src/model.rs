//! The model: building it, and what it says of itself. `question.rs` asks it questions.

use std::collections::HashMap;

use exactscm_core::{self as core, Definition, Format, Kind};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use crate::convert::{self, Codes, Text, Value, texts, value_of, values};
use crate::equations::{Equation, definitions, section};
use crate::errors::refusal;
use crate::options::{Options, until_interrupted};

/// A network file of fewer bytes is read in a few hundredths of a second.
const LONG_TEXT: usize = 8 << 20;

#[pyclass(frozen, module = "exactscm._core")]
pub struct Model(pub core::Model);

#[pymethods]
impl Model {
    #[new]
    fn new(
        py: Python,
        parameters: &Bound<PyDict>,
        exogenous: &Bound<PyDict>,
        endogenous: &Bound<PyDict>,
    ) -> PyResult<Self> {
        let parameters = section(parameters, value_of)?;
        let sections = [section(exogenous, Equation::new)?, section(endogenous, Equation::new)?];
        Options::default().run(py, |context, failure| {
            let [exogenous, endogenous] = sections.map(|section| definitions(section, failure));
            core::Model::new(parameters, exogenous, endogenous, context.monitor).map(Self)
        })
    }

    #[staticmethod]
    fn migrate(
        py: Python,
        parameters: &Bound<PyDict>,
        exogenous: &Bound<PyDict>,
        endogenous: &Bound<PyDict>,
        outcome: Option<Text>,
    ) -> PyResult<(HashMap<String, String>, Option<String>)> {
        let parameters = section(parameters, value_of)?;
        let sections = [section(exogenous, Equation::new)?, section(endogenous, Equation::new)?];
        Options::default().run(py, |context, failure| {
            let [exogenous, endogenous] = sections.map(|section| definitions(section, failure));
            let mut y = outcome.map(|text| text.0);
            let texts =
                core::Model::migrate(parameters, exogenous, endogenous, &mut y, context.monitor)?;
            Ok((texts.into_iter().collect(), y))
        })
    }

    #[staticmethod]
    fn read_network(py: Python, text: &str, format: &str) -> PyResult<Self> {
        let format = match format {
            "bif" => Format::Bif,
            "xml" => Format::Xml,
            "net" => Format::Net,
            _ => {
                let choices = ["bif", "xml", "net"].into_iter().collect();
                return Err(refusal(Kind::BadChoice {
                    shown: format.into(),
                    option: "the format",
                    choices,
                }));
            }
        };
        if text.len() < LONG_TEXT {
            return py
                .detach(|| core::Model::read_network(text, format))
                .map(Self)
                .map_err(refusal);
        }
        let text = text.to_owned();
        until_interrupted(py, move || core::Model::read_network(&text, format)).map(Self)
    }

    fn write_bif(model: Py<Self>, py: Python) -> PyResult<String> {
        until_interrupted(py, move || model.get().0.write_bif(&core::Monitor::silent()))
    }

    fn parameters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        pyo3::types::IntoPyDict::into_py_dict(
            self.0.parameters().map(|(name, value)| (name, Value(value.clone()))),
            py,
        )
    }

    fn exogenous(&self) -> Vec<&str> {
        self.0.variables(true).collect()
    }

    fn endogenous(&self) -> Vec<&str> {
        self.0.variables(false).collect()
    }

    fn definition<'py>(&self, py: Python<'py>, name: Text) -> PyResult<Bound<'py, PyAny>> {
        match self.0.definition(&name.0).map_err(refusal)? {
            Definition::Text(text) => text.into_bound_py_any(py),
            Definition::Table(table) => convert::table_into(py, table),
            _ => unreachable!("a function is kept as its look-up"),
        }
    }

    fn parents(&self, name: Text) -> PyResult<Vec<&str>> {
        self.0.parents(&name.0).map_err(refusal)
    }

    fn states(&self, name: Text) -> PyResult<Vec<Value>> {
        self.0.states(&name.0).map(values).map_err(refusal)
    }

    fn mediators(&self, x: Text, y: Text) -> PyResult<Vec<&str>> {
        self.0.mediators(&x.0, &y.0).map_err(refusal)
    }

    fn is_ordered(&self, name: Text) -> PyResult<bool> {
        self.0.is_ordered(&name.0).map_err(refusal)
    }

    fn draws(&self, name: Text) -> PyResult<bool> {
        self.0.draws(&name.0).map_err(refusal)
    }

    fn parameters_behind_keys(&self, names: Vec<Text>) -> PyResult<Vec<&str>> {
        self.0.parameters_behind_keys(&texts(names)).map_err(refusal)
    }

    fn in_world(&self, expression: Text, world: Vec<(Text, Text)>) -> PyResult<String> {
        let world: Vec<_> = world.into_iter().map(|(name, to)| (name.0, to.0)).collect();
        self.0.in_world(&expression.0, &world).map_err(refusal)
    }

    fn outline<'py>(&self, py: Python<'py>, expression: Text) -> PyResult<Bound<'py, PyTuple>> {
        self.0.outline(&expression.0).map_err(refusal)?.into_pyobject(py)
    }

    fn interpret<'py>(
        &self,
        py: Python<'py>,
        outcome: Text,
        events: Vec<Text>,
        switches: &Bound<PyDict>,
        seconds: f64,
        options: &Options,
    ) -> PyResult<Bound<'py, PyList>> {
        let (events, switches) = (texts(events), convert::switches(switches)?);
        let means = options.run(py, |context, _| {
            core::interpret(&self.0, &outcome.0, &events, &switches, seconds, context)
        })?;
        convert::list(py, core::Numbers::Exact(means))
    }

    fn sample<'py>(
        &self,
        py: Python<'py>,
        expressions: Vec<Text>,
        given: Option<Text>,
        n: usize,
        seed: u64,
        options: &Options,
    ) -> PyResult<Vec<Codes<'py>>> {
        let columns = options.run(py, |context, _| {
            core::sample(&self.0, &texts(expressions), convert::text(&given), n, seed, context)
        })?;
        convert::columns(py, columns)
    }
}
