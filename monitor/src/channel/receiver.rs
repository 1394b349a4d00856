//! The receiving end of a channel, and its iterators.

use super::end::End;
use super::queue::{Hold, Intent, Side};
use super::recv::Receiving;
use super::sender::channel_end;
use super::wait::{Deadline, Suspension};
use super::{RecvError, RecvTimeoutError, TryRecvError};
use crate::error::At;
use std::fmt;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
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
    pub(super) end: End<T>,
    /// The receive that `poll_recv` has begun.
    polled: Suspension,
}

impl<T> Receiver<T> {
    pub(crate) fn new(end: End<T>) -> Self {
        Receiver { end: end.watched(Side::Recv), polled: Suspension::default() }
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.polled.cancel(&self.end, Side::Recv);
        self.end.disconnect(Side::Recv);
    }
}

/// The messages as they come, until a receive fails. A report names the call that polled it,
/// which is often inside an adapter: [`Receiver::recv_async`] names the program's own line.
#[cfg(feature = "stream")]
impl<T> futures_core::Stream for Receiver<T> {
    type Item = T;

    #[track_caller]
    fn poll_next(self: std::pin::Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        self.get_mut().poll_recv(context)
    }
}

impl<T> UnwindSafe for Receiver<T> {}
impl<T> RefUnwindSafe for Receiver<T> {}

channel_end!(Receiver, Side::Recv, sender_strong_count, sender_weak_count);

impl<T> Receiver<T> {
    /// Receives the oldest message, waiting for one.
    #[inline(always)]
    #[track_caller]
    pub fn recv(&self) -> Result<T, RecvError> {
        self.recv_at(Location::caller())
    }

    #[inline(always)]
    fn recv_at(&self, at: At) -> Result<T, RecvError> {
        self.end.recv(&mut Hold::Nothing, || Deadline::Never, at).map_err(TryRecvError::untimed)
    }

    /// As [`Receiver::recv`], for a task of any runtime. Dropping the future loses no message.
    ///
    /// No sender may commit a message to a future that could be dropped. So at a rendezvous,
    /// `try_send` does not meet a task that waits here; the sends that wait do.
    #[inline]
    #[track_caller]
    pub fn recv_async(&self) -> impl Future<Output = Result<T, RecvError>> + Unpin {
        Receiving { end: &self.end, suspension: Suspension::default(), at: Location::caller() }
    }

    /// Polls for the next message. It gives `None` once a receive fails, as the [iterator](Self::iter) does.
    #[track_caller]
    pub fn poll_recv(&mut self, context: &mut Context<'_>) -> Poll<Option<T>> {
        let (waker, at) = (context.waker(), Location::caller());
        self.end.poll_recv(&mut self.polled, Intent::Watch, waker, at).map(Result::ok)
    }

    /// Waits for a message, and adds it and those behind it to `buffer`, up to `limit`. Each is an
    /// action. It gives their number, which is 0 only if `limit` is, or if the first receive fails.
    #[track_caller]
    pub fn recv_many(&self, buffer: &mut Vec<T>, limit: usize) -> impl Future<Output = usize> {
        let (first, others) = (self.recv_async(), self.try_iter());
        async move {
            let before = buffer.len();
            if limit > 0
                && let Ok(first) = first.await
            {
                buffer.extend([first].into_iter().chain(others.take(limit - 1)));
            }
            buffer.len() - before
        }
    }

    /// Has every later send fail, while what has been sent or reserved can still be received. As
    /// dropping the receiver is, it is no action.
    pub fn close(&self) {
        self.end.queue.lock(Side::Recv).is_shut = true;
    }

    /// Receives the oldest message if one is there.
    #[inline]
    #[track_caller]
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        self.try_recv_at(Location::caller())
    }

    #[inline]
    fn try_recv_at(&self, at: At) -> Result<T, TryRecvError> {
        self.end.recv(&mut Hold::Nothing, || Deadline::Now, at)
    }

    /// Receives the oldest message, waiting no longer than `timeout`.
    #[track_caller]
    pub fn recv_timeout(&self, timeout: Duration) -> Result<T, RecvTimeoutError> {
        self.recv_within(|| Deadline::after(timeout))
    }

    /// Receives the oldest message, waiting no later than `deadline`.
    #[track_caller]
    pub fn recv_deadline(&self, deadline: Instant) -> Result<T, RecvTimeoutError> {
        self.recv_within(|| Deadline::At(deadline))
    }

    #[track_caller]
    fn recv_within(&self, deadline: impl FnOnce() -> Deadline) -> Result<T, RecvTimeoutError> {
        self.end.recv(&mut Hold::Nothing, deadline, Location::caller()).map_err(|error| match error
        {
            TryRecvError::Empty => RecvTimeoutError::Timeout,
            TryRecvError::Disconnected => RecvTimeoutError::Disconnected,
            TryRecvError::Stopped(error) => RecvTimeoutError::Stopped(error),
        })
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

impl<T> Iterator for Iter<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.receiver.recv_at(self.at).ok()
    }
}

impl<T> Iterator for TryIter<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.receiver.try_recv_at(self.at).ok()
    }
}

impl<T> Iterator for IntoIter<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.receiver.recv_at(self.at).ok()
    }
}

impl<'a, T> IntoIterator for &'a Receiver<T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;

    #[track_caller]
    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

impl<T> IntoIterator for Receiver<T> {
    type Item = T;
    type IntoIter = IntoIter<T>;

    #[track_caller]
    fn into_iter(self) -> IntoIter<T> {
        IntoIter { receiver: self, at: Location::caller() }
    }
}
