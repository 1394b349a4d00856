//! A shortcut for the commonest way to cross regions: the first action of a star's next round.
//!
//! It does what an [attempt](super::attempt) would, under the same locking rules, when every branch
//! of the running `par` has run out and the action is the first edge of a branch of the next.

use super::tables::{IDLE, Inside, Key, ParId, ROOT, RegionId};
use super::{Compiled, Lane, Region};
use crate::protocol::terms::LabelId;
use std::sync::Arc;

impl Compiled {
    /// Takes the action, or changes nothing. The caller holds the home's lock.
    #[inline(always)]
    pub(super) fn next_round(&self, lane: &Lane, key: Key, label: LabelId) -> bool {
        let parent = self.tables.parents[lane.home as usize];
        let lock = &self.region(parent).lock;
        if lane.home == ROOT || !lock.try_lock() {
            return false;
        }
        let taken = self.turn_over(parent, lane, key, label).is_some();
        lock.unlock();
        taken
    }

    #[inline(always)]
    fn turn_over(&self, parent: RegionId, lane: &Lane, key: Key, label: LabelId) -> Option<()> {
        let tables = &self.tables;
        let Inside { par, then, .. } = tables.row(self.state(parent)).inside?;
        if self.siblings(par)?.iter().fold(IDLE, |any, region| any | region.state()) != IDLE {
            return None;
        }
        tables.entries(then).iter().find_map(|entry| {
            let (branches, regions) = (tables.branches(entry.par), self.siblings(entry.par)?);
            let own = branches.get(lane.home.wrapping_sub(branches[0].region) as usize)?;
            let target = lane.first_edges[own.start as usize].target(key, label)?;
            regions.iter().zip(branches).for_each(|(region, branch)| region.set(branch.start));
            lane.region.set(target);
            self.region(parent).set(entry.inside);
            Some(())
        })
    }

    /// The regions of a `par`, if they are consecutive, as they are when no `par` lies between.
    #[inline(always)]
    fn siblings(&self, par: ParId) -> Option<&[Arc<Region>]> {
        let branches = self.tables.branches(par);
        let (first, last) = (branches.first()?.region as usize, branches.last()?.region as usize);
        self.regions.get(first..last + 1).filter(|regions| regions.len() == branches.len())
    }
}
