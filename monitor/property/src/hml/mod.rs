//! maxHML with data: properties of the messages that one thread sends and receives (Aceto et al.,
//! "A Monitoring Tool for Linear-Time μHML"). The syntax is that of their tool, detectEr.
//!
//! ```
//! use protoll_monitor::property::hml::Hml;
//! use protoll_monitor::{Checker, Verdict, trace::Reader};
//!
//! let hml = Hml::parse(
//!     "with ts:loop(_) check [{_ <- _, ts:loop(Own)}] [{_:_ ! Token when Token == Own}] ff.",
//! )?;
//! let trace = br#"{"op": "spawn", "parent": "main", "child": "s", "entry": "ts:loop", "args": [7]}
//!                 {"op": "send", "from": "s", "to": "client", "value": 7}"#;
//! let (mut monitor, mut trace) = (hml.monitor(), Reader::new("run.jsonl", &trace[..]));
//! while let Some(event) = trace.read()? {
//!     let _ = monitor.step(&event);
//! }
//! assert_eq!(monitor.verdict(), Verdict::Violated);
//! assert!(monitor.explain().contains("Token = 7"));
//! # Ok::<(), protoll_monitor::SourceError>(())
//! ```

mod explain;
mod expr;
mod monitor;
mod parse;
mod reads;
mod rewrite;
mod script;
mod share;
mod term;
mod threads;
mod walker;
mod watch;

pub use monitor::HmlMonitor;

use crate::SourceError;
use crate::source::Source;
use std::sync::Arc;

/// The contents of an `.hml` file: formulas, and the threads that each is about. Clones share it.
///
/// ```
/// use protoll_monitor::property::hml::Hml;
///
/// let error = Hml::parse("with a:b() check [{_ ? N when N > Limit}]ff.").unwrap_err();
/// assert!(error.message().contains("`Limit` is not bound"));
/// ```
#[derive(Clone, Debug)]
pub struct Hml(Arc<script::Script>);

impl Hml {
    /// Reads a script from text.
    pub fn parse(text: &str) -> Result<Hml, SourceError> {
        Hml::parse_named("<hml>", text)
    }

    /// Reads a script from text that reports call `name`.
    pub fn parse_named(name: &str, text: &str) -> Result<Hml, SourceError> {
        Ok(Hml(Arc::new(parse::script(&Source::new(name, text)?)?)))
    }

    /// A monitor of this script that has seen no event.
    pub fn monitor(&self) -> HmlMonitor {
        HmlMonitor::new(self.0.clone())
    }
}
