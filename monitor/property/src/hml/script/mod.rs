//! A parsed `.hml` file. Both fragments share one form: `monitor` is `check` with only `[ ]`, `and`
//! and `max`, whose *yes* is no verdict.
//!
//! Invariants: `And` and `Or` have no constant parts, and every cycle passes a `Modal`.

pub(super) mod flat;

use super::expr::{Expr, Scope};
use super::term::{ALL, Body, Term};
use crate::name::Name;
use crate::source::{Source, Span, printable};
use flat::Table;
use protoll_core::Reads;
use std::sync::{Arc, OnceLock};

pub(super) type NodeId = u32;
pub(super) const NO: NodeId = 0;
pub(super) const YES: NodeId = 1;

/// A set of variable slots.
pub(super) type Slots = u128;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum ActKind {
    #[default]
    Send,
    Receive,
    /// A spawn, as the parent sees it.
    Fork,
    /// A spawn, as the child sees it.
    Init,
    Exit,
}

/// An event as one thread sees it.
#[derive(Clone, Debug)]
pub(super) struct Act {
    pub kind: ActKind,
    /// The event's number in the trace.
    pub number: u64,
    /// The thread at the other end.
    pub peer: Term,
    pub body: Body,
}

/// An [`Act`] that borrows its parts, since only a thread with monitors needs a copy.
#[derive(Clone, Copy)]
pub(super) struct Seen<'a> {
    pub kind: ActKind,
    pub number: u64,
    pub peer: &'a Name,
    pub body: &'a Body,
}

impl Seen<'_> {
    #[inline(always)]
    pub fn to_act(self) -> Act {
        let Seen { kind, number, peer, body } = self;
        Act { kind, number, peer: Term::Text(peer.clone()), body: body.clone() }
    }
}

/// A pattern and its guard.
#[derive(Debug)]
pub(super) struct Action {
    pub kind: ActKind,
    /// The threads in the order written.
    pub threads: [Expr; 2],
    pub body: Expr,
    /// Alternatives, of which one must be true. None at all means no guard.
    pub guard: Vec<Expr>,
    /// The number of variables in scope before the pattern.
    pub base: usize,
    /// The variables that it reads.
    pub uses: Slots,
    pub span: Span,
    /// The innermost variable in scope after the pattern, as an index into [`Script::variables`].
    pub scope: Option<usize>,
}

impl Action {
    /// Whether `act` of the thread `own` matches the pattern, which fills `scope`. The guard is not tried.
    #[inline(always)]
    pub fn bind<'a>(&self, scope: &mut Scope<'a>, own: &'a Term, act: &'a Act) -> bool {
        let [first, second] =
            if act.kind == ActKind::Init { [&act.peer, own] } else { [own, &act.peer] };
        self.kind == act.kind
            && scope.matches(&self.threads[0], first)
            && scope.matches(&self.threads[1], second)
            && scope.matches_body(&self.body, &act.body)
    }

    #[inline]
    pub fn allows(&self, scope: &Scope<'_>) -> bool {
        self.guard.is_empty() || self.guard.iter().any(|guard| scope.test(guard) == Some(true))
    }
}

#[derive(Debug)]
pub(super) enum Node {
    Verdict(bool),
    And(Vec<NodeId>),
    Or(Vec<NodeId>),
    /// `max X`, and every use of `X`. The span is that of the name.
    Max(NodeId, Span),
    /// `[a] next` or `<a> next`. An event that does not match leaves `otherwise`.
    Modal {
        action: Box<Action>,
        next: NodeId,
        otherwise: NodeId,
    },
}

/// One `with`.
#[derive(Debug)]
pub(super) struct Spec {
    pub with: Action,
    pub root: NodeId,
    pub is_branching: bool,
}

impl Spec {
    /// Whether it names this entry point, with so many arguments.
    pub fn is_about(&self, entry: &Body) -> bool {
        let (Expr::Tuple(items), terms) = (&self.with.body, entry.terms()) else { return false };
        items.len() == terms.len() && matches!(&items[0], Expr::Constant(name) if *name == terms[0])
    }
}

#[derive(Debug)]
pub(super) struct Variable {
    pub name: String,
    pub slot: usize,
    /// The variable in the slot below.
    pub outer: Option<usize>,
    /// Whether it stands where a message's label does, and nothing reads it.
    pub may_be_label: bool,
}

#[derive(Debug)]
pub(super) struct Script {
    pub nodes: Vec<Node>,
    /// For each node, the variables that it or anything after it reads. Branches that differ only
    /// in other variables are equal.
    pub live: Vec<Slots>,
    /// The parts of messages that it reads.
    pub reads: Reads,
    pub specs: Vec<Spec>,
    pub variables: Vec<Variable>,
    /// The names of the variables that may be labels whose quotes were left out.
    pub unquoted: Arc<[Name]>,
    pub source: Source,
    pub table: OnceLock<Table>,
}

impl Script {
    pub fn table(&self) -> &Table {
        self.table.get_or_init(|| Table::new(self))
    }

    /// Why the script cannot judge `act`, if it cannot.
    #[inline(always)]
    pub fn obstacle(&self, Seen { kind, body, .. }: Seen<'_>) -> Option<String> {
        let is_message = matches!(kind, ActKind::Send | ActKind::Receive);
        if let Some(what) = body.omission(if is_message { &self.reads } else { &ALL }) {
            let what = what.with_text(|what| printable(what).into_owned());
            return Some(format!(
                "the script reads a part of a value that was left out, because it is {what}"
            ));
        }
        let name = self.unquoted.iter().find(|&name| is_message && body.label() == Some(name))?;
        Some(format!(
            "a message has the label {name}, but `{name}` in the script is a variable, which \
             matches anything; write `'{name}'` for the label, or `_` for anything"
        ))
    }
}

/// The least solution for [`Script::live`]. Each pass carries it through one more level of `max`.
pub(super) fn live_slots(nodes: &[Node]) -> Vec<Slots> {
    let mut live: Vec<Slots> = vec![0; nodes.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (id, node) in nodes.iter().enumerate() {
            let slots = match node {
                Node::Verdict(_) => 0,
                Node::And(parts) | Node::Or(parts) => {
                    parts.iter().fold(0, |slots, &part| slots | live[part as usize])
                }
                Node::Max(body, _) => live[*body as usize],
                Node::Modal { action, next, .. } => {
                    let outer = !Slots::MAX.unbounded_shl(action.base as u32);
                    (action.uses | live[*next as usize]) & outer
                }
            };
            changed |= std::mem::replace(&mut live[id], slots) != slots;
        }
    }
    live
}
