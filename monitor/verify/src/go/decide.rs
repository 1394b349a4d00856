//! The order of the searches for one entry.
//!
//! 1. A brief exact search, and random runs for faults that lie deep.
//! 2. The same without the numbers that no test depends on, which is still exact.
//! 3. If an unknown count mattered, the same with samples in its place, which can only find faults.
//! 4. If goroutines keep being made, the verdict of the inferred type, if that has lost nothing.
//! 5. The exact search, for as long as the limits allow.
//!
//! A search lets unknown data go either way, and unread calls return. So a fault needs a `witness`,
//! and a pass for liveness needs one more search, in which data and calls do their worst.
//!
//! Invariant: a property is reported to hold only after a search that ended, and that followed
//! every goroutine to its end. A search that forgets a number which some test needs would not do:
//! its extra runs could free a goroutine that really waits for ever.

use crate::go::code::Entry;
use crate::go::explain::Explainer;
use crate::go::machine::{Machine, Notes, Precision, SAMPLES, Scope};
use crate::go::probe::{Found, probe};
use crate::go::report::{Outcome, Unknown};
use crate::go::{Package, Verifier, gaps, infer};
use crate::migo::{FaultKind, Options};
use crate::search::Budget;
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
const FULL: Effort = Effort {
    states: usize::MAX,
    work: usize::MAX,
    growth: GrowthBound { size: 256, growth: 8192, work: 20_000_000 },
    probes: 4_000_000,
};
/// The work for random runs after a fault that has no witness.
const RETRIES: usize = 50_000;
/// A program that has had so many goroutines at once may be making them without end.
const CROWD: usize = 24;

impl Effort {
    fn search<'m>(self, machine: Machine<'m>, budget: &mut Budget<'_>) -> Graph<Machine<'m>> {
        budget.capped(self.states, self.work, |it| Graph::search(machine, Some(self.growth), it))
    }
}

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
        return if glance.complete && !glance.proved { glance } else { pass };
    }
    let mut outcome = match search.budget.options.bound {
        Some(_) => infer::by_type(&mut search),
        None => search.in_order(),
    };
    if outcome.is_decided() {
        outcome.unknown.clear();
    } else if let Some(limit) = &outcome.limit {
        let cause = format!("the search of `{}` stopped at {limit}", entry.name);
        let stop = gaps::unknown(package, entry, gaps::reason(cause, entry.span));
        outcome.unknown.push(Unknown { is_limit: true, ..stop });
    }
    outcome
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
            let typed = infer::by_type(self);
            if typed.is_decided() {
                return typed;
            }
            reasons = typed.unknown;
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
            let (program, scope) = (&self.package.program, self.scope);
            let machine = Machine { program, scope, precision, notes: &notes };
            let explainer = Explainer { package: self.package, entry: self.entry, machine };
            let mut outcome = search_once(&explainer, effort, self.budget);
            if !precision.learn(&notes) {
                let is_live = outcome.faults.iter().all(|fault| fault.kind != FaultKind::Stuck);
                if outcome.proved
                    && is_live
                    && notes.relies.get()
                    && self.scope.synchronises
                    && !self.budget.options.assume_progress
                {
                    self.confirm(precision, &mut outcome);
                }
                return (outcome, notes);
            } else if self.budget.time_left().is_zero() {
                let limit = Some(self.budget.time_limit().to_string());
                return (Outcome { limit, ..Outcome::default() }, notes);
            }
        }
    }

    /// Takes back a pass, unless each waiter can go on whatever unknown data and unread calls do.
    fn confirm(&mut self, exact: &Precision, outcome: &mut Outcome) {
        let (precision, notes) = (&Precision { adverse: true, ..exact.clone() }, &Notes::default());
        let machine =
            Machine { program: &self.package.program, scope: self.scope, precision, notes };
        let explainer = Explainer { package: self.package, entry: self.entry, machine };
        for effort in [BRIEF, FULL] {
            let graph = effort.search(machine, self.budget);
            let reliance = explainer.reliance(&graph);
            outcome.safe_only = true;
            outcome.proved = graph.is_whole() && reliance.is_none();
            outcome.limit = graph.cutoff.filter(|_| reliance.is_none()).map(|it| it.to_string());
            outcome.unknown.extend(reliance);
            if outcome.limit.is_none() {
                break;
            }
        }
    }
}

fn search_once(explainer: &Explainer<'_>, effort: Effort, budget: &mut Budget<'_>) -> Outcome {
    let machine = explainer.machine;
    let graph = effort.search(machine, budget);
    let ended = graph.cutoff.is_none();
    let mut outcome = Outcome { ended, ..Outcome::default() };
    if machine.notes.is_outdated() {
        return outcome;
    }
    outcome.limit = graph.cutoff.map(|cutoff| cutoff.to_string());
    let (mut faults, mut doubts) = (Vec::new(), None);
    let mut accept = |found, budget: &mut Budget<'_>| {
        let fault = explainer.fault(found, budget);
        fault.map(|it| faults.push(it)).map_err(|it| _ = doubts.get_or_insert(it)).is_ok()
    };
    let crashes = graph.first_unsafe.map(|it| accept(Found::Unsafe(graph.path_to(it)), budget));
    let liveness = Liveness::of(&graph);
    let stuck = liveness.evident().or_else(|| liveness.hunt(machine, usize::MAX, budget));
    let stuck = stuck.map(|it| graph.locate(it));
    let sticks = stuck.map(|(at, thread)| accept(Found::Stuck(graph.path_to(at), thread), budget));
    // Where the first run to a fault has no witness, another may.
    let retries = if [crashes, sticks].contains(&Some(false)) { RETRIES } else { 0 };
    if sticks != Some(true) {
        let work = if ended { retries } else { retries.max(effort.probes) };
        _ = probe(machine, work, crashes != Some(true), budget, accept);
    }
    (outcome.faults, outcome.doubted) = (faults, doubts.is_some());
    outcome.unknown = explainer.gaps();
    outcome.unknown.extend(doubts.map(|places| explainer.doubt(places.into_iter())));
    outcome.limit.take_if(|_| outcome.doubted);
    let is_sampled = machine.precision.sample.is_some();
    outcome.complete = graph.is_whole() && !is_sampled && !outcome.doubted;
    let passes = outcome.complete && outcome.faults.is_empty();
    let vacuity = passes.then(|| explainer.vacuity(budget)).flatten();
    outcome.proved = outcome.complete && vacuity.is_none();
    outcome.note = explainer.panic_note().filter(|_| vacuity.is_none() && !outcome.doubted);
    outcome.unknown.extend(vacuity);
    outcome
}
