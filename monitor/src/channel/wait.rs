//! Waiting: the only place where a call spins or sleeps.
//!
//! A blocked call leaves a [`Waiter`] with each of its channels, and whoever makes one of its
//! operations ready resolves the waiter, once, and wakes it. Channels know nothing else of threads.

use super::At;
use super::control::{Claim, Core, Entry, Side};
use super::deadlock;
use crate::primitive::atomic::{AtomicUsize, Ordering};
use crate::primitive::thread::{self, Thread};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long a call may wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Patience {
    None,
    Until(Instant),
    Forever,
}

impl Patience {
    pub fn lasting(timeout: Duration) -> Patience {
        // A timed call never counts as deadlocked, so even the longest keeps a deadline.
        const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
        Patience::Until(Instant::now() + timeout.min(CENTURY))
    }

    fn is_spent(self) -> bool {
        match self {
            Patience::None => true,
            Patience::Until(deadline) => Instant::now() >= deadline,
            Patience::Forever => false,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Operation<'a> {
    pub core: &'a Core,
    pub side: Side,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intent {
    /// The call will perform an operation, so the other side of a rendezvous may pair with it.
    Perform,
    /// The call only wants to know when to look again.
    Watch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    /// Something has changed: look again.
    Retry,
    /// The other side of the rendezvous with this index has committed both to it.
    Paired(usize),
}

/// One blocked call.
pub(super) struct Waiter {
    state: AtomicUsize,
    thread: Thread,
}

const WAITING: usize = usize::MAX;
const RETRY: usize = usize::MAX - 1;

impl Waiter {
    pub fn is_waiting(&self) -> bool {
        self.state.load(Ordering::Acquire) == WAITING
    }

    /// Ends the wait with `outcome`, unless it has already ended. On success, call [`Waiter::wake`].
    pub fn resolve(&self, outcome: Outcome) -> bool {
        let state = if let Outcome::Paired(index) = outcome { index } else { RETRY };
        self.state.compare_exchange(WAITING, state, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }

    pub fn wake(&self) {
        self.thread.unpark();
    }

    fn sleep(&self, patience: Patience) {
        while self.is_waiting() {
            match patience {
                Patience::Forever => thread::park(),
                Patience::Until(deadline) if !patience.is_spent() => {
                    std::thread::park_timeout(deadline.saturating_duration_since(Instant::now()));
                }
                _ => drop(self.resolve(Outcome::Retry)),
            }
        }
    }
}

/// Claims the first of `operations`, counting round from `first`, that is or becomes ready.
pub(super) fn select<'a>(
    operations: &[Operation<'a>],
    first: usize,
    patience: Patience,
    at: At,
) -> Option<(usize, Claim<'a>)> {
    loop {
        if let Some(claimed) =
            scan(operations, first, |Operation { core, side }| core.lock().claim(side))
        {
            return Some(claimed);
        }
        if let Outcome::Paired(index) = wait(operations, Intent::Perform, patience, at)? {
            let Operation { core, side } = operations[index];
            return Some((index, Claim { core, side, held: true }));
        }
    }
}

/// As [`select`], but claims nothing.
pub(super) fn ready(
    operations: &[Operation<'_>],
    first: usize,
    patience: Patience,
    at: At,
) -> Option<usize> {
    loop {
        let ready =
            |Operation { core, side }: Operation<'_>| core.lock().ready(side, None).then_some(());
        if let Some((index, ())) = scan(operations, first, ready) {
            return Some(index);
        }
        wait(operations, Intent::Watch, patience, at)?;
    }
}

fn scan<'a, T>(
    operations: &[Operation<'a>],
    first: usize,
    test: impl Fn(Operation<'a>) -> Option<T>,
) -> Option<(usize, T)> {
    (first..operations.len()).chain(0..first).find_map(|index| {
        let operation = operations[index];
        if operation.core.blocked(operation.side) { None } else { Some((index, test(operation)?)) }
    })
}

/// Waits until one of `operations` may have become ready. `None` if `patience` was already spent.
pub(super) fn wait(
    operations: &[Operation<'_>],
    intent: Intent,
    patience: Patience,
    at: At,
) -> Option<Outcome> {
    if patience.is_spent() {
        return None;
    }
    let spin =
        operations.first().map_or(Duration::ZERO, |operation| operation.core.link.session.spin);
    // The two sides of a rendezvous find each other only through their waiters, so those come first.
    let meets = operations
        .iter()
        .any(|operation| operation.core.link.is_rendezvous() && operation.side != Side::Delivery);
    if !meets
        && poll(spin, patience, || {
            operations.iter().any(|operation| operation.core.stirred(operation.side))
        })
    {
        return Some(Outcome::Retry);
    }

    let waiter = Arc::new(Waiter { state: AtomicUsize::new(WAITING), thread: thread::current() });
    let mut entered = 0;
    for &Operation { core, side } in operations {
        let mut locked = core.lock();
        if locked.ready(side, Some(&waiter)) {
            waiter.resolve(Outcome::Retry);
            break;
        }
        locked.entries.push(Entry {
            waiter: waiter.clone(),
            side,
            taker: (intent == Intent::Perform).then_some(entered),
        });
        entered += 1;
    }
    let resolved = !waiter.is_waiting() || (meets && poll(spin, patience, || !waiter.is_waiting()));
    let deadlock = if resolved {
        None
    } else {
        deadlock::while_asleep(&waiter, operations, patience, at, || waiter.sleep(patience))
    };
    for operation in &operations[..entered] {
        let mut locked = operation.core.lock();
        locked.entries.retain(|entry| !Arc::ptr_eq(&entry.waiter, &waiter));
        if deadlock.is_some() {
            locked.deadlock.clone_from(&deadlock);
        }
    }
    Some(match waiter.state.load(Ordering::Acquire) {
        RETRY => Outcome::Retry,
        index => Outcome::Paired(index),
    })
}

/// Spins for `spin`, then lets other threads run a few times, until `done`.
fn poll(spin: Duration, patience: Patience, done: impl Fn() -> bool) -> bool {
    const SPINS_PER_CLOCK: usize = 32;
    const YIELDS: usize = 4;
    if cfg!(protoll_loom) {
        return false;
    }
    let mut started = None;
    while !spin.is_zero() {
        for _ in 0..SPINS_PER_CLOCK {
            if done() {
                return true;
            }
            std::hint::spin_loop();
        }
        if started.get_or_insert_with(Instant::now).elapsed() >= spin || patience.is_spent() {
            break;
        }
    }
    (0..YIELDS).any(|_| {
        done() || {
            thread::yield_now();
            done()
        }
    })
}
