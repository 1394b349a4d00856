//! Runs each goroutine alone, and writes down what it does between one rest and the next.
//!
//! A channel's name is kept in its label, and a lock's in its cell, counted from 1.

use super::{Def, Loss, Name, Statement};
use crate::go::code::{Op, Select, Timer};
use crate::go::explain::Explainer;
use crate::go::gaps::{self, Reason, reason};
use crate::go::machine::{Action, Machine, Move, ObjectKind, Rest, Run, State, Thread};
use crate::go::value::{SMALL, SyncKind, Value};
use crate::search::Budget;
use crate::source::Span;
use crate::threads::{LockOp, Semantics, UNLABELLED};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// The most states of single goroutines.
const MAX_DEFS: usize = 2000;
/// The label of the goroutine that is being followed.
const OWN: u32 = 0;

#[derive(Default)]
pub(super) struct Walked {
    pub defs: Vec<Def>,
    pub losses: BTreeSet<(Span, Loss)>,
    /// Whether some message is known, so that a test on it could have been decided.
    pub sends_data: bool,
}

struct Walker<'w> {
    of: &'w Explainer<'w>,
    machine: Machine<'w>,
    out: Walked,
    /// The state at the start of each def but the first.
    states: Vec<State>,
    numbers: FxHashMap<(Vec<u8>, Vec<Name>), usize>,
    /// The last name in use in the def that is being written.
    names: Name,
}

/// Stops early, with no use for its result, once some instruction has made over `count` numbers.
pub(super) fn walk(
    of: &Explainer<'_>,
    count: usize,
    budget: &mut Budget<'_>,
) -> Result<Walked, Reason> {
    let machine = of.machine;
    let out = Walked { defs: vec![Def::default()], ..Walked::default() };
    let (states, numbers) = Default::default();
    let mut walker = Walker { of, machine, out, states, numbers, names: 0 };
    let mut start = machine.start(None);
    let spawner = start.threads.iter().position(|thread| machine.is_entry(thread));
    spawner.into_iter().for_each(|at| start.threads[at].label = OWN);
    walker.out.defs[0].body = walker.follow(start);
    let mut done = 0;
    while let Some(state) = walker.states.get_mut(done).map(std::mem::take) {
        done += 1;
        let limit = machine.charge(&state, budget).err().map(|limit| limit.to_string());
        let many = (done > MAX_DEFS).then(|| format!("the limit of {MAX_DEFS} defs"));
        let counts =
            (done % 16 == 0 && !machine.notes.busier_than(count).is_empty()).then(String::new);
        if let Some(limit) = limit.or(many).or(counts) {
            let span = walker.span(&state.threads[0]);
            return Err(reason(format!("inference stopped at {limit}"), span));
        }
        walker.names = walker.out.defs[done].parameters.len() as Name;
        walker.out.defs[done].body = walker.body(state)?;
    }
    Ok(walker.out)
}

impl Walker<'_> {
    fn span(&self, thread: &Thread) -> Span {
        let has_ended = thread.frames.is_empty();
        if has_ended { self.of.entry.span } else { thread.site(self.machine.program).span }
    }

    /// Calls `visit` with the name of each channel and lock, which is 0 if it has none yet, with
    /// its name in Go, its kind, and where it was made.
    fn each_name(
        &self,
        state: &mut State,
        mut visit: impl FnMut(&mut Name, &str, Result<&'static str, u32>, Span),
    ) {
        let program = self.machine.program;
        for object in &mut state.objects {
            let maker = program.code.get(object.origin as usize);
            let span = maker.map_or(program.entries[0].span, |maker| maker.site.span);
            match (object.kind, maker.map(|maker| &maker.op)) {
                (ObjectKind::Channel(channel), Some(Op::MakeChannel(written)))
                    if channel.timer.is_none() =>
                {
                    let mut name = if object.label == UNLABELLED { 0 } else { object.label };
                    visit(&mut name, written, Err(channel.capacity.unwrap_or(0)), span);
                    object.label = name;
                }
                (ObjectKind::Variable | ObjectKind::Array(_), _) => {
                    for cell in &mut state.cells[object.range()] {
                        let Value::Sync { kind, name, .. } = cell else { continue };
                        match kind {
                            SyncKind::Mutex => visit(name, "mu", Ok("mutex"), span),
                            SyncKind::RwMutex => visit(name, "rw", Ok("rwmutex"), span),
                            SyncKind::WaitGroup => visit(name, "wg", Err(SMALL as u32), span),
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// What has been made and started on the way to `state`, and the call that goes on from there.
    fn follow(&mut self, mut state: State) -> Vec<Statement> {
        let (mut statements, mut names) = (Vec::new(), self.names);
        self.each_name(&mut state, |name, written, kind, span| {
            if *name == 0 {
                names += 1;
                *name = names;
                statements.push(Statement::Let(names, written.to_owned(), kind, span));
            }
        });
        let threads = std::mem::take(&mut state.threads);
        let (own, children): (Vec<Thread>, _) =
            threads.into_iter().partition(|thread| thread.label == OWN);
        for (child, parent) in children.into_iter().zip(&own) {
            // A goroutine that is followed alone rests just after its `go`.
            let go = self.machine.program.at(parent.frame().pc - 1);
            let name = if let Op::Go(name) = &go.op { name.to_string() } else { String::new() };
            let in_library = parent.in_library(self.machine.program);
            let span = if in_library { self.span(parent) } else { go.site.span };
            let (def, arguments) = self.def_of(&state, Thread { label: OWN, ..child });
            statements.push(Statement::Spawn(name, def, arguments, span));
        }
        for thread in own {
            let (def, arguments) = self.def_of(&state, thread);
            statements.push(Statement::Call(def, arguments));
        }
        statements
    }

    fn def_of(&mut self, memory: &State, thread: Thread) -> (usize, Vec<Name>) {
        let program = self.machine.program;
        let own = thread.frames.iter().rfind(|frame| !program.function(frame.function).library);
        let name = own.map_or("", |frame| &program.function(frame.function).name).to_owned();
        let mut state = State { threads: vec![thread], ..memory.clone() };
        self.machine.reduce(&mut state);
        let mut held = Vec::new();
        self.each_name(&mut state, |name, written, _, _| held.push((*name, written.to_owned())));
        held.sort();
        held.dedup_by_key(|(name, _)| *name);
        let mut order = Vec::new();
        self.each_name(&mut state, |name, _, _, _| {
            *name = held.partition_point(|(other, _)| other <= name) as Name;
            order.push(*name);
        });
        let (arguments, written): (Vec<Name>, Vec<String>) = held.into_iter().unzip();
        let number =
            *self.numbers.entry((self.machine.packed(&state), order)).or_insert_with(|| {
                self.states.push(state);
                let parameters = (1..).zip(written).collect();
                self.out.defs.push(Def { name, parameters, body: Vec::new() });
                self.out.defs.len() - 1
            });
        (number, arguments)
    }

    fn run(&mut self, state: &State, branch: u32) -> Vec<Statement> {
        self.follow(self.machine.successor(state, Move { thread: 0, action: Action::Run(branch) }))
    }

    /// The statements `first`, and what follows once `act` has stood in for them.
    fn after(
        &mut self,
        state: &State,
        mut first: Vec<Statement>,
        act: impl FnOnce(&mut Run<'_, '_>),
    ) -> Vec<Statement> {
        let mut state = state.clone();
        let mut run = Run::new(self.machine, &mut state, None);
        act(&mut run);
        run.settle([0], None);
        first.extend(self.follow(state));
        first
    }

    fn body(&mut self, mut state: State) -> Result<Vec<Statement>, Reason> {
        let program = self.machine.program;
        let Some(thread) = state.threads.first() else { return Ok(Vec::new()) };
        let span = self.span(thread);
        if let Some(gap) = self.machine.gap(&state, thread) {
            return Err(gaps::describe(self.of.package, gap));
        }
        let refuse = |why: &str| Err(reason(why, span));
        match thread.rest {
            Rest::Turn => {}
            Rest::Choice(branches) => {
                let branches = (1..=branches).map(|branch| self.run(&state, branch));
                return Ok(vec![Statement::If(branches.collect(), span)]);
            }
            Rest::Exit => {
                self.out.losses.insert((span, Loss::Exit));
                return Ok(Vec::new());
            }
            _ => return Ok(self.run(&state, 0)),
        }
        let (op, subject) = (&thread.instruction(program).op, thread.operand(program, 0));
        let (name, count) = match (state.channel(subject), state.sync_cell(subject)) {
            (Some((id, _)), _) => (Some(state.object(id).label), 0),
            (_, Value::Sync { name, word, .. }) => (Some(name), word),
            _ => (None, 0),
        };
        let (keyword, times) = match (op, thread.operand(program, 1)) {
            (Op::Select(select), _) => return self.select(&state, select, span),
            (Op::TryLock(_), _) => return refuse("MiGo cannot try a lock"),
            (Op::Close, _) if name.is_none_or(|name| name == UNLABELLED) => {
                return refuse("MiGo has no nil channel to close");
            }
            (Op::Close, _) => ("close", 1),
            (Op::Fire, _) if state.channel(subject).is_some_and(|(_, channel)| !channel.closed) => {
                self.out.losses.insert((span, Loss::Cancel));
                let mut statements = vec![Statement::Plain("close", name, span)];
                statements.extend(self.run(&state, 0));
                return Ok(statements);
            }
            (Op::Lock(LockOp::Lock), _) => ("lock", 1),
            (Op::Lock(LockOp::Drain), _) => ("lock", 0),
            (Op::Lock(LockOp::Unlock), _) => ("unlock", 1),
            (Op::Lock(LockOp::ReadLock), _) => ("rlock", 1),
            (Op::Lock(LockOp::ReadUnlock), _) => ("runlock", 1),
            (Op::Add, Value::Int(delta @ ..0)) => {
                self.out.losses.insert((span, Loss::Group));
                ("send", delta.unsigned_abs())
            }
            (Op::Wait, _) => {
                self.out.losses.insert((span, Loss::Group));
                state.set_word(subject, 0);
                ("recv", count.into())
            }
            _ => return Ok(self.run(&state, 0)),
        };
        if times > SMALL as u64 {
            return refuse("this count is too large to write out");
        }
        let statements = vec![Statement::Plain(keyword, name, span); times as usize];
        Ok(self.after(&state, statements, |run| run.finish(&[])))
    }

    fn select(
        &mut self,
        state: &State,
        select: &Select,
        span: Span,
    ) -> Result<Vec<Statement>, Reason> {
        let (program, thread) = (self.machine.program, &state.threads[0]);
        let unknowable = Value::Widened(thread.own_pc(program));
        let open = if self.machine.scope.closes { unknowable } else { Value::Bool(true) };
        let (mut cases, mut only_timers) = (Vec::new(), true);
        for (index, case) in select.cases.iter().enumerate() {
            let Some((id, channel)) = state.channel(thread.operand(program, 2 * index)) else {
                continue;
            };
            let span = self.machine.case_site(thread, select, index).span;
            if let Some(timer) = channel.timer {
                self.out.losses.extend(state.object(id).shared.then_some((span, Loss::Timer)));
                if timer != Timer::Off {
                    let guard = Statement::Plain("tau", None, span);
                    cases.push(self.after(state, vec![guard], |run| run.communicate(index)));
                }
                continue;
            }
            only_timers = false;
            let message = thread.operand(program, 2 * index + 1);
            if Run::new(self.machine, &mut state.clone(), None).carries_sync(&[message]) {
                let why = "this sends a channel, a lock or a function that uses one, and MiGo's messages are empty";
                return Err(reason(why, span));
            }
            self.out.sends_data |= match message {
                Value::Widened(pc) => !matches!(program.at(pc).op, Op::Select(_)),
                _ => message != Value::UNKNOWN,
            };
            let keyword = if case.zero.is_some() { "recv" } else { "send" };
            let guard = Statement::Plain(keyword, Some(state.object(id).label), span);
            cases.push(self.after(state, vec![guard], |run| {
                run.state.share([message]);
                run.take_case(index, None, [unknowable, open]);
            }));
        }
        if let Some((_, site)) = select.default {
            self.out.losses.extend((!only_timers).then_some((site.span, Loss::Default)));
            let guard = Statement::Plain("tau", None, site.span);
            cases.push(self.after(state, vec![guard], |run| run.take_default()));
        }
        Ok(if cases.len() == 1 { cases.remove(0) } else { vec![Statement::Select(cases, span)] })
    }
}
