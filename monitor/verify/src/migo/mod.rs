//! Liveness and channel safety of MiGo types, after Lange, Ng, Toninho and Yoshida, "Fencing off
//! Go" (POPL 2017).
//!
//! A MiGo type is a model of a program's threads and channels, with the data left out. It is
//! *safe* if no run sends on or closes a closed channel or unlocks a free lock, and *live* if, whatever has happened, each
//! waiting thread can still move. So a deadlock of a few threads is found even while others run.
//!
//! ```
//! use protoll_monitor::Verdict;
//! use protoll_monitor::analysis::migo::{Model, Options};
//!
//! let model = Model::parse(
//!     "def main(): let c = newchan int, 0; spawn worker(c); spawn worker(c); recv c;
//!      def worker(out): send out;",
//! )?;
//! let report = model.verify(&Options::new());
//! assert_eq!(report.verdict, Verdict::Violated);
//! assert_eq!(report.faults[0].message, "`worker[2]` waits for ever to send on `c`");
//! # Ok::<(), protoll_monitor::SourceError>(())
//! ```

mod bounded;
mod calls;
mod decide;
mod explain;
mod fence;
mod kinds;
mod lock;
mod machine;
mod parse;
mod program;
mod reduce;
mod report;
#[doc(hidden)]
pub mod search;

pub use report::{Fault, FaultKind, Report, Step, StepKind};

use crate::source::{Source, SourceError};
use std::time::Duration;

/// A parsed `.migo` or `.cgo` file.
///
/// ```
/// let error = protoll_monitor::analysis::migo::Model::parse("def main(): send c;").unwrap_err();
/// assert!(error.message().contains("`c` is not declared"));
/// ```
#[derive(Clone, Debug)]
pub struct Model(program::Program);

impl Model {
    /// Parses a model, and checks its names and the number of arguments in each call.
    pub fn parse(text: &str) -> Result<Model, SourceError> {
        Model::parse_named("<migo>", text)
    }

    /// The same, with the name of the file for messages.
    pub fn parse_named(name: &str, text: &str) -> Result<Model, SourceError> {
        parse::parse(Source::new(name, text)?).map(Model)
    }

    /// Checks every run: exactly if there are finitely many states, and otherwise up to a bound.
    pub fn verify(&self, options: &Options<'_>) -> Report {
        decide::decide(&self.0, options)
    }
}

/// How far [`Model::verify`] searches.
///
/// ```
/// use protoll_monitor::analysis::migo::{Model, Options};
///
/// let model = Model::parse("def main(): let c = newchan int, 9; send c; send c; send c;")?;
/// let report = model.verify(&Options::new().max_states(2));
/// assert_eq!(report.limit.as_deref(), Some("the limit of 2 states"));
/// # Ok::<(), protoll_monitor::SourceError>(())
/// ```
#[derive(Clone, Copy)]
pub struct Options<'a> {
    bound: Option<usize>,
    max_states: usize,
    timeout: Duration,
    progress: Option<&'a dyn Fn(usize)>,
}

impl<'a> Options<'a> {
    /// The exact search first, for at most a million states and 60 seconds.
    pub fn new() -> Self {
        let timeout = Duration::from_secs(60);
        Options { bound: None, max_states: 1_000_000, timeout, progress: None }
    }

    /// Skips the exact search, and tracks only the `k` oldest channels of each state.
    #[must_use]
    pub fn bound(self, k: usize) -> Self {
        Options { bound: Some(k), ..self }
    }

    /// Stops when one search holds this many states.
    #[must_use]
    pub fn max_states(self, max_states: usize) -> Self {
        Options { max_states, ..self }
    }

    /// Stops after this long.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Options { timeout, ..self }
    }

    /// Calls `report` about once a second, with the number of states so far.
    #[must_use]
    pub fn progress(self, report: &'a dyn Fn(usize)) -> Self {
        Options { progress: Some(report), ..self }
    }
}

impl Default for Options<'_> {
    fn default() -> Self {
        Options::new()
    }
}

impl std::fmt::Debug for Options<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Options")
            .field("bound", &self.bound)
            .field("max_states", &self.max_states)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}
