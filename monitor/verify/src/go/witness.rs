//! Looks for unknown data with which a run really happens.
//!
//! The search lets each test on unknown data go either way, whatever earlier tests did. When a
//! fault's run is played again, each unknown value gets a *term* that says how it was computed from
//! the program's inputs, and each guess becomes a *claim* about a term. The fault is reported only
//! if values are found for the inputs that make every claim true.
//!
//! One integer stands for an input of any type: 0 is also nil, false and empty, 1 is also true, and
//! a list is its length. So values may exist that are not found, which costs a verdict but is safe.

use crate::go::code::Program;
use crate::go::value::{Arithmetic, TermId, Value};
use crate::graph::reachable;
use crate::interner::Interner;
use std::collections::BTreeSet;

pub(crate) const OPAQUE: TermId = 0;
/// How many terms may be evaluated in the search for values.
const MAX_WORK: usize = 4_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Term<'m> {
    /// The program decides it in a way that is not followed, so no claim about it is believed.
    Opaque,
    Known(Value),
    /// What the unread code with this text gave, and which time that was.
    Input(&'m str, usize),
    /// A field or an element of the first, which the second selects. It is an input too.
    Part(TermId, TermId),
    Len(TermId),
    Equal(TermId, TermId),
    Less(TermId, TermId),
    Arithmetic(Arithmetic, TermId, TermId),
}

pub(crate) struct Terms<'m> {
    program: &'m Program,
    pub all: Interner<Term<'m>>,
}

impl Term<'_> {
    fn operands(self) -> Vec<TermId> {
        match self {
            Term::Len(a) => vec![a],
            Term::Equal(a, b) | Term::Less(a, b) | Term::Arithmetic(_, a, b) => vec![a, b],
            _ => Vec::new(),
        }
    }
}

impl<'m> Terms<'m> {
    /// The first terms are those that the compiler has put in tags.
    pub fn new(program: &'m Program) -> Self {
        let mut all = Interner::default();
        all.add(Term::Opaque);
        program.inputs.iter().for_each(|name| _ = all.add(Term::Input(name, 0)));
        Terms { program, all }
    }

    pub fn add(&mut self, term: Term<'m>) -> TermId {
        let known = |id| if let Term::Known(value) = self.all[id] { Some(value) } else { None };
        match term {
            Term::Part(OPAQUE, _) | Term::Part(_, OPAQUE) => OPAQUE,
            _ => self.all.add(self.value(term, known).map_or(term, Term::Known)),
        }
    }

    pub fn int(&mut self, number: i64) -> TermId {
        self.add(Term::Known(Value::Int(number)))
    }

    /// `None` for an input, and if the operands are not of the kind that the term needs.
    fn value(&self, term: Term<'m>, of: impl Fn(TermId) -> Option<Value>) -> Option<Value> {
        let int = |id| if let Value::Int(number) = of(id)? { Some(number) } else { None };
        Some(Value::Int(match term {
            Term::Known(value) => return Some(value),
            Term::Len(a) => match of(a)? {
                Value::Text(text) => self.program.texts[text].len() as i64,
                _ => int(a).filter(|&len| len >= 0)?,
            },
            Term::Equal(a, b) => (of(a)? == of(b)?).into(),
            Term::Less(a, b) => (int(a)? < int(b)?).into(),
            Term::Arithmetic(op, a, b) => op.apply(int(a)?, int(b)?)?,
            _ => return None,
        }))
    }

    fn is_input(&self, id: TermId) -> bool {
        matches!(self.all[id], Term::Input(..) | Term::Part(..))
    }

    /// The terms that `id` is computed from, itself included.
    fn sources(&self, id: TermId) -> BTreeSet<TermId> {
        reachable([id], |id| self.all[id].operands()).into_iter().collect()
    }

    /// Computes every term but the inputs, which keep their `values`.
    fn evaluate(&self, mut values: Vec<Option<Value>>) -> Vec<Option<Value>> {
        for id in (0..values.len() as TermId).filter(|&id| !self.is_input(id)) {
            values[id as usize] = self.value(self.all[id], |id| values[id as usize]);
        }
        values
    }

    /// The positions of some `claims` that no values were found for, or none if all hold at once.
    ///
    /// Each claim that fails is mended by changing one input, to a value near one that the claim
    /// mentions. The last goes first, since the end of a loop tells its count.
    pub fn conflict(&self, claims: &[TermId]) -> Vec<usize> {
        let holds = |values: &[Option<Value>], id| values[id as usize] == Some(Value::Int(1));
        let mut values = self.evaluate(vec![Some(Value::Int(0)); self.all.len()]);
        let mut tries = 0..MAX_WORK / (values.len() + claims.len());
        for (index, &claim) in claims.iter().enumerate().rev() {
            if holds(&values, claim) {
                continue;
            }
            let mut inputs = self.sources(claim);
            let mentioned = inputs.iter().filter_map(|&id| values[id as usize]);
            let near = BTreeSet::from_iter(mentioned.flat_map(|value| {
                match value {
                    Value::Int(n) => [(1, -1), (1, 0), (1, 1), (1, 2), (-1, 1)]
                        .map(|(sign, by)| Value::Int(n.wrapping_mul(sign).wrapping_add(by))),
                    other => [other; 5],
                }
            }));
            inputs.retain(|&id| self.is_input(id));
            // Positive numbers go first, since counts are never negative.
            let changes = inputs.iter().flat_map(|&id| near.iter().rev().map(move |&it| (id, it)));
            let mut changed = changes.zip(&mut tries).map(|((input, value), _)| {
                let mut changed = values.clone();
                changed[input as usize] = Some(value);
                self.evaluate(changed)
            });
            match changed.find(|values| claims[index..].iter().all(|&id| holds(values, id))) {
                Some(mended) => values = mended,
                None => {
                    let shares = |&at: &usize| !self.sources(claims[at]).is_disjoint(&inputs);
                    let later = (index + 1..claims.len()).take(256).filter(shares);
                    return [index].into_iter().chain(later).collect();
                }
            }
        }
        Vec::new()
    }
}
