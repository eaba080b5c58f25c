//! Values and tables, between Python and the core.

use std::collections::BTreeMap;

use exactscm_core::{
    self as core, Class, Error, IBig, Kind, Literal, Numbers, Probability, RBig, RowSpec, TableSpec,
};
use numpy::{IntoPyArray, PyArray1};

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};
use pyo3::{IntoPyObjectExt, intern};

use crate::errors::{refusal, shown};

/// A name or an expression. Anything but a string is a `QueryError`.
pub struct Text(pub String);

impl FromPyObject<'_, '_> for Text {
    type Error = PyErr;
    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        let refuse = |_| refusal(Kind::NotText { shown: shown(&object) });
        object.extract().map(Self).map_err(refuse)
    }
}

pub fn text(given: &Option<Text>) -> Option<&str> {
    given.as_ref().map(|text| &text.0[..])
}

pub fn texts(texts: Vec<Text>) -> Vec<String> {
    texts.into_iter().map(|text| text.0).collect()
}

/// A value of the language. Anything else is a `QueryError`.
pub struct Value(pub core::Value);

fn whole(number: &Bound<PyAny>) -> PyResult<IBig> {
    if let Ok(small) = number.extract::<i64>() {
        return Ok(small.into());
    }
    let digits = number.call_method1("__format__", ("x",))?.extract::<String>()?;
    IBig::from_str_radix(&digits, 16).map_err(|_| refusal(Kind::NotAValue { shown: shown(number) }))
}

pub fn value_of(object: &Bound<PyAny>) -> core::Result<core::Value> {
    let py = object.py();
    let wrong = |_| Kind::NotAValue { shown: shown(object) };
    if let Ok(text) = object.cast::<PyString>() {
        return Ok(core::Value::Text(text.to_str().map_err(wrong)?.into()));
    }
    if let Ok(float) = object.cast::<PyFloat>() {
        return core::Value::from_f64(float.value());
    }
    if let Some(small) = object.cast::<PyInt>().ok().and_then(|int| int.extract::<i64>().ok()) {
        return Ok(small.into());
    }
    // Python says what the other kinds of number are, and gives one of those above or a fraction.
    static AS_VALUE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let as_value = AS_VALUE.import(py, "exactscm.values", "as_value").map_err(wrong)?;
    let plain = as_value.call1((object,)).map_err(wrong)?;
    if plain.is_instance_of::<PyFloat>() || plain.is_instance_of::<PyString>() {
        return value_of(&plain);
    }
    let part = |name| whole(&plain.getattr(name)?);
    let numerator = part(intern!(py, "numerator")).map_err(wrong)?;
    let denominator = part(intern!(py, "denominator")).map_err(wrong)?;
    core::Value::rational(RBig::from_parts_signed(numerator, denominator))
}

impl FromPyObject<'_, '_> for Value {
    type Error = PyErr;
    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        value_of(&object).map(Self).map_err(|error| refusal(error.blaming(Class::Query)))
    }
}

fn integer<'py>(py: Python<'py>, number: &IBig) -> PyResult<Bound<'py, PyAny>> {
    match i64::try_from(number) {
        Ok(small) => small.into_bound_py_any(py),
        Err(_) => {
            // A list of long numbers takes seconds to convert.
            py.check_signals()?;
            py.get_type::<PyInt>().call1((format!("{number:x}"), 16))
        }
    }
}

fn fraction<'py>(py: Python<'py>, number: &RBig) -> PyResult<Bound<'py, PyAny>> {
    static FRACTION: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let parts = (integer(py, number.numerator())?, integer(py, number.denominator().as_ibig())?);
    FRACTION.import(py, "fractions", "Fraction")?.call1(parts)
}

impl<'py> IntoPyObject<'py> for Value {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        literal_into(py, &Literal::from(&self.0))
    }
}

pub fn literal_into<'py>(py: Python<'py>, literal: &Literal) -> PyResult<Bound<'py, PyAny>> {
    match literal {
        Literal::Whole(number) => integer(py, number),
        Literal::Decimal(number) => number.into_bound_py_any(py),
        Literal::Fraction(number) => fraction(py, number),
        Literal::Label(text) => text[..].into_bound_py_any(py),
        Literal::Tuple(parts) => {
            let parts = parts.iter().map(|part| literal_into(py, part));
            Ok(PyTuple::new(py, parts.collect::<PyResult<Vec<_>>>()?)?.into_any())
        }
        Literal::Undefined => Ok(py.None().into_bound(py)),
    }
}

pub fn values(mut values: Vec<core::Value>) -> Vec<Value> {
    core::Value::unify_equal(&mut values);
    values.into_iter().map(Value).collect()
}

/// From a dict of names and their values.
pub fn switches(given: &Bound<pyo3::types::PyDict>) -> PyResult<Vec<core::Switch>> {
    let switch = |(name, values): (Bound<PyAny>, Bound<PyAny>)| {
        let values = values.try_iter()?.map(|value| Ok(value?.extract::<Value>()?.0));
        Ok((name.extract::<Text>()?.0, values.collect::<PyResult<_>>()?))
    };
    given.iter().map(switch).collect()
}

pub fn list(py: Python<'_>, numbers: Numbers) -> PyResult<Bound<'_, PyList>> {
    match numbers {
        Numbers::Floats(floats) => PyList::new(py, floats),
        Numbers::Exact(exact) => {
            PyList::new(py, exact.iter().map(|x| fraction(py, x)).collect::<PyResult<Vec<_>>>()?)
        }
    }
}

pub type Codes<'py> = (Vec<Value>, Bound<'py, PyArray1<u32>>);

/// numpy's Rust crate panics if Ctrl-C comes while it imports numpy, so that is done first.
pub fn load_numpy(py: Python) -> PyResult<()> {
    static ARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    ARRAY.import(py, "numpy", "ndarray").and_then(|_| py.check_signals())
}

pub fn columns(py: Python<'_>, columns: Vec<core::Column>) -> PyResult<Vec<Codes<'_>>> {
    load_numpy(py)?;
    let column = |column: core::Column| (values(column.values), column.codes.into_pyarray(py));
    Ok(columns.into_iter().map(column).collect())
}

type Objects<'py> = Vec<Bound<'py, PyAny>>;

fn sparse_row(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    CLASS.import(py, "exactscm.values", "SparseRow")
}

/// The places of the states that a row names, unless it names them all, and its entries.
fn row_entries<'py>(row: &Bound<'py, PyAny>) -> PyResult<(Option<Vec<u32>>, Objects<'py>)> {
    if row.is_instance_of::<PyList>() || !row.is_instance(sparse_row(row.py())?)? {
        return Ok((None, row.extract()?));
    }
    let named: BTreeMap<u32, Bound<PyAny>> = row.getattr("named")?.extract()?;
    let (states, entries) = named.into_iter().unzip();
    Ok((Some(states), entries))
}

pub fn table_from(table: &Bound<PyAny>) -> core::Result<TableSpec> {
    type Row<'py> = (Objects<'py>, Bound<'py, PyAny>);
    let (parents, states, rows, ordered): (Vec<String>, Objects, Vec<Row>, bool) =
        table.extract().map_err(|_| Kind::NotAnEquation { shown: shown(table) })?;
    let values = |objects: &Objects| objects.iter().map(value_of).collect::<Result<Vec<_>, _>>();
    let probability = |value| match value {
        core::Value::Text(text) => Probability::Text(text[..].into()),
        number => Probability::Number(number),
    };
    let row = |(key, row): &Row| {
        let (states, entries) =
            row_entries(row).map_err(|_| Kind::NotAnEquation { shown: shown(row) })?;
        let entries = values(&entries)?.into_iter().map(probability).collect();
        Ok(RowSpec { key: values(key)?, states, entries })
    };
    Ok(TableSpec {
        parents,
        states: values(&states)?,
        ordered,
        rows: rows.iter().map(row).collect::<Result<_, Error>>()?,
    })
}

pub fn table_into(py: Python<'_>, table: TableSpec) -> PyResult<Bound<'_, PyAny>> {
    let entry = |entry| match entry {
        Probability::Number(number) => Value(number),
        Probability::Text(text) => Value(core::Value::Text(text.into())),
    };
    let row = |RowSpec { key, states, entries }| {
        let entries = entries.into_iter().map(entry);
        let row = match states {
            None => entries.collect::<Vec<_>>().into_bound_py_any(py)?,
            Some(states) => {
                let named = states.into_iter().zip(entries).into_py_dict(py)?;
                sparse_row(py)?.call1((table.states.len(), named))?
            }
        };
        Ok((PyTuple::new(py, values(key))?, row))
    };
    let rows = table.rows.into_iter().map(row).collect::<PyResult<Vec<_>>>()?;
    (table.parents, values(table.states), rows).into_bound_py_any(py)
}
