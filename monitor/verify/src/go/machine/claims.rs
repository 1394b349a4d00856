//! How a run fills its log.

use super::log::{Event, Log};
use super::run::Run;
use crate::go::code::{Check, Op, Target};
use crate::go::value::{Arithmetic, NO_OBJECT, Tag, TermId, Unread, Value};
use crate::go::witness::{OPAQUE, Term};
use crate::migo::StepKind;
use crate::threads::{Label, UNLABELLED};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

impl<'m> Run<'_, 'm> {
    /// Logs an event of the current goroutine, and returns its number.
    pub(super) fn record(&mut self, kind: StepKind, detail: impl FnOnce(&mut Event<'m>)) -> Label {
        let Some(log) = &mut self.log else { return UNLABELLED };
        let thread = &self.state.threads[self.current];
        let site = thread.site(self.machine.program);
        let mut event = Event { kind, thread: thread.label, site, ..Event::default() };
        detail(&mut event);
        log.events.push(event);
        log.events.len() as Label - 1
    }

    /// Runs `work` with the log, if there is one.
    pub(super) fn logging<T>(
        &mut self,
        work: impl FnOnce(&mut Self, &mut Log<'m>) -> T,
    ) -> Option<T> {
        let log = self.log.take()?;
        let result = work(self, log);
        self.log = Some(log);
        Some(result)
    }

    fn term(&mut self, log: &mut Log<'m>, value: Value) -> TermId {
        let known = match value {
            Value::Nil | Value::Text(0) => Value::Int(0),
            Value::Bool(truth) => Value::Int(truth.into()),
            Value::Int(_) | Value::Text(_) => value,
            Value::Boxed(object, _) => return self.term(log, self.state.contents(object)[0]),
            // Objects are numbered anew in each state, but keep their labels.
            Value::Pointer(object, offset, _) => {
                let label = &mut self.state.objects[object as usize].label;
                *label = (log.terms.all.len() as Label).min(*label);
                Value::Pointer(*label, offset, 0)
            }
            _ if log.overwritten.contains(&value.tag().0) => return OPAQUE,
            _ => return value.tag().0,
        };
        log.terms.add(Term::Known(known))
    }

    /// The instruction at hand, its first operand, and the terms of its first three.
    fn operands(&mut self, log: &mut Log<'m>) -> (&'m Op, Value, [TermId; 3]) {
        let (program, thread) = (self.machine.program, &self.state.threads[self.current]);
        let (op, values) = (&thread.instruction(program).op, [0, 1, 2]);
        let values = values.map(|index| thread.operand(program, index));
        (op, values[0], values.map(|value| self.term(log, value)))
    }

    /// The results of the unread call at hand. Calls with one text may ask one question, so they
    /// agree: always if they only compute, and else the first at one place with the first at another.
    pub(super) fn inputs(&mut self, log: &mut Log<'m>, callee: Value) -> Vec<Value> {
        let (program, thread) = (self.machine.program, &self.state.threads[self.current]);
        let span = thread.site(program).span;
        let time = match callee {
            Value::Unread(Unread::Returns) => 0,
            Value::Unread(Unread::Draws) => log.terms.all.len(),
            _ => *log.calls.entry(span).and_modify(|count| *count += 1).or_default(),
        };
        let call = log.terms.add(Term::Input(&log.text[span.range()], time));
        let results = (0..thread.instruction(program).outs.len() as i64).map(|index| {
            let index = log.terms.int(index);
            Value::Unknown(Tag(log.terms.add(Term::Part(call, index))))
        });
        results.collect()
    }

    /// The term of the cell at `pointer`, if unread code has been given that cell.
    fn escaped(&mut self, log: &mut Log<'m>, pointer: Value) -> Option<TermId> {
        let Value::Pointer(object, offset, _) = pointer else { return None };
        let Value::Escaped(call, _) = self.state.sync_cell(pointer) else { return None };
        matches!(self.machine.program.at(call).op, Op::Call | Op::Method { .. }).then(|| {
            let variable = log.terms.add(Term::Input("&", self.state.object(object).origin as _));
            let offset = log.terms.int(offset.into());
            log.terms.add(Term::Part(variable, offset))
        })
    }

    /// Tags the unknown `results` of the instruction at hand with their terms.
    pub(super) fn follow(&mut self, log: &mut Log<'m>, results: &mut [Value]) {
        let (op, first, [a, b, c]) = self.operands(log);
        let cell = self.escaped(log, first);
        if let Op::Store | Op::Insert | Op::Delete | Op::Copy = op {
            log.overwritten.extend(cell.into_iter().chain(first.is_unknown().then_some(a)));
        }
        let sampled = std::mem::take(&mut log.sampled);
        for (index, result) in results.iter_mut().enumerate() {
            let (own, terms) = (result.tag().0, &mut log.terms);
            let [zero, one, which] = [0, 1, index as i64].map(|number| terms.int(number));
            let term = match *op {
                _ if !result.is_unknown() && !sampled => continue,
                Op::Equal => Term::Equal(a, b),
                Op::Less => Term::Less(a, b),
                Op::Not => Term::Arithmetic(Arithmetic::Subtract, one, a),
                Op::Arithmetic(op, ..) => Term::Arithmetic(op, a, b),
                Op::Narrow(..) | Op::Assume(_) => terms.all[a],
                Op::Bound => terms.all[[a, b][index]],
                Op::Processors => {
                    Term::Arithmetic(Arithmetic::Max, one, terms.add(Term::Input("NumCPU", 0)))
                }
                Op::Move | Op::Call | Op::Select(_) | Op::Recover { .. } => terms.all[own],
                _ if !first.is_unknown() => terms.all[cell.unwrap_or(own)],
                Op::Len | Op::Entries => Term::Len(a),
                Op::Reslice if c == OPAQUE => Term::Arithmetic(Arithmetic::Subtract, a, b),
                Op::Reslice => Term::Arithmetic(Arithmetic::Subtract, c, b),
                Op::Next(_) if index == 0 => Term::Arithmetic(Arithmetic::Subtract, b, one),
                Op::Next(_) | Op::Lookup(_) => Term::Part(terms.add(Term::Part(a, b)), which),
                Op::Element { .. } | Op::Leak => Term::Part(a, b),
                Op::Load(_) => Term::Part(a, zero),
                Op::Offset(offset, _) | Op::Extract(offset, _) => {
                    Term::Part(a, terms.int(offset.into()))
                }
                Op::Method { ref name, .. } => {
                    Term::Part(a, terms.int(FxBuildHasher.hash_one(name) as i64))
                }
                Op::Assert(ref target, _) => {
                    // Interfaces with as many methods count as one, which only hides some values.
                    let ty = terms.add(Term::Known(match target {
                        Target::Exactly(ty) => Value::Boxed(NO_OBJECT, *ty),
                        Target::Having { methods, .. } => Value::Boxed(methods.len() as _, 0),
                    }));
                    if index == 0 { Term::Part(a, ty) } else { Term::Equal(a, ty) }
                }
                _ => Term::Opaque,
            };
            let term = terms.add(term);
            if result.is_unknown() {
                *result = result.tagged(Tag(term));
            } else {
                let sample = self.term(log, *result);
                log.claim(term, sample);
            }
        }
    }

    /// Claims what the instruction at hand needs to take `branch`. A map's keys are left to `claim_key`.
    pub(super) fn claim_branch(&mut self, log: &mut Log<'m>, branch: usize) {
        let ((op, _, [a, b, _]), terms) = (self.operands(log), &mut log.terms);
        let (zero, first) = (terms.int(0), i64::from(branch == 0));
        let (term, value) = match op {
            Op::Unless(_) | Op::Check(Check::True) => (terms.all[a], first),
            Op::Check(Check::NonZero) => (Term::Equal(a, zero), 1 - first),
            Op::Check(Check::InRange) => (Term::Less(b, terms.add(Term::Len(a))), first),
            Op::Next(_) => (Term::Less(zero, b), first),
            Op::Element { .. } => (terms.all[b], branch as i64),
            _ => return,
        };
        let (term, value) = (terms.add(term), terms.int(value));
        log.claim(term, value);
    }

    /// Claims that two keys are the same, or that they are not.
    pub(super) fn claim_key(&mut self, log: &mut Log<'m>, keys: [Value; 2], same: bool) {
        let [a, b] = keys.map(|key| self.term(log, key));
        let (equal, same) = (log.terms.add(Term::Equal(a, b)), log.terms.int(same.into()));
        log.claim(equal, same);
    }
}
