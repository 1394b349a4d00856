//! The monitors of the threads that a `with` has matched.

use super::explain;
use super::expr::{Scope, Whole};
use super::rewrite::{self, State, owe};
use super::script::{Act, Kind, Script};
use super::term::{Body, Parts, Term};
use crate::clauses::is_false;
use crate::limit::{Limit, Limited};
use crate::name::Name;
use protoll_core::Reads;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::sync::Arc;

/// How many of its latest steps a monitor keeps, to explain its verdict.
pub(super) const HISTORY: usize = 8;
/// One more slot holds the step that is being prepared.
const SLOTS: usize = HISTORY + 1;
/// Stands for the number of an event that a share took, since no thread counts those of all.
pub(super) const UNNUMBERED: u64 = 0;
/// How many monitors that have ended are kept, to explain theirs.
const KEPT: usize = 4;
const THREADS: &Limit = &Limit::new(10_000, "monitored threads at one time");

/// An [`Act`] that borrows its parts.
#[derive(Clone, Copy)]
pub(super) struct Seen<'a> {
    pub kind: Kind,
    pub number: u64,
    pub peer: &'a Name,
    pub body: &'a Body,
}

impl Seen<'_> {
    /// What was left out of the event although `script` may read it, if anything was.
    #[inline(always)]
    pub fn omission(&self, script: &Script) -> Option<Name> {
        static ALL: Reads = Reads::ALL;
        let is_message = matches!(self.kind, Kind::Send | Kind::Receive);
        self.body.omission(if is_message { &script.reads } else { &ALL })
    }

    #[inline(always)]
    fn to_act(self) -> Act {
        let Seen { kind, number, peer, body } = self;
        Act { kind, number, peer: Term::Text(peer.clone()), body: body.clone() }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub before: State,
    pub act: Act,
}

/// One `with`, watching one thread.
#[derive(Clone, Debug)]
#[repr(align(64))]
pub(super) struct Watch {
    pub state: State,
    /// A ring, whose spare slot is at `steps % SLOTS`.
    history: Vec<Step>,
    pub steps: usize,
    pub own: Term,
    pub spec: usize,
}

impl Watch {
    pub fn history(&self) -> impl DoubleEndedIterator<Item = &Step> {
        (self.steps.saturating_sub(HISTORY)..self.steps).map(|step| &self.history[step % SLOTS])
    }

    /// Works out the next state in the spare slot, so a warm step allocates nothing, and says
    /// whether it is a verdict.
    #[inline(always)]
    pub fn prepare(&mut self, script: &Script, seen: &Seen<'_>) -> Limited<bool> {
        let spare = self.spare_slot();
        let Step { before: next, act } = &mut self.history[spare];
        *act = seen.to_act();
        rewrite::step(script, &self.own, act, &self.state, next, &mut ())?;
        // A state in canonical form that is *no* has that one clause.
        Ok(next.first().is_none_or(|clause| clause.is_empty()))
    }

    #[inline(always)]
    pub fn commit(&mut self) {
        std::mem::swap(&mut self.history[self.steps % SLOTS].before, &mut self.state);
        self.steps += 1;
    }

    /// Notes a step from `state` that was taken elsewhere. The caller then sets `state`.
    pub fn remember(&mut self, act: Act) {
        let spare = self.spare_slot();
        self.history[spare].act = act;
        self.commit();
    }

    #[inline(always)]
    fn spare_slot(&mut self) -> usize {
        if self.history.len() < SLOTS {
            self.lengthen_history();
        }
        self.steps % SLOTS
    }

    #[cold]
    fn lengthen_history(&mut self) {
        let (peer, body) = (Term::Integer(0), Body::plain(Parts::Whole(Term::Integer(0))));
        let act = Act { kind: Kind::Init, number: 0, peer, body };
        let len = SLOTS.min(self.steps + 1);
        self.history.resize(len, Step { before: State::new(), act });
    }
}

/// The monitors that have ended without saying no.
#[derive(Clone, Debug, Default)]
pub(super) struct Ended {
    pub said_yes: u64,
    /// How many said yes only because an event matched nothing.
    pub unmatched: u64,
    /// Branching-time monitors that stopped, and monitors whose thread ended first.
    pub undecided: u64,
    pub first: Vec<Watch>,
    /// The `with`s that have matched a thread, and the first entries of threads, as `module:function/2`.
    pub matched: BTreeSet<usize>,
    pub entries: BTreeSet<String>,
}

/// Why a step ends the whole check.
pub(super) enum Stop {
    No(Box<Watch>),
    Past(&'static Limit),
    /// A part of a message that the script reads was left out, because it is this.
    Omitted(Name),
}

impl From<&'static Limit> for Stop {
    fn from(limit: &'static Limit) -> Stop {
        Stop::Past(limit)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Threads {
    pub script: Arc<Script>,
    pub running: FxHashMap<Name, Vec<Watch>>,
    pub ended: Ended,
}

impl Threads {
    /// Starts the monitors of `child`, and gives them its first event.
    pub fn start(&mut self, child: &Name, init: &Seen<'_>) -> Result<(), Stop> {
        self.abandon(child);
        let (own, act, whole) = (Term::Text(child.clone()), init.to_act(), Whole::new());
        if let Some([Term::Text(entry), args @ ..]) = init.body.items()
            && self.ended.entries.len() < HISTORY
            && !entry.is("")
        {
            self.ended.entries.insert(format!("{:.60}/{}", entry.to_string(), args.len()));
        }
        for (index, spec) in self.script.specs.iter().enumerate() {
            let mut scope = Scope::new(&[], 0);
            if spec.with.bind(&mut scope, &own, &act, &whole) && spec.with.allows(&scope) {
                self.ended.matched.insert(index);
                let mut state = State::new();
                owe(&self.script, spec.root, &scope, &mut state);
                let watch =
                    Watch { state, history: Vec::new(), steps: 0, own: own.clone(), spec: index };
                self.running.entry(child.clone()).or_default().push(watch);
            }
        }
        self.deliver(child, init)?;
        Ok(THREADS.admit(self.running.len())?)
    }

    pub fn deliver(&mut self, thread: &Name, seen: &Seen<'_>) -> Result<(), Stop> {
        let Some(watches) = self.running.get_mut(thread) else { return Ok(()) };
        seen.omission(&self.script).map_or(Ok(()), |what| Err(Stop::Omitted(what)))?;
        let mut any_decided = false;
        for watch in watches {
            any_decided |= watch.prepare(&self.script, seen)?;
            watch.commit();
        }
        if any_decided { self.settle(thread) } else { Ok(()) }
    }

    /// Takes away the monitors of `thread` that have decided.
    #[cold]
    fn settle(&mut self, thread: &Name) -> Result<(), Stop> {
        let mut settled = Ok(());
        for watch in self.running.remove(thread).unwrap_or_default() {
            if is_false(&watch.state) {
                settled = settled.and(Err(Stop::No(Box::new(watch))));
            } else if watch.state.is_empty() {
                self.end(watch);
            } else {
                self.running.entry(thread.clone()).or_default().push(watch);
            }
        }
        settled
    }

    /// Ends the monitors of a thread that will see no more events.
    pub fn abandon(&mut self, thread: &Name) {
        for watch in self.running.remove(thread).unwrap_or_default() {
            self.end(watch);
        }
    }

    fn end(&mut self, watch: Watch) {
        if watch.state.is_empty() && !self.script.specs[watch.spec].is_branching {
            self.ended.said_yes += 1;
            self.ended.unmatched += u64::from(explain::is_unmatched(&self.script, &watch));
        } else {
            self.ended.undecided += 1;
        }
        if self.ended.first.len() < KEPT {
            self.ended.first.push(watch);
        }
    }

    /// Whether some monitor of `thread` would say no to `seen`.
    pub fn would_refuse(&self, thread: &Name, seen: Seen<'_>, scratch: &mut State) -> bool {
        self.running.get(thread).into_iter().flatten().any(|Watch { own, state, .. }| {
            let stepped = rewrite::step(&self.script, own, &seen.to_act(), state, scratch, &mut ());
            stepped.is_ok() && is_false(scratch)
        })
    }
}
