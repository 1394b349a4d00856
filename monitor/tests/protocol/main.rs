//! The protocol language and its engines, on traces.

mod cases;
mod conversations;
#[path = "../support/custom.rs"]
mod custom;
mod engines;
mod growth;
mod language;
mod live;
mod random_conversations;
#[path = "../support/random_protocol.rs"]
mod random_protocol;
mod stored_trace;

use protoll_monitor::trace::Reader;
use protoll_monitor::{Checker, SourceError, Verdict};

/// The verdict on `trace`, and the number of the event that ended the check, if one did.
fn judge(checker: &mut dyn Checker, trace: &str) -> Result<(Verdict, Option<u64>), SourceError> {
    let mut reader = Reader::new("trace.jsonl", trace.as_bytes());
    let mut number = 0;
    while let Some(event) = reader.read()? {
        number += 1;
        if let Some(verdict) = checker.step(&event).break_value() {
            return Ok((verdict, Some(number)));
        }
    }
    Ok((checker.verdict(), None))
}
