//! The threading primitives that loom replaces when it checks the channels, and the lock built on them.

#[cfg(protoll_loom)]
pub use loom::{
    sync::{Mutex, MutexGuard, atomic},
    thread, thread_local,
};
#[cfg(not(protoll_loom))]
pub use std::{
    sync::{Mutex, MutexGuard, atomic},
    thread, thread_local,
};

use crate::callback;
use atomic::{AtomicBool, Ordering};
use crossbeam_utils::CachePadded;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::TryLockError;

/// Locks `mutex`, poisoned or not: a panic in one thread must not spread through the monitor.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    if callback::is_running() {
        poll_while(|| matches!(mutex.try_lock(), Err(TryLockError::WouldBlock)));
    }
    unpoisoned(mutex.lock())
}

/// Waits for a lock, ever more slowly. A callback that has slept for a second most likely holds it itself.
#[cold]
fn poll_while(is_held: impl Fn() -> bool) {
    const SPINS: u32 = if cfg!(protoll_loom) { 0 } else { 128 };
    const YIELDS: u32 = 64;
    const SLEEPS: u32 = 20_000;
    let mut tries = 0u32;
    while is_held() {
        match tries.checked_sub(SPINS) {
            None => std::hint::spin_loop(),
            Some(..YIELDS) => thread::yield_now(),
            Some(SLEEPS) => callback::forbid_waiting(),
            // The holder is in a slow checker, or has a lower priority than this thread.
            Some(_) => std::thread::sleep(std::time::Duration::from_micros(50)),
        }
        tries = tries.saturating_add(1);
    }
}

/// The value of a lock's result, poisoned or not.
pub fn unpoisoned<T>(result: std::sync::LockResult<T>) -> T {
    result.unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Asks for the cache line of `value` in order to write it. Reading it first would cost two misses.
#[inline(always)]
pub fn prefetch_to_write<T>(value: *const T) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: it is only a hint, for any address, which processors that lack it ignore.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) value, options(nostack, preserves_flags, readonly));
    }
    let _ = value;
}

/// A lock for a few nanoseconds' work. Unlocking is a plain store, which is what makes it cheaper
/// than a mutex; in return a waiter polls, ever more slowly.
#[derive(Debug, Default)]
pub struct SpinLock(AtomicBool);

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

    /// Locks until the guard is dropped.
    #[inline]
    pub fn hold(&self) -> Held<'_> {
        self.lock();
        Held(self)
    }

    #[inline]
    pub fn try_hold(&self) -> Option<Held<'_>> {
        self.try_lock().then(|| Held(self))
    }

    #[inline]
    pub fn is_held(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }

    #[inline]
    pub fn unlock(&self) {
        self.0.store(false, Ordering::Release);
    }

    #[cold]
    pub fn wait_until_free(&self) {
        poll_while(|| self.0.load(Ordering::Relaxed));
    }
}

/// A [`SpinLock`], held.
pub struct Held<'a>(&'a SpinLock);

impl Drop for Held<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.unlock();
    }
}

/// Data that a [`SpinLock`] elsewhere guards.
pub struct Guarded<T> {
    #[cfg(protoll_loom)]
    cell: loom::cell::UnsafeCell<T>,
    #[cfg(not(protoll_loom))]
    cell: std::cell::UnsafeCell<T>,
}

// SAFETY: whoever uses the pointer that `get` gives holds the lock, as with a mutex.
unsafe impl<T: Send> Sync for Guarded<T> {}

impl<T> Guarded<T> {
    pub fn new(value: T) -> Self {
        Guarded { cell: value.into() }
    }

    /// Loom counts this call as an access.
    #[inline(always)]
    pub fn get(&self) -> *mut T {
        #[cfg(protoll_loom)]
        return self.cell.with_mut(|pointer| pointer);
        #[cfg(not(protoll_loom))]
        self.cell.get()
    }

    /// # Safety
    /// The caller has just taken `lock`, which is the one that always guards this value. The guard frees it.
    #[inline]
    pub unsafe fn enter<'a>(&'a self, lock: &'a SpinLock) -> Guard<'a, T> {
        Guard { value: self, _held: Held(lock), _borrow: PhantomData }
    }
}

/// Access to a [`Guarded`] value.
pub struct Guard<'a, T> {
    value: &'a Guarded<T>,
    _held: Held<'a>,
    _borrow: PhantomData<*mut T>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the lock is held for as long as `self` lives.
        unsafe { &*self.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`, and `self` is borrowed mutably.
        unsafe { &mut *self.value.get() }
    }
}

/// A value with a [`SpinLock`] of its own.
#[repr(C)]
pub struct Spin<T> {
    lock: SpinLock,
    value: Guarded<T>,
}

impl<T> Spin<T> {
    pub fn new(value: T) -> Self {
        Spin { lock: SpinLock::default(), value: Guarded::new(value) }
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        self.lock.lock();
        // SAFETY: the value's lock has just been taken.
        unsafe { self.value.enter(&self.lock) }
    }

    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        // SAFETY: as in `lock`.
        self.lock.try_lock().then(|| unsafe { self.value.enter(&self.lock) })
    }
}

impl<T: Default> Default for Spin<T> {
    fn default() -> Self {
        Spin::new(T::default())
    }
}

pub const STRIPES: usize = if cfg!(protoll_loom) { 2 } else { 32 };

/// Several values, of which each thread keeps to one, so that threads seldom share a lock or a cache line.
#[derive(Default)]
pub struct Striped<T>(pub Box<[CachePadded<Spin<T>>; STRIPES]>);

/// The stripe of the calling thread. Threads that start one after another get different ones.
#[inline]
pub fn own_stripe() -> usize {
    fn choose() -> usize {
        #[cfg(protoll_loom)]
        return format!("{:?}", thread::current().id()).bytes().map(usize::from).sum();
        #[cfg(not(protoll_loom))]
        {
            static THREADS: atomic::AtomicUsize = atomic::AtomicUsize::new(0);
            THREADS.fetch_add(1, Ordering::Relaxed)
        }
    }
    thread_local!(static STRIPE: usize = choose() % STRIPES);
    STRIPE.try_with(|stripe| *stripe).unwrap_or(0)
}
