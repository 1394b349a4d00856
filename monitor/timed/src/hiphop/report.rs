//! What the verifier found. The fields are the keys of `protoll verify --json`.

use crate::Verdict;
use crate::effect::Witness;
use crate::source::count;
use serde::Serialize;
use std::fmt;

/// The result of [`Program::verify`](super::Program::verify). It displays as `protoll verify`
/// prints it, and serialises as `--json` does.
///
/// ```
/// use protoll_monitor::analysis::hiphop::{FaultKind, Program};
///
/// let mute = "module mute(out A) /*@ requires true : emp @*/ /*@ ensures true : {A} @*/ { yield; }";
/// let report = Program::parse(mute)?.verify()?;
/// assert_eq!(report.summary(), "violated: 0 of 1 module proved");
/// let (module, fault) = (&report.modules[0], &report.modules[0].faults[0]);
/// assert_eq!((&*module.name, fault.kind), ("mute", FaultKind::Ensures));
/// assert!(fault.witness.is_some());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// `Violated` if any module is, or else `Unknown` if any module is, or else `Satisfied`.
    pub verdict: Verdict,
    /// In the order of the file.
    pub modules: Vec<ModuleReport>,
}

/// The result for one module, on the assumption that its callees keep their `ensures`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ModuleReport {
    /// The module's name.
    pub name: String,
    /// Whether it meets all of its obligations.
    pub verdict: Verdict,
    /// The inferred effect, which has every run of the module. `None` if it is too large to print.
    pub effect: Option<String>,
    /// What the printed effect means or leaves out, and where a callee's body was used.
    pub notes: Vec<String>,
    /// The obligations that failed or were not decided.
    pub faults: Vec<Fault>,
}

/// An obligation that was not proved. It displays with its source lines and its witness.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// Which kind of obligation.
    pub kind: FaultKind,
    /// The line, from 1, of the clause or statement.
    pub line: usize,
    /// Its column, from 1.
    pub column: usize,
    /// What is wrong, with the module's name.
    pub message: String,
    /// The run up to the fault. Only a [`FaultKind::Limit`] may have none.
    pub witness: Option<Witness>,
    #[serde(skip)]
    pub(super) shown: String,
}

/// The kinds of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum FaultKind {
    /// A run is not in an `ensures` clause.
    Ensures,
    /// The history at a call is not in the callee's `requires`.
    Requires,
    /// A branch must wait for ever: a broken promise chain.
    Stuck,
    /// No choice of signals for an instant agrees with what it emits.
    Causality,
    /// Not decided, so no violation: a limit was reached, or it depends on when a timeout comes.
    Limit,
}

impl Report {
    /// The verdict, on one line.
    pub fn summary(&self) -> String {
        let proved = self.modules.iter().filter(|module| module.verdict == Verdict::Satisfied);
        let all = count(self.modules.len(), "module");
        format!("{}: {} of {all} proved", self.verdict, proved.count())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for module in &self.modules {
            writeln!(f, "module {}: {}", module.name, module.verdict)?;
            module.effect.iter().try_for_each(|effect| writeln!(f, "  inferred: {effect}"))?;
            module.notes.iter().try_for_each(|note| writeln!(f, "  note: {note}"))?;
            module.faults.iter().try_for_each(|fault| writeln!(f, "\n{fault}\n"))?;
        }
        f.write_str(&self.summary())
    }
}
