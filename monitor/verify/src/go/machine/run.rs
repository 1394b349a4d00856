//! Running goroutines until they rest: calls, returns and guesses.

use super::state::{Frame, ObjectKind, Rest, State, Thread, Unwinding};
use super::{Log, MANY_VALUES, MAX_GOROUTINES, Machine};
use crate::go::code::{Cause, FuncId, Op, Operand, Pc};
use crate::go::value::{Arithmetic, NO_OBJECT, ObjectId, Unread, Value};
use crate::go::witness::OPAQUE;
use crate::migo::StepKind;
use crate::threads::UNLABELLED;
use smallvec::SmallVec;

/// The most unfinished calls of one goroutine.
pub(crate) const MAX_DEPTH: usize = 200;
/// A goroutine rests after so many turns of loops, so that one that spins comes back to a known state.
const LAPS: u32 = 16;
/// The most instructions, new cells and new goroutines in one move. The rest wait for a move of their own.
const FUEL: usize = 20_000;
const SPAWNS: usize = MAX_GOROUTINES;

pub(super) type Values = SmallVec<[Value; 8]>;

/// An error says why an instruction did not complete. A panic may yet be recovered.
pub(super) type Flow<T = ()> = Result<T, Rest>;

pub(crate) struct Run<'r, 'm> {
    pub(super) machine: Machine<'m>,
    pub state: &'r mut State,
    pub(super) log: Option<&'r mut Log<'m>>,
    /// The goroutine that is running.
    pub(super) current: usize,
    /// Whether the move was for the instruction at hand, and which branch it chose.
    pub(super) granted: Option<u32>,
    pub(super) laps: u32,
}

impl<'m> Machine<'m> {
    /// Notes that the run depends on `value`, in case it was widened.
    pub(super) fn need(&self, value: Value) {
        self.notes.uncounted.update(|before| before || value == Value::UNCOUNTED);
        let Value::Widened(pc) = value else { return };
        self.notes.needed.borrow_mut().insert(pc);
        if self.precision.widened.contains(&pc) && !self.precision.alone {
            self.notes.outdate();
        }
    }

    pub fn start(&self, log: Option<&mut Log<'m>>) -> State {
        let mut state = State::default();
        for &global in &self.scope.globals {
            // No instruction makes a package variable, so its origin is past them all.
            let origin = self.program.code.len() as Pc + global;
            let zero = &self.program.globals[global as usize].zero;
            state.allocate(ObjectKind::Variable, origin, zero);
        }
        state.threads.push(Thread::new(UNLABELLED, false));
        let mut run = Run::new(*self, &mut state, log);
        run.push(self.scope.root, &[]);
        run.settle([0], None);
        state
    }
}

impl<'r, 'm> Run<'r, 'm> {
    pub fn new(machine: Machine<'m>, state: &'r mut State, log: Option<&'r mut Log<'m>>) -> Self {
        Run { machine, state, log, current: 0, granted: None, laps: 0 }
    }

    pub(super) fn thread(&mut self) -> &mut Thread {
        &mut self.state.threads[self.current]
    }

    pub(super) fn frame(&mut self) -> &mut Frame {
        self.thread().frames.last_mut().expect("a running goroutine has a frame")
    }

    /// Runs `threads`, and those that they start, until each rests, and then reduces the state.
    pub fn settle(mut self, threads: impl IntoIterator<Item = usize>, granted: Option<u32>) {
        let (first_new, cells) = (self.state.threads.len(), self.state.cells.len());
        let mut spent = 0;
        self.granted = granted;
        let (program, alone) = (self.machine.program, self.machine.precision.alone);
        for index in threads.into_iter().chain(first_new..first_new + SPAWNS) {
            if index >= self.state.threads.len() || alone && index >= first_new {
                break;
            }
            (self.current, self.laps) = (index, 0);
            self.thread().rest = Rest::Ready;
            let is_entry = self.machine.is_entry(&self.state.threads[index]);
            while !self.thread().frames.is_empty() {
                // The library's models count on running to their next synchronising operation.
                let fuel = spent + self.state.cells.len() - cells;
                let tired = self.laps >= LAPS || fuel >= FUEL;
                if tired && (!self.thread().in_library(program) || fuel >= 4 * FUEL) {
                    break;
                }
                spent += 1;
                let flow = match self.execute() {
                    Err(Rest::Panic) => self.panic(),
                    flow => flow,
                };
                self.granted = None;
                match flow {
                    Ok(()) if alone && self.state.threads.len() > first_new => break,
                    Ok(()) => {}
                    Err(rest) => {
                        self.thread().rest = rest;
                        break;
                    }
                }
            }
            let has_ended = self.thread().frames.is_empty() || self.thread().rest == Rest::Exit;
            if is_entry && has_ended && !self.state.is_over {
                self.machine.notes.entry_ends.set(true);
            }
            self.forget();
        }
        self.machine.reduce(self.state);
    }

    /// Clears the registers that the current goroutine no longer needs.
    pub(super) fn forget(&mut self) {
        let program = self.machine.program;
        let Thread { frames, registers, .. } = self.thread();
        for (depth, frame) in (1..).zip(&*frames) {
            let (needs, at) = (program.needs(frame.function), program.at(frame.pc));
            let returns_here = depth < frames.len() && !matches!(at.op, Op::Unwind);
            let own = &mut registers[frame.base as usize..]
                [..program.function(frame.function).registers as usize];
            for (reg, value) in (0..).zip(own).filter(|(_, value)| **value != Value::Nil) {
                if !needs.needed(frame.pc + Pc::from(returns_here), reg)
                    || returns_here && at.outs.contains(&reg)
                {
                    *value = Value::Nil;
                }
            }
        }
    }

    /// Gives the instruction at hand its results, of which any that are missing are unknown.
    pub(super) fn set(&mut self, results: &[Value]) {
        let frame = *self.frame();
        let outs = &self.machine.program.at(frame.pc).outs;
        let tagged = self.logging(|run, log| {
            let mut tagged = Vec::from_iter(results.iter().copied().take(outs.len()));
            run.follow(log, &mut tagged);
            tagged
        });
        let results = tagged.as_deref().unwrap_or(results);
        for (index, &reg) in outs.iter().enumerate() {
            self.thread().registers[(frame.base + reg) as usize] =
                results.get(index).copied().unwrap_or(Value::UNKNOWN);
        }
    }

    pub fn finish(&mut self, results: &[Value]) {
        self.set(results);
        self.frame().pc += 1;
    }

    pub(super) fn jump(&mut self, to: Pc) {
        self.laps += u32::from(to <= self.frame().pc);
        self.frame().pc = to;
    }

    pub(super) fn push(&mut self, id: FuncId, arguments: &[Value]) {
        let function = self.machine.program.function(id);
        let thread = self.thread();
        let base = thread.registers.len();
        thread.registers.resize(base + function.registers as usize, Value::Nil);
        for (index, &reg) in function.parameters.iter().enumerate() {
            thread.registers[base + reg as usize] =
                arguments.get(index).copied().unwrap_or(Value::UNKNOWN);
        }
        let (pc, base) = (function.code.start, base as u32);
        thread.frames.push(Frame { function: id, pc, base, unwinding: Unwinding::No });
    }

    pub(super) fn pop(&mut self) -> Frame {
        let thread = self.thread();
        let frame = thread.frames.pop().expect("a running goroutine has a frame");
        thread.registers.truncate(frame.base as usize);
        frame
    }

    /// The arguments that a function value brings with it.
    pub(super) fn captured(&self, object: ObjectId) -> Values {
        if object == NO_OBJECT { Values::new() } else { self.state.contents(object).into() }
    }

    pub(super) fn call(&mut self, mut callee: Value, given: &[Value]) -> Flow {
        let program = self.machine.program;
        if let Value::Boxed(object, _) = callee {
            callee = self.state.contents(object)[0];
        }
        let (object, id) = match callee {
            Value::Func(object, id) => (object, id),
            Value::Nil => return Err(Rest::Panic),
            _ => return self.call_out(callee, given),
        };
        let function = program.function(id);
        let mut arguments = self.captured(object);
        arguments.extend_from_slice(given);
        if function.initialises && !self.machine.scope.functions.contains(&id) {
            self.resume(&[]);
            return Ok(());
        }
        if !function.library {
            self.escape(arguments.get(function.parameters.len()..).unwrap_or_default())?;
            if self.is_last_call() {
                self.pop();
                self.laps += 1;
            }
        }
        if self.thread().frames.len() >= MAX_DEPTH {
            return Err(Rest::Halt(Cause::Depth));
        }
        self.push(id, &arguments);
        Ok(())
    }

    fn call_out(&mut self, callee: Value, given: &[Value]) -> Flow {
        let may_exit = callee == Value::Unread(Unread::MayExit);
        if may_exit || callee.is_unknown() {
            self.machine.notes.relies.set(true);
            if self.machine.precision.adverse && !self.state.is_over && self.guess(2, callee)? == 1
            {
                self.thread().registers.fill(Value::Nil);
                return Err(Rest::Hung);
            }
            // Nothing in the source shows that a call without results is meant to return.
            if may_exit || self.machine.program.at(self.frame().pc).outs.is_empty() {
                let claims = Vec::from_iter(may_exit.then_some(OPAQUE));
                self.record(StepKind::Choice, |it| {
                    (it.guess, it.claims) = (Some("returns"), claims)
                });
            }
        }
        self.escape(given)?;
        let results = self.logging(|run, log| run.inputs(log, callee));
        self.resume(&results.unwrap_or_default());
        Ok(())
    }

    /// Whether the current function has nothing left to do after this call. Its frame can then go,
    /// so that recursion in last place is a loop.
    fn is_last_call(&mut self) -> bool {
        let (program, frame) = (self.machine.program, *self.frame());
        let function = program.function(frame.function);
        let onwards = |&pc: &Pc| if let Op::Jump(to) = program.at(pc).op { Some(to) } else { None };
        let next = program
            .at(std::iter::successors(Some(frame.pc + 1), onwards).take(8).last().unwrap_or(0));
        !function.library
            && function.epilogue.is_none()
            && matches!(next.op, Op::Return)
            && next.ins.is_empty()
            // `recover` counts the frames above one that unwinds.
            && self.thread().frames.iter().all(|frame| frame.unwinding == Unwinding::No)
    }

    pub(super) fn leave(&mut self, results: &[Value]) {
        self.pop();
        if !self.thread().frames.is_empty() {
            self.resume(results);
        }
    }

    /// Goes on after a call. A deferred call comes back to look for the next.
    fn resume(&mut self, results: &[Value]) {
        if !matches!(self.machine.program.at(self.frame().pc).op, Op::Unwind) {
            self.finish(results);
        }
    }

    /// Rests, unless this move is for the instruction at hand.
    pub(super) fn turn(&self) -> Flow {
        self.granted.map(drop).ok_or(Rest::Turn)
    }

    /// One of so many `branches`, once the goroutine has rested to have it chosen.
    pub(super) fn choose(&mut self, branches: usize) -> Flow<usize> {
        match self.granted {
            _ if branches == 1 => Ok(0),
            Some(branch @ 1..) => Ok((branch as usize - 1) % branches),
            _ => Err(Rest::Choice(branches as u32)),
        }
    }

    /// The same, where the choice stands for the unknown value `of`. Branch 0 is "true".
    pub(super) fn guess(&mut self, branches: usize, of: Value) -> Flow<usize> {
        self.machine.need(of);
        let branch = self.choose(branches)?;
        let instruction = self.machine.program.at(self.frame().pc);
        let outcome = match instruction.op {
            Op::Unless(_) => ["is true", "is false"][branch],
            Op::Next(_) => ["goes on", "ends"][branch],
            Op::Check(_) => ["succeeds", "panics"][branch],
            _ => "picks an element",
        };
        self.record(StepKind::Choice, |event| event.guess = Some(outcome));
        if !instruction.is_fair() && !self.sifts() {
            self.machine.notes.relies.set(true);
            self.logging(|run, log| run.claim_branch(log, branch));
        }
        self.note_server();
        Ok(branch)
    }

    /// Whether a type's test at hand is whether one variable divides another, in a program that
    /// counts through every integer. As in a sieve, that keeps going each way.
    fn sifts(&mut self) -> bool {
        let (Machine { program, scope, precision, .. }, pc) = (self.machine, self.frame().pc);
        let mut before = program.code[..pc as usize].iter().rev();
        let test = before.find(|it| !matches!(it.op, Op::Not)).zip(before.next());
        test.filter(|_| precision.alone && scope.counts_for_ever).is_some_and(|(test, rest)| {
            matches!((&test.op, &rest.op), (Op::Equal, Op::Arithmetic(Arithmetic::Remainder, ..)))
                && test.ins[..] == [Operand::Reg(rest.outs[0]), Operand::Const(Value::Int(0))]
                && matches!(rest.ins[..], [Operand::Reg(a), Operand::Reg(b)] if a != b)
        })
    }

    /// `None` if the instruction at hand may make `number`, or else what it makes instead.
    pub(super) fn widen(&mut self, number: i64) -> Option<Value> {
        let pc = self.frame().pc;
        if self.machine.precision.widened.contains(&pc) {
            return Some(Value::Widened(pc));
        }
        let mut values = self.machine.notes.values.borrow_mut();
        let seen = values.entry(pc).or_default();
        if seen.len() <= MANY_VALUES {
            seen.insert(number);
        }
        None
    }
}
