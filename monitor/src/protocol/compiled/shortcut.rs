//! The commonest action of all: one along a first edge, by a channel that keeps its lane at hand.
//!
//! Every instruction here counts twice. It takes its own time, and it takes room in the processor's
//! window, which could otherwise reach the next action and overlap the two cache misses.

use super::tables::{ANY_LABEL, Edge, IDLE, Key, OTHER_LABEL, StateId};
use super::{Compiled, Lane};
use crate::primitive::SpinLock;
use crate::protocol::action::Kind;
use crate::protocol::machine::Machine;
use crate::protocol::plan::Plan;
use crate::protocol::terms::LabelId;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The first edge of a state for each [column](Key::column), unless it has a guard. Most states have
/// no others.
pub(super) struct FirstEdges {
    edges: [Edge; 3],
    /// Those of the send's label and of the receive's.
    spellings: [Spelling; 2],
}

/// Where the program keeps the text of an edge's label, once a message has shown that. A label is a
/// `&'static str`, so its address and length stand for it. Threads that race to fill this in write
/// the same length, so any mixture of their stores is right.
struct Spelling {
    address: AtomicUsize,
    length: AtomicUsize,
}

impl FirstEdges {
    pub fn new(edges: [Edge; 3]) -> FirstEdges {
        let unknown = |()| Spelling { address: 0.into(), length: usize::MAX.into() };
        FirstEdges { edges, spellings: [(); 2].map(unknown) }
    }

    #[inline(always)]
    pub fn target(&self, key: Key, label: LabelId) -> Option<StateId> {
        let edge = &self.edges[key.column()];
        edge.matches(key, label).then_some(edge.target)
    }
}

/// The lane of all the sends along a channel, or of all the receives.
pub(crate) struct Shortcut {
    key: Key,
    lane: Lane,
    kind: Kind,
    plan: Arc<Plan>,
    machine: Arc<Machine>,
}

impl Shortcut {
    pub(in crate::protocol) fn new(
        lane: Lane,
        kind: Kind,
        plan: Arc<Plan>,
        machine: Arc<Machine>,
    ) -> Shortcut {
        Shortcut { key: Key::new(lane.id, kind, false), lane, kind, plan, machine }
    }

    /// The lock of its lane's home.
    #[inline(always)]
    pub fn lock(&self) -> &SpinLock {
        &self.lane.region.lock
    }

    /// Takes a send of a strict protocol if it is plainly allowed. A `false` is no verdict, and
    /// changes nothing. The caller holds the home's lock.
    #[inline(always)]
    pub fn try_send(&self, text: &'static str) -> bool {
        let Some(target) = self.spelt(Kind::Send, text) else { return self.try_beyond(Some(text)) };
        self.lane.region.advance(target);
        if self.lane.streams {
            self.lane.note(Kind::Send);
        }
        true
    }

    /// As [`Shortcut::try_send`]. In strict order the send has settled the label.
    #[inline(always)]
    pub fn try_recv(&self) -> bool {
        let lane = &self.lane;
        if lane.streams {
            return lane.try_first_edge(Kind::Recv, OTHER_LABEL) || self.try_beyond(None);
        }
        match lane.first_edges().map(|first| &first.edges[1]) {
            Some(edge) if edge.matches(self.key, OTHER_LABEL) => lane.region.advance(edge.target),
            _ => return self.try_beyond(None),
        }
        true
    }

    /// Takes an action of a view, whose lock is not the queue's, if it is free and plainly allows it.
    #[inline(always)]
    pub fn try_in_view(&self, kind: Kind, text: &'static str) -> bool {
        let region = &*self.lane.region;
        let Some(_held) = region.lock.try_hold() else { return false };
        let Some(target) = self.spelt(kind, text) else { return self.try_beyond(Some(text)) };
        region.advance(target);
        super::note(&region.in_flight[0], kind);
        true
    }

    /// Where the first edge leads, if it is known to take this label.
    #[inline(always)]
    fn spelt(&self, kind: Kind, text: &'static str) -> Option<StateId> {
        let (first, column) = (self.lane.first_edges()?, usize::from(kind == Kind::Recv));
        let (edge, Spelling { address, length }) = (&first.edges[column], &first.spellings[column]);
        let is_spelt =
            || address.load(Relaxed) == text.as_ptr().addr() && length.load(Relaxed) == text.len();
        let fits = edge.key == self.key && (is_spelt() || edge.label == ANY_LABEL);
        if fits { Some(edge.target) } else { None }
    }

    #[cold]
    fn try_beyond(&self, text: Option<&'static str>) -> bool {
        let Machine::Compiled(engine) = &*self.machine else { return false };
        let label = text.map_or(OTHER_LABEL, |text| self.plan.label(text));
        let lane = &self.lane;
        if self.kind == Kind::Send
            && lane.region.state() == IDLE
            && engine.next_round(lane, (self.key, label), || true).is_some()
        {
            lane.region.count();
            lane.note(Kind::Send);
            return true;
        }
        self.try_slowly(engine, label, text)
    }

    #[inline(never)]
    fn try_slowly(&self, engine: &Compiled, label: LabelId, text: Option<&'static str>) -> bool {
        let (lane, column) = (&self.lane, usize::from(self.kind == Kind::Recv));
        if let Some((first, text)) = lane.first_edges().zip(text)
            && (first.edges[column].key, first.edges[column].label) == (self.key, label)
            && first.spellings[column].address.load(Relaxed) == 0
        {
            first.spellings[column].length.store(text.len(), Relaxed);
            first.spellings[column].address.store(text.as_ptr().addr(), Relaxed);
        }
        engine.try_step(lane, self.kind, label)
    }
}
