//! Sessions and the ends of their channels. `docs/code.md` draws the life of a send.
//!
//! An action is judged at the moment it takes effect: the queue's lock covers the test for room or
//! for a message, the judgement, and the change to the queue. Each module uses only those that are
//! listed before it.

// What is said, and what is returned.
mod error;

mod call_error;

// Parts that know nothing of channels.
mod alarm;
mod queue;
mod registry;

// What a session keeps.
mod action;
mod ledger;

mod deadlock;
mod observe;

mod shared;

// The way of an action.
mod edge;

mod end;

mod quick;
mod wait;

mod transfer;

mod call;

// The public handles.
mod sender;

mod receiver;

pub(crate) mod select;
mod session;

mod builder;
mod events;
mod macros;
mod mailbox;
mod reply;

mod timers;

pub use builder::SessionBuilder;
pub use call_error::{
    ReadyTimeoutError, RecvError, RecvTimeoutError, SelectTimeoutError, SendError,
    SendTimeoutError, TryReadyError, TryRecvError, TrySelectError, TrySendError,
};
pub(crate) use error::At;
pub use error::{Error, ErrorKind};
pub(crate) use events::{Actor, Unheard};
pub use ledger::Policy;
pub use mailbox::Mailbox;
pub(crate) use observe::{Locking, Stage};
pub use receiver::{IntoIter, Iter, Receiver, TryIter};
pub use reply::{ReplyReceiver, ReplySender};
pub use select::{Select, SelectedOperation};
pub use sender::Sender;
pub use session::Session;
pub(crate) use session::WeakSession;
pub use timers::{after, at, never, tick};
