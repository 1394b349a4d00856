//! A search of a protocol's states, and what each of them allows.
//!
//! A send or a close on a closed channel is followed like any other action, so that one fault does
//! not make all that comes after it look dead.

use super::Linter;
use super::symbols::{Alphabet, Symbol};
use crate::interner::Interner;
use crate::protocol::action::{Fault, Kind};
use crate::protocol::terms::{ChannelId, Offer, Pattern, RoleId, Terms};
use crate::search::{self, Budget, Options, Search};
use crate::source::Span;
use rustc_hash::{FxHashMap, FxHashSet};
use std::hash::Hash;
use std::time::Duration;

/// The work allowed for each state that the limit on states allows.
const STEPS_PER_STATE: usize = 200;

#[derive(Default)]
pub(super) struct Vertex {
    /// What the protocol allows here, by kind and channel. Empty until it is expanded.
    pub offers: Box<[Offer]>,
    pub may_end: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub target: usize,
    pub symbol: u32,
    /// One of the statements that allow it.
    pub pattern: Pattern,
}

pub(super) type Edge = search::Edge<Step>;

/// A protocol's state, together with its channels.
pub(super) trait State: Eq + Hash {
    /// In order.
    fn closed(&self) -> &[ChannelId];
    /// What keeping it costs, roughly.
    fn bytes(&self) -> usize;
}

pub(super) struct Graph<S> {
    pub terms: Terms,
    pub capacity: usize,
    pub alphabet: Alphabet,
    pub symbols: Interner<Symbol>,
    pub vertices: Vec<Vertex>,
    pub search: Search<S, Step>,
    /// For each statement that can act, the first state in which it does.
    pub acts: FxHashMap<Span, usize>,
    /// Whether some interleavings were left out.
    pub is_reduced: bool,
    /// Whether some action can be read in two ways.
    pub is_ambiguous: bool,
    /// The queues whose oldest message is at some time not allowed yet: each by its receiver, and by
    /// its sender unless it is a mailbox.
    pub waiting: FxHashSet<(RoleId, Option<RoleId>)>,
}

impl Vertex {
    /// The offers of one kind on one channel.
    pub fn offers_like(&self, kind: Kind, channel: ChannelId) -> &[Offer] {
        let start = self.offers.partition_point(|offer| sort(offer) < (kind, channel));
        &self.offers[start..self.offers.partition_point(|offer| sort(offer) <= (kind, channel))]
    }
}

/// An action without its message.
pub(super) type Sort = (Kind, ChannelId);

/// What offers are grouped by. It agrees with their own order.
pub(super) fn sort(offer: &Offer) -> Sort {
    (offer.kind, offer.pattern.channel)
}

/// Whether one action may fit both.
pub(super) fn may_overlap(one: &Offer, other: &Offer) -> bool {
    let labels = one.pattern.label.zip(other.pattern.label);
    (one.kind, one.pattern.channel) == (other.kind, other.pattern.channel)
        && labels.is_none_or(|(one, other)| one == other)
}

/// The roles that must be ready for an action to take effect.
pub(super) fn actors(terms: &Terms, (kind, channel): Sort) -> [RoleId; 2] {
    let (from, to) = terms.channels[channel];
    match kind {
        Kind::Send | Kind::Close => [from, from],
        Kind::Recv => [to, to],
        Kind::Sync => [from, to],
    }
}

/// Whether a role that does `own` also acts in `other`.
pub(super) fn takes_part(terms: &Terms, own: Sort, other: Sort) -> bool {
    actors(terms, own).iter().any(|role| actors(terms, other).contains(role))
}

/// Whether a role that does `own` can wait for `other`.
pub(super) fn notices(terms: &Terms, own: Sort, other @ (kind, channel): Sort) -> bool {
    let (_, receiver) = terms.channels[channel];
    takes_part(terms, own, other) || kind == Kind::Close && actors(terms, own).contains(&receiver)
}

/// The messages in flight, and the channels that are closed.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Channels<M> {
    /// In order of channel, then oldest first.
    pub in_flight: Vec<(ChannelId, M)>,
    /// In order.
    pub closed: Vec<ChannelId>,
}

impl<M: Clone + PartialEq> Channels<M> {
    pub const NEW: Channels<M> = Channels { in_flight: Vec::new(), closed: Vec::new() };

    pub fn queue(&self, channel: ChannelId) -> &[(ChannelId, M)] {
        let start = self.in_flight.partition_point(|(on, _)| *on < channel);
        &self.in_flight[start..self.in_flight.partition_point(|(on, _)| *on <= channel)]
    }

    /// Whether the two newest messages on `channel` both equal `message`.
    pub fn has_two(&self, channel: ChannelId, message: &M) -> bool {
        let newest = self.queue(channel).last_chunk::<2>();
        newest.is_some_and(|newest| newest.iter().all(|(_, other)| other == message))
    }

    /// `message` counts only for a send.
    pub fn after(&self, (kind, channel): Sort, message: &M) -> Channels<M> {
        let Channels { mut in_flight, mut closed } = self.clone();
        let start = in_flight.partition_point(|(on, _)| *on < channel);
        match (kind, closed.binary_search(&channel)) {
            (Kind::Send, _) => {
                in_flight.insert(start + self.queue(channel).len(), (channel, message.clone()))
            }
            (Kind::Recv, _) => drop(in_flight.remove(start)),
            (Kind::Close, Err(at)) => closed.insert(at, channel),
            (Kind::Close | Kind::Sync, _) => {}
        }
        Channels { in_flight, closed }
    }

    pub fn only(&self, wanted: impl Fn(ChannelId) -> bool) -> Channels<M> {
        let in_flight = self.in_flight.iter().filter(|(on, _)| wanted(*on)).cloned().collect();
        let closed = self.closed.iter().copied().filter(|&channel| wanted(channel)).collect();
        Channels { in_flight, closed }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.in_flight.capacity() * size_of::<(ChannelId, M)>()
            + self.closed.capacity() * size_of::<ChannelId>()
    }
}

impl<S: State> Graph<S> {
    pub fn new(terms: Terms, linter: &Linter) -> Self {
        // With no time limit, the same protocol always gets the same verdict.
        let options = Options::new().max_states(linter.max_states).timeout(Duration::MAX);
        let steps = linter.max_states.max(1000).saturating_mul(STEPS_PER_STATE);
        Graph {
            alphabet: Alphabet::new(Budget::with_steps(options, steps)),
            terms,
            capacity: linter.capacity,
            symbols: Interner::default(),
            vertices: Vec::new(),
            search: Search::new(),
            acts: FxHashMap::default(),
            is_reduced: false,
            is_ambiguous: false,
            waiting: FxHashSet::default(),
        }
    }

    /// The number of `state`, which is added if it is new.
    pub fn number(&mut self, state: S) -> Result<usize, Fault> {
        let bytes = |state: &S| size_of::<Vertex>() + state.bytes();
        let (number, _) = self.search.number(state, bytes, &mut self.alphabet.budget)?;
        self.vertices.resize_with(self.search.len(), Vertex::default);
        Ok(number)
    }

    pub fn describe(
        &mut self,
        state: usize,
        offers: Vec<Offer>,
        may_end: bool,
    ) -> Result<(), Fault> {
        self.alphabet.budget.store(size_of_val(&*offers))?;
        self.vertices[state] = Vertex { offers: offers.into(), may_end };
        Ok(())
    }

    /// Adds an edge for an action that the statements `by` allow.
    pub fn connect(
        &mut self,
        source: usize,
        symbol: Symbol,
        by: &[Pattern],
        target: S,
    ) -> Result<(), Fault> {
        let target = self.number(target)?;
        for pattern in by {
            self.acts.entry(pattern.span).or_insert(source);
        }
        let action = Step { target, symbol: self.symbols.add(symbol), pattern: by[0] };
        Ok(self.search.connect(source, action, target, &mut self.alphabet.budget)?)
    }

    pub fn is_closed(&self, state: usize, channel: ChannelId) -> bool {
        self.search[state].closed().binary_search(&channel).is_ok()
    }

    pub fn sort_of(&self, edge: &Edge) -> Sort {
        (self.symbols[edge.symbol].kind, edge.pattern.channel)
    }
}
