//! Turns each event into what its threads see, and keeps the messages in flight.

use super::explain;
use super::script::{ActKind, Script, Seen};
use super::share::HmlShare;
use super::term::Body;
use super::threads::{Stop, Threads};
use super::watch::Ended;
use crate::backlog::{Backlogs, Channel};
use crate::lending::Returns;
use crate::limit::Decided;
use crate::name::{Name, Names};
use crate::trace::{Event, Op};
use crate::{Checker, Needs, Verdict};
use protoll_core::Share;
use rustc_hash::FxHashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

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
    events: u64,
    decided: Option<Box<Decided>>,
    threads: Threads,
    messages: Backlogs<Name, Body>,
    /// From the first loan on, a receive shows its message, so no send is remembered.
    has_lent: bool,
    names: Names,
    returns: Returns<HmlShare>,
}

impl HmlMonitor {
    pub(super) fn new(script: Arc<Script>) -> HmlMonitor {
        HmlMonitor {
            events: 0,
            decided: None,
            threads: Threads { script, running: FxHashMap::default(), ended: Ended::default() },
            messages: Backlogs::default(),
            has_lent: false,
            names: Names::default(),
            returns: Returns::default(),
        }
    }

    /// Follows the messages and the threads' lives. An event that `is_skipped` moves no monitor
    /// that is already running.
    #[inline(always)]
    fn apply(&mut self, event: &Event<'_>, is_skipped: bool) -> Result<(), Stop> {
        self.events += 1;
        let HmlMonitor { events, threads, messages, has_lent, names, .. } = self;
        let number = *events;
        let mut deliver = |thread: &Name, kind, peer: &Name, body: &Body| {
            if is_skipped {
                Ok(())
            } else {
                threads.deliver(thread, Seen { kind, number, peer, body })
            }
        };
        match &event.op {
            Op::Send { from, to, label, value } | Op::Sync { from, to, label, value } => {
                let channel @ Channel { from, to, .. } = &Channel::new(from, to, event, names);
                let body = Body::message(label.as_deref(), value.as_deref(), names);
                deliver(from, ActKind::Send, to, &body)?;
                if matches!(event.op, Op::Sync { .. }) {
                    deliver(to, ActKind::Receive, from, &body)?;
                } else if !*has_lent {
                    messages.push(channel, body, || threads.running.contains_key(to))?;
                }
            }
            Op::Recv { from, to } => {
                let channel @ Channel { from, to, .. } = &Channel::new(from, to, event, names);
                let oldest = messages.pop(channel);
                match (&received(event, names), &oldest) {
                    (Some(body), _) | (_, Ok(body)) => deliver(to, ActKind::Receive, from, body)?,
                    (_, Err(limit)) if threads.running.contains_key(to) => Err(*limit)?,
                    _ => {}
                }
            }
            Op::Spawn { parent, child, entry, args } => {
                let (parent, child) = (&names.get(parent), &names.get(child));
                let body = &Body::entry(entry.as_deref(), args, names);
                deliver(parent, ActKind::Fork, child, body)?;
                threads.start(child, Seen { kind: ActKind::Init, number, peer: parent, body })?;
            }
            Op::Exit { by, reason } => {
                let (by, label) = (&names.get(by), reason.is_none().then_some("normal"));
                deliver(by, ActKind::Exit, by, &Body::message(label, reason.as_ref(), names))?;
                threads.abandon(by);
            }
            _ => {}
        }
        Ok(())
    }

    /// False if `event` surely brings no monitor to a verdict. Messages are tried in place, since
    /// copying monitors is slow and seldom needed.
    fn may_decide(&mut self, ends: &Channel, event: &Event<'_>) -> bool {
        let HmlMonitor { threads, messages, names, .. } = self;
        let mut decides = |thread, kind, peer: &Name, body: &Body| {
            threads.would_decide(thread, Seen { kind, number: 0, peer, body })
        };
        let Channel { from, to, .. } = ends;
        match &event.op {
            Op::Send { label, value, .. } | Op::Sync { label, value, .. } if from != to => {
                let body = &Body::message(label.as_deref(), value.as_deref(), names);
                let is_sync = matches!(event.op, Op::Sync { .. });
                decides(from, ActKind::Send, to, body)
                    || is_sync && decides(to, ActKind::Receive, from, body)
            }
            Op::Recv { .. } => {
                let shown = received(event, names);
                let body = shown.as_ref().or_else(|| messages.front(ends).ok());
                body.is_some_and(|body| decides(to, ActKind::Receive, from, body))
            }
            _ => true,
        }
    }

    /// The explanation that a copy of the monitors at the `ends` of `event` gives if it says no.
    fn rehearse(&self, ends: &Channel, event: &Event<'_>) -> Option<String> {
        let mut copy =
            HmlMonitor { events: self.events, ..HmlMonitor::new(self.threads.script.clone()) };
        for thread in [&ends.from, &ends.to] {
            let watches = self.threads.running.get(thread).cloned();
            copy.threads.running.extend(watches.map(|watches| (thread.clone(), watches)));
        }
        if let Ok(message) = self.messages.front(ends) {
            copy.messages.push(ends, message.clone(), || true).ok()?;
        }
        (copy.step(event) == ControlFlow::Break(Verdict::Violated)).then(|| copy.explain())
    }

    #[cold]
    fn stop(&mut self, stop: Stop, event: &Event<'_>) {
        self.decided = Some(match stop {
            Stop::Unknown(why) => Decided::unknown(why, self.events),
            Stop::No(watch) => {
                let why = explain::violation(&self.threads.script, &watch, event);
                Decided::new(Verdict::Violated, why)
            }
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
        if Decided::is_open(&mut self.decided)
            && let Err(stop) = self.apply(event, false)
        {
            self.stop(stop, event);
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
        let ends = Channel::new(first, second, event, &mut self.names);
        self.may_decide(&ends, event).then(|| self.rehearse(&ends, event))?
    }

    fn overlook(&mut self, event: &Event<'_>) {
        if Decided::is_open(&mut self.decided)
            && let Err(stop @ Stop::Unknown(_)) = self.apply(event, true)
        {
            self.stop(stop, event);
        }
    }

    fn is_divisible(&self) -> bool {
        self.decided.is_none()
    }

    fn lend(&mut self, role: &str) -> Option<Box<dyn Share>> {
        if self.decided.is_some() {
            return None;
        }
        (self.has_lent, self.messages) = (true, Backlogs::default());
        let thread = self.names.get(role);
        let watches = self.threads.running.remove(&thread).unwrap_or_default();
        Some(Box::new(HmlShare::new(&self.threads.script, thread, watches, self.returns.address())))
    }

    fn reunite(&mut self) {
        while let Some(HmlShare { thread, watches, events, .. }) = self.returns.take() {
            self.events += events;
            if !watches.is_empty() {
                self.threads.running.insert(thread, watches);
            }
        }
    }
}
