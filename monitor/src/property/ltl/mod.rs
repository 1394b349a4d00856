//! ltl
