//! Races: orders between two actions that no role can enforce.
//!
//! A role *notices* its own actions, both ends notice a rendezvous, and a receiver notices a close,
//! since it can wait for one. An action is *early* in a state if the protocol refuses it there, no
//! full channel holds it back, and it becomes allowed after actions that its role does not notice.
//! The role then cannot tell the wrong moment from the right one.
//!
//! Other roles never make a channel fuller for a sender, so on the way from the wrong moment to the
//! right one nothing starts to hold the action back. It is therefore enough to look at single
//! edges. A receive is never early: it is allowed from the moment of its send.

use super::graph::{Edge, Graph};
use super::letters::{Letter, matches};
use crate::protocol::action::{Fault, Kind, Offer};
use crate::protocol::terms::{ChannelId, Pattern, RoleId, Terms};
use crate::source::Span;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// The most states looked at to make the runs of all races shortest.
const MAX_SHORTENING: usize = 5_000_000;

pub(super) struct Race {
    /// Where the action is early.
    pub state: usize,
    pub letter: Letter,
    pub pattern: Pattern,
    /// The action that it has to wait for.
    pub awaited: Edge,
}

/// An action that another role can rule out unnoticed, by choosing another branch.
pub(super) struct Rivalry {
    pub loser: Offer,
    pub winner: Edge,
}

#[derive(Default)]
pub(super) struct Races {
    /// By statement, then in order of discovery.
    found: BTreeMap<Span, Vec<Race>>,
    rivalries: BTreeMap<Span, Rivalry>,
}

impl Races {
    pub fn search(&mut self, graph: &mut Graph) -> Result<(), Fault> {
        for index in 0..graph.edges.len() {
            let edge = graph.edges[index];
            if edge.source.max(edge.target) >= graph.expanded {
                continue;
            }
            for (offer, letter) in only_in(graph, edge.target, edge.source, &edge)? {
                if !notices(&graph.terms, (offer.kind, letter.channel), move_of(graph, &edge)) {
                    graph.alphabet.budget.store(2 * size_of::<Race>())?;
                    let race =
                        Race { state: edge.source, letter, pattern: offer.pattern, awaited: edge };
                    self.found.entry(offer.pattern.span).or_default().push(race);
                }
            }
            for (loser, _) in only_in(graph, edge.source, edge.target, &edge)? {
                self.rivalries.entry(loser.pattern.span).or_insert(Rivalry { loser, winner: edge });
            }
        }
        Ok(())
    }

    /// One for each pair of statements, leaving out those that race anyway.
    pub fn rivalries(&self) -> impl Iterator<Item = &Rivalry> {
        let mut pairs = FxHashSet::default();
        self.rivalries.values().filter(move |Rivalry { loser, winner }| {
            let (one, other) = (loser.pattern.span, winner.pattern.span);
            !self.found.contains_key(&one)
                && !self.found.contains_key(&other)
                && pairs.insert((one.min(other), one.max(other)))
        })
    }

    /// For each statement that can act early, the race with the shortest run.
    pub fn shortest(&self, graph: &Graph) -> Vec<Race> {
        let mut incoming =
            vec![Vec::new(); if self.found.is_empty() { 0 } else { graph.vertices.len() }];
        for edge in graph.edges.iter().filter(|_| !self.found.is_empty()) {
            incoming[edge.target].push(edge);
        }
        let mut effort = MAX_SHORTENING;
        let mut best_of = |races: &Vec<Race>| {
            let mut best = (races[0].state, &races[0]);
            let mut seen: FxHashMap<&Letter, FxHashSet<usize>> = FxHashMap::default();
            for race in races {
                let Letter { kind, channel, .. } = race.letter;
                let seen = seen.entry(&race.letter).or_default();
                let mut pending = vec![race.state];
                while let Some(state) = pending.pop().filter(|_| effort > 0 && best.0 > 0) {
                    effort -= 1;
                    let offers = graph.vertices[state].offers_like(kind, channel);
                    let allowed =
                        offers.iter().any(|offer| matches(&graph.terms, offer, &race.letter));
                    let known = state < graph.expanded;
                    if !known
                        || allowed
                        || graph.is_blocked(state, kind, channel)
                        || !seen.insert(state)
                    {
                        continue;
                    }
                    if state < best.0 {
                        best = (state, race);
                    }
                    let unnoticed = incoming[state].iter().filter(|edge| {
                        !notices(&graph.terms, (kind, channel), move_of(graph, edge))
                    });
                    pending.extend(unnoticed.map(|edge| edge.source));
                }
            }
            Race { state: best.0, letter: best.1.letter.clone(), ..*best.1 }
        };
        self.found.values().map(&mut best_of).collect()
    }
}

/// The actions that state `with` allows and state `without` refuses, of roles that take no part in
/// `edge`, and that could take effect before `edge`.
fn only_in(
    graph: &mut Graph,
    with: usize,
    without: usize,
    edge: &Edge,
) -> Result<Vec<(Offer, Letter)>, Fault> {
    let mut found = Vec::new();
    graph.alphabet.budget.spend(graph.vertices[with].offers.len() / 4)?;
    for &offer in &graph.vertices[with].offers {
        let (kind, channel) = (offer.kind, offer.pattern.channel);
        if kind == Kind::Recv || takes_part(&graph.terms, (kind, channel), move_of(graph, edge)) {
            continue;
        }
        let others = graph.vertices[without].offers_like(kind, channel);
        let moot = graph.is_blocked(edge.source, kind, channel)
            || graph.vertices[edge.source].is_closed(channel);
        if moot || others.binary_search(&offer).is_ok() {
            continue;
        }
        for letter in graph.alphabet.letters(&graph.terms, &[others, &[offer]].concat())? {
            if !graph.alphabet.allows(&graph.terms, others, &letter)? {
                found.push((offer, letter));
            }
        }
    }
    Ok(found)
}

/// An action without its message.
type Move = (Kind, ChannelId);

/// The roles that must be ready for an action to take effect.
pub(super) fn actors(terms: &Terms, (kind, channel): Move) -> [RoleId; 2] {
    let (from, to) = terms.channels[channel];
    match kind {
        Kind::Send | Kind::Close => [from, from],
        Kind::Recv => [to, to],
        Kind::Sync => [from, to],
    }
}

/// Whether a role that does `own` also acts in `other`.
fn takes_part(terms: &Terms, own: Move, other: Move) -> bool {
    actors(terms, own).iter().any(|role| actors(terms, other).contains(role))
}

/// Whether a role that does `own` can wait for `other`.
pub(super) fn notices(terms: &Terms, own: Move, other @ (kind, channel): Move) -> bool {
    let (_, receiver) = terms.channels[channel];
    takes_part(terms, own, other) || kind == Kind::Close && actors(terms, own).contains(&receiver)
}

fn move_of(graph: &Graph, edge: &Edge) -> Move {
    let letter = &graph.letters[edge.letter];
    (letter.kind, letter.channel)
}
