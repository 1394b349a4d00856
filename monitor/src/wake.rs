//! How a thread or a task that waits is told to look again.

use crate::primitive::atomic::{AtomicUsize, Ordering};
use crate::primitive::thread::{self, Thread};
use std::sync::Arc;
use std::task::Waker;

const WAITING: usize = usize::MAX;
const NOTIFIED: usize = usize::MAX - 1;

/// One wait of one call, which several parties may end: queues, a clock, the deadlock detector.
/// Whoever comes first does, and then calls [`Signal::wake`].
pub(crate) struct Signal {
    /// `WAITING`, `NOTIFIED`, or the index of the operation that a rendezvous has paired.
    state: AtomicUsize,
    owner: Owner,
}

enum Owner {
    Thread(Thread),
    Task(Waker),
}

impl Signal {
    pub fn thread() -> Arc<Signal> {
        protoll_core::callback::forbid_waiting();
        Arc::new(Signal { state: WAITING.into(), owner: Owner::Thread(thread::current()) })
    }

    pub fn task(waker: &Waker) -> Arc<Signal> {
        Arc::new(Signal { state: WAITING.into(), owner: Owner::Task(waker.clone()) })
    }

    #[inline]
    pub fn is_waiting(&self) -> bool {
        self.state.load(Ordering::Acquire) == WAITING
    }

    pub fn will_wake(&self, waker: &Waker) -> bool {
        matches!(&self.owner, Owner::Task(own) if own.will_wake(waker))
    }

    /// Ends the wait, so that its call looks again. False if it had ended.
    #[inline]
    pub fn notify(&self) -> bool {
        self.pair(NOTIFIED)
    }

    /// As [`Signal::notify`], but commits the call to its operation with this index.
    #[inline]
    pub fn pair(&self, index: usize) -> bool {
        self.state.compare_exchange(WAITING, index, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }

    pub fn paired(&self) -> Option<usize> {
        Some(self.state.load(Ordering::Acquire)).filter(|&state| state < NOTIFIED)
    }

    pub fn wake(&self) {
        match &self.owner {
            Owner::Thread(thread) => thread.unpark(),
            Owner::Task(waker) => waker.wake_by_ref(),
        }
    }
}

/// What a queue keeps of a call that waits. Wake it, or drop it, with no lock held: waking is a
/// system call, and the last waker of a task may drop that task's channels.
pub(crate) enum Wake {
    /// With the index of the operation in its select.
    Signal(Arc<Signal>, usize),
    /// A task whose wait only this queue can end, so that there is nothing to share or to allocate.
    Task(Waker),
}

impl Wake {
    #[inline]
    pub fn is_task(&self) -> bool {
        !matches!(self, Wake::Signal(signal, _) if matches!(signal.owner, Owner::Thread(_)))
    }

    /// Ends the wait. False if something else has, and will wake it.
    #[inline]
    pub fn notify(&self) -> bool {
        match self {
            Wake::Signal(signal, _) => signal.notify(),
            Wake::Task(_) => true,
        }
    }

    #[inline]
    pub fn wake(self) {
        match self {
            Wake::Signal(signal, _) => signal.wake(),
            Wake::Task(waker) => waker.wake(),
        }
    }
}

/// Wakes that are put off until a lock is free. Those that are not due are only dropped.
#[derive(Default)]
#[must_use]
pub(crate) struct Woken {
    /// Usually there is no other.
    first: Option<(Wake, bool)>,
    #[allow(clippy::box_collection, reason = "it is moved at every wake, and seldom there")]
    others: Option<Box<Vec<(Wake, bool)>>>,
}

impl Woken {
    #[inline(always)]
    pub fn push(&mut self, wake: Wake, is_due: bool) {
        match &mut self.first {
            free @ None => std::mem::forget(free.replace((wake, is_due))),
            _ => self.push_other(wake, is_due),
        }
    }

    fn push_other(&mut self, wake: Wake, is_due: bool) {
        self.others.get_or_insert_default().push((wake, is_due));
    }

    /// Ends the wait of `wake`, if there is one.
    #[inline(always)]
    pub fn notify(&mut self, wake: Option<Wake>) {
        if let Some(wake) = wake {
            let is_due = wake.notify();
            self.push(wake, is_due);
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.first.is_none() && self.others.is_none()
    }

    #[inline]
    pub fn wake(self) {
        if let Some((first, true)) = self.first {
            first.wake();
        }
        if let Some(others) = self.others {
            std::hint::cold_path();
            others.into_iter().filter(|(_, is_due)| *is_due).for_each(|(wake, _)| wake.wake());
        }
    }
}
