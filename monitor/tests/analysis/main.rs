//! The checks that run before a program does: MiGo types, and the lint and coverage of protocols.
#![cfg(feature = "analysis")]

mod coverage;
mod lint;
mod migo;
