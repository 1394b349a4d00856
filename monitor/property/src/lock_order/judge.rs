//! Turns a thread's unusual event into edges, and looks for a cycle through each.
//!
//! | Event | Edges |
//! |---|---|
//! | a request | from each lock held to the one requested; for a reader, to that lock's queue too |
//! | a request to write a lock that has been read | also from its queue to the lock |
//! | a wait | from each other lock held to the mutex, which is taken again, and to the condvar |
//! | a notification | from the condvar to each lock that was needed for it |

use super::claim::{Claim, Resource};
use super::forget::EDGES;
use super::graph::{End, Gates, Graph, Node, Order, Shape, Witness};
use super::monitor::LockOrderMonitor;
use super::report::{Cycle, Deadlock, Wait};
use super::search::{Edge, Evidence, Found, Search};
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
                let claim = self.scratch.claim(lock, Resource::Lock, *shared, event);
                let blocks = matches!(event.op, Op::Request { .. });
                return self.judge_request(
                    by,
                    Claim { is_try: *is_try, ..claim },
                    blocks,
                    number,
                    commit,
                );
            }
            Op::Wait { condvar, lock, timed, .. } => {
                let others: Vec<Claim> =
                    thread.held.iter().filter(|held| !held.name.is(lock)).cloned().collect();
                edges.add(
                    &others,
                    &self.scratch.claim(lock, Resource::Lock, false, event),
                    &others,
                );
                if !timed {
                    let condvar = self.scratch.claim(condvar, Resource::Condvar, false, event);
                    edges.add(&others, &condvar, &others);
                }
            }
            Op::Notify { condvar, .. } => {
                let condvar = self.scratch.claim(condvar, Resource::Condvar, false, event);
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

    /// The same for a `request`, in which the thread `blocks`, or for an `acquire` that had none.
    fn judge_request(
        &mut self,
        by: &Name,
        request: Claim,
        blocks: bool,
        number: u64,
        commit: bool,
    ) -> Limited<Option<Cycle>> {
        let (held, Claim { name, shared, is_try, .. }) = (&self.threads.get(by).held, &request);
        HELD.admit(held.len() + usize::from(!blocks))?;
        if let Some(own) = held.iter().find(|own| !is_try && own.blocks(&request)) {
            return Ok(Some(Cycle::actual(vec![Wait::new(by, own, &request, number)])));
        }
        let (is_read, is_nested) = (self.read.contains(name), !is_try && !held.is_empty());
        let is_new_queue = !self.graph.ids.contains_key(&(name.clone(), Resource::Queue));
        let mut edges = Edges { graph: &mut self.graph, all: SmallVec::new() };
        if is_nested {
            edges.add(held, &request, held);
        }
        if *shared && is_nested {
            edges.add(held, &request.in_queue(), held);
        } else if !shared && !is_try && is_read {
            edges.add([&request.in_queue()], &request, held);
        }
        let all = edges.all;
        if *shared && !is_read && commit {
            READ.admit(self.read.len() + 1)?;
            Arc::make_mut(&mut self.read).insert(name.clone());
            self.epoch += 1;
        }
        if *shared && is_nested && is_new_queue {
            self.add_waiting_writers(name)?;
        }
        self.add_edges(by, all, blocks.then_some(request), number, commit)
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
                locks: [shape.held, shape.requested].map(|end| self.graph.node(end).serial),
                dropped_gates: 0,
            };
            let order = Order { shape, witnesses: smallvec![witness], is_partial: false };
            let new = Edge { order: &order, witness: &order.witnesses[0] };
            let search = |evidence| Search { graph: &self.graph, new, evidence, work }.run();
            let found = search(Evidence::Merged)?;
            if let Found::Cycle(cycle) = &found {
                if let Some(actual) =
                    blocks_in.and_then(|request| waiting::cycle(&self.threads, by, &request, event))
                {
                    return Ok(Some(actual));
                }
                // Merging invents no cycle of two edges. A longer one has to be confirmed.
                return Ok(Some(match cycle.len() {
                    2 => self.possible(cycle, true),
                    _ if let Found::Cycle(own) = search(Evidence::Own)? => {
                        self.possible(&own, true)
                    }
                    _ => self.possible(cycle, false),
                }));
            } else if self.graph.has_partial && matches!(search(Evidence::Lost)?, Found::Cycle(_)) {
                return Err(EDGES);
            }
            let climb = matches!(found, Found::Nothing);
            fresh.push((order, climb));
        }
        for (order, climb) in fresh.into_iter().filter(|_| commit) {
            if climb || self.graph.renew(&order, self.retention.witnesses).is_none() {
                self.graph.add(order, climb, work)?;
                self.threads.growth += 1;
            }
        }
        Ok(None)
    }

    fn possible(&self, cycle: &[Edge<'_>], is_confirmed: bool) -> Cycle {
        let claim = |end: End, at: &Option<Name>| {
            let Node { name, kind, .. } = self.graph.node(end);
            Claim {
                name: name.clone(),
                kind: *kind,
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
        let is_lost = |Edge { witness, .. }: &Edge<'_>| {
            self.threads.may_have_lost(&witness.moment, witness.event)
        };
        let is_certain = is_confirmed && !cycle.iter().any(is_lost);
        Cycle { deadlock: Deadlock::Possible, waits: waits.collect(), is_certain }
    }
}
