//! What to run.

use crate::{Class, Error, Placement, Shape, Topology, Variant, Workload};
use std::{path::PathBuf, time::Duration};

const THREAD_LIMIT: usize = 1024;

/// One run. Start from [`Config::new`] and set fields.
///
/// ```
/// use protoll_kernels::{Config, Workload};
///
/// let mut config = Config::new(Workload::Cg);
/// assert!(config.placement().is_ok());
/// config.threads = 0;
/// assert!(config.placement().is_err());
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// What to compute.
    pub workload: Workload,
    /// The size of a kernel. Other workloads ignore it.
    pub class: Class,
    /// The number of workers. Worker 0's thread also plays the master.
    pub threads: usize,
    /// The protocol of a phase.
    pub protocol: Shape,
    /// What the threads talk through.
    pub variant: Variant,
    /// The timed phases of a workload with no class; by default 20,000 ÷ workers, or 20 ms of
    /// `grain`. Kernels ignore it.
    pub rounds: Option<u64>,
    /// How long each worker is busy in a phase of `grain`. Other workloads ignore it.
    pub grain: Duration,
    /// The CPUs to choose from; by default all that the process may use.
    pub cpus: Option<Vec<usize>>,
    /// Whether threads are spread over the sockets and caches, where by default they share them.
    pub spread: bool,
    /// Seeds the order of steps and actions, and where channels lie in memory. It never changes an answer.
    pub seed: u64,
    /// Where to record the trace of `variant`. Without it, `recorded` writes a temporary file.
    pub trace: Option<PathBuf>,
    /// How long a waiting thread spins before it sleeps; an oversubscribed run then never spins.
    /// `None` leaves each library to wait as it does by itself.
    pub spin: Option<Duration>,
    /// How long a run may go without ending a phase; by default for ever.
    pub deadline: Option<Duration>,
}

impl Config {
    /// The default of [`Config::spin`].
    pub const SPIN: Duration = Duration::from_millis(1);

    /// Class S on one thread, monitored, over a star.
    pub fn new(workload: Workload) -> Config {
        Config {
            workload,
            class: Class::S,
            threads: 1,
            protocol: Shape::Star,
            variant: Variant::Monitored,
            rounds: None,
            grain: Duration::from_micros(10),
            cpus: None,
            spread: false,
            seed: 0,
            trace: None,
            spin: Some(Config::SPIN),
            deadline: None,
        }
    }

    /// Where the threads will run.
    pub fn placement(&self) -> Result<Placement, Error> {
        if !(1..=THREAD_LIMIT).contains(&self.threads) {
            return Err(Error::Invalid(format!(
                "cannot run on {} threads: the least is 1 and the limit is {THREAD_LIMIT}",
                self.threads
            )));
        }
        let threads = self.workload.threads_for(self.threads);
        Ok(Topology::detect().choose(self.cpus.as_deref(), self.spread)?.place(threads))
    }

    pub(crate) fn round_count(&self) -> u64 {
        let rounds =
            (20_000 / self.threads.max(1) as u64).min(self.phases_in(Duration::from_millis(20)));
        self.rounds.unwrap_or(rounds.max(32))
    }

    /// How long each worker is busy in a phase that has no arithmetic.
    pub(crate) fn work(&self) -> Duration {
        if self.workload == Workload::Grain { self.grain } else { Duration::ZERO }
    }

    /// How many such phases fill `time`.
    pub(crate) fn phases_in(&self, time: Duration) -> u64 {
        time.as_nanos().checked_div(self.work().as_nanos()).map_or(u64::MAX, |count| count as u64)
    }
}
