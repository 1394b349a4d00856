//! What follows from a study's samples: the contents of `summary.json`.
//!
//! The statistical unit is a run. Figures are rounded to seven significant digits, so that the last
//! bit of a platform's logarithm does not show in a report.

use super::cell::{BASELINE, CONTROL, RAYON, Task};
use super::{Cell, FORMAT, Method, Sample, Series, Study};
use crate::stats::{self, Estimate};
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};

/// Every figure of a study, in the plan's order.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// The study's format number.
    pub format: u32,
    /// The plan's name.
    pub name: String,
    /// The overhead that verdicts allow, in percent.
    pub budget: f64,
    /// How many cells the plan has.
    pub cells: usize,
    /// How many of them are fully measured: fewer in a shard or an interrupted study.
    pub finished_cells: usize,
    /// The ratios. In a cell, the interleaved ones come first.
    pub comparisons: Vec<Comparison>,
    /// The times of whole runs.
    pub times: Vec<Timing>,
}

/// The time of one variant over another's, in one cell and by one method.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// What ran.
    #[serde(flatten)]
    pub cell: Cell,
    /// The numerator.
    pub variant: String,
    /// The denominator: `baseline` or `unchecked`.
    pub against: String,
    /// How the two were paired.
    pub method: Method,
    /// The Hodges–Lehmann estimate from the runs' paired log-ratios.
    pub ratio: f64,
    /// The lower end of its 95% interval.
    pub low: f64,
    /// The upper end.
    pub high: f64,
    /// The ratio of total times, which rare stalls do move.
    pub total_ratio: f64,
    /// How many paired runs there were; at least [`stats::FEWEST`].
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
    /// Context switches in a run, on average.
    pub context_switches: Option<f64>,
    /// `None` if the cell is oversubscribed or unfinished, and for `rayon` and `control`.
    pub verdict: Option<Budget>,
    /// If inconclusive, about how many times longer a study must measure to decide. `None` there
    /// means that the estimate is too near the budget for a thousand times longer to do.
    pub needs_factor: Option<f64>,
    /// The `--seconds` that would give the cell that much time.
    pub needs_seconds: Option<f64>,
    /// The natural logarithm of each pair's ratio.
    #[serde(skip)]
    pub log_ratios: Vec<f64>,
}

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

/// One point of a time curve: a variant's whole runs in one cell.
#[derive(Clone, Debug, Serialize)]
pub struct Timing {
    /// What ran.
    #[serde(flatten)]
    pub cell: Cell,
    /// Which variant ran it.
    pub variant: String,
    /// How many runs there were; at least [`stats::FEWEST`].
    pub runs: usize,
    /// Whether threads outnumbered cores.
    pub oversubscribed: bool,
    /// The shard whose host measured the cell.
    pub shard: usize,
    /// The median time of the timed section.
    pub seconds: Estimate,
    /// The same over the run's actions; `None` for `rayon`.
    pub ns_per_action: Option<Estimate>,
    /// The variant's time with the fewest threads measured, over this one. Kernels only.
    pub speedup: Option<Estimate>,
    /// Channel actions in a run.
    pub actions: u64,
    /// Context switches in a run, on average.
    pub context_switches: Option<f64>,
    #[serde(skip)]
    log_seconds: Vec<f64>,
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

    /// The word for it.
    pub fn name(self) -> &'static str {
        match self {
            Budget::Within => "within",
            Budget::Over => "over",
            Budget::Inconclusive => "inconclusive",
        }
    }
}

impl Comparison {
    /// The ratio with its interval.
    pub fn estimate(&self) -> Estimate {
        Estimate { value: self.ratio, low: self.low, high: self.high }
    }
}

impl Summary {
    /// The text of `summary.json`.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a summary has only string keys") + "\n"
    }
}

pub(super) fn derive(study: &Study) -> Summary {
    let mut summary = Summary {
        format: FORMAT,
        name: study.plan.name.clone(),
        budget: study.plan.budget,
        cells: study.plan.cells().len(),
        finished_cells: 0,
        comparisons: Vec::new(),
        times: Vec::new(),
    };
    for (task, samples) in study.work() {
        let samples = &samples[..];
        let finished = task.is_finished(samples);
        summary.finished_cells += usize::from(finished);
        let mut comparisons = comparisons(&task, samples);
        if finished && !task.oversubscribed {
            comparisons.iter_mut().for_each(|found| judge(found, &task, samples, summary.budget));
        }
        summary.comparisons.extend(comparisons);
        summary.times.extend(task.variants.iter().filter_map(|name| timing(&task, samples, name)));
    }
    add_speedups(&mut summary.times);
    summary
}

fn comparisons(task: &Task, samples: &[&Sample]) -> Vec<Comparison> {
    let mut all = Vec::new();
    for series in &task.series {
        let pairs = match series {
            Series::Interleaved { variant, against } => vec![(variant.as_str(), against.as_str())],
            Series::Whole => task.whole_pairs(),
        };
        all.extend(pairs.into_iter().filter_map(|pair| compare(task, samples, series, pair)));
    }
    for method in [Method::Interleaved, Method::Whole] {
        let control = all.iter().find(|found| found.method == method && found.variant == CONTROL);
        let floor = control.map(Comparison::estimate);
        for found in all.iter_mut().filter(|found| found.method == method) {
            found.noise_floor = floor;
        }
    }
    all
}

fn compare(
    task: &Task,
    samples: &[&Sample],
    series: &Series,
    (variant, against): (&str, &str),
) -> Option<Comparison> {
    let others = runs(samples, series, against);
    let (ours, theirs): (Vec<&Sample>, Vec<&Sample>) = runs(samples, series, variant)
        .into_iter()
        .filter_map(|(run, sample)| Some((sample, *others.get(&run)?)))
        .unzip();
    let log_ratios: Vec<f64> =
        ours.iter().zip(&theirs).map(|(a, b)| (a.step_ns / b.step_ns).ln()).collect();
    let ratio = stats::paired(&log_ratios)?.map(f64::exp);
    let ns_per_action = (ours[0].actions > 0).then(|| {
        let each =
            ours.iter().map(|run| run.step_ns * run.steps as f64 / run.actions.max(1) as f64);
        stats::middle(&each.collect::<Vec<_>>()).unwrap_or_default()
    });
    let mean_step = |runs: &[&Sample]| {
        let total: f64 = runs.iter().map(|run| run.total_ns as f64).sum();
        total / runs.iter().map(|run| run.steps as f64).sum::<f64>()
    };
    let shared = series.method() == Method::Interleaved;
    Some(Comparison {
        cell: task.cell.clone(),
        variant: variant.to_owned(),
        against: against.to_owned(),
        method: series.method(),
        ratio: round(ratio.value),
        low: round(ratio.low),
        high: round(ratio.high),
        total_ratio: round(mean_step(&ours) / mean_step(&theirs)),
        pairs: ours.len(),
        oversubscribed: task.oversubscribed,
        shard: task.shard,
        noise_floor: None,
        actions: ours[0].actions.saturating_add(if shared { theirs[0].actions } else { 0 }),
        ns_per_action: ns_per_action.map(round),
        extra_ns_per_action: ns_per_action.map(|ns| round(ns - ns / ratio.value)),
        context_switches: mean_switches(&ours),
        verdict: None,
        needs_factor: None,
        needs_seconds: None,
        log_ratios,
    })
}

fn judge(found: &mut Comparison, task: &Task, samples: &[&Sample], budget: f64) {
    if [RAYON, CONTROL, BASELINE].contains(&found.variant.as_str()) {
        return;
    }
    found.verdict = Some(Budget::judge(found.estimate(), budget));
    if found.verdict != Some(Budget::Inconclusive) {
        return;
    }
    found.needs_factor = longer(found.estimate(), 1.0 + budget / 100.0);
    // Every series gets an equal share of a cell's time, so scale this one's by their number.
    let own = |sample: &&&Sample| match &sample.series {
        Series::Whole => found.method == Method::Whole,
        Series::Interleaved { variant, against } => {
            found.method == Method::Interleaved
                && (variant, against) == (&found.variant, &found.against)
        }
    };
    let spent: f64 = samples.iter().filter(own).map(|sample| sample.wall_seconds()).sum();
    let cell_seconds = spent * task.series.len() as f64;
    found.needs_seconds = found.needs_factor.map(|factor| (factor * cell_seconds).ceil());
}

/// How many times more runs would clear `allowed` four times in five, if the estimate is the truth.
fn longer(ratio: Estimate, allowed: f64) -> Option<f64> {
    // An interval reaches 1.96 standard errors, and that chance takes another 0.84.
    const MARGIN: f64 = (1.96 + 0.84) / 1.96;
    let end = if ratio.value <= allowed { ratio.high } else { ratio.low };
    let factor = (MARGIN * (end - ratio.value) / (allowed - ratio.value)).powi(2);
    (factor <= 1000.0).then(|| factor.ceil())
}

fn timing(task: &Task, samples: &[&Sample], variant: &str) -> Option<Timing> {
    let runs: Vec<&Sample> = runs(samples, &Series::Whole, variant).into_values().collect();
    let times: Vec<f64> = runs.iter().map(|run| run.total_ns as f64 / 1e9).collect();
    let seconds = stats::median(&times)?;
    let actions = runs[0].actions;
    Some(Timing {
        cell: task.cell.clone(),
        variant: variant.to_owned(),
        runs: runs.len(),
        oversubscribed: task.oversubscribed,
        shard: task.shard,
        seconds: seconds.map(round),
        ns_per_action: (actions > 0)
            .then(|| seconds.map(|time| round(time * 1e9 / actions as f64))),
        speedup: None,
        actions,
        context_switches: mean_switches(&runs),
        log_seconds: times.iter().map(|time| time.ln()).collect(),
    })
}

fn add_speedups(times: &mut [Timing]) {
    let mut curves: HashMap<_, Vec<&mut Timing>> = HashMap::new();
    for point in times.iter_mut().filter(|point| point.cell.class.is_some()) {
        let curve = (Cell { threads: 0, ..point.cell.clone() }, point.variant.clone());
        curves.entry(curve).or_default().push(point);
    }
    for mut curve in curves.into_values() {
        curve.sort_by_key(|point| point.cell.threads);
        let Some((first, rest)) = curve.split_first_mut() else { continue };
        first.speedup = Some(Estimate { value: 1.0, low: 1.0, high: 1.0 });
        for point in rest {
            let gain = stats::shift(&first.log_seconds, &point.log_seconds);
            point.speedup = gain.map(|gain| gain.map(|log| round(log.exp())));
        }
    }
}

/// One variant's samples in one series, by run.
fn runs<'a>(samples: &[&'a Sample], series: &Series, variant: &str) -> BTreeMap<u32, &'a Sample> {
    let wanted = |sample: &&&Sample| sample.variant == variant && sample.series == *series;
    samples.iter().filter(wanted).map(|&sample| (sample.run, sample)).collect()
}

fn mean_switches(runs: &[&Sample]) -> Option<f64> {
    let total: Option<f64> = runs.iter().map(|run| run.switches.map(|count| count as f64)).sum();
    total.map(|total| round(total / runs.len() as f64))
}

fn round(figure: f64) -> f64 {
    format!("{figure:.6e}").parse().unwrap_or(figure)
}
