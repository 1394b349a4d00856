//! Estimates with 95% intervals, and the tests that match them.
//!
//! Timings have heavy tails, so nothing here assumes a normal distribution. The tests of paired
//! values assume that their noise is symmetric, which a random order of the variants makes it.
//! Every function is deterministic, and takes O(n log n) time. Inputs
//! must be finite. Ties count against a finding, so they only make a test more cautious.

mod null;
mod pairwise;
#[cfg(test)]
mod tests;
mod total;

pub use total::{total, total_shift, total_shift_test, total_test};

use null::Null;
use pairwise::Sums;
use serde::Serialize;

/// The fewest paired values that can give a 95% interval.
pub const FEWEST: usize = 6;

/// A figure with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// The best estimate.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// The interval's upper end.
    pub high: f64,
}

impl Estimate {
    /// Applies an increasing function, such as `f64::exp`, to all three figures.
    pub fn map(self, increasing: impl Fn(f64) -> f64) -> Estimate {
        Estimate {
            value: increasing(self.value),
            low: increasing(self.low),
            high: increasing(self.high),
        }
    }

    /// Whether the interval holds `truth`.
    pub fn covers(self, truth: f64) -> bool {
        (self.low..=self.high).contains(&truth)
    }
}

/// One-sided p-values against a stated value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PValues {
    /// Small when the truth lies above the stated value.
    pub above: f64,
    /// Small when the truth lies below the stated value.
    pub below: f64,
}

/// The median, or `None` of no values.
pub fn middle(values: &[f64]) -> Option<f64> {
    let (values, n) = (sorted(values), values.len());
    (n > 0).then(|| values[(n - 1) / 2].midpoint(values[n / 2]))
}

/// The median with the sign test's interval, which assumes no symmetry. `None` below [`FEWEST`].
pub fn median(values: &[f64]) -> Option<Estimate> {
    let values = sorted(values);
    estimate(&Null::sign(values.len()), |rank| values[rank as usize])
}

/// The Hodges–Lehmann centre of paired differences, such as log-ratios, with Wilcoxon's
/// signed-rank interval. `None` below [`FEWEST`].
pub fn paired(differences: &[f64]) -> Option<Estimate> {
    let averages = Sums::walsh(differences);
    estimate(&Null::signed_rank(differences.len()), |rank| averages.nth(rank))
}

/// Wilcoxon's signed-rank test of whether the differences centre on `centre`.
pub fn paired_test(differences: &[f64], centre: f64) -> PValues {
    test(&Null::signed_rank(differences.len()), &Sums::walsh(differences), centre)
}

/// The Hodges–Lehmann estimate of `new − old` for independent samples, with Mann and Whitney's
/// interval. `None` if there are too few values for one (four of each are enough).
pub fn shift(new: &[f64], old: &[f64]) -> Option<Estimate> {
    let differences = Sums::differences(new, old);
    estimate(&Null::rank_sum(new.len(), old.len()), |rank| differences.nth(rank))
}

/// Mann and Whitney's test of whether `new − old` is `by`.
pub fn shift_test(new: &[f64], old: &[f64], by: f64) -> PValues {
    test(&Null::rank_sum(new.len(), old.len()), &Sums::differences(new, old), by)
}

/// Holm's adjusted p-values, in the order given. Rejecting those below α keeps the chance of any
/// false alarm below α.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let mut adjusted = vec![0.0; order.len()];
    let mut largest = 0.0f64;
    for (rank, &index) in order.iter().enumerate() {
        largest = largest.max(p_values[index] * (order.len() - rank) as f64);
        adjusted[index] = largest.min(1.0);
    }
    adjusted
}

/// Inverts a test: `nth` gives the ordered values whose count below the truth follows `null`.
fn estimate(null: &Null, nth: impl Fn(u64) -> f64) -> Option<Estimate> {
    let tail = null.largest_within(0.025)?;
    let count = null.most();
    Some(Estimate {
        value: nth((count - 1) / 2).midpoint(nth(count / 2)),
        low: nth(tail),
        high: nth(count - 1 - tail),
    })
}

fn test(null: &Null, sums: &Sums, stated: f64) -> PValues {
    PValues {
        above: null.at_most(sums.count_up_to(stated)),
        below: null.at_most(null.most() - sums.count_up_to(stated.next_down())),
    }
}

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values
}
