//! A fault as a search finds it, and its run in words and as events.

use super::graph::{Edge, Graph, State};
use super::report::{Fault, FaultKind};
use super::symbols::Symbol;
use crate::protocol::action::Kind;
use crate::protocol::explain::Deed;
use crate::protocol::terms::Offer;
use crate::source::Span;
use crate::trace::{Event, Op};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;

/// The most actions that the text of a fault shows. [`Fault::run`] has them all.
const SHOWN: usize = 100;

/// A fault without its run, which may be long.
pub(super) struct Found {
    pub kind: FaultKind,
    pub message: String,
    /// The first is the place of the fault.
    pub marks: Vec<(Span, String)>,
    pub notes: Vec<String>,
    /// Where its run leads, and then the action at fault, if there is one.
    pub state: usize,
    pub last: Option<Symbol>,
    /// Whether it rests on a message outside its run that may not exist.
    pub is_doubtful: bool,
}

impl Found {
    pub fn new(
        kind: FaultKind,
        message: String,
        marks: Vec<(Span, String)>,
        state: usize,
    ) -> Found {
        Found { kind, message, marks, notes: Vec::new(), state, last: None, is_doubtful: false }
    }

    pub fn span(&self) -> Span {
        self.marks[0].0
    }
}

/// Sends to oneself, and sends and closes on closed channels: the first of each for a statement.
pub(super) fn misuses(graph: &Graph<impl State>) -> Vec<Found> {
    let mut samples = FxHashMap::default();
    for edge in graph.search.edges() {
        samples.entry(edge.pattern).or_insert(&graph.symbols[edge.symbol].sample);
    }
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    for (state, vertex) in graph.vertices.iter().enumerate() {
        for &Offer { kind: action, pattern } in &vertex.offers {
            let (channel, label) = (pattern.channel, pattern.label);
            let (from, to) = graph.terms.channels[channel];
            let kind = match (action, graph.is_closed(state, channel)) {
                (Kind::Close, true) => FaultKind::DoubleClose,
                (Kind::Send | Kind::Sync, true) => FaultKind::SendOnClosed,
                (Kind::Send | Kind::Sync, false) if from == to => FaultKind::SendToSelf,
                _ => continue,
            };
            if !graph.acts.contains_key(&pattern.span) || !seen.insert((pattern.span, kind)) {
                continue;
            }
            let sample = samples.get(&pattern).map(|&it| it.clone()).unwrap_or_default();
            let symbol = Symbol { kind: action, channel, label, sample };
            let (role, phrase) = (graph.deed(&symbol).role(), graph.deed(&symbol).phrase());
            let (message, mark) = match kind {
                FaultKind::SendToSelf => {
                    (format!("{role} sends to itself"), "both ends are one role")
                }
                FaultKind::DoubleClose => (format!("{role} may {phrase} twice"), "already closed"),
                _ => (format!("{role} may {phrase} after closing that channel"), "already closed"),
            };
            let misuse = Found::new(kind, message, vec![(pattern.span, mark.into())], state);
            found.push(Found { last: Some(symbol), ..misuse });
        }
    }
    found
}

impl<S: State> Graph<S> {
    pub fn fault(&self, found: &Found) -> Fault {
        let &Found { kind, ref message, ref last, .. } = found;
        let (source, edges) = (&self.terms.file.source, self.search.path_to(found.state));
        let mut marks: Vec<_> = found.marks.iter().map(|(span, label)| (*span, &**label)).collect();
        if let (FaultKind::SendOnClosed | FaultKind::DoubleClose, Some(last)) = (kind, last) {
            let closes = |edge: &&Edge| self.sort_of(edge) == (Kind::Close, last.channel);
            let closing = edges.iter().find(closes).map(|edge| (edge.pattern.span, "closed here"));
            marks.extend(closing.filter(|closing| closing.0 != found.span()));
        }
        let symbols: Vec<&Symbol> =
            edges.iter().map(|edge| &self.symbols[edge.symbol]).chain(last).collect();
        let mut shown = source.fault(&kind.words(), message, &marks, &found.notes);
        shown += match kind {
            _ if symbols.is_empty() => "",
            FaultKind::DeadBranch => "\nA shortest run that gets close:",
            _ => "\nA shortest run:",
        };
        for (index, symbol) in symbols.iter().enumerate().skip(symbols.len().saturating_sub(SHOWN))
        {
            shown += &format!("\n{:>4}. {}", index + 1, self.notation(symbol));
        }
        if last.is_some() {
            shown += if kind == FaultKind::Race { "   <- too early" } else { "   <- the fault" };
        }
        let (line, column) = source.position(found.span());
        let run = symbols.iter().map(|symbol| self.event(symbol)).collect();
        Fault { kind, message: message.clone(), line, column, run, shown }
    }

    pub fn deed<'a>(&'a self, symbol: &'a Symbol) -> Deed<'a> {
        let (from, to) = self.terms.ends(symbol.channel);
        let (label, value) = (self.terms.label(symbol.label), symbol.sample.value.as_ref());
        Deed { kind: symbol.kind, from, to, label, value }
    }

    /// Such as `alice: send Cell(4) to bob`.
    pub fn notation(&self, symbol: &Symbol) -> String {
        let deed = self.deed(symbol);
        format!("{}: {}", deed.role(), deed.phrase())
    }

    fn event(&self, symbol: &Symbol) -> Event<'static> {
        let deed = self.deed(symbol);
        let (from, to) = (deed.from.into(), deed.to.into());
        let (label, value) = (deed.label.map(Cow::from), deed.value.map(Cow::Borrowed));
        let op = match symbol.kind {
            Kind::Send => Op::Send { from, to, label, value },
            Kind::Sync => Op::Sync { from, to, label, value },
            Kind::Recv => Op::Recv { from, to },
            Kind::Close => Op::Close { from, to },
        };
        Event::new(op).into_owned()
    }

    /// The graph in Graphviz's language. A double circle may end, and a dashed one is unexplored.
    pub fn dot(&self) -> String {
        let mut dot = String::from(
            "digraph protocol {\n  node [shape=circle];\n  start [shape=point];\n  start -> 0;\n",
        );
        for (state, vertex) in self.vertices.iter().enumerate() {
            if state >= self.search.expanded() {
                dot += &format!("  {state} [style=dashed];\n");
            } else if vertex.may_end {
                dot += &format!("  {state} [shape=doublecircle];\n");
            }
        }
        for edge in self.search.edges() {
            let label = self.notation(&self.symbols[edge.symbol]);
            let label = label.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
            let label = label.replace(char::is_control, " ");
            dot += &format!("  {} -> {} [label=\"{label}\"];\n", edge.source, edge.target);
        }
        dot + "}"
    }
}
