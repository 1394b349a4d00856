//! A shortcut for the commonest actions of a route: a send or a receive along a first edge, or in
//! an outermost `each` that has no key or an integer one, and no more than a pattern for its guard.
//!
//! It does what a [descent](super::conversations::Descent) would, with the edge, the pattern and
//! the facts about both states looked up beforehand.

use super::conversations::{Conversation, Open};
use super::edge::{DECISION, IDLE, Key, NOWHERE, StateId};
use super::path::{Hop, Hops, Path};
use super::route::Way;
use super::tables::Tables;
use super::{Compiled, Lane, Route};
use crate::action::Kind;
use crate::digest::{Digest, Probe};
use crate::primitive::{Guard, Guarded};
use crate::terms::{LabelId, OTHER_LABEL};
use crossbeam_utils::CachePadded;
use std::sync::Arc;

/// A larger automaton gets no shortcut, which would take memory for each state and each lane.
const MAX_STATES: usize = 64;

/// All that the actions with one label touch, on one route. They run under their queue's lock, for
/// which another core may be waiting, so this saves them a dozen loads that depend on each other.
pub struct Hopper {
    pub label: LabelId,
    /// In a conversation, that of the `each`. The lock of its home guards what is open.
    lane: Lane,
    shortcut: Option<Shortcut>,
}

type Conversations = Arc<CachePadded<Guarded<Open>>>;

enum Shortcut {
    FirstEdge,
    /// The same in a view, which has no streams.
    InView,
    /// For a send and for a receive.
    Counted {
        open: Conversations,
        counts: [Option<Count>; 2],
    },
    /// With the key, if the roles' names give it.
    Keyed {
        open: Conversations,
        hops: Hops,
        probe: Probe,
        key: Option<i64>,
    },
}

/// What an action does to the runs of an `each` with no key.
#[derive(Clone, Copy)]
struct Count {
    /// The states that a run leaves and enters, counted from the start, unless it begins or ends.
    from: Option<u32>,
    to: Option<u32>,
    unfinished: i8,
}

impl Tables {
    pub(super) fn hops(&self, path: &Path, label: LabelId) -> Option<Hops> {
        let [each] = &path.eaches[..] else { return None };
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
                owes: !self.row(target).may_end,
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
    /// One for each of the route's labels. The last takes every other.
    pub fn hoppers(&self, route: &Route) -> impl Iterator<Item = Hopper> {
        let shortcut = |way: &Way| {
            let Some(path) = &way.path else {
                return Some(if self.terms.causal {
                    Shortcut::InView
                } else {
                    Shortcut::FirstEdge
                });
            };
            let (hops, probe) = (path.hops.clone()?, path.probe?);
            let open = self.open[self.tables.bodies[path.eaches[0] as usize].place].clone();
            Some(match path.parts[..] {
                [] if probe != Probe::Nothing => return None,
                [] => Shortcut::Counted {
                    open,
                    counts: [Kind::Send, Kind::Recv]
                        .map(|kind| hops.count(path.sources[kind as usize]?, kind)),
                },
                [None] => Shortcut::Keyed { open, hops, probe, key: Some(route.index(0)?) },
                _ => Shortcut::Keyed { open, hops, probe, key: None },
            })
        };
        route.ways.iter().map(move |way| Hopper {
            label: way.label,
            lane: way.lane.clone(),
            shortcut: shortcut(way),
        })
    }
}

impl Hops {
    fn count(&self, source: StateId, kind: Kind) -> Option<Count> {
        let (hop, from) =
            (self.from(source, kind)?, Some(source - self.start).filter(|&it| it > 0));
        let to = (!hop.is_over && hop.target != IDLE).then(|| hop.target - self.start);
        // A run that begins owes nothing before it does, even if the start may not end.
        Some(Count { from, to, unfinished: from.map_or(hop.owes.into(), |_| hop.unfinished) })
    }

    #[inline(always)]
    fn from(&self, state: StateId, kind: Kind) -> Option<Hop> {
        self.by_state.get(state.wrapping_sub(self.start) as usize)?[(kind == Kind::Recv) as usize]
    }
}

impl Hopper {
    /// Takes a send or a receive, or changes nothing.
    #[inline(always)]
    pub fn try_hop<const RECEIVES: bool>(&self, digest: &Digest) -> Option<()> {
        let (Shortcut::InView, kind) = (self.shortcut.as_ref()?, kind::<RECEIVES>()) else {
            return self.try_beyond::<RECEIVES>(digest);
        };
        let region = &*self.lane.region;
        let _held = region.lock.hold();
        let key = Key::new(self.lane.id, kind, false);
        region.advance(self.lane.first_edges(region)?.target(key, digest.label)?);
        super::note(&region.in_flight[0], kind);
        Some(())
    }

    #[inline(never)]
    fn try_beyond<const RECEIVES: bool>(&self, digest: &Digest) -> Option<()> {
        let kind = kind::<RECEIVES>();
        match self.shortcut.as_ref()? {
            Shortcut::Counted { open, counts } => {
                let count = counts[RECEIVES as usize].as_ref()?;
                self.count(&mut self.lock(open), count, kind)
            }
            Shortcut::Keyed { probe, .. } if ![Probe::Nothing, digest.probe].contains(probe) => {
                None
            }
            Shortcut::Keyed { open, hops, key, .. } => self.follow(
                &mut self.lock(open),
                hops,
                (key.unwrap_or(digest.key), digest.length),
                kind,
            ),
            _ => {
                let _held = self.lane.region.lock.hold();
                self.lane.try_first_edge(kind, digest.label).then_some(())
            }
        }
    }

    #[inline(always)]
    fn lock<'a>(&'a self, open: &'a Conversations) -> Guard<'a, Open> {
        self.lane.region.lock.lock();
        // SAFETY: this is the lock that `Compiled::open` takes for them.
        unsafe { open.enter(&self.lane.region.lock) }
    }

    /// Tells the protocol around the `each` of a hop, and counts it if that agrees.
    #[inline(always)]
    fn commit(&self, unfinished: &mut usize, change: i8, kind: Kind) -> Option<()> {
        let left = unfinished.wrapping_add_signed(change.into());
        let around = Key::new(self.lane.id, Kind::Recv, left > 0);
        self.lane.commit(kind, self.lane.first_edge(around, OTHER_LABEL)?);
        *unfinished = left;
        Some(())
    }

    #[inline(always)]
    fn count(&self, open: &mut Open, count: &Count, kind: Kind) -> Option<()> {
        let is_missing = |from| open.counts.get(from as usize).is_none_or(|&runs| runs == 0);
        if open.counts.is_empty() || open.cancelled > 0 || count.from.is_some_and(is_missing) {
            return None;
        }
        self.commit(&mut open.unfinished, count.unfinished, kind)?;
        count.from.inspect(|&from| open.counts[from as usize] -= 1);
        count.to.inspect(|&to| open.counts[to as usize] += 1);
        Some(())
    }

    #[inline(always)]
    fn follow(
        &self,
        open: &mut Open,
        hops: &Hops,
        (key, length): (i64, u16),
        kind: Kind,
    ) -> Option<()> {
        let has_room = open.has_room();
        let old = open.numbers.get_mut(key);
        let hop =
            hops.from(old.as_ref().map(|it| it.state).or(has_room.then_some(hops.start))?, kind)?;
        if !(hop.lengths[0]..=hop.lengths[1]).contains(&length) {
            return None;
        }
        self.commit(&mut open.unfinished, hop.unfinished, kind)?;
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

#[inline(always)]
const fn kind<const RECEIVES: bool>() -> Kind {
    if RECEIVES { Kind::Recv } else { Kind::Send }
}
