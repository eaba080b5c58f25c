//! The network under construction: its names and states, and the limits on its size.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::Variable;
use crate::error::{Error, Result, listed, shown};

/// In all tables together: 256 MiB of floats, and 60 times the largest bnlearn network.
pub(crate) const MAX_ENTRIES: usize = 1 << 25;
const MAX_VARIABLES: usize = 1 << 20;
/// Of all variables together.
pub(crate) const MAX_STATES: usize = 1 << 22;
/// Only parents with a single state can reach this before [`MAX_ENTRIES`].
pub(crate) const MAX_PARENTS: usize = 64;
/// Up to this many states, a scan is quicker than a search.
const FEW_STATES: usize = 12;

#[derive(Default)]
pub(crate) struct Network<'a> {
    pub variables: Vec<Variable>,
    declarations: Vec<Declaration>,
    by_name: FxHashMap<&'a str, usize>,
    states: usize,
    entries: usize,
}

struct Declaration {
    at: usize,
    /// The indices of the states in sorted order, where there are more than a few.
    sorted: Vec<usize>,
}

/// The variables of a table, checked, and with its size counted against the limit.
pub(crate) struct Header {
    pub at: usize,
    pub child: usize,
    pub parents: Vec<usize>,
    pub rows: usize,
    /// The child's number of states.
    pub width: usize,
}

impl<'a> Network<'a> {
    pub fn declare(&mut self, name: &'a str, states: Vec<String>, at: usize) -> Result<()> {
        let fault = |what: &str| Err(Error::at(at, format!("variable {} {what}", shown(name))));
        if name.is_empty() {
            return Err(Error::at(at, "a variable has no name"));
        }
        if states.is_empty() {
            return fault("has no states");
        }
        if self.variables.len() == MAX_VARIABLES {
            return Err(too_many(at, MAX_VARIABLES, "variables"));
        }
        self.states += states.len();
        if self.states > MAX_STATES {
            return Err(too_many(at, MAX_STATES, "states"));
        }
        let mut sorted = Vec::new();
        let repeated = if states.len() <= FEW_STATES {
            (1..states.len()).find(|&i| states[..i].contains(&states[i]))
        } else {
            sorted.extend(0..states.len());
            sorted.sort_unstable_by_key(|&i| &states[i]);
            sorted.windows(2).find(|pair| states[pair[0]] == states[pair[1]]).map(|pair| pair[0])
        };
        if let Some(i) = repeated {
            return fault(&format!("lists the state {} twice", shown(&states[i])));
        }
        match self.by_name.entry(name) {
            Entry::Occupied(_) => return fault("is declared twice"),
            Entry::Vacant(entry) => entry.insert(self.variables.len()),
        };
        self.declarations.push(Declaration { at, sorted });
        self.variables.push(Variable {
            name: name.to_owned(),
            states,
            parents: Vec::new(),
            table: Vec::new(),
            noisy_max: None,
        });
        Ok(())
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    /// A variable's name, for a message.
    pub fn name(&self, variable: usize) -> String {
        shown(&self.variables[variable].name)
    }

    pub fn state(&self, variable: usize, label: &str, at: usize) -> Result<usize> {
        let states = &self.variables[variable].states;
        let found = match self.declarations[variable].sorted.as_slice() {
            [] => states.iter().position(|state| state == label),
            sorted => sorted.binary_search_by_key(&label, |&i| &states[i]).ok().map(|i| sorted[i]),
        };
        found.ok_or_else(|| {
            let (label, name) = (shown(label), self.name(variable));
            let states = listed(states.iter().map(|state| shown(state)));
            Error::at(at, format!("{label} is not a state of {name}, whose states are {states}"))
        })
    }

    /// The header of a table, from the names of its child and parents.
    pub fn header<'n>(
        &mut self,
        child: &str,
        parents: impl IntoIterator<Item = &'n str>,
        at: usize,
    ) -> Result<Header> {
        let (child, parents) = self.family(child, parents.into_iter().take(MAX_PARENTS + 1), at)?;
        self.header_of(child, parents, at)
    }

    /// The indices of a child and its parents.
    pub fn family<'n>(
        &self,
        child: &str,
        parents: impl Iterator<Item = &'n str>,
        at: usize,
    ) -> Result<(usize, Vec<usize>)> {
        let fault = |what: String| Error::at(at, format!("the table of {} {what}", shown(child)));
        let variable = self.find(child);
        let variable = variable.ok_or_else(|| fault("belongs to no declared variable".into()))?;
        let parents = parents.map(|name| {
            let undeclared = || format!("has the parent {}, which is not declared", shown(name));
            self.find(name).ok_or_else(|| fault(undeclared()))
        });
        Ok((variable, parents.collect::<Result<_>>()?))
    }

    /// Refuses over `most` parents, a repeated one, and the child among them.
    pub fn check_parents(
        &self,
        child: usize,
        parents: &[usize],
        most: usize,
        at: usize,
    ) -> Result<()> {
        let message = |what: &str| format!("the table of {} {what}", self.name(child));
        if parents.len() > most {
            let what = format!("has more than {most} parents, which is the limit");
            return Err(Error::too_large(at, message(&what)));
        }
        for (i, parent) in parents.iter().enumerate() {
            if *parent == child {
                return Err(Error::at(at, message("makes a cycle: it is its own parent")));
            }
            if parents[..i].contains(parent) {
                let what = format!("lists the parent {} twice", self.name(*parent));
                return Err(Error::at(at, message(&what)));
            }
        }
        Ok(())
    }

    pub fn header_of(&mut self, child: usize, parents: Vec<usize>, at: usize) -> Result<Header> {
        let message = |what: &str| format!("the table of {} {what}", self.name(child));
        if !self.variables[child].table.is_empty() {
            return Err(Error::at(at, message("is given twice")));
        }
        self.check_parents(child, &parents, MAX_PARENTS, at)?;
        let width = self.size(child);
        let rows: f64 = parents.iter().map(|&parent| self.size(parent) as f64).product();
        let entries = rows * width as f64;
        if entries > (MAX_ENTRIES - self.entries) as f64 {
            let what = format!(
                "has {entries:.3e} entries, which takes the network past the limit of \
                 {MAX_ENTRIES}; write the variable as an equation instead"
            );
            return Err(Error::too_large(at, message(&what)));
        }
        self.entries += entries as usize;
        Ok(Header { at, child, parents, rows: rows as usize, width })
    }

    /// A variable's number of states.
    pub fn size(&self, variable: usize) -> usize {
        self.variables[variable].states.len()
    }

    pub fn finish(self) -> Result<Vec<Variable>> {
        if self.variables.is_empty() {
            return Err(Error::new("the file declares no variables"));
        }
        match self.variables.iter().position(|v| v.table.is_empty() && v.noisy_max.is_none()) {
            Some(i) => {
                let message = format!("variable {} has no table", self.name(i));
                Err(Error::at(self.declarations[i].at, message))
            }
            None => Ok(self.variables),
        }
    }
}

pub(crate) fn too_many(at: usize, limit: usize, what: &str) -> Error {
    Error::too_large(at, format!("there are more than {limit} {what}, which is the limit"))
}

/// The refusal of a decision, utility, continuous or other such node.
pub(crate) fn unsupported_node(name: &str, kind: &str, at: usize) -> Error {
    let (name, kind) = (shown(name), shown(kind));
    let message = format!(
        "{name} is a node of kind {kind}, but only discrete chance nodes with tables can be \
         read; remove it, or give it states and a table"
    );
    Error::at(at, message)
}
