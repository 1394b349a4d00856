//! Writes a trace file, a line at a time.

use super::{Event, FORMAT, MAX_LINE, Op, Received, VERSION};
use crate::value::Taker;
use serde_json::{Value, json};
use std::borrow::Cow;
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
    line: Vec<u8>,
}

impl<W: Write> Writer<W> {
    /// Writes the header.
    pub fn new(mut output: W) -> io::Result<Self> {
        writeln!(output, r#"{{"format":"{FORMAT}","version":{VERSION}}}"#)?;
        Ok(Writer { output, line: Vec::new() })
    }

    /// Writes one event. A part of a value that no line has room for is left out, and marked. It
    /// is an error, and writes nothing, if a reader would still refuse the event.
    pub fn write(&mut self, event: &Event<'_>) -> io::Result<()> {
        self.line.clear();
        encode(event, &mut self.line)
            .map_err(|why| io::Error::new(io::ErrorKind::InvalidInput, why))?;
        self.output.write_all(&self.line)
    }

    /// Flushes the output.
    pub fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

/// The first line of a trace that promises to have [`recording_end`] as its last.
pub fn recording_header() -> String {
    format!("{{\"format\":\"{FORMAT}\",\"version\":{VERSION},\"recording\":true}}\n")
}

/// The line that says that a recording has the whole run so far, or else why it does not.
pub fn recording_end(truncated: Option<&str>) -> String {
    let why = truncated.map(|why| format!(r#","truncated":{}"#, json!(why)));
    format!("{{\"op\":\"end\"{}}}\n", why.unwrap_or_default())
}

/// Appends the line of `event`, or appends nothing and says why the reader would refuse it.
pub fn encode(event: &Event<'_>, line: &mut Vec<u8>) -> Result<(), String> {
    encode_whole(event, line).or_else(|_| {
        let room = Taker::ROOM.into();
        let shrink = |value: &Value| Taker::new(None, Some(&room)).take(value);
        let mut event = event.clone();
        match &mut event.op {
            Op::Send { value: Some(value), .. } | Op::Sync { value: Some(value), .. } => {
                *value = Cow::Owned(shrink(value));
            }
            Op::Recv { .. } => {
                let values = event.received.iter_mut().flat_map(|message| &mut message.value);
                values.for_each(|value| *value = Cow::Owned(shrink(value)));
            }
            Op::Exit { reason: Some(reason), .. } => *reason = shrink(reason),
            Op::Spawn { args, .. } => args.iter_mut().for_each(|arg| *arg = shrink(arg)),
            _ => {}
        }
        encode_whole(&event, line)
    })
}

#[derive(serde::Serialize)]
struct Whole<'a> {
    #[serde(flatten)]
    event: &'a Event<'a>,
    #[serde(flatten)]
    message: Option<&'a Received<'a>>,
}

fn encode_whole(event: &Event<'_>, line: &mut Vec<u8>) -> Result<(), String> {
    if matches!(event.op, Op::Instant { .. }) && event.t.is_none() {
        return Err("an instant has no time".into());
    }
    let around = 1 + usize::from(matches!(event.op, Op::Spawn { .. }));
    if !event.values().all(|value| nests_within(value, MAX_DEPTH - around)) {
        return Err(format!("an event is nested deeper than the limit of {MAX_DEPTH} levels"));
    }
    let start = line.len();
    let whole = Whole { event, message: event.external_message() };
    let written = serde_json::to_writer(&mut *line, &whole).map_err(|error| error.to_string());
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
    let fits = |item| nests_within(item, levels - 1);
    match value {
        Value::Array(items) => levels > 0 && items.iter().all(fits),
        Value::Object(map) => levels > 0 && map.values().all(fits),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::Reader;

    #[test]
    fn an_event_is_encoded_whole_exactly_if_the_reader_takes_it() {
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
            assert_eq!(encode_whole(&event, &mut line).is_ok(), is_read);
            assert_eq!(line.len(), if is_read { plain.len() + 2 } else { 1 });
            taken += usize::from(is_read);
            let is_encoded = encode(&event, &mut line).is_ok();
            assert_eq!(is_encoded, !event.op.values().is_empty());
            assert!(Reader::new("", &line[..]).read().is_ok());
        }
        assert_eq!(taken, 8 + 3);
    }
}
