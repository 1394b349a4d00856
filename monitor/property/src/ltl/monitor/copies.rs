//! How copies of formulas start and end: the part of a step that a warm monitor never runs.

use super::LtlMonitor;
use crate::limit::{Limit, Limited, STATES, Work};
use crate::ltl::Ltl;
use crate::ltl::automaton::{DENSE_ATOMS, VIOLATED};
use crate::ltl::facts::{FactId, Hit, Reach, arity};
use crate::ltl::rule::{self, Fact, Place, UNBOUND};
use crate::ltl::template::{Instance, Template};
use crate::name::Name;
use smallvec::{SmallVec, smallvec};

/// Unit tests cross a small one.
const COPIES: &Limit = &Limit::new(if cfg!(test) { 1000 } else { 1_000_000 }, "copies of formulas");
/// How many copies come, at least, between two attempts to forget some. A fixed set of roles then
/// keeps its copies, which costs less than starting them again.
const SPARE: usize = 256;

impl LtlMonitor {
    pub(super) fn try_add(&mut self, formulas: &Ltl) -> Limited<()> {
        for rule in &formulas.rules {
            for atom in &rule.atoms {
                self.labels_matter |= atom.name.with_text(arity) == Some(3)
                    && atom.places.get(2).is_some_and(|label| *label != Place::Any);
            }
            self.usage.watch(rule);
            let template = self.templates.insert(Template::new(rule.clone()));
            STATES.admit(self.templates.len())?;
            let seed = self.templates[template].seed(template);
            self.start(seed)?;
            let held = self.facts.entries.iter().filter(|(_, entry)| entry.held > 0);
            for fact in held.map(|(fact, _)| fact.clone()).collect::<Vec<_>>() {
                self.usage.note(&fact);
                for Hit { copy, atom } in self.hits(template, &fact)? {
                    self.copies[copy].count(atom, 1);
                }
            }
        }
        self.new_values.clear();
        self.new_copies.clear();
        Ok(())
    }

    /// Starts the copies that a fact calls for, and lists the atoms that it makes true.
    #[cold]
    pub(super) fn find_hits(&mut self, id: FactId) -> Limited<()> {
        let fact = self.facts.entries.keys()[id].clone();
        self.usage.note(&fact);
        let mut hits = SmallVec::<[Hit; 2]>::new();
        let templates: SmallVec<[usize; 8]> = self.templates.iter().map(|(id, _)| id).collect();
        for template in templates {
            hits.extend(self.hits(template, &fact)?);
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
        let entry = &mut self.facts.entries[id];
        (entry.hits, entry.reach, entry.hits_at) = (hits, reach, self.epoch);
        Ok(())
    }

    /// The same for one formula.
    fn hits(&mut self, template: usize, fact: &Fact) -> Limited<SmallVec<[Hit; 2]>> {
        let (rule, work) = (self.templates[template].rule.clone(), &Work::default());
        let bound = (0..).zip(&rule.atoms);
        let bound: SmallVec<[_; 2]> = bound
            .filter_map(|(atom, it)| Some((atom, it.bind(fact, rule.variables.len())?)))
            .collect();
        for (_, values) in &bound {
            for (variable, value) in rule::bound(values) {
                self.meet(template, variable, value, work)?;
            }
            self.ensure(template, values, work)?;
        }
        let hits = bound.iter().flat_map(|(atom, values)| {
            let copies = self.templates[template].above(values, &self.copies);
            copies.into_iter().map(|copy| Hit { copy, atom: *atom })
        });
        Ok(hits.collect())
    }

    /// Notes that a value has appeared at a variable's place.
    fn meet(&mut self, id: usize, variable: usize, value: &Name, work: &Work) -> Limited<()> {
        let template = &mut self.templates[id];
        if !template.is_lazy {
            let mut alone: SmallVec<[Name; 4]> = smallvec![UNBOUND; template.rule.variables.len()];
            alone[variable] = value.clone();
            return self.ensure(id, &alone, work);
        }
        if template.meet(variable, value) {
            self.new_values.push((id, variable));
            self.untidy = true;
            for id in template.awaiting(variable) {
                let copy = &mut self.copies[id];
                if copy.state == VIOLATED && !std::mem::replace(&mut copy.awake, true) {
                    self.awake.push(id);
                }
            }
        }
        Ok(())
    }

    /// Makes sure that there is a copy with just these values.
    fn ensure(&mut self, template: usize, values: &[Name], work: &Work) -> Limited<()> {
        for (values, parent) in self.templates[template].missing(values, &self.copies, work)? {
            let copy = self.templates[template].child(&self.copies[parent], values);
            self.start(copy)?;
        }
        Ok(())
    }

    fn start(&mut self, copy: Instance) -> Limited<()> {
        // The limit itself is applied once the event is over, when copies at rest can be forgotten.
        COPIES.admit(self.copies.len() / 2)?;
        let template = &mut self.templates[copy.template];
        template.started += u64::from(template.may_count(&copy));
        self.open += usize::from(copy.is_complete());
        let id = self.copies.insert(copy);
        template.list(id, &self.copies[id]);
        self.awake.push(id);
        self.new_copies.push(id);
        (self.untidy, self.growth, self.epoch) = (true, self.growth + 1, self.epoch + 1);
        Ok(())
    }

    /// Removes a complete copy that is satisfied.
    #[cold]
    pub(super) fn retire(&mut self, id: usize) {
        let copy = self.copies.remove(id);
        self.templates[copy.template].unlist(id, &copy.values, true);
        if copy.values.is_empty() {
            self.templates.remove(copy.template);
        }
        (self.open, self.satisfied, self.epoch) =
            (self.open - 1, self.satisfied + 1, self.epoch + 1);
    }

    /// Keeps memory bounded, by dropping what can be worked out again.
    #[cold]
    pub(super) fn tidy(&mut self) -> Limited<()> {
        self.untidy = false;
        self.new_values.clear();
        self.new_copies.clear();
        if self.growth > self.allowance.max(SPARE) {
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
    /// over about as many new copies as there are to look through.
    fn forget(&mut self) -> Limited<()> {
        let size = |templates: &slab::Slab<Template>| templates.iter().map(|it| it.1.size()).sum();
        let is_full = COPIES.admit(size(&self.templates)).is_err();
        self.templates.iter_mut().for_each(|(_, it)| it.forget(&mut self.copies, is_full));
        self.awake.retain(|id| self.copies.contains(*id));
        self.open = self.copies.iter().filter(|(_, copy)| copy.is_complete()).count();
        let size: usize = size(&self.templates);
        let room = COPIES.most.saturating_sub(size).max(COPIES.most / 8);
        (self.growth, self.allowance, self.epoch) = (0, size.min(room), self.epoch + 1);
        COPIES.admit(size)
    }

    /// Takes back the values and copies that the event being judged has added.
    pub(super) fn unstart(&mut self) {
        if self.new_values.is_empty() && self.new_copies.is_empty() {
            return;
        }
        for id in self.new_copies.drain(..).rev() {
            let copy = self.copies.remove(id);
            let template = &mut self.templates[copy.template];
            template.unlist(id, &copy.values, false);
            template.started -= u64::from(template.may_count(&copy));
            self.open -= usize::from(copy.is_complete());
        }
        self.awake.retain(|id| self.copies.contains(*id));
        for (template, variable) in self.new_values.drain(..) {
            self.templates[template].unmeet(variable);
        }
        self.epoch += 1;
    }
}

#[cfg(test)]
mod tests {
    use crate::ltl::Ltl;
    use crate::trace::{Event, Op};
    use crate::{Checker, Verdict};

    /// The verdict at the end of 5000 jobs, each of which sets `atom` and releases it.
    fn after_many(formula: &str, atom: &str) -> (Verdict, String) {
        let mut monitor = Ltl::parse(&format!("rule: {formula};")).unwrap().monitor();
        for job in 0..5000 {
            let fact = vec![atom.replace('#', &job.to_string()).into()];
            let _ = monitor.step(&Event::new(Op::props(fact.clone(), vec![])));
            let _ = monitor.step(&Event::new(Op::props(vec![], fact)));
        }
        (monitor.finish(), monitor.explain())
    }

    #[test]
    fn only_copies_that_must_be_remembered_count_towards_the_limit() {
        for (formula, atom) in [
            ("forall j: G (a(j) -> F b(j))", "a(#)"),
            ("forall j: F a(j)", "a(#)"),
            ("forall i, j: F a(i, j) || G !b", "a(#, #)"),
        ] {
            let (verdict, why) = after_many(formula, atom);
            assert!(verdict == Verdict::Unknown && why.contains("1000 copies"), "{formula}: {why}");
        }
        for (formula, atom) in [
            ("forall j: G (a(j) -> F !a(j))", "a(#)"),
            ("forall j: b(j) R (a(j) -> F !a(j))", "a(#)"),
            ("forall i, j: G (a(i, j) -> F !a(i, j))", "a(#, #)"),
            ("forall i, j: G (b(i) -> G !a(i, j))", "a(#, #)"),
        ] {
            assert_eq!(after_many(formula, atom).0, Verdict::Satisfied, "{formula}");
        }
    }
}
