//! Single runs, for faults that lie deeper than a breadth-first search can reach.
//!
//! A *path* is the index of the move taken from each state, from the start.

use crate::search::{Budget, Cutoff, Search};
use crate::threads::{Answer, Semantics, ask, mix};

/// The work, in sizes of states, that may go into showing that one thread is stuck.
const ASK_EFFORT: usize = 30_000;
/// The work that may go into seeing what follows a fault.
const AFTERMATH: usize = 200_000;

pub enum Found {
    Unsafe(Vec<usize>),
    /// The path, and the thread that is stuck at its end.
    Stuck(Vec<usize>, usize),
}

/// Takes seeded random runs of several lengths until one ends in a fault or `work` is spent.
/// Unsafe states count only if `crashes` are wanted.
pub fn probe<M: Semantics>(
    machine: M,
    mut work: usize,
    crashes: bool,
    budget: &mut Budget<'_>,
) -> Result<Option<Found>, Cutoff> {
    for round in 0..1000 {
        let (mut state, mut path) = (machine.initial(), Vec::new());
        let length = 32 << (2 * (round % 7));
        let expansion = loop {
            work = work.saturating_sub(machine.charge(&state, budget)? + 4);
            if crashes && machine.is_unsafe(&state) {
                return Ok(Some(Found::Unsafe(path)));
            }
            let expansion = machine.expand(&state);
            if expansion.moves.is_empty() || path.len() == length || work == 0 {
                break expansion;
            }
            let random = mix(round, path.len() as u64) as usize;
            let among = if random & 3 == 0 { expansion.moves.len() } else { expansion.ample };
            let index = (random >> 8) % among;
            state = machine.successor(&state, expansion.moves[index]);
            path.push(index);
        };
        for thread in (0..expansion.waiting.len()).filter(|&at| expansion.waiting[at]).take(4) {
            let mut effort = ASK_EFFORT;
            if ask(machine, state.clone(), thread, true, &mut effort, budget)? == Answer::Never {
                return Ok(Some(Found::Stuck(path, thread)));
            }
            work = work.saturating_sub(ASK_EFFORT - effort);
        }
        if work == 0 {
            break;
        }
    }
    Ok(None)
}

/// Lengthens the path to a stuck `thread` if that leaves more threads stuck, and returns them all.
/// The first thread to be doomed often only waits for the ones that hold the cause.
pub fn aftermath<M: Semantics>(
    machine: M,
    path: &mut Vec<usize>,
    thread: usize,
    budget: &mut Budget<'_>,
) -> Vec<usize> {
    let start = path.iter().fold(machine.initial(), |state, &index| {
        machine.successor(&state, machine.expand(&state).moves[index])
    });
    let (mut search, mut packed) = (Search::<[u8], usize>::new(), Vec::new());
    let mut brief = Budget::with_steps(budget.rest(usize::MAX), AFTERMATH);
    // The best score so far, and its state.
    let mut best = (0, 0);
    let mut explore = || -> Result<(), Cutoff> {
        machine.pack(&start, &mut packed);
        search.number(&packed[..], <[u8]>::len, &mut brief)?;
        while let Some(source) = search.next_state() {
            let state = machine.unpack(&search[source]);
            let expansion = machine.expand(&state);
            let waiters = expansion.waiting.iter().filter(|&&waits| waits).count();
            // Where nothing can move, every waiter is stuck. Elsewhere some may only be passing.
            let score = 2 * waiters + usize::from(expansion.moves.is_empty() && waiters > 0) * 4096;
            if score > best.0 {
                best = (score, source);
            }
            for (action, &step) in expansion.moves.iter().enumerate() {
                let next = machine.successor(&state, step);
                machine.charge(&next, &mut brief)?;
                machine.pack(&next, &mut packed);
                if !machine.is_unsafe(&next)
                    && let (target, true) = search.number(&packed[..], <[u8]>::len, &mut brief)?
                {
                    search.connect(source, action, target, &mut brief)?;
                }
            }
        }
        Ok(())
    };
    // A search that is cut short still has a best state.
    let _ = explore();
    let mut stuck_in = |state: &M::State, known: Option<usize>| -> Vec<usize> {
        let waiting = machine.expand(state).waiting;
        let mut never = |at| {
            let answer = ask(machine, state.clone(), at, true, &mut { ASK_EFFORT }, budget);
            answer.is_ok_and(|answer| answer == Answer::Never)
        };
        (0..waiting.len()).filter(|&at| known == Some(at) || waiting[at] && never(at)).collect()
    };
    let now = stuck_in(&start, Some(thread));
    let later =
        if best.1 == 0 { Vec::new() } else { stuck_in(&machine.unpack(&search[best.1]), None) };
    if later.len() <= now.len() {
        return now;
    }
    path.extend(search.path_to(best.1).iter().map(|edge| edge.action));
    later
}
