//! The answer for a package, as data and as text.

use crate::Verdict;
use crate::migo;
use crate::source::printable;
use serde::Serialize;
use std::fmt;

/// What [`Package::verify`](crate::go::Package::verify) found. It displays as `protoll verify` prints
/// it, and serialises as `--json` does.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The verdict over all entries, and their faults.
    #[serde(flatten)]
    pub whole: migo::Report,
    /// What kept an entry from getting a verdict.
    pub unknown: Vec<Unknown>,
    /// The verdict of each entry.
    pub entries: Vec<EntryReport>,
}

/// A place that the search could not get past.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Unknown {
    /// The function whose search this is.
    pub entry: String,
    /// The file.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// Why, in one sentence.
    pub cause: String,
    #[serde(skip)]
    pub(crate) shown: String,
}

/// The verdict of one entry.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EntryReport {
    /// The function.
    pub name: String,
    /// Its verdict.
    pub verdict: Verdict,
    /// Whether every state was searched.
    pub complete: bool,
}

impl Report {
    /// The verdict, and how far it can be trusted, on one line.
    pub fn summary(&self) -> String {
        // Fencing is tested only for a program that needs the k-limited search.
        let summary = self.whole.summary();
        if self.whole.bound.is_some() { summary } else { summary.replace(", not fenced", "") }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for fault in &self.whole.faults {
            writeln!(f, "{}\n", printable_lines(&fault.to_string()))?;
        }
        for unknown in &self.unknown {
            writeln!(f, "{}\n", printable_lines(&unknown.shown))?;
        }
        for note in &self.whole.notes {
            writeln!(f, "note: {}", printable(note))?;
        }
        if self.entries.len() > 1 {
            for entry in &self.entries {
                writeln!(f, "{:9}  {}", entry.verdict.to_string(), entry.name)?;
            }
        }
        f.write_str(&self.summary())
    }
}

/// A Go string may hold characters that would steer a terminal.
pub(super) fn printable_lines(text: &str) -> String {
    Vec::from_iter(text.split('\n').map(printable)).join("\n")
}
