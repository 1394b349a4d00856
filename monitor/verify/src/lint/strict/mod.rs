//! The search of a protocol in strict order, where the fault to look for is a race.

mod explore;
mod footprint;
mod independence;
mod race;

use super::Linter;
use super::cutoff::Eaches;
use super::findings::{self, Findings};
use super::graph::Graph;
use crate::SourceError;
use crate::protocol::terms::Terms;
use explore::Explorer;
use race::Races;

/// The most notes on choices.
const MAX_RIVALRIES: usize = 3;

pub(super) fn search(
    terms: Terms,
    eaches: &Eaches,
    linter: &Linter,
    reduce: bool,
) -> Result<Findings, SourceError> {
    let mut explorer = Explorer::new(Graph::new(terms, linter), reduce);
    let mut races = Races::default();
    let explored = explorer.explore();
    explorer.graph.alphabet.budget.renew();
    let limit = findings::limit(explored.and(races.search(&mut explorer)))?;
    let found = races.shortest(&explorer);
    let graph = explorer.graph;
    let notes = races.rivalries().take(MAX_RIVALRIES).map(|it| it.note(&graph)).collect();
    let mut findings = Findings::new(graph, found, (limit.is_none(), limit), eaches, linter);
    findings.report.notes = notes;
    Ok(findings)
}
