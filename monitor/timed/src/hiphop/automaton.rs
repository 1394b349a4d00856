//! The inferred effect of a module, as an automaton whose edges are whole instants.
//!
//! A state is where the branches have paused. Its edges are the reactions in which every output is
//! present exactly when it is emitted. Clocks stay symbolic, as actions on the edges.

use super::code::{COPY_BITS, Code, SignalKind, Unit, is_copy};
use super::react::{Completion, Control, Pause, Reaction, Reactor};
use crate::effect::guard::{Guard, Signal};
use crate::effect::limit::{self, Limit, Limited};
use crate::effect::term::{Action, Step, Store, Term, Traits};
use itertools::Itertools;
use protoll_core::graph::reachable;
use rustc_hash::FxHashMap;

const STATES: Limit = Limit::new(100_000, "states of a module");
pub(super) const START: usize = 0;
pub(super) const END: usize = 1;

#[derive(Debug)]
pub(super) struct Edge {
    pub guard: Guard,
    pub actions: Vec<Action>,
    /// `None` for an edge that only probes a call.
    pub target: Option<usize>,
    /// The sites of the calls that begin in this instant, and of the one that it probes.
    pub entered: Vec<usize>,
    pub probed: Option<usize>,
    pub looped: bool,
    /// The `await` statements that wait through this instant.
    pub waiting: Vec<usize>,
}

#[derive(Debug, Default)]
pub(super) struct State {
    pub pauses: Vec<Pause>,
    /// The clocks that are running or chosen. Sorted.
    pub live: Vec<u32>,
    pub edges: Vec<Edge>,
    /// Whether, for some inputs, no reaction is consistent.
    pub paradox: bool,
    sources: Vec<usize>,
}

/// A set of states.
pub(super) type States = Vec<bool>;

#[derive(Debug)]
pub(super) struct Automaton {
    pub states: Vec<State>,
}

impl Unit {
    /// The instants that a reaction of the whole module can be.
    fn instants(&mut self, reaction: &Reaction) -> Limited<Guard> {
        let (guards, mut guard) = (&mut self.store.guards, reaction.guard);
        self.store.solver.spend(self.signals.len())?;
        for (index, (_, kind)) in self.signals.iter().enumerate().rev() {
            let signal = (index as Signal) << COPY_BITS;
            let key = match kind {
                SignalKind::Input | SignalKind::Timeout => continue,
                SignalKind::Output => signal,
                SignalKind::Local | SignalKind::Hidden => signal + 1,
            };
            let emitted = reaction.emits.get(&key).copied().unwrap_or(Guard::NEVER);
            let (present, absent) = (guards.literal(signal, true), guards.literal(signal, false));
            let agrees = guards.select(emitted, present, absent)?;
            guard = guards.and(guard, agrees)?;
        }
        guards.map(guard, &|signal| (!is_copy(signal)).then_some(signal))
    }

    /// The inputs for which none of `edges` can be taken.
    fn uncovered(&mut self, edges: &[Edge]) -> Limited<Guard> {
        let is_input = |signal: Signal| self.signals[(signal >> COPY_BITS) as usize].1.is_free();
        edges.iter().try_fold(Guard::ALWAYS, |open, edge| {
            let inputs = self.store.guards.map(edge.guard, &|s| is_input(s).then_some(s))?;
            self.store.guards.and_not(open, inputs)
        })
    }
}

impl Automaton {
    pub fn explore(unit: &mut Unit) -> Limited<Automaton> {
        let counts = unit.code.iter().filter_map(|code| match code.0 {
            Code::Count { clock, first, body, .. } => Some((clock, first..=body)),
            _ => None,
        });
        let counts: Vec<_> = counts.collect();
        let mut states = vec![State::default(), State::default()];
        let mut known = FxHashMap::from_iter([(Vec::new(), END)]);
        let mut at = START;
        while at < states.len() {
            let mut reactor = Reactor::new(&mut unit.store, &unit.code, &unit.sites);
            let reactions = reactor.react(unit.code.len() - 1, &states[at].pauses)?;
            let guessed = reactor.guessed;
            for reaction in reactions {
                let guard = unit.instants(&reaction)?;
                if guard == Guard::NEVER {
                    continue;
                }
                let Control { completion, mut pauses, actions, entered, looped } = reaction.control;
                let waiting =
                    pauses.iter().filter(|p| p.waiting && p.still).map(|p| p.at).collect();
                pauses.iter_mut().for_each(|pause| pause.still = false);
                let probed =
                    if let Completion::Probed(site) = completion { Some(site) } else { None };
                unit.store.solver.spend(8 + counts.len())?;
                let target = *known.entry(pauses).or_insert_with_key(|pauses| {
                    let running =
                        counts.iter().filter(|c| pauses.iter().any(|p| c.1.contains(&p.at)));
                    let terms = pauses.iter().flat_map(|pause| &pause.terms);
                    let chosen = terms.flat_map(|&term| &unit.store.traits(term).live).copied();
                    let live = running.map(|count| count.0).chain(chosen).sorted().collect();
                    states.push(State { pauses: pauses.clone(), live, ..State::default() });
                    states.len() - 1
                });
                let target = probed.is_none().then_some(target);
                target.iter().for_each(|&target| states[target].sources.push(at));
                let edge = Edge { guard, actions, target, entered, probed, looped, waiting };
                states[at].edges.push(edge);
            }
            if !guessed {
                states[at].paradox = unit.uncovered(&states[at].edges)? != Guard::NEVER;
            }
            STATES.check(states.len())?;
            at += if at == START { 2 } else { 1 };
        }
        Ok(Automaton { states })
    }

    pub fn select(&self, test: impl Fn(usize, &State) -> bool) -> States {
        self.states.iter().enumerate().map(|(index, state)| test(index, state)).collect()
    }

    /// The states from which one of `goals` can be reached.
    pub fn reaching(&self, goals: States) -> States {
        let goals = goals.into_iter().positions(|is_goal| is_goal);
        let found = reachable(goals, |state| self.states[state].sources.iter().copied());
        self.select(|state, _| found.contains(&state))
    }

    /// The states that are not a wrong guess about a callee: some run goes on from them for ever,
    /// or to the end.
    pub fn real(&self) -> States {
        let onward =
            |state: &State| state.edges.iter().filter(|edge| edge.target.is_some()).count();
        let mut onward: Vec<usize> = self.states.iter().map(onward).collect();
        onward[END] = 1;
        let mut dead: Vec<usize> = (0..onward.len()).filter(|&state| onward[state] == 0).collect();
        while let Some(state) = dead.pop() {
            for &source in &self.states[state].sources {
                onward[source] -= 1;
                dead.extend((onward[source] == 0).then_some(source));
            }
        }
        onward.into_iter().map(|count| count > 0).collect()
    }

    /// The states from which a run can loop for ever.
    pub fn looping(&self, store: &mut Store) -> Limited<States> {
        let mut looping = vec![true; self.states.len()];
        loop {
            store.solver.spend(self.states.len())?;
            let loops = |edge: &Edge| edge.looped && edge.target.is_some_and(|to| looping[to]);
            let fewer = self.reaching(self.select(|_, state| state.edges.iter().any(loops)));
            if fewer == looping {
                return Ok(looping);
            }
            looping = fewer;
        }
    }

    /// The traces that stop in one of `stops`, or with an edge that passes `last`, as a term.
    pub fn term(
        &self,
        store: &mut Store,
        stops: &[bool],
        last: impl Fn(&Edge) -> bool,
    ) -> Limited<Term> {
        let useful =
            self.reaching(self.select(|at, state| stops[at] || state.edges.iter().any(&last)));
        let new_state = |(at, state): (usize, &State)| {
            let traits = Traits { may_end: stops[at], timed: true, live: state.live.clone() };
            useful[at].then(|| store.new_state(traits))
        };
        let terms: Vec<_> = self.states.iter().enumerate().map(new_state).collect();
        for (state, term) in self.states.iter().zip(&terms) {
            let Some((_, index)) = *term else { continue };
            for edge in &state.edges {
                let onward = edge.target.and_then(|target| terms[target]).map(|term| term.0);
                for target in onward.into_iter().chain(last(edge).then_some(Term::EMP)) {
                    let (guard, actions) = (edge.guard, edge.actions.clone());
                    store.states[index].push(Step { guard, actions, target });
                }
            }
        }
        limit::NODES.check(store.size())?;
        Ok(terms[START].map_or(Term::BOT, |term| term.0))
    }
}
