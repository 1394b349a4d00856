//! A formula at run time, and its copies: parametric trace slicing (Chen and Roşu, "Parametric
//! Trace Slicing and Monitoring").
//!
//! A copy binds some of the variables, and stands for every combination of values that extends it
//! and no copy with more values. A new copy starts in the state of the one that stood for it until
//! then. The *seed* binds nothing and takes no step, so a copy starts with its first value. A
//! formula without `forall` has only the seed, which is then an ordinary copy.
//!
//! Invariant: two copies that agree have their union as a copy too, unless `where` rules that out.
//! So of the copies below a combination, one is the greatest.

use super::automaton::{Automaton, SATISFIED, State, Valuation};
use super::local::Table;
use super::rest::Rest;
use super::rule::{Place, Rule, UNBOUND, bound};
use crate::limit::{Limit, Limited, Work};
use crate::name::Name;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use slab::Slab;
use smallvec::SmallVec;
use std::collections::BTreeSet;
use std::sync::Arc;

const VALUES: &Limit = &Limit::new(1_000_000, "values of one variable");

/// A value or [`UNBOUND`] for each variable.
pub(super) type Values = Arc<[Name]>;
/// A set of variables.
type Mask = u32;

/// One copy of a formula.
#[derive(Clone, Debug, Default)]
pub(super) struct Instance {
    /// For each atom, how many facts make it true.
    pub counts: SmallVec<[u32; 6]>,
    /// That of a seed is [`SATISFIED`], which no event changes.
    pub state: State,
    /// The state after the event that is being judged.
    pub next: State,
    pub template: usize,
    /// False only if an event that changes none of its atoms leaves it as it is.
    pub awake: bool,
    /// Whether its violation has been overlooked. It then stays in its state, and objects to
    /// nothing, until an event comes that it can take.
    pub is_excused: bool,
    /// The atoms whose count is not 0.
    pub valuation: Valuation,
    pub values: Values,
}

impl Instance {
    #[inline(always)]
    pub fn count(&mut self, atom: u32, change: i32) {
        let count = &mut self.counts[atom as usize];
        *count = count.wrapping_add_signed(change);
        let bit = Valuation::unbounded_shl(1, atom);
        self.valuation = self.valuation & !bit | if *count != 0 { bit } else { 0 };
    }

    pub fn is_complete(&self) -> bool {
        !self.values.contains(&UNBOUND)
    }

    pub fn is_seed(&self) -> bool {
        !self.is_complete() && mask(&self.values) == 0
    }
}

fn mask(values: &[Name]) -> Mask {
    values.iter().rfold(0, |mask, value| mask << 1 | Mask::from(*value != UNBOUND))
}

#[derive(Clone, Debug, Default)]
pub(super) struct Template {
    pub automaton: Automaton,
    pub rule: Arc<Rule>,
    /// How many copies there have been that [may count](Template::may_count).
    pub started: u64,
    /// Whether some copy was forgotten. It is still undecided.
    pub has_forgotten: bool,
    /// Whether only what an atom binds gets a copy, and not each value alone. Otherwise the copies
    /// come to every combination, which is needed if it matters when each starts or is satisfied.
    pub is_lazy: bool,
    rest: Option<Rest>,
    /// `None` for a complete copy that was satisfied, which must not start again.
    copies: FxHashMap<Values, Option<usize>>,
    /// The sets of variables that copies bind, the largest first.
    masks: Vec<Mask>,
    live: BTreeSet<usize>,
    /// With several variables: the live copies in which one has a value, or is unbound.
    with_value: FxHashMap<(usize, Name), BTreeSet<usize>>,
    /// If it is lazy: the values so far of each variable that a copy can lack and yet be false.
    domains: Vec<Option<IndexSet<Name, FxBuildHasher>>>,
    /// The variables for whose next value a false copy may be waiting.
    awaited: Mask,
    /// The formula's table, if it is local.
    pub local: Option<Arc<Table>>,
}

impl Template {
    pub fn new(rule: Arc<Rule>) -> Template {
        let mut automaton = Automaton::new(&rule);
        let local = Table::new(&rule, &mut automaton).map(Arc::new);
        let (rest, variables) = (Rest::of(&rule), rule.variables.len());
        let lazy = rest.as_ref().filter(|rest| variables > 1 && rest.is_endless(&rule));
        let domain = |variable: usize| lazy.filter(|rest| !rest.lasts(&rule, 1 << variable));
        let domains = (0..variables).map(|it| domain(it).map(|_| IndexSet::default())).collect();
        let is_lazy = lazy.is_some();
        Template { automaton, rule, is_lazy, rest, domains, local, ..Template::default() }
    }

    pub fn seed(&mut self, template: usize) -> Instance {
        let values: Values = vec![UNBOUND; self.rule.variables.len()].into();
        let state = if values.is_empty() { self.automaton.start(&self.rule) } else { SATISFIED };
        let counts = vec![0; self.rule.atoms.len()].into();
        Instance { counts, state, template, awake: true, values, ..Instance::default() }
    }

    /// The copy that `parent` becomes with more `values`.
    pub fn child(&mut self, parent: &Instance, values: Values) -> Instance {
        let state = if parent.is_seed() { self.automaton.start(&self.rule) } else { parent.state };
        Instance { state, values, awake: true, ..parent.clone() }
    }

    /// How many copies it has or remembers.
    pub fn size(&self) -> usize {
        self.copies.len()
    }

    /// The copy with just these values, if there has been one: `None` inside once it is satisfied.
    pub fn find(&self, values: &[Name]) -> Option<Option<usize>> {
        self.copies.get(values).copied()
    }

    /// Whether `where` allows these values.
    pub fn allows(&self, values: &[Name]) -> bool {
        let clash = |(left, right): &(Place, Place)| {
            left.value(values)
                .is_some_and(|left| *left != UNBOUND && Some(left) == right.value(values))
        };
        !self.rule.distinct.iter().any(clash)
    }

    /// Whether `copy` can stand for a combination of values that have all appeared.
    pub fn may_count(&self, copy: &Instance) -> bool {
        copy.is_complete() || (self.is_lazy && !copy.is_seed())
    }

    pub fn list(&mut self, id: usize, copy: &Instance) {
        let own = mask(&copy.values);
        let order = |mask: &Mask| (mask.count_zeros(), *mask);
        if let Err(place) = self.masks.binary_search_by_key(&order(&own), order) {
            self.masks.insert(place, own);
        }
        self.copies.insert(copy.values.clone(), Some(id));
        self.live.insert(id);
        for key in copy.values.iter().cloned().enumerate().filter(|_| copy.values.len() > 1) {
            self.with_value.entry(key).or_default().insert(id);
        }
    }

    pub fn unlist(&mut self, id: usize, values: &Values, is_satisfied: bool) {
        match is_satisfied {
            true => self.copies.insert(values.clone(), None),
            false => self.copies.remove(values),
        };
        self.live.remove(&id);
        for key in values.iter().cloned().enumerate().filter(|_| values.len() > 1) {
            if self.with_value.get_mut(&key).is_some_and(|all| all.remove(&id) && all.is_empty()) {
                self.with_value.remove(&key);
            }
        }
    }

    /// Notes a value that may complete a copy, and says whether it is new.
    pub fn meet(&mut self, variable: usize, value: &Name) -> bool {
        let domain = self.domains[variable].as_mut().filter(|it| it.len() <= VALUES.most);
        domain.is_some_and(|domain| domain.insert(value.clone()))
    }

    /// Takes back the latest [`Template::meet`] of a new value.
    pub fn unmeet(&mut self, variable: usize) {
        self.domains[variable].as_mut().map(IndexSet::pop);
    }

    /// Notes that `copy` is false, and does not count yet.
    pub fn await_values(&mut self, copy: &Instance) {
        self.awaited |= !mask(&copy.values);
    }

    /// The copies that a new value of `variable` may make count although they are false.
    pub fn awaiting(&self, variable: usize) -> impl Iterator<Item = usize> {
        let is_awaited = self.awaited >> variable & 1 == 1;
        is_awaited.then(|| self.with(variable, &UNBOUND)).into_iter().flatten().copied()
    }

    fn with(&self, variable: usize, value: &Name) -> &BTreeSet<usize> {
        static NONE: BTreeSet<usize> = BTreeSet::new();
        self.with_value.get(&(variable, value.clone())).unwrap_or(&NONE)
    }

    /// The live copies that have all of these `values`.
    pub fn above(&self, values: &[Name], copies: &Slab<Instance>) -> SmallVec<[usize; 2]> {
        if !values.contains(&UNBOUND) {
            return self.find(values).flatten().into_iter().collect();
        }
        let fewest =
            bound(values).map(|(at, value)| self.with(at, value)).min_by_key(|all| all.len());
        let has_all =
            |id: &usize| bound(values).all(|(at, value)| copies[*id].values[at] == *value);
        fewest.unwrap_or(&self.live).iter().copied().filter(has_all).collect()
    }

    /// The copies that have some of these `values` and no others, the greatest first.
    fn below(&self, values: &[Name]) -> impl Iterator<Item = (Mask, Option<usize>)> {
        let own = mask(values);
        self.masks.iter().filter(move |&mask| mask & !own == 0).filter_map(move |&mask| {
            let kept = |(at, value): (usize, &Name)| {
                if mask >> at & 1 == 1 { value.clone() } else { UNBOUND }
            };
            let part: SmallVec<[Name; 4]> = values.iter().enumerate().map(kept).collect();
            Some((mask, self.find(&part)?))
        })
    }

    /// The copies that must start for `values` to have one, each with the one that stood for it.
    pub fn missing(
        &self,
        values: &[Name],
        copies: &Slab<Instance>,
        work: &Work,
    ) -> Limited<Vec<(Values, usize)>> {
        let is_missing = |values: &[Name]| self.find(values).is_none() && self.allows(values);
        if !is_missing(values) {
            return Ok(Vec::new());
        }
        let mut unions = IndexSet::<Values, FxBuildHasher>::from_iter([values.into()]);
        if values.contains(&UNBOUND) {
            let lists =
                bound(values).map(|(at, value)| [self.with(at, value), self.with(at, &UNBOUND)]);
            let fewest = lists.min_by_key(|[same, unbound]| same.len() + unbound.len());
            for &other in fewest.into_iter().flatten().flatten() {
                work.spend(1 + self.rule.distinct.len())?;
                let union = values.iter().zip(&*copies[other].values).map(|pair| match pair {
                    (value, other) | (other, value) if *other == UNBOUND => Some(value.clone()),
                    (value, other) => (value == other).then(|| value.clone()),
                });
                unions.extend(union.collect::<Option<Values>>().filter(|union| is_missing(union)));
            }
        }
        work.spend(unions.len().saturating_mul(self.masks.len()))?;
        let parent = |union: &[Name]| self.below(union).next()?.1;
        Ok(unions.into_iter().filter_map(|union| Some((union.clone(), parent(&union)?))).collect())
    }

    /// A combination of values that have all appeared, and for which `copy` stands.
    pub fn witness(&self, copy: &Instance) -> Limited<Option<Vec<Name>>> {
        let mut values = copy.values.to_vec();
        let counts = self.may_count(copy)
            && self.complete(&mut values, mask(&copy.values), &Work::default())?;
        Ok(counts.then_some(values))
    }

    /// Fills in `values` so that no copy with more variables than `own` is below them.
    fn complete(&self, values: &mut [Name], own: Mask, work: &Work) -> Limited<bool> {
        let Some(variable) = values.iter().position(|value| *value == UNBOUND) else {
            return Ok(true);
        };
        let Some(domain) = &self.domains[variable] else { return Ok(false) };
        for value in domain {
            work.spend(self.masks.len() + self.rule.distinct.len())?;
            values[variable] = value.clone();
            let is_own = self.below(values).next().is_some_and(|(mask, _)| mask == own);
            if is_own && self.allows(values) && self.complete(values, own, work)? {
                return Ok(true);
            }
        }
        values[variable] = UNBOUND;
        VALUES.admit(domain.len()).map(|()| false)
    }

    /// Removes the copies that nothing can tell from the ones that would stand for them.
    ///
    /// Nobody would know whether a forgotten copy has been satisfied since. So those that can be
    /// go only if the monitor `is_full`, and would otherwise give no verdict at all.
    pub fn forget(&mut self, copies: &mut Slab<Instance>, is_full: bool) {
        let Some(rest) = self.rest.clone() else { return };
        if !(rest.is_endless(&self.rule) || (is_full && self.rule.variables.len() == 1)) {
            return;
        }
        let mut ids: Vec<_> = self.live.iter().copied().collect();
        ids.sort_by_key(|&id| mask(&copies[id].values).count_ones());
        for id in ids {
            let copy = &copies[id];
            let mut below = self.below(&copy.values).skip(1);
            let Some((greatest, Some(parent))) = below.next() else { continue };
            let parent = &copies[parent];
            let is_alike = match parent.is_seed() {
                true => rest.is(self.automaton.remainder(copy.state)) && !copy.is_excused,
                false => (copy.state, copy.is_excused) == (parent.state, parent.is_excused),
            };
            // The union of two others must stay as long as they do.
            let is_union = { below }.any(|(mask, _)| mask & !greatest != 0);
            if is_alike && copy.counts == parent.counts && !is_union {
                self.unlist(id, &copies.remove(id).values, false);
                self.has_forgotten = true;
            }
        }
    }
}
