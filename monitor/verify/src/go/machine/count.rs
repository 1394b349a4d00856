//! Lengths and bounds of loops that are not known.
//!
//! Two loops over one unknown list may run different numbers of times here, which no run of the
//! program does. A search with a *sample* gives every such count one value, so that they agree.

use super::run::Run;
use crate::go::value::{SMALL, Value};
use crate::migo::StepKind;

/// The samples, in the order in which they are tried, and how a run shows each.
pub(crate) const SAMPLES: [(i64, &str); 4] =
    [(2, "counts 2"), (1, "counts 1"), (3, "counts 3"), (0, "counts 0")];

impl Run<'_, '_> {
    /// The length of `unknown`, or the number that it is.
    pub(super) fn count(&mut self, unknown: Value) -> Value {
        match (unknown, self.machine.precision.sample) {
            // These have a value that the program decides, so no sample may stand for it.
            (Value::Widened(_) | Value::Uncounted(_), _) => unknown,
            (_, Some(sample)) => self.take_sample(sample),
            (_, None) => Value::UNCOUNTED,
        }
    }

    pub(super) fn processors(&mut self) -> Value {
        let sample = self.machine.precision.sample;
        sample.map_or(Value::UNCOUNTED, |sample| self.take_sample(sample.max(1)))
    }

    fn take_sample(&mut self, sample: i64) -> Value {
        let words = SAMPLES.iter().find(|it| it.0 == sample).map(|it| it.1);
        self.record(StepKind::Choice, |event| event.guess = words);
        self.logging(|_, log| log.sampled = true);
        Value::Int(sample)
    }

    /// A test against 0 or 1 is often the guard of a loop over the same count.
    pub(super) fn less(&mut self, a: Value, b: Value) -> Value {
        let guards = [a, b].iter().any(|it| matches!(it, Value::Int(0 | 1)));
        match [a, b].map(|it| if guards && it.is_unknown() { self.count(it) } else { it }) {
            [Value::Int(a), Value::Int(b)] => Value::Bool(a < b),
            [Value::Text(a), Value::Text(b)] => {
                Value::Bool(self.machine.program.texts[a] < self.machine.program.texts[b])
            }
            [a, b] => a.blur_with(b),
        }
    }

    /// A loop's counter and its bound. Counting towards a bound that is unknown or far away would
    /// make a state for every count, and tell nothing.
    pub(super) fn bound(&mut self, counter: Value, bound: Value) -> [Value; 2] {
        match [counter, bound].map(|it| if it.is_unknown() { self.count(it) } else { it }) {
            near @ [Value::Int(a), Value::Int(b)] if a.abs_diff(b) <= SMALL as u64 => near,
            // The first turns are often special.
            first @ [Value::Int(0..=3), Value::Int(_)] => first,
            [Value::Int(_), bound @ Value::Int(_)] => [Value::UNCOUNTED, bound],
            [counter, bound] => [counter.blur_with(bound), bound],
        }
    }
}
