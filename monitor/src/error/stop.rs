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

    /// Itself, if it is a call.
    fn as_any(&self) -> Option<&dyn std::any::Any> {
        None
    }

    /// If it is a call, the role that owes the answer now.
    fn answerer(&self) -> Option<std::sync::Arc<str>> {
        None
    }

    /// If it is a queue, the keys of the calls whose requests it holds.
    fn requests(&self) -> Vec<u32> {
        Vec::new()
    }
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

    /// Looks at the place that has this key now, if one has.
    pub fn with<R>(&self, key: usize, look: impl FnOnce(&dyn Stoppable) -> R) -> Option<R> {
        let entries = self.0.0[key % STRIPES].lock();
        // SAFETY: it lives until it is removed, which needs the lock that is held.
        Some(look(unsafe { entries.get(key / STRIPES)?.0.as_ref() }))
    }

    /// `look` must not drop a place, nor a task that may own one.
    pub fn for_each(&self, mut look: impl FnMut(&dyn Stoppable)) {
        for stripe in self.0.0.iter() {
            // SAFETY: as in `with`.
            stripe.lock().iter().for_each(|(_, entry)| look(unsafe { entry.0.as_ref() }));
        }
    }

    pub fn fail_all(&self, error: &Error) {
        let mut woken = Vec::new();
        self.for_each(|place| woken.extend(Some(place.fail(error)).filter(|it| !it.is_empty())));
        woken.into_iter().for_each(Woken::wake);
    }
}
