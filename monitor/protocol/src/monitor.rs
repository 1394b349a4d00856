//! A protocol as a [`Checker`] of events.

use super::explain::Deed;
use super::replay::Replay;
use super::{Engine, Kind, Protocol, Setup};
use crate::trace::{Event, Op};
use crate::{Checker, SourceError, Verdict};
use protoll_core::Needs;
use std::{fmt, ops::ControlFlow};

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
#[derive(Clone, Debug)]
pub struct ProtocolMonitorBuilder {
    #[doc(hidden)]
    pub protocol: Protocol,
    #[doc(hidden)]
    pub setup: Setup,
}

impl ProtocolMonitorBuilder {
    crate::setup_methods!(start, run);

    /// Says that the events are those of a process that plays only `roles`, as `SessionBuilder::plays` does.
    pub fn plays(mut self, roles: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.setup.plays.extend(roles.into_iter().map(Into::into));
        self
    }

    /// Notes in `witnessed` each statement that an action matches. That takes the reference engine.
    #[doc(hidden)]
    pub fn noting(mut self, witnessed: super::setup::Witnessed) -> Self {
        self.setup.witnessed = Some(witnessed);
        self.reference_engine()
    }

    /// Expands the protocol, and picks the engine that a session would.
    pub fn build(self) -> Result<ProtocolMonitor, SourceError> {
        let run = self.setup.start(&self.protocol)?;
        Ok(ProtocolMonitor { replay: Replay::new(run), ended: None })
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
    replay: Replay,
    /// The final verdict, and why.
    ended: Option<(Verdict, String)>,
}

impl ProtocolMonitor {
    /// The engine that runs the protocol.
    pub fn engine(&self) -> Engine {
        self.replay.run.engine()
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
            Op::Recv { from, to, .. } => match &event.received {
                Some(message) if event.channel == Event::EXTERNAL => {
                    (Kind::Recv, from, to, Some(&*message.label), message.value.as_deref())
                }
                _ => (Kind::Recv, from, to, None, None),
            },
            Op::Close { from, to, .. } => (Kind::Close, from, to, None, None),
            Op::Cancel { by, unread } => {
                self.ended = None;
                self.replay.cancel(event.channel, by, *unread);
                return ControlFlow::Continue(());
            }
            _ => return ControlFlow::Continue(()),
        };
        self.ended = None;
        let deed = Deed { kind, from, to, label, value };
        let Err(end) = self.replay.take_in_call(deed, event) else {
            return ControlFlow::Continue(());
        };
        ControlFlow::Break(self.ended.insert(self.replay.conclude(end)).0)
    }

    fn verdict(&self) -> Verdict {
        if let Some((verdict, _)) = self.ended {
            return verdict;
        }
        match self.replay.run.may_end() {
            Ok(true) => Verdict::Satisfied,
            Ok(false) => Verdict::Pending,
            Err(_) => Verdict::Unknown,
        }
    }

    fn finish(&mut self) -> Verdict {
        let run = &self.replay.run;
        let judge = || match run.unfinished(Vec::new()) {
            Ok(Some(report)) => (Verdict::Violated, report),
            Ok(None) => (Verdict::Satisfied, run.pending()),
            Err(fault) => (Verdict::Unknown, fault.to_string()),
        };
        self.ended.get_or_insert_with(|| self.replay.conclude(judge())).0
    }

    fn explain(&self) -> String {
        match &self.ended {
            Some((_, why)) => why.clone(),
            None => self.replay.run.pending(),
        }
    }

    fn vacuity(&self) -> Option<String> {
        (self.replay.actions == 0).then(|| "no event is a send, a receive or a close".to_owned())
    }

    fn needs(&self) -> Needs {
        Needs { values: self.replay.run.plan.reads.all(), ..Needs::default() }
    }
}

impl fmt::Debug for ProtocolMonitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProtocolMonitor").field("engine", &self.engine()).finish_non_exhaustive()
    }
}
