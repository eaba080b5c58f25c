//! Tables: the orders in which files list their numbers, and the checks on each row.

use crate::error::{Error, Result, listed, shown};
use crate::network::{Header, Network};

/// How far from 1 a row's decimals may sum, ends included.
const TOLERANCE: f64 = 0.001;
/// UnBBayes writes a row's last number as 1 less the others in float32, which may fall this
/// far below 0.
const REMAINDER: f64 = -1e-6;

/// The order of a table that is one list of numbers.
#[derive(Clone, Copy)]
pub(crate) enum Order {
    /// The first parent slowest, the child fastest: as [`crate::Variable`] has it.
    ChildFastest,
    /// The child slowest, then the parents, the last fastest.
    ChildSlowest,
    /// The last parent slowest, the child fastest.
    ParentsReversed,
}

#[inline]
pub(crate) fn sums_to_one(row: &[f64]) -> bool {
    // The slack covers the rounding of the decimals and of their sum.
    (row.iter().sum::<f64>() - 1.0).abs() <= TOLERANCE + row.len() as f64 * f64::EPSILON
}

impl Header {
    /// Checks a row of probabilities for the child. `which` names the row in a message.
    #[inline]
    pub fn check(
        &self,
        network: &Network,
        row: &[f64],
        at: usize,
        which: impl FnOnce() -> String,
    ) -> Result<()> {
        if row.len() == self.width && sums_to_one(row) && row.iter().all(|&p| p >= 0.0) {
            return Ok(());
        }
        Err(self.bad_row(network, row, at, &which()))
    }

    #[cold]
    fn bad_row(&self, network: &Network, row: &[f64], at: usize, which: &str) -> Error {
        let fault = if row.len() != self.width {
            format!("the variable has {} states, and each needs one number", self.width)
        } else if let Some(p) = row.iter().find(|p| !p.is_finite() || **p < 0.0) {
            format!("{p:?} is not a probability")
        } else {
            let sum = (row.iter().sum::<f64>() * 1e12).round() / 1e12;
            format!("it sums to {sum:?}, not to 1 within {TOLERANCE}")
        };
        let (name, row) = (network.name(self.child), listed(row.iter().map(|p| format!("{p:?}"))));
        Error::at(at, format!("in the table of {name}, {which} is ({row}): {fault}"))
    }

    /// A row, named by its parents' states.
    pub fn describe(&self, network: &Network, mut row: usize) -> String {
        let mut settings = Vec::new();
        for &parent in self.parents.iter().rev() {
            let states = &network.variables[parent].states;
            let state = shown(&states[row % states.len()]);
            settings.push(format!("{} = {state}", network.name(parent)));
            row /= states.len();
        }
        settings.reverse();
        match settings.is_empty() {
            true => "the row".to_owned(),
            false => format!("the row for {}", settings.join(", ")),
        }
    }

    /// Refuses a list of `found` items, where the table needs `wanted`.
    pub fn count(&self, network: &Network, found: usize, wanted: usize, what: &str) -> Result<()> {
        if found == wanted {
            return Ok(());
        }
        let name = network.name(self.child);
        Err(Error::at(
            self.at,
            format!("the table of {name} needs {wanted} {what}, but has {found}"),
        ))
    }

    /// Gives the child its table, from one list of all its numbers.
    pub fn fill(self, network: &mut Network, numbers: Vec<f64>, order: Order) -> Result<()> {
        self.fill_with(network, numbers, order, |_| false)
    }

    /// As [`Self::fill`], where a row may be any weights, to be divided by their sum.
    pub fn fill_weights(
        self,
        network: &mut Network,
        numbers: Vec<f64>,
        order: Order,
    ) -> Result<()> {
        self.fill_with(network, numbers, order, |row| {
            row.iter().all(|&weight| weight >= 0.0) && row.iter().sum::<f64>().is_normal()
        })
    }

    fn fill_with(
        self,
        network: &mut Network,
        numbers: Vec<f64>,
        order: Order,
        accepts: impl Fn(&[f64]) -> bool,
    ) -> Result<()> {
        let mut table = self.arrange(network, numbers, order)?;
        for (i, row) in table.chunks_exact_mut(self.width).enumerate() {
            if row.iter().any(|&p| p < 0.0) && sums_to_one(row) {
                row.iter_mut().filter(|p| (REMAINDER..0.0).contains(*p)).for_each(|p| *p = 0.0);
            }
            if !accepts(row) {
                self.check(network, row, self.at, || self.describe(network, i))?;
            }
        }
        self.store(network, table);
        Ok(())
    }

    fn arrange(&self, network: &Network, numbers: Vec<f64>, order: Order) -> Result<Vec<f64>> {
        self.count(network, numbers.len(), self.rows * self.width, "numbers")?;
        // Where each row starts in the list, and the step between its numbers.
        let (starts, step) = match order {
            Order::ChildFastest => return Ok(numbers),
            Order::ChildSlowest => ((0..self.rows).collect(), self.rows),
            Order::ParentsReversed => {
                let mut starts = vec![0];
                for &parent in &self.parents {
                    let (size, stride) = (network.size(parent), starts.len() * self.width);
                    let extend = |&start| (0..size).map(move |state| start + state * stride);
                    starts = starts.iter().flat_map(extend).collect();
                }
                (starts, 1)
            }
        };
        let row = |&start: &usize| numbers[start..].iter().step_by(step).take(self.width);
        let mut table = Vec::with_capacity(numbers.len());
        table.extend(starts.iter().flat_map(row));
        Ok(table)
    }

    /// Gives the child a table whose rows are already checked.
    pub fn store(self, network: &mut Network, table: Vec<f64>) {
        let variable = &mut network.variables[self.child];
        variable.parents = self.parents;
        variable.table = table;
    }
}

/// A table given row by row, in any order, perhaps with a default for the rest.
pub(crate) struct Rows {
    pub header: Header,
    table: Vec<f64>,
    given: Vec<bool>,
    default: Option<Vec<f64>>,
}

impl Rows {
    pub fn new(header: Header) -> Self {
        let (table, given) = (vec![0.0; header.rows * header.width], vec![false; header.rows]);
        Self { header, table, given, default: None }
    }

    /// The index of the row that has these labels, one a parent.
    pub fn find(&self, network: &Network, labels: &[&str], at: usize) -> Result<usize> {
        let parents = &self.header.parents;
        if labels.len() != parents.len() {
            let message = format!(
                "in the table of {}, the row ({}) must name one state for each of the parents ({})",
                network.name(self.header.child),
                listed(labels.iter().map(|label| shown(label))),
                listed(parents.iter().map(|&parent| network.name(parent))),
            );
            return Err(Error::at(at, message));
        }
        parents.iter().zip(labels).try_fold(0, |row, (&parent, label)| {
            Ok(row * network.size(parent) + network.state(parent, label, at)?)
        })
    }

    #[inline]
    pub fn set(&mut self, network: &Network, index: usize, row: &[f64], at: usize) -> Result<()> {
        let header = &self.header;
        header.check(network, row, at, || header.describe(network, index))?;
        if std::mem::replace(&mut self.given[index], true) {
            return Err(self.fault(
                network,
                &header.describe(network, index),
                "is given twice",
                at,
            ));
        }
        self.table[index * header.width..][..header.width].copy_from_slice(row);
        Ok(())
    }

    /// Sets every row, from a list in which the child runs slowest.
    pub fn set_all(&mut self, network: &Network, numbers: &[f64], at: usize) -> Result<()> {
        if self.header.parents.is_empty() {
            return self.set(network, 0, numbers, at);
        }
        let table = self.header.arrange(network, numbers.to_vec(), Order::ChildSlowest)?;
        let mut rows = table.chunks_exact(self.header.width).enumerate();
        rows.try_for_each(|(i, row)| self.set(network, i, row, at))
    }

    pub fn set_default(&mut self, network: &Network, row: &[f64], at: usize) -> Result<()> {
        self.header.check(network, row, at, || "the default row".to_owned())?;
        match self.default.replace(row.to_vec()) {
            Some(_) => Err(self.fault(network, "the default row", "is given twice", at)),
            None => Ok(()),
        }
    }

    pub fn finish(mut self, network: &mut Network) -> Result<()> {
        if let Some(default) = &self.default {
            let rows = self.table.chunks_exact_mut(self.header.width).zip(&self.given);
            rows.filter(|(_, given)| !**given).for_each(|(row, _)| row.copy_from_slice(default));
        } else if let Some(index) = self.given.iter().position(|given| !given) {
            let row = self.header.describe(network, index);
            return Err(self.fault(network, &row, "is missing", self.header.at));
        }
        self.header.store(network, self.table);
        Ok(())
    }

    #[cold]
    fn fault(&self, network: &Network, row: &str, what: &str, at: usize) -> Error {
        Error::at(at, format!("in the table of {}, {row} {what}", network.name(self.header.child)))
    }
}
