//! The messages of a queue, oldest first.

use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// A list that empties keeps room for so many bytes, and gives the rest back.
const KEPT: usize = 64 << 10;

type Inline = MaybeUninit<[u64; 4]>;

/// A small message that finds the list empty lies inline, in the cache line of the queue's status.
/// So a channel that never holds two moves one line for each message, and allocates nothing.
#[repr(C)]
pub(super) struct Fifo<T> {
    /// Whether `first` holds a `T`, which is then the oldest.
    has_first: bool,
    /// Whether `rest` has any, so that the other line need not be read.
    has_rest: bool,
    first: Inline,
    rest: VecDeque<T>,
}

impl<T> Fifo<T> {
    const FITS: bool =
        size_of::<T>() <= size_of::<Inline>() && align_of::<T>() <= align_of::<Inline>();

    pub fn new() -> Self {
        Fifo { has_first: false, has_rest: false, first: Inline::uninit(), rest: VecDeque::new() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        usize::from(self.has_first) + self.rest.len()
    }

    #[inline]
    pub fn oldest(&self) -> &T {
        if Self::FITS && self.has_first {
            // SAFETY: `has_first` says that it holds a `T`.
            return unsafe { &*self.first.as_ptr().cast() };
        }
        &self.rest[0]
    }

    #[inline(always)]
    pub fn push(&mut self, message: T) {
        if Self::FITS && !self.has_first && !self.has_rest {
            // SAFETY: a `T` fits, and none is there.
            unsafe { self.first.as_mut_ptr().cast::<T>().write(message) };
            self.has_first = true;
        } else {
            self.rest.push_back(message);
            self.has_rest = true;
        }
    }

    pub fn push_front(&mut self, message: T) {
        if self.has_first {
            let second = self.pop();
            self.rest.push_front(second);
        }
        self.rest.push_front(message);
        self.has_rest = true;
    }

    /// Takes the oldest message of a list that has one.
    #[inline(always)]
    pub fn pop(&mut self) -> T {
        if Self::FITS && self.has_first {
            self.has_first = false;
            // SAFETY: it held a `T`, and no longer says so.
            return unsafe { self.first.as_ptr().cast::<T>().read() };
        }
        if self.rest.len() == 1 {
            self.has_rest = false;
            trim(&mut self.rest);
        }
        self.rest.pop_front().expect("the list has a message")
    }
}

/// Gives back the memory of a burst.
#[inline]
pub(super) fn trim<T>(list: &mut VecDeque<T>) {
    let kept = (KEPT / size_of::<T>().max(1)).max(1);
    if list.capacity() > kept {
        list.shrink_to(kept);
    }
}

/// Every message is dropped, and then the first panic goes on: a second one would abort. Each is
/// dropped where it lies, since it may be too large for the stack.
impl<T> Drop for Fifo<T> {
    fn drop(&mut self) {
        let mut dropped = Ok(());
        if self.has_first {
            // SAFETY: `has_first` says that it holds a `T`.
            let first = || unsafe { self.first.as_mut_ptr().cast::<T>().drop_in_place() };
            dropped = catch_unwind(AssertUnwindSafe(first));
        }
        while !self.rest.is_empty() {
            dropped = dropped.and(catch_unwind(AssertUnwindSafe(|| _ = self.rest.drain(..1))));
        }
        if let (Err(panic), false) = (dropped, std::thread::panicking()) {
            resume_unwind(panic);
        }
    }
}
