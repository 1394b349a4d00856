//! The receiving end of a channel, and its iterators.

use super::call::Call;
use super::end::{AsEnd, Handle};
use super::queue::Side;
use super::sender::channel_end;
use super::transfer::Receiving;
use super::wait::Patience;
use super::{RecvError, RecvTimeoutError, TryRecvError};
use crate::Message;
use crate::error::At;
use std::fmt;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::time::{Duration, Instant};

/// The receiving end of a monitored channel. Clones play the same role.
///
/// A receive is judged when it takes a message. Finding the channel empty or closed is no action.
///
/// ```
/// use protoll_monitor::{Protocol, RecvError, Session};
///
/// let session = Session::builder(&Protocol::parse("protocol main { a <-> b: String; }")?).build()?;
/// let (tx, rx) = session.channel("a", "b", 0)?;
/// assert!(rx.try_recv().unwrap_err().is_empty());
/// let sender = std::thread::spawn(move || tx.send("hello"));
/// assert_eq!(rx.recv()?, "hello");
/// assert_eq!(rx.recv(), Err(RecvError::Disconnected));
/// sender.join().unwrap()?;
/// session.finish()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Receiver<T> {
    /// The receive that `poll_next` has begun.
    #[cfg(feature = "stream")]
    next: Option<Box<Call<Handle<T>, Receiving>>>,
    pub(crate) handle: Handle<T>,
}

impl<T> Receiver<T> {
    pub(crate) fn new(handle: Handle<T>) -> Self {
        Receiver {
            #[cfg(feature = "stream")]
            next: None,
            handle,
        }
    }
}

/// The messages as they come, until a receive fails. A report names the call that first polled it,
/// which is often inside an adapter: [`Receiver::recv_async`] names the program's own line.
#[cfg(feature = "stream")]
impl<T: Message> futures_core::Stream for Receiver<T> {
    type Item = T;

    #[track_caller]
    fn poll_next(
        self: std::pin::Pin<&mut Self>,
        context: &mut std::task::Context<'_>,
    ) -> std::task::Poll<Option<T>> {
        let (Receiver { next, handle }, at) = (self.get_mut(), Location::caller());
        let begin = || Box::new(Call::new(handle.clone(), Receiving::default(), at));
        std::pin::Pin::new(&mut **next.get_or_insert_with(begin)).poll(context).map(Result::ok)
    }
}

channel_end!(Receiver, Side::Recv);

impl<T: Message> Receiver<T> {
    /// Receives the oldest message, waiting for one.
    #[inline(always)]
    #[track_caller]
    pub fn recv(&self) -> Result<T, RecvError> {
        self.recv_at(Location::caller())
    }

    #[inline(always)]
    fn recv_at(&self, at: At) -> Result<T, RecvError> {
        match self.handle.end().admit_recv(false) {
            Some(queue) => Ok(queue.pop()),
            // Wrapping it afresh keeps the other arm's message out of memory.
            #[allow(clippy::needless_question_mark)]
            None => Ok(self.recv_slowly(at)?),
        }
    }

    #[cold]
    #[inline(never)]
    fn recv_slowly(&self, at: At) -> Result<T, RecvError> {
        let end = self.handle.end();
        let wait = || Call::new(end, Receiving::default(), at).block_forever();
        end.recv_plainly(false, at).map_or_else(wait, Ok)
    }

    /// As [`Receiver::recv`], for a task of any runtime. Dropping the future loses no message.
    ///
    /// No sender may commit a message to a future that could be dropped. So at a rendezvous,
    /// `try_send` does not meet a task that waits here; the sends that wait do.
    #[inline]
    #[track_caller]
    pub fn recv_async(&self) -> impl Future<Output = Result<T, RecvError>> + Unpin {
        Call::new(self.handle.end(), Receiving::default(), Location::caller())
    }

    /// Receives the oldest message if one is there.
    #[inline]
    #[track_caller]
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        self.try_recv_at(Location::caller())
    }

    #[inline]
    fn try_recv_at(&self, at: At) -> Result<T, TryRecvError> {
        let end = self.handle.end();
        if end.is_blocked(Side::Recv) {
            return Err(TryRecvError::Empty);
        }
        end.recv_quickly(false, at).map_or_else(|| self.recv_patiently(Patience::None, at), Ok)
    }

    /// `Empty` means that the wait ended.
    #[inline(never)]
    fn recv_patiently(&self, patience: Patience, at: At) -> Result<T, TryRecvError> {
        let received = Call::new(self.handle.end(), Receiving::default(), at).block(patience);
        Ok(received.ok_or(TryRecvError::Empty)??)
    }

    /// Receives the oldest message, waiting no longer than `timeout`.
    #[track_caller]
    pub fn recv_timeout(&self, timeout: Duration) -> Result<T, RecvTimeoutError> {
        self.recv_within(|| Patience::lasting(timeout), Location::caller())
    }

    /// Receives the oldest message, waiting no later than `deadline`.
    #[track_caller]
    pub fn recv_deadline(&self, deadline: Instant) -> Result<T, RecvTimeoutError> {
        self.recv_within(|| Patience::Until(deadline), Location::caller())
    }

    fn recv_within(
        &self,
        patience: impl FnOnce() -> Patience,
        at: At,
    ) -> Result<T, RecvTimeoutError> {
        let received = self.handle.end().recv_quickly(false, at);
        received.map_or_else(|| self.recv_patiently(patience(), at), Ok).map_err(
            |error| match error {
                TryRecvError::Empty => RecvTimeoutError::Timeout,
                TryRecvError::Disconnected => RecvTimeoutError::Disconnected,
                TryRecvError::Stopped(error) => RecvTimeoutError::Stopped(error),
            },
        )
    }

    /// The messages as they come, until a receive fails. If the monitor is why,
    /// [`Session::error`](crate::Session::error) says so.
    #[track_caller]
    pub fn iter(&self) -> Iter<'_, T> {
        Iter { receiver: self, at: Location::caller() }
    }

    /// The messages that are there now.
    #[track_caller]
    pub fn try_iter(&self) -> TryIter<'_, T> {
        TryIter { receiver: self, at: Location::caller() }
    }
}

/// Waits for each message. Made by [`Receiver::iter`].
///
/// ```
/// # let session = protoll_monitor::Session::unchecked().build()?;
/// let (tx, rx) = session.channel::<u8>("a", "b", 1)?;
/// tx.send(7)?;
/// tx.close()?;
/// assert!(rx.iter().eq([7]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Iter<'a, T> {
    receiver: &'a Receiver<T>,
    at: At,
}

/// Takes messages without waiting. Made by [`Receiver::try_iter`].
///
/// ```
/// # let session = protoll_monitor::Session::unchecked().build()?;
/// let (tx, rx) = session.channel::<u8>("a", "b", 1)?;
/// tx.send(7)?;
/// assert!(rx.try_iter().eq([7]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct TryIter<'a, T> {
    receiver: &'a Receiver<T>,
    at: At,
}

/// Owns a [`Receiver`], and waits for each message.
///
/// ```
/// # let session = protoll_monitor::Session::unchecked().build()?;
/// let (tx, rx) = session.channel::<u8>("a", "b", 1)?;
/// tx.send(7)?;
/// drop(tx);
/// assert!(rx.into_iter().eq([7]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct IntoIter<T> {
    receiver: Receiver<T>,
    at: At,
}

impl<T: Message> Iterator for Iter<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.receiver.recv_at(self.at).ok()
    }
}

impl<T: Message> Iterator for TryIter<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.receiver.try_recv_at(self.at).ok()
    }
}

impl<T: Message> Iterator for IntoIter<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.receiver.recv_at(self.at).ok()
    }
}

impl<'a, T: Message> IntoIterator for &'a Receiver<T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;

    #[track_caller]
    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

impl<T: Message> IntoIterator for Receiver<T> {
    type Item = T;
    type IntoIter = IntoIter<T>;

    #[track_caller]
    fn into_iter(self) -> IntoIter<T> {
        IntoIter { receiver: self, at: Location::caller() }
    }
}
