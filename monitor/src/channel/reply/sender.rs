//! The end of a call that answers.

use super::slot::{finish, put_answer, show, slot};
use crate::channel::call::{Call, CallRef, wake};
use crate::channel::call_state::Answer;
use crate::channel::edge::is_discarding;
use crate::channel::note::Note;
use crate::channel::queue::Side;
use crate::error::At;
use crate::error::log::Violation;
use crate::primitive::atomic::Ordering::Relaxed;
use crate::protocol::Kind;
use crate::wake::Wake;
use crate::{Message, SendError};
use protoll_core::Carried;
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Mutex;
use std::task::{Context, Poll};

/// Sends one reply. It belongs to the request that carries it, and goes along if that is passed on:
/// the answer is from the role that the request last went to.
///
/// To decline, [`close`](Self::close) it. Dropping it cancels the call if its request was never
/// received, or if its caller has gone. Otherwise that is a fault in a session with a protocol: the
/// caller that waits gets an error that names the role, and [`Session::finish`](crate::Session::finish) fails.
///
/// ```
/// use protoll_monitor::{Message, Protocol, ReplySender, Session};
///
/// #[derive(Message)]
/// struct Double(u32, ReplySender<u32>);
///
/// let protocol = Protocol::parse("protocol main { client -> server: Double; server -> client: u32; }")?;
/// let session = Session::builder(&protocol).build()?;
/// let (server, inbox) = session.channel("client", "server", 1)?;
/// let (reply, answer) = server.reply_channel();
/// server.send(Double(21, reply))?;
///
/// let Double(n, reply) = inbox.recv()?;
/// reply.send(2 * n)?;
/// assert_eq!(answer.recv()?, 42);
/// session.finish()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ReplySender<T>(Option<CallRef>, PhantomData<Mutex<T>>);

impl<T> ReplySender<T> {
    #[inline]
    pub(super) fn new(call: CallRef) -> Self {
        ReplySender(Some(call), PhantomData)
    }

    /// Sends the reply, without waiting. If the caller has gone it is judged all the same, and the
    /// message comes back in `Disconnected`.
    #[inline]
    #[track_caller]
    pub fn send(self, message: T) -> Result<(), SendError<T>> {
        let call = self.call();
        call.prefetch();
        // SAFETY: `ends` wrote the reader for this type, and the reference is forgotten if it is used up.
        match unsafe { ((*slot::<T>(call)).reader.send)(call.address(), message) } {
            Some(message) => self.resolve(message, Location::caller()),
            None => {
                std::mem::forget(self);
                Ok(())
            }
        }
    }

    /// The slow path.
    #[inline(never)]
    fn resolve(mut self, message: T, at: At) -> Result<(), SendError<T>> {
        let call = self.call();
        let edge = call.answer_edge(call.state.lock().details()).clone();
        // SAFETY: `ends` wrote it.
        let note = unsafe { &(*slot::<T>(call)).reader }.describe(&message, &edge);
        let mut last =
            self.0.take().expect("it is taken only as the sender is used up").into_last();
        let (call, state) = last.parts();
        // `Session::finish` has cancelled it.
        if state.answer != Answer::Owed {
            return Err(SendError::Disconnected(message));
        }
        let violation = match call.judge(state.details(), (Kind::Send, &note), false, at) {
            Ok(violation) if !Violation::refuses(&violation) => violation,
            refused => {
                let caller = call.conclude(state, Answer::Over);
                let (violation, halted) =
                    refused.map_or_else(|it| (None, Err(it)), |it| (it, Ok(())));
                let settled = finish(last, caller, violation).and(halted);
                return Err(SendError::Stopped(message, settled.expect_err("it was refused")));
            }
        };
        let is_skipped = violation.as_ref().is_some_and(|it| it.is_skipped);
        let (asked_at, details) = (state.at, state.details());
        if call.is_abandoned.load(Relaxed) {
            // Unless the caller's view has moved on, it must see the answer to end its conversation.
            let received = (!details.is_given_up)
                .then(|| call.judge(details, (Kind::Recv, &note), is_skipped, asked_at));
            let run = edge.session.run.as_ref().filter(|_| details.is_given_up && !is_skipped);
            run.inspect(|run| run.count_in_flight(-1));
            state.answer = Answer::Over;
            let _ = finish(last, None, violation);
            let _ = edge.session.settle(received.and_then(Result::ok).flatten());
            return Err(SendError::Disconnected(message));
        }
        (details.answer, details.is_skipped) = (note, is_skipped);
        // SAFETY: it is owed, and of this end's type.
        let caller = unsafe { put_answer(call, state, message) };
        let _ = finish(last, caller, violation);
        Ok(())
    }

    /// Declines to reply: the protocol's `close`. The receiver gets `Disconnected`.
    #[track_caller]
    pub fn close(self) -> Result<(), SendError<()>> {
        let (call, at) = (self.call(), Location::caller());
        let mut state = call.state.lock();
        if state.answer != Answer::Owed {
            return Ok(());
        }
        let judged = call.judge(state.details(), (Kind::Close, &Note::default()), false, at);
        let is_closed = judged.as_ref().is_ok_and(|violation| !Violation::refuses(violation));
        let caller = is_closed.then(|| call.conclude(&mut state, Answer::Over));
        drop(state);
        wake(caller.flatten());
        let settled = judged.and_then(|violation| call.edge.session.settle(violation));
        settled.map_err(|error| SendError::Stopped((), error))
    }

    /// Whether the caller has gone or closed its end, or the monitor has stopped the call.
    pub fn is_closed(&self) -> bool {
        let call = self.call();
        call.is_abandoned.load(Relaxed) || call.edge.log.is_stopped()
    }

    /// Waits until it [is closed](Self::is_closed).
    pub async fn closed(&mut self) {
        std::future::poll_fn(|context| self.poll_closed(context)).await;
    }

    /// Polls for it to [be closed](Self::is_closed).
    pub fn poll_closed(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let (wake, mut state) = (Wake::Task(context.waker().clone()), self.call().state.lock());
        if self.is_closed() {
            return Poll::Ready(());
        }
        let _old = state.details().answerer.replace(wake);
        drop(state);
        Poll::Pending
    }

    #[inline]
    fn call(&self) -> &Call {
        self.0.as_ref().expect("it is taken only as the sender is used up")
    }
}

/// The label is `ReplySender`. As the second of a pair, it leaves the first its label and value.
impl<T> Message for ReplySender<T> {
    fn label(&self) -> &'static str {
        "ReplySender"
    }

    #[inline]
    fn carried(&self) -> Carried<'_> {
        Carried::Reply(self.call())
    }
}

impl<T> Drop for ReplySender<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(call) = &self.0 {
            drop_sender(call);
        }
    }
}

fn drop_sender(call: &Call) {
    let _unused = call.state.lock().details().answerer.take();
    let mut state = call.state.lock();
    let is_offered = call.is_offered.load(Relaxed);
    if state.answer != Answer::Owed {
        return;
    } else if is_offered || is_discarding() {
        // A send that failed leaves the request with the role that had it.
        return call.cancel(state, !is_offered);
    }
    call.answer_edge(state.details()).note_panic(Side::Send as usize);
    if call.is_abandoned.load(Relaxed) {
        return call.cancel(state, false);
    }
    let caller = call.conclude(&mut state, Answer::Dropped);
    drop(state);
    wake(caller);
}

impl<T> fmt::Debug for ReplySender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show("ReplySender", &self.0, f)
    }
}
