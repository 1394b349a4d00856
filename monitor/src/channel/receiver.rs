//! The receiving end of a channel, and its iterators.

use super::control::Side;
use super::queue::Channel;
use super::sender::channel_end;
use super::wait::Patience;
use super::{At, Message, RecvError, RecvTimeoutError, TryRecvError};
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::time::{Duration, Instant};
use std::{fmt, sync::Arc};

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
    pub(super) channel: Arc<Channel<T>>,
}

impl<T> Receiver<T> {
    pub(super) fn new(channel: Arc<Channel<T>>) -> Self {
        Receiver { channel }
    }
}

channel_end!(Receiver, Side::Recv);

impl<T: Message> Receiver<T> {
    /// Receives the oldest message, waiting for one.
    #[inline]
    #[track_caller]
    pub fn recv(&self) -> Result<T, RecvError> {
        self.recv_at(Location::caller())
    }

    #[inline]
    pub(super) fn recv_at(&self, at: At) -> Result<T, RecvError> {
        if let Some(message) = self.channel.recv_quickly() {
            return Ok(message);
        }
        self.channel.recv(Patience::Forever, at).map_err(|error| match error {
            TryRecvError::Stopped(error) => RecvError::Stopped(error),
            _ => RecvError::Disconnected,
        })
    }

    /// Receives the oldest message if one is there.
    #[inline]
    #[track_caller]
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        self.try_recv_at(Location::caller())
    }

    #[inline]
    fn try_recv_at(&self, at: At) -> Result<T, TryRecvError> {
        if self.channel.core.blocked(Side::Recv) {
            return Err(TryRecvError::Empty);
        }
        self.channel.recv_quickly().map_or_else(|| self.channel.recv(Patience::None, at), Ok)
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
        self.channel.recv_quickly().map_or_else(|| self.channel.recv(patience(), at), Ok).map_err(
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
