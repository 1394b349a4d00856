//! The distributions of the sign, signed-rank and rank-sum statistics when there is no effect.
//!
//! Each is symmetric on `0..=most`. It is counted exactly while the counts fit an `i128`, and is
//! otherwise the normal approximation with a continuity correction.

use std::f64::consts::SQRT_2;

/// The most values for which a distribution is counted exactly.
const EXACT: usize = 100;

pub enum Null {
    /// The chance of each value or a smaller one.
    Exact(Vec<f64>),
    Normal {
        most: u64,
        variance: f64,
    },
}

impl Null {
    /// How many of `n` values lie below their median.
    pub fn sign(n: usize) -> Null {
        if n > EXACT {
            return Null::Normal { most: n as u64, variance: n as f64 / 4.0 };
        }
        Null::subset_sums(std::iter::repeat_n(1, n))
    }

    /// How many Walsh averages of `n` values lie below their centre.
    pub fn signed_rank(n: usize) -> Null {
        if n > EXACT {
            let most = n as u64 * (n as u64 + 1) / 2;
            return Null::Normal { most, variance: most as f64 * (2 * n + 1) as f64 / 12.0 };
        }
        Null::subset_sums(1..=n)
    }

    /// How many of the `n·m` differences between two samples lie below their shift.
    pub fn rank_sum(n: usize, m: usize) -> Null {
        if n + m > EXACT && n.min(m) > 0 {
            let most = n as u64 * m as u64;
            return Null::Normal { most, variance: most as f64 * (n + m + 1) as f64 / 12.0 };
        }
        // The Gaussian binomial coefficient: the product of (1 − q^(m+i)) / (1 − q^i).
        let mut ways = vec![0i128; n * m + 1];
        ways[0] = 1;
        for i in 1..=n {
            for power in (m + i..ways.len()).rev() {
                ways[power] -= ways[power - m - i];
            }
            for power in i..ways.len() {
                ways[power] += ways[power - i];
            }
        }
        Null::counted(&ways)
    }

    /// The sum of the terms that a fair coin keeps.
    fn subset_sums(terms: impl Iterator<Item = usize>) -> Null {
        let mut ways = vec![1i128];
        for term in terms {
            ways.resize(ways.len() + term, 0);
            for sum in (term..ways.len()).rev() {
                ways[sum] += ways[sum - term];
            }
        }
        Null::counted(&ways)
    }

    fn counted(ways: &[i128]) -> Null {
        let all = ways.iter().sum::<i128>() as f64;
        let chances = ways.iter().scan(0, |so_far, count| {
            *so_far += count;
            Some(*so_far as f64 / all)
        });
        Null::Exact(chances.collect())
    }

    /// The statistic's largest value.
    pub fn most(&self) -> u64 {
        match self {
            Null::Exact(chances) => chances.len() as u64 - 1,
            Null::Normal { most, .. } => *most,
        }
    }

    /// The chance of `value` or less.
    pub fn at_most(&self, value: u64) -> f64 {
        match self {
            Null::Exact(chances) => chances[value as usize],
            Null::Normal { most, variance } => {
                normal_below((value as f64 + 0.5 - *most as f64 / 2.0) / variance.sqrt())
            }
        }
    }

    /// The largest value whose lower tail has at most this chance.
    pub fn largest_within(&self, chance: f64) -> Option<u64> {
        let (mut low, mut high) = (0, self.most());
        while low < high {
            let middle = low.midpoint(high);
            if self.at_most(middle) > chance {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        low.checked_sub(1)
    }
}

/// The standard normal distribution function.
pub fn normal_below(z: f64) -> f64 {
    libm::erfc(-z / SQRT_2) / 2.0
}
