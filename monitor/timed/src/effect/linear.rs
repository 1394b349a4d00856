//! Linear forms, constraints and their conjunctions, over exact rationals.
//!
//! Invariants: a form's terms are sorted by variable and none is zero. Within a [`Region`], each
//! constraint's first coefficient is ±1, and no two inequalities differ only in their constants.

use super::number::Number;
use std::cmp::Ordering;

/// Clocks sort first, so that scaling a constraint fixes the scale of its clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Var {
    /// The value of a clock. Once its `#` has begun, the time that it has left.
    Clock(u32),
    Param(u32),
    /// What a goal's right side remembers of the durations so far.
    Past(u32),
    /// A second copy of a `Past` or a `Clock`, on the other side of a step.
    Twin(u32),
    /// The duration of the instant at hand.
    Duration,
    /// A time for which the instant at hand has already lasted.
    Waited,
}

impl Var {
    pub fn is_clock(self) -> bool {
        matches!(self, Var::Clock(_))
    }
}

/// A sum of multiples of variables, plus a constant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Form {
    pub terms: Vec<(Var, Number)>,
    pub constant: Number,
}

impl From<Var> for Form {
    fn from(var: Var) -> Form {
        Form { terms: vec![(var, Number::ONE)], constant: Number::ZERO }
    }
}

impl From<Number> for Form {
    fn from(constant: Number) -> Form {
        Form { terms: Vec::new(), constant }
    }
}

impl Form {
    pub fn coefficient(&self, var: Var) -> Option<&Number> {
        self.terms.iter().find(|term| term.0 == var).map(|term| &term.1)
    }

    pub fn vars(&self) -> impl Iterator<Item = Var> {
        self.terms.iter().map(|term| term.0)
    }

    /// `self + factor × other`.
    pub fn plus(&self, factor: &Number, other: &Form) -> Form {
        let mut terms = self.terms.clone();
        for (var, coefficient) in &other.terms {
            let added = factor * coefficient;
            match terms.binary_search_by_key(var, |term| term.0) {
                Ok(at) => terms[at].1 = &terms[at].1 + &added,
                Err(at) => terms.insert(at, (*var, added)),
            }
        }
        terms.retain(|term| !term.1.is_zero());
        Form { terms, constant: &self.constant + &(factor * &other.constant) }
    }

    pub fn minus(&self, other: &Form) -> Form {
        self.plus(&Number::from(-1), other)
    }

    /// `factor` is not zero.
    pub fn times(&self, factor: &Number) -> Form {
        let terms = self.terms.iter().map(|(var, c)| (*var, c * factor)).collect();
        Form { terms, constant: &self.constant * factor }
    }

    /// Replaces, all at once, each variable for which `value` gives a form.
    pub fn substituted(&self, value: impl Fn(Var) -> Option<Form>) -> Form {
        self.terms.iter().fold(Form::from(self.constant.clone()), |sum, (var, coefficient)| {
            sum.plus(coefficient, &value(*var).unwrap_or_else(|| Form::from(*var)))
        })
    }
}

/// How a form compares with zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Relation {
    Less,
    AtMost,
    Equal,
}

/// `form < 0`, `form <= 0` or `form = 0`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Constraint {
    pub form: Form,
    pub relation: Relation,
}

impl Constraint {
    pub fn new(left: impl Into<Form>, relation: Relation, right: impl Into<Form>) -> Constraint {
        Constraint { form: left.into().minus(&right.into()), relation }
    }

    pub fn not_negative(var: Var) -> Constraint {
        Constraint::new(Number::ZERO, Relation::AtMost, var)
    }

    /// The same form, or with `sign` -1 its negative, in another relation to zero.
    fn signed(&self, sign: i64, relation: Relation) -> Constraint {
        Constraint { form: self.form.times(&sign.into()), relation }
    }

    /// Disjoint constraints, one of which holds exactly when this one fails.
    pub fn negations(&self) -> Vec<Constraint> {
        match self.relation {
            Relation::Less => vec![self.signed(-1, Relation::AtMost)],
            Relation::AtMost => vec![self.signed(-1, Relation::Less)],
            Relation::Equal => [1, -1].map(|sign| self.signed(sign, Relation::Less)).into(),
        }
    }

    /// Inequalities that together say the same.
    pub fn inequalities(&self) -> Vec<Constraint> {
        match self.relation {
            Relation::Equal => [1, -1].map(|sign| self.signed(sign, Relation::AtMost)).into(),
            _ => vec![self.clone()],
        }
    }
}

/// A conjunction of constraints. The default is `true`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Region {
    constraints: Vec<Constraint>,
    /// A contradiction has been met. Without this flag, the region may still be empty.
    contradictory: bool,
}

impl Region {
    pub fn constraints(&self) -> &[Constraint] {
        &self.constraints
    }

    pub fn is_contradictory(&self) -> bool {
        self.contradictory
    }

    pub fn is_true(&self) -> bool {
        !self.contradictory && self.constraints.is_empty()
    }

    pub fn vars(&self) -> impl Iterator<Item = Var> {
        self.constraints.iter().flat_map(|constraint| constraint.form.vars())
    }

    pub fn add(&mut self, mut new: Constraint) {
        let Some((_, first)) = new.form.terms.first() else {
            self.contradictory |= !matches!(
                (new.form.constant.sign(), new.relation),
                (Ordering::Less, Relation::Less | Relation::AtMost)
                    | (Ordering::Equal, Relation::AtMost | Relation::Equal)
            );
            return;
        };
        let equality = new.relation == Relation::Equal;
        let scale = if equality { first.clone() } else { first.abs() };
        if scale != Number::ONE {
            new.form = new.form.times(&(&Number::ONE / &scale));
        }
        let parallel = |old: &&mut Constraint| {
            (old.relation == Relation::Equal) == equality && old.form.terms == new.form.terms
        };
        match self.constraints.iter_mut().find(parallel) {
            None => self.constraints.push(new),
            Some(old) if equality => self.contradictory |= old.form.constant != new.form.constant,
            Some(old) => {
                let tighter = new.form.constant.cmp(&old.form.constant);
                if tighter.then(old.relation.cmp(&new.relation)).is_gt() {
                    *old = new;
                }
            }
        }
    }

    pub fn with(mut self, constraint: Constraint) -> Region {
        self.add(constraint);
        self
    }

    pub fn and(mut self, other: &Region) -> Region {
        self.contradictory |= other.contradictory;
        other.constraints.iter().cloned().fold(self, Region::with)
    }

    /// Removes and returns the constraints that pass `test`.
    pub fn take(&mut self, test: impl Fn(&Constraint) -> bool) -> Vec<Constraint> {
        self.constraints.extract_if(.., |constraint| test(constraint)).collect()
    }

    pub fn without(&self, index: usize) -> Region {
        let mut rest = self.clone();
        rest.constraints.remove(index);
        rest
    }

    /// Replaces, all at once, each variable for which `value` gives a form.
    pub fn substituted(mut self, value: impl Fn(Var) -> Option<Form>) -> Region {
        for old in self.take(|constraint| constraint.form.vars().any(|var| value(var).is_some())) {
            self.add(Constraint { form: old.form.substituted(&value), relation: old.relation });
        }
        self
    }

    /// The region after `clock` has lost `time`, which is not negative, and is still not below zero.
    pub fn less(mut self, clock: Var, time: &Form) -> Region {
        // The old bound at zero follows from the new one. Kept, it would pair up with every other.
        let not_negative = Constraint::not_negative(clock);
        self.take(|constraint| *constraint == not_negative);
        self.replaced(clock, &time.plus(&Number::ONE, &clock.into())).with(not_negative)
    }

    pub fn replaced(self, var: Var, value: &Form) -> Region {
        self.substituted(|other| (other == var).then(|| value.clone()))
    }
}

impl FromIterator<Constraint> for Region {
    fn from_iter<I: IntoIterator<Item = Constraint>>(constraints: I) -> Region {
        constraints.into_iter().fold(Region::default(), Region::with)
    }
}
