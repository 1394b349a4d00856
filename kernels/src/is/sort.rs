//! IS's last check: placing the keys by their ranks gives a sorted array.
//!
//! It uses only the keys and the ranks, and trusts neither. Each worker builds one piece of the
//! array: the keys of a run of values, chosen so that the pieces are about equally long.

use crate::Error;
use crate::numeric::{Buffer, prefetch, share};

/// Whether `worker`'s piece is sorted and has no gap. If that holds for all, it does for the whole.
pub(super) fn sorts(
    keys: &[u32],
    ranks: &[u32],
    workers: usize,
    worker: usize,
) -> Result<bool, Error> {
    let first_value = |worker| match share(keys.len(), workers, worker).start {
        _ if worker == workers => ranks.len(),
        place => ranks.partition_point(|&rank| (rank as usize) < place),
    };
    let place_of = |value| ranks.get(value).map_or(keys.len(), |&rank| rank as usize);
    let values = first_value(worker)..first_value(worker + 1);
    let places = place_of(values.start)..place_of(values.end);
    let in_order = values.start <= values.end && places.start <= places.end;
    if !in_order || places.end > keys.len() || ranks[0] != 0 {
        return Ok(false);
    }

    let mut piece = Buffer::<u32>::zeroed(places.len())?;
    let piece = &mut *piece;
    let mut next_places = ranks[values.clone()].to_vec();
    let (mut own, mut own_places) = ([0; 256], [0; 256]);
    for batch in keys.chunks(own.len()) {
        // Picks out this worker's keys with no branch, since one would be mispredicted.
        let mut found = 0;
        for &key in batch {
            own[found % own.len()] = key;
            found += usize::from((key as usize).wrapping_sub(values.start) < values.len());
        }
        // Finds all places before it writes any, so that their cache misses overlap.
        for (place, &key) in own_places.iter_mut().zip(&own[..found]) {
            let next = &mut next_places[key as usize - values.start];
            *place = (*next as usize).wrapping_sub(places.start);
            *next = next.wrapping_add(1);
            prefetch(piece.as_ptr().wrapping_add(*place));
        }
        for (&place, &key) in own_places.iter().zip(&own[..found]) {
            let Some(slot) = piece.get_mut(place) else { return Ok(false) };
            *slot = key;
        }
    }
    let no_gap = values.zip(next_places).all(|(value, end)| end as usize == place_of(value + 1));
    Ok(no_gap && piece.is_sorted())
}
