//! What measuring asks of whoever does its runs, and what they give back.

use super::task::Task;
use super::variant::Variant;
use anyhow::{Context, Result};
use protoll_kernels::Error::Failed;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Something that runs workloads.
pub trait Runner {
    /// Ends the last batch, and starts one of this cell.
    fn start(&mut self, task: &Task) -> Result<Started>;

    /// One run of a cell: whole with one variant, or interleaved with two. A wrong answer is
    /// [`Failed`].
    fn run(&mut self, task: &Task, variants: &[&Variant], seed: u64) -> Result<Run>;

    /// The same, with an error that names the cell and the variants.
    fn run_named(&mut self, task: &Task, variants: &[&Variant], seed: u64) -> Result<Run> {
        self.run(task, variants, seed).with_context(|| {
            let names = Vec::from_iter(variants.iter().map(|variant| &*variant.name));
            format!("`{}` failed as {}", task.cell, names.join(" against "))
        })
    }
}

/// How a batch began.
#[derive(Default)]
pub struct Started {
    /// The time that it took to start.
    pub seconds: f64,
    /// A cache line's way to another of the cell's cores and back, just then.
    pub round_trip_ns: Option<u64>,
}

/// What one verified run gave.
#[derive(Default, Serialize, Deserialize)]
pub struct Run {
    /// One for each variant.
    pub samples: Vec<protoll_kernels::Sample>,
    /// What the process used in the timed section, and how much of its CPU time was outside the team.
    pub usage: Option<protoll_kernels::Usage>,
    pub background: Option<Duration>,
    /// All the time that the study spent on it, set-up included.
    pub wall_seconds: f64,
    /// What the host took from the run's CPUs in that time.
    pub stolen: Option<Duration>,
    /// The most memory that a whole run had resident.
    pub peak_bytes: Option<u64>,
    /// The end of what a command printed.
    pub output: String,
    /// Whether the system refused to pin its threads.
    pub is_unpinned: bool,
}

/// Whether it is a wrong answer, a refused action, a crash or a hang, as opposed to bad input.
pub fn is_failure(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Failed(_)))
}
