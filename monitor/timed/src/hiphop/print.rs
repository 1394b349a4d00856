//! Writes an inferred automaton as an effect, by eliminating its states.
//!
//! The instants that a clock counts are bracketed, and the states inside a bracket go first. Not
//! every clock can be written so: two may overlap, one may pause, or two rounds may share an
//! instant. Such a bound is left out, so the text always has every trace of the automaton.

use super::automaton::{Automaton, Edge, START};
use super::code::Unit;
use crate::effect::guard::Signal;
use crate::effect::limit::{Limit, Limited};
use crate::effect::linear::{Constraint, Form, Region, Var};
use crate::effect::number::Number;
use crate::effect::show::{self, Printer};
use crate::effect::term::Action;
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

const BYTES: Limit = Limit::new(20_000, "bytes");
const NODES: Limit = Limit::new(1000, "states");
/// Stands on both sides of a clock's number until each `#` is given a name.
const MARK: char = '\0';

/// Alternatives, each a sequence of items that bind tightly. The empty sequence is `emp`.
#[derive(Clone, Debug, Default, PartialEq)]
struct Text(Vec<Vec<String>>);

impl Text {
    fn emp() -> Text {
        Text(vec![Vec::new()])
    }

    fn shown(&self) -> String {
        let sequence = |items: &Vec<String>| {
            if items.is_empty() { "emp".to_owned() } else { items.join(" . ") }
        };
        self.0.iter().map(sequence).join(" + ")
    }

    fn items(&self) -> Vec<String> {
        if let [only] = &self.0[..] { only.clone() } else { vec![format!("({})", self.shown())] }
    }

    fn with_postfix(&self, postfix: &str) -> String {
        match &self.items()[..] {
            [only] => format!("{only}{postfix}"),
            _ => format!("({}){postfix}", self.shown()),
        }
    }

    fn add(&mut self, other: Text) -> Limited<()> {
        for sequence in other.0 {
            if !self.0.contains(&sequence) {
                self.0.push(sequence);
            }
        }
        BYTES.check(self.0.iter().flatten().map(|item| item.len() + 3).sum())
    }
}

type Edges = BTreeMap<(usize, usize), Text>;

/// Removes `nodes`, those with the fewest paths through them first.
fn eliminate(edges: &mut Edges, mut nodes: BTreeSet<usize>) -> Limited<()> {
    loop {
        let mut degrees: BTreeMap<usize, [usize; 2]> = BTreeMap::new();
        for &(from, to) in edges.keys().filter(|(from, to)| from != to) {
            degrees.entry(from).or_default()[0] += 1;
            degrees.entry(to).or_default()[1] += 1;
        }
        let paths = |node: &&usize| degrees.get(node).map_or(0, |[out, into]| out * into);
        let Some(&node) = nodes.iter().rev().min_by_key(paths) else { return Ok(()) };
        nodes.remove(&node);
        let round = edges.remove(&(node, node)).map(|round| round.with_postfix("*"));
        let (into, out): (Vec<_>, Vec<_>) = edges
            .extract_if(.., |&(from, to), _| from == node || to == node)
            .partition(|((_, to), _)| *to == node);
        BYTES.check(edges.len() + into.len() * out.len())?;
        for (((from, _), before), ((_, to), after)) in into.iter().cartesian_product(&out) {
            let path = match &round {
                None if *before == Text::emp() => after.clone(),
                None if *after == Text::emp() => before.clone(),
                _ => Text(vec![
                    [before.items(), Vec::from_iter(round.clone()), after.items()].concat(),
                ]),
            };
            edges.entry((*from, *to)).or_default().add(path)?;
        }
    }
}

/// The open brackets, outermost first.
type Stack = Vec<u32>;

/// A state with some brackets open. On the way into an edge, also how many were open before it.
type Place = (usize, Stack, Option<usize>);

#[derive(Default)]
struct Graph {
    nodes: BTreeMap<Place, usize>,
    /// Each edge is filed under the longer of the stacks at its ends.
    edges: BTreeMap<Stack, Edges>,
}

const BEFORE: usize = usize::MAX;
const AFTER: usize = usize::MAX - 1;

impl Graph {
    fn node(&mut self, place: &Place) -> usize {
        let next = self.nodes.len();
        *self.nodes.entry(place.clone()).or_insert(next)
    }

    fn connect(&mut self, from: &Place, to: &Place, text: Text) -> Limited<()> {
        let (ends, stack) = ((self.node(from), self.node(to)), from.1.clone().max(to.1.clone()));
        NODES.check(self.nodes.len())?;
        self.edges.entry(stack).or_default().entry(ends).or_default().add(text)
    }

    fn text(mut self) -> Limited<Text> {
        let ends = [BEFORE, AFTER].map(|end| self.node(&(end, Stack::new(), None)));
        // A stack sorts after those that it extends.
        while let Some((mut stack, mut edges)) = self.edges.pop_last() {
            let inside =
                self.nodes.iter().filter(|(place, node)| place.1 == stack && !ends.contains(node));
            eliminate(&mut edges, inside.map(|entry| *entry.1).collect())?;
            let Some(clock) = stack.pop() else {
                return Ok(edges.remove(&ends.into()).unwrap_or_default());
            };
            for (ends, text) in edges {
                let timed = Text(vec![vec![text.with_postfix(&format!("#{MARK}{clock}{MARK}"))]]);
                self.edges.entry(stack.clone()).or_default().entry(ends).or_default().add(timed)?;
            }
        }
        Ok(Text::default())
    }
}

struct Writer<'a> {
    automaton: &'a Automaton,
    stops: &'a [bool],
    useful: Vec<bool>,
    /// For each state, the one that is written in its place.
    leaders: Vec<usize>,
    printer: Printer<'a>,
    /// The clocks that are written, each with what is known of it.
    bounds: BTreeMap<u32, Region>,
}

impl Writer<'_> {
    fn edges(&self, state: usize) -> impl Iterator<Item = (&Edge, usize)> {
        let edges = self.automaton.states[state].edges.iter();
        edges.filter_map(|edge| {
            Some((edge, self.leaders[edge.target.filter(|&target| self.useful[target])?]))
        })
    }

    /// The written clocks that count an edge's instant: those that were running, and those it starts.
    fn counting(&self, edge: &Edge) -> [Stack; 2] {
        let (mut started, mut counting) = (Vec::<u32>::new(), [Stack::new(), Stack::new()]);
        for action in &edge.actions {
            match *action {
                Action::Choose(choice) => {
                    started.extend(&self.printer.store.choices[choice as usize].clocks)
                }
                Action::Elapse(clock) if self.bounds.contains_key(&clock) => {
                    counting[usize::from(started.contains(&clock))].push(clock);
                }
                _ => {}
            }
        }
        counting
    }

    /// The graph, or a clock that cannot be bracketed.
    fn graph(&self) -> Limited<Result<Graph, u32>> {
        let (mut graph, mut seen) = (Graph::default(), BTreeSet::new());
        let outside = |state| (state, Stack::new(), None);
        graph.connect(&outside(BEFORE), &outside(START), Text::emp())?;
        let mut arrivals = vec![(START, Stack::new())];
        while let Some((state, stack)) = arrivals.pop() {
            if !seen.insert((state, stack.clone())) {
                continue;
            }
            let place = |depth: usize| (state, stack[..depth].to_vec(), None);
            let mut fewest = stack.len();
            if self.stops[state] {
                graph.connect(&place(0), &outside(AFTER), Text::emp())?;
                fewest = 0;
            }
            for (edge, target) in self.edges(state) {
                let [mut open, started] = self.counting(edge);
                if let Some(at) = (0..open.len()).find(|&at| stack.get(at) != Some(&open[at])) {
                    return Ok(Err(open[at]));
                }
                let (depth, mut from) = (open.len(), place(open.len()));
                fewest = fewest.min(depth);
                for clock in started {
                    if open.contains(&clock) {
                        return Ok(Err(clock));
                    }
                    open.push(clock);
                    let inside = (state, open.clone(), Some(depth));
                    graph.connect(&from, &inside, Text::emp())?;
                    from = inside;
                }
                let instants = self.printer.instants(edge.guard, BYTES.most / 8).ok_or(BYTES)?;
                let text = Text(instants.into_iter().map(|instant| vec![instant]).collect());
                graph.connect(&from, &(target, open.clone(), None), text)?;
                arrivals.push((target, open));
            }
            for depth in fewest..stack.len() {
                graph.connect(&place(depth + 1), &place(depth), Text::emp())?;
            }
        }
        Ok(Ok(graph))
    }

    /// Gives each `#` a clock of its own, since a name that stood twice would equate two durations.
    fn named(&self, text: &str) -> String {
        let names = (1..).map(|n| format!("t{n}")).filter(|n| !self.printer.parameters.contains(n));
        let mut pieces = text.split(MARK);
        let (mut bounds, mut named) = (Vec::new(), pieces.next().unwrap_or_default().to_owned());
        for ((clock, after), name) in pieces.tuples().zip(names) {
            let clock = clock.parse().expect("a clock's number stands between two marks");
            let var = |var: Var| if var.is_clock() { name.clone() } else { self.printer.var(var) };
            bounds.push(show::bounds(&self.bounds[&clock], &var));
            named.extend([&name, after]);
        }
        bounds.retain(|bound| !bound.is_empty());
        let bounds = if bounds.is_empty() { "true".to_owned() } else { bounds.join(" && ") };
        format!("{bounds} : {}", if named.is_empty() { "bot" } else { &named })
    }
}

/// For each state, the first that behaves just as it does.
fn leaders(automaton: &Automaton, stops: &[bool]) -> Vec<usize> {
    let mut leaders = vec![START; stops.len()];
    loop {
        let mut known = BTreeMap::new();
        let finer = automaton.states.iter().enumerate().map(|(index, state)| {
            let edges =
                state.edges.iter().map(|e| (e.guard, &e.actions, e.target.map(|to| leaders[to])));
            let behaviour = (stops[index], &state.live, edges.collect::<BTreeSet<_>>());
            *known.entry(behaviour).or_insert(index)
        });
        let finer: Vec<usize> = finer.collect();
        if finer == leaders {
            return leaders;
        }
        leaders = finer;
    }
}

/// Whether a run can leave `clock` behind before its `#` has ended.
fn is_cut(automaton: &Automaton, stops: &[bool], clock: u32) -> bool {
    automaton.states.iter().zip(stops).any(|(state, &stops)| {
        let drops = |edge: &Edge| {
            let (counts, ends) = (Action::Elapse(clock), Action::Stop(clock));
            let last = edge.actions.iter().rfind(|&&action| action == counts || action == ends);
            let runs = last.map_or(state.live.contains(&clock), |&last| last == counts);
            runs && edge.target.is_some_and(|to| !automaton.states[to].live.contains(&clock))
        };
        (stops && state.live.contains(&clock)) || state.edges.iter().any(drops)
    })
}

/// The effect whose traces end in `stops`, and whether it has all of the automaton's bounds.
pub(super) fn effect(
    unit: &mut Unit,
    automaton: &Automaton,
    stops: &[bool],
) -> Limited<(String, bool)> {
    let actions = automaton.states.iter().flat_map(|s| &s.edges).flat_map(|edge| &edge.actions);
    let choices: BTreeSet<u32> = actions
        .filter_map(|a| if let Action::Choose(choice) = a { Some(*choice) } else { None })
        .collect();
    NODES.check(automaton.states.len().max(choices.len()))?;
    let (mut bounds, mut whole) = (BTreeMap::new(), true);
    for &choice in &choices {
        let choice = &unit.store.choices[choice as usize];
        let [clock] = choice.clocks[..] else { continue };
        let (own, mut region) = (Var::Clock(clock), choice.region.clone());
        if region.vars().any(|var| var.is_clock() && var != own) {
            continue;
        } else if is_cut(automaton, stops, clock) {
            let planned = Form::from(own).plus(&Number::ONE, &Var::Waited.into());
            let sooner = region.clone().replaced(own, &planned);
            let sooner = sooner.with(Constraint::not_negative(Var::Waited));
            let sooner = unit.store.solver.project(sooner, |var| var != Var::Waited)?;
            let sooner = sooner.with(Constraint::not_negative(own));
            let sooner = unit.store.solver.simplify(sooner, &Region::default())?;
            whole &= unit.store.solver.within(&sooner, &region)?;
            region = sooner;
        }
        bounds.insert(clock, region);
    }
    let signal = |signal: Signal| unit.name(signal);
    let printer = Printer { store: &unit.store, signal: &signal, parameters: &unit.parameters };
    let (useful, leaders) = (automaton.reaching(stops.to_vec()), leaders(automaton, stops));
    // The language has neither products nor fractions.
    bounds.retain(|_, region| !show::bounds(region, &|_| String::new()).contains(['·', '/']));
    let mut writer = Writer { automaton, stops, useful, leaders, printer, bounds };
    loop {
        match writer.graph()? {
            Ok(graph) => {
                let whole = whole && writer.bounds.len() == choices.len();
                return Ok((writer.named(&graph.text()?.shown()), whole));
            }
            Err(clock) => drop(writer.bounds.remove(&clock)),
        }
    }
}
