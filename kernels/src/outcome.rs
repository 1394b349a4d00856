//! What is known of a run, before it and after.

use serde::{Deserialize, Serialize};

/// A kernel in one class, on a number of workers.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    /// The problem size, as NASA's result block shows it.
    pub size: String,
    /// The timed iterations.
    pub iterations: usize,
    /// NASA's count of the operations in them.
    pub operations: f64,
    /// Peak bytes.
    pub memory: u64,
    /// The part of its largest phases that falls to the busiest worker.
    pub largest_share: f64,
}

/// A kernel's result, which NASA publishes for each class. In JSON it is the bare value.
///
/// ```
/// let answer = protoll_kernels::Answer::Checksum([1.5, 2.0]);
/// assert_eq!(serde_json::to_string(&answer).unwrap(), "[1.5,2.0]");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Answer {
    /// CG: the last ζ.
    Zeta(f64),
    /// FT: the last checksum, real part first.
    Checksum([f64; 2]),
    /// IS: how many of the 51 checks passed.
    Checks(u32),
    /// MG: the norm of the last residual.
    Norm(f64),
}

/// What a workload hands back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Solution {
    pub answer: Option<Answer>,
    pub verified: bool,
}

/// One complete run, as [`run`](crate::run) gives it. Times and counts cover the timed section.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// Whether the answer is NASA's. The workloads with no class verify that every reply came.
    pub verified: bool,
    /// Wall-clock time. In a whole run it includes the monitors' last work, such as a flush.
    pub seconds: f64,
    /// The CPU time of the whole process, where the system tells it.
    pub cpu_seconds: Option<f64>,
    /// How much of that was on threads outside the team, such as a monitor's own.
    pub background_seconds: Option<f64>,
    /// Millions of NASA's operations a second; for a workload with no class, of channel actions.
    pub mops: f64,
    /// Only a kernel has one.
    pub answer: Option<Answer>,
    /// Parallel phases.
    pub phases: u64,
    /// Sends and receives.
    pub actions: u64,
    /// How many of the actions a monitor judged.
    pub checked: u64,
    /// The CPU on which each thread ended, in worker order. Empty where the system does not say.
    pub cpus: Vec<usize>,
    /// Whether every thread was pinned, and found on its CPU.
    pub pinned: bool,
    /// Whether threads outnumbered cores.
    pub oversubscribed: bool,
    /// Context switches of the whole process, voluntary or not.
    pub context_switches: u64,
    /// The share of the time that the master spent between phases. Only whole runs of kernels have it.
    pub serial_fraction: Option<f64>,
    /// All that the process used.
    #[serde(skip)]
    pub usage: crate::Usage,
}

/// One variant's half of the paired steps of an interleaved run. A whole run is one step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sample {
    /// The time of a typical step. The two variants' values stand in the median ratio of the pairs,
    /// so a few stalls move neither.
    pub step_seconds: f64,
    /// The time of all its steps, stalls included.
    pub total_seconds: f64,
    /// The number of its steps, the same for both variants.
    pub steps: u64,
    /// Sends and receives in those steps.
    pub actions: u64,
    /// The step that 99% of them do not exceed, where each was timed.
    pub p99_seconds: Option<f64>,
    /// The longest of them.
    pub longest_seconds: Option<f64>,
}

impl Sample {
    /// Steps that were timed one by one. There must be one.
    pub fn of_steps(seconds: &[f64], actions: u64) -> Sample {
        let (mut sorted, total_seconds) = (seconds.to_vec(), seconds.iter().sum());
        sorted.sort_by(f64::total_cmp);
        Sample {
            step_seconds: total_seconds / seconds.len() as f64,
            total_seconds,
            steps: seconds.len() as u64,
            actions,
            p99_seconds: Some(sorted[(99 * sorted.len()).div_ceil(100) - 1]),
            longest_seconds: sorted.last().copied(),
        }
    }

    /// A whole run.
    pub fn whole(seconds: f64, actions: u64) -> Sample {
        Sample { p99_seconds: None, longest_seconds: None, ..Sample::of_steps(&[seconds], actions) }
    }
}
