//! The end of a call that waits for the answer.

use super::slot::{finish, show, take_answer};
use crate::channel::call::{Call, CallRef, Last, wake};
use crate::channel::call_state::Answer;
use crate::channel::edge::discarding;
use crate::channel::note::Usage;
use crate::channel::queue::{Hold, Side, Status};
use crate::channel::wait::{self, Deadline, Operation, Suspension};
use crate::error::{At, Error, ErrorKind, Facts, place};
use crate::primitive::atomic::Ordering::Relaxed;
use crate::protocol::Kind;
use crate::wake::Wake;
use crate::{RecvError, RecvTimeoutError, TryRecvError};
use std::marker::PhantomData;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll, Waker, ready};
use std::{fmt, time::Duration};

/// Receives one reply: await it, or call [`recv`](Self::recv).
///
/// Dropping it, as a timeout does, is no fault. It cancels the call, which may still be answered.
pub struct ReplyReceiver<T> {
    /// `None` once a receive has returned.
    call: Option<CallRef>,
    suspension: Suspension,
    at: At,
    _message: PhantomData<Mutex<T>>,
}

impl<T> ReplyReceiver<T> {
    #[inline]
    pub(super) fn new(call: CallRef, at: At) -> Self {
        let (call, suspension) = (Some(call), Suspension::default());
        ReplyReceiver { call, suspension, at, _message: PhantomData }
    }

    /// Waits for the reply, blocking the thread.
    #[track_caller]
    pub fn recv(mut self) -> Result<T, RecvError> {
        self.block(Deadline::Never).expect("an untimed wait ends with an answer")
    }

    /// Waits for the reply no longer than `timeout`, blocking the thread.
    #[track_caller]
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<T, RecvTimeoutError> {
        Ok(self.block(Deadline::after(timeout)).ok_or(RecvTimeoutError::Timeout)??)
    }

    /// Receives the reply if it is there.
    #[track_caller]
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        Ok(self.attempt(Location::caller()).ok_or(TryRecvError::Empty)??)
    }

    /// Cancels the call, unless the reply has been sent. That can still be received.
    pub fn close(&mut self) {
        let Some(call) = &self.call else { return };
        self.suspension.cancel(&**call, Side::Recv);
        let mut state = call.state.lock();
        call.is_abandoned.store(true, Relaxed);
        call.status.reset(Status::LOOK);
        let violation = match state.answer {
            Answer::Owed => call.give_up(&mut state),
            Answer::Dropped => return call.cancel(state, false),
            _ => return,
        };
        let answerer = state.details().answerer.take();
        drop(state);
        wake(answerer);
        let _ = call.edge.session.settle(violation);
    }

    /// Whether a receive has returned the reply, or why there is none.
    pub fn is_terminated(&self) -> bool {
        self.call.is_none()
    }

    /// Whether no reply is waiting to be received.
    pub fn is_empty(&self) -> bool {
        self.call.as_ref().is_none_or(|call| call.state.lock().answer != Answer::Sent)
    }

    /// `None` if it must wait.
    #[inline(always)]
    fn attempt(&mut self, at: At) -> Option<Result<T, RecvError>> {
        let Some(call) = &self.call else { return Some(Err(RecvError::Disconnected)) };
        if !call.status.may_be_ready() && !call.edge.log.is_stopped() {
            return None;
        }
        self.suspension.release(&**call);
        let mut last = self.call.take()?.into_last();
        let (call, state) = last.parts();
        if let Some(sent) = &state.sent
            && call.edge.try_step(Kind::Recv, sent.label, Some(&sent.digest), &Usage::Reply)
        {
            state.sent = None;
            // SAFETY: the fast path has sent it, and it is of this end's type.
            return Some(Ok(unsafe { take_answer(call, state) }));
        }
        Some(Self::resolve(last, at))
    }

    /// Goes on under the same lock with a receive that needs a verdict, or finds no answer.
    #[inline(never)]
    fn resolve(mut last: Last, at: At) -> Result<T, RecvError> {
        let (call, state) = last.parts();
        if state.answer != Answer::Sent {
            return Err(no_answer(last));
        }
        let details = state.details();
        let judged = call.judge(details, (Kind::Recv, &details.answer), details.is_skipped, at);
        // SAFETY: it has been sent, and is of this end's type.
        let message = unsafe { take_answer(call, state) };
        let settled = judged.and_then(|violation| finish(last, None, violation));
        settled.map(|()| message).map_err(RecvError::Stopped)
    }

    /// Goes on with a poll that must yield, or that the deadlock detector or an observer must hear of.
    #[inline(never)]
    fn poll_watched(&mut self, waker: &Waker) -> Poll<Result<T, RecvError>> {
        let was = self.suspension.hold;
        if let Some(call) = &self.call {
            ready!(self.suspension.resume(&**call, waker));
        }
        loop {
            if let Some(received) = self.attempt(self.at) {
                return self.suspension.complete(was, received);
            }
            let call = &**self.call.as_ref().expect("it must wait");
            let enlist = |wake, hold: &mut _| enlist(call, || wake, hold);
            ready!(self.suspension.suspend(call, Side::Recv, waker, self.at, enlist));
        }
    }

    #[cold]
    fn abandon(&mut self) {
        self.call.iter().for_each(|call| call.edge.note_panic(Side::Recv as usize));
        self.close();
        // An answer that has come is received, to end its conversation.
        discarding(|| drop(self.attempt(self.at)));
    }

    #[track_caller]
    fn block(&mut self, deadline: Deadline) -> Option<Result<T, RecvError>> {
        let at = Location::caller();
        loop {
            let received = self.attempt(at);
            if received.is_some() || deadline.has_passed() {
                return received;
            }
            let call = &**self.call.as_ref()?;
            self.suspension.cancel(call, Side::Recv);
            let mut operation = [Operation::new(call, Side::Recv, 0)];
            wait::sleep(&mut operation, deadline, at, |it, wake| {
                enlist(call, || wake, &mut it.hold)
            });
            operation[0].leave();
        }
    }
}

#[inline(always)]
fn enlist(call: &Call, wake: impl FnOnce() -> Wake, hold: &mut Hold) -> bool {
    let mut state = call.state.lock();
    if call.status.may_be_ready() {
        return false;
    }
    let _old = state.caller.replace(wake());
    drop(state);
    *hold = Hold::Listed(0);
    true
}

/// Why there is no answer. A dropped reply is reported only now that someone waits for it.
#[cold]
fn no_answer(mut last: Last) -> RecvError {
    let (call, state) = last.parts();
    let (is_dropped, _unused) = (state.answer == Answer::Dropped, state.caller.take());
    let (at, details) = (state.at, state.details());
    let (edge, failure) = (call.answer_edge(details).clone(), details.failure.clone());
    call.is_abandoned.store(true, Relaxed);
    drop(last);
    if let Some(error) = failure.or_else(|| edge.log.stopped()) {
        return RecvError::Stopped(error);
    } else if !is_dropped || edge.session.run.is_none() || !edge.log.is_checking() {
        return RecvError::Disconnected;
    }
    let [from, to] = edge.roles();
    let report = format!("dropped reply: {from} never answered {to}, who asked at {}", place(at));
    let facts = Facts { role: Some(from.clone()), at: Some(at), ..Facts::default() };
    let error = Error::with(ErrorKind::Unfinished, report, facts);
    if edge.log.fail(&error) {
        edge.session.announce(&error);
    }
    // These two policies never change what a call returns.
    if edge.log.policy.is_lenient() { RecvError::Disconnected } else { RecvError::Stopped(error) }
}

impl<T> Unpin for ReplyReceiver<T> {}

/// Reports name the line that made the channel.
impl<T> Future for ReplyReceiver<T> {
    type Output = Result<T, RecvError>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let (this, waker) = (self.get_mut(), context.waker());
        if this.suspension.hold != Hold::Nothing
            && let Some(call) = &this.call
        {
            call.prefetch();
        }
        let (was, is_paid) = (this.suspension.hold, this.suspension.spend(waker));
        let Some(call) = this.call.as_deref().filter(|call| is_paid && !call.edge.is_watched)
        else {
            return this.poll_watched(waker);
        };
        let hold = &mut this.suspension.hold;
        if !call.status.may_be_ready() && enlist(call, || Wake::Task(waker.clone()), hold) {
            return Poll::Pending;
        }
        let received = this.attempt(this.at).expect("it need not wait");
        this.suspension.complete(was, received)
    }
}

impl<T> Drop for ReplyReceiver<T> {
    #[inline]
    fn drop(&mut self) {
        if self.call.is_some() {
            self.abandon();
        }
    }
}

impl<T> fmt::Debug for ReplyReceiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show("ReplyReceiver", &self.call, f)
    }
}
