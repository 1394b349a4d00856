//! Finds the first thread that waits and can never move again.
//!
//! Most threads are cleared by the graph alone: they can reach a state where they move. In a whole
//! graph the rest are stuck. Otherwise each of the rest gets a search of its own, over the threads
//! that could help it.

use super::graph::Marks;
use super::{Graph, Semantics};
use crate::search::{Budget, Cutoff, Search};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The work, in sizes of states, that a hunt may spend on one thread and on all of them.
const HUNT_EACH: usize = 4_000;
const HUNT_ALL: usize = 400_000;
/// How much larger than at its start a state may get in the search for one thread.
const GROWTH: usize = 32;

pub struct Liveness<'g, M> {
    graph: &'g Graph<M>,
    /// The threads that are known to be able to move, now or later.
    cleared: Marks,
}

impl<'g, M: Semantics> Liveness<'g, M> {
    pub fn of(graph: &'g Graph<M>) -> Self {
        let mut cleared = Marks { threads: graph.moving.clone(), ..Marks::default() };
        for thread in graph.expanded_threads().filter(|&thread| graph.moving[thread]) {
            graph.mark_back_from(thread, &mut cleared);
        }
        Liveness { graph, cleared }
    }

    /// The first thread that the graph alone shows to be stuck.
    pub fn evident(&self) -> Option<usize> {
        self.at_risk().next().map(|(thread, _)| thread)
    }

    /// All such threads. Those whose fate a contest decides come first, with its chooser's position.
    pub fn at_risk(&self) -> impl Iterator<Item = (usize, Option<usize>)> {
        let mut hopeful = self.cleared.clone();
        for thread in self.graph.open_threads() {
            if !hopeful.threads[thread] {
                self.graph.mark_back_from(thread, &mut hopeful);
            }
        }
        let Marks { threads, branches } = hopeful;
        let contested = branches.into_keys().map(|(thread, chooser)| (thread, Some(chooser)));
        let all = contested.chain((0..threads.len()).map(|thread| (thread, None)));
        all.filter(move |&(thread, _)| !threads[thread] && !self.graph.spared[thread])
    }

    /// Spends a fixed effort on finding a thread, before `end`, that is certainly stuck.
    pub fn hunt(&self, exact: M, end: usize, budget: &mut Budget<'_>) -> Option<usize> {
        let mut left = HUNT_ALL;
        let is_suspect =
            |&thread: &usize| !self.cleared.threads[thread] && !self.graph.spared[thread];
        for thread in self.graph.expanded_threads().take(end).filter(is_suspect) {
            let mut effort = HUNT_EACH;
            let (number, position) = self.graph.locate(thread);
            let state = self.graph.state(number);
            if is_stuck(exact, state, position, &mut effort, budget).ok()? {
                return Some(thread);
            }
            left = left.checked_sub(HUNT_EACH - effort + 1)?;
        }
        None
    }
}

/// Whether `thread` is shown never to move again, within the `effort`. Small states go first, since
/// finishing is what frees a waiter.
pub fn is_stuck<M: Semantics>(
    machine: M,
    mut start: M::State,
    thread: usize,
    effort: &mut usize,
    budget: &mut Budget<'_>,
) -> Result<bool, Cutoff> {
    if !machine.watch(&mut start, thread) {
        return Ok(true);
    }
    let largest = machine.size(&start)? + GROWTH;
    let (mut seen, mut queue) = (Search::<[u8], ()>::new(), BinaryHeap::new());
    let mut packed = Vec::new();
    budget.free_memory();
    // Says whether the state is new.
    let mut visit =
        |mut state, seen: &mut Search<_, _>, queue: &mut BinaryHeap<_>, effort: &mut usize| {
            *effort = effort.saturating_sub(machine.charge(&state, budget)?);
            machine.keep_helpers(&mut state);
            machine.pack(&state, &mut packed);
            let (number, is_new) = seen.number(&packed[..], <[u8]>::len, budget)?;
            if is_new {
                queue.push((Reverse(machine.size(&state)?), number));
            }
            Ok::<_, Cutoff>(is_new)
        };
    visit(start, &mut seen, &mut queue, effort)?;
    while let Some((Reverse(size), number)) = queue.pop() {
        let state = machine.unpack(&seen[number]);
        let expansion = machine.expand(&state);
        let can_move = M::watched(&state).is_none_or(|thread| !expansion.waiting[thread]);
        if can_move || expansion.open || *effort == 0 || size > largest {
            return Ok(false);
        }
        let mut leads_on = false;
        for (index, &step) in expansion.moves.iter().enumerate() {
            if index == expansion.ample && leads_on {
                break;
            }
            leads_on |= visit(machine.successor(&state, step), &mut seen, &mut queue, effort)?;
        }
    }
    Ok(true)
}
