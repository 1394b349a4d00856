//! Monitors for properties that a protocol cannot state. Each is a function of the events so far.

pub mod hml;
pub mod lock_order;
pub mod ltl;
pub mod timed;
