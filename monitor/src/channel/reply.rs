//! Channels for one message, of which two roles may have any number. Each is one slot, in one allocation.
//!
//! A caller that stops waiting has done nothing wrong, and must not leave its conversation open. So
//! whichever end is used up last receives the reply, to discard it.

use super::edge::{Edge, Note, Terms};
use super::link::Usage;
use super::queue::{Hold, Side, Status};
use super::wait::{self, Deadline, Operation, Suspension, Waitable};
use super::{RecvError, RecvTimeoutError, SendError, Sender};
use crate::Message;
use crate::error::log::Violation;
use crate::error::stop::Stoppable;
use crate::error::{At, Error, ErrorKind, Facts, place};
use crate::primitive::atomic::{AtomicUsize, Ordering};
use crate::primitive::{Guard, Spin};
use crate::protocol::Kind;
use crate::wake::{Wake, Woken};
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, time::Duration};

struct Slot<T> {
    /// It says whether a receive would return.
    status: Status,
    state: Spin<State<T>>,
    edge: Arc<Edge>,
    channel: u64,
    /// Where the channel was made.
    at: At,
    stop_key: AtomicUsize,
}

struct State<T> {
    progress: Progress<T>,
    is_abandoned: bool,
    wake: Option<Wake>,
    failure: Option<Error>,
}

enum Progress<T> {
    Awaited,
    /// With whether its send was a violation that the session went on from.
    Sent(T, Note, bool),
    /// It has been received, declined or refused.
    Over,
    Dropped,
}

/// Sends one reply. It can travel inside a message, where `#[derive(Message)]` leaves it out of the value.
///
/// If it is dropped unused in a session with a protocol, the caller that waits for it gets an
/// error that names the role, and [`Session::finish`] fails. To decline, [`close`](Self::close) it.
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
pub struct ReplySender<T>(Option<Arc<Slot<T>>>);

/// Receives one reply: await it, or call [`recv`](Self::recv).
///
/// Dropping it, as a timeout does, is no fault. The reply is then received and discarded when it
/// comes, so its conversation ends as usual.
pub struct ReplyReceiver<T> {
    slot: Arc<Slot<T>>,
    suspension: Suspension,
    is_done: bool,
}

#[inline]
pub(crate) fn open<T>(edge: Arc<Edge>, at: At) -> (ReplySender<T>, ReplyReceiver<T>) {
    let state =
        State { progress: Progress::Awaited, is_abandoned: false, wake: None, failure: None };
    let (status, state, channel) = (Status::new(0, 0), Spin::new(state), edge.number_channel());
    let slot = Arc::new(Slot { status, state, edge, channel, at, stop_key: 0.into() });
    // SAFETY: the receiver holds the slot, and removes it as it is dropped.
    slot.stop_key.store(unsafe { slot.edge.log.add_stoppable(&*slot) }, Ordering::Relaxed);
    let suspension = Suspension::default();
    (ReplySender(Some(slot.clone())), ReplyReceiver { slot, suspension, is_done: false })
}

impl<T> Sender<T> {
    /// Makes a channel for one message back, from the role that this sends to.
    #[inline]
    #[track_caller]
    pub fn reply_channel<R>(&self) -> (ReplySender<R>, ReplyReceiver<R>) {
        let link = &self.end.link;
        open(link.reverse.get_or_init(|| link.edge.reversed()).clone(), Location::caller())
    }
}

impl<T> Slot<T> {
    /// Has an action judged, unless every call now fails. The caller settles it once the lock is free.
    #[inline]
    fn judge(
        &self,
        state: &State<T>,
        (kind, note): (Kind, &Note),
        is_skipped: bool,
        at: At,
    ) -> Result<Option<Violation>, Error> {
        let edge = &*self.edge;
        let is_usual = edge.is_unobserved && !is_skipped && state.failure.is_none();
        if is_usual && edge.try_step(kind, &note.digest, false) {
            return Ok(None);
        }
        loop {
            if let Some(error) = state.failure.clone().or_else(|| edge.log.stopped()) {
                return Err(error);
            }
            // Nobody who holds a lock of the protocol waits for this slot's, so it can stay locked.
            let terms = Terms { is_skipped, ..Terms::default() };
            match edge.judge(note.step(kind, self.channel, at), terms) {
                Ok(violation) => return Ok(violation),
                Err(busy) => busy.wait(),
            }
        }
    }

    /// Records what the sender has done, and wakes the receiver.
    #[inline]
    fn conclude(&self, mut state: Guard<'_, State<T>>, progress: Progress<T>) {
        state.progress = progress;
        self.status.set_flags(Status::LOOK);
        let wake = state.wake.take();
        let is_due = wake.as_ref().is_some_and(Wake::notify);
        drop(state);
        if let Some(wake) = wake.filter(|_| is_due) {
            wake.wake();
        }
    }

    /// One attempt to receive. `None` if it must wait.
    #[inline]
    fn try_recv(&self, mut state: Guard<'_, State<T>>, at: At) -> Option<Result<T, RecvError>> {
        let Progress::Sent(_, note, is_skipped) = &state.progress else {
            let halted = state.failure.clone().or_else(|| self.edge.log.stopped());
            return match (&state.progress, halted) {
                (_, Some(error)) => Some(Err(RecvError::Stopped(error))),
                (Progress::Awaited, _) => None,
                (Progress::Dropped, _) if !state.is_abandoned => {
                    drop(state);
                    Some(Err(self.report_dropped()))
                }
                _ => Some(Err(RecvError::Disconnected)),
            };
        };
        let judged = self.judge(&state, (Kind::Recv, note), *is_skipped, at);
        let Progress::Sent(message, ..) = std::mem::replace(&mut state.progress, Progress::Over)
        else {
            unreachable!("it was just judged")
        };
        drop(state);
        let settled = judged.and_then(|violation| self.edge.session.settle(violation));
        Some(settled.map(|()| message).map_err(RecvError::Stopped))
    }

    /// As [`Slot::try_recv`], for a receiver that may have left a wake.
    #[inline]
    fn attempt(&self, hold: &mut Hold, at: At) -> Option<Result<T, RecvError>> {
        if !self.status.may_be_ready() && !self.edge.log.is_stopped() {
            return None;
        }
        // Whoever made it ready has taken the wake.
        *hold = Hold::Nothing;
        self.try_recv(self.state.lock(), at)
    }

    #[inline]
    fn enlist(&self, wake: Wake, hold: &mut Hold) -> bool {
        let mut state = self.state.lock();
        if self.status.may_be_ready() {
            return false;
        }
        let _old = state.wake.replace(wake);
        drop(state);
        *hold = Hold::Listed(0);
        true
    }

    /// It is reported only now that someone waits: a request that was never sent owes nothing.
    #[cold]
    fn report_dropped(&self) -> RecvError {
        let Slot { edge, at, .. } = self;
        if edge.session.run.is_none() || !edge.log.is_checking() {
            return RecvError::Disconnected;
        }
        let [from, to] = edge.roles();
        let report =
            format!("dropped reply: {from} never answered {to}, who asked at {}", place(at));
        let facts = Facts { role: Some(from.clone()), at: Some(at), ..Facts::default() };
        let error = Error::with(ErrorKind::Unfinished, report, facts);
        if edge.log.fail(&error) {
            edge.session.announce(&error);
        }
        // These two policies never change what a call returns.
        if edge.log.policy.is_lenient() {
            RecvError::Disconnected
        } else {
            RecvError::Stopped(error)
        }
    }
}

impl<T> Stoppable for Slot<T> {
    fn fail(&self, error: &Error) -> Woken {
        let (mut state, mut woken) = (self.state.lock(), Woken::default());
        state.failure.get_or_insert_with(|| error.clone());
        self.status.set_flags(Status::LOOK);
        woken.notify(state.wake.take());
        woken
    }
}

impl<T> Waitable for Slot<T> {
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

    fn leave(&self, _: Side, _: Hold) {
        let wake = self.state.lock().wake.take();
        drop(wake);
    }
}

impl<T: Message> ReplySender<T> {
    /// Sends the reply, without waiting. If the receiver has been dropped, both actions still
    /// happen, and the message comes back in `Disconnected`.
    #[inline]
    #[track_caller]
    pub fn send(mut self, message: T) -> Result<(), SendError<T>> {
        let (note, at) = (self.slot().edge.describe(&message), Location::caller());
        let slot = self.0.take().expect("it is taken only as the sender is used up");
        let mut state = slot.state.lock();
        let judged = slot.judge(&state, (Kind::Send, &note), false, at);
        let violation = match judged {
            Ok(violation) if !Violation::refuses(&violation) => violation,
            refused => {
                slot.conclude(state, Progress::Over);
                let error = refused.and_then(|violation| slot.edge.session.settle(violation));
                return Err(SendError::Stopped(message, error.expect_err("it was refused")));
            }
        };
        let is_skipped = violation.as_ref().is_some_and(|it| it.is_skipped);
        let mut back = None;
        if state.is_abandoned {
            state.progress = Progress::Sent(message, note, is_skipped);
            back = slot.try_recv(state, slot.at).and_then(Result::ok);
        } else {
            slot.conclude(state, Progress::Sent(message, note, is_skipped));
        }
        let _ = slot.edge.session.settle(violation);
        back.map_or(Ok(()), |message| Err(SendError::Disconnected(message)))
    }
}

impl<T> ReplySender<T> {
    /// Declines to reply: the protocol's `close`. The receiver gets `Disconnected`.
    #[track_caller]
    pub fn close(mut self) -> Result<(), SendError<()>> {
        let slot = self.0.take().expect("it is taken only as the sender is used up");
        let state = slot.state.lock();
        let judged = slot.judge(&state, (Kind::Close, &Note::default()), false, Location::caller());
        let is_closed = judged.as_ref().is_ok_and(|violation| !Violation::refuses(violation));
        slot.conclude(state, if is_closed { Progress::Over } else { Progress::Dropped });
        let settled = judged.and_then(|violation| slot.edge.session.settle(violation));
        settled.map_err(|error| SendError::Stopped((), error))
    }

    /// Whether the receiver has been dropped. The protocol still expects the reply.
    pub fn is_abandoned(&self) -> bool {
        self.slot().state.lock().is_abandoned
    }

    #[inline]
    fn slot(&self) -> &Slot<T> {
        self.0.as_ref().expect("it is taken only as the sender is used up")
    }
}

impl<T> Drop for ReplySender<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(slot) = &self.0 {
            slot.edge.note_panic(Side::Send as usize);
            slot.conclude(slot.state.lock(), Progress::Dropped);
        }
    }
}

impl<T> ReplyReceiver<T> {
    /// Waits for the reply, blocking the thread.
    #[track_caller]
    pub fn recv(mut self) -> Result<T, RecvError> {
        self.block(Deadline::Never, Location::caller())
            .expect("an untimed wait ends with an answer")
    }

    /// Waits for the reply no longer than `timeout`, blocking the thread.
    #[track_caller]
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<T, RecvTimeoutError> {
        let received = self.block(Deadline::after(timeout), Location::caller());
        Ok(received.ok_or(RecvTimeoutError::Timeout)??)
    }

    fn block(&mut self, deadline: Deadline, at: At) -> Option<Result<T, RecvError>> {
        let slot = &*self.slot;
        if self.is_done {
            return Some(Err(RecvError::Disconnected));
        }
        self.suspension.cancel(slot, Side::Recv);
        slot.edge.await_observers(None);
        let mut operation = [Operation::new(slot, Side::Recv, 0)];
        loop {
            let received = slot.attempt(&mut operation[0].hold, at);
            if received.is_some() || deadline.has_passed() {
                operation[0].leave();
                self.is_done = received.is_some();
                return received;
            }
            wait::sleep(&mut operation, deadline, at, |it, wake| slot.enlist(wake, &mut it.hold));
        }
    }
}

impl<T> Unpin for ReplyReceiver<T> {}

/// Reports name the line that made the channel.
impl<T> Future for ReplyReceiver<T> {
    type Output = Result<T, RecvError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let (ReplyReceiver { slot, suspension, is_done }, waker) =
            (self.get_mut(), context.waker());
        if *is_done {
            return Poll::Ready(Err(RecvError::Disconnected));
        }
        std::task::ready!(suspension.resume(&**slot, waker));
        loop {
            if let Some(received) = slot.attempt(&mut suspension.hold, slot.at) {
                *is_done = true;
                return suspension.complete(received);
            }
            let enlist = |wake, hold: &mut _| slot.enlist(wake, hold);
            std::task::ready!(suspension.suspend(&**slot, Side::Recv, waker, slot.at, enlist));
        }
    }
}

impl<T> Drop for ReplyReceiver<T> {
    #[inline]
    fn drop(&mut self) {
        let slot = &*self.slot;
        slot.edge.log.stoppables.remove(slot.stop_key.load(Ordering::Relaxed));
        if !self.is_done {
            self.suspension.cancel(slot, Side::Recv);
            slot.edge.note_panic(Side::Recv as usize);
            let mut state = slot.state.lock();
            state.is_abandoned = true;
            slot.try_recv(state, slot.at);
        }
    }
}

impl<T> fmt::Debug for ReplySender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = self.slot().edge.roles();
        write!(f, "ReplySender({from} -> {to})")
    }
}

impl<T> fmt::Debug for ReplyReceiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = self.slot.edge.roles();
        write!(f, "ReplyReceiver({from} -> {to})")
    }
}
