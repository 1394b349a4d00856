//! One named formula, in negation normal form.
//!
//! Invariants: equal subformulas have one id; `And` and `Or` have two or more parts, none of them a
//! constant; nothing else is simplified, because that would bring a verdict forward.

use crate::name::Name;
use crate::source::{Source, Span};
use smallvec::{SmallVec, smallvec};

pub(super) type NodeId = u32;
pub(super) const FALSE: NodeId = 0;
pub(super) const TRUE: NodeId = 1;

/// Stands for the value of a variable that a copy does not bind. It is the name of no text.
pub(super) const UNBOUND: Name = Name::Short(1, std::num::NonZeroU64::MIN);

/// The variables that have one of `values`, each with its value.
pub(super) fn bound(values: &[Name]) -> impl Iterator<Item = (usize, &Name)> {
    values.iter().enumerate().filter(|(_, value)| **value != UNBOUND)
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Constant(bool),
    Atom {
        atom: u32,
        holds: bool,
    },
    And(Vec<NodeId>),
    Or(Vec<NodeId>),
    Next(NodeId),
    /// `F f` is `true U f`.
    Until(NodeId, NodeId),
    /// `G f` is `false R f`.
    Release(NodeId, NodeId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Any,
    Value(Name),
    Variable(usize),
}

impl Place {
    /// What stands here in the copy with these `values`, or `None` for anything.
    pub fn value<'a>(&'a self, values: &'a [Name]) -> Option<&'a Name> {
        match self {
            Place::Any => None,
            Place::Value(value) => Some(value),
            Place::Variable(variable) => values.get(*variable),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Atom {
    pub name: Name,
    pub places: Vec<Place>,
}

/// An atom without variables. A message with no label has `None` there.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Fact {
    pub name: Name,
    pub args: Vec<Option<Name>>,
}

impl Atom {
    /// The values that the formula's `variables` need for `fact` to make this atom true, if any do.
    pub fn bind(&self, fact: &Fact, variables: usize) -> Option<SmallVec<[Name; 4]>> {
        if self.name != fact.name || self.places.len() != fact.args.len() {
            return None;
        }
        let mut values: SmallVec<_> = smallvec![UNBOUND; variables];
        for (place, arg) in self.places.iter().zip(&fact.args) {
            match (place, arg) {
                (Place::Any, _) => {}
                (Place::Value(value), Some(arg)) if value == arg => {}
                (&Place::Variable(at), Some(arg))
                    if values[at] == UNBOUND || values[at] == *arg =>
                {
                    values[at] = arg.clone();
                }
                _ => return None,
            }
        }
        Some(values)
    }
}

#[derive(Debug, Default)]
pub(super) struct Rule {
    pub name: String,
    pub source: Source,
    pub span: Span,
    pub variables: Vec<String>,
    /// The `where` clause: pairs that must differ.
    pub distinct: Vec<(Place, Place)>,
    pub atoms: Vec<Atom>,
    pub nodes: Vec<Node>,
    pub root: NodeId,
}

impl Rule {
    /// For each node, whether it is met if it is still owed at the end of the run.
    pub fn met_at_end(&self) -> Vec<bool> {
        let mut met: Vec<bool> = Vec::with_capacity(self.nodes.len());
        // A node's parts come before it.
        for node in &self.nodes {
            met.push(match node {
                Node::Constant(value) => *value,
                Node::And(parts) => parts.iter().all(|&part| met[part as usize]),
                Node::Or(parts) => parts.iter().any(|&part| met[part as usize]),
                Node::Release(..) => true,
                Node::Atom { .. } | Node::Next(_) | Node::Until(..) => false,
            });
        }
        met
    }
}
