//! Which moves a state has: Go's rules for channels, locks and `WaitGroup`s.
//!
//! An unsafe action, such as a send on a closed channel, changes nothing but its goroutine. The
//! search reports it, and can go on to judge liveness separately.

use super::run::Run;
use super::state::{Rest, State, Thread};
use super::{Gap, Log, Machine};
use crate::go::code::{Cause, Op, Select, Site, Timer};
use crate::go::value::{SMALL, Value};
use crate::migo::{FaultKind, StepKind};
use crate::threads::Expansion;

#[derive(Clone, Copy)]
pub(crate) struct Move {
    pub thread: usize,
    pub action: Action,
}

#[derive(Clone, Copy)]
pub(crate) enum Action {
    /// Runs on. A choice has its branches from 1.
    Run(u32),
    Case(usize),
    /// A case that sends, and the goroutine and the case that receive.
    Meet(usize, usize, usize),
    Default,
    /// Makes the deferred calls that a fatal panic has left.
    Unwind,
    /// Ends the run, and goes on as if it had not.
    PassExit,
}

pub(super) type Offers = Expansion<Move>;

/// A `WaitGroup`'s count after `delta`, unless that is below zero.
pub(super) fn count_after(count: u32, delta: Value) -> Option<u32> {
    let Value::Int(delta) = delta else { return None };
    u32::try_from(i64::from(count).saturating_add(delta).min(u32::MAX.into())).ok()
}

impl<'m> Machine<'m> {
    /// Every move, but only for the first of goroutines that are interchangeable.
    pub(super) fn offers(&self, state: &State) -> Offers {
        let count = state.threads.len();
        // A goroutine is blind if it may have moves that are not known.
        let (mut moves, mut blind) = (Vec::new(), vec![false; count]);
        let (mut senders, mut receivers) = (Vec::new(), Vec::new());
        let repeats: Vec<bool> = (0..count).map(|thread| state.repeats(thread)).collect();
        for (index, thread) in state.threads.iter().enumerate() {
            let mut offer =
                |action| moves.extend((!repeats[index]).then_some(Move { thread: index, action }));
            if let Some(gap) = self.gap(state, thread) {
                self.notes.gaps.borrow_mut().extend((!state.is_over).then_some(gap));
                blind[index] = true;
            }
            match thread.rest {
                Rest::Ready => offer(Action::Run(0)),
                Rest::Choice(branches) => {
                    (1..=branches).for_each(|branch| offer(Action::Run(branch)))
                }
                Rest::Panic if self.defers(thread) => {
                    offer(Action::Unwind);
                    offer(Action::PassExit);
                }
                Rest::Exit | Rest::Panic => offer(Action::PassExit),
                Rest::Halt(_) | Rest::Hung => {}
                Rest::Turn => {
                    let Op::Select(select) = &thread.instruction(self.program).op else {
                        if !blind[index] && !self.waits(state, thread) {
                            offer(Action::Run(0));
                        }
                        continue;
                    };
                    let mut ready = blind[index];
                    for (case, rule) in select.cases.iter().enumerate() {
                        let known = state.channel(thread.operand(self.program, 2 * case));
                        let Some((id, channel)) =
                            known.filter(|(_, channel)| channel.escaped.is_none())
                        else {
                            continue;
                        };
                        let (held, room) = (state.object(id).len, channel.capacity.unwrap_or(0));
                        let alone = channel.closed
                            || if rule.zero.is_some() { held > 0 } else { held < room };
                        ready |= alone;
                        if alone || channel.timer.is_some_and(|timer| timer != Timer::Off) {
                            offer(Action::Case(case));
                        } else if channel.capacity == Some(0) {
                            let side =
                                if rule.zero.is_some() { &mut receivers } else { &mut senders };
                            side.push((id, index, case, select.default.is_some()));
                        }
                    }
                    // A partner that stands at its half of a rendezvous may be about to arrive there,
                    // and a timer may be about to fire. So neither rules the default out.
                    if select.default.is_some() && !ready {
                        offer(Action::Default);
                    }
                }
            }
        }
        for &(channel, thread, case, polls) in senders.iter().filter(|sender| !repeats[sender.1]) {
            for &(on, other, its_case, it_polls) in &receivers {
                let first = !repeats[other] || other == thread + 1;
                if on == channel && other != thread && first && !(polls && it_polls) {
                    moves.push(Move { thread, action: Action::Meet(case, other, its_case) });
                }
            }
        }
        let may_idle = state.is_over || state.has_server;
        let threads = state.threads.iter().zip(&blind);
        let mut waiting = Vec::from_iter(threads.map(|(thread, &blind)| {
            !(blind || thread.rest == Rest::Hung || may_idle && self.idles(thread))
        }));
        for step in &moves {
            waiting[step.thread] = false;
            if let Action::Meet(_, other, _) = step.action {
                waiting[other] = false;
            }
        }
        (1..count)
            .filter(|&thread| repeats[thread])
            .for_each(|thread| waiting[thread] = waiting[thread - 1]);
        Offers { ample: moves.len(), moves, waiting, open: blind.contains(&true) }
    }

    fn waits(&self, state: &State, thread: &Thread) -> bool {
        let Value::Sync { word, .. } = state.sync_cell(thread.operand(self.program, 0)) else {
            return self.ends_test(thread) && self.left_by_test(state).next().is_some();
        };
        match thread.instruction(self.program).op {
            Op::Lock(op) => op.waits(word),
            Op::Wait => word > 0 && !thread.flags.woken,
            _ => false,
        }
    }

    pub(super) fn waits_on_group(&self, thread: &Thread, group: Value) -> bool {
        matches!(thread.pending(self.program), Some(Op::Wait))
            && thread.operand(self.program, 0) == group
    }

    /// Why not all of the moves of `thread` are known, if that is so.
    pub fn gap(&self, state: &State, thread: &Thread) -> Option<Gap> {
        let gap = |site, cause, origin| Some(Gap { site, cause, origin });
        let unknown = |site, value| match value {
            Value::Escaped(call, _) => gap(site, Cause::Escaped, Some(call)),
            Value::Widened(pc) => gap(site, Cause::Unseen, Some(pc)),
            _ => gap(site, Cause::Unseen, None),
        };
        let channel = |site, value| match state.channel(value) {
            Some((_, channel)) if channel.escaped.is_some() => {
                gap(site, Cause::Escaped, channel.escaped)
            }
            Some((id, channel)) if channel.capacity.is_none() => {
                gap(site, Cause::Capacity, Some(state.object(id).origin))
            }
            None if value != Value::Nil => unknown(site, value),
            _ => None,
        };
        let operand = |index| thread.operand(self.program, index);
        let op = match thread.rest {
            Rest::Halt(cause) => return gap(thread.site(self.program), cause, None),
            Rest::Turn => &thread.instruction(self.program).op,
            _ => return None,
        };
        let site = thread.site(self.program);
        match op {
            Op::Select(select) => (0..select.cases.len())
                .find_map(|case| channel(self.case_site(thread, select, case), operand(2 * case))),
            Op::Close | Op::Fire => channel(site, operand(0)),
            Op::Lock(_) | Op::TryLock(_) | Op::Add | Op::Wait => {
                match (state.sync_cell(operand(0)), operand(1)) {
                    (Value::Sync { .. }, delta)
                        if matches!(op, Op::Add) && !matches!(delta, Value::Int(..=SMALL)) =>
                    {
                        self.need(delta);
                        gap(site, Cause::Delta, None)
                    }
                    (Value::Sync { .. }, _) => None,
                    (other, _) => unknown(site, other),
                }
            }
            _ => None,
        }
    }

    pub fn case_site(&self, thread: &Thread, select: &Select, case: usize) -> Site {
        if thread.in_library(self.program) {
            thread.site(self.program)
        } else {
            select.cases[case].site
        }
    }

    /// An unsafe action that is on offer: what it is, whose, where, and on what.
    pub fn unsafe_action(&self, state: &State) -> Option<(FaultKind, usize, Site, Value)> {
        let mut at_turn =
            state.threads.iter().enumerate().filter(|(_, thread)| thread.rest == Rest::Turn);
        at_turn.find_map(|(index, thread)| {
            let operand = |index| thread.operand(self.program, index);
            let closed = |value| state.channel(value).is_some_and(|(_, channel)| channel.closed);
            let kind = match (&thread.instruction(self.program).op, state.sync_cell(operand(0))) {
                (Op::Select(select), _) => {
                    let sends = |&case: &usize| {
                        select.cases[case].zero.is_none() && closed(operand(2 * case))
                    };
                    let case = (0..select.cases.len()).find(sends)?;
                    let site = self.case_site(thread, select, case);
                    return Some((FaultKind::SendOnClosed, index, site, operand(2 * case)));
                }
                (Op::Close, Value::Nil) => FaultKind::CloseOfNil,
                (Op::Close, channel) if closed(channel) => FaultKind::DoubleClose,
                (Op::Lock(op), Value::Sync { word, .. }) if op.is_unsafe(word) => {
                    FaultKind::UnlockOfFree
                }
                (Op::Add, Value::Sync { word, .. })
                    if !operand(1).is_unknown() && count_after(word, operand(1)).is_none() =>
                {
                    FaultKind::NegativeWaitGroup
                }
                (Op::Add, Value::Sync { word: 0, .. })
                    if matches!(operand(1), Value::Int(1..))
                        && state.threads.iter().any(|other| {
                            other.flags.woken && self.waits_on_group(other, operand(0))
                        }) =>
                {
                    FaultKind::ReusedWaitGroup
                }
                _ => return None,
            };
            Some((kind, index, thread.site(self.program), operand(0)))
        })
    }

    /// The reduced state after `step`.
    pub fn apply(&self, state: &State, step: Move, log: Option<&mut Log<'m>>) -> State {
        let mut next = state.clone();
        let mut run = Run::new(*self, &mut next, log);
        let Move { thread, action } = step;
        run.current = thread;
        let (mut granted, mut partner) = (None, None);
        match action {
            // A goroutine that only paused has not yet offered its next instruction.
            Action::Run(_) if state.threads[thread].rest == Rest::Ready => {}
            Action::Run(branch) => granted = Some(branch),
            Action::Unwind => {
                run.thread().flags.dying = true;
                run.raise();
            }
            Action::PassExit => {
                run.state.is_over = true;
                run.finish(&[]);
            }
            Action::Default => run.take_default(),
            Action::Case(case) => run.communicate(case),
            Action::Meet(case, other, its_case) => {
                let message = run.message(case);
                run.take_case(case, Some(other), [Value::Nil; 2]);
                (run.current, partner) = (other, Some(other));
                run.take_case(its_case, Some(thread), [message, Value::Bool(true)]);
            }
        }
        run.settle([thread].into_iter().chain(partner), granted);
        next
    }
}

impl<'m> Run<'_, 'm> {
    fn select(&self) -> &'m Select {
        match &self.state.threads[self.current].instruction(self.machine.program).op {
            Op::Select(select) => select,
            _ => unreachable!("only a `select` offers cases"),
        }
    }

    fn message(&mut self, case: usize) -> Value {
        let message = self.state.threads[self.current].operand(self.machine.program, 2 * case + 1);
        self.state.share([message]);
        let Value::Int(number) = message else { return message };
        self.widen(number).unwrap_or(message)
    }

    /// Takes a case that needs no partner.
    pub fn communicate(&mut self, case: usize) {
        let subject = self.state.threads[self.current].operand(self.machine.program, 2 * case);
        let (id, channel) = self.state.channel(subject).expect("the case was on offer");
        let mut held = self.state.contents(id).to_vec();
        let results = match &self.select().cases[case].zero {
            None => {
                held.extend((!channel.closed).then(|| self.message(case)));
                [Value::Nil; 2]
            }
            Some(_) if !held.is_empty() => [held.remove(0), Value::Bool(true)],
            Some(zero) if channel.closed => [self.gather(zero), Value::Bool(false)],
            Some(_) => {
                if channel.timer == Some(Timer::Once) {
                    self.change_channel(subject, |channel| channel.timer = Some(Timer::Off));
                }
                [Value::UNKNOWN, Value::Bool(true)]
            }
        };
        self.state.replace(id, &held);
        self.take_case(case, None, results);
    }

    pub fn take_case(&mut self, case: usize, partner: Option<usize>, results: [Value; 2]) {
        let (select, thread) = (self.select(), &self.state.threads[self.current]);
        let site = self.machine.case_site(thread, select, case);
        let subject = self.state.channel(thread.operand(self.machine.program, 2 * case));
        let mut channel = subject.map(|(id, _)| self.state.object(id).label);
        let mut kind =
            if select.cases[case].zero.is_some() { StepKind::Recv } else { StepKind::Send };
        if thread.in_library(self.machine.program) {
            (kind, channel) = (StepKind::Sync, None);
        }
        let partner = partner.map(|other| self.state.threads[other].label);
        self.record(kind, |event| {
            (event.site, event.channel, event.partner) = (site, channel, partner)
        });
        self.set(&results);
        self.jump(select.cases[case].next);
    }

    pub fn take_default(&mut self) {
        let (next, site) = self.select().default.expect("the default was on offer");
        self.record(StepKind::Choice, |event| event.site = site);
        self.jump(next);
    }
}
