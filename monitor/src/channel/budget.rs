//! Makes a task whose calls never have to wait yield now and then, so that timers and other tasks run.
//!
//! No runtime says when a task has yielded, so each thread counts the calls of the task that it
//! last saw, and takes a call that waited and then went on as the sign.

use std::cell::Cell;
use std::task::Waker;

/// How many calls a task may make in a row.
const CALLS: u32 = 256;
/// How many are then refused at most. A `select!` yields only if all its arms are, but a program
/// that drops each future after one poll must get on too.
const REFUSALS: u32 = 32;

thread_local! {
    /// The address of a task, and its calls.
    static SPENT: Cell<(usize, u32)> = const { Cell::new((0, 0)) };
}

/// Counts a call, and says whether it is within the budget.
#[inline(always)]
pub(super) fn spend(waker: &Waker) -> bool {
    // Loom runs a test many times on one thread, and each run must start alike.
    if cfg!(protoll_loom) {
        return true;
    }
    let (task, (last, spent)) = (waker.data().addr(), SPENT.get());
    if task != last {
        SPENT.set((task, 1));
        return true;
    }
    SPENT.set((task, spent + 1));
    spent < CALLS
}

/// Whether the call that was last counted must yield.
#[inline]
pub(super) fn refuses(waker: &Waker) -> bool {
    let spent = SPENT.get().1;
    // A waker with no data wakes nobody, as in `now_or_never`.
    let is_excused = spent > CALLS && (waker.data().is_null() || spent > CALLS + REFUSALS);
    if is_excused {
        refill();
    }
    spent > CALLS && !is_excused
}

#[inline]
pub(super) fn refill() {
    SPENT.set((0, 0));
}
