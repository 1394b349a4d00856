//! How copies of formulas start and end: the part of a step that a warm monitor never runs.

use super::LtlMonitor;
use crate::limit::{Limited, STATES};
use crate::ltl::Ltl;
use crate::ltl::automaton::DENSE_ATOMS;
use crate::ltl::facts::{Fact, FactId, Hit, Reach};
use crate::ltl::rule::Place;
use crate::ltl::template::Template;
use crate::name::Name;
use smallvec::SmallVec;

/// How many values and copies come, at least, between two attempts to forget some. A fixed set of
/// roles then keeps its copies, which costs less than starting them again.
const SPARE: usize = 256;

impl LtlMonitor {
    pub(super) fn try_add(&mut self, formulas: &Ltl) -> Limited<()> {
        self.epoch += 1;
        for rule in &formulas.rules {
            let labels = rule.atoms.iter().filter(|atom| {
                ["send", "recv", "sync"].iter().any(|name| atom.name == Name::new(name))
            });
            self.labels_matter |=
                labels.filter_map(|atom| atom.places.get(2)).any(|place| *place != Place::Any);
            let template = self.templates.insert(Template::new(rule.clone()));
            self.unstarted += 1;
            STATES.admit(self.templates.len())?;
            if rule.variables.is_empty() {
                self.start(template, Box::new([]))?;
                continue;
            }
            let held = self.facts.entries.iter().filter(|entry| entry.held > 0);
            for fact in held.map(|entry| entry.fact.clone()).collect::<Vec<_>>() {
                self.meet(template, &fact)?;
            }
        }
        self.new_values.clear();
        self.new_copies.clear();
        Ok(())
    }

    /// Starts the copies that `fact` calls for, and lists the atoms that it makes true.
    #[cold]
    pub(super) fn find_hits(&mut self, id: FactId) -> Limited<()> {
        let fact = self.facts.entries[id as usize].fact.clone();
        let mut hits = SmallVec::<[Hit; 2]>::new();
        let templates: SmallVec<[u32; 8]> = self.templates.iter().map(|(id, _)| id).collect();
        for template in templates {
            self.meet(template, &fact)?;
            let template = &self.templates[template];
            for (atom, pattern) in (0..).zip(&template.rule.atoms) {
                let Some(bound) = pattern.bind(&fact) else { continue };
                let copies = template.candidates(&bound).iter();
                let agree = |&&copy: &&u32| pattern.matches(&fact, &self.copies[copy].values);
                hits.extend(copies.filter(agree).map(|&copy| Hit { copy, atom }));
            }
        }
        let alone = |id| {
            hits.iter().all(|hit| hit.copy == id) && self.copies[id].counts.len() <= DENSE_ATOMS
        };
        let reach = match hits.first() {
            None => Reach::Nobody,
            Some(first) if alone(first.copy) => {
                Reach::One(first.copy, hits.iter().map(|hit| 1 << hit.atom).sum())
            }
            Some(_) => Reach::Many,
        };
        let entry = &mut self.facts.entries[id as usize];
        (entry.hits, entry.reach, entry.hits_at) = (hits, reach, self.epoch);
        Ok(())
    }

    /// Gives a template's variables the values that `fact` has at their places.
    fn meet(&mut self, template: u32, fact: &Fact) -> Limited<()> {
        if self.templates[template].rule.variables.is_empty() {
            return Ok(());
        }
        let rule = self.templates[template].rule.clone();
        for (variable, value) in rule.atoms.iter().filter_map(|atom| atom.bind(fact)).flatten() {
            if self.templates[template].meet(variable, value)? {
                self.new_values.push((template, variable));
                self.untidy = true;
                self.growth += 1;
                for values in self.templates[template].newest_combinations(variable)? {
                    self.start(template, values)?;
                }
            }
        }
        Ok(())
    }

    fn start(&mut self, template_id: u32, values: Box<[Name]>) -> Limited<()> {
        // The limit itself is applied once the event is over, when copies at rest can be forgotten.
        STATES.admit(self.copies.len().saturating_sub(STATES.most))?;
        self.untidy = true;
        self.growth += 1;
        let template = &mut self.templates[template_id];
        self.unstarted -= usize::from(template.started == 0);
        let id = self.copies.insert(template.copy(template_id, values, &self.facts));
        template.list(id, &self.copies[id].values);
        self.awake.push(id);
        self.new_copies.push(id);
        self.epoch += 1;
        Ok(())
    }

    #[cold]
    pub(super) fn retire(&mut self, id: u32) {
        let copy = self.copies.remove(id);
        self.templates[copy.template].unlist(id, &copy.values, true);
        if copy.values.is_empty() {
            self.templates.remove(copy.template);
        }
        self.satisfied += 1;
        self.epoch += 1;
    }

    /// Keeps memory bounded, by dropping what can be worked out again.
    #[cold]
    pub(super) fn tidy(&mut self) -> Limited<()> {
        self.untidy = false;
        self.new_values.clear();
        self.new_copies.clear();
        if self.growth > self.allowance.max(SPARE) || self.copies.len() > STATES.most {
            self.forget()?;
        }
        for (id, Template { automaton, rule, .. }) in self.templates.iter_mut() {
            if automaton.is_crowded() {
                let own = self.copies.iter_mut().filter(|(_, copy)| copy.template == id);
                automaton.forget(rule, own.map(|(_, copy)| &mut copy.state));
            }
        }
        if self.facts.crowded { self.facts.sweep() } else { Ok(()) }
    }

    /// Forgets the copies that nothing can tell from new ones. The time that this takes is spread
    /// over as many new values and copies as there are things to look through.
    fn forget(&mut self) -> Limited<()> {
        let is_full = self.copies.len() > STATES.most;
        let mut values = 0;
        for (_, template) in self.templates.iter_mut() {
            template.forget(&mut self.copies, &self.facts, is_full);
            values += template.values();
        }
        self.awake.retain(|id| self.copies.contains(*id));
        self.epoch += 1;
        let held = self.facts.entries.iter().filter(|entry| entry.held > 0).count();
        (self.growth, self.allowance) = (0, values + self.copies.len() + held);
        STATES.admit(self.copies.len())
    }

    /// Takes back the values and copies that the event being judged has added.
    pub(super) fn unstart(&mut self) {
        if self.new_values.is_empty() {
            return;
        }
        self.awake.retain(|id| !self.new_copies.contains(id));
        for id in self.new_copies.drain(..).rev() {
            let copy = self.copies.remove(id);
            let template = &mut self.templates[copy.template];
            template.unlist(id, &copy.values, false);
            template.started -= 1;
            self.unstarted += usize::from(template.started == 0);
        }
        for (template, variable) in self.new_values.drain(..) {
            self.templates[template].unmeet(variable);
        }
        self.epoch += 1;
    }
}
