//! Patterns and guards, with Erlang's meaning. Whatever Erlang would raise an error on is `None`.
//!
//! A variable is a slot: its position among the variables in scope. So shadowing takes a new slot,
//! and going back to an outer scope drops the slots above it.

use super::term::{Body, Term};
use smallvec::SmallVec;
use std::borrow::Cow;
use std::cell::OnceCell;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Comparison {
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
            Comparison::Same => left == right,
            Comparison::Different => left != right,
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
    Add,
    Subtract,
    Multiply,
    Divide,
    Div,
    Rem,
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
    bound: SmallVec<[&'a Term; 6]>,
}

/// An event's body as one term, made only if a variable takes all of it.
pub(super) type Whole = OnceCell<Term>;

impl<'a> Scope<'a> {
    #[inline]
    pub fn new(outer: &'a [Term], base: usize) -> Scope<'a> {
        Scope { outer, base, bound: SmallVec::new() }
    }

    #[inline]
    pub fn get(&self, slot: usize) -> &Term {
        match slot.checked_sub(self.base) {
            Some(index) => self.bound[index],
            None => &self.outer[slot],
        }
    }

    #[inline(always)]
    pub fn matches(&mut self, pattern: &Expr, term: &'a Term) -> bool {
        match pattern {
            Expr::Wildcard => true,
            Expr::Bind => {
                self.bound.push(term);
                true
            }
            Expr::Constant(constant) => constant == term,
            _ => self.matches_rarer(pattern, term),
        }
    }

    fn matches_rarer(&mut self, pattern: &Expr, term: &'a Term) -> bool {
        match pattern {
            Expr::Tuple(patterns) => {
                matches!(term, Term::Tuple(items) if self.matches_all(patterns, items))
            }
            // No event holds a list.
            Expr::List(..) => false,
            _ => self.value(pattern).is_some_and(|value| *value == *term),
        }
    }

    #[inline]
    fn matches_all(&mut self, patterns: &[Expr], items: &'a [Term]) -> bool {
        patterns.len() == items.len()
            && patterns.iter().zip(items).all(|(pattern, item)| self.matches(pattern, item))
    }

    #[inline]
    pub fn matches_body(&mut self, pattern: &Expr, body: &'a Body, whole: &'a Whole) -> bool {
        match (pattern, body) {
            (Expr::Wildcard, _) => true,
            (Expr::Tuple(patterns), _) => {
                body.items().is_some_and(|items| self.matches_all(patterns, items))
            }
            (_, Body::Whole(term)) => self.matches(pattern, term),
            (Expr::Bind, _) => self.matches(pattern, whole.get_or_init(|| body.to_term())),
            // Anything else is a list, a number, a text or a thread's name.
            _ => false,
        }
    }

    /// The value of `expr` if it is `true` or `false`.
    pub fn test(&self, expr: &Expr) -> Option<bool> {
        match expr {
            Expr::Compare(comparison, sides) => {
                Some(match (self.plain(&sides[0]), self.plain(&sides[1])) {
                    (Some(left), Some(right)) => comparison.holds(left, right),
                    _ => comparison.holds(&*self.value(&sides[0])?, &*self.value(&sides[1])?),
                })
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

    /// The value of a variable or a constant.
    #[inline(always)]
    fn plain<'s>(&'s self, expr: &'s Expr) -> Option<&'s Term> {
        match expr {
            Expr::Variable(slot) => Some(self.get(*slot)),
            Expr::Constant(term) => Some(term),
            _ => None,
        }
    }

    fn value<'s>(&'s self, expr: &'s Expr) -> Option<Cow<'s, Term>> {
        self.plain(expr).map(Cow::Borrowed).or_else(|| self.compute(expr).map(Cow::Owned))
    }

    fn compute(&self, expr: &Expr) -> Option<Term> {
        let all = |items: &[Expr]| {
            items
                .iter()
                .map(|item| self.value(item).map(Cow::into_owned))
                .collect::<Option<Vec<_>>>()
        };
        match expr {
            Expr::Wildcard | Expr::Bind => None,
            Expr::Variable(_) | Expr::Constant(_) => self.value(expr).map(Cow::into_owned),
            Expr::Tuple(items) => Some(Term::Tuple(all(items)?.into())),
            Expr::List(items, tail) => {
                let mut items = all(items)?;
                if let Some(tail) = tail {
                    let Term::List(rest) = self.compute(tail)? else { return None };
                    items.extend_from_slice(&rest);
                }
                Some(Term::List(items.into()))
            }
            Expr::Chain(first, rest) => {
                rest.iter().try_fold(self.value(first)?.into_owned(), |left, (operator, right)| {
                    apply(*operator, &left, &*self.value(right)?)
                })
            }
            Expr::Not(_) | Expr::Compare(..) | Expr::AndAlso(_) | Expr::OrElse(_) => {
                self.test(expr).map(Term::boolean)
            }
        }
    }
}

fn apply(operator: Operator, left: &Term, right: &Term) -> Option<Term> {
    let integers = match (left, right) {
        (Term::Integer(left), Term::Integer(right)) => Some((*left, *right)),
        _ => None,
    };
    let exact = |op: fn(i128, i128) -> Option<i128>| {
        integers.and_then(|(left, right)| op(left, right)).map(Term::Integer)
    };
    let float = |op: fn(f64, f64) -> f64| Term::float(op(left.as_float()?, right.as_float()?));
    match operator {
        Operator::Add if integers.is_some() => exact(i128::checked_add),
        Operator::Subtract if integers.is_some() => exact(i128::checked_sub),
        Operator::Multiply if integers.is_some() => exact(i128::checked_mul),
        Operator::Div => exact(i128::checked_div),
        Operator::Rem => exact(i128::checked_rem),
        Operator::Add => float(|left, right| left + right),
        Operator::Subtract => float(|left, right| left - right),
        Operator::Multiply => float(|left, right| left * right),
        Operator::Divide => float(|left, right| left / right),
        Operator::And => Some(Term::boolean(left.as_boolean()? & right.as_boolean()?)),
        Operator::Or => Some(Term::boolean(left.as_boolean()? | right.as_boolean()?)),
    }
}
