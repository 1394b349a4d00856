//! A queue holds messages and wakes waiters. It knows nothing of protocols or sessions.
//!
//! One lock guards it, which it may share with whatever judges its operations. Letting go of that
//! lock publishes which sides are ready and notifies the waiters that could go ahead, so whatever
//! was done under it, no wake-up is lost.

mod buffered;
mod flavor;
mod rendezvous;
mod state;
mod timer;
mod waiter;

pub(super) use flavor::{Flavor, Side, Slot};
pub(super) use state::{Entry, Intent};
pub(super) use waiter::{Ticket, Waiter};

use crate::Error;
use crate::primitive::atomic::{AtomicU32, AtomicUsize, Ordering};
use crate::primitive::{Guard, Guarded, SharedLock, SpinLock};
use buffered::Buffered;
use rendezvous::Rendezvous;
use state::{Flavors, State};
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::{Duration, Instant};
use timer::Timer;
use waiter::Woken;

/// What a queue last published: a bit for each side that was ready, and a count of the changes to them.
#[derive(Clone, Copy)]
pub(super) struct Status(u32);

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

/// The fields that operations write come first, to share a cache line.
#[repr(C)]
pub(super) struct Queue<T, G> {
    own_lock: SpinLock,
    status: AtomicU32,
    len: AtomicUsize,
    state: Guarded<State<T, G>>,
    shared_lock: Option<SharedLock>,
    /// `None` if unbounded.
    pub capacity: Option<usize>,
}

impl<G> Queue<Instant, G> {
    pub fn timer(due: Option<Instant>, period: Option<Duration>) -> Self {
        Queue::of(Flavors::Timer(Timer::new(due, period)), Status::TIMED, Some(1), None)
    }
}

impl<T, G> Queue<T, G> {
    /// A rendezvous that `names_threads` can tell which two threads meet.
    #[inline]
    pub fn new(capacity: Option<usize>, lock: Option<SharedLock>, names_threads: bool) -> Self {
        let (flavor, status) = match capacity.unwrap_or(usize::MAX) {
            0 => (Flavors::Rendezvous(Box::new(Rendezvous::new(names_threads))), 0),
            room => (Flavors::Buffered(Buffered::new(room)), 1 << Side::Send as u32),
        };
        Queue::of(flavor, status, capacity, lock)
    }

    #[inline]
    fn of(
        flavor: Flavors<T, G>,
        status: u32,
        capacity: Option<usize>,
        shared_lock: Option<SharedLock>,
    ) -> Self {
        let (status, len) = (AtomicU32::new(status), AtomicUsize::new(0));
        let state = Guarded::new(State::new(flavor));
        Queue { own_lock: SpinLock::default(), status, len, state, shared_lock, capacity }
    }

    /// Locks on behalf of `side`.
    #[inline(always)]
    pub fn lock(&self, side: Side) -> Locked<'_, T, G> {
        let lock = self.shared_lock.as_ref().map_or(&self.own_lock, SharedLock::get);
        if !lock.try_lock() {
            self.contend(lock, side);
        }
        // SAFETY: the queue's one lock has just been taken.
        Locked { queue: self, state: ManuallyDrop::new(unsafe { self.state.enter(lock) }) }
    }

    /// Two cores that take turns at the lock pay for several cache misses in every operation. So
    /// the loser stays away for as long as the other side has work, and both then run in batches.
    #[cold]
    fn contend(&self, lock: &SpinLock, side: Side) {
        let len = self.len.load(Ordering::Relaxed);
        let work = if side == Side::Send { len } else { self.capacity.unwrap_or(usize::MAX) - len };
        if !cfg!(protoll_loom) {
            (0..(work / 2).min(128)).for_each(|_| std::hint::spin_loop());
        }
        lock.lock();
    }

    pub fn len(&self) -> usize {
        if self.status().0 & Status::TIMED != 0 {
            return self.lock(Side::Recv).len();
        }
        self.len.load(Ordering::Acquire).min(self.capacity.unwrap_or(usize::MAX))
    }

    /// Disconnects one group of `side`. With the last receivers go the unread messages, since one
    /// may hold a sender that someone waits on. `discarding` is called first if there are any.
    pub fn disconnect(&self, side: Side, discarding: impl FnOnce()) {
        let mut queue = self.lock(side);
        queue.connected[side as usize] -= 1;
        let is_deserted = queue.connected[Side::Recv as usize] == 0 && queue.len() > 0;
        let Some(buffer) = queue.buffer().filter(|_| is_deserted) else { return };
        let (unread, _tags) = buffer.drain();
        drop(queue);
        discarding();
        // If one message's drop panics the rest are leaked, since a second panic would abort.
        let mut unread = ManuallyDrop::new(unread);
        std::iter::from_fn(|| unread.pop()).for_each(drop);
        drop(ManuallyDrop::into_inner(unread));
    }
}

/// A queue's lock, held.
pub(super) struct Locked<'a, T, G> {
    queue: &'a Queue<T, G>,
    state: ManuallyDrop<Guard<'a, State<T, G>>>,
}

impl<T, G> Locked<'_, T, G> {
    /// Publishes the state, and unlocks.
    ///
    /// # Safety
    /// It is called once, and `self` is not used afterwards.
    #[inline(always)]
    unsafe fn unlock(&mut self) {
        let ready = |side| u32::from(self.state.is_ready(side)) << side as u32;
        let sides = ready(Side::Send) | ready(Side::Recv);
        let Queue { status, len, .. } = self.queue;
        len.store(self.state.len(), Ordering::Release);
        let old = status.load(Ordering::Relaxed);
        if old & Status::SIDES != sides {
            let new = (old & !Status::SIDES).wrapping_add(Status::CHANGE) | sides;
            status.store(new, Ordering::Release);
        }
        // SAFETY: the caller's promise.
        unsafe { ManuallyDrop::drop(&mut self.state) };
    }

    #[inline(never)]
    fn unlock_and_wake(mut this: ManuallyDrop<Self>) {
        let mut woken = Woken::new();
        this.state.notify(&mut woken);
        // SAFETY: `this` is never dropped.
        unsafe { this.unlock() };
        woken.iter().for_each(|waiter| waiter.wake());
    }
}

impl<T, G> Drop for Locked<'_, T, G> {
    #[inline(always)]
    fn drop(&mut self) {
        let State { flavor, waiters: [senders, receivers], .. } = &**self.state;
        // SAFETY: either way this is the last use of `self`. The copy keeps it in registers.
        unsafe {
            if matches!(flavor, Flavors::Buffered(_)) && senders.is_empty() && receivers.is_empty()
            {
                self.unlock();
            } else {
                Locked::unlock_and_wake(ManuallyDrop::new(std::ptr::read(self)));
            }
        }
    }
}

impl<T, G> Deref for Locked<'_, T, G> {
    type Target = State<T, G>;

    #[inline(always)]
    fn deref(&self) -> &State<T, G> {
        &self.state
    }
}

impl<T, G> DerefMut for Locked<'_, T, G> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut State<T, G> {
        &mut self.state
    }
}

/// A queue, whatever its messages are. It never reads or drops one, so any thread may use it.
pub(super) trait AnyQueue {
    fn status(&self) -> Status;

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

    /// Has every call return `error` from now on.
    fn fail(&self, error: &Error);
}

impl<T, G> AnyQueue for Queue<T, G> {
    #[inline(always)]
    fn status(&self) -> Status {
        Status(self.status.load(Ordering::Acquire))
    }

    #[inline]
    fn is_rendezvous(&self) -> bool {
        self.capacity == Some(0)
    }

    fn due(&self) -> Option<Instant> {
        let queue = (self.status().0 & Status::TIMED != 0).then(|| self.lock(Side::Recv))?;
        if let Flavors::Timer(timer) = &queue.flavor { timer.due } else { None }
    }

    fn select(&self, side: Side, reserve: bool) -> Option<Option<Ticket>> {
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

    fn delist(&self, side: Side, entry: Entry) {
        self.lock(side).delist(side, entry);
    }

    fn fail(&self, error: &Error) {
        self.lock(Side::Recv).failure.get_or_insert_with(|| error.clone());
    }
}
