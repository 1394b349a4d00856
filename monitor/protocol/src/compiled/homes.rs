//! Chooses the region whose lock each lane keeps.
//!
//! An action is cheapest in its lane's home. That is the deepest region in which it can act,
//! unless that region only winds a run down: a ring that ends in a `par` of closes is at home in
//! the root. The choice affects speed alone.

use super::edge::{LaneId, RegionId, StateId};
use super::tables::{Inside, Tables};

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

/// For each state, whether a run from it can go on for ever. Peels off the states that cannot.
fn reach_a_cycle(tables: &Tables) -> Vec<bool> {
    let mut arcs = Vec::new();
    for state in 0..tables.rows.len() as StateId {
        tables.successors(state, &mut |next| arcs.push((next, state)));
        arcs.extend(tables.entries(state).iter().map(|entry| (entry.inside, state)));
        if let Some(Inside { par, then, .. }) = tables.row(state).inside {
            arcs.push((then, state));
            arcs.extend(tables.branches(par).iter().map(|branch| (branch.start, state)));
        }
    }
    arcs.sort_unstable();
    let mut ways_on = vec![0u32; tables.rows.len()];
    arcs.iter().for_each(|&(_, from)| ways_on[from as usize] += 1);
    let mut peeled: Vec<_> =
        (0..).zip(&ways_on).filter(|(_, ways)| **ways == 0).map(|(state, _)| state).collect();
    while let Some(state) = peeled.pop() {
        for &(_, from) in arcs[arcs.partition_point(|arc| arc.0 < state)..]
            .iter()
            .take_while(|arc| arc.0 == state)
        {
            ways_on[from as usize] -= 1;
            peeled.extend((ways_on[from as usize] == 0).then_some(from));
        }
    }
    ways_on.into_iter().map(|ways| ways > 0).collect()
}
