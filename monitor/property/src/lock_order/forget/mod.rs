//! Keeps memory flat while threads and locks come and go.
//!
//! Nothing is forgotten until the monitor has grown by as much as it kept the last time. So the time
//! is proportional to the run.

mod locks;
mod witnesses;

use super::graph::Graph;
use super::threads::Threads;
use crate::limit::{Limit, Limited};

pub(super) const EDGES: &Limit = &Limit::new(1_500_000, "edges in the lock graph");

/// When the monitor forgets, and how much it spares. Tests make these small.
#[derive(Clone, Debug)]
pub(super) struct Retention {
    /// The least growth between two sweeps, in edges, threads and the like.
    pub growth: usize,
    /// An order with no more witnesses than this keeps them apart.
    pub witnesses: usize,
    /// How many ended threads are kept, and how many more that nobody has joined yet.
    pub ended: usize,
    pub edges: usize,
}

impl Default for Retention {
    fn default() -> Retention {
        Retention { growth: 4096, witnesses: 8, ended: 1024, edges: EDGES.most }
    }
}

/// Forgets what it can, and says how much the monitor may grow before the next time.
#[cold]
pub(super) fn sweep(
    graph: &mut Graph,
    threads: &mut Threads,
    retention: &Retention,
) -> Limited<usize> {
    threads.sweep(retention.ended)?;
    locks::forget(graph)?;
    witnesses::merge(graph, threads, retention.witnesses);
    if graph.edges > retention.edges {
        // Which threads took two locks under a gate matters only to an edge from outside that gate.
        for order in graph.orders.iter_mut().filter(|order| order.shape.gate().is_some()) {
            let extra = order.witnesses.len() - 1;
            order.witnesses.drain(..extra);
            order.witnesses.shrink_to_fit();
            (order.is_partial, graph.has_partial) = (true, true);
            graph.edges -= extra;
        }
        EDGES.admit(graph.edges)?;
    }
    let size = graph.edges + graph.nodes.len() + threads.size();
    let room = retention.edges.saturating_sub(graph.edges).max(retention.edges / 8);
    Ok(size.min(room).max(retention.growth))
}
