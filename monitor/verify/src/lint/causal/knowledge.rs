//! Faults of knowledge of choice, which reports call *untold choices*: runs that keep to every view,
//! and still fit no run of the whole protocol.
//!
//! Either a role acts as in one branch while another is in a second, or all roles may stop while
//! the branch that one of them took still owes an action.

use super::derive::Action;
use super::explore::{Explorer, Stray};
use super::parts::PartId;
use crate::lint::FaultKind;
use crate::lint::faults::Found;
use crate::lint::graph::{Edge, actors, sort};
use crate::protocol::action::Kind;
use crate::protocol::explain::Deed;
use crate::protocol::terms::{Offer, RoleId};
use rustc_hash::{FxHashMap, FxHashSet};

/// The most runs that are looked at, shortest first. Most are reorderings of a few.
const MAX_RUNS: usize = 2000;
/// The most actions that are played again for one of them, in search of the rival.
const MAX_REPLAYED: usize = 1000;

struct Disagreement {
    state: usize,
    offer: Offer,
    /// `None` if the fault is to stop without taking `offer`.
    stray: Option<Action>,
    /// The action of another role that decided for the other branch.
    rival: Option<Edge>,
    /// The length of the run, and whether the protocol lets the role begin the branch.
    rank: (usize, bool),
}

/// One fault for each pair of roles that can disagree, and each statement.
pub(super) fn search(explorer: &mut Explorer) -> Vec<Found> {
    let strays: Vec<Stray> = explorer.strays.iter().take(MAX_RUNS).copied().collect();
    let mut all: Vec<Disagreement> =
        strays.into_iter().map(|stray| explorer.acting(stray)).collect();
    let rests = explorer.rests.clone();
    all.extend(rests.into_iter().filter_map(|state| explorer.stopping(state)).take(MAX_RUNS));
    all.sort_by_key(|found| found.rank);
    let (mut pairs, mut spans) = (FxHashSet::default(), FxHashSet::default());
    all.retain(|found| {
        let role = actors(&explorer.graph.terms, sort(&found.offer))[0];
        let other = found.rival.map_or(role, |rival| explorer.role_of(&rival));
        pairs.insert((role.min(other), role.max(other))) && spans.insert(found.offer.pattern.span)
    });
    all.iter().map(|found| explorer.worded(found)).collect()
}

impl Explorer {
    fn role_of(&self, edge: &Edge) -> RoleId {
        actors(&self.graph.terms, self.graph.sort_of(edge))[0]
    }

    fn acting(&mut self, Stray { state, action, pattern }: Stray) -> Disagreement {
        let (run, offer) = (self.graph.search.path_to(state), Offer { kind: action.kind, pattern });
        let (rival, whole) = self.rival(&run, action).unzip();
        let may_begin = whole.is_none_or(|whole| self.derivatives.offers(whole).contains(&offer));
        Disagreement { state, offer, stray: Some(action), rival, rank: (run.len() + 1, may_begin) }
    }

    /// The latest action of `run` that `stray`'s role cannot know of, and without which the protocol
    /// allows `stray`; and what is then left of the protocol. The role may have acted since, so what
    /// it does know of is played again.
    fn rival(&mut self, run: &[Edge], stray: Action) -> Option<(Edge, PartId)> {
        let (graph, mut heard) = (&self.graph, FxHashSet::from_iter(stray.roles(&self.graph)));
        // For each channel, how many sends back the last one is that was heard of.
        let (mut sends_back, mut known, mut replayed) = (FxHashMap::default(), Vec::new(), 0);
        for edge in run.iter().rev() {
            let (before, (kind, channel)) = (&graph.search[edge.source], graph.sort_of(edge));
            let (queue, roles) =
                (before.channels.queue(channel), actors(&graph.terms, (kind, channel)));
            let back = sends_back.get_mut(&channel).filter(|_| kind == Kind::Send);
            let is_received =
                back.is_some_and(|back: &mut isize| std::mem::replace(back, *back - 1) == 1);
            if is_received || roles.iter().any(|role| heard.contains(role)) {
                heard.extend(roles);
                let symbol = if kind == Kind::Recv { queue[0].1 } else { edge.symbol };
                known.push(Action { kind, channel, symbol });
                if kind == Kind::Recv {
                    sends_back.entry(channel).or_insert(queue.len() as isize);
                }
                continue;
            }
            replayed += known.len();
            let whole = before.whole.filter(|_| replayed <= MAX_REPLAYED)?;
            let mut after = |whole, &action: &Action| self.derivatives.after(whole, action, graph);
            if let Some(whole) = known.iter().rev().try_fold(whole, &mut after)
                && after(whole, &stray).is_some()
            {
                return Some((*edge, whole));
            }
        }
        None
    }

    fn stopping(&mut self, state: usize) -> Option<Disagreement> {
        let whole =
            self.graph.search[state].whole.filter(|_| self.graph.vertices[state].may_end)?;
        if self.derivatives.parts.facts(whole).may_end {
            return None;
        }
        // Of the actions that could come next, one that is owed stands latest in the file.
        let offer = *self.derivatives.offers(whole).iter().max_by_key(|it| it.pattern.span)?;
        let run = self.graph.search.path_to(state);
        let rival = run.iter().rfind(|edge| self.graph.sort_of(edge).0 != Kind::Recv).copied();
        Some(Disagreement { state, offer, stray: None, rival, rank: (run.len(), false) })
    }

    fn worded(&self, &Disagreement { state, offer, stray, rival, .. }: &Disagreement) -> Found {
        let last = stray.map(|stray| self.symbol(stray));
        let deed =
            last.as_ref().map_or(Deed::of(&self.graph.terms, offer), |it| self.graph.deed(it));
        let (role, phrase) = (deed.role(), deed.phrase());
        let (outcome, label) = match stray {
            Some(_) => {
                (format!("may {phrase} in the wrong one"), format!("{role} may still do this"))
            }
            None => {
                (format!("may stop when it has to {phrase}"), format!("{role} may leave this out"))
            }
        };
        let mut marks = vec![(offer.pattern.span, label)];
        if let Some(rival) = rival.filter(|rival| rival.pattern.span != offer.pattern.span) {
            let other = self.graph.deed(&self.graph.symbols[rival.symbol]).role();
            marks.push((rival.pattern.span, format!("after {other} did this")));
        }
        let mut notes = vec![format!(
            "let one role choose, and send {role} a message that tells it the branch"
        )];
        let closes = |edge: Edge| self.graph.symbols[edge.symbol].kind == Kind::Close;
        if offer.kind == Kind::Close || rival.is_some_and(closes) {
            notes.push("a close is not in its receiver's view, so it tells nothing".to_owned());
        }
        let message = format!("{role} is not told which branch was taken, and {outcome}");
        Found { notes, last, ..Found::new(FaultKind::UntoldChoice, message, marks, state) }
    }
}
