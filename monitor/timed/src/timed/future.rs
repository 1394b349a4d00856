//! Whether any continuation fits a state of the monitor, and for how long it can wait.
//!
//! A search finds one run to the end of the effect. The weakest precondition of that run is an
//! *onward path*: a region of clocks and [`Var::Waited`] that is kept, so that a monitor stops searching
//! once it is warm. Invariant: an onward path bounds `Waited` only from above.

use crate::effect::derivative::First;
use crate::effect::limit::{self, Limit, Limited};
use crate::effect::linear::{Constraint, Region, Relation, Var};
use crate::effect::number::Number;
use crate::effect::term::{Action, Store, Term};
use rustc_hash::FxHashMap;

/// How many onward paths are kept for a term, and with how many earlier states a new one is compared.
const RECENT: usize = 16;

pub(super) fn remember<T>(recent: &mut Vec<T>, item: T) {
    if recent.len() == RECENT {
        recent.remove(0);
    }
    recent.push(item);
}

/// Drops each of the sorted `states` whose futures are all those of a neighbour, which `covers` it.
pub(super) fn drop_covered<S>(
    states: &mut Vec<S>,
    mut covers: impl FnMut(&S, &S) -> Limited<bool>,
) -> Limited<()> {
    let mut kept: usize = 0;
    'states: for new in 0..states.len() {
        for old in (kept.saturating_sub(RECENT)..kept).rev() {
            if covers(&states[old], &states[new])? {
                continue 'states;
            } else if covers(&states[new], &states[old])? {
                states[old..kept].rotate_left(1);
                kept -= 1;
            }
        }
        states.swap(kept, new);
        kept += 1;
        Limit::STATES.check(kept)?;
    }
    states.truncate(kept);
    Ok(())
}

/// Drops the `states` that no continuation fits, and gives the outlook of the rest.
pub(super) fn drop_unfit<S>(
    states: &mut Vec<S>,
    mut outlook: impl FnMut(&S) -> Limited<Outlook>,
) -> Limited<Outlook> {
    let (mut all, mut kept) = (Outlook::default(), 0);
    for index in 0..states.len() {
        let own = outlook(&states[index])?;
        if own.fits() {
            all = all.or(own);
            states.swap(kept, index);
            kept += 1;
        }
    }
    states.truncate(kept);
    Ok(all)
}

/// What the trace so far can become.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Outlook {
    /// It is in the effect as it stands.
    pub ends: bool,
    /// If it can go on, nanoseconds for which the next instant is known to be able to last.
    pub longest_wait: Option<u64>,
}

impl Outlook {
    pub fn fits(self) -> bool {
        self.ends || self.longest_wait.is_some()
    }

    pub fn or(self, other: Outlook) -> Outlook {
        Outlook {
            ends: self.ends || other.ends,
            longest_wait: self.longest_wait.max(other.longest_wait),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Futures {
    pub store: Store,
    pub contested: Vec<u64>,
    paths: FxHashMap<Term, Vec<Region>>,
}

struct Visit {
    term: Term,
    region: Region,
    /// The visit before, and the actions that led from it.
    from: usize,
    actions: Vec<Action>,
}

impl Futures {
    pub fn new(store: Store, contested: Vec<u64>) -> Futures {
        Futures { store, contested, paths: FxHashMap::default() }
    }

    /// An onward path for `term`, with its clocks in `region`, whose first instant lasts `waited` or more.
    pub fn onward_path(
        &mut self,
        term: Term,
        region: &Region,
        waited: u64,
    ) -> Limited<Option<Region>> {
        let waited = Number::from_nanos(waited);
        for path in self.paths.get(&term).into_iter().flatten().rev() {
            let now = path.clone().replaced(Var::Waited, &waited.clone().into());
            if self.store.solver.feasible(now.and(region))? {
                return Ok(Some(path.clone()));
            }
        }
        let mut visits = vec![Visit { term, region: region.clone(), from: 0, actions: Vec::new() }];
        let mut seen: FxHashMap<Term, Vec<usize>> = FxHashMap::default();
        // Going deep first is quickest as a rule; every other turn goes wide, so that none starves.
        let mut open = std::collections::VecDeque::from([0]);
        let mut deep = false;
        while let Some(at) = if deep { open.pop_back() } else { open.pop_front() } {
            deep = !deep;
            let least = if at == 0 { waited.clone() } else { Number::ZERO };
            let lasting = Constraint::new(least, Relation::AtMost, Var::Duration);
            let start = visits[at].region.clone().with(lasting);
            for step in self.store.steps(visits[at].term, First::Contested(&self.contested))? {
                let term = step.target;
                let moved =
                    self.store.after(start.clone(), &step.actions, &Var::Duration.into())?;
                let region = self.store.narrow(moved, term, |_| false)?;
                let earlier = seen.entry(term).or_default();
                let mut new = self.store.solver.feasible(region.clone())?;
                for &old in earlier.iter().rev() {
                    new = new && !self.store.solver.within(&region, &visits[old].region)?;
                }
                if !new {
                    continue;
                }
                limit::GOALS.check(visits.len())?;
                remember(earlier, visits.len());
                open.push_back(visits.len());
                let ending = self.ending(term, &region)?;
                visits.push(Visit { term, region, from: at, actions: step.actions });
                if let Some(ending) = ending {
                    return self.learn(&visits, &ending).map(Some);
                }
            }
        }
        Ok(None)
    }

    /// The actions by which `term` can end at once, with its clocks in `region`.
    pub fn ending(&mut self, term: Term, region: &Region) -> Limited<Option<Vec<Action>>> {
        for ending in self.store.endings(term)? {
            let ended = self.store.after(region.clone(), &ending, &Number::ZERO.into())?;
            if self.store.solver.feasible(ended)? {
                return Ok(Some(ending));
            }
        }
        Ok(None)
    }

    /// Walks back from the last visit, keeping an onward path for each term that it passes.
    fn learn(&mut self, visits: &[Visit], ending: &[Action]) -> Limited<Region> {
        let mut at = visits.len() - 1;
        let mut onward = self.store.before(Region::default(), ending)?;
        loop {
            let path = self.store.before(onward, &visits[at].actions)?;
            let path = path.with(Constraint::not_negative(Var::Duration));
            let path = path.with(Constraint::new(Var::Waited, Relation::AtMost, Var::Duration));
            let path = self.store.solver.project(path, |var| var != Var::Duration)?;
            at = visits[at].from;
            let paths = self.paths.entry(visits[at].term).or_default();
            if !paths.contains(&path) {
                remember(paths, path.clone());
            }
            if at == 0 {
                return Ok(path);
            }
            onward = path.replaced(Var::Waited, &Number::ZERO.into());
        }
    }
}
