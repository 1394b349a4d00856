//! Follows what each thread holds, and turns its requests into edges of the lock graph.

use super::clock::{Clock, Lanes};
use super::graph::{Claim, Edge, Graph};
use super::report::{Cycle, Deadlock, Wait};
use crate::property::limit::{Decided, Limit, Limited, Work};
use crate::property::name::{Name, Names};
use crate::trace::{Event, Op};
use crate::{Checker, Verdict};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;

const HELD: &Limit = &Limit::new(1024, "locks held by one thread");
const THREADS: &Limit = &Limit::new(100_000, "threads that are not yet joined");
/// How many joined threads are remembered, in case another thread joins them too.
const JOINED: usize = 100;

#[derive(Clone, Debug, Default)]
struct Thread {
    held: Vec<Claim>,
    /// The request that it is blocked in, and that event's number.
    waiting: Option<(Claim, u64)>,
    /// The locks held and requested, in order, of each request since its last spawn or join.
    seen: FxHashSet<Box<[(Name, bool)]>>,
    clock: Clock,
    joined: bool,
}

/// The lock-order checker. It needs no specification.
///
/// ```
/// use protoll_monitor::{Checker, Verdict, property::lock_order::LockOrderMonitor};
///
/// assert_eq!(LockOrderMonitor::new().verdict(), Verdict::Pending);
/// ```
#[derive(Clone, Debug, Default)]
pub struct LockOrderMonitor {
    events: u64,
    decided: Option<Box<Decided>>,
    threads: FxHashMap<Name, Thread>,
    /// The number of threads at which the idle ones are dropped.
    sweep_at: usize,
    names: Names,
    /// Room to build a key of [`Thread::seen`].
    key: Vec<(Name, bool)>,
    graph: Graph,
    lanes: Lanes,
    joined: VecDeque<Name>,
    cycle: Option<Cycle>,
}

impl LockOrderMonitor {
    /// A checker that has seen no event.
    pub fn new() -> LockOrderMonitor {
        LockOrderMonitor::default()
    }

    /// The kind of deadlock found, if any.
    pub fn deadlock(&self) -> Option<Deadlock> {
        self.cycle.as_ref().map(|cycle| cycle.deadlock)
    }

    /// The cycle found, ending with the request that closed it. It is empty if there is none.
    pub fn cycle(&self) -> &[Wait] {
        self.cycle.as_ref().map_or(&[], |cycle| &cycle.waits)
    }

    /// Takes `event`, or with `commit` unset only says whether it would close a cycle.
    fn apply(&mut self, event: &Event<'_>, number: u64, commit: bool) -> Limited<Option<Cycle>> {
        match &event.op {
            Op::Request { by, lock, shared, is_try } | Op::Acquire { by, lock, shared, is_try } => {
                let at = event.at.as_deref().map(|at| self.names.get(at));
                let claim = Claim { lock: self.names.get(lock), shared: *shared, at };
                let (by, waits) = (self.names.get(by), matches!(event.op, Op::Request { .. }));
                let mut thread = self.threads.entry(by.clone()).or_default();
                if !is_try && !thread.held.is_empty() {
                    self.key.clear();
                    let claims = thread.held.iter().chain([&claim]);
                    self.key.extend(claims.map(|claim| (claim.lock.clone(), claim.shared)));
                    if !thread.seen.contains(&self.key[..]) {
                        if let Some(cycle) = self.new_request(&by, &claim, waits, number, commit)? {
                            return Ok(Some(cycle));
                        }
                        thread = self.threads.entry(by).or_default();
                    }
                }
                if commit && waits {
                    thread.waiting = (!is_try).then_some((claim, number));
                } else if commit {
                    thread.waiting = None;
                    thread.held.push(claim);
                    HELD.admit(thread.held.len())?;
                }
            }
            _ if !commit => {}
            Op::Release { by, lock, shared } => {
                let (by, lock) = (self.names.get(by), self.names.get(lock));
                if let Some(Thread { held, waiting, .. }) = self.threads.get_mut(&by) {
                    // A trace need not repeat `shared` on the release.
                    let same = held.iter().rposition(|c| c.lock == lock && c.shared == *shared);
                    let index = same.or_else(|| held.iter().rposition(|c| c.lock == lock));
                    index.map(|index| held.remove(index));
                    *waiting = None;
                }
            }
            Op::Spawn { parent, child, .. } => {
                let (parent, child) = (self.names.get(parent), self.names.get(child));
                self.order(parent, child).joined = false;
            }
            Op::Join { by, child } => {
                let (by, child) = (self.names.get(by), self.names.get(child));
                self.order(child.clone(), by);
                self.forget(child);
            }
            _ => {}
        }
        if self.threads.len() > self.sweep_at {
            // A thread that holds nothing and is ordered with no other is as good as new.
            self.threads.retain(|_, thread| !thread.held.is_empty() || !thread.clock.is_blank());
            self.sweep_at = (2 * self.threads.len()).min(THREADS.most) + 4096;
            THREADS.admit(self.threads.len())?;
        }
        Ok(None)
    }

    /// Puts all that `earlier` has done before all that `later` will do.
    fn order(&mut self, earlier: Name, later: Name) -> &mut Thread {
        let earlier = self.threads.entry(earlier).or_default();
        earlier.clock.publish();
        earlier.seen.clear();
        let clock = earlier.clock.clone();
        let later = self.threads.entry(later).or_default();
        later.clock.follow(&clock);
        later
    }

    fn forget(&mut self, joined: Name) {
        let thread = self.threads.entry(joined.clone()).or_default();
        self.lanes.leave(&mut thread.clock);
        thread.joined = true;
        self.joined.push_back(joined);
        if self.joined.len() > JOINED
            && let Some(oldest) = self.joined.pop_front()
            && self
                .threads
                .get(&oldest)
                .is_some_and(|thread| thread.joined && thread.held.is_empty())
        {
            self.threads.remove(&oldest);
        }
    }

    /// Judges a request that the thread has not made in this moment with these locks held.
    #[cold]
    fn new_request(
        &mut self,
        by: &Name,
        request: &Claim,
        waits: bool,
        event: u64,
        commit: bool,
    ) -> Limited<Option<Cycle>> {
        let thread = self.threads.entry(by.clone()).or_default();
        if let Some(held) = thread.held.iter().find(|held| held.blocks(request)) {
            let waits = vec![wait(by, held, request, event)];
            return Ok(Some(Cycle { deadlock: Deadlock::Actual, waits }));
        }
        let moment = self.lanes.now(&mut thread.clock)?;
        let exclusive = thread.held.iter().filter(|held| !held.shared);
        let mut gates: Vec<Name> = exclusive.map(|held| held.lock.clone()).collect();
        gates.sort();
        let gates = Arc::<[Name]>::from(gates);
        let edge = |held: &Claim| Edge {
            held: held.clone(),
            requested: request.clone(),
            thread: by.clone(),
            event,
            moment: moment.clone(),
            gates: gates.clone(),
        };
        let others = thread.held.iter().filter(|held| held.lock != request.lock);
        let (edges, work): (Vec<Edge>, _) = (others.map(edge).collect(), Work::default());
        for edge in &edges {
            let Some(cycle) = self.graph.cycle(edge, &work)? else { continue };
            let possible = || Cycle {
                deadlock: Deadlock::Possible,
                waits: cycle
                    .iter()
                    .map(|e| wait(&e.thread, &e.held, &e.requested, e.event))
                    .collect(),
            };
            let actual = waits.then(|| self.waiting_cycle(by, request, event)).flatten();
            return Ok(Some(actual.unwrap_or_else(possible)));
        }
        if commit {
            edges.into_iter().try_for_each(|edge| self.graph.add(edge, &work))?;
            self.threads.entry(by.clone()).or_default().seen.insert(self.key[..].into());
        }
        Ok(None)
    }

    /// The shortest cycle of threads that would wait for each other once `by` waits for `request`.
    fn waiting_cycle(&self, by: &Name, request: &Claim, event: u64) -> Option<Cycle> {
        let blocked = self.threads.iter().filter(|(name, t)| t.waiting.is_some() && *name != by);
        let mut blocked: Vec<_> = blocked.collect();
        // Each entry: a waiting thread's edge, and the entry of the thread that waits for it.
        let mut found: Vec<(Wait, &Claim, Option<usize>)> = Vec::new();
        let mut current = None;
        loop {
            let wanted = current.map_or(request, |index: usize| found[index].1);
            let own = self.threads.get(by)?.held.iter().find(|held| held.blocks(wanted));
            if let Some(held) = own {
                let chain = std::iter::successors(current, |&index| found[index].2);
                let mut waits: Vec<Wait> = chain.map(|index| found[index].0.clone()).collect();
                waits.reverse();
                waits.push(wait(by, held, request, event));
                return Some(Cycle { deadlock: Deadlock::Actual, waits });
            }
            blocked.retain(|&(name, thread)| {
                let held = thread.held.iter().find(|held| held.blocks(wanted));
                let Some((held, (next, since))) = held.zip(thread.waiting.as_ref()) else {
                    return true;
                };
                found.push((wait(name, held, next, *since), next, current));
                false
            });
            current = Some(current.map_or(0, |index| index + 1));
            found.get(current?)?;
        }
    }
}

fn wait(thread: &Name, held: &Claim, requested: &Claim, event: u64) -> Wait {
    Wait {
        thread: thread.to_string(),
        holds: held.lock.to_string(),
        holds_shared: held.shared,
        holds_at: held.at.as_ref().map(Name::to_string),
        requests: requested.lock.to_string(),
        requests_shared: requested.shared,
        requests_at: requested.at.as_ref().map(Name::to_string),
        event,
    }
}

impl Checker for LockOrderMonitor {
    fn step(&mut self, event: &Event<'_>) -> ControlFlow<Verdict> {
        if self.decided.is_none() {
            self.events += 1;
            self.decided = Some(match self.apply(event, self.events, true) {
                Ok(None) => return ControlFlow::Continue(()),
                Ok(Some(cycle)) => {
                    Decided::new(Verdict::Violated, self.cycle.insert(cycle).to_string())
                }
                Err(limit) => Decided::unknown(limit, self.events),
            });
        }
        Decided::flow(&self.decided)
    }

    fn verdict(&self) -> Verdict {
        self.decided.as_ref().map_or(Verdict::Pending, |decided| decided.verdict)
    }

    fn finish(&mut self) -> Verdict {
        let why = self.explain();
        self.decided.get_or_insert_with(|| Decided::new(Verdict::Satisfied, why)).verdict
    }

    fn explain(&self) -> String {
        let (locks, orders) = self.graph.size();
        match &self.decided {
            Some(decided) => decided.why.clone(),
            None if locks == 0 => {
                "no deadlock: no thread waited for a lock while it held another".into()
            }
            None => format!("no deadlock (locks nested: {locks}; orders seen: {orders})"),
        }
    }

    fn objection(&mut self, event: &Event<'_>) -> Option<String> {
        if self.decided.is_some() {
            return None;
        }
        Some(self.apply(event, self.events + 1, false).ok()??.to_string())
    }
}
