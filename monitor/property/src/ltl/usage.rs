//! Which atoms the run has never made true. A misspelt atom is always false, and then a formula
//! such as `G !Faild` holds without having checked anything.

use super::explain::{LISTED, atom_text, fact_text};
use super::facts::arity;
use super::parse::as_operators;
use super::rule::{Atom, Fact, Place, Rule};
use crate::name::Name;
use indexmap::IndexMap;
use itertools::Itertools;
use std::sync::Arc;

/// The most atoms that are watched, and the most names of facts that are kept to suggest one.
const KEPT: usize = 256;
/// The most facts of one name that are kept.
const SAMPLES: usize = 16;

/// The kinds of event that can make an atom true.
#[derive(Clone, Copy)]
pub(super) enum Family {
    Propositions = 1,
    Channels = 2,
    Locks = 4,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Usage {
    never_true: Vec<(Arc<Rule>, usize)>,
    facts: IndexMap<Name, Vec<Arc<Fact>>>,
    /// The families that the formulas are about, and those of which there has been an event.
    wanted: u8,
    seen: u8,
}

impl Usage {
    pub fn watch(&mut self, rule: &Arc<Rule>) {
        for (index, atom) in rule.atoms.iter().enumerate() {
            self.wanted |= match atom.name.with_text(arity) == Some(atom.places.len()) {
                false => Family::Propositions,
                true if atom.name.is("holds") => Family::Locks,
                true => Family::Channels,
            } as u8;
            if self.never_true.len() < KEPT && !self.is_never_true(atom) {
                self.never_true.push((rule.clone(), index));
            }
        }
    }

    #[inline(always)]
    pub fn see(&mut self, family: Family) {
        self.seen |= family as u8;
    }

    /// Notes a fact that is true.
    pub fn note(&mut self, fact: &Arc<Fact>) {
        self.never_true
            .retain(|(rule, atom)| rule.atoms[*atom].bind(fact, rule.variables.len()).is_none());
        if !self.never_true.is_empty()
            && (self.facts.len() < KEPT || self.facts.contains_key(&fact.name))
        {
            let samples = self.facts.entry(fact.name.clone()).or_default();
            if samples.len() < SAMPLES && !samples.contains(fact) {
                samples.push(fact.clone());
            }
        }
    }

    pub fn is_never_true(&self, atom: &Atom) -> bool {
        self.never_true.iter().any(|(rule, index)| rule.atoms[*index] == *atom)
    }

    pub fn vacuity(&self) -> Option<String> {
        let kinds = ["sets a proposition", "is an action of a channel", "takes a lock"];
        let wanted = (0..).zip(kinds).filter(|(bit, _)| self.wanted >> bit & 1 == 1);
        let wanted = wanted.map(|(_, kind)| kind).join(" or ");
        (self.wanted != 0 && self.wanted & self.seen == 0).then(|| format!("no event {wanted}"))
    }

    /// `report`, with a line for each atom that was never true.
    pub fn noted_in(&self, mut report: String) -> String {
        for (rule, atom) in self.never_true.iter().take(LISTED) {
            let atom = &rule.atoms[*atom];
            report += &format!("\nnever true: {}", atom_text(rule, atom, &[]));
            let near = self.suggestion(rule, atom);
            report.extend(near.map(|near| format!("; did you mean `{near}`?")));
        }
        report
    }

    fn suggestion(&self, rule: &Rule, atom: &Atom) -> Option<String> {
        let is_true = |operand: &str| self.facts.contains_key(&Name::new(operand));
        if let Some(apart) = atom.name.with_text(|name| as_operators(name, is_true)) {
            return Some(apart);
        }
        // What another atom names is no misspelling of this one.
        let is_named =
            |fact: &Fact| rule.atoms.iter().any(|it| it.bind(fact, rule.variables.len()).is_some());
        let facts = self.facts.values().flatten().filter(|fact| !is_named(fact));
        let near = facts.filter_map(|fact| Some((distance(atom, fact)?, fact)));
        near.min_by_key(|(distance, _)| *distance).map(|(_, fact)| fact_text(fact, atom))
    }
}

/// How many slips would turn `atom` into one that `fact` makes true, if that is few.
fn distance(atom: &Atom, fact: &Fact) -> Option<usize> {
    let slips = |written: &Name, found: &Name| {
        let [written, found] =
            [written, found].map(|name| format!("{:.64}", name.to_string().to_lowercase()));
        Some(strsim::osa_distance(&written, &found))
            .filter(|slips| 3 * slips <= written.chars().count())
    };
    let mut all = slips(&atom.name, &fact.name)? + atom.places.len().abs_diff(fact.args.len());
    for (place, arg) in atom.places.iter().zip(&fact.args) {
        if let Place::Value(written) = place {
            all += slips(written, arg.as_ref()?)?;
        }
    }
    (all <= 2).then_some(all)
}
