//! Stands a few actions in for the endlessly many that a protocol allows.
//!
//! Two messages that pass the same guards lead to the same states, so one of each such *class* is
//! enough. No class is left out: [`candidates`] covers the plain atoms, and every other atom is taken
//! to be true, false and stuck in turn. A pass therefore holds for all values. But a class for which
//! no value was found may be empty, so a fault that needs one is not certain.

use super::values::{atoms, candidates, is_plain, truth};
use crate::interner::Interner;
use crate::protocol::action::{Fault, Kind};
use crate::protocol::expr::{Expr, Operator};
use crate::protocol::reference::state::Sent;
use crate::protocol::terms::{ChannelId, GuardId, LabelId, Offer, Terms};
use crate::search::Budget;
use rustc_hash::FxHashMap;
use serde_json::Value;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

/// A concrete action.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Symbol {
    pub kind: Kind,
    pub channel: ChannelId,
    /// `None` is a label that no statement names.
    pub label: Option<LabelId>,
    pub sample: Sample,
}

/// A member of a class. The default is a message with no value.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Sample {
    pub value: Option<Value>,
    /// The guards that hold, if `value` is not known to pass just those.
    assumed: Option<Vec<GuardId>>,
    /// Whether the class may be empty although each of its guards can hold.
    pub is_doubtful: bool,
}

impl Symbol {
    pub fn message(&self, terms: &Terms) -> Arc<Sent> {
        let label = terms.label(self.label).map(Box::from);
        Arc::new(Sent { label, value: self.sample.value.clone() })
    }

    /// Whether `offer` allows it. A receive is on offer only for the oldest message.
    pub fn matches(&self, terms: &Terms, offer: &Offer) -> bool {
        let holds = |guard| match &self.sample.assumed {
            Some(assumed) => assumed.contains(&guard),
            None => truth(&terms.guards[guard], self.sample.value.as_ref()) == Some(true),
        };
        (offer.kind, offer.pattern.channel) == (self.kind, self.channel)
            && (offer.kind == Kind::Recv
                || fits(self.label, offer) && offer.pattern.guard.is_none_or(holds))
    }
}

fn fits(label: Option<LabelId>, offer: &Offer) -> bool {
    offer.pattern.label.is_none() || offer.pattern.label == label
}

/// Remembers the classes of values, and counts the work of the search that asks for them.
pub(super) struct Alphabet {
    classes: FxHashMap<BTreeSet<GuardId>, Rc<[Sample]>>,
    /// The guards that the search takes to hold for some value, though none was found.
    pub unwitnessed: BTreeSet<GuardId>,
    pub budget: Budget<'static>,
}

impl Alphabet {
    pub fn new(budget: Budget<'static>) -> Alphabet {
        Alphabet { classes: FxHashMap::default(), unwitnessed: BTreeSet::new(), budget }
    }

    /// One symbol for each way to match some of `offers`, which are of one kind on one channel.
    pub fn symbols(&mut self, terms: &Terms, offers: &[Offer]) -> Result<Vec<Symbol>, Fault> {
        let Offer { kind, pattern } = offers[0];
        let symbol = |label, sample| Symbol { kind, channel: pattern.channel, label, sample };
        if kind == Kind::Recv {
            return Ok(vec![symbol(pattern.label, Sample::default())]);
        }
        let mut symbols = Vec::new();
        for label in BTreeSet::from_iter(offers.iter().map(|offer| offer.pattern.label)) {
            self.budget.spend(offers.len())?;
            let fitting = offers.iter().filter(|offer| fits(label, offer));
            let guards: BTreeSet<_> = fitting.filter_map(|offer| offer.pattern.guard).collect();
            if !self.classes.contains_key(&guards) {
                let classes = self.classify(terms, &guards)?;
                self.classes.insert(guards.clone(), classes.into());
            }
            for sample in Rc::clone(&self.classes[&guards]).iter() {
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
        Ok(offers.iter().any(|offer| symbol.matches(terms, offer)))
    }

    fn classify(
        &mut self,
        terms: &Terms,
        guards: &BTreeSet<GuardId>,
    ) -> Result<Vec<Sample>, Fault> {
        let exprs: Vec<&Expr> = guards.iter().map(|&guard| &*terms.guards[guard]).collect();
        let values = candidates(&exprs, &mut self.budget)?;
        let mut others = Interner::default();
        exprs
            .iter()
            .flat_map(|it| atoms(it))
            .filter(|it| !is_plain(it))
            .for_each(|it| _ = others.add(it));
        let others = others.into_all();
        let (mut classes, mut samples) = (Interner::default(), Vec::new());

        // A value is a witness of its class if that is the same whatever the program's predicates
        // say, and whatever earlier messages held.
        for value in &values {
            let mut unknown = others.clone();
            unknown.retain(|atom| {
                atom.mentions(&mut |it| matches!(it, Expr::Predicate(..) | Expr::Name(_)))
                    && (value.is_some() || !atom.mentions(&mut |it| *it == Expr::Message))
            });
            let mut found = self.outcomes(terms, guards, value, &unknown)?;
            let only = found.pop_first().filter(|_| found.is_empty());
            if only.is_some_and(|class| classes.add(class) as usize == samples.len()) {
                samples.push(Sample { value: value.clone(), ..Sample::default() });
            }
        }
        // A guard that needs a predicate to hold has no witness, since that may never hold.
        let passes = |guard, value: &Option<_>| truth(&terms.guards[guard], value.as_ref());
        let mut unwitnessed = guards.clone();
        unwitnessed.retain(|&guard| values.iter().all(|value| passes(guard, value) != Some(true)));
        for value in values.iter().filter(|_| !others.is_empty()) {
            for class in self.outcomes(terms, guards, value, &others)? {
                self.unwitnessed.extend(class.iter().filter(|it| unwitnessed.contains(*it)));
                if classes.add(class.clone()) as usize == samples.len() {
                    samples.push(Sample {
                        value: value.clone(),
                        assumed: Some(class),
                        is_doubtful: true,
                    });
                }
            }
        }
        // If a guard is in one class only, then that has a member, or else the guard is dead.
        let mut counts = FxHashMap::<GuardId, usize>::default();
        classes.iter().flatten().for_each(|&guard| *counts.entry(guard).or_default() += 1);
        for (sample, class) in samples.iter_mut().zip(classes.iter()) {
            sample.is_doubtful &= class.iter().all(|guard| counts[guard] > 1);
        }
        Ok(samples)
    }

    /// Each set of `guards` that can hold for `value`, if the `free` atoms can come out in any way.
    fn outcomes(
        &mut self,
        terms: &Terms,
        guards: &BTreeSet<GuardId>,
        value: &Option<Value>,
        free: &[&Expr],
    ) -> Result<BTreeSet<Vec<GuardId>>, Fault> {
        let mut found = BTreeSet::new();
        for choice in 0..3usize.saturating_pow(free.len() as u32) {
            self.budget.spend(guards.len() * (1 + free.len()))?;
            let of_atom = |atom: &Expr| match free.iter().position(|it| *it == atom) {
                Some(at) => {
                    [Some(true), Some(false), None][choice / 3usize.saturating_pow(at as u32) % 3]
                }
                None => truth(atom, value.as_ref()),
            };
            let holds = |guard: &GuardId| decide(&terms.guards[*guard], &of_atom) == Some(true);
            found.insert(guards.iter().copied().filter(holds).collect());
            if found.len().ilog2() as usize == guards.len() {
                break;
            }
        }
        Ok(found)
    }
}

/// The truth of `guard`, from that of its atoms.
fn decide(guard: &Expr, of_atom: &impl Fn(&Expr) -> Option<bool>) -> Option<bool> {
    match guard {
        Expr::Not(inner) => decide(inner, of_atom).map(|truth| !truth),
        Expr::Chain(_, rest) if matches!(rest[0].0, Operator::And | Operator::Or) => {
            let neutral = Some(rest[0].0 == Operator::And);
            let mut truths = guard.parts().into_iter().map(|part| decide(part, of_atom));
            truths.find(|truth| *truth != neutral).unwrap_or(neutral)
        }
        _ => of_atom(guard),
    }
}
