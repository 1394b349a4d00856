//! The threading primitives that loom replaces when it checks the channels, and the lock built on them.

#[cfg(protoll_loom)]
pub(crate) use loom::{
    sync::{Mutex, MutexGuard, atomic},
    thread,
};
#[cfg(not(protoll_loom))]
pub(crate) use std::{
    sync::{Mutex, MutexGuard, atomic},
    thread,
};

use atomic::{AtomicBool, Ordering};

/// What a caught panic said.
pub(crate) fn panic_message(payload: &(dyn std::any::Any + Send)) -> &str {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    text.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("no message")
}

/// Locks `mutex`, poisoned or not: a panic in one thread must not spread through the monitor.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// The value of a lock's result, poisoned or not.
#[allow(dead_code)]
pub(crate) fn unpoisoned<T>(result: std::sync::LockResult<T>) -> T {
    result.unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// A lock for a few nanoseconds' work. Unlocking is a plain store, which is what makes it cheaper
/// than a mutex; in return a waiter polls, ever more slowly.
#[derive(Debug, Default)]
pub(crate) struct SpinLock(AtomicBool);

impl SpinLock {
    #[inline]
    pub fn try_lock(&self) -> bool {
        self.0.compare_exchange(false, true, Ordering::Acquire, Ordering::Relaxed).is_ok()
    }

    #[inline]
    pub fn lock(&self) {
        while !self.try_lock() {
            self.wait_until_free();
        }
    }

    #[inline]
    pub fn unlock(&self) {
        self.0.store(false, Ordering::Release);
    }

    #[cold]
    pub fn wait_until_free(&self) {
        const SPINS: u32 = if cfg!(protoll_loom) { 0 } else { 128 };
        const YIELDS: u32 = 64;
        let mut tries = 0u32;
        while self.0.load(Ordering::Relaxed) {
            match tries.checked_sub(SPINS) {
                None => std::hint::spin_loop(),
                Some(..YIELDS) => thread::yield_now(),
                // The holder is writing a trace, or has a lower priority than this thread.
                Some(_) => std::thread::sleep(std::time::Duration::from_micros(50)),
            }
            tries = tries.saturating_add(1);
        }
    }
}

/// Data that a [`SpinLock`] elsewhere guards. Under loom, an access without that lock fails the test.
pub(crate) struct Guarded<T> {
    #[cfg(protoll_loom)]
    cell: loom::cell::UnsafeCell<T>,
    #[cfg(not(protoll_loom))]
    cell: std::cell::UnsafeCell<T>,
}

// SAFETY: the only access is through `get`, whose callers hold the lock, as with a mutex.
unsafe impl<T: Send> Sync for Guarded<T> {}

impl<T> Guarded<T> {
    pub fn new(value: T) -> Self {
        Guarded { cell: value.into() }
    }

    /// Dereference this only while holding the lock that guards the value.
    #[inline]
    pub fn get(&self) -> *mut T {
        #[cfg(protoll_loom)]
        return self.cell.with_mut(|pointer| pointer);
        #[cfg(not(protoll_loom))]
        self.cell.get()
    }
}
