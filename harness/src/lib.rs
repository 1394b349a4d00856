//! The `protoll` command: measure, check, compare and plot.
//!
//! This library serves the binary and its benchmarks, and has no stable interface: any release
//! may change it. To put a monitor in a program, use the `protoll-monitor` crate.

mod chart;
mod commands;
mod io;
#[doc(hidden)]
pub mod machine;
#[cfg(doctest)]
mod manual;
mod peer;
mod regression;
mod report;
#[doc(hidden)]
pub mod stats;
#[doc(hidden)]
pub mod study;
mod text;

#[doc(hidden)]
pub use commands::main;
