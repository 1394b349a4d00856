//! How a reply channel comes to belong to the request that carries it.
//!
//! A message shows the reply channel in its fields. One that cannot be looked into, such as a
//! closure, is taken to hold the one that its thread has just made from the same sender.

use super::call::{Call, CallRef};
use super::call_state::{Answer, Request, State};
use super::edge::Edge;
use super::link::Link;
use super::note::{Brief, Note};
use super::shared::Shared;
use crate::error::At;
use crate::primitive::atomic::Ordering::Relaxed;
use protoll_core::Carried;
use std::alloc::Layout;
use std::any::Any;
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Arc;

thread_local! {
    /// The address of a link, and the key of the call that it has just made for this thread.
    static FRESH: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// A message on its way out. Drop it with no lock held.
pub(crate) struct Outgoing {
    pub note: Note,
    pub call: Option<Passenger>,
}

impl Call {
    /// Whether the fast path can send its request.
    #[inline(always)]
    pub fn is_unsent(&self, state: &State) -> bool {
        state.is_usual() && state.request.is_none() && !self.is_abandoned.load(Relaxed)
    }

    /// As [`Outgoing::depart`], on the fast path.
    #[inline(always)]
    pub fn depart_briefly(&self, state: &mut State, request: Brief) -> u32 {
        state.request = Some(request);
        FRESH.with(|fresh| fresh.set((0, 0)));
        self.is_offered.store(false, Relaxed);
        self.key.load(Relaxed) as u32
    }
}

/// The call whose reply channel a message holds.
pub(crate) struct Passenger {
    /// The message keeps it alive until that is in the queue, unless there is a `held`.
    call: NonNull<Call>,
    /// Present if it is a guess, or if its caller has gone already.
    held: Option<CallRef>,
    is_guess: bool,
    /// Whether the message goes the opposite way to the call's own edge.
    is_opposite: bool,
    /// The way of the answer, if that is not the call's own.
    forwarded: Option<Arc<Edge>>,
}

// SAFETY: it is a shared reference to a `Call`.
unsafe impl Send for Passenger {}
// SAFETY: as for `Send`.
unsafe impl Sync for Passenger {}

impl Link {
    /// Two references to a new call, which the next message may hold. One that this link has made
    /// before is used again if it is free. Out of line, it lets its callers build the ends in place.
    #[inline(never)]
    pub fn call(&self, layout: Layout, at: At) -> (CallRef, CallRef) {
        let reused = self.spare.try_lock().and_then(|spare| spare.as_ref()?.reuse(layout, at));
        let [one, other] = reused.unwrap_or_else(|| self.new_call(layout, at));
        FRESH.set((std::ptr::from_ref(self).addr(), one.key.load(Relaxed)));
        (one, other)
    }

    #[inline(never)]
    fn new_call(&self, layout: Layout, at: At) -> [CallRef; 2] {
        let spare = self.spare.try_lock();
        let edge = self.reverse.get_or_init(|| self.edge.reversed()).clone();
        let Some(mut spare) = spare.filter(|it| it.as_ref().is_none_or(|it| !it.fits(layout)))
        else {
            return CallRef::new(edge, false, layout, at);
        };
        // It passes between cores again and again, so it shares no cache line.
        let layout = layout.align_to(64).expect("a call is small").pad_to_align();
        let [one, other, kept] = CallRef::new(edge, false, layout, at);
        *spare = Some(kept);
        [one, other]
    }

    /// The call of a reply channel that a message holds, if its answer goes the opposite way to this link.
    #[inline(always)]
    pub fn own_call<'a>(&self, carried: &'a dyn Any) -> Option<&'a Call> {
        let call: &Call = carried.downcast_ref()?;
        Arc::ptr_eq(self.reverse.get()?, &call.edge).then_some(call)
    }

    /// Finds the call that a message is the request of, if it is one.
    #[inline(always)]
    pub fn outgoing(&self, mut note: Note, carried: Carried<'_>) -> Outgoing {
        let call = match carried {
            Carried::Nothing => None,
            Carried::Reply(call) => {
                call.downcast_ref().and_then(|it| self.board(it, None, &mut note))
            }
            Carried::Unknown => self.guess(&mut note),
        };
        Outgoing { note, call }
    }

    fn guess(&self, note: &mut Note) -> Option<Passenger> {
        let (link, key) = FRESH.get();
        if link != std::ptr::from_ref(self).addr() {
            return None;
        }
        let held = self
            .edge
            .log
            .stoppables
            .with(key, |it| it.as_any()?.downcast_ref::<Call>()?.hold())??;
        let mut state = held.state.lock();
        let is_fresh = state.answer == Answer::Owed && state.details().request.is_none();
        drop(state);
        let is_own = self.reverse.get().is_some_and(|edge| Arc::ptr_eq(edge, &held.edge));
        // SAFETY: `held` goes into the passenger.
        let call = (is_fresh && is_own).then(|| unsafe { held.address().as_ref() })?;
        self.board(call, Some(held), note)
    }

    #[inline]
    fn board(&self, call: &Call, guessed: Option<CallRef>, note: &mut Note) -> Option<Passenger> {
        FRESH.set((0, 0));
        let mut is_opposite = self.reverse.get().is_some_and(|edge| Arc::ptr_eq(edge, &call.edge));
        let mut forwarded = None;
        if !is_opposite {
            let ([from, to], [holder, caller]) = (self.edge.roles(), call.edge.roles());
            // Only the caller can begin a call.
            let is_begun = from == caller || call.state.lock().details().request.is_some();
            if !is_begun || !Arc::ptr_eq(&call.edge.session, &self.edge.session) {
                return None;
            }
            is_opposite = (from, to) == (caller, holder);
            forwarded = (!call.is_named && to != holder).then(|| self.answer_edge(caller));
        }
        if !self.edge.is_unobserved {
            note.reply = call.state.lock().details().channel;
        }
        call.is_offered.store(true, Relaxed);
        let is_guess = guessed.is_some();
        let held = guessed.or_else(|| call.is_abandoned.load(Relaxed).then(|| call.hold())?);
        Some(Passenger { call: call.address(), held, is_guess, is_opposite, forwarded })
    }

    /// The way from this link's receiver to `caller`. Making it again for each call would be slow.
    fn answer_edge(&self, caller: &Arc<str>) -> Arc<Edge> {
        const KEPT: usize = 16;
        let known = self.answers.lock().iter().find(|it| it.roles()[1] == *caller).cloned();
        known.unwrap_or_else(|| {
            let edge = self.edge.between([self.edge.roles()[1].clone(), caller.clone()]);
            let mut answers = self.answers.lock();
            answers.push_front(edge.clone());
            let oldest = (answers.len() > KEPT).then(|| answers.pop_back());
            drop(answers);
            drop(oldest);
            edge
        })
    }
}

impl Outgoing {
    /// Makes the message the request of its call, and gives that call's key. The caller holds the
    /// lock of the queue that it is about to enter, along `edge`.
    #[inline]
    pub fn depart(&mut self, edge: &Arc<Edge>, is_skipped: bool) -> Option<u32> {
        let Passenger { call, is_guess, is_opposite, forwarded, .. } = self.call.as_mut()?;
        // SAFETY: the message or `held` keeps it alive.
        let call = unsafe { call.as_ref() };
        // After a wrong guess its real sender may hold this lock, and want the queue's.
        let mut state = if *is_guess { call.state.try_lock()? } else { call.state.lock() };
        call.is_offered.store(false, Relaxed);
        let details = state.details();
        std::mem::swap(&mut details.forwarded, forwarded);
        if !is_skipped {
            let edge = (!*is_opposite).then(|| edge.clone());
            let request = Request { edge, note: self.note.clone(), is_guess: *is_guess };
            details.add_request(request);
        }
        Some(call.key.load(Relaxed) as u32)
    }
}

/// A caller that went before its request did gives the call up now.
impl Drop for Passenger {
    #[inline]
    fn drop(&mut self) {
        if let Some(call) = self.held.as_ref().filter(|call| call.is_abandoned.load(Relaxed)) {
            let mut state = call.state.lock();
            let violation = (state.answer == Answer::Owed).then(|| call.give_up(&mut state));
            drop(state);
            let _ = call.edge.session.settle(violation.flatten());
        }
    }
}

/// At the end of a run, cancels the calls whose callers have gone, and describes the first few others.
pub(crate) fn finish_calls(session: &Shared) -> Vec<String> {
    const SHOWN: usize = 8;
    let (mut calls, mut unread) = (Vec::new(), Vec::new());
    session.log.stoppables.for_each(|place| {
        calls.extend(place.as_any().and_then(|it| it.downcast_ref::<Call>()?.hold()));
        unread.extend(place.requests());
    });
    unread.sort_unstable();
    let is_unread = |call: &Call| unread.binary_search(&(call.key.load(Relaxed) as u32)).is_ok();
    let mut open: Vec<_> = calls.iter().filter_map(|call| call.finish(is_unread(call))).collect();
    open.sort();
    if let more @ 1.. = open.len().saturating_sub(SHOWN) {
        open.splice(SHOWN.., [format!("{more} more calls are open")]);
    }
    open
}
