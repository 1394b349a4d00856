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

use super::explore::{Explorer, State};
use crate::lint::faults::Found;
use crate::lint::graph::{Edge, Graph, notices, sort, takes_part};
use crate::lint::report::FaultKind;
use crate::lint::symbols::Symbol;
use crate::protocol::action::{Fault, Kind};
use crate::protocol::explain::Deed;
use crate::protocol::terms::{Offer, Pattern};
use crate::source::Span;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// The most states looked at to make the runs of all races shortest.
const MAX_SHORTENING: usize = 5_000_000;

struct Race {
    /// Where the action is early.
    state: usize,
    symbol: Symbol,
    pattern: Pattern,
    /// The action that it has to wait for.
    awaited: Edge,
}

/// An action that another role can rule out unnoticed, by choosing another branch.
pub(super) struct Rivalry {
    loser: Offer,
    winner: Edge,
}

impl Race {
    fn found(&self, graph: &Graph<State>) -> Found {
        let awaited = &graph.symbols[self.awaited.symbol];
        let (early, first) = (graph.deed(&self.symbol), graph.deed(awaited));
        let (role, other) = (early.role(), first.role());
        let message = format!(
            "{role} can {} too early: it cannot wait for {other} to {}",
            early.phrase(),
            first.phrase()
        );
        let marks = match (self.pattern.span, self.awaited.pattern.span) {
            (own, first) if own == first => {
                vec![(own, "this must wait for its own last use, and nothing holds it back".into())]
            }
            (own, first) => vec![
                (own, "nothing holds this back".into()),
                (first, "this must come first".into()),
            ],
        };
        let note = format!(
            "let {role} hear of it by a message, a rendezvous or a close, or allow both orders with `par` or `stream`"
        );
        Found {
            notes: vec![note],
            last: Some(self.symbol.clone()),
            is_doubtful: awaited.sample.is_doubtful,
            ..Found::new(FaultKind::Race, message, marks, self.state)
        }
    }
}

impl Rivalry {
    pub fn note(&self, graph: &Graph<State>) -> String {
        let Rivalry { loser, winner } = self;
        let (one, other) =
            (Deed::of(&graph.terms, *loser), graph.deed(&graph.symbols[winner.symbol]));
        let title = format!("{} and {} both make this choice", one.role(), other.role());
        let labels = [one, other].map(|deed| format!("{} may {}", deed.role(), deed.phrase()));
        let marks = [(loser.pattern.span, &*labels[0]), (winner.pattern.span, &*labels[1])];
        let advice = "only one may act, so the program must make them agree, for instance by data that both hold";
        graph.terms.file.source.report("note", &title, &marks, &[advice.to_owned()])
    }
}

#[derive(Default)]
pub(super) struct Races {
    /// By statement, then in order of discovery.
    found: BTreeMap<Span, Vec<Race>>,
    rivalries: BTreeMap<Span, Rivalry>,
}

impl Races {
    pub fn search(&mut self, explorer: &mut Explorer) -> Result<(), Fault> {
        let edges = explorer.graph.search.edges().len();
        for index in 0..edges {
            let edge = explorer.graph.search.edge(index);
            if edge.source.max(edge.target) >= explorer.graph.search.expanded() {
                continue;
            }
            for (offer, symbol) in only_in(explorer, edge.target, edge.source, &edge)? {
                let graph = &mut explorer.graph;
                if !notices(&graph.terms, (offer.kind, symbol.channel), graph.sort_of(&edge)) {
                    graph.alphabet.budget.store(2 * size_of::<Race>())?;
                    let race =
                        Race { state: edge.source, symbol, pattern: offer.pattern, awaited: edge };
                    self.found.entry(offer.pattern.span).or_default().push(race);
                }
            }
            for (loser, _) in only_in(explorer, edge.source, edge.target, &edge)? {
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
    pub fn shortest(&self, explorer: &Explorer) -> Vec<Found> {
        let graph = &explorer.graph;
        let mut effort = MAX_SHORTENING;
        let mut best_of = |races: &Vec<Race>| {
            let mut best = (races[0].state, &races[0]);
            let mut seen: FxHashMap<&Symbol, FxHashSet<usize>> = FxHashMap::default();
            for race in races {
                let Symbol { kind, channel, .. } = race.symbol;
                let seen = seen.entry(&race.symbol).or_default();
                let mut pending = vec![race.state];
                while let Some(state) = pending.pop().filter(|_| effort > 0 && best.0 > 0) {
                    effort -= 1;
                    let offers = graph.vertices[state].offers_like(kind, channel);
                    let allowed =
                        offers.iter().any(|offer| race.symbol.matches(&graph.terms, offer));
                    let known = state < graph.search.expanded();
                    if !known
                        || allowed
                        || explorer.is_blocked(state, (kind, channel))
                        || !seen.insert(state)
                    {
                        continue;
                    }
                    if state < best.0 {
                        best = (state, race);
                    }
                    let unnoticed = graph.search.incoming(state).filter(|edge| {
                        !notices(&graph.terms, (kind, channel), graph.sort_of(edge))
                    });
                    pending.extend(unnoticed.map(|edge| edge.source));
                }
            }
            Found { state: best.0, ..best.1.found(graph) }
        };
        self.found.values().map(&mut best_of).collect()
    }
}

/// The actions that state `with` allows and state `without` refuses, of roles that take no part in
/// `edge`, and that could take effect before `edge`.
fn only_in(
    explorer: &mut Explorer,
    with: usize,
    without: usize,
    edge: &Edge,
) -> Result<Vec<(Offer, Symbol)>, Fault> {
    let mut found = Vec::new();
    let count = explorer.graph.vertices[with].offers.len();
    explorer.graph.alphabet.budget.spend(count / 4)?;
    for index in 0..count {
        let offer = explorer.graph.vertices[with].offers[index];
        let (kind, channel) = sort(&offer);
        let is_blocked = explorer.is_blocked(edge.source, (kind, channel));
        let graph = &mut explorer.graph;
        if kind == Kind::Recv || takes_part(&graph.terms, (kind, channel), graph.sort_of(edge)) {
            continue;
        }
        let others = graph.vertices[without].offers_like(kind, channel);
        let moot = is_blocked || graph.is_closed(edge.source, channel);
        if moot || others.binary_search(&offer).is_ok() {
            continue;
        }
        for symbol in graph.alphabet.symbols(&graph.terms, &[others, &[offer]].concat())? {
            if !graph.alphabet.allows(&graph.terms, others, &symbol)? {
                found.push((offer, symbol));
            }
        }
    }
    Ok(found)
}
