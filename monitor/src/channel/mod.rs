//! Sessions and the ends of their channels.
//!
//! An action is judged at the moment it takes effect: one lock covers the test for room or for a
//! message, the protocol's step, and the change to the queue. That lock is the channel's home
//! region in the compiled engine, so checking adds no lock of its own. A session on the reference
//! engine, or with observers, has one lock for all its channels.

mod builder;
mod call_error;
mod control;
mod deadlock;
mod error;
mod link;
mod macros;
mod observe;
mod queue;
mod receiver;
mod select;
mod sender;
mod session;
mod shared;
mod transfer;
mod wait;

use crate::Message;
pub use builder::{Policy, SessionBuilder};
pub use call_error::{
    ReadyTimeoutError, RecvError, RecvTimeoutError, SelectTimeoutError, SendError,
    SendTimeoutError, TryReadyError, TryRecvError, TrySelectError, TrySendError,
};
pub use error::{Error, ErrorKind};
pub(crate) use observe::Unheard;
pub use receiver::{IntoIter, Iter, Receiver, TryIter};
pub use select::{Select, SelectedOperation};
pub use sender::Sender;
#[allow(unused_imports)]
pub(crate) use session::Actor;
pub use session::Session;

/// Where in the program a call is.
pub(crate) type At = &'static std::panic::Location<'static>;

/// `file:line`.
pub(crate) fn place(at: At) -> String {
    format!("{}:{}", at.file(), at.line())
}
