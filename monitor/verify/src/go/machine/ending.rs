//! How runs end: panics, exits, and the end of a test.
//!
//! An exit or a fatal panic frees nobody, or any goroutine that can reach `log.Fatal` would hide
//! every deadlock. Yet a worker that fails before its `Done` is no reason to blame the goroutine
//! that waits for it. So the search goes on past the exit as if it had returned, into states that
//! are *over*. Nothing is at fault in those, but a waiter that moves there was not stuck before.

use super::Machine;
use super::moves::{Action, Offers};
use super::run::{Flow, Run};
use super::state::{Frame, Rest, State, Thread, Unwinding};
use crate::go::code::{Check, Op, Operand, Program};
use crate::go::value::Value;

pub(super) fn waits_for_ever(op: &Op) -> bool {
    matches!(op, Op::Select(select) if select.cases.is_empty() && select.default.is_none())
}

/// Where in its goroutine's registers `frame` keeps its deferred calls, and the value of a panic.
fn epilogue_registers(program: &Program, frame: &Frame) -> Option<[usize; 2]> {
    match program.at(program.function(frame.function).epilogue?).ins[..] {
        [Operand::Reg(calls), Operand::Reg(value)] => {
            Some([calls, value].map(|reg| (frame.base + reg) as usize))
        }
        _ => None,
    }
}

impl Machine<'_> {
    pub fn is_entry(&self, thread: &Thread) -> bool {
        thread.frames.first().is_some_and(|frame| frame.function == self.scope.root)
    }

    /// Whether `thread` is the entry in a `select {}`, which is how it waits for a server to exit.
    pub(super) fn idles(&self, thread: &Thread) -> bool {
        self.scope.idles
            && self.is_entry(thread)
            && thread.pending(self.program).is_some_and(waits_for_ever)
    }

    pub fn ends_test(&self, thread: &Thread) -> bool {
        matches!(thread.pending(self.program), Some(Op::EndTest))
    }

    /// The goroutines that the test has started, and that have not ended.
    pub fn left_by_test<'s>(&self, state: &'s State) -> impl Iterator<Item = &'s Thread> {
        let is_left =
            |it: &&Thread| it.flags.in_test && !it.frames.is_empty() && !self.is_entry(it);
        state.threads.iter().filter(is_left)
    }

    pub(super) fn defers(&self, thread: &Thread) -> bool {
        thread.frames.iter().any(|frame| self.program.function(frame.function).epilogue.is_some())
    }

    /// Drops the moves past an exit that can tell nothing.
    pub(super) fn prune_ending(&self, state: &State, offers: &mut Offers) {
        // Code after a `log.Fatal` may find nil where it expects a value, and then cannot be
        // followed. It might have released anybody.
        let trips = |thread: &Thread| {
            thread.rest == Rest::Panic && !matches!(thread.instruction(self.program).op, Op::Panic)
        };
        if state.is_over && (offers.open || state.threads.iter().any(trips)) {
            offers.open = false;
            offers.waiting.fill(false);
        }
        if !offers.waiting.contains(&true) {
            offers.moves.retain(|step| !state.is_over && !matches!(step.action, Action::PassExit));
        }
    }
}

impl Run<'_, '_> {
    pub(super) fn exit(&mut self) -> Flow {
        let (machine, thread) = (self.machine, &self.state.threads[self.current]);
        let runs_tests = |frame: &Frame| machine.program.function(frame.function).runs_tests;
        if thread.flags.in_test && machine.is_entry(thread) && !thread.frames.iter().any(runs_tests)
        {
            // This is how `TestMain` returns, and the test's leaks are still to be found.
            while self.thread().frames.len() > 1 {
                self.pop();
            }
        } else if !self.state.is_over {
            return Err(Rest::Exit);
        }
        self.finish(&[]);
        Ok(())
    }

    /// A goroutine that tests unknown data, in code that can exit, is a server that may.
    pub(super) fn note_server(&mut self) {
        let (machine, thread) = (self.machine, &self.state.threads[self.current]);
        self.state.has_server |= machine.scope.idles
            && !machine.is_entry(thread)
            && thread.frames.iter().any(|frame| machine.program.function(frame.function).exits);
    }

    pub(super) fn check(&mut self, check: Check, a: Value, b: Value) -> Flow {
        let within = |index, len: usize| Value::Bool((0..len as i64).contains(&index));
        let holds = match (check, a, b) {
            (Check::True, ..) => a,
            (Check::NonZero, Value::Int(divisor), _) => Value::Bool(divisor != 0),
            (Check::NonZero, ..) => a.blur(),
            (Check::InRange, Value::Nil, _) => Value::Bool(false),
            (Check::InRange, Value::Slice { len, .. }, Value::Int(at)) => within(at, len.into()),
            (Check::InRange, Value::Text(text), Value::Int(at)) => {
                within(at, self.machine.program.texts[text].len())
            }
            // The index may be the counter of a loop over this list.
            (Check::InRange, _, Value::Int(_)) if self.machine.precision.sample.is_some() => {
                Value::Bool(true)
            }
            (Check::InRange, ..) => a.blur_with(b),
        };
        let fails = match holds {
            Value::Bool(holds) => !holds,
            // Such a count is the bound of a loop, or too large to be zero.
            Value::Uncounted(_) if !matches!(check, Check::NonZero) => false,
            // A panic that would end the run adds nothing to it.
            _ => self.would_recover() && self.guess(2, holds)? == 1,
        };
        if fails { Err(Rest::Panic) } else { Ok(()) }
    }

    /// Whether the current goroutine has deferred a function that calls `recover`.
    pub(super) fn would_recover(&self) -> bool {
        let (program, thread) = (self.machine.program, &self.state.threads[self.current]);
        let recovers =
            |value: &Value| matches!(*value, Value::Func(_, id) if program.function(id).recovers);
        let lists = thread.frames.iter().filter_map(|frame| epilogue_registers(program, frame));
        for mut list in lists.map(|[calls, _]| thread.registers[calls]) {
            while let Value::Tuple(id) = list
                && let [Value::Func(operands, call), rest] = *self.state.contents(id)
            {
                // The call that was put off either names its function or holds it.
                let mut named = program.body(call).iter().flat_map(|it| it.functions());
                if named.any(|id| program.function(id).recovers)
                    || self.captured(operands).first().is_some_and(recovers)
                {
                    return true;
                }
                list = rest;
            }
        }
        false
    }

    /// The instruction at hand panics. If that ends the run, others may go first.
    pub(super) fn panic(&mut self) -> Flow {
        let (machine, thread) = (self.machine, &self.state.threads[self.current]);
        if !self.would_recover() {
            if !self.state.is_over {
                let by_go = !matches!(thread.instruction(machine.program).op, Op::Panic);
                machine.notes.panics.borrow_mut().insert((thread.site(machine.program), by_go));
            }
            if self.state.threads.len() > 1 && !machine.precision.alone {
                return Err(Rest::Panic);
            }
        }
        self.raise();
        Ok(())
    }

    /// Starts the panic of the instruction at hand.
    pub(super) fn raise(&mut self) {
        let program = self.machine.program;
        let thread = self.thread();
        let value = match (&thread.instruction(program).op, thread.operand(program, 0)) {
            (Op::Panic, value) if value != Value::Nil && !value.is_unknown() => value,
            _ => Value::NON_NIL,
        };
        self.unwind(Unwinding::Panic, value);
    }

    /// Leaves functions up to the first that has deferred calls to make.
    pub(super) fn unwind(&mut self, cause: Unwinding, value: Value) {
        let program = self.machine.program;
        while let Some(frame) = self.thread().frames.last_mut() {
            let epilogue = program.function(frame.function).epilogue;
            if let Some((epilogue, [_, kept])) = epilogue.zip(epilogue_registers(program, frame)) {
                (frame.pc, frame.unwinding) = (epilogue, cause);
                self.thread().registers[kept] = value;
                return;
            }
            self.pop();
        }
        match cause {
            Unwinding::Panic if self.machine.precision.alone => self.thread().rest = Rest::Exit,
            Unwinding::Panic => self.state.is_over = true,
            _ => {}
        }
    }

    /// Only a deferred function itself can recover. Between it and the frame that unwinds stand
    /// the call that was put off, and any functions that only pass a method call on.
    pub(super) fn recover(&mut self, cause: Unwinding) -> Value {
        let program = self.machine.program;
        let Thread { frames, registers, flags, .. } = self.thread();
        let passes_on = |frame: &Frame| program.function(frame.function).library;
        let at = frames.iter().rposition(|frame| frame.unwinding == cause).unwrap_or(frames.len());
        match &mut frames[at..] {
            [unwinding, _, between @ .., _] if between.iter().all(passes_on) => {
                (unwinding.unwinding, flags.dying) = (Unwinding::No, false);
                epilogue_registers(program, unwinding).map_or(Value::NON_NIL, |[_, kept]| {
                    std::mem::replace(&mut registers[kept], Value::Nil)
                })
            }
            _ => Value::Nil,
        }
    }
}
