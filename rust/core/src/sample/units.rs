//! Sampling one unit at a time, for expressions whose tables would be too large.
//!
//! Once a unit's noise is fixed, every draw is a constant, and lowering is plain evaluation. The
//! noise is that of the vectorised sampler, so a row is the same by either route.

use std::cell::{Cell, RefCell};

use indexmap::IndexSet;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{BLOCK, cuts, next_noise, stream};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::graph::{Draw, Noise};
use crate::lower::{FACTUAL, Lowering, Site};
use crate::model::Model;
use crate::query::Column;
use crate::syntax::{Expr, Formula, Symbol};
use crate::value::Value;

/// Seconds for one variable in one unit.
const VARIABLE: f64 = 2e-6;

/// The columns of a sample. None if one unit is not enough: if a formula resamples, or if a unit
/// reads a table twice and the coupling is not monotone.
pub fn sample(
    model: &Model,
    formulas: &[Formula],
    rows: usize,
    seed: u64,
    context: Context,
) -> Result<Option<Vec<Column>>> {
    if formulas.iter().any(Formula::resamples) {
        return Ok(None);
    }
    let bytes = (rows * formulas.len()) as f64 * 3.0 * size_of::<Value>() as f64;
    context.monitor.reserve(bytes, "the sample")?;
    let block =
        |number| block(model, formulas, (number, BLOCK.min(rows - number * BLOCK)), seed, context);
    let seconds = VARIABLE * (rows * model.variables.len()) as f64;
    let blocks: Option<Vec<_>> =
        context.monitor.run(context.options.threads, seconds, |parallel| match parallel {
            true => (0..rows.div_ceil(BLOCK)).into_par_iter().map(block).collect(),
            false => (0..rows.div_ceil(BLOCK)).map(block).collect(),
        })?;
    let Some(blocks) = blocks else { return Ok(None) };
    let column = |(number, formula): (usize, &Formula)| {
        // A variable's column has all its states, drawn or not.
        let states = match formula[formula.root] {
            Expr::Name(Symbol::Variable(var)) => model.variables[var].states().unwrap_or_default(),
            _ => &[],
        };
        let mut values: IndexSet<_, FxBuildHasher> = states.iter().cloned().collect();
        let drawn =
            blocks.iter().flat_map(|units| units.iter().skip(number).step_by(formulas.len()));
        let codes = drawn.map(|value| values.insert_full(value.clone()).0 as u32).collect();
        Column::new(&Vec::from_iter(values), codes)
    };
    Ok(Some(formulas.iter().enumerate().map(column).collect()))
}

/// The values of the formulas, unit after unit, in the first `units` rows of a block.
fn block(
    model: &Model,
    formulas: &[Formula],
    (number, units): (usize, usize),
    seed: u64,
    context: Context,
) -> Result<Option<Vec<Value>>> {
    // Each noise in all the units, and the last unit that read it.
    let noises = RefCell::new(FxHashMap::<Noise, (Vec<u64>, Option<usize>)>::default());
    let needs_coupling = Cell::new(false);
    let mut values = Vec::with_capacity(units * formulas.len());
    for unit in 0..units {
        let state = |draw: &Draw| {
            let mut noises = noises.borrow_mut();
            let (noise, reader) = noises.entry(draw.noise).or_insert_with(|| {
                let mut stream = stream(seed, number, draw.noise);
                ((0..units).map(|_| next_noise(&mut stream)).collect(), None)
            });
            if reader.replace(unit) == Some(unit)
                && model.is_table(draw.noise.variable)
                && !context.options.coupling.is_monotone()
            {
                needs_coupling.set(true);
            }
            cuts(draw).partition_point(|&cut| cut <= noise[unit])
        };
        let mut lowering = Lowering::new(model, model.parameters.clone(), context.monitor);
        lowering.unit = Some(&state);
        for formula in formulas {
            let term = lowering.term(&mut Site::query(formula, FACTUAL), formula.root)?;
            match &term.values[0] {
                _ if needs_coupling.get() => return Ok(None),
                Value::Fault(error) => return Err(Error::clone(error)),
                value => values.push(value.clone()),
            }
        }
        context.monitor.advance(VARIABLE * model.variables.len() as f64)?;
    }
    Ok(Some(values))
}
