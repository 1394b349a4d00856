//! What the searches of one entry found.

use crate::Verdict;
use crate::go::Unknown;
use crate::migo::Fault;

/// What is known about one entry.
#[derive(Default)]
pub(crate) struct Outcome {
    pub faults: Vec<Fault>,
    pub proved: bool,
    pub complete: bool,
    pub fenced: bool,
    pub bound: Option<usize>,
    pub limit: Option<String>,
    pub unknown: Vec<Unknown>,
    pub notes: Vec<String>,
    /// Whether the search ran out of states to visit.
    pub ended: bool,
}

impl Outcome {
    pub fn verdict(&self) -> Verdict {
        crate::verdict(!self.faults.is_empty(), self.proved)
    }

    pub fn is_decided(&self) -> bool {
        self.proved || !self.faults.is_empty()
    }
}
