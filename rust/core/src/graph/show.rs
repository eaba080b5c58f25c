//! A graph as text, one node a line, for tests and for whoever wonders what a query became.

use std::fmt::{self, Display};

use super::{Graph, Node, NodeId};
use crate::syntax::VarId;

/// Some nodes of a graph, ready to print.
pub struct Shown<'a, 'n> {
    graph: &'a Graph,
    nodes: &'a [NodeId],
    name: &'a dyn Fn(VarId) -> &'n str,
}

impl Graph {
    /// `name` gives the variable that a draw belongs to.
    pub fn show<'a, 'n>(
        &'a self,
        nodes: &'a [NodeId],
        name: &'a dyn Fn(VarId) -> &'n str,
    ) -> Shown<'a, 'n> {
        Shown { graph: self, nodes, name }
    }
}

/// The whole graph, for `dbg!`. A graph does not know the variables' names.
impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.show(&self.nodes().collect::<Vec<_>>(), &|_| "").fmt(f)
    }
}

fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

impl Display for Shown<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for &id in self.nodes {
            let node = &self.graph[id];
            let inputs = joined(node.inputs().iter().map(|input| format!("{input:?}")), ", ");
            write!(f, "{id:?} = ")?;
            match node {
                Node::Switch(number) => write!(f, "switch {number}")?,
                Node::Map { table, .. } => write!(f, "map({inputs}) {}", joined(&**table, " "))?,
                Node::Draw(draw) => {
                    write!(f, "draw {}({inputs})", (self.name)(draw.noise.variable))?;
                    let rows: Vec<_> = draw.rows.values().chunks(draw.rows.states()).collect();
                    for setting in 0..draw.settings() {
                        write!(f, " [{}]", joined(rows[draw.row(setting)], " "))?;
                    }
                }
                Node::Sum(sum) => {
                    write!(f, "sum({inputs})")?;
                    for addends in &sum.addends {
                        write!(f, " [{}]", joined(addends, " "))?;
                    }
                    write!(f, " cut at {}", joined(&sum.cuts, " "))?;
                }
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
