//! BIF as bnlearn lays it out, which pyAgrum and pgmpy both read.

use std::borrow::Cow;
use std::fmt::Write;

use crate::Variable;
use crate::error::{Error, shown};
use crate::table::sums_to_one;

/// The text of a BIF file that [`crate::read`] turns into the same variables.
///
/// # Panics
///
/// If a variable's parents or the size of its table do not fit the other variables.
pub fn write_bif(variables: &[Variable]) -> Result<String, Error> {
    let spellings = variables.iter().map(Spelling::new).collect::<Result<Vec<_>, _>>()?;
    let mut text = String::from("network unknown {\n}\n");
    for Spelling { name, states } in &spellings {
        let (count, states) = (states.len(), states.join(", "));
        text += &format!("variable {name} {{\n  type discrete [ {count} ] {{ {states} }};\n}}\n");
    }
    for (variable, spelling) in variables.iter().zip(&spellings) {
        let parents: Vec<&Spelling> = variable.parents.iter().map(|&i| &spellings[i]).collect();
        write_table(&mut text, spelling, &parents, &variable.table);
    }
    Ok(text)
}

fn write_table(text: &mut String, child: &Spelling, parents: &[&Spelling], table: &[f64]) {
    let rows: usize = parents.iter().map(|parent| parent.states.len()).product();
    assert_eq!(table.len(), rows * child.states.len(), "the table of {}", child.name);
    *text += &format!("probability ( {}", child.name);
    for (i, parent) in parents.iter().enumerate() {
        text.extend([if i == 0 { " | " } else { ", " }, &parent.name]);
    }
    *text += " ) {\n";
    for (index, row) in table.chunks_exact(child.states.len()).enumerate() {
        let mut stride = rows;
        for (i, Spelling { states, .. }) in parents.iter().enumerate() {
            stride /= states.len();
            text.extend([
                if i == 0 { "  (" } else { ", " },
                &states[index / stride % states.len()],
            ]);
        }
        *text += if parents.is_empty() { "  table" } else { ")" };
        // BIF has no weights.
        let divisor = if sums_to_one(row) { 1.0 } else { row.iter().sum() };
        for (i, p) in row.iter().map(|p| p / divisor).enumerate() {
            // Debug gives the shortest digits that read back as the same float.
            write!(text, "{} {p:?}", if i == 0 { "" } else { "," }).expect("a string grows");
        }
        *text += ";\n";
    }
    *text += "}\n";
}

/// A variable's name and states, in quotes where they need them.
struct Spelling<'a> {
    name: Cow<'a, str>,
    states: Vec<Cow<'a, str>>,
}

impl<'a> Spelling<'a> {
    fn new(variable: &'a Variable) -> Result<Self, Error> {
        let spell = |text: &'a String| {
            if text.contains(['"', '\n', '\r']) {
                return Err(Error::new(format!(
                    "variable {}: BIF cannot hold the double quote or line break in {}; rename \
                     it, or save the model as TOML",
                    shown(&variable.name),
                    shown(text)
                )));
            }
            let needs_quotes = text.is_empty()
                || text.contains(|c| c <= ' ' || ",;|(){}".contains(c))
                || text.contains("//")
                || text.contains("/*");
            Ok(if needs_quotes { Cow::Owned(format!("\"{text}\"")) } else { Cow::from(text) })
        };
        let states = variable.states.iter().map(spell).collect::<Result<_, _>>()?;
        Ok(Self { name: spell(&variable.name)?, states })
    }
}
