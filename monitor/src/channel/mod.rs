//! The ends of a session's channels. `docs/code.md` shows the life of a send.
//!
//! An action is judged at the moment it takes effect: the queue's lock covers the test for room or
//! for a message, the judgement, and the change to the queue. Each group of modules uses only those
//! before it.

// Who judges an action.
mod call_error;
pub(crate) mod note;
pub(crate) mod shared;

pub(crate) mod edge;

pub(crate) mod judge;

mod call_state;

mod call;

pub(crate) mod link;

pub(crate) mod request;

pub(crate) mod reader;

// Where messages and calls wait.
mod budget;
mod spin;

mod queue;

mod tagging;

mod wait;

pub(crate) mod end;

// The actions.
pub(crate) mod fast;
mod rendezvous;

mod recv;
mod send;

mod choose;

// The public handles.
mod sender;

mod receiver;

mod macros;
mod mailbox;
mod permit;
pub(crate) mod reply;
pub(crate) mod select;
mod timers;
mod weak;

pub use call_error::{
    ReadyTimeoutError, RecvError, RecvTimeoutError, SelectTimeoutError, SendError,
    SendTimeoutError, TryReadyError, TryRecvError, TrySelectError, TrySendError,
};
pub use mailbox::Mailbox;
pub use permit::{OwnedPermit, Permit, PermitIterator};
pub use receiver::{IntoIter, Iter, Receiver, TryIter};
pub use reply::{ReplyReceiver, ReplySender};
pub use select::{Select, SelectedOperation};
pub use sender::Sender;
pub use timers::{after, at, never, tick};
pub use weak::WeakSender;
