//! The messages of a queue, oldest first.
//!
//! A small message that finds the queue empty lies at its [front](super::Front), in the cache line
//! of its status. So a channel that never holds two moves one line for each, and allocates nothing.

use super::{Front, Locked, Side, trim};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

impl<T> Locked<'_, T> {
    const FITS: bool = size_of::<T>() <= Front::SIZE && align_of::<T>() <= Front::ALIGN;

    #[inline(always)]
    fn has_first(&self) -> bool {
        Self::FITS && self.queue.front.has_first.get()
    }

    #[inline(always)]
    fn first(&self) -> *mut T {
        self.queue.front.first.get().cast()
    }

    #[inline]
    pub fn len(&self) -> usize {
        usize::from(self.has_first()) + self.rest.len()
    }

    #[inline]
    pub fn oldest(&self) -> &T {
        // SAFETY: `has_first` says that a `T` is there.
        if self.has_first() { unsafe { &*self.first() } } else { &self.rest[0] }
    }

    /// Adds a message, and leaves the status as it is.
    #[inline(always)]
    pub fn push_back(&mut self, message: T) {
        let front = &self.queue.front;
        if Self::FITS && !front.has_first.get() && !front.has_rest.get() {
            // SAFETY: a `T` fits, and none is there.
            unsafe { self.first().write(message) };
            front.has_first.set(true);
        } else {
            self.rest.push_back(message);
            front.has_rest.set(true);
        }
    }

    pub fn push_front(&mut self, message: T) {
        if self.has_first() {
            self.spill();
        }
        self.rest.push_front(message);
        self.queue.front.has_rest.set(true);
    }

    /// Takes the oldest message, of which there is one, and leaves the status as it is.
    #[inline(always)]
    pub fn pop_front(&mut self) -> T {
        if self.has_first() {
            self.queue.front.has_first.set(false);
            // SAFETY: a `T` was there, and `has_first` no longer says so.
            return unsafe { self.first().read() };
        }
        if self.rest.len() == 1 {
            self.queue.front.has_rest.set(false);
            trim(&mut self.rest);
        }
        self.rest.pop_front().expect("the queue has a message")
    }

    #[inline(never)]
    fn spill(&mut self) {
        let first = self.pop_front();
        self.rest.push_front(first);
    }

    /// Takes every message, to drop once the lock is free.
    pub fn drain(&mut self) -> impl Sized + use<T> {
        if self.has_first() {
            self.spill();
        }
        self.queue.front.has_rest.set(false);
        self.status(Side::Recv).take(self.status(Side::Recv).units());
        (Unread(std::mem::take(&mut self.rest)), self.tags.as_mut().map(std::mem::take))
    }
}

struct Unread<T>(VecDeque<T>);

/// Every message is dropped, and then the first panic goes on: a second one would abort. Each is
/// dropped where it lies, since it may be too large for the stack.
impl<T> Drop for Unread<T> {
    fn drop(&mut self) {
        let mut dropped = Ok(());
        while !self.0.is_empty() {
            dropped = dropped.and(catch_unwind(AssertUnwindSafe(|| _ = self.0.drain(..1))));
        }
        if let (Err(panic), false) = (dropped, std::thread::panicking()) {
            resume_unwind(panic);
        }
    }
}
