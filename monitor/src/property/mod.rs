//! Monitors for properties that a protocol cannot state. Each is a function of the events so far.
//!
//! | Module | Checks |
//! |---|---|
//! | [`ltl`] | the order of propositions, messages and locks across the whole program |
//! | [`lock_order`] | deadlocks that the program's locking has, or could have on another run |
//! | [`hml`] | the data in one thread's messages |
//! | [`timed`] | signals and their deadlines |

mod backlog;
mod clauses;
pub mod hml;
mod lending;
mod limit;
pub mod lock_order;
pub mod ltl;
mod name;
pub mod timed;
