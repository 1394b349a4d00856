//! What to run, and the checks that refuse it before any work is done.

use crate::guard::STACK_BYTES;
use crate::{Class, Definition, Error, Placement, Shape, Topology, Transport, Variant, Workload};
use crate::{system, team};
use std::{path::PathBuf, time::Duration};

const THREAD_LIMIT: usize = 1024;
const ROUND_LIMIT: u64 = 1_000_000_000;

/// One run. Start from [`Config::new`] and set fields.
///
/// ```
/// use protoll_kernels::{Config, Workload};
///
/// let mut config = Config::new(Workload::Cg);
/// assert!(config.validate().is_ok());
/// config.threads = 0;
/// assert!(config.validate().is_err());
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// What to compute.
    pub workload: Workload,
    /// The size of a kernel. `idle` and `solo` ignore it.
    pub class: Class,
    /// The number of workers. Worker 0's thread also plays the master.
    pub threads: usize,
    /// The protocol of a phase.
    pub protocol: Shape,
    /// What the threads talk through.
    pub variant: Variant,
    /// The timed phases of the other workloads; by default 20,000 ÷ workers, or 20 ms of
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

    /// Says why this cannot run on this machine, without running it.
    pub fn validate(&self) -> Result<(), Error> {
        self.admit(&self.variant.definition())
    }

    /// The same with `variant` in place of [`Config::variant`]. It also reads the variant's files.
    pub fn validate_as(&self, variant: &Definition) -> Result<(), Error> {
        self.admit(variant)?;
        team::check_files(self, variant)
    }

    pub(crate) fn admit(&self, variant: &Definition) -> Result<(), Error> {
        let (workload, name) = (self.workload, &variant.name);
        let refuse = |why: String| Err(Error::Invalid(why));
        let threads = self.placement()?.cpus.len();
        if !workload.has_shape(self.protocol) {
            return refuse(format!("{workload} cannot run the {} protocol", self.protocol));
        }
        if matches!(variant.transport, Transport::Pool) && !workload.has_a_thread_each() {
            return refuse(format!(
                "{workload} times channel actions, and the {name} variant has none"
            ));
        }
        if self.trace.is_some() && !variant.has_session() {
            return refuse(format!("the {name} variant has no session to record a trace of"));
        }
        if !workload.has_class() && !(1..=ROUND_LIMIT).contains(&self.round_count()) {
            return refuse(format!("rounds must be between 1 and the limit of {ROUND_LIMIT}"));
        }
        system::available_memory().map_or(Ok(()), |available| self.fit_in(available))?;
        system::address_space().map_or(Ok(()), |left| self.fit_stacks_in(threads, left))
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

    fn data_bytes(&self) -> u64 {
        self.workload.kernel().map_or(0, |it| (it.memory)(self.class, self.threads))
    }

    /// A thread that starts with the last of the address space aborts the process, where one that
    /// cannot start is only an error. So the run is refused with room to spare.
    fn fit_stacks_in(&self, threads: usize, left: u64) -> Result<(), Error> {
        const BESIDE_A_STACK: usize = 256 << 10;
        const SPARE: usize = 32 << 20;
        let needed = self.data_bytes() + (threads * (STACK_BYTES + BESIDE_A_STACK) + SPARE) as u64;
        if needed <= left {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "{} on {threads} threads needs {} MiB of memory with their stacks, over the {} MiB \
             that the process's limit leaves",
            self.workload,
            needed.div_ceil(1 << 20),
            left >> 20
        )))
    }

    fn fit_in(&self, available: u64) -> Result<(), Error> {
        let needed = self.data_bytes();
        if needed <= available {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "{} class {} needs {} MiB of memory, over the limit of {} MiB that is available",
            self.workload,
            self.class,
            needed.div_ceil(1 << 20),
            available >> 20
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_must_fit_in_memory() {
        let config = Config { class: Class::C, ..Config::new(Workload::Ft) };
        assert_eq!(config.fit_in(16 << 30), Ok(()));
        let refusal = config.fit_in(1 << 30).unwrap_err().to_string();
        assert!(
            refusal.contains("ft class C") && refusal.contains("limit of 1024 MiB"),
            "{refusal}"
        );
    }
}
