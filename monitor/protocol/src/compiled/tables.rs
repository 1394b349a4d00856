//! What a protocol compiles to: a tree of regions, each running small deterministic automata.
//!
//! A `par` whose branches use different [lanes](super::lanes) is one state of its region, and each branch runs
//! in a child region. The states of all regions are numbered together.

use super::edge::{
    ANY_LABEL, COUNTERS, DECISION, Decision, Edge, FirstEdges, IDLE, Key, LaneId, NOWHERE, ParId,
    RegionId, StateId,
};
use super::lanes::Lanes;
use super::path::{Body, Path};
use super::round::Round;
use crate::action::{Fault, Kind};
use crate::terms::{GuardId, LabelId, Offer};
use rustc_hash::FxHashMap;
use std::{ops::Range, sync::Arc};

/// A state. Its ranges index the lists of the same names in [`Tables`].
#[derive(Clone, Default)]
pub(super) struct Row {
    /// Sorted by key and label.
    pub edges: Range<u32>,
    pub entries: Range<u32>,
    pub offers: Range<u32>,
    pub may_end: bool,
    /// Whether it behaves as the start of its conversation or view does.
    pub fresh: bool,
    /// Whether its edges are taken only from above, since they may [restart](Inside::restarts) a `par`.
    pub defers: bool,
    /// For a state that stands for a running `par`, which has no edges or entries of its own.
    pub inside: Option<Inside>,
}

#[derive(Clone, Copy)]
pub(super) struct Inside {
    pub par: ParId,
    /// The state that follows once the `par` is over.
    pub then: StateId,
    /// Whether an action that can either continue the `par` or begin its next round does the latter.
    pub restarts: bool,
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

/// Where states [travel](super::travel).
#[derive(Default)]
pub(super) struct Travel {
    /// For each state.
    pub owners: Vec<Option<LaneId>>,
    /// The line of each lane that has one. Lines are numbered after the regions.
    pub lines: FxHashMap<LaneId, RegionId>,
    /// The line in which a lane's states wait for it, unless they wait at home.
    pub sources: FxHashMap<LaneId, RegionId>,
    /// The lines in which the state of a region may be.
    pub by_home: FxHashMap<RegionId, Vec<RegionId>>,
}

#[derive(Default)]
pub struct Tables {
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
    pub(super) lanes: Lanes,
    /// For each lane, the deepest region in which it can act.
    pub(super) leaves: Vec<RegionId>,
    /// For each lane, the region whose lock it keeps: its leaf, or an ancestor of that.
    pub(super) homes: Vec<RegionId>,
    /// For each lane, whether it has a guard.
    pub(super) guarded: Vec<bool>,
    /// For each lane, whether a receive on it can end its region.
    pub(super) is_last: Vec<bool>,
    /// For the lanes of streams, the region and the place in it that count their messages.
    pub(super) counters: FxHashMap<LaneId, (RegionId, usize)>,
    /// How many regions a run has. Those that `parents` does not list only count.
    pub(super) regions: usize,
    pub(super) first_edges: Arc<[FirstEdges]>,
    pub(super) children: FxHashMap<RegionId, Vec<RegionId>>,
    pub(super) rounds: Arc<[Arc<[Round]>]>,
    pub(super) travel: Travel,
    /// The automaton of each `each`, and how many of them are in no other.
    pub(super) bodies: Vec<Body>,
    pub(super) outermost: usize,
    /// For each lane inside an `each`.
    pub(super) paths: FxHashMap<LaneId, Arc<Path>>,
    /// For the guards that are only patterns, the length that they ask for, and whether exactly.
    pub(super) shapes: Vec<Option<(usize, bool)>>,
}

#[inline]
fn part<'a, T>(all: &'a [T], range: &Range<u32>) -> &'a [T] {
    &all[range.start as usize..range.end as usize]
}

impl Tables {
    /// Fills in what follows from the automata and the homes.
    pub(super) fn finish(&mut self) {
        let first_edges = |state| {
            let mut first = [Edge::NONE; 3];
            for edge in self.edges(state).iter().rev().filter(|_| !self.row(state).defers) {
                first[edge.key.column()] =
                    if edge.target & DECISION == 0 { *edge } else { Edge::NONE };
            }
            FirstEdges::new(first)
        };
        self.first_edges = (0..self.rows.len() as StateId).map(first_edges).collect();
        self.children = self.children();
        self.rounds = self.rounds();
        self.guarded = vec![false; self.homes.len()];
        self.is_last = vec![false; self.homes.len()];
        self.regions = self.parents.len();
        let mut taken = vec![0; self.regions];
        for edge in &self.edges {
            let lane = edge.key.lane();
            self.guarded[lane as usize] |= edge.target & DECISION != 0;
            self.is_last[lane as usize] |= edge.key.is_last_receive() && edge.target == IDLE;
            if edge.key == Key::new(lane, Kind::Recv, true) && self.lanes.each_on(lane).is_none() {
                self.counters.entry(lane).or_insert_with(|| {
                    let home = self.homes[lane as usize];
                    taken[home as usize] += 1;
                    if taken[home as usize] <= COUNTERS {
                        return (home, taken[home as usize] - 1);
                    }
                    self.regions += 1;
                    (self.regions as RegionId - 1, 0)
                });
            }
        }
    }

    #[inline]
    pub(super) fn decision(&self, target: u32) -> &Decision {
        &self.decisions[(target ^ DECISION) as usize]
    }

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

    /// The state to which the guards of an edge's `target` lead, if they allow any.
    #[inline]
    pub(super) fn decide(
        &self,
        mut target: u32,
        holds: impl Fn(GuardId) -> Result<bool, Fault>,
    ) -> Result<Option<StateId>, Fault> {
        while target & DECISION != 0 && target != NOWHERE {
            let decision = self.decision(target);
            target = if holds(decision.guard)? { decision.yes } else { decision.no };
        }
        Ok((target != NOWHERE).then_some(target))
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

    /// The states of its own region that can follow `state`. That steps into a `par` and over it,
    /// but along only the edges that are `wanted`.
    pub(super) fn successors(&self, state: StateId, wanted: impl Fn(Key) -> bool) -> Vec<StateId> {
        let mut all = Vec::new();
        for edge in self.edges(state).iter().filter(|edge| wanted(edge.key)) {
            self.outcomes(edge.target, &mut all);
        }
        all.extend(self.entries(state).iter().map(|entry| entry.inside));
        all.extend(self.row(state).inside.map(|inside| inside.then));
        all
    }

    fn outcomes(&self, target: u32, all: &mut Vec<StateId>) {
        if target & DECISION == 0 {
            all.push(target);
        } else if target != NOWHERE {
            let decision = self.decision(target);
            self.outcomes(decision.yes, all);
            self.outcomes(decision.no, all);
        }
    }
}
