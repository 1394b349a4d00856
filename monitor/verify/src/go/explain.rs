//! Turns what a search found into words, at lines of Go and under Go's names.
//!
//! A run is played again from the start with labels on. Reduction pays no heed to labels, so the
//! replay passes through the very states of the search, with goroutines in the same order.

use crate::go::Package;
use crate::go::code::{Entry, Op, Site};
use crate::go::machine::{Action, Event, Log, Machine, State, Thread};
use crate::go::probe::{Found, aftermath, can_skip_turns};
use crate::go::value::Value;
use crate::migo::{Fault, FaultKind, Step, StepKind};
use crate::search::Budget;
use crate::source::Span;
use crate::threads::{Label, LockOp, Semantics, UNLABELLED, number_names};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// The most places of one kind that a message marks.
pub(crate) const MAX_MARKS: usize = 6;
/// The most bytes of a statement that a message or a step quotes.
const MAX_EXCERPT: usize = 200;

pub(crate) struct Explainer<'m> {
    pub package: &'m Package,
    pub entry: &'m Entry,
    pub machine: Machine<'m>,
}

struct Replay<'m> {
    state: State,
    log: Vec<Event<'m>>,
    /// The name of each goroutine and channel, by its label.
    names: FxHashMap<Label, String>,
}

/// How a goroutine waits. The lower its rank, the likelier it is to hold the cause.
struct Wait {
    rank: u8,
    kind: StepKind,
    words: String,
    subjects: Vec<String>,
}

impl Package {
    /// A statement is shown by its first line.
    fn first_line(&self, span: Span) -> Span {
        let line = self.source.text()[span.range()].lines().next().unwrap_or_default();
        Span { end: span.start + line.trim_end().len() as u32, ..span }
    }

    pub(crate) fn excerpt(&self, span: Span) -> &str {
        let text = &self.source.text()[self.first_line(span).range()];
        &text[..text.floor_char_boundary(MAX_EXCERPT)]
    }

    pub(crate) fn marks<'m>(&self, marks: &'m [(Span, String)]) -> Vec<(Span, &'m str)> {
        marks.iter().map(|(span, label)| (self.first_line(*span), &**label)).collect()
    }

    pub(crate) fn place(&self, span: Span) -> String {
        format!("{}:{}", self.source.name_at(span), self.source.line(span))
    }

    pub(crate) fn step(&self, kind: StepKind, thread: String, span: Span) -> Step {
        let file = Some(self.source.name_at(span).to_owned());
        Step { file, ..Step::new(kind, thread, self.source.line(span), self.excerpt(span)) }
    }

    pub(crate) fn entry_note(&self, entry: &Entry) -> Option<String> {
        (self.program.entries.len() > 1 || self.is_one_of_many)
            .then(|| format!("this is a run of `{}`", entry.name))
    }

    /// Fills in what follows from the run of `fault`, and the text that it shows.
    pub(crate) fn present(&self, fault: &mut Fault, entry: &Entry, marks: &[(Span, String)]) {
        fault.entry = Some(entry.name.clone());
        let guesses = fault.depends_on.iter().take(MAX_MARKS).map(|step| {
            let file = step.file.as_deref().unwrap_or_default();
            format!("this depends on unknown data at {file}:{}: {}", step.line, step.statement)
        });
        let mut notes: Vec<String> = guesses.collect();
        if let Some(more @ 1..) = fault.depends_on.len().checked_sub(MAX_MARKS) {
            notes.push(format!("and on {more} more such tests, which the run shows"));
        }
        notes.extend(self.entry_note(entry));
        fault.show(&self.source, &self.marks(marks), &notes);
    }
}

impl<'m> Explainer<'m> {
    /// The fault, or else the places of guesses that no data was found to bear out.
    pub fn fault(&self, found: Found, budget: &mut Budget<'_>) -> Result<Fault, BTreeSet<Span>> {
        match found {
            Found::Unsafe(path) => Ok(self.unsafety(&self.replay(&path)?)),
            Found::Stuck(mut path, thread) => {
                let first = self.replay(&path)?;
                let stuck = aftermath(self.machine, &mut path, thread, budget);
                let later = self.replay(&path).map(|replay| self.stuck(&replay, &stuck));
                Ok(later.unwrap_or_else(|_| self.stuck(&first, &[thread])))
            }
        }
    }

    fn replay(&self, path: &[usize]) -> Result<Replay<'m>, BTreeSet<Span>> {
        let machine = self.machine;
        let mut log = Log::new(machine.program, self.package.source.text());
        let mut state = machine.start(Some(&mut log));
        for &index in path {
            let (moves, before) = (machine.expand(&state).moves, log.events.len());
            let next = machine.apply(&state, moves[index], Some(&mut log));
            // A guess after which every branch leads to the same state makes no difference.
            if let (Action::Run(1..), Some(Event { guess: Some(_), .. })) =
                (moves[index].action, log.events.get(before))
            {
                let branches = moves.iter().filter(|other| other.thread == moves[index].thread);
                let mut ends = branches.map(|&other| machine.successor(&state, other));
                if ends.all(|end| machine.packed(&end) == machine.packed(&next)) {
                    let event = &mut log.events[before];
                    (event.kind, event.guess, event.claims) = (StepKind::Tau, None, Vec::new());
                } else if matches!(moves[index].action, Action::Run(2))
                    && can_skip_turns(machine, &state, moves[index].thread)
                {
                    log.events[before].claims.clear();
                }
            }
            state = next;
        }
        let Log { events: log, terms, .. } = log;
        let claims = log.iter().flat_map(|it| it.claims.iter().map(|&claim| (claim, it.site.span)));
        let (claims, places): (Vec<_>, Vec<_>) = claims.unzip();
        let doubts = BTreeSet::from_iter(terms.conflict(&claims).into_iter().map(|at| places[at]));
        if !doubts.is_empty() {
            return Err(doubts);
        }
        let made = (0..)
            .zip(&log)
            .filter(|(_, event)| matches!(event.kind, StepKind::Spawn | StepKind::Let));
        let made = made.map(|(label, event)| (label, event.kind == StepKind::Spawn, event.name));
        let names =
            number_names([(UNLABELLED, true, self.entry.name.as_str())].into_iter().chain(made));
        Ok(Replay { state, log, names })
    }

    /// A channel is called after what it was first assigned to, and anything else as it is written.
    fn name(&self, replay: &Replay<'_>, label: Label, site: Site) -> String {
        let given = replay.names.get(&label).filter(|_| label != UNLABELLED);
        given.cloned().unwrap_or_else(|| self.package.excerpt(site.subject).to_owned())
    }

    fn name_of(&self, replay: &Replay<'_>, value: Value, site: Site) -> String {
        let object = replay.state.channel(value).map(|(id, _)| replay.state.object(id));
        self.name(replay, object.map_or(UNLABELLED, |object| object.label), site)
    }

    /// A fault of `thread` at `span`, still without its message.
    fn fault_at(&self, replay: &Replay<'_>, kind: FaultKind, thread: &Thread, span: Span) -> Fault {
        let (mut run, mut guesses) = (Vec::new(), Vec::new());
        for (label, event) in (0..).zip(&replay.log) {
            let mut step =
                self.package.step(event.kind, replay.names[&event.thread].clone(), event.site.span);
            let channel = if event.kind == StepKind::Let { Some(label) } else { event.channel };
            let partner = if event.kind == StepKind::Spawn { Some(label) } else { event.partner };
            step.channel = channel.map(|channel| self.name(replay, channel, event.site));
            step.partner = partner.map(|partner| replay.names[&partner].clone());
            if let Some(outcome) = event.guess {
                step.statement = format!("`{}` {outcome}", step.statement);
                guesses.push(step.clone());
            }
            run.push(step);
        }
        let last = self.package.step(StepKind::Tau, replay.names[&thread.label].clone(), span);
        let mut fault = Fault::new(kind, last, self.package.source.position(span).1, run);
        fault.depends_on =
            guesses.into_iter().unique_by(|it| (it.line, it.statement.clone())).collect();
        fault
    }

    fn unsafety(&self, replay: &Replay<'_>) -> Fault {
        let (kind, thread, site, subject) =
            self.machine.unsafe_action(&replay.state).expect("the replay ends in that state");
        let mut fault = self.fault_at(replay, kind, &replay.state.threads[thread], site.span);
        let name = self.name_of(replay, subject, site);
        fault.message = kind.sentence(&fault.thread, &name);
        let mut marks = vec![(site.span, "this panics".to_owned())];
        if let Some((id, _)) = replay.state.channel(subject) {
            let closed = (StepKind::Close, Some(replay.state.object(id).label));
            let first = replay.log.iter().find(|event| (event.kind, event.channel) == closed);
            marks.extend(first.map(|event| (event.site.span, "closed here first".to_owned())));
        }
        fault.channels = vec![name];
        self.package.present(&mut fault, self.entry, &marks);
        fault
    }

    fn stuck(&self, replay: &Replay<'_>, stuck: &[usize]) -> Fault {
        let program = self.machine.program;
        let threads = stuck.iter().map(|&index| &replay.state.threads[index]);
        let threads = threads.filter(|thread| !self.machine.ends_test(thread));
        let mut waits: Vec<(&Thread, Wait)> =
            threads.map(|thread| (thread, self.wait(replay, thread))).collect();
        if waits.is_empty() {
            return self.leak(replay);
        }
        waits.sort_by_key(|(thread, wait)| (wait.rank, thread.label));
        let (thread, wait) = waits.remove(0);
        let span = thread.site(program).span;
        let mut fault = self.fault_at(replay, FaultKind::Stuck, thread, span);
        fault.message = format!("`{}` waits for ever {}", fault.thread, wait.words);
        fault.channels = wait.subjects;
        let mut marks = vec![(span, "stuck here".to_owned())];
        for (thread, wait) in waits {
            let span = thread.site(program).span;
            let mut step = self.package.step(wait.kind, replay.names[&thread.label].clone(), span);
            if marks.len() <= MAX_MARKS && marks.iter().all(|mark| mark.0 != span) {
                marks.push((span, format!("`{}` is stuck too", step.thread)));
            }
            step.channel = wait.subjects.into_iter().next();
            fault.also_stuck.push(step);
        }
        self.package.present(&mut fault, self.entry, &marks);
        fault
    }

    /// Only the end of the test is stuck, so some goroutine goes round for ever.
    fn leak(&self, replay: &Replay<'_>) -> Fault {
        let program = self.machine.program;
        let is_model = |it: &Thread| program.function(it.frames[0].function).library;
        let left = self.machine.left_by_test(&replay.state);
        let thread =
            left.min_by_key(|it| (is_model(it), it.label)).expect("the test waits for one");
        let span = thread.site(program).span;
        let mut fault = self.fault_at(replay, FaultKind::Stuck, thread, span);
        fault.message = format!("`{}` can never end after the test has returned", fault.thread);
        self.package.present(&mut fault, self.entry, &[(span, "it loops here".to_owned())]);
        fault
    }

    fn wait(&self, replay: &Replay<'_>, thread: &Thread) -> Wait {
        let program = self.machine.program;
        let (site, op) = (thread.site(program), &thread.instruction(program).op);
        let (call, subject) = (self.package.excerpt(site.span), self.package.excerpt(site.subject));
        let (rank, kind, words) = match op {
            Op::Select(select) if !thread.in_library(program) => {
                let named = select.cases.iter().enumerate().map(|(index, case)| {
                    let channel = thread.operand(program, 2 * index);
                    let name = self.name_of(replay, channel, case.site);
                    let nil = if channel == Value::Nil { " (which is nil)" } else { "" };
                    (format!("`{name}`{nil}"), name)
                });
                let (shown, subjects): (Vec<_>, _) = named.unique_by(|it| it.1.clone()).unzip();
                let (rank, kind, words) = match &select.cases[..] {
                    [] => (3, StepKind::Choice, "in an empty `select`"),
                    [only] if only.zero.is_none() => (1, StepKind::Send, "to send on "),
                    [_] => (3, StepKind::Recv, "to receive from "),
                    _ => (2, StepKind::Choice, "in a `select` on "),
                };
                return Wait { rank, kind, words: words.to_owned() + &shown.join(", "), subjects };
            }
            Op::Lock(LockOp::ReadLock) if call.ends_with("Lock()") => {
                (0, StepKind::Lock, format!("to read-lock `{subject}`"))
            }
            Op::Lock(_) if call.ends_with("Lock()") => {
                (0, StepKind::Lock, format!("to lock `{subject}`"))
            }
            _ if program.function(thread.frame().function).runs_tests => {
                (5, StepKind::Sync, format!("in `{call}`"))
            }
            Op::Wait => (4, StepKind::Sync, format!("in `{call}`")),
            _ => (2, StepKind::Sync, format!("in `{call}`")),
        };
        Wait { rank, kind, words, subjects: vec![subject.to_owned()] }
    }
}
