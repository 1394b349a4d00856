//! One named formula, in negation normal form.
//!
//! Invariants: equal subformulas have one id; `And` and `Or` have two or more parts, none of them a
//! constant; nothing else is simplified, because that would bring a verdict forward.

use super::facts::Fact;
use crate::name::Name;
use crate::source::{Source, Span};

pub(super) type NodeId = u32;
pub(super) const FALSE: NodeId = 0;
pub(super) const TRUE: NodeId = 1;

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

impl Atom {
    /// Whether `fact` makes this atom true in the copy with these `values`.
    pub fn matches(&self, fact: &Fact, values: &[Name]) -> bool {
        let fits = |(place, arg): (&Place, &Option<Name>)| {
            *place == Place::Any || (arg.is_some() && place.value(values) == arg.as_ref())
        };
        self.has_shape_of(fact) && self.places.iter().zip(&fact.args).all(fits)
    }

    /// The values that the variables need for `fact` to make this atom true, if any do.
    pub fn bind<'f>(&self, fact: &'f Fact) -> Option<Vec<(usize, &'f Name)>> {
        if !self.has_shape_of(fact) {
            return None;
        }
        let mut bound: Vec<(usize, &Name)> = Vec::new();
        for (place, arg) in self.places.iter().zip(&fact.args) {
            match (place, arg) {
                (Place::Any, _) => {}
                (Place::Value(value), Some(arg)) if value == arg => {}
                (Place::Variable(variable), Some(arg)) => {
                    match bound.iter().find(|(known, _)| known == variable) {
                        Some((_, earlier)) if *earlier != arg => return None,
                        Some(_) => {}
                        None => bound.push((*variable, arg)),
                    }
                }
                _ => return None,
            }
        }
        Some(bound)
    }

    fn has_shape_of(&self, fact: &Fact) -> bool {
        self.name == fact.name && self.places.len() == fact.args.len()
    }
}

#[derive(Debug)]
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
    /// Whether an obligation that is still open at the end of the run is met.
    pub fn holds_at_end(&self, node: NodeId) -> bool {
        match &self.nodes[node as usize] {
            Node::Constant(value) => *value,
            Node::And(parts) => parts.iter().all(|&part| self.holds_at_end(part)),
            Node::Or(parts) => parts.iter().any(|&part| self.holds_at_end(part)),
            Node::Release(..) => true,
            Node::Atom { .. } | Node::Next(_) | Node::Until(..) => false,
        }
    }
}
