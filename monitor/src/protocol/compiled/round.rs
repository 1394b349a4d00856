//! A shortcut for the commonest way to cross regions: the first action of a star's next round.
//!
//! It does what an [attempt](super::attempt) would, under the same locking rules, when every branch
//! of the running `par` has run out and the action is the first edge of a branch of the next.

use super::tables::{IDLE, Inside, Key, ROOT, RegionId};
use super::{Compiled, Lane};
use crate::protocol::terms::LabelId;

impl Compiled {
    /// Takes the action, or changes nothing. The caller holds the home's lock.
    #[inline]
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

    #[inline]
    fn turn_over(&self, parent: RegionId, lane: &Lane, key: Key, label: LabelId) -> Option<()> {
        let tables = &self.tables;
        let Inside { par, then, .. } = tables.row(self.state(parent)).inside?;
        if tables.branches(par).iter().any(|branch| self.state(branch.region) != IDLE) {
            return None;
        }
        tables.entries(then).iter().find_map(|entry| {
            let branches = tables.branches(entry.par);
            // Branches without `par`s of their own have consecutive regions.
            let position = lane.home.wrapping_sub(branches.first()?.region) as usize;
            let own = branches.get(position).filter(|branch| branch.region == lane.home)?;
            let target = lane.first_edges[own.start as usize].target(key, label)?;
            for branch in branches {
                self.region(branch.region).set(if branch.region == own.region {
                    target
                } else {
                    branch.start
                });
            }
            self.region(parent).set(entry.inside);
            Some(())
        })
    }
}
