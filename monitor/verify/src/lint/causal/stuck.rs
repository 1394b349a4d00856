//! Runs that keep to every view, and then leave a message untaken or come to rest unfinished.

use super::explore::Explorer;
use crate::graph::reachable;
use crate::lint::FaultKind;
use crate::lint::faults::Found;
use crate::lint::graph::Edge;
use crate::protocol::action::Kind;
use crate::protocol::explain::Deed;
use crate::protocol::terms::ChannelId;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// The most stuck states that are looked at, nearest first.
const MAX_STATES: usize = 2000;
/// The most statements that a fault marks.
const MAX_MARKS: usize = 4;

/// The first state for each statement in which a run becomes stuck.
pub(super) fn search(explorer: &mut Explorer) -> Vec<Found> {
    let mut stuck: BTreeMap<usize, Option<ChannelId>> = BTreeMap::new();
    let graph = &explorer.graph;
    let unfinished =
        |state: &&usize| **state < graph.search.expanded() && !graph.vertices[**state].may_end;
    stuck.extend(explorer.rests.iter().filter(unfinished).map(|&state| (state, None)));
    stuck.extend(
        explorer.orphans().into_iter().rev().map(|(state, channel)| (state, Some(channel))),
    );
    let is_first = |state: usize| {
        graph.search.origin(state).is_none_or(|edge| !stuck.contains_key(&edge.source))
    };
    let first: Vec<_> =
        stuck.iter().filter(|(state, _)| is_first(**state)).take(MAX_STATES).collect();
    let mut spans = FxHashSet::default();
    let worded = first.into_iter().map(|(&state, &channel)| match channel {
        Some(channel) => explorer.orphan(state, channel),
        None => explorer.unfinished(state),
    });
    worded.filter(|it| spans.insert(it.span())).collect()
}

impl Explorer {
    /// Each state and channel whose oldest message no run from there receives.
    fn orphans(&self) -> Vec<(usize, ChannelId)> {
        let graph = &self.graph;
        let waiting = |state: usize| {
            let queues = self.graph.search[state].channels.in_flight.chunk_by(|a, b| a.0 == b.0);
            queues.map(move |queue| (state, queue[0].0))
        };
        // Anything may follow where the search did not go on.
        let cut = self.strays.iter().map(|stray| stray.state).filter(|_| graph.is_reduced);
        let open = (graph.search.expanded()..self.graph.search.len()).chain(cut).flat_map(waiting);
        let receives =
            graph.search.edges().filter(|edge| graph.symbols[edge.symbol].kind == Kind::Recv);
        let receives = receives.map(|edge| (edge.source, edge.pattern.channel));
        let taken = reachable(receives.chain(open), |(state, channel)| {
            let earlier = graph.search.incoming(state).map(move |edge| (edge.source, channel));
            earlier.filter(|&(state, on)| !graph.search[state].channels.queue(on).is_empty())
        });
        // In a mailbox, the message that blocks the others is the one at fault.
        let is_oldest = |&(state, channel): &(usize, ChannelId)| {
            let mailbox = graph.search[state].mailboxes.queue(graph.terms.channels[channel].1);
            mailbox.first().is_none_or(|oldest| oldest.1 == channel)
        };
        let all = (0..graph.search.len()).flat_map(waiting);
        all.filter(|it| !taken.contains(it) && is_oldest(it)).collect()
    }

    fn orphan(&mut self, state: usize, channel: ChannelId) -> Found {
        let (graph, here) = (&self.graph, &self.graph.search[state]);
        let is_send = |edge: &Edge| graph.sort_of(edge) == (Kind::Send, channel);
        let sends: Vec<Edge> = graph.search.path_to(state).into_iter().filter(is_send).collect();
        let send = sends[sends.len() - here.channels.queue(channel).len()];
        let deed = Deed { kind: Kind::Recv, ..graph.deed(&graph.symbols[send.symbol]) };
        let message = format!("{} can never {}", deed.role(), deed.phrase());
        let mut marks = vec![(send.pattern.span, "sent here, and never received".to_owned())];
        let (_, to) = graph.terms.channels[channel];
        let (offers, role) = (self.derivatives.offers(here.views[to as usize]), deed.role());
        let notes = match (offers.is_empty(), here.mailboxes.queue(to).is_empty()) {
            (true, _) => vec![format!("{role}'s view is over")],
            (false, false) => {
                vec![format!("it is first in {role}'s mailbox, so {role} must take it next")]
            }
            (false, true) => Vec::new(),
        };
        for &offer in offers.iter().take(MAX_MARKS) {
            let deed = Deed::of(&graph.terms, offer);
            marks.push((offer.pattern.span, format!("{} is to {}", deed.role(), deed.phrase())));
        }
        Found { notes, ..Found::new(FaultKind::Stuck, message, marks, state) }
    }

    fn unfinished(&mut self, state: usize) -> Found {
        let (terms, here) = (&self.graph.terms, &self.graph.search[state]);
        let (mut marks, mut waiting) = (Vec::new(), None);
        for (role, &view) in terms.roles.iter().zip(&here.views) {
            if !self.derivatives.parts.facts(view).may_end {
                for &offer in self.derivatives.offers(view).iter().take(MAX_MARKS - marks.len()) {
                    let deed = Deed::of(terms, offer);
                    let verb = if deed.role() == &**role {
                        deed.phrase()
                    } else {
                        format!("meet {}", deed.from)
                    };
                    waiting.get_or_insert_with(|| format!("{role} may wait for ever to {verb}"));
                    marks.push((offer.pattern.span, format!("{role} waits here")));
                }
            }
        }
        if marks.is_empty() {
            marks.push((terms.entry().span, String::new()));
        }
        let message =
            waiting.unwrap_or_else(|| "the roles may stop before the run may end".to_owned());
        let note = "a role need not send once its own view may end";
        let may_send = self.graph.search.edges().any(|edge| edge.source == state);
        let notes = Vec::from_iter(may_send.then(|| note.to_owned()));
        Found { notes, ..Found::new(FaultKind::Stuck, message, marks, state) }
    }
}
