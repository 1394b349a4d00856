//! What a study measures beside time: memory, the slowest steps, CPU time and counters.

use serde::{Deserialize, Serialize};

/// One such figure.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    /// The most bytes that a run had resident.
    Memory,
    /// The 99th-percentile step, in nanoseconds.
    P99,
    /// The longest step.
    Longest,
    /// Nanoseconds of CPU time, child processes included.
    Cpu,
    /// Instructions outside the kernel.
    Instructions,
    /// Cycles outside the kernel.
    Cycles,
}

impl Metric {
    /// In the order of their columns.
    pub const ALL: [Metric; 6] = [
        Metric::Memory,
        Metric::P99,
        Metric::Longest,
        Metric::Cpu,
        Metric::Instructions,
        Metric::Cycles,
    ];

    /// The word that picks it in a budget, and starts its keys.
    pub fn name(self) -> &'static str {
        ["memory", "p99", "longest", "cpu", "instructions", "cycles"][self as usize]
    }

    /// What a table calls it.
    pub fn title(self) -> &'static str {
        [
            "peak memory",
            "99th-percentile step",
            "longest step",
            "CPU time",
            "instructions",
            "cycles",
        ][self as usize]
    }

    /// The figure that a word names, in any letter case.
    pub fn named(word: &str) -> Option<Metric> {
        clap::ValueEnum::from_str(word.trim(), true).ok()
    }
}
