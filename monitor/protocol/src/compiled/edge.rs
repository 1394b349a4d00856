//! The numbers by which the tables name things, and the edges between states.

use crate::action::Kind;
use crate::terms::{GuardId, LabelId};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(super) type LaneId = u32;
pub(super) type StateId = u32;
pub(super) type RegionId = u32;
pub(super) type ParId = u32;

pub(super) const ROOT: RegionId = 0;
/// The state of a region that has ended or has not begun. It allows nothing and may end.
pub(super) const IDLE: StateId = 0;
/// The state of a region whose real one is [travelling](super::travel), and that of an empty line.
pub(super) const AWAY: StateId = 1;
/// On an edge, any label. It sorts last, so an edge for the very label is found first.
pub(super) const ANY_LABEL: LabelId = LabelId::MAX;
/// Stands for the label of a `close` where a channel is split.
pub(super) const CLOSE: LabelId = LabelId::MAX - 2;
/// How many lanes can count their messages on the cache line of one region.
pub(super) const COUNTERS: usize = 4;
/// Set in a target that is a [`Decision`], not a state.
pub(super) const DECISION: u32 = 1 << 31;
/// The target where the guards allow nothing.
pub(super) const NOWHERE: u32 = u32::MAX;

/// A lane and what is done on it, in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key(u32);

impl Key {
    const NONE: Key = Key(u32::MAX);

    /// `more` marks a receive that leaves messages in the channel, which only a stream allows.
    /// That one bit is all that an automaton needs to know of a stream's length. On the lane of an
    /// `each`, every action is a receive, and the bit says that a conversation is left unfinished.
    #[inline]
    pub fn new(lane: LaneId, kind: Kind, more: bool) -> Key {
        Key(lane << 3 | (kind as u32) << 1 | more as u32)
    }

    pub fn lane(self) -> LaneId {
        self.0 >> 3
    }

    pub fn kind_number(self) -> usize {
        (self.0 >> 1 & 3) as usize
    }

    pub fn is_last_receive(self) -> bool {
        self == Key::new(self.lane(), Kind::Recv, false)
    }

    /// Sends and rendezvous, last receives and closes, and other receives.
    #[inline(always)]
    pub fn column(self) -> usize {
        (self.0 & 3).saturating_sub(1) as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub key: Key,
    pub label: LabelId,
    /// A state, or a [`Decision`].
    pub target: u32,
}

impl Edge {
    pub const NONE: Edge = Edge { key: Key::NONE, label: ANY_LABEL, target: NOWHERE };

    #[inline]
    pub fn matches(&self, key: Key, label: LabelId) -> bool {
        self.key == key && (self.label == label || self.label == ANY_LABEL)
    }
}

/// A fork on whether a guard holds.
pub(super) struct Decision {
    pub guard: GuardId,
    pub yes: u32,
    pub no: u32,
}

/// The first edge of a state for each [column](Key::column), unless it has a guard. Most states have
/// no others. It fills one cache line.
#[repr(align(64))]
pub(super) struct FirstEdges {
    pub edges: [Edge; 3],
    /// Where the program keeps the text of the send's label, once a message has shown that. A label
    /// is a `&'static str`, so its address and length stand for it. Threads that race to fill these
    /// in write the same length, so any mixture of their stores is right.
    address: AtomicUsize,
    length: AtomicUsize,
}

impl FirstEdges {
    pub fn new(edges: [Edge; 3]) -> FirstEdges {
        FirstEdges { edges, address: 0.into(), length: usize::MAX.into() }
    }

    /// Where a send leads, if its edge is known to take the label with this `text`.
    #[inline(always)]
    pub fn spelt(&self, key: Key, text: &'static str) -> Option<StateId> {
        let is_spelt = || {
            self.address.load(Relaxed) == text.as_ptr().addr()
                && self.length.load(Relaxed) == text.len()
        };
        let edge = &self.edges[0];
        if edge.key == key && (is_spelt() || edge.label == ANY_LABEL) {
            Some(edge.target)
        } else {
            None
        }
    }

    /// As [`FirstEdges::target`] for a send, and learns the `text` of its label.
    pub fn spell(&self, key: Key, label: LabelId, text: &'static str) -> Option<StateId> {
        let target = self.target(key, label)?;
        if self.edges[0].label == label && self.address.load(Relaxed) == 0 {
            self.length.store(text.len(), Relaxed);
            self.address.store(text.as_ptr().addr(), Relaxed);
        }
        Some(target)
    }

    #[inline(always)]
    pub fn target(&self, key: Key, label: LabelId) -> Option<StateId> {
        let edge = &self.edges[key.column()];
        if edge.matches(key, label) { Some(edge.target) } else { None }
    }
}
