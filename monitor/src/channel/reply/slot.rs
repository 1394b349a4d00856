//! A call's allocation, in which its answer lies, and what both its ends do with that.

use crate::Message;
use crate::channel::call::{Call, CallRef, Last, wake};
use crate::channel::call_state::{Answer, State};
use crate::channel::edge::Edge;
use crate::channel::note::{Note, Usage};
use crate::channel::queue::{Hold, Side, Status};
use crate::channel::reader::{Label, describe_by};
use crate::channel::wait::Waitable;
use crate::error::Error;
use crate::error::log::Violation;
use crate::primitive::atomic::Ordering::Relaxed;
use crate::protocol::Kind;
use crate::wake::Wake;
use std::{fmt, ptr::NonNull};

/// It holds a `message` while the call's answer is [`Answer::Sent`].
#[repr(C)]
pub(super) struct Slot<T> {
    call: Call,
    pub reader: Reader<T>,
    message: T,
}

pub(super) fn slot<T>(call: &Call) -> *mut Slot<T> {
    call.address().as_ptr().cast()
}

/// Chosen when a call is made, so that its ends ask nothing of `T`.
pub(super) struct Reader<T> {
    /// The fast path of a send. It hands back a message that it has not sent, and otherwise uses up
    /// the sender's reference.
    pub send: unsafe fn(NonNull<Call>, T) -> Option<T>,
    label: Label<T>,
    describe: fn(Label<T>, &T, &Edge) -> Note,
}

impl<T> Reader<T> {
    pub fn of_message() -> Self
    where
        T: Message,
    {
        Reader { send: send_fast, label: T::label, describe: |_, it, edge| edge.describe(it) }
    }

    pub fn of_label(label: Label<T>) -> Self {
        Reader { send: |_, message| Some(message), label, describe: describe_by }
    }

    pub fn describe(&self, message: &T, edge: &Edge) -> Note {
        (self.describe)(self.label, message, edge)
    }
}

/// # Safety
/// `T` is the type of the call's ends, and the caller has the sender's reference to give up.
unsafe fn send_fast<T: Message>(call: NonNull<Call>, message: T) -> Option<T> {
    // SAFETY: that reference keeps it until it is unlocked. It may be freed before this returns.
    let call = unsafe { call.as_ref() };
    let Some((brief, dispatch)) = call.edge.brief(&message) else { return Some(message) };
    let mut state = call.state.lock();
    // A caller that still waits holds the call too, so this reference is not the last.
    let is_awaited = state.answer == Answer::Owed && !call.is_abandoned.load(Relaxed);
    if !(is_awaited && state.is_usual())
        || state.request.as_ref().is_some_and(|it| !brief.digest.agrees_with(&it.digest))
        || !call.edge.try_dispatch(Kind::Send, dispatch, &brief.digest, &Usage::Reply)
    {
        return Some(message);
    }
    state.sent = Some(brief);
    state.holders -= 1;
    // SAFETY: the answer is owed, and the caller answers for its type.
    let caller = unsafe { put_answer(call, &mut state, message) };
    drop(state);
    wake(caller);
    None
}

/// Leaves the answer, and gives the receiver to wake.
///
/// # Safety
/// It is owed, and `T` is the type of the call's ends.
#[inline(always)]
pub(super) unsafe fn put_answer<T>(call: &Call, state: &mut State, message: T) -> Option<Wake> {
    // SAFETY: the call is locked, and holds no message while its answer is owed.
    unsafe { (&raw mut (*slot::<T>(call)).message).write(message) };
    call.conclude(state, Answer::Sent)
}

/// # Safety
/// The answer has been sent, and `T` is the type of the call's ends.
#[inline(always)]
pub(super) unsafe fn take_answer<T>(call: &Call, state: &mut State) -> T {
    state.answer = Answer::Over;
    // SAFETY: it was `Sent`, and no longer is.
    unsafe { (&raw const (*slot::<T>(call)).message).read() }
}

/// Unlocks, wakes, and tells the program of a violation. By then the call may be gone.
pub(super) fn finish(
    mut last: Last,
    caller: Option<Wake>,
    violation: Option<Violation>,
) -> Result<(), Error> {
    let (call, state) = last.parts();
    let (session, unused) =
        (violation.as_ref().map(|_| call.edge.session.clone()), state.details().answerer.take());
    drop(last);
    drop(unused);
    wake(caller);
    session.map_or(Ok(()), |session| session.settle(violation))
}

impl Waitable for Call {
    #[inline]
    fn edge(&self) -> &Edge {
        &self.edge
    }

    #[inline]
    fn usage(&self) -> Usage {
        Usage::Reply
    }

    #[inline]
    fn status(&self, _: Side) -> &Status {
        &self.status
    }

    fn side_id(&self, _: Side) -> usize {
        self.key.load(Relaxed)
    }

    fn leave(&self, _: Side, _: Hold) {
        let wake = self.state.lock().caller.take();
        drop(wake);
    }
}

pub(super) fn show(name: &str, call: &Option<CallRef>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let Some(call) = call else { return write!(f, "{name}(done)") };
    let [from, to] = call.answer_edge(call.state.lock().details()).roles().clone();
    write!(f, "{name}({from} -> {to})")
}
