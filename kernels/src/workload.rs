//! The one table that joins a workload's name to its code and its protocol file.

use crate::team::Team;
use crate::{Class, Error, Solution, Workload, cg, ft, is, mg};

/// What each kernel's module provides.
pub(crate) struct Kernel {
    pub run: fn(&mut Team, Class) -> Result<Solution, Error>,
    /// Peak bytes, for a class and a number of workers.
    pub memory: fn(Class, usize) -> u64,
    pub operations: fn(Class) -> f64,
    /// The part of its largest phases that falls to the busiest of a number of workers.
    largest_share: fn(Class, usize) -> f64,
    size: fn(Class) -> String,
    iterations: fn(Class) -> usize,
}

macro_rules! kernel {
    ($module:ident) => {
        Kernel {
            run: $module::run,
            memory: $module::memory,
            operations: $module::operations,
            largest_share: $module::largest_share,
            size: $module::size,
            iterations: $module::iterations,
        }
    };
}

impl Workload {
    /// The text of its protocol file. The entries are named after the shapes, and take `k` workers.
    pub fn protocol(self) -> &'static str {
        self.protocol_file().1
    }

    /// The file's name and text.
    pub(crate) fn protocol_file(self) -> (&'static str, &'static str) {
        macro_rules! file {
            ($name:literal) => {
                ($name, include_str!(concat!("../protocols/", $name)))
            };
        }
        match self {
            Workload::Cg => file!("cg.protocol"),
            Workload::Ft => file!("ft.protocol"),
            Workload::Is => file!("is.protocol"),
            Workload::Mg => file!("mg.protocol"),
            _ => file!("idle.protocol"),
        }
    }

    /// A kernel's problem size, as NASA's result block shows it.
    pub fn size(self, class: Class) -> Option<String> {
        self.kernel().map(|kernel| (kernel.size)(class))
    }

    /// A kernel's number of timed iterations.
    pub fn iterations(self, class: Class) -> Option<usize> {
        self.kernel().map(|kernel| (kernel.iterations)(class))
    }

    /// The part of a kernel's work that falls to the busiest of this many workers.
    pub fn largest_share(self, class: Class, workers: usize) -> Option<f64> {
        self.kernel().map(|kernel| (kernel.largest_share)(class, workers))
    }

    pub(crate) fn kernel(self) -> Option<Kernel> {
        match self {
            Workload::Cg => Some(kernel!(cg)),
            Workload::Ft => Some(kernel!(ft)),
            Workload::Is => Some(kernel!(is)),
            Workload::Mg => Some(kernel!(mg)),
            _ => None,
        }
    }
}
