//! A shortcut for the commonest actions of a route: a send or a receive along a first edge, or in
//! an outermost `each` that has no key or an integer one, and no more than a pattern for its guard.
//!
//! It does what a [descent](super::conversations::Descent) would, with the edge, the pattern and
//! the facts about both states looked up beforehand.

use super::conversations::{Conversation, Open};
use super::edge::{DECISION, Edge, FirstEdges, IDLE, Key, NOWHERE, StateId};
use super::path::{Hop, Hops, Path};
use super::route::Way;
use super::tables::Tables;
use super::{Compiled, Region, Route};
use crate::action::Kind;
use crate::digest::{Digest, Probe};
use crate::primitive::{Guard, Guarded, prefetch_to_write};
use crate::terms::LabelId;
use crossbeam_utils::CachePadded;
use std::sync::Arc;

/// A larger automaton gets no shortcut, which would take memory for each state and each lane.
const MAX_STATES: usize = 64;

/// All that the sends, or the receives, with one label touch on one route. They run under their queue's
/// lock, for which another core may be waiting, so this saves them a dozen loads that depend on each other.
#[repr(C)]
pub struct Hopper {
    /// The home of its lane, which in a conversation is that of the `each`. Its lock guards what is open.
    region: Arc<Region>,
    first_edges: Arc<[FirstEdges]>,
    /// Of the action itself, or of one that leaves its `each` with no unfinished conversation.
    key: Key,
    label: LabelId,
    each: Option<Each>,
}

type Conversations = Arc<CachePadded<Guarded<Open>>>;

#[repr(u8)]
enum Each {
    Counted(Conversations, Count),
    Keyed(Conversations, Keyed),
}

/// What an action does to the runs of an `each` with no key.
struct Count {
    /// The states that a run leaves and enters, counted from the start. No run is counted there, so
    /// 0 says that one begins or ends.
    from: usize,
    to: usize,
    unfinished: isize,
}

struct Keyed {
    hops: Hops,
    kind: Kind,
    probe: Probe,
    /// Present if the roles' names give it.
    key: Option<i64>,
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
    /// The shortcut for the sends or the receives with `label`, if they have one.
    pub fn hopper(&self, route: &Route, kind: Kind, label: LabelId) -> Option<Hopper> {
        let Way { lane, path, .. } = route.way(kind, &Digest::of_label(label));
        let (region, first_edges) = (lane.region.clone(), lane.first_edges.clone());
        let key = Key::new(lane.id, kind, false);
        let hopper = Hopper { region, first_edges, key, label, each: None };
        let Some(path) = path else { return Some(hopper).filter(|_| !lane.streams) };
        let (hops, probe) = (path.hops.clone()?, path.probe?);
        let open = self.open[self.tables.bodies[path.eaches[0] as usize].place].clone();
        let each = match path.parts[..] {
            [] if probe != Probe::Nothing => return None,
            [] => Each::Counted(open, hops.count(path.sources[kind as usize]?, kind)?),
            [None] => Each::Keyed(open, Keyed { hops, kind, probe, key: Some(route.index(0)?) }),
            _ => Each::Keyed(open, Keyed { hops, kind, probe, key: None }),
        };
        Some(Hopper { key: Key::new(lane.id, Kind::Recv, false), each: Some(each), ..hopper })
    }
}

impl Hops {
    fn count(&self, source: StateId, kind: Kind) -> Option<Count> {
        let (hop, place) = (self.from(source, kind)?, |state| (state - self.start) as usize);
        let from = place(source);
        let to = if hop.is_over || hop.target == IDLE { 0 } else { place(hop.target) };
        // A run that begins owes nothing before it does, even if the start may not end.
        let unfinished = if from == 0 { hop.owes.into() } else { hop.unfinished.into() };
        Some(Count { from, to, unfinished })
    }

    #[inline(always)]
    fn from(&self, state: StateId, kind: Kind) -> Option<Hop> {
        self.by_state.get(state.wrapping_sub(self.start) as usize)?[(kind == Kind::Recv) as usize]
    }
}

impl Hopper {
    /// Takes an action of the `kind` that it was made for, or changes nothing. It does not wait for
    /// a lock, so that it calls nothing and its caller can keep everything in registers.
    #[inline(always)]
    pub fn try_hop(&self, kind: Kind, digest: &Digest) -> Option<()> {
        let region = &*self.region;
        match &self.each {
            None => {
                let _held = region.lock.try_hold()?;
                let edge = self.first_edge(region, usize::from(kind == Kind::Recv))?;
                edge.matches(self.key, self.label).then(|| Self::advance(region, kind, edge))
            }
            Some(Each::Counted(open, count)) => self.count(kind, &mut *self.lock(open)?, count),
            Some(Each::Keyed(_, it)) if ![Probe::Nothing, digest.probe()].contains(&it.probe) => {
                None
            }
            Some(Each::Keyed(open, keyed)) => self.follow(open, keyed, digest.key, digest.length()),
        }
    }

    #[inline(always)]
    fn first_edge(&self, region: &Region, column: usize) -> Option<&Edge> {
        Some(&self.first_edges.get(region.state() as usize)?.edges[column])
    }

    #[inline(always)]
    fn advance(region: &Region, kind: Kind, edge: &Edge) {
        region.set(edge.target);
        super::region::add(&region.hops[usize::from(kind == Kind::Recv)], 1);
    }

    #[inline(always)]
    fn lock<'a>(&'a self, open: &'a Conversations) -> Option<Guard<'a, Open>> {
        let lock = &self.region.lock;
        // A task that has moved to another core then waits for the three lines at once.
        prefetch_to_write(Arc::as_ptr(open));
        prefetch_to_write(&self.region.hops);
        // SAFETY: this is the lock that `Compiled::open` takes for them.
        lock.try_lock().then(|| unsafe { open.enter(lock) })
    }

    /// Tells the protocol around the `each` of a hop, and counts it if that agrees.
    #[inline(always)]
    fn commit(&self, kind: Kind, unfinished: &mut usize, change: isize) -> Option<()> {
        let (region, left) = (&*self.region, unfinished.wrapping_add_signed(change));
        let edge = self.first_edge(region, 1 + usize::from(left > 0))?;
        // The column has told whether any is left, and the lane of an `each` has no labels.
        (edge.key.lane() == self.key.lane()).then(|| Self::advance(region, kind, edge))?;
        *unfinished = left;
        Some(())
    }

    #[inline(always)]
    fn count(&self, kind: Kind, open: &mut Open, count: &Count) -> Option<()> {
        let Open { counts, unfinished, cancelled: 0, .. } = open else { return None };
        let counts = counts.as_mut_slice();
        let Count { from, to, .. } = *count;
        if from >= counts.len() || to >= counts.len() || (from > 0 && counts[from] == 0) {
            return None;
        }
        self.commit(kind, unfinished, count.unfinished)?;
        counts[from] -= usize::from(from > 0);
        counts[to] += usize::from(to > 0);
        Some(())
    }

    #[inline(never)]
    fn follow(&self, open: &Conversations, keyed: &Keyed, key: i64, length: u16) -> Option<()> {
        let (Keyed { hops, kind, .. }, key) = (keyed, keyed.key.unwrap_or(key));
        let open = &mut *self.lock(open)?;
        let has_room = open.has_room();
        let old = open.numbers.get_mut(key);
        let state = old.as_ref().map(|it| it.state).or(has_room.then_some(hops.start))?;
        let hop = hops.from(state, *kind)?;
        if !(hop.lengths[0]..=hop.lengths[1]).contains(&length) {
            return None;
        }
        self.commit(*kind, &mut open.unfinished, hop.unfinished.into())?;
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
