//! A forward verifier for programs that mix synchronous and asynchronous steps, in the style of
//! HipHop.js. After Song and Chin (2021).
//!
//! Each module's effect is inferred from its statements and from the clauses of its callees, and is
//! then proved to be included in each of its own `ensures` clauses.

mod automaton;
mod check;
mod code;
mod lower;
mod print;
mod react;
mod report;
mod syntax;
#[cfg(test)]
mod tests;
mod usage;

pub use report::{Fault, FaultKind, ModuleReport, Report};

use crate::Verdict;
use crate::source::{Source, SourceError};
use code::Ending;
use lower::Lowering;
use usage::Modules;

/// The modules of a `.hh` file.
///
/// ```
/// let error = protoll_monitor::analysis::hiphop::Program::parse("modul m() {}").unwrap_err();
/// assert_eq!((error.line(), error.column()), (1, 1));
/// ```
#[derive(Clone, Debug)]
pub struct Program {
    source: Source,
    modules: Modules,
}

impl Program {
    /// Reads a program.
    pub fn parse(text: &str) -> Result<Program, SourceError> {
        Program::parse_named("<hiphop>", text)
    }

    /// Reads a program that reports will call `name`.
    pub fn parse_named(name: &str, text: &str) -> Result<Program, SourceError> {
        let source = Source::new(name, text)?;
        let modules = Modules::new(syntax::parse(&source)?, &source)?;
        Ok(Program { source, modules })
    }

    /// Verifies every module.
    ///
    /// ```
    /// use protoll_monitor::{Verdict, analysis::hiphop::Program};
    ///
    /// let program = Program::parse(
    ///     "module echo(in Ping, out Pong)
    ///      /*@ requires true : emp @*/
    ///      /*@ ensures true : {} . Ping? . {Pong} @*/
    ///      { await Ping; emit Pong; }",
    /// )?;
    /// assert_eq!(program.verify()?.verdict, Verdict::Satisfied);
    /// # Ok::<(), protoll_monitor::SourceError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a module misuses a name, exits a trap that it is not in, or has a loop whose body can
    /// take no time.
    pub fn verify(&self) -> Result<Report, SourceError> {
        let mut endings = vec![Ending { may_end: true, may_loop: true }; self.modules.all.len()];
        let (mut reports, mut faults) = (Vec::new(), 0);
        for &number in &self.modules.order {
            let unit = Lowering::run(&self.source, &self.modules, &endings, number)?;
            let (report, ending) =
                check::module(&self.source, &self.modules, number, unit, faults)?;
            faults += report.faults.len();
            // A faulty callee may have no run at all, and its callers must not be proved by that.
            if ending.may_end || ending.may_loop {
                endings[number] = ending;
            }
            reports.push((number, report));
        }
        reports.sort_by_key(|report| report.0);
        let modules: Vec<ModuleReport> = reports.into_iter().map(|report| report.1).collect();
        let found = |verdict: &Verdict| modules.iter().any(|module| module.verdict == *verdict);
        let verdict = [Verdict::Violated, Verdict::Unknown].into_iter().find(found);
        Ok(Report { verdict: verdict.unwrap_or(Verdict::Satisfied), modules })
    }
}
