//! Checks, while a concurrent program runs, that its threads keep to a protocol.
//!
//! Write down who may send what to whom, and make the program's channels from a [`Session`]. They
//! behave as crossbeam's do, with one promise more: if a send, receive or close happens, the
//! protocol allowed it.
//!
//! ```
//! use protoll_monitor::{Message, Protocol, Session};
//!
//! #[derive(Message)]
//! enum Call { Ask(u32), Answer(u32) }
//!
//! let protocol = Protocol::parse("protocol main { repeat { client -> server: Ask; server -> client: Answer; } }")?;
//! let session = Session::builder(&protocol).build()?;
//! let (asks, server_inbox) = session.channel("client", "server", 1)?;
//!
//! asks.send(Call::Ask(1))?;
//! server_inbox.recv()?;
//! let error = asks.send(Call::Ask(2)).unwrap_err();
//! assert!(error.to_string().contains("allowed instead: server may send Answer to client"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! - [`Protocol`], [`Session`], [`Sender`], [`Receiver`] and [`Select`] check a protocol live.
//!   A [`Role`] checks it over sockets and other transports.
//! - `property` has monitors for temporal logic, lock order, data and time. Turning off the default
//!   cargo features leaves them out.
//! - [`sync`] has locks and threads that those monitors can watch.
//! - [`trace`] reads and writes recorded runs, which any [`Checker`] can judge.
//! - `analysis`, with the cargo feature of that name, checks models before a program runs.
//!
//! # Stability
//!
//! What this documentation shows keeps its name and meaning. Whatever is marked `non_exhaustive`
//! may gain fields or cases, and [`Checker`] and [`Message`] may gain provided methods. Events
//! may gain both, so build them with `Event::new`, and match them with `..` and `_`. The wording
//! of reports may change: go by [`Verdict`], [`ErrorKind`] and the fields of a report instead.

// Only `Session::add_formulas` reaches the code that hands formulas to a running monitor.
#![cfg_attr(not(feature = "property"), allow(dead_code))]

extern crate self as protoll_monitor;

mod alarm;
#[cfg(feature = "analysis")]
pub mod analysis;
mod channel;
mod deadlock;
mod error;
mod observe;
#[cfg(any(feature = "property", feature = "timed"))]
pub mod property;
mod registry;
mod session;
pub mod sync;
mod thread_name;
mod wake;

use protoll_core::primitive;
use protoll_protocol as protocol;

#[doc(hidden)]
pub use channel::select::expansion as __arms;
pub use channel::{
    IntoIter, Iter, Mailbox, OwnedPermit, Permit, PermitIterator, ReadyTimeoutError, Receiver,
    RecvError, RecvTimeoutError, ReplyReceiver, ReplySender, Select, SelectTimeoutError,
    SelectedOperation, SendError, SendTimeoutError, Sender, TryIter, TryReadyError, TryRecvError,
    TrySelectError, TrySendError, WeakSender, after, at, never, tick,
};
pub use deadlock::{Wait, WaitKind, Waits};
pub use error::{Error, ErrorKind, log::Policy};
#[doc(hidden)]
pub use protoll_core::derived as __private;
#[doc(inline)]
pub use protoll_core::{
    Checker, Labelled, Message, Needs, Reads, Share, SourceError, Verdict, trace,
};
pub use protoll_derive::Message;
#[doc(inline)]
pub use protoll_protocol::{Engine, Protocol, ProtocolMonitor, ProtocolMonitorBuilder};
#[doc(no_inline)]
pub use serde_json::Value;
pub use session::{Labeller, Role, Session, SessionBuilder};
