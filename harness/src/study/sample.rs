//! One variant's figures in one run.

use super::{Cell, Series};
use serde::{Deserialize, Serialize};

/// One variant's share of one verified run. Its fields are the columns of `samples.csv`, in order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// What ran.
    #[serde(skip)]
    pub cell: Cell,
    /// The series that the run belongs to.
    #[serde(skip)]
    pub series: Series,
    /// The run within the series, from 1. Samples that share it are a pair.
    pub run: u32,
    /// The variant.
    pub variant: String,
    /// The time of all the variant's steps. A whole run is one step.
    pub total_ns: u64,
    /// Its typical step. Over the other variant's, this is the run's ratio.
    pub step_ns: f64,
    /// How many steps it carried.
    pub steps: u64,
    /// The channel actions in them.
    pub actions: u64,
    /// Context switches in the run's timed section, where the system counts them.
    pub switches: Option<u64>,
    /// Its share of the time that the run took, set-up included.
    pub wall_us: u64,
    /// The CPU time of the whole process in the run's timed section.
    pub cpu_ns: Option<u64>,
    /// How much of that was on threads outside the team.
    pub background_ns: Option<u64>,
    /// Its share of the time that the host stole from the run's CPUs, set-up included.
    pub stolen_us: Option<u64>,
    /// The process that took it, counted from 1. A study without these measured each cell in one
    /// stretch of time.
    pub batch: Option<u32>,
    /// A cache line's way to another core and back, at the start of that batch.
    pub round_trip_ns: Option<u64>,
    /// The most memory that a whole run had resident.
    pub peak_bytes: Option<u64>,
    /// The step that 99% of its steps do not exceed, where each was timed.
    pub p99_ns: Option<u64>,
    /// Its longest step.
    pub longest_ns: Option<u64>,
    /// Instructions in a whole run's timed section, where the kernel counts them.
    pub instructions: Option<u64>,
    /// The same for cycles.
    pub cycles: Option<u64>,
}

impl Sample {
    /// [`Sample::wall_us`] in seconds.
    pub fn wall_seconds(&self) -> f64 {
        self.wall_us as f64 / 1e6
    }
}
