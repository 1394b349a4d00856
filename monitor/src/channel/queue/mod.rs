//! A queue holds messages and wakes waiters. It judges nothing.
//!
//! One lock guards it, which it may share with the protocol. Letting go of that lock publishes each
//! side's [`Status`] and wakes the waiters that could go ahead, so whatever was done under it, and
//! even if that panicked, no wake-up is lost.

mod fifo;
mod status;
mod tags;
mod waiters;

pub(crate) use status::{Side, Status};
pub(crate) use tags::{Oldest, Tags};
pub(crate) use waiters::{Intent, Key, Stage};

use super::edge::{Edge, Note};
use crate::error::stop::Stoppable;
use crate::error::{At, Error};
use crate::primitive::{Guard, Guarded, SharedLock, SpinLock, prefetch_to_write};
use crate::wake::{Wake, Woken};
use fifo::Fifo;
use rustc_hash::FxHashMap;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::{Duration, Instant};
use waiters::Waiters;

/// What a call has at a queue between two attempts. It must [redeem](Locked::redeem) it or [leave](Locked::leave).
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Hold {
    #[default]
    Nothing,
    /// One unit: a permit to send, or a message that a select has chosen.
    Reserved,
    /// A node among the waiters.
    Listed(Key),
    /// A node that has been paired at a rendezvous. The call may no longer time out.
    Met(Key),
}

/// A message at a rendezvous: one that a sender offers, or one that a receiver has been handed.
pub(crate) struct Parcel<T> {
    pub message: T,
    pub offer: Option<Offer>,
}

/// All that a receiver needs to have a send judged on its sender's behalf.
pub(crate) struct Offer {
    pub note: Note,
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

/// The lock, the status and a small oldest message fill the first cache line.
#[repr(C, align(128))]
pub(crate) struct Queue<T> {
    pub own_lock: SpinLock,
    status: [Status; 2],
    state: Guarded<State<T>>,
    shared_lock: Option<SharedLock>,
    /// `None` if unbounded.
    pub capacity: Option<usize>,
    pub label: fn(&T) -> &'static str,
}

#[repr(C)]
pub(crate) struct State<T> {
    messages: Fifo<T>,
    /// One for each message, unless a receive needs no more than the message's label.
    pub tags: Option<Tags>,
    pub waiters: Waiters,
    /// By the key of their node.
    pub parcels: FxHashMap<Key, Parcel<T>>,
    pub timer: Option<Timer<T>>,
    /// How many links of senders and of receivers are connected.
    pub connected: [usize; 2],
    /// The error that every call now returns.
    pub failure: Option<Error>,
}

impl<T> Queue<T> {
    pub fn new(
        capacity: Option<usize>,
        label: fn(&T) -> &'static str,
        shared_lock: Option<SharedLock>,
        is_tagged: bool,
    ) -> Self {
        let (tags, connected) = (is_tagged.then(Tags::default), [1, 1]);
        let (messages, (waiters, parcels, timer, failure)) = (Fifo::new(), Default::default());
        Queue {
            own_lock: SpinLock::default(),
            status: [capacity.unwrap_or(usize::MAX), 0].map(|units| Status::new(units, 0)),
            state: Guarded::new(State {
                messages,
                tags,
                waiters,
                parcels,
                timer,
                connected,
                failure,
            }),
            shared_lock,
            capacity,
            label,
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
}

/// A queue's lock, held.
pub(crate) struct Locked<'a, T> {
    queue: &'a Queue<T>,
    state: ManuallyDrop<Guard<'a, State<T>>>,
}

impl<T> Locked<'_, T> {
    #[inline(always)]
    pub fn status(&self, side: Side) -> &Status {
        self.queue.status(side)
    }

    /// Gives back what a call holds, for it to take at once under the same lock. What it keeps is
    /// a meeting, or a task's place in the line if the task was polled for another reason.
    #[inline(always)]
    pub fn redeem(&mut self, side: Side, hold: Hold) -> Hold {
        match hold {
            Hold::Nothing => {}
            Hold::Reserved => _ = self.status(side).give(1),
            Hold::Listed(key) | Hold::Met(key) => return self.redeem_node(side, key),
        }
        Hold::Nothing
    }

    fn redeem_node(&mut self, side: Side, key: Key) -> Hold {
        let may_be_ready = self.status(side).may_be_ready();
        let node = self.waiters.node(key);
        match node.stage {
            Stage::Met | Stage::Done => return Hold::Met(key),
            Stage::Waiting if node.is_task && !may_be_ready => return Hold::Listed(key),
            // Its unused waker is dropped as waiters are woken, which a fast path may skip.
            Stage::Waiting => self.status(side.other()).add_flags(Status::AWAITED),
            Stage::Notified | Stage::Woken => {}
        }
        if let room @ 1.. = self.waiters.remove(key) {
            self.status(side).give(room);
        }
        Hold::Nothing
    }

    /// Gives back what a call holds, for others. It returns an offer, to drop once the lock is free.
    pub fn leave(&mut self, side: Side, hold: Hold) -> Option<Parcel<T>> {
        let (Hold::Listed(key) | Hold::Met(key)) = hold else {
            self.redeem(side, hold);
            return None;
        };
        let room = self.waiters.remove(key);
        self.status(side).give(room);
        let parcel = self.parcels.remove(&key)?;
        if side == Side::Send {
            return Some(parcel);
        }
        self.messages.push_front(parcel.message);
        None
    }

    /// Leaves `wake` to be woken when it is worth trying again. False if it is already.
    #[inline]
    pub fn enlist(&mut self, side: Side, intent: Intent, wake: Wake, hold: &mut Hold) -> bool {
        match *hold {
            Hold::Listed(key) | Hold::Met(key) => {
                let waits = matches!(self.waiters.node(key).stage, Stage::Waiting | Stage::Met);
                if waits && self.failure.is_none() {
                    self.waiters.renew(key, wake);
                    return true;
                }
            }
            _ if self.is_ready(side, Some(&wake)) => {}
            _ => {
                *hold = Hold::Listed(self.waiters.join(side, intent, wake));
                return true;
            }
        }
        self.waiters.woken.push(wake, false);
        false
    }

    /// Whether a call of `side` would return without waiting, if only to fail.
    #[inline]
    pub fn is_ready(&self, side: Side, own: Option<&Wake>) -> bool {
        let meets =
            || (side == Side::Recv && self.len() > 0) || self.waiters.has_party(side.other(), own);
        self.status(side).units() > 0
            || self.is_disconnected(side)
            || self.failure.is_some()
            || (self.queue.is_rendezvous() && meets())
    }

    /// Keeps a unit, of which there is one, for a later attempt, and unlocks. That lets nobody go ahead.
    #[inline]
    pub fn reserve(self, side: Side) -> Hold {
        self.status(side).take(1);
        self.unlock_unless(false);
        Hold::Reserved
    }

    /// Takes one unit of room, of which there is some, and unlocks.
    #[inline(always)]
    pub fn push(mut self, message: T) {
        self.messages.push(message);
        self.unlock_after(Side::Send);
    }

    /// Takes the oldest message, of which there is one, and unlocks.
    #[inline(always)]
    pub fn pop(mut self) -> T {
        let message = self.messages.pop();
        self.unlock_after(Side::Recv);
        message
    }

    /// Moves a unit from `side` to the other, which is all that has changed.
    #[inline(always)]
    fn unlock_after(self, side: Side) {
        self.status(side).take(1);
        let is_awaited = self.status(side.other()).give(1);
        self.unlock_unless(is_awaited);
    }

    /// Unlocks without looking at the waiters, unless it `must`.
    #[inline(always)]
    fn unlock_unless(self, must: bool) {
        if must {
            std::hint::cold_path();
            return drop(self);
        }
        // SAFETY: `self` is not dropped, so its guard is dropped only here.
        unsafe { ManuallyDrop::drop(&mut ManuallyDrop::new(self).state) };
    }

    /// Lets a timer whose time has come deliver its message.
    pub fn fire_timer(&mut self) {
        let (status, state) = (self.queue.status(Side::Recv), &mut **self.state);
        let Some(timer) = state.timer.as_mut().filter(|_| status.units() == 0) else { return };
        let now = Instant::now();
        if let Some(due) = timer.due.filter(|&due| due <= now) {
            // Ticks that nobody took are not made up for.
            timer.due = timer.period.and_then(|period| now.checked_add(period));
            state.messages.push((timer.message)(due));
            status.give(1);
        }
    }

    /// Takes every message, to drop once the lock is free.
    pub fn drain(&mut self) -> impl Sized + use<T> {
        self.status(Side::Recv).take(self.status(Side::Recv).units());
        let tags = self.tags.as_mut().map(std::mem::take);
        (std::mem::replace(&mut self.messages, Fifo::new()), tags)
    }

    /// Hands out units, sets each side's flags, and gives those who must now be woken.
    fn publish(&mut self) -> Woken {
        let (queue, state) = (self.queue, &mut **self.state);
        for side in [Side::Send, Side::Recv] {
            let (status, mut flags) = (queue.status(side), 0);
            if state.failure.is_some() || state.is_disconnected(side) {
                // Receivers still take what is left.
                let is_ended = state.failure.is_some() || side == Side::Send;
                flags = if is_ended { Status::ENDED } else { Status::LOOK };
                state.waiters.wake_line(side);
                state.waiters.wake_parties(side);
            } else if queue.is_rendezvous() {
                let unclaimed = if side == Side::Recv { state.len() } else { 0 };
                if unclaimed > 0 {
                    // No later message may be handed to a receiver before these are taken.
                    state.waiters.wake_parties(side);
                }
                let units = unclaimed + state.waiters.parties(side.other());
                state.waiters.serve(side, units);
                flags = if units > 0 { Status::LOOK } else { 0 };
            } else if state.waiters.has_line(side) {
                status.take(state.waiters.serve(side, status.units()));
                flags = if state.waiters.has_line(side) { Status::AWAITED } else { 0 };
            }
            status.set_flags(if state.timer.is_some() { flags | Status::LOOK } else { flags });
        }
        std::mem::take(&mut state.waiters.woken)
    }
}

impl<T> State<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.messages.len()
    }

    #[inline]
    pub fn oldest(&self) -> &T {
        self.messages.oldest()
    }

    /// Whether no message will be sent any more, as far as `side` is concerned.
    #[inline]
    pub fn is_disconnected(&self, side: Side) -> bool {
        let [senders, receivers] = self.connected;
        senders == 0 || (side == Side::Send && receivers == 0)
    }

    /// Keeps a message that has passed a rendezvous for whichever receiver comes first.
    pub fn push_unclaimed(&mut self, message: T) {
        self.messages.push(message);
    }

    pub fn pop_unclaimed(&mut self) -> Option<T> {
        (self.len() > 0).then(|| self.messages.pop())
    }
}

impl<T> Drop for Locked<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        // It takes the guard by value, so that a fast path can keep that in registers.
        #[inline(never)]
        fn unlock<T>(queue: &Queue<T>, state: Guard<'_, State<T>>) {
            let mut locked = ManuallyDrop::new(Locked { queue, state: ManuallyDrop::new(state) });
            let woken = locked.publish();
            // SAFETY: `locked` is not dropped, so its guard is dropped only here.
            unsafe { ManuallyDrop::drop(&mut locked.state) };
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
