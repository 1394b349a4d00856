//! The order of the searches for one entry.
//!
//! 1. A brief exact search, and random runs for faults that lie deep.
//! 2. The same without the numbers that no test depends on, which is still exact.
//! 3. If an unknown count mattered, the same with samples in its place, which can only find faults.
//! 4. If goroutines keep being made, the k-limited search of the inferred type.
//! 5. Without long counts, and then without calls that do not synchronise. These allow more runs
//!    than the program has, so a fault counts only if its run makes no guess.
//! 6. The exact search, for as long as the limits allow.
//!
//! Invariant: a property is reported to hold only after a search that ended, and that followed
//! every goroutine to its end. Running out of budget is never a verdict.

use crate::go::code::Entry;
use crate::go::explain::Explainer;
use crate::go::machine::{MANY_VALUES, Machine, Notes, Precision, SAMPLES, Scope};
use crate::go::outcome::Outcome;
use crate::go::probe::{Found, probe};
use crate::go::{Package, Unknown, gaps, infer};
use crate::migo::Options;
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
const FIRST: Effort = Effort { probes: 600_000, ..BRIEF };
/// Enough to see that a program with nothing to check always panics.
const GLANCE: Effort = Effort { states: 200, work: 30_000, ..BRIEF };
const COARSE: Effort = Effort { states: 60_000, work: 4_000_000, ..BRIEF };
const FULL: Effort = Effort {
    states: usize::MAX,
    work: usize::MAX,
    growth: GrowthBound { size: 256, growth: 8192, work: 20_000_000 },
    probes: 4_000_000,
};
/// A program that has had so many goroutines at once may be making them without end.
const CROWD: usize = 24;

/// The outcome of each entry, and the number of states in all. Each gets a fair share of the time
/// that is left. Most need little, so one that ran out starts again if its share has since doubled.
pub(crate) fn share_time(package: &Package, options: &Options<'_>) -> (Vec<Outcome>, usize) {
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
    let mut search = Verifier { package, entry, scope: &scope, budget };
    if !scope.synchronises {
        let glance = search.learn(&mut Precision::default(), GLANCE).0;
        let pass = Outcome { proved: true, complete: true, ..Outcome::default() };
        return if glance.vacuous { glance } else { pass };
    }
    let mut outcome = match search.budget.options.bound {
        Some(_) => infer::fenced(package, entry, &scope, search.budget),
        None => search.in_order(),
    };
    if outcome.is_decided() {
        outcome.unknown.clear();
    } else if let Some(limit) = &outcome.limit {
        let cause = format!("the search of `{}` stopped at {limit}", entry.name);
        let stop = gaps::unknown(package, entry, cause, &[(entry.span, String::new())]);
        outcome.unknown.push(Unknown { is_limit: true, ..stop });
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
        let (outcome, seen) = self.briefly(&mut exact);
        if !outcome.is_decided() && seen.uncounted.get() {
            let tries = if outcome.doubted { SAMPLES.len() } else { 1 };
            for (sample, _) in &SAMPLES[..tries] {
                let written = exact.written.clone();
                let mut sampled =
                    Precision { sample: Some(*sample), written, ..Default::default() };
                let found = self.briefly(&mut sampled).0;
                if !found.faults.is_empty() {
                    return found;
                }
            }
        }
        if outcome.is_final() || self.budget.time_left().is_zero() {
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
            let (mut found, notes) = self.learn(&mut coarse, COARSE);
            exact.written.extend(&coarse.written);
            if found.is_decided() && found.faults.iter().all(|fault| fault.depends_on.is_empty()) {
                found.complete = false;
                found.notes.extend(
                    gaps::coarse_note(self.package, &coarse, &notes)
                        .filter(|_| found.faults.is_empty()),
                );
                return found;
            }
        }
        let mut last = self.learn(&mut exact, FULL).0;
        if last.unknown.is_empty() {
            last.unknown = reasons;
        }
        last
    }

    /// The first two searches, and what the first of them saw.
    fn briefly(&mut self, precision: &mut Precision) -> (Outcome, Notes) {
        let (outcome, seen) = self.learn(precision, FIRST);
        precision.widened = seen.busier_than(1);
        if outcome.is_final() || precision.widened.is_empty() {
            return (outcome, seen);
        }
        (self.learn(precision, BRIEF).0, seen)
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
            let outcome = search_once(&explainer, effort, self.budget);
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

fn search_once(explainer: &Explainer<'_>, effort: Effort, budget: &mut Budget<'_>) -> Outcome {
    let machine = explainer.machine;
    let graph = budget.capped(effort.states, effort.work, |budget| {
        Graph::search(machine, Some(effort.growth), budget)
    });
    let ended = graph.cutoff.is_none();
    let mut outcome = Outcome { ended, ..Outcome::default() };
    if machine.notes.is_outdated() {
        return outcome;
    }
    let (is_whole, is_sampled) = (graph.is_whole(), machine.precision.sample.is_some());
    outcome.limit = graph.cutoff.map(|cutoff| match cutoff {
        Cutoff::Growth => format!("{cutoff}: its goroutines, calls or data grow without end"),
        _ => cutoff.to_string(),
    });
    let liveness = Liveness::of(&graph);
    let waiter = liveness
        .evident()
        .or_else(|| (!is_whole).then(|| liveness.hunt(machine, usize::MAX, budget))?);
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
    outcome.unknown = explainer.gaps();
    // One test can go any way. But there is never less than one processor, so that needs a sample.
    let trusted = usize::from(is_sampled || !machine.notes.processors.get());
    for (fault, tests) in found.into_iter().map(|found| explainer.fault(found, budget)) {
        if tests.len() <= trusted {
            outcome.faults.push(fault);
        } else if !std::mem::replace(&mut outcome.doubted, true) {
            outcome.unknown.push(explainer.doubt(&tests));
            outcome.limit = None;
        }
    }
    outcome.complete = is_whole && !is_sampled && !outcome.doubted;
    if outcome.complete && outcome.faults.is_empty() {
        outcome.unknown.extend(explainer.vacuity(budget));
        outcome.vacuous = !outcome.unknown.is_empty();
    }
    outcome.proved = outcome.complete && !outcome.vacuous;
    outcome.notes.extend(explainer.panic_note().filter(|_| !outcome.vacuous && !outcome.doubted));
    outcome
}
