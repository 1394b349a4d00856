//! Timed effects: their algebra, their monitor, and the verifier of synchronous programs. Depend on
//! `protoll-monitor`, not on this crate.

mod effect;
#[cfg(feature = "hiphop")]
pub mod hiphop;
pub mod timed;

use protoll_core::{Checker, Verdict, interner, primitive, source, trace};
