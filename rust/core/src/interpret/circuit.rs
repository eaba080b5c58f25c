//! Tables as circuits of multiplexers, so that a machine word can look up 64 cases at once.
//!
//! A node's state is written in binary, on one wire for each digit. Each digit of a table is
//! a binary decision diagram (Bryant, 1986) over the digits of its inputs.

use super::network::Set;

/// A gate's place in its circuit. Its inputs come before it.
pub type Wire = usize;

const FALSE: Wire = 0;
pub const TRUE: Wire = 1;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Gate {
    Constant(bool),
    /// One binary digit of the state of a source.
    Digit {
        source: usize,
        digit: usize,
    },
    /// `high` where `select` is set, and `low` elsewhere.
    Multiplexer {
        select: Wire,
        low: Wire,
        high: Wire,
    },
}

/// A number below `states`, with its lowest digit first.
#[derive(Clone, Default)]
pub struct Bus {
    pub states: usize,
    wires: Vec<Wire>,
}

pub struct Circuit {
    pub gates: Set<Gate>,
}

pub fn digits(states: usize) -> usize {
    states.next_power_of_two().ilog2() as usize
}

impl Circuit {
    pub fn new() -> Self {
        Self { gates: [Gate::Constant(false), Gate::Constant(true)].into_iter().collect() }
    }

    pub fn source(&mut self, source: usize, states: usize) -> Bus {
        let wire = |digit| self.gates.insert_full(Gate::Digit { source, digit }).0;
        Bus { states, wires: (0..digits(states)).map(wire).collect() }
    }

    fn multiplexer(&mut self, select: Wire, low: Wire, high: Wire) -> Wire {
        match (select, low, high) {
            (FALSE, ..) => low,
            (TRUE, ..) => high,
            (_, FALSE, TRUE) => select,
            _ if low == high => low,
            _ => self.gates.insert_full(Gate::Multiplexer { select, low, high }).0,
        }
    }

    /// A function of the inputs' states, whose result is below `states`.
    pub fn table(
        &mut self,
        inputs: &[&Bus],
        states: usize,
        function: impl Fn(&[usize]) -> usize,
    ) -> Bus {
        // With the highest digits first and the inputs interleaved, a sum becomes an adder.
        let mut order: Vec<_> = (0..inputs.len())
            .flat_map(|input| (0..inputs[input].wires.len()).map(move |digit| (digit, input)))
            .collect();
        order.sort_by(|a, b| b.cmp(a));
        let mut at = vec![0; inputs.len()];
        let wire = |digit: usize| {
            self.diagram(inputs, &order, &mut at, &|at| function(at) >> digit & 1 == 1)
        };
        Bus { states, wires: (0..digits(states)).map(wire).collect() }
    }

    /// A truth table, given the digits that `at` already holds.
    fn diagram(
        &mut self,
        inputs: &[&Bus],
        order: &[(usize, usize)],
        at: &mut [usize],
        truth: &dyn Fn(&[usize]) -> bool,
    ) -> Wire {
        let [(digit, input), ref rest @ ..] = *order else { return Wire::from(truth(at)) };
        let low = self.diagram(inputs, rest, at, truth);
        if at[input] + (1 << digit) >= inputs[input].states {
            return low;
        }
        at[input] += 1 << digit;
        let high = self.diagram(inputs, rest, at, truth);
        at[input] -= 1 << digit;
        self.multiplexer(inputs[input].wires[digit], low, high)
    }

    /// The wire that is set where `condition` is, and the bus is in this state.
    pub fn and_is(&mut self, condition: Wire, bus: &Bus, state: usize) -> Wire {
        bus.wires.iter().enumerate().rev().fold(condition, |so_far, (digit, &wire)| {
            let (low, high) =
                if state >> digit & 1 == 1 { (FALSE, so_far) } else { (so_far, FALSE) };
            self.multiplexer(wire, low, high)
        })
    }
}
