//! What each instruction does.
//!
//! Invariant: an instruction that rests has changed nothing that it cannot do again. An operand of
//! the wrong kind, which only an unseen type can bring about, counts as unknown.

use super::run::{Flow, Run, Values};
use super::state::{Channel, Frame, ObjectKind, Rest, Room, Thread, Unwinding};
use crate::go::code::{Cause, Op, Timer};
use crate::go::value::{SMALL, Value};
use crate::migo::StepKind;
use crate::threads::{LockOp, UNLABELLED};

impl<'m> Run<'_, 'm> {
    pub(super) fn execute(&mut self) -> Flow {
        let (program, frame) = (self.machine.program, *self.frame());
        let instruction = program.at(frame.pc);
        if program.needs(frame.function).is_idle(frame.pc) {
            self.frame().pc += 1;
            return Ok(());
        }
        let thread = self.thread();
        let ins: Values = instruction.ins.iter().map(|&operand| thread.read(operand)).collect();
        let [a, b, c] = [0, 1, 2].map(|index| ins.get(index).copied().unwrap_or(Value::UNKNOWN));
        let result = match &instruction.op {
            Op::Move => a,
            Op::Pack(widths) => {
                let parts = ins.iter().zip(widths).flat_map(|(&it, &width)| self.spread(it, width));
                self.gather(&parts.collect::<Values>())
            }
            Op::Zero(cells) => self.gather(cells),
            &Op::Extract(offset, width) => self.extract(a, offset, width),
            &Op::New(width) => {
                let cells = self.spread(a, width);
                let id = self.state.allocate(ObjectKind::Variable, frame.pc, &cells);
                Value::Pointer(id, 0, width)
            }
            Op::Global(global) => self.global(*global),
            &Op::Offset(offset, width) => self.offset(a, offset, width)?,
            &Op::Load(width) => self.load(a, width)?,
            Op::Store => self.store(a, b).map(|()| a)?,
            &Op::List(width) => {
                let cells: Values = ins.iter().flat_map(|&it| self.spread(it, width)).collect();
                self.slice(&cells, width, Room::Exact)
            }
            &Op::View(len, width) => self.view(a, len, width)?,
            Op::MakeSlice { zero, data } => self.make_slice(a, b, zero, *data)?,
            &Op::Element { data } => self.element(a, b, data)?,
            Op::Reslice => self.reslice(a, &ins[1..])?,
            &Op::Append { data } => self.append(a, b, data)?,
            Op::Copy => self.copy(a, b)?,
            Op::Len => self.length(a)?,
            Op::Cap => self.capacity(a),
            &Op::MakeMap { data } => {
                let kind = ObjectKind::Map { data, lost: false };
                Value::Map(self.state.allocate(kind, frame.pc, &[]))
            }
            Op::Insert => self.insert(a, b, c).map(|()| a)?,
            Op::Delete => self.delete(a, ins.get(1).copied()).map(|()| a)?,
            Op::Entries => self.entries(a)?,
            &Op::Arithmetic(op, low, high) => match (a, b) {
                (Value::Int(a), Value::Int(b)) => {
                    let small =
                        op.apply(a, b).filter(|n| (low.max(-SMALL)..=high.min(SMALL)).contains(n));
                    small.map_or(Value::Widened(frame.pc), |n| {
                        self.widen(n).unwrap_or(Value::Int(n))
                    })
                }
                _ => a.blur_with(b),
            },
            &Op::Narrow(low, high) => match a {
                Value::Int(n) if (low..=high).contains(&n) => a,
                Value::Int(_) => Value::Widened(frame.pc),
                _ => a.blur(),
            },
            Op::Equal => self.equal(a, b, 0),
            Op::Less => self.less(a, b),
            Op::Not => match a {
                Value::Bool(truth) => Value::Bool(!truth),
                _ => a.blur(),
            },
            &Op::Assume(known) if a.is_unknown() => known,
            &Op::AssumeAt(known) => self.assume(a, known),
            Op::Endless if self.machine.precision.alone => Value::UNKNOWN,
            Op::Assume(_) | Op::Endless => a,
            Op::Known => {
                self.machine.need(if let Value::Widened(_) = a { a } else { Value::Nil });
                Value::Bool(!a.is_unknown())
            }
            Op::Either => Value::Bool(self.choose(2)? == 0),
            &Op::Finite(ends) => {
                let counts = ends && self.machine.precision.adverse && a.is_unknown();
                Value::Bool(!counts || self.choose(2)? == 0)
            }
            Op::Leak => self.escape(&[a]).map(|()| Value::UNKNOWN)?,
            Op::Processors => self.processors(),
            &Op::Box(ty) => Value::Boxed(self.state.allocate(ObjectKind::Fixed, 0, &[a]), ty),
            &Op::Check(check) => self.check(check, a, b).map(|()| a)?,
            &Op::Bind(function) => {
                Value::Func(self.state.allocate(ObjectKind::Fixed, 0, &ins), function)
            }
            Op::Method { strict: true, .. } if a == Value::Nil => return Err(Rest::Panic),
            Op::Method { name, waits, .. } => match self.method(a, name) {
                Some(method) => method,
                None if *waits => return Err(Rest::Halt(Cause::Unseen)),
                None => self.escape(&[a]).map(|()| Value::UNKNOWN)?,
            },
            Op::Call => return self.call(a, &ins[1..]),
            Op::Show => match self.printer(a)? {
                Some(method) => return self.call(method, &[]),
                None => a,
            },
            Op::Go(name) => self.spawn(a, name),
            &Op::Recover { goexit } => {
                self.recover(if goexit { Unwinding::Goexit } else { Unwinding::Panic })
            }
            Op::MakeChannel(name) => {
                self.machine.need(a);
                let capacity = if let Value::Int(n) = a { n.try_into().ok() } else { None };
                let channel = Channel { capacity, closed: false, timer: None, escaped: None };
                let id = self.state.allocate(ObjectKind::Channel(channel), frame.pc, &[]);
                if !name.is_empty() && !program.function(frame.function).library {
                    self.state.objects[id as usize].label =
                        self.record(StepKind::Let, |event| event.name = name);
                }
                Value::Channel(id)
            }
            op => return self.control(op, &ins, a, b),
        };
        self.finish(&[result]);
        Ok(())
    }

    /// The instructions that have several results, change the flow of control, or synchronise.
    fn control(&mut self, op: &Op, ins: &[Value], a: Value, b: Value) -> Flow {
        match *op {
            Op::Lookup(ref zero) => self.lookup(a, b, zero).map(|results| self.finish(&results))?,
            Op::Next(end) => match self.next_entry(a, b)? {
                Some(results) => self.finish(&results),
                None => self.jump(end),
            },
            Op::Bound => {
                let results = self.bound(a, b);
                self.finish(&results);
            }
            Op::Assert(ref target, ref zero) => {
                let found = self.assert(a, target);
                let results = found.unwrap_or_else(|| [self.gather(zero), Value::Bool(false)]);
                self.finish(&results);
            }
            Op::Detach => self.detach(),
            Op::Unwind => match (a, self.frame().unwinding) {
                (Value::Tuple(list), _) => {
                    let [call, rest] = [0, 1].map(|index| self.state.contents(list)[index]);
                    self.set(&[rest]);
                    self.call(call, &[])?;
                }
                (_, Unwinding::No) => self.finish(&[a]),
                (_, cause) => {
                    self.pop();
                    self.unwind(cause, b);
                }
            },
            Op::Return => self.leave(ins),
            Op::Panic => return Err(Rest::Panic),
            Op::Goexit => self.unwind(Unwinding::Goexit, Value::Nil),
            Op::Exit => self.exit()?,
            Op::BeginTest => {
                self.machine.notes.test_begins.update(|before| before || !self.state.is_over);
                self.thread().flags.in_test = true;
                self.finish(&[]);
            }
            Op::EndTest if self.machine.left_by_test(self.state).next().is_some() => {
                return Err(Rest::Turn);
            }
            Op::EndTest => self.finish(&[]),
            Op::Halt(cause) => return Err(Rest::Halt(cause)),
            Op::Jump(to) => self.jump(to),
            Op::Unless(to) => {
                let holds = if let Value::Bool(truth) = a { truth } else { self.guess(2, a)? == 0 };
                if holds { self.finish(&[]) } else { self.jump(to) }
            }
            Op::Arm(timer) => {
                let before = self.change_channel(a, |channel| channel.timer = Some(timer));
                let running =
                    before.map(|channel| channel.timer.is_some_and(|timer| timer != Timer::Off));
                self.finish(&[running.map_or(Value::UNKNOWN, Value::Bool)]);
            }
            Op::Fire if self.granted.is_some() || !self.machine.precision.alone => {
                self.change_channel(a, |channel| channel.closed = true);
                self.finish(&[]);
            }
            _ => {
                self.turn()?;
                if let Value::Pointer(object, ..) = a {
                    self.use_array(object, !matches!(op, Op::Step))?;
                }
                self.synchronise(op, a, b);
            }
        }
        Ok(())
    }

    /// Does what the move was chosen for, so it is known not to wait.
    fn synchronise(&mut self, op: &Op, a: Value, b: Value) {
        let word = if let Value::Sync { word, .. } = self.state.sync_cell(a) { word } else { 0 };
        let (mut kind, mut after, mut success) = (StepKind::Sync, word, true);
        match *op {
            Op::Close => {
                self.change_channel(a, |channel| channel.closed = true);
                kind = StepKind::Close;
            }
            Op::Lock(op) => {
                (kind, after) = (op.step_kind(), op.apply(word));
                if op == LockOp::Lock && !LockOp::Drain.waits(after) {
                    after = LockOp::Drain.apply(after);
                    self.frame().pc += 1;
                }
            }
            Op::TryLock(op) => {
                let writes = op == LockOp::Lock;
                success = !(op.waits(word) || writes && LockOp::Drain.waits(word));
                if success {
                    after =
                        if writes { LockOp::Drain.apply(op.apply(word)) } else { op.apply(word) };
                }
            }
            Op::Add => {
                after = super::moves::count_after(word, b).unwrap_or(word);
                for thread in self.state.threads.iter_mut().filter(|_| word > 0 && after == 0) {
                    thread.flags.woken |= self.machine.waits_on_group(thread, a);
                }
            }
            Op::Wait => self.thread().flags.woken = false,
            _ => {}
        }
        self.state.set_word(a, after);
        let channel =
            self.state.channel(a).map_or(UNLABELLED, |(id, _)| self.state.object(id).label);
        self.record(kind, |event| event.channel = (kind != StepKind::Sync).then_some(channel));
        self.finish(&[Value::Bool(success)]);
    }

    /// Returns the channel as it was.
    pub(super) fn change_channel(
        &mut self,
        value: Value,
        change: impl FnOnce(&mut Channel),
    ) -> Option<Channel> {
        let (id, before) = self.state.channel(value)?;
        let mut after = before;
        change(&mut after);
        self.state.objects[id as usize].kind = ObjectKind::Channel(after);
        Some(before)
    }

    fn spawn(&mut self, function: Value, name: &'m str) -> Value {
        let Value::Func(object, id) = function else { return function };
        let label = self.record(StepKind::Spawn, |event| event.name = name);
        self.share_globals_and([function]);
        let in_test = self.thread().flags.in_test;
        self.state.threads.push(Thread::new(label, in_test));
        let parent = std::mem::replace(&mut self.current, self.state.threads.len() - 1);
        self.push(id, &self.captured(object));
        self.current = parent;
        function
    }

    /// To its caller, the subtest has returned. Its first call is the nearest `run` of the model.
    fn detach(&mut self) {
        let program = self.machine.program;
        self.finish(&[]);
        let starts = |frame: &Frame| {
            let function = program.function(frame.function);
            function.runs_tests && function.name == "run" && function.epilogue.is_some()
        };
        let Some(first @ 1..) = self.thread().frames.iter().rposition(starts) else { return };
        let label = self.record(StepKind::Spawn, |event| event.name = "subtest");
        let parent = self.thread();
        let mut subtest = Thread::new(label, parent.flags.in_test);
        let base = parent.frames[first].base;
        let frames = parent.frames.drain(first..);
        subtest.frames = frames.map(|frame| Frame { base: frame.base - base, ..frame }).collect();
        subtest.registers = parent.registers.split_off(base as usize);
        self.share_globals_and(subtest.registers.iter().copied());
        self.state.threads.push(subtest);
        self.finish(&[]);
    }

    fn share_globals_and(&mut self, values: impl IntoIterator<Item = Value>) {
        let globals = (0..self.machine.scope.globals.len() as u32).map(Value::Tuple);
        self.state.share(globals.chain(values));
    }
}
