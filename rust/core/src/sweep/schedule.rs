//! Which points get a recording, which are answered one by one, and what runs side by side.
//!
//! Every choice rests on estimates and counts, never on a clock, so threads change no result.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::lanes::TILE;
use super::points::Subset;
use super::program::Program;
use super::recording::{QUICK, Recording, STEP_BYTES, unless_declined};
use super::results::{Answers, Results, labels};
use super::runner::{Destination, Left, Runner};
use super::{Sweep, Swept, output};
use crate::error::{Kind, Result};
use crate::limits;
use crate::options::Method;

/// Points are grouped this many at a time, which bounds the working memory.
const BATCH: usize = 1 << 21;

/// The most points in one thread's task, and the seconds that it should take.
const TASK: usize = 1 << 13;
const TASK_SECONDS: f64 = 1e-3;

/// A query of so many seconds keeps all the cores busy.
const SLOW: f64 = 0.05;

/// So many points repay a trial recording, even if it comes to nothing.
const MANY: f64 = 128.0;

/// The most points whose answers wait to be copied into the results.
const WAITING: usize = 1 << 16;

/// So many quick recordings are made however few points each answers. In a small sweep, a point
/// then has the same bits among any others.
const FREE_RECORDINGS: usize = 128;

/// Points that failed the same guards of one recording.
struct Group {
    points: Vec<usize>,
    parent: Parent,
}

/// What a recording cost, which is the best guess for those that follow from it.
#[derive(Clone, Copy)]
struct Parent {
    seconds: f64,
    bytes: f64,
    /// Whether it answered enough points to be worth that.
    has_paid: bool,
}

/// The points that some recordings have left.
#[derive(Default)]
struct Remainder {
    groups: Vec<Group>,
    /// Those that need a query of their own.
    single: Vec<usize>,
}

/// A recording, its program, and the point at which it is sure to hold.
struct Compiled(Recording, Program, Option<usize>);

pub struct Scheduler<'a> {
    sweep: &'a Sweep<'a>,
    results: Results<'a>,
    recordings: usize,
    method: Option<Method>,
}

impl<'a> Scheduler<'a> {
    pub fn new(sweep: &'a Sweep<'a>, results: Results<'a>) -> Self {
        Self { sweep, results, recordings: 1, method: None }
    }

    pub fn answer(mut self) -> Result<Swept> {
        let (points, count) = (self.sweep.points, self.sweep.points.count());
        let (sweep, all, mut first) = (self.sweep, Subset::Run(0..count), None);
        if points.total >= MANY {
            first = sweep.compile(&all, points.total, true)?;
        }
        if first.is_none() && sweep.may_record() {
            first = sweep.compile(&all, points.total, false)?;
        }
        self.method = first.as_ref().map(|compiled| compiled.0.method);
        if first.is_none() {
            self.sweep.check_time(count, self.sweep.point().seconds)?;
        }
        for start in (0..count).step_by(BATCH) {
            let mut remainder =
                self.run(first.as_ref(), &Subset::Run(0..count).part(start, BATCH))?;
            while !(remainder.groups.is_empty() && remainder.single.is_empty()) {
                remainder = self.round(remainder)?;
            }
        }
        // SAFETY: a point leaves the remainder only once all of its outputs have been written.
        let (labels, outputs) = unsafe { self.results.finish()? };
        Ok(Swept { outputs, labels, method: self.method.unwrap_or(Method::Eliminate) })
    }

    /// Takes each group one step further.
    fn round(&mut self, Remainder { groups, mut single }: Remainder) -> Result<Remainder> {
        let sweep = self.sweep;
        self.recordings += groups.len();
        let (mut small, mut large) = (Vec::new(), Vec::new());
        for group in groups {
            let Parent { seconds, has_paid, .. } = group.parent;
            // After a recording that did not pay, the next is likely only to halve its group.
            let margin = if has_paid { 1.5 } else { 16.0 };
            let may_pay = group.points.len() as f64 * sweep.point().seconds >= margin * seconds;
            if !(may_pay || (self.recordings <= FREE_RECORDINGS && seconds <= QUICK)) {
                single.extend(group.points);
            } else if group.points.len() <= TASK {
                small.push(group);
            } else {
                large.push(group);
            }
        }
        single.sort_unstable();
        self.one_by_one(&single)?;

        // A large group has all the cores to itself, and small ones get a core each.
        let mut remainder = Remainder::default();
        if small.len() == 1 {
            large.append(&mut small);
        }
        for Group { points, .. } in large {
            let subset = Subset::Listed(&points);
            remainder.append(
                self.run(sweep.compile(&subset, points.len() as f64, false)?.as_ref(), &subset)?,
            );
        }
        let largest = small.iter().map(|group| group.points.len()).fold(1, usize::max);
        for groups in small.chunks((WAITING / largest).max(64)) {
            let seconds = groups.iter().map(|group| group.parent.seconds).sum();
            let bytes = groups.iter().map(|group| group.parent.bytes).fold(0.0, f64::max);
            let tasks = groups.iter().map(|group| &group.points[..]).collect();
            for (answers, left) in
                sweep.each(tasks, seconds, bytes, |points| sweep.apart(points))?
            {
                self.results.write(&answers)?;
                remainder.append(left);
            }
        }
        Ok(remainder)
    }

    /// Answers at the points of `subset` where a recording holds, straight into the results.
    fn run(&mut self, compiled: Option<&Compiled>, subset: &Subset) -> Result<Remainder> {
        let sweep = self.sweep;
        let Some(runner) = sweep.runner(compiled, subset)? else {
            return Ok(Remainder::of(subset));
        };
        let recording = runner.recording;
        let labels = labels(&recording.columns, self.sweep.context.monitor)?;
        let mut rests = self.results.claim(&labels, recording.outputs.len())?;
        // Each task gets the stretch of every output that its points lie in.
        let size = ((TASK_SECONDS / runner.seconds) as usize).clamp(1, TASK).next_multiple_of(TILE);
        let (mut tasks, mut offset) = (Vec::new(), 0);
        for start in (0..subset.len()).step_by(size) {
            let part = subset.part(start, size);
            let end = part.get(part.len() - 1) + 1;
            let stretches = rests.iter_mut().filter_map(|rest| rest.split_off_mut(..end - offset));
            tasks.push((part, Destination::Results { offset, stretches: stretches.collect() }));
            offset = end;
        }
        let seconds = runner.seconds * subset.len() as f64;
        let left = sweep.each(tasks, seconds, runner.bytes, |(part, mut destination)| {
            let left = runner.run(&part, &mut destination);
            output::flush();
            left
        })?;
        Ok(sweep.grouped(left.into_iter().flatten(), &runner, subset))
    }

    fn one_by_one(&mut self, points: &[usize]) -> Result<()> {
        let (sweep, cost) = (self.sweep, self.sweep.point());
        sweep.check_time(points.len(), cost.seconds)?;
        // A few slow queries take turns, as each can use all the cores itself.
        let take_turns = cost.seconds > SLOW && points.len() < 256;
        let size = if take_turns { 1 } else { ((1.0 / cost.seconds) as usize).clamp(256, TASK) };
        for points in points.chunks(size) {
            let seconds = cost.seconds.min(SLOW) * points.len() as f64;
            let answer = |&point: &usize| sweep.answer_at(point);
            for (answers, method) in
                sweep.each(points.iter().collect(), seconds, cost.engine.memory, answer)?
            {
                self.results.write(&answers)?;
                self.method.get_or_insert(method);
            }
        }
        Ok(())
    }
}

impl Remainder {
    /// All of some points, to be answered one by one.
    fn of(subset: &Subset) -> Self {
        Self { groups: Vec::new(), single: (0..subset.len()).map(|k| subset.get(k)).collect() }
    }

    fn append(&mut self, other: Self) {
        self.groups.extend(other.groups);
        self.single.extend(other.single);
    }
}

impl Sweep<'_> {
    /// Refuses points that are too many. One that is too slow by itself says so in its own words.
    fn check_time(&self, points: usize, seconds: f64) -> Result<()> {
        match seconds <= limits::SECONDS && seconds * points as f64 > limits::SECONDS {
            true => Err(Kind::SweepTooLong { points, seconds }.into()),
            false => Ok(()),
        }
    }

    /// Records at the middle of `subset`, so that a step along one axis halves the points left.
    /// None if that would not repay itself over so many `points`, or would not fit in memory.
    fn compile(&self, subset: &Subset, points: f64, is_trial: bool) -> Result<Option<Compiled>> {
        // Where the model may be undefined in the middle, other points are tried.
        for eighths in [4, 2, 6, 1, 7, 0, 8] {
            let origin = subset.get((subset.len() * eighths / 8).min(subset.len() - 1));
            let compiled = Recording::new(self, origin, points, is_trial).and_then(|recording| {
                let program = Program::new(&recording, &self.extremes, self.context.monitor)?;
                Ok(Compiled(recording, program, (!is_trial).then_some(origin)))
            });
            if !compiled.as_ref().is_err_and(|error| self.context.options.gives_nan(error)) {
                return unless_declined(compiled);
            }
        }
        Ok(None)
    }

    /// None where there is no program, or where its values would not fit in memory.
    fn runner<'a>(
        &'a self,
        compiled: Option<&'a Compiled>,
        subset: &Subset,
    ) -> Result<Option<Runner<'a>>> {
        let Some(Compiled(recording, program, origin)) = compiled else { return Ok(None) };
        let runner =
            Runner::new(self.points, program, recording, subset.len(), *origin, self.context);
        let Some(runner) = unless_declined(runner)? else { return Ok(None) };
        let is_first = matches!(subset, Subset::Run(_));
        self.check_time(if is_first { self.points.count() } else { subset.len() }, runner.seconds)?;
        Ok(Some(runner))
    }

    /// Records for some points and answers where that holds, apart from the results.
    fn apart(&self, points: &[usize]) -> Result<(Answers, Remainder)> {
        let subset = Subset::Listed(points);
        let compiled = self.compile(&subset, points.len() as f64, false)?;
        let Some(runner) = self.runner(compiled.as_ref(), &subset)? else {
            return Ok((Answers::default(), Remainder::of(&subset)));
        };
        let mut answers = Answers {
            labels: labels(&runner.recording.columns, self.context.monitor)?,
            ..Answers::default()
        };
        let left = runner.run(&subset, &mut Destination::Apart(&mut answers))?;
        Ok((answers, self.grouped(left.into_iter(), &runner, &subset)))
    }

    /// Groups the points of `subset` that a run has left.
    fn grouped(
        &self,
        left: impl Iterator<Item = Left>,
        runner: &Runner,
        subset: &Subset,
    ) -> Remainder {
        let mut groups = IndexMap::<Option<u64>, Vec<usize>, FxBuildHasher>::default();
        left.for_each(|(signature, point)| groups.entry(signature).or_default().push(point));
        let answered = subset.len() - groups.values().map(Vec::len).sum::<usize>();
        let single = groups.shift_remove(&None).unwrap_or_default();
        if groups.is_empty() {
            return Remainder { groups: Vec::new(), single };
        }
        // Lowering with symbols takes about twice as long as with numbers.
        let point = self.point();
        let seconds = runner.recording.seconds
            + (2.0 * point.seconds - point.engine.seconds).min(limits::SECONDS);
        let parent = Parent {
            seconds,
            bytes: runner.bytes + STEP_BYTES * runner.recording.tape.steps.len() as f64,
            has_paid: answered as f64 * point.seconds >= seconds,
        };
        Remainder {
            groups: groups.into_values().map(|points| Group { points, parent }).collect(),
            single,
        }
    }
}
