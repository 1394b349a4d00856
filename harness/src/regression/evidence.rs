//! From the tests of many ratios against their bounds, to a verdict on each.
//!
//! A regression needs any one figure to be shown above its bound, after Holm's correction for the
//! number of tests. A pass needs every figure to be clear, and no correction, because all must be.

use crate::stats::{self, Mean};
use crate::study::{Reason, Verdict};

/// The one-sided level of every test, which matches the 95% intervals shown beside them.
const LEVEL: f64 = 0.025;

/// The test of one figure of one ratio.
#[derive(Clone, Copy)]
pub struct Test {
    /// Which figure it is; `None` for the typical step.
    pub figure: Option<Reason>,
    /// Small if the figure is above its bound.
    pub p_value: f64,
    /// Whether the figure lets its ratio pass.
    pub is_clear: bool,
}

impl Test {
    /// A figure that fails above `bound`, and must be shown to be at most `tolerated`. One that
    /// was not measured shows neither.
    pub fn needed(figure: Option<Reason>, mean: Option<Mean>, bound: f64, tolerated: f64) -> Test {
        Test {
            figure,
            p_value: mean.map_or(1.0, |mean| mean.p_above(bound)),
            is_clear: mean.is_some_and(|mean| 1.0 - mean.p_above(tolerated) <= LEVEL),
        }
    }

    /// A cross-check, which is too noisy to be needed for a pass. It stands in the way of one only if
    /// it seems to be above `tolerated`.
    pub fn cross_check(figure: Reason, mean: Mean, bound: f64, tolerated: f64) -> Test {
        let is_clear = mean.p_above(tolerated) > LEVEL;
        Test { figure: Some(figure), p_value: mean.p_above(bound), is_clear }
    }

    /// Fails only if both do, and is clear if either is.
    pub fn and(self, other: Test) -> Test {
        let p_value = self.p_value.max(other.p_value);
        Test { p_value, is_clear: self.is_clear || other.is_clear, ..self }
    }

    /// Stands for the cost of a background thread, which interleaved runs cannot see.
    pub const BLIND: Test =
        Test { figure: Some(Reason::Background), p_value: 1.0, is_clear: false };
}

/// The verdict on a ratio that has tests, and the first figure that decided it.
pub type Judged = Option<(Verdict, Option<Reason>)>;

pub fn judge(ratios: &[Vec<Test>]) -> Vec<Judged> {
    // The typical steps are a family of their own, so that the noisier figures take no power from them.
    let mut adjusted = [true, false].map(|is_typical| {
        let family = ratios.iter().flatten().filter(|test| test.figure.is_none() == is_typical);
        stats::holm(&Vec::from_iter(family.map(|test| test.p_value))).into_iter()
    });
    let verdict = |tests: &Vec<Test>| {
        let mut is_shown = |test: &&Test| {
            adjusted[usize::from(test.figure.is_some())].next().is_some_and(|p| p <= LEVEL)
        };
        let risen = Vec::from_iter(tests.iter().filter(&mut is_shown));
        match (risen.first(), tests.iter().find(|test| !test.is_clear)) {
            (Some(test), _) => Some((Verdict::Over, test.figure)),
            (None, Some(test)) => Some((Verdict::Inconclusive, test.figure)),
            (None, None) => (!tests.is_empty()).then_some((Verdict::Within, None)),
        }
    };
    ratios.iter().map(verdict).collect()
}
