//! A queue holds messages and wakes waiters. It judges nothing.
//!
//! One lock guards it, which it may share with the protocol. Letting go of that lock publishes each
//! side's [`Status`] and wakes the waiters that could go ahead, so whatever was done under it, and
//! even if that panicked, no wake-up is lost.

mod fifo;
mod hold;
pub(super) mod status;
mod tags;
mod waiters;

pub(crate) use hold::Hold;
pub(crate) use status::{Side, Status};
pub(crate) use tags::{Oldest, Tags};
pub(crate) use waiters::{Intent, Key, Stage};

use super::edge::Edge;
use super::request::Outgoing;
use crate::error::stop::Stoppable;
use crate::error::{At, Error};
use crate::primitive::{Guard, Guarded, SharedLock, SpinLock, prefetch_to_write};
use crate::wake::Woken;
use rustc_hash::FxHashMap;
use std::cell::{Cell, UnsafeCell};
use std::collections::VecDeque;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};
use tags::trim;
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

/// The oldest message, if it is small. It asks for no alignment, to leave the lock a place in its line.
#[repr(C)]
struct Front {
    first: UnsafeCell<MaybeUninit<[u8; Front::SIZE]>>,
    has_first: Cell<bool>,
    /// Whether there are other messages, so that another line need not be read to tell.
    has_rest: Cell<bool>,
}

impl Front {
    const SIZE: usize = 40;
    /// That of its place in a queue.
    const ALIGN: usize = 1 << std::mem::offset_of!(Queue<()>, front).trailing_zeros();
}

// SAFETY: only a `Locked` touches it.
unsafe impl Sync for Front {}

/// How many handles there are, for those who ask.
#[derive(Default)]
pub(crate) struct Senders {
    pub strong: AtomicUsize,
    pub weak: AtomicUsize,
}

/// The status, a small oldest message and the lock fill the first cache line. It is empty when it
/// is dropped, since the last receiver drains it.
#[repr(C, align(128))]
pub(crate) struct Queue<T> {
    status: [Status; 2],
    front: Front,
    pub own_lock: SpinLock,
    state: Guarded<State<T>>,
    shared_lock: Option<SharedLock>,
    /// Whether each side has been used, if the session detects deadlocks.
    pub is_used: [std::sync::atomic::AtomicBool; 2],
    /// `None` if unbounded.
    pub capacity: Option<usize>,
    pub senders: crossbeam_utils::CachePadded<Senders>,
}

#[repr(C)]
pub(crate) struct State<T> {
    /// The messages that are not at the front.
    rest: VecDeque<T>,
    /// One for each message, unless a receive needs no more than the message's label.
    pub tags: Option<Tags>,
    pub waiters: Waiters,
    /// By the key of their node.
    pub parcels: FxHashMap<Key, Parcel<T>>,
    pub timer: Option<Timer<T>>,
    /// How many links of senders and of receivers are connected.
    pub connected: [usize; 2],
    /// Whether a receiver has said that it takes no more than has been sent or reserved.
    pub is_shut: bool,
    /// The error that every call now returns.
    pub failure: Option<Error>,
}

impl<T> Queue<T> {
    pub fn new(capacity: Option<usize>, shared_lock: Option<SharedLock>, is_tagged: bool) -> Self {
        let (tags, connected) = (is_tagged.then(Tags::default), [1, 1]);
        let (rest, waiters, parcels, timer, is_shut, failure) = Default::default();
        let state = State { rest, tags, waiters, parcels, timer, connected, is_shut, failure };
        let status = [capacity.unwrap_or(usize::MAX), 0].map(|units| Status::new(units, 0));
        let (has_first, has_rest, own_lock, senders) = Default::default();
        let front = Front { first: MaybeUninit::uninit().into(), has_first, has_rest };
        Queue {
            status,
            front,
            own_lock,
            state: Guarded::new(state),
            shared_lock,
            is_used: Default::default(),
            capacity,
            senders,
        }
    }

    #[inline(always)]
    pub fn status(&self, side: Side) -> &Status {
        &self.status[side as usize]
    }

    #[inline]
    pub fn is_rendezvous(&self) -> bool {
        self.capacity == Some(0)
    }

    /// Locks on behalf of `side`.
    #[inline]
    pub fn lock(&self, side: Side) -> Locked<'_, T> {
        let lock = self.shared_lock.as_ref().map_or(&self.own_lock, SharedLock::get);
        // SAFETY: it is the queue's one lock.
        unsafe { self.lock_by(lock, side) }
    }

    /// As [`Queue::lock`], for a caller that has the lock at hand.
    ///
    /// # Safety
    /// `lock` is the one that the queue was made with, or its own if there was none.
    #[inline(always)]
    pub unsafe fn lock_by<'a>(&'a self, lock: &'a SpinLock, side: Side) -> Locked<'a, T> {
        prefetch_to_write(&self.status);
        if !lock.try_lock() {
            contend(lock, self.status(side.other()));
        }
        // SAFETY: the queue's one lock has just been taken.
        Locked { queue: self, state: ManuallyDrop::new(unsafe { self.state.enter(lock) }) }
    }
}

/// Two cores that take turns at the lock pay for several cache misses in every operation. So the
/// loser stays away for as long as the `other` side has work, and both then run in bursts.
#[cold]
fn contend(lock: &SpinLock, other: &Status) {
    const UNITS_PER_PAUSE: usize = 2;
    const MOST_PAUSES: usize = 256;
    const TURNS: usize = if cfg!(protoll_loom) { 0 } else { 4 };
    for _ in 0..TURNS {
        (0..(other.units() / UNITS_PER_PAUSE).min(MOST_PAUSES))
            .for_each(|_| std::hint::spin_loop());
        if lock.try_lock() {
            return;
        }
    }
    lock.lock();
}

impl<T> Stoppable for Queue<T> {
    fn fail(&self, error: &Error) -> Woken {
        let mut queue = self.lock(Side::Recv);
        queue.failure.get_or_insert_with(|| error.clone());
        queue.waiters.wake_paired();
        queue.publish()
    }

    fn requests(&self) -> Vec<u32> {
        self.lock(Side::Recv).tags.iter().flat_map(Tags::requests).collect()
    }
}

/// A queue's lock, held.
pub(crate) struct Locked<'a, T> {
    queue: &'a Queue<T>,
    state: ManuallyDrop<Guard<'a, State<T>>>,
}

impl<'a, T> Locked<'a, T> {
    #[inline(always)]
    pub fn status(&self, side: Side) -> &Status {
        self.queue.status(side)
    }

    /// Whether no message will be sent any more, as far as `side` is concerned.
    pub fn is_disconnected(&self, side: Side) -> bool {
        let [senders, receivers] = self.connected;
        let has_permits = || {
            let capacity = Status::new(self.queue.capacity.unwrap_or(usize::MAX), 0).units();
            self.status(Side::Send).units() + self.len() < capacity
        };
        senders == 0
            || match side {
                Side::Send => receivers == 0 || self.is_shut,
                Side::Recv => self.is_shut && !has_permits(),
            }
    }

    /// Takes one unit of room, of which there is some, and unlocks.
    #[inline(always)]
    pub fn push(mut self, message: T) {
        self.push_back(message);
        self.unlock_after(Side::Send);
    }

    /// Takes the oldest message, of which there is one, and unlocks.
    #[inline(always)]
    pub fn pop(mut self) -> T {
        let message = self.pop_front();
        self.unlock_after(Side::Recv);
        message
    }

    /// Moves a unit from `side` to the other, which is all that has changed.
    #[inline(always)]
    fn unlock_after(self, side: Side) {
        self.status(side).take(1);
        if self.status(side.other()).give(1) {
            return unlock_and_serve(self.queue, side.other(), self.into_guard());
        }
        self.unlock_unchanged();
    }

    /// Unlocks after a change that lets nobody go ahead.
    #[inline(always)]
    fn unlock_unchanged(self) {
        drop(self.into_guard());
    }

    #[inline(always)]
    fn into_guard(self) -> Guard<'a, State<T>> {
        // SAFETY: `self` is not dropped, so its guard is taken only here.
        unsafe { ManuallyDrop::take(&mut ManuallyDrop::new(self).state) }
    }

    /// Lets a timer whose time has come deliver its message.
    pub fn fire_timer(&mut self) {
        let status = self.queue.status(Side::Recv);
        let Some(timer) = self.timer.as_mut().filter(|_| status.units() == 0) else { return };
        let now = Instant::now();
        if let Some(due) = timer.due.filter(|&due| due <= now) {
            // Ticks that nobody took are not made up for.
            timer.due = timer.period.and_then(|period| now.checked_add(period));
            let message = (timer.message)(due);
            self.push_back(message);
            status.give(1);
        }
    }

    /// Hands out units, sets each side's flags, and gives those who must now be woken.
    fn publish(&mut self) -> Woken {
        for side in [Side::Send, Side::Recv] {
            let (status, mut flags) = (self.queue.status(side), 0);
            if self.failure.is_some() || self.is_disconnected(side) {
                // Receivers still take what is left.
                let is_ended = self.failure.is_some() || side == Side::Send;
                flags = if is_ended { Status::ENDED } else { Status::LOOK };
                self.waiters.wake_all(side);
            } else if self.queue.is_rendezvous() {
                let unclaimed = if side == Side::Recv { self.len() } else { 0 };
                if unclaimed > 0 {
                    // No later message may be handed to a receiver before these are taken.
                    self.waiters.wake_parties(side);
                }
                let units = unclaimed + self.waiters.parties(side.other());
                self.waiters.serve(side, units);
                flags = if units > 0 { Status::LOOK } else { 0 };
            } else if self.waiters.has_line(side) {
                status.take(self.waiters.serve(side, status.units()));
                flags = if self.waiters.has_line(side) { Status::AWAITED } else { 0 };
            }
            status.set_flags(if self.timer.is_some() { flags | Status::LOOK } else { flags });
        }
        std::mem::take(&mut self.waiters.woken)
    }
}

/// The part of [`Locked::publish`] that is needed when `side` has only gained a unit.
#[inline(never)]
fn unlock_and_serve<T>(queue: &Queue<T>, side: Side, mut state: Guard<'_, State<T>>) {
    let (status, waiters) = (queue.status(side), &mut state.waiters);
    if let Some((waker, handed)) = waiters.serve_one(side, status.units()) {
        status.take_awaited(handed, waiters.has_line(side));
        drop(state);
        return waker.wake();
    }
    serve_all(status, side, state);
}

#[inline(never)]
fn serve_all<T>(status: &Status, side: Side, mut state: Guard<'_, State<T>>) {
    let waiters = &mut state.waiters;
    let handed = waiters.serve(side, status.units());
    status.take_awaited(handed, waiters.has_line(side));
    let woken = std::mem::take(&mut waiters.woken);
    drop(state);
    woken.wake();
}

impl<T> Drop for Locked<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        // It takes the guard by value, so that a fast path can keep that in registers.
        #[inline(never)]
        fn unlock<T>(queue: &Queue<T>, state: Guard<'_, State<T>>) {
            let mut locked = Locked { queue, state: ManuallyDrop::new(state) };
            let woken = locked.publish();
            locked.unlock_unchanged();
            woken.wake();
        }
        // SAFETY: `self` is not used again.
        unlock(self.queue, unsafe { ManuallyDrop::take(&mut self.state) });
    }
}

impl<T> Deref for Locked<'_, T> {
    type Target = State<T>;

    #[inline(always)]
    fn deref(&self) -> &State<T> {
        &self.state
    }
}

impl<T> DerefMut for Locked<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut State<T> {
        &mut self.state
    }
}
