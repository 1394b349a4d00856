//! Whether a ratio is within a budget, by all that a study knows of it.
//!
//! The typical step passes over a monitor's pauses, the total time counts them, and whole runs also
//! count what falls outside the steps or on another thread. Each of the three can fail a variant.

use super::pairing::{Pairing, log_ratio, totals};
use super::{Comparison, Method};
use crate::stats::{self, Estimate};
use serde::Serialize;

/// Stolen time that is in nearly every run is blamed for a wide interval from this share up.
const STOLEN_SHARE: f64 = 0.01;

/// Where a ratio's interval lies against the budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Budget {
    /// All of it is at or below the budget.
    Within,
    /// All of it is above the budget.
    Over,
    /// It holds the budget.
    Inconclusive,
}

/// Why a verdict is not the one that the typical step alone would give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// The total time decided it.
    Total,
    /// The whole runs decided it.
    WholeRuns,
    /// The variant works on a thread of its own, and there are no whole runs to show its cost.
    Background,
    /// It is inconclusive because the host took the CPUs away.
    Stolen,
    /// In a comparison, the time that the variant adds to a step decided it.
    ExtraTime,
    /// In a comparison, the overhead crossed the study's own budget.
    Budget,
}

impl Budget {
    /// Judges a ratio against a budget in percent.
    pub fn judge(ratio: Estimate, percent: f64) -> Budget {
        let allowed = 1.0 + percent / 100.0;
        if ratio.high <= allowed {
            Budget::Within
        } else if ratio.low > allowed {
            Budget::Over
        } else {
            Budget::Inconclusive
        }
    }

    /// Within needs both figures, and over needs either.
    pub(crate) fn judge_both([typical, total]: [Estimate; 2], percent: f64) -> Budget {
        match [typical, total].map(|ratio| Budget::judge(ratio, percent)) {
            [Budget::Over, _] | [_, Budget::Over] => Budget::Over,
            [Budget::Within, Budget::Within] => Budget::Within,
            _ => Budget::Inconclusive,
        }
    }

    /// The word for it.
    pub fn name(self) -> &'static str {
        match self {
            Budget::Within => "within",
            Budget::Over => "over",
            Budget::Inconclusive => "inconclusive",
        }
    }
}

impl Reason {
    /// What follows the verdict in a table.
    pub fn words(self) -> &'static str {
        match self {
            Reason::Total => "by total time",
            Reason::WholeRuns => "by whole runs",
            Reason::Background => "a background thread needs whole runs",
            Reason::Stolen => "the host stole time",
            Reason::ExtraTime => "by extra time",
            Reason::Budget => "crossed the study's budget",
        }
    }
}

impl Comparison {
    /// The same pair of variants by whole runs, among `all`, if this one is interleaved.
    pub(crate) fn cross_check<'a>(&self, all: &'a [Comparison]) -> Option<&'a Comparison> {
        let is_same = |other: &&Comparison| {
            (&other.cell, &other.variant, &other.against)
                == (&self.cell, &self.variant, &self.against)
        };
        all.iter()
            .filter(is_same)
            .find(|other| other.method != self.method && other.method == Method::Whole)
    }

    /// Judges it against a budget in percent. `whole` is its [`Comparison::cross_check`].
    pub(crate) fn judge(
        &self,
        whole: Option<&Comparison>,
        percent: f64,
    ) -> (Budget, Option<Reason>) {
        let own = Budget::judge_both(self.figures(), percent);
        let by_total = (own != Budget::judge(self.estimate(), percent)).then_some(Reason::Total);
        let is_blind = self.background && self.method == Method::Interleaved;
        match whole.map(|whole| Budget::judge_both(whole.figures(), percent)) {
            _ if own == Budget::Over => (own, by_total),
            Some(whole) if is_blind || whole == Budget::Over => (whole, Some(Reason::WholeRuns)),
            None if is_blind => (Budget::Inconclusive, Some(Reason::Background)),
            _ => (own, by_total),
        }
    }

    /// How many times more runs would decide it four times in five, if the estimates are the truth.
    pub(super) fn longer(&self, percent: f64) -> Option<f64> {
        // An interval reaches 2.57 standard errors, and that chance takes another 0.92.
        const MARGIN: f64 = (2.57 + 0.92) / 2.57;
        let allowed = 1.0 + percent / 100.0;
        let factor = |ratio: &Estimate| {
            let end = if ratio.value <= allowed { ratio.high } else { ratio.low };
            (MARGIN * (end - ratio.value) / (allowed - ratio.value)).powi(2)
        };
        // One figure that is above the budget is enough to decide. Otherwise both must clear it.
        let figures = self.figures();
        let above = figures.iter().filter(|ratio| ratio.value > allowed).map(factor);
        let factor = above.reduce(f64::min).or(figures.iter().map(factor).reduce(f64::max))?;
        (factor <= 1000.0).then(|| factor.ceil())
    }
}

impl Pairing<'_> {
    /// The time that the host stole from its CPUs, over the time of its runs.
    pub(super) fn stolen_share(&self) -> Option<f64> {
        let samples = || self.runs.iter().flatten();
        let stolen: f64 =
            samples().map(|it| it.stolen_us.map(|us| us as f64)).sum::<Option<_>>()?;
        Some(stolen / samples().map(|sample| sample.wall_us as f64).sum::<f64>().max(1.0))
    }

    /// Whether the runs from which the host stole nothing would decide what all of them do not.
    /// This only explains a verdict: no sample is ever dropped from one.
    pub(super) fn is_blurred_by_theft(&self, percent: f64) -> bool {
        let mut clean = self.runs.clone();
        clean.retain(|run| run.iter().all(|sample| sample.stolen_us.unwrap_or(0) == 0));
        let typical = stats::paired(&Vec::from_iter(clean.iter().map(log_ratio)));
        match typical.zip(stats::total(&Vec::from_iter(clean.iter().map(totals)))) {
            Some((typical, total)) => {
                Budget::judge_both([typical.map(f64::exp), total], percent) != Budget::Inconclusive
            }
            None => self.stolen_share().is_some_and(|share| share >= STOLEN_SHARE),
        }
    }
}
