//! A scope of threads whose end the session sees.

use super::thread::{Child, ScopedJoinHandle};
use crate::error::At;
use crate::primitive::unpoisoned;
use crate::{Error, Session};
use std::panic::Location;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::{fmt, thread};

impl Session {
    /// As [`std::thread::scope`], but its end joins each thread as [`ScopedJoinHandle::join`] does. So
    /// the lock-order monitor knows what comes after them, and deadlock detection sees the wait.
    ///
    /// ```
    /// use protoll_monitor::{Session, property::lock_order::LockOrderMonitor, sync::Mutex};
    ///
    /// let session = Session::unchecked().inline(LockOrderMonitor::new()).build()?;
    /// let (a, b) = (Mutex::new(&session, "a", ()), Mutex::new(&session, "b", ()));
    /// session.scope(|scope| scope.spawn("loader", || drop((a.lock(), b.lock()))).map(drop))?;
    /// drop((b.lock(), a.lock()));
    /// session.finish()?;
    /// # Ok::<(), protoll_monitor::Error>(())
    /// ```
    #[track_caller]
    pub fn scope<'env, T>(&self, body: impl for<'scope> FnOnce(&Scope<'scope, 'env>) -> T) -> T {
        let at = Location::caller();
        thread::scope(|inner| {
            let end = End(Scope { inner, session: self.clone(), children: Arc::default() }, at);
            body(&end.0)
        })
    }
}

/// Spawns threads that may borrow. Made by [`Session::scope`]. A thread that has a clone can spawn more.
#[derive(Clone)]
pub struct Scope<'scope, 'env> {
    inner: &'scope thread::Scope<'scope, 'env>,
    session: Session,
    children: Arc<Mutex<Vec<Arc<Child>>>>,
}

impl<'scope> Scope<'scope, '_> {
    /// Starts a thread that events call `name`. See [`Session::spawn`] for the errors.
    #[track_caller]
    pub fn spawn<T: Send + 'scope>(
        &self,
        name: &str,
        work: impl FnOnce() -> T + Send + 'scope,
    ) -> Result<ScopedJoinHandle<'scope, T>, Error> {
        let handle = self.session.thread(name).spawn_scoped(self.inner, work)?;
        let mut children = unpoisoned(self.children.lock());
        if children.len() == children.capacity() {
            children.retain(|child| !child.is_joined.load(Ordering::Relaxed));
        }
        children.push(handle.child.clone());
        Ok(handle)
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

/// Joins the threads, even if the body panics. It cannot refuse, since `std` would wait all the same.
struct End<'scope, 'env>(Scope<'scope, 'env>, At);

impl Drop for End<'_, '_> {
    fn drop(&mut self) {
        let End(scope, at) = self;
        // A thread adds its own children before it exits, so none is missed.
        for child in std::iter::from_fn(|| unpoisoned(scope.children.lock()).pop()) {
            if !child.is_joined.load(Ordering::Relaxed) {
                let _ = child.join(at, false, || child.exited.wait());
            }
        }
    }
}
