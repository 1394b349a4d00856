//! Inclusion by term rewriting, after Song and Chin (2021).
//!
//! A goal says: wherever the `facts` hold, every trace of `left` is in some member of `right`.
//! Unfolding a goal by a first instant gives both sides the same [`Var::Duration`]. The left side's
//! clocks are in the facts, as they may have any value; each member keeps its own, as it may pick.
//!
//! A member remembers the durations so far only through [`Var::Past`] variables, one for each of
//! its inequalities, and a smaller value is always easier for it. The facts allow every smaller
//! value too. That adds no counterexample, and it is what lets a later goal match an earlier one.
//!
//! Goals are unfolded breadth first, so a witness has few instants.

use super::derivative::First;
use super::guard::{Guard, Signal};
use super::limit::{Limit, Limited};
use super::linear::{Constraint, Form, Region, Relation, Var};
use super::number::Number;
use super::solver::{Point, Preference, Solver};
use super::term::{Action, Node, Step, Store, Term};
use crate::interner::Interner;
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

#[derive(Clone, Copy)]
pub(super) enum Search<'a> {
    Exact,
    /// Facts that keep growing lose the constraints that move. Trusted for a proof.
    Widening,
    /// The left side's guards keep only these signals. Trusted for a proof.
    Hiding(&'a [u64]),
    /// Only these instants are tried. Trusted for a counterexample.
    Probing(&'a [Guard]),
}

/// One way in which the right side may go on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Member {
    pub term: Term,
    pub bounds: Region,
}

/// A member, but for the values of its `Past` variables.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub shape: u32,
    /// Its variables are numbered from here.
    pub first: u32,
    pub count: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Goal {
    pub left: Term,
    pub facts: Region,
    pub right: Vec<Member>,
    /// One for each member, sorted by shape.
    pub slots: Vec<Slot>,
    pub from: Option<Origin>,
    pub rule: Rule,
    /// How many goals, each implying the one before, lead up to this one.
    pub growth: usize,
}

/// How a goal came from its parent.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub parent: usize,
    pub guard: Guard,
    pub actions: Vec<Action>,
    /// Over the parent's `Past`, the duration, the new left clocks, and the new `Past` as `Twin`.
    pub relation: Region,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    Unfold,
    /// A member is the left side itself, or `{}*`.
    Immediate,
    /// The goal follows from an earlier one.
    Reoccur(usize),
}

/// A trace of the left side that the right side lacks.
#[derive(Clone, Debug, Default)]
pub(crate) struct Counterexample {
    pub instants: Vec<(Vec<Signal>, Number)>,
    pub parameters: Point,
}

/// What fixes a member, but for its `Past`: its term, and its constraints with `Past(0)` for each.
pub(super) type Shape = (Term, Vec<Constraint>);

pub(super) struct Prover<'s> {
    pub search: Search<'s>,
    pub store: &'s mut Store,
    pub goals: Vec<Goal>,
    pub shapes: Interner<Shape>,
    /// For each left term, the unfolded goals that no later one has made redundant.
    pub hypotheses: FxHashMap<Term, Vec<usize>>,
}

impl<'s> Prover<'s> {
    pub fn new(store: &'s mut Store, search: Search<'s>) -> Prover<'s> {
        let (goals, shapes, hypotheses) = Default::default();
        Prover { search, store, goals, shapes, hypotheses }
    }

    /// A counterexample to `left ⊑ right`, with the parameters in any one of `assumptions`.
    pub fn refute(
        &mut self,
        assumptions: &[Region],
        left: Term,
        right: Term,
    ) -> Limited<Option<Counterexample>> {
        for facts in assumptions {
            let right = vec![Member { term: right, bounds: Region::default() }];
            self.add_goal(left, facts.clone(), right, None)?;
        }
        // Each goal's endings are tried as soon as it is made, before its siblings are unfolded.
        let (mut unfolded, mut ended) = (0, 0);
        while unfolded < self.goals.len() {
            while ended < self.goals.len() {
                if let Some(counterexample) = self.try_ending(ended)? {
                    return Ok(Some(counterexample));
                }
                ended += 1;
            }
            if self.goals[unfolded].rule == Rule::Unfold {
                for step in self.left_steps(self.goals[unfolded].left)? {
                    self.unfold(unfolded, &step)?;
                }
            }
            unfolded += 1;
        }
        Ok(None)
    }

    fn left_steps(&mut self, left: Term) -> Limited<Vec<Step>> {
        let mut steps = |first| self.store.steps(left, first);
        match self.search {
            Search::Exact | Search::Widening => steps(First::Within(Guard::ALWAYS)),
            Search::Hiding(visible) => steps(First::Contested(visible)),
            Search::Probing(probes) => {
                probes.iter().map(|&probe| steps(First::Within(probe))).flatten_ok().collect()
            }
        }
    }

    /// Looks for values at which the left side of a goal can end and no member can.
    fn try_ending(&mut self, index: usize) -> Limited<Option<Counterexample>> {
        let (goal, store, no_time) = (&self.goals[index], &mut *self.store, Form::default());
        if goal.rule != Rule::Unfold || !store.traits(goal.left).may_end {
            return Ok(None);
        }
        let mut covered = Vec::new();
        for member in &goal.right {
            for ending in store.endings(member.term)? {
                let ended = store.after(member.bounds.clone(), &ending, &no_time)?;
                covered.push(store.solver.project(ended, |var| !var.is_clock())?);
            }
        }
        for actions in store.endings(goal.left)? {
            let ended = store.after(goal.facts.clone(), &actions, &no_time)?;
            if let Some(relation) = store.solver.escape(ended, &covered)? {
                if let Search::Widening = self.search {
                    // Widened facts have points that no trace reaches, so there is none to pick.
                    return Ok(Some(Counterexample::default()));
                }
                let origin = Origin { parent: index, guard: Guard::NEVER, actions, relation };
                return self.counterexample(origin).map(Some);
            }
        }
        Ok(None)
    }

    fn unfold(&mut self, parent: usize, step: &Step) -> Limited<()> {
        let (goal, store, duration) = (&self.goals[parent], &mut *self.store, Var::Duration.into());
        let facts = goal.facts.clone().with(Constraint::not_negative(Var::Duration));
        let facts = store.after(facts, &step.actions, &duration)?;
        let facts = store.narrow(facts, step.target, |_| true)?;
        if !store.solver.feasible(facts.clone())? {
            return Ok(());
        }
        let mut offers = IndexMap::<Member, Guard, FxBuildHasher>::default();
        for member in &goal.right {
            for own in store.steps(member.term, First::Within(step.guard))? {
                let bounds = store.after(member.bounds.clone(), &own.actions, &duration)?;
                let bounds = store.narrow(bounds, own.target, |_| true)?;
                let offered =
                    offers.entry(Member { term: own.target, bounds }).or_insert(Guard::NEVER);
                *offered = store.guards.or(*offered, own.guard)?;
            }
            Limit::STATES.check(offers.len())?;
        }
        // An instant that leaves the right side more members is no harder for it. So it is enough
        // to try those that leave it fewest, until every instant has been accounted for.
        let mut open = step.guard;
        while open != Guard::NEVER {
            let (mut guard, mut covered, mut members) = (open, Guard::ALWAYS, Vec::new());
            self.store.solver.spend(offers.len())?;
            for (member, offered) in &offers {
                match self.store.guards.and_not(guard, *offered)? {
                    Guard::NEVER => {
                        covered = self.store.guards.and(covered, *offered)?;
                        members.push(member.clone());
                    }
                    without => guard = without,
                }
            }
            open = self.store.guards.and_not(open, covered)?;
            for (facts, members) in self.split(facts.clone(), members)? {
                let (actions, relation) = (step.actions.clone(), Region::default());
                let origin = Origin { parent, guard, actions, relation };
                self.add_goal(step.target, facts, members, Some(origin))?;
            }
        }
        Ok(())
    }

    /// Whether `member` plainly has every trace of `left`.
    pub(super) fn is_immediate(&self, left: Term, member: &Member) -> bool {
        let anything = |body: Term| *self.store.node(body) == Node::Instant(Guard::ALWAYS);
        member.bounds.is_true()
            && (member.term == left
                || matches!(*self.store.node(member.term), Node::Star(body) if anything(body)))
    }

    fn counterexample(&mut self, ending: Origin) -> Limited<Counterexample> {
        // The search is over, and what it spent should not cost it its answer.
        self.store.solver = Solver::default();
        let whole_nanos = |ms: &Number| ms.in_nanos().floor() == ms.in_nanos();
        for preference in [Preference::Round, Preference::Long, Preference::Short] {
            if let Some(found) = self.trace_back(&ending, preference, whole_nanos)? {
                return Ok(found);
            }
        }
        Ok(self.trace_back(&ending, Preference::Round, |_| true)?.expect("any duration will do"))
    }

    /// Picks values goal by goal, from the ending back to the first goal. It gives up at the first
    /// duration that is not `wanted`.
    fn trace_back(
        &mut self,
        ending: &Origin,
        preference: Preference,
        wanted: fn(&Number) -> bool,
    ) -> Limited<Option<Counterexample>> {
        self.store.solver.refill();
        let (mut found, mut origin) = (Counterexample::default(), Some(ending));
        // The values after the step at hand: the parameters, the clocks, and `Past` as `Twin`.
        let mut point = Point::new();
        while let Some(Origin { parent, guard, actions, relation }) = origin {
            let parent = &self.goals[*parent];
            self.store.solver.sample(relation.clone(), &mut point, preference)?;
            let duration = point.entry(Var::Duration).or_default().clone();
            if *guard != Guard::NEVER {
                if !wanted(&duration) {
                    return Ok(None);
                }
                found.instants.push((self.store.guards.example(*guard), duration.clone()));
            }
            point.retain(|var, _| !matches!(var, Var::Twin(_)));
            let mut earlier = parent.facts.clone();
            for &clock in &self.store.traits(parent.left).live {
                earlier.add(Constraint::new(Var::Twin(clock), Relation::Equal, Var::Clock(clock)));
            }
            let earlier = self.store.after(earlier, actions, &duration.into())?;
            self.store.solver.sample(earlier, &mut point, preference)?;
            let moved = point.into_iter().filter_map(|(var, value)| match var {
                Var::Twin(clock) => Some((Var::Clock(clock), value)),
                Var::Past(index) => Some((Var::Twin(index), value)),
                Var::Param(_) => Some((var, value)),
                _ => None,
            });
            (point, origin) = (moved.collect(), parent.from.as_ref());
        }
        found.instants.reverse();
        point.retain(|var, _| matches!(var, Var::Param(_)));
        Ok(Some(Counterexample { parameters: point, ..found }))
    }
}
