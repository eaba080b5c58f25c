//! The sections of a model, read out of Python before the interpreter is released.

use exactscm_core::{self as core, Class, Definition, Kind, Returned, Tabulated, Within};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

use crate::convert::{self, Value, values};
use crate::errors::{refusal, shown};
use crate::options::Failure;

pub enum Equation {
    Text(String),
    Table(core::TableSpec),
    /// The variables that a callable reads, and what tabulates it.
    Function(Vec<String>, Py<PyAny>),
}

impl Equation {
    pub fn new(object: &Bound<PyAny>) -> core::Result<Self> {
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
                    failure.catch(|py| tabulated(&tabulate.bind(py).call1((domains,))?))
                }),
            ),
        }
    }
}

/// A section's equations as the core takes them. `failure` keeps what a callable raises.
pub fn definitions(
    section: Vec<(String, Equation)>,
    failure: &Failure,
) -> Vec<(String, Definition<'_>)> {
    section.into_iter().map(|(name, equation)| (name, equation.into_definition(failure))).collect()
}

fn tabulated(object: &Bound<PyAny>) -> PyResult<Tabulated> {
    let (inputs, results): (Vec<(String, Vec<Value>)>, Bound<PyAny>) = object.extract()?;
    let input = |(name, values): (_, Vec<Value>)| (name, values.into_iter().map(|v| v.0).collect());
    Ok(Tabulated {
        inputs: inputs.into_iter().map(input).collect(),
        results: results.try_iter()?.map(|result| returned(&result?)).collect::<PyResult<_>>()?,
    })
}

fn returned(result: &Bound<PyAny>) -> PyResult<Returned> {
    Ok(if result.is_none() {
        Returned::Nothing
    } else if result.is_instance_of::<PyTuple>() {
        let pairs: Vec<(Value, Value)> = result.extract()?;
        Returned::Distribution(pairs.into_iter().map(|(value, p)| (value.0, p.0)).collect())
    } else {
        Returned::Value(result.extract::<Value>()?.0)
    })
}

/// The parameters, or the equations of one kind, in the order written.
pub fn section<T>(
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
