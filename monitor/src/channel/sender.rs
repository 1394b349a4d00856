//! The sending end of a channel.

use super::call::Call;
use super::end::{AsEnd, Handle};
use super::queue::Side;
use super::transfer::{self, Sending};
use super::wait::Patience;
use super::{SendError, SendTimeoutError, TrySendError};
use crate::Message;
use crate::error::At;
use std::fmt;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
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
    pub(crate) handle: Handle<T>,
}

impl<T: Message> Sender<T> {
    /// Sends `message`, waiting for room, or at a rendezvous for the receiver.
    #[inline(always)]
    #[track_caller]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        let at = Location::caller();
        let Some(queue) = self.handle.end().admit_send(&message, false) else {
            return self.send_slowly(message, at);
        };
        queue.push(message);
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn send_slowly(&self, message: T, at: At) -> Result<(), SendError<T>> {
        let end = self.handle.end();
        let sent = end.send_plainly(message, false, at);
        sent.or_else(|message| Call::new(end, Sending::new(message, None), at).block_forever())
    }

    /// As [`Sender::send`], for a task of any runtime.
    ///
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
        Call::new(self.handle.end(), Sending::new(message, None), Location::caller())
    }

    /// Sends `message` if that needs no wait.
    #[inline]
    #[track_caller]
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        let at = Location::caller();
        let sent = self.handle.end().send_quickly(message, false, at);
        sent.or_else(|message| self.send_patiently(message, Patience::None, at))
    }

    /// `Full` means that the wait ended.
    #[inline(never)]
    fn send_patiently(
        &self,
        message: T,
        patience: Patience,
        at: At,
    ) -> Result<(), TrySendError<T>> {
        let mut call = Call::new(self.handle.end(), Sending::new(message, None), at);
        match call.block(patience) {
            None => Err(TrySendError::Full(call.transfer.take())),
            Some(Ok(())) => Ok(()),
            Some(Err(SendError::Disconnected(back))) => Err(TrySendError::Disconnected(back)),
            Some(Err(SendError::Stopped(back, error))) => Err(TrySendError::Stopped(back, error)),
        }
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
        let sent = self.handle.end().send_quickly(message, false, at);
        let sent = sent.or_else(|message| self.send_patiently(message, patience(), at));
        sent.map_err(|error| match error {
            TrySendError::Full(message) => SendTimeoutError::Timeout(message),
            TrySendError::Disconnected(message) => SendTimeoutError::Disconnected(message),
            TrySendError::Stopped(message, error) => SendTimeoutError::Stopped(message, error),
        })
    }
}

impl<T> Sender<T> {
    pub(crate) fn new(handle: Handle<T>) -> Self {
        Sender { handle }
    }

    /// Closes the channel: the protocol's `close`. The receiver gets the messages that are in
    /// flight, and then sees the channel as disconnected.
    #[track_caller]
    pub fn close(&self) -> Result<(), SendError<()>> {
        transfer::close(self.handle.end(), Location::caller())
    }
}

/// What both ends of a channel have in common.
macro_rules! channel_end {
    ($end:ident, $side:expr) => {
        impl<T> $end<T> {
            /// The number of messages in the channel. A rendezvous holds none.
            pub fn len(&self) -> usize {
                self.handle.queue.len()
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
                self.handle.queue.capacity
            }

            /// Whether the sender has closed the channel, as against merely having gone.
            pub fn is_closed(&self) -> bool {
                self.handle.link.is_closed()
            }

            /// Whether both ends belong to one channel.
            pub fn same_channel(&self, other: &Self) -> bool {
                self.handle.is_same(&other.handle)
            }
        }

        impl<T> Clone for $end<T> {
            fn clone(&self) -> Self {
                Self::new(self.handle.connect($side))
            }
        }

        impl<T> Drop for $end<T> {
            fn drop(&mut self) {
                self.handle.disconnect($side);
            }
        }

        impl<T> fmt::Debug for $end<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let [from, to] = self.handle.link.edge.roles();
                write!(f, "{}({from} -> {to})", stringify!($end))
            }
        }

        impl<T> UnwindSafe for $end<T> {}
        impl<T> RefUnwindSafe for $end<T> {}
    };
}

pub(crate) use channel_end;

channel_end!(Sender, Side::Send);
