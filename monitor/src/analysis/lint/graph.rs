//! Every state of a protocol together with its channels, found by the reference engine's rewriting.
//!
//! Invariant: states are numbered in order of distance from the start, so the first one with a
//! fault has a shortest run, unless the graph [is reduced](super::independence). A send or a close
//! on a closed channel is followed like any other action, so that one fault does not make all that
//! comes after it look dead.

use super::budget::Budget;
use super::independence::{Plan, Reduction};
use super::letters::{Alphabet, Letter, matches};
use crate::interner::Interner;
use crate::protocol::action::{Fault, Kind, Offer};
use crate::protocol::reference::rewrite::{self, Rewrite, Sent, State, Todo};
use crate::protocol::terms::{ChannelId, Node, Pattern, Terms};
use crate::source::Span;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;
use std::sync::Arc;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Situation {
    /// Every state of the protocol that fits the run so far, in a fixed order.
    pub alive: Vec<State>,
    /// In order of channel, then oldest first.
    in_flight: Vec<(ChannelId, Arc<Sent>)>,
    /// In order.
    closed: Vec<ChannelId>,
}

pub(super) struct Vertex {
    situation: Rc<Situation>,
    /// The edge by which it was first reached.
    origin: Option<usize>,
    /// What the protocol allows here, by kind and channel. Empty until it is expanded.
    pub offers: Vec<Offer>,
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
    pub alphabet: Alphabet,
    pub letters: Interner<Letter>,
    pub vertices: Vec<Vertex>,
    /// In order of source.
    pub edges: Vec<Edge>,
    /// How many of the vertices have their offers and edges.
    pub expanded: usize,
    /// For each statement that can act, the first state in which it does.
    pub acts: FxHashMap<Span, usize>,
    numbers: FxHashMap<Rc<Situation>, usize>,
    streams: FxHashSet<Pattern>,
    /// The most branches of one `par`. An action in it copies them all.
    widest: usize,
    capacity: usize,
    reduction: Option<Reduction>,
    /// Whether some interleavings were left out.
    pub is_reduced: bool,
}

impl Vertex {
    fn queue(&self, channel: ChannelId) -> &[(ChannelId, Arc<Sent>)] {
        let all = &self.situation.in_flight;
        let start = all.partition_point(|(on, _)| *on < channel);
        &all[start..all.partition_point(|(on, _)| *on <= channel)]
    }

    pub fn is_closed(&self, channel: ChannelId) -> bool {
        self.situation.closed.binary_search(&channel).is_ok()
    }

    /// The offers of one kind on one channel.
    pub fn offers_like(&self, kind: Kind, channel: ChannelId) -> &[Offer] {
        let start = self.offers.partition_point(|offer| sort(offer) < (kind, channel));
        &self.offers[start..self.offers.partition_point(|offer| sort(offer) <= (kind, channel))]
    }
}

/// What offers are grouped by. It agrees with their own order.
fn sort(offer: &Offer) -> (Kind, ChannelId) {
    (offer.kind, offer.pattern.channel)
}

impl Graph {
    /// `reduce` allows it to leave out interleavings that show no new fault.
    pub fn new(terms: Terms, capacity: usize, max_states: usize, reduce: bool) -> Graph {
        let streams = terms.nodes.all().iter().filter_map(|node| match node {
            Node::Stream(pattern, _) => Some(pattern.to_vec()),
            _ => None,
        });
        let widths = terms.nodes.all().iter().map(|node| match node {
            Node::Par(branches) => branches.len(),
            _ => 1,
        });
        let widest = widths.max().unwrap_or(1);
        Graph {
            streams: streams.flatten().collect(),
            widest,
            // Two branches are cheap to search whole, and a footprint needs every call expanded.
            reduction: (reduce && widest > 2 && terms.complete).then(Reduction::default),
            is_reduced: false,
            terms,
            alphabet: Alphabet::new(Budget::new(max_states)),
            letters: Interner::default(),
            vertices: Vec::new(),
            edges: Vec::new(),
            expanded: 0,
            acts: FxHashMap::default(),
            numbers: FxHashMap::default(),
            capacity,
        }
    }

    /// Finds every state. After an error, what was found so far is still true.
    pub fn explore(&mut self) -> Result<(), Fault> {
        let alive = vec![rewrite::initial(&self.terms)];
        self.number(Situation { alive, in_flight: Vec::new(), closed: Vec::new() }, None)?;
        while self.expanded < self.vertices.len() {
            let situation = &self.vertices[self.expanded].situation;
            let plan = match &mut self.reduction {
                Some(it) => it.plan(situation, &mut self.terms, &mut self.alphabet.budget)?,
                None => Plan::default(),
            };
            if plan.is_unsound {
                return self.explore_unreduced();
            }
            self.expand(self.expanded, &plan)?;
            self.expanded += 1;
        }
        Ok(())
    }

    fn explore_unreduced(&mut self) -> Result<(), Fault> {
        (self.reduction, self.is_reduced, self.expanded) = (None, false, 0);
        self.vertices.clear();
        self.edges.clear();
        self.acts.clear();
        self.numbers.clear();
        self.alphabet.budget.renew();
        self.explore()
    }

    /// Whether a full channel holds an action back in `state`.
    pub fn is_blocked(&self, state: usize, kind: Kind, channel: ChannelId) -> bool {
        kind == Kind::Send && self.vertices[state].queue(channel).len() >= self.capacity
    }

    /// The edges of a shortest run to `state`.
    pub fn run_to(&self, state: usize) -> Vec<Edge> {
        let into = |state: usize| self.vertices[state].origin.map(|edge| self.edges[edge]);
        let mut run: Vec<Edge> =
            std::iter::successors(into(state), |edge| into(edge.source)).collect();
        run.reverse();
        run
    }

    fn expand(&mut self, source: usize, plan: &Plan) -> Result<(), Fault> {
        let situation = Rc::clone(&self.vertices[source].situation);
        let mut offers = Vec::new();
        // What follows a send depends on the message, so sends are taken later, a message at a time.
        let others = self.rewrite(source, Arc::default(), |_, offer| {
            offers.push(offer);
            offer.kind != Kind::Send && plan.follows(&offer)
        })?;
        offers.sort();
        offers.dedup();
        offers.shrink_to_fit();
        self.alphabet.budget.store(size_of_val(&*offers))?;
        let followed: Vec<Offer> = offers.iter().copied().filter(|it| plan.follows(it)).collect();
        self.is_reduced |= followed.len() < offers.len();
        // Keyed by label and sample, not by message: an assumed value and no value make one message.
        let (mut latest, mut sends) = (None, Vec::new());
        for group in followed.chunk_by(|a, b| sort(a) == sort(b)) {
            let (kind, channel) = sort(&group[0]);
            if self.is_blocked(source, kind, channel) {
                continue;
            }
            for letter in self.alphabet.letters(&self.terms, group)? {
                let message = (kind == Kind::Send).then(|| letter.message(&self.terms));
                let key = Some((letter.label, letter.sample.clone()));
                if let Some(message) = message.as_ref().filter(|_| latest != key) {
                    sends = self.rewrite(source, Arc::clone(message), |terms, offer| {
                        let channel = offer.pattern.channel;
                        plan.follows(&offer)
                            && matches(terms, &offer, &Letter { channel, ..letter.clone() })
                    })?;
                    latest = key;
                }
                let taken = if kind == Kind::Send { &sends } else { &others };
                self.alphabet.budget.spend(taken.len())?;
                let taken = taken.iter().filter(|(offer, _)| matches(&self.terms, offer, &letter));
                let (patterns, alive): (Vec<Pattern>, _) =
                    taken.map(|(offer, state)| (offer.pattern, state.clone())).unzip();
                if !self.only_lengthens_a_stream(source, &patterns, message.as_ref()) {
                    let next = situation.after(&letter, message, alive)?;
                    self.connect(source, letter, &patterns, next)?;
                }
            }
        }
        let vertex = &mut self.vertices[source];
        vertex.offers = offers;
        for state in &situation.alive {
            vertex.may_end |= rewrite::may_end(&mut self.terms, state)?;
        }
        Ok(())
    }

    /// The states that follow each offer that `pick` takes.
    fn rewrite(
        &mut self,
        source: usize,
        message: Arc<Sent>,
        mut pick: impl FnMut(&Terms, Offer) -> bool,
    ) -> Result<Vec<(Offer, State)>, Fault> {
        let (vertex, alphabet) = (&self.vertices[source], &mut self.alphabet);
        let (mut picked, widest) = (Vec::new(), self.widest);
        let mut show = |terms: &Terms, offer: Offer, owed: Option<&Sent>| {
            let oldest = || vertex.queue(offer.pattern.channel).first().map(|(_, sent)| &**sent);
            let taken = (owed.is_none() || owed == oldest()) && pick(terms, offer);
            picked.extend(taken.then_some(offer));
            alphabet.budget.spend(if taken { widest } else { 1 })?;
            Ok(taken)
        };
        let mut rewrite = Rewrite::new(&mut self.terms, message, &mut show);
        let mut next = Vec::new();
        vertex.situation.alive.iter().try_for_each(|state| rewrite.state(state, &mut next))?;
        Ok(picked.into_iter().zip(next).collect())
    }

    /// Whether a send would put a third equal message of a stream in flight. The protocol allows
    /// the same after it as before, and a fuller channel can only hold more back, so it leads to
    /// no new fault. Leaving it out keeps a large capacity cheap.
    fn only_lengthens_a_stream(
        &self,
        source: usize,
        by: &[Pattern],
        sent: Option<&Arc<Sent>>,
    ) -> bool {
        let newest = self.vertices[source].queue(by[0].channel).last_chunk::<2>();
        newest.is_some_and(|newest| newest.iter().all(|(_, message)| Some(message) == sent))
            && by.iter().all(|pattern| self.streams.contains(pattern))
    }

    fn connect(
        &mut self,
        source: usize,
        letter: Letter,
        by: &[Pattern],
        next: Situation,
    ) -> Result<(), Fault> {
        self.alphabet.budget.spend(next.alive.len() + next.in_flight.len() + next.closed.len())?;
        // A vector or a table may be twice as long as what it holds.
        self.alphabet.budget.store(2 * size_of::<Edge>())?;
        let target = self.number(next, Some(self.edges.len()))?;
        for pattern in by {
            self.acts.entry(pattern.span).or_insert(source);
        }
        self.edges.push(Edge { source, target, letter: self.letters.add(letter), pattern: by[0] });
        Ok(())
    }

    fn number(&mut self, situation: Situation, origin: Option<usize>) -> Result<usize, Fault> {
        if let Some(&number) = self.numbers.get(&situation) {
            return Ok(number);
        }
        let number = self.vertices.len();
        self.alphabet.budget.admit(number + 1)?;
        self.alphabet.budget.store(2 * size_of::<Vertex>() + 64 + situation.bytes())?;
        let situation = Rc::new(situation);
        self.numbers.insert(Rc::clone(&situation), number);
        self.vertices.push(Vertex { situation, origin, offers: Vec::new(), may_end: false });
        Ok(number)
    }
}

impl Situation {
    /// What is in flight and closed on some channels.
    pub fn channels(&self, wanted: impl Fn(ChannelId) -> bool) -> Situation {
        let in_flight = self.in_flight.iter().filter(|(on, _)| wanted(*on)).cloned().collect();
        let closed = self.closed.iter().copied().filter(|&channel| wanted(channel)).collect();
        Situation { alive: Vec::new(), in_flight, closed }
    }

    /// Roughly the memory that it does not share with the situation before it.
    pub fn bytes(&self) -> usize {
        /// An action adds a few links to a state, and copies the branches of the `par`s around it.
        fn unshared(state: &State) -> usize {
            let Some((Todo::Par(branches, depth), _)) = state.split() else { return 256 };
            let inner = branches.iter().filter(|_| *depth > 1).map(unshared).max();
            128 + size_of_val(&**branches) + inner.unwrap_or(256)
        }
        size_of::<Situation>()
            + self.alive.iter().map(unshared).sum::<usize>()
            + self.in_flight.capacity() * size_of::<(ChannelId, Arc<Sent>)>()
            + self.closed.capacity() * size_of::<ChannelId>()
    }

    fn after(
        &self,
        letter: &Letter,
        sent: Option<Arc<Sent>>,
        mut alive: Vec<State>,
    ) -> Result<Situation, Fault> {
        alive.sort_by_key(State::digest);
        alive.dedup();
        if alive.len() > rewrite::MAX_STATES {
            return Err(Fault::Limit(format!(
                "the limit of {} states alive at once",
                rewrite::MAX_STATES
            )));
        }
        let (mut in_flight, mut closed) = (self.in_flight.clone(), self.closed.clone());
        let channel = letter.channel;
        if let Some(sent) = sent {
            in_flight.insert(in_flight.partition_point(|(on, _)| *on <= channel), (channel, sent));
        } else if letter.kind == Kind::Recv {
            in_flight.remove(in_flight.partition_point(|(on, _)| *on < channel));
        } else if let (Kind::Close, Err(at)) = (letter.kind, closed.binary_search(&channel)) {
            closed.insert(at, channel);
        }
        Ok(Situation { alive, in_flight, closed })
    }
}
