//! The limits of every search over timed effects. Reaching one is never a verdict.

use std::fmt;

/// What ran out, and how much of it there was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limit(pub usize, pub &'static str);

pub(crate) type Limited<T> = Result<T, Limit>;

impl Limit {
    pub const SIGNALS: Limit = Limit(1024, "signals");
    pub const CLOCKS: Limit = Limit(1024, "clocks and parameters");
    pub const CASES: Limit = Limit(1024, "cases in a constraint");
    pub const STATES: Limit = Limit(10_000, "simultaneous states");
    pub const CONSTRAINTS: Limit = Limit(4096, "simultaneous constraints");
    pub const GOALS: Limit = Limit(250_000, "goals");
    pub const NODES: Limit = Limit(2_000_000, "stored terms and signal conditions");
    pub const WORK: Limit = Limit(30_000_000, "reasoning steps");

    pub fn check(self, count: usize) -> Limited<()> {
        if count > self.0 { Err(self) } else { Ok(()) }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the limit of {} {}", self.0, self.1)
    }
}
