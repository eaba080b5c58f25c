//! Machine code for a hot list of operations, which keeps most planes in registers.

use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};
use memmap2::{Mmap, MmapMut};

use super::Vector;
use super::circuit::{A, B, C, compose};
use super::program::{Level, Operation, Slot, Slots};
use crate::simd::Backend;

/// A compiled loop over the vectors of a block.
pub struct Routine {
    code: Mmap,
    /// The vectors that it touches: the planes, and after them one for each slot.
    planes: usize,
    singles: usize,
}

impl Routine {
    /// None for a back end without vectors, or where the system forbids new code.
    /// For AVX2 the gates must have two inputs.
    pub fn compile(level: &Level, slots: &Slots, backend: Backend) -> Option<Self> {
        let (first, count, width) = match backend {
            Backend::Avx512(_) => (Register::ZMM0, 32, 64),
            Backend::Avx2(_) => (Register::YMM0, 16, 32),
            Backend::Portable => return None,
        };
        i32::try_from(slots.singles() * size_of::<Vector>()).ok()?;
        let mut emitter = Emitter {
            encoder: Encoder::new(64),
            at: 0,
            first,
            plane_bytes: (slots.length * size_of::<Vector>()) as i64,
            held: vec![None; count],
            stored: slots
                .uniform
                .iter()
                .map(|&uniform| Some(if uniform { Register::RSI } else { Register::RDI }))
                .collect(),
        };
        emitter.routine(level, width).ok()?;
        let bytes = emitter.encoder.take_buffer();
        let mut code = MmapMut::map_anon(bytes.len()).ok()?;
        code.copy_from_slice(&bytes);
        Some(Self {
            code: code.make_exec().ok()?,
            planes: slots.singles(),
            singles: slots.uniform.len(),
        })
    }

    pub fn run(&self, memory: &mut [Vector]) {
        assert!(self.planes + self.singles <= memory.len());
        let planes = memory.as_mut_ptr();
        // SAFETY: the map holds one System V function, for a back end that this machine has.
        // It touches only the vectors counted above, which are within `memory`.
        unsafe {
            let routine: extern "sysv64" fn(*mut Vector, *mut Vector) =
                std::mem::transmute(self.code.as_ptr());
            routine(planes, planes.add(self.planes));
        }
    }
}

/// A register's content, and the operation that next reads it.
type Content = (Slot, usize);

const NEVER: usize = usize::MAX;

/// RDI walks along the planes. RSI points at the uniform planes, among which values are spilled.
struct Emitter {
    encoder: Encoder,
    at: u64,
    first: Register,
    plane_bytes: i64,
    held: Vec<Option<Content>>,
    /// The base register under which memory holds each slot's value, if it does.
    stored: Vec<Option<Register>>,
}

type Emitted<T = ()> = Result<T, IcedError>;

impl Emitter {
    fn emit(&mut self, instruction: Emitted<Instruction>) -> Emitted {
        self.at += self.encoder.encode(&instruction?, self.at)? as u64;
        Ok(())
    }

    fn routine(&mut self, [uniform, varying]: &Level, width: i32) -> Emitted {
        // A register of AVX2 holds half of a vector, so RSI flips between the halves.
        let halves = size_of::<Vector>() as i32 / width;
        let flip = || Instruction::with2(Code::Xor_rm64_imm8, Register::RSI, width);
        for _ in 0..if uniform.is_empty() { 0 } else { halves } {
            self.operations(uniform, Register::RSI)?;
            if halves > 1 {
                self.emit(flip())?;
            }
        }
        if !varying.is_empty() {
            let end = MemoryOperand::with_base_displ(Register::RDI, self.plane_bytes);
            self.emit(Instruction::with2(Code::Lea_r64_m, Register::RAX, end))?;
            let top = self.at;
            self.operations(varying, Register::RDI)?;
            if halves > 1 {
                self.emit(flip())?;
            }
            self.emit(Instruction::with2(Code::Add_rm64_imm8, Register::RDI, width))?;
            self.emit(Instruction::with2(Code::Cmp_rm64_r64, Register::RDI, Register::RAX))?;
            self.emit(Instruction::with_branch(Code::Jb_rel32_64, top))?;
        }
        self.emit(Ok(Instruction::with(Code::VEX_Vzeroupper)))?;
        self.emit(Ok(Instruction::with(Code::Retnq)))
    }

    /// Results that last are stored under `base`.
    fn operations(&mut self, operations: &[Operation], base: Register) -> Emitted {
        for (operation, (inputs, output)) in
            operations.iter().zip(next_reads(operations, self.stored.len()))
        {
            let result = self.operation(operation, inputs, output)?;
            if operation.lasting {
                self.store(result, operation.output, base)?;
            }
        }
        Ok(())
    }

    fn is_wide(&self) -> bool {
        self.first == Register::ZMM0
    }

    fn register(&self, number: usize) -> Register {
        self.first + number as u32
    }

    fn address(&self, slot: Slot) -> MemoryOperand {
        let base = self.stored[slot as usize].expect("a value is in a register or in memory");
        let stride =
            if base == Register::RDI { self.plane_bytes } else { size_of::<Vector>() as i64 };
        MemoryOperand::with_base_displ(base, i64::from(slot) * stride)
    }

    fn load_code(&self) -> Code {
        if self.is_wide() {
            Code::EVEX_Vmovdqa64_zmm_k1z_zmmm512
        } else {
            Code::VEX_Vmovdqa_ymm_ymmm256
        }
    }

    fn store(&mut self, number: usize, slot: Slot, base: Register) -> Emitted {
        self.stored[slot as usize] = Some(base);
        let code = if self.is_wide() {
            Code::EVEX_Vmovdqa64_zmmm512_k1z_zmm
        } else {
            Code::VEX_Vmovdqa_ymmm256_ymm
        };
        self.emit(Instruction::with2(code, self.address(slot), self.register(number)))
    }

    fn find(&self, slot: Slot) -> Option<usize> {
        self.held.iter().position(|content| content.is_some_and(|(held, _)| held == slot))
    }

    /// Frees the register whose value is read last (Belady's rule). The operands of the
    /// current operation are read first of all, so they stay.
    fn vacate(&mut self) -> Emitted<usize> {
        let next_read = |&number: &usize| self.held[number].map_or(NEVER, |(_, next)| next);
        let number = (0..self.held.len()).max_by_key(next_read).unwrap_or_default();
        if let Some((slot, _)) =
            self.held[number].take().filter(|&(slot, _)| self.stored[slot as usize].is_none())
        {
            self.store(number, slot, Register::RSI)?;
        }
        Ok(number)
    }

    fn load(&mut self, slot: Slot) -> Emitted<usize> {
        if let Some(number) = self.find(slot) {
            return Ok(number);
        }
        let number = self.vacate()?;
        self.held[number] = Some((slot, 0));
        self.emit(Instruction::with2(self.load_code(), self.register(number), self.address(slot)))?;
        Ok(number)
    }

    /// The instruction for a gate of two inputs, and the order in which it takes them.
    fn binary(&self, truth: u8) -> (Code, Option<[usize; 2]>) {
        let (codes, order) = match truth {
            _ if truth == A & B => {
                ([Code::VEX_Vpand_ymm_ymm_ymmm256, Code::EVEX_Vpandq_zmm_k1z_zmm_zmmm512b64], None)
            }
            _ if truth == A | B => {
                ([Code::VEX_Vpor_ymm_ymm_ymmm256, Code::EVEX_Vporq_zmm_k1z_zmm_zmmm512b64], None)
            }
            _ if truth == A ^ B => {
                ([Code::VEX_Vpxor_ymm_ymm_ymmm256, Code::EVEX_Vpxorq_zmm_k1z_zmm_zmmm512b64], None)
            }
            _ => (
                [Code::VEX_Vpandn_ymm_ymm_ymmm256, Code::EVEX_Vpandnq_zmm_k1z_zmm_zmmm512b64],
                Some(if truth == !A & B { [0, 1] } else { [1, 0] }),
            ),
        };
        (codes[usize::from(self.is_wide())], order)
    }

    /// Gives the register that holds the result.
    fn operation(
        &mut self,
        operation: &Operation,
        next: [usize; 3],
        output_next: usize,
    ) -> Emitted<usize> {
        let Operation { truth, inputs, output, .. } = *operation;
        let in_memory = inputs.map(|slot| self.find(slot).is_none());
        // The last operand may stay in memory. The first of three is overwritten, so it is
        // best one that is spent, or else one that has to be loaded anyway.
        let mut order: Vec<usize> = (0..3).filter(|&k| inputs[k] != 0).collect();
        order
            .sort_by_key(|&k| (in_memory[k], if in_memory[k] { next[k] } else { NEVER - next[k] }));
        let binary = (order.len() == 2).then(|| self.binary(truth));
        match binary {
            Some((_, Some(fixed))) => order = fixed.to_vec(),
            None if next[order[0]] != NEVER && in_memory[order[1]] => order.swap(0, 1),
            _ => {}
        }
        let first = self.load(inputs[order[0]])?;
        let second = self.load(inputs[order[order.len() - 2]])?;
        let last = inputs[order[order.len() - 1]];
        let spent = next[order[0]] == NEVER || (binary.is_none() && in_memory[order[0]]);
        let result = if spent { first } else { self.vacate()? };
        let (to, from) = (self.register(result), self.register(second));
        let third = self.find(last).map(|number| self.register(number));
        if let Some((code, _)) = binary {
            self.emit(match third {
                Some(third) => Instruction::with3(code, to, from, third),
                None => Instruction::with3(code, to, from, self.address(last)),
            })?;
        } else {
            if result != first {
                self.emit(Instruction::with2(self.load_code(), to, self.register(first)))?;
            }
            let mut columns = [0; 3];
            order.iter().zip([A, B, C]).for_each(|(&k, column)| columns[k] = column);
            let truth = u32::from(compose(truth, columns));
            let code = Code::EVEX_Vpternlogq_zmm_k1z_zmm_zmmm512b64_imm8;
            self.emit(match third {
                Some(third) => Instruction::with4(code, to, from, third, truth),
                None => Instruction::with4(code, to, from, self.address(last), truth),
            })?;
        }
        for k in order {
            if let Some(number) = self.find(inputs[k]) {
                self.held[number] = Some((inputs[k], next[k])).filter(|&(_, next)| next != NEVER);
            }
        }
        self.held[result] = Some((output, output_next)).filter(|&(_, next)| next != NEVER);
        self.stored[output as usize] = None;
        Ok(result)
    }
}

/// For each operation, the next one to read each of its inputs, and its output.
fn next_reads(operations: &[Operation], slots: usize) -> Vec<([usize; 3], usize)> {
    let mut next = vec![NEVER; slots];
    let mut reads = vec![([NEVER; 3], NEVER); operations.len()];
    for (place, operation) in operations.iter().enumerate().rev() {
        reads[place].1 = std::mem::replace(&mut next[operation.output as usize], NEVER);
        reads[place].0 =
            operation.inputs.map(|slot| std::mem::replace(&mut next[slot as usize], place + 1));
    }
    reads
}
