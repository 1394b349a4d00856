//! The limits that a user sets on a search.

use std::time::Duration;

/// How far `Model::verify` searches.
///
/// ```
/// use protoll_monitor::analysis::migo::{Model, Options};
///
/// let model = Model::parse("def main(): let c = newchan int, 9; send c; send c; send c;")?;
/// let report = model.verify(&Options::new().max_states(2));
/// assert_eq!(report.limit.as_deref(), Some("the limit of 2 states"));
/// # Ok::<(), protoll_monitor::SourceError>(())
/// ```
#[derive(Clone, Copy, derive_more::Debug)]
pub struct Options<'a> {
    pub(crate) bound: Option<usize>,
    pub(super) max_states: usize,
    pub(crate) timeout: Duration,
    pub(crate) assume_progress: bool,
    #[debug(skip)]
    pub(super) progress: Option<&'a dyn Fn(usize)>,
}

impl<'a> Options<'a> {
    /// The exact search first, for at most a million states and 60 seconds.
    pub fn new() -> Self {
        let timeout = Duration::from_secs(60);
        Options {
            bound: None,
            max_states: 1_000_000,
            timeout,
            assume_progress: false,
            progress: None,
        }
    }

    /// Hunts for faults among the `k` oldest channels of each state, in place of the exact search.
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

    /// For Go source, takes unread calls to return, and tests on unknown data to go each way in the end.
    #[must_use]
    pub fn assume_progress(self, assume_progress: bool) -> Self {
        Options { assume_progress, ..self }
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
