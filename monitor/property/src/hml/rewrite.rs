//! One step of one monitor: every branch takes the event, and the results simplify as Booleans.
//!
//! The same code explains a step, by telling a [`Tracer`] of each rule that it applies.

use super::expr::Scope;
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
    let work = &Work::default();
    let mut rewrite = Rewrite { script, own, act, work, tracer };
    next.clear();
    for clause in state {
        match &clause[..] {
            [only] => rewrite.take(only.node, &only.bindings, 0, next)?,
            branches => conjoin_any(branches, next, work, |branch, out| {
                rewrite.take(branch.node, &branch.bindings, 0, out)
            })?,
        }
    }
    if next.len() > 1 || next.first().is_some_and(|clause| clause.len() > 1) {
        normalise(next, work)?;
    }
    Ok(())
}

impl<W: Tracer> Rewrite<'_, W> {
    /// Adds to `out` what the node `id` leaves after the event. A modality is taken in place, which
    /// spares most steps any recursion.
    #[inline(always)]
    fn take(&mut self, id: NodeId, slots: &[Term], depth: usize, out: &mut State) -> Limited<()> {
        self.work.spend(1)?;
        let node = &self.script.nodes[id as usize];
        let Node::Modal { action, next, otherwise } = node else {
            return self.take_compound(node, slots, depth + 1, out);
        };
        let scope = &mut Scope::new(slots, action.base);
        let (fit, result) = if !action.bind(scope, self.own, self.act) {
            (Fit::WrongShape, *otherwise)
        } else if !action.allows(scope) {
            (Fit::GuardFails(scope), *otherwise)
        } else {
            (Fit::Matches(scope), *next)
        };
        self.tracer.tries(action, fit, result);
        if result != YES {
            owe(self.script, result, scope, out);
        }
        scope.within_limits()
    }

    fn take_compound(
        &mut self,
        node: &Node,
        slots: &[Term],
        depth: usize,
        out: &mut State,
    ) -> Limited<()> {
        DEPTH.admit(depth)?;
        match node {
            Node::Verdict(false) => out.push(Clause::new()),
            Node::Verdict(true) | Node::Modal { .. } => {}
            Node::And(parts) => {
                parts.iter().try_for_each(|&part| self.take(part, slots, depth, out))?
            }
            Node::Or(parts) => {
                conjoin_any(parts, out, self.work, |&part, out| self.take(part, slots, depth, out))?
            }
            Node::Max(body, name) => {
                self.tracer.unfolds(*name);
                self.take(*body, slots, depth, out)?;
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
            // Filling it in place saves copying it twice.
            out.push(Clause::from_buf([Branch { node, bindings: SmallVec::new() }]));
            let clause = out.last_mut().expect("it has just been pushed");
            let (bindings, mut live) = (&mut clause[0].bindings, script.live[node as usize]);
            while live != 0 {
                let read = (live & 1 == 1).then(|| scope.get(bindings.len()).clone());
                bindings.push(read.unwrap_or(Term::Integer(0)));
                live >>= 1;
            }
        }
    }
}
