//! One thread's locking, while that thread follows it alone.
//!
//! A thread that repeats what it has done in this moment adds no edge, so it needs nobody else's state.

use super::thread::{ReadLocks, Scratch, Thread};
use crate::lending::Returns;
use crate::name::Name;
use crate::trace::Event;
use protoll_core::Share;

pub(super) struct Lent {
    pub name: Name,
    pub thread: Box<Thread>,
    /// How many events the share has taken.
    pub events: u64,
}

#[repr(align(128))]
pub(super) struct ThreadShare {
    pub lent: Lent,
    /// The monitor's count of events at the loan. A blocked request is numbered from there, since
    /// no thread counts the events of all.
    pub start: u64,
    pub read: ReadLocks,
    pub scratch: Scratch,
    pub returns: Returns<Lent>,
}

impl Share for ThreadShare {
    fn prepare(&mut self, event: &Event<'_>) -> bool {
        self.lent.thread.is_usual(&event.op, &self.read, &mut self.scratch)
    }

    fn commit(&mut self, event: &Event<'_>) {
        self.lent.events += 1;
        self.lent.thread.apply(event, self.start + self.lent.events, &mut self.scratch);
    }

    fn ignores_repeats(&self) -> bool {
        true
    }

    fn give_back(self: Box<Self>) {
        self.returns.leave(self.lent);
    }
}
