//! A module with its names resolved.
//!
//! Statements are numbered children first, so those inside one form a range that ends at it.

use crate::effect::guard::Signal;
use crate::effect::linear::Region;
use crate::effect::term::{Store, Term};
use crate::source::Span;

/// The low bits of a [`Signal`] number its copies, which stand for what one callee emits or for one
/// incarnation of a local signal. Copies are tested next to their original, which keeps guards small.
pub(super) const COPY_BITS: u32 = 16;

pub(super) fn is_copy(signal: Signal) -> bool {
    signal.trailing_zeros() < COPY_BITS
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SignalKind {
    Input,
    Output,
    Local,
    /// A local signal that no clause can name: a callee's, or one that shadows another.
    Hidden,
    /// An input that no clause can name, by which one `abort count` cuts its body short.
    Timeout,
}

impl SignalKind {
    /// Whether the module has no say in it.
    pub fn is_free(self) -> bool {
        matches!(self, SignalKind::Input | SignalKind::Timeout)
    }

    pub fn is_hidden(self) -> bool {
        matches!(self, SignalKind::Hidden | SignalKind::Timeout)
    }
}

#[derive(Debug)]
pub(super) enum Code {
    Emit(Signal),
    Yield,
    Await(Signal),
    Block {
        locals: Vec<Signal>,
        body: Vec<usize>,
    },
    Present(Signal, usize, usize),
    Fork(Vec<usize>),
    Loop(usize),
    /// `first` is the first statement inside.
    Count {
        choice: u32,
        clock: u32,
        first: usize,
        body: usize,
    },
    Abort(Signal, usize),
    Suspend(Signal, usize),
    Trap(usize),
    Exit(u32),
    /// The point at which a call's `requires` is due.
    Enter(usize),
    /// A callee, as its `ensures` clauses describe it.
    Call(Callee),
}

#[derive(Debug)]
pub(super) struct Callee {
    pub ensures: Vec<Term>,
    /// Each `out` argument, and the copy that stands for it in `ensures`.
    pub outputs: Vec<(Signal, Signal)>,
    /// The highest copy in `ensures`.
    pub copies: u32,
    pub ending: Ending,
}

/// What a module's runs can come to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ending {
    pub may_end: bool,
    pub may_loop: bool,
}

/// One `run` statement.
#[derive(Debug)]
pub(super) struct Site {
    pub span: Span,
    pub module: usize,
    pub requires: Term,
    /// The constraint of `requires` alone, if the caller's own does not imply it.
    pub doubtful: Option<Term>,
    pub outputs: Vec<Signal>,
}

#[derive(Debug, Default)]
pub(super) struct Unit {
    pub store: Store,
    pub code: Vec<(Code, Span)>,
    pub sites: Vec<Site>,
    pub signals: Vec<(String, SignalKind)>,
    pub parameters: Vec<String>,
    /// What the module's `requires` says of its parameters.
    pub assumptions: Vec<Region>,
    pub ensures: Vec<Term>,
    /// What a reader of the result should know.
    pub notes: Vec<String>,
}

impl Unit {
    pub fn signal(&self, signal: Signal) -> &(String, SignalKind) {
        &self.signals[(signal >> COPY_BITS) as usize]
    }

    /// A hidden signal is told apart from others of its name by its number.
    pub fn name(&self, signal: Signal) -> String {
        match self.signal(signal) {
            (name, kind) if kind.is_hidden() => format!("{name}_{}", signal >> COPY_BITS),
            (name, _) => name.clone(),
        }
    }
}
