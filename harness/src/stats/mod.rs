//! Estimates with 95% intervals, and the tests that match them, by the method of batch means.
//!
//! A machine changes its state in spells of many seconds, and a ratio changes with it. So runs that
//! are close in time are not independent, and an interval over runs is far too narrow. Here the runs
//! of a series, in the order taken, are cut into [`BLOCKS`] blocks. Each block gives one value, and
//! the interval is Student's over those. Inputs must be finite.

#[cfg(test)]
mod tests;

use serde::Serialize;
use std::f64::consts::PI;

/// The blocks of every interval, and so the fewest runs that give one. Few blocks are long ones,
/// which hold more of a spell.
pub const BLOCKS: usize = 6;
/// The 97.5th percentile of Student's t with `BLOCKS - 1` degrees of freedom.
const REACH: f64 = 2.570_581_835_636_314;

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
    /// A figure that is drawn without an interval.
    pub fn exactly(value: f64) -> Estimate {
        Estimate { value, low: value, high: value }
    }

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

/// One value for each block of time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blocks(pub [f64; BLOCKS]);

/// The mean over blocks, and its standard error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mean {
    /// The mean.
    pub value: f64,
    /// Its standard error.
    pub error: f64,
}

/// Cuts runs into consecutive blocks of nearly equal length. `None` if there are too few.
pub fn cut<T>(runs: &[T]) -> Option<[&[T]; BLOCKS]> {
    let start = |block: usize| (block * runs.len()).div_ceil(BLOCKS);
    (runs.len() >= BLOCKS).then(|| std::array::from_fn(|it| &runs[start(it)..start(it + 1)]))
}

impl Blocks {
    /// The [`typical`] value of each block.
    pub fn typical(values: &[f64]) -> Option<Blocks> {
        Some(Blocks(cut(values)?.map(typical)))
    }

    /// The logarithm of each block's `Σa ÷ Σb`, over pairs `[a, b]` of positive times.
    pub fn total(pairs: &[[f64; 2]]) -> Option<Blocks> {
        Some(Blocks(cut(pairs)?.map(|block| ratio_of_sums(block).ln())))
    }

    /// Combines each block with the one of `other` that was measured at the same time.
    pub fn with(self, other: Blocks, combine: impl Fn(f64, f64) -> f64) -> Blocks {
        Blocks(std::array::from_fn(|block| combine(self.0[block], other.0[block])))
    }

    /// The interval of a ratio whose logarithms these are, widened if need be to hold its `value` over
    /// all runs. One stall, on either side and however long, cannot carry all of it past the truth.
    pub fn around(self, value: f64) -> Estimate {
        let Estimate { low, high, .. } = self.mean().estimate().map(f64::exp);
        Estimate { value, low: low.min(value), high: high.max(value) }
    }

    /// Their mean.
    pub fn mean(self) -> Mean {
        let count = BLOCKS as f64;
        let value = self.0.iter().sum::<f64>() / count;
        let squares: f64 = self.0.iter().map(|block| (block - value).powi(2)).sum();
        Mean { value, error: (squares / (count - 1.0) / count).sqrt() }
    }
}

impl Mean {
    /// The difference of independent means. Keeping the degrees of freedom of one errs on the safe side.
    pub fn minus(self, other: Mean) -> Mean {
        Mean { value: self.value - other.value, error: self.error.hypot(other.error) }
    }

    /// With its 95% interval.
    pub fn estimate(self) -> Estimate {
        let Mean { value, error } = self;
        Estimate { value, low: value - REACH * error, high: value + REACH * error }
    }

    /// The one-sided p-value that is small when the truth lies above `bound`. One minus it is small
    /// when the truth lies at or below.
    pub fn p_above(self, bound: f64) -> f64 {
        const { assert!(BLOCKS == 6, "this is Student's distribution for five degrees of freedom") };
        if self.error == 0.0 {
            return f64::from(self.value <= bound);
        }
        let angle = ((self.value - bound) / self.error / 5f64.sqrt()).atan();
        let (sin, cos) = angle.sin_cos();
        0.5 - (angle + sin * cos * (1.0 + 2.0 / 3.0 * cos * cos)) / PI
    }
}

/// The mean of the middle half of some values, which a few stalls do not move. There must be one.
pub fn typical(values: &[f64]) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    let tail = (values.len() + 1) / 4;
    let middle = &values[tail..values.len() - tail];
    middle.iter().sum::<f64>() / middle.len() as f64
}

/// The typical value of a series, such as the log-ratios of paired runs, in the order taken.
pub fn paired(values: &[f64]) -> Option<Estimate> {
    Some(Blocks::typical(values)?.mean().estimate())
}

/// `Σa ÷ Σb` over pairs `[a, b]` of positive times, in the order taken.
pub fn total(pairs: &[[f64; 2]]) -> Option<Estimate> {
    Some(Blocks::total(pairs)?.around(ratio_of_sums(pairs)))
}

fn ratio_of_sums(pairs: &[[f64; 2]]) -> f64 {
    let sum = |side: usize| pairs.iter().map(|pair| pair[side]).sum::<f64>();
    sum(0) / sum(1)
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
