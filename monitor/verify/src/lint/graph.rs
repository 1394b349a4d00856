//! The states that a search found, and the actions between them.
//!
//! Invariant: states are numbered in order of distance from the start, so the first one with a
//! fault has a shortest run, unless the graph is reduced. A send or a close on a closed channel is
//! followed like any other action, so that one fault does not make all that comes after it look dead.

use super::budget::Budget;
use super::letters::{Alphabet, Letter};
use super::{Linter, names};
use crate::interner::Interner;
use crate::protocol::action::{Fault, Kind, Offer};
use crate::protocol::terms::{ChannelId, Pattern, RoleId, Terms};
use crate::source::Span;
use rustc_hash::FxHashMap;

pub(super) struct Vertex {
    /// The edge by which it was first reached.
    origin: Option<usize>,
    /// In order.
    closed: Box<[ChannelId]>,
    /// What the protocol allows here, by kind and channel. Empty until it is expanded.
    pub offers: Box<[Offer]>,
    pub may_end: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub source: usize,
    pub target: usize,
    pub letter: u32,
    /// One of the statements that allow it.
    pub pattern: Pattern,
}

pub(super) struct Graph {
    pub terms: Terms,
    pub capacity: usize,
    pub alphabet: Alphabet,
    pub letters: Interner<Letter>,
    pub vertices: Vec<Vertex>,
    pub edges: Vec<Edge>,
    /// How many of the vertices have their offers and edges.
    pub expanded: usize,
    /// For each statement that can act, the first state in which it does.
    pub acts: FxHashMap<Span, usize>,
    /// Whether some interleavings were left out.
    pub is_reduced: bool,
}

impl Vertex {
    pub fn is_closed(&self, channel: ChannelId) -> bool {
        self.closed.binary_search(&channel).is_ok()
    }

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

impl Graph {
    pub fn new(terms: Terms, linter: &Linter) -> Graph {
        Graph {
            alphabet: Alphabet::new(Budget::new(linter.max_states), names::keyed_guards(&terms)),
            terms,
            capacity: linter.capacity,
            letters: Interner::default(),
            vertices: Vec::new(),
            edges: Vec::new(),
            expanded: 0,
            acts: FxHashMap::default(),
            is_reduced: false,
        }
    }

    /// Adds a state, which the next edge will lead to unless it is the first. The search keeps
    /// `bytes` for it beside its channels.
    pub fn add<M>(&mut self, channels: &Channels<M>, bytes: usize) -> Result<usize, Fault>
    where
        M: Clone + PartialEq,
    {
        let number = self.vertices.len();
        self.alphabet.budget.admit(number + 1)?;
        // A vector or a table may be twice as long as what it holds.
        let own = 2 * size_of::<Vertex>() + 96 + size_of_val(&*channels.closed);
        self.alphabet.budget.store(own + channels.bytes() + bytes)?;
        self.vertices.push(Vertex {
            origin: (number > 0).then_some(self.edges.len()),
            closed: channels.closed.as_slice().into(),
            offers: Box::default(),
            may_end: false,
        });
        Ok(number)
    }

    pub fn describe(
        &mut self,
        state: usize,
        offers: Vec<Offer>,
        may_end: bool,
    ) -> Result<(), Fault> {
        self.alphabet.budget.store(size_of_val(&*offers))?;
        let vertex = &mut self.vertices[state];
        (vertex.offers, vertex.may_end) = (offers.into(), may_end);
        Ok(())
    }

    /// Adds an edge for an action that the statements `by` allow.
    pub fn connect(
        &mut self,
        (source, target): (usize, usize),
        letter: Letter,
        by: &[Pattern],
    ) -> Result<(), Fault> {
        for pattern in by {
            self.acts.entry(pattern.span).or_insert(source);
        }
        self.edges.push(Edge { source, target, letter: self.letters.add(letter), pattern: by[0] });
        self.alphabet.budget.store(2 * size_of::<Edge>())
    }

    pub fn sort_of(&self, edge: &Edge) -> Sort {
        (self.letters[edge.letter].kind, edge.pattern.channel)
    }

    /// The edge by which `state` was first reached.
    pub fn origin(&self, state: usize) -> Option<Edge> {
        self.vertices[state].origin.map(|edge| self.edges[edge])
    }

    /// The edges of a shortest run to `state`.
    pub fn run_to(&self, state: usize) -> Vec<Edge> {
        let mut run: Vec<Edge> =
            std::iter::successors(self.origin(state), |edge| self.origin(edge.source)).collect();
        run.reverse();
        run
    }

    /// The edges into each state.
    pub fn incoming(&self) -> Vec<Vec<&Edge>> {
        let mut incoming = vec![Vec::new(); self.vertices.len()];
        self.edges.iter().for_each(|edge| incoming[edge.target].push(edge));
        incoming
    }
}
