//! A cell of a study's matrix, and the series of runs that it may have.

use super::Grain;
use protoll_kernels::{Shape, Workload, named};
use serde::{Deserialize, Serialize};
use std::{fmt, time::Duration};

/// One point of the matrix. All its variants are measured together, on one machine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cell {
    /// A built-in workload, or a benchmark's own.
    pub workload: String,
    /// A kernel's class; for `grain` its time, such as `10us`; for a user's workload its size, if it has one.
    pub class: Option<String>,
    /// How many workers there are.
    pub threads: usize,
    /// `star`, `ring` or `relay`; for a user's workload `pinned`, `unpinned`, or with no threads empty.
    pub protocol: String,
}

impl Cell {
    pub(crate) fn is_own(&self) -> bool {
        self.built_in().is_none()
    }

    /// Whether it has a number of threads that a plan chooses.
    pub(crate) fn has_threads(&self) -> bool {
        !self.protocol.is_empty()
    }

    /// Its name among other benchmarks': `cg/W/star/2`.
    pub fn path(&self) -> String {
        let class = self.class.as_ref().map(|class| format!("/{class}")).unwrap_or_default();
        let place = self.has_threads().then(|| format!("/{}/{}", self.protocol, self.threads));
        format!("{}{class}{}", self.workload, place.unwrap_or_default())
    }

    pub(crate) fn built_in(&self) -> Option<Workload> {
        self.workload.parse().ok()
    }

    pub(crate) fn is_kernel(&self) -> bool {
        self.built_in().is_some_and(Workload::has_class)
    }

    /// Whether it does more than pass messages, so that a monitor's cost is a share of something.
    pub(crate) fn has_work(&self) -> bool {
        self.class.is_some() || self.is_own()
    }

    /// How long each worker is busy in a phase, if that was chosen.
    pub(crate) fn grain(&self) -> Option<Duration> {
        self.class.as_ref().filter(|_| !self.is_own())?.parse().ok().map(|Grain(time)| time)
    }

    /// How many threads play its roles.
    pub(crate) fn real_threads(&self) -> usize {
        self.built_in().map_or(self.threads, |workload| workload.threads_for(self.threads))
    }

    pub(crate) fn actions_per_phase(&self) -> Option<u64> {
        self.protocol.parse().ok().map(|shape: Shape| shape.actions(self.threads))
    }

    /// The part of a kernel's work that falls to its busiest worker.
    pub(crate) fn largest_share(&self) -> Option<f64> {
        let class = self.class.as_ref()?.parse().ok()?;
        Some(self.built_in()?.describe(class, self.threads)?.largest_share)
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let class = self.class.as_ref().map(|class| format!(" {class}")).unwrap_or_default();
        let place = self.has_threads().then(|| format!(" {} k={}", self.protocol, self.threads));
        f.pad(&format!("{}{class}{}", self.workload, place.unwrap_or_default()))
    }
}

named! {
    /// How two variants are paired.
    #[derive(clap::ValueEnum)]
    Method, "method" {
        /// Two variants take turns at the steps of one run
        Interleaved = "interleaved",
        /// Complete runs of each variant, in shuffled order
        Whole = "whole",
    }
}

/// A sequence of like runs within a cell.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, derive_more::Display)]
pub enum Series {
    /// Runs that alternate two variants.
    #[display("{variant}/{against}")]
    Interleaved {
        /// The numerator of their ratio.
        variant: String,
        /// The denominator.
        against: String,
    },
    /// Rounds that hold one complete run of each variant.
    #[default]
    #[display("whole")]
    Whole,
}
