//! The call graph of a program, and the default bound k that follows from it.

use super::program::{Op, Program};
use crate::graph::{components, postorder, reachable, reversed};
use rustc_hash::FxHashSet;

pub(super) struct Calls {
    /// The defs, each after those it calls or spawns, except round a cycle.
    callees_first: Vec<usize>,
    /// Two defs have the same number exactly when each can reach the other.
    pub group: Vec<usize>,
    /// The defs that can start a thread when they run.
    pub spawning: FxHashSet<usize>,
}

impl Calls {
    pub fn of(program: &Program) -> Calls {
        let defs = 0..program.defs.len();
        let ops = |def: usize| program.defs[def].nodes.clone().map(|id| &program.node(id).op);
        let callees = |def| ops(def).filter_map(|op| Some(op.call()?.def));
        let edges: Vec<Vec<usize>> = defs.clone().map(|def| callees(def).collect()).collect();
        let spawners = defs.clone().filter(|&def| ops(def).any(|op| matches!(op, Op::Spawn(_))));
        let callers = reversed(&edges);
        Calls {
            callees_first: postorder(defs, &mut FxHashSet::default(), callees),
            group: components(&edges),
            spawning: reachable(spawners, |def| callers[def].iter().copied()),
        }
    }

    /// The larger of the most `let`s on one path, and the most sends and receives in a
    /// non-recursive thread that runs beside a recursive call.
    pub fn default_bound(&self, program: &Program) -> usize {
        let lets = self.most_on_a_path(program, |op| matches!(op, Op::Let { .. }));
        let actions = self.most_on_a_path(program, |op| matches!(op, Op::Send(_) | Op::Recv(_)));
        let mut bound = lets[program.defs[0].entry as usize].max(1);
        let mut recurses = vec![false; program.nodes.len()];
        for (caller, def) in program.defs.iter().enumerate() {
            for id in def.nodes.clone() {
                let node = program.node(id);
                let here =
                    node.op.call().is_some_and(|to| self.group[to.def] == self.group[caller]);
                let later = node.successors().iter().any(|&next| recurses[next as usize]);
                recurses[id as usize] = here || later;
                if let (Op::Spawn(call), true) = (&node.op, here != later) {
                    let beside = if here { node.next } else { program.defs[call.def].entry };
                    bound = bound.max(actions[beside as usize]);
                }
            }
        }
        bound as usize
    }

    /// For each node, the most statements that `counts` on one path from it, once round any cycle.
    fn most_on_a_path(&self, program: &Program, counts: impl Fn(&Op) -> bool) -> Vec<u32> {
        let mut most = vec![0_u32; program.nodes.len()];
        for id in self.callees_first.iter().flat_map(|&def| program.defs[def].nodes.clone()) {
            let node = program.node(id);
            let later = node.successors().iter().map(|&next| most[next as usize]).max();
            let later = later.unwrap_or(0);
            let inside = |def: usize| most[program.defs[def].entry as usize];
            most[id as usize] = match &node.op {
                Op::Call(call) => later.saturating_add(inside(call.def)),
                Op::Spawn(call) => later.max(inside(call.def)),
                op => later.saturating_add(counts(op).into()),
            };
        }
        most
    }
}
