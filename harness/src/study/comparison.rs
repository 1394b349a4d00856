//! One ratio of a study, and its verdict.
//!
//! The typical step passes over a monitor's pauses, the total time counts them, and whole runs also
//! count what falls outside the steps or on another thread. Each of the three can fail a variant.

use super::timeline::Round;
use super::{Block, BlockValues, Cell, Measured, Method, Metric, Reason, Spin, Verdict};
use crate::group::groups;
use crate::stats::Estimate;
use protoll_kernels::Part;
use serde::{Serialize, Serializer, ser::SerializeMap};
use std::collections::BTreeMap;

/// The time of one variant over another's, in one cell and by one method.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// What ran.
    #[serde(flatten)]
    pub cell: Cell,
    /// The numerator.
    pub variant: String,
    /// The denominator: the baseline, or `unchecked`.
    pub against: String,
    /// The numerator's part in the study.
    pub part: Part,
    /// The denominator's.
    pub against_part: Part,
    /// How the two were paired.
    pub method: Method,
    /// The typical step: the geometric mean of the blocks' ratios.
    pub ratio: f64,
    /// The lower end of its 95% interval.
    pub low: f64,
    /// The upper end.
    pub high: f64,
    /// The ratio of total times, which pauses and stalls do move.
    pub total_ratio: f64,
    /// The lower end of its 95% interval.
    pub total_low: f64,
    /// The upper end.
    pub total_high: f64,
    /// The figures beside time that the two variants have, by either method.
    #[serde(flatten, serialize_with = "with_ratios")]
    pub metrics: Vec<Measured>,
    /// Whether a variant works on a thread of its own, so that whole runs give the verdict.
    pub background: bool,
    /// The time that the host stole from the CPUs in use, over the time of the runs.
    pub stolen_share: Option<f64>,
    /// How threads waited; `None` for a benchmark's own workload.
    pub spin: Option<Spin>,
    /// How many paired runs there were; at least [`crate::stats::BLOCKS`].
    pub pairs: usize,
    /// Whether threads outnumbered cores.
    pub oversubscribed: bool,
    /// The shard whose host measured the cell.
    pub shard: usize,
    /// `control / baseline` in the same cell by the same method, if it was measured.
    pub noise_floor: Option<Estimate>,
    /// Channel actions in a run, through either variant if it was interleaved.
    pub actions: u64,
    /// The variant's time over its actions, arithmetic included.
    pub ns_per_action: Option<f64>,
    /// How much of that is the difference from `against`.
    pub extra_ns_per_action: Option<f64>,
    /// The time of a phase under `against`.
    pub phase_ns: Option<f64>,
    /// Context switches in a run, on average.
    pub context_switches: Option<f64>,
    /// `None` if the cell is oversubscribed or unfinished, for `rayon` and `control`, and for empty
    /// phases against `unchecked`.
    pub verdict: Option<Verdict>,
    /// Why the verdict is not the one that `ratio` alone would give.
    pub reason: Option<Reason>,
    /// If inconclusive, about how many times longer a study must measure to decide. `None` there
    /// means that the estimate is too near the budget for a thousand times longer to do.
    pub needs_factor: Option<f64>,
    /// The `--seconds` that would give the cell that much time.
    pub needs_seconds: Option<f64>,
    /// The ratio over time. Empty if the study's cells did not take turns.
    pub blocks: Vec<Block>,
    /// Whether the blocks differ by more than the noise within them, so that the machine changed.
    pub blocks_disagree: bool,
    /// A round of messages with near cores, and with far ones, if the study met them.
    #[serde(skip)]
    pub(crate) by_distance: [Option<Round>; 2],
    /// The variant's place among those that are not built in.
    #[serde(skip)]
    pub custom: Option<usize>,
    #[serde(skip)]
    pub(crate) values: BlockValues,
}

impl Comparison {
    /// The ratio with its interval.
    pub fn estimate(&self) -> Estimate {
        Estimate { value: self.ratio, low: self.low, high: self.high }
    }

    /// The ratio of totals with its interval.
    pub fn total(&self) -> Estimate {
        Estimate { value: self.total_ratio, low: self.total_low, high: self.total_high }
    }

    /// The typical step and the total.
    pub fn figures(&self) -> [Estimate; 2] {
        [self.estimate(), self.total()]
    }

    /// One of its figures beside time.
    pub fn metric(&self, metric: Metric) -> Option<&Measured> {
        self.metrics.iter().find(|found| found.metric == metric)
    }

    /// `monitored/baseline`.
    pub fn pair(&self) -> String {
        format!("{}/{}", self.variant, self.against)
    }

    /// Whether `other` is of the same variants in the same cell, by either method.
    pub(crate) fn is_same_pair(&self, other: &Comparison) -> bool {
        (&self.cell, &self.variant, &self.against) == (&other.cell, &other.variant, &other.against)
    }

    /// Whether it is interleaved, and so cannot see what a background thread costs.
    pub(crate) fn is_blind(&self) -> bool {
        self.background && self.method == Method::Interleaved
    }

    /// Whether it sets checking against an empty phase, where only nanoseconds mean anything.
    pub fn is_bare_checking(&self) -> bool {
        self.cell.class.is_none() && self.against_part == Part::Unchecked
    }

    /// The same pair of variants by whole runs, among `all`, if this one is interleaved.
    pub(crate) fn cross_check<'a>(&self, all: &'a [Comparison]) -> Option<&'a Comparison> {
        let whole = all.iter().find(|it| it.method == Method::Whole && self.is_same_pair(it));
        whole.filter(|_| self.method == Method::Interleaved)
    }

    /// Judges it against a budget in percent. `whole` is its [`Comparison::cross_check`].
    pub(crate) fn judge(
        &self,
        whole: Option<&Comparison>,
        percent: f64,
    ) -> (Verdict, Option<Reason>) {
        let own = Verdict::judge_both(self.figures(), percent);
        let by_total = (own != Verdict::judge(self.estimate(), percent)).then_some(Reason::Total);
        match whole.map(|whole| Verdict::judge_both(whole.figures(), percent)) {
            _ if own == Verdict::Over => (own, by_total),
            Some(whole) if self.is_blind() || whole == Verdict::Over => {
                (whole, Some(Reason::WholeRuns))
            }
            None if self.is_blind() => (Verdict::Inconclusive, Some(Reason::Background)),
            _ => (own, by_total),
        }
    }

    /// Judges its figures beside time. One that is over its budget, or not shown to be within it, decides
    /// a verdict that time left better.
    pub(super) fn judge_metrics(&mut self, budgets: &BTreeMap<Metric, f64>) {
        for (&metric, &percent) in budgets {
            let measured = self.metrics.iter_mut().find(|it| it.metric == metric);
            let verdict = measured.map(|it| *it.verdict.insert(Verdict::judge(it.ratio, percent)));
            let verdict = verdict.unwrap_or(Verdict::Inconclusive);
            if Some(verdict) > self.verdict {
                (self.verdict, self.reason) = (Some(verdict), Some(Reason::Metric(metric)));
                (self.needs_factor, self.needs_seconds) = (None, None);
            }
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

/// `metrics`, and a key such as `memory_ratio` for every figure, whether or not it was measured.
fn with_ratios<S: Serializer>(metrics: &[Measured], output: S) -> Result<S::Ok, S::Error> {
    let mut map = output.serialize_map(None)?;
    for &metric in Metric::ALL {
        let ratio = metrics.iter().find(|it| it.metric == metric).map(|it| it.ratio.value);
        map.serialize_entry(&format!("{metric}_ratio"), &ratio)?;
    }
    map.serialize_entry("metrics", metrics)?;
    map.end()
}

/// One comparison for each cell and pair of variants. Of two that is the interleaved one, unless a
/// background thread blinds it.
pub fn best(comparisons: &[Comparison]) -> Vec<&Comparison> {
    let pairs = groups(comparisons, |found| (&found.cell, &found.variant, &found.against));
    let is_best = |found: &&&Comparison| (found.method == Method::Whole) == found.background;
    pairs.iter().map(|pair| *pair.iter().find(is_best).unwrap_or(&pair[0])).collect()
}
