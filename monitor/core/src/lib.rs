//! What every part of `protoll-monitor` shares: events, traces, checkers, messages, source
//! positions and limits. Depend on that crate, not on this one.

// The hidden modules are public only for the other crates, and their comments are for developers.
#![allow(rustdoc::private_intra_doc_links)]

#[doc(hidden)]
pub mod callback;
mod checker;
#[doc(hidden)]
pub mod derived;
#[doc(hidden)]
pub mod graph;
#[doc(hidden)]
pub mod interner;
#[doc(hidden)]
pub mod limit;
mod message;
#[doc(hidden)]
pub mod primitive;
#[doc(hidden)]
pub mod source;
pub mod trace;
#[doc(hidden)]
pub mod value;

pub use checker::{Checker, Needs, Share, Verdict};
pub use message::{Carried, Labelled, Message};
pub use source::SourceError;
pub use value::Reads;
