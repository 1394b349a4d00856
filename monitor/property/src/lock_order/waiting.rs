//! Tells whether a cycle is actual: whether its threads are all blocked right now.

use super::claim::Claim;
use super::report::{Cycle, Wait};
use super::thread::Thread;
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
            return Some(Cycle::actual(waits));
        }
        blocked.retain(|&(name, thread, (claim, event))| {
            let Some(held) = obstacle(thread, claim, wanted) else { return true };
            found.push((Wait::new(name, &held, claim, *event), claim, current));
            false
        });
        current = Some(current.map_or(0, |index| index + 1));
        found.get(current?)?;
    }
}
