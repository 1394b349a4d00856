//! The limits of every search over timed effects. Reaching one is never a verdict.

pub(crate) use protoll_core::limit::Limit;

pub(crate) type Limited<T> = Result<T, Limit>;

pub const SIGNALS: Limit = Limit::new(1024, "signals");
pub const CLOCKS: Limit = Limit::new(1024, "clocks and parameters");
pub const CASES: Limit = Limit::new(1024, "cases in a constraint");
pub const CONSTRAINTS: Limit = Limit::new(4096, "simultaneous constraints");
pub const GOALS: Limit = Limit::new(250_000, "goals");
pub const NODES: Limit = Limit::new(2_000_000, "stored terms and signal conditions");
pub const WORK: Limit = Limit::new(30_000_000, "reasoning steps");
