//! Writes a trace file, a line at a time.

use super::{Event, FORMAT, MAX_LINE, Op, VERSION};
use serde_json::Value;
use std::io::{self, Write};

/// How many arrays and objects the JSON parser lets a line nest, the event's own included.
const MAX_DEPTH: usize = 127;

/// Writes a trace file. Give it a buffered output.
///
/// ```
/// use protoll_monitor::trace::{Event, Op, Writer};
///
/// let mut file = Vec::new();
/// Writer::new(&mut file)?.write(&Event::new(Op::exit("a", None)))?;
/// assert_eq!(str::from_utf8(&file)?.lines().last(), Some(r#"{"op":"exit","by":"a"}"#));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Writer<W> {
    output: W,
}

impl<W: Write> Writer<W> {
    /// Writes the header.
    pub fn new(mut output: W) -> io::Result<Self> {
        writeln!(output, r#"{{"format":"{FORMAT}","version":{VERSION}}}"#)?;
        Ok(Writer { output })
    }

    /// Writes one event.
    pub fn write(&mut self, event: &Event<'_>) -> io::Result<()> {
        serde_json::to_writer(&mut self.output, event)?;
        self.output.write_all(b"\n")
    }

    /// Flushes the output.
    pub fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

/// Appends the line of `event`, or appends nothing and says why the reader would refuse it.
pub fn encode(event: &Event<'_>, line: &mut Vec<u8>) -> Result<(), String> {
    let fits = match &event.op {
        Op::Send { value: Some(value), .. } | Op::Sync { value: Some(value), .. } => {
            nests_within(value, MAX_DEPTH - 1)
        }
        Op::Exit { reason: Some(reason), .. } => nests_within(reason, MAX_DEPTH - 1),
        Op::Spawn { args, .. } => args.iter().all(|arg| nests_within(arg, MAX_DEPTH - 2)),
        Op::Instant { .. } if event.t.is_none() => return Err("an instant has no time".into()),
        _ => true,
    };
    if !fits {
        return Err(format!("an event is nested deeper than the limit of {MAX_DEPTH} levels"));
    }
    let start = line.len();
    let written = serde_json::to_writer(&mut *line, event).map_err(|error| error.to_string());
    let length = line.len() - start;
    if written.is_ok() && length <= MAX_LINE {
        line.push(b'\n');
        return Ok(());
    }
    line.truncate(start);
    written?;
    Err(format!("an event takes {length} bytes, more than the limit of {MAX_LINE} for a line"))
}

fn nests_within(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => {
            levels > 0 && items.iter().all(|item| nests_within(item, levels - 1))
        }
        Value::Object(map) => levels > 0 && map.values().all(|item| nests_within(item, levels - 1)),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::Reader;

    #[test]
    fn an_event_is_encoded_exactly_if_the_reader_takes_it() {
        let nested = |depth| (0..depth).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
        let send = |value| Op::send("a", "b", None, Some(value));
        let deep = (124..129).map(nested).flat_map(|value| {
            [
                send(value.clone()),
                Op::exit("a", Some(value.clone())),
                Op::spawn("a", "b", None, vec![value]),
            ]
        });
        let long = (MAX_LINE - 46..MAX_LINE - 40).map(|length| send("x".repeat(length).into()));
        let mut taken = 0;
        for event in deep.chain(long).chain([Op::instant(vec![])]).map(Event::new) {
            let (plain, mut line) = (serde_json::to_vec(&event).unwrap(), b"\n".to_vec());
            let is_read = Reader::new("", &plain[..]).read().is_ok();
            assert_eq!(encode(&event, &mut line).is_ok(), is_read);
            assert_eq!(line.len(), if is_read { plain.len() + 2 } else { 1 });
            taken += usize::from(is_read);
        }
        assert_eq!(taken, 8 + 3);
    }
}
