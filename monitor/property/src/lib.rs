//! The monitors that `protoll-monitor` shows under `property`. Depend on that crate, not on this one.

mod backlog;
mod clauses;
pub mod hml;
mod lending;
mod limit;
pub mod lock_order;
pub mod ltl;
mod name;

use protoll_core::{Checker, Needs, SourceError, Verdict, interner, source, trace};
