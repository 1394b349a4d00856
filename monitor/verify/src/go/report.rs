//! The answer for a package, as data and as text.

use crate::Verdict;
use crate::migo::{self, Fault};
use crate::source::{count, printable};
use itertools::Itertools;
use serde::Serialize;
use std::collections::BTreeSet;
use std::fmt;

/// What [`Package::verify`](crate::go::Package::verify) found. It displays as `protoll verify` prints
/// it, and serialises as `--json` does.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The verdict over all entries, and one fault for each place.
    #[serde(flatten)]
    pub whole: migo::Report,
    /// What kept an entry from getting a verdict.
    pub unknown: Vec<Unknown>,
    /// The verdict of each entry.
    pub entries: Vec<EntryReport>,
    /// The imported packages whose code was not read, and so not judged.
    pub unread: BTreeSet<String>,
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
    /// Whether it only repeats its entry's `limit`.
    #[serde(skip)]
    pub(crate) is_limit: bool,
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
    /// The file and line of each of its faults, as `file:line`.
    pub faults_at: Vec<String>,
    /// The limit that kept it from a verdict, if one did.
    pub limit: Option<String>,
}

/// What is known about one entry.
#[derive(Default)]
pub(crate) struct Outcome {
    pub faults: Vec<Fault>,
    pub proved: bool,
    /// Whether it is shown to be safe, although liveness rests on unknown data or unread calls.
    pub safe_only: bool,
    pub complete: bool,
    pub fenced: bool,
    pub bound: Option<usize>,
    pub limit: Option<String>,
    pub unknown: Vec<Unknown>,
    pub note: Option<String>,
    /// Whether the search ran out of states to visit.
    pub ended: bool,
    /// Whether it found a fault whose guesses no real run may bear out.
    pub doubted: bool,
}

impl Outcome {
    /// Whether a longer search would say the same.
    pub fn is_final(&self) -> bool {
        self.ended || self.doubted || self.is_decided()
    }

    pub fn is_decided(&self) -> bool {
        self.proved || !self.faults.is_empty()
    }
}

fn place(fault: &Fault) -> String {
    format!("{}:{}", fault.file.as_deref().unwrap_or_default(), fault.line)
}

/// One fault of each kind for each place: the one that needs the fewest guesses.
fn distinct<'f>(all: impl Iterator<Item = &'f Fault> + Clone) -> Vec<Fault> {
    let key = |fault: &&'f Fault| (fault.kind, fault.line, &fault.file);
    let best = all.clone().into_grouping_map_by(key).min_by_key(|_, it| it.depends_on.len());
    all.unique_by(key).map(|first| best[&key(&first)].clone()).collect()
}

impl Report {
    pub(crate) fn of(
        named: Vec<(String, Outcome)>,
        states: usize,
        unread: BTreeSet<String>,
    ) -> Report {
        let outcomes = || named.iter().map(|(_, outcome)| outcome);
        let faults = distinct(outcomes().flat_map(|outcome| &outcome.faults));
        let mut whole = migo::Report::of(faults, outcomes().all(|it| it.proved), states);
        whole.safe = whole.safe.or(outcomes().all(|it| it.proved || it.safe_only).then_some(true));
        whole.complete = outcomes().all(|it| it.complete);
        whole.bound = outcomes().filter_map(|it| it.bound).min();
        whole.fenced = outcomes().any(|it| it.fenced);
        whole.limit = outcomes().find_map(|it| it.limit.clone());
        whole.notes = outcomes().filter_map(|it| it.note.clone()).unique().collect();
        let entries = named.iter().map(|(name, outcome)| EntryReport {
            name: name.clone(),
            verdict: crate::verdict(!outcome.faults.is_empty(), outcome.proved),
            complete: outcome.complete,
            faults_at: outcome.faults.iter().map(place).collect(),
            limit: outcome.limit.clone().filter(|_| !outcome.is_decided()),
        });
        let entries = entries.collect();
        let unknown = named.into_iter().flat_map(|(_, outcome)| outcome.unknown).collect();
        Report { whole, unknown, entries, unread }
    }

    /// The verdict, and how far it can be trusted, on one line.
    pub fn summary(&self) -> String {
        // Fencing is tested only for a program that is judged by its type.
        self.whole.summary().replace(", not fenced", "")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for fault in &self.whole.faults {
            writeln!(f, "{}\n", printable_lines(&fault.to_string()))?;
        }
        let is_table = self.entries.len() > 1;
        let unknown = self.unknown.iter().filter(|it| !(is_table && it.is_limit));
        for unknown in unknown.unique_by(|&it| (&it.file, it.line, &it.cause)) {
            writeln!(f, "{}\n", printable_lines(&unknown.shown))?;
        }
        for note in &self.whole.notes {
            writeln!(f, "note: {}", printable(note))?;
        }
        let passes = self.entries.iter().any(|entry| entry.verdict == Verdict::Satisfied);
        if passes && !self.unread.is_empty() {
            let names = self.unread.iter().map(|path| printable(path)).join(", ");
            let packages = count(self.unread.len(), "unread package");
            writeln!(f, "note: the verdict does not cover the code in {packages}: {names}")?;
        }
        for entry in self.entries.iter().filter(|_| is_table) {
            let limit = entry.limit.iter().map(|limit| format!("  (stopped at {limit})"));
            let places = entry.faults_at.iter().map(|place| format!("  ({place})"));
            let row = entry.name.clone() + &String::from_iter(places.chain(limit));
            writeln!(f, "{:9}  {}", entry.verdict.to_string(), printable(&row))?;
        }
        f.write_str(&self.summary())
    }
}

/// A Go string may hold characters that would steer a terminal.
pub(super) fn printable_lines(text: &str) -> String {
    text.split('\n').map(printable).join("\n")
}
