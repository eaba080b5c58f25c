//! The search for a good schedule, with an effort in proportion to what it could save.
//!
//! A cheap job takes the first greedy order. For a costly one the network is simplified, and the
//! search goes on in rounds that each double its effort: it tries more greedy orders, anneals the
//! best tree, and rehearses schedules that may have sparse tables. Effort is counted and not
//! timed, so the same job always gets the same plan.

use super::Allowance;
use super::anneal::{MOVE_SECONDS, anneal};
use super::causal::causal_schedule;
use super::cost::{self, Costing};
use super::factor::Var;
use super::network::Network;
use super::order::Interactions;
use super::pass::Limits;
use super::rehearsal::{Rehearsed, rehearse};
use super::schedule::{Builder, Schedule};
use super::simplify::simplify;
use super::slicing::Slicing;
use crate::error::Result;
use crate::job::Cost;
use crate::limits;

/// The search takes this share of the best time known. Past a run of some seconds it takes less:
/// the geometric mean of the run and `PATIENT_SECONDS`.
const SEARCH_SHARE: f64 = 0.2;
const PATIENT_SECONDS: f64 = 0.1;

/// The least chance that search is given of beating a way that takes a second or more.
const LEAST_HOPE: f64 = 0.05;

/// A job that is past the limit on time is searched for at least this long before it is refused.
const REFUSAL_SECONDS: f64 = 0.25;

/// With less than this to gain, in seconds, the first order is taken.
const NEGLIGIBLE_SECONDS: f64 = 20e-6;

/// Seconds to start a greedy order, and for each unit of its effort.
const ORDER_SECONDS: f64 = 1e-6;
const EFFORT_SECONDS: f64 = 6e-9;

/// Min-fill takes about this many times as long as the first order.
const MIN_FILL_SLOWDOWN: f64 = 5.0;

/// An order is dropped once it has this many products for each second of the rival, in a network
/// of over `MANY_FACTORS`.
const USELESS_PRODUCTS: f64 = 1e11;
const MANY_FACTORS: usize = 64;

/// Seconds of expected run, for each entry of the factors, from which it pays to read them all for
/// states that cannot be reached.
const READING_SECONDS: f64 = 10e-9;

/// Seconds and bytes to simplify one entry of a factor, and seconds for each factor.
const SIMPLIFYING_ENTRY_SECONDS: f64 = 25e-9;
const SIMPLIFYING_ENTRY_BYTES: f64 = 48.0;
const SIMPLIFYING_FACTOR_SECONDS: f64 = 1e-6;

/// Seconds to make a causal schedule, for each factor, and the lookaheads that are tried.
const CAUSAL_SECONDS: f64 = 2e-6;
const LOOKAHEADS: [usize; 2] = [1, 48];

/// A round of rehearsals takes this share of the best time known.
const REHEARSAL_SHARE: f64 = 0.1;

/// The time that the first rehearsal may take, and the most that any may.
const FIRST_REHEARSAL_SECONDS: f64 = 0.008;
const LONGEST_REHEARSAL_SECONDS: f64 = 0.6;

/// A forecast that is this many times quicker than every other way is not refined.
const CLEAR_LEAD: f64 = 16.0;

/// The best tree for dense tables is rehearsed only if it is this slow. It may turn sparse as it
/// runs in any case.
const SLOW_SECONDS: f64 = 0.25;

/// Sparse tables are counted on only where they promise to be this many times quicker.
pub const SPARSE_ADVANTAGE: f64 = 3.0;

/// A schedule that is quicker than this in floats has dense tables only.
const DENSE_SECONDS: f64 = 0.01;

/// The share of a round that goes to greedy orders. The rest goes to annealing.
const GREEDY_SHARE: f64 = 0.25;

/// What a search found.
pub struct Found {
    /// The best schedule for dense tables, or a lower bound on its products if no order was worth
    /// finishing.
    pub dense: Result<Schedule, f64>,
    /// A schedule that promises to be much quicker with sparse tables.
    pub sparse: Option<Rehearsed>,
    /// Whether sparse tables are worth looking for as the dense schedule runs.
    pub may_be_sparse: bool,
    /// The time of the best way that does not count on sparse tables.
    pub fallback_seconds: f64,
}

/// Searches, and may simplify `network`. The variables `kept` are not summed out.
pub fn search(
    network: &mut Network,
    (kept, slicing): (&[Var], &Slicing),
    is_two_way: bool,
    allowance: &Allowance,
) -> Result<Found> {
    let mut search = Search::new(network, (kept, slicing), is_two_way, allowance)?;
    search.try_greedy()?;
    // A first order may be far from the best, so a second is tried more readily.
    if search.gain() < NEGLIGIBLE_SECONDS || search.searched > 2.0 * SEARCH_SHARE * search.gain() {
        return Ok(search.found(false, f64::INFINITY));
    }
    let (entries, stake) =
        (search.network.entries(), search.stake()? - MIN_FILL_SLOWDOWN * search.searched);
    let simplifying = SIMPLIFYING_ENTRY_SECONDS * entries
        + SIMPLIFYING_FACTOR_SECONDS * search.network.factors.len() as f64;
    let bytes = SIMPLIFYING_ENTRY_BYTES * entries;
    let is_simplified =
        stake > 2.0 * simplifying && bytes <= allowance.memory(bytes).max(cost::UNCOUNTED_BYTES);
    if is_simplified || (!search.network.is_coupled && stake > READING_SECONDS * entries) {
        let (protected, monitor) =
            (kept.iter().copied().chain(slicing.vars()), allowance.context.monitor);
        if !network.is_coupled {
            network.drop_unreachable_states(monitor)?;
        }
        if is_simplified {
            simplify(network, &Vec::from_iter(protected), monitor)?;
        }
        search = Search::new(network, (kept, slicing), is_two_way, allowance)?;
        search.try_greedy()?;
    }
    // Where the first order was hopeless, min-fill may not be. It is slow on such a network, and
    // so is tried only against a slow rival.
    let is_stuck = search.dense.is_err() && (allowance.rival)()? > PATIENT_SECONDS;
    if MIN_FILL_SLOWDOWN * search.searched < 2.0 * search.budget()? || is_stuck {
        search.improve(is_simplified && allowance.may_forecast)?;
    }
    let fallback_seconds = search.dense_seconds().min((allowance.rival)()?);
    Ok(search.found(is_simplified, fallback_seconds))
}

struct Search<'a> {
    network: &'a Network,
    kept: &'a [Var],
    slicing: &'a Slicing,
    lengths: Vec<usize>,
    costing: Costing,
    allowance: &'a Allowance<'a>,
    /// Kept only once a second order is tried.
    interactions: Option<Interactions>,
    attempts: u64,
    /// The products past which a greedy order is dropped.
    bound: f64,
    dense: Result<Schedule, f64>,
    sparse: Option<Rehearsed>,
    /// The effort on dense schedules so far, and on the last greedy order, in seconds.
    searched: f64,
    last_greedy: f64,
}

impl<'a> Search<'a> {
    fn new(
        network: &'a Network,
        (kept, slicing): (&'a [Var], &'a Slicing),
        is_two_way: bool,
        allowance: &'a Allowance<'a>,
    ) -> Result<Self> {
        let is_large = network.factors.len() > MANY_FACTORS;
        let rival = if is_large { (allowance.rival)()? } else { limits::SECONDS };
        Ok(Self {
            network,
            kept,
            slicing,
            lengths: slicing.lengths(network),
            costing: Costing::new(allowance.arithmetic, is_two_way),
            allowance,
            interactions: None,
            attempts: 0,
            bound: if rival < limits::SECONDS { USELESS_PRODUCTS * rival } else { f64::INFINITY },
            dense: Err(f64::INFINITY),
            sparse: None,
            searched: 0.0,
            last_greedy: 0.0,
        })
    }

    /// Whether the network has zeros, and is slow enough for them to matter.
    fn may_be_sparse(&self) -> bool {
        let runs = self.slicing.count(self.network);
        self.dense.as_ref().ok().is_none_or(|best| best.seconds * runs > DENSE_SECONDS)
            && self.network.has_zeros()
    }

    fn found(self, is_simplified: bool, fallback_seconds: f64) -> Found {
        let may_be_sparse = is_simplified && self.may_be_sparse();
        let is_better = |sparse: &Rehearsed| {
            sparse.cost.seconds * SPARSE_ADVANTAGE < self.dense_seconds() || self.reuses(sparse)
        };
        let is_kept = self.sparse.as_ref().is_some_and(is_better);
        Found {
            dense: self.dense,
            sparse: self.sparse.filter(|_| is_kept),
            may_be_sparse,
            fallback_seconds,
        }
    }

    /// Whether a rehearsal has already given the answer.
    fn reuses(&self, sparse: &Rehearsed) -> bool {
        let is_whole = !self.costing.is_two_way && self.slicing.is_empty();
        sparse.sums.is_some() && is_whole && self.allowance.arithmetic.cost == 1.0
    }

    fn builder(&self) -> Builder<'_> {
        Builder::new(self.network, self.kept, &self.lengths)
    }

    /// The time that a better schedule could save with dense tables.
    fn gain(&self) -> f64 {
        let runs = self.costing.passes() * self.slicing.count(self.network);
        let per_float = runs * self.allowance.arithmetic.cost;
        self.dense.as_ref().map_or(f64::INFINITY, |best| best.avoidable_seconds() * per_float)
    }

    /// The time with dense tables. Slicing them to fit in memory is taken to add the square root
    /// of the excess.
    fn dense_seconds(&self) -> f64 {
        let Ok(best) = &self.dense else { return f64::INFINITY };
        let cost = self.costing.dense(self.network, best, self.slicing.count(self.network));
        cost.seconds * (cost.memory / self.allowance.memory(cost.memory)).max(1.0).sqrt()
    }

    /// The time of the best way that is not a dense schedule.
    fn other_seconds(&self) -> Result<f64> {
        // A forecast may be wrong, so it counts only if it has a clear lead.
        let is_trusted = |sparse: &&Rehearsed| {
            sparse.sums.is_some() || sparse.cost.seconds * CLEAR_LEAD < self.gain()
        };
        let sparse =
            self.sparse.iter().find(is_trusted).map_or(f64::INFINITY, |sparse| sparse.cost.seconds);
        Ok((self.allowance.rival)()?.min(sparse))
    }

    /// The time that more search may save.
    fn stake(&self) -> Result<f64> {
        let forecast = self.sparse.as_ref().map_or(f64::INFINITY, |sparse| sparse.cost.seconds);
        let (gain, other) = (self.gain(), self.other_seconds()?);
        if gain < other {
            return Ok(gain.min(forecast));
        }
        // The further ahead another way is, the less likely any order is to catch up.
        let hope = (other / gain).sqrt().max(LEAST_HOPE * other.min(1.0));
        Ok(other * hope)
    }

    /// The effort that the search may take in all.
    fn budget(&self) -> Result<f64> {
        let patient =
            |seconds: f64| (SEARCH_SHARE * seconds).min((PATIENT_SECONDS * seconds).sqrt());
        if self.sparse.as_ref().is_some_and(|sparse| self.reuses(sparse)) {
            return Ok(0.0);
        }
        if self.gain().min(self.other_seconds()?) < limits::SECONDS {
            return Ok(patient(self.stake()?));
        }
        let hope = (limits::SECONDS / self.gain()).sqrt();
        Ok((hope * patient(limits::SECONDS)).max(REFUSAL_SECONDS))
    }

    fn offer(&mut self, schedule: Schedule) {
        if self.dense.as_ref().ok().is_none_or(|best| schedule.seconds < best.seconds) {
            self.dense = Ok(schedule);
        }
    }

    fn try_greedy(&mut self) -> Result<()> {
        let fresh = || Interactions::new(self.network, self.kept, &self.lengths);
        let interactions = match self.attempts {
            0 => fresh(),
            _ => self.interactions.get_or_insert_with(fresh).clone(),
        };
        let order =
            interactions.greedy(self.attempts, self.bound, self.allowance.context.monitor)?;
        self.attempts += 1;
        self.last_greedy = ORDER_SECONDS + EFFORT_SECONDS * order.effort;
        self.searched += self.last_greedy;
        if order.is_finished {
            self.bound = self.bound.min(2.0 * order.work);
            self.offer(Schedule::of_order(self.builder(), &order.vars));
        } else if let Err(least) = &mut self.dense {
            *least = least.min(order.work);
        }
        Ok(())
    }

    /// Tries min-fill and the causal schedules, and then searches in rounds.
    fn improve(&mut self, may_forecast: bool) -> Result<()> {
        self.try_greedy()?;
        let may_be_sparse = may_forecast && self.may_be_sparse();
        let making = CAUSAL_SECONDS * self.network.factors.len() as f64;
        if may_be_sparse && making < self.budget()? {
            self.searched += making;
            self.try_causal()?;
        }
        let (mut round, mut rehearsed_at, mut has_paid) = (self.searched, 0.0, false);
        loop {
            // The best tree is rehearsed each time that the effort has grown fourfold.
            if may_be_sparse && self.searched > 4.0 * rehearsed_at && self.stake()? > SLOW_SECONDS {
                rehearsed_at = self.searched;
                self.race(self.dense.iter().cloned().collect())?;
            }
            // A short round that saved twice its time is followed by another, whatever the budget.
            let earned =
                if has_paid { round.min(self.stake()? / 2.0).min(PATIENT_SECONDS) } else { 0.0 };
            let seconds = round.min(self.budget()? - self.searched).max(earned);
            if seconds < round / 4.0 {
                return Ok(());
            }
            let before = self.stake()?;
            self.search_for(seconds)?;
            has_paid = before - self.stake()? > 2.0 * seconds;
            round *= 2.0;
        }
    }

    /// One round: more greedy orders, and then annealing of the best tree.
    fn search_for(&mut self, seconds: f64) -> Result<()> {
        let (start, share) = (self.searched, if self.dense.is_ok() { GREEDY_SHARE } else { 1.0 });
        while self.searched + self.last_greedy < start + share * seconds {
            self.try_greedy()?;
        }
        self.searched = self.searched.max(start + seconds);
        if let Ok(best) = &self.dense {
            let effort = (start.to_bits(), (1.0 - GREEDY_SHARE) * seconds / MOVE_SECONDS);
            let monitor = self.allowance.context.monitor;
            self.offer(anneal(best, self.builder(), &self.lengths, effort, monitor)?);
        }
        Ok(())
    }

    fn try_causal(&mut self) -> Result<()> {
        let schedule =
            |lookahead| causal_schedule(self.network, self.kept, &self.lengths, lookahead);
        let mut schedules = Vec::from(LOOKAHEADS.map(schedule));
        schedules.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        schedules.dedup_by_key(|schedule| schedule.seconds);
        self.offer(schedules[0].clone());
        self.race(schedules)
    }

    /// Rehearses some schedules for longer and longer, and drops each once it shows no promise.
    /// The best is kept, if it beats every other way.
    fn race(&mut self, mut schedules: Vec<Schedule>) -> Result<()> {
        let (context, known) =
            (self.allowance.context, self.dense_seconds().min(self.other_seconds()?));
        let bytes = self.allowance.room(self.network, known);
        let allowed = |best: f64, count: usize| REHEARSAL_SHARE * best / count as f64;
        let mut seconds =
            FIRST_REHEARSAL_SECONDS.max(self.searched / 2.0).min(allowed(known, schedules.len()));
        let mut rehearsed: Vec<Rehearsed> = Vec::new();
        let fits = |cost: Cost| cost.memory <= self.allowance.memory(cost.memory);
        while !schedules.is_empty() {
            rehearsed.retain(|earlier| earlier.sums.is_some());
            for schedule in schedules {
                let terms = (&self.costing, Limits { seconds, useful_seconds: known, bytes });
                let found = rehearse(self.network, self.slicing, &schedule, terms, context)?;
                if found.as_ref().is_some_and(|found| self.reuses(found)) {
                    self.sparse = found;
                    return Ok(());
                }
                rehearsed.extend(found);
            }
            let costs = rehearsed.iter().map(|found| found.cost).filter(|&cost| fits(cost));
            let best = costs.map(|cost| cost.seconds).fold(known, f64::min);
            let is_open = |found: &&Rehearsed| found.sums.is_none() && found.hoped_seconds < best;
            schedules =
                rehearsed.iter().filter(is_open).map(|found| found.schedule.clone()).collect();
            seconds *= 4.0;
            // A lone leader that is far ahead needs no closer look.
            let is_settled = schedules.len() == 1 && best * CLEAR_LEAD < known;
            if is_settled || seconds > allowed(best, schedules.len()).min(LONGEST_REHEARSAL_SECONDS)
            {
                break;
            }
        }
        rehearsed.retain(|found| fits(found.cost) && found.cost.seconds < known);
        let all = rehearsed.into_iter().chain(self.sparse.take());
        self.sparse = all.min_by(|a, b| a.cost.seconds.total_cmp(&b.cost.seconds));
        Ok(())
    }
}
