//! Rows of evidence: their posteriors and their likelihood.

use exactscm_core::{self as core, Question};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::convert::{self, Codes, Text, Value, texts};
use crate::errors::refusal;
use crate::model::Model;
use crate::options::Options;

type Array<'py, T> = Bound<'py, PyArray1<T>>;
type Posteriors<'py> = (Array<'py, f64>, Vec<Codes<'py>>, Array<'py, u8>);
type Border = (f64, Vec<(usize, f64)>, bool);
type Likelihood<'py> = (f64, Array<'py, f64>, Option<u32>, Vec<Border>);

#[derive(FromPyObject)]
enum ColumnCodes<'py> {
    Narrow(PyReadonlyArray1<'py, i8>),
    Wide(PyReadonlyArray1<'py, i32>),
}

#[pyclass(frozen, module = "exactscm._core")]
pub struct Observations(core::Observations);

#[pymethods]
impl Observations {
    #[staticmethod]
    fn of_columns<'py>(
        py: Python<'py>,
        columns: Vec<(Text, Vec<Value>, ColumnCodes<'py>)>,
        rows: usize,
        options: &Options,
    ) -> PyResult<(Self, Array<'py, u32>)> {
        let mut converted = Vec::with_capacity(columns.len());
        for (name, levels, codes) in &columns {
            let codes = match codes {
                ColumnCodes::Narrow(codes) => core::Codes::Narrow(codes.as_slice()?),
                ColumnCodes::Wide(codes) => core::Codes::Wide(codes.as_slice()?),
            };
            converted.push((name.0.clone(), levels.iter().map(|x| x.0.clone()).collect(), codes));
        }
        let (observations, numbers) =
            options.run(py, |context, _| core::Observations::new(converted, rows, context))?;
        Ok((Self(observations), numbers.into_pyarray(py)))
    }

    fn __len__(&self) -> usize {
        self.0.count()
    }

    fn posteriors<'py>(
        &self,
        py: Python<'py>,
        model: &Model,
        form: &str,
        expressions: Vec<Text>,
        options: &Options,
    ) -> PyResult<Option<Posteriors<'py>>> {
        let (model, expressions) = (&model.0, texts(expressions));
        let question = match (form, &expressions[..]) {
            ("prob" | "mean", [text]) => Question::mean(model, text, form == "prob", vec![], None),
            ("marginals", _) => Question::marginals(model, None),
            _ => Question::joint(model, &expressions, None),
        };
        let question = question.map_err(refusal)?;
        let found = options.run(py, |context, _| question.for_rows(model, &self.0, context))?;
        let Some(found) = found else { return Ok(None) };
        let statuses: Vec<_> = found.statuses.into_iter().map(|status| status as u8).collect();
        let columns = convert::columns(py, found.columns)?;
        Ok(Some((found.numbers.into_pyarray(py), columns, statuses.into_pyarray(py))))
    }

    fn likelihood<'py>(
        &self,
        py: Python<'py>,
        model: &Model,
        weights: PyReadonlyArray1<'py, f64>,
        varied: Vec<(Text, Value)>,
        borders: bool,
        options: &Options,
    ) -> PyResult<Likelihood<'py>> {
        let weights = weights.as_slice()?;
        let varied: Vec<_> = varied.into_iter().map(|(name, value)| (name.0, value.0)).collect();
        let found = options.run(py, |context, _| {
            self.0.likelihood(&model.0, weights, &varied, borders, context)
        })?;
        let borders = found.borders.into_iter().map(|b| (b.slack, b.slopes, b.is_linear)).collect();
        Ok((found.logarithm, found.gradient.into_pyarray(py), found.impossible, borders))
    }
}
