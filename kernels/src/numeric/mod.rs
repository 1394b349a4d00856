//! What the four kernels share: NASA's random numbers, vector arithmetic, large arrays, and the
//! cutting of work into shares.

mod buffer;
mod lanes;
mod random;

pub(crate) use buffer::{Buffer, footprint};
#[cfg(target_arch = "x86_64")]
pub(crate) use lanes::avx2;
pub(crate) use lanes::{
    Gather, Isa, Lanes, Portable, Quad, REACH, prefetch, prefetcher, with_lanes,
};
pub(crate) use protoll_core::primitive::prefetch_to_write;
pub(crate) use random::{Random, unit};

use crate::{Error, team::Team};
use std::ops::Range;

/// A phase in which each worker makes its own share, so that the memory is near it.
pub(crate) fn make_shares<S: Send>(
    team: &mut Team,
    label: &'static str,
    make: impl Fn(usize) -> Result<S, Error> + Sync,
) -> Result<Vec<S>, Error> {
    let mut shares: Vec<_> = (0..team.workers()).map(|_| None).collect();
    team.phase(label, &mut shares, |worker, share| {
        *share = Some(make(worker));
        []
    })?;
    shares.into_iter().flatten().collect()
}

/// The part of `0..total` that falls to `worker`. Shares differ by one at most, and may be empty.
pub(crate) fn share(total: usize, workers: usize, worker: usize) -> Range<usize> {
    let start = |worker: usize| (total as u64 * worker as u64).div_ceil(workers as u64) as usize;
    start(worker)..start(worker + 1)
}

/// The part of `0..total` that is in the largest [`share`].
pub(crate) fn largest_part(total: usize, workers: usize) -> f64 {
    total.div_ceil(workers) as f64 / total as f64
}

/// Cuts consecutive pieces of the given lengths off the front of `items`.
pub(crate) fn cut<T>(
    mut items: &mut [T],
    lengths: impl Iterator<Item = usize>,
) -> impl Iterator<Item = &mut [T]> {
    lengths.map(move |length| items.split_off_mut(..length).expect("the shares fit the array"))
}

/// Cuts `items` into one [`share`] per worker.
pub(crate) fn cut_evenly<T>(items: &mut [T], workers: usize) -> Vec<&mut [T]> {
    let total = items.len();
    cut(items, (0..workers).map(|worker| share(total, workers, worker).len())).collect()
}

/// Whether `error` is at most `tolerance` times `expected`. Never true of a NaN.
pub(crate) fn within(error: f64, expected: f64, tolerance: f64) -> bool {
    error.abs() <= tolerance * expected.abs()
}

/// Runs a test's `work` on a team with plain channels.
#[cfg(test)]
pub(crate) fn on_team<T: Send>(
    threads: usize,
    work: impl FnOnce(&mut Team) -> Result<T, Error> + Send,
) -> T {
    use crate::{Config, Variant, Workload};
    let config = Config { threads, spin: None, ..Config::new(Workload::Idle) };
    let placement = config.placement().unwrap();
    crate::team::run(&config, &[Variant::Baseline.definition()], &placement, work).unwrap().0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_tile_the_range_and_leave_nobody_idle_needlessly() {
        for total in 0..40 {
            for workers in 1..40 {
                let mut next = 0;
                for worker in 0..workers {
                    let part = share(total, workers, worker);
                    assert_eq!(part.start, next);
                    assert!((total / workers..=total.div_ceil(workers)).contains(&part.len()));
                    next = part.end;
                }
                assert_eq!(next, total);
            }
        }
    }

    #[test]
    fn a_nan_is_within_no_tolerance() {
        assert!(within(-1e-11, -1.0, 1e-10));
        assert!(!within(-1e-9, 1.0, 1e-10));
        assert!(!within(f64::NAN, 1.0, 1e-10));
    }
}
