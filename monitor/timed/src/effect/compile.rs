//! From the tree of an effect to a term: decides where each clock is chosen.
//!
//! The constraint falls into groups of conjuncts that share clocks. A group is chosen at the start
//! of its scope, which is the whole effect or one round of the innermost star. A group of one clock
//! with one `#` is chosen at that `#` instead, which keeps it out of every state before.

use super::guard::{Signal, insert};
use super::limit::{self, Limited};
use super::linear::{Constraint, Form, Region, Relation, Var};
use super::syntax::{Alternative, Events, Length, Parsed, Pure, Syntax, past};
use super::term::{Store, Term};
use crate::source::{Source, Span};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

/// What the names of an effect stand for.
pub(crate) struct Meaning {
    /// By the effect's own numbering of signals.
    pub signals: Vec<Signal>,
    /// By its numbering of quantities. The entries of clocks are not read.
    pub parameters: Vec<Form>,
    /// Added to the names of clocks, to keep the sides of an inclusion apart.
    pub suffix: &'static str,
}

/// Conjuncts that are linked by their clocks.
#[derive(Default)]
struct Group<'a> {
    clocks: BTreeSet<usize>,
    conjuncts: Vec<&'a (Pure, Span)>,
}

/// The quantity that a variable of a [`Pure`] stands for.
fn quantity(var: Var) -> usize {
    if let Var::Param(name) = var {
        name as usize
    } else {
        unreachable!("a constraint has no other")
    }
}

/// How many `#` of each clock one scope has.
type Uses = BTreeMap<usize, usize>;

impl Events {
    fn parts(&self) -> &[Events] {
        match self {
            Events::Instant(_) => &[],
            Events::Sequence(parts) | Events::Union(parts) | Events::Parallel(parts) => parts,
            Events::Star(body) | Events::Timed(body, ..) => std::slice::from_ref(body),
        }
    }

    /// Counts the `#` of this scope, and collects the bodies of the stars directly in it.
    fn survey<'a>(&'a self, uses: &mut Uses, stars: &mut Vec<&'a Events>) {
        match self {
            Events::Star(body) => return stars.push(body),
            Events::Timed(_, Length::Clock(clock), _) => *uses.entry(*clock).or_default() += 1,
            _ => {}
        }
        self.parts().iter().for_each(|part| part.survey(uses, stars));
    }

    /// Returns the signals named, and adds those that two parallel branches name to `contested`.
    fn named(&self, contested: &mut [u64]) -> BTreeSet<usize> {
        if let Events::Instant(literals) = self {
            return literals.iter().map(|literal| literal.0).collect();
        }
        let mut named = BTreeSet::new();
        for part in self.parts() {
            for signal in part.named(contested) {
                if !named.insert(signal) && matches!(self, Events::Parallel(_)) {
                    insert(contested, signal as Signal);
                }
            }
        }
        named
    }
}

impl Syntax {
    /// The signals that two branches of one `||` both name, one bit each.
    pub fn contested(&self) -> Vec<u64> {
        let mut contested = vec![0; self.signals.len().div_ceil(64)];
        for alternative in &self.alternatives {
            alternative.events.named(&mut contested);
        }
        contested
    }

    /// Each signal and parameter stands for itself.
    pub fn own_meaning(&self) -> Meaning {
        Meaning {
            signals: (0..self.signals.len() as Signal).collect(),
            parameters: (0..self.quantities.len() as u32).map(|p| Var::Param(p).into()).collect(),
            suffix: "",
        }
    }

    fn clocks_in(&self, form: &Form) -> impl Iterator<Item = usize> {
        form.vars().map(quantity).filter(|&name| self.is_clock[name])
    }

    fn groups<'a>(&self, alternative: &'a Alternative) -> Vec<Group<'a>> {
        let mut groups: Vec<Group<'a>> = Vec::new();
        for conjunct in &alternative.conjuncts {
            let clocks = conjunct.0.forms().into_iter().flat_map(|it| self.clocks_in(it)).collect();
            let linked = |g: &mut Group<'_>| g.clocks == clocks || !g.clocks.is_disjoint(&clocks);
            let mut linked = groups.extract_if(.., linked);
            let mut group = linked.next().unwrap_or_default();
            for other in linked {
                group.clocks.extend(other.clocks);
                group.conjuncts.extend(other.conjuncts);
            }
            group.clocks.extend(clocks);
            group.conjuncts.push(conjunct);
            groups.push(group);
        }
        groups
    }

    /// Refuses a constraint that ties a clock of one round to another clock, and an effect that
    /// is past a limit.
    pub fn validate(&self, source: &Source) -> Parsed<()> {
        for alternative in &self.alternatives {
            let (mut scopes, mut open) = (Vec::new(), vec![&alternative.events]);
            while let Some(events) = open.pop() {
                let mut uses = Uses::new();
                events.survey(&mut uses, &mut open);
                if scopes.is_empty() || !uses.is_empty() {
                    scopes.push(uses);
                }
            }
            for group in self.groups(alternative).iter().filter(|group| group.clocks.len() > 1) {
                let used = |uses: &Uses| group.clocks.iter().find(|c| uses.contains_key(c));
                let Some(&starred) = scopes[1..].iter().find_map(used) else { continue };
                let spread = scopes.iter().filter_map(used).count() > 1;
                for (pure, span) in &group.conjuncts {
                    let clocks =
                        pure.forms().into_iter().map(|it| self.clocks_in(it).collect_vec());
                    let is_compared = clocks.clone().any(|clocks| clocks.len() > 1);
                    if is_compared || (spread && !clocks.flatten().all_equal()) {
                        let message = format!(
                            "`{}` is a clock under a star, so it is chosen afresh in each round; \
                             expected it to be compared only with numbers and parameters",
                            self.quantities[starred].0
                        );
                        return Err(source.error(*span, message));
                    }
                }
            }
        }
        self.compile(&mut Store::default(), &self.own_meaning())
            .map_err(past(source, self.span))?;
        Ok(())
    }

    pub fn compile(&self, store: &mut Store, meaning: &Meaning) -> Limited<Term> {
        let compile = |alternative| {
            let groups = &self.groups(alternative);
            Compiler { syntax: self, meaning, groups, store }.scope(&alternative.events, true)
        };
        let terms: Vec<Term> = self.alternatives.iter().map(compile).try_collect()?;
        Ok(store.union(&terms))
    }

    /// The values of the parameters for which some alternative's constraint can be met.
    #[cfg(feature = "hiphop")]
    pub fn assumption(&self, store: &mut Store, meaning: &Meaning) -> Limited<Vec<Region>> {
        let mut all = Vec::new();
        for alternative in &self.alternatives {
            let mut compiler = Compiler { syntax: self, meaning, groups: &[], store };
            let mut cases = vec![Region::default()];
            for group in self.groups(alternative) {
                let more = compiler.condition(&group)?;
                cases = compiler.both(&cases, &more)?;
            }
            all.extend(cases);
        }
        Ok(all)
    }
}

struct Compiler<'a> {
    syntax: &'a Syntax,
    meaning: &'a Meaning,
    groups: &'a [Group<'a>],
    store: &'a mut Store,
}

/// The clocks chosen at the start of a scope: their numbers in the store, and their counts of `#`.
type Chosen = BTreeMap<usize, (u32, usize)>;

impl Compiler<'_> {
    fn new_clock(&mut self, quantity: usize, span: Span) -> u32 {
        let name = format!("{}{}", self.syntax.quantities[quantity].0, self.meaning.suffix);
        self.store.new_clock(name, span)
    }

    /// The conjunction of two unions of regions.
    fn both(&mut self, these: &[Region], those: &[Region]) -> Limited<Vec<Region>> {
        let mut cases = Vec::new();
        for (this, that) in these.iter().cartesian_product(those) {
            let case = this.clone().and(that);
            self.store.solver.spend(1 + case.constraints().len())?;
            if these.len() * those.len() == 1 || self.store.solver.feasible(case.clone())? {
                cases.push(case);
            }
            limit::CASES.check(cases.len())?;
        }
        Ok(cases)
    }

    fn cases(&mut self, pure: &Pure, clock: &dyn Fn(usize) -> u32) -> Limited<Vec<Region>> {
        match pure {
            Pure::Compare(Constraint { form, relation }) => {
                let form = form.substituted(|var| match quantity(var) {
                    name if self.syntax.is_clock[name] => Some(Var::Clock(clock(name)).into()),
                    name => Some(self.meaning.parameters[name].clone()),
                });
                Ok(vec![Region::from_iter([Constraint { form, relation: *relation }])])
            }
            Pure::All(parts) => parts.iter().try_fold(vec![Region::default()], |cases, part| {
                let more = self.cases(part, clock)?;
                self.both(&cases, &more)
            }),
            Pure::Any(parts) => parts.iter().try_fold(Vec::new(), |mut cases, part| {
                cases.extend(self.cases(part, clock)?);
                limit::CASES.check(cases.len()).map(|()| cases)
            }),
        }
    }

    /// The feasible regions in which a group holds.
    fn group(&mut self, group: &Group<'_>, clock: &dyn Fn(usize) -> u32) -> Limited<Vec<Region>> {
        let clocks = group.clocks.iter().map(|&name| Var::Clock(clock(name)));
        let mut cases = vec![clocks.map(Constraint::not_negative).collect()];
        for (pure, _) in &group.conjuncts {
            let more = self.cases(pure, clock)?;
            cases = self.both(&cases, &more)?;
        }
        if cases.len() == 1 && !self.store.solver.feasible(cases[0].clone())? {
            cases.clear();
        }
        Ok(cases)
    }

    /// The values of the parameters for which a group can be met.
    fn condition(&mut self, group: &Group<'_>) -> Limited<Vec<Region>> {
        let mut cases = Vec::new();
        for case in self.group(group, &|name| name as u32)? {
            let case = self.store.solver.project(case, |var| !var.is_clock())?;
            if case.is_true() {
                return Ok(vec![case]);
            }
            cases.push(case);
        }
        Ok(cases)
    }

    fn scope(&mut self, events: &Events, outermost: bool) -> Limited<Term> {
        let mut uses = Uses::new();
        events.survey(&mut uses, &mut Vec::new());
        let (chosen, cases) = self.choices(&uses, outermost)?;
        let body = self.events(events, &chosen)?;
        let clocks: Vec<u32> = chosen.values().map(|clock| clock.0).collect();
        let choose = |case| self.store.choose(clocks.clone(), case, body);
        let terms: Vec<Term> = cases.into_iter().map(choose).collect();
        Ok(self.store.union(&terms))
    }

    /// The clocks to choose at the start of a scope, and the regions to choose them in.
    fn choices(&mut self, uses: &Uses, outermost: bool) -> Limited<(Chosen, Vec<Region>)> {
        let (mut chosen, mut cases) = (Chosen::new(), vec![Region::default()]);
        if uses.is_empty() && !outermost {
            return Ok((chosen, cases));
        }
        let count = |name: &usize| uses.get(name).copied().unwrap_or(0);
        let free = uses.keys().filter(|name| !self.groups.iter().any(|g| g.clocks.contains(name)));
        let free: Vec<Group<'_>> =
            free.map(|&name| Group { clocks: [name].into(), conjuncts: Vec::new() }).collect();
        for group in self.groups.iter().chain(&free) {
            let total: usize = group.clocks.iter().map(count).sum();
            let more = if total > 1 || (total == 1 && group.clocks.len() > 1) {
                for name in &group.clocks {
                    let clock = self.new_clock(*name, self.syntax.quantities[*name].1);
                    chosen.insert(*name, (clock, count(name)));
                }
                self.group(group, &|name| chosen[&name].0)?
            } else if outermost {
                self.condition(group)?
            } else {
                continue;
            };
            cases = self.both(&cases, &more)?;
        }
        Ok((chosen, cases))
    }

    fn events(&mut self, events: &Events, chosen: &Chosen) -> Limited<Term> {
        let mut parts = Vec::new();
        for part in events.parts() {
            parts.push(match events {
                Events::Star(_) => self.scope(part, false),
                _ => self.events(part, chosen),
            }?);
        }
        Ok(match events {
            Events::Instant(literals) => return self.instant(literals),
            Events::Timed(_, length, span) => return self.timed(parts[0], length, *span, chosen),
            Events::Sequence(_) => {
                parts.iter().rfold(Term::EMP, |rest, &first| self.store.sequence(first, rest))
            }
            Events::Union(_) => self.store.union(&parts),
            Events::Parallel(_) => self.store.parallel(&parts),
            Events::Star(_) => self.store.star(parts[0]),
        })
    }

    fn instant(&mut self, literals: &[(usize, bool)]) -> Limited<Term> {
        let cube = literals.iter().map(|&(name, present)| (self.meaning.signals[name], present));
        let guard = self.store.guards.cube(cube.collect())?;
        Ok(self.store.instant(guard))
    }

    fn timed(&mut self, body: Term, length: &Length, span: Span, chosen: &Chosen) -> Limited<Term> {
        // Each case gets a clock of its own, so that a clock has only one region.
        const ANY: Var = Var::Clock(u32::MAX);
        let equal_to =
            |value: Form| Region::from_iter([Constraint::new(ANY, Relation::Equal, value)]);
        let cases = match length {
            Length::Exactly(number) => vec![equal_to(number.clone().into())],
            Length::Clock(name) => match chosen.get(name) {
                Some(&(clock, 1)) => {
                    self.store.clocks[clock as usize].1 = span;
                    return Ok(self.store.timed(body, clock));
                }
                Some(&(clock, _)) => vec![equal_to(Var::Clock(clock).into())],
                None => match self.groups.iter().find(|group| group.clocks.contains(name)) {
                    Some(group) => self.group(group, &|_| u32::MAX)?,
                    None => vec![Region::from_iter([Constraint::not_negative(ANY)])],
                },
            },
        };
        let mut terms = Vec::new();
        for case in cases {
            let clock = match length {
                Length::Clock(name) if !chosen.contains_key(name) => self.new_clock(*name, span),
                _ => self.store.new_clock(format!("c{}", self.store.clocks.len()), span),
            };
            let timed = self.store.timed(body, clock);
            let case = case.replaced(ANY, &Var::Clock(clock).into());
            terms.push(self.store.choose(vec![clock], case, timed));
        }
        Ok(self.store.union(&terms))
    }
}
