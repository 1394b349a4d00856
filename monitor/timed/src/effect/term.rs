//! Effects as shared terms, on which the monitor, the prover and the verifier all work.
//!
//! A clock is a variable that holds the time its `#` has left. It is chosen subject to the
//! constraint, loses the duration of each instant, and must be zero when the `#` ends.
//!
//! Invariants: equal terms have one number. Only the second parts of sequences form long chains,
//! and nothing recurses along those.

use super::guard::{Guard, Guards};
use super::limit::Limited;
use super::linear::{Constraint, Form, Region, Relation, Var};
use super::number::Number;
use super::solver::Solver;
use crate::source::Span;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Term(u32);

impl Term {
    pub const BOT: Term = Term(0);
    pub const EMP: Term = Term(1);
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Bot,
    Emp,
    Instant(Guard),
    Sequence(Term, Term),
    Union(Arc<[Term]>),
    Parallel(Arc<[Term]>),
    Star(Term),
    /// The term lasts exactly as long as this clock has left.
    Timed(Term, u32),
    /// Make this choice of clocks, then go on.
    Let(u32, Term),
    /// A state of an explicit automaton.
    #[cfg_attr(not(feature = "hiphop"), allow(dead_code))]
    State(u32),
}

impl Node {
    fn parts(&self) -> Vec<Term> {
        match *self {
            Node::Sequence(first, rest) => vec![first, rest],
            Node::Union(ref parts) | Node::Parallel(ref parts) => parts.to_vec(),
            Node::Star(body) | Node::Timed(body, _) | Node::Let(_, body) => vec![body],
            Node::Bot | Node::Emp | Node::Instant(_) | Node::State(_) => Vec::new(),
        }
    }
}

/// New values for some clocks, anywhere in a region.
#[derive(Clone, Debug)]
pub(crate) struct Choice {
    pub clocks: Vec<u32>,
    pub region: Region,
}

/// What a step does to the clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Action {
    Choose(u32),
    /// The clock loses the instant's duration, and stays at or above zero.
    Elapse(u32),
    /// The clock is at zero, and is then forgotten.
    Stop(u32),
}

/// One way to take a first instant.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub guard: Guard,
    pub actions: Vec<Action>,
    pub target: Term,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Traits {
    /// The term has the empty trace, if its clocks allow.
    pub may_end: bool,
    /// The term has a clock or a constraint.
    pub timed: bool,
    /// The clocks, already chosen, that the term still needs. Sorted.
    pub live: Vec<u32>,
}

#[derive(Clone, Debug)]
pub(crate) struct Store {
    pub guards: Guards,
    pub solver: Solver,
    pub choices: Vec<Choice>,
    /// Each clock's name, and the place of its `#`.
    pub clocks: Vec<(String, Span)>,
    /// The steps of each [`Node::State`].
    pub states: Vec<Vec<Step>>,
    terms: IndexMap<Node, Traits, FxBuildHasher>,
}

impl Default for Store {
    fn default() -> Store {
        let emp = Traits { may_end: true, ..Traits::default() };
        let terms = [(Node::Bot, Traits::default()), (Node::Emp, emp)].into_iter().collect();
        let (guards, solver, choices, clocks, states) = Default::default();
        Store { guards, solver, choices, clocks, states, terms }
    }
}

impl Store {
    pub fn size(&self) -> usize {
        self.terms.len()
    }

    pub fn node(&self, term: Term) -> &Node {
        self.terms.get_index(term.0 as usize).expect("it is a term of this store").0
    }

    pub fn traits(&self, term: Term) -> &Traits {
        &self.terms[term.0 as usize]
    }

    fn intern(&mut self, node: Node) -> Term {
        if let Some(known) = self.terms.get_index_of(&node) {
            return Term(known as u32);
        }
        let parts = node.parts();
        let parts = || parts.iter().map(|&part| self.traits(part));
        let mut live: Vec<u32> = parts().flat_map(|part| &part.live).copied().collect();
        if let Node::Timed(_, clock) = node {
            live.push(clock);
        } else if let Node::Let(choice, _) = node {
            let Choice { clocks, region } = &self.choices[choice as usize];
            let clock = |var| if let Var::Clock(clock) = var { Some(clock) } else { None };
            live.extend(region.vars().filter_map(clock));
            live.retain(|clock| !clocks.contains(clock));
        }
        live.sort_unstable();
        live.dedup();
        let may_end = match node {
            Node::Instant(_) => false,
            Node::Star(_) => true,
            Node::Union(_) => parts().any(|part| part.may_end),
            _ => parts().all(|part| part.may_end),
        };
        let timed = matches!(node, Node::Timed(..) | Node::Let(..)) || parts().any(|p| p.timed);
        Term(self.terms.insert_full(node, Traits { may_end, timed, live }).0 as u32)
    }

    pub fn instant(&mut self, guard: Guard) -> Term {
        if guard == Guard::NEVER { Term::BOT } else { self.intern(Node::Instant(guard)) }
    }

    pub fn sequence(&mut self, first: Term, rest: Term) -> Term {
        match (first, rest) {
            (Term::BOT, _) | (_, Term::BOT) => Term::BOT,
            (Term::EMP, only) | (only, Term::EMP) => only,
            _ => self.intern(Node::Sequence(first, rest)),
        }
    }

    pub fn union(&mut self, parts: &[Term]) -> Term {
        self.list(parts, Term::BOT, Node::Union)
    }

    /// Branches with clocks are never equal, and for the others `e || e` is `e`.
    pub fn parallel(&mut self, parts: &[Term]) -> Term {
        if parts.contains(&Term::BOT) {
            Term::BOT
        } else {
            self.list(parts, Term::EMP, Node::Parallel)
        }
    }

    /// The flat, sorted list of `parts` under an operator whose unit is `none`.
    fn list(&mut self, parts: &[Term], none: Term, node: fn(Arc<[Term]>) -> Node) -> Term {
        let flat = parts.iter().flat_map(|part| match (self.node(*part), none) {
            (Node::Union(inner), Term::BOT) | (Node::Parallel(inner), Term::EMP) => inner,
            _ => std::slice::from_ref(part),
        });
        let mut parts: Vec<Term> = flat.copied().filter(|&part| part != none).collect();
        parts.sort_unstable();
        parts.dedup();
        match parts[..] {
            [] => none,
            [only] => only,
            _ => self.intern(node(parts.into())),
        }
    }

    pub fn star(&mut self, body: Term) -> Term {
        match self.node(body) {
            Node::Bot | Node::Emp => Term::EMP,
            Node::Star(_) => body,
            _ => self.intern(Node::Star(body)),
        }
    }

    /// `{}*`.
    #[cfg(feature = "hiphop")]
    pub fn anything(&mut self) -> Term {
        let instant = self.instant(Guard::ALWAYS);
        self.star(instant)
    }

    pub fn timed(&mut self, body: Term, clock: u32) -> Term {
        if body == Term::BOT { body } else { self.intern(Node::Timed(body, clock)) }
    }

    pub fn new_clock(&mut self, name: String, span: Span) -> u32 {
        self.clocks.push((name, span));
        self.clocks.len() as u32 - 1
    }

    pub fn new_choice(&mut self, clocks: Vec<u32>, region: Region) -> u32 {
        self.choices.push(Choice { clocks, region });
        self.choices.len() as u32 - 1
    }

    pub fn choose(&mut self, clocks: Vec<u32>, region: Region, body: Term) -> Term {
        if body == Term::BOT || region.is_true() {
            return body;
        }
        let choice = self.new_choice(clocks, region);
        self.intern(Node::Let(choice, body))
    }

    /// A state with no steps yet, and its index in [`Store::states`].
    #[cfg(feature = "hiphop")]
    pub fn new_state(&mut self, traits: Traits) -> (Term, usize) {
        self.terms.insert(Node::State(self.states.len() as u32), traits);
        self.states.push(Vec::new());
        (Term(self.terms.len() as u32 - 1), self.states.len() - 1)
    }

    /// Copies a derivative from a store that began as a clone of this one at `shared` terms.
    pub fn adopt(&mut self, from: &Store, shared: usize, term: Term) -> Term {
        if (term.0 as usize) < shared {
            return term;
        }
        let parts = from.node(term).parts().into_iter().map(|part| self.adopt(from, shared, part));
        let parts: Vec<Term> = parts.collect();
        match from.node(term) {
            Node::Sequence(..) => self.sequence(parts[0], parts[1]),
            Node::Timed(_, clock) => self.timed(parts[0], *clock),
            Node::Union(_) => self.union(&parts),
            Node::Parallel(_) => self.parallel(&parts),
            other => unreachable!("no derivative makes {other:?}"),
        }
    }

    /// Where `actions` take the clocks from `region`, in an instant that lasts `duration`.
    pub fn after(
        &mut self,
        mut region: Region,
        actions: &[Action],
        duration: &Form,
    ) -> Limited<Region> {
        for &action in actions {
            self.solver.spend(1 + region.constraints().len())?;
            region = match action {
                Action::Choose(choice) => {
                    let choice = &self.choices[choice as usize];
                    self.solver.project(region, |var| !choice.sets(var))?.and(&choice.region)
                }
                Action::Elapse(clock) => region.less(Var::Clock(clock), duration),
                Action::Stop(clock) => region.replaced(Var::Clock(clock), &Form::default()),
            };
        }
        Ok(region)
    }

    /// From where `actions` can take the clocks into `region`, in an instant of [`Var::Duration`].
    pub fn before(&mut self, mut region: Region, actions: &[Action]) -> Limited<Region> {
        for &action in actions.iter().rev() {
            region = match action {
                Action::Choose(choice) => {
                    let choice = &self.choices[choice as usize];
                    self.solver.project(region.and(&choice.region), |var| !choice.sets(var))?
                }
                Action::Elapse(clock) => {
                    let clock = Var::Clock(clock);
                    let later = Form::from(clock).minus(&Var::Duration.into());
                    region.with(Constraint::not_negative(clock)).replaced(clock, &later)
                }
                Action::Stop(clock) => {
                    region.with(Constraint::new(Var::Clock(clock), Relation::Equal, Number::ZERO))
                }
            };
        }
        Ok(region)
    }

    /// Forgets the clocks that `term` no longer needs, and the other variables that fail `keep`.
    pub fn narrow(
        &mut self,
        region: Region,
        term: Term,
        keep: impl Fn(Var) -> bool,
    ) -> Limited<Region> {
        let live = &self.terms[term.0 as usize].live;
        self.solver.project(region, |var| match var {
            Var::Clock(clock) => live.binary_search(&clock).is_ok(),
            other => keep(other),
        })
    }
}

impl Choice {
    fn sets(&self, var: Var) -> bool {
        matches!(var, Var::Clock(clock) if self.clocks.contains(&clock))
    }
}
