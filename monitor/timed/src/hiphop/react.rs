//! What a statement can do in one instant: Esterel's behavioural semantics, with symbolic signals.
//!
//! A reaction assumes which signals are present, and says which it emits. The two are made to agree
//! where a signal is declared: by its block for a local one, and by `automaton` for an output.

use super::code::{COPY_BITS, Callee, Code, Site, is_copy};
use crate::effect::derivative::First;
use crate::effect::guard::{Guard, Signal};
use crate::effect::limit::{Limit, Limited};
use crate::effect::term::{Action, Step, Store, Term};
use crate::source::Span;
use itertools::Itertools;
use std::collections::BTreeMap;

/// How a statement leaves an instant. Of parallel branches, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Completion {
    #[default]
    Done,
    Paused,
    Exit(u32),
    /// The run is followed only up to a call whose constraint is in doubt.
    Probed(usize),
}

/// A statement at which a branch has paused.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Pause {
    pub at: usize,
    /// For an `await`, whether its signal has yet to come.
    pub waiting: bool,
    /// For a call, what is left of each `ensures`.
    pub terms: Vec<Term>,
    /// Whether the branch was paused here before this instant too.
    pub still: bool,
}

/// All of a reaction but its signals.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Control {
    pub completion: Completion,
    /// Sorted by statement, and empty unless the completion is `Paused`.
    pub pauses: Vec<Pause>,
    pub actions: Vec<Action>,
    pub entered: Vec<usize>,
    /// A loop began a new round, or a callee that may loop went on.
    pub looped: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Reaction {
    pub guard: Guard,
    /// The condition under which each signal is emitted. Copy 1 of a local signal gathers its
    /// incarnations, for the clauses that name it.
    pub emits: BTreeMap<Signal, Guard>,
    pub control: Control,
}

type Reactions = Limited<Vec<Reaction>>;

impl Reaction {
    fn new(completion: Completion, pauses: Vec<Pause>) -> Reaction {
        let control = Control { completion, pauses, ..Control::default() };
        Reaction { guard: Guard::ALWAYS, emits: BTreeMap::new(), control }
    }

    fn done() -> Reaction {
        Reaction::new(Completion::Done, Vec::new())
    }

    fn paused(at: usize, waiting: bool, still: bool) -> Reaction {
        Reaction::new(Completion::Paused, vec![Pause { at, waiting, terms: Vec::new(), still }])
    }
}

/// Works out one instant of one module.
pub(super) struct Reactor<'a> {
    store: &'a mut Store,
    code: &'a [(Code, Span)],
    sites: &'a [Site],
    /// How many copies of signals are in use.
    copies: u32,
    /// Whether a callee has no step for some signals. It is then on a wrong guess among its
    /// `ensures`, and a missing reaction is no fault of this module.
    pub guessed: bool,
}

impl<'a> Reactor<'a> {
    pub fn new(store: &'a mut Store, code: &'a [(Code, Span)], sites: &'a [Site]) -> Self {
        Reactor { store, code, sites, copies: 0, guessed: false }
    }

    /// The reactions of statement `at`: from `pauses`, or from its start if there are none.
    pub fn react(&mut self, at: usize, pauses: &[Pause]) -> Reactions {
        let starts = pauses.is_empty();
        let reactions = match self.code[at].0 {
            Code::Block { ref locals, ref body } => self.block(locals, body, pauses),
            Code::Present(signal, then, otherwise) if starts => {
                self.present(signal, then, otherwise)
            }
            Code::Present(_, then, _) if pauses[0].at <= then => self.react(then, pauses),
            Code::Present(_, _, otherwise) => self.react(otherwise, pauses),
            Code::Fork(ref branches) => self.fork(branches, pauses),
            Code::Loop(body) => self.repeat(body, pauses),
            Code::Count { choice, clock, body, .. } => self.count(choice, clock, body, pauses),
            Code::Abort(_, body) | Code::Suspend(_, body) if starts => self.react(body, pauses),
            Code::Abort(signal, body) => self.abort(signal, body, pauses),
            Code::Suspend(signal, body) => self.suspend(signal, body, pauses),
            Code::Trap(body) => self.trap(body, pauses),
            Code::Call(ref callee) => self.call(at, callee, pauses),
            _ => self.leaf(at, pauses),
        };
        self.merged(reactions?)
    }

    fn leaf(&mut self, at: usize, pauses: &[Pause]) -> Reactions {
        let mut done = Reaction::done();
        match (&self.code[at].0, pauses.first()) {
            (Code::Emit(signal), _) => done.emits = [(*signal, Guard::ALWAYS)].into(),
            (Code::Exit(depth), _) => done.control.completion = Completion::Exit(*depth),
            (Code::Yield, None) => return Ok(vec![Reaction::paused(at, false, false)]),
            (Code::Await(_), None) => return Ok(vec![Reaction::paused(at, true, false)]),
            (Code::Await(signal), Some(Pause { waiting: true, .. })) => {
                let (came, waits) =
                    (Reaction::paused(at, false, false), Reaction::paused(at, true, true));
                return self.split(*signal, vec![came], vec![waits]);
            }
            (Code::Enter(site), _) => {
                done.control.entered.push(*site);
                if self.sites[*site].doubtful.is_some() {
                    let mut probe = Reaction::new(Completion::Probed(*site), Vec::new());
                    let copy = self.new_copies(1)? + 1;
                    for &signal in &self.sites[*site].outputs {
                        probe.emits.insert(signal, self.store.guards.literal(signal + copy, true));
                    }
                    return Ok(vec![done, probe]);
                }
            }
            _ => {}
        }
        Ok(vec![done])
    }

    /// Reserves the copies from one past the returned number.
    fn new_copies(&mut self, count: u32) -> Limited<u32> {
        const COPIES: Limit = Limit::new(2048, "callees' and local signals in one instant");
        const { assert!(COPIES.most < 1 << COPY_BITS) };
        self.copies += count;
        COPIES.check(self.copies as usize).map(|()| self.copies - count)
    }

    fn split(&mut self, on: Signal, present: Vec<Reaction>, absent: Vec<Reaction>) -> Reactions {
        let mut all = Vec::new();
        for (reactions, is_present) in [(present, true), (absent, false)] {
            let literal = self.store.guards.literal(on, is_present);
            for reaction in reactions {
                let guard = self.store.guards.and(reaction.guard, literal)?;
                all.push(Reaction { guard, ..reaction });
            }
        }
        Ok(all)
    }

    /// Joins reactions that differ only in their signals, so that n tests in a row make one.
    fn merged(&mut self, mut reactions: Vec<Reaction>) -> Reactions {
        self.store.solver.spend(1 + reactions.len())?;
        reactions.retain(|reaction| reaction.guard != Guard::NEVER);
        reactions.sort_by(|a, b| a.control.cmp(&b.control));
        let (guards, mut merged) = (&mut self.store.guards, Vec::<Reaction>::new());
        for new in reactions {
            let Some(old) = merged.last_mut().filter(|old| old.control == new.control) else {
                merged.push(new);
                continue;
            };
            if old.emits != new.emits {
                if guards.and(old.guard, new.guard)? != Guard::NEVER {
                    merged.push(new);
                    continue;
                }
                for &signal in new.emits.keys() {
                    old.emits.entry(signal).or_insert(Guard::NEVER);
                }
                for (signal, when) in &mut old.emits {
                    let other = new.emits.get(signal).copied().unwrap_or(Guard::NEVER);
                    *when = guards.select(new.guard, other, *when)?;
                }
            }
            old.guard = guards.or(old.guard, new.guard)?;
        }
        Ok(merged)
    }

    /// Each of `these` in the same instant as each of `those`.
    fn together(&mut self, these: &[Reaction], those: &[Reaction]) -> Reactions {
        let mut all = Vec::new();
        for (this, that) in these.iter().cartesian_product(those) {
            let size = this.emits.len() + this.control.pauses.len() + this.control.actions.len();
            self.store.solver.spend(2 + size + this.control.entered.len())?;
            let guard = self.store.guards.and(this.guard, that.guard)?;
            if guard == Guard::NEVER {
                continue;
            }
            let Reaction { mut emits, mut control, .. } = this.clone();
            for (&signal, &when) in &that.emits {
                let known = emits.entry(signal).or_insert(Guard::NEVER);
                *known = self.store.guards.or(*known, when)?;
            }
            control.completion = control.completion.max(that.control.completion);
            control.pauses.extend_from_slice(&that.control.pauses);
            if control.completion != Completion::Paused {
                control.pauses.clear();
            }
            control.actions.extend(&that.control.actions);
            control.entered.extend(&that.control.entered);
            control.looped |= that.control.looped;
            all.push(Reaction { guard, emits, control });
            Limit::STATES.check(all.len())?;
        }
        self.merged(all)
    }

    fn block(&mut self, locals: &[Signal], body: &[usize], mut pauses: &[Pause]) -> Reactions {
        let first = pauses.first().map_or(0, |pause| body.partition_point(|&at| at < pause.at));
        let (mut going, mut all) = (vec![Reaction::done()], Vec::new());
        for &statement in &body[first..] {
            let next = self.react(statement, std::mem::take(&mut pauses))?;
            going = self.together(&going, &next)?;
            all.extend(going.extract_if(.., |r| r.control.completion != Completion::Done));
            Limit::STATES.check(all.len())?;
            if going.is_empty() {
                break;
            }
        }
        all.extend(going);
        if !locals.is_empty() {
            self.close(locals, &mut all)?;
        }
        Ok(all)
    }

    /// Makes each local signal present exactly when it is emitted, and moves it to a copy, since
    /// a loop may declare it afresh in this same instant.
    fn close(&mut self, locals: &[Signal], reactions: &mut [Reaction]) -> Limited<()> {
        let copy = self.new_copies(locals.len() as u32)? + 1;
        let rename = |signal| Some(if locals.contains(&signal) { signal + copy } else { signal });
        let guards = &mut self.store.guards;
        for Reaction { guard, emits, .. } in reactions {
            for &signal in locals {
                let emitted = emits.remove(&signal).unwrap_or(Guard::NEVER);
                let (present, absent) =
                    (guards.literal(signal, true), guards.literal(signal, false));
                let agrees = guards.select(emitted, present, absent)?;
                *guard = guards.and(*guard, agrees)?;
                let seen = emits.entry(signal + 1).or_insert(Guard::NEVER);
                *seen = guards.or(*seen, present)?;
            }
            for guard in emits.values_mut().chain([guard]) {
                *guard = guards.map(*guard, &rename)?;
            }
        }
        Ok(())
    }

    fn present(&mut self, signal: Signal, then: usize, otherwise: usize) -> Reactions {
        let (then, otherwise) = (self.react(then, &[])?, self.react(otherwise, &[])?);
        self.split(signal, then, otherwise)
    }

    fn fork(&mut self, branches: &[usize], mut pauses: &[Pause]) -> Reactions {
        let (starts, mut all) = (pauses.is_empty(), vec![Reaction::done()]);
        for &branch in branches {
            let own;
            (own, pauses) = pauses.split_at(pauses.partition_point(|pause| pause.at <= branch));
            if starts || !own.is_empty() {
                let reactions = self.react(branch, own)?;
                all = self.together(&all, &reactions)?;
            }
        }
        Ok(all)
    }

    fn repeat(&mut self, body: usize, pauses: &[Pause]) -> Reactions {
        let mut all = self.react(body, pauses)?;
        let mut ended: Vec<_> =
            all.extract_if(.., |r| r.control.completion == Completion::Done).collect();
        if !ended.is_empty() {
            ended.iter_mut().for_each(|reaction| reaction.control.looped = true);
            let again = self.react(body, &[])?;
            all.extend(self.together(&ended, &again)?);
        }
        Ok(all)
    }

    /// The clock is never stopped: that it has not run out is all that `t < d` says. A loop inside
    /// is cut short in the end, so it does not make a run go on for ever.
    fn count(&mut self, choice: u32, clock: u32, body: usize, pauses: &[Pause]) -> Reactions {
        let mut counts = Reaction::done();
        counts.control.actions.extend(pauses.is_empty().then_some(Action::Choose(choice)));
        counts.control.actions.push(Action::Elapse(clock));
        let mut body = self.react(body, pauses)?;
        body.iter_mut().for_each(|reaction| reaction.control.looped = false);
        self.together(&[counts], &body)
    }

    fn abort(&mut self, signal: Signal, body: usize, pauses: &[Pause]) -> Reactions {
        let spared = self.react(body, pauses)?;
        let mut aborted = spared.clone();
        for Reaction { control, .. } in &mut aborted {
            if control.completion == Completion::Paused {
                (control.completion, control.pauses) = (Completion::Done, Vec::new());
            }
        }
        self.split(signal, aborted, spared)
    }

    fn suspend(&mut self, signal: Signal, body: usize, pauses: &[Pause]) -> Reactions {
        let frozen = pauses.iter().map(|pause| Pause { still: true, ..pause.clone() }).collect();
        let running = self.react(body, pauses)?;
        self.split(signal, vec![Reaction::new(Completion::Paused, frozen)], running)
    }

    fn trap(&mut self, body: usize, pauses: &[Pause]) -> Reactions {
        let mut all = self.react(body, pauses)?;
        for Reaction { control, .. } in &mut all {
            if let Completion::Exit(depth) = control.completion {
                control.completion =
                    depth.checked_sub(1).map_or(Completion::Done, Completion::Exit);
            }
        }
        Ok(all)
    }

    /// The steps of `term`, such that only a difference in their clocks leaves a choice.
    fn determined(&mut self, term: Term) -> Limited<Vec<Step>> {
        let mut classes: Vec<Step> = Vec::new();
        for mut step in self.store.steps(term, First::Within(Guard::ALWAYS))? {
            self.store.solver.spend(classes.len())?;
            for index in 0..classes.len() {
                let class = classes[index].clone();
                let both = self.store.guards.and(class.guard, step.guard)?;
                if class.actions == step.actions && both != Guard::NEVER {
                    classes[index].guard = self.store.guards.and_not(class.guard, both)?;
                    step.guard = self.store.guards.and_not(step.guard, both)?;
                    let target = self.store.union(&[class.target, step.target]);
                    classes.push(Step { guard: both, target, ..class });
                }
            }
            classes.push(step);
            classes.retain(|class| class.guard != Guard::NEVER);
            Limit::STATES.check(classes.len())?;
        }
        Ok(classes)
    }

    /// The callee takes this instant in all of its `ensures`, and then ends in all or in none.
    fn call(&mut self, at: usize, callee: &Callee, pauses: &[Pause]) -> Reactions {
        let offset = self.new_copies(callee.copies)?;
        let rename = |signal| Some(if is_copy(signal) { signal + offset } else { signal });
        let mut first = Reaction::done();
        for &(signal, copy) in &callee.outputs {
            let emitted = self.store.guards.literal(copy + offset, true);
            let known = first.emits.entry(signal).or_insert(Guard::NEVER);
            *known = self.store.guards.or(*known, emitted)?;
        }
        let mut going = vec![first.clone()];
        let mut ended = if callee.ending.may_end { vec![first] } else { Vec::new() };
        for &term in pauses.first().map_or(&callee.ensures, |pause| &pause.terms) {
            let (mut goes, mut ends) = (Vec::new(), Vec::new());
            for Step { guard, actions, target } in self.determined(term)? {
                let mut step =
                    Reaction { guard: self.store.guards.map(guard, &rename)?, ..Reaction::done() };
                for ending in self.store.endings(target)? {
                    step.control.actions = [&actions[..], &ending].concat();
                    ends.push(step.clone());
                }
                if target != Term::EMP {
                    let pauses =
                        vec![Pause { at, waiting: false, terms: vec![target], still: false }];
                    let (completion, looped) = (Completion::Paused, callee.ending.may_loop);
                    step.control =
                        Control { completion, pauses, actions, looped, entered: Vec::new() };
                    goes.push(step);
                }
            }
            (going, ended) = (self.together(&going, &goes)?, self.together(&ended, &ends)?);
        }
        for Reaction { control: Control { pauses, .. }, .. } in &mut going {
            pauses[0].terms = pauses.iter().map(|pause| pause.terms[0]).collect();
            pauses.truncate(1);
        }
        going.extend(ended);
        let guards = &mut self.store.guards;
        let answered = going.iter().try_fold(Guard::NEVER, |all, r| guards.or(all, r.guard))?;
        self.guessed |= guards.map(answered, &|s| (!is_copy(s)).then_some(s))? != Guard::ALWAYS;
        Ok(going)
    }
}
