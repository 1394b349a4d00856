//! A protocol as a [`Checker`] of events.

use super::{Engine, Fault, Kind, Port, Protocol, Ruling, Run, Setup};
use crate::trace::{Event, Op};
use crate::{Checker, SourceError, Verdict};
use rustc_hash::FxHashMap;
use serde_json::Value;
use std::{fmt, ops::ControlFlow, sync::Arc};

/// Chooses how a [`ProtocolMonitor`] runs its protocol. Made by [`Protocol::monitor`].
///
/// ```
/// use protoll_monitor::{Checker, Protocol, Verdict};
///
/// let protocol = Protocol::parse("protocol fan(k) { par i in 0..k { hub -> leaf[i]: Go; } }")?;
/// let monitor = protocol.monitor().entry("fan").param("k", 3).build()?;
/// assert_eq!(monitor.verdict(), Verdict::Pending);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct ProtocolMonitorBuilder {
    protocol: Protocol,
    setup: Setup,
}

impl ProtocolMonitorBuilder {
    pub(super) fn new(protocol: &Protocol) -> Self {
        ProtocolMonitorBuilder { protocol: protocol.clone(), setup: Setup::default() }
    }

    /// Starts at the protocol called `name`. The default is `main`, or the only one in the file.
    pub fn entry(mut self, name: &str) -> Self {
        self.setup.entry = Some(name.to_owned());
        self
    }

    /// Gives a parameter of the entry its value. A role or a label is given as a string.
    pub fn param(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.setup.params.push((name.to_owned(), value.into()));
        self
    }

    /// Registers a predicate that guards may call.
    pub fn predicate(
        mut self,
        name: &str,
        test: impl Fn(&[Value]) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.setup.predicates.insert(name.to_owned(), Arc::new(test));
        self
    }

    /// Uses the reference engine even if the protocol compiles, to cross-check a verdict.
    pub fn reference_engine(mut self) -> Self {
        self.setup.reference = true;
        self
    }

    /// Expands the protocol, and picks the engine that a session would.
    pub fn build(self) -> Result<ProtocolMonitor, SourceError> {
        let run = self.setup.start(&self.protocol)?;
        Ok(ProtocolMonitor { run, ports: FxHashMap::default(), ended: None })
    }
}

impl fmt::Debug for ProtocolMonitorBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProtocolMonitorBuilder")
            .field("protocol", &self.protocol)
            .finish_non_exhaustive()
    }
}

/// Judges recorded events by a protocol.
///
/// ```
/// use protoll_monitor::trace::Reader;
/// use protoll_monitor::{Checker, Protocol, Verdict};
///
/// let protocol = Protocol::parse("protocol main { a -> b: Ping; b -> a: Pong; }")?;
/// let mut monitor = protocol.monitor().build()?;
/// let mut trace = Reader::new("run.jsonl", &br#"{"op":"send","from":"b","to":"a","label":"Pong"}"#[..]);
/// while let Some(event) = trace.read()? {
///     if monitor.step(&event).is_break() {
///         break;
///     }
/// }
/// assert_eq!(monitor.verdict(), Verdict::Violated);
/// assert!(monitor.explain().contains("a may send Ping to b"));
/// # Ok::<(), protoll_monitor::SourceError>(())
/// ```
pub struct ProtocolMonitor {
    run: Arc<Run>,
    /// By sender, then by receiver.
    ports: FxHashMap<Box<str>, FxHashMap<Box<str>, Port>>,
    /// The final verdict, and why.
    ended: Option<(Verdict, String)>,
}

impl ProtocolMonitor {
    /// The engine that runs the protocol.
    pub fn engine(&self) -> Engine {
        self.run.engine()
    }

    fn port(&mut self, from: &str, to: &str) -> &Port {
        if !self.ports.get(from).is_some_and(|ports| ports.contains_key(to)) {
            self.ports.entry(from.into()).or_default().insert(to.into(), self.run.port(from, to));
        }
        &self.ports[from][to]
    }

    /// The verdict so far and why, taking the run as `whole` or not.
    fn judgement(&self, whole: bool) -> (Verdict, String) {
        if let Some(ended) = &self.ended {
            return ended.clone();
        }
        let judge = || {
            Ok(match self.run.unfinished(Vec::new())? {
                None => (Verdict::Satisfied, self.run.pending()?),
                Some(report) if whole => (Verdict::Violated, report),
                Some(_) => (Verdict::Pending, self.run.pending()?),
            })
        };
        judge().unwrap_or_else(|fault: Fault| (Verdict::Unknown, fault.to_string()))
    }
}

impl Checker for ProtocolMonitor {
    fn step(&mut self, event: &Event<'_>) -> ControlFlow<Verdict> {
        if let Some((verdict @ (Verdict::Violated | Verdict::Unknown), _)) = self.ended {
            return ControlFlow::Break(verdict);
        }
        let (kind, from, to, label, value) = match &event.op {
            Op::Send { from, to, label, value, .. } => {
                (Kind::Send, from, to, label.as_deref(), value.as_deref())
            }
            Op::Sync { from, to, label, value } => {
                (Kind::Sync, from, to, label.as_deref(), value.as_deref())
            }
            Op::Recv { from, to, .. } => (Kind::Recv, from, to, None, None),
            Op::Close { from, to, .. } => (Kind::Close, from, to, None, None),
            _ => return ControlFlow::Continue(()),
        };
        let port = self.port(from, to);
        let digest = port.digest_of(label);
        // The same order as a live channel's, so that a trace exercises the same paths. No other
        // action is under way, so the home needs no lock.
        if port.try_step(kind, &digest) {
            return ControlFlow::Continue(());
        }
        let (shown, at) = (|| (label, value.cloned()), || event.at.as_deref().map(String::from));
        let (verdict, why) = match port.judge(kind, &digest, &shown, &at, &mut || true) {
            Ruling::Allowed => return ControlFlow::Continue(()),
            Ruling::Busy(_) => unreachable!("no other action is under way"),
            Ruling::Refused(refusal) => (Verdict::Violated, refusal.report),
            Ruling::Fault(fault) => (Verdict::Unknown, fault.to_string()),
        };
        self.ended = Some((verdict, why));
        ControlFlow::Break(verdict)
    }

    fn verdict(&self) -> Verdict {
        self.judgement(false).0
    }

    fn finish(&mut self) -> Verdict {
        let judgement = self.judgement(true);
        self.ended.insert(judgement).0
    }

    fn explain(&self) -> String {
        self.judgement(false).1
    }
}

impl fmt::Debug for ProtocolMonitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProtocolMonitor").field("engine", &self.engine()).finish_non_exhaustive()
    }
}
