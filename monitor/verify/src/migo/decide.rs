//! The order of the searches: exact first, and k-limited if the states keep growing.
//!
//! Invariant: a property is reported to hold only after a search that ended, and for an infinite
//! type only if it is fenced. Running out of budget is never a verdict.

use super::bounded::Stuck;
use super::calls::Calls;
use super::fence::{self, Fence};
use super::machine::Machine;
use super::program::{Op, Program};
use super::search::{self, Budget, Ending, Graph, Liveness, Patience};
use super::{Fault, Options, Report, explain};

pub(super) fn decide(program: &Program, options: &Options<'_>) -> Report {
    let calls = Calls::of(program);
    let fence = fence::test(program, &calls);
    let fenced = !matches!(fence, Fence::Broken(_));
    let mut search = Search { budget: Budget::new(*options), fenced, crash: None, stuck: None };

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
    let faults = search.crash.into_iter().chain(search.stuck).collect();
    let races = "memory statements do nothing here, so data races are not checked";
    Report {
        fenced,
        complete,
        bound: bound.filter(|_| !complete),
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
        notes: Vec::from_iter(program.uses_memory.then(|| races.to_owned())),
        ..search::report(faults, proved, search.budget.states)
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
        let exact = Machine { k: None, ..machine };
        let certain = |seat| Stuck { seat, certain: true };
        let stuck = match (liveness.evident(), &outcome) {
            // Past the edge of the graph there may be hope for a thread that is in fact stuck
            // earlier, and so has a shorter run.
            (Some(seat), _) => {
                Some(certain(liveness.hunt(exact, seat, &mut self.budget).unwrap_or(seat)))
            }
            (None, Outcome::WithinBound) => {
                liveness.decide(&mut self.budget).unwrap_or_else(|limit| {
                    outcome = Outcome::Stopped(limit.0);
                    None
                })
            }
            (None, Outcome::KeptGrowing) if self.fenced && machine.k.is_none() => None,
            (None, _) => liveness.hunt(exact, usize::MAX, &mut self.budget).map(certain),
        };
        self.stuck = stuck.map(|stuck| explain::stuck(&graph, &stuck));
        outcome
    }
}
