//! Sessions and the ends of their channels. `docs/code.md` draws the life of a send.
//!
//! An action is judged at the moment it takes effect: the queue's lock covers the test for room or
//! for a message, the judgement, and the change to the queue. Each module uses only those that are
//! listed before it.

mod call;
mod call_error;
pub(crate) mod edge;
pub(crate) mod end;
mod macros;
mod mailbox;
pub(crate) mod queue;
mod quick;
mod receiver;
mod reply;
pub(crate) mod select;
mod sender;
pub(crate) mod shared;
mod timers;
mod transfer;
mod wait;

use crate::Session;
pub use call_error::{
    ReadyTimeoutError, RecvError, RecvTimeoutError, SelectTimeoutError, SendError,
    SendTimeoutError, TryReadyError, TryRecvError, TrySelectError, TrySendError,
};
pub use mailbox::Mailbox;
pub use receiver::{IntoIter, Iter, Receiver, TryIter};
pub use reply::{ReplyReceiver, ReplySender};
pub use select::{Select, SelectedOperation};
pub use sender::Sender;
pub use timers::{after, at, never, tick};
