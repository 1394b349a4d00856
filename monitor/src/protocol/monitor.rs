//! A protocol as a [`Checker`] of events.

use super::action::{Action, Fault, Kind, Standing, Step};
use super::compiled::{Key, Port};
use super::explain::Deed;
use super::reference::Reference;
use super::setup::{Engine, Runner, Setup};
use super::{Protocol, terms::Terms};
use crate::trace::{Event, Op};
use crate::{Checker, SourceError, Verdict};
use serde_json::Value;
use std::{cell::RefCell, fmt, ops::ControlFlow, sync::Arc};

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
    reference: bool,
}

impl ProtocolMonitorBuilder {
    pub(super) fn new(protocol: &Protocol) -> Self {
        ProtocolMonitorBuilder {
            protocol: protocol.clone(),
            setup: Setup::default(),
            reference: false,
        }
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
        self.reference = true;
        self
    }

    /// Expands the protocol, and picks the engine that a session would.
    pub fn build(self) -> Result<ProtocolMonitor, SourceError> {
        let (runner, channels) = match self.setup.runner(&self.protocol)? {
            Runner::Compiled(engine) if self.reference => {
                (Runner::Reference(Reference::new(engine.terms)), Vec::new())
            }
            Runner::Compiled(engine) => {
                let channels = (0..engine.terms.channels.all().len() as u32)
                    .map(|id| (engine.port(Some(id)), 0))
                    .collect();
                (Runner::Compiled(engine), channels)
            }
            reference => (reference, Vec::new()),
        };
        Ok(ProtocolMonitor { runner: RefCell::new(runner), channels, ended: None })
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
    /// The reference engine expands calls even when it is only asked a question.
    runner: RefCell<Runner>,
    /// For the compiled engine, each channel's port and its messages in flight.
    channels: Vec<(Port, u64)>,
    /// The final verdict, and why.
    ended: Option<(Verdict, String)>,
}

impl Runner {
    fn terms(&self) -> &Terms {
        match self {
            Runner::Compiled(engine) => &engine.terms,
            Runner::Reference(engine) => &engine.terms,
        }
    }

    fn standing(&mut self) -> Result<Standing, Fault> {
        match self {
            Runner::Compiled(engine) => Ok(engine.standing()),
            Runner::Reference(engine) => engine.standing(),
        }
    }
}

impl ProtocolMonitor {
    /// The engine that runs the protocol.
    pub fn engine(&self) -> Engine {
        match *self.runner.borrow() {
            Runner::Compiled(_) => Engine::Compiled,
            Runner::Reference(_) => Engine::Reference,
        }
    }

    fn take(&mut self, Deed { kind, from, to, label, value }: Deed<'_>) -> Step {
        let engine = match self.runner.get_mut() {
            Runner::Compiled(engine) => engine,
            Runner::Reference(engine) => {
                let channel = engine.terms.add_channel(from, to);
                return engine.step(&Action { kind, channel, label, value }, &mut || true);
            }
        };
        let channel =
            engine.terms.find_channel(from, to).map(|channel| &mut self.channels[channel as usize]);
        let Some((port, in_flight)) =
            channel.filter(|(_, in_flight)| kind != Kind::Recv || *in_flight > 0)
        else {
            return Step::Refused(engine.standing());
        };
        let action = (
            Key::new(port.channel, kind, kind == Kind::Recv && *in_flight > 1),
            engine.label(label),
        );
        *in_flight = *in_flight + (kind == Kind::Send) as u64 - (kind == Kind::Recv) as u64;
        // The same order as a live channel's, so that a trace exercises the same paths.
        if port.step(action.0, action.1) || engine.try_step(port, action.0, action.1) {
            return Step::Taken;
        }
        engine.step_alone(port, action, value, &mut || true)
    }

    /// The verdict so far and why, taking the run as `whole` or not.
    fn judgement(&self, whole: bool) -> (Verdict, String) {
        if let Some(ended) = &self.ended {
            return ended.clone();
        }
        let mut runner = self.runner.borrow_mut();
        match runner.standing() {
            Ok(standing) if standing.may_end => {
                (Verdict::Satisfied, standing.pending(runner.terms()))
            }
            Ok(standing) if whole => {
                (Verdict::Violated, standing.unfinished(runner.terms(), Vec::new()))
            }
            Ok(standing) => (Verdict::Pending, standing.pending(runner.terms())),
            Err(fault) => (Verdict::Unknown, fault.to_string()),
        }
    }
}

impl Checker for ProtocolMonitor {
    fn step(&mut self, event: &Event<'_>) -> ControlFlow<Verdict> {
        if let Some((verdict @ (Verdict::Violated | Verdict::Unknown), _)) = self.ended {
            return ControlFlow::Break(verdict);
        }
        let (kind, from, to, label, value) = match &event.op {
            Op::Send { from, to, label, value } => {
                (Kind::Send, from, to, label.as_deref(), value.as_deref())
            }
            Op::Sync { from, to, label, value } => {
                (Kind::Sync, from, to, label.as_deref(), value.as_deref())
            }
            Op::Recv { from, to } => (Kind::Recv, from, to, None, None),
            Op::Close { from, to } => (Kind::Close, from, to, None, None),
            _ => return ControlFlow::Continue(()),
        };
        let deed = Deed { kind, from, to, label, value };
        let (verdict, why) = match self.take(deed) {
            Step::Taken | Step::Vetoed => return ControlFlow::Continue(()),
            Step::Refused(standing) => (
                Verdict::Violated,
                standing.refusal(self.runner.get_mut().terms(), deed, event.at.as_deref()),
            ),
            Step::Fault(fault) => (Verdict::Unknown, fault.to_string()),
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
