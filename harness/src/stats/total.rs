//! The ratio of two totals over paired runs, with the interval of a test that flips the pairs' signs.
//!
//! If the true ratio is `r`, each difference `a − r·b` is as likely to have either sign: steps go to
//! the variants at random, so a stall of the host's falls on either. Flipping the signs of a subset
//! of the runs raises the differences' sum exactly when that subset's own ratio is below `r`. So the
//! test's p-value is the share of subsets whose ratio is below `r`, and the interval holds the middle
//! 95% of the subsets' ratios (Hartigan's typical values, JASA 64, 1969).
//!
//! One stall is in only half of the subsets. It moves one end of the interval, and never the other.

use super::{Estimate, FEWEST, PValues};
use fastrand::Rng;

/// The subsets behind an interval. Up to 11 runs that is all of them; beyond, a seeded sample.
const SUBSETS: usize = 2047;
/// How many more are drawn to resolve a p-value so small that Holm's correction may turn on it.
const MANY: usize = 1 << 16;

/// `Σa ÷ Σb` over pairs `[a, b]` of positive times. `None` below [`FEWEST`].
pub fn total(pairs: &[[f64; 2]]) -> Option<Estimate> {
    (pairs.len() >= FEWEST).then(|| interval(ratio(pairs), subsets(pairs, SUBSETS, 0)))
}

/// The test of whether that ratio is `stated`.
pub fn total_test(pairs: &[[f64; 2]], stated: f64) -> PValues {
    test(|most| subsets(pairs, most, 0), stated)
}

/// The ratio of totals of `new` over that of `old`, for independent runs. `None` below [`FEWEST`].
pub fn total_shift(new: &[[f64; 2]], old: &[[f64; 2]]) -> Option<Estimate> {
    let value = || ratio(new) / ratio(old);
    (new.len().min(old.len()) >= FEWEST).then(|| interval(value(), quotients(new, old, SUBSETS)))
}

/// The test of whether that quotient is `stated`.
pub fn total_shift_test(new: &[[f64; 2]], old: &[[f64; 2]], stated: f64) -> PValues {
    test(|most| quotients(new, old, most), stated)
}

fn ratio(pairs: &[[f64; 2]]) -> f64 {
    let [a, b] = pairs.iter().fold([0.0; 2], |sum, pair| add(sum, *pair));
    a / b
}

fn add(sum: [f64; 2], pair: [f64; 2]) -> [f64; 2] {
    [sum[0] + pair[0], sum[1] + pair[1]]
}

/// The ratio of every subset that is not empty, or of `most` random ones if there are more.
fn subsets(pairs: &[[f64; 2]], most: usize, seed: u64) -> Vec<f64> {
    let is_few = pairs.len() <= (most + 1).ilog2() as usize;
    let mut sums = vec![[0.0; 2]; if is_few { 1 << pairs.len() } else { most }];
    let mut random = Rng::with_seed(seed);
    // A byte chooses among eight runs at once, from a table of their subsets' sums.
    for (index, eight) in pairs.chunks(8).enumerate() {
        let mut table = [[0.0; 2]; 256];
        for byte in 1..256usize {
            let lowest = eight.get(byte.trailing_zeros() as usize).unwrap_or(&[0.0; 2]);
            table[byte] = add(table[byte & (byte - 1)], *lowest);
        }
        for (subset, sum) in sums.iter_mut().enumerate() {
            let bits = if is_few { subset >> (8 * index) } else { random.u64(..) as usize };
            *sum = add(*sum, table[bits & 255]);
        }
    }
    sums.into_iter().filter(|[_, b]| *b > 0.0).map(|[a, b]| a / b).collect()
}

fn quotients(new: &[[f64; 2]], old: &[[f64; 2]], count: usize) -> Vec<f64> {
    let (new, old) = (subsets(new, count, 1), subsets(old, count, 2));
    let mut random = Rng::with_seed(3);
    let mut pick = |ratios: &[f64]| ratios[random.u32(..ratios.len() as u32) as usize];
    (0..count).map(|_| pick(&new) / pick(&old)).collect()
}

/// The truth is as likely to lie in any gap between the sorted `ratios`, or beyond either end.
fn interval(value: f64, mut ratios: Vec<f64>) -> Estimate {
    let (count, tail) = (ratios.len(), (ratios.len() + 1) / 40);
    let mut nth = |rank| *ratios.select_nth_unstable_by(rank, f64::total_cmp).1;
    Estimate { value, low: nth(tail - 1).min(value), high: nth(count - tail).max(value) }
}

fn test(ratios: impl Fn(usize) -> Vec<f64>, stated: f64) -> PValues {
    let shares = |ratios: Vec<f64>| {
        let share = |is_counted: &dyn Fn(f64) -> bool| {
            let count = ratios.iter().filter(|&&ratio| is_counted(ratio)).count();
            (count + 1) as f64 / (ratios.len() + 1) as f64
        };
        PValues { above: share(&|ratio| ratio <= stated), below: share(&|ratio| ratio >= stated) }
    };
    let rough = shares(ratios(SUBSETS));
    if rough.above < 0.002 { shares(ratios(MANY)) } else { rough }
}
