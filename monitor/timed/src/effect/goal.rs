//! Brings the prover's goals into a normal form, and closes those that an earlier goal implies.
//!
//! Every step here keeps a goal's truth exactly, except closing, which needs only that the earlier
//! goal implies the later one, and widening, which makes a goal harder.

use super::limit::{self, Limit, Limited};
use super::linear::{Constraint, Form, Region, Relation, Var};
use super::number::Number;
use super::prover::{Goal, Member, Origin, Prover, Rule, Search, Shape, Slot};
use super::term::Term;
use itertools::Itertools;

/// How many pairings of members are tried when one goal is matched with another.
const PAIRINGS: usize = 12;

type Case = (Region, Vec<Member>);

/// A member's shape, and what its `Past` variables stand for, in order.
fn shape(member: &Member) -> (Shape, Vec<Form>) {
    let mut parts = Vec::new();
    for mut constraint in member.bounds.constraints().iter().flat_map(Constraint::inequalities) {
        let mut past = None;
        if constraint.form.vars().any(|var| matches!(var, Var::Past(_) | Var::Duration)) {
            let clocks = constraint.form.vars().filter(|var| var.is_clock()).count();
            let terms = constraint.form.terms.split_off(clocks);
            past = Some(Form { terms, constant: std::mem::take(&mut constraint.form.constant) });
            constraint.form.terms.push((Var::Past(0), Number::ONE));
        }
        parts.push((constraint, past));
    }
    parts.sort();
    let (constraints, pasts): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
    ((member.term, constraints), pasts.into_iter().flatten().collect())
}

/// If two members differ in one bound only, the condition under which `this` is within `that`.
fn order(this: &Member, that: &Member) -> Option<Constraint> {
    let ((this_shape, these), (that_shape, those)) = (shape(this), shape(that));
    let mut differing = these.into_iter().zip(those).filter(|(this, that)| this != that);
    match (this_shape == that_shape, differing.next(), differing.next()) {
        (true, Some((this, that)), None) => Some(Constraint::new(that, Relation::AtMost, this)),
        _ => None,
    }
}

impl Prover<'_> {
    /// Splits the facts into cases, in each of which every member that is left can be met, and
    /// none is within another.
    pub(super) fn split(&mut self, facts: Region, members: Vec<Member>) -> Limited<Vec<Case>> {
        if members.iter().all(|member| member.bounds.is_true()) {
            return Ok(vec![(facts, members)]);
        }
        let mut cases = vec![(facts, Vec::new())];
        for member in members {
            let possible = self.store.solver.project(member.bounds.clone(), |v| !v.is_clock())?;
            for (facts, kept) in std::mem::take(&mut cases) {
                self.store.solver.spend(1 + kept.len())?;
                let without = self.store.solver.subtract(&facts, &possible)?;
                let whole = without.is_empty();
                cases.extend(without.into_iter().map(|facts| (facts, kept.clone())));
                let facts = if whole { facts } else { facts.and(&possible) };
                if whole || self.store.solver.feasible(facts.clone())? {
                    let bounds = self.store.solver.simplify(member.bounds.clone(), &facts)?;
                    self.admit((facts, kept), Member { bounds, ..member }, &mut cases)?;
                }
            }
            Limit::STATES.check(cases.len())?;
        }
        Ok(cases)
    }

    /// Adds `new` to a case, unless a member covers it, and drops the members that it covers.
    fn admit(&mut self, case: Case, new: Member, cases: &mut Vec<Case>) -> Limited<()> {
        let (mut facts, mut kept) = case;
        for index in (0..kept.len()).rev() {
            let old = &kept[index];
            if old.term != new.term {
                continue;
            } else if self.store.solver.within(&facts.clone().and(&new.bounds), &old.bounds)? {
                cases.push((facts, kept));
                return Ok(());
            } else if self.store.solver.within(&facts.clone().and(&old.bounds), &new.bounds)? {
                kept.remove(index);
            } else if let Some(covered) = order(&new, old) {
                // Neither covers the other throughout, so both cases are feasible.
                cases.push((facts.clone().with(covered.clone()), kept.clone()));
                facts = covered.negations().into_iter().fold(facts, Region::with);
                kept.remove(index);
            }
        }
        kept.push(new);
        cases.push((facts, kept));
        Ok(())
    }

    /// Names what the members remember of the past, forgets the rest of it, and files the goal.
    pub(super) fn add_goal(
        &mut self,
        left: Term,
        mut relation: Region,
        members: Vec<Member>,
        from: Option<Origin>,
    ) -> Limited<()> {
        limit::GOALS.check(self.goals.len())?;
        self.store.solver.spend(8 + 8 * members.len())?;
        let numbered = |(shape, pasts): (Shape, _)| (self.shapes.add(shape.clone()), shape, pasts);
        let shaped = members.iter().map(shape).map(numbered).sorted_by_key(|entry| entry.0);
        let (mut right, mut slots, mut next) = (Vec::new(), Vec::new(), 0);
        for (shape, (term, mut constraints), pasts) in shaped {
            slots.push(Slot { shape, first: next, count: pasts.len() as u32 });
            let terms = constraints.iter_mut().flat_map(|constraint| &mut constraint.form.terms);
            for (term, past) in terms.filter(|term| term.0 == Var::Past(0)).zip(pasts) {
                term.0 = Var::Past(next);
                relation.add(Constraint::new(Var::Twin(next), Relation::AtMost, past));
                next += 1;
            }
            right.push(Member { term, bounds: constraints.into_iter().collect() });
        }
        let keep = |var| matches!(var, Var::Param(_) | Var::Twin(_));
        let facts = self.store.narrow(relation.clone(), left, keep)?.substituted(|var| match var {
            Var::Twin(index) => Some(Var::Past(index).into()),
            _ => None,
        });
        let facts = self.store.solver.simplify(facts, &Region::default())?;
        let from = from.map(|origin| Origin { relation, ..origin });
        self.goals.push(Goal { left, facts, right, slots, from, rule: Rule::Unfold, growth: 0 });
        let new = self.goals.len() - 1;
        self.goals[new].rule = self.rule(new)?;
        Ok(())
    }

    fn rule(&mut self, new: usize) -> Limited<Rule> {
        let left = self.goals[new].left;
        if self.goals[new].right.iter().any(|member| self.is_immediate(left, member)) {
            return Ok(Rule::Immediate);
        }
        let mut hypotheses = self.hypotheses.remove(&left).unwrap_or_default();
        let mut rule = Rule::Unfold;
        for &old in hypotheses.iter().rev() {
            if self.follows(new, old)? {
                rule = Rule::Reoccur(old);
                break;
            }
        }
        if rule == Rule::Unfold {
            for index in (0..hypotheses.len()).rev() {
                if self.follows(hypotheses[index], new)? {
                    self.widen(new, hypotheses.remove(index))?;
                }
            }
            hypotheses.push(new);
        }
        self.hypotheses.insert(left, hypotheses);
        Ok(rule)
    }

    /// Once facts have grown a few times, keeps only those of `old` that `new` still has.
    fn widen(&mut self, new: usize, old: usize) -> Limited<()> {
        const GROWTH_BOUND: usize = 3;
        let (goal, old) = (&self.goals[new], &self.goals[old]);
        let shapes = |goal: &Goal| goal.slots.iter().map(|slot| slot.shape).collect::<Vec<_>>();
        if !matches!(self.search, Search::Widening) || shapes(goal) != shapes(old) {
            return Ok(());
        }
        let growth = goal.growth.max(old.growth + 1);
        if growth > GROWTH_BOUND {
            let mut stable = Region::default();
            for constraint in old.facts.constraints().iter().flat_map(Constraint::inequalities) {
                if self.store.solver.implies(&goal.facts, &constraint)? {
                    stable.add(constraint);
                }
            }
            self.goals[new].facts = stable;
        }
        self.goals[new].growth = growth;
        Ok(())
    }

    /// Whether `goal` follows from `known`, which has the same left term: it has at least the same
    /// members, and at least the same facts about them.
    fn follows(&mut self, goal: usize, known: usize) -> Limited<bool> {
        let (goal, known) = (&self.goals[goal], &self.goals[known]);
        self.store.solver.spend(1)?;
        let alike = |slot: &Slot| {
            let start = goal.slots.partition_point(|other| other.shape < slot.shape);
            &goal.slots[start..goal.slots.partition_point(|other| other.shape <= slot.shape)]
        };
        if known.slots.iter().any(|slot| alike(slot).is_empty()) {
            return Ok(false);
        }
        let pairings = known.slots.iter().fold(1, |n, slot| PAIRINGS.min(n * alike(slot).len()));
        for pairing in 0..pairings {
            // The pairing's digits shift each member from the one in the same place.
            let (mut digits, mut renamed) = (pairing, Vec::new());
            for same_shape in known.slots.chunk_by(|a, b| a.shape == b.shape) {
                for (place, slot) in same_shape.iter().enumerate() {
                    let alike = alike(slot);
                    let partner = alike[(place + digits) % alike.len()];
                    digits /= alike.len();
                    renamed.extend(partner.first..partner.first + slot.count);
                }
            }
            let facts = known.facts.clone().substituted(|var| match var {
                Var::Past(index) => Some(Var::Past(renamed[index as usize]).into()),
                _ => None,
            });
            if self.store.solver.within(&goal.facts, &facts)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
