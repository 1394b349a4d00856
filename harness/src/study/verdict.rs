//! Where an interval lies against a budget, and why a verdict may differ from that.

use super::Metric;
use super::pairing::{Pairing, log_ratio, totals};
use crate::stats::{self, Estimate};
use serde::Serialize;

/// Stolen time that is in nearly every run is blamed for a wide interval from this share up.
const STOLEN_SHARE: f64 = 0.01;

protoll_kernels::named! {
    /// Where a ratio's interval lies against the budget, from the best to the worst.
    Verdict, "verdict" {
        /// All of it is at or below the budget.
        Within = "within",
        /// It holds the budget.
        Inconclusive = "inconclusive",
        /// All of it is above the budget.
        Over = "over",
    }
}

/// Why a verdict is not the one that the typical step alone would give. It displays as a table words it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// The total time decided it.
    #[display("by total time")]
    Total,
    /// The whole runs decided it.
    #[display("by whole runs")]
    WholeRuns,
    /// The variant works on a thread of its own, and there are no whole runs to show its cost.
    #[display("a background thread needs whole runs")]
    Background,
    /// It is inconclusive because the host took the CPUs away.
    #[display("the host stole time")]
    Stolen,
    /// In a comparison, the time that the variant adds to a step decided it.
    #[display("by extra time")]
    ExtraTime,
    /// In a comparison, the overhead crossed the study's own budget.
    #[display("crossed the study's budget")]
    Budget,
    /// In a comparison, the sides measured it on different machines or builds, or waited differently.
    #[display("measured differently")]
    Conditions,
    /// In a comparison, another link order could have given another verdict.
    #[display("one link order")]
    LinkOrder,
    /// In a comparison, a side's cells did not take turns, and another time could have given another verdict.
    #[display("one stretch of time")]
    Stretch,
    /// A figure beside time decided it, or was not measured.
    #[serde(untagged)]
    #[display("by {}", _0.title())]
    Metric(Metric),
}

impl Verdict {
    /// Judges a ratio against a budget in percent.
    pub fn judge(ratio: Estimate, percent: f64) -> Verdict {
        let allowed = 1.0 + percent / 100.0;
        if ratio.high <= allowed {
            Verdict::Within
        } else if ratio.low > allowed {
            Verdict::Over
        } else {
            Verdict::Inconclusive
        }
    }

    /// Within needs both figures, and over needs either.
    pub(crate) fn judge_both([typical, total]: [Estimate; 2], percent: f64) -> Verdict {
        Verdict::judge(typical, percent).max(Verdict::judge(total, percent))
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
                Verdict::judge_both([typical.map(f64::exp), total], percent)
                    != Verdict::Inconclusive
            }
            None => self.stolen_share().is_some_and(|share| share >= STOLEN_SHARE),
        }
    }
}
