//! A shortcut for the commonest way to cross regions: the first action of a star's next round.
//!
//! It does what an [attempt](super::attempt) would, under the same locking rules, when every child of
//! the parent is idle and the action is the first edge of a branch of the next `par`.

use super::edge::{FirstEdges, IDLE, RegionId, StateId};
use super::tables::{Branch, Tables};
use super::{Lane, Region};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A `par` that can follow a running one.
#[derive(Clone)]
pub(super) struct Round {
    /// The first state of each child of the parent, which is [`IDLE`] if it has no branch.
    starts: Arc<[StateId]>,
    /// The parent's state while it runs.
    pub inside: StateId,
}

impl Tables {
    /// The children of each region that has any, in order.
    pub(super) fn children(&self) -> FxHashMap<RegionId, Vec<RegionId>> {
        let mut children = FxHashMap::<_, Vec<_>>::default();
        for (child, &parent) in (0..).zip(&self.parents).skip(1) {
            children.entry(parent).or_default().push(child);
        }
        children
    }

    /// The rounds that can follow each state.
    pub(super) fn rounds(&self) -> Arc<[Arc<[Round]>]> {
        let starts = |branches: &Vec<Branch>| {
            let children = &self.children[&self.parents[branches.first()?.region as usize]];
            let start = |child: &RegionId| {
                let own = branches.binary_search_by_key(child, |branch| branch.region);
                own.map_or(IDLE, |own| branches[own].start)
            };
            // A round visits every child, so a `par` that leaves most of them out is left to an attempt.
            (children.len() <= 4 * branches.len()).then(|| children.iter().map(start).collect())
        };
        let starts: Vec<Option<Arc<[StateId]>>> = self.pars.iter().map(starts).collect();
        let next = |then: Option<StateId>| {
            let entries = then.into_iter().flat_map(|then| self.entries(then));
            let rounds = entries.filter_map(|entry| {
                Some(Round { starts: starts[entry.par as usize].clone()?, inside: entry.inside })
            });
            rounds.collect::<Arc<[Round]>>()
        };
        // A choice among n rounds in a loop would otherwise be listed n times.
        let mut lists = FxHashMap::default();
        let thens = self.rows.iter().map(|row| row.inside.map(|inside| inside.then));
        thens.map(|then| lists.entry(then).or_insert_with(|| next(then)).clone()).collect()
    }
}

impl Lane {
    /// Takes the action if `gate` agrees, and leaves its target in its home, or else changes nothing.
    /// The caller holds that home's lock, and needs no other, since the home is idle.
    #[inline(always)]
    pub(super) fn next_round(
        &self,
        find: impl Fn(&FirstEdges) -> Option<StateId>,
        gate: impl FnOnce() -> bool,
    ) -> bool {
        let begin = |(from, round, target)| self.begin(from, round, (target, &self.region), gate);
        self.find_round(find).is_some_and(begin)
    }

    /// The parent's state, a round that the action can begin from it, and the action's target.
    #[inline(always)]
    pub(super) fn find_round(
        &self,
        find: impl Fn(&FirstEdges) -> Option<StateId>,
    ) -> Option<(StateId, &Round, StateId)> {
        let from = self.parent.as_deref()?.state();
        self.rounds.get(from as usize)?.iter().find_map(|round| {
            let start = *round.starts.get(self.sibling)?;
            Some((from, round, find(self.first_edges.get(start as usize)?)?))
        })
    }

    /// Begins `round` if the parent is still at `from`, and leaves the `target` in a `place` whose
    /// lock the caller holds.
    #[inline(always)]
    pub(super) fn begin(
        &self,
        from: StateId,
        round: &Round,
        (target, place): (StateId, &Region),
        gate: impl FnOnce() -> bool,
    ) -> bool {
        let (Some(parent), siblings) = (self.parent.as_deref(), &*self.siblings) else {
            return false;
        };
        let Some(_held) = parent.lock.try_hold() else { return false };
        if parent.state() != from || siblings.iter().any(|it| it.state() != IDLE) || !gate() {
            return false;
        }
        siblings.iter().zip(&*round.starts).for_each(|(sibling, &start)| sibling.set(start));
        self.region.hand(target, place);
        parent.set(round.inside);
        true
    }
}
