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
use crate::go::gaps;
use crate::go::machine::{MANY_VALUES, Machine, Notes, Precision, Scope};
use crate::go::outcome::Outcome;
use crate::go::{Error, Package};
use crate::migo::{self, Fault, Model, Options, StepKind};
use crate::search::Budget;
use crate::source::Span;
use std::collections::BTreeSet;

/// Counts are unrolled up to the first of these. If that type is too large to search, only up to
/// the second.
const COUNTS: [usize; 2] = [MANY_VALUES, 3];
const BRIEF_STATES: usize = 20_000;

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
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Loss {
    Message,
    Memory,
    Count,
    Default,
    Timer,
    Exit,
    Cancel,
    Group,
}

impl Loss {
    fn why(self) -> &'static str {
        match self {
            Loss::Message => {
                "MiGo cannot test a message, or whether its channel is closed, so such a test is a free choice"
            }
            Loss::Memory => "MiGo has no shared variables, so a test on this one is a free choice",
            Loss::Count => "MiGo has no numbers, so a test on this count is a free choice",
            Loss::Default => "MiGo's `case tau` can be taken even when another case is ready",
            Loss::Timer => "MiGo has no timers, so one goroutine cannot stop this one for another",
            Loss::Exit => "MiGo cannot end the whole run, so this ends only its own goroutine",
            Loss::Cancel => {
                "MiGo has no cancelling, so this is a `close`, which must not happen twice"
            }
            Loss::Group => {
                "MiGo has no `WaitGroup`, so this receives once for each `Done` that was added before it"
            }
        }
    }

    /// Whether the type still has every run of the program.
    fn keeps_runs(self) -> bool {
        self <= Loss::Default
    }
}

/// Why there is no type, and the places to mark.
type Refusal = (String, Vec<(Span, String)>);

struct Inferred {
    text: String,
    /// Where each line of the text comes from.
    spans: Vec<Span>,
    losses: BTreeSet<(Span, Loss)>,
    /// Whether some of its free choices stand for tests on unknown counts.
    guesses_counts: bool,
}

fn infer(
    package: &Package,
    entry: &Entry,
    scope: &Scope,
    count: usize,
    budget: &mut Budget<'_>,
) -> Result<Inferred, Refusal> {
    let mut precision = Precision { alone: true, ..Precision::default() };
    loop {
        let notes = Notes::default();
        let machine =
            Machine { program: &package.program, scope, precision: &precision, notes: &notes };
        let walked = walk::walk(package, entry, machine, count, budget);
        let busy = notes.busier_than(count);
        precision.given_up.extend(&busy);
        precision.widened.extend(&busy);
        if (precision.learn(&notes) || !busy.is_empty()) && !budget.time_left().is_zero() {
            continue;
        }
        let (defs, mut losses) = walked?;
        losses.extend(notes.needed.borrow().iter().map(|&pc| {
            let instruction = package.program.at(pc);
            let loss = match instruction.op {
                Op::Select(_) => Loss::Message,
                Op::Arithmetic(..) | Op::Append { .. } => Loss::Count,
                _ => Loss::Memory,
            };
            (instruction.site.span, loss)
        }));
        let printed = print::print(package, entry, &simplify::simplify(defs), losses);
        return Ok(Inferred { guesses_counts: notes.uncounted.get(), ..printed });
    }
}

/// Infers and verifies types that count less and less far, until one is `good`. Gives the last.
fn search_types(
    package: &Package,
    entry: &Entry,
    scope: &Scope,
    budget: &mut Budget<'_>,
    states: usize,
    good: impl Fn(&migo::Report) -> bool,
) -> Result<(Inferred, migo::Report), Refusal> {
    let mut attempt = |count, states| {
        let inferred = infer(package, entry, scope, count, budget)?;
        let too_large = |error: crate::SourceError| {
            (
                format!("the type is too large: {}", error.message()),
                vec![(entry.span, String::new())],
            )
        };
        let model = Model::parse(&inferred.text).map_err(too_large)?;
        let report = model.verify(&budget.rest(states));
        budget.states += report.states;
        Ok((inferred, report))
    };
    match attempt(COUNTS[0], BRIEF_STATES) {
        Ok(first) if good(&first.1) => Ok(first),
        _ => match attempt(COUNTS[1], states) {
            Ok(second) if good(&second.1) => Ok(second),
            _ => attempt(COUNTS[0], states),
        },
    }
}

/// The type of the first entry, if it gets the same verdict as the source, which is `wanted`.
pub(crate) fn checked(
    package: &Package,
    wanted: &migo::Report,
    options: &Options<'_>,
) -> Result<String, Error> {
    let entry = &package.program.entries[0];
    let scope = Scope::of(&package.program, entry);
    if !scope.synchronises && wanted.verdict == Verdict::Satisfied {
        return Ok(print::print(package, entry, &[Def::default()], BTreeSet::new()).text);
    }
    let agrees = |got: &migo::Report| {
        let same = |a: Option<bool>, b: Option<bool>| a.zip(b).is_none_or(|(a, b)| a == b);
        got.verdict == wanted.verdict && same(got.live, wanted.live) && same(got.safe, wanted.safe)
    };
    let (cause, marks) = match search_types(
        package,
        entry,
        &scope,
        &mut Budget::new(*options),
        usize::MAX,
        agrees,
    ) {
        Ok((inferred, report)) if agrees(&report) => return Ok(inferred.text),
        Ok((inferred, report)) => {
            let words = |report: &migo::Report| {
                report.summary().split(" (").next().unwrap_or_default().to_owned()
            };
            let mut marks: Vec<_> =
                inferred.losses.iter().map(|&(span, loss)| (span, loss.why().to_owned())).collect();
            marks.extend(
                marks.is_empty().then(|| (entry.span, report.limit.clone().unwrap_or_default())),
            );
            (
                format!(
                    "the nearest type is \"{}\", and the program is \"{}\"",
                    words(&report),
                    words(wanted)
                ),
                marks,
            )
        }
        Err(refusal) => refusal,
    };
    Err(Error(package.source.fault("no MiGo type", &cause, &package.marks(&marks), &[])))
}

/// Judges a program that has no end of states by the k-limited search of its type.
pub(crate) fn fenced(
    package: &Package,
    entry: &Entry,
    scope: &Scope,
    budget: &mut Budget<'_>,
) -> Outcome {
    let give_up = |(cause, marks): Refusal| {
        let cause = format!("the k-limited search needs a fenced MiGo type, but {cause}");
        Outcome {
            unknown: vec![gaps::unknown(package, entry, cause, &marks)],
            ..Outcome::default()
        }
    };
    let decided = |report: &migo::Report| report.verdict != Verdict::Unknown;
    let states = if budget.options.bound.is_some() { usize::MAX } else { 5 * BRIEF_STATES };
    let (inferred, report) = match search_types(package, entry, scope, budget, states, decided) {
        Ok(found) => found,
        Err(refusal) => return give_up(refusal),
    };
    // A type with more runs than the program can show that all is well, but not that it is not.
    let spoils = |(_, loss): &&(Span, Loss)| !loss.keeps_runs() || !report.faults.is_empty();
    if let Some(&(span, loss)) = inferred.losses.iter().find(spoils) {
        return give_up((loss.why().to_owned(), vec![(span, String::new())]));
    } else if !decided(&report) {
        let cause = match report.limit.filter(|_| report.fenced) {
            Some(limit) => format!("its search stopped at {limit}"),
            None => "this one is not fenced: `protoll infer` prints it".to_owned(),
        };
        return give_up((cause, vec![(entry.span, String::new())]));
    }
    let beyond = match report.faults.is_empty() {
        true => entry.is_test.then_some("MiGo cannot say that a test's goroutines must end"),
        false => inferred.guesses_counts.then_some(Loss::Count.why()),
    };
    if let Some(why) = beyond {
        return give_up((why.to_owned(), vec![(entry.span, String::new())]));
    }
    let notes = inferred
        .losses
        .iter()
        .map(|&(span, loss)| format!("{}: {}", package.place(span), loss.why()));
    Outcome {
        proved: report.live.is_some() && report.safe.is_some() && report.limit.is_none(),
        complete: report.complete && inferred.losses.is_empty(),
        fenced: report.fenced,
        bound: report.bound,
        notes: notes.collect(),
        faults: report
            .faults
            .into_iter()
            .map(|fault| in_go(package, entry, &inferred.spans, fault))
            .collect(),
        ..Outcome::default()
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
