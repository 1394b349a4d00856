//! Chooses a few of a state's actions that stand for all: a *persistent set* (Godefroid 1996).
//!
//! Roles affect each other only through channels, and so do the branches of a `par` within one
//! view, if they share no channel. Call each a *thread*. A set of threads is closed if it holds the
//! other end of each channel that one of them waits on. Nothing outside it can then change what it
//! may do, so any run can be reordered to begin in it.

use super::derive::Derivatives;
use super::parts::{Part, PartId};
use super::state::{Move, State};
use crate::lint::graph::may_overlap;
use crate::protocol::action::Kind;
use crate::protocol::terms::{ChannelId, Offer, RoleId, Terms};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// The actions of each kind on each channel that the search follows.
pub(super) type Chosen = FxHashSet<(Kind, ChannelId)>;

/// A view, or a branch of one.
type Thread = (RoleId, PartId);

#[derive(Default)]
pub(super) struct Threads {
    branches: FxHashMap<PartId, Rc<[PartId]>>,
    channels: FxHashMap<PartId, Rc<[ChannelId]>>,
}

impl Threads {
    /// The smallest persistent set found among `moves`, unless that is all of them.
    ///
    /// It has an action that is due. A run that comes to rest must take that or a rival of it,
    /// which is why no state of rest is missed.
    pub fn choose(
        &mut self,
        state: &State,
        moves: &[Move],
        derivatives: &mut Derivatives,
        terms: &Terms,
    ) -> Option<Chosen> {
        let key = |it: &Move| (it.action.kind, it.action.channel);
        let enabled: Chosen = moves.iter().map(key).collect();
        let mut best = (moves.len(), None);
        for first in moves.iter().filter(|it| it.is_due) {
            if best.0 == 1 {
                break;
            }
            let (from, to) = terms.channels[first.action.channel];
            let role = if first.action.kind == Kind::Recv { to } else { from };
            let start = self.thread(state, role, first.action.channel, derivatives);
            let (mut pending, mut seen) = (vec![start], FxHashSet::from_iter([start]));
            let (mut chosen, mut count) = (Chosen::default(), 0);
            while let Some((role, part)) = pending.pop().filter(|_| count < best.0) {
                for offer in derivatives.offers(part).iter() {
                    let (kind, channel) = (offer.kind, offer.pattern.channel);
                    derivatives.parts.steps += 1;
                    let is_enabled = enabled.contains(&(kind, channel));
                    count += usize::from(chosen.insert((kind, channel)) && is_enabled);
                    let waits = match kind {
                        Kind::Recv => state.channels.queue(channel).is_empty(),
                        Kind::Send => !state.channels.queue(channel).is_empty(),
                        Kind::Sync => true,
                        Kind::Close => false,
                    };
                    let (from, to) = terms.channels[channel];
                    let peer = if role == from { to } else { from };
                    let peer = waits.then(|| self.thread(state, peer, channel, derivatives));
                    pending.extend(peer.filter(|&peer| seen.insert(peer)));
                }
            }
            let size = moves.iter().filter(|it| chosen.contains(&key(it))).count();
            if count < best.0 && size < best.0 {
                best = (size, Some(chosen));
            }
        }
        best.1
    }

    /// The smallest thread of `role` that has to act before `role` does on `channel`.
    fn thread(
        &mut self,
        state: &State,
        role: RoleId,
        channel: ChannelId,
        derivatives: &mut Derivatives,
    ) -> Thread {
        let mut part = state.views[role as usize];
        loop {
            let branches = self.branches(part, derivatives);
            let mut uses = |it: &PartId| self.channels(*it, derivatives).contains(&channel);
            match branches.iter().copied().find(&mut uses) {
                Some(branch) => part = branch,
                None => return (role, part),
            }
        }
    }

    /// If `part` stands in a `par`, those of its branches that are threads. One that may end is
    /// not, since leaving the `par` would take its actions away.
    fn branches(&mut self, part: PartId, derivatives: &mut Derivatives) -> Rc<[PartId]> {
        if let Some(known) = self.branches.get(&part) {
            return Rc::clone(known);
        }
        let parts = &derivatives.parts;
        let readings = parts.branches(part);
        let head = parts.split(readings[0]).0;
        let mut all = match parts.get(head) {
            Part::Par(all) if readings.iter().all(|&it| parts.split(it).0 == head) => all.to_vec(),
            _ => Vec::new(),
        };
        if !all.is_empty() && is_open_ended(&all, &readings, derivatives) {
            all.clear();
        }
        let channels: Vec<_> = all.iter().map(|&it| self.channels(it, derivatives)).collect();
        let mut users = FxHashMap::<ChannelId, usize>::default();
        channels.iter().flat_map(|it| it.iter()).for_each(|&it| *users.entry(it).or_default() += 1);
        let threads = all.iter().zip(&channels).filter(|(branch, channels)| {
            !derivatives.parts.facts(**branch).may_end && channels.iter().all(|it| users[it] == 1)
        });
        let threads: Rc<[PartId]> = threads.map(|(branch, _)| *branch).collect();
        derivatives.parts.steps += users.len();
        derivatives.parts.bytes += 96 + size_of_val(&*threads);
        Rc::clone(self.branches.entry(part).or_insert(threads))
    }

    fn channels(&mut self, part: PartId, derivatives: &mut Derivatives) -> Rc<[ChannelId]> {
        let channels = self.channels.entry(part).or_insert_with(|| {
            let statements = derivatives.statements(part, false);
            let mut channels: Vec<_> = statements.iter().map(|it| it.pattern.channel).collect();
            channels.sort_unstable();
            channels.dedup();
            derivatives.parts.bytes += 96 + size_of_val(&*channels);
            channels.into()
        });
        Rc::clone(channels)
    }
}

/// Whether one action may both continue the `par` at the head of `readings` and follow it. How it
/// is read then depends on whether the other `branches` have finished, so they are not independent.
fn is_open_ended(branches: &[PartId], readings: &[PartId], derivatives: &mut Derivatives) -> bool {
    let mut exits = Vec::new();
    for &reading in readings {
        exits.extend_from_slice(&derivatives.offers(derivatives.parts.split(reading).1));
    }
    let lingering: Vec<_> = branches.iter().flat_map(|&it| lingering(it, derivatives)).collect();
    derivatives.parts.steps += lingering.len() * exits.len() / 16;
    lingering.iter().any(|offer| exits.iter().any(|exit| may_overlap(offer, exit)))
}

/// At least the actions that `part` can take at a point where it may end.
fn lingering(part: PartId, derivatives: &mut Derivatives) -> Vec<Offer> {
    let parts = &derivatives.parts;
    let links: Vec<_> = parts.links(part).collect();
    let last = links.iter().rposition(|&link| !parts.facts(link).may_end);
    let optional = &links[last.map_or(0, |last| last + 1)..];
    let mut found: Vec<_> =
        optional.iter().flat_map(|&link| derivatives.statements(link, false)).collect();
    match last.map(|last| derivatives.parts.get(links[last]).clone()) {
        Some(Part::Par(branches)) => {
            found.extend(branches.iter().flat_map(|&it| lingering(it, derivatives)))
        }
        // A choice is not made early, so one branch may be over while another goes on.
        Some(Part::Choice(branches)) => {
            for &branch in branches.iter() {
                let (first, rest) = derivatives.parts.split(branch);
                let is_single = matches!(derivatives.parts.get(first), Part::Action(..));
                found.extend(derivatives.statements(if is_single { rest } else { branch }, false));
            }
        }
        _ => {}
    }
    found
}
