//! Every state of a protocol together with its channels, found by the reference engine's rewriting.

use super::independence::{Plan, Reduction};
use crate::limit::Limit;
use crate::lint::graph::{self, Channels, Graph, Sort, sort};
use crate::lint::symbols::Symbol;
use crate::protocol::action::{Fault, Kind};
use crate::protocol::reference::rewrite::{Index, Offered, Rewrite};
use crate::protocol::reference::state::{self, Sent, Todo};
use crate::protocol::terms::{ChannelId, Node, Offer, Pattern, Terms};
use crate::search::Search;
use rustc_hash::FxHashSet;
use std::rc::Rc;
use std::sync::Arc;

const ALIVE: Limit = Limit::new(state::MAX_STATES, "states alive at once");

#[derive(PartialEq, Eq, Hash)]
pub(super) struct State {
    /// Every state of the protocol that fits the run so far, in a fixed order.
    pub alive: Vec<state::State>,
    pub channels: Channels<Arc<Sent>>,
}

impl graph::State for State {
    fn closed(&self) -> &[ChannelId] {
        &self.channels.closed
    }

    fn bytes(&self) -> usize {
        self.channels.bytes() + self.alive.iter().map(unshared).sum::<usize>()
    }
}

pub(super) struct Explorer {
    pub graph: Graph<State>,
    streams: FxHashSet<Pattern>,
    /// The most branches of one `par`. An action in it copies them all.
    widest: usize,
    reduction: Option<Reduction>,
}

impl Explorer {
    /// `reduce` allows it to leave out interleavings that show no new fault.
    pub fn new(graph: Graph<State>, reduce: bool) -> Explorer {
        let (mut streams, mut widest) = (FxHashSet::default(), 1);
        for node in graph.terms.nodes.iter() {
            match node {
                Node::Stream { offers, .. } => streams.extend(offers.iter().map(|it| it.pattern)),
                Node::Par(branches) => widest = widest.max(branches.len()),
                _ => {}
            }
        }
        // Two branches are cheap to search whole, and a footprint needs every call expanded.
        let reduction = (reduce && widest > 2 && graph.terms.complete).then(Reduction::default);
        Explorer { graph, streams, widest, reduction }
    }

    /// Finds every state. After an error, what was found so far is still true.
    pub fn explore(&mut self) -> Result<(), Fault> {
        let alive = vec![state::initial(&self.graph.terms)];
        self.graph.number(State { alive, channels: Channels::NEW })?;
        while let Some(source) = self.graph.search.next_state() {
            let Graph { terms, alphabet, search, .. } = &mut self.graph;
            let State { alive, channels } = &*search[source];
            let plan = match &mut self.reduction {
                Some(reduction) => reduction.plan(alive, channels, terms, &mut alphabet.budget)?,
                None => Plan::default(),
            };
            if plan.is_unsound {
                return self.explore_unreduced();
            }
            self.expand(source, &plan)?;
        }
        Ok(())
    }

    fn explore_unreduced(&mut self) -> Result<(), Fault> {
        let Graph { vertices, search, acts, is_reduced, alphabet, .. } = &mut self.graph;
        (self.reduction, *vertices, *acts, *is_reduced) = Default::default();
        *search = Search::new();
        alphabet.budget.renew();
        self.explore()
    }

    /// Whether a full channel holds an action back in `state`.
    pub fn is_blocked(&self, state: usize, (kind, channel): Sort) -> bool {
        let queue = self.graph.search[state].channels.queue(channel);
        kind == Kind::Send && queue.len() >= self.graph.capacity
    }

    fn expand(&mut self, source: usize, plan: &Plan) -> Result<(), Fault> {
        let state = Rc::clone(&self.graph.search[source]);
        let mut offers = Vec::new();
        // What follows a send depends on the message, so sends are taken later, a message at a time.
        let others = self.rewrite(&state, Arc::default(), |_, offer| {
            offers.push(offer);
            offer.kind != Kind::Send && plan.follows(&offer)
        })?;
        offers.sort();
        offers.dedup();
        let followed: Vec<Offer> = offers.iter().copied().filter(|it| plan.follows(it)).collect();
        self.graph.is_reduced |= followed.len() < offers.len();
        // Keyed by label and sample, not by message: an assumed value and no value make one message.
        let (mut latest, mut sends, mut message) = (None, Vec::new(), Arc::default());
        for group in followed.chunk_by(|a, b| sort(a) == sort(b)) {
            let own @ (kind, channel) = sort(&group[0]);
            if self.is_blocked(source, own) {
                continue;
            }
            for symbol in self.graph.alphabet.symbols(&self.graph.terms, group)? {
                let key = Some((symbol.label, symbol.sample.clone()));
                if kind == Kind::Send && latest != key {
                    message = symbol.message(&self.graph.terms);
                    sends = self.rewrite(&state, Arc::clone(&message), |terms, offer| {
                        let channel = offer.pattern.channel;
                        plan.follows(&offer)
                            && Symbol { channel, ..symbol.clone() }.matches(terms, &offer)
                    })?;
                    latest = key;
                }
                let taken = if kind == Kind::Send { &sends } else { &others };
                self.graph.alphabet.budget.spend(taken.len())?;
                let taken = taken.iter().filter(|(it, _)| symbol.matches(&self.graph.terms, it));
                let (by, alive): (Vec<Pattern>, _) =
                    taken.map(|(offer, state)| (offer.pattern, state.clone())).unzip();
                // After a third equal message of a stream the protocol allows the same as before,
                // and a fuller channel can only hold more back. Leaving it out loses no fault, and
                // keeps a large capacity cheap.
                let is_third = kind == Kind::Send && state.channels.has_two(channel, &message);
                if !is_third || !by.iter().all(|pattern| self.streams.contains(pattern)) {
                    let target = self.settle(alive, state.channels.after(own, &message))?;
                    self.graph.connect(source, symbol, &by, target)?;
                }
            }
        }
        let may_end = state::any_may_end(&mut self.graph.terms, &state.alive)?;
        self.graph.describe(source, offers, may_end)
    }

    /// The states that follow each offer that `pick` takes.
    fn rewrite(
        &mut self,
        state: &State,
        message: Arc<Sent>,
        mut pick: impl FnMut(&Terms, Offer) -> bool,
    ) -> Result<Vec<(Offer, state::State)>, Fault> {
        let (budget, widest) = (&mut self.graph.alphabet.budget, self.widest);
        let mut picked = Vec::new();
        let mut show = |Offered { terms, offer, owed, .. }: Offered<'_>| {
            let queue = state.channels.queue(offer.pattern.channel);
            let oldest = queue.first().map(|(_, sent)| &**sent);
            let taken = (owed.is_none() || owed == oldest) && pick(terms, offer);
            picked.extend(taken.then_some(offer));
            budget.spend(if taken { widest } else { 1 })?;
            Ok(taken)
        };
        let mut index = Index::default();
        let mut rewrite = Rewrite::new(&mut self.graph.terms, &mut index, &mut show);
        rewrite.message = message;
        let next = rewrite.after(&state.alive)?;
        Ok(picked.into_iter().zip(next).collect())
    }

    /// The state in its normal form.
    fn settle(
        &mut self,
        mut alive: Vec<state::State>,
        channels: Channels<Arc<Sent>>,
    ) -> Result<State, Fault> {
        alive.sort_by_key(state::State::digest);
        alive.dedup();
        ALIVE.check(alive.len())?;
        self.graph.is_ambiguous |= alive.len() > 1;
        let size = alive.len() + channels.in_flight.len() + channels.closed.len();
        self.graph.alphabet.budget.spend(size)?;
        Ok(State { alive, channels })
    }
}

/// Roughly the bytes that a state does not share with the one before it. An action adds a few
/// links, and copies the branches of the `par`s around it.
fn unshared(state: &state::State) -> usize {
    let Some((Todo::Par(branches, depth), _)) = state.split() else { return 256 };
    let inner = branches.iter().filter(|_| *depth > 1).map(unshared).max();
    128 + size_of_val(&**branches) + inner.unwrap_or(256)
}
