//! The errors of calls on channels: crossbeam's, each with one more case for the monitor.

use crate::error::Error;
use std::fmt;

/// Gives an error that holds a message its accessor, and a `Debug` that does not need the message's.
macro_rules! send_error {
    ($name:ident: $($case:ident),*) => {
        impl<T> $name<T> {
            /// The message that was not sent.
            pub fn into_inner(self) -> T {
                match self {
                    $(Self::$case(message))|* | Self::Stopped(message, _) => message,
                }
            }
        }

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$case(_) => f.write_str(concat!(stringify!($case), "(..)")),)*
                    Self::Stopped(_, error) => write!(f, "Stopped(.., {error:?})"),
                }
            }
        }
    };
}

/// Gives an error crossbeam's tests for its cases.
macro_rules! tests {
    ($name:ident $(<$message:ident>)?: $($test:ident = $case:ident),*) => {
        impl $(<$message>)? $name $(<$message>)? {$(
            #[doc = concat!("Whether this is [`Self::", stringify!($case), "`].")]
            pub fn $test(&self) -> bool {
                matches!(self, Self::$case { .. })
            }
        )*}
    };
}

/// Why [`Sender::send`](crate::Sender::send) failed. Each case hands the message back.
///
/// ```
/// use protoll_monitor::SendError;
///
/// # let session = protoll_monitor::Session::unchecked().build()?;
/// let (tx, rx) = session.channel::<u8>("a", "b", 1)?;
/// drop(rx);
/// assert_eq!(tx.send(7), Err(SendError::Disconnected(7)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
pub enum SendError<T> {
    /// The channel is closed, or its receiver is gone.
    #[error("sending on a disconnected channel")]
    Disconnected(T),
    /// The monitor stopped this call: it was refused, or the session or the channel had already failed.
    #[error("{1}")]
    Stopped(T, Error),
}

send_error!(SendError: Disconnected);

/// Why [`Sender::try_send`](crate::Sender::try_send) failed. Each case hands the message back.
///
/// ```
/// use protoll_monitor::TrySendError;
///
/// # let session = protoll_monitor::Session::unchecked().build()?;
/// let (tx, _rx) = session.channel::<u8>("a", "b", 0)?;
/// assert_eq!(tx.try_send(7), Err(TrySendError::Full(7)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
pub enum TrySendError<T> {
    /// The channel has no room, or no receiver waits at the rendezvous.
    #[error("sending on a full channel")]
    Full(T),
    /// The channel is closed, or its receiver is gone.
    #[error("sending on a disconnected channel")]
    Disconnected(T),
    /// The monitor stopped this call: it was refused, or the session or the channel had already failed.
    #[error("{1}")]
    Stopped(T, Error),
}

send_error!(TrySendError: Full, Disconnected);
tests!(TrySendError<T>: is_full = Full, is_disconnected = Disconnected);

/// Why [`Sender::send_timeout`](crate::Sender::send_timeout) failed. Each case hands the message back.
///
/// ```
/// # let session = protoll_monitor::Session::unchecked().build()?;
/// let (tx, _rx) = session.channel::<u8>("a", "b", 0)?;
/// let error = tx.send_timeout(7, std::time::Duration::ZERO).unwrap_err();
/// assert_eq!(error, protoll_monitor::SendTimeoutError::Timeout(7));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
pub enum SendTimeoutError<T> {
    /// The time ran out.
    #[error("timed out waiting to send")]
    Timeout(T),
    /// The channel is closed, or its receiver is gone.
    #[error("sending on a disconnected channel")]
    Disconnected(T),
    /// The monitor stopped this call: it was refused, or the session or the channel had already failed.
    #[error("{1}")]
    Stopped(T, Error),
}

send_error!(SendTimeoutError: Timeout, Disconnected);
tests!(SendTimeoutError<T>: is_timeout = Timeout, is_disconnected = Disconnected);

/// Why [`Receiver::recv`](crate::Receiver::recv) failed.
///
/// ```
/// use protoll_monitor::RecvError;
///
/// # let session = protoll_monitor::Session::unchecked().build()?;
/// let (tx, rx) = session.channel::<u8>("a", "b", 1)?;
/// tx.close()?;
/// assert_eq!(rx.recv(), Err(RecvError::Disconnected));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecvError {
    /// The channel is empty, and is closed or its sender is gone.
    #[error("receiving on an empty and disconnected channel")]
    Disconnected,
    /// The monitor stopped this call: it was refused, or the session or the channel had already failed.
    #[error("{0}")]
    Stopped(Error),
}

/// Why [`Receiver::try_recv`](crate::Receiver::try_recv) failed.
///
/// ```
/// use protoll_monitor::TryRecvError;
///
/// # let session = protoll_monitor::Session::unchecked().build()?;
/// let (_tx, rx) = session.channel::<u8>("a", "b", 1)?;
/// assert_eq!(rx.try_recv(), Err(TryRecvError::Empty));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TryRecvError {
    /// No message is there, or no sender waits at the rendezvous.
    #[error("receiving on an empty channel")]
    Empty,
    /// The channel is empty, and is closed or its sender is gone.
    #[error("receiving on an empty and disconnected channel")]
    Disconnected,
    /// The monitor stopped this call: it was refused, or the session or the channel had already failed.
    #[error("{0}")]
    Stopped(Error),
}

tests!(TryRecvError: is_empty = Empty, is_disconnected = Disconnected);

/// Why [`Receiver::recv_timeout`](crate::Receiver::recv_timeout) failed.
///
/// ```
/// use protoll_monitor::RecvTimeoutError;
///
/// # let session = protoll_monitor::Session::unchecked().build()?;
/// let (_tx, rx) = session.channel::<u8>("a", "b", 1)?;
/// assert_eq!(rx.recv_timeout(std::time::Duration::ZERO), Err(RecvTimeoutError::Timeout));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecvTimeoutError {
    /// The time ran out.
    #[error("timed out waiting to receive")]
    Timeout,
    /// The channel is empty, and is closed or its sender is gone.
    #[error("receiving on an empty and disconnected channel")]
    Disconnected,
    /// The monitor stopped this call: it was refused, or the session or the channel had already failed.
    #[error("{0}")]
    Stopped(Error),
}

tests!(RecvTimeoutError: is_timeout = Timeout, is_disconnected = Disconnected);

/// [`Select::try_select`](crate::Select::try_select) found no operation ready.
///
/// ```
/// use protoll_monitor::{Select, TrySelectError};
///
/// assert_eq!(Select::new().try_select().err(), Some(TrySelectError));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no operation is ready")]
pub struct TrySelectError;

/// [`Select::select_timeout`](crate::Select::select_timeout) found no operation ready.
///
/// ```
/// use protoll_monitor::{Select, SelectTimeoutError};
///
/// assert_eq!(Select::new().select_timeout(Default::default()).err(), Some(SelectTimeoutError));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("timed out waiting to select")]
pub struct SelectTimeoutError;

/// [`Select::try_ready`](crate::Select::try_ready) found no operation ready.
///
/// ```
/// use protoll_monitor::{Select, TryReadyError};
///
/// assert_eq!(Select::new().try_ready().err(), Some(TryReadyError));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no operation is ready")]
pub struct TryReadyError;

/// [`Select::ready_timeout`](crate::Select::ready_timeout) found no operation ready.
///
/// ```
/// use protoll_monitor::{ReadyTimeoutError, Select};
///
/// assert_eq!(Select::new().ready_timeout(Default::default()).err(), Some(ReadyTimeoutError));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("timed out waiting for an operation to be ready")]
pub struct ReadyTimeoutError;

impl<T> From<SendError<T>> for TrySendError<T> {
    fn from(error: SendError<T>) -> Self {
        match error {
            SendError::Disconnected(message) => Self::Disconnected(message),
            SendError::Stopped(message, error) => Self::Stopped(message, error),
        }
    }
}

impl<T> From<SendError<T>> for SendTimeoutError<T> {
    fn from(error: SendError<T>) -> Self {
        match error {
            SendError::Disconnected(message) => Self::Disconnected(message),
            SendError::Stopped(message, error) => Self::Stopped(message, error),
        }
    }
}

impl From<RecvError> for TryRecvError {
    fn from(error: RecvError) -> Self {
        match error {
            RecvError::Disconnected => Self::Disconnected,
            RecvError::Stopped(error) => Self::Stopped(error),
        }
    }
}

impl From<RecvError> for RecvTimeoutError {
    fn from(error: RecvError) -> Self {
        match error {
            RecvError::Disconnected => Self::Disconnected,
            RecvError::Stopped(error) => Self::Stopped(error),
        }
    }
}

impl<T> TrySendError<T> {
    /// The error of a call that had no deadline.
    #[inline]
    pub(super) fn untimed(self) -> SendError<T> {
        match self {
            Self::Full(_) => unreachable!("an untimed wait ends with an answer"),
            Self::Disconnected(message) => SendError::Disconnected(message),
            Self::Stopped(message, error) => SendError::Stopped(message, error),
        }
    }
}

impl TryRecvError {
    /// The error of a call that had no deadline.
    #[inline]
    pub(super) fn untimed(self) -> RecvError {
        match self {
            Self::Empty => unreachable!("an untimed wait ends with an answer"),
            Self::Disconnected => RecvError::Disconnected,
            Self::Stopped(error) => RecvError::Stopped(error),
        }
    }
}
