//! A protocol for one choice of parameters: ranges unrolled, conditions decided, names numbered.
//!
//! Equal nodes from one place in the source are one node. A call stays a node and its body is
//! expanded once for each list of arguments, so recursion is a cycle and not an endless tree.

use super::action::Kind;
use super::eval::Predicates;
use super::expr::{BinderId, Expr};
use super::family::{self, Family, Indices};
use super::syntax::{Definition, File};
use crate::interner::Interner;
use crate::source::{SourceError, Span};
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
/// On an action, no label or one that the protocol never names.
pub const OTHER_LABEL: LabelId = LabelId::MAX - 1;

/// The messages that one statement allows. That of a `close` has no label and no guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Pattern {
    pub channel: ChannelId,
    /// `None` for `_`.
    pub label: Option<LabelId>,
    pub guard: Option<GuardId>,
    pub span: Span,
}

/// An action that the protocol allows now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Offer {
    pub kind: Kind,
    pub pattern: Pattern,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Done,
    /// A send, and then the receive of that message.
    Message(Offer),
    /// A rendezvous, a `close`, or in a view a send or a receive on its own.
    Action(Offer),
    /// A send for each label, and last the `close` of the channel if that is written directly after it.
    Stream {
        offers: Arc<[Offer]>,
        has_close: bool,
    },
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

impl Node {
    /// The actions that it is itself, but for the receives that its sends owe.
    pub fn offers(&self) -> &[Offer] {
        match self {
            Node::Message(offer) | Node::Action(offer) => std::slice::from_ref(offer),
            Node::Stream { offers, .. } => offers,
            _ => &[],
        }
    }

    /// The terms directly inside it. The bodies of calls and of `each`es are not.
    pub fn parts(&self) -> Vec<TermId> {
        match *self {
            Node::Bind(first, _, rest) | Node::Sequence(first, rest) => vec![first, rest],
            Node::Choice(ref branches) | Node::Par(ref branches) => branches.to_vec(),
            Node::Acting(body) | Node::Repeat(body) | Node::Loop(body) => vec![body],
            _ => Vec::new(),
        }
    }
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

/// Whose actions an expansion keeps.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Viewer {
    /// A role that no family can spell.
    Role(Arc<str>),
    /// Any role that only this family spells. All of them have one view.
    Family(Family),
    /// A role that is written in several ways, as in `w[x] -> w[y]`. The conversations whose keys
    /// are its indices are expanded apart from the rest, in which no family can mean it.
    Member(Arc<str>),
}

/// A range, and the parameters and indices with which it is expanded.
pub(super) type RangeKey = (Span, Vec<Value>);
pub(super) type Casts = FxHashMap<RangeKey, Cast>;

/// Who takes part in each round of a range. See [`cast`](super::cast).
#[derive(Default)]
pub(super) struct Cast {
    pub parts: FxHashMap<RoleId, Vec<usize>>,
    /// The rounds that never end for a role with no part in them, and those that may.
    pub kinds: [Vec<usize>; 2],
}

impl Cast {
    /// The rounds that the view of `role` needs, in order.
    pub fn rounds(&self, role: RoleId) -> Vec<usize> {
        let mut rounds = self.parts.get(&role).cloned().unwrap_or_default();
        let is_foreign = |round: &&usize| rounds.binary_search(round).is_err();
        let others = self.kinds.each_ref().map(|kind| kind.iter().find(is_foreign));
        rounds.extend(others.into_iter().flatten());
        rounds.sort_unstable();
        rounds
    }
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

#[derive(Clone, Default)]
pub struct Terms {
    pub file: Arc<File>,
    pub root: TermId,
    /// Whether the entry is marked `causal`.
    pub causal: bool,
    /// `None` for the whole protocol.
    pub viewer: Option<Viewer>,
    /// Whether they are for a static check, which takes two conversations for each `each` and binds
    /// no names. There is then no [`Node::Each`] and no [`Node::Bind`].
    pub is_unrolled: bool,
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
    /// Actions, and statements of every kind, expanded so far.
    pub(super) actions: usize,
    pub statements: usize,
    /// The bytes of the names, arguments and guards in them.
    pub(super) bytes: usize,
}

impl Terms {
    pub fn entry(&self) -> &Definition {
        &self.file.definitions[self.calls[0].0]
    }

    /// Every action that has been expanded so far.
    pub fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.nodes.iter().flat_map(Node::offers).map(|offer| &offer.pattern)
    }

    pub fn label(&self, label: Option<LabelId>) -> Option<&str> {
        label.map(|label| &*self.labels[label])
    }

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
