//! Formulas for which it does not matter when a copy starts.
//!
//! A copy of `G f` never ends, but between two jobs it owes exactly what a new copy would. It is then
//! *at rest*. If it stays so whatever happens to the atoms without variables, nothing can tell it
//! from a copy that starts later.

use super::rule::{FALSE, Node, NodeId, Place, Rule, TRUE};
use crate::clauses::Clause;

/// The parts of such a formula, which is a conjunction of `G`s and `R`s.
#[derive(Clone, Debug)]
pub(super) struct Rest(Vec<NodeId>);

impl Rest {
    pub fn of(rule: &Rule) -> Option<Rest> {
        let (mut parts, mut open) = (Vec::new(), vec![rule.root]);
        while let Some(id) = open.pop() {
            match &rule.nodes[id as usize] {
                Node::And(inner) => open.extend(inner),
                Node::Release(..) => parts.push(id),
                _ => return None,
            }
        }
        parts.sort_unstable();
        parts.dedup();
        Some(Rest(parts)).filter(|rest| rest.lasts(rule, u32::MAX))
    }

    pub fn is(&self, remainder: &[Clause<NodeId>]) -> bool {
        remainder.iter().map(|clause| &clause[..]).eq(self.0.chunks(1))
    }

    /// Whether no copy can ever be satisfied.
    pub fn is_endless(&self, rule: &Rule) -> bool {
        self.0.iter().any(|&id| matches!(rule.nodes[id as usize], Node::Release(FALSE, _)))
    }

    /// Whether a copy at rest stays so while every atom with one of these `variables` is false.
    pub fn lasts(&self, rule: &Rule, variables: u32) -> bool {
        let is_own =
            |place: &Place| matches!(place, Place::Variable(at) if variables >> at & 1 == 1);
        let is_false = |atom: u32| rule.atoms[atom as usize].places.iter().any(is_own);
        let truth = |value| if value { Truth::True } else { Truth::False };
        // What each node leaves after one event. A node's parts come before it.
        let mut known: Vec<Truth> = Vec::with_capacity(rule.nodes.len());
        for node in &rule.nodes {
            let of = |id: &NodeId| known[*id as usize];
            known.push(match node {
                Node::Constant(value) => truth(*value),
                Node::Atom { atom, holds } if is_false(*atom) => truth(!holds),
                Node::And(parts) => parts.iter().map(of).fold(Truth::True, Truth::min),
                Node::Or(parts) => parts.iter().map(of).fold(Truth::False, Truth::max),
                Node::Next(next) if [FALSE, TRUE].contains(next) => of(next),
                Node::Atom { .. } | Node::Next(_) => Truth::Open,
                Node::Until(f, g) => of(g).max(of(f).min(Truth::Open)),
                Node::Release(f, g) => of(g).min(of(f).max(Truth::Open)),
            });
        }
        let stays =
            |f, g| [f, g].map(|it: NodeId| known[it as usize]) == [Truth::False, Truth::True];
        self.0
            .iter()
            .all(|&id| matches!(rule.nodes[id as usize], Node::Release(f, g) if stays(f, g)))
    }
}

/// Kleene's values, in the order that makes *and* the minimum and *or* the maximum.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Truth {
    False,
    Open,
    True,
}
