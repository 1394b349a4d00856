//! The checks that run before a program does: MiGo types, and the lint of protocols.
#![cfg(feature = "analysis")]

mod lint;
mod migo;
