//! A formula at run time: the values that its variables have taken, and a copy for each combination.
//!
//! A formula without `forall` is the template whose one combination is the empty one.

use super::automaton::{Automaton, State, Valuation, bits};
use super::facts::{Fact, Facts, event_arity};
use super::local::Table;
use super::rest::Rest;
use super::rule::{Atom, Place, Rule};
use super::slab::Slab;
use crate::limit::{Limit, Limited, STATES, Work};
use crate::name::Name;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::sync::Arc;

const VALUES: &Limit = &Limit::new(1_000_000, "values of one variable");

/// One copy of a formula. It fills a cache line, so threads that move different copies share none.
#[derive(Clone, Debug)]
#[repr(align(64))]
pub(super) struct Instance {
    /// For each atom, how many facts make it true.
    pub counts: SmallVec<[u32; 6]>,
    pub state: State,
    /// The state after the event that is being judged.
    pub next: State,
    pub template: u32,
    /// False only if an event that changes none of its atoms leaves it as it is.
    pub awake: bool,
    /// Whether its violation has been overlooked. It then stays in its state, and objects to
    /// nothing, until an event comes that it can take.
    pub is_excused: bool,
    /// The atoms whose count is not 0.
    pub valuation: Valuation,
    pub values: Box<[Name]>,
}

impl Instance {
    #[inline(always)]
    pub fn count(&mut self, atom: u32, change: i32) {
        let count = &mut self.counts[atom as usize];
        *count = count.wrapping_add_signed(change);
        let bit = Valuation::unbounded_shl(1, atom);
        self.valuation = self.valuation & !bit | if *count != 0 { bit } else { 0 };
    }
}

/// The values that one variable has taken.
#[derive(Clone, Debug, Default)]
struct Domain {
    in_order: Vec<Name>,
    copies: FxHashMap<Name, Copies>,
}

/// The copies in which a variable has one value.
#[derive(Clone, Debug, Default)]
struct Copies {
    undecided: SmallVec<[u32; 2]>,
    /// Whether one was satisfied. The value must then be remembered, or that copy would start again.
    any_satisfied: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Template {
    pub automaton: Automaton,
    pub rule: Arc<Rule>,
    /// How many copies there have been.
    pub started: u64,
    /// Whether some value was forgotten. Its copies are still undecided.
    pub has_forgotten: bool,
    rest: Option<Rest>,
    undecided: Vec<u32>,
    domains: Vec<Domain>,
    /// The formula's table, if it is local.
    pub local: Option<Arc<Table>>,
}

impl Template {
    pub fn new(rule: Arc<Rule>) -> Template {
        let domains = vec![Domain::default(); rule.variables.len()];
        let mut automaton = Automaton::new(&rule);
        let local = Table::new(&rule, &mut automaton).map(Arc::new);
        let rest = Rest::of(&rule).filter(|_| !domains.is_empty());
        Template {
            automaton,
            rule,
            started: 0,
            has_forgotten: false,
            rest,
            undecided: Vec::new(),
            domains,
            local,
        }
    }

    /// The undecided copies in which the first variable is `value`, if it has taken that value.
    pub fn copies_with(&self, value: &Name) -> Option<&[u32]> {
        Some(&self.domains.first()?.copies.get(value)?.undecided)
    }

    /// Notes a value of a variable, and says whether it is new.
    pub fn meet(&mut self, variable: usize, value: &Name) -> Limited<bool> {
        let domain = &mut self.domains[variable];
        if domain.copies.contains_key(value) {
            return Ok(false);
        }
        VALUES.admit(domain.in_order.len() + 1)?;
        domain.copies.insert(value.clone(), Copies::default());
        domain.in_order.push(value.clone());
        Ok(true)
    }

    /// Takes back the latest [`Template::meet`] of a new value.
    pub fn unmeet(&mut self, variable: usize) {
        let domain = &mut self.domains[variable];
        domain.in_order.pop().map(|value| domain.copies.remove(&value));
    }

    /// The combinations, allowed by `where`, in which `variable` has its newest value.
    pub fn newest_combinations(&self, variable: usize) -> Limited<Vec<Box<[Name]>>> {
        let mut found = Vec::new();
        if self.domains.iter().all(|domain| !domain.in_order.is_empty()) {
            self.combine(variable, &mut Vec::new(), &mut found, &Work::default())?;
        }
        Ok(found)
    }

    fn combine(
        &self,
        fixed: usize,
        values: &mut Vec<Name>,
        found: &mut Vec<Box<[Name]>>,
        work: &Work,
    ) -> Limited<()> {
        work.spend(1 + self.rule.distinct.len())?;
        let clash = |(left, right): &(Place, Place)| {
            left.value(values).is_some_and(|left| Some(left) == right.value(values))
        };
        if self.rule.distinct.iter().any(clash) {
            return Ok(());
        }
        let Some(Domain { in_order, .. }) = self.domains.get(values.len()) else {
            found.push(values[..].into());
            return STATES.admit(found.len());
        };
        let first = if values.len() == fixed { in_order.len() - 1 } else { 0 };
        for value in &in_order[first..] {
            values.push(value.clone());
            self.combine(fixed, values, found, work)?;
            values.pop();
        }
        Ok(())
    }

    /// A copy that has seen no event, but knows what holds now.
    pub fn copy(&mut self, template: u32, values: Box<[Name]>, facts: &Facts) -> Instance {
        let counts: SmallVec<_> =
            self.rule.atoms.iter().map(|atom| count(atom, &values, facts)).collect();
        let state = self.automaton.start(&self.rule);
        Instance {
            valuation: bits(&counts) as Valuation,
            counts,
            state,
            next: state,
            template,
            awake: true,
            is_excused: false,
            values,
        }
    }

    pub fn list(&mut self, id: u32, values: &[Name]) {
        self.started += 1;
        self.undecided.push(id);
        for (domain, value) in self.domains.iter_mut().zip(values) {
            domain.copies.entry(value.clone()).or_default().undecided.push(id);
        }
    }

    pub fn unlist(&mut self, id: u32, values: &[Name], is_satisfied: bool) {
        self.undecided.retain(|&other| other != id);
        for (domain, value) in self.domains.iter_mut().zip(values) {
            let copies = domain.copies.entry(value.clone()).or_default();
            copies.undecided.retain(|other| *other != id);
            copies.any_satisfied |= is_satisfied;
        }
    }

    /// How many values its variables remember.
    pub fn values(&self) -> usize {
        self.domains.iter().map(|domain| domain.in_order.len()).sum()
    }

    /// Forgets the values whose copies are all at [`Rest`], and removes those copies.
    ///
    /// If a forgotten copy could still be satisfied, the verdict would stay `pending` when it should
    /// not. So such copies go only if the monitor `is_full`, and would otherwise give no verdict.
    pub fn forget(&mut self, copies: &mut Slab<Instance>, facts: &Facts, is_full: bool) {
        let rule = &*self.rule;
        let Some(rest) = self.rest.as_ref().filter(|rest| is_full || rest.is_endless(rule)) else {
            return;
        };
        let mut held = FxHashMap::<(usize, Name), SmallVec<[u32; 4]>>::default();
        for entry in facts.entries.iter().filter(|entry| entry.held > 0) {
            for (index, atom) in (0..).zip(&rule.atoms) {
                for (variable, value) in atom.bind(&entry.fact).into_iter().flatten() {
                    if self.domains[variable].copies.contains_key(value) {
                        let atoms = held.entry((variable, value.clone())).or_default();
                        atoms.extend((!atoms.contains(&index)).then_some(index));
                    }
                }
            }
        }
        let mut gone = FxHashSet::default();
        for (variable, domain) in self.domains.iter_mut().enumerate() {
            let mut lasts = FxHashMap::default();
            domain.copies.retain(|value, Copies { undecided, any_satisfied }| {
                let rests = |&id: &u32| rest.is(self.automaton.remainder(copies[id].state));
                let held = held.get(&(variable, value.clone())).map_or(&[][..], |atoms| atoms);
                let forget = !*any_satisfied
                    && undecided.iter().all(rests)
                    && *lasts.entry(held).or_insert_with(|| rest.lasts(rule, variable, held));
                if forget {
                    gone.extend(undecided.iter().copied());
                    self.has_forgotten = true;
                }
                !forget
            });
            domain.in_order.retain(|value| domain.copies.contains_key(value));
        }
        self.undecided.retain(|id| !gone.contains(id));
        for copies in self.domains.iter_mut().flat_map(|domain| domain.copies.values_mut()) {
            copies.undecided.retain(|id| !gone.contains(id));
        }
        gone.into_iter().for_each(|id| drop(copies.remove(id)));
    }

    /// A short list that has every undecided copy which agrees with `bound`.
    pub fn candidates(&self, bound: &[(usize, &Name)]) -> &[u32] {
        let lists = bound.iter().map(|&(variable, value)| {
            self.domains[variable].copies.get(value).map_or(&[][..], |copies| &copies.undecided)
        });
        lists.min_by_key(|copies| copies.len()).unwrap_or(&self.undecided)
    }
}

/// How many of the facts that hold make `atom` true.
fn count(atom: &Atom, values: &[Name], facts: &Facts) -> u32 {
    if !atom.places.contains(&Place::Any) {
        let args = atom.places.iter().map(|place| place.value(values).cloned()).collect();
        return facts.holds(&Fact { name: atom.name.clone(), args }).into();
    }
    if event_arity(&atom.name.to_string()) == Some(atom.places.len()) {
        return 0;
    }
    let held = facts.entries.iter().filter(|entry| entry.held > 0);
    held.filter(|entry| atom.matches(&entry.fact, values)).count() as u32
}
