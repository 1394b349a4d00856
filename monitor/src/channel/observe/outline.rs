//! A checker on a thread of its own, behind a bounded queue.
//!
//! The thread takes the whole queue at once, when it is half full or has waited for [`LATENCY`].
//! So the program makes a system call for a batch of events, not for each.
//!
//! Invariant: an item is dropped unjudged only after the checker's last word. The queue closes
//! before that word is announced, so a producer that waits for room, holding the session's lock,
//! never holds up the announcement.

use super::action::{Action, locate};
use super::alarm::Alarm;
use super::inline::Attached;
use crate::channel::shared::Shared;
use crate::channel::{Error, ErrorKind};
use crate::property::ltl::Ltl;
use crate::sync::unpoisoned;
use crate::trace::{Event, Op};
use std::cell::Cell;
use std::sync::{Arc, Condvar, Mutex, Weak};
use std::time::Duration;

/// The longest that an event waits for others to join its batch.
const LATENCY: Duration = Duration::from_millis(10);

thread_local! {
    static IS_CHECKER: Cell<bool> = const { Cell::new(false) };
}

#[repr(align(64))]
pub(super) enum Item {
    Action(Action),
    Event(Box<Event<'static>>),
    Add(Ltl),
    Elapse(u64),
}

impl Item {
    fn give_to(&self, checker: &mut Attached, alarm: &Arc<Alarm>) -> Result<(), Error> {
        match self {
            Item::Action(action) => {
                checker.step(&action.event()).map_err(|error| locate(&error, action.at))
            }
            Item::Event(event) => {
                checker.step(event)?;
                let is_instant = matches!(event.op, Op::Instant { .. });
                alarm.arm(is_instant.then(|| checker.deadline()).flatten())
            }
            Item::Add(formulas) => {
                checker.as_ltl().into_iter().for_each(|monitor| monitor.add(formulas));
                Ok(())
            }
            Item::Elapse(now) => {
                checker.elapse(*now)?;
                alarm.arm(checker.deadline().filter(|deadline| deadline > now))
            }
        }
    }
}

#[derive(Default)]
struct Queue {
    items: Vec<Item>,
    /// How many items have been pushed, and how many of those are judged.
    pushed: u64,
    judged: u64,
    /// Whether the thread has no time limit on its sleep.
    asleep: bool,
    /// Whether someone waits for the thread.
    urgent: bool,
    closed: bool,
    /// Whether the thread has announced all that it will.
    ended: bool,
}

/// All that a push touches is in the first cache line.
#[repr(C, align(64))]
pub(super) struct Outline {
    queue: Mutex<Queue>,
    capacity: usize,
    /// Wakes the thread.
    work: Condvar,
    /// Wakes those who wait for room or for a verdict.
    progress: Condvar,
    /// `None` after its last word.
    checker: Mutex<Option<Attached>>,
    pub is_ltl: bool,
}

impl Outline {
    pub fn new(mut checker: Attached, capacity: usize) -> Outline {
        let is_ltl = checker.as_ltl().is_some();
        let queue = Mutex::new(Queue { items: buffer(capacity), ..Queue::default() });
        let (work, progress) = Default::default();
        Outline { queue, capacity, work, progress, checker: Mutex::new(Some(checker)), is_ltl }
    }

    pub fn begin(self: &Arc<Self>, session: &Arc<Shared>, alarm: &Arc<Alarm>) -> Result<(), Error> {
        alarm.arm(unpoisoned(self.checker.lock()).as_mut().and_then(Attached::deadline))?;
        let (outline, session, alarm) = (self.clone(), Arc::downgrade(session), alarm.clone());
        let batch = buffer(self.capacity);
        spawn("protoll-outline", move || outline.run(batch, &session, &alarm))
    }

    #[inline]
    pub fn push(&self, item: Item) {
        let full = |queue: &mut Queue| queue.items.len() >= self.capacity && !queue.closed;
        let mut queue = unpoisoned(self.progress.wait_while(unpoisoned(self.queue.lock()), full));
        if queue.closed {
            return;
        }
        queue.items.push(item);
        queue.pushed += 1;
        if std::mem::take(&mut queue.asleep) || queue.items.len() == self.capacity.div_ceil(2) {
            drop(queue);
            self.work.notify_one();
        }
    }

    /// Waits until every item so far is judged, and then shows `read` the checker if it is still running.
    pub fn drained<T>(&self, read: impl FnOnce(&mut Attached) -> T) -> Option<T> {
        let mut queue = unpoisoned(self.queue.lock());
        let pushed = queue.pushed;
        queue.urgent = true;
        self.work.notify_one();
        // An error handler runs on a checker's thread, and must not wait for its own end.
        let waits = |queue: &mut Queue| match queue.closed {
            true => !queue.ended && !IS_CHECKER.get(),
            false => queue.judged < pushed,
        };
        drop(self.progress.wait_while(queue, waits));
        unpoisoned(self.checker.lock()).as_mut().map(read)
    }

    pub fn finish(&self) -> Option<Result<(), Error>> {
        self.drained(|_| ());
        self.close();
        unpoisoned(self.checker.lock()).take().map(|mut checker| checker.finish())
    }

    pub fn close(&self) {
        unpoisoned(self.queue.lock()).closed = true;
        self.work.notify_one();
        self.progress.notify_all();
    }

    fn run(&self, mut batch: Vec<Item>, session: &Weak<Shared>, alarm: &Arc<Alarm>) {
        /// Lets waiters go even if an error handler panics.
        struct End<'a>(&'a Outline);
        impl Drop for End<'_> {
            fn drop(&mut self) {
                unpoisoned(self.0.queue.lock()).ended = true;
                self.0.close();
            }
        }
        let _end = End(self);
        IS_CHECKER.set(true);

        while self.next_batch(&mut batch) {
            let mut checker = unpoisoned(self.checker.lock());
            let failure = batch.iter().find_map(|item| {
                Some((
                    item.give_to(checker.as_mut()?, alarm).err()?,
                    matches!(item, Item::Elapse(_)),
                ))
            });
            let Some((error, in_silence)) = failure else { continue };
            *checker = None;
            drop(checker);
            self.close();
            if let Some(session) = session.upgrade() {
                session
                    .observers
                    .iter()
                    .for_each(|observers| observers.fail(&session, error.clone(), in_silence));
            }
        }
    }

    /// Counts `batch` as judged, and fills it again. False once the queue is closed.
    fn next_batch(&self, batch: &mut Vec<Item>) -> bool {
        let judged = batch.len() as u64;
        batch.clear();
        let mut queue = unpoisoned(self.queue.lock());
        queue.judged += judged;
        self.progress.notify_all();
        let unhurried = |queue: &mut Queue| {
            queue.items.len() < self.capacity.div_ceil(2) && !queue.urgent && !queue.closed
        };
        loop {
            queue = unpoisoned(self.work.wait_timeout_while(queue, LATENCY, unhurried)).0;
            queue.urgent = false;
            if !queue.items.is_empty() || queue.closed {
                break;
            }
            queue.asleep = true;
            queue = unpoisoned(self.work.wait_while(queue, |queue| queue.asleep && !queue.closed));
        }
        std::mem::swap(batch, &mut queue.items);
        self.progress.notify_all();
        !queue.closed
    }
}

/// An empty queue whose first pages have been touched, so that no push waits for a page fault.
fn buffer(capacity: usize) -> Vec<Item> {
    let mut items: Vec<_> = (0..capacity.min(4096)).map(|_| Item::Elapse(0)).collect();
    std::hint::black_box(&mut items).clear();
    items
}

pub(super) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let spawned = std::thread::Builder::new().name(name.to_owned()).spawn(work);
    let cannot = |error| Error::new(ErrorKind::Setup, format!("cannot start {name}: {error}"));
    spawned.map(drop).map_err(cannot)
}
