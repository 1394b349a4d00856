//! Puts what the searches found into words, each fault with its run.

use super::dead::{Cause, Dead};
use super::graph::{Edge, Graph, State};
use super::strict::{Race, Rivalry};
use super::symbols::{Sample, Symbol};
use super::{Fault, FaultKind};
use crate::protocol::action::Kind;
use crate::protocol::explain::Deed;
use crate::protocol::terms::Offer;
use crate::source::Span;
use crate::trace::{Event, Op};
use std::borrow::Cow;
use std::collections::BTreeMap;

/// The most actions that the text of a fault shows. [`Fault::run`] has them all.
const SHOWN: usize = 100;

/// A fault that is not yet in words, which are dear for a long run.
pub(super) enum Found {
    Race(Race),
    Misuse(FaultKind, usize, Offer),
    Dead(Dead),
    Worded(Worded),
}

/// A fault in words, all but its run.
pub(super) struct Worded {
    pub kind: FaultKind,
    pub message: String,
    /// The first is the place of the fault.
    pub marks: Vec<(Span, String)>,
    pub notes: Vec<String>,
    pub state: usize,
    pub last: Option<Symbol>,
}

impl Found {
    pub fn span(&self) -> Span {
        match self {
            Found::Race(race) => race.pattern.span,
            Found::Misuse(_, _, offer) => offer.pattern.span,
            Found::Dead(dead) => dead.span,
            Found::Worded(worded) => worded.marks[0].0,
        }
    }
}

/// Sends to oneself, and sends and closes on closed channels: the first of each for a statement.
pub(super) fn misuses(graph: &Graph<impl State>) -> Vec<Found> {
    let mut found = BTreeMap::new();
    for (state, vertex) in graph.vertices.iter().enumerate() {
        let acts = |offer: &&Offer| {
            offer.kind != Kind::Recv && graph.acts.contains_key(&offer.pattern.span)
        };
        for &offer in vertex.offers.iter().filter(acts) {
            let channel = offer.pattern.channel;
            let (from, to) = graph.terms.channels[channel];
            let kind = match (offer.kind, vertex.is_closed(channel)) {
                (Kind::Close, true) => FaultKind::DoubleClose,
                (Kind::Close, false) => continue,
                (_, true) => FaultKind::SendOnClosed,
                (_, false) if from == to => FaultKind::SendToSelf,
                (_, false) => continue,
            };
            found
                .entry((offer.pattern.span, kind.name()))
                .or_insert(Found::Misuse(kind, state, offer));
        }
    }
    found.into_values().collect()
}

impl<S: State> Graph<S> {
    pub fn fault(&self, found: &Found) -> Fault {
        match found {
            Found::Race(race) => self.race(race),
            &Found::Misuse(kind, state, offer) => self.misuse(kind, state, offer),
            Found::Dead(dead) => self.dead(dead),
            Found::Worded(Worded { kind, message, marks, notes, state, last }) => {
                let marks: Vec<_> = marks.iter().map(|(span, label)| (*span, &**label)).collect();
                self.assemble(*kind, message.clone(), &marks, notes, *state, last.as_ref())
            }
        }
    }

    fn race(&self, race: &Race) -> Fault {
        let (early, awaited) =
            (self.deed(&race.symbol), self.deed(&self.symbols[race.awaited.symbol]));
        let message = format!(
            "{} can {} too early: it cannot wait for {} to {}",
            early.role(),
            early.phrase(),
            awaited.role(),
            awaited.phrase()
        );
        let marks = if race.pattern.span == race.awaited.pattern.span {
            vec![(
                race.pattern.span,
                "this must wait for its own last use, and nothing holds it back",
            )]
        } else {
            vec![
                (race.pattern.span, "nothing holds this back"),
                (race.awaited.pattern.span, "this must come first"),
            ]
        };
        let note = format!(
            "let {} hear of it by a message, a rendezvous or a close, or allow both orders with `par` or `stream`",
            early.role()
        );
        self.assemble(FaultKind::Race, message, &marks, &[note], race.state, Some(&race.symbol))
    }

    fn misuse(&self, kind: FaultKind, state: usize, offer: Offer) -> Fault {
        let Offer { kind: action, pattern } = offer;
        // The value is that of an edge for this statement, if it has one.
        let edge = self
            .search
            .edges()
            .find(|edge| edge.pattern == pattern && self.symbols[edge.symbol].kind == action);
        let sample = edge.map_or(Sample::NoValue, |edge| self.symbols[edge.symbol].sample.clone());
        let symbol =
            Symbol { kind: action, channel: pattern.channel, label: pattern.label, sample };
        let deed = self.deed(&symbol);
        let (message, label) = match kind {
            FaultKind::SendToSelf => {
                (format!("{} sends to itself", deed.role()), "both ends are one role")
            }
            FaultKind::DoubleClose => {
                (format!("{} may {} twice", deed.role(), deed.phrase()), "already closed")
            }
            _ => (
                format!("{} may {} after closing that channel", deed.role(), deed.phrase()),
                "already closed",
            ),
        };
        let closes = |edge: &Edge| {
            self.symbols[edge.symbol].kind == Kind::Close && edge.pattern.channel == pattern.channel
        };
        let closing =
            self.search.path_to(state).into_iter().find(closes).map(|edge| edge.pattern.span);
        let mut marks = vec![(pattern.span, label)];
        marks
            .extend(closing.filter(|&span| span != pattern.span).map(|span| (span, "closed here")));
        self.assemble(kind, message, &marks, &[], state, Some(&symbol))
    }

    fn dead(&self, dead: &Dead) -> Fault {
        let (why, other) = match dead.cause {
            Cause::Guard => ("no value passes its guard", None),
            Cause::Condition(span) => {
                ("its condition rules it out", Some((span, "the same for all parameters")))
            }
            Cause::After(span) => {
                ("what comes before it never ends", Some((span, "this never ends")))
            }
            Cause::Argument(span) => (
                "its guard compares a value with a label or a role",
                Some((span, "this is not the value that was bound")),
            ),
            Cause::Unreached => ("no run gets this far", None),
        };
        let marks: Vec<_> = [(dead.span, "never taken")].into_iter().chain(other).collect();
        let message = format!("this can never be taken: {why}");
        self.assemble(FaultKind::DeadBranch, message, &marks, &[], dead.state, None)
    }

    pub fn rivalry(&self, Rivalry { loser, winner }: &Rivalry) -> String {
        let (one, other) = (Deed::of(&self.terms, *loser), self.deed(&self.symbols[winner.symbol]));
        let title = format!("{} and {} both make this choice", one.role(), other.role());
        let labels = [one, other].map(|deed| format!("{} may {}", deed.role(), deed.phrase()));
        let marks = [(loser.pattern.span, &*labels[0]), (winner.pattern.span, &*labels[1])];
        let advice = "only one may act, so the program must make them agree, for instance by data that both hold";
        self.terms.file.source.report("note", &title, &marks, &[advice.to_owned()])
    }

    /// The first mark is the place of the fault. `last` is the action at fault, if there is one.
    fn assemble(
        &self,
        kind: FaultKind,
        message: String,
        marks: &[(Span, &str)],
        notes: &[String],
        state: usize,
        last: Option<&Symbol>,
    ) -> Fault {
        let source = &self.terms.file.source;
        let edges = self.search.path_to(state);
        let symbols: Vec<&Symbol> =
            edges.iter().map(|edge| &self.symbols[edge.symbol]).chain(last).collect();
        let mut shown = source.fault(&kind.name().replace('-', " "), &message, marks, notes);
        if !symbols.is_empty() {
            shown += if kind != FaultKind::DeadBranch {
                "\nA shortest run:"
            } else {
                "\nA shortest run that gets close:"
            };
        }
        for (index, symbol) in symbols.iter().enumerate().skip(symbols.len().saturating_sub(SHOWN))
        {
            shown += &format!("\n{:>4}. {}", index + 1, self.notation(symbol));
        }
        if last.is_some() {
            shown += if kind == FaultKind::Race { "   <- too early" } else { "   <- the fault" };
        }
        let (line, column) = source.position(marks[0].0);
        let run = symbols.iter().map(|symbol| self.event(symbol)).collect();
        Fault { kind, message, line, column, run, shown }
    }

    pub fn deed<'a>(&'a self, symbol: &'a Symbol) -> Deed<'a> {
        let (from, to) = self.terms.ends(symbol.channel);
        let label = symbol.label.map(|label| &*self.terms.labels[label]);
        Deed { kind: symbol.kind, from, to, label, value: symbol.value() }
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
