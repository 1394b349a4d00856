//! Turns a faulty state of the graph into a run, with source lines and names that a person can use.
//!
//! The run is played again from the start with labels on. Reduction pays no heed to labels, so the
//! replay passes through the very states of the graph, with threads in the same order.

use super::graph::Graph;
use super::liveness::Stuck;
use super::machine::{Entry, Label, State, UNLABELLED};
use super::program::{NodeId, Op, Program};
use super::{Fault, FaultKind, Step, StepKind};
use crate::source::Span;
use rustc_hash::FxHashMap;

pub(super) fn crash(graph: &Graph<'_>, state: usize) -> Fault {
    let replay = Replay::to(graph, state);
    let offer = graph.machine.unsafe_offer(&replay.state).expect("the replay ends in that state");
    let program = replay.program;
    let (kind, verb) = match program.node(offer.node).op {
        Op::Close(_) => (FaultKind::DoubleClose, "close"),
        _ => (FaultKind::SendOnClosed, "send on"),
    };
    let mut fault = replay.fault(kind, offer.thread, offer.node);
    let (thread, channel) = (&fault.thread, &fault.channels[0]);
    fault.message = format!("`{thread}` can {verb} `{channel}` after it is closed");
    let closing = replay.log.iter().find(|entry| {
        matches!(program.node(entry.node).op, Op::Close(_))
            && entry.channel.is_some_and(|label| replay.names[&label] == *channel)
    });
    let mut marks = vec![(program.node(offer.node).span, "this crashes the program")];
    marks.extend(closing.map(|entry| (program.node(entry.node).span, "closed here first")));
    fault.shown = program.source.report("unsafe", &fault.message, &marks, &[]);
    fault
}

pub(super) fn stuck(graph: &Graph<'_>, stuck: &Stuck) -> Fault {
    let (state, thread) = graph.occupant(stuck.seat);
    let replay = Replay::to(graph, state);
    let (program, at) = (replay.program, *replay.state.threads[thread].at());
    let mut fault = replay.fault(FaultKind::Stuck, thread, at);
    let channels: Vec<String> = fault.channels.iter().map(|name| format!("`{name}`")).collect();
    let action = match program.node(at).op {
        Op::Send(_) => "to send on",
        Op::Recv(_) => "to receive from",
        _ if channels.is_empty() => "in an empty `select`",
        _ => "in a `select` on",
    };
    let message = format!("`{}` waits for ever {action} {}", fault.thread, channels.join(", "));
    fault.message = message.trim_end().to_owned();
    fault.certain = stuck.certain;
    let doubt = "nothing within the bound releases it, and a longer search found nothing either";
    let notes = Vec::from_iter((!stuck.certain).then(|| doubt.to_owned()));
    let marks = [(program.node(at).span, "stuck here")];
    fault.shown = program.source.report("not live", &fault.message, &marks, &notes);
    fault
}

struct Replay<'p> {
    program: &'p Program,
    state: State,
    log: Vec<Entry>,
    /// The name of each thread and channel, by its label.
    names: FxHashMap<Label, String>,
    /// Where each line of the source starts.
    lines: Vec<u32>,
}

impl<'p> Replay<'p> {
    fn to(graph: &Graph<'p>, target: usize) -> Self {
        let machine = graph.machine;
        let mut log = Vec::new();
        let mut state = machine.start(Some(&mut log));
        for index in graph.way_to(target) {
            state = machine.apply(&state, machine.moves(&state)[index], Some(&mut log));
        }
        let program = machine.program;
        let breaks = program.source.text().match_indices('\n').map(|(at, _)| at as u32 + 1);
        let lines = std::iter::once(0).chain(breaks).collect();
        Replay { program, state, names: names(program, &log), log, lines }
    }

    fn line(&self, span: Span) -> usize {
        self.lines.partition_point(|&start| start <= span.start)
    }

    fn statement(&self, node: NodeId) -> String {
        let words = self.program.text(self.program.node(node).span).split_whitespace();
        words.collect::<Vec<_>>().join(" ")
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
        let (line, column) = self.program.source.position(self.program.node(node).span);
        Fault {
            kind,
            message: String::new(),
            thread: self.names[&thread.label].clone(),
            channels,
            line,
            column,
            statement: self.statement(node),
            certain: true,
            run: (0..)
                .zip(&self.log)
                .filter_map(|(label, entry)| self.step(label, entry))
                .collect(),
            shown: String::new(),
        }
    }

    fn step(&self, label: Label, entry: &Entry) -> Option<Step> {
        let node = self.program.node(entry.node);
        let (mut channel, mut partner) = (entry.channel, entry.partner);
        let kind = match node.op {
            Op::Send(_) => StepKind::Send,
            Op::Recv(_) => StepKind::Recv,
            Op::Close(_) => StepKind::Close,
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
        Some(Step {
            kind,
            thread: name(entry.thread),
            line: self.line(node.span),
            statement: self.statement(entry.node),
            channel: channel.map(name),
            partner: partner.map(name),
        })
    }
}

/// Calls a thread after its def and a channel after its `let`, numbered where there are several.
fn names(program: &Program, log: &[Entry]) -> FxHashMap<Label, String> {
    let mut bearers: FxHashMap<(bool, &str), Vec<Label>> = FxHashMap::default();
    bearers.insert((true, &program.defs[0].name), vec![UNLABELLED]);
    for (label, entry) in (0..).zip(log) {
        let is_thread_and_name = match &program.node(entry.node).op {
            Op::Spawn(call) => (true, program.defs[call.def].name.as_str()),
            Op::Let { written, .. } => (false, program.text(*written)),
            _ => continue,
        };
        bearers.entry(is_thread_and_name).or_default().push(label);
    }
    let mut names = FxHashMap::default();
    for ((_, name), labels) in bearers {
        for (number, &label) in (1..).zip(&labels) {
            let only = labels.len() == 1;
            names.insert(label, if only { name.to_owned() } else { format!("{name}[{number}]") });
        }
    }
    names
}
