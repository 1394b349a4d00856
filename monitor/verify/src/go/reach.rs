//! What each function can reach: the functions, methods and package variables that it mentions.

use crate::go::code::{FuncId, GlobalId, Op, Operand, Program};
use crate::go::value::Value;
use crate::graph::{postorder, reachable};
use rustc_hash::FxHashSet;

impl Program {
    /// The functions that `id` names, the methods of what it puts in interfaces, and the
    /// initialisers of the variables that it uses.
    fn mentions(&self, id: FuncId) -> Vec<FuncId> {
        let mut found = Vec::new();
        for instruction in self.function(id).code.clone().map(|pc| self.at(pc)) {
            match instruction.op {
                Op::Bind(function) => found.push(function),
                Op::Global(global) => found.extend(self.globals[global as usize].initialiser),
                Op::Box(ty) => found.extend(self.methods[&ty].by_name.values()),
                _ => {}
            }
            found.extend(instruction.ins.iter().filter_map(|operand| match operand {
                Operand::Const(Value::Func(_, function)) => Some(function),
                _ => None,
            }));
        }
        found
    }

    /// The functions that `roots` reach, each after those that it mentions, except round a cycle.
    pub fn reach(&self, roots: &[FuncId]) -> Vec<FuncId> {
        postorder(roots.iter().copied(), &mut FxHashSet::default(), |id| self.mentions(id))
    }

    /// The package variables that `functions` use, sorted. `counts` gets the instruction after each use.
    pub fn globals_of(&self, functions: &[FuncId], counts: impl Fn(&Op) -> bool) -> Vec<GlobalId> {
        let code = functions.iter().flat_map(|&id| self.function(id).code.clone());
        let used = code.filter_map(|pc| match self.at(pc).op {
            Op::Global(global) if counts(&self.at(pc + 1).op) => Some(global),
            _ => None,
        });
        let mut used: Vec<GlobalId> = used.collect();
        used.sort_unstable();
        used.dedup();
        used
    }

    /// Finds the functions that may synchronise.
    pub fn find_effects(&mut self) {
        let mut mentioners = vec![Vec::new(); self.functions.len()];
        let mut pending = Vec::new();
        for id in 0..self.functions.len() as FuncId {
            self.mentions(id).into_iter().for_each(|to| mentioners[to as usize].push(id));
            pending.extend(self.has_effects(id).then_some(id));
        }
        for id in reachable(pending, |id| mentioners[id as usize].iter().copied()) {
            self.functions[id as usize].synchronises = true;
        }
    }
}
