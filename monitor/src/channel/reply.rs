//! Channels for one message, of which two roles may have any number.
//!
//! A caller that stops waiting has done nothing wrong, and must not leave its conversation open. So
//! the receiver never disconnects: whichever end is used up last receives the reply, to discard it.

use super::call::Call;
use super::edge::Edge;
use super::end::{AsEnd, End, Link, Queue, Use};
use super::queue::Side;
use super::transfer::{self, Receiving, Sending, Transfer};
use super::wait::Patience;
use super::{RecvError, RecvTimeoutError, SendError, Sender, Session};
use crate::Message;
use crate::error::{At, Error, ErrorKind, Facts, place};
use crate::primitive::atomic::{AtomicBool, Ordering};
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, time::Duration};

struct Reply<T> {
    /// It comes first, to be dropped first.
    link: Link,
    queue: Queue<T>,
    /// Whether the reply has been sent, or the receiver dropped.
    half_done: AtomicBool,
    /// Where the channel was made.
    at: At,
}

impl<T> AsEnd for Arc<Reply<T>> {
    type Message = T;

    #[inline(always)]
    fn end(&self) -> End<'_, T> {
        End { queue: &self.queue, link: &self.link }
    }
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
pub struct ReplySender<T>(Option<Arc<Reply<T>>>);

/// Receives one reply: await it, or call [`recv`](Self::recv).
///
/// Dropping it, as a timeout does, is no fault. The reply is then received and discarded when it
/// comes, so its conversation ends as usual.
pub struct ReplyReceiver<T: Message> {
    call: Call<Arc<Reply<T>>, Receiving>,
    is_done: bool,
}

#[inline]
fn open<T: Message>(edge: Arc<Edge>, at: At) -> (ReplySender<T>, ReplyReceiver<T>) {
    let (queue, link) = (Queue::new(Some(1), None, false), Link::new(edge, Use::Reply, Some(1)));
    let reply = Arc::new(Reply { queue, link, half_done: false.into(), at });
    let call = Call::new(reply.clone(), Receiving::default(), at);
    (ReplySender(Some(reply)), ReplyReceiver { call, is_done: false })
}

impl Session {
    /// Makes a channel for one message from the role `from` to the role `to`.
    /// [`Sender::reply_channel`] is quicker, since it has no names to look up.
    #[track_caller]
    pub fn reply_channel<T: Message>(
        &self,
        from: &str,
        to: &str,
    ) -> Result<(ReplySender<T>, ReplyReceiver<T>), Error> {
        Ok(open(self.edge(from, to)?, Location::caller()))
    }
}

impl<T> Sender<T> {
    /// Makes a channel for one message back, from the role that this sends to.
    #[inline]
    #[track_caller]
    pub fn reply_channel<R: Message>(&self) -> (ReplySender<R>, ReplyReceiver<R>) {
        let Link { edge, reverse, .. } = &*self.handle.link;
        open(reverse.get_or_init(|| edge.reversed()).clone(), Location::caller())
    }
}

impl<T: Message> Reply<T> {
    /// Notes that one end is used up. If the other is too, receives the reply.
    #[inline]
    fn leave(self: &Arc<Self>) -> Option<T> {
        let is_last = self.half_done.swap(true, Ordering::AcqRel);
        is_last.then(|| Receiving::default().attempt(self.end(), self.at))??.ok()
    }
}

impl<T: Message> ReplySender<T> {
    /// Sends the reply, without waiting. If the receiver has been dropped, both actions still
    /// happen, and the message comes back in `Disconnected`.
    #[inline]
    #[track_caller]
    pub fn send(mut self, message: T) -> Result<(), SendError<T>> {
        let (reply, at) = (self.reply(), Location::caller());
        if let Err(message) = reply.end().send_quickly(message, false, at) {
            let mut call = Call::new(reply.end(), Sending::new(message, None), at);
            let sent = call.transfer.attempt(reply.end(), at).expect("it has room");
            sent.inspect_err(|_| reply.link.closed.store(true, Ordering::Relaxed))?;
        }
        let back = reply.leave();
        self.0 = None;
        back.map_or(Ok(()), |message| Err(SendError::Disconnected(message)))
    }
}

impl<T> ReplySender<T> {
    /// Declines to reply: the protocol's `close`. The receiver gets `Disconnected`.
    #[track_caller]
    pub fn close(mut self) -> Result<(), SendError<()>> {
        transfer::close(self.reply().end(), Location::caller())?;
        self.0 = None;
        Ok(())
    }

    /// Whether the receiver has been dropped. The protocol still expects the reply.
    pub fn is_abandoned(&self) -> bool {
        self.reply().half_done.load(Ordering::Acquire)
    }

    #[inline]
    fn reply(&self) -> &Arc<Reply<T>> {
        self.0.as_ref().expect("it is taken only as the sender is used up")
    }
}

impl<T> Drop for ReplySender<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(reply) = &self.0 {
            reply.link.note_panic(Side::Send);
            reply.queue.disconnect(Side::Send, || ());
        }
    }
}

impl<T: Message> ReplyReceiver<T> {
    /// Waits for the reply, blocking the thread.
    #[track_caller]
    pub fn recv(mut self) -> Result<T, RecvError> {
        self.call.at = Location::caller();
        let received = self.call.block_forever();
        self.settle(received)
    }

    /// Waits for the reply no longer than `timeout`, blocking the thread.
    #[track_caller]
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<T, RecvTimeoutError> {
        if self.is_done {
            return Err(RecvTimeoutError::Disconnected);
        }
        self.call.at = Location::caller();
        let received =
            self.call.block(Patience::lasting(timeout)).ok_or(RecvTimeoutError::Timeout)?;
        Ok(self.settle(received)?)
    }

    #[inline]
    fn settle(&mut self, received: Result<T, RecvError>) -> Result<T, RecvError> {
        self.is_done = true;
        let Link { edge, .. } = &self.call.end.link;
        match received {
            Err(RecvError::Disconnected)
                if !self.call.end.link.is_closed()
                    && edge.session.run.is_some()
                    && edge.log.is_checking() =>
            {
                Err(self.report_dropped())
            }
            received => received,
        }
    }

    /// It is reported only now that someone waits: a request that was never sent owes nothing.
    #[cold]
    fn report_dropped(&self) -> RecvError {
        let Reply { link: Link { edge, .. }, at, .. } = &*self.call.end;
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

/// Reports name the line that made the channel.
impl<T: Message> Future for ReplyReceiver<T> {
    type Output = Result<T, RecvError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if self.is_done {
            return Poll::Ready(Err(RecvError::Disconnected));
        }
        Pin::new(&mut self.call).poll(context).map(|received| self.settle(received))
    }
}

impl<T: Message> Drop for ReplyReceiver<T> {
    #[inline]
    fn drop(&mut self) {
        if !self.is_done {
            self.call.cancel();
            self.call.end.link.note_panic(Side::Recv);
            self.call.end.leave();
        }
    }
}

impl<T> fmt::Debug for ReplySender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = self.reply().link.edge.roles();
        write!(f, "ReplySender({from} -> {to})")
    }
}

impl<T: Message> fmt::Debug for ReplyReceiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = self.call.end.link.edge.roles();
        write!(f, "ReplyReceiver({from} -> {to})")
    }
}
