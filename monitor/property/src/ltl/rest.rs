//! When a value of a `forall` variable can be forgotten.
//!
//! A copy of `G f` never ends, but between two jobs it owes exactly what a new copy would. It is then
//! *at rest*. If it stays so whatever happens to the atoms without the variable, nothing can tell it
//! from the copy that the value's next event would start. Any change to a fact that has the value
//! starts that copy, so the facts that hold now need not be false, only harmless.

use super::rule::{FALSE, Node, NodeId, Place, Rule, TRUE};
use crate::clauses::Clause;

/// The parts of a formula that is a conjunction of `G`s and `R`s. Only such a copy comes to rest.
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
        Some(Rest(parts))
    }

    pub fn is(&self, remainder: &[Clause<NodeId>]) -> bool {
        remainder.iter().map(|clause| &clause[..]).eq(self.0.chunks(1))
    }

    /// Whether no copy can ever be satisfied.
    pub fn is_endless(&self, rule: &Rule) -> bool {
        self.0.iter().any(|&id| matches!(rule.nodes[id as usize], Node::Release(FALSE, _)))
    }

    /// Whether copies at rest stay so, while of the atoms with `variable` only those in `held` are
    /// true in any of them.
    pub fn lasts(&self, rule: &Rule, variable: usize, held: &[u32]) -> bool {
        let own = Place::Variable(variable);
        let is_other = |place: &Place| matches!(place, Place::Variable(_)) && *place != own;
        let atom = |index: u32| {
            let places = &rule.atoms[index as usize].places;
            match (places.contains(&own), held.contains(&index)) {
                (true, false) => Some(false),
                (true, true) if !places.iter().any(is_other) => Some(true),
                _ => None,
            }
        };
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
