//! The one table that joins a workload's name to its code and its protocol file.

use crate::team::Team;
use crate::{Class, Error, Solution, Workload, cg, ft, is, mg};

/// What each kernel's module provides.
pub(crate) struct Kernel {
    pub run: fn(&mut Team, Class) -> Result<Solution, Error>,
    /// Peak bytes, for a class and a number of workers.
    pub memory: fn(Class, usize) -> u64,
    pub operations: fn(Class) -> f64,
    size: fn(Class) -> String,
    iterations: fn(Class) -> usize,
}

macro_rules! kernel {
    ($module:ident) => {
        Kernel {
            run: $module::run,
            memory: $module::memory,
            operations: $module::operations,
            size: $module::size,
            iterations: $module::iterations,
        }
    };
}

impl Workload {
    /// The text of its protocol file. The entries are named after the shapes, and take `k` workers.
    pub fn protocol(self) -> &'static str {
        match self {
            Workload::Cg => include_str!("../protocols/cg.protocol"),
            Workload::Ft => include_str!("../protocols/ft.protocol"),
            Workload::Is => include_str!("../protocols/is.protocol"),
            Workload::Mg => include_str!("../protocols/mg.protocol"),
            Workload::Idle | Workload::Solo => include_str!("../protocols/idle.protocol"),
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

    pub(crate) fn kernel(self) -> Option<Kernel> {
        match self {
            Workload::Cg => Some(kernel!(cg)),
            Workload::Ft => Some(kernel!(ft)),
            Workload::Is => Some(kernel!(is)),
            Workload::Mg => Some(kernel!(mg)),
            Workload::Idle | Workload::Solo => None,
        }
    }
}
