//! A call, whatever its answer's type: the request that carries its reply channel, and who owes what.
//!
//! A call is one allocation, which its two ends hold. So does the link that made it, to use it again.
//! Its lock is taken after a queue's, and before any of the protocol's.

use super::edge::{Edge, Note, Terms};
use super::queue::status::Status;
use crate::error::log::Violation;
use crate::error::stop::Stoppable;
use crate::error::{At, Error, place};
use crate::primitive::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use crate::primitive::{Guard, Spin};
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
    pub state: Spin<State>,
    /// The way of the answer, unless the request has been passed on.
    pub edge: Arc<Edge>,
    /// Whether the program has named the role that answers.
    pub is_named: bool,
    /// Whether a send of its request has begun and has not succeeded.
    pub is_offered: AtomicBool,
    /// What `state` says too, for a send that has no lock yet.
    pub is_forwarded: AtomicBool,
    pub is_abandoned: AtomicBool,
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

pub(crate) struct State {
    holders: u32,
    pub channel: u64,
    /// Where the channel was made.
    pub at: At,
    pub answer: Answer,
    /// The request as the caller sent it, and as it was last passed on.
    pub request: Option<Request>,
    pub passed_on: Option<Box<Request>>,
    pub forwarded: Option<Arc<Edge>>,
    /// Whether the caller's view has been told that it no longer waits.
    pub is_given_up: bool,
    /// For the sender that waits for the caller to go, and for the receiver.
    pub wakes: [Option<Wake>; 2],
    pub failure: Option<Error>,
}

pub(crate) enum Answer {
    Owed,
    /// It lies after the call. The flag says that its send was a violation that the session went on from.
    Sent(Note, bool),
    /// The sender was dropped while it was awaited.
    Dropped,
    /// It has been received, declined, refused or cancelled.
    Over,
}

pub(crate) struct Request {
    /// `None` for the reverse of the call's edge, which saves counting a reference.
    pub edge: Option<Arc<Edge>>,
    pub note: Note,
    /// Whether the message only may have held the reply channel, as a closure does.
    pub is_guess: bool,
}

impl State {
    #[inline(always)]
    pub fn add_request(&mut self, request: Request) {
        match &mut self.request {
            free @ None => std::mem::forget(free.replace(request)),
            Some(_) => self.passed_on = Some(request.into()),
        }
    }

    #[inline]
    fn new(edge: &Edge, holders: u32, at: At) -> State {
        let (request, passed_on, forwarded, is_given_up, wakes, failure) = Default::default();
        let (channel, answer) = (edge.number_reply(), Answer::Owed);
        State {
            holders,
            channel,
            at,
            answer,
            request,
            passed_on,
            forwarded,
            is_given_up,
            wakes,
            failure,
        }
    }
}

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
        let (is_offered, is_forwarded, is_abandoned, key) = Default::default();
        let allocation = Allocation(this, layout);
        // SAFETY: it fits there, and is removed from the stoppables before it is freed.
        unsafe {
            this.write(Call {
                status,
                state,
                edge,
                is_named,
                is_offered,
                is_forwarded,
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
    #[inline]
    pub fn reuse(&self, layout: Layout, at: At) -> Option<[CallRef; 2]> {
        let mut state = self.fits(layout).then(|| self.state.lock())?;
        if state.holders > 1 || state.failure.is_some() {
            return None;
        }
        *state = State::new(&self.edge, 3, at);
        self.status.set_flags(0);
        for flag in [&self.is_offered, &self.is_forwarded, &self.is_abandoned] {
            flag.store(false, Relaxed);
        }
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

    /// One more reference, unless the last has gone.
    pub fn hold(&self) -> Option<CallRef> {
        let mut state = self.state.lock();
        state.holders = std::num::NonZero::new(state.holders)?.get() + 1;
        Some(CallRef(self.this.0))
    }

    /// The way from the role that owes the answer to the caller.
    #[inline]
    pub fn answer_edge<'a>(&'a self, state: &'a State) -> &'a Arc<Edge> {
        state.forwarded.as_ref().unwrap_or(&self.edge)
    }

    /// Has an action judged, unless every call now fails. The caller settles it once the lock is free.
    #[inline(always)]
    pub fn judge(
        &self,
        state: &State,
        (kind, note): (Kind, &Note),
        is_skipped: bool,
        at: At,
    ) -> Result<Option<Violation>, Error> {
        let edge = self.answer_edge(state);
        let is_usual = edge.is_unobserved && !is_skipped && state.failure.is_none();
        let has_no_key = kind != Kind::Send || !edge.has_keys;
        if is_usual && has_no_key && edge.try_step(kind, &note.digest, false) {
            return Ok(None);
        }
        self.judge_fully(state, (kind, note), (is_usual && !has_no_key, is_skipped), at)
    }

    #[inline(never)]
    fn judge_fully(
        &self,
        state: &State,
        (kind, note): (Kind, &Note),
        (is_untried, is_skipped): (bool, bool),
        at: At,
    ) -> Result<Option<Violation>, Error> {
        let edge = self.answer_edge(state);
        let request = state.passed_on.as_deref().or(state.request.as_ref());
        let request = request.filter(|it| kind == Kind::Send && edge.has_keys && !it.is_guess);
        let mismatch = request.and_then(|request| self.mismatch(edge, request, note));
        if is_untried && mismatch.is_none() && edge.try_step(kind, &note.digest, false) {
            return Ok(None);
        }
        loop {
            if let Some(error) = state.failure.clone().or_else(|| edge.log.stopped()) {
                return Err(error);
            }
            // Nobody who holds a lock of the protocol waits for this call's, so it can stay locked.
            let terms = Terms { is_skipped, objection: mismatch.clone(), ..Terms::default() };
            match edge.judge(note.step(kind, state.channel, at), terms) {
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
        let request = state.request.as_ref().filter(|_| !state.is_given_up)?;
        let [holder, caller] = self.answer_edge(state).roles();
        let way = self.way(request);
        let leg = way.leg(&request.note).filter(|_| self.edge.log.is_checking())?;
        let announced =
            leg.give_up(holder).then(|| self.record(caller, false, state.channel, state.at))?;
        state.is_given_up = true;
        announced
    }

    /// Ends the call for both roles, if it has a request, and then wakes the caller.
    #[cold]
    pub fn cancel(&self, mut state: Guard<'_, State>, is_unread: bool) {
        let given_up = self.give_up(&mut state);
        let (first, channel, at) = (state.request.take(), state.channel, state.at);
        let last = state.passed_on.take().map(|it| *it).or(first);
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
        let woken = self.conclude(&mut self.state.lock(), Answer::Over);
        woken.wake();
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
    pub fn conclude(&self, state: &mut State, answer: Answer) -> Woken {
        let mut woken = Woken::default();
        // What it replaces owns nothing.
        std::mem::forget(std::mem::replace(&mut state.answer, answer));
        self.status.set_flags(Status::LOOK);
        woken.notify(state.wakes[1].take());
        woken
    }

    /// At the end of a run, cancels the call if its caller has gone, or else says what is open.
    pub fn finish(&self, is_unread: bool) -> Option<String> {
        let state = self.state.lock();
        let (request, [holder, caller]) =
            (state.request.as_ref()?, self.answer_edge(&state).roles());
        let what = match state.answer {
            Answer::Over => return None,
            Answer::Owed if self.is_abandoned.load(Relaxed) => {
                self.cancel(state, is_unread);
                return None;
            }
            Answer::Owed if is_unread => format!("{holder} has not received it"),
            Answer::Owed => format!("{holder} has not answered"),
            Answer::Dropped => format!("{holder} has dropped its reply channel"),
            Answer::Sent(..) => "the answer has not been received".to_owned(),
        };
        let (label, at) = (request.note.label.unwrap_or_default(), place(state.at));
        Some(format!("the call {label} of {caller}, at {at}, is open: {what}"))
    }
}

impl Stoppable for Call {
    fn fail(&self, error: &Error) -> Woken {
        let (mut state, mut woken) = (self.state.lock(), Woken::default());
        state.failure.get_or_insert_with(|| error.clone());
        self.status.set_flags(Status::LOOK);
        state.wakes.iter_mut().for_each(|wake| woken.notify(wake.take()));
        woken
    }

    fn answerer(&self) -> Option<Arc<str>> {
        Some(self.answer_edge(&self.state.lock()).roles()[0].clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}
