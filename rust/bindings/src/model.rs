//! The model and its queries.

use exactscm_core::{
    self as core, Class, Definition, Format, Kind, Numbers, Question, Roles, Within,
};
use numpy::IntoPyArray;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};

use crate::convert::{self, Codes, Text, Value, texts, value_of, values};
use crate::errors::{refusal, shown};
use crate::options::{Failure, Options, method_name};

#[pyclass(frozen, module = "exactscm._core")]
pub struct Model(pub core::Model);

#[pyclass(frozen, get_all, module = "exactscm._core")]
pub struct Plan {
    method: &'static str,
    seconds: f64,
    work: f64,
    memory: f64,
    slices: f64,
}

/// An equation, read out of Python before the interpreter is released.
enum Equation {
    Text(String),
    Table(core::TableSpec),
    Function(Vec<String>, Py<PyAny>),
}

impl Equation {
    fn new(object: &Bound<PyAny>) -> core::Result<Self> {
        if object.is_instance_of::<PyString>() {
            return object.extract().map(Self::Text).map_err(|_| Kind::NotUnicode.into());
        }
        match object.extract() {
            Ok((inputs, tabulate)) => Ok(Self::Function(inputs, tabulate)),
            Err(_) => convert::table_from(object).map(Self::Table),
        }
    }

    fn into_definition(self, failure: &Failure) -> Definition<'_> {
        match self {
            Self::Text(text) => Definition::Text(text),
            Self::Table(table) => Definition::Table(table),
            Self::Function(inputs, tabulate) => Definition::Function(
                inputs,
                Box::new(move |domains| {
                    let domains: Vec<_> = domains.into_iter().map(values).collect();
                    failure.catch(|py| tabulate.call1(py, (domains,))?.extract(py))
                }),
            ),
        }
    }
}

fn section<T>(
    section: &Bound<PyDict>,
    read: impl Fn(&Bound<PyAny>) -> core::Result<T>,
) -> PyResult<Vec<(String, T)>> {
    let entry = |(name, object): (Bound<PyAny>, Bound<PyAny>)| {
        let name: String =
            name.extract().map_err(|_| refusal(Kind::NotAName { shown: shown(&name) }))?;
        let item = read(&object).map_err(|error| {
            refusal(error.at(Within::Definition(name[..].into())).blaming(Class::Model))
        })?;
        Ok((name, item))
    };
    section.iter().map(entry).collect()
}

pub fn text(given: &Option<Text>) -> Option<&str> {
    given.as_ref().map(|text| &text.0[..])
}

impl Model {
    fn answer(
        &self,
        py: Python,
        options: &Options,
        question: impl FnOnce(&core::Model) -> core::Result<Question> + Send,
    ) -> PyResult<core::Answer> {
        options.run(py, |context, _| question(&self.0)?.answer(&self.0, context))
    }
}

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
            let define =
                |(name, equation): (_, Equation)| (name, equation.into_definition(failure));
            let [exogenous, endogenous] =
                sections.map(|section| section.into_iter().map(define).collect());
            core::Model::new(parameters, exogenous, endogenous, context.monitor).map(Self)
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
        py.detach(|| core::Model::read_network(text, format)).map(Self).map_err(refusal)
    }

    fn write_bif(&self) -> PyResult<String> {
        self.0.write_bif().map_err(refusal)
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
            Definition::Function(..) => unreachable!("a function is kept as its look-up"),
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

    fn mean<'py>(
        &self,
        py: Python<'py>,
        expression: Text,
        given: Option<Text>,
        event: bool,
        options: &Options,
    ) -> PyResult<Bound<'py, PyAny>> {
        let answer = self.answer(py, options, |model| {
            Question::mean(model, &expression.0, event, Vec::new(), text(&given))
        })?;
        convert::list(py, answer.numbers)?.get_item(0)
    }

    fn means_over<'py>(
        &self,
        expression: Text,
        switches: &Bound<'py, PyDict>,
        given: Option<Text>,
        options: &Options,
    ) -> PyResult<Bound<'py, PyList>> {
        let py = switches.py();
        let switch = |(name, values): (Bound<PyAny>, Bound<PyAny>)| {
            let values = values.try_iter()?.map(|value| Ok(value?.extract::<Value>()?.0));
            Ok((name.extract::<Text>()?.0, values.collect::<PyResult<_>>()?))
        };
        let switches = switches.iter().map(switch).collect::<PyResult<_>>()?;
        let answer = self.answer(py, options, |model| {
            Question::mean(model, &expression.0, false, switches, text(&given))
        })?;
        convert::list(py, answer.numbers)
    }

    fn joint<'py>(
        &self,
        py: Python<'py>,
        expressions: Vec<Text>,
        given: Option<Text>,
        options: &Options,
    ) -> PyResult<(Vec<Codes<'py>>, Bound<'py, PyAny>)> {
        let answer = self.answer(py, options, |model| {
            Question::joint(model, &texts(expressions), text(&given))
        })?;
        let masses = match answer.numbers {
            Numbers::Floats(floats) => floats.into_pyarray(py).into_any(),
            exact => convert::list(py, exact)?.into_any(),
        };
        Ok((convert::columns(py, answer.columns), masses))
    }

    #[expect(clippy::too_many_arguments, reason = "the roles of a report")]
    fn nested_means<'py>(
        &self,
        py: Python<'py>,
        x: Text,
        x0: Value,
        x1: Value,
        y: Text,
        w: Option<Vec<Text>>,
        options: &Options,
    ) -> PyResult<(Bound<'py, PyList>, &'static str)> {
        let w = w.map(texts);
        let roles = Roles { x: &x.0, levels: [x0.0, x1.0], y: &y.0, w: w.as_deref() };
        let answer = self.answer(py, options, |model| Question::nested(model, roles))?;
        Ok((convert::list(py, answer.numbers)?, method_name(answer.method)))
    }

    fn marginals<'py>(
        &self,
        py: Python<'py>,
        given: Option<Text>,
        options: &Options,
    ) -> PyResult<Bound<'py, PyDict>> {
        let answer = self.answer(py, options, |model| Question::marginals(model, text(&given)))?;
        let (all, mut numbers) = (PyDict::new(py), convert::list(py, answer.numbers)?.into_iter());
        for (name, column) in self.0.variables(false).zip(answer.columns) {
            // Two irrational values may be the same float.
            let marginal = PyDict::new(py);
            for (value, p) in values(column.values).into_iter().zip(numbers.by_ref()) {
                let value = value.into_pyobject(py)?;
                marginal.set_item(
                    &value,
                    marginal.get_item(&value)?.map_or(Ok(p.clone()), |earlier| earlier.add(p))?,
                )?;
            }
            all.set_item(name, marginal)?;
        }
        Ok(all)
    }

    fn plan(
        &self,
        py: Python,
        expression: Text,
        given: Option<Text>,
        options: &Options,
    ) -> PyResult<Plan> {
        let (method, cost) = options.run(py, |context, _| {
            Question::mean(&self.0, &expression.0, false, Vec::new(), text(&given))?
                .plan(&self.0, context)
        })?;
        let core::Cost { seconds, log_work, memory, slices } = cost;
        Ok(Plan {
            method: method_name(method),
            seconds,
            work: log_work.exp2().round(),
            memory,
            slices,
        })
    }

    fn interpret<'py>(
        &self,
        py: Python<'py>,
        expressions: Vec<Text>,
        exact: bool,
        steps: usize,
    ) -> PyResult<Option<Bound<'py, PyList>>> {
        let numbers = Options::default().run(py, |context, _| {
            core::interpret(&self.0, &texts(expressions), exact, steps, context.monitor)
        })?;
        numbers.map(|numbers| convert::list(py, numbers)).transpose()
    }

    fn sample<'py>(
        &self,
        py: Python<'py>,
        expressions: Vec<Text>,
        n: usize,
        seed: u64,
        options: &Options,
    ) -> PyResult<Vec<Codes<'py>>> {
        let columns = options
            .run(py, |context, _| core::sample(&self.0, &texts(expressions), n, seed, context))?;
        Ok(convert::columns(py, columns))
    }
}
