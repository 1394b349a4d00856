//! The order of the searches for one entry.
//!
//! 1. A brief exact search, and random runs for faults that lie deep.
//! 2. The same without the numbers that no test depends on, which is still exact.
//! 3. If goroutines keep being made, the k-limited search of the inferred type.
//! 4. Without long counts, and then without calls that do not synchronise. These allow more runs
//!    than the program has, so a fault counts only if its run makes no guess.
//! 5. The exact search, for as long as the limits allow.
//!
//! Invariant: a property is reported to hold only after a search that ended, and that followed
//! every goroutine to its end. Running out of budget is never a verdict.

use crate::go::code::Entry;
use crate::go::explain::{self, Explainer};
use crate::go::machine::{MANY_VALUES, Machine, Notes, Precision, Scope};
use crate::go::outcome::Outcome;
use crate::go::probe::{Found, probe};
use crate::go::{EntryReport, Package, Report, infer};
use crate::migo::{self, Options};
use crate::search::{Budget, Cutoff};
use crate::threads::{Graph, GrowthBound, Liveness};
use std::collections::VecDeque;
use std::time::Duration;

/// How much one search may do.
#[derive(Clone, Copy)]
struct Effort {
    states: usize,
    /// In sizes of states.
    work: usize,
    growth: GrowthBound,
    /// The work for random runs.
    probes: usize,
}

const BRIEF: Effort = Effort {
    states: 30_000,
    work: 1_500_000,
    growth: GrowthBound { size: 64, growth: 2048, work: 300_000 },
    probes: 0,
};
const COARSE: Effort = Effort { states: 60_000, work: 4_000_000, ..BRIEF };
const FULL: Effort = Effort {
    states: usize::MAX,
    work: usize::MAX,
    growth: GrowthBound { size: 256, growth: 8192, work: 20_000_000 },
    probes: 4_000_000,
};
/// A program that has had so many goroutines at once may be making them without end.
const CROWD: usize = 24;

pub(crate) fn verify(package: &Package, options: &Options<'_>) -> Report {
    let (entries, (outcomes, states)) = (&package.program.entries, share_time(package, options));
    let all = |test: fn(&Outcome) -> bool| outcomes.iter().all(test);
    let faults = outcomes.iter().flat_map(|outcome| outcome.faults.clone()).collect();
    let mut whole = migo::Report::of(faults, all(|outcome| outcome.proved), states);
    whole.complete = all(|outcome| outcome.complete);
    whole.bound = outcomes.iter().filter_map(|outcome| outcome.bound).min();
    whole.fenced =
        whole.bound.is_some() && all(|outcome| outcome.bound.is_none() || outcome.fenced);
    whole.limit = outcomes.iter().find_map(|outcome| outcome.limit.clone());
    for note in outcomes.iter().flat_map(|outcome| &outcome.notes) {
        if !whole.notes.contains(note) {
            whole.notes.push(note.clone());
        }
    }
    let entries = entries.iter().zip(&outcomes).map(|(entry, outcome)| EntryReport {
        name: entry.name.clone(),
        verdict: outcome.verdict(),
        complete: outcome.complete,
    });
    let entries = entries.collect();
    Report {
        whole,
        entries,
        unknown: outcomes.into_iter().flat_map(|outcome| outcome.unknown).collect(),
    }
}

/// The outcome of each entry, and the number of states in all. Each gets a fair share of the time
/// that is left. Most need little, so one that ran out starts again if its share has since doubled.
fn share_time(package: &Package, options: &Options<'_>) -> (Vec<Outcome>, usize) {
    let (entries, clock) = (&package.program.entries, Budget::new(*options));
    let (mut outcomes, mut states) =
        (Vec::from_iter(entries.iter().map(|_| Outcome::default())), 0);
    // The entries still to search, each with any share that was too small.
    let mut queue = VecDeque::from_iter((0..entries.len()).map(|index| (index, None)));
    while let Some((index, too_small)) = queue.pop_front() {
        // Those that wait for a second turn take nothing from those that have had none.
        let rivals = if too_small.is_none() { entries.len() - index } else { queue.len() + 1 };
        let share = clock.time_left() / rivals as u32;
        let share = Duration::from_millis(share.as_millis().try_into().unwrap_or(u64::MAX));
        if too_small.is_some_and(|before| share / 2 <= before) {
            continue;
        }
        let mut budget =
            Budget::new(if entries.len() == 1 { *options } else { options.timeout(share) });
        outcomes[index] = decide(package, &entries[index], &mut budget);
        states += budget.states;
        if !outcomes[index].is_decided() && budget.time_left().is_zero() {
            queue.push_back((index, Some(share)));
        }
    }
    (outcomes, states)
}

pub(crate) fn decide(package: &Package, entry: &Entry, budget: &mut Budget<'_>) -> Outcome {
    let scope = Scope::of(&package.program, entry);
    if !scope.synchronises {
        return Outcome { proved: true, complete: true, ..Outcome::default() };
    }
    let mut search = Verifier { package, entry, scope: &scope, budget };
    let mut outcome = match search.budget.options.bound {
        Some(_) => infer::fenced(package, entry, &scope, search.budget),
        None => search.in_order(),
    };
    if outcome.is_decided() {
        outcome.unknown.clear();
    } else if let Some(limit) = &outcome.limit {
        let cause = format!("the search of `{}` stopped at {limit}", entry.name);
        outcome.unknown.push(explain::unknown(
            package,
            entry,
            cause,
            &[(entry.span, String::new())],
        ));
    }
    outcome
}

struct Verifier<'s, 'o> {
    package: &'s Package,
    entry: &'s Entry,
    scope: &'s Scope,
    budget: &'s mut Budget<'o>,
}

impl Verifier<'_, '_> {
    fn in_order(&mut self) -> Outcome {
        let mut exact = Precision::default();
        let (mut outcome, seen) = self.learn(&mut exact, Effort { probes: 600_000, ..BRIEF });
        exact.widened = seen.busier_than(1);
        if !outcome.ended && !outcome.is_decided() && !exact.widened.is_empty() {
            outcome = self.learn(&mut exact, BRIEF).0;
        }
        if outcome.ended || outcome.is_decided() || self.budget.time_left().is_zero() {
            return outcome;
        }
        let mut reasons = outcome.unknown;
        if seen.most_goroutines.get() > CROWD && reasons.is_empty() {
            let bounded = infer::fenced(self.package, self.entry, self.scope, self.budget);
            if bounded.is_decided() {
                return bounded;
            }
            reasons = bounded.unknown;
        }
        let mut tried = (0, false);
        for (count, skips_calls) in [(MANY_VALUES, false), (8, false), (8, true)] {
            let mut coarse =
                Precision { given_up: seen.busier_than(count), skips_calls, ..exact.clone() };
            coarse.given_up.retain(|pc| !exact.widened.contains(pc));
            coarse.widened.extend(&coarse.given_up);
            if std::mem::replace(&mut tried, (coarse.given_up.len(), skips_calls)) == tried {
                continue;
            }
            let (mut rough, notes) = self.learn(&mut coarse, COARSE);
            exact.written.extend(&coarse.written);
            if rough.is_decided() && rough.faults.iter().all(|fault| fault.depends_on.is_empty()) {
                rough.complete = false;
                rough.notes.extend(
                    explain::roughness(self.package, &coarse, &notes)
                        .filter(|_| rough.faults.is_empty()),
                );
                return rough;
            }
        }
        let mut last = self.learn(&mut exact, FULL).0;
        if last.unknown.is_empty() {
            last.unknown = reasons;
        }
        last
    }

    /// Searches again and again, until a search finds nothing that it should have known before.
    fn learn(&mut self, precision: &mut Precision, effort: Effort) -> (Outcome, Notes) {
        loop {
            let notes = Notes::default();
            let machine = Machine {
                program: &self.package.program,
                scope: self.scope,
                precision,
                notes: &notes,
            };
            let explainer = Explainer { package: self.package, entry: self.entry, machine };
            let outcome = once(&explainer, effort, self.budget);
            if !precision.learn(&notes) {
                return (outcome, notes);
            } else if self.budget.time_left().is_zero() {
                return (
                    Outcome {
                        limit: Some(self.budget.time_limit().to_string()),
                        ..Outcome::default()
                    },
                    notes,
                );
            }
        }
    }
}

fn once(explainer: &Explainer<'_>, effort: Effort, budget: &mut Budget<'_>) -> Outcome {
    let machine = explainer.machine;
    let graph = budget.capped(effort.states, effort.work, |budget| {
        Graph::search(machine, Some(effort.growth), budget)
    });
    let ended = graph.cutoff.is_none();
    let mut outcome = Outcome { ended, ..Outcome::default() };
    if machine.notes.is_outdated() {
        return outcome;
    }
    outcome.complete = graph.is_whole();
    outcome.proved = outcome.complete;
    outcome.limit = graph.cutoff.map(|cutoff| match cutoff {
        Cutoff::Growth => format!("{cutoff}: its goroutines, calls or data grow without end"),
        _ => cutoff.to_string(),
    });
    let liveness = Liveness::of(&graph);
    let waiter = liveness
        .evident()
        .or_else(|| (!outcome.complete).then(|| liveness.hunt(machine, usize::MAX, budget))?);
    let stuck = waiter
        .map(|it| graph.locate(it))
        .map(|(state, thread)| Found::Stuck(graph.path_to(state), thread));
    let mut found = Vec::from_iter(
        graph
            .first_unsafe
            .map(|state| Found::Unsafe(graph.path_to(state)))
            .into_iter()
            .chain(stuck),
    );
    if waiter.is_none() && !ended && effort.probes > 0 {
        found.extend(probe(machine, effort.probes, found.is_empty(), budget).ok().flatten());
    }
    outcome.faults = found.into_iter().map(|found| explainer.fault(found, budget)).collect();
    outcome.unknown = explainer.gaps();
    outcome.notes.extend(explainer.crash_note());
    outcome
}
