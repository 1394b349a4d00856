//! A plan with nothing left to default: the cells to measure, and for how long.
//!
//! This is what a study stores as `plan.toml`. The order of [`Plan::cells`] decides which shard
//! has which cell, so it is part of the study format.

use super::variant::{Custom, Own};
use super::{Cell, FORMAT, Method, Metric, Program, Spin};
use anyhow::{Result, ensure};
use itertools::{Itertools, iproduct};
use protoll_kernels::{Topology, Workload};
use serde::Serialize;
use std::{collections::BTreeMap, iter::repeat};

/// The most cells and matrices that a plan may have.
const CELL_LIMIT: usize = 100_000;
pub const MATRIX_LIMIT: usize = 1000;

/// What a study measures.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Plan {
    /// The title of its report.
    pub name: String,
    /// The overhead that verdicts allow, in percent.
    pub budget: f64,
    /// The same for the figures beside time that have a budget.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub budgets: BTreeMap<Metric, f64>,
    /// The seed of the order of runs. Without one, each host draws its own.
    pub seed: Option<u64>,
    /// The CPUs that threads may use, if not all.
    pub cpus: Option<Vec<usize>>,
    /// How threads are placed on them, if not packed.
    pub placement: Option<Placement>,
    /// The cells. One that is in several matrices belongs to the first.
    #[serde(rename = "matrix")]
    pub matrices: Vec<Matrix>,
    /// The variants that are not built in.
    #[serde(rename = "variant", skip_serializing_if = "BTreeMap::is_empty")]
    pub custom: BTreeMap<String, Custom>,
    /// The workloads that are not.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub own: BTreeMap<String, Own>,
    /// The commands of those that are not a benchmark's code.
    #[serde(rename = "command", skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<Program>,
    /// The text of each file that a variant checks, once they have been read.
    #[serde(skip)]
    pub specs: BTreeMap<String, String>,
}

protoll_kernels::named! {
    /// Where threads go on a machine with several sockets or caches.
    #[derive(clap::ValueEnum)]
    Placement, "placement" {
        /// Fill a shared cache, a NUMA node and a socket before the next
        Packed = "packed",
        /// Take each socket, NUMA node and shared cache in turn
        Spread = "spread",
    }
}

/// Every combination of some workloads, classes, thread counts and protocols.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Matrix {
    /// Built-in workloads, or a benchmark's own.
    pub workloads: Vec<String>,
    /// The kernels' classes.
    pub classes: Vec<String>,
    /// The times of `grain`, which stand for its classes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub grains: Vec<String>,
    /// The sizes of the user's workloads that take one, if not their own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<u64>,
    /// Numbers of workers.
    pub threads: Vec<usize>,
    /// `star`, `ring` or `relay`. A workload passes over those that it cannot run.
    pub protocols: Vec<String>,
    /// What is compared in each cell.
    pub variants: Vec<String>,
    /// The only method to use; `None` for both.
    pub method: Option<Method>,
    /// The time for each cell.
    pub seconds: f64,
    /// Runs that each series takes even if its time is up.
    pub min_runs: u32,
    /// Runs after which a series ends even if it has time left.
    pub max_runs: Option<u32>,
    /// The seconds inside its steps that a series needs before `max_runs` ends it.
    pub min_timed: Option<f64>,
    /// Phases in a run of a workload with no class, or steps in a run of a benchmark's own workload.
    pub rounds: Option<u64>,
    /// How threads wait, if not by spinning for 1 ms.
    pub spin: Option<Spin>,
    /// The seconds after which a call of a user's code counts as stuck, if not the default.
    pub deadline: Option<f64>,
    /// Whether a cell that can get no verdict takes only `min_runs`, and no reference variants.
    pub brief_when_oversubscribed: bool,
}

impl Matrix {
    /// The classes, protocols and thread counts of one workload. It may have no classes.
    fn axes(&self, workload: &str, own: Option<&Own>) -> (Vec<String>, Vec<&str>, &[usize]) {
        if let Some(Own { sizes, pinned, threaded, .. }) = own {
            let sizes = if sizes.is_empty() || self.sizes.is_empty() { sizes } else { &self.sizes };
            let unpinned = if *threaded { "unpinned" } else { "" };
            let protocols = vec![if *pinned { "pinned" } else { unpinned }];
            let threads = if *threaded { &self.threads[..] } else { &[1] };
            return (sizes.iter().map(u64::to_string).collect(), protocols, threads);
        }
        let known = workload.parse::<Workload>().ok();
        let classes = match known {
            Some(Workload::Grain) => self.grains.clone(),
            Some(known) if known.has_class() => self.classes.clone(),
            _ => Vec::new(),
        };
        let runs = |it: &&str| known.zip(it.parse().ok()).is_some_and(|(w, it)| w.has_shape(it));
        (classes, self.protocols.iter().map(String::as_str).filter(runs).collect(), &self.threads)
    }

    fn cells(&self, own: &BTreeMap<String, Own>) -> Vec<Cell> {
        let mut cells = Vec::new();
        for workload in &self.workloads {
            let (classes, protocols, threads) = self.axes(workload, own.get(workload));
            let classes = classes.iter().map(Some).chain(classes.is_empty().then_some(None));
            for (class, protocol, &threads) in iproduct!(classes, protocols, threads) {
                let (workload, class) = (workload.clone(), class.cloned());
                cells.push(Cell { workload, class, threads, protocol: protocol.to_owned() });
            }
        }
        cells
    }
}

impl Plan {
    /// Every cell once, with the matrix that it belongs to.
    pub fn cells(&self) -> Vec<(Cell, &Matrix)> {
        let all =
            self.matrices.iter().flat_map(|it| it.cells(&self.own).into_iter().zip(repeat(it)));
        all.unique_by(|(cell, _)| cell.clone()).collect()
    }

    /// Keeps only the cells that `keeps` picks. There may then be no matrix.
    pub fn retain(&mut self, keeps: impl Fn(&Cell) -> bool) {
        let cells = self.cells();
        if cells.iter().all(|(cell, _)| keeps(cell)) {
            return;
        }
        let alone = |(cell, matrix): (Cell, &Matrix)| {
            let (mut matrix, class) = (matrix.clone(), Vec::from_iter(cell.class.clone()));
            matrix.grains = if cell.grain().is_some() { class.clone() } else { Vec::new() };
            if cell.is_own() {
                matrix.sizes = class.iter().filter_map(|size| size.parse().ok()).collect();
            } else {
                matrix.protocols = vec![cell.protocol.clone()];
            }
            matrix.classes = if cell.is_kernel() { class } else { matrix.classes };
            Matrix { workloads: vec![cell.workload], threads: vec![cell.threads], ..matrix }
        };
        self.matrices = cells.into_iter().filter(|(cell, _)| keeps(cell)).map(alone).collect();
    }

    /// Whether threads are spread over the machine.
    pub fn is_spread(&self) -> bool {
        self.placement == Some(Placement::Spread)
    }

    /// The CPUs of this machine that it uses, in the order in which threads get them.
    pub(super) fn topology(&self) -> Result<Topology> {
        Ok(Topology::detect().choose(self.cpus.as_deref(), self.is_spread())?)
    }

    /// Whether some cell is in more than one matrix.
    pub fn repeats_cells(&self) -> bool {
        self.matrices.iter().map(|matrix| matrix.cells(&self.own).len()).sum::<usize>()
            > self.cells().len()
    }

    /// Refuses a plan that is too large, or in which a workload has no cell.
    pub(super) fn check(&self) -> Result<()> {
        let mut count = 0;
        for matrix in &self.matrices {
            let most = matrix.grains.len().max(matrix.sizes.len()) * matrix.threads.len();
            ensure!(most <= CELL_LIMIT, "the plan has more cells than the limit of {CELL_LIMIT}");
            let cells = matrix.cells(&self.own);
            count += cells.len();
            ensure!(count <= CELL_LIMIT, "the plan has more cells than the limit of {CELL_LIMIT}");
            for workload in &matrix.workloads {
                ensure!(
                    cells.iter().any(|cell| cell.workload == *workload),
                    "`{workload}` can run none of these protocols: `relay` is only for idle, solo and \
                     grain, and fanout needs `star`"
                );
            }
        }
        Ok(())
    }

    /// The text of `plan.toml`, which is also a plan that `protoll study` accepts.
    pub fn to_toml(&self) -> Result<String> {
        Ok(format!("format = {FORMAT}\n{}", toml::to_string(self)?))
    }

    /// The first setting in which two plans differ, as `(ours, theirs)`.
    pub fn difference(&self, other: &Plan) -> Result<Option<(String, String)>> {
        let (ours, theirs) = (self.to_toml()?, other.to_toml()?);
        let alone = |text: &str, other: &str| {
            let extra = text.lines().find(|line| !other.lines().any(|theirs| theirs == *line));
            let moved = || text.lines().zip(other.lines()).find(|(a, b)| a != b).map(|(a, _)| a);
            match extra {
                Some(line) => format!("`{line}`"),
                None if text.lines().count() < other.lines().count() => {
                    "no such setting".to_owned()
                }
                None => format!("`{}`", moved().unwrap_or("[[matrix]]")),
            }
        };
        Ok((ours != theirs).then(|| (alone(&ours, &theirs), alone(&theirs, &ours))))
    }
}
