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
        let atom =
            |index: u32| rule.atoms[index as usize].places.iter().any(is_own).then_some(false);
        // What each node leaves after one event, if that is `true` or `false` whatever else holds.
        // A node's parts come before it.
        let mut known: Vec<Option<bool>> = Vec::with_capacity(rule.nodes.len());
        for node in &rule.nodes {
            let of = |id: &NodeId| known[*id as usize];
            known.push(match node {
                Node::Constant(value) => Some(*value),
                Node::Atom { atom: index, holds } => atom(*index).map(|value| value == *holds),
                Node::And(parts) => join(false, parts.iter().map(of)),
                Node::Or(parts) => join(true, parts.iter().map(of)),
                Node::Next(next) => [FALSE, TRUE].contains(next).then_some(*next == TRUE),
                Node::Until(f, g) => join(true, [of(g), join(false, [of(f), None])]),
                Node::Release(f, g) => join(false, [of(g), join(true, [of(f), None])]),
            });
        }
        self.0.iter().all(|&id| match rule.nodes[id as usize] {
            Node::Release(f, g) => {
                known[f as usize] == Some(false) && known[g as usize] == Some(true)
            }
            _ => false,
        })
    }
}

/// Kleene's *or* if `decisive` is true, and otherwise his *and*.
fn join(decisive: bool, parts: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(!decisive);
    for part in parts {
        match part {
            Some(value) if value == decisive => return part,
            Some(_) => {}
            None => result = None,
        }
    }
    result
}
