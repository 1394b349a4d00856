//! Stands a few concrete actions in for the endlessly many that a protocol allows.
//!
//! Two messages that match the same statements lead to the same states, so one of each class is
//! enough. Values are tried at and around the constants of the guards. That finds every class when
//! guards only compare the value with constants. Any other guard for which no value is found is
//! assumed to hold for some value.

use super::values::{candidates, is_plain};
use crate::protocol::action::{Fault, Kind};
use crate::protocol::reference::state::Sent;
use crate::protocol::terms::{ChannelId, GuardId, LabelId, Offer, Terms};
use crate::search::Budget;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;
use std::rc::Rc;
use std::sync::Arc;

/// A concrete action.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Symbol {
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

impl Symbol {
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
    /// Guards that are assumed to hold for some value, however plain they are.
    assumed: FxHashSet<GuardId>,
    pub budget: Budget<'static>,
}

impl Alphabet {
    pub fn new(budget: Budget<'static>, assumed: FxHashSet<GuardId>) -> Alphabet {
        Alphabet { classes: FxHashMap::default(), assumed, budget }
    }

    /// One symbol for each way to match some of `offers`, which are of one kind on one channel.
    pub fn symbols(&mut self, terms: &Terms, offers: &[Offer]) -> Result<Vec<Symbol>, Fault> {
        let Offer { kind, pattern } = offers[0];
        let symbol = |label, sample| Symbol { kind, channel: pattern.channel, label, sample };
        if kind == Kind::Recv {
            return Ok(vec![symbol(pattern.label, Sample::NoValue)]);
        }
        let mut symbols = Vec::new();
        for label in distinct(offers.iter().map(|offer| offer.pattern.label)) {
            self.budget.spend(offers.len())?;
            let fitting = offers.iter().filter(|offer| fits(label, offer));
            let guards = distinct(fitting.filter_map(|offer| offer.pattern.guard));
            for sample in self.classes(terms, guards)?.iter() {
                let symbol = symbol(label, sample.clone());
                if self.allows(terms, offers, &symbol)? {
                    symbols.push(symbol);
                }
            }
        }
        Ok(symbols)
    }

    pub fn allows(
        &mut self,
        terms: &Terms,
        offers: &[Offer],
        symbol: &Symbol,
    ) -> Result<bool, Fault> {
        self.budget.spend(offers.len())?;
        Ok(offers.iter().any(|offer| matches(terms, offer, symbol)))
    }

    fn classes(&mut self, terms: &Terms, guards: Vec<GuardId>) -> Result<Rc<[Sample]>, Fault> {
        if let Some(classes) = self.classes.get(&guards) {
            return Ok(Rc::clone(classes));
        }
        let exprs: Vec<_> = guards.iter().map(|&guard| &*terms.guards[guard]).collect();
        let values = candidates(&exprs).take_while(|_| !exprs.is_empty());
        let (mut classes, mut seen) = (Vec::new(), FxHashSet::default());
        let mut satisfied = FxHashSet::default();
        for sample in std::iter::once(Sample::NoValue).chain(values.map(Sample::Value)) {
            self.budget.spend(guards.len())?;
            let holding: Vec<GuardId> =
                guards.iter().copied().filter(|&guard| holds(terms, guard, &sample)).collect();
            satisfied.extend(holding.iter().copied());
            if seen.insert(holding) {
                classes.push(sample);
            }
        }
        let is_exact = |guard| is_plain(&terms.guards[guard]) && !self.assumed.contains(&guard);
        let undecided = |guard: &GuardId| !satisfied.contains(guard) && !is_exact(*guard);
        classes.extend(guards.iter().copied().filter(undecided).map(Sample::Satisfying));
        Ok(Rc::clone(self.classes.entry(guards).or_insert(classes.into())))
    }
}

/// Whether `offer` allows `symbol`. A receive is on offer only for the oldest message.
pub(super) fn matches(terms: &Terms, offer: &Offer, symbol: &Symbol) -> bool {
    let fitting = || {
        fits(symbol.label, offer)
            && offer.pattern.guard.is_none_or(|guard| holds(terms, guard, &symbol.sample))
    };
    (offer.kind, offer.pattern.channel) == (symbol.kind, symbol.channel)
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
