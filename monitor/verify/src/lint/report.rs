//! The answer of a lint, as data and as text.

use crate::source::count;
use crate::trace::Event;
use crate::{Engine, Verdict};
use serde::Serialize;
use std::fmt;

pub(super) const LOST_TRACK: &str = "the limit on how far a role may run ahead in a loop";

/// What [`Linter::run`](super::Linter::run) found. It displays as `protoll lint` prints it, and
/// serialises as `--json` does.
///
/// ```
/// use protoll_monitor::{Protocol, Verdict, analysis::lint::Linter};
///
/// let protocol = Protocol::parse("protocol ping { repeat { a -> b: Ping; b -> a: Pong; } }")?;
/// let report = Linter::new(&protocol).run()?;
/// assert_eq!(report.verdict, Verdict::Satisfied);
/// # Ok::<(), protoll_monitor::SourceError>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Violated if there is a fault. Otherwise satisfied, or unknown if there is a `limit` or something is
    /// `unproved`.
    pub verdict: Verdict,
    /// In the order of the file: at most one of each kind for a statement, and at most 50 in all.
    pub faults: Vec<Fault>,
    /// If no fault was found, each reason why that is no proof, other than a limit.
    pub unproved: Vec<String>,
    /// Remarks that are not faults.
    pub notes: Vec<String>,
    /// The engine on which a session would run the protocol.
    pub engine: Engine,
    /// The capacity that was assumed.
    pub capacity: usize,
    /// How many states were searched. Interleavings that can show no new fault are left out.
    pub states: usize,
    /// The limit that stopped the search, in words.
    pub limit: Option<String>,
    /// The state graph in Graphviz's language, if it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dot: Option<String>,
}

/// A fault of a protocol.
///
/// ```
/// use protoll_monitor::{Protocol, analysis::lint::{FaultKind, Linter}};
///
/// let protocol = Protocol::parse("protocol twice { close a -> b; close a -> b; }")?;
/// let fault = &Linter::new(&protocol).run()?.faults[0];
/// assert_eq!((fault.kind, fault.run.len()), (FaultKind::DoubleClose, 2));
/// # Ok::<(), protoll_monitor::SourceError>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// What is wrong.
    pub kind: FaultKind,
    /// The same in one sentence.
    pub message: String,
    /// The line of the statement at fault, from 1.
    pub line: usize,
    /// Its column, from 1.
    pub column: usize,
    /// A shortest run that ends in the action at fault. For a dead branch, it ends where a run
    /// gets closest. If the fault is that a role waits or stops, it ends where that happens.
    pub run: Vec<Event<'static>>,
    #[serde(skip)]
    pub(super) shown: String,
}

/// The kinds of [`Fault`].
///
/// ```
/// use protoll_monitor::{Protocol, analysis::lint::{FaultKind, Linter}};
///
/// let protocol = Protocol::parse("protocol late { close a -> b; a -> b: X; }")?;
/// assert_eq!(Linter::new(&protocol).run()?.faults[0].kind, FaultKind::SendOnClosed);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FaultKind {
    /// A role can attempt an action too early, with nothing to hold it back.
    Race,
    /// The protocol allows a send on a channel that is closed.
    SendOnClosed,
    /// The protocol allows closing a channel that is closed.
    DoubleClose,
    /// Both ends of a message are the same role.
    SendToSelf,
    /// No run reaches a statement.
    DeadBranch,
    /// In a `causal` protocol, a role must act differently in two branches, and is not told which
    /// was taken.
    UntoldChoice,
    /// In a `causal` protocol, a run keeps to every view and still cannot end, or leaves a message
    /// that its receiver can never take.
    Stuck,
}

impl FaultKind {
    /// Its name in JSON, with spaces, as in `double close`.
    pub(super) fn words(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().replace('-', " ")
    }
}

impl Report {
    /// The verdict, on one line.
    pub fn summary(&self) -> String {
        let faults = match (self.faults.len(), self.verdict) {
            (0, Verdict::Unknown) => "no fault so far".to_owned(),
            (0, _) => "no fault".to_owned(),
            (faults, _) => count(faults, "fault"),
        };
        let Report { verdict, states, capacity, engine, .. } = self;
        let states = count(*states, "state");
        format!("{verdict}: {faults} ({states}, capacity {capacity}, {engine} engine)")
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.faults.iter().try_for_each(|fault| writeln!(f, "{fault}\n"))?;
        self.unproved.iter().chain(&self.notes).try_for_each(|note| writeln!(f, "{note}\n"))?;
        if let Some(limit) = &self.limit {
            let advice = match limit == LOST_TRACK {
                true => "put statements that share no role in a `par`",
                false if self.capacity > 1 => "try smaller parameters, or a smaller capacity",
                false => "try smaller parameters",
            };
            writeln!(f, "note: the search stopped at {limit}; {advice}")?;
        }
        f.write_str(&self.summary())
    }
}
