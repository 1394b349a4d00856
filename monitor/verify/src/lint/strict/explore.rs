//! Every state of a protocol together with its channels, found by the reference engine's rewriting.

use super::independence::{Plan, Reduction};
use crate::limit::Limit;
use crate::lint::graph::{Channels, Graph, Sort, sort};
use crate::lint::letters::{Letter, matches};
use crate::protocol::action::{Fault, Kind, Offer};
use crate::protocol::reference::rewrite::{self, Rewrite, Sent, State, Todo};
use crate::protocol::terms::{Node, Pattern, Terms};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::rc::Rc;
use std::sync::Arc;

const ALIVE: Limit = Limit::new(rewrite::MAX_STATES, "states alive at once");

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Situation {
    /// Every state of the protocol that fits the run so far, in a fixed order.
    pub alive: Vec<State>,
    pub channels: Channels<Arc<Sent>>,
}

pub(super) struct Explorer {
    pub graph: Graph,
    situations: IndexSet<Rc<Situation>, FxBuildHasher>,
    streams: FxHashSet<Pattern>,
    /// The most branches of one `par`. An action in it copies them all.
    widest: usize,
    reduction: Option<Reduction>,
}

impl Explorer {
    /// `reduce` allows it to leave out interleavings that show no new fault.
    pub fn new(graph: Graph, reduce: bool) -> Explorer {
        let (mut streams, mut widest) = (FxHashSet::default(), 1);
        for node in graph.terms.nodes.iter() {
            match node {
                Node::Stream(patterns, _) => streams.extend(patterns.iter()),
                Node::Par(branches) => widest = widest.max(branches.len()),
                _ => {}
            }
        }
        // Two branches are cheap to search whole, and a footprint needs every call expanded.
        let reduction = (reduce && widest > 2 && graph.terms.complete).then(Reduction::default);
        Explorer { graph, situations: IndexSet::default(), streams, widest, reduction }
    }

    /// Finds every state. After an error, what was found so far is still true.
    pub fn explore(&mut self) -> Result<(), Fault> {
        let alive = vec![rewrite::initial(&self.graph.terms)];
        self.number(Situation { alive, channels: Channels::NEW })?;
        while let Some(situation) = self.situations.get_index(self.graph.expanded) {
            let Graph { terms, alphabet, .. } = &mut self.graph;
            let plan = match &mut self.reduction {
                Some(reduction) => reduction.plan(situation, terms, &mut alphabet.budget)?,
                None => Plan::default(),
            };
            if plan.is_unsound {
                return self.explore_unreduced();
            }
            self.expand(self.graph.expanded, &plan)?;
            self.graph.expanded += 1;
        }
        Ok(())
    }

    fn explore_unreduced(&mut self) -> Result<(), Fault> {
        (self.reduction, self.situations) = Default::default();
        let Graph { vertices, edges, acts, expanded, is_reduced, alphabet, .. } = &mut self.graph;
        (*vertices, *edges, *acts, *expanded, *is_reduced) = Default::default();
        alphabet.budget.renew();
        self.explore()
    }

    /// Whether a full channel holds an action back in `state`.
    pub fn is_blocked(&self, state: usize, (kind, channel): Sort) -> bool {
        let queue = self.situations[state].channels.queue(channel);
        kind == Kind::Send && queue.len() >= self.graph.capacity
    }

    fn expand(&mut self, source: usize, plan: &Plan) -> Result<(), Fault> {
        let situation = Rc::clone(&self.situations[source]);
        let mut offers = Vec::new();
        // What follows a send depends on the message, so sends are taken later, a message at a time.
        let others = self.rewrite(&situation, Arc::default(), |_, offer| {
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
            for letter in self.graph.alphabet.letters(&self.graph.terms, group)? {
                let key = Some((letter.label, letter.sample.clone()));
                if kind == Kind::Send && latest != key {
                    message = letter.message(&self.graph.terms);
                    sends = self.rewrite(&situation, Arc::clone(&message), |terms, offer| {
                        let channel = offer.pattern.channel;
                        plan.follows(&offer)
                            && matches(terms, &offer, &Letter { channel, ..letter.clone() })
                    })?;
                    latest = key;
                }
                let taken = if kind == Kind::Send { &sends } else { &others };
                self.graph.alphabet.budget.spend(taken.len())?;
                let taken = taken.iter().filter(|(it, _)| matches(&self.graph.terms, it, &letter));
                let (by, alive): (Vec<Pattern>, _) =
                    taken.map(|(offer, state)| (offer.pattern, state.clone())).unzip();
                // After a third equal message of a stream the protocol allows the same as before,
                // and a fuller channel can only hold more back. Leaving it out loses no fault, and
                // keeps a large capacity cheap.
                let is_third = kind == Kind::Send && situation.channels.has_two(channel, &message);
                if !is_third || !by.iter().all(|pattern| self.streams.contains(pattern)) {
                    let target = self.reach(alive, situation.channels.after(own, &message))?;
                    self.graph.connect((source, target), letter, &by)?;
                }
            }
        }
        let mut may_end = false;
        for state in &situation.alive {
            may_end |= rewrite::may_end(&mut self.graph.terms, state)?;
        }
        self.graph.describe(source, offers, may_end)
    }

    /// The states that follow each offer that `pick` takes.
    fn rewrite(
        &mut self,
        situation: &Situation,
        message: Arc<Sent>,
        mut pick: impl FnMut(&Terms, Offer) -> bool,
    ) -> Result<Vec<(Offer, State)>, Fault> {
        let (budget, widest) = (&mut self.graph.alphabet.budget, self.widest);
        let mut picked = Vec::new();
        let mut show = |terms: &Terms, offer: Offer, owed: Option<&Sent>| {
            let queue = situation.channels.queue(offer.pattern.channel);
            let oldest = queue.first().map(|(_, sent)| &**sent);
            let taken = (owed.is_none() || owed == oldest) && pick(terms, offer);
            picked.extend(taken.then_some(offer));
            budget.spend(if taken { widest } else { 1 })?;
            Ok(taken)
        };
        let mut rewrite = Rewrite::new(&mut self.graph.terms, message, &mut show);
        let mut next = Vec::new();
        situation.alive.iter().try_for_each(|state| rewrite.state(state, &mut next))?;
        Ok(picked.into_iter().zip(next).collect())
    }

    fn reach(
        &mut self,
        mut alive: Vec<State>,
        channels: Channels<Arc<Sent>>,
    ) -> Result<usize, Fault> {
        alive.sort_by_key(State::digest);
        alive.dedup();
        ALIVE.check(alive.len())?;
        let size = alive.len() + channels.in_flight.len() + channels.closed.len();
        self.graph.alphabet.budget.spend(size)?;
        self.number(Situation { alive, channels })
    }

    fn number(&mut self, situation: Situation) -> Result<usize, Fault> {
        if let Some(number) = self.situations.get_index_of(&situation) {
            return Ok(number);
        }
        let number =
            self.graph.add(&situation.channels, situation.alive.iter().map(unshared).sum())?;
        self.situations.insert(Rc::new(situation));
        Ok(number)
    }
}

/// Roughly the bytes that a state does not share with the one before it. An action adds a few
/// links, and copies the branches of the `par`s around it.
fn unshared(state: &State) -> usize {
    let Some((Todo::Par(branches, depth), _)) = state.split() else { return 256 };
    let inner = branches.iter().filter(|_| *depth > 1).map(unshared).max();
    128 + size_of_val(&**branches) + inner.unwrap_or(256)
}
