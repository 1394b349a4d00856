//! One step of one monitor: every branch takes the event, and the results simplify as Booleans.
//!
//! The same code explains a step, by telling a [`Tracer`] of each rule that it applies.

use super::expr::{Scope, Whole};
use super::script::{Act, Action, NO, Node, NodeId, Script, YES};
use super::term::Term;
use crate::clauses::{Clause, conjoin_any, normalise};
use crate::limit::{Limit, Limited, Work};
use crate::source::Span;
use smallvec::SmallVec;

const DEPTH: &Limit = &Limit::new(400, "levels in one unfolding of a formula");

/// A formula that is owed from the next event on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Branch {
    pub node: NodeId,
    /// By slot. A slot that the formula never reads holds 0, or is left off the end.
    pub bindings: SmallVec<[Term; 2]>,
}

/// All of these clauses are owed. None is *yes*; an empty one is *no*.
pub(super) type State = Vec<Clause<Branch>>;

/// How an event fared against one action.
pub(super) enum Fit<'s, 'a> {
    WrongShape,
    GuardFails(&'s Scope<'a>),
    Matches(&'s Scope<'a>),
}

pub(super) trait Tracer {
    fn unfolds(&mut self, _name: Span) {}
    /// `result` is what the modality leaves.
    fn tries(&mut self, _action: &Action, _fit: Fit<'_, '_>, _result: NodeId) {}
}

impl Tracer for () {}

struct Rewrite<'a, W> {
    script: &'a Script,
    /// The name of the monitored thread.
    own: &'a Term,
    act: &'a Act,
    whole: &'a Whole,
    work: &'a Work,
    tracer: &'a mut W,
}

/// Puts in `next` what `state` of the thread `own` becomes at `act`.
#[inline]
pub(super) fn step(
    script: &Script,
    own: &Term,
    act: &Act,
    state: &State,
    next: &mut State,
    tracer: &mut impl Tracer,
) -> Limited<()> {
    let (whole, work) = (&Whole::new(), &Work::default());
    Rewrite { script, own, act, whole, work, tracer }.step(state, next)
}

impl<W: Tracer> Rewrite<'_, W> {
    #[inline(always)]
    fn step(&mut self, state: &State, next: &mut State) -> Limited<()> {
        next.clear();
        for clause in state {
            match &clause[..] {
                [only] => self.take(only.node, &only.bindings, 0, next)?,
                branches => {
                    self.take_any(branches.iter().map(|b| (b.node, &b.bindings[..])), 0, next)?
                }
            }
        }
        if next.len() > 1 || next.first().is_some_and(|clause| clause.len() > 1) {
            normalise(next, self.work)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn take_any<'b>(
        &mut self,
        parts: impl Iterator<Item = (NodeId, &'b [Term])>,
        depth: usize,
        out: &mut State,
    ) -> Limited<()> {
        conjoin_any(parts, out, self.work, |(node, bindings), out| {
            self.take(node, bindings, depth, out)
        })
    }

    /// A modality is taken in place, which spares most steps any recursion.
    #[inline(always)]
    fn take(
        &mut self,
        id: NodeId,
        bindings: &[Term],
        depth: usize,
        out: &mut State,
    ) -> Limited<()> {
        self.work.spend(1)?;
        let node = &self.script.nodes[id as usize];
        let Node::Modal { action, next, otherwise } = node else {
            return self.take_compound(node, bindings, depth + 1, out);
        };
        if action.kind != self.act.kind {
            self.misses(action, Fit::WrongShape, *otherwise, out);
            return Ok(());
        }
        self.take_modal(action, [*next, *otherwise], bindings, out)
    }

    fn take_compound(
        &mut self,
        node: &Node,
        bindings: &[Term],
        depth: usize,
        out: &mut State,
    ) -> Limited<()> {
        DEPTH.admit(depth)?;
        match node {
            Node::Verdict(false) => out.push(Clause::new()),
            Node::Verdict(true) | Node::Modal { .. } => {}
            Node::And(parts) => {
                for &part in parts {
                    self.take(part, bindings, depth, out)?;
                }
            }
            Node::Or(parts) => {
                self.take_any(parts.iter().map(|&part| (part, bindings)), depth, out)?
            }
            Node::Max(body, name) => {
                self.tracer.unfolds(*name);
                self.take(*body, bindings, depth, out)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn take_modal(
        &mut self,
        action: &Action,
        [next, otherwise]: [NodeId; 2],
        bindings: &[Term],
        out: &mut State,
    ) -> Limited<()> {
        let mut scope = Scope::new(bindings, action.base);
        if !action.bind(&mut scope, self.own, self.act, self.whole) {
            self.misses(action, Fit::WrongShape, otherwise, out);
        } else if !action.allows(&scope) {
            self.misses(action, Fit::GuardFails(&scope), otherwise, out);
        } else {
            self.tracer.tries(action, Fit::Matches(&scope), next);
            owe(self.script, next, &scope, out);
        }
        scope.within_limits()
    }

    #[inline(always)]
    fn misses(&mut self, action: &Action, fit: Fit<'_, '_>, otherwise: NodeId, out: &mut State) {
        self.tracer.tries(action, fit, otherwise);
        if otherwise == NO {
            out.push(Clause::new());
        }
    }
}

/// Adds `node` to what is owed, with the variables of `scope` that it reads.
#[inline]
pub(super) fn owe(script: &Script, node: NodeId, scope: &Scope<'_>, out: &mut State) {
    match node {
        YES => {}
        NO => out.push(Clause::new()),
        _ => {
            // Filling it in place saves copying it twice.
            out.push(Clause::from_buf([Branch { node, bindings: SmallVec::new() }]));
            let clause = out.last_mut().expect("it has just been pushed");
            let (bindings, mut live) = (&mut clause[0].bindings, script.live[node as usize]);
            while live != 0 {
                let read = live & 1 == 1;
                bindings.push(if read {
                    scope.get(bindings.len()).clone()
                } else {
                    Term::Integer(0)
                });
                live >>= 1;
            }
        }
    }
}
