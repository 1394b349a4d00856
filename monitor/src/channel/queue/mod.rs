//! A queue holds messages and wakes waiters. It knows nothing of protocols or sessions.
//!
//! One lock guards it, which it may share with whatever judges its operations. Letting go of that
//! lock publishes which sides are ready and notifies the waiters that could go ahead, so whatever
//! was done under it, no wake-up is lost.

mod batch;
mod buffered;
mod fifo;
mod flavor;
mod rendezvous;
mod state;
mod timer;
mod waiter;

pub(crate) use flavor::{Flavor, Side, Slot};
pub(crate) use state::{Entry, Intent};
pub(crate) use waiter::{Ticket, Waiter, Watcher, Woken};

use crate::Error;
use crate::primitive::atomic::{AtomicU32, AtomicUsize, Ordering};
use crate::primitive::{Guard, Guarded, SharedLock, Spin, SpinLock, prefetch_to_write};
use batch::{Batch, is_worth_lending};
use buffered::Buffered;
use crossbeam_utils::CachePadded;
use rendezvous::Rendezvous;
use state::{State, Unbuffered};
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};
use timer::Timer;

/// What a queue last published: a bit for each side that was ready, and a count of the changes to them.
/// A side that is ready always has its bit, and one that a select has reserved may still have it.
#[derive(Clone, Copy)]
pub(crate) struct Status(u32);

impl Status {
    const SIDES: u32 = 3;
    /// Time alone can make the queue ready, so its bits say nothing.
    const TIMED: u32 = 4;
    const CHANGE: u32 = 8;

    #[inline(always)]
    pub fn is_ready(self, side: Side) -> bool {
        self.0 & 1 << side as u32 != 0
    }

    #[inline(always)]
    pub fn changes(self) -> u32 {
        self.0 / Status::CHANGE
    }

    /// False if there is no need to take the lock and look.
    #[inline(always)]
    pub fn may_be_ready(self, side: Side) -> bool {
        self.0 & (1 << side as u32 | Status::TIMED) != 0
    }
}

/// What can be read of a queue without its lock.
pub(crate) struct Head {
    pub own_lock: SpinLock,
    status: AtomicU32,
    len: AtomicUsize,
}

impl Head {
    #[inline(always)]
    pub fn status(&self) -> Status {
        Status(self.status.load(Ordering::Acquire))
    }

    /// The caller holds the lock.
    #[inline(always)]
    fn publish(&self, len: usize, sides: u32) {
        self.len.store(len, Ordering::Release);
        let old = self.status.load(Ordering::Relaxed);
        if sides != old & Status::SIDES {
            self.status.store(
                (old & !Status::SIDES | sides).wrapping_add(Status::CHANGE),
                Ordering::Release,
            );
        }
    }

    /// As [`Head::publish`], after an operation of `side` that made the other side ready. It counts
    /// as a change in any case, which is cheaper than finding out.
    #[inline(always)]
    fn publish_move(&self, len: usize, side: Side, is_still_ready: bool) {
        self.len.store(len, Ordering::Release);
        let both = self.status.load(Ordering::Relaxed) | Status::SIDES;
        let change = Status::CHANGE - (u32::from(!is_still_ready) << side as u32);
        self.status.store(both.wrapping_add(change), Ordering::Release);
    }
}

/// The fields that operations write come first, to share a cache line.
#[repr(C)]
pub(crate) struct Queue<T, G> {
    pub head: Head,
    state: Guarded<State<T, G>>,
    shared_lock: Option<SharedLock>,
    batch: Option<Box<CachePadded<Spin<Batch<T>>>>>,
    /// `None` if unbounded.
    pub capacity: Option<usize>,
}

impl<G> Queue<Instant, G> {
    pub fn timer(due: Option<Instant>, period: Option<Duration>) -> Self {
        let state = State::new(0, Some(Unbuffered::Timer(Timer::new(due, period))));
        Queue::of(state, Status::TIMED, Some(1), None)
    }
}

impl<T, G> Queue<T, G> {
    /// A rendezvous that `names_threads` can tell which two threads meet.
    #[inline(always)]
    pub fn new(capacity: Option<usize>, lock: Option<SharedLock>, names_threads: bool) -> Self {
        let room = capacity.unwrap_or(usize::MAX);
        let rendezvous =
            (room == 0).then(|| Unbuffered::Rendezvous(Rendezvous::new(names_threads)));
        let status = u32::from(room > 0) << Side::Send as u32;
        Queue::of(State::new(room, rendezvous), status, capacity, lock)
    }

    #[inline(always)]
    fn of(
        state: State<T, G>,
        status: u32,
        capacity: Option<usize>,
        shared_lock: Option<SharedLock>,
    ) -> Self {
        let (status, len) = (AtomicU32::new(status), AtomicUsize::new(0));
        let head = Head { own_lock: SpinLock::default(), status, len };
        Queue { head, state: Guarded::new(state), shared_lock, batch: None, capacity }
    }

    /// Says that every message will have a tag, so that plain operations deal with tags.
    pub fn with_tags(self) -> Self {
        self.lock(Side::Send).is_tagged = true;
        self
    }

    /// Lets its receivers take messages in [batches](batch). It must have a lock of its own.
    pub fn with_batches(self) -> Self {
        Queue { batch: Some(Box::new(Spin::new(Batch::new()).into())), ..self }
    }

    /// Locks the batch, unless it has no message even after a refill. Its oldest is the queue's.
    #[inline(always)]
    pub fn lock_batch(&self) -> Option<Guard<'_, Batch<T>>> {
        let mut batch = self.batch.as_ref()?.lock();
        if batch.messages.len() == 0 && (batch.lent > 0 || self.seems_worth_lending()) {
            batch.refill(&mut self.guard_alone(Side::Recv));
        }
        (batch.messages.len() > 0).then_some(batch)
    }

    fn seems_worth_lending(&self) -> bool {
        let [len, room] = self.len_and_room();
        is_worth_lending(len, room)
    }

    /// As they were last published.
    fn len_and_room(&self) -> [usize; 2] {
        let len = self.head.len.load(Ordering::Relaxed);
        [len, self.capacity.unwrap_or(usize::MAX).saturating_sub(len)]
    }

    /// Locks on behalf of `side`.
    #[inline]
    pub fn lock(&self, side: Side) -> Locked<'_, T, G> {
        prefetch_to_write(&self.head);
        Locked { head: &self.head, state: Some(self.guard(side)) }
    }

    /// Locks, if the queue has a buffer in which one operation of `side` can go ahead without
    /// ending either side. One that has `reserved` gives its reservation up for this.
    #[inline(always)]
    pub fn lock_plainly(&self, side: Side, reserved: bool) -> Option<Plain<'_, T, G>> {
        // SAFETY: it is the queue's own.
        unsafe { self.lock_plainly_by(self.the_lock(), side, reserved) }
    }

    /// As [`Queue::lock_plainly`], for a caller that has the lock at hand.
    ///
    /// # Safety
    /// `lock` is the one that the queue was made with, or [its own](Head::own_lock) if there was none.
    #[inline(always)]
    pub unsafe fn lock_plainly_by<'a>(
        &'a self,
        lock: &'a SpinLock,
        side: Side,
        reserved: bool,
    ) -> Option<Plain<'a, T, G>> {
        debug_assert!(std::ptr::eq(lock, self.the_lock()));
        prefetch_to_write(&self.head);
        self.acquire(lock, side);
        // SAFETY: the queue's one lock has just been taken.
        let state = unsafe { self.state.enter(lock) };
        let floor = state.buffer.floors[side as usize];
        let available = state.buffer.available(side) + usize::from(reserved);
        (available > floor).then(|| Plain { head: &self.head, state, side, reserved })
    }

    #[inline(always)]
    fn the_lock(&self) -> &SpinLock {
        self.shared_lock.as_ref().map_or(&self.head.own_lock, SharedLock::get)
    }

    /// Locks, with every message in its place.
    #[inline(always)]
    fn guard(&self, side: Side) -> Guard<'_, State<T, G>> {
        match &self.batch {
            None => self.guard_alone(side),
            Some(batch) => self.guard_with(batch, side),
        }
    }

    #[inline(never)]
    fn guard_with(&self, batch: &Spin<Batch<T>>, side: Side) -> Guard<'_, State<T, G>> {
        let mut batch = batch.lock();
        let mut state = self.guard_alone(side);
        batch.give_back(&mut state.buffer);
        state
    }

    #[inline(always)]
    fn guard_alone(&self, side: Side) -> Guard<'_, State<T, G>> {
        let lock = self.the_lock();
        self.acquire(lock, side);
        // SAFETY: the queue's one lock has just been taken.
        unsafe { self.state.enter(lock) }
    }

    #[inline(always)]
    fn acquire(&self, lock: &SpinLock, side: Side) {
        if !lock.try_lock() {
            self.contend(lock, side);
        }
    }

    /// Two cores that take turns at the lock pay for several cache misses in every operation. So
    /// the loser stays away for as long as the other side has work, and both then run in bursts.
    #[cold]
    fn contend(&self, lock: &SpinLock, side: Side) {
        const OPERATIONS_PER_PAUSE: usize = 2;
        const MOST_PAUSES: usize = 256;
        const TURNS: usize = if cfg!(protoll_loom) { 0 } else { 4 };
        for _ in 0..TURNS {
            let [len, room] = self.len_and_room();
            // A receiver that is taking a batch will not be back soon.
            if side == Side::Send && self.batch.is_some() && is_worth_lending(len, room) {
                break;
            }
            let work = if side == Side::Send { len } else { room };
            (0..(work / OPERATIONS_PER_PAUSE).min(MOST_PAUSES))
                .for_each(|_| std::hint::spin_loop());
            if lock.try_lock() {
                return;
            }
        }
        lock.lock();
    }

    /// Leaves a task to be woken when `side` of a buffer is ready. False if it is ready now. A task
    /// that has a `ticket` keeps its place in the line unless it has been notified.
    #[inline(never)]
    pub fn park(&self, side: Side, waker: &Waker, ticket: &mut Option<Ticket>) -> bool {
        let mut watcher = Watcher::Task(waker.clone());
        let mut state = self.guard(side);
        if state.is_ready(side) {
            return false;
        }
        let waiters = &mut state.waiters[side as usize];
        match ticket.and_then(|ticket| waiters.waiting.get_mut(ticket)) {
            Some(old) => std::mem::swap(old, &mut watcher),
            None => {
                ticket.take().and_then(|notified| waiters.leave(notified));
                *ticket = Some(waiters.join(watcher));
            }
        }
        true
    }

    pub fn len(&self) -> usize {
        if self.head.status().0 & Status::TIMED != 0 || self.batch.is_some() {
            return self.lock(Side::Recv).len();
        }
        self.head.len.load(Ordering::Acquire).min(self.capacity.unwrap_or(usize::MAX))
    }

    /// Disconnects one group of `side`. With the last receivers go the unread messages, since one
    /// may hold a sender that someone waits on. `discarding` is called first if there are any.
    pub fn disconnect(&self, side: Side, discarding: impl FnOnce()) {
        let mut queue = self.lock(side);
        queue.connected[side as usize] -= 1;
        if queue.connected[Side::Recv as usize] > 0 || queue.buffer.len() == 0 {
            return;
        }
        let (unread, _tags) = queue.buffer.drain();
        drop(queue);
        discarding();
        // If one message's drop panics the rest are leaked, since a second panic would abort.
        let mut unread = ManuallyDrop::new(unread);
        std::iter::from_fn(|| unread.pop()).for_each(drop);
        drop(ManuallyDrop::into_inner(unread));
    }
}

/// A queue's lock, held.
pub(crate) struct Locked<'a, T, G> {
    head: &'a Head,
    state: Option<Guard<'a, State<T, G>>>,
}

impl<T, G> Drop for Locked<'_, T, G> {
    #[inline(always)]
    fn drop(&mut self) {
        let Some(state) = self.state.take() else { return };
        match state.calm_sides() {
            Some(sides) => self.head.publish(state.buffer.len(), sides),
            None => settle_and_unlock(self.head, state),
        }
    }
}

#[inline(never)]
fn settle_and_unlock<T, G>(head: &Head, mut state: Guard<'_, State<T, G>>) {
    let mut woken = Woken::new();
    let sides = state.settle(&mut woken);
    head.publish(state.len(), sides);
    drop(state);
    woken.into_iter().for_each(Watcher::wake);
}

impl<T, G> Deref for Locked<'_, T, G> {
    type Target = State<T, G>;

    #[inline(always)]
    fn deref(&self) -> &State<T, G> {
        self.state.as_ref().expect("it is taken only to unlock")
    }
}

impl<T, G> DerefMut for Locked<'_, T, G> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut State<T, G> {
        self.state.as_mut().expect("it is taken only to unlock")
    }
}

/// A queue's lock, held for one plain operation. Dropping it changes nothing.
pub(crate) struct Plain<'a, T, G> {
    head: &'a Head,
    state: Guard<'a, State<T, G>>,
    side: Side,
    reserved: bool,
}

impl<T, G> Plain<'_, T, G> {
    #[inline(always)]
    pub fn push(mut self, message: T) {
        self.buffer().push(message);
        self.finish();
    }

    #[inline(always)]
    pub fn push_tagged(mut self, message: T, tag: G) {
        self.buffer().push_tagged(message, tag);
        self.finish();
    }

    /// The caller has taken the message's tag, if there was one.
    #[inline(always)]
    pub fn pop(mut self) -> T {
        let message = self.buffer().pop();
        self.finish();
        message
    }

    #[inline(always)]
    pub fn buffer(&mut self) -> &mut Buffered<T, G> {
        &mut self.state.buffer
    }

    /// Publishes the move of a message.
    #[inline(always)]
    fn finish(self) {
        let Plain { head, mut state, side, reserved } = self;
        if reserved {
            state.buffer.release(side, 0, None);
        }
        head.publish_move(state.buffer.len(), side, state.buffer.available(side) > 0);
        if state.waiters[side.other() as usize].waiting.len() > 0 {
            unlock_and_wake(state, side.other());
        }
    }
}

/// Unlocks after a change that lets at most one more waiter of `side` go ahead.
#[cold]
#[inline(never)]
fn unlock_and_wake<T, G>(mut state: Guard<'_, State<T, G>>, side: Side) {
    let available = state.available(side);
    let watcher = state.waiters[side as usize].next(available);
    drop(state);
    if let Some(watcher) = watcher.and_then(Watcher::notify) {
        watcher.wake();
    }
}

/// A queue, whatever its messages are. It never reads or drops one, so any thread may use it.
pub(crate) trait AnyQueue {
    fn is_rendezvous(&self) -> bool;

    /// When time alone will make it ready.
    fn due(&self) -> Option<Instant>;

    /// `None` unless `side` is ready. It then gives a reservation, if asked to `reserve` and the
    /// operation is not ready only to fail.
    fn select(&self, side: Side, reserve: bool) -> Option<Option<Ticket>>;

    /// Gives up a reservation.
    fn release(&self, side: Side, ticket: Ticket);

    /// Leaves `waiter` to be notified, unless there is no need to wait.
    fn enlist(&self, side: Side, waiter: &Arc<Waiter>, intent: Intent) -> Option<Entry>;

    fn delist(&self, side: Side, entry: Entry);

    /// Has every call return `error` from now on. The caller wakes those that waited.
    #[must_use]
    fn fail(&self, error: &Error) -> Woken;
}

impl<T, G> AnyQueue for Queue<T, G> {
    #[inline]
    fn is_rendezvous(&self) -> bool {
        self.capacity == Some(0)
    }

    fn due(&self) -> Option<Instant> {
        let queue = (self.head.status().0 & Status::TIMED != 0).then(|| self.lock(Side::Recv))?;
        if let Unbuffered::Timer(timer) = queue.unbuffered.as_deref()? { timer.due } else { None }
    }

    fn select(&self, side: Side, reserve: bool) -> Option<Option<Ticket>> {
        if reserve {
            let mut state = self.guard(side);
            // This publishes nothing, so the line that the peer polls is written once for the whole
            // operation. A call that the old status misleads takes the lock, and that mends it.
            if state.buffer.available(side) > state.buffer.floors[side as usize] {
                return Some(state.buffer.reserve(side));
            }
        }
        let mut queue = self.lock(side);
        if queue.is_ended(side) {
            Some(None)
        } else if reserve {
            queue.reserve(side).map(Some)
        } else {
            (queue.available(side) > 0).then_some(None)
        }
    }

    fn release(&self, side: Side, ticket: Ticket) {
        // Only an offer whose future has been dropped can be left, and this may not be its thread.
        std::mem::forget(self.lock(side).release(side, ticket, None));
    }

    fn enlist(&self, side: Side, waiter: &Arc<Waiter>, intent: Intent) -> Option<Entry> {
        self.lock(side).enlist(side, waiter, intent)
    }

    #[inline]
    fn delist(&self, side: Side, entry: Entry) {
        match entry {
            Entry::Watcher(ticket) => {
                let mut state = self.guard(side);
                let _left = state.waiters[side as usize].leave(ticket);
                match state.waiters[side as usize].waiting.len() {
                    0 => drop(state),
                    _ => unlock_and_wake(state, side),
                }
            }
            Entry::Party(ticket) => {
                let mut queue = self.lock(side);
                queue.rendezvous().expect("only a rendezvous has parties").leave(side, ticket);
            }
            Entry::Meeting => {}
        }
    }

    fn fail(&self, error: &Error) -> Woken {
        let mut queue = self.lock(Side::Recv);
        queue.failure.get_or_insert_with(|| error.clone());
        queue.rendezvous().into_iter().for_each(Rendezvous::adjourn);
        let mut woken = Woken::new();
        queue.settle(&mut woken);
        woken
    }
}
