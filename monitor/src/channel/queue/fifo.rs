//! The messages of a queue, oldest first.
//!
//! A small message that finds the queue empty lies at its [front](Front), in the cache line
//! of its status. So a channel that never holds two moves one line for each, and allocates nothing.

use super::head::Front;
use super::{Locked, Side};

impl<T> Locked<'_, T> {
    pub const FITS: bool = size_of::<T>() <= Front::SIZE && align_of::<T>() <= Front::ALIGN;

    #[inline(always)]
    pub fn has_first(&self) -> bool {
        Self::FITS && self.line().front().has_first.get()
    }

    #[inline(always)]
    fn first(&self) -> *mut T {
        self.line().front().first.get().cast()
    }

    #[inline]
    pub fn len(&self) -> usize {
        usize::from(self.has_first()) + self.rest.len()
    }

    #[inline(always)]
    pub fn is_front_free(&self) -> bool {
        Self::FITS && !(self.line().front().has_first.get() | self.line().front().has_rest.get())
    }

    #[inline(always)]
    pub fn oldest(&self) -> Option<&T> {
        // SAFETY: `has_first` says that a `T` is there.
        if self.has_first() { Some(unsafe { &*self.first() }) } else { self.rest.get(0) }
    }

    /// Moves the message here from its `place`, and leaves the status as it is.
    #[inline(always)]
    pub fn push_back(&mut self, place: &mut Option<T>) {
        let (front, Some(message)) = (self.line().front(), place.as_ref()) else { return };
        let slot = if self.is_front_free() {
            front.has_first.set(true);
            self.first()
        } else {
            front.has_rest.set(true);
            // SAFETY: it is filled at once.
            unsafe { self.rest.add_back() }
        };
        // SAFETY: the slot is free, and the message is moved out as `take` would. That would split
        // the copy at its tag, and a load that spans two recent stores stalls.
        unsafe {
            slot.copy_from_nonoverlapping(message, 1);
            std::ptr::write(place, None);
        }
    }

    /// As [`Locked::push`] with nothing held.
    ///
    /// # Safety
    /// `place` is full, and the front is free.
    #[inline(always)]
    pub unsafe fn push_first(self, place: &mut Option<T>) {
        self.line().front().has_first.set(true);
        // SAFETY: the caller's promise, and as in `push_back`.
        unsafe {
            self.first().copy_from_nonoverlapping(place.as_ref().unwrap_unchecked(), 1);
            std::ptr::write(place, None);
        }
        self.unlock_after(Side::Send, 0);
    }

    /// As [`Locked::pop`] with nothing held.
    ///
    /// # Safety
    /// It [has a first](Locked::has_first).
    #[inline(always)]
    pub unsafe fn pop_first(self) -> T {
        self.line().front().has_first.set(false);
        // SAFETY: a `T` was there, and `has_first` no longer says so.
        let message = unsafe { self.first().read() };
        self.unlock_after(Side::Recv, 0);
        message
    }

    pub fn push_front(&mut self, message: T) {
        if self.has_first() {
            self.spill();
        }
        self.rest.push_front(message);
        self.line().front().has_rest.set(true);
    }

    /// Takes the oldest message, and leaves the status as it is.
    #[inline(always)]
    pub fn pop_front(&mut self) -> Option<T> {
        if self.has_first() {
            self.line().front().has_first.set(false);
            // SAFETY: a `T` was there, and `has_first` no longer says so.
            return Some(unsafe { self.first().read() });
        }
        let (front, rest) = (self.line().front(), &mut self.rest);
        front.has_rest.set(rest.len() > 1);
        rest.pop_front()
    }

    #[inline(never)]
    fn spill(&mut self) {
        self.pop_front().into_iter().for_each(|first| self.rest.push_front(first));
    }

    /// Takes every message, to drop once the lock is free.
    pub fn drain(&mut self) -> impl Sized + use<T> {
        if self.has_first() {
            self.spill();
        }
        self.line().front().has_rest.set(false);
        self.status(Side::Recv).take(self.status(Side::Recv).units());
        (std::mem::take(&mut self.rest), self.tags.as_mut().map(std::mem::take))
    }
}
