//! Checks that search the states of a protocol, a MiGo type or a Go program. Depend on
//! `protoll-monitor`, which shows them under `analysis`, and not on this crate.

// Some of what MiGo and Go share serves only Go.
#![cfg_attr(not(feature = "go"), allow(dead_code))]

pub mod coverage;
#[cfg(feature = "go")]
pub mod go;
pub mod lint;
pub mod migo;
mod search;
mod threads;

use protoll_core::{Checker, SourceError, Verdict, graph, interner, limit, source, trace};
use protoll_protocol::{
    self as protocol, Engine, Protocol, ProtocolMonitor, ProtocolMonitorBuilder,
};

/// The verdict of a search. Only one that was `proved` to cover every run can say that all is well.
fn verdict(has_faults: bool, proved: bool) -> Verdict {
    match (has_faults, proved) {
        (true, _) => Verdict::Violated,
        (false, true) => Verdict::Satisfied,
        (false, false) => Verdict::Unknown,
    }
}
