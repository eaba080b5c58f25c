//! Queries as polynomials, and response functions as columns.

use exactscm_core::Numbers;
use exactscm_core::bounds::{self as core, Cell, Event};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::convert::{Text, list};
use crate::errors::refusal;
use crate::model::Model;
use crate::options::Options;

type Array<'py, T> = Bound<'py, PyArray1<T>>;

#[pyclass(frozen, get_all, module = "exactscm._core")]
pub struct Expansion {
    crossed: Vec<(usize, Py<PyList>)>,
    events: Vec<Py<PyList>>,
    monomials: Py<PyArray1<u32>>,
    coefficients: Py<PyList>,
    range: Py<PyList>,
    offset: Py<PyAny>,
}

#[pyfunction]
pub fn expand(
    py: Python,
    model: &Model,
    expression: Text,
    given: Option<Text>,
    blocks: Vec<Vec<usize>>,
    violation: bool,
    exact: bool,
) -> PyResult<Expansion> {
    let given = given.as_ref().map(|text| &text.0[..]);
    let found = Options::default().run(py, |context, _| {
        core::expand(&model.0, &expression.0, given, &blocks, violation, exact, context)
    })?;
    let numbers = |numbers| list(py, numbers).map(Bound::unbind);
    let events = |events: Vec<Event>| {
        let listed = PyList::empty(py);
        for event in events {
            py.check_signals()?;
            listed.append(PyTuple::new(py, event)?)?;
        }
        Ok(listed.unbind())
    };
    let crossed = found.crossed.into_iter().map(|(var, rows)| Ok((var, numbers(rows)?)));
    Ok(Expansion {
        crossed: crossed.collect::<PyResult<_>>()?,
        events: found.events.into_iter().map(events).collect::<PyResult<_>>()?,
        monomials: found.monomials.into_pyarray(py).unbind(),
        coefficients: numbers(found.coefficients)?,
        range: numbers(found.range)?,
        offset: list(py, Numbers::Exact(vec![found.offset]))?.get_item(0)?.unbind(),
    })
}

#[pyclass(frozen, module = "exactscm._core")]
pub struct Responses(core::Responses);

#[pymethods]
impl Responses {
    #[staticmethod]
    fn merge(
        py: Python,
        events: Vec<Event>,
        forbidden: Vec<Event>,
        sizes: Vec<u32>,
    ) -> PyResult<Option<Self>> {
        let found = Options::default().run(py, |context, _| {
            core::Responses::new(&events, &forbidden, &sizes, context.monitor)
        })?;
        Ok(found.map(Self))
    }

    #[getter]
    fn choices(&self) -> usize {
        self.0.choices()
    }

    #[getter]
    fn nodes(&self) -> usize {
        self.0.nodes()
    }

    fn columns<'py>(
        &self,
        py: Python<'py>,
        wanted: PyReadonlyArray1<u32>,
    ) -> PyResult<(Array<'py, u32>, Array<'py, u32>, Array<'py, f64>)> {
        let core::SparseMatrix { columns, rows, values } = self.0.columns(wanted.as_slice()?);
        Ok((columns.into_pyarray(py), rows.into_pyarray(py), values.into_pyarray(py)))
    }

    fn price<'py>(
        &self,
        py: Python<'py>,
        costs: PyReadonlyArray1<f64>,
        below: f64,
        most: usize,
    ) -> PyResult<(f64, Array<'py, u32>)> {
        let costs = costs.as_slice()?.to_vec();
        let (least, columns) = py.detach(|| self.0.price(&costs, below, most));
        Ok((least, columns.into_pyarray(py)))
    }

    fn functions<'py>(
        &self,
        py: Python<'py>,
        columns: PyReadonlyArray1<u32>,
        flows: PyReadonlyArray1<f64>,
    ) -> PyResult<(Vec<Cell>, Array<'py, f64>, Array<'py, u32>)> {
        let found = self.0.functions(columns.as_slice()?, flows.as_slice()?).map_err(refusal)?;
        Ok((found.cells, found.weights.into_pyarray(py), found.states.into_pyarray(py)))
    }
}
