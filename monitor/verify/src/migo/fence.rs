//! The fencing test of "Fencing off Go", section 4.2: does recursion leave old channels behind?
//!
//! Each def is walked, entering the others once on each path. A call back to it is free if it is a
//! `call`, in last place, with no `spawn` before it. Any other must shift its parameters left.

use super::calls::Calls;
use super::program::{Call, Name, NodeId, Op, Program, RETURN};
use rustc_hash::FxHashSet;

/// The most work that the test may do, in names looked at.
const MAX_WORK: usize = 4_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Fence {
    /// All recursion is free, so there are finitely many states.
    Finite,
    Fenced,
    /// Holds a report on the call that breaks the rule.
    Broken(String),
}

/// A point on a walk.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Point {
    node: NodeId,
    /// For each name that the node needs, which of the walked def's parameters it is, if any.
    names: Vec<Option<Name>>,
    /// Whether a call back from here would still be free, if it came last.
    free: bool,
}

enum Task {
    Visit(Point),
    Leave(usize),
}

pub(super) fn test(program: &Program, calls: &Calls) -> Fence {
    let (mut work, mut fence) = (0, Fence::Finite);
    for root in 0..program.defs.len() {
        let point = |node: NodeId, free: bool, meaning: &dyn Fn(Name) -> Option<Name>| {
            let names = program.node(node).needs.iter().map(|&name| meaning(name)).collect();
            Task::Visit(Point { node, names, free })
        };
        let mut tasks = vec![point(program.defs[root].entry, true, &Some)];
        let (mut seen, mut entered) = (FxHashSet::default(), FxHashSet::default());
        while let Some(task) = tasks.pop() {
            let here = match task {
                Task::Visit(here) if seen.insert(here.clone()) => here,
                Task::Visit(_) => continue,
                Task::Leave(def) => {
                    entered.remove(&def);
                    continue;
                }
            };
            let node = program.node(here.node);
            work += 1 + here.names.len() + node.successors().len();
            if work > MAX_WORK {
                return Fence::Broken(format!(
                    "note: the fencing test stopped at its limit of {MAX_WORK} steps, so this \
                     type counts as not fenced"
                ));
            }
            let meaning = |name| node.needs.binary_search(&name).ok().and_then(|at| here.names[at]);
            let spawned = match &node.op {
                Op::Spawn(_) => true,
                Op::Call(call) => calls.spawning.contains(&call.def),
                _ => false,
            };
            let after = node.successors().iter().rev();
            tasks.extend(after.map(|&next| point(next, here.free && !spawned, &meaning)));

            let Some(call) = node.op.call() else { continue };
            let free = here.free && matches!(node.op, Op::Call(_)) && node.next == RETURN;
            if call.def == root && !free {
                fence = Fence::Fenced;
                let arguments: Vec<_> = call.arguments.iter().map(|&name| meaning(name)).collect();
                if !is_shifted(&arguments) {
                    return Fence::Broken(explain(program, here.node, call));
                }
            } else if call.def != root
                && calls.group[call.def] == calls.group[root]
                && entered.insert(call.def)
            {
                tasks.push(Task::Leave(call.def));
                let passed = |parameter: Name| meaning(call.arguments[parameter as usize]);
                tasks.push(point(program.defs[call.def].entry, free, &passed));
            }
        }
    }
    fence
}

fn explain(program: &Program, id: NodeId, call: &Call) -> String {
    let (node, def) = (program.node(id), &program.defs[call.def]);
    let why = match node.op {
        Op::Spawn(_) => "is a `spawn`",
        _ if node.next != RETURN => "is not in last place",
        _ => "follows a `spawn`, or a call that has yet to return",
    };
    let parameters: Vec<&str> = def.parameters.iter().map(|&at| program.text(at)).collect();
    let rule = match parameters.split_first() {
        None => format!("it would have to drop a parameter, and `{}` has none", def.name),
        Some((first, kept)) => format!(
            "it must drop at least `{first}`, shift the other parameters left and add new \
                 channels, as in `{}({})`",
            def.name,
            [kept, &["new"]].concat().join(", ")
        ),
    };
    let label = format!("this call back to `{}` {why}", def.name);
    program.source.report("note", "the type is not fenced", &[(node.span, &label)], &[rule])
}

/// Whether `arguments` are the parameters without the first j ≥ 1, and then j other names.
fn is_shifted(arguments: &[Option<Name>]) -> bool {
    let added = arguments.iter().rev().take_while(|argument| argument.is_none()).count();
    let kept = (added..arguments.len()).map(|parameter| Some(parameter as Name));
    added >= 1 && kept.eq(arguments[..arguments.len() - added].iter().copied())
}
