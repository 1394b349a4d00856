//! Order statistics of all pairwise sums, without building the n² of them.
//!
//! Rounded addition is monotone, so the sums of two sorted lists form a matrix with sorted rows and
//! columns. One walk along its staircase counts the sums up to a bound, and bisection over the
//! 2⁶⁴ floating-point numbers finds the sum of a given rank exactly.

use super::sorted;

/// The sums `rows[i] + columns[j]`; with `triangle`, only those with `i ≤ j`.
pub struct Sums {
    rows: Vec<f64>,
    columns: Vec<f64>,
    triangle: bool,
}

impl Sums {
    /// Walsh's averages: the mean of every two values, and each value itself.
    pub fn walsh(values: &[f64]) -> Sums {
        let halves: Vec<f64> = sorted(values).iter().map(|value| value / 2.0).collect();
        Sums { rows: halves.clone(), columns: halves, triangle: true }
    }

    /// Every `new[i] − old[j]`.
    pub fn differences(new: &[f64], old: &[f64]) -> Sums {
        let columns = sorted(old).iter().rev().map(|value| -value).collect();
        Sums { rows: sorted(new), columns, triangle: false }
    }

    /// How many sums are at most `bound`.
    pub fn count_up_to(&self, bound: f64) -> u64 {
        let mut end = self.columns.len();
        let mut count = 0;
        for (index, row) in self.rows.iter().enumerate() {
            while end > 0 && row + self.columns[end - 1] > bound {
                end -= 1;
            }
            count += end.saturating_sub(if self.triangle { index } else { 0 }) as u64;
        }
        count
    }

    /// The sum of this rank, from 0.
    pub fn nth(&self, rank: u64) -> f64 {
        // Integers in the same order as the floating-point numbers that they stand for.
        let number = |key: i64| f64::from_bits(key.unsigned_abs()).copysign(key as f64);
        let largest = f64::MAX.to_bits() as i64;
        let (mut low, mut high) = (-largest, largest);
        while low < high {
            let middle = low + (high.abs_diff(low) / 2) as i64;
            if self.count_up_to(number(middle)) > rank {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        number(low)
    }
}
