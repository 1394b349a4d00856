//! Liveness and channel safety of MiGo types, after Lange, Ng, Toninho and Yoshida, "Fencing off
//! Go" (POPL 2017).
//!
//! A MiGo type is a model of a program's threads and channels, with the data left out. It is
//! *safe* if no run sends on or closes a closed channel or unlocks a free lock, and *live* if,
//! whatever has happened, each waiting thread can still move. So a deadlock of a few threads is
//! found even while others run.
//!
//! ```
//! use protoll_monitor::Verdict;
//! use protoll_monitor::analysis::migo::{Model, Options};
//!
//! let model = Model::parse(
//!     "def main(): let c = newchan int, 0; spawn worker(c); spawn worker(c); recv c;
//!      def worker(out): send out;",
//! )?;
//! let report = model.verify(&Options::new());
//! assert_eq!(report.verdict, Verdict::Violated);
//! assert_eq!(report.faults[0].message, "`worker[2]` waits for ever to send on `c`");
//! # Ok::<(), protoll_monitor::SourceError>(())
//! ```

mod calls;
mod decide;
mod explain;
mod fence;
mod induction;
mod kinds;
mod machine;
mod parse;
mod program;
mod reduce;
mod semantics;

pub use crate::search::Options;
pub use crate::threads::{Fault, FaultKind, Report, Step, StepKind};
#[cfg(feature = "go")]
pub(crate) use parse::KEYWORDS;

use crate::source::{Source, SourceError};

/// A parsed `.migo` or `.cgo` file.
///
/// ```
/// let error = protoll_monitor::analysis::migo::Model::parse("def main(): send c;").unwrap_err();
/// assert!(error.message().contains("`c` is not declared"));
/// ```
#[derive(Clone, Debug)]
pub struct Model(program::Program);

impl Model {
    /// Parses a model, and checks its names and the number of arguments in each call.
    pub fn parse(text: &str) -> Result<Model, SourceError> {
        Model::parse_named("<migo>", text)
    }

    /// The same, with the name of the file for messages.
    pub fn parse_named(name: &str, text: &str) -> Result<Model, SourceError> {
        parse::parse(Source::new(name, text)?).map(Model)
    }

    /// Checks every run: state by state if there are finitely many, and otherwise by induction.
    pub fn verify(&self, options: &Options<'_>) -> Report {
        decide::decide(&self.0, options)
    }
}
