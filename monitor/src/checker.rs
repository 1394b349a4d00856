//! What every monitor has in common: it reads events and gives a verdict.

use crate::trace::Event;
use std::{fmt, ops::ControlFlow};

/// The answer of a monitor or of a static check.
///
/// ```
/// assert_eq!(protoll_monitor::Verdict::Pending.to_string(), "pending");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The specification holds.
    Satisfied,
    /// The specification is broken. No later event changes that.
    Violated,
    /// Nothing is broken so far, but something is still owed.
    Pending,
    /// A stated limit stopped the check, so there is no answer.
    Unknown,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Verdict::Satisfied => "satisfied",
            Verdict::Violated => "violated",
            Verdict::Pending => "pending",
            Verdict::Unknown => "unknown",
        })
    }
}

/// A monitor. The same checker judges a live program and a recorded trace.
///
/// ```
/// use protoll_monitor::{Checker, Verdict, property::ltl::Ltl, trace::Reader};
///
/// let mut monitor = Ltl::parse("calm: G !alarm;")?.monitor();
/// let mut trace = Reader::new("run.jsonl", &br#"{"op": "props", "set": ["alarm"]}"#[..]);
/// while let Some(event) = trace.read()? {
///     if monitor.step(&event).is_break() {
///         break;
///     }
/// }
/// assert_eq!(monitor.verdict(), Verdict::Violated);
/// # Ok::<(), protoll_monitor::SourceError>(())
/// ```
pub trait Checker: Send {
    /// Takes the next event, passing over the kinds that it has no use for.
    ///
    /// Breaks with [`Verdict::Violated`] or [`Verdict::Unknown`]. Both are final: later events change nothing.
    fn step(&mut self, event: &Event<'_>) -> ControlFlow<Verdict>;

    /// The verdict on the events so far.
    fn verdict(&self) -> Verdict;

    /// Declares that the events so far are the whole run, so that nothing stays [`Verdict::Pending`].
    fn finish(&mut self) -> Verdict;

    /// Says why the verdict is what it is, for a person.
    fn explain(&self) -> String;

    /// Looks ahead without taking `event`: the explanation of the violation that it would be.
    ///
    /// A session that refuses an action and goes on asks this before each step. A checker that
    /// keeps the default cannot take a violation back, so its first one stops such a session.
    fn objection(&mut self, _event: &Event<'_>) -> Option<String> {
        None
    }

    /// The earliest time, in nanoseconds from the start, at which silence is a violation.
    ///
    /// A session asks at its start and after each instant, and then calls [`Checker::elapse`].
    fn deadline(&self) -> Option<u64> {
        None
    }

    /// Learns that the time is `now` and that the current instant has not ended. Breaks as
    /// [`Checker::step`] does.
    fn elapse(&mut self, _now: u64) -> ControlFlow<Verdict> {
        ControlFlow::Continue(())
    }
}

impl<C: Checker + ?Sized> Checker for Box<C> {
    fn step(&mut self, event: &Event<'_>) -> ControlFlow<Verdict> {
        C::step(self, event)
    }

    fn verdict(&self) -> Verdict {
        C::verdict(self)
    }

    fn finish(&mut self) -> Verdict {
        C::finish(self)
    }

    fn explain(&self) -> String {
        C::explain(self)
    }

    fn objection(&mut self, event: &Event<'_>) -> Option<String> {
        C::objection(self, event)
    }

    fn deadline(&self) -> Option<u64> {
        C::deadline(self)
    }

    fn elapse(&mut self, now: u64) -> ControlFlow<Verdict> {
        C::elapse(self, now)
    }
}
