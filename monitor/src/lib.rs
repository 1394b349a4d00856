//! Checks, while a concurrent program runs, that its threads keep to a protocol.

#[cfg(feature = "analysis")]
pub mod analysis;
mod channel;
mod checker;
pub mod property;
mod protocol;
mod source;
pub mod trace;

pub use checker::{Checker, Verdict};
pub use serde_json::Value;
pub use source::SourceError;
