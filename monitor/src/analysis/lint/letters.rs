//! Stands a few concrete actions in for the endlessly many that a protocol allows.
//!
//! Two messages that match the same statements lead to the same states, so one of each class is
//! enough. Values are tried at and around the constants of the guards. That finds every class when
//! guards only compare the value with constants. Any other guard for which no value is found is
//! assumed to hold for some value.

use super::budget::Budget;
use crate::protocol::action::{Fault, Kind, Offer};
use crate::protocol::expr::{Expr, Operator};
use crate::protocol::reference::rewrite::Sent;
use crate::protocol::terms::{ChannelId, GuardId, LabelId, Terms};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;
use std::rc::Rc;
use std::sync::Arc;

/// A concrete action.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Letter {
    pub kind: Kind,
    pub channel: ChannelId,
    /// `None` is a label that no statement names.
    pub label: Option<LabelId>,
    pub sample: Sample,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Sample {
    NoValue,
    Value(Value),
    /// Some value for which this guard holds.
    Satisfying(GuardId),
}

impl Letter {
    pub fn value(&self) -> Option<&Value> {
        match &self.sample {
            Sample::Value(value) => Some(value),
            _ => None,
        }
    }

    pub fn message(&self, terms: &Terms) -> Arc<Sent> {
        let label = self.label.map(|label| Box::from(&*terms.labels[label]));
        Arc::new(Sent { label, value: self.value().cloned() })
    }
}

/// Remembers the classes of values, and counts the work of the search that asks for them.
pub(super) struct Alphabet {
    classes: FxHashMap<Vec<GuardId>, Rc<[Sample]>>,
    pub budget: Budget,
}

impl Alphabet {
    pub fn new(budget: Budget) -> Alphabet {
        Alphabet { classes: FxHashMap::default(), budget }
    }

    /// One letter for each way to match some of `offers`, which are of one kind on one channel.
    pub fn letters(&mut self, terms: &Terms, offers: &[Offer]) -> Result<Vec<Letter>, Fault> {
        let Offer { kind, pattern } = offers[0];
        let letter = |label, sample| Letter { kind, channel: pattern.channel, label, sample };
        if kind == Kind::Recv {
            return Ok(vec![letter(pattern.label, Sample::NoValue)]);
        }
        let mut letters = Vec::new();
        for label in distinct(offers.iter().map(|offer| offer.pattern.label)) {
            self.budget.spend(offers.len())?;
            let fitting = offers.iter().filter(|offer| fits(label, offer));
            let guards = distinct(fitting.filter_map(|offer| offer.pattern.guard));
            for sample in self.classes(terms, guards)?.iter() {
                let letter = letter(label, sample.clone());
                if self.allows(terms, offers, &letter)? {
                    letters.push(letter);
                }
            }
        }
        Ok(letters)
    }

    pub fn allows(
        &mut self,
        terms: &Terms,
        offers: &[Offer],
        letter: &Letter,
    ) -> Result<bool, Fault> {
        self.budget.spend(offers.len())?;
        Ok(offers.iter().any(|offer| matches(terms, offer, letter)))
    }

    fn classes(&mut self, terms: &Terms, guards: Vec<GuardId>) -> Result<Rc<[Sample]>, Fault> {
        if let Some(classes) = self.classes.get(&guards) {
            return Ok(Rc::clone(classes));
        }
        let mut constants = Vec::new();
        guards.iter().for_each(|&guard| collect_constants(&terms.guards[guard], &mut constants));
        let values = if guards.is_empty() { Vec::new() } else { candidates(&constants) };
        let (mut classes, mut seen) = (Vec::new(), FxHashSet::default());
        let mut satisfied = FxHashSet::default();
        for sample in std::iter::once(Sample::NoValue).chain(values.into_iter().map(Sample::Value))
        {
            self.budget.spend(guards.len())?;
            let holding: Vec<GuardId> =
                guards.iter().copied().filter(|&guard| holds(terms, guard, &sample)).collect();
            satisfied.extend(holding.iter().copied());
            if seen.insert(holding) {
                classes.push(sample);
            }
        }
        let undecided =
            |guard: &GuardId| !satisfied.contains(guard) && !is_plain(&terms.guards[*guard]);
        classes.extend(guards.iter().copied().filter(undecided).map(Sample::Satisfying));
        Ok(Rc::clone(self.classes.entry(guards).or_insert(classes.into())))
    }
}

/// Whether `offer` allows `letter`. A receive is on offer only for the oldest message.
pub(super) fn matches(terms: &Terms, offer: &Offer, letter: &Letter) -> bool {
    let fitting = || {
        fits(letter.label, offer)
            && offer.pattern.guard.is_none_or(|guard| holds(terms, guard, &letter.sample))
    };
    (offer.kind, offer.pattern.channel) == (letter.kind, letter.channel)
        && (offer.kind == Kind::Recv || fitting())
}

fn fits(label: Option<LabelId>, offer: &Offer) -> bool {
    offer.pattern.label.is_none() || offer.pattern.label == label
}

fn holds(terms: &Terms, guard: GuardId, sample: &Sample) -> bool {
    let evaluate = |value| terms.holds(guard, value).unwrap_or(false);
    match sample {
        Sample::Satisfying(assumed) if *assumed == guard => true,
        Sample::Value(value) => evaluate(Some(value)),
        _ => evaluate(None),
    }
}

fn distinct<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.collect();
    items.sort();
    items.dedup();
    items
}

fn operands(expr: &Expr) -> Vec<&Expr> {
    expr.parts()
}

fn collect_constants<'e>(expr: &'e Expr, constants: &mut Vec<&'e Value>) {
    if let Expr::Const(value) = expr {
        constants.push(value);
    }
    operands(expr).into_iter().for_each(|operand| collect_constants(operand, constants));
}

/// Whether `expr` has the same value in every run.
pub(super) fn is_constant(expr: &Expr) -> bool {
    !matches!(
        expr,
        Expr::Slot(_)
            | Expr::Message
            | Expr::Predicate(..)
            | Expr::Key(_)
            | Expr::Name(_)
            | Expr::Shape { .. }
    ) && operands(expr).into_iter().all(is_constant)
}

/// Whether `guard` only compares the value with literals, so that [`candidates`] covers all cases.
fn is_plain(guard: &Expr) -> bool {
    use Operator::*;
    let literal = |expr: &Expr| matches!(expr, Expr::Const(_) | Expr::Message);
    match guard {
        _ if is_constant(guard) => true,
        Expr::Message => true,
        Expr::Not(inner) => is_plain(inner),
        Expr::Chain(_, rest) => match rest[0].0 {
            Or | And => operands(guard).into_iter().all(is_plain),
            Add | Subtract | Multiply | Divide | Remainder => false,
            _ => operands(guard).into_iter().all(literal),
        },
        _ => false,
    }
}

/// Each constant, something between each two and beyond both ends, and the small integers.
fn candidates(constants: &[&Value]) -> Vec<Value> {
    let mut values: Vec<Value> = (0..=100).flat_map(|n| [n, -n]).map(Value::from).collect();
    values.extend([true.into(), false.into(), "".into()]);
    for &constant in constants {
        values.push(constant.clone());
        if let Some(n) = constant.as_i64() {
            values.extend([n.saturating_sub(1), n.saturating_add(1)].map(Value::from));
        }
        if let Some(text) = constant.as_str() {
            values.extend([format!("{text}a"), format!("{text}\0")].map(Value::from));
        }
    }
    let numbers = constants.iter().filter_map(|constant| constant.as_f64());
    let near = numbers.flat_map(|x| [x + 0.5, x - 0.5, x.next_up(), x.next_down()]);
    values.extend(near.filter(|x| x.is_finite()).map(Value::from));
    values
}
