//! The queue that holds messages, up to a capacity or without bound.

use super::flavor::{Flavor, Parcel, Side, Slot};
use super::waiter::Ticket;
use crate::Error;
use std::collections::VecDeque;

/// An empty deque with room for more bytes than this gives them back.
const KEPT: usize = 1 << 20;

/// The oldest item lies inline, so a queue of capacity 1 passes a small message and its status in
/// one cache line, and a queue that never holds two allocates nothing.
#[repr(C)]
pub(crate) struct Fifo<T> {
    len: usize,
    oldest: Option<T>,
    younger: VecDeque<T>,
}

impl<T> Fifo<T> {
    fn new() -> Self {
        Fifo { len: 0, oldest: None, younger: VecDeque::new() }
    }

    #[inline(always)]
    fn push(&mut self, item: T) {
        if self.len == 0 {
            std::mem::forget(self.oldest.replace(item));
        } else if self.younger.len() < self.younger.capacity() {
            self.younger.push_back(item);
        } else {
            self.grow(item);
        }
        self.len += 1;
    }

    /// Out of line, so that the usual `push_back` is seen to need no call.
    #[cold]
    fn grow(&mut self, item: T) {
        self.younger.push_back(item);
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        if self.len > 1 {
            self.len -= 1;
            return std::mem::replace(&mut self.oldest, self.younger.pop_front());
        }
        if self.younger.capacity() > KEPT / size_of::<T>().max(1) {
            self.younger.shrink_to_fit();
        }
        self.len = 0;
        self.oldest.take()
    }
}

#[repr(C)]
pub(crate) struct Buffered<T, G> {
    messages: Fifo<T>,
    /// Those of the youngest messages, from the first that has one. Most queues never hold a tag.
    tags: Fifo<Option<G>>,
    capacity: usize,
    /// The room and the messages that are reserved.
    reserved: [usize; 2],
}

impl<T, G> Buffered<T, G> {
    pub fn new(capacity: usize) -> Self {
        Buffered { messages: Fifo::new(), tags: Fifo::new(), capacity, reserved: [0; 2] }
    }

    #[inline(always)]
    pub fn push(&mut self, message: T, tag: Option<G>) {
        self.messages.push(message);
        if tag.is_some() || self.tags.len > 0 {
            self.tags.push(tag);
        }
    }

    #[inline(always)]
    pub fn oldest_tag(&self) -> Option<&G> {
        if self.tags.len == self.messages.len { self.tags.oldest.as_ref()?.as_ref() } else { None }
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<Parcel<T, G>> {
        let tag = if self.tags.len == self.messages.len { self.tags.pop()? } else { None };
        Some((self.messages.pop()?, tag))
    }

    /// Everything that it holds.
    pub fn drain(&mut self) -> (Fifo<T>, Fifo<Option<G>>) {
        let messages = std::mem::replace(&mut self.messages, Fifo::new());
        (messages, std::mem::replace(&mut self.tags, Fifo::new()))
    }
}

impl<T, G> Flavor<T, G> for Buffered<T, G> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.messages.len
    }

    #[inline(always)]
    fn available(&self, side: Side) -> usize {
        let held = if side == Side::Send { self.capacity - self.len() } else { self.len() };
        held - self.reserved[side as usize]
    }

    #[inline]
    fn reserve(&mut self, side: Side) -> Option<Ticket> {
        (self.available(side) > 0).then(|| {
            self.reserved[side as usize] += 1;
            0
        })
    }

    #[inline]
    fn release(&mut self, side: Side, _: Ticket, _: Option<&Error>) -> Option<Parcel<T, G>> {
        self.reserved[side as usize] -= 1;
        None
    }

    #[inline]
    fn put(&mut self, _: Ticket, (message, tag): Parcel<T, G>) {
        self.push(message, tag);
    }

    #[inline]
    fn peek(&self, _: Ticket) -> Slot<'_, T, G> {
        Slot::Message(self.messages.oldest.as_ref().expect("it is reserved"), self.oldest_tag())
    }

    #[inline]
    fn take(&mut self, _: Ticket) -> Parcel<T, G> {
        self.pop().expect("it is reserved")
    }
}
