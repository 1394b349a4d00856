//! The sending end of a channel.

use super::end::End;
use super::queue::{Hold, Side};
use super::send::Sending;
use super::wait::Deadline;
use super::{SendError, SendTimeoutError, TrySendError};
use std::fmt;
use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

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
    pub(super) end: End<T>,
}

impl<T> Sender<T> {
    /// Sends `message`, waiting for room, or at a rendezvous for the receiver.
    #[inline(always)]
    #[track_caller]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        let sent =
            self.end.send(message, &mut Hold::Nothing, || Deadline::Never, Location::caller());
        sent.map_err(TrySendError::untimed)
    }

    /// As [`Sender::send`], for a task of any runtime.
    ///
    /// Tasks get room in the order in which they asked for it.
    /// If the future is dropped while it waits for room, there was no action. At a rendezvous the
    /// receiver commits, so a send that is dropped may have been delivered, and is then an action.
    ///
    /// ```
    /// # tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
    /// # let session = protoll_monitor::Session::unchecked().build()?;
    /// let (tx, rx) = session.channel::<u8>("a", "b", 0)?;
    /// let (sent, received) = tokio::join!(tx.send_async(7), rx.recv_async());
    /// assert_eq!((sent?, received?), ((), 7));
    /// # Ok::<(), Box<dyn std::error::Error>>(()) })?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn send_async(&self, message: T) -> impl Future<Output = Result<(), SendError<T>>> + Unpin {
        Sending::new(&self.end, message, Location::caller())
    }

    /// Sends `message` if that needs no wait.
    #[inline]
    #[track_caller]
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        self.end.send(message, &mut Hold::Nothing, || Deadline::Now, Location::caller())
    }

    /// Sends `message`, waiting no longer than `timeout`.
    #[track_caller]
    pub fn send_timeout(&self, message: T, timeout: Duration) -> Result<(), SendTimeoutError<T>> {
        self.send_within(message, || Deadline::after(timeout))
    }

    /// Sends `message`, waiting no later than `deadline`.
    #[track_caller]
    pub fn send_deadline(&self, message: T, deadline: Instant) -> Result<(), SendTimeoutError<T>> {
        self.send_within(message, || Deadline::At(deadline))
    }

    #[track_caller]
    fn send_within(
        &self,
        message: T,
        deadline: impl FnOnce() -> Deadline,
    ) -> Result<(), SendTimeoutError<T>> {
        let sent = self.end.send(message, &mut Hold::Nothing, deadline, Location::caller());
        sent.map_err(|error| match error {
            TrySendError::Full(message) => SendTimeoutError::Timeout(message),
            TrySendError::Disconnected(message) => SendTimeoutError::Disconnected(message),
            TrySendError::Stopped(message, error) => SendTimeoutError::Stopped(message, error),
        })
    }

    pub(crate) fn new(end: End<T>) -> Self {
        end.queue.senders.strong.fetch_add(1, Relaxed);
        Sender { end: end.watched(Side::Send) }
    }

    /// Closes the channel: the protocol's `close`. The receiver gets the messages that are in
    /// flight, and then sees the channel as disconnected.
    #[track_caller]
    pub fn close(&self) -> Result<(), SendError<()>> {
        self.end.close(Location::caller())
    }
}

/// What both ends of a channel have in common.
macro_rules! channel_end {
    ($end:ident, $side:expr, $strong:ident, $weak:ident) => {
        impl<T> $end<T> {
            /// The number of messages in the channel. A rendezvous holds none.
            pub fn len(&self) -> usize {
                self.end.len()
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
                self.end.queue.capacity
            }

            /// How many messages could be sent or reserved now. It is what tokio calls the capacity.
            pub fn room(&self) -> usize {
                self.end.queue.status(Side::Send).units()
            }

            /// Whether no send can succeed any more: the other side is gone, either side has closed
            /// the channel, or the monitor has stopped it. There may still be messages to receive.
            pub fn is_closed(&self) -> bool {
                self.end.is_closed()
            }

            /// Whether [`Sender::close`](crate::Sender::close) has closed the channel.
            pub fn is_closed_by_sender(&self) -> bool {
                self.end.link.is_closed()
            }

            /// How many senders the channel has.
            pub fn $strong(&self) -> usize {
                self.end.queue.senders.strong.load(Relaxed)
            }

            /// How many [weak senders](crate::WeakSender) it has.
            pub fn $weak(&self) -> usize {
                self.end.queue.senders.weak.load(Relaxed)
            }

            /// Whether both ends belong to one channel.
            pub fn same_channel(&self, other: &Self) -> bool {
                self.end.is_same(&other.end)
            }
        }

        impl<T> Clone for $end<T> {
            fn clone(&self) -> Self {
                Self::new(self.end.connect($side))
            }
        }

        impl<T> fmt::Debug for $end<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let [from, to] = self.end.link.edge.roles();
                write!(f, "{}({from} -> {to})", stringify!($end))
            }
        }
    };
}

pub(crate) use channel_end;

channel_end!(Sender, Side::Send, strong_count, weak_count);

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.end.queue.senders.strong.fetch_sub(1, Relaxed);
        self.end.disconnect(Side::Send);
    }
}
