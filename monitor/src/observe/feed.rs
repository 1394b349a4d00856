//! Carries events from the program's threads to one reader, in one order and with no common lock.
//!
//! Each thread appends to a stripe of its own, and a counter numbers the events. The reader merges
//! the stripes and stops at the first missing number, so what it has read is always a prefix.
//!
//! An append never waits, since locks are held. Callers wait for room beforehand, so a feed passes
//! its capacity by at most one event for each of them, or by [`OVERDRAFT`].

use crate::observe::action::Kept;
use crate::primitive::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use crate::primitive::{Guard, STRIPES, Striped, own_stripe, unpoisoned};
use crate::trace::{Event, Op};
use crossbeam_utils::CachePadded;
use protoll_core::{callback, value::heap_bytes};
use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::{Condvar, Mutex};
use std::task::Waker;
use std::time::{Duration, Instant};

/// The longest that an event waits for others to join its batch.
const LATENCY: Duration = Duration::from_millis(10);
/// How many bytes of values and texts may wait. The reader may hold as many again.
const BYTES: usize = 8 << 20;
/// How far a feed may pass its capacity before it holds up a thread that runs tasks, in events and in bytes.
const OVERDRAFT: (u64, usize) = (65_536, 3 * BYTES);

thread_local! {
    /// Whether a task has used a channel on this thread. A call that cannot be awaited, such as
    /// `try_send`, `set` or `lock`, would stop all of the thread's tasks if it waited for room.
    static RUNS_TASKS: Cell<bool> = const { Cell::new(false) };
    /// An error handler may run on a reader's thread, which must not wait for itself.
    pub(super) static IS_READER: Cell<bool> = const { Cell::new(false) };
}

pub(super) enum Item {
    /// With its time, if the reader wants it.
    Action(Kept, u64),
    /// An action that happened although the protocol or an inline checker objected.
    Overlooked(Kept),
    Event(Box<Event<'static>>, Option<crate::error::At>),
    /// A deadline has come.
    Elapse(u64),
}

impl Item {
    /// The bytes that it holds beyond those of any event.
    #[inline(always)]
    fn bytes(&self) -> usize {
        match self {
            Item::Action(action, _) | Item::Overlooked(action) => {
                action.value.as_ref().map_or(0, heap_bytes)
            }
            Item::Event(event, _) => match &event.op {
                Op::Props { set, release } => set.iter().chain(release).map(|it| it.len()).sum(),
                op => op.values().iter().map(heap_bytes).sum(),
            },
            Item::Elapse(_) => 0,
        }
    }
}

/// In the order of their numbers, since those are drawn under the stripe's lock.
type Numbered = VecDeque<(u64, Item)>;

#[derive(Default)]
pub(super) struct Feed {
    next: CachePadded<AtomicU64>,
    stripes: Striped<Numbered>,
    capacity: u64,
    /// The bytes of the events appended since the reader last looked.
    bytes: CachePadded<AtomicUsize>,
    /// How many events the reader has taken.
    taken: AtomicU64,
    /// Set when the feed fills, so that a caller who looks for room need not read `next`.
    full: AtomicBool,
    /// Whether the reader sleeps with no time limit.
    asleep: AtomicBool,
    closed: AtomicBool,
    /// The tasks that wait for room. The lock also orders sleeping with waking.
    tasks: Mutex<Vec<Waker>>,
    work: Condvar,
    room: Condvar,
}

/// The reader's own side of a feed.
#[derive(Default)]
pub(super) struct Backlog {
    stripes: [Numbered; STRIPES],
    /// The stripe of each event of the current batch.
    turns: Vec<u8>,
    read: u64,
}

/// The calling thread's stripe, locked.
pub(super) struct Stripe<'a> {
    feed: &'a Feed,
    items: Guard<'a, Numbered>,
    number: Option<u64>,
}

impl Stripe<'_> {
    /// Gives the next event its place in the order. [`Stripe::append`] must follow.
    #[inline]
    pub fn number(&mut self) {
        self.number = Some(self.feed.next.fetch_add(1, Ordering::SeqCst));
    }

    /// Appends the event, if it has been numbered.
    #[inline(always)]
    pub fn append(self, item: impl FnOnce() -> Item) {
        let Stripe { feed, mut items, number: Some(number) } = self else { return };
        if feed.is_closed() {
            return;
        }
        let (_, item) = items.push_back_mut((number, item()));
        let (before, bytes) = match item.bytes() {
            0 => (0, 0),
            bytes => (feed.bytes.fetch_add(bytes, Ordering::Relaxed), bytes),
        };
        // Read while the stripe is locked, so that the reader has not passed this event.
        let waiting = number + 1 - feed.taken.load(Ordering::Relaxed);
        drop(items);
        if waiting >= feed.capacity || before + bytes >= BYTES {
            feed.full.store(true, Ordering::Relaxed);
        }
        // The program makes a system call for a batch of events, not for each.
        let asleep =
            feed.asleep.load(Ordering::SeqCst) && feed.asleep.swap(false, Ordering::SeqCst);
        let is_half =
            waiting == feed.capacity.div_ceil(2) || (before..before + bytes).contains(&(BYTES / 2));
        if asleep || is_half {
            drop(feed.tasks.lock());
            feed.work.notify_one();
        }
    }
}

impl Feed {
    pub fn new(capacity: usize) -> Feed {
        Feed { capacity: capacity as u64, ..Feed::default() }
    }

    #[inline]
    pub fn stripe(&self) -> Stripe<'_> {
        Stripe { feed: self, items: self.stripes.0[own_stripe()].lock(), number: None }
    }

    pub fn push(&self, item: impl FnOnce() -> Item) {
        let mut stripe = self.stripe();
        stripe.number();
        stripe.append(item);
    }

    /// Waits for every thread that now holds a stripe.
    pub fn settle(&self) {
        self.stripes.0.iter().for_each(|stripe| drop(stripe.lock()));
    }

    /// Whether there is room. If not, a task is left to be woken, and a thread waits until there is.
    #[inline]
    pub fn has_room(&self, task: Option<&Waker>) -> bool {
        if task.is_some() {
            RUNS_TASKS.set(true);
        }
        !self.is_full() || self.await_room(task)
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.full.load(Ordering::Relaxed)
    }

    #[cold]
    fn await_room(&self, task: Option<&Waker>) -> bool {
        let mut tasks = unpoisoned(self.tasks.lock());
        let may_wait = !IS_READER.get() && !callback::is_running();
        while may_wait && self.holds(self.capacity, BYTES) && !self.is_closed() {
            self.work.notify_one();
            let Some(task) = task else {
                let (events, bytes) = OVERDRAFT;
                if RUNS_TASKS.get()
                    && !self.holds(self.capacity.saturating_add(events), BYTES + bytes)
                {
                    return true;
                }
                tasks = unpoisoned(self.room.wait(tasks));
                continue;
            };
            if !tasks.iter().any(|known| known.will_wake(task)) {
                tasks.push(task.clone());
            }
            return false;
        }
        self.full.store(false, Ordering::Relaxed);
        true
    }

    /// Has `reader` take every event that was numbered before this call, up to its first error. A
    /// stripe that stays locked until `deadline` is passed over, which ends the events at its first.
    pub fn take<E>(
        &self,
        backlog: &mut Backlog,
        deadline: Option<Instant>,
        mut reader: impl FnMut(&Item) -> Result<(), E>,
    ) -> Result<(), E> {
        let Backlog { stripes, turns, read } = backlog;
        self.bytes.store(0, Ordering::Relaxed);
        for (stripe, own) in self.stripes.0.iter().zip(stripes.iter_mut()) {
            let items = match deadline {
                None => Some(stripe.lock()),
                Some(deadline) => std::iter::repeat_with(|| stripe.try_lock())
                    .find(|items| items.is_some() || Instant::now() > deadline)
                    .flatten(),
            };
            match items {
                Some(mut items) if own.is_empty() => std::mem::swap(own, &mut *items),
                Some(mut items) => own.append(&mut items),
                None => {}
            }
        }
        // The events are large, so only their numbers are merged, and each is read where it lies.
        let numbers = stripes.iter().zip(0..).filter(|(own, _)| !own.is_empty());
        let mut numbers: Vec<_> =
            numbers.map(|(own, turn)| (own.iter().peekable(), turn)).collect();
        turns.clear();
        while let Some(turn) = numbers
            .iter_mut()
            .find_map(|(own, turn)| own.next_if(|it| it.0 == *read).map(|_| *turn))
        {
            turns.push(turn);
            *read += 1;
        }
        self.taken.store(*read, Ordering::SeqCst);
        self.make_room();
        let mut events = stripes.each_ref().map(|own| own.iter());
        let mut batch = turns.iter().filter_map(|&turn| events[usize::from(turn)].next());
        let result = batch.try_for_each(|(_, item)| reader(item));
        for own in stripes {
            own.drain(..own.partition_point(|(number, _)| number < read));
        }
        result
    }

    /// Calls `read` for each batch until the feed is closed: when it is half full or has waited.
    pub fn serve(&self, mut read: impl FnMut()) {
        /// Lets waiters go even if an error handler panics.
        struct Close<'a>(&'a Feed);
        impl Drop for Close<'_> {
            fn drop(&mut self) {
                self.0.close();
            }
        }
        let _close = Close(self);
        IS_READER.set(true);
        while !self.is_closed() {
            let unhurried =
                |_: &mut _| !self.holds(self.capacity.div_ceil(2), BYTES / 2) && !self.is_closed();
            let tasks = unpoisoned(self.tasks.lock());
            let tasks = unpoisoned(self.work.wait_timeout_while(tasks, LATENCY, unhurried)).0;
            if self.waiting() > 0 {
                drop(tasks);
                read();
                continue;
            }
            // An appender counts its event and then reads the flag, so one of the two sees the other.
            drop(self.work.wait_while(tasks, |_| {
                self.asleep.store(true, Ordering::SeqCst);
                self.waiting() == 0 && !self.is_closed()
            }));
        }
    }

    /// Drops every later event.
    pub fn close(&self) {
        self.closed.store(true, Ordering::Relaxed);
        self.make_room();
        self.work.notify_one();
    }

    fn make_room(&self) {
        let tasks = std::mem::take(&mut *unpoisoned(self.tasks.lock()));
        self.room.notify_all();
        tasks.into_iter().for_each(Waker::wake);
    }

    fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Relaxed)
    }

    /// Whether at least this many events are waiting, or this many bytes.
    fn holds(&self, events: u64, bytes: usize) -> bool {
        let waiting = self.waiting();
        waiting >= events || (waiting > 0 && self.bytes.load(Ordering::Relaxed) >= bytes)
    }

    fn waiting(&self) -> u64 {
        let taken = self.taken.load(Ordering::SeqCst);
        self.next.load(Ordering::SeqCst) - taken
    }
}
