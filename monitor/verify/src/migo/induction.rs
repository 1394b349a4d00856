//! Proves a type with no end of states live and safe, by induction on the depth of its calls.
//!
//! Seen from outside, a call of a def and all the threads that it starts often do one fixed sequence
//! of actions on the def's parameters: a tree that sums sends once, and a sieve receives for ever.
//! That sequence is the def's *summary*. A thread that just does it stands in for each call, which
//! leaves the def's own body with few states.
//!
//! 1. Every summary starts empty, and is worked out from its body again until none changes. So a
//!    real call can do all of its summary, and can never offer anything else.
//! 2. Each body must then be safe and live while its caller takes every action, and must always be
//!    able to get to the next one. The program must be safe and live too.
//!
//! A real state is a finite tree of calls. From its leaves up, step 2 shows that each call can still
//! do the rest of its summary, and frees its waiters by doing so. Its caller lets it, since the
//! stand-in is live there. A call that is made on the way can do the same, by step 1.

use super::calls::Calls;
use super::explain::{Faults, faults, merge};
use super::machine::Machine;
use super::program::{Name, Node, NodeId, Op, Program, RETURN};
use crate::graph::{reachable, reversed};
use crate::interner::Interner;
use crate::search::Budget;
use crate::source::Span;
use crate::threads::{Fault, Graph, GrowthBound, Liveness, Semantics};

/// How often the summaries may change, and the most actions in one.
const ROUNDS: usize = 16;
const LONGEST: usize = 256;

#[derive(Default)]
pub(super) struct Induction {
    pub proved: bool,
    /// Those that showed without any step of a stand-in, so that their runs are real.
    pub faults: Faults,
    /// The first def that had no summary, or failed step 2.
    pub obstacle: Option<usize>,
}

/// Actions on parameters. A `tau` is the return to a caller that waits for it.
#[derive(Clone, Default)]
struct Summary {
    actions: Vec<Op>,
    /// Where it goes on after the last action, if it never ends.
    repeats_from: Option<usize>,
}

impl Summary {
    fn sequence(&self) -> impl Iterator<Item = &Op> {
        let cycle = &self.actions[self.repeats_from.unwrap_or(self.actions.len())..];
        self.actions.iter().chain(cycle.iter().cycle())
    }

    /// Two sequences that repeat are equal if they agree for this long, by Fine and Wilf's theorem.
    fn equals(&self, other: &Summary) -> bool {
        let enough = self.actions.len() + other.actions.len() + 1;
        self.sequence().take(enough).eq(other.sequence().take(enough))
    }
}

/// Tries to summarise each def that can grow. One that fails is left as it is in the next try.
pub(super) fn prove(
    program: &Program,
    calls: &Calls,
    growth: GrowthBound,
    budget: &mut Budget<'_>,
) -> Induction {
    let (mut defs, mut induction) = (calls.growing.clone(), Induction::default());
    while !defs.is_empty() && budget.spend(program.nodes.len()).is_ok() {
        let mut prover = Prover { real: program, short: program.clone(), calls, growth, budget };
        let Err(def) = prover.attempt(&defs, &mut induction) else { break };
        induction.obstacle.get_or_insert(def);
        defs.retain(|&other| other != def);
    }
    induction
}

struct Prover<'p, 'o> {
    real: &'p Program,
    /// The same, but a summarised def starts at its stand-in.
    short: Program,
    calls: &'p Calls,
    growth: GrowthBound,
    budget: &'p mut Budget<'o>,
}

impl Prover<'_, '_> {
    /// The error is a def that must not be summarised.
    fn attempt(&mut self, defs: &[usize], induction: &mut Induction) -> Result<(), usize> {
        let mut summaries = vec![Summary::default(); defs.len()];
        defs.iter().for_each(|&def| self.stand_in(def, &Summary::default()));
        let mut round = 0;
        let failed = loop {
            let (mut changed, mut failed) = (None, None);
            for (&def, known) in defs.iter().zip(&mut summaries) {
                let (summary, holds) = self.summarise(def).ok_or(def)?;
                failed = failed.or((!holds).then_some(def));
                if !summary.equals(known) {
                    self.stand_in(def, &summary);
                    (*known, changed) = (summary, changed.or(Some(def)));
                }
            }
            match changed {
                None => break failed,
                Some(def) if round == ROUNDS => return Err(def),
                Some(_) => round += 1,
            }
        };
        let machine = Machine { program: &self.short, ..Machine::exact(self.real) };
        let graph = Graph::search(machine, Some(self.growth), self.budget);
        let found = faults(&graph, self.budget);
        induction.proved =
            failed.is_none() && graph.is_whole() && found.iter().all(Option::is_none);
        let is_real = |fault: &Fault| {
            !fault.statement.is_empty() && fault.run.iter().all(|step| !step.statement.is_empty())
        };
        let known = std::mem::take(&mut induction.faults);
        induction.faults = merge(known, found.map(|fault| fault.filter(is_real)));
        failed.map_or(Ok(()), Err)
    }

    /// Adds a node that has no text, and keeps hold of so many `names`.
    fn add(&mut self, op: Op, next: NodeId, names: usize) -> NodeId {
        let needs = (0..names as Name).collect();
        self.short.nodes.push(Node { op, next, span: Span::default(), needs });
        self.short.nodes.len() as NodeId - 1
    }

    fn stand_in(&mut self, def: usize, summary: &Summary) {
        let names = self.real.defs[def].parameters.len();
        let never_returns =
            self.calls.awaited.contains(&def) && summary.actions.last() != Some(&Op::Tau);
        let end = if never_returns { self.add(Op::Select(Vec::new()), RETURN, 0) } else { RETURN };
        let last = self.short.nodes.len();
        let actions = summary.actions.iter().rev();
        let entry = actions.fold(end, |next, op| self.add(op.clone(), next, names));
        if let Some(position) = summary.repeats_from {
            self.short.nodes[last].next = entry - position as NodeId;
        }
        self.short.defs[def].entry = entry;
    }

    /// The summary of the body of `def`, if it has one, and whether the body passes step 2.
    fn summarise(&mut self, def: usize) -> Option<(Summary, bool)> {
        let real = &self.real.defs[def];
        // A return shows as the closing of one more parameter.
        let extra = real.parameters.len();
        let returned = Op::Close(extra as Name);
        let after = match self.calls.awaited.contains(&def) {
            true => self.add(returned.clone(), RETURN, extra + 1),
            false => RETURN,
        };
        let (program, start) = (&self.short, [after, real.entry]);
        let machine = Machine { program, k: None, start, parameters: extra + 1 };
        let graph = Graph::search(machine, Some(self.growth), self.budget);
        if !graph.is_whole() {
            return None;
        }

        let (mut silent, mut visible) = (vec![vec![]; graph.len()], vec![vec![]; graph.len()]);
        for source in 0..graph.len() {
            let state = graph.state(source);
            for step in machine.moves(&state) {
                let target = graph.find(&machine.successor(&state, step))?;
                match machine.outward_action(&state, step.offer) {
                    Some(op) if op == returned => visible[source].push((Op::Tau, target)),
                    Some(op) => visible[source].push((op, target)),
                    None => silent[source].push(target),
                }
            }
        }
        let (summary, gets_on) = read_off(&silent, &visible)?;
        let is_live = Liveness::of(&graph).evident().is_none();
        Some((summary, gets_on && is_live && graph.first_unsafe.is_none()))
    }
}

/// The one sequence of `visible` moves from state 0, and whether each state on the way can get to
/// its next action. With only one action on offer at a time, no two threads can meet on a parameter.
fn read_off(silent: &[Vec<usize>], visible: &[Vec<(Op, usize)>]) -> Option<(Summary, bool)> {
    let (back, acting) =
        (reversed(silent), (0..visible.len()).filter(|&it| !visible[it].is_empty()));
    let can_act = reachable(acting, |state| back[state].iter().copied());
    let (mut summary, mut gets_on) = (Summary::default(), true);
    let (mut seen, mut targets) = (Interner::default(), vec![0]);
    loop {
        let mut states = Vec::from_iter(reachable(targets, |state| silent[state].iter().copied()));
        states.sort_unstable();
        summary.repeats_from = seen.get_index_of(&states);
        let moves = Vec::from_iter(states.iter().flat_map(|&state| &visible[state]));
        let Some((action, _)) = moves.first() else { return Some((summary, gets_on)) };
        // A stand-in is one thread, so it cannot act once it has returned.
        let is_late = summary.actions.last() == Some(&Op::Tau);
        if is_late || seen.len() > LONGEST || moves.iter().any(|(other, _)| other != action) {
            return None;
        } else if summary.repeats_from.is_some() {
            return Some((summary, gets_on));
        }
        summary.actions.push(action.clone());
        gets_on &= states.iter().all(|state| can_act.contains(state));
        targets = moves.iter().map(|&&(_, target)| target).collect();
        seen.add(states);
    }
}
