//! Patterns and guards, with Erlang's meaning. Whatever Erlang would raise an error on is `None`.
//!
//! A variable is a slot: its position among the variables in scope. So shadowing takes a new slot,
//! and going back to an outer scope drops the slots above it.

use super::term::{Body, Term};
use crate::limit::Limited;
use itertools::Itertools;
use protoll_core::value::{Arithmetic, Number};
use smallvec::SmallVec;
use std::borrow::Cow;
use std::cell::Cell;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Comparison {
    #[default]
    Equal,
    Unequal,
    Same,
    Different,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    #[inline]
    fn holds(self, left: &Term, right: &Term) -> bool {
        match self {
            _ if left.is_nan() || right.is_nan() => {
                matches!(self, Comparison::Unequal | Comparison::Different)
            }
            Comparison::Same => left.is_same(right),
            Comparison::Different => !left.is_same(right),
            Comparison::Equal => left.compare(right).is_eq(),
            Comparison::Unequal => left.compare(right).is_ne(),
            Comparison::Less => left.compare(right).is_lt(),
            Comparison::AtMost => left.compare(right).is_le(),
            Comparison::Greater => left.compare(right).is_gt(),
            Comparison::AtLeast => left.compare(right).is_ge(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    /// `Divide` is `/`, whose result is a float. The truncated two are `div` and `rem`, for integers.
    Arithmetic(Arithmetic),
    And,
    Or,
}

#[derive(Debug)]
pub(super) enum Expr {
    Wildcard,
    /// The first use of a variable in a pattern. It fills the next slot.
    Bind,
    Variable(usize),
    Constant(Term),
    Tuple(Vec<Expr>),
    List(Vec<Expr>, Option<Box<Expr>>),
    /// As a pattern it allows other keys too.
    Map(Vec<(Term, Expr)>),
    Not(Box<Expr>),
    Compare(Comparison, Box<[Expr; 2]>),
    /// Operators of one precedence, from the left. Flat, so a long sum is not a deep tree.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
    AndAlso(Vec<Expr>),
    OrElse(Vec<Expr>),
}

/// The variables in scope: those of a branch, then those that the current pattern has bound.
pub(super) struct Scope<'a> {
    outer: &'a [Term],
    /// The slot of the first variable in `bound`.
    base: usize,
    /// Owned if it is not one term of the event, as the rest of a list is not.
    bound: SmallVec<[Cow<'a, Term>; 4]>,
    /// Whether a computed integer was past the limit, so that the `None` for it means nothing.
    has_overflowed: Cell<bool>,
}

impl<'a> Scope<'a> {
    #[inline]
    pub fn new(outer: &'a [Term], base: usize) -> Scope<'a> {
        Scope { outer, base, bound: SmallVec::new(), has_overflowed: Cell::new(false) }
    }

    #[inline]
    pub fn get(&self, slot: usize) -> &Term {
        slot.checked_sub(self.base).map_or_else(|| &self.outer[slot], |index| &self.bound[index])
    }

    /// Fails if what has been matched and tested so far cannot be trusted.
    #[inline]
    pub fn within_limits(&self) -> Limited<()> {
        if self.has_overflowed.get() { Err(&Number::DIGITS) } else { Ok(()) }
    }

    /// Gives `value` to a new variable, which matches anything.
    #[inline(always)]
    fn bind(&mut self, value: Cow<'a, Term>) -> bool {
        self.bound.push(value);
        true
    }

    #[inline(always)]
    pub fn matches(&mut self, pattern: &Expr, term: &'a Term) -> bool {
        match pattern {
            Expr::Wildcard => true,
            Expr::Bind => self.bind(Cow::Borrowed(term)),
            Expr::Constant(constant) => constant == term,
            _ => self.matches_rarer(pattern, term),
        }
    }

    fn matches_rarer(&mut self, pattern: &Expr, term: &'a Term) -> bool {
        match pattern {
            Expr::Tuple(patterns) => {
                matches!(term, Term::Tuple(items) if self.matches_all(patterns, items))
            }
            Expr::List(..) => term.as_list().is_some_and(|items| self.matches_list(pattern, items)),
            Expr::Map(patterns) => {
                let Term::Map(items) = term else { return false };
                patterns.iter().all(|(key, pattern)| {
                    let entry = items.chunks(2).find(|entry| entry[0] == *key);
                    entry.is_some_and(|entry| self.matches(pattern, &entry[1]))
                })
            }
            _ => self.value(pattern).is_some_and(|value| value.is_same(term)),
        }
    }

    /// Matches the list of `items`.
    fn matches_list(&mut self, pattern: &Expr, items: &'a [Term]) -> bool {
        match pattern {
            Expr::Wildcard => true,
            Expr::Bind => self.bind(Cow::Owned(Term::List(items.into()))),
            Expr::List(patterns, None) | Expr::Tuple(patterns) => self.matches_all(patterns, items),
            Expr::List(patterns, Some(tail)) => {
                items.split_at_checked(patterns.len()).is_some_and(|(first, rest)| {
                    self.matches_all(patterns, first) && self.matches_list(tail, rest)
                })
            }
            _ => self.value(pattern).is_some_and(|value| value.is_same(&Term::List(items.into()))),
        }
    }

    /// `{Label, [H | T]}` against a labelled array, whose items were spread behind the label.
    #[cold]
    fn matches_spread(&mut self, patterns: &[Expr], items: &'a [Term], bound: usize) -> bool {
        let [label, list @ Expr::List(..)] = patterns else { return false };
        self.bound.truncate(bound);
        self.matches(label, &items[0]) && self.matches_list(list, &items[1..])
    }

    #[inline]
    fn matches_all(&mut self, patterns: &[Expr], items: &'a [Term]) -> bool {
        patterns.len() == items.len()
            && patterns.iter().zip(items).all(|(pattern, item)| self.matches(pattern, item))
    }

    #[inline]
    pub fn matches_body(&mut self, pattern: &Expr, body: &'a Body) -> bool {
        let (items, bound) = (body.terms(), self.bound.len());
        match pattern {
            _ if let Some(term) = body.bare() => self.matches(pattern, term),
            Expr::Wildcard => true,
            Expr::Tuple(patterns) => {
                self.matches_all(patterns, items)
                    || body.has_label
                        && body.is_array
                        && self.matches_spread(patterns, items, bound)
            }
            Expr::List(..) => !body.has_label && self.matches_list(pattern, items),
            Expr::Bind => self.bind(Cow::Owned(Term::Tuple(items.into()))),
            // Anything else is a map, a number, a text or a thread's name.
            _ => false,
        }
    }

    /// The value of `expr` if it is `true` or `false`.
    pub fn test(&self, expr: &Expr) -> Option<bool> {
        match expr {
            Expr::Compare(comparison, sides) => {
                Some(comparison.holds(&*self.value(&sides[0])?, &*self.value(&sides[1])?))
            }
            Expr::Not(inner) => self.test(inner).map(|value| !value),
            Expr::AndAlso(parts) => self.first_that_is(false, parts),
            Expr::OrElse(parts) => self.first_that_is(true, parts),
            _ => self.value(expr)?.as_boolean(),
        }
    }

    fn first_that_is(&self, decisive: bool, parts: &[Expr]) -> Option<bool> {
        let mut values = parts.iter().map(|part| self.test(part));
        values.find(|&value| value != Some(!decisive)).unwrap_or(Some(!decisive))
    }

    #[inline(always)]
    fn value<'s>(&'s self, expr: &'s Expr) -> Option<Cow<'s, Term>> {
        match expr {
            Expr::Variable(slot) => Some(Cow::Borrowed(self.get(*slot))),
            Expr::Constant(term) => Some(Cow::Borrowed(term)),
            _ => self.compute(expr).map(Cow::Owned),
        }
    }

    fn compute(&self, expr: &Expr) -> Option<Term> {
        let owned = |expr: &Expr| self.value(expr).map(Cow::into_owned);
        let all = |items: &[Expr]| items.iter().map(owned).collect::<Option<Vec<_>>>();
        match expr {
            Expr::Wildcard | Expr::Bind => None,
            Expr::Variable(_) | Expr::Constant(_) => owned(expr),
            Expr::Tuple(items) => Some(Term::Tuple(all(items)?.into())),
            Expr::List(items, tail) => {
                let mut items = all(items)?;
                if let Some(tail) = tail {
                    items.extend_from_slice(self.value(tail)?.as_list()?);
                }
                Some(Term::List(items.into()))
            }
            Expr::Map(entries) => {
                let entries = entries.iter().sorted_by(|left, right| left.0.compare(&right.0));
                let items = entries.flat_map(|(key, value)| [Some(key.clone()), owned(value)]);
                items.collect::<Option<_>>().map(Term::Map)
            }
            Expr::Chain(first, rest) => {
                rest.iter().try_fold(owned(first)?, |left, (operator, right)| {
                    self.apply(*operator, &left, &*self.value(right)?)
                })
            }
            Expr::Not(_) | Expr::Compare(..) | Expr::AndAlso(_) | Expr::OrElse(_) => {
                self.test(expr).map(Term::boolean)
            }
        }
    }

    fn apply(&self, operator: Operator, left: &Term, right: &Term) -> Option<Term> {
        let operation = match operator {
            Operator::And => return Some(Term::boolean(left.as_boolean()? & right.as_boolean()?)),
            Operator::Or => return Some(Term::boolean(left.as_boolean()? | right.as_boolean()?)),
            Operator::Arithmetic(operation) => operation,
        };
        let (mut left, right) = (left.as_number()?, right.as_number()?);
        match operation {
            Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply => {}
            Arithmetic::Divide => left = Number::Float(left.to_f64()),
            _ if left.is_float() || right.is_float() => return None,
            _ => {}
        }
        let result = left.apply(operation, &right);
        // Of these operations, the only other one that fails is a division by zero.
        self.has_overflowed.update(|before| before || result.is_none() && right.to_f64() != 0.0);
        result.map(Term::number)
    }
}
