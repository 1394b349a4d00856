//! The protocol language and its two engines. Nothing here starts a thread or reads a clock.
//!
//! The method is that of Discourje (Hamers and Jongmans, TACAS 2020): a global protocol runs as a
//! state machine beside the program. Text becomes `syntax`, which `expand` turns into `terms`
//! for one choice of parameters, or for one role's `view`. The `reference` engine rewrites those
//! terms; the `compiled` engine turns them into tables, where it can. A `plan` holds what all runs
//! share. Channels and traces know only a `Run` and its `Port`s.

// The hidden modules are public only for the other crates, and their comments are for developers.
#![allow(rustdoc::private_intra_doc_links)]

#[doc(hidden)]
pub mod action;
#[doc(hidden)]
pub mod call;
mod cast;
#[doc(hidden)]
pub mod compiled;
#[doc(hidden)]
pub mod digest;
#[doc(hidden)]
pub mod eval;
mod expand;
#[doc(hidden)]
pub mod explain;
#[doc(hidden)]
pub mod expr;
mod family;
mod labels;
mod list;
mod machine;
mod monitor;
mod opening;
mod parse;
mod plan;
#[doc(hidden)]
pub mod port;
mod reads;
#[doc(hidden)]
pub mod reference;
mod replay;
mod report;
mod resync;
#[doc(hidden)]
pub mod run;
#[doc(hidden)]
pub mod setup;
mod strays;
#[doc(hidden)]
pub mod syntax;
#[doc(hidden)]
pub mod terms;
mod view;

pub use monitor::{ProtocolMonitor, ProtocolMonitorBuilder};
pub use setup::Engine;
#[doc(hidden)]
pub use {
    action::{Fault, Kind},
    call::Leg,
    compiled::Shortcut,
    compiled::{Region, Room},
    digest::Digest,
    port::{Dispatch, Port, StepVerdict},
    run::Run,
    serde_json::Value,
    setup::Setup,
};

use protoll_core::source::{self, Source, SourceError};
use protoll_core::{Checker, Message, Verdict, interner, limit, primitive, trace};
use std::{fmt, sync::Arc};

/// A parsed protocol file. Clones share it.
///
/// ```
/// use protoll_monitor::Protocol;
///
/// Protocol::parse("protocol ping { repeat { a -> b: Ping; b -> a: Pong; } }")?;
///
/// let error = Protocol::parse("protocol ping { a -> b Ping; }").unwrap_err();
/// assert_eq!(error.message(), "expected `:`, found `Ping`");
/// # Ok::<(), protoll_monitor::SourceError>(())
/// ```
#[derive(Clone)]
pub struct Protocol {
    #[doc(hidden)]
    pub file: Arc<syntax::File>,
    plans: Arc<setup::Plans>,
}

impl Protocol {
    /// Parses the text of a protocol file.
    pub fn parse(text: &str) -> Result<Protocol, SourceError> {
        Protocol::parse_named("<protocol>", text)
    }

    /// Parses the text of a protocol file that errors and reports call `name`.
    pub fn parse_named(name: &str, text: &str) -> Result<Protocol, SourceError> {
        let file = Arc::new(parse::file(Source::new(name, text)?)?);
        Ok(Protocol { file, plans: Arc::default() })
    }

    /// Starts to build a monitor that judges recorded events. To check a running program, use
    /// `Session::builder`.
    pub fn monitor(&self) -> ProtocolMonitorBuilder {
        ProtocolMonitorBuilder { protocol: self.clone(), setup: Setup::default() }
    }
}

impl fmt::Debug for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Protocol").field(&self.file.source.name()).finish()
    }
}
