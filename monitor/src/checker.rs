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
}
