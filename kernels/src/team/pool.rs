//! The `rayon` variant: a pinned pool in place of channels, standing in for NASA's threaded version.

use super::job::Sums;
use super::lane::Lane;
use super::link::Task;
use super::roles::Carrier;
use super::wiring::Wiring;
use crate::system::{self, Pinning};
use crate::{Error, guard::STACK_BYTES};
use std::sync::Mutex;

/// Runs `lead` on the first thread of a new pool, which has a thread pinned to each of `cpus`.
pub(super) fn host<T: Send>(
    cpus: &[usize],
    lead: impl FnOnce() -> T + Send,
) -> Result<(T, Vec<Pinning>), Error> {
    let lead = Mutex::new(Some(lead));
    let take_lead = || lead.lock().ok()?.take();
    let use_pool = |pool: &rayon::ThreadPool| {
        let pinned = pool.broadcast(|thread| system::pin(cpus[thread.index()]));
        let results =
            pool.broadcast(|thread| (thread.index() == 0).then(take_lead)?.map(|it| it()));
        let pinnings = pool.broadcast(|it| system::pinning(cpus[it.index()], pinned[it.index()]));
        (results.into_iter().flatten().next().expect("thread 0 leads"), pinnings)
    };
    let builder = rayon::ThreadPoolBuilder::new().num_threads(cpus.len()).stack_size(STACK_BYTES);
    builder
        .build_scoped(rayon::ThreadBuilder::run, use_pool)
        .map_err(|error| Error::Invalid(format!("cannot start {} threads: {error}", cpus.len())))
}

/// The lane of a team that [`host`] leads.
pub(super) fn lane() -> Lane {
    let wiring = Wiring { actions_per_phase: 0, carrier: Box::new(Pool), posts: Vec::new() };
    Lane { wiring, watch: Default::default() }
}

struct Pool;

impl Carrier for Pool {
    fn phase(&mut self, task: Task) -> Result<Sums, Error> {
        // SAFETY: the pool has a thread for each share. `broadcast` runs the job once on each, and
        // waits for all of them before it returns or unwinds.
        let sums = rayon::broadcast(|thread| unsafe { task.job.run(thread.index()) });
        Ok(sums.into_iter().fold(Sums::default(), |total, share| total + share))
    }

    fn host(&self) -> String {
        "a thread of the pool".into()
    }

    fn close(self: Box<Self>) -> Result<(), Error> {
        Ok(())
    }
}
