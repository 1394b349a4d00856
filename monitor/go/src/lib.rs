//! Verifies Go programs from their source.
