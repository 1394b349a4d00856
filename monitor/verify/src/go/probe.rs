//! Single runs, for faults that lie deeper than a breadth-first search can reach.
//!
//! A *path* is the index of the move taken from each state, from the start.

use crate::go::code::Op;
use crate::go::machine::{Action, Machine, Rest, State};
use crate::search::{Budget, Cutoff, Search};
use crate::threads::{Semantics, is_stuck, mix};
use std::{cmp::Reverse, iter::successors};

/// The work, in sizes of states, that may go into showing that one thread is stuck.
const ASK_EFFORT: usize = 30_000;
/// The work that may go into seeing what follows a fault.
const AFTERMATH: usize = 200_000;
/// A run of so many steps counts as one that never ends.
const ENDLESS: u64 = 2_000;
/// The most steps in a turn of a loop that may be skipped.
const TURN: usize = 200;

pub enum Found {
    Unsafe(Vec<usize>),
    /// The path, and the thread that is stuck at its end.
    Stuck(Vec<usize>, usize),
}

/// Takes seeded random runs of several lengths, and hands each fault to `accept`, until that takes
/// one or `work` is spent. Unsafe states count only `with_unsafe`.
pub fn probe(
    machine: Machine<'_>,
    mut work: usize,
    with_unsafe: bool,
    budget: &mut Budget<'_>,
    mut accept: impl FnMut(Found, &mut Budget<'_>) -> bool,
) -> Result<(), Cutoff> {
    'rounds: for round in 0..1000 {
        if work == 0 {
            break;
        }
        let (mut state, mut path) = (machine.initial(), Vec::new());
        let length = 32 << (2 * (round % 7));
        let expansion = loop {
            work = work.saturating_sub(machine.charge(&state, budget)? + 4);
            if with_unsafe && machine.is_unsafe(&state) {
                if accept(Found::Unsafe(path), budget) {
                    return Ok(());
                }
                continue 'rounds;
            }
            let expansion = machine.expand(&state);
            if expansion.moves.is_empty() || path.len() == length || work == 0 {
                break expansion;
            }
            let random = mix(round, path.len() as u64) as usize;
            let among = if random & 3 == 0 { expansion.moves.len() } else { expansion.ample };
            let index = (random >> 8) % among;
            if let Action::PassExit = expansion.moves[index].action {
                break expansion;
            }
            state = machine.successor(&state, expansion.moves[index]);
            path.push(index);
        };
        let is_judged = machine.is_judged(&state, &expansion.waiting);
        let waiters = (0..expansion.waiting.len()).filter(|&at| is_judged && expansion.waiting[at]);
        for thread in waiters.take(4) {
            let mut effort = ASK_EFFORT;
            if is_stuck(machine, state.clone(), thread, &mut effort, budget)? {
                if accept(Found::Stuck(path, thread), budget) {
                    return Ok(());
                }
                continue 'rounds;
            }
            work = work.saturating_sub(ASK_EFFORT - effort);
        }
    }
    Ok(())
}

/// Whether `thread` is at the test of a loop that ends, and can take a turn alone that changes
/// nothing. It may then as well leave at once, however many turns its count asks for.
pub fn can_skip_turns(machine: Machine<'_>, start: &State, thread: usize) -> bool {
    let (own, program) = (&start.threads[thread], machine.program);
    let step = |state: &State| {
        let moves = machine.expand(state).moves;
        let step = moves.into_iter().find(|it| state.threads[it.thread].label == own.label)?;
        Some((machine.successor(state, step), step.action))
    };
    let rest = |(state, _): &(State, _)| step(state).filter(|it| !matches!(it.1, Action::Run(1..)));
    matches!(program.at(own.frame().pc.saturating_sub(1)).op, Op::Finite(true))
        && successors(step(start), rest)
            .take(TURN)
            .any(|(state, _)| machine.packed(&state) == machine.packed(start))
}

/// Whether random runs find one in which no panic is fatal. The entry moves whenever it can, so
/// that a goroutine which spins beside it does not pass for such a run.
pub fn avoids_panic(machine: Machine<'_>, budget: &mut Budget<'_>) -> Result<bool, Cutoff> {
    let panics = |state: &State| {
        state.is_over || state.threads.iter().any(|it| it.rest == Rest::Panic || it.flags.dying)
    };
    'rounds: for round in 0..16 {
        let mut state = machine.initial();
        for step in 0..ENDLESS {
            machine.charge(&state, budget)?;
            if panics(&state) {
                continue 'rounds;
            }
            let mut moves = machine.expand(&state).moves;
            moves.retain(|it| !matches!(it.action, Action::PassExit));
            if moves.iter().any(|it| machine.is_entry(&state.threads[it.thread])) {
                moves.retain(|it| machine.is_entry(&state.threads[it.thread]));
            }
            let Some(first) = (mix(round, step) as usize).checked_rem(moves.len()) else { break };
            moves.rotate_left(first);
            let mut successors = moves.iter().map(|&it| machine.successor(&state, it));
            let Some(next) = successors.find(|next| !panics(next)) else { continue 'rounds };
            state = next;
        }
        return Ok(true);
    }
    Ok(false)
}

/// Lengthens the path to a stuck `thread` if that leaves more threads stuck, and returns them all.
/// The first thread to be doomed often only waits for the ones that hold the cause.
pub fn aftermath(
    machine: Machine<'_>,
    path: &mut Vec<usize>,
    thread: usize,
    budget: &mut Budget<'_>,
) -> Vec<usize> {
    let start = path.iter().fold(machine.initial(), |state, &index| {
        machine.successor(&state, machine.expand(&state).moves[index])
    });
    let mut search = Search::<[u8], usize>::new();
    let mut brief = Budget::with_steps(budget.rest(usize::MAX), AFTERMATH);
    // At the end of a test, the goroutines that leak are those left once the rest have ended.
    let leaks = machine.ends_test(&start.threads[thread]);
    // The best score so far, and its state.
    let mut best = (None, 0);
    let mut explore = || -> Result<(), Cutoff> {
        search.number(machine.packed(&start), <[u8]>::len, &mut brief)?;
        while let Some(source) = search.next_state() {
            let state = machine.unpack(&search[source]);
            let expansion = machine.expand(&state);
            let waiters = expansion.waiting.iter().filter(|&&waits| waits).count();
            // Where nothing can move, every waiter is stuck. Elsewhere some may only be passing.
            let is_still = expansion.moves.is_empty() && waiters > 0;
            let left = if leaks && !is_still { state.threads.len() } else { 0 };
            let score = Some((is_still, Reverse(left), waiters));
            if score > best.0 {
                best = (score, source);
            }
            for (action, &step) in expansion.moves.iter().enumerate() {
                let next = machine.successor(&state, step);
                machine.charge(&next, &mut brief)?;
                if next.is_over || matches!(step.action, Action::Unwind) || machine.is_unsafe(&next)
                {
                    continue;
                }
                if let (target, true) =
                    search.number(machine.packed(&next), <[u8]>::len, &mut brief)?
                {
                    search.connect(source, action, target, &mut brief)?;
                }
            }
        }
        Ok(())
    };
    // A search that is cut short still has a best state.
    let _ = explore();
    let mut stuck_in = |state: &State, known: Option<usize>| -> Vec<usize> {
        let waiting = machine.expand(state).waiting;
        let mut never =
            |at| is_stuck(machine, state.clone(), at, &mut { ASK_EFFORT }, budget) == Ok(true);
        (0..waiting.len()).filter(|&at| known == Some(at) || waiting[at] && never(at)).collect()
    };
    let now = stuck_in(&start, Some(thread));
    if best.1 == 0 {
        return now;
    }
    let end = machine.unpack(&search[best.1]);
    let later = stuck_in(&end, end.threads.iter().position(|it| leaks && machine.ends_test(it)));
    if later.len() <= now.len() && !(leaks && now.len() == 1) {
        return now;
    }
    path.extend(search.path_to(best.1).iter().map(|edge| edge.action));
    later
}
