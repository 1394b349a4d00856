//! Finds lock deadlocks: those that happened, and those that another schedule of the same
//! acquisitions could reach.
//!
//! The checker keeps a graph with an edge from each lock that a thread holds to each that it
//! requests, and reports a cycle whose edges could all be waiting at once (after Havelund's
//! GoodLock, with the thread, gate and segment labels of Bensalem and Havelund).
//!
//! ```
//! use protoll_monitor::property::lock_order::{Deadlock, LockOrderMonitor};
//! use protoll_monitor::trace::{Event, Op};
//! use protoll_monitor::Checker;
//!
//! let (shared, is_try) = (false, false);
//! let mut locks = LockOrderMonitor::new();
//! for (by, lock) in [("p", "a"), ("q", "b")] {
//!     let _ = locks.step(&Event::new(Op::acquire(by, lock, shared, is_try)));
//! }
//! for (by, lock) in [("p", "b"), ("q", "a")] {
//!     let _ = locks.step(&Event::new(Op::request(by, lock, shared, is_try)));
//! }
//! assert_eq!(locks.deadlock(), Some(Deadlock::Actual));
//! ```

mod claim;
mod clock;
mod forget;
mod graph;
mod judge;
mod monitor;
mod report;
mod search;
#[cfg(test)]
mod tests;
mod thread;
mod threads;
mod waiting;

pub use monitor::LockOrderMonitor;
pub use report::{Deadlock, Wait, WaitKind};
