//! The limits that turn a monitor's verdict into `unknown`, and the record of a final verdict.

use crate::Verdict;
pub(super) use protoll_core::limit::Limit;
use std::cell::Cell;
use std::fmt::Display;
use std::ops::ControlFlow;

pub(super) type Limited<T> = Result<T, &'static Limit>;

pub(super) const STATES: &Limit = &Limit::STATES;
const WORK: &Limit = &Limit::new(20_000_000, "operations for one event");

/// Counts the operations spent on one event, so that no event takes unbounded time.
#[derive(Default)]
pub(super) struct Work(Cell<usize>);

impl Work {
    #[inline]
    pub fn spend(&self, operations: usize) -> Limited<()> {
        self.0.set(self.0.get().saturating_add(operations));
        WORK.admit(self.0.get())
    }
}

/// A verdict that no later event changes, with its explanation.
#[derive(Clone, Debug)]
pub(super) struct Decided {
    pub verdict: Verdict,
    pub why: String,
}

impl Decided {
    #[cold]
    pub fn new(verdict: Verdict, why: String) -> Box<Decided> {
        Box::new(Decided { verdict, why })
    }

    /// Whether the monitor takes another event. A run that was finished as satisfied may go on.
    #[inline]
    pub fn is_open(decided: &mut Option<Box<Decided>>) -> bool {
        decided.is_none() || decided.take_if(|it| it.verdict == Verdict::Satisfied).is_some()
    }

    /// What a step returns.
    #[inline]
    pub fn flow(decided: &Option<Box<Decided>>) -> ControlFlow<Verdict> {
        decided.as_ref().map_or(ControlFlow::Continue(()), |it| ControlFlow::Break(it.verdict))
    }

    #[cold]
    pub fn unknown(why: impl Display, event: u64) -> Box<Decided> {
        Decided::new(Verdict::Unknown, format!("no verdict: at event {event} {why}"))
    }

    #[cold]
    pub fn past(limit: &Limit, event: u64) -> Box<Decided> {
        Decided::unknown(format_args!("the monitor went past {limit}"), event)
    }
}
