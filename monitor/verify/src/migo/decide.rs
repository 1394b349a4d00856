//! The order of the searches: a brief exact one, induction, and then a long exact one.
//!
//! Invariant: a property is reported to hold only if every state was seen, or by induction. A
//! search that was cut short or k-limited can only find faults.

use super::calls::Calls;
use super::explain::{Faults, faults, merge};
use super::fence::{self, Fence};
use super::induction::{Induction, prove};
use super::machine::Machine;
use super::program::{Op, Program};
use super::{Options, Report};
use crate::search::Budget;
use crate::threads::{Graph, GrowthBound};

/// The work, in sizes of states, for the brief search and for induction. The long search needs the rest.
const BRIEF_STEPS: usize = 200_000;
const INDUCTION_STEPS: usize = 5_000_000;

pub(super) fn decide(program: &Program, options: &Options<'_>) -> Report {
    let (calls, budget) = (Calls::of(program), &mut Budget::new(*options));
    let fence = fence::test(program, &calls);
    let makers =
        program.nodes.iter().filter(|node| matches!(node.op, Op::Let { .. } | Op::Call(_)));
    let size = 2 * makers.count();
    let brief = GrowthBound { size, growth: 48, work: 20_000 };
    let long = GrowthBound { size, growth: 200, work: 3_000_000 };

    let machine = Machine { k: options.bound, ..Machine::exact(program) };
    let mut graph =
        budget.capped(usize::MAX, BRIEF_STEPS, |it| Graph::search(machine, Some(brief), it));
    let induction = match graph.is_whole() {
        true => Induction::default(),
        false => budget.capped(usize::MAX, INDUCTION_STEPS, |it| prove(program, &calls, brief, it)),
    };
    let mut found = if induction.proved { Faults::default() } else { faults(&graph, budget) };
    found = merge(found, induction.faults);
    // A fenced type that grows seldom stops, so a longer search would not settle the other property.
    let is_settled =
        induction.proved || fence == Fence::Fenced && found.iter().any(Option::is_some);
    if graph.cutoff.is_some() && !is_settled {
        graph = Graph::search(machine, (fence != Fence::Finite).then_some(long), budget);
        found = merge(faults(&graph, budget), found);
    }

    let (complete, found) = (graph.is_whole(), Vec::from_iter(found.into_iter().flatten()));
    let races = "memory statements do nothing here, so data races are not checked";
    let obstacle =
        induction.obstacle.filter(|_| !induction.proved && !complete && found.is_empty());
    let obstacle = obstacle.map(|def| {
        let name = &program.defs[def].name;
        format!("induction could not show that `{name}` acts on its parameters in one fixed way")
    });
    Report {
        fenced: !matches!(fence, Fence::Broken(_)),
        complete,
        bound: options.bound.filter(|_| !complete && !induction.proved),
        limit: graph.cutoff.filter(|_| !induction.proved).map(|cutoff| cutoff.to_string()),
        unfenced_call: if let Fence::Broken(report) = fence { Some(report) } else { None },
        notes: program.uses_memory.then(|| races.to_owned()).into_iter().chain(obstacle).collect(),
        ..Report::of(found, complete || induction.proved, budget.states)
    }
}
