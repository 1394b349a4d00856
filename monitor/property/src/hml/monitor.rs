//! Turns each event into what its threads see, and keeps the messages in flight.

use super::explain;
use super::rewrite::State;
use super::script::{Kind, Script};
use super::share::{HmlShare, Returned};
use super::term::Body;
use super::threads::{Stop, Threads};
use super::watch::{Ended, Seen};
use crate::backlog::{Backlogs, UNSENT};
use crate::lending::Returns;
use crate::limit::{Decided, Limit, Limited};
use crate::name::{Name, Names};
use crate::source::printable;
use crate::trace::{Event, Op};
use crate::{Checker, Needs, Verdict};
use crossbeam_utils::CachePadded;
use protoll_core::Share;
use rustc_hash::FxHashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

const CHANNELS: &Limit = &Limit::new(100_000, "channels with messages in flight");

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
    threads: Threads,
    channels: FxHashMap<(Name, Name), Box<CachePadded<Backlogs<Body>>>>,
    /// The number of channels at which the empty ones are dropped.
    sweep_at: usize,
    names: Names,
    /// Where looking ahead puts a state.
    scratch: State,
    /// From the first loan on, a receive shows its message, so no send is remembered.
    has_lent: bool,
    returns: Returns<Returned>,
}

impl HmlMonitor {
    pub(super) fn new(script: Arc<Script>) -> HmlMonitor {
        HmlMonitor {
            events: CachePadded::new(0),
            decided: None,
            threads: Threads { script, running: FxHashMap::default(), ended: Ended::default() },
            channels: FxHashMap::default(),
            sweep_at: 0,
            names: Names::default(),
            scratch: State::new(),
            has_lent: false,
            returns: Returns::default(),
        }
    }

    #[inline(always)]
    fn apply(&mut self, event: &Event<'_>) -> Result<(), Stop> {
        let (op, number) = (&event.op, *self.events);
        match op {
            Op::Send { from, to, label, value } | Op::Sync { from, to, label, value } => {
                let key = (self.names.get(from), self.names.get(to));
                let body = Body::message(label.as_deref(), value.as_deref(), &mut self.names);
                let send = Seen { kind: Kind::Send, number, peer: &key.1, body: &body };
                self.threads.deliver(&key.0, &send)?;
                if matches!(op, Op::Sync { .. }) {
                    return self
                        .threads
                        .deliver(&key.1, &Seen { kind: Kind::Receive, peer: &key.0, ..send });
                }
                match self.channels.get_mut(&key) {
                    _ if self.has_lent => {}
                    Some(channel) => channel
                        .push(event.channel, body, || self.threads.running.contains_key(&key.1))?,
                    None => self.open(key, event.channel, body)?,
                }
                Ok(())
            }
            Op::Recv { from, to } => {
                let key = (self.names.get(from), self.names.get(to));
                let shown = received(event, &mut self.names);
                let channel = self.channels.get_mut(&key);
                let message = match (&shown, &channel) {
                    (None, Some(channel)) => channel.front(event.channel),
                    _ => Ok(shown.as_ref()),
                };
                match message {
                    Ok(Some(body)) => {
                        let receive = Seen { kind: Kind::Receive, number, peer: &key.0, body };
                        self.threads.deliver(&key.1, &receive)?;
                    }
                    Err(limit) if self.threads.running.contains_key(&key.1) => {
                        return Err(limit.into());
                    }
                    Ok(None) if self.threads.running.contains_key(&key.1) => {
                        return Err(UNSENT.into());
                    }
                    _ => {}
                }
                if let Some(channel) = channel {
                    channel.pop(event.channel);
                }
                Ok(())
            }
            _ => self.apply_rarer(op),
        }
    }

    #[inline(never)]
    fn apply_rarer(&mut self, op: &Op<'_>) -> Result<(), Stop> {
        let number = *self.events;
        match op {
            Op::Spawn { parent, child, entry, args } => {
                let (parent, child) = (&self.names.get(parent), &self.names.get(child));
                let body = &Body::entry(entry.as_deref(), args, &mut self.names);
                self.threads
                    .deliver(parent, &Seen { kind: Kind::Fork, number, peer: child, body })?;
                self.threads.start(child, &Seen { kind: Kind::Init, number, peer: parent, body })
            }
            Op::Exit { by, reason } => {
                let (by, label) = (&self.names.get(by), reason.is_none().then_some("normal"));
                let body = &Body::message(label, reason.as_ref(), &mut self.names);
                self.threads.deliver(by, &Seen { kind: Kind::Exit, number, peer: by, body })?;
                self.threads.abandon(by);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    #[cold]
    fn open(&mut self, key: (Name, Name), channel: u64, first: Body) -> Limited<()> {
        if self.channels.len() >= self.sweep_at {
            self.channels.retain(|_, channel| !channel.is_empty());
            self.sweep_at = (2 * self.channels.len()).min(CHANNELS.most) + 4096;
            CHANNELS.admit(self.channels.len())?;
        }
        self.channels.entry(key).or_default().push(channel, first, || false)
    }

    /// The explanation that a copy of the monitors at the `ends` of `event` gives if it says no.
    fn rehearse(&self, ends: &(Name, Name), event: &Event<'_>) -> Option<String> {
        let mut copy =
            HmlMonitor { events: self.events, ..HmlMonitor::new(self.threads.script.clone()) };
        let watched = [&ends.0, &ends.1].map(|name| self.threads.running.get_key_value(name));
        copy.threads
            .running
            .extend(watched.iter().flatten().map(|&(name, w)| (name.clone(), w.clone())));
        if let Some(Ok(Some(message))) =
            self.channels.get(ends).map(|channel| channel.front(event.channel))
        {
            copy.open(ends.clone(), event.channel, message.clone()).ok()?;
        }
        (copy.step(event) == ControlFlow::Break(Verdict::Violated)).then(|| copy.explain())
    }

    /// Follows the messages and the threads' lives, and moves no monitor that is already running.
    fn pass_over(&mut self, event: &Event<'_>) -> Result<(), Stop> {
        let (names, number) = (&mut self.names, *self.events);
        match &event.op {
            Op::Send { from, to, label, value } if !self.has_lent => {
                let key = (names.get(from), names.get(to));
                let body = Body::message(label.as_deref(), value.as_deref(), names);
                self.open(key, event.channel, body)?;
            }
            Op::Recv { from, to } => {
                if let Some(channel) = self.channels.get_mut(&(names.get(from), names.get(to))) {
                    channel.pop(event.channel);
                }
            }
            Op::Spawn { parent, child, entry, args } => {
                let (peer, child) = (&names.get(parent), &names.get(child));
                let body = &Body::entry(entry.as_deref(), args, names);
                self.threads.start(child, &Seen { kind: Kind::Init, number, peer, body })?;
            }
            Op::Exit { by, .. } => self.threads.abandon(&names.get(by)),
            _ => {}
        }
        Ok(())
    }

    #[cold]
    fn stop(&mut self, stop: Stop, event: &Event<'_>) {
        self.decided = Some(match stop {
            Stop::Past(limit) => Decided::unknown(limit, *self.events),
            Stop::Omitted(what) => {
                let why = format!(
                    "no verdict: at event {} the script reads a part of a value that was left out, \
                     because it is {}",
                    *self.events,
                    printable(&what.to_string())
                );
                Decided::new(Verdict::Unknown, why)
            }
            Stop::No(watch) => Decided::new(
                Verdict::Violated,
                explain::violation(&self.threads.script, &watch, event),
            ),
        });
    }

    fn summary(&self) -> String {
        let Threads { script, running, ended } = &self.threads;
        explain::summary(script, ended, running.values().flatten())
    }
}

/// The message that a live `recv` shows.
#[inline(always)]
fn received(event: &Event<'_>, names: &mut Names) -> Option<Body> {
    let message = event.received.as_ref()?;
    Some(Body::message(Some(&message.label), message.value.as_deref(), names))
}

impl Checker for HmlMonitor {
    fn step(&mut self, event: &Event<'_>) -> ControlFlow<Verdict> {
        if Decided::is_open(&mut self.decided) {
            *self.events += 1;
            if let Err(stop) = self.apply(event) {
                self.stop(stop, event);
            }
        }
        Decided::flow(&self.decided)
    }

    fn verdict(&self) -> Verdict {
        let Ended { said_yes, undecided, .. } = self.threads.ended;
        match &self.decided {
            Some(decided) => decided.verdict,
            None if said_yes > 0 && undecided == 0 && self.threads.running.is_empty() => {
                Verdict::Satisfied
            }
            None => Verdict::Pending,
        }
    }

    fn finish(&mut self) -> Verdict {
        if self.decided.is_none() {
            self.decided = Some(match self.vacuity() {
                Some(why) => Decided::new(Verdict::Unknown, format!("no verdict: {why}")),
                None => {
                    let why = format!("no monitor said no in the whole run\n{}", self.summary());
                    Decided::new(Verdict::Satisfied, why)
                }
            });
        }
        self.verdict()
    }

    fn explain(&self) -> String {
        self.decided.as_ref().map_or_else(|| self.summary(), |decided| decided.why.clone())
    }

    fn vacuity(&self) -> Option<String> {
        explain::unmatched(&self.threads.script, &self.threads.ended)
    }

    fn needs(&self) -> Needs {
        Needs { values: self.threads.script.reads.clone(), ..Needs::default() }
    }

    fn objection(&mut self, event: &Event<'_>) -> Option<String> {
        let (first, second) = match &event.op {
            _ if !Decided::is_open(&mut self.decided) => return None,
            Op::Send { from, to, .. } | Op::Sync { from, to, .. } | Op::Recv { from, to } => {
                (from, to)
            }
            Op::Spawn { parent, child, .. } => (parent, child),
            Op::Exit { by, .. } => (by, by),
            _ => return None,
        };
        let key = (self.names.get(first), self.names.get(second));
        let mut refuses = |kind, thread, peer, body: &Body| {
            self.threads.would_refuse(
                thread,
                Seen { kind, number: 0, peer, body },
                &mut self.scratch,
            )
        };
        // Messages are tried in place first, since copying monitors is slow and seldom needed.
        let suspect = match &event.op {
            Op::Send { label, value, .. } | Op::Sync { label, value, .. } if key.0 != key.1 => {
                let body = Body::message(label.as_deref(), value.as_deref(), &mut self.names);
                refuses(Kind::Send, &key.0, &key.1, &body)
                    || matches!(event.op, Op::Sync { .. })
                        && refuses(Kind::Receive, &key.1, &key.0, &body)
            }
            Op::Recv { .. } => {
                let shown = received(event, &mut self.names);
                let queued = || self.channels.get(&key)?.front(event.channel).ok()?;
                refuses(Kind::Receive, &key.1, &key.0, shown.as_ref().or_else(queued)?)
            }
            _ => true,
        };
        suspect.then(|| self.rehearse(&key, event))?
    }

    fn overlook(&mut self, event: &Event<'_>) {
        if Decided::is_open(&mut self.decided) {
            *self.events += 1;
            if let Err(past @ Stop::Past(_)) = self.pass_over(event) {
                self.stop(past, event);
            }
        }
    }

    fn is_divisible(&self) -> bool {
        self.decided.is_none()
    }

    fn lend(&mut self, role: &str) -> Option<Box<dyn Share>> {
        if self.decided.is_some() {
            return None;
        }
        if !std::mem::replace(&mut self.has_lent, true) {
            self.channels.clear();
        }
        let thread = self.names.get(role);
        let watches = self.threads.running.remove(&thread).unwrap_or_default();
        Some(Box::new(HmlShare::new(&self.threads.script, thread, watches, self.returns.address())))
    }

    fn reunite(&mut self) {
        while let Some(Returned { thread, watches, events }) = self.returns.take() {
            *self.events += events;
            if !watches.is_empty() {
                self.threads.running.insert(thread, watches);
            }
        }
    }
}
