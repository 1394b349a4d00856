//! A thread, as the locks of one session know it.
//!
//! A thread that the session did not spawn has nobody to make its `exit` event, and a checker would
//! remember it for ever. So its caller makes one, when the thread has ended and its last guard is gone.

use crate::channel::shared::Shared;
use crate::error::At;
use crate::observe::Holder;
use crate::thread_name;
use crate::trace::Op;
use std::cell::{Cell, RefCell};
use std::sync::{Arc, Weak};

thread_local! {
    static CALLERS: RefCell<Vec<Arc<Caller>>> = const { RefCell::new(Vec::new()) };
    /// The session that spawned this thread.
    pub(super) static SPAWNER: Cell<*const Shared> = const { Cell::new(std::ptr::null()) };
}

/// Each guard counts a reference to it, so it keeps other threads' data off its cache lines.
#[repr(align(128))]
pub(super) struct Caller {
    pub name: Arc<str>,
    /// Who holds its shares, if the checkers are divided.
    pub holder: Option<Arc<Holder>>,
    session: Weak<Shared>,
    /// Where it first used a lock, if it is to make an `exit`.
    exit: Option<At>,
}

impl Caller {
    /// The calling thread, in `session`.
    #[inline]
    pub fn current(session: &Arc<Shared>, at: At) -> Arc<Caller> {
        let is_own = |caller: &&Arc<Caller>| caller.session.as_ptr() == Arc::as_ptr(session);
        match CALLERS.try_with(|callers| callers.borrow().iter().find(is_own).cloned()) {
            Ok(Some(caller)) => caller,
            _ => Caller::first(session, at),
        }
    }

    #[cold]
    fn first(session: &Arc<Shared>, at: At) -> Arc<Caller> {
        let name = thread_name::current();
        let is_announced = &*name == "main" || SPAWNER.get() == Arc::as_ptr(session);
        let caller = Arc::new(Caller {
            holder: session.observers.as_ref().and_then(|it| it.holder(&name)),
            name,
            session: Arc::downgrade(session),
            exit: (!is_announced).then_some(at),
        });
        // The list is taken out, since dropping a session may run a handler that takes a lock. In
        // a thread-local's destructor it may be gone, and the caller then lasts for this one guard.
        let mut callers = CALLERS.try_with(RefCell::take).unwrap_or_default();
        callers.retain(|caller| caller.session.upgrade().is_some());
        callers.push(caller.clone());
        let _ = CALLERS.try_with(|list| list.borrow_mut().append(&mut callers));
        caller
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        if let Some(at) = self.exit
            && let Some(session) = self.session.upgrade()
        {
            // An exit cannot be refused; the session keeps any error.
            let _ = session.observe(|| Op::exit(&*self.name, None), at);
        }
    }
}

// It has nothing that a panic could leave half changed.
impl std::panic::RefUnwindSafe for Caller {}
