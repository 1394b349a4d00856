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
    /// Whether it found a fault that is in doubt, since it needs guesses about counts to disagree.
    pub doubted: bool,
    /// Whether it showed that no run gets through the entry.
    pub vacuous: bool,
}

impl Outcome {
    pub fn verdict(&self) -> Verdict {
        crate::verdict(!self.faults.is_empty(), self.proved)
    }

    /// Whether a longer search would say the same.
    pub fn is_final(&self) -> bool {
        self.ended || self.doubted || self.is_decided()
    }

    pub fn is_decided(&self) -> bool {
        self.proved || !self.faults.is_empty()
    }
}
