//! A shortcut for the commonest way to cross regions: the first action of a star's next round.
//!
//! It does what an [attempt](super::attempt) would, under the same locking rules, when every branch
//! of the running `par` has run out and the action is the first edge of a branch of the next.

use super::edge::{FirstEdges, IDLE, RegionId, StateId};
use super::tables::{Next, Round, Tables};
use super::{Lane, Region};
use std::sync::Arc;

impl Tables {
    /// The round of each state.
    pub(super) fn rounds(&self) -> Arc<[Option<Round>]> {
        let regions = |par| {
            let branches = self.branches(par);
            let span = branches.first()?.region as usize..branches.last()?.region as usize + 1;
            (span.len() == branches.len()).then_some(span)
        };
        let starts: Vec<Arc<[StateId]>> =
            self.pars.iter().map(|par| par.iter().map(|branch| branch.start).collect()).collect();
        let next = |state| {
            let entries = self.entries(state).iter().filter_map(|entry| {
                let (first, starts) = (regions(entry.par)?.start, &starts[entry.par as usize]);
                Some(Next {
                    first: first as RegionId,
                    starts: starts.clone(),
                    inside: entry.inside,
                })
            });
            entries.collect::<Arc<[Next]>>()
        };
        // A choice among n rounds in a loop would otherwise be listed n times.
        let mut lists = rustc_hash::FxHashMap::default();
        let rounds = self.rows.iter().map(|row| {
            let inside = row.inside?;
            let next = lists.entry(inside.then).or_insert_with(|| next(inside.then)).clone();
            Some(Round { regions: regions(inside.par)?, next })
        });
        rounds.collect()
    }
}

impl Lane {
    /// Takes the action if `gate` agrees, and leaves its target in `place`, or else changes nothing.
    /// The caller holds that place's lock, and needs no other, since its home is idle.
    #[inline(always)]
    pub(super) fn next_round(
        &self,
        place: &Region,
        find: impl Fn(&FirstEdges) -> Option<StateId>,
        gate: impl FnOnce() -> bool,
    ) -> Option<()> {
        let (all, parent) = (&*self.regions, self.parent.as_deref()?);
        let _held = parent.lock.try_hold()?;
        let round = self.rounds.get(parent.state() as usize)?.as_ref()?;
        let states = all.get(round.regions.clone())?.iter().map(|region| region.state());
        // With no early exit, the loop is unrolled.
        if states.fold(IDLE, |any, state| any | state) != IDLE {
            return None;
        }
        for Next { first, starts, inside } in &*round.next {
            let Some(&start) = starts.get(self.home.wrapping_sub(*first) as usize) else {
                continue;
            };
            let Some(target) = find(self.first_edges.get(start as usize)?) else {
                continue;
            };
            let regions = all.get(*first as usize..)?;
            if !gate() {
                return None;
            }
            regions.iter().zip(&**starts).for_each(|(region, &start)| region.set(start));
            self.region.hand(target, place);
            parent.set(*inside);
            return Some(());
        }
        None
    }
}
