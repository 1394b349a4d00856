//! Which CPUs there are, and which of them a run's threads get.
//!
//! Placement is a pure function of a [`Topology`], so any machine's layout can be tested anywhere.

mod host;
mod round_trip;

use crate::Error;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::OnceLock;

/// The highest CPU number in a list, which keeps a range from filling memory.
const CPU_LIMIT: usize = 65_535;

/// One logical CPU. SMT siblings have the same `package` and `core`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cpu {
    /// The operating system's number for it.
    pub id: usize,
    /// Its socket.
    pub package: usize,
    /// Its physical core.
    pub core: usize,
    /// Greater on the fast cores of a hybrid processor than on the efficient ones.
    pub speed: u32,
    /// Its NUMA node, where the system tells it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<usize>,
    /// Its last-level cache, named after the first CPU that shares it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache: Option<usize>,
}

impl Cpu {
    /// A CPU with these fields.
    pub fn new(id: usize, package: usize, core: usize, speed: u32) -> Cpu {
        Cpu { id, package, core, speed, node: None, cache: None }
    }
}

/// The CPUs that a run may use.
///
/// ```
/// use protoll_kernels::{Cpu, Topology};
///
/// // Two cores, each with two hardware threads.
/// let topology = Topology::new((0..4).map(|id| Cpu::new(id, 0, id / 2, 1)))?;
/// assert_eq!(topology.place(2).cpus, [0, 2]);
/// assert!(topology.place(3).oversubscribed);
/// # Ok::<(), protoll_kernels::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topology {
    /// Never empty, and in the order in which threads get them.
    cpus: Vec<Cpu>,
    cores: usize,
}

/// Where the threads of a run go, as [`Topology::place`] gives it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Placement {
    /// The CPU of each thread.
    pub cpus: Vec<usize>,
    /// Whether there are more threads than [`Topology::cores`].
    pub oversubscribed: bool,
    /// Whether the CPUs are on more than one NUMA node.
    #[serde(skip)]
    pub spans_nodes: bool,
}

impl Topology {
    /// A topology of at least one CPU.
    pub fn new(cpus: impl IntoIterator<Item = Cpu>) -> Result<Topology, Error> {
        let mut cpus: Vec<Cpu> = cpus.into_iter().collect();
        if cpus.is_empty() {
            return Err(Error::Invalid("the list of CPUs is empty".into()));
        }
        cpus.sort_by_key(|cpu| cpu.id);
        cpus.dedup_by_key(|cpu| cpu.id);
        let cores = HashSet::<_>::from_iter(cpus.iter().map(|cpu| (cpu.package, cpu.core))).len();
        let cpus = sorted(&cpus, |cpu| (cpu.package, Reverse(cpu.speed), cpu.node, cpu.cache));
        Ok(Topology { cpus, cores })
    }

    /// The CPUs that this process may use. They are read once, because a pinned thread sees only its own.
    pub fn detect() -> &'static Topology {
        static HOST: OnceLock<Topology> = OnceLock::new();
        HOST.get_or_init(host::read)
    }

    /// The CPUs in the order in which threads get them: physical cores fill a shared cache, then
    /// a NUMA node, then a package. Fast cores come before efficient ones, and SMT siblings last.
    pub fn cpus(&self) -> &[Cpu] {
        &self.cpus
    }

    /// How many threads can each have a physical core. A container's CPU quota lowers it.
    pub fn cores(&self) -> usize {
        self.cores
    }

    /// Keeps only the CPUs `ids`, if any are given, all of which must be present. With `spread`, threads
    /// then go to each socket in turn, and within it to each NUMA node or shared cache in turn.
    pub fn choose(&self, ids: Option<&[usize]>, spread: bool) -> Result<Topology, Error> {
        let find = |id: &usize| {
            self.cpus.iter().copied().find(|cpu| cpu.id == *id).ok_or_else(|| {
                let present: Vec<String> = self.cpus.iter().map(|cpu| cpu.id.to_string()).collect();
                let present = present.join(",");
                Error::Invalid(format!(
                    "CPU {id} is not available; this process may use {present}. If it is isolated, \
                     start under `taskset -c` with the CPUs that you want"
                ))
            })
        };
        let mut chosen = match ids {
            Some(ids) => Topology::new(ids.iter().map(find).collect::<Result<Vec<_>, _>>()?)?,
            None => self.clone(),
        };
        chosen.cores = chosen.cores.min(self.cores);
        if spread {
            let (mut in_cache, mut in_socket) = (counter(), counter());
            let by_cache = |cpu: &Cpu| (Reverse(cpu.speed), in_cache((cpu.node, cpu.cache)));
            let by_socket = |cpu: &Cpu| (Reverse(cpu.speed), in_socket(cpu.package));
            chosen.cpus = sorted(&sorted(&chosen.cpus, by_cache), by_socket);
        }
        Ok(chosen)
    }

    /// Gives each thread a CPU, starting again from the first when they run out.
    pub fn place(&self, threads: usize) -> Placement {
        let cpus = self.cpus.iter().cycle().take(threads).map(|cpu| cpu.id).collect();
        let spans_nodes = self.cpus.iter().take(threads).any(|cpu| cpu.node != self.cpus[0].node);
        Placement { cpus, oversubscribed: threads > self.cores, spans_nodes }
    }
}

/// A function that says how often it has been given a key.
fn counter<K: Hash + Eq>() -> impl FnMut(K) -> usize {
    let mut counts = HashMap::new();
    move |key| *counts.entry(key).and_modify(|count| *count += 1).or_insert(1)
}

/// Puts SMT siblings last, and otherwise sorts by `rank`, which sees each CPU once and in order.
fn sorted<R: Ord>(cpus: &[Cpu], mut rank: impl FnMut(&Cpu) -> R) -> Vec<Cpu> {
    let mut sibling = counter();
    let ranks =
        Vec::from_iter(cpus.iter().map(|cpu| (sibling((cpu.package, cpu.core)), rank(cpu))));
    let mut order = Vec::from_iter(0..cpus.len());
    order.sort_by_key(|&index| &ranks[index]);
    order.into_iter().map(|index| cpus[index]).collect()
}

/// Reads a list of CPUs as `taskset -c` takes it.
///
/// ```
/// assert_eq!(protoll_kernels::parse_cpu_list("0-2, 8-12:4")?, [0, 1, 2, 8, 12]);
/// # Ok::<(), protoll_kernels::Error>(())
/// ```
pub fn parse_cpu_list(text: &str) -> Result<Vec<usize>, Error> {
    let mut cpus = std::collections::BTreeSet::new();
    for item in text.split(',') {
        let bad = || Error::Invalid(format!("`{item}` is not a CPU or a range such as 0-3"));
        let number = |digits: &str| digits.trim().parse::<usize>().map_err(|_| bad());
        let (range, stride) = item.split_once(':').unwrap_or((item, "1"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last, stride) = (number(first)?, number(last)?, number(stride)?);
        if first > last || stride == 0 {
            return Err(bad());
        }
        if last > CPU_LIMIT {
            return Err(Error::Invalid(format!("CPU {last} is past the limit of {CPU_LIMIT}")));
        }
        cpus.extend((first..=last).step_by(stride));
    }
    Ok(cpus.into_iter().collect())
}
