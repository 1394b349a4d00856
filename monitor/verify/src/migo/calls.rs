//! The call graph of a program, and the default bound k that follows from it.
//!
//! Nothing here recurses, since a file may hold a chain of many thousands of defs.

use super::program::{Op, Program};

pub(super) struct Calls {
    /// The defs, each after those it calls or spawns, except round a cycle.
    callees_first: Vec<usize>,
    /// Two defs have the same number exactly when each can reach the other.
    pub group: Vec<usize>,
    /// Whether running a def can start a thread.
    pub spawns: Vec<bool>,
}

impl Calls {
    /// Finds the groups with Kosaraju's two passes.
    pub fn of(program: &Program) -> Calls {
        let count = program.defs.len();
        let (mut callees, mut callers) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        let mut spawners = Vec::new();
        for (caller, def) in program.defs.iter().enumerate() {
            for op in def.nodes.clone().map(|id| &program.node(id).op) {
                if let Some(call) = op.call() {
                    callees[caller].push(call.def);
                    callers[call.def].push(caller);
                }
                if let Op::Spawn(_) = op {
                    spawners.push(caller);
                }
            }
        }
        let callees_first = postorder(&callees, 0..count, &mut vec![false; count]);
        let (mut group, mut seen) = (vec![0; count], vec![false; count]);
        for &root in callees_first.iter().rev() {
            postorder(&callers, [root], &mut seen).into_iter().for_each(|def| group[def] = root);
        }
        let mut spawns = vec![false; count];
        postorder(&callers, spawners, &mut spawns);
        Calls { callees_first, group, spawns }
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

/// What `roots` reach that is not yet `seen`, each after all that it leads to.
fn postorder(
    edges: &[Vec<usize>],
    roots: impl IntoIterator<Item = usize>,
    seen: &mut [bool],
) -> Vec<usize> {
    let mut order = Vec::new();
    for root in roots {
        if std::mem::replace(&mut seen[root], true) {
            continue;
        }
        let mut path = vec![(root, edges[root].iter())];
        while let Some((def, rest)) = path.last_mut() {
            if let Some(&next) = rest.find(|&&next| !seen[next]) {
                seen[next] = true;
                path.push((next, edges[next].iter()));
            } else {
                order.push(*def);
                path.pop();
            }
        }
    }
    order
}
