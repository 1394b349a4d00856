//! Locks and threads that tell a session what they do, for its monitors and for deadlock detection.
//!
//! They have the methods of their namesakes in `std`. In a session with no checker and no
//! recording they make no events.
//!
//! ```
//! use protoll_monitor::property::lock_order::LockOrderMonitor;
//! use protoll_monitor::{Session, sync::Mutex};
//!
//! let session = Session::unchecked().inline(LockOrderMonitor::new()).build()?;
//! let (a, b) = (Mutex::new(&session, "a", 0), Mutex::new(&session, "b", 0));
//! std::thread::scope(|scope| {
//!     scope.spawn(|| drop((a.lock(), b.lock()))).join().unwrap();
//!     let _b = b.lock();
//!     let error = a.checked_lock().unwrap_err();
//!     assert!(error.to_string().starts_with("possible deadlock"));
//! });
//! # Ok::<(), protoll_monitor::Error>(())
//! ```

mod caller;
mod condvar;
mod global;
mod mutex;
pub(crate) mod names;
mod rw_lock;
mod scope;
mod thread;
mod tracker;

pub use condvar::Condvar;
pub use mutex::{Mutex, MutexGuard};
pub use rw_lock::{RwLock, RwLockReadGuard, RwLockWriteGuard};
pub use scope::Scope;
pub use thread::{JoinHandle, ScopedJoinHandle, ThreadBuilder};
