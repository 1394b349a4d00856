//! Runs a user's predicate or checker, which is called while the session's locks are held.
//!
//! So its panic must not unwind through them, and if it uses the session it would wait for itself.
//! Such a wait panics instead, and is reported as any other panic of that code is.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

thread_local!(static IS_RUNNING: Cell<bool> = const { Cell::new(false) });

/// What `callback` returns, or what it said as it panicked.
#[inline(always)]
pub fn run<T>(callback: impl FnOnce() -> T) -> Result<T, String> {
    // One checker may run another, as a protocol's monitor does its predicates.
    let was_running = IS_RUNNING.with(|flag| flag.replace(true));
    let result = catch_unwind(AssertUnwindSafe(callback));
    IS_RUNNING.with(|flag| flag.set(was_running));
    result.map_err(|payload| panic_message(&*payload))
}

#[cold]
fn panic_message(payload: &(dyn std::any::Any + Send)) -> String {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    text.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("no message").to_owned()
}

/// Whether the calling thread is inside a predicate or a checker.
#[inline]
pub fn is_running() -> bool {
    IS_RUNNING.get()
}

/// Panics if it is, before a wait that might never end.
pub fn forbid_waiting() {
    // A second panic would abort the process.
    assert!(!is_running() || std::thread::panicking(), "it may not use a session or its channels");
}
