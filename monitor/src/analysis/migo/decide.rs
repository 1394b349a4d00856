//! The order of the searches: exact first, and k-limited if the states keep growing.
//!
//! Invariant: a property is reported to hold only after a search that ended, and for an infinite
//! type only if it is fenced. Running out of budget is never a verdict.

use super::budget::Budget;
use super::calls::Calls;
use super::fence::{self, Fence};
use super::graph::{Ending, Graph, Patience};
use super::liveness::{Liveness, Stuck};
use super::machine::Machine;
use super::program::{Op, Program};
use super::{Fault, Options, Report, explain};
use crate::Verdict;

pub(super) fn decide(program: &Program, options: &Options<'_>) -> Report {
    let calls = Calls::of(program);
    let fence = fence::test(program, &calls);
    let fenced = !matches!(fence, Fence::Broken(_));
    let mut search = Search { budget: Budget::new(options), fenced, crash: None, stuck: None };

    // A fenced type has the k-limited search to fall back on, so it is given up on sooner.
    let makers =
        program.nodes.iter().filter(|node| matches!(node.op, Op::Let { .. } | Op::Call(_)));
    let size = 2 * makers.count();
    let brief = Patience { size, growth: 48, work: 20_000 };
    let long = Patience { size, growth: 200, work: 3_000_000 };
    let patience = match fence {
        Fence::Finite => None,
        Fence::Fenced => Some(brief),
        Fence::Broken(_) => Some(long),
    };
    let machine = Machine { program, k: None, merges_loners: false };
    let exact = options.bound.is_none().then(|| search.run(machine, patience));
    let (outcome, bound) = match exact {
        None | Some(Outcome::KeptGrowing) => {
            let k = options.bound.unwrap_or_else(|| calls.default_bound(program));
            let decided = search.crash.is_some() || search.stuck.is_some();
            let patience = (decided || !fenced).then_some(long);
            (
                search.run(Machine { k: Some(k), merges_loners: fenced, ..machine }, patience),
                Some(k),
            )
        }
        Some(outcome) => (outcome, None),
    };

    let proved = matches!(outcome, Outcome::Whole | Outcome::WithinBound);
    let complete = matches!(outcome, Outcome::Whole) && options.bound.is_none();
    let holds =
        |fault: &Option<Fault>| if fault.is_some() { Some(false) } else { proved.then_some(true) };
    let (safe, live) = (holds(&search.crash), holds(&search.stuck));
    let faults: Vec<Fault> = search.crash.into_iter().chain(search.stuck).collect();
    let verdict = match (faults.is_empty(), proved) {
        (false, _) => Verdict::Violated,
        (true, true) => Verdict::Satisfied,
        (true, false) => Verdict::Unknown,
    };
    Report {
        verdict,
        live,
        safe,
        fenced,
        complete,
        bound: bound.filter(|_| !complete),
        states: search.budget.states,
        limit: match outcome {
            Outcome::Stopped(limit) => Some(limit),
            Outcome::KeptGrowing => Some(format!(
                "the limit on growth ({} more threads and channels, or {} steps)",
                long.growth, long.work
            )),
            _ => None,
        },
        unfenced_call: match fence {
            Fence::Broken(report) => Some(report),
            _ => None,
        },
        faults,
    }
}

enum Outcome {
    /// Every state was seen.
    Whole,
    /// Every state within the bound was seen, and the type is fenced.
    WithinBound,
    /// The same for a type that is not fenced, which proves nothing.
    Hunted,
    KeptGrowing,
    Stopped(String),
}

struct Search<'o> {
    budget: Budget<'o>,
    fenced: bool,
    crash: Option<Fault>,
    stuck: Option<Fault>,
}

impl Search<'_> {
    /// Searches, and keeps each kind of fault that is not yet known.
    fn run(&mut self, machine: Machine<'_>, patience: Option<Patience>) -> Outcome {
        let (graph, ending) = Graph::search(machine, patience, &mut self.budget);
        let mut outcome = match ending {
            Ending::Exhausted if graph.is_whole() => Outcome::Whole,
            Ending::Exhausted if self.fenced => Outcome::WithinBound,
            Ending::Exhausted => Outcome::Hunted,
            Ending::KeptGrowing => Outcome::KeptGrowing,
            Ending::Stopped(limit) => Outcome::Stopped(limit.0),
        };
        if self.crash.is_none() {
            self.crash = graph.first_unsafe.map(|state| explain::crash(&graph, state));
        }
        if self.stuck.is_some() {
            return outcome;
        }
        let mut liveness = Liveness::of(&graph);
        let certain = |seat| Stuck { seat, certain: true };
        let stuck = match (liveness.evident(), &outcome) {
            // Past the edge of the graph there may be hope for a thread that is in fact stuck
            // earlier, and so has a shorter run.
            (Some(seat), _) => Some(certain(liveness.hunt(seat, &mut self.budget).unwrap_or(seat))),
            (None, Outcome::WithinBound) => {
                liveness.decide(&mut self.budget).unwrap_or_else(|limit| {
                    outcome = Outcome::Stopped(limit.0);
                    None
                })
            }
            (None, Outcome::KeptGrowing) if self.fenced && machine.k.is_none() => None,
            (None, _) => liveness.hunt(usize::MAX, &mut self.budget).map(certain),
        };
        self.stuck = stuck.map(|stuck| explain::stuck(&graph, &stuck));
        outcome
    }
}
