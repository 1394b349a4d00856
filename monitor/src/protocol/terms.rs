//! A protocol for one choice of parameters: ranges unrolled, conditions decided, names numbered.
//!
//! Equal nodes from one place in the source are one node. A call stays a node and its body is
//! expanded once for each list of arguments, so recursion is a cycle and not an endless tree.

use super::action::Fault;
use super::eval::{self, Predicates};
use super::expr::Expr;
use super::syntax::File;
use crate::interner::Interner;
use crate::source::{MAX_NESTING, SourceError, Span};
use serde_json::Value;
use std::sync::Arc;

pub(crate) type TermId = u32;
pub(crate) type RoleId = u32;
pub(crate) type ChannelId = u32;
pub(crate) type LabelId = u32;
pub(crate) type GuardId = u32;
pub(crate) type CallId = u32;

/// The term that does nothing and may end.
pub(crate) const DONE: TermId = 0;
/// How many blocks and calls may open before an action. It bounds every recursion over terms.
const MAX_HEIGHT: u16 = 2 * MAX_NESTING as u16;

/// The messages that one statement allows. That of a `close` has no label and no guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Pattern {
    pub channel: ChannelId,
    /// `None` for `_`.
    pub label: Option<LabelId>,
    pub guard: Option<GuardId>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Done,
    Send(Pattern),
    Sync(Pattern),
    Close(Pattern),
    /// With the `close` of its channel, if that is written directly after it.
    Stream(Pattern, Option<Span>),
    /// Chains run to the right and can be a million long: follow the tail with a loop.
    Sequence(TermId, TermId),
    Choice(Arc<[TermId]>),
    /// Two branches or more, none of them `Done`.
    Par(Arc<[TermId]>),
    Repeat(TermId),
    Loop(TermId),
    Call(CallId),
}

/// What is known of the actions with which a term can start.
#[derive(Clone, Copy)]
pub(super) enum Opening {
    Unseen,
    /// On the path being explored, so meeting it again is recursion with no action between.
    Exploring,
    Known {
        may_end: bool,
        height: u16,
    },
}

#[derive(Clone)]
pub(crate) struct Terms {
    pub file: Arc<File>,
    pub root: TermId,
    pub nodes: Interner<Node>,
    pub roles: Interner<Arc<str>>,
    pub channels: Interner<(RoleId, RoleId)>,
    pub labels: Interner<Arc<str>>,
    pub guards: Interner<Arc<Expr>>,
    /// The definition and arguments of each call.
    pub calls: Interner<(usize, Arc<[Value]>)>,
    /// Whether every call has been expanded. If not, the rest are when a run reaches them.
    pub complete: bool,
    pub(super) bodies: Vec<Option<TermId>>,
    pub(super) predicates: Predicates,
    pub(super) openings: Vec<Opening>,
    /// Actions, and statements of every kind, expanded so far.
    pub(super) actions: usize,
    pub(super) statements: usize,
    /// The bytes of the names, arguments and guards in them.
    pub(super) bytes: usize,
}

impl Terms {
    /// The sender and the receiver of a channel.
    pub fn ends(&self, channel: ChannelId) -> (&str, &str) {
        let (from, to) = self.channels[channel];
        (&self.roles[from], &self.roles[to])
    }

    pub fn find_channel(&self, from: &str, to: &str) -> Option<ChannelId> {
        self.channels.find(&(self.roles.find(from)?, self.roles.find(to)?))
    }

    pub fn add_channel(&mut self, from: &str, to: &str) -> ChannelId {
        let ends = (self.roles.add_name(from), self.roles.add_name(to));
        self.channels.add(ends)
    }

    pub fn holds(&self, guard: GuardId, value: Option<&Value>) -> Result<bool, Fault> {
        eval::holds(&self.guards[guard], value, &self.predicates)
    }

    /// Whether `term` may end before any action.
    pub fn may_end(&mut self, term: TermId) -> Result<bool, SourceError> {
        match self.openings.get(term as usize) {
            Some(Opening::Known { may_end, .. }) => Ok(*may_end),
            _ => Ok(self.open(term, None, 0)?.0),
        }
    }

    /// Explores everything that can come first in `term`, inside the call `within`.
    fn open(
        &mut self,
        term: TermId,
        within: Option<CallId>,
        depth: u16,
    ) -> Result<(bool, u16), SourceError> {
        // The links of a sequence whose heads may all end, with each head's height.
        let mut links = Vec::new();
        let mut rest = term;
        let (may_end, mut height) = loop {
            self.openings.resize(self.nodes.all().len(), Opening::Unseen);
            match (self.openings[rest as usize], &self.nodes[rest]) {
                (Opening::Known { may_end, height }, _) => break (may_end, height),
                (_, &Node::Sequence(head, tail)) => {
                    let nested = matches!(self.nodes[head], Node::Sequence(..)) as u16;
                    let (may_end, height) = self.open(head, within, depth + nested)?;
                    links.push((rest, height + nested));
                    if !may_end {
                        break (false, 0);
                    }
                    rest = tail;
                }
                _ => break self.open_block(rest, within, depth)?,
            }
        };
        for (link, head) in links.into_iter().rev() {
            height = height.max(head);
            self.openings[link as usize] = Opening::Known { may_end, height };
        }
        if height > MAX_HEIGHT { Err(self.too_deep(within)) } else { Ok((may_end, height)) }
    }

    fn open_block(
        &mut self,
        term: TermId,
        within: Option<CallId>,
        depth: u16,
    ) -> Result<(bool, u16), SourceError> {
        if depth > MAX_HEIGHT {
            return Err(self.too_deep(within));
        }
        let (may_end, below) = match self.nodes[term].clone() {
            Node::Done | Node::Stream(_, None) => (true, 0),
            Node::Send(_) | Node::Sync(_) | Node::Close(_) | Node::Stream(_, Some(_)) => (false, 0),
            Node::Sequence(..) => unreachable!("`open` follows sequences"),
            Node::Repeat(body) => (true, self.open(body, within, depth + 1)?.1),
            Node::Loop(body) => (false, self.open(body, within, depth + 1)?.1),
            ref node @ (Node::Choice(ref branches) | Node::Par(ref branches)) => {
                let (mut ending, mut below) = (0, 0);
                for &branch in branches.iter() {
                    let (may_end, height) = self.open(branch, within, depth + 1)?;
                    (ending, below) = (ending + may_end as usize, below.max(height));
                }
                (
                    if matches!(node, Node::Par(_)) {
                        ending == branches.len()
                    } else {
                        ending > 0
                    },
                    below,
                )
            }
            Node::Call(call) => {
                if let Opening::Exploring = self.openings[term as usize] {
                    return Err(
                        self.call_error(call, "reaches itself again with no action between")
                    );
                }
                self.openings[term as usize] = Opening::Exploring;
                let opened =
                    self.body(call).and_then(|body| self.open(body, Some(call), depth + 1));
                self.openings[term as usize] = Opening::Unseen;
                opened?
            }
        };
        self.openings[term as usize] = Opening::Known { may_end, height: below + 1 };
        Ok((may_end, below + 1))
    }

    fn too_deep(&self, within: Option<CallId>) -> SourceError {
        let what = format!(
            "opens more than the limit of {MAX_HEIGHT} blocks and calls with no action between"
        );
        self.call_error(within.unwrap_or(0), &what)
    }

    fn call_error(&self, call: CallId, what: &str) -> SourceError {
        let (definition, args) = &self.calls[call];
        let definition = &self.file.definitions[*definition];
        let args: Vec<_> = args
            .iter()
            .map(|arg| arg.as_str().map_or_else(|| arg.to_string(), Into::into))
            .collect();
        self.file
            .source
            .error(definition.span, format!("`{}({})` {what}", definition.name, args.join(", ")))
    }
}
