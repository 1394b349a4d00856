//! The search of a `causal` protocol, in which each role keeps only to its own view.
//!
//! The views run side by side, with one queue for each pair of roles or mailbox. The whole protocol follows
//! each run, in an order that binds only what some role can see. A run that it cannot follow has
//! roles in different branches, for want of *knowledge of choice*. One that can no longer end well is *stuck*.

mod derive;
mod explore;
mod knowledge;
mod parts;
mod persistent;
mod state;
mod stuck;
mod translate;

use super::Linter;
use super::cutoff::Eaches;
use super::findings::{self, Findings};
use super::graph::Graph;
use super::report::LOST_TRACK;
use crate::SourceError;
use crate::protocol::terms::Terms;
use explore::Explorer;

pub(super) fn search(
    terms: Terms,
    eaches: &Eaches,
    linter: &Linter,
    reduce: bool,
) -> Result<Findings, SourceError> {
    let has_mailbox = |role: &str| linter.mailboxes.iter().any(|name| super::is_called(role, name));
    let mailboxes = terms.roles.iter().map(|role| has_mailbox(role)).collect();
    // The reduction takes sends on different channels to commute, and into one mailbox they do not.
    // It would also hide the messages that wait, which the cut-off for an `each` asks about.
    let reduce = reduce && linter.mailboxes.is_empty() && eaches.is_empty();
    let mut explorer = Explorer::new(Graph::new(terms, linter), mailboxes, reduce);
    let limit = findings::limit(explorer.explore())?;
    let mut found = knowledge::search(&mut explorer);
    found.extend(stuck::search(&mut explorer));
    // A reduced search does not go on past a stray.
    let has_every_state = limit.is_none() && (!reduce || explorer.strays.is_empty());
    let lost = (explorer.has_lost_track && found.is_empty()).then(|| LOST_TRACK.to_owned());
    Ok(Findings::new(explorer.graph, found, (has_every_state, limit.or(lost)), eaches, linter))
}
