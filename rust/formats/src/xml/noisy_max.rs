//! A GeNIe noisy-MAX node: a table where that is small, and otherwise its draws.

use super::element::Element;
use crate::NoisyMax;
use crate::error::Result;
use crate::network::{Header, Network};

/// A node whose table would have more entries keeps its draws.
const MAX_TABLE: f64 = 65_536.0;
const MAX_CAUSES: usize = 1000;

pub(super) fn read(network: &mut Network, name: &str, node: &Element) -> Result<()> {
    let names = node.optional("parents")?.map_or("", Element::text).split_ascii_whitespace();
    let (child, parents) = network.family(name, names.take(MAX_CAUSES + 1), node.at)?;
    network.check_parents(child, &parents, MAX_CAUSES, node.at)?;
    let width = network.size(child);
    let rows: f64 = parents.iter().map(|&parent| network.size(parent) as f64).product();
    let header = Header { at: node.at, child, parents, rows: rows as usize, width };
    let draws = draws(network, &header, node)?;
    if rows * width as f64 <= MAX_TABLE {
        network.header_of(child, header.parents, node.at)?.store(network, table(&draws));
    } else {
        header.store(network, Vec::new());
        network.variables[child].noisy_max = Some(Box::new(draws));
    }
    Ok(())
}

fn draws(network: &Network, header: &Header, node: &Element) -> Result<NoisyMax> {
    let width = header.width;
    let count: usize = header.parents.iter().map(|&parent| network.size(parent)).sum();
    let strengths = node.optional("strengths")?.map_or("", Element::text).split_ascii_whitespace();
    header.count(network, strengths.clone().count(), count, "strengths")?;
    let mut parameters = node.one("parameters")?.numbers()?;
    header.count(network, parameters.len(), (count + 1) * width, "parameters")?;
    for (i, row) in parameters.chunks_exact_mut(width).enumerate() {
        header.check(network, row, node.at, || format!("row {} of the parameters", i + 1))?;
        let sum: f64 = row.iter().sum();
        row.iter_mut().for_each(|p| *p /= sum);
    }

    let (rows, leak) = parameters.split_at(count * width);
    let mut rows = strengths.zip(rows.chunks_exact(width));
    let mut causes = Vec::new();
    for &parent in &header.parents {
        let size = network.size(parent);
        // The file lists a parent's draws from its strongest state down.
        let mut by_state = vec![None; size];
        for (state, row) in rows.by_ref().take(size) {
            if let Some(slot) = state.parse().ok().and_then(|state: usize| by_state.get_mut(state))
            {
                *slot = Some(row.to_vec());
            }
        }
        causes.push(by_state.into_iter().collect::<Option<_>>().ok_or_else(|| {
            let (child, parent, last) =
                (network.name(header.child), network.name(parent), size - 1);
            node.fault(format!("the strengths of {child} must list 0 to {last} for {parent}"))
        })?);
    }
    Ok(NoisyMax { causes, leak: leak.to_vec() })
}

fn table(NoisyMax { causes, leak }: &NoisyMax) -> Vec<f64> {
    let (width, mut table) = (leak.len(), leak.clone());
    for by_state in causes {
        let mut larger = vec![0.0; table.len() * by_state.len()];
        let pairs =
            table.chunks_exact(width).flat_map(|row| by_state.iter().map(move |d| (row, d)));
        for (out, (row, draw)) in larger.chunks_exact_mut(width).zip(pairs) {
            earlier(row, draw, out);
        }
        table = larger;
    }
    table
}

/// The distribution of the earlier of two independent draws. It has no subtraction, so
/// tiny probabilities keep their digits.
fn earlier(a: &[f64], b: &[f64], out: &mut [f64]) {
    let (mut a_later, mut b_later) = (0.0, 0.0);
    for ((out, a), b) in out.iter_mut().zip(a).zip(b).rev() {
        b_later += b;
        *out = a * b_later + a_later * b;
        a_later += a;
    }
}
