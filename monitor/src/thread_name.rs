//! The name that events call a thread by.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

thread_local! {
    static NAME: OnceCell<Arc<str>> = const { OnceCell::new() };
}

/// The calling thread's name. One that no session spawned is `main`, or is numbered.
pub(crate) fn current() -> Arc<str> {
    static NUMBERED: AtomicU64 = AtomicU64::new(1);
    let numbered = |name| format!("{name}#{}", NUMBERED.fetch_add(1, Ordering::Relaxed)).into();
    let choose = || match std::thread::current().name() {
        Some("main") => "main".into(),
        name => numbered(name.unwrap_or("thread").to_owned()),
    };
    let known = NAME.try_with(|name| name.get_or_init(choose).clone());
    known.unwrap_or_else(|_| numbered("ending".to_owned()))
}

/// Names a thread that has just started.
pub(crate) fn set(name: Arc<str>) {
    NAME.with(|own| drop(own.set(name)));
}
