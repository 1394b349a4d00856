//! The search for faults, over any language of threads. The verifier of Go shares it.
//!
//! Nothing here is stable: any release may change or remove it.

#![allow(missing_docs)]

mod budget;
mod graph;
mod liveness;
mod probe;

pub use super::lock::LockOp;
pub use super::reduce::{mix, put_number, take_number};
pub use budget::{Budget, Cutoff};
pub use graph::{Ending, Graph, Patience};
pub use liveness::{Answer, Liveness, ask};
pub use probe::{Found, aftermath, probe};

use super::{Fault, FaultKind, Report, Step, StepKind};
use crate::Verdict;

/// Follows a thread or a channel through the renamings. It is no part of a state's identity.
pub type Label = u32;
pub const UNLABELLED: Label = Label::MAX;

/// The states of a program, and the moves between them. Every state that it hands out is reduced,
/// so that equal states pack to equal bytes.
pub trait Semantics: Copy {
    type State: Clone;
    type Move: Copy;

    fn initial(&self) -> Self::State;
    fn expand(&self, state: &Self::State) -> Expansion<Self::Move>;
    fn successor(&self, state: &Self::State, step: Self::Move) -> Self::State;
    /// Whether some thread offers an action that crashes the program.
    fn is_unsafe(&self, state: &Self::State) -> bool;
    /// A measure of `state` that grows with the work of handling it, unless it is past a limit.
    fn size(&self, state: &Self::State) -> Result<usize, Cutoff>;
    /// The label of each thread, in order.
    fn labels(state: &Self::State) -> impl ExactSizeIterator<Item = Label>;
    /// Replaces `bytes` with the identity of `state`.
    fn pack(&self, state: &Self::State, bytes: &mut Vec<u8>);
    /// The state that `pack` wrote. Each thread is labelled with its position.
    fn unpack(&self, bytes: &[u8]) -> Self::State;
    /// Marks the thread that a liveness question is about. False if plainly nobody can release it.
    fn watch(&self, state: &mut Self::State, thread: usize) -> bool;
    /// Where the marked thread is.
    fn watched(state: &Self::State) -> Option<usize>;
    /// Drops threads that cannot help the marked one.
    fn keep_helpers(&self, state: &mut Self::State);
}

/// What can happen in one state.
pub struct Expansion<M> {
    pub moves: Vec<M>,
    /// The first so many moves are an ample set: no run of the other threads can affect them. A
    /// search may put the rest off, as long as it does not do so all the way round a cycle.
    pub ample: usize,
    /// For each thread, whether it is held up.
    pub waiting: Vec<bool>,
    /// Whether the state may have moves that are not listed.
    pub open: bool,
}

/// A report of what a search that was `proved` to cover every run, or not, found.
pub fn report(faults: Vec<Fault>, proved: bool, states: usize) -> Report {
    let holds = |stuck: bool| {
        let broken = faults.iter().any(|fault| (fault.kind == FaultKind::Stuck) == stuck);
        if broken { Some(false) } else { proved.then_some(true) }
    };
    Report {
        verdict: match (faults.is_empty(), proved) {
            (false, _) => Verdict::Violated,
            (true, true) => Verdict::Satisfied,
            (true, false) => Verdict::Unknown,
        },
        live: holds(true),
        safe: holds(false),
        fenced: false,
        complete: false,
        bound: None,
        states,
        limit: None,
        unfenced_call: None,
        faults,
        notes: Vec::new(),
    }
}

/// A fault at the step `last`, which would follow `run`.
pub fn fault(kind: FaultKind, last: Step, column: usize, run: Vec<Step>) -> Fault {
    Fault {
        kind,
        message: String::new(),
        thread: last.thread,
        channels: Vec::from_iter(last.channel),
        file: last.file,
        line: last.line,
        column,
        statement: last.statement,
        certain: true,
        run,
        entry: None,
        depends_on: Vec::new(),
        also_stuck: Vec::new(),
        shown: String::new(),
    }
}

/// Sets the text that `fault` displays before its run.
pub fn show(fault: &mut Fault, text: String) {
    fault.shown = text;
}

pub fn step(kind: StepKind, thread: String, line: usize, statement: &str) -> Step {
    let statement = statement.split_whitespace().collect::<Vec<_>>().join(" ");
    Step { kind, thread, file: None, line, statement, channel: None, partner: None }
}

/// Gives each label its name, with a number where several share one. Threads and channels, which
/// the flag tells apart, are numbered separately.
pub fn number_names<'n>(
    named: impl IntoIterator<Item = (Label, bool, &'n str)>,
) -> rustc_hash::FxHashMap<Label, String> {
    let mut bearers = rustc_hash::FxHashMap::<_, Vec<Label>>::default();
    for (label, is_thread, name) in named {
        bearers.entry((is_thread, name)).or_default().push(label);
    }
    let mut names = rustc_hash::FxHashMap::default();
    for ((_, name), labels) in bearers {
        for (number, &label) in (1..).zip(&labels) {
            let only = labels.len() == 1;
            names.insert(label, if only { name.to_owned() } else { format!("{name}[{number}]") });
        }
    }
    names
}
