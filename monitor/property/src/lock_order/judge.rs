//! Turns a thread's unusual event into edges, and looks for a cycle through each.
//!
//! | Event | Edges |
//! |---|---|
//! | a request | from each lock held to the one requested; for a reader, to that lock's queue too |
//! | a request to write a lock that has been read | also from its queue to the lock |
//! | a wait | from each other lock held to the mutex, which is taken again, and to the condvar |
//! | a notification | from the condvar to each lock that was needed for it |

use super::claim::{Claim, Resource};
use super::clock::Moment;
use super::forget::EDGES;
use super::graph::{End, Gates, Graph, Node, Order, Shape, Witness};
use super::monitor::{LockOrderMonitor, READ, Turn};
use super::report::{Cycle, Deadlock, Wait};
use super::search::{Edge, Evidence, Found, Search};
use super::thread::HELD;
use super::waiting;
use crate::limit::{Limited, Work};
use crate::name::Name;
use crate::trace::{Event, Op};
use itertools::Itertools;
use smallvec::{SmallVec, smallvec};
use std::sync::Arc;

/// An edge, with the places of its two ends.
type Draft = (Shape, [Option<Name>; 2]);
type Drafts = SmallVec<[Draft; 2]>;

impl Graph {
    /// An edge from each of `held` to `requested`, made under the locks `gates`.
    fn drafts(&mut self, held: &[Claim], requested: &Claim, gates: &[Claim]) -> Drafts {
        let gates = Gates::new(gates.iter().map(|claim| self.end(claim)));
        let is_other = |held: &&Claim| (&held.name, held.kind) != (&requested.name, requested.kind);
        let draft = |held: &Claim| {
            let places = [held.at.clone(), requested.at.clone()];
            let (held, requested) = (self.end(held), self.end(requested));
            (Shape { held, requested, gates: gates.clone() }, places)
        };
        held.iter().filter(is_other).map(draft).collect()
    }

    fn order(&self, draft: Draft, moment: Moment, by: &Name, event: u64) -> Order {
        let ((shape, [held_at, requested_at]), thread) = (draft, by.clone());
        let locks = [shape.held, shape.requested].map(|end| self.node(end).serial);
        let witness =
            Witness { moment, thread, event, held_at, requested_at, locks, dropped_gates: 0 };
        Order { shape, witnesses: smallvec![witness], is_partial: false }
    }
}

impl LockOrderMonitor {
    /// The cycle that `event` closes.
    #[cold]
    pub(super) fn judge(&mut self, turn: Turn<'_>, event: &Event<'_>) -> Limited<Option<Cycle>> {
        let (thread, mut edges) = (&**self.threads.get(turn.by), Drafts::new());
        let mut claim = |name, kind, shared| self.scratch.claim(name, kind, shared, event);
        match &event.op {
            Op::Request { lock, shared, is_try, .. } | Op::Acquire { lock, shared, is_try, .. } => {
                let request = Claim { is_try: *is_try, ..claim(lock, Resource::Lock, *shared) };
                return self.judge_request(turn, request, matches!(event.op, Op::Request { .. }));
            }
            Op::Wait { condvar, lock, timed, .. } => {
                let others =
                    thread.held.iter().filter(|it| !it.name.is(lock)).cloned().collect_vec();
                edges = self.graph.drafts(&others, &claim(lock, Resource::Lock, false), &others);
                if !timed {
                    let condvar = claim(condvar, Resource::Condvar, false);
                    edges.extend(self.graph.drafts(&others, &condvar, &others));
                }
            }
            Op::Notify { condvar, .. } => {
                let condvar = [claim(condvar, Resource::Condvar, false)];
                let needs = thread.needs().cloned().collect_vec();
                for (index, need) in needs.iter().enumerate().filter(|(_, need)| !need.is_try) {
                    edges.extend(self.graph.drafts(&condvar, need, &needs[..index]));
                }
            }
            _ => {}
        }
        self.add_edges(turn, edges, None)
    }

    /// The same for a `request`, in which the thread `blocks`, or for an `acquire` that had none.
    fn judge_request(
        &mut self,
        turn: Turn<'_>,
        request: Claim,
        blocks: bool,
    ) -> Limited<Option<Cycle>> {
        let Turn { by, number, commit } = turn;
        let (held, Claim { name, shared, is_try, .. }) = (&self.threads.get(by).held, &request);
        HELD.admit(held.len() + usize::from(!blocks))?;
        if let Some(own) = held.iter().find(|own| !is_try && own.blocks(&request)) {
            return Ok(Some(Cycle::actual(vec![Wait::new(by, own, &request, number)])));
        }
        let (is_read, is_nested) = (self.read.contains(name), !is_try && !held.is_empty());
        let is_new_queue = !self.graph.ids.contains_key(&(name.clone(), Resource::Queue));
        let mut edges = Drafts::new();
        if is_nested {
            edges = self.graph.drafts(held, &request, held);
        }
        if *shared && is_nested {
            edges.extend(self.graph.drafts(held, &request.in_queue(), held));
        } else if !shared && !is_try && is_read {
            edges.extend(self.graph.drafts(&[request.in_queue()], &request, held));
        }
        if *shared && !is_read && commit {
            READ.admit(self.read.len() + 1)?;
            Arc::make_mut(&mut self.read).insert(name.clone());
            self.epoch += 1;
            if self.written.contains(name) || self.written.len() >= READ.most {
                self.add_waiting_writers(name)?;
                self.add_earlier_writers(&request, number)?;
            }
        }
        if *shared && is_nested && is_new_queue {
            self.add_waiting_writers(name)?;
        }
        self.add_edges(turn, edges, blocks.then_some(request))
    }

    /// Gives their edges to the writers that asked for `lock` before anybody had read it.
    fn add_waiting_writers(&mut self, lock: &Name) -> Limited<()> {
        let writers = self.threads.running.iter().filter_map(|(name, thread)| {
            let (claim, event) = thread.waiting.as_ref()?;
            (claim.is_write() && claim.name == *lock).then(|| {
                (name.clone(), self.graph.drafts(&[claim.in_queue()], claim, &thread.held), *event)
            })
        });
        for (name, edges, number) in writers.collect::<Vec<_>>() {
            // Nothing leads into the queue yet, so these close no cycle.
            self.add_edges(Turn { by: &name, number, commit: true }, edges, None)?;
        }
        Ok(())
    }

    /// Adds one partial order for all who wrote a lock before its first `read`, while it passed for
    /// a mutex. Its queue is its own gate, which keeps it apart from the orders of later writers.
    fn add_earlier_writers(&mut self, read: &Claim, event: u64) -> Limited<()> {
        let write = Claim { shared: false, at: None, ..read.clone() };
        let (queue, by) = (&[write.in_queue()], &Name::new("an earlier writer"));
        let draft = self.graph.drafts(queue, &write, queue).remove(0);
        let order = self.graph.order(draft, Moment::default(), by, event);
        self.graph.has_partial = true;
        self.graph.add(Order { is_partial: true, ..order }, false, &Work::default())
    }

    /// `blocks_in` is the request that the thread is about to wait in, which may make the cycle actual.
    fn add_edges(
        &mut self,
        Turn { by, number: event, commit }: Turn<'_>,
        edges: Drafts,
        blocks_in: Option<Claim>,
    ) -> Limited<Option<Cycle>> {
        if edges.is_empty() {
            return Ok(None);
        }
        let (moment, work) = (self.threads.now(by), &Work::default());
        let mut fresh = SmallVec::<[(Order, bool); 2]>::new();
        for draft in edges {
            if self.graph.has(&draft.0, &moment) {
                continue;
            }
            let order = self.graph.order(draft, moment.clone(), by, event);
            let new = Edge { order: &order, witness: &order.witnesses[0] };
            let search = |evidence| Search { graph: &self.graph, new, evidence, work }.run();
            let found = search(Evidence::Merged)?;
            if let Found::Cycle(cycle) = &found {
                let actual = blocks_in.and_then(|it| waiting::cycle(&self.threads, by, &it, event));
                if actual.is_some() {
                    return Ok(actual);
                }
                // Merging invents no cycle of two edges. A longer one has to be confirmed.
                return Ok(Some(match cycle.len() {
                    2 => self.possible(cycle, true),
                    _ if let Found::Cycle(own) = search(Evidence::Own)? => {
                        self.possible(&own, true)
                    }
                    _ => self.possible(cycle, false),
                }));
            } else if self.graph.has_partial
                && let Found::Cycle(cycle) = search(Evidence::Lost)?
            {
                let is_supposed = cycle.iter().any(Edge::is_supposed);
                return is_supposed.then(|| Some(self.possible(&cycle, false))).ok_or(EDGES);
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
            let (name, at) = (name.clone(), at.clone());
            Claim { name, kind: *kind, shared: end.shared, is_try: false, at }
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
