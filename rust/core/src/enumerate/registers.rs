//! Register allocation for a list of operations.
//!
//! The list has no branches, so each value's next use is known. When a register is needed, the
//! value whose next use is furthest off is spilled. That is Belady's rule ("A study of
//! replacement algorithms for a virtual-storage computer", 1966).

use smallvec::SmallVec;

use super::circuit::{A, B, C, compose};
use super::planes::Slot;
use super::program::Operation;

/// A vector register's number.
pub type Register = usize;

/// An instruction's last operand, which may stay in memory.
#[derive(Clone, Copy)]
pub enum Operand {
    Register(Register),
    Memory(Slot),
}

#[derive(Clone, Copy)]
pub enum Instruction {
    Load {
        to: Register,
        from: Operand,
    },
    Store {
        to: Slot,
        from: Register,
    },
    /// The truth table is one of `A & B`, `A | B`, `A ^ B` and `!A & B`.
    Binary {
        truth: u8,
        to: Register,
        first: Register,
        second: Operand,
    },
    /// The result overwrites the first operand.
    Ternary {
        truth: u8,
        first: Register,
        second: Register,
        third: Operand,
    },
}

/// The number of the operation that next reads a value, counted from 1.
type NextUse = usize;

const NOW: NextUse = 0;
const NEVER: NextUse = usize::MAX;

struct Allocator {
    instructions: Vec<Instruction>,
    /// For each register, the value that it holds, and its next use: [`NEVER`] if it is free.
    held: Vec<Slot>,
    next_uses: Vec<NextUse>,
    /// For each slot, the register that holds its value, and whether memory does.
    registers: Vec<Option<u8>>,
    is_stored: Vec<bool>,
}

/// The instructions that run `operations` in `count` registers, with `slots` of memory.
pub fn allocate(operations: &[Operation], count: usize, slots: usize) -> Vec<Instruction> {
    let mut allocator = Allocator {
        instructions: Vec::with_capacity(2 * operations.len()),
        held: vec![0; count],
        next_uses: vec![NEVER; count],
        registers: vec![None; slots],
        is_stored: vec![true; slots],
    };
    for (operation, (inputs, output)) in operations.iter().zip(next_uses(operations, slots)) {
        allocator.operation(operation, inputs, output);
    }
    allocator.instructions
}

/// For each operation, the next use of each of its inputs, and of its output.
fn next_uses(operations: &[Operation], slots: usize) -> Vec<([NextUse; 3], NextUse)> {
    let mut next = vec![NEVER; slots];
    let mut uses = vec![([NEVER; 3], NEVER); operations.len()];
    for (place, operation) in operations.iter().enumerate().rev() {
        uses[place].1 = std::mem::replace(&mut next[operation.output as usize], NEVER);
        uses[place].0 =
            operation.inputs.map(|slot| std::mem::replace(&mut next[slot as usize], place + 1));
    }
    uses
}

impl Allocator {
    fn find(&self, slot: Slot) -> Option<Register> {
        self.registers[slot as usize].map(Register::from)
    }

    fn operand(&self, slot: Slot) -> Operand {
        self.find(slot).map_or(Operand::Memory(slot), Operand::Register)
    }

    /// Notes what a register holds from now on. A value that is never used again frees it.
    fn assign(&mut self, register: Register, slot: Slot, next_use: NextUse) {
        if self.next_uses[register] != NEVER {
            self.registers[self.held[register] as usize] = None;
        }
        (self.held[register], self.next_uses[register]) = (slot, next_use);
        if next_use != NEVER {
            self.registers[slot as usize] = Some(register as u8);
        }
    }

    fn store(&mut self, register: Register, slot: Slot) {
        self.instructions.push(Instruction::Store { to: slot, from: register });
        self.is_stored[slot as usize] = true;
    }

    /// Frees the register whose value is used last. The current operands are used first of
    /// all, so they stay.
    fn vacate(&mut self) -> Register {
        let latest = self.next_uses.iter().enumerate().max_by_key(|&(_, next_use)| next_use);
        let (register, &next_use) = latest.expect("there are registers");
        let slot = self.held[register];
        if next_use != NEVER && !self.is_stored[slot as usize] {
            self.store(register, slot);
        }
        self.assign(register, slot, NEVER);
        register
    }

    fn load(&mut self, slot: Slot) -> Register {
        self.find(slot).unwrap_or_else(|| {
            let register = self.vacate();
            self.instructions.push(Instruction::Load { to: register, from: Operand::Memory(slot) });
            self.assign(register, slot, NOW);
            register
        })
    }

    fn operation(&mut self, operation: &Operation, next: [NextUse; 3], output_next: NextUse) {
        let Operation { truth, inputs, output, lasting } = *operation;
        let in_memory = inputs.map(|slot| self.find(slot).is_none());
        // The last operand may stay in memory. The first of three is overwritten, so it is
        // best one that is spent, or else one that has to be loaded anyway.
        let mut order: SmallVec<[usize; 3]> = (0..3).filter(|&k| inputs[k] != 0).collect();
        order
            .sort_by_key(|&k| (in_memory[k], if in_memory[k] { next[k] } else { NEVER - next[k] }));
        let is_binary = order.len() == 2;
        let must_swap = match is_binary {
            // An "and not" negates its first operand.
            true => [A & !B, !A & B][order[0]] == truth,
            false => next[order[0]] != NEVER && in_memory[order[1]],
        };
        if must_swap {
            order.swap(0, 1);
        }
        let mut columns = [0; 3];
        order.iter().zip([A, B, C]).for_each(|(&k, column)| columns[k] = column);
        let truth = compose(truth, columns);

        let first = self.load(inputs[order[0]]);
        let second = self.load(inputs[order[order.len() - 2]]);
        let may_overwrite = next[order[0]] == NEVER || (!is_binary && in_memory[order[0]]);
        let to = if may_overwrite { first } else { self.vacate() };
        let last = self.operand(inputs[order[order.len() - 1]]);
        if is_binary {
            self.instructions.push(Instruction::Binary { truth, to, first, second: last });
        } else {
            if to != first {
                self.instructions.push(Instruction::Load { to, from: Operand::Register(first) });
            }
            self.instructions.push(Instruction::Ternary { truth, first: to, second, third: last });
        }

        for k in order {
            if let Some(register) = self.find(inputs[k]) {
                self.assign(register, inputs[k], next[k]);
            }
        }
        self.assign(to, output, output_next);
        self.is_stored[output as usize] = false;
        if lasting {
            self.store(to, output);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::planes::Vector;
    use super::super::program::interpret;
    use super::super::program::tests::{random_program, results};
    use super::*;
    use crate::simd::Backend;

    /// Runs instructions on a model of a machine.
    fn simulate(instructions: &[Instruction], count: usize, memory: &mut [Vector]) {
        let mut registers = vec![Vector::default(); count];
        let gate = |truth: u8, inputs: [Vector; 3]| {
            let row = |row: usize, word: usize| {
                let agrees =
                    |k: usize| inputs[k].0[word] ^ ((row >> (2 - k) & 1) as u64).wrapping_sub(1);
                agrees(0) & agrees(1) & agrees(2)
            };
            let rows = || (0..8).filter(|row| truth >> row & 1 == 1);
            Vector(std::array::from_fn(|word| rows().fold(0, |any, k| any | row(k, word))))
        };
        for &instruction in instructions {
            let read = |operand| match operand {
                Operand::Register(register) => registers[register],
                Operand::Memory(slot) => memory[slot as usize],
            };
            match instruction {
                Instruction::Load { to, from } => registers[to] = read(from),
                Instruction::Store { to, from } => memory[to as usize] = registers[from],
                Instruction::Binary { truth, to, first, second } => {
                    assert!([A & B, A | B, A ^ B, !A & B].contains(&truth));
                    registers[to] = gate(truth, [registers[first], read(second), read(second)]);
                }
                Instruction::Ternary { truth, first, second, third } => {
                    registers[first] =
                        gate(truth, [registers[first], registers[second], read(third)]);
                }
            }
        }
    }

    fn stores(instructions: &[Instruction]) -> Vec<Slot> {
        let stored = |instruction: &Instruction| match *instruction {
            Instruction::Store { to, .. } => Some(to),
            _ => None,
        };
        instructions.iter().filter_map(stored).collect()
    }

    #[test]
    fn results_survive_any_number_of_registers() {
        for seed in 0..20 {
            let (operations, start) = random_program(seed, 150, 2 + seed as usize % 2);
            let mut expected = start.clone();
            interpret(&operations, &mut expected, Backend::Portable);
            for count in [4, 5, 16, 32] {
                let mut memory = start.clone();
                simulate(&allocate(&operations, count, memory.len()), count, &mut memory);
                assert_eq!(results(&operations, &memory), results(&operations, &expected));
            }
        }
    }

    #[test]
    fn nothing_is_spilled_while_there_are_registers() {
        let (operations, memory) = random_program(1, 150, 3);
        let lasting = operations.iter().filter(|operation| operation.lasting).count();
        assert_eq!(stores(&allocate(&operations, 200, memory.len())).len(), lasting);
        assert!(stores(&allocate(&operations, 4, memory.len())).len() > lasting);
    }

    #[test]
    fn the_value_that_is_used_last_is_spilled() {
        let xor = |a, b, output| Operation {
            truth: A ^ B,
            inputs: [a, b, 0],
            output,
            lasting: output == 20,
        };
        // Four values are alive at once in three registers, and 11 is the last to be read.
        let made = [xor(1, 2, 10), xor(3, 4, 11), xor(5, 6, 12), xor(7, 8, 13)];
        let read = [xor(10, 12, 14), xor(14, 13, 15), xor(15, 11, 20)];
        assert_eq!(stores(&allocate(&[&made[..], &read].concat(), 3, 21)), [11, 20]);
    }
}
