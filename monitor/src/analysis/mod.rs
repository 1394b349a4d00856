//! Checks that run before a program does. They need the `analysis` feature.
//!
//! Each gives a `Report` with a `verdict` and a `summary()`, which displays and serialises as the
//! `protoll` command prints it. Each `Fault` in one has a `kind`, a `message`, a `line` and a `column`.

pub mod hiphop;
pub mod lint;
pub mod migo;

/// `1 state`, `2 states`.
fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
