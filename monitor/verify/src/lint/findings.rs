//! What one search found, and how a reduced search and a whole one add up.

use super::faults::{self, Found};
use super::graph::{Graph, State};
use super::{Fault, Linter, dead, names};
use crate::SourceError;
use crate::protocol::action;

/// The most faults that a report holds.
pub(super) const MAX_FAULTS: usize = 50;

pub(super) struct Findings {
    /// The first [`MAX_FAULTS`], in the order of the file.
    pub faults: Vec<Fault>,
    pub count: usize,
    pub notes: Vec<String>,
    pub states: usize,
    pub limit: Option<String>,
    /// Whether interleavings were left out, so that a run may not be the shortest.
    pub is_reduced: bool,
    pub dot: Option<String>,
}

/// The limit that stopped a search, in words. A fault of the file is an error instead.
pub(super) fn limit(searched: Result<(), action::Fault>) -> Result<Option<String>, SourceError> {
    match searched {
        Ok(()) => Ok(None),
        Err(action::Fault::Source(error)) => Err(error),
        Err(limit) => Ok(Some(limit.to_string().trim_start_matches(action::NEEDS_MORE).into())),
    }
}

impl Findings {
    /// Adds to `found` the faults that both orders share. Only a graph that `has_every_state`
    /// shows what is dead.
    pub fn new(
        mut graph: Graph<impl State>,
        mut found: Vec<Found>,
        has_every_state: bool,
        limit: Option<String>,
        linter: &Linter,
    ) -> Findings {
        found.splice(..0, faults::misuses(&graph));
        let mut dead = names::mistaken(&graph);
        if has_every_state {
            let known: Vec<_> = dead.iter().map(|dead| dead.span).collect();
            dead.extend(
                dead::search(&mut graph).into_iter().filter(|it| !known.contains(&it.span)),
            );
        }
        found.extend(dead.into_iter().map(Found::Dead));
        found.sort_by_key(Found::span);
        Findings {
            faults: found.iter().take(MAX_FAULTS).map(|found| graph.fault(found)).collect(),
            count: found.len(),
            notes: Vec::new(),
            states: graph.vertices.len(),
            limit,
            is_reduced: graph.is_reduced,
            dot: linter.dot.then(|| graph.dot()),
        }
    }

    /// These findings of a reduced search, with the shorter runs of a `whole` one.
    pub fn shortened(mut self, whole: Findings) -> Findings {
        if whole.limit.is_none() {
            return whole;
        }
        let place = |fault: &Fault| (fault.line, fault.column, fault.kind);
        let mut unproven = 0;
        for fault in &mut self.faults {
            match whole.faults.iter().find(|other| place(other) == place(fault)) {
                Some(other) if other.run.len() <= fault.run.len() => *fault = other.clone(),
                _ => {
                    fault.shown = fault.shown.replace("\nA shortest run", "\nA run");
                    unproven += 1;
                }
            }
        }
        if unproven > 0 {
            let advice = "there are too many interleavings to find the shortest runs";
            self.notes.push(format!("note: {advice}; smaller parameters will show them"));
        }
        self
    }
}
