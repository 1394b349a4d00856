//! All that a fast path, a select or a spinning thread needs to know of one side of a queue.

use crate::primitive::atomic::{AtomicU64, Ordering};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Side {
    Send,
    Recv,
}

impl Side {
    #[inline]
    pub fn other(self) -> Side {
        if self == Side::Send { Side::Recv } else { Side::Send }
    }
}

/// One word, which anyone may read and only the holder of the queue's lock writes.
///
/// Its low bits count *units*: the room that senders may take, or the messages that receivers may.
/// What has been reserved is not among them. Three flags follow, and then a count of changes.
pub(crate) struct Status(AtomicU64);

impl Status {
    pub const MOST_UNITS: u64 = Status::ENDED - 1;
    /// Every call of this side fails.
    pub const ENDED: u64 = 1 << 44;
    /// A call may return even without a unit, so it must take the lock and look.
    pub const LOOK: u64 = 1 << 45;
    /// Whoever adds a unit must see to the waiters.
    pub const AWAITED: u64 = 1 << 46;
    const FLAGS: u64 = Status::ENDED | Status::LOOK | Status::AWAITED;
    const CHANGE: u64 = 1 << 47;

    #[inline]
    pub fn new(units: usize, flags: u64) -> Status {
        Status(AtomicU64::new((units as u64).min(Status::MOST_UNITS) | flags))
    }

    #[inline(always)]
    fn get(&self) -> u64 {
        self.0.load(Ordering::Acquire)
    }

    #[inline]
    pub fn units(&self) -> usize {
        (self.get() & Status::MOST_UNITS) as usize
    }

    /// Whether there is a unit, counting those that are `held`, and the side has not ended. The shift
    /// makes that one test of a sign.
    #[inline(always)]
    pub fn is_open(&self, held: usize) -> bool {
        ((self.get() + held as u64) << Status::ENDED.leading_zeros()) as i64 > 0
    }

    /// False if a call could only wait.
    #[inline(always)]
    pub fn may_be_ready(&self) -> bool {
        self.get() << Status::LOOK.leading_zeros() != 0
    }

    /// It differs after anything that may have made the side ready.
    #[inline]
    pub fn changes(&self) -> u64 {
        self.get() / Status::CHANGE
    }

    #[inline(always)]
    pub fn take(&self, units: usize) {
        self.0.store(self.get() - units as u64, Ordering::Release);
    }

    /// As [`Status::take`], and notes whether anyone still waits.
    #[inline]
    pub fn take_awaited(&self, units: usize, is_awaited: bool) {
        let rest = (self.get() - units as u64) & !Status::AWAITED;
        self.0.store(if is_awaited { rest | Status::AWAITED } else { rest }, Ordering::Release);
    }

    /// Whether every call of this side fails.
    pub fn has_ended(&self) -> bool {
        self.get() & Status::ENDED != 0
    }

    /// Adds units, and says whether they are [awaited](Status::AWAITED).
    #[inline(always)]
    pub fn give(&self, units: usize) -> bool {
        let new = self.get().wrapping_add(units as u64 + Status::CHANGE);
        self.0.store(new, Ordering::Release);
        new & Status::AWAITED != 0
    }

    #[inline]
    pub fn set_flags(&self, flags: u64) {
        let old = self.get();
        if old & Status::FLAGS != flags {
            let new = (old & !Status::FLAGS | flags).wrapping_add(Status::CHANGE);
            self.0.store(new, Ordering::Release);
        }
    }

    /// For a status with no units, which no select looks at.
    #[inline(always)]
    pub fn reset(&self, flags: u64) {
        self.0.store(flags, Ordering::Release);
    }

    #[inline]
    pub fn add_flags(&self, flags: u64) {
        self.set_flags(self.get() & Status::FLAGS | flags);
    }
}
