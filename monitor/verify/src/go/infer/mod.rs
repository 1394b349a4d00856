//! The MiGo type of a Go program.
//!
//! Each goroutine is run alone, and each state in which it can rest becomes a def, whose parameters
//! are the channels and locks that it can reach, oldest first. MiGo has no data, so what a goroutine
//! learns from another becomes a free choice. Every such loss is listed, with its line.

mod print;
mod simplify;
mod walk;

use crate::Verdict;
use crate::go::code::{Entry, Op};
use crate::go::explain::Explainer;
use crate::go::gaps::{self, Reason, reason};
use crate::go::machine::{MANY_VALUES, Machine, Notes, Precision, Scope};
use crate::go::report::Outcome;
use crate::go::{Error, Package, Verifier};
use crate::migo::{self, Fault, Model, Options, StepKind};
use crate::search::Budget;
use crate::source::Span;
use std::collections::BTreeSet;
use walk::Walked;

/// How far counts are unrolled, and how many states the type may have, in each try at a type.
const TRIES: [(usize, usize); 3] =
    [(MANY_VALUES, 20_000), (3, usize::MAX), (MANY_VALUES, usize::MAX)];
/// The most states of a type that is searched in place of its program.
const STAND_IN_STATES: usize = 20_000;

/// A channel or a lock within one def: the parameters, and then what it makes.
type Name = u32;

#[derive(Default)]
struct Def {
    name: String,
    parameters: Vec<(Name, String)>,
    body: Vec<Statement>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Statement {
    /// A keyword, and what it acts on.
    Plain(&'static str, Option<Name>, Span),
    /// The name in Go, and the kind of lock or else the capacity.
    Let(Name, String, Result<&'static str, u32>, Span),
    /// The name of the goroutine, and the def that it runs.
    Spawn(String, usize, Vec<Name>, Span),
    /// Always in last place.
    Call(usize, Vec<Name>),
    /// Any one of these.
    If(Vec<Vec<Statement>>, Span),
    Select(Vec<Vec<Statement>>, Span),
}

/// Something that the type does not say as the program does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
enum Loss {
    #[display(
        "MiGo cannot test a message, or whether its channel is closed, so such a test is a free choice"
    )]
    Message,
    #[display("MiGo has no shared variables, so a test on this one is a free choice")]
    Memory,
    #[display("MiGo has no numbers, so a test on this count is a free choice")]
    Count,
    #[display("MiGo's `case tau` can be taken even when another case is ready")]
    Default,
    #[display("MiGo has no timers, so one goroutine cannot stop this one for another")]
    Timer,
    #[display("MiGo cannot end the whole run, so this ends only its own goroutine")]
    Exit,
    #[display("MiGo has no cancelling, so this is a `close`, which must not happen twice")]
    Cancel,
    #[display(
        "MiGo has no `WaitGroup`, so `Done` sends, and `Wait` receives as often as was added before it"
    )]
    Group,
}

#[derive(Default)]
struct Inferred {
    text: String,
    /// Where each line of the text comes from.
    spans: Vec<Span>,
    losses: BTreeSet<(Span, Loss)>,
    /// Whether it has a free choice for a test on unknown data, or leaves out a call that may hang.
    relies: bool,
}

fn infer(verifier: &mut Verifier<'_, '_>, count: usize) -> Result<Inferred, Reason> {
    let Verifier { package, entry, scope, ref mut budget } = *verifier;
    let mut precision = Precision { alone: true, ..Precision::default() };
    loop {
        let notes = Notes::default();
        let machine =
            Machine { program: &package.program, scope, precision: &precision, notes: &notes };
        let walked = walk::walk(&Explainer { package, entry, machine }, count, budget);
        let busy = notes.busier_than(count);
        precision.widened.extend(&busy);
        if (precision.learn(&notes) || !busy.is_empty()) && !budget.time_left().is_zero() {
            continue;
        }
        let Walked { defs, mut losses, sends_data } = walked?;
        losses.extend(notes.needed.borrow().iter().filter_map(|&pc| {
            let instruction = package.program.at(pc);
            let loss = match instruction.op {
                // A test on a message that is unknown data may go either way in the program too.
                Op::Select(_) => (sends_data || scope.closes).then_some(Loss::Message)?,
                Op::Arithmetic(..) | Op::Narrow(..) | Op::Append { .. } => Loss::Count,
                _ => Loss::Memory,
            };
            Some((instruction.site.span, loss))
        }));
        let printed = print::print(package, entry, &simplify::simplify(defs), losses);
        return Ok(Inferred { relies: notes.relies.get(), ..printed });
    }
}

impl Inferred {
    fn verify(&self, states: usize, budget: &mut Budget<'_>) -> Result<migo::Report, Reason> {
        let model = Model::parse(&self.text).map_err(|error| {
            reason(format!("the type is too large: {}", error.message()), self.spans[0])
        })?;
        let report = model.verify(&budget.rest(states));
        budget.states += report.states;
        Ok(report)
    }
}

/// The type of the first entry, if it gets the same verdict as the source, which is `wanted`.
pub(crate) fn checked(
    package: &Package,
    wanted: &migo::Report,
    options: &Options<'_>,
) -> Result<String, Error> {
    let (entry, budget) = (&package.program.entries[0], &mut Budget::new(*options));
    let scope = Scope::of(&package.program, entry);
    if !scope.synchronises && wanted.verdict == Verdict::Satisfied {
        return Ok(print::print(package, entry, &[Def::default()], BTreeSet::new()).text);
    }
    let mut verifier = Verifier { package, entry, scope: &scope, budget };
    let mut attempt = |(count, states)| {
        let inferred = infer(&mut verifier, count)?;
        let got = inferred.verify(states, verifier.budget)?;
        let same = |a: Option<bool>, b: Option<bool>| a.zip(b).is_none_or(|(a, b)| a == b);
        if got.verdict == wanted.verdict
            && same(got.live, wanted.live)
            && same(got.safe, wanted.safe)
        {
            return Ok(inferred.text);
        }
        let [ours, theirs] = [&got, wanted].map(migo::Report::headline);
        let cause = format!("the nearest type is \"{ours}\", and the program is \"{theirs}\"");
        let mut marks = Vec::from_iter(inferred.losses.iter().map(|it| (it.0, it.1.to_string())));
        marks.extend(marks.is_empty().then(|| (entry.span, got.limit.unwrap_or_default())));
        Err((cause, marks))
    };
    let found = attempt(TRIES[0]).or_else(|_| attempt(TRIES[1])).or_else(|_| attempt(TRIES[2]));
    found.map_err(|(cause, marks): Reason| {
        Error(package.source.fault("no MiGo type", &cause, &package.marks(&marks), &[]))
    })
}

/// Judges a program that has no end of states by its type. A type that has lost something shows
/// nothing: its extra runs may hold a fault, or free a goroutine that really waits for ever.
pub(super) fn by_type(verifier: &mut Verifier<'_, '_>) -> Outcome {
    let Verifier { package, entry, scope, .. } = *verifier;
    let mut attempt = || {
        let (inferred, budget) = (infer(verifier, MANY_VALUES)?, &mut *verifier.budget);
        if let Some(&(span, loss)) = inferred.losses.first() {
            return Err(reason(loss.to_string(), span));
        }
        let states = budget.options.bound.map_or(STAND_IN_STATES, |_| usize::MAX);
        let report = inferred.verify(states, budget)?;
        let why = match report.verdict {
            Verdict::Satisfied if entry.is_test => {
                "MiGo cannot say that a test's goroutines must end"
            }
            Verdict::Satisfied if inferred.relies && !budget.options.assume_progress => {
                "its pass may need an unread call to return, or a test on unknown data to go one way"
            }
            Verdict::Violated if inferred.relies || scope.counts_for_ever => {
                "its fault may need unknown data that never occurs"
            }
            Verdict::Unknown => "that type, which `protoll infer` prints, gets no verdict",
            _ => return Ok((inferred.spans, report)),
        };
        Err(reason(why, entry.span))
    };
    match attempt() {
        Ok((spans, migo::Report { verdict, complete, fenced, bound, faults, .. })) => {
            let faults = faults.into_iter().map(|it| in_go(package, entry, &spans, it)).collect();
            let proved = verdict == Verdict::Satisfied;
            Outcome { faults, proved, complete, fenced, bound, ..Outcome::default() }
        }
        Err((cause, marks)) => {
            let cause = format!("so many goroutines need an exact MiGo type, but {cause}");
            let unknown = vec![gaps::unknown(package, entry, (cause, marks))];
            Outcome { unknown, ..Outcome::default() }
        }
    }
}

/// Moves a fault of the type to the lines of the source.
fn in_go(package: &Package, entry: &Entry, spans: &[Span], mut fault: Fault) -> Fault {
    fault.run.retain(|step| step.kind != StepKind::Call);
    for step in &mut fault.run {
        let guesses = step.kind == StepKind::Choice && step.statement != "tau";
        let moved = package.step(step.kind, String::new(), spans[step.line - 1]);
        (step.file, step.line, step.statement) = (moved.file, moved.line, moved.statement);
        if guesses && fault.depends_on.iter().all(|seen| seen.line != step.line) {
            fault.depends_on.push(step.clone());
        }
    }
    let span = spans[fault.line - 1];
    (fault.line, fault.column) = package.source.position(span);
    fault.file = Some(package.source.name_at(span).to_owned());
    fault.statement = package.excerpt(span).to_owned();
    let label = if fault.kind == migo::FaultKind::Stuck { "stuck here" } else { "this panics" };
    package.present(&mut fault, entry, &[(span, label.to_owned())]);
    fault
}
