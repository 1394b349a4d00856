//! The commonest action of all: one along a first edge, by a channel that keeps its lane at hand.
//!
//! Every instruction here counts twice. It takes its own time, and it takes room in the processor's
//! window, which could otherwise reach the next action and overlap the two cache misses.

use super::tables::{ANY_LABEL, Edge, IDLE, Key, OTHER_LABEL, StateId};
use super::{Compiled, Lane, Region};
use crate::action::Kind;
use crate::machine::Machine;
use crate::plan::Plan;
use crate::terms::LabelId;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

/// The first edge of a state for each [column](Key::column), unless it has a guard. Most states have
/// no others. It fills one cache line.
#[repr(align(64))]
pub(super) struct FirstEdges {
    edges: [Edge; 3],
    /// Where the program keeps the text of the send's label and of the receive's, once a message has
    /// shown that. A label is a `&'static str`, so its address and length stand for it. Threads that
    /// race to fill these in write the same length, so any mixture of their stores is right.
    addresses: [AtomicUsize; 2],
    lengths: [AtomicU32; 2],
}

impl FirstEdges {
    pub fn new(edges: [Edge; 3]) -> FirstEdges {
        FirstEdges {
            edges,
            addresses: Default::default(),
            lengths: [u32::MAX; 2].map(AtomicU32::new),
        }
    }

    #[inline(always)]
    fn is_spelt(&self, column: usize, text: &'static str) -> bool {
        self.addresses[column].load(Relaxed) == text.as_ptr().addr()
            && self.lengths[column].load(Relaxed) as usize == text.len()
    }

    #[inline(always)]
    pub fn target(&self, key: Key, label: LabelId) -> Option<StateId> {
        let edge = &self.edges[key.column()];
        edge.matches(key, label).then_some(edge.target)
    }
}

/// The lane of all the actions along a channel of a strict protocol.
/// What the usual action reads comes first.
#[repr(C)]
pub struct Shortcut {
    /// A send's and a receive's.
    keys: [Key; 2],
    lane: Lane,
    plan: Arc<Plan>,
    machine: Arc<Machine>,
}

impl Shortcut {
    pub(crate) fn new(lane: Lane, plan: Arc<Plan>, machine: Arc<Machine>) -> Shortcut {
        let keys = [Kind::Send, Kind::Recv].map(|kind| Key::new(lane.id, kind, false));
        Shortcut { keys, lane, plan, machine }
    }

    /// Its lane's home. The caller locks it and hands it back, since a load after a locked
    /// instruction waits for that, and loading this again would lengthen every action's chain of them.
    #[inline(always)]
    pub fn home(&self) -> &Region {
        &self.lane.region
    }

    /// Takes a send of a strict protocol if it is plainly allowed. A `false` is no verdict, and
    /// changes nothing. The caller holds the home's lock.
    #[inline(always)]
    pub fn try_send(&self, home: &Region, text: &'static str) -> bool {
        let Some(target) = self.spelt(home, Kind::Send, text) else {
            return self.try_beyond(Kind::Send, Some(text));
        };
        home.advance(target);
        if self.lane.streams {
            self.lane.note(Kind::Send);
        }
        true
    }

    /// As [`Shortcut::try_send`]. In strict order the send has settled the label.
    #[inline(always)]
    pub fn try_recv(&self, home: &Region) -> bool {
        let lane = &self.lane;
        if lane.streams {
            return lane.try_first_edge(Kind::Recv, OTHER_LABEL)
                || self.try_beyond(Kind::Recv, None);
        }
        match lane.first_edges(home).map(|first| &first.edges[1]) {
            Some(edge) if edge.matches(self.keys[1], OTHER_LABEL) => home.advance(edge.target),
            _ => return self.try_beyond(Kind::Recv, None),
        }
        true
    }

    /// Where the first edge leads, if it is known to take this label.
    #[inline(always)]
    fn spelt(&self, home: &Region, kind: Kind, text: &'static str) -> Option<StateId> {
        let (first, column) = (self.lane.first_edges(home)?, column(kind));
        let edge = &first.edges[column];
        let fits = edge.key == self.keys[column]
            && (first.is_spelt(column, text) || edge.label == ANY_LABEL);
        if fits { Some(edge.target) } else { None }
    }

    #[cold]
    fn try_beyond(&self, kind: Kind, text: Option<&'static str>) -> bool {
        let Machine::Compiled(engine) = &*self.machine else { return false };
        let label = text.map_or(OTHER_LABEL, |text| self.plan.label(text));
        let lane = &self.lane;
        if kind == Kind::Send
            && lane.region.state() == IDLE
            && engine.next_round(lane, (self.keys[0], label), || true).is_some()
        {
            lane.region.count();
            lane.note(Kind::Send);
            return true;
        }
        self.try_slowly(engine, kind, label, text)
    }

    #[inline(never)]
    fn try_slowly(
        &self,
        engine: &Compiled,
        kind: Kind,
        label: LabelId,
        text: Option<&'static str>,
    ) -> bool {
        let (lane, column) = (&self.lane, column(kind));
        if let Some((first, text)) = lane.first_edges(&lane.region).zip(text)
            && (first.edges[column].key, first.edges[column].label) == (self.keys[column], label)
            && first.addresses[column].load(Relaxed) == 0
            && let Ok(length) = u32::try_from(text.len())
        {
            first.lengths[column].store(length, Relaxed);
            first.addresses[column].store(text.as_ptr().addr(), Relaxed);
        }
        engine.try_step(lane, kind, label)
    }
}

/// The place of a send or a receive among the keys, the first edges and their spellings.
#[inline(always)]
fn column(kind: Kind) -> usize {
    usize::from(kind == Kind::Recv)
}
