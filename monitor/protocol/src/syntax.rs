//! A protocol file as written, with its variables resolved to slots.

use super::expr::{Binder, BinderId, Expr};
use crate::source::{Source, Span};

#[derive(Default)]
pub struct File {
    pub source: Source,
    pub definitions: Vec<Definition>,
    /// Every call of a predicate in a guard.
    pub predicates: Vec<(String, Span)>,
    /// Every name that a pattern binds for later guards.
    pub binders: Vec<Binder>,
    /// The arguments that spell such a name, and are labels or roles all the same.
    pub shadowed: Vec<(String, Span)>,
}

pub struct Definition {
    pub name: String,
    pub span: Span,
    pub causal: bool,
    pub params: Vec<String>,
    pub body: Block,
}

impl File {
    /// The statements of all its protocols.
    pub fn statements(&self) -> impl Iterator<Item = &Statement> {
        self.definitions.iter().flat_map(Definition::statements)
    }
}

impl Definition {
    /// Its statements at every depth, in the order of the file.
    pub fn statements(&self) -> impl Iterator<Item = &Statement> {
        let mut pending: Vec<&Statement> = self.body.iter().rev().collect();
        std::iter::from_fn(move || {
            let statement = pending.pop()?;
            pending.extend(statement.blocks().into_iter().flatten().rev());
            Some(statement)
        })
    }
}

pub type Block = Vec<Statement>;

/// An expression, and where to point if it has no value.
pub struct Located {
    pub expr: Expr,
    pub span: Span,
}

pub struct Statement {
    pub form: Form,
    pub span: Span,
}

impl Statement {
    /// The blocks directly inside it.
    pub fn blocks(&self) -> Vec<&Block> {
        match &self.form {
            Form::Message { .. } | Form::Close { .. } | Form::Call { .. } => Vec::new(),
            Form::Blocks(_, blocks) => blocks.iter().collect(),
            Form::Range { body, .. } | Form::Each { body, .. } => vec![body],
            Form::Repeat(body) | Form::Loop(body) => vec![body],
            Form::If { then, otherwise, .. } => vec![then, otherwise],
        }
    }
}

pub enum Form {
    Message {
        passing: Passing,
        from: Located,
        to: Located,
        labels: Vec<Located>,
        /// All that the pattern and the guard ask of the value, joined by `&&`.
        guard: Option<Expr>,
        /// The pattern's names, and the part of the message for which each stands.
        binds: Vec<(BinderId, Expr)>,
    },
    Close {
        from: Located,
        to: Located,
    },
    Blocks(Combine, Vec<Block>),
    /// The index is the next slot of the environment.
    Range {
        combine: Combine,
        low: Located,
        high: Located,
        body: Block,
    },
    /// A name takes the next slot, but is read as an [`Expr::Key`].
    Each {
        name: Option<String>,
        body: Block,
    },
    Repeat(Block),
    Loop(Block),
    If {
        condition: Located,
        then: Block,
        otherwise: Block,
    },
    Call {
        definition: usize,
        args: Vec<Located>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    Buffered,
    Rendezvous,
    Stream,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Combine {
    Sequence,
    Choice,
    Par,
}
