//! A call, whatever its answer's type: the request that carries its reply channel, and who owes what.
//!
//! A call is one allocation, which its two ends hold. So does the link that made it, to use it again.
//! Its lock is taken after a queue's, and before any of the protocol's.

use super::call_state::{Answer, Details, Request, State};
use super::edge::Edge;
use super::judge::Terms;
use super::note::{Note, Usage};
use super::queue::status::Status;
use crate::error::log::Violation;
use crate::error::stop::Stoppable;
use crate::error::{At, Error, place};
use crate::primitive::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use crate::primitive::{Guard, Spin, lock, prefetch_to_write};
use crate::protocol::Kind;
use crate::trace::{Event, Op};
use crate::wake::{Wake, Woken};
use std::alloc::{self, Layout};
use std::any::Any;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;

#[repr(C)]
pub(crate) struct Call {
    /// It says whether a receive would return.
    pub status: Status,
    /// Whether the program has named the role that answers.
    pub is_named: bool,
    /// Whether a send of its request has begun and has not succeeded.
    pub is_offered: AtomicBool,
    /// Whether its caller has gone. It changes under the lock.
    pub is_abandoned: AtomicBool,
    pub state: Spin<State>,
    /// The way of the answer, unless the request has been passed on.
    pub edge: Arc<Edge>,
    /// Its key among the session's stoppables.
    pub key: AtomicUsize,
    /// Its whole allocation, in which room for the answer follows it.
    this: Allocation,
}

struct Allocation(NonNull<Call>, Layout);

// SAFETY: it is only used to free a call, which then holds no answer.
unsafe impl Send for Allocation {}
// SAFETY: as for `Send`.
unsafe impl Sync for Allocation {}

/// A counted reference. The count lies under the call's lock, so that an end's last step costs no more.
pub(crate) struct CallRef(NonNull<Call>);

// SAFETY: it is a shared reference to a `Call`. Whoever has an answer in it answers for that.
unsafe impl Send for CallRef {}
// SAFETY: as for `Send`.
unsafe impl Sync for CallRef {}

impl CallRef {
    /// Gives `N` references to a new call at the start of an allocation of this `layout`.
    pub fn new<const N: usize>(
        edge: Arc<Edge>,
        is_named: bool,
        layout: Layout,
        at: At,
    ) -> [CallRef; N] {
        assert!(layout.size() >= size_of::<Call>() && layout.align() >= align_of::<Call>());
        // SAFETY: its size is not 0.
        let this = NonNull::new(unsafe { alloc::alloc(layout) });
        let this = this.unwrap_or_else(|| alloc::handle_alloc_error(layout)).cast::<Call>();
        let (status, state) = (Status::new(0, 0), Spin::new(State::new(&edge, N as u32, at)));
        let (is_offered, is_abandoned, key) = Default::default();
        let allocation = Allocation(this, layout);
        // SAFETY: it fits there, and is removed from the stoppables before it is freed.
        unsafe {
            this.write(Call {
                status,
                state,
                edge,
                is_named,
                is_offered,
                is_abandoned,
                key,
                this: allocation,
            });
            let call = this.as_ref();
            call.key.store(call.edge.log.add_stoppable(call), Relaxed);
        }
        [this; N].map(CallRef)
    }

    /// Two references to this call made new, if nobody else holds it and `layout` fits in it.
    #[inline(always)]
    pub fn reuse(&self, layout: Layout, at: At) -> Option<[CallRef; 2]> {
        let mut state = self.fits(layout).then(|| self.state.lock())?;
        if state.holders > 1 || !state.renew(&self.edge, 3, at) {
            return None;
        }
        self.status.reset(0);
        self.is_offered.store(false, Relaxed);
        self.is_abandoned.store(false, Relaxed);
        Some([CallRef(self.0), CallRef(self.0)])
    }

    #[inline]
    pub fn fits(&self, layout: Layout) -> bool {
        layout.size() <= self.this.1.size() && layout.align() <= self.this.1.align()
    }

    /// Locks for the last time. The reference goes as the lock does.
    #[inline]
    pub fn into_last(self) -> Last {
        // SAFETY: the reference that `Last` takes over keeps the call until it unlocks.
        let call = unsafe { ManuallyDrop::new(self).0.as_ref() };
        Last { call, state: ManuallyDrop::new(call.state.lock()) }
    }
}

impl Deref for CallRef {
    type Target = Call;

    #[inline]
    fn deref(&self) -> &Call {
        // SAFETY: it is counted among the holders.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for CallRef {
    fn drop(&mut self) {
        CallRef(self.0).into_last();
    }
}

/// A call's lock, held by one of its references.
pub(crate) struct Last {
    call: &'static Call,
    state: ManuallyDrop<Guard<'static, State>>,
}

impl Last {
    #[inline]
    pub fn parts(&mut self) -> (&Call, &mut State) {
        (self.call, self.state.deref_mut())
    }
}

impl Drop for Last {
    #[inline(always)]
    fn drop(&mut self) {
        self.state.holders -= 1;
        let last = (self.state.holders == 0).then_some(self.call.this.0);
        // SAFETY: `self` is not used again.
        unsafe { ManuallyDrop::drop(&mut self.state) };
        if let Some(call) = last {
            // SAFETY: it has no holders.
            unsafe { free(call) };
        }
    }
}

/// # Safety
/// The call has no holders, so that only the stoppables can reach it.
unsafe fn free(this: NonNull<Call>) {
    // SAFETY: once it is out of the stoppables, nobody can.
    unsafe {
        let Call { edge, key, this: Allocation(_, layout), .. } = this.as_ref();
        let layout = *layout;
        edge.log.stoppables.remove(key.load(Relaxed));
        this.drop_in_place();
        alloc::dealloc(this.as_ptr().cast(), layout);
    }
}

impl Call {
    /// The start of its allocation.
    #[inline]
    pub fn address(&self) -> NonNull<Call> {
        self.this.0
    }

    /// Asks at once for the cache lines that the usual call writes: its first two, and its answer's.
    #[inline(always)]
    pub fn prefetch(&self) {
        for offset in [0, 64, size_of::<Call>()] {
            prefetch_to_write(std::ptr::from_ref(self).wrapping_byte_add(offset));
        }
    }

    /// One more reference, unless the last has gone.
    pub fn hold(&self) -> Option<CallRef> {
        let mut state = self.state.lock();
        state.holders = std::num::NonZero::new(state.holders)?.get() + 1;
        Some(CallRef(self.this.0))
    }

    /// The way from the role that owes the answer to the caller.
    pub fn answer_edge<'a>(&'a self, details: &'a Details) -> &'a Arc<Edge> {
        details.forwarded.as_ref().unwrap_or(&self.edge)
    }

    /// Has an action judged, unless every call now fails. The caller settles it once the lock is free.
    pub fn judge(
        &self,
        details: &Details,
        (kind, note): (Kind, &Note),
        is_skipped: bool,
        at: At,
    ) -> Result<Option<Violation>, Error> {
        let edge = self.answer_edge(details);
        let request = details.passed_on.as_deref().or(details.request.as_ref());
        let request = request.filter(|it| kind == Kind::Send && edge.has_keys && !it.is_guess);
        let mismatch = request.and_then(|request| self.mismatch(edge, request, note));
        let is_plain = edge.is_unobserved && !is_skipped && details.failure.is_none();
        if let Some(label) = note.label.filter(|_| is_plain && mismatch.is_none())
            && edge.try_step(kind, label, Some(&note.digest), &Usage::Reply)
        {
            return Ok(None);
        }
        loop {
            if let Some(error) = details.failure.clone().or_else(|| edge.log.stopped()) {
                return Err(error);
            }
            // Nobody who holds a lock of the protocol waits for this call's, so it can stay locked.
            let terms = Terms { is_skipped, objection: mismatch.clone(), ..Terms::default() };
            match edge.judge(note.step(kind, details.channel, at), terms) {
                Ok(violation) => return Ok(violation),
                Err(busy) => busy.wait(),
            }
        }
    }

    fn mismatch(&self, edge: &Edge, request: &Request, answer: &Note) -> Option<String> {
        let Note { digest, value, .. } = &request.note;
        if value.is_none() && answer.value.is_none() && digest.agrees_with(&answer.digest) {
            return None;
        }
        self.way(request).leg(&request.note)?.mismatch(&edge.leg(answer)?)
    }

    fn way(&self, request: &Request) -> Arc<Edge> {
        request.edge.clone().unwrap_or_else(|| self.edge.reversed())
    }

    /// Tells the caller's view, if it has one, that the caller no longer waits for an answer.
    pub fn give_up(&self, state: &mut State) -> Option<Violation> {
        let (at, details) = (state.at, state.details());
        let request = details.request.as_ref().filter(|_| !details.is_given_up)?;
        let [holder, caller] = self.answer_edge(details).roles();
        let way = self.way(request);
        let leg = way.leg(&request.note).filter(|_| self.edge.log.is_checking())?;
        let announced =
            leg.give_up(holder).then(|| self.record(caller, false, details.channel, at))?;
        details.is_given_up = true;
        announced
    }

    /// Ends the call for both roles, if it has a request, and then wakes the caller.
    #[cold]
    pub fn cancel(&self, mut state: Guard<'_, State>, is_unread: bool) {
        let is_untold =
            state.details().request.is_none() && !self.is_named && !self.is_offered.load(Relaxed);
        let given_up = if is_untold {
            lock(&self.edge.log.errors).untold_cancel.get_or_insert(state.at);
            self.record(&self.edge.roles()[1], false, 0, state.at)
        } else {
            self.give_up(&mut state)
        };
        let (at, details) = (state.at, state.details());
        let (first, channel) = (details.request.take(), details.channel);
        let last = details.passed_on.take().map(|it| *it).or(first);
        state.answer = Answer::Over;
        // In strict order the protocol's lock may be a queue's, which comes before this one.
        drop(state);
        let declined = last.and_then(|request| {
            let way = self.way(&request);
            // It comes first in the trace, since what it allows may follow at once.
            let announced = self.record(&way.roles()[1], is_unread, channel, at);
            let leg = way.leg(&request.note).filter(|_| self.edge.log.is_checking());
            leg.inspect(|leg| leg.decline(&self.edge.roles()[1], is_unread));
            announced
        });
        let caller = self.conclude(&mut self.state.lock(), Answer::Over);
        wake(caller);
        let _ = [given_up, declined].map(|violation| self.edge.session.settle(violation));
    }

    fn record(&self, by: &str, unread: bool, channel: u64, at: At) -> Option<Violation> {
        let observers = self.edge.session.observers.as_ref()?;
        let event =
            Event { channel, at: Some(place(at).into()), ..Event::new(Op::cancel(by, unread)) };
        observers.observe_at_once(event, None, at).ok()?
    }

    /// Records what has become of the answer, and gives the receiver to wake.
    #[inline(always)]
    pub fn conclude(&self, state: &mut State, answer: Answer) -> Option<Wake> {
        state.answer = answer;
        self.status.reset(Status::LOOK);
        state.caller.take()
    }

    /// At the end of a run, cancels the call if its caller has gone, or else says what is open.
    pub fn finish(&self, is_unread: bool) -> Option<String> {
        let mut state = self.state.lock();
        let (answer, at, details) = (state.answer, state.at, &*state.details());
        let (request, [holder, caller]) =
            (details.request.as_ref()?, self.answer_edge(details).roles());
        let what = match answer {
            Answer::Over => return None,
            Answer::Owed if self.is_abandoned.load(Relaxed) => {
                self.cancel(state, is_unread);
                return None;
            }
            Answer::Owed if is_unread => format!("{holder} has not received it"),
            Answer::Owed => format!("{holder} has not answered"),
            Answer::Dropped => format!("{holder} has dropped its reply channel"),
            Answer::Sent => "the answer has not been received".to_owned(),
        };
        let (label, at) = (request.note.label.unwrap_or_default(), place(at));
        Some(format!("the call {label} of {caller}, at {at}, is open: {what}"))
    }
}

/// Ends the wait that [`Call::conclude`] gave, now that the lock is free.
#[inline(always)]
pub(super) fn wake(caller: Option<Wake>) {
    match caller {
        Some(Wake::Task(waker)) => waker.wake(),
        other => other.filter(Wake::notify).into_iter().for_each(Wake::wake),
    }
}

impl Stoppable for Call {
    fn fail(&self, error: &Error) -> Woken {
        let (mut state, mut woken) = (self.state.lock(), Woken::default());
        state.details().failure.get_or_insert_with(|| error.clone());
        self.status.reset(Status::LOOK);
        woken.notify(state.details().answerer.take());
        woken.notify(state.caller.take());
        woken
    }

    fn answerer(&self) -> Option<Arc<str>> {
        Some(self.answer_edge(self.state.lock().details()).roles()[0].clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}
