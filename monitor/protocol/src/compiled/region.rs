//! A lock and the state that it guards.

use super::edge::{AWAY, COUNTERS, StateId};
use crate::primitive::SpinLock;
use crate::primitive::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, Ordering};
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;

/// All that an action writes is in its first cache line, most of which it lends to a queue. A
/// worker's reply then lies beside the state of its exchange, and checking moves no line of its own.
#[derive(Default)]
#[repr(C, align(128))]
pub struct Region {
    pub room: Room,
    pub lock: SpinLock,
    /// The low byte of the number of actions judged under this lock. `judged` catches up at every 128th.
    lately_judged: AtomicU8,
    state: AtomicU32,
    judged: AtomicU64,
    /// Sends less receives, for the lanes that are counted here.
    pub(super) in_flight: [AtomicU64; COUNTERS],
    /// The sends and the receives that [hoppers](super::Hopper) have taken, which count nowhere else.
    pub(super) hops: [AtomicU64; 2],
    has_lent: AtomicBool,
}

/// What a queue writes for each message. It asks for no alignment, to leave the rest of the line free.
#[repr(C)]
pub struct Room(UnsafeCell<MaybeUninit<[u8; Room::SIZE]>>);

impl Room {
    /// Loom's atomics are larger.
    pub const SIZE: usize = if cfg!(protoll_loom) { 256 } else { 58 };

    #[inline(always)]
    pub fn get(&self) -> *mut u8 {
        self.0.get().cast()
    }
}

impl Default for Room {
    fn default() -> Room {
        Room(MaybeUninit::uninit().into())
    }
}

// SAFETY: it gives out only a pointer.
unsafe impl Sync for Room {}

impl Region {
    /// True for only the first caller, who may then use its `room`.
    pub fn lend(&self) -> bool {
        !self.has_lent.swap(true, Ordering::Relaxed)
    }

    #[inline(always)]
    pub(super) fn state(&self) -> StateId {
        self.state.load(Ordering::Acquire)
    }

    #[inline]
    pub(super) fn set(&self, state: StateId) {
        self.state.store(state, Ordering::Release);
    }

    /// Has `state` be in `to` and no longer here. In this order it is never in two places, and this
    /// store cannot come after the next time that a state is here.
    #[inline(always)]
    pub(super) fn hand(&self, state: StateId, to: &Region) {
        self.set(AWAY);
        to.set(state);
    }

    /// Moves on, and counts the action. The caller holds the lock.
    #[inline(always)]
    pub(super) fn advance(&self, state: StateId) {
        self.set(state);
        self.count();
    }

    /// Runs `work` under the lock, which a panic frees too.
    #[inline(always)]
    pub fn locked<T>(&self, work: impl FnOnce() -> T) -> T {
        let _held = self.lock.hold();
        work()
    }

    /// Counts an action. The caller holds the lock.
    #[inline(always)]
    pub(crate) fn count(&self) {
        let lately = self.lately_judged.load(Ordering::Relaxed).wrapping_add(1);
        self.lately_judged.store(lately, Ordering::Relaxed);
        if lately.is_multiple_of(128) {
            std::hint::cold_path();
            self.judged.store(self.judged.load(Ordering::Relaxed) + 128, Ordering::Release);
        }
    }

    /// It needs no lock, since the low byte can be a carry ahead of the rest and still tell the count.
    pub(super) fn judged(&self) -> u64 {
        let carried = self.judged.load(Ordering::Acquire);
        let hops: u64 = self.hops.iter().map(|hops| hops.load(Ordering::Relaxed)).sum();
        hops + carried
            + u64::from(self.lately_judged.load(Ordering::Relaxed).wrapping_sub(carried as u8))
    }
}

/// Only the holder of a lock writes `count`, so this needs no locked instruction.
#[inline(always)]
pub(super) fn add(count: &AtomicU64, change: i64) {
    count.store(count.load(Ordering::Relaxed).wrapping_add_signed(change), Ordering::Relaxed);
}
