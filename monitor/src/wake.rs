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
    Signal(Arc<Signal>, u32),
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
pub(crate) struct Woken(smallvec::SmallVec<[(Wake, bool); 2]>);

impl Woken {
    #[inline]
    pub fn push(&mut self, wake: Wake, is_due: bool) {
        self.0.push((wake, is_due));
    }

    /// Ends the wait of `wake`, if there is one.
    #[inline]
    pub fn notify(&mut self, wake: Option<Wake>) {
        if let Some(wake) = wake {
            let is_due = wake.notify();
            self.push(wake, is_due);
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn wake(self) {
        self.0.into_iter().filter(|(_, is_due)| *is_due).for_each(|(wake, _)| wake.wake());
    }
}
