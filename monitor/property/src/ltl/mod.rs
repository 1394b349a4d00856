//! Linear temporal logic over propositions, messages and locks, checked by rewriting the formula
//! at each event (Stolz and Huch, "Runtime Verification of Concurrent Haskell Programs").
//!
//! ```
//! use protoll_monitor::property::ltl::Ltl;
//! use protoll_monitor::trace::{Event, Op};
//! use protoll_monitor::{Checker, Verdict};
//!
//! let ltl = Ltl::parse("answered: forall job: G (asked(job) -> F done(job));")?;
//! let mut monitor = ltl.monitor();
//! let asked = Op::props(vec!["asked(7)".into()], vec![]);
//! assert!(monitor.step(&Event::new(asked)).is_continue());
//! assert!(monitor.explain().contains("F done(7)"));
//! assert_eq!(monitor.finish(), Verdict::Violated);
//! # Ok::<(), protoll_monitor::SourceError>(())
//! ```

mod automaton;
mod builder;
mod explain;
mod facts;
mod local;
mod monitor;
mod parse;
mod rest;
mod rule;
mod template;
mod usage;

pub use builder::{Arg, Formula};
pub use monitor::LtlMonitor;

use crate::SourceError;
use crate::source::Source;
use crate::trace::Op;
use std::sync::Arc;

/// A list of named formulas: the contents of an `.ltl` file. Clones share it.
///
/// ```
/// use protoll_monitor::property::ltl::Ltl;
///
/// assert!(Ltl::parse("safe: G !(set(0) && value(42));").is_ok());
/// assert_eq!(Ltl::parse("rule: G (p U);").unwrap_err().column(), 13);
/// ```
#[derive(Clone, Debug)]
pub struct Ltl {
    source: Source,
    rules: Vec<Arc<rule::Rule>>,
}

impl Ltl {
    /// Reads formulas from text.
    pub fn parse(text: &str) -> Result<Ltl, SourceError> {
        Ltl::parse_named("<ltl>", text)
    }

    /// Reads formulas from text that reports call `name`.
    pub fn parse_named(name: &str, text: &str) -> Result<Ltl, SourceError> {
        let source = Source::new(name, text)?;
        Ok(Ltl { rules: parse::file(&source)?, source })
    }

    /// Names formulas that were built in Rust. The text syntax's limits and errors apply.
    pub fn from_formulas<'a>(
        formulas: impl IntoIterator<Item = (&'a str, Formula)>,
    ) -> Result<Ltl, SourceError> {
        let lines = formulas.into_iter().map(|(name, formula)| formula.rule(name));
        Ltl::parse(&lines.collect::<String>())
    }

    /// A monitor of these formulas that has seen no event.
    pub fn monitor(&self) -> LtlMonitor {
        let mut monitor = LtlMonitor::new();
        monitor.add(self);
        monitor
    }

    /// The event that adds these formulas to a running monitor.
    #[doc(hidden)]
    pub fn op(&self) -> Op<'_> {
        Op::formulas(self.source.name(), self.source.text())
    }
}
