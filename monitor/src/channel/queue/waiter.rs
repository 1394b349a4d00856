//! A thread or a task that waits, and the list of those that wait at one side of a queue.

use super::fifo::Fifo;
use crate::primitive::atomic::{AtomicUsize, Ordering};
use crate::primitive::thread::{self, Thread};
use smallvec::SmallVec;
use std::sync::Arc;
use std::task::Waker;

/// Names a place in a list of waiters, a reservation, or a meeting.
pub(crate) type Ticket = u64;

/// Waiters to wake once the queue's lock is free: waking is a system call, and the woken want the lock.
pub(crate) type Woken = SmallVec<[Watcher; 2]>;

const WAITING: usize = usize::MAX;
const NOTIFIED: usize = usize::MAX - 1;

/// One wait of one call, perhaps at several queues. It is ended once, by whoever comes first.
pub(crate) struct Waiter {
    /// `WAITING`, `NOTIFIED`, or the position of the operation that a rendezvous has paired.
    state: AtomicUsize,
    owner: Owner,
}

enum Owner {
    Thread(Thread),
    Task(Waker),
}

impl Waiter {
    #[inline]
    pub fn thread() -> Arc<Waiter> {
        Waiter::new(Owner::Thread(thread::current()))
    }

    #[inline]
    pub fn task(waker: &Waker) -> Arc<Waiter> {
        Waiter::new(Owner::Task(waker.clone()))
    }

    #[inline]
    fn new(owner: Owner) -> Arc<Waiter> {
        Arc::new(Waiter { state: AtomicUsize::new(WAITING), owner })
    }

    #[inline]
    pub fn is_waiting(&self) -> bool {
        self.state.load(Ordering::Acquire) == WAITING
    }

    #[inline]
    pub fn will_wake(&self, waker: &Waker) -> bool {
        matches!(&self.owner, Owner::Task(own) if own.will_wake(waker))
    }

    /// Ends the wait, so that its call looks again. False if it had ended; otherwise call [`Waiter::wake`].
    #[inline]
    pub fn notify(&self) -> bool {
        self.end(NOTIFIED)
    }

    /// As [`Waiter::notify`], but commits the call to its operation at `position`.
    pub(super) fn pair(&self, position: usize) -> bool {
        self.end(position)
    }

    #[inline]
    pub fn paired(&self) -> Option<usize> {
        Some(self.state.load(Ordering::Acquire)).filter(|&state| state < NOTIFIED)
    }

    #[inline]
    fn end(&self, state: usize) -> bool {
        self.state.compare_exchange(WAITING, state, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }

    #[inline]
    pub fn wake(&self) {
        match &self.owner {
            Owner::Thread(thread) => thread.unpark(),
            Owner::Task(waker) => waker.wake_by_ref(),
        }
    }
}

/// What a queue keeps of a call that waits.
pub(crate) enum Watcher {
    Shared(Arc<Waiter>),
    /// A task whose wait only this queue can end, so that there is nothing to share or to allocate.
    Task(Waker),
}

impl Watcher {
    /// Itself, unless something else has ended its wait.
    #[inline]
    pub fn notify(self) -> Option<Watcher> {
        match &self {
            Watcher::Shared(waiter) if !waiter.notify() => None,
            _ => Some(self),
        }
    }

    #[inline]
    pub fn wake(self) {
        match self {
            Watcher::Shared(waiter) => waiter.wake(),
            Watcher::Task(waker) => waker.wake(),
        }
    }
}

/// The calls that wait to look at one side of a queue again, oldest first.
///
/// Only as many are notified as could go ahead. Each counts until it leaves the list, which it does
/// after its attempt. If it was cancelled or chose another queue, its leaving notifies the next.
pub(super) struct Waiters {
    pub waiting: Fifo<(Ticket, Watcher)>,
    notified: usize,
    tickets: Ticket,
}

impl Waiters {
    #[inline]
    pub fn new() -> Waiters {
        Waiters { waiting: Fifo::new(), notified: 0, tickets: 0 }
    }

    #[inline]
    pub fn join(&mut self, watcher: Watcher) -> Ticket {
        self.tickets += 1;
        self.waiting.push((self.tickets, watcher));
        self.tickets
    }

    /// Gives the watcher back unless it was notified. Drop it with no lock held: it may own a task.
    #[inline]
    pub fn leave(&mut self, ticket: Ticket) -> Option<Watcher> {
        let left = self.waiting.remove(ticket);
        self.notified -= usize::from(left.is_none());
        left
    }

    /// The oldest watcher, if fewer have been notified than are `available`. The caller notifies it.
    #[inline]
    pub fn next(&mut self, available: usize) -> Option<Watcher> {
        if self.waiting.len() == 0 || self.notified >= available {
            return None;
        }
        self.notified += 1;
        Some(self.waiting.pop()?.1)
    }
}
