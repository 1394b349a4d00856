//! The lock graph, and the search for a cycle whose edges could all be waiting at once.
//!
//! Invariants: the graph has no such cycle, so a new one passes through the new edge. Levels never
//! fall along an edge, so an edge that climbs closes no cycle and needs no search.

use super::clock::Moment;
use crate::property::limit::{Limit, Limited, Work};
use crate::property::name::Name;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

const EDGES: &Limit = &Limit::new(250_000, "edges in the lock graph");
/// Looking for an edge to replace takes quadratic time, so it stops in a graph of this many.
const REPLACE_BELOW: usize = 512;

/// A lock as one thread holds it or asks for it.
#[derive(Clone, Debug)]
pub(super) struct Claim {
    pub lock: Name,
    pub shared: bool,
    pub at: Option<Name>,
}

impl Claim {
    pub fn blocks(&self, request: &Claim) -> bool {
        self.lock == request.lock && !(self.shared && request.shared)
    }

    pub fn is_like(&self, other: &Claim) -> bool {
        self.lock == other.lock && self.shared == other.shared
    }
}

#[derive(Clone, Debug)]
pub(super) struct Edge {
    pub held: Claim,
    pub requested: Claim,
    pub thread: Name,
    pub event: u64,
    pub moment: Moment,
    /// The locks that the thread held exclusively, sorted.
    pub gates: Arc<[Name]>,
}

impl Edge {
    fn can_meet(&self, other: &Edge) -> bool {
        self.moment.is_concurrent_with(&other.moment) && !self.shares_a_gate(other)
    }

    fn shares_a_gate(&self, other: &Edge) -> bool {
        self.gates.iter().any(|gate| other.gates.binary_search(gate).is_ok())
    }
}

#[derive(Clone, Debug, Default)]
struct Lock {
    level: u64,
    /// The edges from this lock, grouped by the lock that they lead to.
    edges: Vec<(usize, Vec<usize>)>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Graph {
    ids: FxHashMap<Name, usize>,
    locks: Vec<Lock>,
    /// For each pair of locks, its place in the first one's list.
    groups: FxHashMap<(usize, usize), usize>,
    edges: Vec<Edge>,
}

impl Graph {
    pub fn size(&self) -> (usize, usize) {
        (self.locks.len(), self.groups.len())
    }

    /// A cycle that `new` would close, ending with `new`.
    pub fn cycle<'a>(&'a self, new: &'a Edge, work: &Work) -> Limited<Option<Vec<&'a Edge>>> {
        let ends = (self.ids.get(&new.requested.lock), self.ids.get(&new.held.lock));
        let (Some(&start), Some(&goal)) = ends else { return Ok(None) };
        let distances = self.distances(start, goal, work)?;
        // The edges worth trying from a lock, the nearest to the goal last.
        let options = |lock: usize| {
            let groups = self.locks[lock].edges.iter().filter(|(to, _)| distances.contains_key(to));
            let mut options: Vec<_> =
                groups.flat_map(|(to, ids)| ids.iter().map(|&id| (*to, &self.edges[id]))).collect();
            options.sort_by_key(|(to, _)| std::cmp::Reverse(distances[to]));
            options
        };
        // Depth first with a stack of its own, since a cycle may be as long as the graph.
        let mut path = vec![new];
        let mut stack = vec![(start, options(start))];
        while let Some((_, untried)) = stack.last_mut() {
            let Some((to, edge)) = untried.pop() else {
                stack.pop();
                path.pop();
                continue;
            };
            work.spend(path.len() * (1 + edge.gates.len()))?;
            let fits = path.last().is_some_and(|last| edge.held.blocks(&last.requested))
                && path.iter().all(|earlier| edge.can_meet(earlier));
            if fits && to == goal && new.held.blocks(&edge.requested) {
                path.push(edge);
                path.rotate_left(1);
                return Ok(Some(path));
            } else if fits && to != goal && stack.iter().all(|(lock, _)| *lock != to) {
                work.spend(self.locks[to].edges.len())?;
                path.push(edge);
                stack.push((to, options(to)));
            }
        }
        Ok(None)
    }

    /// For each lock on some path from `start` to `goal`, how far it is from `goal`.
    fn distances(
        &self,
        start: usize,
        goal: usize,
        work: &Work,
    ) -> Limited<FxHashMap<usize, usize>> {
        let reached = self.reach(start, self.locks[goal].level + 1, work)?;
        let mut distances = FxHashMap::default();
        if !reached.contains(&goal) {
            return Ok(distances);
        }
        let mut sources: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
        for &lock in &reached {
            self.locks[lock]
                .edges
                .iter()
                .for_each(|(to, _)| sources.entry(*to).or_default().push(lock));
        }
        let mut queue = std::collections::VecDeque::from([(goal, 0)]);
        while let Some((lock, distance)) = queue.pop_front() {
            distances.entry(lock).or_insert(distance);
            queue.extend(
                sources.remove(&lock).into_iter().flatten().map(|from| (from, distance + 1)),
            );
        }
        Ok(distances)
    }

    /// The locks below the level `ceiling` that can be reached from `start`.
    fn reach(&self, start: usize, ceiling: u64, work: &Work) -> Limited<FxHashSet<usize>> {
        let (mut reached, mut todo) = (FxHashSet::default(), vec![start]);
        while let Some(id) = todo.pop() {
            let lock = &self.locks[id];
            if lock.level < ceiling && reached.insert(id) {
                work.spend(1 + lock.edges.len())?;
                todo.extend(lock.edges.iter().map(|(to, _)| to));
            }
        }
        Ok(reached)
    }

    pub fn add(&mut self, new: Edge, work: &Work) -> Limited<()> {
        let (from, to) = (self.id(&new.held.lock), self.id(&new.requested.lock));
        let group = match self.groups.get(&(from, to)) {
            Some(&group) => group,
            None => self.connect(from, to, work)?,
        };
        let mut rivals = self.locks[from].edges[group].1.iter().copied();
        let small = self.edges.len() < REPLACE_BELOW;
        match rivals.find(|&old| small && self.replaces(&new, &self.edges[old])) {
            Some(old) => self.edges[old] = new,
            None => {
                self.locks[from].edges[group].1.push(self.edges.len());
                self.edges.push(new);
            }
        }
        EDGES.admit(self.edges.len())
    }

    fn connect(&mut self, from: usize, to: usize, work: &Work) -> Limited<usize> {
        let floor = self.locks[from].level;
        let low = self.reach(to, floor + 1, work)?;
        let level = if low.contains(&from) { floor } else { floor + 1 };
        low.into_iter().for_each(|lock| self.locks[lock].level = level);
        self.locks[from].edges.push((to, Vec::new()));
        Ok(*self.groups.entry((from, to)).or_insert(self.locks[from].edges.len() - 1))
    }

    /// Whether `new` can stand in for `old` in every cycle, now or later. This keeps the graph from
    /// growing when threads that do the same thing are spawned and joined for ever.
    fn replaces(&self, new: &Edge, old: &Edge) -> bool {
        let only_meets_old = |other: &Edge| {
            let rival =
                other.held.lock == old.held.lock || other.requested.lock == old.requested.lock;
            !rival && other.can_meet(old) && !other.can_meet(new)
        };
        old.moment.is_not_after(&new.moment)
            && old.held.is_like(&new.held)
            && old.requested.is_like(&new.requested)
            && old.gates == new.gates
            && !self.edges.iter().any(only_meets_old)
    }

    fn id(&mut self, lock: &Name) -> usize {
        *self.ids.entry(lock.clone()).or_insert_with(|| {
            self.locks.push(Lock::default());
            self.locks.len() - 1
        })
    }
}
