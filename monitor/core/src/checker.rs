//! What every monitor has in common: it reads events and gives a verdict.

use crate::Reads;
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
    /// There is no answer: a stated limit stopped the check, or what it needed was not there.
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

/// What a checker asks of a session, beyond the events themselves.
///
/// ```
/// use protoll_monitor::{Needs, Reads};
///
/// let needs = Needs { values: Reads::item("Login", 0), ..Needs::default() };
/// assert!(!needs.threads);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// The parts of messages that it reads.
    pub values: Reads,
    /// Whether it wants to know which thread performs each action of a channel.
    pub threads: bool,
    /// Whether it starts to check the formulas that a `formulas` event brings.
    pub formulas: bool,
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
    ///
    /// If it was satisfied and more events come after all, it judges them, and may be finished again.
    fn finish(&mut self) -> Verdict;

    /// Says why the verdict is what it is, for a person.
    fn explain(&self) -> String;

    /// Why the events so far have given it nothing to judge, if that is so. A trace that has none
    /// of its events may have been recorded wrongly, so `protoll check` then says `unknown`.
    fn vacuity(&self) -> Option<String> {
        None
    }

    /// Looks ahead without taking `event`: the explanation of the violation that it would be.
    ///
    /// A session that refuses an action and goes on asks this before each step. A checker that
    /// keeps the default cannot take a violation back, so its first one stops such a session.
    fn objection(&mut self, _event: &Event<'_>) -> Option<String> {
        None
    }

    /// Learns that `event` has happened although something objected to it, in place of a step.
    ///
    /// A session under `Policy::Continue` calls this. A checker that
    /// keeps track of the program, such as of the locks that are held, brings that up to date, so
    /// that one fault does not make every later event look wrong.
    fn overlook(&mut self, _event: &Event<'_>) {}

    /// Takes back the violation that [`Checker::elapse`] has just given, and says whether it could.
    /// If not, the checker has given its last word, even under `Policy::Continue`.
    fn overlook_deadline(&mut self) -> bool {
        false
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

    /// What it needs. The default is the whole value of every message.
    fn needs(&self) -> Needs {
        Needs { values: Reads::ALL, ..Needs::default() }
    }

    /// Whether it can lend a [`Share`] to each role. If all of a session's checkers can, their usual
    /// steps need no common lock. A session asks at its start, and again before each loan.
    fn is_divisible(&self) -> bool {
        false
    }

    /// Lends the part of its state that concerns `role`, which may also be the name of a thread.
    ///
    /// While any share is out, the checker is only asked `is_divisible` and for other roles' shares.
    /// It does not see the events that shares take, so from its first loan on, each receive that it
    /// is given shows its message.
    fn lend(&mut self, _role: &str) -> Option<Box<dyn Share>> {
        None
    }

    /// Learns that every share has been given back, and takes in what they left.
    fn reunite(&mut self) {}
}

/// The part of a [`Checker`] that concerns one role, and that the role's thread steps alone.
///
/// A share is shown the events that its role performs: its sends, receives and closes, and for a
/// thread its locking. It takes only those whose order does not matter to any other role's share.
/// For any other event, the session calls in every share and gives that event to the checker.
pub trait Share: Send {
    /// Whether the share can take `event` alone. Nothing may change until [`Share::commit`], which
    /// does not follow if the protocol or another checker objects.
    fn prepare(&mut self, event: &Event<'_>) -> bool;

    /// Takes the event that [`Share::prepare`] has just accepted.
    fn commit(&mut self, event: &Event<'_>);

    /// Whether locking that it has taken once tells it nothing new. A session that records nothing
    /// then leaves out the repeats, but for the last one before any other event.
    ///
    /// A repeat is a `request`, its `acquire` and its `release`, with the same lock, mode and line and
    /// under the same locks as before, and with only such nested locking in between. So is a
    /// `notify` that follows the same nesting as before.
    fn ignores_repeats(&self) -> bool {
        false
    }

    /// Leaves its state where [`Checker::reunite`] will find it.
    fn give_back(self: Box<Self>) {}
}

macro_rules! forward {
    ($(fn $method:ident($($reference:tt)*)($($argument:ident: $type:ty)?) $(-> $output:ty)?;)*) => {$(
        fn $method(self: $($reference)* Self $(, $argument: $type)?) $(-> $output)? {
            C::$method(self $(, $argument)?)
        }
    )*};
}

impl<C: Checker + ?Sized> Checker for Box<C> {
    forward! {
        fn step(&mut)(event: &Event<'_>) -> ControlFlow<Verdict>;
        fn verdict(&)() -> Verdict;
        fn finish(&mut)() -> Verdict;
        fn explain(&)() -> String;
        fn vacuity(&)() -> Option<String>;
        fn objection(&mut)(event: &Event<'_>) -> Option<String>;
        fn overlook(&mut)(event: &Event<'_>);
        fn overlook_deadline(&mut)() -> bool;
        fn deadline(&)() -> Option<u64>;
        fn elapse(&mut)(now: u64) -> ControlFlow<Verdict>;
        fn needs(&)() -> Needs;
        fn is_divisible(&)() -> bool;
        fn lend(&mut)(role: &str) -> Option<Box<dyn Share>>;
        fn reunite(&mut)();
    }
}
