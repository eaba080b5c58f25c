//! GeNIe's XDSL, also as pgmpy and pyAgrum write it.

use super::element::Element;
use super::noisy_max;
use crate::Variable;
use crate::error::{Result, shown};
use crate::network::{Header, Network, unsupported_node};
use crate::scanner::version_numbers;
use crate::table::Order;

/// aGrUM is known to run the first parent fastest up to this version. A later one may
/// have taken up GeNIe's order, and nothing in a file would show it.
const LAST_KNOWN_AGRUM: [u32; 3] = [3, 3, 1];

pub(super) fn read(root: &Element) -> Result<Vec<Variable>> {
    if let Some(dynamic) = root.optional("dynamic")? {
        return Err(dynamic.fault("a dynamic network cannot be read; unroll it in GeNIe first"));
    }
    let nodes = &root.one("nodes")?.children;
    let mut network = Network::default();
    for node in nodes {
        if !["cpt", "deterministic", "noisymax"].iter().any(|kind| node.is(kind)) {
            return Err(unsupported_node(id(node)?, node.name(), node.at));
        }
        let states = node.all("state").map(|state| id(state).map(str::to_owned));
        network.declare(id(node)?, states.collect::<Result<_>>()?, node.at)?;
    }
    let agrum = agrum_version(root);
    for node in nodes {
        if node.is("noisymax") {
            noisy_max::read(&mut network, id(node)?, node)?;
            continue;
        }
        let parents = node.optional("parents")?.map_or("", Element::text);
        let header = network.header(id(node)?, parents.split_ascii_whitespace(), node.at)?;
        if node.is("cpt") {
            let order = order(agrum, node, &header)?;
            header.fill(&mut network, node.one("probabilities")?.numbers()?, order)?;
        } else {
            let table = deterministic(&network, &header, node.one("resultingstates")?)?;
            header.store(&mut network, table);
        }
    }
    network.finish()
}

fn id<'a>(element: &'a Element) -> Result<&'a str> {
    element
        .attribute("id")
        .ok_or_else(|| element.fault(format!("{} has no id", shown(element.name()))))
}

/// The version of aGrUM that wrote the file, if it did.
fn agrum_version<'a>(root: &'a Element) -> Option<&'a str> {
    let mut editors = root.all("extensions").flat_map(|extensions| extensions.all("genie"));
    editors.find_map(|editor| editor.attribute("app")?.strip_prefix("aGrUM")).map(str::trim)
}

fn order(agrum: Option<&str>, node: &Element, header: &Header) -> Result<Order> {
    let Some(version) = agrum.filter(|_| header.parents.len() > 1) else {
        return Ok(Order::ChildFastest);
    };
    if version_numbers(version).le(LAST_KNOWN_AGRUM) {
        return Ok(Order::ParentsReversed);
    }
    Err(node.fault(format!(
        "pyAgrum has ordered XDSL tables unlike GeNIe, and the order in its version {} is not \
         known; save the network as BIF, or pass it to xs.from_pyagrum",
        shown(version)
    )))
}

fn deterministic(network: &Network, header: &Header, results: &Element) -> Result<Vec<f64>> {
    let states = results.text().split_ascii_whitespace();
    header.count(network, states.clone().count(), header.rows, "resulting states")?;
    let mut table = vec![0.0; header.rows * header.width];
    for (row, state) in table.chunks_exact_mut(header.width).zip(states) {
        row[network.state(header.child, state, results.at)?] = 1.0;
    }
    Ok(table)
}
