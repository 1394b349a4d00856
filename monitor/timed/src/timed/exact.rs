//! The monitor's general engine: each state is a term and a region of its clocks.
//!
//! It follows any effect, and is the reference for the fast engine.

use super::future::{Futures, Outlook, RECENT};
use crate::effect::derivative::First;
use crate::effect::limit::{Limit, Limited};
use crate::effect::linear::{Region, Var};
use crate::effect::number::Number;
use crate::effect::solver::Interval;
use crate::effect::term::Term;

#[derive(Clone, Debug)]
pub(super) struct Exact {
    pub states: Vec<(Term, Region)>,
    next: Vec<(Term, Region)>,
}

fn outlook(futures: &mut Futures, term: Term, region: &Region, waited: u64) -> Limited<Outlook> {
    let ends = futures.ending(term, region)?.is_some();
    let Some(path) = futures.onward_path(term, region, waited)? else {
        return Ok(Outlook { ends, longest_wait: None });
    };
    let waits = futures.store.solver.project(path.and(region), |var| var == Var::Waited)?;
    let longest = Interval::of(&waits).high.map(|(ms, strict)| ms.in_nanos().integer_below(strict));
    Ok(Outlook { ends, longest_wait: longest.and_then(|ns| ns.try_into().ok()).or(Some(u64::MAX)) })
}

impl Exact {
    pub fn new(start: Term) -> Exact {
        Exact { states: vec![(start, Region::default())], next: Vec::new() }
    }

    pub fn outlook(&mut self, futures: &mut Futures, waited: u64) -> Limited<Outlook> {
        self.states.iter().try_fold(Outlook::default(), |all, (term, region)| {
            Ok(all.or(outlook(futures, *term, region, waited)?))
        })
    }

    /// Works out the states after an instant, without moving to them.
    pub fn try_instant(
        &mut self,
        futures: &mut Futures,
        signals: &[u64],
        nanos: u64,
    ) -> Limited<Outlook> {
        let (store, duration) = (&mut futures.store, Number::from_nanos(nanos).into());
        let mut moved = Vec::new();
        for (term, region) in &self.states {
            for step in store.steps(*term, First::Exactly(signals))? {
                let region = store.after(region.clone(), &step.actions, &duration)?;
                let region = store.narrow(region, step.target, |_| false)?;
                if store.solver.feasible(region.clone())? {
                    moved.push((step.target, region));
                }
            }
        }
        moved.sort_by_key(|state| state.0);
        self.next.clear();
        'states: for (term, region) in moved {
            for index in (self.next.len().saturating_sub(RECENT)..self.next.len()).rev() {
                let (other_term, other) = &self.next[index];
                if *other_term != term {
                    break;
                } else if store.solver.within(&region, other)? {
                    continue 'states;
                } else if store.solver.within(other, &region)? {
                    self.next.remove(index);
                }
            }
            self.next.push((term, region));
            Limit::STATES.check(self.next.len())?;
        }
        let mut all = Outlook::default();
        for (term, region) in std::mem::take(&mut self.next) {
            let own = outlook(futures, term, &region, 0)?;
            if own.fits() {
                all = all.or(own);
                self.next.push((term, region));
            }
        }
        Ok(all)
    }

    pub fn commit(&mut self) {
        std::mem::swap(&mut self.states, &mut self.next);
    }
}
