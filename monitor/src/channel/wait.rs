//! Waiting: the only place where a call spins, sleeps, or leaves its task to be woken.
//!
//! A blocked call leaves one [`Waiter`] with each of its queues and with the deadlock detector.
//! Whoever comes first ends the wait. A session that stops does so through the queues.

use super::end::{End, Link, Use};
use super::queue::{AnyQueue, Entry, Head, Side, Ticket, Waiter, Watcher};
use crate::alarm::{self, Alarm};
use crate::deadlock::{WaitId, Want, Who};
use crate::error::At;
use crate::primitive::thread;
use smallvec::SmallVec;
use std::cell::Cell;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

/// How long a call may wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patience {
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

    #[inline]
    pub fn is_spent(self) -> bool {
        match self {
            Patience::None => true,
            Patience::Until(deadline) => Instant::now() >= deadline,
            Patience::Forever => false,
        }
    }
}

/// One side of a channel, whatever its messages are.
#[derive(Clone, Copy)]
pub(crate) struct Operation<'a> {
    pub queue: &'a dyn AnyQueue,
    pub head: &'a Head,
    pub link: &'a Link,
    pub side: Side,
    /// What a select's caller knows it by.
    pub index: usize,
}

// SAFETY: `AnyQueue` never reads or drops a message, and all else that it touches is under a lock.
unsafe impl Send for Operation<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Operation<'_> {}

impl<'a> Operation<'a> {
    #[inline(always)]
    pub fn new<T>(End { queue, link }: End<'a, T>, side: Side, index: usize) -> Self {
        Operation { queue, head: &queue.head, link, side, index }
    }

    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.link.edge.log.is_stopped()
    }

    fn want(&self) -> Want {
        let [role, peer] = [self.side, self.side.other()]
            .map(|side| self.link.edge.roles()[side as usize].clone());
        let verb = match (self.side, self.link.usage) {
            (Side::Send, Use::Mailbox) => "for room in the mailbox of",
            (Side::Send, _) => "to send to",
            (Side::Recv, Use::Reply) => "for a reply from",
            (Side::Recv, _) => "to receive from",
        };
        Want { role, peer, verb }
    }
}

/// Wakes the tasks that wait for a timer.
static TIMERS: LazyLock<Arc<Alarm>> = LazyLock::new(Arc::default);

/// One wait of a call. It must be ended with the operations that it began with.
pub(crate) struct Wait {
    pub waiter: Arc<Waiter>,
    /// One for each operation, up to the first that turned out to be ready.
    entries: SmallVec<[Entry; 1]>,
    watched: Option<WaitId>,
    timer: Option<alarm::Key>,
}

impl Wait {
    /// Has `enlist` leave `waiter` with the queue of each of so many operations.
    #[inline]
    pub fn begin(
        waiter: Arc<Waiter>,
        operations: usize,
        mut enlist: impl FnMut(usize, &Arc<Waiter>) -> Option<Entry>,
    ) -> Wait {
        let entries: SmallVec<_> = (0..operations).map_while(|at| enlist(at, &waiter)).collect();
        if entries.len() < operations {
            waiter.notify();
        }
        Wait { waiter, entries, watched: None, timer: None }
    }

    /// The position of the operation that a rendezvous has committed the call to, and its meeting.
    #[inline]
    pub fn paired(&self) -> Option<(usize, Ticket)> {
        let position = self.waiter.paired()?;
        let Entry::Party(ticket) = self.entries[position] else {
            unreachable!("only parties are paired")
        };
        Some((position, ticket))
    }

    /// Blocks the thread until the wait ends. It `may_deadlock` unless its peer is known to be running.
    pub fn block(
        &mut self,
        operations: &[Operation<'_>],
        patience: Patience,
        may_deadlock: bool,
        at: At,
    ) {
        let waiter = self.waiter.clone();
        // The two sides of a rendezvous find each other only through their waiters, so those come first.
        if meets(operations) && spin(operations, patience, || !waiter.is_waiting())
            || !waiter.is_waiting()
        {
            return;
        }
        let counts = may_deadlock && patience == Patience::Forever;
        self.rest(operations, counts.then_some(Who::Thread), at);
        let deadline = if let Patience::Until(deadline) = patience { Some(deadline) } else { None };
        let deadline = operations.iter().filter_map(|one| one.queue.due()).chain(deadline).min();
        while waiter.is_waiting() {
            match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
                None => thread::park(),
                Some(Duration::ZERO) => _ = waiter.notify(),
                Some(left) => std::thread::park_timeout(left),
            }
        }
        self.rise(operations);
    }

    /// Leaves a task to be woken when the wait ends.
    pub fn suspend(&mut self, operation: Operation<'_>, may_deadlock: bool, at: At) {
        let is_idle = operation.side == Side::Recv && operation.link.usage != Use::Reply;
        let who = if is_idle { Who::IdleTask } else { Who::Task };
        self.rest(&[operation], may_deadlock.then_some(who), at);
        self.timer = operation.queue.due().map(|due| {
            let watcher = Watcher::Shared(self.waiter.clone());
            let ring = move || watcher.notify().into_iter().for_each(Watcher::wake);
            TIMERS.schedule(due, ring).expect("a timer needs a thread")
        });
    }

    fn rest(&mut self, operations: &[Operation<'_>], who: Option<Who>, at: At) {
        operations.iter().for_each(|one| one.link.prepare_to_sleep(one.queue));
        let Some((who, first)) = who.zip(operations.first()) else { return };
        let session = &first.link.edge.session;
        // A session cannot tell what another will do.
        if operations.iter().any(|one| !Arc::ptr_eq(&one.link.edge.session, session)) {
            return;
        }
        let Some(detector) = &session.detector else { return };
        // A select has shuffled its operations, and a report lists them as the program does.
        let mut operations: SmallVec<[_; 1]> = operations.iter().collect();
        operations.sort_by_key(|operation| operation.index);
        let wants = operations.into_iter().map(Operation::want).collect();
        let (id, deadlock) = detector.begin(who, &self.waiter, wants, at);
        self.watched = Some(id);
        deadlock.inspect(|error| session.announce(error));
    }

    /// Undoes `rest`. If a deadlock ended the wait, its queues fail from now on.
    pub fn rise(&mut self, operations: &[Operation<'_>]) {
        self.timer.take().into_iter().for_each(|key| TIMERS.cancel(key));
        let detector = || operations[0].link.edge.session.detector.as_ref();
        if let Some(error) = self.watched.take().and_then(|id| detector()?.end(id)) {
            operations.iter().flat_map(|one| one.queue.fail(&error)).for_each(Watcher::wake);
        }
    }

    /// Leaves the queues. Do it after the call's next attempt: until then, whatever this waiter was
    /// woken for wakes nobody else.
    pub fn end(mut self, operations: &[Operation<'_>]) {
        self.rise(operations);
        for (operation, &entry) in operations.iter().zip(&self.entries) {
            operation.queue.delist(operation.side, entry);
        }
    }
}

fn meets(operations: &[Operation<'_>]) -> bool {
    operations.iter().any(|operation| operation.queue.is_rendezvous())
}

/// Spins until one of `operations` is worth trying again, for as long as that is cheaper than a sleep.
#[inline]
pub(crate) fn spin_until_ready(operations: &[Operation<'_>], patience: Patience) -> bool {
    let is_ready = |one: &Operation<'_>| one.head.status().is_ready(one.side) || one.is_stopped();
    !meets(operations) && spin(operations, patience, || operations.iter().any(is_ready))
}

/// Spins, and then lets other threads run a few times, until `done`.
///
/// Spinning pays only while the peer runs on another core, so a thread counts how many times in a
/// row it has not. With that count it spins less, unless the session has asked for a time. It also
/// sleeps now and then without yielding: threads that yield to each other stay on one core although
/// another is idle, since it is a wake-up that makes the scheduler look for one.
#[inline]
fn spin(operations: &[Operation<'_>], patience: Patience, done: impl Fn() -> bool) -> bool {
    const USUAL: Duration = Duration::from_micros(2);
    const SPINS_PER_CLOCK: usize = 16;
    thread_local!(static MISSES: Cell<u32> = const { Cell::new(0) });
    if cfg!(protoll_loom) {
        return false;
    }
    let misses = MISSES.get();
    let asked = operations.iter().filter_map(|one| one.link.edge.session.spin).max();
    // Threads that have all stopped spinning keep each other from finding out that it would pay,
    // so they try often before they try seldom.
    let is_worth_trying = misses < 2 || misses.is_multiple_of(if misses < 64 { 2 } else { 8 });
    let limit = asked.unwrap_or(if is_worth_trying { USUAL } else { Duration::ZERO });
    let mut started = None;
    while !limit.is_zero() {
        for _ in 0..SPINS_PER_CLOCK {
            if done() {
                MISSES.set(0);
                return true;
            }
            std::hint::spin_loop();
        }
        if started.get_or_insert_with(Instant::now).elapsed() >= limit || patience.is_spent() {
            break;
        }
    }
    MISSES.set(misses.wrapping_add(1));
    misses % 16 != 15 && yield_until(done)
}

/// Lets other threads run a few times, until `done`.
///
/// Beside a busy process a yield gives away a whole time slice, whereas a sleeper that is woken runs
/// at once. So a thread that has lost two slices close together does not yield for a while. One
/// slow yield alone is more likely a stall of the machine.
fn yield_until(done: impl Fn() -> bool) -> bool {
    const YIELDS: usize = 8;
    const SLICE: Duration = Duration::from_micros(500);
    const LONGEST_SLICE: Duration = Duration::from_millis(10);
    const SLICES_OF_REST: u32 = 16;
    thread_local! {
        static SLOW_AT: Cell<Option<Instant>> = const { Cell::new(None) };
        static RESTS_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) };
    }
    let start = Instant::now();
    if RESTS_UNTIL.get().is_some_and(|until| start < until) {
        return false;
    }
    let is_done = (0..YIELDS).any(|_| {
        done() || {
            thread::yield_now();
            done()
        }
    });
    let end = Instant::now();
    let lost = (end - start).min(LONGEST_SLICE);
    if lost > SLICE {
        let last = SLOW_AT.replace(Some(end)).max(RESTS_UNTIL.get());
        if last.is_some_and(|last| start < last + lost) {
            RESTS_UNTIL.set(Some(end + lost * SLICES_OF_REST));
        }
    }
    is_done
}
