//! The search of a protocol in strict order: its states, then each kind of fault in them.

use super::faults::{self, Found};
use super::findings::{self, Findings, MAX_FAULTS};
use super::graph::Graph;
use super::race::Races;
use super::{Linter, dead};
use crate::SourceError;
use crate::protocol::terms::Terms;

/// The most notes on choices.
const MAX_RIVALRIES: usize = 3;

pub(super) fn search(terms: Terms, linter: &Linter, reduce: bool) -> Result<Findings, SourceError> {
    let mut graph = Graph::new(terms, linter.capacity, linter.max_states, reduce);
    let mut races = Races::default();
    let explored = graph.explore();
    graph.alphabet.budget.renew();
    let limit = findings::limit(explored.and(races.search(&mut graph)))?;
    let mut found = faults::misuses(&graph);
    found.extend(races.shortest(&graph).into_iter().map(Found::Race));
    if limit.is_none() {
        found.extend(dead::search(&mut graph).into_iter().map(Found::Dead));
    }
    found.sort_by_key(Found::span);
    Ok(Findings {
        faults: found.iter().take(MAX_FAULTS).map(|found| graph.fault(found)).collect(),
        count: found.len(),
        notes: races.rivalries().take(MAX_RIVALRIES).map(|it| graph.rivalry(it)).collect(),
        states: graph.vertices.len(),
        limit,
        is_reduced: graph.is_reduced,
        dot: linter.dot.then(|| graph.dot()),
    })
}
