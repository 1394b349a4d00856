//! Go's rules for a `Mutex` and an `RWMutex`, on one word: a count of readers and two flags.
//!
//! A lock has no owner, so any thread may unlock it. A writer takes it in two steps. The first
//! shuts out other writers and new readers, and the second waits for the readers that are left.

use super::StepKind;

const CLAIMED: u32 = 1;
const HELD: u32 = 2;
const READER: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockOp {
    Lock,
    /// The second step of `Lock`.
    Drain,
    Unlock,
    ReadLock,
    ReadUnlock,
}

impl LockOp {
    pub fn waits(self, word: u32) -> bool {
        match self {
            LockOp::Lock | LockOp::ReadLock => word & CLAIMED != 0,
            LockOp::Drain => word >= READER,
            LockOp::Unlock | LockOp::ReadUnlock => false,
        }
    }

    pub fn is_unsafe(self, word: u32) -> bool {
        match self {
            LockOp::Unlock => word & HELD == 0,
            LockOp::ReadUnlock => word < READER,
            _ => false,
        }
    }

    /// The word afterwards. An unsafe operation changes nothing.
    pub fn apply(self, word: u32) -> u32 {
        match self {
            _ if self.is_unsafe(word) => word,
            LockOp::Lock => word | CLAIMED,
            LockOp::Drain => word | HELD,
            LockOp::Unlock => word & !(CLAIMED | HELD),
            LockOp::ReadLock => word.saturating_add(READER),
            LockOp::ReadUnlock => word - READER,
        }
    }

    pub fn step_kind(self) -> StepKind {
        match self {
            LockOp::Unlock | LockOp::ReadUnlock => StepKind::Unlock,
            _ => StepKind::Lock,
        }
    }
}
