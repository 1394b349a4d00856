//! A counterexample, as a user sees it.

use super::guard::Signal;
use super::linear::Var;
use super::number::Number;
use super::prover::Counterexample;
use crate::trace::{Event, Op};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;

/// A trace that refutes a claim, with the values of the parameters for which it does.
///
/// It displays as an effect whose instants list every signal that is present.
///
/// ```
/// use protoll_monitor::property::timed::Effect;
///
/// let answer = Effect::parse("t <= 2 : {A}#t")?.entails(&Effect::parse("t < 2 : {A}#t")?);
/// assert_eq!(answer.witness().unwrap().to_string(), "{A}#2");
/// # Ok::<(), protoll_monitor::SourceError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Witness {
    parameters: BTreeMap<String, String>,
    instants: Vec<Instant>,
    /// The same instants as the events of a trace file, if their times are whole nanoseconds.
    #[serde(rename = "trace", serialize_with = "serialize_events")]
    timeline: Option<Vec<(Vec<String>, u64)>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
struct Instant {
    signals: Vec<String>,
    /// An exact decimal or fraction.
    milliseconds: String,
}

fn events(timeline: &[(Vec<String>, u64)]) -> Vec<Event<'_>> {
    let events = timeline.iter().map(|(signals, time)| {
        let mut event =
            Event::new(Op::Instant { signals: signals.iter().map(Into::into).collect() });
        event.t = Some(*time);
        event
    });
    events.collect()
}

fn serialize_events<S: serde::Serializer>(
    timeline: &Option<Vec<(Vec<String>, u64)>>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    timeline.as_deref().map(events).serialize(serializer)
}

impl Witness {
    pub(crate) fn new(
        found: &Counterexample,
        signal: &dyn Fn(Signal) -> String,
        parameters: &[String],
    ) -> Witness {
        let (mut instants, mut timeline, mut now) = (Vec::new(), Vec::new(), Number::ZERO);
        for (signals, duration) in &found.instants {
            let signals: Vec<String> = signals.iter().copied().map(signal).collect();
            now = &now + &duration.in_nanos();
            let time = u64::try_from(now.integer_below(false)).ok().filter(|_| now.floor() == now);
            timeline.push(time.map(|time| (signals.clone(), time)));
            instants.push(Instant { signals, milliseconds: duration.to_string() });
        }
        let value = |index| found.parameters.get(&Var::Param(index)).unwrap_or(&Number::ZERO);
        let parameters = parameters.iter().cloned().zip((0..).map(|i| value(i).to_string()));
        let (parameters, timeline) = (parameters.collect(), timeline.into_iter().collect());
        Witness { parameters, instants, timeline }
    }

    /// The trace, for a monitor or a file. `None` if a time is not a whole number of nanoseconds
    /// that fits a `u64`.
    pub fn events(&self) -> Option<Vec<Event<'_>>> {
        self.timeline.as_deref().map(events)
    }

    /// Each parameter and its value, as [`Effect::param`](crate::timed::Effect::param) takes them.
    pub fn parameters(&self) -> impl Iterator<Item = (&str, &str)> {
        self.parameters.iter().map(|(name, value)| (&name[..], &value[..]))
    }
}

impl fmt::Display for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values: Vec<_> = self.parameters().map(|(name, v)| format!("{name} = {v}")).collect();
        if !values.is_empty() {
            write!(f, "{} : ", values.join(" && "))?;
        }
        let instant = |i: &Instant| format!("{{{}}}#{}", i.signals.join(", "), i.milliseconds);
        let instants: Vec<String> = self.instants.iter().map(instant).collect();
        f.write_str(&if instants.is_empty() { "emp".to_owned() } else { instants.join(" . ") })
    }
}
