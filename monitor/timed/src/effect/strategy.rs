//! The order in which the prover's searches are tried.
//!
//! The exact search settles nearly everything, and comes first and last. Between, three cheaper
//! searches get a turn. Each is trusted for one answer only, so none of them can guess.

use super::guard::{Guard, Signal};
use super::limit::{Limit, Limited};
use super::linear::Region;
use super::prover::{Counterexample, Goal, Prover, Search};
use super::solver::Solver;
use super::term::{Store, Term};
use itertools::Itertools;

pub(crate) enum Answer {
    Proved(Vec<Goal>),
    Refuted(Counterexample),
}

/// `left ⊑ right`, with the parameters in any one of `assumptions`.
pub(crate) struct Inclusion<'a> {
    pub assumptions: &'a [Region],
    pub left: Term,
    pub right: Term,
    /// Where signals are numbered from zero: how many there are, and the set of those that the
    /// right side or two parallel branches name.
    pub signals: Option<(usize, &'a [u64])>,
}

/// The instants with no signal or one, and those with all or all but one.
fn probes(store: &mut Store, signals: Signal) -> Limited<Vec<Guard>> {
    let probe = |(odd, usual): (Signal, bool)| {
        store.guards.cube((0..signals).map(|signal| (signal, usual != (signal == odd))).collect())
    };
    (0..=signals).rev().cartesian_product([true, false]).map(probe).collect()
}

impl Inclusion<'_> {
    pub fn decide(&self, store: &mut Store, budget: Limit) -> Limited<Answer> {
        let brief = Limit::new(budget.most / 16, budget.what);
        let limit = match self.search(store, Search::Exact, brief) {
            Ok(answer) => return Ok(answer),
            Err(limit) => limit,
        };
        if (store.traits(self.left).timed || store.traits(self.right).timed)
            && let Ok(proof @ Answer::Proved(_)) = self.search(store, Search::Widening, brief)
        {
            return Ok(proof);
        }
        if let Some((count, visible)) = self.signals {
            if let Ok(proof @ Answer::Proved(_)) =
                self.search(store, Search::Hiding(visible), brief)
            {
                return Ok(proof);
            }
            let found = probes(store, count as Signal)
                .and_then(|probes| self.search(store, Search::Probing(&probes), brief));
            if let Ok(witness @ Answer::Refuted(_)) = found {
                return Ok(witness);
            }
        }
        if limit == brief { self.search(store, Search::Exact, budget) } else { Err(limit) }
    }

    fn search(&self, store: &mut Store, search: Search<'_>, budget: Limit) -> Limited<Answer> {
        store.solver = Solver::new(budget);
        let mut prover = Prover::new(store, search);
        let found = prover.refute(self.assumptions, self.left, self.right);
        let answer = found.map(|found| found.map_or(Answer::Proved(prover.goals), Answer::Refuted));
        store.solver = Solver::default();
        answer
    }
}
