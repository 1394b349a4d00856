//! IS's last check: placing the keys by their ranks gives a sorted array.
//!
//! It uses only the keys and the ranks, and trusts neither. Each worker builds one piece of the
//! array: the keys of a run of values, chosen so that the pieces are about equally long. First each
//! deals its share of the keys to those who will place them, so that nobody reads them all.

use crate::numeric::{Buffer, cut, make_shares, prefetch, share};
use crate::{Error, team::Team};
use std::ops::Range;

/// Values go to the workers in this many equal runs, or one by one if there are fewer.
const RUNS: usize = 4096;

/// One worker's keys, in the order of the workers who place them.
struct Dealt {
    keys: Buffer<u32>,
    /// Where each worker's keys end, after a zero.
    ends: Vec<usize>,
}

/// Overwrites `keys` with the array, and says whether it is sorted and has no gap.
pub(super) fn sorts(team: &mut Team, keys: &mut [u32], ranks: &[u32]) -> Result<bool, Error> {
    let (workers, total) = (team.workers(), keys.len());
    let shift = ranks.len().div_ceil(RUNS).ilog2();
    let mut owners = Vec::with_capacity(RUNS);
    // For each worker and then for the end, the first value and its place. They never go back.
    let mut starts = vec![(0, 0)];
    for value in (0..ranks.len()).step_by(1 << shift) {
        let place = (ranks[value] as usize).min(total);
        while starts.len() < workers && place >= share(total, workers, starts.len()).start {
            starts.push((value, place.max(starts[starts.len() - 1].1)));
        }
        owners.push(starts.len() as u32 - 1);
    }
    starts.resize(workers + 1, (ranks.len(), total));

    let owner = |key: u32| owners[key as usize >> shift] as usize;
    let dealt = make_shares(team, "Deal", |worker| {
        deal(&keys[share(total, workers, worker)], workers, owner)
    })?;
    let mut pieces: Vec<_> = cut(keys, starts.windows(2).map(|it| it[1].1 - it[0].1)).collect();
    let [wrong] = team.phase("Place", &mut pieces, |worker, piece| {
        let ((first_value, first_place), (end, _)) = (starts[worker], starts[worker + 1]);
        let own = dealt.iter().map(|it| &it.keys[it.ends[worker]..it.ends[worker + 1]]);
        [f64::from(!place(own, ranks, first_value..end, first_place, piece))]
    })?;
    Ok(wrong == 0.0)
}

fn deal(keys: &[u32], workers: usize, owner: impl Fn(u32) -> usize) -> Result<Dealt, Error> {
    // Each of four keys in a row has a counter of its own, so that it does not wait for the others.
    let mut next = vec![[0u32; 4]; workers];
    for (index, &key) in keys.iter().enumerate() {
        next[owner(key)][index % 4] += 1;
    }
    let mut total = 0;
    for next in next.as_flattened_mut() {
        (*next, total) = (total, total + *next);
    }
    let ends = next.iter().map(|next| next[0] as usize).chain([keys.len()]).collect();
    let mut dealt = Buffer::zeroed(keys.len())?;
    let places = &mut *dealt;
    for (index, &key) in keys.iter().enumerate() {
        let next = &mut next[owner(key)][index % 4];
        places[*next as usize] = key;
        *next += 1;
    }
    Ok(Dealt { keys: dealt, ends })
}

/// Places the keys of `values` in the piece that starts at `first`. Says whether they fill it in order.
fn place<'a>(
    keys: impl Iterator<Item = &'a [u32]>,
    ranks: &[u32],
    values: Range<usize>,
    first: usize,
    piece: &mut [u32],
) -> bool {
    let mut next_places = ranks[values.clone()].to_vec();
    let mut places = [0; 256];
    for batch in keys.flat_map(|keys| keys.chunks(256)) {
        // Finds all places before it writes any, so that their cache misses overlap.
        for (place, &key) in places.iter_mut().zip(batch) {
            let next = &mut next_places[key as usize - values.start];
            *place = (*next as usize).wrapping_sub(first);
            *next = next.wrapping_add(1);
            prefetch(piece.as_ptr().wrapping_add(*place));
        }
        for (&place, &key) in places.iter().zip(batch) {
            let Some(slot) = piece.get_mut(place) else { return false };
            *slot = key;
        }
    }
    // Each value starts where the one before ended, from the start of the piece to its end.
    let starts = ranks[values].iter().map(|&rank| rank as usize).chain([first + piece.len()]);
    let ends = [first].into_iter().chain(next_places.iter().map(|&end| end as usize));
    starts.eq(ends) && piece.is_sorted()
}
