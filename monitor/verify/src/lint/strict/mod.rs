//! The search of a protocol in strict order, where the fault to look for is a race.

mod explore;
mod footprint;
mod independence;
mod race;

pub(super) use race::{Race, Rivalry};

use super::Linter;
use super::faults::Found;
use super::findings::{self, Findings};
use super::graph::Graph;
use crate::SourceError;
use crate::protocol::terms::Terms;
use explore::Explorer;
use race::Races;

/// The most notes on choices.
const MAX_RIVALRIES: usize = 3;

pub(super) fn search(terms: Terms, linter: &Linter, reduce: bool) -> Result<Findings, SourceError> {
    let assumed = super::names::keyed_guards(&terms);
    let mut explorer = Explorer::new(Graph::new(terms, assumed, linter), reduce);
    let mut races = Races::default();
    let explored = explorer.explore();
    explorer.graph.alphabet.budget.renew();
    let limit = findings::limit(explored.and(races.search(&mut explorer)))?;
    let found = races.shortest(&explorer).into_iter().map(Found::Race).collect();
    let graph = explorer.graph;
    let notes = races.rivalries().take(MAX_RIVALRIES).map(|it| graph.rivalry(it)).collect();
    Ok(Findings { notes, ..Findings::new(graph, found, limit.is_none(), limit, linter) })
}
