//! The answer of a verification, as data and as text.

use crate::Verdict;
use crate::source::{Source, Span, count};
use serde::Serialize;
use std::fmt;

/// The most steps that the text of a fault shows. [`Fault::run`] has them all.
const STEPS_SHOWN: usize = 200;

/// What [`Model::verify`](crate::migo::Model::verify) found. It displays as `protoll verify` prints it,
/// and serialises as `--json` does.
///
/// ```
/// use protoll_monitor::analysis::migo::{Model, Options};
///
/// let model = Model::parse("def main(): let c = newchan int, 1; send c; recv c;")?;
/// let report = model.verify(&Options::new());
/// assert_eq!((report.live, report.safe, report.complete), (Some(true), Some(true), true));
/// # Ok::<(), protoll_monitor::SourceError>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Satisfied if live and safe, violated if a fault was found, and otherwise unknown.
    pub verdict: Verdict,
    /// Whether every waiting thread can still move, if that is known.
    pub live: Option<bool>,
    /// Whether no thread can send on or close a closed channel, or unlock a free lock, if that is known.
    pub safe: Option<bool>,
    /// Whether the type passes the fencing test.
    pub fenced: bool,
    /// Whether every state was searched. A pass that is not complete was proved by induction.
    pub complete: bool,
    /// The k that was asked for, if the search went no further.
    pub bound: Option<usize>,
    /// How many states were visited.
    pub states: usize,
    /// The limit that stopped the search, in words.
    pub limit: Option<String>,
    /// For a type that is not fenced, the call that breaks the rule, marked in its line.
    pub unfenced_call: Option<String>,
    /// The nearest fault of safety and the nearest of liveness, where there is one.
    pub faults: Vec<Fault>,
    /// What the verdict leaves out, in words.
    pub notes: Vec<String>,
}

/// A fault, with a shortest run that leads to it.
///
/// ```
/// use protoll_monitor::analysis::migo::{FaultKind, Model, Options};
///
/// let model = Model::parse("def main(): let c = newchan int, 0;\nclose c;\nsend c;")?;
/// let fault = &model.verify(&Options::new()).faults[0];
/// assert_eq!((fault.kind, fault.line), (FaultKind::SendOnClosed, 3));
/// assert_eq!(fault.run.last().unwrap().statement, "close c");
/// # Ok::<(), protoll_monitor::SourceError>(())
/// ```
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// What goes wrong.
    pub kind: FaultKind,
    /// The same in one sentence.
    pub message: String,
    /// The thread at fault, named after its def.
    pub thread: String,
    /// The channels or locks that it acts or waits on, named after their `let`s.
    pub channels: Vec<String>,
    /// The file of the statement at fault, for Go source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line of the statement at fault, from 1.
    pub line: usize,
    /// Its column, from 1.
    pub column: usize,
    /// Its text.
    pub statement: String,
    /// Always true: a fault that is in doubt is not reported.
    pub certain: bool,
    /// Every statement that runs before the fault. For a MiGo type, no run that was searched
    /// has fewer sends, receives, closes and choices, a rendezvous counting once.
    pub run: Vec<Step>,
    /// For Go source, the function whose run this is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
    /// For Go source, the tests on unknown data in the run, and its unread calls that have no result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<Step>,
    /// For Go source, where other goroutines are stuck at the end of the run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also_stuck: Vec<Step>,
    #[serde(skip)]
    shown: String,
}

/// The kinds of [`Fault`].
///
/// ```
/// use protoll_monitor::analysis::migo::{FaultKind, Model, Options};
///
/// let model = Model::parse("def main(): let c = newchan int, 0; close c; close c;")?;
/// let fault = &model.verify(&Options::new()).faults[0];
/// assert_eq!(fault.kind, FaultKind::DoubleClose);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FaultKind {
    /// A thread waits, and nothing can release it.
    #[default]
    Stuck,
    /// A thread offers a send on a closed channel.
    SendOnClosed,
    /// A thread is about to close a closed channel.
    DoubleClose,
    /// A thread is about to unlock a lock that is not held in that way.
    UnlockOfFree,
    /// A goroutine is about to close a nil channel.
    CloseOfNil,
    /// A goroutine is about to take a `WaitGroup` below zero.
    NegativeWaitGroup,
    /// A goroutine is about to add to a `WaitGroup` before a `Wait` that was released has returned.
    ReusedWaitGroup,
}

impl FaultKind {
    /// The message for `thread` doing this to `subject`.
    pub(crate) fn sentence(self, thread: &str, subject: &str) -> String {
        let (verb, when) = match self {
            FaultKind::Stuck => ("wait on", "for ever"),
            FaultKind::SendOnClosed => ("send on", "after it is closed"),
            FaultKind::DoubleClose => ("close", "after it is closed"),
            FaultKind::UnlockOfFree => ("unlock", "when it is not locked"),
            FaultKind::CloseOfNil => ("close", "when it is nil"),
            FaultKind::NegativeWaitGroup => ("take", "below zero"),
            FaultKind::ReusedWaitGroup => ("reuse", "before an earlier `Wait` has returned"),
        };
        format!("`{thread}` can {verb} `{subject}` {when}")
    }
}

/// One statement of a [`Fault`]'s run. A rendezvous is a send followed directly by its receive.
///
/// ```
/// use protoll_monitor::analysis::migo::{Model, Options};
///
/// let model = Model::parse("def main(): let c = newchan int, 0; close c; close c;")?;
/// let fault = &model.verify(&Options::new()).faults[0];
/// assert_eq!(fault.run.last().unwrap().channel.as_deref(), Some("c"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// The kind of statement.
    pub kind: StepKind,
    /// The thread that runs it.
    pub thread: String,
    /// Its file, for Go source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Its line, from 1.
    pub line: usize,
    /// Its text.
    pub statement: String,
    /// The channel that it acts on or makes.
    pub channel: Option<String>,
    /// The thread that it starts, or meets in a rendezvous.
    pub partner: Option<String>,
}

/// The kinds of [`Step`], named after their keywords.
///
/// ```
/// use protoll_monitor::analysis::migo::{Model, Options, StepKind};
///
/// let model = Model::parse("def main(): let c = newchan int, 0; close c; close c;")?;
/// let fault = &model.verify(&Options::new()).faults[0];
/// assert_eq!(fault.run.last().unwrap().kind, StepKind::Close);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum StepKind {
    /// A send, alone or as a `case`.
    Send,
    /// A receive, alone or as a `case`.
    Recv,
    /// Closing a channel.
    Close,
    /// Taking the `if` or the `else` branch, or a `case tau`.
    Choice,
    /// A silent step.
    #[default]
    Tau,
    /// Making a channel.
    Let,
    /// Starting a thread.
    Spawn,
    /// Calling a def.
    Call,
    /// Taking a lock, for reading or writing, or starting to wait for its readers.
    Lock,
    /// Giving a lock up.
    Unlock,
    /// In Go, any other synchronising call, as on a `WaitGroup`, a `Cond`, a context or a timer.
    Sync,
}

impl Step {
    pub(crate) fn new(kind: StepKind, thread: String, line: usize, statement: &str) -> Step {
        let statement = statement.split_whitespace().collect::<Vec<_>>().join(" ");
        Step { kind, thread, file: None, line, statement, channel: None, partner: None }
    }
}

impl Fault {
    /// A fault at the step `last`, which would follow `run`. It has no message yet.
    pub(crate) fn new(kind: FaultKind, last: Step, column: usize, run: Vec<Step>) -> Fault {
        let Step { thread, file, line, statement, .. } = last;
        Fault { kind, thread, file, line, column, statement, certain: true, run, ..<_>::default() }
    }

    /// Sets the text that it displays before its run.
    pub(crate) fn show(&mut self, source: &Source, marks: &[(Span, &str)], notes: &[String]) {
        let kind = if self.kind == FaultKind::Stuck { "not live" } else { "unsafe" };
        self.shown = source.fault(kind, &self.message, marks, notes);
    }
}

impl Report {
    /// What a search found, and whether it was `proved` to cover every run.
    pub(crate) fn of(faults: Vec<Fault>, proved: bool, states: usize) -> Report {
        let holds = |stuck: bool| {
            let broken = faults.iter().any(|fault| (fault.kind == FaultKind::Stuck) == stuck);
            if broken { Some(false) } else { proved.then_some(true) }
        };
        Report {
            verdict: crate::verdict(!faults.is_empty(), proved),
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

    /// The verdict, and what is known of each property.
    pub(crate) fn headline(&self) -> String {
        let [live, safe] = [(self.live, "live", "liveness"), (self.safe, "safe", "safety")].map(
            |(holds, word, noun)| match holds {
                Some(true) => word.to_owned(),
                Some(false) => format!("not {word}"),
                None => format!("{noun} unknown"),
            },
        );
        format!("{}: {live}, {safe}", self.verdict)
    }

    /// The verdict, and how far it can be trusted, on one line.
    pub fn summary(&self) -> String {
        let extent = match (self.complete, self.bound) {
            (true, _) => "complete".to_owned(),
            _ if self.verdict == Verdict::Satisfied => "by induction".to_owned(),
            (false, Some(k)) => format!("bounded at k = {k}"),
            (false, None) => "incomplete".to_owned(),
        };
        let fenced = if self.fenced { "fenced" } else { "not fenced" };
        format!("{} ({extent}, {fenced}, {})", self.headline(), count(self.states, "state"))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for fault in &self.faults {
            writeln!(f, "{fault}\n")?;
        }
        if let Some(call) = &self.unfenced_call {
            writeln!(f, "{call}\n")?;
        }
        for note in &self.notes {
            writeln!(f, "note: {note}")?;
        }
        if let Some(limit) = &self.limit {
            writeln!(f, "note: the search stopped at {limit}")?;
        }
        f.write_str(&self.summary())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)?;
        let quiet = [StepKind::Let, StepKind::Call, StepKind::Tau];
        let steps: Vec<&Step> =
            self.run.iter().filter(|step| !quiet.contains(&step.kind)).collect();
        if steps.is_empty() {
            return f.write_str("\nThis is so from the start.");
        }
        // The search of Go source puts off moves that cannot matter, and so may pass a shorter run by.
        f.write_str(if self.file.is_some() { "\nA run:" } else { "\nA shortest run:" })?;
        let skipped = steps.len().saturating_sub(STEPS_SHOWN);
        if skipped > 0 {
            write!(f, "\n  ({skipped} earlier steps)")?;
        }
        let width = steps.iter().map(|step| step.thread.chars().count()).max().unwrap_or(0).min(40);
        for step in &steps[skipped..] {
            write!(f, "\n  line {:<4} {:width$}  {}", step.line, step.thread, step.statement)?;
            if let (Some(file), true) = (&step.file, step.file != self.file) {
                write!(f, "  (in {file})")?;
            }
            match (step.kind, &step.channel, &step.partner) {
                (StepKind::Spawn, _, Some(child)) => write!(f, "  (starts {child})")?,
                (StepKind::Send, Some(on), Some(to)) => write!(f, "  (on {on}, to {to})")?,
                (_, Some(on), Some(from)) => write!(f, "  (on {on}, from {from})")?,
                (_, Some(on), None) => write!(f, "  (on {on})")?,
                _ => {}
            }
        }
        Ok(())
    }
}
