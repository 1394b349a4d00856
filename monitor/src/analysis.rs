//! Checks that run before a program does. They need the `analysis` feature.
//!
//! Each gives a `Report` with a `verdict` and a `summary()`, which displays and serialises as the
//! `protoll` command prints it. Each `Fault` in one has a `kind`, a `message`, a `line` and a `column`.

#[doc(inline)]
pub use {
    protoll_timed::hiphop,
    protoll_verify::{coverage, lint, migo},
};
