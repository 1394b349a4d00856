//! Partial derivatives (Antimirov, 1996) with symbolic signals: the ways in which a term can take
//! a first instant, and the ways in which it can end without one.

use super::guard::{Guard, has};
use super::limit::{self, Limit, Limited};
use super::term::{Action, Node, Step, Store, Term};
use itertools::Itertools;

/// The first instants of interest.
#[derive(Clone, Copy)]
pub(crate) enum First<'a> {
    /// The one with exactly these signals. Every step's guard is then `ALWAYS`.
    Exactly(&'a [u64]),
    /// Those that pass a guard.
    Within(Guard),
    /// Any, with guards on these signals only. That loses no step and adds none, provided that
    /// they include each signal which two parallel branches name.
    Contested(&'a [u64]),
}

/// Some branches of a `||`, part of the way through one instant.
struct Lockstep {
    guard: Guard,
    actions: Vec<Action>,
    targets: Vec<Term>,
    /// Whether any of them took the instant, rather than ending before it.
    moved: bool,
}

/// Each of `firsts` followed by each of `seconds`.
fn product(firsts: &[Vec<Action>], seconds: &[Vec<Action>]) -> Limited<Vec<Vec<Action>>> {
    Limit::STATES.check(firsts.len() * seconds.len())?;
    Ok(firsts.iter().cartesian_product(seconds).map(|(a, b)| [&a[..], b].concat()).collect())
}

impl Store {
    /// What each way of having the empty trace asks of the clocks.
    pub fn endings(&mut self, mut term: Term) -> Limited<Vec<Vec<Action>>> {
        if !self.traits(term).may_end {
            return Ok(Vec::new());
        }
        let mut ways = vec![Vec::new()];
        while self.traits(term).timed {
            self.solver.spend(ways.len())?;
            let (own, rest) = match self.node(term).clone() {
                Node::Sequence(first, rest) => (self.endings(first)?, rest),
                Node::Let(choice, body) => (vec![vec![Action::Choose(choice)]], body),
                Node::Timed(body, clock) => (vec![vec![Action::Stop(clock)]], body),
                Node::Union(parts) => {
                    let own = parts.iter().map(|&part| self.endings(part)).flatten_ok();
                    let mut own: Vec<_> = own.try_collect()?;
                    own.sort_unstable();
                    own.dedup();
                    if own[0].is_empty() {
                        own.truncate(1);
                    }
                    (own, Term::EMP)
                }
                Node::Parallel(parts) => {
                    for &part in parts.iter() {
                        ways = product(&ways, &self.endings(part)?)?;
                    }
                    break;
                }
                _ => break,
            };
            ways = product(&ways, &own)?;
            term = rest;
        }
        Ok(ways)
    }

    /// The steps of `term`. No two have the same actions and target.
    pub fn steps(&mut self, term: Term, first: First<'_>) -> Limited<Vec<Step>> {
        limit::NODES.check(self.size())?;
        let mut steps = match self.node(term).clone() {
            Node::Bot | Node::Emp => Ok(Vec::new()),
            Node::Instant(guard) => {
                self.passing(vec![Step { guard, actions: Vec::new(), target: Term::EMP }], first)
            }
            Node::State(state) => self.passing(self.states[state as usize].clone(), first),
            Node::Star(body) => self.steps_before(body, term, first),
            Node::Sequence(..) => self.sequence_steps(term, first),
            Node::Union(parts) => self.union_steps(&parts, first),
            Node::Parallel(parts) => self.parallel_steps(&parts, first),
            Node::Timed(body, clock) => self.timed_steps(body, clock, first),
            Node::Let(choice, body) => self.let_steps(choice, body, first),
        }?;
        self.merge_guards(&mut steps)?;
        Ok(steps)
    }

    fn merge_guards(&mut self, steps: &mut Vec<Step>) -> Limited<()> {
        self.solver.spend(1 + steps.iter().map(|step| 1 + step.actions.len()).sum::<usize>())?;
        steps.sort_by(|a, b| (a.target, &a.actions).cmp(&(b.target, &b.actions)));
        for step in std::mem::take(steps) {
            match steps.last_mut() {
                Some(last) if last.target == step.target && last.actions == step.actions => {
                    last.guard = self.guards.or(last.guard, step.guard)?;
                }
                _ => steps.push(step),
            }
        }
        Limit::STATES.check(steps.len())
    }

    /// Puts off the choice between steps that differ only in their targets.
    fn merge_targets(&mut self, mut steps: Vec<Step>) -> Vec<Step> {
        steps.sort_by(|a, b| (a.guard, &a.actions).cmp(&(b.guard, &b.actions)));
        let alike = steps.chunk_by(|a, b| a.guard == b.guard && a.actions == b.actions);
        let merged = alike.map(|alike| {
            let targets: Vec<Term> = alike.iter().map(|step| step.target).collect();
            Step { target: self.union(&targets), ..alike[0].clone() }
        });
        merged.collect()
    }

    fn passing(&mut self, mut steps: Vec<Step>, first: First<'_>) -> Limited<Vec<Step>> {
        for Step { guard, .. } in &mut steps {
            *guard = match first {
                First::Exactly(signals) if self.guards.holds(*guard, signals) => Guard::ALWAYS,
                First::Exactly(_) => Guard::NEVER,
                First::Within(within) => self.guards.and(*guard, within)?,
                First::Contested(signals) => {
                    self.guards.map(*guard, &|signal| has(signals, signal).then_some(signal))?
                }
            };
        }
        steps.retain(|step| step.guard != Guard::NEVER);
        Ok(steps)
    }

    fn steps_before(&mut self, head: Term, rest: Term, first: First<'_>) -> Limited<Vec<Step>> {
        let mut steps = self.steps(head, first)?;
        for step in &mut steps {
            step.target = self.sequence(step.target, rest);
        }
        Ok(steps)
    }

    fn sequence_steps(&mut self, mut term: Term, first: First<'_>) -> Limited<Vec<Step>> {
        let (mut steps, mut skips) = (Vec::new(), vec![Vec::new()]);
        while term != Term::EMP && !skips.is_empty() {
            let (head, rest) = match *self.node(term) {
                Node::Sequence(head, rest) => (head, rest),
                _ => (term, Term::EMP),
            };
            for step in self.steps_before(head, rest, first)? {
                let after = |skip: &Vec<Action>| [&skip[..], &step.actions].concat();
                steps.extend(skips.iter().map(|skip| Step { actions: after(skip), ..step }));
                Limit::STATES.check(steps.len())?;
            }
            skips = product(&skips, &self.endings(head)?)?;
            term = rest;
        }
        Ok(steps)
    }

    fn union_steps(&mut self, parts: &[Term], first: First<'_>) -> Limited<Vec<Step>> {
        parts.iter().map(|&part| self.steps(part, first)).flatten_ok().collect()
    }

    fn let_steps(&mut self, choice: u32, body: Term, first: First<'_>) -> Limited<Vec<Step>> {
        let mut steps = self.steps(body, first)?;
        for step in &mut steps {
            step.actions.insert(0, Action::Choose(choice));
        }
        Ok(steps)
    }

    fn timed_steps(&mut self, body: Term, clock: u32, first: First<'_>) -> Limited<Vec<Step>> {
        let mut steps = self.steps(body, first)?;
        if let First::Contested(_) = first {
            steps = self.merge_targets(steps);
        }
        for step in &mut steps {
            step.actions.insert(0, Action::Elapse(clock));
            if step.target == Term::EMP {
                step.actions.push(Action::Stop(clock));
            } else {
                step.target = self.timed(step.target, clock);
            }
        }
        Ok(steps)
    }

    fn parallel_steps(&mut self, parts: &[Term], first: First<'_>) -> Limited<Vec<Step>> {
        let guard = if let First::Within(guard) = first { guard } else { Guard::ALWAYS };
        let mut so_far =
            vec![Lockstep { guard, actions: Vec::new(), targets: Vec::new(), moved: false }];
        for &part in parts {
            let steps = self.steps(part, first)?;
            so_far = self.join_branch(&so_far, part, steps)?;
        }
        so_far.retain(|all| all.moved);
        let step = |Lockstep { guard, actions, targets, .. }| {
            let target = self.parallel(&targets);
            Step { guard, actions, target }
        };
        Ok(so_far.into_iter().map(step).collect())
    }

    fn join_branch(
        &mut self,
        so_far: &[Lockstep],
        part: Term,
        steps: Vec<Step>,
    ) -> Limited<Vec<Lockstep>> {
        let steps = self.merge_targets(steps);
        // Ending now adds nothing where the branch can take this instant and end freely after it.
        let mut must_end = Guard::ALWAYS;
        for step in &steps {
            let target = self.traits(step.target);
            if step.actions.is_empty() && target.may_end && !target.timed {
                must_end = self.guards.and_not(must_end, step.guard)?;
            }
        }
        let ended = |actions| (Step { guard: must_end, actions, target: Term::EMP }, false);
        let mut options: Vec<(Step, bool)> = self.endings(part)?.into_iter().map(ended).collect();
        options.extend(steps.into_iter().map(|step| (step, true)));
        let mut joined = Vec::new();
        for others in so_far {
            self.solver.spend(options.len() * (1 + others.targets.len() / 16))?;
            for (step, moved) in &options {
                let guard = self.guards.and(others.guard, step.guard)?;
                if guard != Guard::NEVER {
                    joined.push(Lockstep {
                        guard,
                        actions: [&others.actions[..], &step.actions].concat(),
                        targets: [&others.targets[..], &[step.target]].concat(),
                        moved: others.moved || *moved,
                    });
                }
            }
            Limit::STATES.check(joined.len())?;
        }
        Ok(joined)
    }
}
