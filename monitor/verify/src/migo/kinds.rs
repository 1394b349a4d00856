//! Refuses a statement that can be handed the wrong kind of thing, such as a `send` on a lock.
//!
//! Parameters have no written kind, so each `let`'s kind is followed through the calls.

use super::program::{Kind, Name, Op, Program};
use crate::graph::reachable;
use crate::source::SourceError;
use crate::threads::LockOp;
use rustc_hash::FxHashMap;

pub(super) fn check(program: &Program) -> Result<(), SourceError> {
    let nodes = || {
        let defs = program.defs.iter().enumerate();
        defs.flat_map(|(at, def)| def.nodes.clone().rev().map(move |id| (at, program.node(id))))
    };
    let mut passed: FxHashMap<(usize, Name), Vec<(usize, Name)>> = FxHashMap::default();
    let mut pending = Vec::new();
    for (def, node) in nodes() {
        if let Op::Let { name, kind, .. } = node.op {
            pending.push(((def, name), kind));
        }
        if let Some(call) = node.op.call() {
            for (parameter, &argument) in (0..).zip(&call.arguments) {
                passed.entry((def, argument)).or_default().push((call.def, parameter));
            }
        }
    }
    let may_be = reachable(pending, |(name, kind)| {
        passed.get(&name).into_iter().flatten().map(move |&to| (to, kind))
    });
    for (def, node) in nodes() {
        let Some(name) = node.op.subject() else { continue };
        let fitting: &[Kind] = match node.op {
            Op::Lock(_, LockOp::ReadLock | LockOp::ReadUnlock) => &[Kind::RwMutex],
            Op::Lock(..) => &[Kind::Mutex, Kind::RwMutex],
            _ => &[Kind::Channel],
        };
        let all = [Kind::Channel, Kind::Mutex, Kind::RwMutex, Kind::Memory];
        let wrong = |kind: &Kind| !fitting.contains(kind) && may_be.contains(&((def, name), *kind));
        if let Some(kind) = all.into_iter().find(wrong) {
            let message = format!("this needs {}, but can get {}", noun(fitting[0]), noun(kind));
            return Err(program.source.error(node.span, message));
        }
    }
    Ok(())
}

fn noun(kind: Kind) -> &'static str {
    match kind {
        Kind::Channel => "a channel",
        Kind::Mutex => "a mutex",
        Kind::RwMutex => "an rwmutex",
        Kind::Memory => "a variable",
    }
}
