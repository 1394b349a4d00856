//! Deadlocks among the threads that are blocked right now.

use super::claim::Claim;
use super::report::{Cycle, Deadlock, Wait};
use super::thread::{Thread, Waiting};
use super::threads::Threads;
use crate::name::Name;

/// What makes a thread keep `wanted` waiting, while it is itself blocked in `own`.
fn obstacle(thread: &Thread, own: &Claim, wanted: &Claim) -> Option<Claim> {
    let held = thread.held.iter().find(|held| held.blocks(wanted)).cloned();
    held.or_else(|| own.is_write().then(|| own.in_queue()).filter(|queue| queue.blocks(wanted)))
}

/// The shortest cycle of threads that would wait for each other once `by` waits for `request`.
pub(super) fn cycle(threads: &Threads, by: &Name, request: &Claim, event: u64) -> Option<Cycle> {
    let others = threads.running.iter().filter(|(name, _)| *name != by);
    let mut blocked: Vec<_> = others
        .filter_map(|(name, thread)| Some((name, thread, thread.waiting.as_ref()?)))
        .collect();
    // Each entry: a waiting thread's edge, and the entry of the thread that waits for it.
    let mut found: Vec<(Wait, &Claim, Option<usize>)> = Vec::new();
    let mut current = None;
    loop {
        let wanted = current.map_or(request, |index: usize| found[index].1);
        if let Some(held) = obstacle(threads.running.get(by)?, request, wanted) {
            let chain = std::iter::successors(current, |&index| found[index].2);
            let mut waits: Vec<Wait> = chain.map(|index| found[index].0.clone()).collect();
            waits.reverse();
            waits.push(Wait::new(by, &held, request, event));
            return Some(Cycle::new(Deadlock::Actual, waits));
        }
        blocked.retain(|&(name, thread, Waiting { claim, event, .. })| {
            let Some(held) = obstacle(thread, claim, wanted) else { return true };
            found.push((Wait::new(name, &held, claim, *event), claim, current));
            false
        });
        current = Some(current.map_or(0, |index| index + 1));
        found.get(current?)?;
    }
}

/// Who has notified a condition variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Notifiers {
    One(Name),
    Several,
}

/// Judges a `wait` that says that `by` is still waiting.
///
/// A notifier that is blocked the first time it tries has left no edge, and looks like any thread
/// that wants the waiter's lock. It is taken for the notifier once it has been blocked from one such
/// `wait` to the next, unless another thread has notified, or it runs the waiter's own code.
pub(super) fn stall(
    threads: &mut Threads,
    by: &Name,
    notifiers: Option<&Notifiers>,
    commit: bool,
) -> Option<Cycle> {
    let waiter = threads.running.get(by)?;
    let (held, wait) = (waiter.held.clone(), waiter.waiting.clone()?);
    for (name, thread) in &mut threads.running {
        let Some(blocked) = thread.waiting.as_mut() else { continue };
        let Some(held) = held.iter().find(|held| held.blocks(&blocked.claim)) else { continue };
        let is_peer = held.at.is_some() && held.at == blocked.claim.at;
        if is_peer || notifiers.is_some_and(|known| *known != Notifiers::One(name.clone())) {
            continue;
        }
        if blocked.is_stalled {
            let condvar = Claim { at: None, ..wait.claim.clone() };
            let waits = vec![
                Wait::new(name, &condvar, &blocked.claim, blocked.event),
                Wait::new(by, held, &wait.claim, wait.event),
            ];
            let note =
                "both have been waiting for a while, and no other thread has ever notified it";
            return Some(Cycle { note: Some(note), ..Cycle::new(Deadlock::Possible, waits) });
        }
        blocked.is_stalled = commit;
    }
    None
}
