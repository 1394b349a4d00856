//! What each function can reach: the functions, methods and package variables that it mentions.

use crate::go::code::{FuncId, Function, GlobalId, Op, Program};
use crate::graph::{postorder, reachable};
use itertools::Itertools;
use rustc_hash::FxHashSet;

impl Program {
    /// The functions that `id` names, the methods of what it puts in interfaces, and the
    /// initialisers of the variables that it uses. Methods of inert types count `with_inert`.
    fn mentions(&self, id: FuncId, with_inert: bool) -> Vec<FuncId> {
        let mut found = Vec::new();
        for instruction in self.body(id) {
            match instruction.op {
                Op::Bind(function) => found.push(function),
                Op::Global(global) => found.extend(self.globals[global as usize].initialiser),
                Op::Box(ty) if with_inert || !self.methods[&ty].inert => {
                    let methods = &self.methods[&ty];
                    found.extend(methods.by_name.values().map(|it| &it.0).chain(&methods.printers));
                }
                _ => {}
            }
            found.extend(instruction.functions());
        }
        found
    }

    /// The functions that `roots` reach, each after those that it mentions, except round a cycle.
    pub fn reach(&self, roots: &[FuncId]) -> Vec<FuncId> {
        postorder(roots.iter().copied(), &mut FxHashSet::default(), |id| self.mentions(id, true))
    }

    /// The package variables that `functions` use, sorted. `counts` gets the instruction after each use.
    pub fn globals_of(&self, functions: &[FuncId], counts: impl Fn(&Op) -> bool) -> Vec<GlobalId> {
        let code = functions.iter().flat_map(|&id| self.function(id).code.clone());
        let used = code.filter_map(|pc| match self.at(pc).op {
            Op::Global(global) if counts(&self.at(pc + 1).op) => Some(global),
            _ => None,
        });
        used.sorted_unstable().dedup().collect()
    }

    /// Finds the functions that may synchronise or end the run.
    pub fn find_effects(&mut self) {
        let all = 0..self.functions.len() as FuncId;
        let mut mentioners = vec![Vec::new(); all.len()];
        for id in all.clone() {
            self.mentions(id, false).into_iter().for_each(|to| mentioners[to as usize].push(id));
        }
        let reaching = |test: fn(&Function, &Op) -> bool| {
            let has = |&id: &FuncId| self.body(id).iter().any(|it| test(self.function(id), &it.op));
            reachable(all.clone().filter(has), |id| mentioners[id as usize].iter().copied())
        };
        let synchronising = reaching(|function, op| !function.runs_tests && op.synchronises());
        let exiting = reaching(|function, op| {
            matches!(op, Op::Exit) || matches!(op, Op::Panic) && !function.library
        });
        synchronising.into_iter().for_each(|id| self.functions[id as usize].synchronises = true);
        exiting.into_iter().for_each(|id| self.functions[id as usize].exits = true);
        self.recovers = self.functions.iter().any(|it| it.recovers);
    }
}
