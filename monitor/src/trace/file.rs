//! Reads and writes trace files, a line at a time.

use super::{Event, Op};
use crate::SourceError;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use std::borrow::Cow;
use std::io::{self, BufRead, Read, Write};

const FORMAT: &str = "protoll-trace";
const VERSION: u64 = 1;
/// The longest line, in bytes.
const MAX_LINE: usize = 1 << 20;

/// Streams the events of a trace file.
///
/// ```
/// use protoll_monitor::trace::{Op, Reader};
///
/// let mut trace = Reader::new("run.jsonl", &br#"{"op": "close", "from": "a", "to": "b"}"#[..]);
/// assert_eq!(trace.read()?.unwrap().op, Op::close("a", "b"));
/// assert_eq!(trace.read()?, None);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Reader<R> {
    name: String,
    input: R,
    line: usize,
    started: bool,
    /// When the latest instant ended.
    clock: u64,
    buffer: Vec<u8>,
}

impl<R: BufRead> Reader<R> {
    /// Reads from `input`, which errors call `name`.
    pub fn new(name: &str, input: R) -> Self {
        Reader {
            name: name.to_owned(),
            input,
            line: 0,
            started: false,
            clock: 0,
            buffer: Vec::new(),
        }
    }

    /// The next event, or `None` at the end of the file.
    pub fn read(&mut self) -> Result<Option<Event<'_>>, SourceError> {
        loop {
            if !self.next_line()? {
                return Ok(None);
            }
            if !self.buffer.trim_ascii().is_empty() && !self.is_header()? {
                break;
            }
        }
        let line: Line = serde_json::from_slice(&self.buffer).map_err(|error| {
            let message = error.to_string();
            let message = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            let column = if error.line() > 1 { self.buffer.len() } else { error.column() };
            self.error(column, format!("expected one JSON event on this line: {message}"))
        })?;
        if let (Kind::Instant, Some(t)) = (&line.op, line.t) {
            if t < self.clock {
                let message = format!(
                    "expected `t` to be at least {}, that of the instant before",
                    self.clock
                );
                return Err(self.error(1, message));
            }
            self.clock = t;
        }
        line.event()
            .map(Some)
            .map_err(|key| self.error(1, format!("this event needs the key `{key}`")))
    }

    /// The line, from 1, of the event last read.
    pub fn line(&self) -> usize {
        self.line
    }

    fn next_line(&mut self) -> Result<bool, SourceError> {
        const MARK: &[u8] = "\u{feff}".as_bytes();
        self.buffer.clear();
        self.line += 1;
        let mut input = self.input.by_ref().take((MAX_LINE + MARK.len() + "\r\n".len() + 1) as u64);
        let read = input.read_until(b'\n', &mut self.buffer);
        let read =
            read.map_err(|error| self.error(1, format!("cannot read the trace: {error}")))?;
        if self.buffer.starts_with(MARK) {
            self.buffer.drain(..MARK.len());
        }
        let ending =
            || self.buffer.iter().rev().take(2).take_while(|b| b"\r\n".contains(b)).count();
        if read > MAX_LINE && self.buffer.len() - ending() > MAX_LINE {
            self.buffer.clear();
            return Err(
                self.error(1, format!("this line is longer than the limit of {MAX_LINE} bytes"))
            );
        }
        Ok(read > 0)
    }

    fn is_header(&mut self) -> Result<bool, SourceError> {
        #[derive(Deserialize)]
        struct Header {
            format: String,
            version: u64,
            op: Option<Value>,
        }
        if std::mem::replace(&mut self.started, true) {
            return Ok(false);
        }
        let Ok(Header { format, version, op: None }) = serde_json::from_slice(&self.buffer) else {
            return Ok(false);
        };
        if format != FORMAT {
            return Err(self.error(1, format!("expected the format `{FORMAT}`, found `{format}`")));
        }
        if version > VERSION {
            let message = format!(
                "this trace has version {version}; upgrade protoll, which reads up to {VERSION}"
            );
            return Err(self.error(1, message));
        }
        Ok(true)
    }

    fn error(&self, column: usize, message: String) -> SourceError {
        SourceError::on_line(
            &self.name,
            self.line,
            column,
            &String::from_utf8_lossy(&self.buffer),
            message,
        )
    }
}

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
pub struct Writer<W>(W);

impl<W: Write> Writer<W> {
    /// Writes the header line.
    pub fn new(mut output: W) -> io::Result<Self> {
        writeln!(output, r#"{{"format":"{FORMAT}","version":{VERSION}}}"#)?;
        Ok(Writer(output))
    }

    /// Writes one event.
    pub fn write(&mut self, event: &Event<'_>) -> io::Result<()> {
        serde_json::to_writer(&mut self.0, event)?;
        self.0.write_all(b"\n")
    }

    /// Flushes the output.
    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Send,
    Sync,
    Recv,
    Close,
    Spawn,
    Exit,
    Join,
    Props,
    Request,
    Acquire,
    Release,
    Instant,
}

/// Serde borrows a `Cow` only where it is a field of its own.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Every key of every kind. Deserialising the tagged [`Op`] itself would buffer and copy each line.
#[derive(Deserialize)]
#[serde(expecting = "an object with an `op`", bound(deserialize = "'de: 'a"))]
struct Line<'a> {
    op: Kind,
    t: Option<u64>,
    at: Option<Text<'a>>,
    from: Option<Text<'a>>,
    to: Option<Text<'a>>,
    label: Option<Text<'a>>,
    #[serde(default, deserialize_with = "even_null")]
    value: Option<Value>,
    parent: Option<Text<'a>>,
    child: Option<Text<'a>>,
    entry: Option<Text<'a>>,
    args: Option<Vec<Value>>,
    by: Option<Text<'a>>,
    reason: Option<Value>,
    set: Option<Vec<Text<'a>>>,
    release: Option<Vec<Text<'a>>>,
    lock: Option<Text<'a>>,
    shared: Option<bool>,
    r#try: Option<bool>,
    signals: Option<Vec<Text<'a>>>,
}

fn even_null<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(input).map(Some)
}

impl<'a> Line<'a> {
    /// The event, or the key that it lacks.
    fn event(self) -> Result<Event<'a>, &'static str> {
        let text = |text: Option<Text<'a>>| text.map(|text| text.0);
        let texts = |texts: Option<Vec<Text<'a>>>| {
            texts.unwrap_or_default().into_iter().map(|text| text.0).collect()
        };
        let (from, to) = (text(self.from).ok_or("from"), text(self.to).ok_or("to"));
        let (by, lock) = (text(self.by).ok_or("by"), text(self.lock).ok_or("lock"));
        let child = text(self.child).ok_or("child");
        let (label, value) = (text(self.label), self.value.map(Cow::Owned));
        let (shared, is_try) = (self.shared.unwrap_or(false), self.r#try.unwrap_or(false));
        let op = match self.op {
            Kind::Send => Op::Send { from: from?, to: to?, label, value },
            Kind::Sync => Op::Sync { from: from?, to: to?, label, value },
            Kind::Recv => Op::Recv { from: from?, to: to? },
            Kind::Close => Op::Close { from: from?, to: to? },
            Kind::Spawn => Op::Spawn {
                parent: text(self.parent).ok_or("parent")?,
                child: child?,
                entry: text(self.entry),
                args: self.args.unwrap_or_default(),
            },
            Kind::Exit => Op::Exit { by: by?, reason: self.reason },
            Kind::Join => Op::Join { by: by?, child: child? },
            Kind::Props => Op::Props { set: texts(self.set), release: texts(self.release) },
            Kind::Request => Op::Request { by: by?, lock: lock?, shared, is_try },
            Kind::Acquire => Op::Acquire { by: by?, lock: lock?, shared, is_try },
            Kind::Release => Op::Release { by: by?, lock: lock?, shared },
            Kind::Instant if self.t.is_none() => return Err("t"),
            Kind::Instant if self.signals.is_none() => return Err("signals"),
            Kind::Instant => Op::Instant { signals: texts(self.signals) },
        };
        Ok(Event { op, t: self.t, at: text(self.at) })
    }
}
