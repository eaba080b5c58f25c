//! Choosing an engine for each target by its estimated cost, and running the choice.

use std::cell::OnceCell;
use std::ops::Range;

use crate::context::Context;
use crate::eliminate::{Allowance, Elimination};
use crate::enumerate::{self, Enumeration};
use crate::error::{Error, Kind, Magnitude, Result};
use crate::graph::noise;
use crate::job::{Cost, Job, Machine, Tally};
use crate::limits;
use crate::options::Method;
use crate::weight::{Encode, Weight};

/// Seconds to plan an elimination, for each node.
const PLANNING: f64 = 3e-6;

/// With a plan this quick, in seconds, another is not worth estimating.
const GOOD_ENOUGH: f64 = 100e-6;

/// Up to this many targets, each gets its own plan before a shared one is thought of.
const FEW: usize = 4;

/// An engine that is ready to give the sums over some of its chunks.
type Engine<'a, N> = dyn Fn(Range<u64>, Machine) -> Result<Vec<N>> + Sync + 'a;

/// One run of one engine, for some of a job's targets.
pub struct Run<'g> {
    pub job: Job<'g>,
    pub cost: Cost,
    pub method: Method,
    /// None for an enumeration, or where no order was worth finishing.
    pub elimination: Option<Elimination<'g>>,
}

pub struct Plan<'g> {
    /// They stop short of the last target, if the limit on time is passed before it.
    pub runs: Vec<Run<'g>>,
    targets: usize,
}

impl<'g> Run<'g> {
    fn new<N: Weight>(job: Job<'g>, method: Option<Method>, context: Context) -> Result<Self> {
        let enumerated = |careful| {
            let cost = enumerate::estimate::<N>(job, careful, context.monitor)?;
            Ok(Self { job, cost, method: Method::Enumerate, elimination: None })
        };
        if method == Some(Method::Enumerate) {
            return enumerated(true);
        }
        let rough = OnceCell::<Result<Self>>::new();
        let rival = || match method {
            Some(_) => Ok(limits::SECONDS),
            None => rough
                .get_or_init(|| enumerated(false))
                .as_ref()
                .map(|run| run.cost.seconds.min(limits::SECONDS))
                .map_err(Error::clone),
        };
        let allowance = Allowance {
            memory: &|wanted| context.memory(wanted),
            rival: &rival,
            monitor: context.monitor,
        };
        let (cost, elimination) = match Elimination::new::<N>(job, &allowance)? {
            Ok(elimination) => (elimination.cost, Some(elimination)),
            Err(cost) => (cost, None),
        };
        let eliminated = Self { job, cost, method: Method::Eliminate, elimination };

        if method.is_some() || (eliminated.fits(context) && cost.seconds < GOOD_ENOUGH) {
            return Ok(eliminated);
        }
        let other = match rough.into_inner() {
            Some(rough) if cost.seconds < 0.1 => rough?,
            _ => enumerated(cost.seconds >= 0.1)?,
        };
        let is_better = match (other.fits(context), eliminated.fits(context)) {
            (false, false) => other.cost.log_work < cost.log_work,
            (true, true) => other.cost.seconds < cost.seconds,
            (fits, _) => fits,
        };
        Ok(if is_better { other } else { eliminated })
    }

    /// Whether there is a plan, and it is within the limit on time.
    fn is_timely(&self) -> bool {
        let is_planned = self.method == Method::Enumerate || self.elimination.is_some();
        is_planned && self.cost.seconds <= limits::SECONDS
    }

    fn fits(&self, context: Context) -> bool {
        self.is_timely() && self.cost.memory <= context.memory(self.cost.memory)
    }

    /// A number by which to compare plans.
    fn seconds(&self, context: Context) -> f64 {
        if self.fits(context) {
            self.cost.seconds
        } else {
            self.cost.seconds.max(2.0 * limits::SECONDS)
        }
    }

    pub fn refusal(&self, context: Context) -> Option<Error> {
        if self.fits(context) {
            return None;
        }
        let Cost { seconds, log_work, memory, .. } = self.cost;
        let (work, unit) = (
            Magnitude(log_work),
            match (self.method, &self.elimination) {
                (Method::Enumerate, _) => "configurations to enumerate",
                (_, Some(_)) => "products to sum",
                (_, None) => "products or more to sum",
            },
        );
        let advice = match context.options.method {
            _ if context.options.memory.is_some() && self.is_timely() => "raise it",
            Some(_) => "try method=\"auto\"",
            None => "ask about fewer variables or worlds at once, or estimate it with sample()",
        };
        let kind = if self.is_timely() {
            Kind::PlanPastMemory {
                work,
                unit,
                bytes: memory,
                allowed: context.memory(memory),
                advice,
            }
        } else if seconds.is_finite() {
            Kind::PlanPastTime { work, unit, seconds, advice }
        } else {
            Kind::PlanPastSize { work, unit, advice }
        };
        Some(kind.into())
    }

    fn run<N: Weight + Encode>(mut self, context: Context) -> Result<Vec<Tally<N>>> {
        let Context { options, monitor, distributed } = context;

        let sums = |chunks: u64, run: &Engine<N>| {
            let local = |range: Range<u64>| {
                let seconds = self.cost.seconds * (range.end - range.start) as f64 / chunks as f64;
                context.launch::<N, _>(seconds, |machine| run(range, machine))
            };
            distributed.map_or_else(
                || local(0..chunks),
                |distributed| distributed.sums(chunks, self.cost.seconds, &local),
            )
        };
        if let Some(elimination) = &mut self.elimination {
            if distributed.is_some() {
                elimination.divide();
            }
            let sums =
                sums(elimination.chunks(), &|range, machine| elimination.run(range, machine))?;
            return Ok(Elimination::tallies(self.job, sums));
        }
        let enumeration = Enumeration::new(self.job, self.cost, options.backend, monitor)?;
        let sums = sums(enumeration.chunks(), &|range, machine| enumeration.run(range, machine))?;
        Ok(Enumeration::tallies(self.job, sums))
    }
}

impl<'g> Plan<'g> {
    /// The cheaper of one run for all the targets, and a run for each on its own ancestors.
    pub fn new<N: Weight>(job: Job<'g>, context: Context) -> Result<Self> {
        let (method, targets) = (context.options.method, job.targets.len());
        if job.targets.len() == 1 {
            return Ok(Self { runs: vec![Run::new::<N>(job, method, context)?], targets });
        }
        let is_marginals = job.switches.is_empty()
            && job.by.is_empty()
            && job.targets.len() > FEW
            && noise::by_noise(&job.graph.draws(&job.nodes())).all(|copies| copies.len() == 1);
        let together = match method {
            _ if is_marginals => Some(Run::new::<N>(job, method, context)?),
            Some(Method::Eliminate) => None,

            _ => {
                let cost = enumerate::estimate::<N>(job, method.is_some(), context.monitor)?;
                Some(Run { job, cost, method: Method::Enumerate, elimination: None })
            }
        };
        let shared = together.as_ref().map_or(f64::INFINITY, |run| run.seconds(context));
        let (mut runs, mut apart) = (Vec::new(), 0.0);
        // The last targets tend to cost most, and so to settle the matter soonest.
        for target in job.targets.chunks(1).rev() {
            context.monitor.check()?;
            let job = Job { targets: target, ..job };
            let planning = PLANNING * job.nodes().len() as f64;
            if is_marginals && apart + planning * (targets - runs.len()) as f64 / 4.0 > shared {
                return Ok(Self { runs: together.into_iter().collect(), targets });
            }
            let run = Run::new::<N>(job, method, context)?;
            apart += run.seconds(context) + planning;
            runs.push(run);
            if apart > shared && shared <= limits::SECONDS {
                return Ok(Self { runs: together.into_iter().collect(), targets });
            }
            if apart > limits::SECONDS {
                break;
            }
        }
        runs.reverse();
        Ok(Self { runs, targets })
    }

    /// The engine of the longest run, and the cost of all.
    pub fn summary(&self) -> (Method, Cost) {
        let longest = self
            .runs
            .iter()
            .max_by(|a, b| a.cost.seconds.total_cmp(&b.cost.seconds))
            .expect("a target at least");
        let costs = || self.runs.iter().map(|run| run.cost);
        let most = costs().map(|cost| cost.log_work).fold(0.0, f64::max);
        let cost = Cost {
            seconds: costs().map(|cost| cost.seconds).sum(),
            log_work: most + costs().map(|cost| (cost.log_work - most).exp2()).sum::<f64>().log2(),
            memory: costs().map(|cost| cost.memory).fold(0.0, f64::max),
            slices: longest.cost.slices,
        };
        (longest.method, cost)
    }

    /// A tally for each target.
    pub fn run<N: Weight + Encode>(self, context: Context) -> Result<Vec<Tally<N>>> {
        if let Some(refusal) = self.runs.iter().find_map(|run| run.refusal(context)) {
            return Err(refusal);
        }
        let seconds: f64 = self.runs.iter().map(|run| run.cost.seconds + PLANNING).sum();
        if seconds > limits::SECONDS
            || self.runs.iter().map(|run| run.job.targets.len()).sum::<usize>() < self.targets
        {
            return Err(Kind::TooManyTerms { count: self.targets }.into());
        }
        let cells = |run: &Run| {
            run.job.targets.iter().map(|target| run.job.cells(target) as f64).sum::<f64>()
        };
        // Each weight is also converted, and then read into an answer.
        let bytes = self.runs.iter().map(cells).sum::<f64>() * (N::BYTES + 24.0);
        context.monitor.reserve(bytes, "the answer's tables")?;
        let mut tallies = Vec::new();
        for run in self.runs {
            tallies.extend(run.run(context)?);
        }
        Ok(tallies)
    }
}
