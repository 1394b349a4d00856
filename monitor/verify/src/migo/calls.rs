//! What the call graph of a program says about its defs.

use super::program::{Op, Program, RETURN};
use crate::graph::{components, postorder, reachable, reversed};
use rustc_hash::FxHashSet;

pub(super) struct Calls {
    /// Two defs have the same number exactly when each can reach the other.
    pub group: Vec<usize>,
    /// The defs that can start a thread when they run.
    pub spawning: FxHashSet<usize>,
    /// The defs that may run inside a call that is not in last place.
    pub awaited: FxHashSet<usize>,
    /// The defs that are called or spawned, and can add threads or unfinished calls without end.
    /// Each comes after those that it uses, except round a cycle.
    pub growing: Vec<usize>,
}

impl Calls {
    pub fn of(program: &Program) -> Calls {
        let defs = 0..program.defs.len();
        let nodes = |def: usize| program.defs[def].nodes.clone().map(|id| program.node(id));
        let callees = |def| nodes(def).filter_map(|node| Some(node.op.call()?.def));
        let waits_for = |def| {
            nodes(def).filter_map(|node| match &node.op {
                Op::Call(call) if node.next != RETURN => Some(call.def),
                _ => None,
            })
        };
        let edges: Vec<Vec<usize>> = defs.clone().map(|def| callees(def).collect()).collect();
        let (callers, group) = (reversed(&edges), components(&edges));
        let spawns = |&def: &usize| nodes(def).any(|node| matches!(node.op, Op::Spawn(_)));
        let spawning = reachable(defs.clone().filter(spawns), |def| callers[def].iter().copied());
        let mut growing = postorder(callees(0), &mut FxHashSet::default(), callees);
        growing
            .retain(|&it| spawning.contains(&it) || waits_for(it).any(|to| group[to] == group[it]));
        Calls { awaited: reachable(defs.flat_map(waits_for), callees), group, spawning, growing }
    }
}
