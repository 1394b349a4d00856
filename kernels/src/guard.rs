//! Calling a user's code, which may panic or never return.

use crate::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{any::Any, sync::Arc, thread};

/// The stack of every thread that a run starts.
pub(crate) const STACK_BYTES: usize = 4 << 20;

/// Runs `work`, and gives the message of its panic if it has one. It never unwinds.
#[inline]
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(message)
}

#[cold]
fn message(panic: Box<dyn Any + Send>) -> String {
    let other = match panic.downcast::<String>() {
        Ok(text) => return *text,
        Err(other) => other,
    };
    // Dropping a payload of an unknown type could panic again.
    let other: &dyn Any = Box::leak(other);
    other.downcast_ref::<&str>().map_or("no message", |text| text).to_owned()
}

/// Shows that a run is getting on, and whose turn it is. Only the run's own thread writes it.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Heartbeat(AtomicU64);

impl Heartbeat {
    /// `variant` is 0 or 1.
    #[inline]
    pub fn beat(&self, variant: usize) {
        self.0.store((self.0.load(Relaxed) | 1) + 1 + variant as u64, Relaxed);
    }
}

/// Runs `work` on a new thread, unless its heartbeat stops for `deadline`.
///
/// A thread that is stuck cannot be ended, and may wake at any time. So it is left where it is, and
/// keeps all that it owns: the data, the channels and the workers. The caller should exit.
pub(crate) fn within<T: Send + 'static>(
    deadline: Duration,
    variants: &[&str],
    work: impl FnOnce(Arc<Heartbeat>) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    /// Silent spells are counted, not timed, so that a process that was suspended is not stuck.
    const SPELLS: u32 = 8;
    let heartbeat = Arc::new(Heartbeat::default());
    let (theirs, (sender, result)) = (heartbeat.clone(), mpsc::channel());
    let thread = thread::Builder::new()
        .name("run".into())
        .stack_size(STACK_BYTES)
        .spawn(move || drop(sender.send(catch(|| work(theirs)))))
        .map_err(|error| Error::Invalid(format!("cannot start a thread: {error}")))?;
    let at_work = || variants[(heartbeat.0.load(Relaxed) & 1) as usize];
    let (mut last, mut silent) = (0, 0);
    while silent < SPELLS {
        let ended = result.recv_timeout(deadline / SPELLS);
        if !matches!(ended, Err(RecvTimeoutError::Timeout)) {
            drop(thread.join());
            let ended = ended.unwrap_or_else(|error| Err(error.to_string()));
            return ended
                .map_err(|text| Error::Failed(format!("{} panicked: {text}", at_work())))?;
        }
        let beats = heartbeat.0.load(Relaxed);
        (last, silent) = (beats, if beats == last { silent + 1 } else { 0 });
    }
    Err(Error::Failed(format!(
        "{} made no progress within the deadline of {deadline:?}: a message was lost or a call is \
         stuck, unless it only needs a longer `deadline` in the plan",
        at_work()
    )))
}
