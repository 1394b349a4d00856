//! What one host must measure in one cell, and when it has enough runs.
//!
//! Which run comes next depends only on the plan and on how many runs there were and how long they
//! took, never on a ratio. So a study cannot stop at a lucky result, and can resume from its samples.

use super::variant::Variant;
use super::{Cell, Host, Matrix, Method, Plan, Sample, Series, Spin};
use protoll_kernels::Part;
use std::time::Duration;

/// How long a run may go without ending a phase or a step, unless its cell is known to be slow.
pub const DEADLINE: Duration = Duration::from_secs(10);

/// All that one host must measure in one cell.
#[derive(Clone, Debug)]
pub struct Task {
    pub cell: Cell,
    pub shard: usize,
    pub oversubscribed: bool,
    /// Whether its variants are commands.
    pub is_command: bool,
    pub variants: Vec<Variant>,
    pub series: Vec<Series>,
    /// How far each series has come.
    pub tallies: Vec<Tally>,
    /// The time for each series.
    pub share: f64,
    pub min_runs: u32,
    pub max_runs: u32,
    pub min_timed: Option<f64>,
    pub rounds: Option<u64>,
    pub spin: Spin,
    pub deadline: Option<Duration>,
    /// The seconds for a run of each variant, if a trial has timed them.
    pub trial: Option<Vec<f64>>,
}

/// How far a series has come.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// Runs that have a sample of every variant.
    pub runs: u32,
    /// Whether some variants have had a further whole run.
    pub begun: bool,
    pub wall_us: u64,
    /// How much of that was inside the steps.
    pub timed_ns: u64,
}

impl Tally {
    pub fn add_time(&mut self, sample: &Sample) {
        self.wall_us = self.wall_us.saturating_add(sample.wall_us);
        self.timed_ns = self.timed_ns.saturating_add(sample.total_ns);
    }

    pub fn seconds(self) -> f64 {
        self.wall_us as f64 / 1e6
    }
}

impl Task {
    pub fn new(cell: Cell, plan: &Plan, matrix: &Matrix, host: &Host) -> Task {
        let oversubscribed = cell.real_threads() > host.usable_cores.max(1);
        let brief = oversubscribed && matrix.brief_when_oversubscribed;
        let mut variants = plan.variants_of(matrix, &cell);
        let has = |part| variants.iter().any(|variant| variant.part == part);
        if brief && has(Part::Baseline) && has(Part::Monitor) {
            variants
                .retain(|it| !matches!(it.part, Part::Unchecked | Part::Control | Part::Planted));
        }
        let steps = plan.own.get(&cell.workload).and_then(|own| own.steps);
        let is_command = plan.command(&cell.workload, None).is_some();
        let mut task = Task {
            cell,
            is_command,
            shard: host.shard,
            oversubscribed,
            variants,
            series: Vec::new(),
            tallies: Vec::new(),
            share: 0.0,
            min_runs: matrix.min_runs,
            max_runs: if brief { Some(matrix.min_runs) } else { matrix.max_runs }
                .unwrap_or(u32::MAX),
            min_timed: matrix.min_timed.filter(|_| !brief),
            rounds: matrix.rounds.filter(|_| !is_command).or(steps),
            spin: matrix.spin.unwrap_or_default(),
            deadline: matrix.deadline.map(Duration::from_secs_f64),
            trial: None,
        };
        if matrix.method != Some(Method::Whole) && !is_command {
            task.series = task.interleaved_series();
        }
        if matrix.method != Some(Method::Interleaved) {
            task.series.push(Series::Whole);
        }
        task.share = matrix.seconds / task.series.len().max(1) as f64;
        task
    }

    /// The time for the whole cell.
    pub fn seconds(&self) -> f64 {
        self.share * self.series.len() as f64
    }

    /// How long a run may go without ending a phase or a step. Making a large class takes long,
    /// and an outside monitor may slow anything down a hundredfold.
    pub fn deadline(&self, variants: &[&Variant]) -> Duration {
        let is_large = matches!(self.cell.class.as_deref(), Some("A" | "B" | "C"));
        let slowness = if variants.iter().any(|variant| variant.is_wrapped) { 60 } else { 1 };
        self.deadline.unwrap_or(DEADLINE * slowness * if is_large { 12 } else { 1 })
    }

    pub fn names(&self) -> Vec<&str> {
        self.variants.iter().map(|variant| variant.name.as_str()).collect()
    }

    /// Every variant against the baseline, and each monitor also against `unchecked`.
    pub fn whole_pairs(&self) -> Vec<(&Variant, &Variant)> {
        let playing = |part| self.variants.iter().find(|variant| variant.part == part);
        let (baseline, unchecked) = (playing(Part::Baseline), playing(Part::Unchecked));
        let pairs = self.variants.iter().flat_map(|variant| {
            let references = match variant.part {
                Part::Baseline => [None, None],
                Part::Monitor => [baseline, unchecked],
                _ => [baseline, None],
            };
            references.into_iter().flatten().map(move |against| (variant, against))
        });
        pairs.collect()
    }

    /// Each pair costs runs of its own, so `unchecked / baseline` is left out where two others imply it.
    fn interleaved_series(&self) -> Vec<Series> {
        let implied = self.variants.iter().any(|variant| variant.part == Part::Monitor);
        let is_left_out = |part| part == Part::Reference || part == Part::Unchecked && implied;
        let pairs = self.whole_pairs().into_iter();
        pairs
            .filter(|(variant, _)| !is_left_out(variant.part) && !variant.is_wrapped)
            .map(|(a, b)| Series::Interleaved { variant: a.name.clone(), against: b.name.clone() })
            .collect()
    }

    /// The variants that have a sample in each run of one of its series.
    pub fn variants_of(&self, series: &Series) -> Vec<&Variant> {
        let named = |name: &String| self.variants.iter().find(|variant| variant.name == *name);
        match series {
            Series::Interleaved { variant, against } => {
                [variant, against].into_iter().filter_map(named).collect()
            }
            Series::Whole => self.variants.iter().collect(),
        }
    }

    /// Takes note of all the samples that the cell has.
    pub fn count(&mut self, samples: &[&Sample]) {
        let tally = |series: &Series| {
            let (mut tally, mut count) = (Tally::default(), 0);
            for sample in samples.iter().filter(|sample| sample.series == *series) {
                tally.add_time(sample);
                count += 1;
            }
            let each = self.variants_of(series).len().max(1) as u32;
            Tally { runs: count / each, begun: count % each != 0, ..tally }
        };
        self.tallies = self.series.iter().map(tally).collect();
    }

    /// The runs after which a series ends though it has time left. Short runs must be more, or many
    /// threads would leave a small kernel with too little data for a verdict.
    pub fn most_runs(&self, tally: Tally) -> f64 {
        let runs_a_second = f64::from(tally.runs) * 1e9 / tally.timed_ns.max(1) as f64;
        f64::from(self.max_runs).max(self.min_timed.unwrap_or(0.0) * runs_a_second)
    }

    /// The share of a series' work that is done; it is finished at 1.
    pub fn done(&self, tally: Tally) -> f64 {
        let runs = f64::from(tally.runs);
        let enough = (tally.seconds() / self.share).max(runs / self.most_runs(tally));
        enough.min(runs / f64::from(self.min_runs)).min(1.0)
    }

    /// The share of the cell's work that is done.
    pub fn progress(&self) -> f64 {
        self.tallies.iter().map(|&tally| self.done(tally)).sum::<f64>() / self.tallies.len() as f64
    }

    /// The series to run next, if any is unfinished. They advance together, so that all of them
    /// meet the same noise.
    pub fn pick(&self) -> Option<usize> {
        let done = self.tallies.iter().map(|&it| if it.begun { -1.0 } else { self.done(it) });
        let unfinished = done.enumerate().filter(|(_, done)| *done < 1.0);
        unfinished.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(series, _)| series)
    }

    /// Whether the cell has all the samples that it needs.
    pub fn is_finished(&self) -> bool {
        self.pick().is_none()
    }
}
