//! Checks that run before a program does. They need the `analysis` feature.

pub mod hiphop;
pub mod lint;
pub mod migo;
