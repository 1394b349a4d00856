//! Gives each matching thread its own monitor, and hands each event to the threads that see it.

use super::explain;
use super::rewrite::{Rewrite, State, owe};
use super::script::{Act, Kind, Script};
use super::term::{Body, Term};
use crate::property::backlog::Backlog;
use crate::property::clauses::is_false;
use crate::property::limit::{Decided, Limit, Limited, Work};
use crate::property::name::{Name, Names};
use crate::trace::{Event, Op};
use crate::{Checker, Verdict};
use crossbeam_utils::CachePadded;
use rustc_hash::FxHashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

/// How many of its latest steps a monitor keeps, to explain its verdict.
const HISTORY: usize = 8;
/// How many monitors that have ended are kept, to explain theirs.
const KEPT: usize = 4;
const THREADS: &Limit = &Limit { most: 10_000, what: "monitored threads at one time" };
const CHANNELS: &Limit = &Limit { most: 100_000, what: "channels with messages in flight" };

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
    /// A ring, whose oldest step is at `steps % HISTORY` once it is full.
    history: Vec<Step>,
    pub steps: usize,
    pub own: Term,
    pub spec: usize,
}

impl Watch {
    pub fn history(&self) -> impl DoubleEndedIterator<Item = &Step> {
        let (newer, older) = self.history.split_at(self.steps % HISTORY);
        older.iter().chain(newer)
    }

    /// Reuses the oldest step's memory for the next state, so a warm step allocates nothing.
    #[inline]
    fn take(&mut self, script: &Script, act: &Act) -> Limited<()> {
        let slot = self.steps % HISTORY;
        match self.history.get_mut(slot) {
            Some(step) => step.act = act.clone(),
            None => self.history.push(Step { before: State::new(), act: act.clone() }),
        }
        self.steps += 1;
        let before = &mut self.history[slot].before;
        std::mem::swap(before, &mut self.state);
        Rewrite { script, own: &self.own, act, work: &Work::default(), witness: () }
            .step(before, &mut self.state)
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
}

/// Why a step ends the whole check.
enum Stop {
    No(Box<Watch>),
    Past(&'static Limit),
}

impl From<&'static Limit> for Stop {
    fn from(limit: &'static Limit) -> Stop {
        Stop::Past(limit)
    }
}

/// Checks an [`Hml`](super::Hml) script, with one monitor for each thread that a `with` matches.
///
/// ```
/// use protoll_monitor::{Checker, Verdict, property::hml::Hml};
///
/// let monitor = Hml::parse("with calc:loop() monitor and([_ ** crash] ff).")?.monitor();
/// assert_eq!(monitor.verdict(), Verdict::Pending);
/// # Ok::<(), protoll_monitor::SourceError>(())
/// ```
#[derive(Clone, Debug)]
pub struct HmlMonitor {
    /// The only field that every event writes.
    events: CachePadded<u64>,
    decided: Option<Box<Decided>>,
    script: Arc<Script>,
    threads: FxHashMap<Name, Vec<Watch>>,
    channels: FxHashMap<(Name, Name), Box<Backlog<Body>>>,
    /// The number of channels at which the empty ones are dropped.
    sweep_at: usize,
    names: Names,
    ended: Ended,
    /// Where looking ahead puts a state.
    scratch: State,
}

impl HmlMonitor {
    pub(super) fn new(script: Arc<Script>) -> HmlMonitor {
        HmlMonitor {
            events: CachePadded::new(0),
            decided: None,
            script,
            threads: FxHashMap::default(),
            channels: FxHashMap::default(),
            sweep_at: 0,
            names: Names::default(),
            ended: Ended::default(),
            scratch: State::new(),
        }
    }

    #[inline]
    fn apply(&mut self, op: &Op<'_>) -> Result<(), Stop> {
        let number = *self.events;
        match op {
            Op::Send { from, to, label, value } | Op::Sync { from, to, label, value } => {
                let (from, to) = (self.names.get(from), self.names.get(to));
                let body = Body::message(label.as_deref(), value.as_deref(), &mut self.names);
                let act = Act { kind: Kind::Send, number, peer: Term::Text(to.clone()), body };
                self.deliver(&from, &act)?;
                if matches!(op, Op::Sync { .. }) {
                    return self
                        .deliver(&to, &Act { kind: Kind::Receive, peer: Term::Text(from), ..act });
                }
                let key = (from, to);
                match self.channels.get_mut(&key) {
                    Some(channel) => channel.push(act.body, || self.threads.contains_key(&key.1)),
                    None => self.open(key, act.body)?,
                }
                Ok(())
            }
            Op::Recv { from, to } => {
                let key = (self.names.get(from), self.names.get(to));
                match self.channels.get_mut(&key).map_or(Ok(None), |channel| channel.pop()) {
                    Ok(Some(body)) => {
                        let peer = Term::Text(key.0);
                        self.deliver(&key.1, &Act { kind: Kind::Receive, number, peer, body })
                    }
                    Err(limit) if self.threads.contains_key(&key.1) => Err(limit.into()),
                    _ => Ok(()),
                }
            }
            _ => self.apply_rarer(op),
        }
    }

    #[inline(never)]
    fn apply_rarer(&mut self, op: &Op<'_>) -> Result<(), Stop> {
        let number = *self.events;
        match op {
            Op::Spawn { parent, child, entry, args } => {
                let (parent, child) = (self.names.get(parent), self.names.get(child));
                let body = Body::entry(entry.as_deref(), args, &mut self.names);
                let fork = Act { kind: Kind::Fork, number, peer: Term::Text(child.clone()), body };
                self.deliver(&parent, &fork)?;
                self.start(child, &Act { kind: Kind::Init, peer: Term::Text(parent), ..fork })
            }
            Op::Exit { by, reason } => {
                let by = self.names.get(by);
                let label = reason.is_none().then_some("normal");
                let body = Body::message(label, reason.as_ref(), &mut self.names);
                self.deliver(
                    &by,
                    &Act { kind: Kind::Exit, number, peer: Term::Text(by.clone()), body },
                )?;
                self.abandon(&by);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    #[cold]
    fn open(&mut self, key: (Name, Name), first: Body) -> Limited<()> {
        if self.channels.len() >= self.sweep_at {
            self.channels.retain(|_, channel| !channel.is_empty());
            self.sweep_at = (2 * self.channels.len()).min(CHANNELS.most) + 4096;
            CHANNELS.admit(self.channels.len())?;
        }
        self.channels.entry(key).or_default().push(first, || false);
        Ok(())
    }

    fn start(&mut self, child: Name, init: &Act) -> Result<(), Stop> {
        self.abandon(&child);
        let (script, own) = (self.script.clone(), Term::Text(child.clone()));
        for (index, spec) in script.specs.iter().enumerate() {
            let Some(scope) = spec.with.bind(&[], &own, init).filter(|s| spec.with.allows(s))
            else {
                continue;
            };
            let mut state = State::new();
            owe(&script, spec.root, &scope, &mut state);
            let watch =
                Watch { state, history: Vec::new(), steps: 0, own: own.clone(), spec: index };
            self.threads.entry(child.clone()).or_default().push(watch);
        }
        self.deliver(&child, init)?;
        Ok(THREADS.admit(self.threads.len())?)
    }

    fn deliver(&mut self, thread: &Name, act: &Act) -> Result<(), Stop> {
        let Some(watches) = self.threads.get_mut(thread) else { return Ok(()) };
        let mut any_decided = false;
        for watch in watches {
            watch.take(&self.script, act)?;
            // A state in canonical form that is *no* has that one clause.
            any_decided |= watch.state.first().is_none_or(|clause| clause.is_empty());
        }
        if any_decided { self.settle(thread) } else { Ok(()) }
    }

    /// Takes away the monitors of `thread` that have decided.
    #[cold]
    fn settle(&mut self, thread: &Name) -> Result<(), Stop> {
        for watch in self.threads.remove(thread).unwrap_or_default() {
            if is_false(&watch.state) {
                return Err(Stop::No(Box::new(watch)));
            } else if watch.state.is_empty() {
                self.end(watch);
            } else {
                self.threads.entry(thread.clone()).or_default().push(watch);
            }
        }
        Ok(())
    }

    /// Ends the monitors of a thread that will see no more events.
    fn abandon(&mut self, thread: &Name) {
        for watch in self.threads.remove(thread).unwrap_or_default() {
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

    /// Whether some monitor of `thread` would say no to `act`.
    fn would_refuse(&mut self, thread: &Name, act: &Act) -> bool {
        self.threads.get(thread).into_iter().flatten().any(|Watch { own, state, .. }| {
            let work = &Work::default();
            let mut rewrite = Rewrite { script: &self.script, own, act, work, witness: () };
            rewrite.step(state, &mut self.scratch).is_ok() && is_false(&self.scratch)
        })
    }

    /// The explanation that a copy of the monitors of `threads` gives if it says no to `event`.
    fn rehearse(
        &self,
        threads: [&Name; 2],
        message: Option<Body>,
        event: &Event<'_>,
    ) -> Option<String> {
        let mut copy = HmlMonitor { events: self.events, ..HmlMonitor::new(self.script.clone()) };
        let watched = threads.into_iter().filter_map(|name| self.threads.get_key_value(name));
        copy.threads.extend(watched.map(|(name, watches)| (name.clone(), watches.clone())));
        if let Some(message) = message {
            copy.open((threads[0].clone(), threads[1].clone()), message).ok()?;
        }
        (copy.step(event) == ControlFlow::Break(Verdict::Violated)).then(|| copy.explain())
    }

    fn summary(&self) -> String {
        explain::summary(&self.script, &self.ended, self.threads.values().flatten())
    }
}

impl Checker for HmlMonitor {
    fn step(&mut self, event: &Event<'_>) -> ControlFlow<Verdict> {
        if self.decided.is_none() {
            *self.events += 1;
            self.decided = Some(match self.apply(&event.op) {
                Ok(()) => return ControlFlow::Continue(()),
                Err(Stop::Past(limit)) => Decided::unknown(limit, *self.events),
                Err(Stop::No(watch)) => {
                    Decided::new(Verdict::Violated, explain::violation(&self.script, &watch, event))
                }
            });
        }
        match self.verdict() {
            Verdict::Satisfied => ControlFlow::Continue(()),
            verdict => ControlFlow::Break(verdict),
        }
    }

    fn verdict(&self) -> Verdict {
        let Ended { said_yes, undecided, .. } = self.ended;
        match &self.decided {
            Some(decided) => decided.verdict,
            None if said_yes > 0 && undecided == 0 && self.threads.is_empty() => Verdict::Satisfied,
            None => Verdict::Pending,
        }
    }

    fn finish(&mut self) -> Verdict {
        if self.decided.is_none() {
            let why = format!("no monitor said no in the whole run\n{}", self.summary());
            self.decided = Some(Decided::new(Verdict::Satisfied, why));
        }
        self.verdict()
    }

    fn explain(&self) -> String {
        self.decided.as_ref().map_or_else(|| self.summary(), |decided| decided.why.clone())
    }

    fn objection(&mut self, event: &Event<'_>) -> Option<String> {
        let (first, second) = match &event.op {
            _ if self.decided.is_some() => return None,
            Op::Send { from, to, .. } | Op::Sync { from, to, .. } | Op::Recv { from, to } => {
                (from, to)
            }
            Op::Spawn { parent, child, .. } => (parent, child),
            Op::Exit { by, .. } => (by, by),
            _ => return None,
        };
        let key = (self.names.get(first), self.names.get(second));
        let act =
            |kind, peer: &Name, body| Act { kind, number: 0, peer: Term::Text(peer.clone()), body };
        // Messages are tried in place first, since copying monitors is slow and seldom needed.
        let mut received = None;
        match &event.op {
            Op::Send { label, value, .. } | Op::Sync { label, value, .. } if key.0 != key.1 => {
                let body = Body::message(label.as_deref(), value.as_deref(), &mut self.names);
                let send = act(Kind::Send, &key.1, body);
                let refused = self.would_refuse(&key.0, &send)
                    || matches!(event.op, Op::Sync { .. })
                        && self.would_refuse(&key.1, &act(Kind::Receive, &key.0, send.body));
                refused.then_some(())?;
            }
            Op::Recv { .. } => {
                let body = self.channels.get(&key)?.front().ok()??.clone();
                let receive = act(Kind::Receive, &key.0, body);
                received = Some(self.would_refuse(&key.1, &receive).then_some(receive.body)?);
            }
            _ => {}
        }
        self.rehearse([&key.0, &key.1], received, event)
    }
}
