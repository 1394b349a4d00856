//! The order of the searches: exact first, and k-limited if the states keep growing.
//!
//! Invariant: a property is reported to hold only after a search that ended, and for an infinite
//! type only if it is fenced. Running out of budget is never a verdict.

use super::bounded::Stuck;
use super::calls::Calls;
use super::fence::{self, Fence};
use super::machine::Machine;
use super::program::{Op, Program};
use super::{Fault, Options, Report, explain};
use crate::search::{Budget, Cutoff};
use crate::threads::{Graph, GrowthBound, Liveness};

pub(super) fn decide(program: &Program, options: &Options<'_>) -> Report {
    let calls = Calls::of(program);
    let fence = fence::test(program, &calls);
    let fenced = !matches!(fence, Fence::Broken(_));
    let mut search = Verifier { budget: Budget::new(*options), fenced, crash: None, stuck: None };

    // A fenced type has the k-limited search to fall back on, so it is given up on sooner.
    let makers =
        program.nodes.iter().filter(|node| matches!(node.op, Op::Let { .. } | Op::Call(_)));
    let size = 2 * makers.count();
    let brief = GrowthBound { size, growth: 48, work: 20_000 };
    let long = GrowthBound { size, growth: 200, work: 3_000_000 };
    let growth = match fence {
        Fence::Finite => None,
        Fence::Fenced => Some(brief),
        Fence::Broken(_) => Some(long),
    };
    let machine = Machine { program, k: None, merges_loners: false };
    let exact = options.bound.is_none().then(|| search.run(machine, growth));
    let (extent, bound) = match exact {
        None | Some(Extent::KeptGrowing) => {
            let k = options.bound.unwrap_or_else(|| calls.default_bound(program));
            let decided = search.crash.is_some() || search.stuck.is_some();
            let growth = (decided || !fenced).then_some(long);
            (search.run(Machine { k: Some(k), merges_loners: fenced, ..machine }, growth), Some(k))
        }
        Some(extent) => (extent, None),
    };

    let proved = matches!(extent, Extent::Whole | Extent::WithinBound);
    let complete = matches!(extent, Extent::Whole) && options.bound.is_none();
    let faults = search.crash.into_iter().chain(search.stuck).collect();
    let races = "memory statements do nothing here, so data races are not checked";
    Report {
        fenced,
        complete,
        bound: bound.filter(|_| !complete),
        limit: match extent {
            Extent::Stopped(limit) => Some(limit.to_string()),
            Extent::KeptGrowing => Some(format!(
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
        ..Report::of(faults, proved, search.budget.states)
    }
}

/// How much a search covered.
enum Extent {
    /// Every state was seen.
    Whole,
    /// Every state within the bound was seen, and the type is fenced.
    WithinBound,
    /// The same for a type that is not fenced, which proves nothing.
    Hunted,
    KeptGrowing,
    Stopped(Cutoff),
}

struct Verifier<'o> {
    budget: Budget<'o>,
    fenced: bool,
    crash: Option<Fault>,
    stuck: Option<Fault>,
}

impl Verifier<'_> {
    /// Searches, and keeps each kind of fault that is not yet known.
    fn run(&mut self, machine: Machine<'_>, growth: Option<GrowthBound>) -> Extent {
        let graph = Graph::search(machine, growth, &mut self.budget);
        let mut extent = match graph.cutoff {
            None if graph.is_whole() => Extent::Whole,
            None if self.fenced => Extent::WithinBound,
            None => Extent::Hunted,
            Some(Cutoff::Growth) => Extent::KeptGrowing,
            Some(limit) => Extent::Stopped(limit),
        };
        if self.crash.is_none() {
            self.crash = graph.first_unsafe.map(|state| explain::crash(&graph, state));
        }
        if self.stuck.is_some() {
            return extent;
        }
        let mut liveness = Liveness::of(&graph);
        let exact = Machine { k: None, ..machine };
        let certain = |thread| Stuck { thread, certain: true };
        let stuck = match (liveness.evident(), &extent) {
            // Past the edge of the graph there may be hope for a thread that is in fact stuck
            // earlier, and so has a shorter run.
            (Some(thread), _) => {
                Some(certain(liveness.hunt(exact, thread, &mut self.budget).unwrap_or(thread)))
            }
            (None, Extent::WithinBound) => {
                liveness.decide(&mut self.budget).unwrap_or_else(|limit| {
                    extent = Extent::Stopped(limit);
                    None
                })
            }
            (None, Extent::KeptGrowing) if self.fenced && machine.k.is_none() => None,
            (None, _) => liveness.hunt(exact, usize::MAX, &mut self.budget).map(certain),
        };
        self.stuck = stuck.map(|stuck| explain::stuck(&graph, &stuck));
        extent
    }
}
