//! The places at which a call may wait, so that a session that stops can wake them all.

use super::Error;
use crate::primitive::{STRIPES, Striped, own_stripe};
use crate::wake::Woken;
use slab::Slab;
use std::ptr::NonNull;

/// A queue or a reply. It never reads or drops a message here, so any thread may call it.
pub(crate) trait Stoppable {
    /// Has every call return `error` from now on, and gives those that waited.
    fn fail(&self, error: &Error) -> Woken;
}

struct Entry(NonNull<dyn Stoppable>);

// SAFETY: any thread may use a `Stoppable`.
unsafe impl Send for Entry {}

/// It holds plain pointers: a message need not be `'static`, and a call should count no references.
#[derive(Default)]
pub(crate) struct Stoppables(Striped<Slab<Entry>>);

impl Stoppables {
    /// # Safety
    /// `place` must stay where it is until the key is given to [`Stoppables::remove`].
    #[inline]
    pub unsafe fn add(&self, place: &dyn Stoppable) -> usize {
        // SAFETY: this changes only the lifetime, for which the caller answers.
        let place: NonNull<dyn Stoppable + 'static> =
            unsafe { std::mem::transmute(NonNull::from(place)) };
        let stripe = own_stripe();
        self.0.0[stripe].lock().insert(Entry(place)) * STRIPES + stripe
    }

    #[inline]
    pub fn remove(&self, key: usize) {
        self.0.0[key % STRIPES].lock().remove(key / STRIPES);
    }

    pub fn fail_all(&self, error: &Error) {
        for stripe in self.0.0.iter() {
            let entries = stripe.lock();
            // SAFETY: each lives until it is removed, which needs the lock that is held.
            let fail = |(_, entry): (_, &Entry)| unsafe { entry.0.as_ref() }.fail(error);
            let woken: Vec<_> = entries.iter().map(fail).filter(|it| !it.is_empty()).collect();
            // Waking may drop a task, and with it a queue.
            drop(entries);
            woken.into_iter().for_each(Woken::wake);
        }
    }
}
