//! Finds the first thread that waits and can never move again.
//!
//! Most threads are cleared by the graph alone: they can reach a state where they move. In a whole
//! graph the rest are stuck. Otherwise each of the rest gets a search of its own, over the threads
//! that could help it.

use super::budget::{Budget, Limit};
use super::graph::Graph;
use super::machine::{Machine, State};
use super::program::{NodeId, Program};
use rustc_hash::FxHashSet;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

/// The work, in sizes of states, that a hunt may spend on one thread and on all of them.
const HUNT_EACH: usize = 4_000;
const HUNT_ALL: usize = 400_000;
/// The work that may go into refuting a fault that the bound may have caused.
const SECOND_OPINION: usize = 200_000;
/// How much larger than at its start a state may get in a search with no bound.
const GROWTH: usize = 32;

pub(super) struct Stuck {
    pub seat: usize,
    /// False if only the k-limited search says so.
    pub certain: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    CanMove,
    Never,
    /// It cannot move unless some call is unfolded past the bound.
    NotWithinBound,
    OutOfEffort,
}

pub(super) struct Liveness<'g> {
    graph: &'g Graph<'g>,
    /// The seats whose threads are known to be able to move, now or later.
    cleared: Vec<bool>,
}

impl<'g> Liveness<'g> {
    pub fn of(graph: &'g Graph<'g>) -> Self {
        let mut cleared = graph.moving.clone();
        for seat in graph.expanded_seats().filter(|&seat| graph.moving[seat]) {
            graph.mark_back_from(seat, &mut cleared);
        }
        Liveness { graph, cleared }
    }

    /// The first seat that the graph alone shows to be stuck.
    pub fn evident(&self) -> Option<usize> {
        let mut hopeful = self.cleared.clone();
        for seat in self.graph.open_seats() {
            if !hopeful[seat] {
                self.graph.mark_back_from(seat, &mut hopeful);
            }
        }
        hopeful.iter().position(|&hopeful| !hopeful)
    }

    /// Spends a fixed effort on finding a seat, before `end`, that is certainly stuck.
    pub fn hunt(&self, end: usize, budget: &mut Budget<'_>) -> Option<usize> {
        let exact = Machine { k: None, ..self.graph.machine };
        let mut left = HUNT_ALL;
        for seat in self.graph.expanded_seats().take(end).filter(|&seat| !self.cleared[seat]) {
            let mut effort = HUNT_EACH;
            if self.ask(seat, exact, &mut effort, budget).ok()? == Answer::Never {
                return Some(seat);
            }
            left = left.checked_sub(HUNT_EACH - effort + 1)?;
        }
        None
    }

    /// Decides k-liveness, for a k-limited search that ended.
    pub fn decide(&mut self, budget: &mut Budget<'_>) -> Result<Option<Stuck>, Limit> {
        // Going backwards, one answer clears many seats. Going forwards finds the shortest run.
        let seats = self.graph.expanded_seats();
        let Some(last) = self.first_stuck(seats.rev(), budget)? else { return Ok(None) };
        Ok(Some(self.first_stuck(0..last.seat, budget).ok().flatten().unwrap_or(last)))
    }

    fn first_stuck(
        &mut self,
        seats: impl Iterator<Item = usize>,
        budget: &mut Budget<'_>,
    ) -> Result<Option<Stuck>, Limit> {
        let tracking = |k| Machine { k, ..self.graph.machine };
        for seat in seats {
            if self.cleared[seat] {
                continue;
            }
            let mut answer = self.ask(seat, tracking(Some(0)), &mut { usize::MAX }, budget)?;
            if answer == Answer::NotWithinBound {
                answer = self.ask(seat, tracking(None), &mut { SECOND_OPINION }, budget)?;
            }
            if answer != Answer::CanMove {
                return Ok(Some(Stuck { seat, certain: answer == Answer::Never }));
            }
            self.graph.mark_back_from(seat, &mut self.cleared);
        }
        Ok(None)
    }

    /// Whether the thread in `seat` can still move. A k-limited `machine` tracks all of the
    /// state's channels as well. Small states go first, since finishing is what frees a waiter.
    fn ask(
        &self,
        seat: usize,
        machine: Machine<'_>,
        effort: &mut usize,
        budget: &mut Budget<'_>,
    ) -> Result<Answer, Limit> {
        let (number, thread) = self.graph.occupant(seat);
        let mut start = self.graph.state(number);
        start.threads[thread].watched = true;
        start.pinned = if machine.k.is_some() { start.channels.len() } else { 0 };
        if !anyone_may_answer(machine.program, &start, thread) {
            return Ok(Answer::Never);
        }
        let largest = if machine.k.is_some() { usize::MAX } else { start.size() + GROWTH };
        let mut answer = Answer::Never;
        let (mut seen, mut queue) = (FxHashSet::<Rc<[u8]>>::default(), BinaryHeap::new());
        let (mut packed, mut bytes) = (Vec::new(), 0);
        let mut found = vec![start];
        loop {
            for mut state in found {
                budget.compute(&state)?;
                *effort = effort.saturating_sub(state.size());
                keep_helpers(machine, &mut state);
                state.pack(&mut packed);
                if !seen.contains(packed.as_slice()) {
                    budget.store(seen.len(), bytes)?;
                    bytes += packed.len();
                    let packed: Rc<[u8]> = packed.as_slice().into();
                    seen.insert(Rc::clone(&packed));
                    queue.push((Reverse(state.size()), seen.len(), packed));
                }
            }
            let Some((Reverse(size), _, packed)) = queue.pop() else { return Ok(answer) };
            let state = machine.unpack(&packed);
            let moves = machine.moves(&state);
            let mut movers = moves.iter().flat_map(|step| [Some(step.offer), step.receiver]);
            if movers.any(|offer| offer.is_some_and(|offer| state.threads[offer.thread].watched)) {
                return Ok(Answer::CanMove);
            }
            if *effort == 0 || size > largest {
                return Ok(Answer::OutOfEffort);
            }
            if state.threads.iter().any(|thread| machine.is_folded(&state, thread)) {
                answer = Answer::NotWithinBound;
            }
            found = moves.into_iter().map(|step| machine.apply(&state, step, None)).collect();
        }
    }
}

/// Drops the threads that no chain of shared channels links to what the watched thread waits on.
/// Channels are never sent over channels, so no such link can appear later.
fn keep_helpers(machine: Machine<'_>, state: &mut State) {
    let mut linked = vec![false; state.channels.len()];
    let (mut kept, mut others): (Vec<_>, Vec<_>) =
        state.threads.drain(..).partition(|thread| thread.watched);
    for &node in machine.program.offers(kept[0].at()) {
        kept[0].subject(machine.program, node).into_iter().for_each(|at| linked[at] = true);
    }
    loop {
        let before = kept.len();
        kept.extend(others.extract_if(.., |thread| {
            let helps = thread.channels.iter().any(|&at| linked[at as usize]);
            if helps {
                thread.channels.iter().for_each(|&at| linked[at as usize] = true);
            }
            helps
        }));
        if kept.len() == before {
            break;
        }
    }
    state.threads = kept;
    machine.reduce(state);
}

/// Whether the text ahead of any other thread holds a statement that could release `waiter`.
fn anyone_may_answer(program: &Program, state: &State, waiter: usize) -> bool {
    let thread = &state.threads[waiter];
    program.offers(thread.at()).iter().any(|&offer| {
        let Some(channel) = thread.subject(program, offer) else { return true };
        let mut pending: Vec<(NodeId, u32)> = Vec::new();
        for other in state.threads.iter().filter(|other| !other.watched) {
            let names = other
                .stack
                .iter()
                .flat_map(|&id| program.node(id).needs.iter().map(move |&name| (id, name)));
            let held = names.zip(&other.channels).filter(|&(_, &held)| held as usize == channel);
            pending.extend(held.map(|(name, _)| name));
        }
        let own = std::mem::discriminant(&program.node(offer).op);
        let mut seen = FxHashSet::default();
        while let Some((id, name)) = pending.pop() {
            let node = program.node(id);
            if !node.needs.contains(&name) || !seen.insert((id, name)) {
                continue;
            }
            if node.op.subject() == Some(name) && std::mem::discriminant(&node.op) != own {
                return true;
            }
            pending.extend(node.successors().iter().map(|&next| (next, name)));
            if let Some(call) = node.op.call() {
                let passed = (0..).zip(&call.arguments).filter(|&(_, &given)| given == name);
                pending.extend(passed.map(|(at, _)| (program.defs[call.def].entry, at)));
            }
        }
        false
    })
}
