//! One step of one monitor: every branch takes the event, and the results simplify as Booleans.
//!
//! The same code explains a step, by telling a [`Witness`] of each rule that it applies.

use super::expr::Scope;
use super::script::{Act, Action, NO, Node, NodeId, Script, YES};
use super::term::Term;
use crate::property::clauses::{Clause, conjoin_any, normalise};
use crate::property::limit::{Limit, Limited, Work};
use crate::source::Span;
use smallvec::SmallVec;

const DEPTH: &Limit = &Limit { most: 400, what: "levels in one unfolding of a formula" };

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

pub(super) trait Witness {
    fn unfolds(&mut self, _name: Span) {}
    /// `result` is what the modality leaves.
    fn tries(&mut self, _action: &Action, _fit: Fit<'_, '_>, _result: NodeId) {}
}

impl Witness for () {}

pub(super) struct Rewrite<'a, W> {
    pub script: &'a Script,
    /// The name of the monitored thread.
    pub own: &'a Term,
    pub act: &'a Act,
    pub work: &'a Work,
    pub witness: W,
}

impl<W: Witness> Rewrite<'_, W> {
    /// Puts the successor of `state` in `next`.
    #[inline]
    pub fn step(&mut self, state: &State, next: &mut State) -> Limited<()> {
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

    fn take(
        &mut self,
        id: NodeId,
        bindings: &[Term],
        depth: usize,
        out: &mut State,
    ) -> Limited<()> {
        self.work.spend(1)?;
        DEPTH.admit(depth)?;
        match &self.script.nodes[id as usize] {
            Node::Verdict(true) => {}
            Node::Verdict(false) => out.push(Clause::new()),
            Node::And(parts) => {
                for &part in parts {
                    self.take(part, bindings, depth + 1, out)?;
                }
            }
            Node::Or(parts) => {
                self.take_any(parts.iter().map(|&part| (part, bindings)), depth + 1, out)?;
            }
            Node::Max(body, name) => {
                self.witness.unfolds(*name);
                self.take(*body, bindings, depth + 1, out)?;
            }
            Node::Modal { action, next, otherwise } => {
                match &action.bind(bindings, self.own, self.act) {
                    Some(scope) if action.allows(scope) => {
                        self.witness.tries(action, Fit::Matches(scope), *next);
                        owe(self.script, *next, scope, out);
                    }
                    scope => {
                        let fit = scope.as_ref().map_or(Fit::WrongShape, Fit::GuardFails);
                        self.witness.tries(action, fit, *otherwise);
                        if *otherwise == NO {
                            out.push(Clause::new());
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

/// Adds `node` to what is owed, with the variables of `scope` that it reads.
#[inline]
pub(super) fn owe(script: &Script, node: NodeId, scope: &Scope<'_>, out: &mut State) {
    match node {
        YES => {}
        NO => out.push(Clause::new()),
        _ => {
            let mut bindings = SmallVec::new();
            let mut live = script.live[node as usize];
            while live != 0 {
                let read = live & 1 == 1;
                bindings.push(if read {
                    scope.get(bindings.len()).clone()
                } else {
                    Term::Integer(0)
                });
                live >>= 1;
            }
            out.push(Clause::from_buf([Branch { node, bindings }]));
        }
    }
}
