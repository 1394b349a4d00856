//! Exact linear arithmetic by Fourier–Motzkin elimination, with equalities substituted first.
//!
//! Every search spends from the solver's one budget of work, so a limit is met at the same point
//! on every machine.

use super::limit::{self, Limit, Limited};
use super::linear::{Constraint, Form, Region, Relation, Var};
use super::number::Number;
use protoll_core::limit::Meter;
use std::collections::BTreeMap;

pub(crate) type Point = BTreeMap<Var, Number>;

/// Which durations a sample prefers. Round ones read best, but along a tight trace each takes one
/// more decimal place than the last, and a trace file has only whole nanoseconds.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Preference {
    Round,
    Long,
    Short,
}

#[derive(Clone, Debug)]
pub(crate) struct Solver(Meter);

impl Default for Solver {
    fn default() -> Solver {
        Solver::new(limit::WORK)
    }
}

impl Solver {
    pub fn new(budget: Limit) -> Solver {
        Solver(Meter::new(budget))
    }

    pub fn spend(&mut self, work: usize) -> Limited<()> {
        self.0.spend(work)
    }

    pub fn refill(&mut self) {
        self.0.reset();
    }

    /// Removes `var` from `region`, and returns the constraints that had it.
    fn eliminate(&mut self, region: &mut Region, var: Var) -> Limited<Vec<Constraint>> {
        let taken = region.take(|constraint| constraint.form.coefficient(var).is_some());
        let with_coefficients = || taken.iter().filter_map(|c| Some((c, c.form.coefficient(var)?)));
        let mut combine = |a: (&Constraint, &Number), b: (&Constraint, &Number), relation| {
            let form = a.0.form.plus(&-&(a.1 / b.1), &b.0.form);
            let words: usize = form.terms.iter().map(|term| term.1.words()).sum();
            self.spend(words + form.constant.words() + region.constraints().len() / 8)?;
            region.add(Constraint { form, relation });
            limit::CONSTRAINTS.check(region.constraints().len())
        };
        if let Some(equality) = with_coefficients().find(|(c, _)| c.relation == Relation::Equal) {
            for other in with_coefficients().filter(|other| other.0 != equality.0) {
                combine(other, equality, other.0.relation)?;
            }
        } else {
            for upper in with_coefficients().filter(|(_, factor)| factor.sign().is_gt()) {
                for lower in with_coefficients().filter(|(_, factor)| factor.sign().is_lt()) {
                    combine(upper, lower, upper.0.relation.min(lower.0.relation))?;
                }
            }
        }
        Ok(taken)
    }

    /// The variable not to be kept whose elimination makes the fewest constraints.
    fn cheapest(&mut self, region: &Region, keep: &dyn Fn(Var) -> bool) -> Limited<Option<Var>> {
        if region.is_contradictory() {
            return Ok(None);
        }
        let mut bounds = BTreeMap::<Var, [usize; 2]>::new();
        for constraint in region.constraints() {
            self.spend(constraint.form.terms.len())?;
            for (var, factor) in constraint.form.terms.iter().filter(|term| !keep(term.0)) {
                if constraint.relation == Relation::Equal {
                    return Ok(Some(*var));
                }
                bounds.entry(*var).or_default()[usize::from(factor.sign().is_gt())] += 1;
            }
        }
        Ok(bounds.into_iter().min_by_key(|(_, [lower, upper])| lower * upper).map(|entry| entry.0))
    }

    /// What `region` says of the variables that pass `keep`.
    pub fn project(&mut self, mut region: Region, keep: impl Fn(Var) -> bool) -> Limited<Region> {
        while let Some(var) = self.cheapest(&region, &keep)? {
            let before = region.constraints().len();
            self.eliminate(&mut region, var)?;
            if region.constraints().len() > before.max(24) {
                region = self.simplify(region, &Region::default())?;
            }
        }
        Ok(region)
    }

    pub fn feasible(&mut self, mut region: Region) -> Limited<bool> {
        while let Some(var) = self.cheapest(&region, &|_| false)? {
            self.eliminate(&mut region, var)?;
        }
        Ok(!region.is_contradictory())
    }

    pub fn implies(&mut self, region: &Region, constraint: &Constraint) -> Limited<bool> {
        if region.constraints().contains(constraint) {
            return Ok(true);
        }
        for negation in constraint.negations() {
            if self.feasible(region.clone().with(negation))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether every point of `inner` is in `outer`.
    pub fn within(&mut self, inner: &Region, outer: &Region) -> Limited<bool> {
        if outer.is_contradictory() {
            return Ok(!self.feasible(inner.clone())?);
        }
        for constraint in outer.constraints() {
            if !self.implies(inner, constraint)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Drops each constraint that the others imply, where `given` holds.
    pub fn simplify(&mut self, mut region: Region, given: &Region) -> Limited<Region> {
        for index in (0..region.constraints().len()).rev() {
            let rest = region.without(index);
            if self.implies(&rest.clone().and(given), &region.constraints()[index])? {
                region = rest;
            }
        }
        Ok(region)
    }

    /// The points of a feasible `region` that are not in `hole`, as disjoint feasible regions.
    pub fn subtract(&mut self, region: &Region, hole: &Region) -> Limited<Vec<Region>> {
        if !self.feasible(region.clone().and(hole))? {
            return Ok(vec![region.clone()]);
        }
        let (mut inside, mut pieces) = (region.clone(), Vec::new());
        for constraint in hole.constraints() {
            for negation in constraint.negations() {
                let piece = inside.clone().with(negation);
                if self.feasible(piece.clone())? {
                    pieces.push(piece);
                }
            }
            inside.add(constraint.clone());
        }
        Ok(pieces)
    }

    /// A feasible part of `region` that meets none of `holes`.
    pub fn escape(&mut self, region: Region, holes: &[Region]) -> Limited<Option<Region>> {
        if holes.iter().any(Region::is_true) || !self.feasible(region.clone())? {
            return Ok(None);
        }
        let mut open = vec![(region, 0)];
        while let Some((region, passed)) = open.pop() {
            let Some(hole) = holes.get(passed) else { return Ok(Some(region)) };
            open.extend(self.subtract(&region, hole)?.into_iter().map(|piece| (piece, passed + 1)));
        }
        Ok(None)
    }

    /// Extends `point` to a point of `region`, which must have such a point.
    pub fn sample(
        &mut self,
        region: Region,
        point: &mut Point,
        preference: Preference,
    ) -> Limited<()> {
        let known = |point: &Point, var| point.get(&var).cloned().map(Form::from);
        let mut region = region.substituted(|var| known(point, var));
        let mut stages = Vec::new();
        // The duration is eliminated last and so chosen first, when it is least constrained.
        for keep in [&(|var| var == Var::Duration) as &dyn Fn(Var) -> bool, &|_| false] {
            while let Some(var) = self.cheapest(&region, keep)? {
                stages.push((var, self.eliminate(&mut region, var)?));
            }
        }
        debug_assert!(!region.is_contradictory(), "the region has no such point");
        for (var, constraints) in stages.into_iter().rev() {
            let bounds: Region = constraints.into_iter().collect();
            for other in bounds.vars().filter(|&other| other != var) {
                point.entry(other).or_default();
            }
            let interval = Interval::of(&bounds.substituted(|other| known(point, other)));
            let value = match (preference, var) {
                (Preference::Long, Var::Duration) => interval.whole_nanos(&interval.high, 1),
                (Preference::Long | Preference::Short, Var::Duration | Var::Past(_)) => {
                    interval.whole_nanos(&interval.low, -1)
                }
                _ => None,
            };
            point.insert(var, value.map_or_else(|| interval.roundest(self), Ok)?);
        }
        Ok(())
    }
}

/// The values of one variable. Each end is a number, and whether that number is left out.
#[derive(Debug, Default)]
pub(crate) struct Interval {
    pub low: Option<(Number, bool)>,
    pub high: Option<(Number, bool)>,
}

impl Interval {
    /// Reads a feasible region that has at most one variable.
    pub fn of(region: &Region) -> Interval {
        let region: Region =
            region.constraints().iter().flat_map(Constraint::inequalities).collect();
        let mut interval = Interval::default();
        for Constraint { form, relation } in region.constraints() {
            let strict = *relation == Relation::Less;
            if form.terms[0].1.sign().is_gt() {
                interval.high = Some((-&form.constant, strict));
            } else {
                interval.low = Some((form.constant.clone(), strict));
            }
        }
        interval
    }

    fn contains(&self, value: &Number) -> bool {
        let before = |a: &Number, b: &Number, strict: bool| if strict { a < b } else { a <= b };
        self.low.as_ref().is_none_or(|(low, strict)| before(low, value, *strict))
            && self.high.as_ref().is_none_or(|(high, strict)| before(value, high, *strict))
    }

    /// The last whole nanosecond before `end`, going up (1) or down (-1).
    fn whole_nanos(&self, end: &Option<(Number, bool)>, direction: i64) -> Option<Number> {
        let ((end, strict), direction) = (end.as_ref()?, Number::from(direction));
        let nanos = i64::try_from((end * &direction).in_nanos().integer_below(*strict)).ok()?;
        Some(&(&Number::from(nanos) * &Number::from_nanos(1)) * &direction)
            .filter(|v| self.contains(v))
    }

    /// Of the values with the fewest decimal places, the nearest to zero.
    fn roundest(&self, solver: &mut Solver) -> Limited<Number> {
        let (near, direction) = match (&self.low, &self.high) {
            _ if self.contains(&Number::ZERO) => return Ok(Number::ZERO),
            (Some((low, _)), Some((high, _))) if low >= high => return Ok(low.clone()),
            (Some((low, _)), _) if low.sign().is_ge() => (low.clone(), Number::ONE),
            (_, Some((high, _))) => (-high, Number::from(-1)),
            (_, None) => unreachable!("an interval that lacks zero lies on one side of it"),
        };
        let mut unit = Number::ONE;
        loop {
            solver.spend(near.words().max(unit.words()).pow(2))?;
            let below = &(&near / &unit).floor() * &unit;
            let candidates = [&below * &direction, &(&below + &unit) * &direction];
            if let Some(value) = candidates.into_iter().find(|value| self.contains(value)) {
                return Ok(value);
            }
            unit = &unit / &Number::from(10);
        }
    }
}
