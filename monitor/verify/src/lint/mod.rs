//! Finds faults in a protocol itself, before any program runs.
//!
//! Every state of the protocol is searched, for one choice of parameters and one capacity. The
//! most important fault is a *race*: an order between two actions that no role can enforce, so
//! that even a faithful program breaks the protocol now and then.
//!
//! ```
//! use protoll_monitor::Protocol;
//! use protoll_monitor::analysis::lint::{FaultKind, Linter};
//!
//! let protocol = Protocol::parse("protocol twice { a -> b: X; a -> b: Y; }")?;
//! // A full channel holds the second send back until the first is received.
//! assert!(Linter::new(&protocol).capacity(1).run()?.faults.is_empty());
//! // With more room, nothing does.
//! assert_eq!(Linter::new(&protocol).capacity(2).run()?.faults[0].kind, FaultKind::Race);
//! # Ok::<(), protoll_monitor::SourceError>(())
//! ```

mod causal;
mod cutoff;
mod dead;
mod faults;
mod findings;
mod graph;
mod names;
mod report;
mod strict;
mod symbols;
mod values;

pub use report::{Fault, FaultKind, Report};

use crate::protocol::setup::Setup;
use crate::protocol::terms::{Node, Terms};
use crate::{Protocol, SourceError};
use cutoff::Eaches;
use findings::{Findings, MAX_FAULTS};

/// Chooses what to lint, as a session's builder chooses what to run.
///
/// ```
/// use protoll_monitor::{Protocol, analysis::lint::Linter};
///
/// let protocol = Protocol::parse(
///     "protocol star(k) { par i in 0..k { master -> worker[i]: Task; worker[i] -> master: Done; } }",
/// )?;
/// assert_eq!(Linter::new(&protocol).param("k", 2).run()?.states, 25);
/// # Ok::<(), protoll_monitor::SourceError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Linter {
    protocol: Protocol,
    setup: Setup,
    capacity: usize,
    mailboxes: Vec<String>,
    max_states: usize,
    dot: bool,
}

impl Linter {
    /// Lints the default entry with channels of capacity 1, for at most 200,000 states.
    pub fn new(protocol: &Protocol) -> Linter {
        let (protocol, setup) = (protocol.clone(), Setup::default());
        Linter {
            protocol,
            setup,
            capacity: 1,
            mailboxes: Vec::new(),
            max_states: 200_000,
            dot: false,
        }
    }

    protoll_protocol::setup_methods!(start);

    /// How many messages each buffered channel holds.
    pub fn capacity(self, capacity: usize) -> Linter {
        Linter { capacity, ..self }
    }

    /// Says that `role` has one queue for the messages of all senders, with the capacity of one
    /// channel. `worker` stands for every `worker[i]` too.
    pub fn mailbox(mut self, role: &str) -> Linter {
        self.mailboxes.push(role.to_owned());
        self
    }

    /// Stops after this many states.
    pub fn max_states(self, max_states: usize) -> Linter {
        Linter { max_states, ..self }
    }

    /// Whether to fill in [`Report::dot`]. The search then leaves out no interleaving.
    pub fn dot(self, dot: bool) -> Linter {
        Linter { dot, ..self }
    }

    /// Searches. It is an error if the protocol does not expand with these parameters, or has a
    /// buffered message while the capacity is 0.
    pub fn run(&self) -> Result<Report, SourceError> {
        let terms = self.setup.unrolled(&self.protocol)?;
        self.check_capacity(&terms)?;
        self.check_mailboxes(&terms)?;
        let (whole, slow) = self.setup.whole(&self.protocol)?;
        let eaches = Eaches::new(&whole, slow, self);

        // The reduced search says whether there is a fault. Only the whole one draws every state,
        // and finds the shortest runs.
        let search = if terms.causal { causal::search } else { strict::search };
        let mut found = search(terms, &eaches, self, !self.dot)?;
        if found.is_reduced && found.count > 0 {
            // The verdict is known, and shorter runs are not worth as long a wait.
            let brief = self.clone().max_states(self.max_states.div_ceil(4));
            let terms = self.setup.unrolled(&self.protocol)?;
            found = found.shortened(search(terms, &eaches, &brief, false)?);
        }
        let Findings { mut report, count, .. } = found;
        let notes = &mut report.notes;
        if count > MAX_FAULTS {
            notes.push(format!(
                "note: of {count} faults, those past the limit of {MAX_FAULTS} are left out"
            ));
        }
        notes.extend(names::notes(&self.protocol.file).take(MAX_FAULTS));
        if let Some(reason) = &slow {
            notes.push(format!(
                "note: this protocol will run on the slow reference engine: {reason}"
            ));
        }
        Ok(report)
    }

    fn check_mailboxes(&self, terms: &Terms) -> Result<(), SourceError> {
        let is_known = |name: &&String| terms.roles.iter().any(|role| is_called(role, name));
        let message = match self.mailboxes.iter().find(|name| !is_known(name)) {
            Some(name) => format!("there is no role `{name}` to have a mailbox"),
            None if terms.causal || self.mailboxes.is_empty() => return Ok(()),
            None => {
                "mailboxes are for a `causal` protocol; in strict order they add no fault".into()
            }
        };
        Err(terms.file.source.error(terms.entry().span, message))
    }

    fn check_capacity(&self, terms: &Terms) -> Result<(), SourceError> {
        let is_buffered = |node: &&Node| matches!(node, Node::Message(_) | Node::Stream { .. });
        let buffered = terms.nodes.iter().find(is_buffered).filter(|_| self.capacity == 0);
        let message = "this message needs a capacity of at least 1; a rendezvous is written `<->`";
        let span = buffered.map(|node| node.offers()[0].pattern.span);
        span.map_or(Ok(()), |span| Err(terms.file.source.error(span, message)))
    }
}

/// Whether `name` is `role`, perhaps without its last indices.
fn is_called(role: &str, name: &str) -> bool {
    role.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
}
