//! Turns a faulty state of the graph into a run, with source lines and names that a person can use.
//!
//! The run is played again from the start with labels on. Reduction pays no heed to labels, so the
//! replay passes through the very states of the graph, with threads in the same order.

use super::machine::{Entry, Machine, State};
use super::program::{NodeId, Op, Program};
use super::{Fault, FaultKind, Step, StepKind};
use crate::search::Budget;
use crate::threads::{Graph, Label, Liveness, LockOp, UNLABELLED, number_names};
use rustc_hash::FxHashMap;

/// The nearest fault of safety, and the nearest of liveness.
pub(super) type Faults = [Option<Fault>; 2];

pub(super) fn merge([crash, stuck]: Faults, [other_crash, other_stuck]: Faults) -> Faults {
    [crash.or(other_crash), stuck.or(other_stuck)]
}

pub(super) fn faults(graph: &Graph<Machine<'_>>, budget: &mut Budget<'_>) -> Faults {
    let liveness = Liveness::of(graph);
    let evident = liveness.evident();
    // Past the edge of the graph there may be hope for a thread that is in fact stuck earlier, and
    // so has a shorter run.
    let exact = Machine { k: None, ..graph.machine };
    let waiter = liveness.hunt(exact, evident.unwrap_or(usize::MAX), budget).or(evident);
    [graph.first_unsafe.map(|state| crash(graph, state)), waiter.map(|it| stuck(graph, it))]
}

fn crash(graph: &Graph<Machine<'_>>, state: usize) -> Fault {
    let replay = Replay::to(graph, state);
    let offer = graph.machine.unsafe_offer(&replay.state).expect("the replay ends in that state");
    let program = replay.program;
    let kind = match program.node(offer.node).op {
        Op::Close(_) => FaultKind::DoubleClose,
        Op::Lock(..) => FaultKind::UnlockOfFree,
        _ => FaultKind::SendOnClosed,
    };
    let mut fault = replay.fault(kind, offer.thread, offer.node);
    let channel = &fault.channels[0];
    fault.message = kind.sentence(&fault.thread, channel);
    let closing = replay.log.iter().find(|entry| {
        matches!(program.node(entry.node).op, Op::Close(_))
            && entry.channel.is_some_and(|label| replay.names[&label] == *channel)
    });
    let mut marks = vec![(program.node(offer.node).span, "this crashes the program")];
    marks.extend(closing.map(|entry| (program.node(entry.node).span, "closed here first")));
    fault.show(&program.source, &marks, &[]);
    fault
}

fn stuck(graph: &Graph<Machine<'_>>, waiter: usize) -> Fault {
    let (state, thread) = graph.locate(waiter);
    let replay = Replay::to(graph, state);
    let (program, at) = (replay.program, *replay.state.threads[thread].at());
    let mut fault = replay.fault(FaultKind::Stuck, thread, at);
    let channels: Vec<String> = fault.channels.iter().map(|name| format!("`{name}`")).collect();
    let action = match program.node(at).op {
        Op::Send(_) => "to send on",
        Op::Recv(_) => "to receive from",
        Op::Lock(_, LockOp::ReadLock) => "to read-lock",
        Op::Lock(..) => "to lock",
        _ if channels.is_empty() => "in an empty `select`",
        _ => "in a `select` on",
    };
    let message = format!("`{}` waits for ever {action} {}", fault.thread, channels.join(", "));
    fault.message = message.trim_end().to_owned();
    fault.show(&program.source, &[(program.node(at).span, "stuck here")], &[]);
    fault
}

struct Replay<'p> {
    program: &'p Program,
    state: State,
    log: Vec<Entry>,
    /// The name of each thread and channel, by its label.
    names: FxHashMap<Label, String>,
}

impl<'p> Replay<'p> {
    fn to(graph: &Graph<Machine<'p>>, target: usize) -> Self {
        let machine = graph.machine;
        let mut log = Vec::new();
        let mut state = machine.start(Some(&mut log));
        for index in graph.path_to(target) {
            state = machine.apply(&state, machine.moves(&state)[index], Some(&mut log));
        }
        let program = machine.program;
        Replay { program, state, names: names(program, &log), log }
    }

    fn step_at(&self, kind: StepKind, thread: Label, node: NodeId) -> Step {
        let span = self.program.node(node).span;
        let line = self.program.source.line(span);
        Step::new(kind, self.names[&thread].clone(), line, self.program.text(span))
    }

    /// A fault of `thread` at `node`, still without its message.
    fn fault(&self, kind: FaultKind, thread: usize, node: NodeId) -> Fault {
        let thread = &self.state.threads[thread];
        let mut channels = Vec::new();
        for &offer in self.program.offers(&node) {
            let channel = thread.subject(self.program, offer).map(|at| self.state.channels[at]);
            let name = channel.map(|channel| self.names[&channel.label].clone());
            channels.extend(name.filter(|name| !channels.contains(name)));
        }
        let (_, column) = self.program.source.position(self.program.node(node).span);
        let run = (0..).zip(&self.log).filter_map(|(label, entry)| self.step(label, entry));
        let last = self.step_at(StepKind::Tau, thread.label, node);
        let mut fault = Fault::new(kind, last, column, run.collect());
        fault.channels = channels;
        fault
    }

    fn step(&self, label: Label, entry: &Entry) -> Option<Step> {
        let node = self.program.node(entry.node);
        let (mut channel, mut partner) = (entry.channel, entry.partner);
        let kind = match node.op {
            Op::Send(_) => StepKind::Send,
            Op::Recv(_) => StepKind::Recv,
            Op::Close(_) => StepKind::Close,
            Op::Lock(_, op) => op.step_kind(),
            Op::Let { .. } => {
                channel = Some(label);
                StepKind::Let
            }
            Op::Spawn(_) => {
                partner = Some(label);
                StepKind::Spawn
            }
            // The `call` at which a new thread starts is no statement of the file.
            Op::Call(_) if self.program.text(node.span).starts_with("spawn") => return None,
            Op::Call(_) => StepKind::Call,
            _ if entry.chosen => StepKind::Choice,
            _ => StepKind::Tau,
        };
        let name = |label: Label| self.names[&label].clone();
        let step = self.step_at(kind, entry.thread, entry.node);
        Some(Step { channel: channel.map(name), partner: partner.map(name), ..step })
    }
}

/// Calls a thread after its def and a channel after its `let`, numbered where there are several.
fn names(program: &Program, log: &[Entry]) -> FxHashMap<Label, String> {
    let made = (0..).zip(log).filter_map(|(label, entry)| match &program.node(entry.node).op {
        Op::Spawn(call) => Some((label, true, program.defs[call.def].name.as_str())),
        Op::Let { written, .. } => Some((label, false, program.text(*written))),
        _ => None,
    });
    number_names([(UNLABELLED, true, program.defs[0].name.as_str())].into_iter().chain(made))
}
