//! Models to and from Bayesian-network files.

use exactscm_formats::{self as formats, Format, NoisyMax};
use rustc_hash::FxHashMap;

use crate::error::{Error, Kind, Result, listing};
use crate::graph::Rows;
use crate::grid;
use crate::lower::Lowering;
use crate::model::{Definition, Equation, Model, Table, Vocabulary};
use crate::runtime::Monitor;
use crate::syntax::{VarId, quote_name};
use crate::value::Value;
use crate::value::Values;

impl From<formats::Error> for Error {
    fn from(error: formats::Error) -> Self {
        let reason = error.to_string();
        match error.is_too_large() {
            true => Kind::FileTooLarge { reason }.into(),
            false => Kind::MalformedFile { reason }.into(),
        }
    }
}

impl Model {
    /// A model of tables, whose states are strings in the file's order.
    pub fn read_network(text: &str, format: Format) -> Result<Self> {
        let nodes = formats::read(text, format)?;
        let mut model =
            Self::declare(Vec::new(), nodes.iter().map(|node| (&node.name[..], false)))?;
        let words = |node: &formats::Variable| {
            node.states.iter().map(|s| Value::Text(s[..].into())).collect()
        };
        let states: Vec<Values> = nodes.iter().map(words).collect();
        for ((var, node), own) in model.variables.keys().zip(nodes).zip(&states) {
            if let Some(draws) = &node.noisy_max {
                let parents = node.parents.iter().map(|&p| (model.name(VarId::new(p)), &states[p]));
                model.define(
                    var,
                    Definition::Text(noisy_max(draws, parents, own)),
                    &Monitor::silent(),
                )?;
            }
            let variable = &mut model.variables[var];
            variable.equation.get_or_init(|| {
                Equation::Table(Table {
                    states: own.clone(),
                    levels: node.parents.iter().map(|&parent| states[parent].clone()).collect(),
                    ordered: false,
                    cells: None,
                    entry_states: None,
                    rows: Rows::from_written(own.len(), node.table).into(),
                    formulas: Vec::new(),
                })
            });
            variable.parents = node.parents.into_iter().map(VarId::new).collect();
            variable.vocabulary = Vocabulary::of_values(own).into();
            variable.states = own.clone().into();
        }
        model.order()?;
        Ok(model)
    }

    /// The text of a BIF file. Every variable must be an endogenous table with all its rows.
    pub fn write_bif(&self, monitor: &Monitor) -> Result<String> {
        /// A number's text, in the core and on its way to the file.
        const BYTES_AN_ENTRY: f64 = 60.0;
        let mut lowering = Lowering::new(self, self.parameters.clone(), monitor);
        let (mut nodes, mut entries) = (Vec::new(), 0.0);
        for (var, variable) in self.variables.iter_enumerated() {
            let name = self.name(var);

            let Equation::Table(table) = variable.equation() else {
                return Err(Kind::EquationInBif { variable: name.into() }.into());
            };
            if variable.exogenous {
                return Err(Kind::ExogenousInBif { variable: name.into() }.into());
            }
            let mut axes = Vec::new();
            for (parent, &id) in variable.parents.iter().enumerate() {
                let stride: usize = table.levels[parent + 1..].iter().map(|l| l.len()).product();
                let places: FxHashMap<_, usize> = table.levels[parent].iter().zip(0..).collect();
                let level = |state| Some(stride * places.get(state)?);
                let states = self.variables[id].states().unwrap_or_default();
                axes.push(states.iter().map(level).collect::<Option<Vec<_>>>());
            }
            let missing = || {
                let parents = listing(self.parents(name).unwrap_or_default());
                Error::from(Kind::MissingRowInBif { variable: name.into(), parents })
            };
            let axes: Vec<_> = axes.into_iter().collect::<Option<_>>().ok_or_else(missing)?;
            if axes
                .iter()
                .try_fold(1usize, |n, axis| n.checked_mul(axis.len()))
                .is_none_or(|n| n > table.rows.count())
            {
                return Err(missing());
            }
            entries += table.rows.count() as f64 * table.states.len() as f64;
            monitor.reserve(entries * BYTES_AN_ENTRY, "the file's text")?;
            monitor.check()?;
            let rows = lowering.full_rows(var, table)?;
            let mut numbers = Vec::new();
            for cell in grid::offsets(axes.into_iter().map(Vec::into_iter)) {
                let start = table.row(cell).ok_or_else(missing)? * rows.states();
                numbers.extend(&rows.as_written()[start..start + rows.states()]);
            }
            let label = |state: &Value| state.text().map_or_else(|| state.to_string(), Into::into);
            let (states, parents) = (
                table.states.iter().map(label).collect(),
                variable.parents.iter().map(|p| p.index()).collect(),
            );
            nodes.push(formats::Variable {
                name: name.into(),
                states,
                parents,
                table: numbers,
                noisy_max: None,
            });
        }
        Ok(formats::write_bif(&nodes)?)
    }
}

/// The equation of a noisy-MAX node: the state at the least of its causes' draws.
///
/// Like the table of a smaller node, it gives only a distribution.
fn noisy_max<'a>(
    draws: &NoisyMax,
    parents: impl Iterator<Item = (&'a str, &'a Values)>,
    states: &[Value],
) -> String {
    let join = |parts: Vec<String>| parts.join(", ");
    let draw = |chance: &dyn Fn(usize) -> String| {
        let entries = (0..states.len()).map(|k| format!("{k}: {}", chance(k)));
        format!("categorical({{{}}})", join(entries.collect()))
    };
    let mut all = vec![draw(&|k| format!("{:?}", draws.leak[k]))];
    for ((name, levels), rows) in parents.zip(&draws.causes) {
        all.push(draw(&|k| {
            let entries =
                levels.iter().zip(rows).map(|(level, row)| format!("{level}: {:?}", row[k]));
            format!("{{{}}}[{}]", join(entries.collect()), quote_name(name))
        }));
    }
    format!(
        "any_mechanism([{}][min({})])",
        join(states.iter().map(Value::to_string).collect()),
        join(all)
    )
}
