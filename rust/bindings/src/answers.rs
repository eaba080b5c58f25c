//! Answers and plans, as Python objects.

use exactscm_core::{self as core, Answer, Cost, Method, Numbers, RBig, Value};
use numpy::IntoPyArray;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{self, values};
use crate::options::method_name;

/// The form that an answer takes in Python. There is one for each way to build a question.
#[derive(Clone, Copy)]
pub enum Shape {
    Mean,
    Means,
    Joint,
    Marginals,
    Nested,
}

/// The bytes that Python will need for an answer, as objects and as a pandas series.
pub fn python_bytes(answer: &Answer) -> f64 {
    const ROW: usize = 64;
    const CODE: usize = 2;
    const OBJECT: usize = 200;
    let fraction = |x: &RBig| {
        OBJECT
            + size_of_val(x.numerator().as_sign_words().1)
            + size_of_val(x.denominator().as_words())
    };
    let label = |value: &Value| if let Value::Big(x) = value { fraction(x) } else { OBJECT };
    let labels: usize = answer.columns.iter().flat_map(|column| &column.values).map(label).sum();
    let codes: usize = answer.columns.iter().map(|column| column.codes.len()).sum();
    let rows = match &answer.numbers {
        Numbers::Floats(floats) => floats.len() * ROW,
        Numbers::Exact(exact) => exact.iter().map(|x| ROW + fraction(x)).sum(),
    };
    (rows + codes * CODE + labels) as f64
}

pub fn read_out<'py>(
    py: Python<'py>,
    model: &core::Model,
    shape: Shape,
    answer: Answer,
) -> PyResult<Bound<'py, PyAny>> {
    match shape {
        Shape::Mean => convert::list(py, answer.numbers)?.get_item(0),
        Shape::Means => convert::list(py, answer.numbers)?.into_bound_py_any(py),
        Shape::Nested => {
            (convert::list(py, answer.numbers)?, method_name(answer.method)).into_bound_py_any(py)
        }
        Shape::Joint => {
            let columns = convert::columns(py, answer.columns)?;
            let masses = match answer.numbers {
                Numbers::Floats(floats) => floats.into_pyarray(py).into_any(),
                exact => convert::list(py, exact)?.into_any(),
            };
            (columns, masses).into_bound_py_any(py)
        }
        Shape::Marginals => marginals(py, model, answer).map(Bound::into_any),
    }
}

fn marginals<'py>(
    py: Python<'py>,
    model: &core::Model,
    answer: Answer,
) -> PyResult<Bound<'py, PyDict>> {
    let (all, mut numbers) = (PyDict::new(py), convert::list(py, answer.numbers)?.into_iter());
    for (name, column) in model.variables(false).zip(answer.columns) {
        // Two irrational values may be the same float.
        let marginal = PyDict::new(py);
        for (value, p) in values(column.values).into_iter().zip(numbers.by_ref()) {
            let value = value.into_pyobject(py)?;
            let earlier = marginal.get_item(&value)?;
            marginal.set_item(&value, earlier.map_or(Ok(p.clone()), |earlier| earlier.add(p))?)?;
        }
        all.set_item(name, marginal)?;
    }
    Ok(all)
}

/// The engine, seconds, work, peak bytes and slices.
pub type Plan = (&'static str, f64, f64, f64, f64);

pub fn plan((method, cost): (Method, Cost)) -> Plan {
    (method_name(method), cost.seconds, cost.log_work.exp2().round(), cost.memory, cost.slices)
}
