//! The monitor's general engine: each state is a term and a region of its clocks.
//!
//! It follows any effect, and is the reference for the fast engine.

use super::future::{Futures, Outlook, drop_covered, drop_unfit};
use crate::effect::derivative::First;
use crate::effect::limit::Limited;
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
        self.next.clear();
        for (term, region) in &self.states {
            for step in store.steps(*term, First::Exactly(signals))? {
                let region = store.after(region.clone(), &step.actions, &duration)?;
                let region = store.narrow(region, step.target, |_| false)?;
                if store.solver.feasible(region.clone())? {
                    self.next.push((step.target, region));
                }
            }
        }
        self.next.sort_by_key(|state| state.0);
        drop_covered(&mut self.next, |(term, region), (other_term, other)| {
            Ok(term == other_term && store.solver.within(other, region)?)
        })?;
        drop_unfit(&mut self.next, |(term, region)| outlook(futures, *term, region, 0))
    }

    pub fn commit(&mut self) {
        std::mem::swap(&mut self.states, &mut self.next);
    }
}
