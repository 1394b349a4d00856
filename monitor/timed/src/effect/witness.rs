//! A counterexample, as a user sees it.

use super::guard::Signal;
use super::linear::Var;
use super::number::Number;
use super::prover::Counterexample;
use crate::trace::{Event, Op};
use itertools::Itertools;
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
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Witness {
    parameters: BTreeMap<String, String>,
    instants: Vec<Instant>,
    /// The same instants as the events of a trace file, if their times are whole nanoseconds.
    trace: Option<Vec<Event<'static>>>,
}

/// Its events hold no floats.
impl Eq for Witness {}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
struct Instant {
    signals: Vec<String>,
    /// An exact decimal or fraction.
    milliseconds: String,
}

impl Witness {
    pub(crate) fn new(
        found: &Counterexample,
        signal: &dyn Fn(Signal) -> String,
        parameters: &[String],
    ) -> Witness {
        let (mut instants, mut trace, mut now) = (Vec::new(), Vec::new(), Number::ZERO);
        for (signals, duration) in &found.instants {
            let signals: Vec<String> = signals.iter().copied().map(signal).collect();
            now = &now + &duration.in_nanos();
            let time = u64::try_from(now.integer_below(false)).ok().filter(|_| now.floor() == now);
            let mut event =
                Event::new(Op::Instant { signals: signals.iter().cloned().map_into().collect() });
            event.t = time;
            trace.push(time.map(|_| event));
            instants.push(Instant { signals, milliseconds: duration.to_string() });
        }
        let value = |index| found.parameters.get(&Var::Param(index)).unwrap_or(&Number::ZERO);
        let parameters = parameters.iter().cloned().zip((0..).map(|i| value(i).to_string()));
        Witness { parameters: parameters.collect(), instants, trace: trace.into_iter().collect() }
    }

    /// The trace, for a monitor or a file. `None` if a time is not a whole number of nanoseconds
    /// that fits a `u64`.
    pub fn events(&self) -> Option<Vec<Event<'_>>> {
        self.trace.clone()
    }

    /// Each parameter and its value, as [`Effect::param`](crate::timed::Effect::param) takes them.
    pub fn parameters(&self) -> impl Iterator<Item = (&str, &str)> {
        self.parameters.iter().map(|(name, value)| (&name[..], &value[..]))
    }
}

impl fmt::Display for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values =
            self.parameters().map(|(name, value)| format!("{name} = {value}")).join(" && ");
        if !values.is_empty() {
            write!(f, "{values} : ")?;
        }
        let instant = |i: &Instant| format!("{{{}}}#{}", i.signals.join(", "), i.milliseconds);
        let instants = self.instants.iter().map(instant).join(" . ");
        f.write_str(if instants.is_empty() { "emp" } else { &instants })
    }
}
