//! Checks that run before a program does. They need the `analysis` feature.
//!
//! Each gives a `Report` with a `verdict` and a `summary()`, which displays and serialises as the
//! `protoll` command prints it. Each `Fault` in one has a `kind`, a `message`, a `line` and a `column`.

pub mod coverage;
pub mod hiphop;
pub mod lint;
pub mod migo;

use crate::protocol::syntax::{Block, Form, Statement};

/// `1 state`, `2 states`.
fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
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
