//! The `protoll` command, and its harness for benchmarks of your own.
//!
//! [`Bench`] measures your checker or your channels on the NAS kernels, or any variants of your own
//! workload, by the paired method of `protoll study`. To put a monitor in a program, use the
//! `protoll-monitor` crate.
//!
//! What this documentation shows keeps its name and meaning. The hidden modules serve the command,
//! and any release may change them.

mod bench;
mod canvas;
mod chart;
mod commands;
mod gate;
mod git;
mod group;
mod io;
mod locked;
#[doc(hidden)]
pub mod machine;
mod npb_block;
mod process;
mod regression;
mod report;
#[doc(hidden)]
pub mod stats;
#[doc(hidden)]
pub mod study;
mod text;

pub use bench::{Bench, Workload};
#[doc(hidden)]
pub use commands::main;
#[doc(inline)]
pub use protoll_kernels::{Link, Parcel};
pub use study::Case;
