//! What follows from a study's samples: the contents of `summary.json`.

use super::measured::metrics;
use super::model::{Projection, ShortestPhase, projections, shortest_phases};
use super::pairing::{BlockValues, Pairing, runs, totals};
use super::task::Task;
use super::timeline::{self, Clock};
use super::variant::Variant;
use super::{
    Cell, Comparison, FORMAT, Method, Metric, Reason, Sample, Series, Study, Verdict, round,
};
use crate::stats::{self, Blocks, Estimate, Mean};
use protoll_kernels::Part;
use serde::Serialize;
use std::collections::HashMap;

/// A ratio with only messages also drifts over minutes, by about this share of itself, which the blocks
/// of a short study cannot show. It is added to their standard error. Amid work it is too small to matter.
const SLOW_DRIFT: f64 = 0.002;

/// Every figure of a study, in the plan's order.
#[derive(Clone, Debug, Default, Serialize)]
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
    /// For how long its cells took turns; `None` if they did not.
    pub watched_seconds: Option<f64>,
    /// The ratios. In a cell, the interleaved ones come first.
    pub comparisons: Vec<Comparison>,
    /// The times of whole runs.
    pub times: Vec<Timing>,
    /// A model's overheads, for each thread count at which `fanout` was measured.
    pub projections: Vec<Projection>,
    /// What the `grain` cells say of other programs.
    pub shortest_phases: Vec<ShortestPhase>,
}

/// One point of a time curve: a variant's whole runs in one cell.
#[derive(Clone, Debug, Serialize)]
pub struct Timing {
    /// What ran.
    #[serde(flatten)]
    pub cell: Cell,
    /// Which variant ran it.
    pub variant: String,
    /// Its part in the study.
    pub part: Part,
    /// How many runs there were; at least [`stats::BLOCKS`].
    pub runs: usize,
    /// Whether threads outnumbered cores.
    pub oversubscribed: bool,
    /// The shard whose host measured the cell.
    pub shard: usize,
    /// The typical time of the timed section, or of a step of a user's workload.
    pub seconds: Estimate,
    /// The same over the run's actions; `None` for `rayon`.
    pub ns_per_action: Option<Estimate>,
    /// The variant's time with the fewest threads measured, over this one. Not for empty phases.
    pub speedup: Option<Estimate>,
    /// The most memory that a typical run had resident.
    pub peak_bytes: Option<f64>,
    /// Channel actions in a run.
    pub actions: u64,
    /// Context switches in a run, on average.
    pub context_switches: Option<f64>,
    /// The variant's place among those that are not built in.
    #[serde(skip)]
    pub custom: Option<usize>,
    #[serde(skip)]
    log_seconds: Mean,
}

impl Summary {
    /// The text of `summary.json`.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a summary has only string keys") + "\n"
    }
}

pub(super) fn derive(study: &Study) -> Summary {
    let clock = Clock::of(study);
    let mut summary = Summary {
        format: FORMAT,
        name: study.plan.name.clone(),
        budget: study.plan.budget,
        cells: study.plan.cells().len(),
        watched_seconds: clock.watched(),
        ..Summary::default()
    };
    for (task, samples) in study.work() {
        summary.finished_cells += usize::from(task.is_finished());
        let pairings = task.pairings(&samples);
        let compared =
            pairings.iter().filter_map(|it| Some((compare(&task, it, &pairings, &clock)?, it)));
        let (mut comparisons, pairings): (Vec<_>, Vec<_>) = compared.unzip();
        add_noise_floors(&mut comparisons);
        if task.is_finished() && !task.oversubscribed {
            judge(&mut comparisons, &pairings, study);
        }
        summary.comparisons.extend(comparisons);
        summary.times.extend(task.variants.iter().filter_map(|it| timing(&task, &samples, it)));
    }
    add_speedups(&mut summary.times);
    summary.projections = projections(&summary.comparisons);
    summary.shortest_phases = shortest_phases(&summary.comparisons);
    summary
}

fn add_noise_floors(all: &mut [Comparison]) {
    for method in [Method::Interleaved, Method::Whole] {
        let control =
            all.iter().find(|found| found.method == method && found.part == Part::Control);
        let floor = control.map(Comparison::estimate);
        for found in all.iter_mut().filter(|found| found.method == method) {
            found.noise_floor = floor;
        }
    }
}

fn compare(task: &Task, pairing: &Pairing, all: &[Pairing], clock: &Clock) -> Option<Comparison> {
    let Pairing { variant, against, runs, background, .. } = pairing;
    let (ours, theirs): (Vec<&Sample>, Vec<&Sample>) = runs.iter().map(|&[a, b]| (a, b)).unzip();
    let values = BlockValues::of(pairing)?;
    let Mean { value, error } = values.typical.mean();
    let drift = if task.cell.has_work() { 0.0 } else { SLOW_DRIFT };
    let ratio = Mean { value, error: error.hypot(drift) }.estimate().map(f64::exp);
    let total = stats::total(&Vec::from_iter(runs.iter().map(totals)))?.map(round);
    let ns_per_action = (ours[0].actions > 0).then(|| {
        let each =
            ours.iter().map(|run| run.step_ns * run.steps as f64 / run.actions.max(1) as f64);
        stats::typical(&Vec::from_iter(each))
    });
    let shared = pairing.method == Method::Interleaved;
    Some(Comparison {
        cell: task.cell.clone(),
        variant: variant.name.clone(),
        against: against.name.clone(),
        part: variant.part,
        against_part: against.part,
        method: pairing.method,
        ratio: round(ratio.value),
        low: round(ratio.low),
        high: round(ratio.high),
        total_ratio: total.value,
        total_low: total.low,
        total_high: total.high,
        metrics: metrics(pairing, all),
        background: *background,
        stolen_share: pairing.stolen_share().map(round),
        spin: Some(task.spin).filter(|_| !task.cell.is_own()),
        pairs: ours.len(),
        oversubscribed: task.oversubscribed,
        shard: task.shard,
        noise_floor: None,
        actions: ours[0].actions.saturating_add(if shared { theirs[0].actions } else { 0 }),
        ns_per_action: ns_per_action.map(round),
        extra_ns_per_action: ns_per_action.map(|ns| round(ns - ns / ratio.value)),
        phase_ns: ns_per_action
            .zip(task.cell.actions_per_phase())
            .map(|(ns, actions)| round(ns / ratio.value * actions as f64)),
        context_switches: mean_switches(&ours),
        verdict: None,
        reason: None,
        needs_factor: None,
        needs_seconds: None,
        blocks: clock.blocks(task, pairing).unwrap_or_default(),
        by_distance: timeline::by_distance(&task.cell, pairing),
        blocks_disagree: timeline::disagree(&task.cell, pairing) == Some(true),
        custom: variant.custom,
        values,
    })
}

/// Gives a cell's comparisons their verdicts.
fn judge(all: &mut [Comparison], pairings: &[&Pairing], study: &Study) {
    let budget = study.plan.budget;
    // The whole runs come last, and an interleaved ratio may take over what they need.
    for (index, pairing) in pairings.iter().enumerate().rev() {
        let found = &all[index];
        if matches!(found.part, Part::Reference | Part::Control) || found.is_bare_checking() {
            continue;
        }
        let whole = found.cross_check(all);
        let (verdict, mut reason) = found.judge(whole, budget);
        let needs = match (verdict, reason, whole) {
            (Verdict::Inconclusive, Some(Reason::WholeRuns), Some(whole)) => {
                (whole.needs_factor, whole.needs_seconds)
            }
            (Verdict::Inconclusive, None | Some(Reason::Total), _) => {
                reason = pairing.is_blurred_by_theft(budget).then_some(Reason::Stolen).or(reason);
                let factor = found.longer(budget);
                let seconds = factor.map(|factor| (factor * pairing.cell_seconds).ceil());
                (factor, seconds.filter(|_| study.rounds.is_empty()))
            }
            _ => (None, None),
        };
        let found = &mut all[index];
        (found.verdict, found.reason) = (Some(verdict), reason);
        (found.needs_factor, found.needs_seconds) = needs;
        found.judge_metrics(&study.plan.budgets);
    }
}

fn timing(task: &Task, samples: &[&Sample], variant: &Variant) -> Option<Timing> {
    let runs: Vec<&Sample> = runs(samples, &Series::Whole, &variant.name).into_values().collect();
    let logs = Vec::from_iter(runs.iter().map(|run| (run.step_ns / 1e9).ln()));
    let log_seconds = Blocks::typical(&logs)?.mean();
    let seconds = log_seconds.estimate().map(f64::exp);
    let actions = runs[0].actions;
    Some(Timing {
        cell: task.cell.clone(),
        variant: variant.name.clone(),
        part: variant.part,
        custom: variant.custom,
        runs: runs.len(),
        oversubscribed: task.oversubscribed,
        shard: task.shard,
        seconds: seconds.map(round),
        ns_per_action: (actions > 0)
            .then(|| seconds.map(|time| round(time * 1e9 * runs[0].steps as f64 / actions as f64))),
        speedup: None,
        peak_bytes: Metric::Memory.over(&runs).map(round),
        actions,
        context_switches: mean_switches(&runs),
        log_seconds,
    })
}

fn add_speedups(times: &mut [Timing]) {
    let mut curves: HashMap<_, Vec<&mut Timing>> = HashMap::new();
    for point in times.iter_mut().filter(|point| point.cell.is_kernel() || point.cell.is_own()) {
        let curve = (Cell { threads: 0, ..point.cell.clone() }, point.variant.clone());
        curves.entry(curve).or_default().push(point);
    }
    for mut curve in curves.into_values() {
        curve.sort_by_key(|point| point.cell.threads);
        let Some((first, rest)) = curve.split_first_mut() else { continue };
        first.speedup = Some(Estimate::exactly(1.0));
        // The first two releases dealt a curve to several machines, whose times do not compare.
        for point in rest.iter_mut().filter(|point| point.shard == first.shard) {
            let gain = first.log_seconds.minus(point.log_seconds).estimate();
            point.speedup = Some(gain.map(|log| round(log.exp())));
        }
    }
}

fn mean_switches(runs: &[&Sample]) -> Option<f64> {
    let total: Option<f64> = runs.iter().map(|run| run.switches.map(|count| count as f64)).sum();
    total.map(|total| round(total / runs.len() as f64))
}
