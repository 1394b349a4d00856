//! Turns a thread's unusual event into edges, and looks for a cycle through each.
//!
//! | Event | Edges |
//! |---|---|
//! | a request | from each lock held to the one requested; for a reader, to that lock's queue too |
//! | a request to write a lock that has been read | also from its queue to the lock |
//! | a wait | from each other lock held to the mutex, which is taken again, and to the condvar |
//! | a notification | from the condvar to each lock that was needed for it |

use super::claim::{Claim, Kind};
use super::forget::EDGES;
use super::graph::{End, Gates, Graph, Order, Shape, Witness};
use super::monitor::LockOrderMonitor;
use super::report::{Cycle, Deadlock, Wait};
use super::search::{Edge, Found, Search};
use super::thread::HELD;
use super::waiting;
use crate::limit::{Limit, Limited, Work};
use crate::name::Name;
use crate::trace::{Event, Op};
use smallvec::{SmallVec, smallvec};
use std::sync::Arc;

const READ: &Limit = &Limit::new(1_000_000, "locks that have been read and not dropped");

/// The edges of one event, each with the places of its two ends.
type Drafts = SmallVec<[(Shape, [Option<Name>; 2]); 2]>;

struct Edges<'a> {
    graph: &'a mut Graph,
    all: Drafts,
}

impl Edges<'_> {
    /// An edge from each of `held` to `requested`, made under the locks `gates`.
    fn add<'c>(
        &mut self,
        held: impl IntoIterator<Item = &'c Claim>,
        requested: &Claim,
        gates: &[Claim],
    ) {
        let gates = Gates::new(gates.iter().map(|claim| self.graph.end(claim)));
        let is_other = |held: &&Claim| (&held.name, held.kind) != (&requested.name, requested.kind);
        for held in held.into_iter().filter(is_other) {
            let shape = Shape {
                held: self.graph.end(held),
                requested: self.graph.end(requested),
                gates: gates.clone(),
            };
            self.all.push((shape, [held.at.clone(), requested.at.clone()]));
        }
    }
}

impl LockOrderMonitor {
    /// The cycle that `event` of the thread `by` closes. If none, and with `commit`, adds its edges.
    #[cold]
    pub(super) fn judge(
        &mut self,
        by: &Name,
        event: &Event<'_>,
        number: u64,
        commit: bool,
    ) -> Limited<Option<Cycle>> {
        let thread = &**self.threads.get(by);
        let mut edges = Edges { graph: &mut self.graph, all: SmallVec::new() };
        match &event.op {
            Op::Request { lock, shared, is_try, .. } | Op::Acquire { lock, shared, is_try, .. } => {
                let request = self.scratch.claim(lock, Kind::Lock, *shared, event);
                let is_request = matches!(event.op, Op::Request { .. });
                HELD.admit(thread.held.len() + usize::from(!is_request))?;
                if let Some(held) = thread.held.iter().find(|held| !is_try && held.blocks(&request))
                {
                    let waits = vec![Wait::new(by, held, &request, number)];
                    return Ok(Some(Cycle::new(Deadlock::Actual, waits)));
                }
                let is_read = self.read.contains(&request.name);
                let is_nested = !is_try && !thread.held.is_empty();
                let is_new_queue =
                    !edges.graph.ids.contains_key(&(request.name.clone(), Kind::Queue));
                if is_nested {
                    edges.add(&thread.held, &request, &thread.held);
                }
                if *shared && is_nested {
                    edges.add(&thread.held, &request.in_queue(), &thread.held);
                } else if !shared && !is_try && is_read {
                    edges.add([&request.in_queue()], &request, &thread.held);
                }
                let all = edges.all;
                if *shared && !is_read && commit {
                    READ.admit(self.read.len() + 1)?;
                    Arc::make_mut(&mut self.read).insert(request.name.clone());
                    self.epoch += 1;
                }
                if *shared && is_nested && is_new_queue {
                    self.add_waiting_writers(&request.name)?;
                }
                return self.add_edges(by, all, is_request.then_some(request), number, commit);
            }
            Op::Wait { condvar, lock, timed, .. } => {
                let others: Vec<Claim> =
                    thread.held.iter().filter(|held| !held.name.is(lock)).cloned().collect();
                edges.add(&others, &self.scratch.claim(lock, Kind::Lock, false, event), &others);
                if !timed {
                    edges.add(
                        &others,
                        &self.scratch.claim(condvar, Kind::Condvar, false, event),
                        &others,
                    );
                }
            }
            Op::Notify { condvar, .. } => {
                let condvar = self.scratch.claim(condvar, Kind::Condvar, false, event);
                let needs: Vec<Claim> = thread.needs().cloned().collect();
                for (index, need) in needs.iter().enumerate().filter(|(_, need)| !need.is_try) {
                    edges.add([&condvar], need, &needs[..index]);
                }
            }
            _ => {}
        }
        let all = edges.all;
        self.add_edges(by, all, None, number, commit)
    }

    /// Gives their edges to the writers that asked for `lock` before anybody had read it.
    fn add_waiting_writers(&mut self, lock: &Name) -> Limited<()> {
        let writers = self.threads.running.iter().filter_map(|(name, thread)| {
            let waiting =
                thread.waiting.as_ref().filter(|w| w.claim.is_write() && w.claim.name == *lock)?;
            let mut edges = Edges { graph: &mut self.graph, all: SmallVec::new() };
            edges.add([&waiting.claim.in_queue()], &waiting.claim, &thread.held);
            Some((name.clone(), edges.all, waiting.event))
        });
        for (name, edges, event) in writers.collect::<Vec<_>>() {
            // Nothing leads into the queue yet, so these close no cycle.
            self.add_edges(&name, edges, None, event, true)?;
        }
        Ok(())
    }

    /// `blocks_in` is the request that the thread is about to wait in, which may make the cycle actual.
    fn add_edges(
        &mut self,
        by: &Name,
        edges: Drafts,
        blocks_in: Option<Claim>,
        event: u64,
        commit: bool,
    ) -> Limited<Option<Cycle>> {
        if edges.is_empty() {
            return Ok(None);
        }
        let (moment, work) = (self.threads.now(by), &Work::default());
        let mut fresh = SmallVec::<[(Order, bool); 2]>::new();
        for (shape, [held_at, requested_at]) in edges {
            if self.graph.has(&shape, &moment) {
                continue;
            }
            let witness = Witness {
                moment: moment.clone(),
                thread: by.clone(),
                event,
                held_at,
                requested_at,
            };
            let order = Order { shape, witnesses: smallvec![witness], is_partial: false };
            let new = Edge { order: &order, witness: &order.witnesses[0] };
            let search = |supposing| Search { graph: &self.graph, new, supposing, work }.run();
            let found = search(false)?;
            if let Found::Cycle(cycle) = &found {
                let actual = blocks_in
                    .and_then(|request| waiting::cycle(&self.threads, by, &request, event));
                if actual.is_none() {
                    cycle
                        .iter()
                        .try_for_each(|edge| self.threads.vouch_for(&edge.witness.moment))?;
                }
                return Ok(Some(actual.unwrap_or_else(|| self.possible(cycle))));
            } else if self.graph.has_partial && matches!(search(true)?, Found::Cycle(_)) {
                return Err(EDGES);
            }
            let climb = matches!(found, Found::Nothing);
            fresh.push((order, climb));
        }
        for (order, climb) in fresh.into_iter().filter(|_| commit) {
            if climb || self.graph.renew(&order, self.thrift.witnesses).is_none() {
                self.graph.add(order, climb, work)?;
                self.threads.growth += 1;
            }
        }
        Ok(None)
    }

    fn possible(&self, cycle: &[Edge<'_>]) -> Cycle {
        let claim = |end: End, at: &Option<Name>| {
            let node = self.graph.node(end);
            Claim {
                name: node.name.clone(),
                kind: node.kind,
                shared: end.shared,
                is_try: false,
                at: at.clone(),
            }
        };
        let waits = cycle.iter().map(|Edge { order, witness }| {
            let held = claim(order.shape.held, &witness.held_at);
            let requested = claim(order.shape.requested, &witness.requested_at);
            Wait::new(&witness.thread, &held, &requested, witness.event)
        });
        Cycle::new(Deadlock::Possible, waits.collect())
    }
}
