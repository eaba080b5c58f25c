//! The search for a good order, in proportion to what it could save.

use super::Allowance;
use super::network::{Domain, Network, Var};
use super::order::Interactions;
use super::schedule::Schedule;
use crate::error::Result;
use crate::weight::Weight;

/// Seconds for one step of the search for an order.
const EFFORT: f64 = 6e-9;

/// Seconds of expected run, for each entry of the tables, from which propagating pays.
const PROPAGATION: f64 = 12e-9;

/// The search takes this share of the best time known, and a quarter of a second at most.
const SEARCH_SHARE: f64 = 0.15;

/// The best schedule found, or a lower bound on the work if no order was worth finishing.
///
/// Its effort is counted and not timed, so that the same job always gets the same plan.
pub fn search<N: Weight>(
    network: &mut Network,
    kept: &[Var],
    allowance: &Allowance,
) -> Result<Result<Schedule, f64>> {
    let mut best: Result<Schedule, f64> = Err(f64::INFINITY);
    // On a network large enough for the search to cost, an order far behind the rival is dropped.
    let useless =
        if network.factors.len() > 64 { 1e11 * (allowance.rival)()? } else { f64::INFINITY };
    let (mut bound, mut spent, mut attempt) = (useless, 0.0, 0);
    let (mut interactions, mut is_propagated) = (None, false);
    loop {
        let order = match &interactions {
            None => Interactions::new(network, kept),
            Some(interactions) => Interactions::clone(interactions),
        };
        let order = order.greedy(attempt, bound);
        spent += 1e-6 + EFFORT * order.effort;
        if order.finished {
            let lengths: Vec<_> = network.domains.iter().map(Domain::len).collect();
            let schedule =
                Schedule::new(network, [&order.vars, kept].concat(), kept.len(), &lengths);
            if best.as_ref().ok().is_none_or(|best| schedule.seconds < best.seconds) {
                (best, bound) = (Ok(schedule), 2.0 * order.work);
            }
        } else if let Err(least) = &mut best {
            *least = least.min(order.work);
        }
        let gain = best.as_ref().map_or(f64::INFINITY, |best| best.avoidable_seconds() * N::COST);
        // A first order may be far from the best, so a second is tried more readily.
        let share = if attempt == 0 { 3.0 * SEARCH_SHARE } else { SEARCH_SHARE };
        if spent > share * gain || gain < 20e-6 {
            return Ok(best);
        }
        // The further ahead a rival is, the less likely any order is to catch up.
        let rival = (allowance.rival)()?;
        let gain = if gain < rival {
            gain
        } else {
            rival * if rival < 1.0 { (rival / gain).max(0.05 * rival) } else { 1.0 }
        };
        // Propagating reads every table, and starts the search again.
        if !is_propagated && gain > PROPAGATION * network.entries() + 5.0 * spent {
            network.propagate(allowance.monitor)?;
            // The first schedule counted states that are now gone.
            (best, bound, spent, is_propagated) = (Err(f64::INFINITY), useless, 0.0, true);
            (attempt, interactions) = (0, None);
            continue;
        }
        // Counting fill costs several times what the first attempt did.
        if spent * if attempt == 0 { 5.0 } else { 1.0 } > share * gain || spent > 0.25 {
            return Ok(best);
        }
        allowance.monitor.check()?;
        interactions.get_or_insert_with(|| Interactions::new(network, kept));
        attempt += 1;
    }
}
