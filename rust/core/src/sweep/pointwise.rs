//! Answering at one point as a query there does, for points that no recording would repay.

use std::ops::Sub;

use super::exact::floats;
use super::results::{Answers, Label, labels};
use super::{Contrast, Sweep};
use crate::context::Context;
use crate::error::Result;
use crate::graph::{Node, NodeId};
use crate::job::{Cost, Job};
use crate::options::Method;
use crate::planner::Plan;
use crate::query::{Accurate, Reading};
use crate::weight::Scalar;
use crate::wide::Wide;

/// Seconds that any query takes, and to lower and plan one node, and one entry of a table.
const QUERY: f64 = 5e-6;
const NODE: f64 = 2e-6;
const ENTRY: f64 = 50e-9;

/// What it takes to answer at one point.
#[derive(Clone, Copy)]
pub struct PointCost {
    /// In all, on one core.
    pub seconds: f64,
    pub method: Method,
    /// The engine's part of it.
    pub engine: Cost,
}

impl PointCost {
    /// Stands until a point has been planned, and for one that cannot be.
    pub const UNKNOWN: Self = Self {
        seconds: f64::INFINITY,
        method: Method::Eliminate,
        engine: Cost { seconds: 0.0, log_work: 0.0, memory: 0.0, slices: 1.0 },
    };

    pub fn new(job: Job, context: Context) -> Result<Self> {
        let (method, engine) = Plan::new::<f64>(job, context)?.summary();
        let node = |&node: &NodeId| match &job.graph[node] {
            Node::Draw(draw) => NODE + ENTRY * (draw.settings() * job.graph.size(node)) as f64,
            Node::Map { table, .. } => NODE + ENTRY * table.len() as f64,
            _ => NODE,
        };
        let seconds = QUERY + job.nodes().iter().map(node).sum::<f64>() + engine.seconds;
        Ok(Self { seconds, method, engine })
    }
}

impl Sweep<'_> {
    /// The outputs at one point, with NaN where the evidence is impossible.
    pub(super) fn answer_at(&self, point: usize) -> Result<(Answers, Method)> {
        match self.query_at(point) {
            Err(error) if self.context.options.gives_nan(&error) => {
                // A distribution with no mass at a point becomes NaN there.
                let outputs = if self.question.is_joint() { 0 } else { self.contrasts(1).count() };
                let values = vec![f64::NAN; outputs];
                Ok((
                    Answers { points: vec![point], labels: Vec::new(), values },
                    self.point().method,
                ))
            }
            answered => answered,
        }
    }

    fn query_at(&self, point: usize) -> Result<(Answers, Method)> {
        self.context.monitor.check()?;
        let parameters = self.parameters(self.values_at(point)?);
        let read = self.question.read_accurately(self.model, &parameters, self.context);
        let (reading, method) = read.map_err(|error| self.locate(error, point))?;
        let answered = match reading {
            Accurate::Floats(reading) => self.outputs(reading, |&x| x),
            Accurate::Fractions(reading) => self.outputs(reading, |x| x.into()),
        };
        let (labels, values) = answered.map_err(|error| error.at(self.points.describe(point)))?;
        Ok((Answers { points: vec![point], labels, values }, method))
    }

    fn outputs<S: Scalar + Sub<Output = S>>(
        &self,
        reading: Reading<S>,
        wide: fn(&S) -> Wide,
    ) -> Result<(Vec<Label>, Vec<f64>)> {
        let Reading { numbers, offset, columns, divisors, faults } = reading;
        if let Some((error, _)) = faults.into_iter().next() {
            return Err(error);
        }
        // Each divisor has an equal share of the numbers.
        let is_defined =
            |number: usize| !divisors[number * divisors.len() / numbers.len()].0.is_nothing();
        let output = |(plus, minus): Contrast| match (minus, &offset) {
            _ if !(is_defined(plus) && minus.is_none_or(is_defined)) => f64::NAN.into(),
            (Some(minus), _) => wide(&(numbers[plus].clone() - numbers[minus].clone())),
            (None, Some((offset, _))) => wide(&numbers[plus].plus(offset)),
            (None, None) => wide(&numbers[plus]),
        };
        Ok((
            labels(&columns, self.context.monitor)?,
            floats(self.contrasts(numbers.len()).map(output))?,
        ))
    }
}
