//! A formula at run time: the values that its variables have taken, and a copy for each combination.
//!
//! A formula without `forall` is the template whose one combination is the empty one.

use super::automaton::{Automaton, State, Valuation, bits};
use super::facts::{Fact, Facts, event_arity};
use super::local::Table;
use super::rule::{Atom, Place, Rule};
use crate::property::limit::{Limit, Limited, STATES, Work};
use crate::property::name::Name;
use rustc_hash::FxHashMap;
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
    /// The undecided copies in which the variable has each value.
    copies: FxHashMap<Name, SmallVec<[u32; 2]>>,
}

#[derive(Clone, Debug)]
pub(super) struct Template {
    pub automaton: Automaton,
    pub rule: Arc<Rule>,
    /// How many copies there have been.
    pub started: u64,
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
        Template { automaton, rule, started: 0, undecided: Vec::new(), domains, local }
    }

    /// The undecided copies in which the first variable is `value`, if it has taken that value.
    pub fn copies_with(&self, value: &Name) -> Option<&[u32]> {
        Some(self.domains.first()?.copies.get(value)?)
    }

    /// Notes a value of a variable, and says whether it is new.
    pub fn meet(&mut self, variable: usize, value: &Name) -> Limited<bool> {
        let domain = &mut self.domains[variable];
        if domain.copies.contains_key(value) {
            return Ok(false);
        }
        VALUES.admit(domain.in_order.len() + 1)?;
        domain.copies.insert(value.clone(), SmallVec::new());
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
            values,
        }
    }

    pub fn list(&mut self, id: u32, values: &[Name]) {
        self.started += 1;
        self.undecided.push(id);
        for (domain, value) in self.domains.iter_mut().zip(values) {
            domain.copies.entry(value.clone()).or_default().push(id);
        }
    }

    pub fn unlist(&mut self, id: u32, values: &[Name]) {
        self.undecided.retain(|&other| other != id);
        for (domain, value) in self.domains.iter_mut().zip(values) {
            domain.copies.entry(value.clone()).or_default().retain(|other| *other != id);
        }
    }

    /// A short list that has every undecided copy which agrees with `bound`.
    pub fn candidates(&self, bound: &[(usize, &Name)]) -> &[u32] {
        let lists = bound.iter().map(|&(variable, value)| {
            self.domains[variable].copies.get(value).map_or(&[][..], |copies| copies)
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

/// A list whose items keep their numbers, and whose gaps are filled again.
#[derive(Clone, Debug)]
pub(super) struct Slab<T> {
    items: Vec<Option<T>>,
    free: Vec<u32>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Slab { items: Vec::new(), free: Vec::new() }
    }
}

impl<T> Slab<T> {
    pub fn insert(&mut self, item: T) -> u32 {
        let id = self.free.pop().unwrap_or_else(|| {
            self.items.push(None);
            self.items.len() as u32 - 1
        });
        self.items[id as usize] = Some(item);
        id
    }

    pub fn remove(&mut self, id: u32) -> T {
        self.free.push(id);
        self.items[id as usize].take().expect("an item is removed once")
    }

    pub fn len(&self) -> usize {
        self.items.len() - self.free.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(&self.items).filter_map(|(id, item)| Some((id, item.as_ref()?)))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (u32, &mut T)> {
        (0..).zip(&mut self.items).filter_map(|(id, item)| Some((id, item.as_mut()?)))
    }
}

impl<T> std::ops::Index<u32> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: u32) -> &T {
        self.items[id as usize].as_ref().expect("no number outlives its item")
    }
}

impl<T> std::ops::IndexMut<u32> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut T {
        self.items[id as usize].as_mut().expect("no number outlives its item")
    }
}
