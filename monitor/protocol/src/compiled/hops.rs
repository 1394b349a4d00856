//! A shortcut for the commonest action in a conversation: a send or a receive in an outermost
//! `each`, with an integer for its key and no more than a pattern for its guard.
//!
//! It does what a [descent](super::conversations::Descent) would, with the edge, the pattern and
//! the facts about both states looked up beforehand.

use super::conversations::{Conversation, Open};
use super::each::Path;
use super::tables::{DECISION, Key, NOWHERE, OTHER_LABEL, StateId, Tables};
use super::{Compiled, Lane, Route};
use crate::action::Kind;
use crate::digest::{Digest, Probe};
use crate::primitive::Guarded;
use crate::terms::LabelId;
use crossbeam_utils::CachePadded;
use std::sync::Arc;

/// A larger automaton gets no shortcut, which would take memory for each state and each lane.
const MAX_STATES: usize = 64;

/// What one label does to a conversation in each state.
#[derive(Clone)]
pub(super) struct Hops {
    start: StateId,
    /// For a send and for a receive, from the start state on.
    by_state: Arc<[[Option<Hop>; 2]]>,
}

#[derive(Clone, Copy)]
struct Hop {
    target: StateId,
    /// The fewest and the most items that the value may have.
    lengths: [u16; 2],
    /// What it adds to the number of conversations that may not end.
    unfinished: i8,
    is_over: bool,
}

/// All that such actions with one label touch, on one route. They run under their queue's lock, for
/// which another core may be waiting, so this saves them a dozen loads that depend on each other.
pub struct Hopper {
    pub label: LabelId,
    probe: Probe,
    /// The key, if the roles' names give it.
    key: Option<i64>,
    hops: Hops,
    /// That of the `each`. The lock of its home guards `open`.
    lane: Lane,
    open: Arc<CachePadded<Guarded<Open>>>,
}

impl Tables {
    pub(super) fn hops(&self, path: &Path, label: LabelId) -> Option<Hops> {
        let ([each], [_]) = (&path.eaches[..], &path.parts[..]) else { return None };
        let body = path.probe.map(|_| &self.bodies[*each as usize])?;
        let hop = |state, kind| {
            let mut target = self.target(state, Key::new(path.lane, kind, false), label)?;
            let mut lengths = [0, u16::MAX];
            if target & DECISION != 0 && target != NOWHERE {
                let decision = self.decision(target);
                if let Some((length, exact)) = self.shapes[decision.guard as usize] {
                    lengths = [length as u16, if exact { length as u16 } else { u16::MAX }];
                }
                target = decision.yes;
            }
            (target & DECISION == 0).then(|| Hop {
                target,
                lengths,
                unfinished: self.row(state).may_end as i8 - self.row(target).may_end as i8,
                is_over: self.row(target).fresh,
            })
        };
        let hops = |state| [hop(state, Kind::Send), hop(state, Kind::Recv)];
        let is_plain = body.nested == 0 && body.states.len() <= MAX_STATES;
        is_plain.then(|| Hops {
            start: body.states.start,
            by_state: body.states.clone().map(hops).collect(),
        })
    }
}

impl Compiled {
    pub fn hoppers(&self, route: &Route) -> impl Iterator<Item = Hopper> {
        route.ways.iter().filter_map(|way| {
            let path = way.path.as_ref()?;
            Some(Hopper {
                hops: path.hops.clone()?,
                label: way.label,
                probe: path.probe?,
                key: if path.parts[0].is_some() { None } else { Some(route.index(0)?) },
                lane: way.lane.clone(),
                open: self.open[self.tables.bodies[path.eaches[0] as usize].place].clone(),
            })
        })
    }
}

impl Hopper {
    /// Takes a send or a receive, or changes nothing.
    #[inline(always)]
    pub fn try_hop(&self, kind: Kind, digest: &Digest) -> Option<()> {
        let is_probed = self.probe == Probe::Nothing || self.probe == digest.probe;
        is_probed.then(|| self.hop(kind, self.key.unwrap_or(digest.key), digest.length))?
    }

    #[inline(always)]
    fn hop(&self, kind: Kind, key: i64, length: u16) -> Option<()> {
        let Hopper { hops, lane, .. } = self;
        lane.region.lock.lock();
        // SAFETY: this is the lock that `Compiled::open` takes for them.
        let open = &mut *unsafe { self.open.enter(&lane.region.lock) };
        let has_room = open.has_room();
        let old = open.numbers.get_mut(key);
        let state = old.as_ref().map(|it| it.state).or(has_room.then_some(hops.start))?;
        let row = hops.by_state.get(state.wrapping_sub(hops.start) as usize)?;
        let hop = row[(kind == Kind::Recv) as usize]?;
        if !(hop.lengths[0]..=hop.lengths[1]).contains(&length) {
            return None;
        }
        let unfinished = open.unfinished.wrapping_add_signed(hop.unfinished.into());
        let around = Key::new(lane.id, Kind::Recv, unfinished > 0);
        lane.commit(kind, lane.first_edge(around, OTHER_LABEL)?);
        open.unfinished = unfinished;
        match (old, hop.is_over) {
            (Some(conversation), false) => conversation.state = hop.target,
            (Some(_), true) => drop(open.numbers.remove(key)),
            (None, false) => {
                open.numbers.insert(key, Conversation { state: hop.target, nested: None })
            }
            (None, true) => {}
        }
        Some(())
    }
}
