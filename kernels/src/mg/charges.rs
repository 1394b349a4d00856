//! MG's right-hand side: +1 where a grid of draws has its ten largest, and −1 at its ten smallest.

use super::grid::Grid;
use crate::numeric::{Random, make_shares, share};
use crate::{Error, team::Team};
use std::ops::Range;

const CHARGES: usize = 10;

/// A draw, and the number of its point.
type Candidate = (u64, usize);

pub(super) fn place(team: &mut Team, n: usize) -> Result<Grid, Error> {
    let workers = team.workers();
    let search = |worker| Ok(extremes(share(n.pow(3) / 4, workers, worker)));
    let mut candidates = make_shares(team, "Search", search)?.concat();
    candidates.sort_unstable();
    let (smallest, largest) = (&candidates[..CHARGES], &candidates[candidates.len() - CHARGES..]);

    let mut v = Grid::zeroed(team, n)?;
    team.phase("Charge", &mut v.tiles(workers), |_, tile| {
        // Writing the zeros makes them real memory, not one shared page that is always in cache.
        tile.clear();
        for (points, charge) in [(smallest, -1.0), (largest, 1.0)] {
            for &(_, point) in points {
                // A right-hand side's first pair starts with row −1.
                let (x, y, z) = (point % n, (point / n + 1) % n, (point / n / n) as isize);
                let j = y as isize / 2;
                if tile.planes.contains(&z) && tile.pairs.contains(&j) {
                    tile.pair_mut(z, j)[x % (n / 4)][y % 2].0[x / (n / 4)] = charge;
                }
            }
        }
        []
    })?;
    Ok(v)
}

/// The ten smallest and the ten largest draws in a run of groups of four points, in order.
fn extremes(groups: Range<usize>) -> Vec<Candidate> {
    let mut random = Random::after(4 * groups.start);
    let mut kept: Vec<Candidate> = Vec::new();
    let mut ordinary = 0..0;
    for group in groups {
        for (lane, draw) in random.draw::<4>().into_iter().enumerate() {
            // One comparison, not two: which side of the middle a draw is on cannot be predicted.
            if draw.wrapping_sub(ordinary.start) >= ordinary.end - ordinary.start {
                ordinary = keep(&mut kept, (draw, 4 * group + lane));
            }
        }
    }
    kept
}

/// Adds a candidate, and returns the draws that are now too ordinary to be one.
#[cold]
fn keep(kept: &mut Vec<Candidate>, candidate: Candidate) -> Range<u64> {
    kept.insert(kept.partition_point(|other| *other < candidate), candidate);
    if kept.len() <= 2 * CHARGES {
        return 0..0;
    }
    kept.remove(CHARGES);
    kept[CHARGES - 1].0..kept[CHARGES].0
}
