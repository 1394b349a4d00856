//! Chooses the region whose lock each lane keeps.
//!
//! An action is cheapest in its lane's home. That is the deepest region in which it can act,
//! unless that region only winds a run down: a ring that ends in a `par` of closes is at home in
//! the root. The choice affects speed alone.

use super::edge::{LaneId, RegionId, StateId};
use super::tables::{Inside, Tables};
use protoll_core::graph::postorder;

/// `direct` lists the lanes on which a region with children has edges of its own.
pub(super) fn choose(tables: &Tables, direct: &[(LaneId, RegionId)]) -> Vec<RegionId> {
    let mut homes = tables.leaves.clone();
    if direct.is_empty() {
        return homes;
    }
    let mut busy = vec![false; tables.parents.len()];
    for (row, endless) in tables.rows.iter().zip(reach_a_cycle(tables)) {
        if let Some(Inside { par, .. }) = row.inside.filter(|_| endless) {
            tables.branches(par).iter().for_each(|branch| busy[branch.region as usize] = true);
        }
    }
    for &(lane, region) in direct {
        let mut home = homes[lane as usize];
        while home > region && !busy[home as usize] {
            home = tables.parents[home as usize];
        }
        if home == region {
            homes[lane as usize] = region;
        }
    }
    homes
}

/// For each state, whether a run from it can go on for ever.
fn reach_a_cycle(tables: &Tables) -> Vec<bool> {
    let next = |state| {
        let branches = tables.row(state).inside.into_iter().flat_map(|it| tables.branches(it.par));
        tables.successors(state, |_| true).into_iter().chain(branches.map(|branch| branch.start))
    };
    // Each state comes after its successors, except round a cycle, where they are still `true`.
    let mut endless = vec![true; tables.rows.len()];
    for state in postorder(0..tables.rows.len() as StateId, &mut Default::default(), next) {
        endless[state as usize] = next(state).any(|next| endless[next as usize]);
    }
    endless
}
