//! What one search found, and how a reduced search and a whole one add up.

use super::cutoff::Eaches;
use super::faults::{self, Found};
use super::graph::{Graph, State};
use super::report::{Fault, FaultKind, Report};
use super::{Linter, dead, names};
use crate::protocol::action::{self, Kind};
use crate::{Engine, SourceError};

/// The most faults that a report holds.
pub(super) const MAX_FAULTS: usize = 50;

pub(super) struct Findings {
    pub report: Report,
    /// How many faults there are. The report has only the first [`MAX_FAULTS`].
    pub count: usize,
    /// Whether interleavings were left out, so that a run may not be the shortest.
    pub is_reduced: bool,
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
        (has_every_state, limit): (bool, Option<String>),
        eaches: &Eaches,
        linter: &Linter,
    ) -> Findings {
        found.splice(..0, faults::misuses(&graph));
        let mut dead = names::mistaken(&graph);
        // What no conversation 0 or 1 takes, another may.
        if has_every_state && !eaches.reads_keys {
            let known: Vec<_> = dead.iter().map(Found::span).collect();
            dead.extend(dead::search(&graph).into_iter().filter(|it| !known.contains(&it.span())));
        }
        found.extend(dead);
        found.sort_by_key(Found::span);

        let cutoff = eaches.doubt(&graph);
        let starts = possible_starts(&graph, eaches);
        let (real, possible): (Vec<_>, Vec<_>) = found.iter().partition(|found| {
            // Lint has room for two runs of an `each` with no name, and the monitor for any number.
            let most_starts = match found.kind {
                FaultKind::DeadBranch => return true,
                FaultKind::UntoldChoice => 2 - usize::from(found.last.is_some()),
                FaultKind::Race if cutoff.is_some() => 1,
                FaultKind::Stuck if cutoff.is_some() => 0,
                _ => usize::MAX,
            };
            starts[found.state].is_some_and(|starts| starts <= most_starts)
                && !found.is_doubtful
                && !found.last.as_ref().is_some_and(|last| last.sample.is_doubtful)
        });
        let mut unproved = Vec::new();
        if real.is_empty() {
            unproved.extend(
                possible.iter().take(1).map(|found| format!("possible {}", graph.fault(found))),
            );
            unproved.extend(cutoff);
            unproved.extend(names::doubt(&mut graph));
        }
        let report = Report {
            verdict: crate::verdict(!real.is_empty(), limit.is_none() && unproved.is_empty()),
            faults: real.iter().take(MAX_FAULTS).map(|found| graph.fault(found)).collect(),
            unproved,
            notes: Vec::new(),
            engine: if eaches.obstacle.is_some() { Engine::Reference } else { Engine::Compiled },
            capacity: linter.capacity,
            states: graph.vertices.len(),
            limit,
            dot: linter.dot.then(|| graph.dot()),
        };
        Findings { report, count: real.len(), is_reduced: graph.is_reduced }
    }

    /// These findings of a reduced search, with the shorter runs of a `whole` one.
    pub fn shortened(mut self, whole: Findings) -> Findings {
        if whole.report.limit.is_none() && whole.count > 0 {
            return whole;
        }
        let place = |fault: &Fault| (fault.line, fault.column, fault.kind);
        let mut are_shortest = true;
        for fault in &mut self.report.faults {
            match whole.report.faults.iter().find(|other| place(other) == place(fault)) {
                Some(other) if other.run.len() <= fault.run.len() => *fault = other.clone(),
                _ => {
                    fault.shown = fault.shown.replace("\nA shortest run", "\nA run");
                    are_shortest = false;
                }
            }
        }
        if !are_shortest {
            let advice = "there are too many interleavings to find the shortest runs";
            self.report.notes.push(format!("note: {advice}; smaller parameters will show them"));
        }
        self
    }
}

/// For each state, how many actions of its shortest run may start a run of an `each` with no name.
/// `None` if it has a message that may not exist.
fn possible_starts(graph: &Graph<impl State>, eaches: &Eaches) -> Vec<Option<usize>> {
    let mut starts = vec![Some(0); graph.vertices.len()];
    for state in 0..starts.len() {
        let Some(edge) = graph.search.origin(state) else { continue };
        let symbol = &graph.symbols[edge.symbol];
        let may_start = symbol.kind != Kind::Recv && eaches.is_counted(edge.pattern.span);
        let before = starts[edge.source].filter(|_| !symbol.sample.is_doubtful);
        starts[state] = before.map(|before| before + usize::from(may_start));
    }
    starts
}
