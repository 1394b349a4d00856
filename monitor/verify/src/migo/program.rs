//! A MiGo file as a graph of statements, which is what every later stage works on.
//!
//! Invariant: within a def, a node comes after every node that can follow it, so one pass in index
//! order sees each continuation first.

use crate::source::{Source, Span};
use crate::threads::LockOp;
use std::ops::Range;
use std::sync::Arc;

/// An index into [`Program::nodes`].
pub(super) type NodeId = u32;
/// A channel's name within one def: the parameters in order, then each `let`.
pub(super) type Name = u32;

/// The end of every def.
pub(super) const RETURN: NodeId = 0;

#[derive(Clone, Debug)]
pub(super) struct Program {
    pub source: Source,
    /// The first is the program itself.
    pub defs: Vec<Def>,
    pub nodes: Vec<Node>,
    /// Whether it has a `read` or a `write`.
    pub uses_memory: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Def {
    pub name: String,
    pub parameters: Vec<Span>,
    pub entry: NodeId,
    pub nodes: Range<NodeId>,
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub op: Op,
    pub next: NodeId,
    pub span: Span,
    /// The names that this statement or a later one uses, in order. A thread holds only these, so
    /// a channel is forgotten as soon as it is no longer needed.
    pub needs: Arc<[Name]>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Op {
    Send(Name),
    Recv(Name),
    Close(Name),
    Lock(Name, LockOp),
    Tau,
    /// Locks and memory are named and passed as channels are.
    Let {
        name: Name,
        kind: Kind,
        capacity: u32,
        written: Span,
    },
    /// The node before it is the same call in last place, which is where the new thread starts.
    Spawn(Call),
    Call(Call),
    /// The first node of each case of a `select`. An `if` is a `select` of two `tau` cases.
    Select(Vec<NodeId>),
    Return,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Channel,
    Mutex,
    RwMutex,
    Memory,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Call {
    pub def: usize,
    pub arguments: Vec<Name>,
}

impl Program {
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    pub fn text(&self, span: Span) -> &str {
        &self.source.text()[span.range()]
    }

    /// The actions on offer from a thread that stands at `id`.
    pub fn offers<'a>(&'a self, id: &'a NodeId) -> &'a [NodeId] {
        match &self.node(*id).op {
            Op::Select(cases) => cases,
            _ => std::slice::from_ref(id),
        }
    }
}

impl Node {
    /// The nodes of the same def that can come directly after this one.
    pub fn successors(&self) -> &[NodeId] {
        match &self.op {
            Op::Select(cases) => cases,
            Op::Return => &[],
            _ => std::slice::from_ref(&self.next),
        }
    }

    /// Where `name` is among [`Node::needs`].
    pub fn slot(&self, name: Name) -> usize {
        self.needs.binary_search(&name).expect("a node needs every name used from it onwards")
    }
}

impl Op {
    /// The channel or lock that this statement acts on.
    pub fn subject(&self) -> Option<Name> {
        match *self {
            Op::Send(name) | Op::Recv(name) | Op::Close(name) | Op::Lock(name, _) => Some(name),
            _ => None,
        }
    }

    pub fn call(&self) -> Option<&Call> {
        match self {
            Op::Spawn(call) | Op::Call(call) => Some(call),
            _ => None,
        }
    }
}
