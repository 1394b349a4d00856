//! A study: a plan, the machines that ran it, its raw samples, and what follows from them.
//!
//! Measuring only appends to `samples.csv`. Every figure is a pure function of the stored files,
//! so a report can be redrawn byte for byte.

mod cell;
mod child;
mod comparison;
mod definitions;
mod folder;
mod forecast;
mod host;
mod measure;
mod measured;
mod merge;
mod metric;
mod mistakes;
mod model;
mod pairing;
mod plan;
mod program;
mod program_run;
mod progress;
mod rounds;
mod runner;
mod sample;
mod sample_file;
mod settings;
mod simulate;
mod specs;
mod summary;
mod task;
#[cfg(test)]
mod tests;
mod timeline;
mod values;
mod variant;
mod verdict;
mod workloads;

pub use cell::{Cell, Method, Series};
pub use comparison::Comparison;
pub use host::Host;
pub use measured::Measured;
pub use metric::Metric;
pub use model::{Projection, ShortestPhase};
pub use plan::{Matrix, Placement, Plan};
pub use program::Program;
pub use rounds::Round;
pub use sample::Sample;
pub use summary::{Summary, Timing};
pub use timeline::{Block, FAR_NS};
pub use values::{Grain, Spin};
pub use variant::{Code, Custom, Own};
pub use verdict::{Reason, Verdict};
pub use workloads::Case;

pub(crate) use child::{COMMAND as BATCH, Children, output_of, serve};
pub(crate) use comparison::best;
pub(crate) use folder::{Writer, fresh_dir, newest};
pub(crate) use forecast::{dry_run, roughly};
pub(crate) use host::Shard;
pub(crate) use measure::{measure, try_out};
pub(crate) use merge::merge;
pub(crate) use pairing::BlockValues;
pub(crate) use rounds::ROUND_VARIABLE;
pub(crate) use runner::is_failure;
pub(crate) use settings::{MOST_THREADS, Settings};
pub(crate) use values::{Percent, Seconds, seconds};
pub(crate) use variant::plain_names;
pub(crate) use workloads::{Catalog, OwnCode, SetUp, check_runnable};

use anyhow::{Result, ensure};
use indexmap::IndexSet;
use std::collections::HashMap;
use task::Task;

/// The format of the study folders that this version writes, and the newest that it reads.
pub const FORMAT: u32 = 1;
/// The most steps that a variant of a benchmark's own workload may take in a run.
pub(crate) const STEP_LIMIT: u64 = 1_000_000;

/// The stored part of a study.
#[derive(Clone, Debug)]
pub struct Study {
    /// What was to be measured.
    pub plan: Plan,
    /// Where it was measured: one host, or one for each shard of a merged study. Never empty.
    pub hosts: Vec<Host>,
    /// Every sample, in the order taken.
    pub samples: Vec<Sample>,
    /// Its rounds, if it is a folder of them. Each then counts as one run.
    pub rounds: Vec<Round>,
}

impl Study {
    /// A study with no samples yet.
    pub fn new(plan: Plan, hosts: Vec<Host>) -> Study {
        Study { plan, hosts, samples: Vec::new(), rounds: Vec::new() }
    }

    /// Derives every figure from the samples.
    pub fn summary(&self) -> Summary {
        summary::derive(self)
    }

    /// What its hosts must measure, in the plan's order. Curves, whose cells differ only in their
    /// threads, are dealt to the shards in turn, so that a speed-up is from one machine.
    pub(crate) fn tasks(&self) -> Vec<Task> {
        let hosts: HashMap<usize, &Host> =
            self.hosts.iter().map(|host| (host.shard, host)).collect();
        let (Host { shards, by_curve, .. }, mut curves) = (&self.hosts[0], IndexSet::new());
        let task = |(cell, matrix): (Cell, _)| {
            let curve = Cell { threads: if *by_curve { 0 } else { cell.threads }, ..cell.clone() };
            let shard = curves.insert_full(curve).0 % shards + 1;
            Some(Task::new(cell, &self.plan, matrix, hosts.get(&shard)?))
        };
        self.plan.cells().into_iter().filter_map(task).collect()
    }

    /// Each task with the samples that it has so far, and their tallies.
    pub(crate) fn work(&self) -> Vec<(Task, Vec<&Sample>)> {
        let mut by_cell: HashMap<&Cell, Vec<&Sample>> = HashMap::new();
        for sample in &self.samples {
            by_cell.entry(&sample.cell).or_default().push(sample);
        }
        let with_samples = |mut task: Task| {
            let samples = by_cell.remove(&task.cell).unwrap_or_default();
            task.count(&samples);
            (task, samples)
        };
        self.tasks().into_iter().map(with_samples).collect()
    }

    /// Whether its cells took turns. The first two releases measured each in one stretch of time.
    pub(crate) fn is_batched(&self) -> bool {
        self.samples.iter().all(|sample| sample.batch.is_some())
    }

    /// Whether its hosts have nothing left to measure.
    pub(crate) fn is_finished(&self) -> bool {
        self.work().iter().all(|(task, _)| task.is_finished())
    }
}

/// Figures are rounded to seven significant digits, so that the last bit of a platform's logarithm
/// does not show in a report.
fn round(figure: f64) -> f64 {
    format!("{figure:.6e}").parse().unwrap_or(figure)
}

fn check_format(format: u32, file: &str) -> Result<()> {
    ensure!(format > 0, "{file}: there is no format 0");
    ensure!(
        format <= FORMAT,
        "{file} has format {format}, which is newer than this protoll's format {FORMAT}: \
         upgrade protoll to read it"
    );
    Ok(())
}
