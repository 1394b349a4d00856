//! A protocol for one choice of parameters: ranges unrolled, conditions decided, names numbered.
//!
//! Equal nodes from one place in the source are one node. A call stays a node and its body is
//! expanded once for each list of arguments, so recursion is a cycle and not an endless tree.

use super::action::{Fault, Kind};
use super::cast::{Casts, RangeKey};
use super::eval::{self, Bindings, Predicates};
use super::expr::{BinderId, Expr};
use super::family::{self, Family, Indices};
use super::reference::Index;
use super::syntax::File;
use super::view::Viewer;
use crate::interner::Interner;
use crate::source::{MAX_NESTING, SourceError, Span};
use rustc_hash::FxHashMap;
use serde_json::Value;
use std::sync::Arc;

pub type TermId = u32;
pub type RoleId = u32;
pub type ChannelId = u32;
pub type LabelId = u32;
pub type GuardId = u32;
pub type CallId = u32;
pub type EachId = u32;

/// The term that does nothing and may end.
pub const DONE: TermId = 0;
/// How many blocks and calls may open before an action. It bounds every recursion over terms.
const MAX_HEIGHT: u16 = 2 * MAX_NESTING as u16;

/// The messages that one statement allows. That of a `close` has no label and no guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Pattern {
    pub channel: ChannelId,
    /// `None` for `_`.
    pub label: Option<LabelId>,
    pub guard: Option<GuardId>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Done,
    Send(Pattern),
    Sync(Pattern),
    Close(Pattern),
    /// A pattern for each label, with the `close` of the channel if that is written directly after it.
    Stream(Arc<[Pattern]>, Option<Span>),
    /// In a view, a send or a receive on its own.
    Half(Kind, Pattern),
    /// A message, the names that it binds, and the rest of its block, which uses them.
    Bind(TermId, Arc<[(BinderId, Expr)]>, TermId),
    Each(EachId),
    /// A term that may not end before it has acted.
    Acting(TermId),
    /// Chains run to the right and can be a million long: follow the tail with a loop.
    Sequence(TermId, TermId),
    Choice(Arc<[TermId]>),
    /// Two branches or more, none of them `Done`.
    Par(Arc<[TermId]>),
    Repeat(TermId),
    Loop(TermId),
    Call(CallId),
}

/// Any number of conversations.
#[derive(Clone, Debug)]
pub struct Each {
    /// What one conversation runs. With a key, that is any number of rounds.
    pub body: TermId,
    pub key: Option<Keyed>,
}

impl Each {
    /// Whether its keys are the indices of roles, and not parts of messages.
    pub fn is_over_roles(&self) -> bool {
        self.key.as_ref().is_some_and(|key| key.namers.iter().all(|namer| namer.part.is_none()))
    }
}

/// How the conversations of an `each` with a name are told apart.
#[derive(Clone, Debug)]
pub struct Keyed {
    pub name: Arc<str>,
    /// How many named `each`es enclose it.
    pub depth: usize,
    pub namers: Vec<Namer>,
    /// The keys whose conversations a [`Viewer::Member`] runs elsewhere.
    pub except: Vec<i64>,
}

/// Where the actions of one statement have their key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Namer {
    pub channel: ChannelId,
    pub label: Option<LabelId>,
    pub is_close: bool,
    /// The part of the message, or `None` if it is the index of a role.
    pub part: Option<Expr>,
}

/// What the terms are for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The whole protocol, to be run.
    Whole,
    View(Viewer),
    /// The whole protocol for a static check, with two conversations for each `each`, and no names
    /// bound. It has no [`Node::Each`] and no [`Node::Bind`].
    Unrolled,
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
pub struct Terms {
    pub file: Arc<File>,
    pub root: TermId,
    /// Whether the entry is marked `causal`.
    pub causal: bool,
    pub purpose: Purpose,
    pub eaches: Vec<Each>,
    /// The roles that are families, both ways round.
    pub families: FxHashMap<RoleId, Family>,
    pub(super) family_roles: FxHashMap<Family, RoleId>,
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
    /// In a view, the bodies [without jumps](Terms::without_jumps).
    pub(super) unfolded: FxHashMap<CallId, TermId>,
    /// How deep [`Terms::open`] was when it asked for one of those, whose making asks it again.
    pub(super) unfolding: u16,
    pub(super) emptiness: FxHashMap<TermId, bool>,
    pub(super) predicates: Predicates,
    pub(super) openings: Vec<Opening>,
    /// The rounds of the long ranges of a causal protocol, from which their casts are found.
    pub(super) ranges: FxHashMap<RangeKey, Vec<TermId>>,
    /// In a view, those casts and its role's number in them.
    pub(super) casts: Option<(Arc<Casts>, RoleId)>,
    pub(super) index: Index,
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

    /// Whether `channel` can be the one from `from` to `to`, and with which keys.
    pub fn route(&self, channel: ChannelId, from: &str, to: &str) -> Option<Indices> {
        let spelling = |role, name: &str| match self.families.get(&role) {
            Some(family) => family.indices(name),
            None => (*self.roles[role] == *name).then(Indices::new),
        };
        let (sender, receiver) = self.channels[channel];
        let mut indices = spelling(sender, from)?;
        indices.extend(spelling(receiver, to)?);
        family::agree(&indices).then_some(indices)
    }

    /// The roles that can mean `name`: itself, and the families that spell it.
    pub fn spellings(&self, name: &str) -> impl Iterator<Item = RoleId> {
        let families = self.families.iter().filter(|(_, family)| family.indices(name).is_some());
        let itself = self.roles.find(name).filter(|role| !self.families.contains_key(role));
        itself.into_iter().chain(families.map(|(&role, _)| role))
    }

    /// The channels that can be the one from `from` to `to`.
    pub fn channels_between(&self, from: &str, to: &str) -> impl Iterator<Item = ChannelId> {
        let ends = self.spellings(from).flat_map(move |a| self.spellings(to).map(move |b| (a, b)));
        ends.filter_map(|ends| self.channels.find(&ends))
    }

    /// Whether two of its roles may mean the same. A `true` is always safe.
    pub fn has_aliases(&self) -> bool {
        let mut outlines = rustc_hash::FxHashSet::default();
        let spelt = |name: &Arc<str>| self.spellings(name).count() > 1;
        !self.families.is_empty()
            && (!self.families.values().all(|family| outlines.insert(family.outline()))
                || self.roles.iter().any(spelt))
    }

    /// Whether a guard holds. One that uses a key or a lasting name does not.
    pub fn holds(&self, guard: GuardId, value: Option<&Value>) -> Result<bool, Fault> {
        eval::holds(&self.guards[guard], value, &Bindings::EMPTY, &self.predicates)
    }

    /// Whether `term` may end and can never act, such as a call of an empty protocol. The engines
    /// drop such terms, which would otherwise pile up in a recursion. A `false` is always safe.
    pub fn is_empty(&mut self, term: TermId) -> bool {
        self.is_empty_within(term, MAX_NESTING)
    }

    fn is_empty_within(&mut self, term: TermId, depth: usize) -> bool {
        let parts = match self.nodes[term].clone() {
            Node::Done => return true,
            _ if depth == 0 => return false,
            Node::Call(_)
            | Node::Choice(_)
            | Node::Par(_)
            | Node::Sequence(..)
            | Node::Repeat(_)
                if self.emptiness.contains_key(&term) =>
            {
                return self.emptiness[&term];
            }
            Node::Call(call) => match self.written_body(call) {
                Ok(body) => vec![body],
                // The error is raised if the run gets there.
                Err(_) => return false,
            },
            Node::Choice(branches) | Node::Par(branches) => branches.to_vec(),
            Node::Sequence(head, tail) => vec![head, tail],
            Node::Repeat(body) => vec![body],
            _ => return false,
        };
        self.emptiness.insert(term, false);
        let empty = parts.into_iter().all(|part| self.is_empty_within(part, depth - 1));
        self.emptiness.insert(term, empty);
        empty
    }

    /// Whether `term` may end before any action.
    pub fn may_end(&mut self, term: TermId) -> Result<bool, SourceError> {
        match self.openings.get(term as usize) {
            Some(Opening::Known { may_end, .. }) => Ok(*may_end),
            _ => Ok(self.open(term, None, self.unfolding)?.0),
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
            self.openings.resize(self.nodes.len(), Opening::Unseen);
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
            Node::Half(..) | Node::Bind(..) => (false, 0),
            Node::Each(each) => {
                (true, self.open(self.eaches[each as usize].body, within, depth + 1)?.1)
            }
            Node::Acting(inner) => (false, self.open(inner, within, depth + 1)?.1),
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
                let outer = std::mem::replace(&mut self.unfolding, depth + 1);
                let body = self.body(call);
                self.unfolding = outer;
                let opened = body.and_then(|body| self.open(body, Some(call), depth + 1));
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

    pub(super) fn call_error(&self, call: CallId, what: &str) -> SourceError {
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
