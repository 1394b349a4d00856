//! The sending end of a channel.

use super::control::Side;
use super::queue::Channel;
use super::wait::Patience;
use super::{At, Message, SendError, SendTimeoutError, TrySendError};
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::time::{Duration, Instant};
use std::{fmt, sync::Arc};

/// The sending end of a monitored channel. Clones play the same role.
///
/// A send is judged when it takes effect, so one that waits for room is judged after the wait, and
/// one that gives up is no action. Dropping the last sender disconnects the channel, which is no
/// action either; [`Sender::close`] is.
///
/// ```
/// use protoll_monitor::{Protocol, Session};
///
/// let protocol = Protocol::parse("protocol main { stream a -> b: i32; close a -> b; }")?;
/// let session = Session::builder(&protocol).build()?;
/// let (tx, rx) = session.channel("a", "b", 1)?;
/// tx.send(1)?;
/// assert!(tx.try_send(2).unwrap_err().is_full());
/// assert!(tx.send_timeout(2, std::time::Duration::from_millis(1)).unwrap_err().is_timeout());
/// tx.close()?;
/// assert_eq!(rx.iter().collect::<Vec<_>>(), [1]);
/// session.finish()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Sender<T> {
    pub(super) channel: Arc<Channel<T>>,
}

impl<T: Message> Sender<T> {
    /// Sends `message`, waiting for room, or at a rendezvous for the receiver.
    #[inline]
    #[track_caller]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        let at = Location::caller();
        self.channel.send_quickly(message).or_else(|message| self.send_slowly(message, at))
    }

    pub(super) fn send_slowly(&self, message: T, at: At) -> Result<(), SendError<T>> {
        self.channel.send(message, Patience::Forever, at).map_err(|error| match error {
            TrySendError::Stopped(message, error) => SendError::Stopped(message, error),
            other => SendError::Disconnected(other.into_inner()),
        })
    }

    /// Sends `message` if that needs no wait.
    #[inline]
    #[track_caller]
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        let at = Location::caller();
        self.channel
            .send_quickly(message)
            .or_else(|message| self.channel.send(message, Patience::None, at))
    }

    /// Sends `message`, waiting no longer than `timeout`.
    #[track_caller]
    pub fn send_timeout(&self, message: T, timeout: Duration) -> Result<(), SendTimeoutError<T>> {
        self.send_within(message, || Patience::lasting(timeout), Location::caller())
    }

    /// Sends `message`, waiting no later than `deadline`.
    #[track_caller]
    pub fn send_deadline(&self, message: T, deadline: Instant) -> Result<(), SendTimeoutError<T>> {
        self.send_within(message, || Patience::Until(deadline), Location::caller())
    }

    fn send_within(
        &self,
        message: T,
        patience: impl FnOnce() -> Patience,
        at: At,
    ) -> Result<(), SendTimeoutError<T>> {
        let sent = self
            .channel
            .send_quickly(message)
            .or_else(|message| self.channel.send(message, patience(), at));
        sent.map_err(|error| match error {
            TrySendError::Full(message) => SendTimeoutError::Timeout(message),
            TrySendError::Disconnected(message) => SendTimeoutError::Disconnected(message),
            TrySendError::Stopped(message, error) => SendTimeoutError::Stopped(message, error),
        })
    }
}

impl<T> Sender<T> {
    pub(super) fn new(channel: Arc<Channel<T>>) -> Self {
        Sender { channel }
    }

    /// Closes the channel: the protocol's `close`. The receiver gets the messages that are in
    /// flight, and then sees the channel as disconnected.
    #[track_caller]
    pub fn close(&self) -> Result<(), SendError<()>> {
        self.channel.close(Location::caller())
    }
}

/// What both ends of a channel have in common.
macro_rules! channel_end {
    ($end:ident, $side:expr) => {
        impl<T> $end<T> {
            /// The number of messages in the channel. A rendezvous holds none.
            pub fn len(&self) -> usize {
                self.channel.core.len().min(self.capacity().unwrap_or(usize::MAX))
            }

            /// Whether the channel holds no message.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Whether the channel has no room. A rendezvous never has.
            pub fn is_full(&self) -> bool {
                Some(self.len()) == self.capacity()
            }

            /// The channel's capacity, or `None` if it is unbounded.
            pub fn capacity(&self) -> Option<usize> {
                self.channel.core.link.capacity
            }

            /// Whether the sender has closed the channel, as against merely having gone.
            pub fn is_closed(&self) -> bool {
                self.channel.core.lock().closed
            }

            /// Whether both ends belong to one channel.
            pub fn same_channel(&self, other: &Self) -> bool {
                Arc::ptr_eq(&self.channel, &other.channel)
            }
        }

        impl<T> Clone for $end<T> {
            fn clone(&self) -> Self {
                self.channel.connect($side);
                Self::new(self.channel.clone())
            }
        }

        impl<T> Drop for $end<T> {
            fn drop(&mut self) {
                self.channel.disconnect($side);
            }
        }

        impl<T> fmt::Debug for $end<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let link = &self.channel.core.link;
                write!(f, "{}({} -> {})", stringify!($end), link.from, link.to)
            }
        }

        impl<T> UnwindSafe for $end<T> {}
        impl<T> RefUnwindSafe for $end<T> {}
    };
}

pub(super) use channel_end;

channel_end!(Sender, Side::Send);
