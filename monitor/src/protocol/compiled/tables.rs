//! What a protocol compiles to: a tree of regions, each running small deterministic automata.
//!
//! A `par` whose branches use different channels is one state of its region, and each branch runs
//! in a child region. The states of all regions are numbered together.

use crate::protocol::action::{Kind, Offer};
use crate::protocol::terms::{ChannelId, GuardId, LabelId};
use std::ops::Range;

pub(super) type StateId = u32;
pub(super) type RegionId = u32;
pub(super) type ParId = u32;

pub(super) const ROOT: RegionId = 0;
/// The state of a region that has ended or has not begun. It allows nothing and may end.
pub(super) const IDLE: StateId = 0;
/// On an edge, any label. It sorts last, so an edge for the very label is found first.
pub(super) const ANY_LABEL: LabelId = LabelId::MAX;
/// On an action, no label or one that the protocol never names.
pub(crate) const OTHER_LABEL: LabelId = LabelId::MAX - 1;
/// Set in a target that is a [`Decision`], not a state.
pub(super) const DECISION: u32 = 1 << 31;
/// The target where the guards allow nothing.
pub(super) const NOWHERE: u32 = u32::MAX;

/// A channel and what is done on it, in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key(u32);

impl Key {
    const NONE: Key = Key(u32::MAX);

    /// `more` marks a receive that leaves messages in the channel, which only a stream allows.
    /// That one bit is all that an automaton needs to know of a stream's length.
    #[inline]
    pub fn new(channel: ChannelId, kind: Kind, more: bool) -> Key {
        Key(channel << 3 | (kind as u32) << 1 | more as u32)
    }

    pub fn channel(self) -> ChannelId {
        self.0 >> 3
    }

    pub(super) fn is(self, offer: &Offer) -> bool {
        Key(self.0 & !1) == Key::new(offer.pattern.channel, offer.kind, false)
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
        (self.key == key) & ((self.label == label) | (self.label == ANY_LABEL))
    }
}

/// A fork on whether a guard holds.
pub(super) struct Decision {
    pub guard: GuardId,
    pub yes: u32,
    pub no: u32,
}

/// A state. Its ranges index the lists of the same names in [`Tables`].
#[derive(Clone, Default)]
pub(super) struct Row {
    /// Sorted by key and label.
    pub edges: Range<u32>,
    pub entries: Range<u32>,
    pub offers: Range<u32>,
    pub may_end: bool,
    /// For a state that stands for a running `par`, which has no edges or entries of its own.
    pub inside: Option<Inside>,
}

#[derive(Clone, Copy)]
pub(super) struct Inside {
    pub par: ParId,
    /// The state that follows once the `par` is over.
    pub then: StateId,
}

/// A `par` that a state can begin.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub par: ParId,
    /// The region's state while it runs.
    pub inside: StateId,
}

#[derive(Clone, Copy)]
pub(super) struct Branch {
    pub region: RegionId,
    pub start: StateId,
}

#[derive(Default)]
pub(crate) struct Tables {
    pub(super) start: StateId,
    pub(super) rows: Vec<Row>,
    pub(super) edges: Vec<Edge>,
    pub(super) entries: Vec<Entry>,
    pub(super) offers: Vec<Offer>,
    pub(super) decisions: Vec<Decision>,
    /// The branches of each `par`, sorted by region.
    pub(super) pars: Vec<Vec<Branch>>,
    /// The parent of each region. The root is its own.
    pub(super) parents: Vec<RegionId>,
    /// For each channel, the deepest region in which it can act.
    pub(super) leaves: Vec<RegionId>,
    /// For each channel, the region whose lock it keeps: its leaf, or an ancestor of that.
    pub(super) homes: Vec<RegionId>,
}

#[inline]
fn part<'a, T>(all: &'a [T], range: &Range<u32>) -> &'a [T] {
    &all[range.start as usize..range.end as usize]
}

impl Tables {
    #[inline]
    pub(super) fn row(&self, state: StateId) -> &Row {
        &self.rows[state as usize]
    }

    #[inline]
    pub(super) fn edges(&self, state: StateId) -> &[Edge] {
        part(&self.edges, &self.row(state).edges)
    }

    #[inline]
    pub(super) fn entries(&self, state: StateId) -> &[Entry] {
        part(&self.entries, &self.row(state).entries)
    }

    #[inline]
    pub(super) fn branches(&self, par: ParId) -> &[Branch] {
        &self.pars[par as usize]
    }

    pub(super) fn offers(&self, state: StateId) -> &[Offer] {
        part(&self.offers, &self.row(state).offers)
    }

    #[inline]
    pub(super) fn target(&self, state: StateId, key: Key, label: LabelId) -> Option<u32> {
        let mut edges = self.edges(state);
        if edges.len() > 8 {
            let found = |label| {
                edges.binary_search_by_key(&(key, label), |edge| (edge.key, edge.label)).ok()
            };
            edges = &edges[found(label).or_else(|| found(ANY_LABEL))?..];
        }
        edges.iter().find(|edge| edge.matches(key, label)).map(|edge| edge.target)
    }

    /// The child of `region` under which `below` lies, if it lies under `region` at all.
    #[inline]
    pub(super) fn toward(&self, region: RegionId, mut below: RegionId) -> Option<RegionId> {
        // A parent is numbered before its children.
        while below > region {
            let parent = self.parents[below as usize];
            if parent == region {
                return Some(below);
            }
            below = parent;
        }
        None
    }

    /// Calls `visit` on `state` and on the start of every branch that it can begin, at any depth.
    pub(super) fn openings(&self, state: StateId, visit: &mut impl FnMut(StateId)) {
        visit(state);
        for entry in self.entries(state) {
            self.branches(entry.par).iter().for_each(|branch| self.openings(branch.start, visit));
        }
    }

    /// Calls `visit` on each state to which an edge of `state` leads.
    pub(super) fn successors(&self, state: StateId, visit: &mut impl FnMut(StateId)) {
        self.edges(state).iter().for_each(|edge| self.outcomes(edge.target, visit));
    }

    fn outcomes(&self, target: u32, visit: &mut impl FnMut(StateId)) {
        if target & DECISION == 0 {
            visit(target);
        } else if target != NOWHERE {
            let decision = &self.decisions[(target ^ DECISION) as usize];
            self.outcomes(decision.yes, visit);
            self.outcomes(decision.no, visit);
        }
    }
}
