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
use protoll_protocol::syntax::{Block, Form, Statement};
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

/// The blocks directly inside a protocol's statement.
fn blocks(statement: &Statement) -> Vec<&Block> {
    match &statement.form {
        Form::Message { .. } | Form::Close { .. } | Form::Call { .. } => Vec::new(),
        Form::Blocks(_, blocks) => blocks.iter().collect(),
        Form::Range { body, .. } | Form::Each { body, .. } => vec![body],
        Form::Repeat(body) | Form::Loop(body) => vec![body],
        Form::If { then, otherwise, .. } => vec![then, otherwise],
    }
}

/// The statements of `block` at every depth, in the order of the file.
fn statements(block: &Block) -> impl Iterator<Item = &Statement> {
    let mut pending: Vec<&Statement> = block.iter().rev().collect();
    std::iter::from_fn(move || {
        let statement = pending.pop()?;
        pending.extend(blocks(statement).into_iter().flatten().rev());
        Some(statement)
    })
}
