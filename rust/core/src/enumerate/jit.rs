//! Just-in-time compilation of a hot list of operations to x86-64, through iced-x86.
//!
//! With AVX-512 a gate of three inputs is one `vpternlog`. With AVX2 the gates have two inputs,
//! and a register holds half of a vector, so the code runs once for each half.

use iced_x86::{Code, Encoder, IcedError, MemoryOperand, Register};
use memmap2::{Mmap, MmapMut};

use super::circuit::{A, B};
use super::planes::{Slot, Vector};
use super::program::Operation;
use super::registers::{Instruction, Operand, allocate};
use crate::simd::Backend;

/// A compiled list of operations.
pub struct Routine {
    code: Mmap,
    /// The vectors that it may touch.
    slots: usize,
    /// Bytes in a register.
    width: usize,
}

impl Routine {
    /// None for a back end without vectors, or where the system forbids new code.
    pub fn compile(operations: &[Operation], slots: usize, backend: Backend) -> Option<Self> {
        let (count, width) = match backend {
            Backend::Avx512(_) => (32, 64),
            Backend::Avx2(_) => (16, 32),
            Backend::Portable => return None,
        };
        i32::try_from(slots * size_of::<Vector>()).ok()?;
        let mut encoder = Encoder::new(64);
        for instruction in allocate(operations, count, slots) {
            encoder.encode(&select(instruction, width == 64).ok()?, 0).ok()?;
        }
        for code in [Code::VEX_Vzeroupper, Code::Retnq] {
            encoder.encode(&iced_x86::Instruction::with(code), 0).ok()?;
        }
        let bytes = encoder.take_buffer();
        let mut code = MmapMut::map_anon(bytes.len()).ok()?;
        code.copy_from_slice(&bytes);
        Some(Self { code: code.make_exec().ok()?, slots, width })
    }

    pub fn run(&self, memory: &mut [Vector]) {
        assert!(self.slots <= memory.len());
        for offset in (0..size_of::<Vector>()).step_by(self.width) {
            // SAFETY: the map holds one System V function, for a back end that this machine has.
            // It touches `width` bytes at `offset` in each of its slots, which are within `memory`.
            unsafe {
                let routine: extern "sysv64" fn(*mut Vector) =
                    std::mem::transmute(self.code.as_ptr());
                routine(memory.as_mut_ptr().byte_add(offset));
            }
        }
    }
}

/// The x86 instruction for AVX-512, or else for AVX2. RDI points at the memory.
fn select(instruction: Instruction, is_wide: bool) -> Result<iced_x86::Instruction, IcedError> {
    use Code::*;
    use iced_x86::Instruction as X86;
    let either = |narrow, wide| if is_wide { wide } else { narrow };
    let register =
        |number: usize| (if is_wide { Register::ZMM0 } else { Register::YMM0 }) + number as u32;
    let address = |slot: Slot| {
        MemoryOperand::with_base_displ(Register::RDI, i64::from(slot) * size_of::<Vector>() as i64)
    };
    match instruction {
        Instruction::Load { to, from } => {
            let code = either(VEX_Vmovdqa_ymm_ymmm256, EVEX_Vmovdqa64_zmm_k1z_zmmm512);
            match from {
                Operand::Register(from) => X86::with2(code, register(to), register(from)),
                Operand::Memory(from) => X86::with2(code, register(to), address(from)),
            }
        }
        Instruction::Store { to, from } => {
            let code = either(VEX_Vmovdqa_ymmm256_ymm, EVEX_Vmovdqa64_zmmm512_k1z_zmm);
            X86::with2(code, address(to), register(from))
        }
        Instruction::Binary { truth, to, first, second } => {
            let code = if truth == A & B {
                either(VEX_Vpand_ymm_ymm_ymmm256, EVEX_Vpandq_zmm_k1z_zmm_zmmm512b64)
            } else if truth == A | B {
                either(VEX_Vpor_ymm_ymm_ymmm256, EVEX_Vporq_zmm_k1z_zmm_zmmm512b64)
            } else if truth == A ^ B {
                either(VEX_Vpxor_ymm_ymm_ymmm256, EVEX_Vpxorq_zmm_k1z_zmm_zmmm512b64)
            } else {
                either(VEX_Vpandn_ymm_ymm_ymmm256, EVEX_Vpandnq_zmm_k1z_zmm_zmmm512b64)
            };
            let (to, first) = (register(to), register(first));
            match second {
                Operand::Register(second) => X86::with3(code, to, first, register(second)),
                Operand::Memory(second) => X86::with3(code, to, first, address(second)),
            }
        }
        Instruction::Ternary { truth, first, second, third } => {
            assert!(is_wide, "only AVX-512 has gates of three inputs");
            let (code, truth) = (EVEX_Vpternlogq_zmm_k1z_zmm_zmmm512b64_imm8, u32::from(truth));
            let (first, second) = (register(first), register(second));
            match third {
                Operand::Register(third) => X86::with4(code, first, second, register(third), truth),
                Operand::Memory(third) => X86::with4(code, first, second, address(third), truth),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::program::interpret;
    use super::super::program::tests::{random_program, results};
    use super::*;

    /// For each back end that has machine code: a random program, its memory and its code.
    fn compiled(
        seed: u64,
    ) -> impl Iterator<Item = (Backend, Vec<Operation>, Vec<Vector>, Routine)> {
        Backend::available().filter_map(move |backend| {
            let arity = if matches!(backend, Backend::Avx2(_)) { 2 } else { 3 };
            let (operations, memory) = random_program(seed, 500, arity);
            let routine = Routine::compile(&operations, memory.len(), backend)?;
            Some((backend, operations, memory, routine))
        })
    }

    #[test]
    fn machine_code_agrees_with_the_interpreter() {
        for (backend, operations, mut memory, routine) in (0..5).flat_map(compiled) {
            let mut expected = memory.clone();
            interpret(&operations, &mut expected, backend);
            routine.run(&mut memory);
            assert_eq!(results(&operations, &memory), results(&operations, &expected));
        }
    }

    #[test]
    #[ignore = "benchmark"]
    fn bench_machine_code() {
        for (backend, operations, mut memory, routine) in compiled(0) {
            let (name, gates) = (backend.name(), operations.len() as f64);
            crate::bench::rate(&format!("compiling gates, {name}"), gates, "gates", || {
                Routine::compile(&operations, memory.len(), backend)
            });
            crate::bench::rate(&format!("compiled gates, {name}"), gates, "gates", || {
                routine.run(&mut memory)
            });
        }
    }
}
