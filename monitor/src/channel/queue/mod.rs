//! A queue holds messages and wakes waiters. It judges nothing.
//!
//! One lock guards it, which it may share with the protocol. Letting go of that lock publishes each
//! side's [`Status`] and wakes the waiters that could go ahead, so whatever was done under it, and
//! even if that panicked, no wake-up is lost.

mod fifo;
mod head;
mod hold;
mod ring;
pub(super) mod status;
mod tags;
mod waiters;

pub(crate) use hold::Hold;
pub(crate) use status::{Side, Status};
pub(crate) use tags::{Oldest, Tags};
pub(crate) use waiters::{Intent, Key, Stage};

use super::edge::Edge;
use super::reader::Reader;
use super::request::Outgoing;
use super::spin::contend;
use crate::error::stop::Stoppable;
use crate::error::{At, Error};
use crate::primitive::{Guarded, prefetch_to_write};
use crate::protocol::Region;
use crate::wake::Woken;
use head::{Head, Line};
use ring::Ring;
use rustc_hash::FxHashMap;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use waiters::Waiters;

/// A message at a rendezvous: one that a sender offers, or one that a receiver has been handed.
pub(crate) struct Parcel<T> {
    pub message: T,
    pub offer: Option<Offer>,
}

/// All that a receiver needs to have a send judged on its sender's behalf.
pub(crate) struct Offer {
    pub note: Outgoing,
    pub edge: Arc<Edge>,
    pub channel: u64,
    pub at: At,
    pub refusal: Option<Error>,
}

/// Puts a message in its queue when a receiver looks and the time has come.
pub(crate) struct Timer<T> {
    /// `None` once no more is to come.
    pub due: Option<Instant>,
    pub period: Option<Duration>,
    pub message: fn(Instant) -> T,
}

/// How many handles there are, for those who ask.
#[derive(Default)]
pub(crate) struct Senders {
    pub strong: AtomicUsize,
    pub weak: AtomicUsize,
}

/// An end's reference to its queue. It has its own copy of the head, which saves every action a load.
pub(crate) struct QueueRef<T> {
    head: Head,
    queue: Arc<Queue<T>>,
}

/// It is empty when it is dropped, since the last receiver drains it.
#[repr(C, align(128))]
pub(crate) struct Queue<T> {
    state: Guarded<State<T>>,
    head: Head,
    this: Weak<Queue<T>>,
    /// Whether each side has been used, if the session detects deadlocks.
    pub is_used: [std::sync::atomic::AtomicBool; 2],
    /// `None` if unbounded.
    pub capacity: Option<usize>,
    pub reader: Reader<T>,
    pub senders: crossbeam_utils::CachePadded<Senders>,
}

#[repr(C)]
pub(crate) struct State<T> {
    /// The messages that are not at the front.
    rest: Ring<T>,
    /// One for each message, unless a receive needs no more than the message's label.
    pub tags: Option<Tags>,
    pub waiters: Waiters,
    /// By the key of their node.
    pub parcels: FxHashMap<Key, Parcel<T>>,
    pub timer: Option<Timer<T>>,
    capacity: Option<usize>,
    /// How many links of senders and of receivers are connected.
    pub connected: [usize; 2],
    /// Whether a receiver has said that it takes no more than has been sent or reserved.
    pub is_shut: bool,
    /// The error that every call now returns.
    pub failure: Option<Error>,
}

impl<T> QueueRef<T> {
    /// With a `home`, it takes that region's lock for its own, and perhaps its cache line.
    pub fn new(
        capacity: Option<usize>,
        home: Option<(Arc<Region>, bool)>,
        is_tagged: bool,
        reader: Reader<T>,
    ) -> Self {
        let (tags, connected) = (is_tagged.then(Tags::default), [1, 1]);
        let (rest, waiters, parcels, timer, is_shut, failure) = Default::default();
        let state =
            State { rest, tags, waiters, parcels, timer, capacity, connected, is_shut, failure };
        let (state, head) = (Guarded::new(state), Head::new(capacity, home));
        let (is_used, senders) = Default::default();
        let queue = Arc::new_cyclic(|this| Queue {
            state,
            head: head.clone(),
            this: this.clone(),
            is_used,
            capacity,
            reader,
            senders,
        });
        QueueRef { head, queue }
    }

    #[inline(always)]
    pub fn status(&self, side: Side) -> &Status {
        self.head.line().status(side)
    }

    /// The region whose lock it takes.
    #[inline(always)]
    pub fn home(&self) -> &Region {
        &self.head.home
    }

    #[inline(always)]
    pub fn try_lock(&self) -> Option<Locked<'_, T>> {
        // A lock does not ask for its cache line until all that comes before it is over.
        prefetch_to_write(self.head.line());
        if self.home().lock.try_lock() { Some(Locked(self)) } else { None }
    }

    /// Asks for the cache line of the rings' positions, so that it comes with the lock and not after it.
    #[inline(always)]
    pub fn prefetch_rings(&self) {
        prefetch_to_write(&self.state);
    }

    /// Locks on behalf of `side`.
    #[inline(always)]
    pub fn lock(&self, side: Side) -> Locked<'_, T> {
        self.try_lock().unwrap_or_else(|| {
            contend(&self.home().lock, self.status(side.other()));
            Locked(self)
        })
    }
}

impl<T> Clone for QueueRef<T> {
    fn clone(&self) -> Self {
        QueueRef { head: self.head.clone(), queue: self.queue.clone() }
    }
}

impl<T> Deref for QueueRef<T> {
    type Target = Queue<T>;

    #[inline(always)]
    fn deref(&self) -> &Queue<T> {
        &self.queue
    }
}

impl<T> Queue<T> {
    #[inline]
    pub fn is_rendezvous(&self) -> bool {
        self.capacity == Some(0)
    }

    fn to_ref(&self) -> QueueRef<T> {
        let queue = self.this.upgrade().expect("an end holds it while it can be stopped");
        QueueRef { head: self.head.clone(), queue }
    }
}

impl<T> Stoppable for Queue<T> {
    fn fail(&self, error: &Error) -> Woken {
        let queue = self.to_ref();
        let mut queue = queue.lock(Side::Recv);
        queue.failure.get_or_insert_with(|| error.clone());
        queue.waiters.wake_paired();
        queue.publish()
    }

    fn requests(&self) -> Vec<u32> {
        self.to_ref().lock(Side::Recv).tags.iter().flat_map(Tags::requests).collect()
    }
}

/// A queue's lock, held. It is one word, so that a fast path can hand it on in a register.
pub(crate) struct Locked<'a, T>(&'a QueueRef<T>);

impl<'a, T> Locked<'a, T> {
    #[inline(always)]
    fn line(&self) -> &'a Line {
        self.0.head.line()
    }

    #[inline(always)]
    pub fn status(&self, side: Side) -> &'a Status {
        self.0.status(side)
    }

    /// Whether no message will be sent any more, as far as `side` is concerned.
    pub fn is_disconnected(&self, side: Side) -> bool {
        let [senders, receivers] = self.connected;
        let has_permits = || {
            let capacity = Status::new(self.capacity.unwrap_or(usize::MAX), 0).units();
            self.status(Side::Send).units() + self.len() < capacity
        };
        senders == 0
            || match side {
                Side::Send => receivers == 0 || self.is_shut,
                Side::Recv => self.is_shut && !has_permits(),
            }
    }

    /// Takes the message out of its `place`, and one unit of room unless that is `held`, and unlocks.
    #[inline(always)]
    pub fn push(mut self, place: &mut Option<T>, held: usize) {
        self.push_back(place);
        self.unlock_after(Side::Send, held);
    }

    /// Moves the oldest message, of which there is one, to `place`, and unlocks.
    #[inline(always)]
    pub fn pop(mut self, place: &mut Option<T>, held: usize) {
        *place = self.pop_front();
        self.unlock_after(Side::Recv, held);
    }

    #[inline(always)]
    pub fn pop_with_tag(mut self) -> T {
        self.tags.iter_mut().for_each(Tags::pop);
        let message = self.pop_front().expect("the queue has a message");
        self.unlock_after(Side::Recv, 0);
        message
    }

    /// Moves a unit from `side` to the other, which is all that has changed.
    #[inline(always)]
    fn unlock_after(self, side: Side, held: usize) {
        let line = self.line();
        line.status(side).take(1 - held);
        match (line.status(side.other()).give(1), side) {
            (false, _) => self.unlock_unchanged(),
            (true, Side::Send) => self.unlock_and_wake(),
            (true, Side::Recv) => self.unlock_and_serve(Side::Send),
        }
    }

    /// As [`Locked::unlock_and_serve`] for receivers, who are usually one parked task.
    #[inline(never)]
    fn unlock_and_wake(mut self) {
        let waiters = &mut self.waiters;
        let is_alone = !waiters.has_line(Side::Recv) && waiters.woken.is_empty();
        let Some(waker) = waiters.parked.take_if(|_| is_alone) else {
            return self.unlock_and_serve(Side::Recv);
        };
        self.status(Side::Recv).take_awaited(0, false);
        self.unlock_unchanged();
        waker.wake();
    }

    /// The part of [`Locked::publish`] that is needed when `side` has only gained a unit.
    #[inline(never)]
    fn unlock_and_serve(mut self, side: Side) {
        let (status, waiters) = (self.status(side), &mut self.waiters);
        let handed = waiters.serve(side, status.units());
        status.take_awaited(handed, waiters.is_awaited(side));
        let woken = std::mem::take(&mut waiters.woken);
        self.unlock_unchanged();
        woken.wake();
    }

    /// Unlocks after a change that lets nobody go ahead.
    #[inline(always)]
    pub fn unlock_unchanged(self) {
        self.0.home().lock.unlock();
        std::mem::forget(self);
    }

    /// Lets a timer whose time has come deliver its message.
    pub fn fire_timer(&mut self) {
        let status = self.status(Side::Recv);
        let Some(timer) = self.timer.as_mut().filter(|_| status.units() == 0) else { return };
        let now = Instant::now();
        if let Some(due) = timer.due.filter(|&due| due <= now) {
            // Ticks that nobody took are not made up for.
            timer.due = timer.period.and_then(|period| now.checked_add(period));
            let message = (timer.message)(due);
            self.push_back(&mut Some(message));
            status.give(1);
        }
    }

    /// Hands out units, sets each side's flags, and gives those who must now be woken.
    fn publish(&mut self) -> Woken {
        for side in [Side::Send, Side::Recv] {
            let (status, mut flags) = (self.status(side), 0);
            if self.failure.is_some() || self.is_disconnected(side) {
                // Receivers still take what is left.
                let is_ended = self.failure.is_some() || side == Side::Send;
                flags = if is_ended { Status::ENDED } else { Status::LOOK };
                self.waiters.wake_all(side);
            } else if self.capacity == Some(0) {
                let unclaimed = if side == Side::Recv { self.len() } else { 0 };
                if unclaimed > 0 {
                    // No later message may be handed to a receiver before these are taken.
                    self.waiters.wake_parties(side);
                }
                let units = unclaimed + self.waiters.parties(side.other());
                self.waiters.serve(side, units);
                flags = if units > 0 { Status::LOOK } else { 0 };
            } else if self.waiters.is_awaited(side) {
                status.take(self.waiters.serve(side, status.units()));
                flags = if self.waiters.is_awaited(side) { Status::AWAITED } else { 0 };
            }
            status.set_flags(if self.timer.is_some() { flags | Status::LOOK } else { flags });
        }
        std::mem::take(&mut self.waiters.woken)
    }
}

impl<T> Drop for Locked<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        // It takes no reference to the guard, so that a fast path can keep that in a register.
        #[inline(never)]
        fn unlock<T>(queue: &QueueRef<T>) {
            let mut locked = std::mem::ManuallyDrop::new(Locked(queue));
            let woken = locked.publish();
            queue.home().lock.unlock();
            woken.wake();
        }
        unlock(self.0);
    }
}

impl<T> Deref for Locked<'_, T> {
    type Target = State<T>;

    #[inline(always)]
    fn deref(&self) -> &State<T> {
        // SAFETY: the queue's one lock is held for as long as `self` lives.
        unsafe { &*self.0.state.get() }
    }
}

impl<T> DerefMut for Locked<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut State<T> {
        // SAFETY: as in `deref`, and `self` is borrowed mutably.
        unsafe { &mut *self.0.state.get() }
    }
}
