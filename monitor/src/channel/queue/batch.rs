//! The messages of a long queue, lent to its receivers under a lock of their own.
//!
//! Where judging an action takes longer than moving its message, one lock makes a sender and a
//! receiver take turns. With a batch, the receiver takes the queue's lock once for many messages.
//!
//! Invariants: the batch's lock is taken before the queue's. While a batch is out, its messages
//! keep their room in the buffer, both sides stay published as ready, and nobody waits. Only a
//! plain send may then use the queue as it is, and anything else takes the batch back first.

use super::buffered::Buffered;
use super::fifo::Fifo;
use super::flavor::{Flavor, Side};
use super::state::State;

/// Whether a queue with so many messages, and so much room left for its senders, is worth lending.
#[inline(always)]
pub(super) fn is_worth_lending(len: usize, room: usize) -> bool {
    len.min(room) >= if cfg!(protoll_loom) { 2 } else { 8 }
}

pub(crate) struct Batch<T> {
    pub messages: Fifo<T>,
    /// How many it began with, or 0 if it is not out.
    pub(super) lent: usize,
}

impl<T> Batch<T> {
    pub(super) fn new() -> Self {
        Batch { messages: Fifo::new(), lent: 0 }
    }

    /// Ends the last loan, and begins another if the queue is open and nobody waits at it.
    pub(super) fn refill<G>(&mut self, state: &mut State<T, G>) {
        self.give_back(&mut state.buffer);
        if is_worth_lending(state.buffer.len(), state.buffer.available(Side::Send))
            && state.calm_sides().is_some()
        {
            self.lent = state.buffer.lend(&mut self.messages);
        }
    }

    /// Puts what is left back at the front of `buffer`.
    pub(super) fn give_back<G>(&mut self, buffer: &mut Buffered<T, G>) {
        if self.lent > 0 {
            buffer.take_back(std::mem::take(&mut self.lent), &mut self.messages);
        }
    }
}
