//! Which registers a function still needs at each instruction: strong liveness.
//!
//! A value that feeds only unneeded values is not needed either, so a counter that is only printed
//! leaves no trace in a state.

use crate::go::code::{Function, Operand, Pc, Program, Reg};

pub(crate) struct Needs {
    first: Pc,
    words: usize,
    /// One set of bits for each instruction, for just before it runs.
    bits: Vec<u64>,
    /// The instructions whose work nobody needs.
    idle: Vec<bool>,
}

impl Needs {
    pub fn of(program: &Program, function: &Function) -> Needs {
        let (words, len) = (function.registers as usize / 64 + 1, function.code.len());
        let first = function.code.start;
        let mut needs = Needs { first, words, bits: vec![0; words * len], idle: vec![false; len] };
        let (mut set, mut changed) = (vec![0; words], true);
        while std::mem::take(&mut changed) {
            for pc in function.code.clone().rev() {
                let instruction = program.at(pc);
                let add = |set: &mut [u64], pc| {
                    set.iter_mut().zip(needs.before(pc)).for_each(|(word, more)| *word |= more);
                };
                set.fill(0);
                let next = instruction.op.falls_through().then_some(pc + 1);
                instruction.op.targets().into_iter().chain(next).for_each(|to| add(&mut set, to));
                let used = instruction.outs.iter().any(|&reg| has(&set, reg));
                let idle = instruction.op.is_pure(program.recovers) && !used;
                for &reg in &instruction.outs {
                    set[reg as usize / 64] &= !(1 << (reg % 64));
                }
                for operand in instruction.ins.iter().filter(|_| !idle) {
                    if let Operand::Reg(reg) = *operand {
                        set[reg as usize / 64] |= 1 << (reg % 64);
                    }
                }
                // A panic can lead to the epilogue from anywhere.
                if let Some(at) = function.epilogue.filter(|&at| pc < at) {
                    add(&mut set, at);
                }
                let index = (pc - first) as usize;
                needs.idle[index] = idle;
                changed |= needs.before(pc) != set;
                needs.bits[index * words..][..words].copy_from_slice(&set);
            }
        }
        needs
    }

    fn before(&self, pc: Pc) -> &[u64] {
        &self.bits[(pc - self.first) as usize * self.words..][..self.words]
    }

    pub fn needed(&self, pc: Pc, reg: Reg) -> bool {
        has(self.before(pc), reg)
    }

    pub fn is_idle(&self, pc: Pc) -> bool {
        self.idle[(pc - self.first) as usize]
    }
}

fn has(set: &[u64], reg: Reg) -> bool {
    set[reg as usize / 64] >> (reg % 64) & 1 == 1
}
