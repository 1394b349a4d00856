//! The two ends of a channel for one message, of which two roles may have any number.

use super::call::{Answer, Call, CallRef, Last};
use super::edge::{Edge, Note, discarding, is_discarding};
use super::link::Usage;
use super::queue::{Hold, Side, Status};
use super::reader::AnswerReader;
use super::wait::{self, Deadline, Operation, Suspension, Waitable};
use super::{RecvError, RecvTimeoutError, SendError, Sender, TryRecvError};
use crate::Message;
use crate::error::log::Violation;
use crate::error::{At, Error, ErrorKind, Facts, place};
use crate::primitive::atomic::Ordering::Relaxed;
use crate::protocol::Kind;
use crate::wake::{Wake, Woken};
use protoll_core::Carried;
use std::alloc::Layout;
use std::marker::PhantomData;
use std::panic::Location;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::{fmt, time::Duration};

/// The allocation of a call. It holds a `message` while the call's answer is [`Answer::Sent`].
#[repr(C)]
struct Slot<T> {
    call: Call,
    reader: AnswerReader<T>,
    message: T,
}

fn slot<T>(call: &Call) -> *mut Slot<T> {
    call.address().as_ptr().cast()
}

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

#[inline]
fn ends<T>(
    [one, other]: [CallRef; 2],
    reader: AnswerReader<T>,
    at: At,
) -> (ReplySender<T>, ReplyReceiver<T>) {
    // SAFETY: the allocation is large enough for a `Slot<T>`, and only the sender uses this field.
    unsafe { (&raw mut (*slot::<T>(&one)).reader).write(reader) };
    let (call, suspension) = (Some(other), Suspension::default());
    (
        ReplySender(Some(one), PhantomData),
        ReplyReceiver { call, suspension, at, _message: PhantomData },
    )
}

/// A reply channel along an edge that the program has named.
pub(crate) fn open<T: Message>(edge: Arc<Edge>, at: At) -> (ReplySender<T>, ReplyReceiver<T>) {
    ends(CallRef::new(edge, true, Layout::new::<Slot<T>>(), at), AnswerReader::of_message(), at)
}

impl<T> Sender<T> {
    /// Makes a channel for the answer to a request that this sends.
    #[inline]
    #[track_caller]
    pub fn reply_channel<R: Message>(&self) -> (ReplySender<R>, ReplyReceiver<R>) {
        self.call(AnswerReader::of_message(), Location::caller())
    }

    /// As [`Sender::reply_channel`], for an answer that is no [`Message`]. `label` gives its label.
    #[track_caller]
    pub fn labelled_reply_channel<R>(
        &self,
        label: fn(&R) -> &'static str,
    ) -> (ReplySender<R>, ReplyReceiver<R>) {
        self.call(AnswerReader::of_label(label), Location::caller())
    }

    #[inline]
    fn call<R>(&self, reader: AnswerReader<R>, at: At) -> (ReplySender<R>, ReplyReceiver<R>) {
        let (link, layout) = (&*self.end.link, Layout::new::<Slot<R>>());
        let calls = link.call(layout, at);
        link.expect_request(&calls[0]);
        ends(calls, reader, at)
    }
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

    fn leave(&self, side: Side, _: Hold) {
        let wake = self.state.lock().wakes[side as usize].take();
        drop(wake);
    }
}

/// Unlocks, wakes, and tells the program of a violation. By then the call may be gone.
#[inline(always)]
fn finish(mut last: Last, woken: Woken, violation: Option<Violation>) -> Result<(), Error> {
    let (call, state) = last.parts();
    let (session, unused) =
        (violation.as_ref().map(|_| call.edge.session.clone()), state.wakes[0].take());
    drop(last);
    drop(unused);
    woken.wake();
    session.map_or(Ok(()), |session| session.settle(violation))
}

/// Receives an answer that has been sent. With the call's lock held, the error is still to be settled.
///
/// # Safety
/// `T` is the type of the call's ends.
#[inline(always)]
unsafe fn receive<T>(last: &mut Last, at: At) -> Option<(T, Result<Option<Violation>, Error>)> {
    let (call, state) = last.parts();
    let Answer::Sent(note, is_skipped) = &state.answer else { return None };
    let judged = call.judge(state, (Kind::Recv, note), *is_skipped, at);
    state.answer = Answer::Over;
    // SAFETY: it was `Sent`, and no longer is.
    Some((unsafe { (&raw const (*slot::<T>(call)).message).read() }, judged))
}

impl<T> ReplySender<T> {
    /// Sends the reply, without waiting. If the caller has gone it is judged all the same, and the
    /// message comes back in `Disconnected`.
    #[inline]
    #[track_caller]
    pub fn send(mut self, message: T) -> Result<(), SendError<T>> {
        let (call, at) = (self.call(), Location::caller());
        let forwarded =
            call.is_forwarded.load(Relaxed).then(|| call.state.lock().forwarded.clone());
        let edge = forwarded.as_ref().and_then(Option::as_ref).unwrap_or(&call.edge);
        // SAFETY: `ends` wrote it.
        let note = unsafe { &(*slot::<T>(call)).reader }.describe(&message, edge);
        let mut last =
            self.0.take().expect("it is taken only as the sender is used up").into_last();
        let (call, state) = last.parts();
        // `Session::finish` has cancelled it.
        if !matches!(state.answer, Answer::Owed) {
            return Err(SendError::Disconnected(message));
        }
        let violation = match call.judge(state, (Kind::Send, &note), false, at) {
            Ok(violation) if !Violation::refuses(&violation) => violation,
            refused => {
                let woken = call.conclude(state, Answer::Over);
                let (violation, halted) =
                    refused.map_or_else(|it| (None, Err(it)), |it| (it, Ok(())));
                let settled = finish(last, woken, violation).and(halted);
                return Err(SendError::Stopped(message, settled.expect_err("it was refused")));
            }
        };
        let is_skipped = violation.as_ref().is_some_and(|it| it.is_skipped);
        if call.is_abandoned.load(Relaxed) {
            // Unless the caller's view has moved on, it must see the answer to end its conversation.
            let at = state.at;
            let received = (!state.is_given_up)
                .then(|| call.judge(state, (Kind::Recv, &note), is_skipped, at));
            state.answer = Answer::Over;
            let session = call.edge.session.clone();
            if let Some(run) = session.run.as_ref().filter(|_| state.is_given_up && !is_skipped) {
                run.count_in_flight(-1);
            }
            let _ = finish(last, Woken::default(), violation);
            let _ = session.settle(received.and_then(Result::ok).flatten());
            return Err(SendError::Disconnected(message));
        }
        // SAFETY: the call is locked, and holds no message while its answer is owed.
        unsafe { (&raw mut (*slot::<T>(call)).message).write(message) };
        let woken = call.conclude(state, Answer::Sent(note, is_skipped));
        let _ = finish(last, woken, violation);
        Ok(())
    }

    /// Declines to reply: the protocol's `close`. The receiver gets `Disconnected`.
    #[track_caller]
    pub fn close(self) -> Result<(), SendError<()>> {
        let (call, at) = (self.call(), Location::caller());
        let mut state = call.state.lock();
        if !matches!(state.answer, Answer::Owed) {
            return Ok(());
        }
        let judged = call.judge(&state, (Kind::Close, &Note::default()), false, at);
        let is_closed = judged.as_ref().is_ok_and(|violation| !Violation::refuses(violation));
        let woken = is_closed.then(|| call.conclude(&mut state, Answer::Over));
        drop(state);
        woken.into_iter().for_each(Woken::wake);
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
        let _old = state.wakes[0].replace(wake);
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
    call.leave(Side::Send, Hold::Nothing);
    let mut state = call.state.lock();
    let is_offered = call.is_offered.load(Relaxed);
    if !matches!(state.answer, Answer::Owed) {
        return;
    } else if is_offered || is_discarding() {
        // A send that failed leaves the request with the role that had it.
        return call.cancel(state, !is_offered);
    }
    call.answer_edge(&state).note_panic(Side::Send as usize);
    if call.is_abandoned.load(Relaxed) {
        return call.cancel(state, false);
    }
    let woken = call.conclude(&mut state, Answer::Dropped);
    drop(state);
    woken.wake();
}

impl<T> ReplyReceiver<T> {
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
        call.status.set_flags(Status::LOOK);
        let violation = match state.answer {
            Answer::Owed => call.give_up(&mut state),
            Answer::Dropped => return call.cancel(state, false),
            _ => return,
        };
        let wake = state.wakes[0].take();
        drop(state);
        wake.into_iter().for_each(Wake::wake);
        let _ = call.edge.session.settle(violation);
    }

    /// Whether a receive has returned the reply, or why there is none.
    pub fn is_terminated(&self) -> bool {
        self.call.is_none()
    }

    /// Whether no reply is waiting to be received.
    pub fn is_empty(&self) -> bool {
        self.call.as_ref().is_none_or(|call| !matches!(call.state.lock().answer, Answer::Sent(..)))
    }

    /// `None` if it must wait.
    #[inline]
    fn attempt(&mut self, at: At) -> Option<Result<T, RecvError>> {
        let Some(call) = &self.call else { return Some(Err(RecvError::Disconnected)) };
        if !call.status.may_be_ready() && !call.edge.log.is_stopped() {
            return None;
        }
        self.suspension.release(&**call);
        let mut last = self.call.take()?.into_last();
        // SAFETY: it is this end's type.
        let Some((message, judged)) = (unsafe { receive::<T>(&mut last, at) }) else {
            return Some(Err(no_answer(last)));
        };
        let settled = judged.and_then(|violation| finish(last, Woken::default(), violation));
        Some(settled.map(|()| message).map_err(RecvError::Stopped))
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
            wait::sleep(&mut operation, deadline, at, |it, wake| enlist(call, wake, &mut it.hold));
            operation[0].leave();
        }
    }
}

#[inline]
fn enlist(call: &Call, wake: Wake, hold: &mut Hold) -> bool {
    let mut state = call.state.lock();
    if call.status.may_be_ready() {
        return false;
    }
    let _old = state.wakes[1].replace(wake);
    drop(state);
    *hold = Hold::Listed(0);
    true
}

/// Why there is no answer. A dropped reply is reported only now that someone waits for it.
#[cold]
fn no_answer(mut last: Last) -> RecvError {
    let (call, state) = last.parts();
    let (edge, at, failure) = (call.answer_edge(state).clone(), state.at, state.failure.clone());
    let (is_dropped, _unused) = (matches!(state.answer, Answer::Dropped), state.wakes[1].take());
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

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let (this, waker) = (self.get_mut(), context.waker());
        if let Some(call) = &this.call {
            ready!(this.suspension.resume(&**call, waker));
        }
        loop {
            if let Some(received) = this.attempt(this.at) {
                return this.suspension.complete(received);
            }
            let call = &**this.call.as_ref().expect("it must wait");
            let enlist = |wake, hold: &mut _| enlist(call, wake, hold);
            ready!(this.suspension.suspend(call, Side::Recv, waker, this.at, enlist));
        }
    }
}

impl<T> Drop for ReplyReceiver<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(call) = &self.call {
            call.edge.note_panic(Side::Recv as usize);
            self.close();
            // An answer that has come is received, to end its conversation.
            discarding(|| drop(self.attempt(self.at)));
        }
    }
}

fn describe(name: &str, call: &Option<CallRef>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let Some(call) = call else { return write!(f, "{name}(done)") };
    let [from, to] = call.answer_edge(&call.state.lock()).roles().clone();
    write!(f, "{name}({from} -> {to})")
}

impl<T> fmt::Debug for ReplySender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        describe("ReplySender", &self.0, f)
    }
}

impl<T> fmt::Debug for ReplyReceiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        describe("ReplyReceiver", &self.call, f)
    }
}
