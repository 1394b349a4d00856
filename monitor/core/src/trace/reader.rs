//! Reads a trace file, a line at a time.

use super::line::Line;
use super::{Event, FORMAT, MAX_LINE, Op, VERSION};
use crate::SourceError;
use crate::value::{may_be_rounded, protect_integers};
use serde::Deserialize;
use serde_json::Value;
use std::borrow::Cow;
use std::io::{BufRead, Read};

#[derive(Deserialize)]
struct Header {
    format: String,
    version: Value,
    op: Option<Value>,
    #[serde(default)]
    recording: bool,
}

/// The line that ends a recording.
#[derive(Deserialize)]
struct End {
    truncated: Option<String>,
}

const CUT: &str = "its last line is cut short";
const NO_END: &str = "the recording has no `end` line: its program is still running, was killed, \
                      or could not write the rest";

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
    version: u8,
    /// Whether the header promises an `end` line.
    is_recording: bool,
    /// Why the lines so far would not be the whole run, if they were all.
    truncation: Option<Cow<'static, str>>,
    is_over: bool,
    /// When the latest instant ended.
    clock: u64,
    /// In version 1, the `channel` of the first message.
    only_channel: Option<u64>,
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
            version: 1,
            is_recording: false,
            truncation: None,
            is_over: false,
            clock: 0,
            only_channel: None,
            buffer: Vec::new(),
        }
    }

    /// The next event, or `None` at the end of the file.
    pub fn read(&mut self) -> Result<Option<Event<'_>>, SourceError> {
        loop {
            self.is_over = !self.next_line()?;
            if self.is_over {
                return Ok(None);
            }
            if !self.buffer.trim_ascii().is_empty() && !self.is_header()? && !self.is_end() {
                break;
            }
        }
        self.truncation = self.is_recording.then_some(NO_END.into());
        let mut event = match Line::parse(&self.buffer) {
            Ok(line) => line.event(self.version).map_err(|why| self.error(1, why))?,
            Err(error) => {
                self.is_over = error.is_eof() && !self.buffer.ends_with(b"\n") && !self.is_wide();
                self.truncation = Some(CUT.into());
                return Err(self.malformed(&error));
            }
        };
        if event.values().any(may_be_rounded) {
            let text = protect_integers(&String::from_utf8_lossy(&self.buffer));
            let line = Line::parse(text.as_bytes()).map_err(|error| self.malformed(&error))?;
            event = line.event(self.version).map_err(|why| self.error(1, why))?.into_owned();
        }
        if self.version < 2 && event.channel != Event::EXTERNAL {
            // Version 1 has one queue between two roles, which is sound while the numbers agree.
            let channel = std::mem::take(&mut event.channel);
            // A `reply` names a call by its answer's number, which must then be kept.
            let names_one = channel != 0 || event.reply != 0 || matches!(event.op, Op::Send { .. });
            if names_one && *self.only_channel.get_or_insert(channel) != channel {
                let header = format!(r#"{{"format":"{FORMAT}","version":{VERSION}}}"#);
                let message = format!("a second `channel` needs {header} as the first line");
                return Err(self.error(1, message));
            }
        }
        if let (Op::Instant { .. }, Some(t)) = (&event.op, event.t) {
            if t < self.clock {
                let least = self.clock;
                let message =
                    format!("expected `t` to be at least {least}, that of the instant before");
                return Err(self.error(1, message));
            }
            self.clock = t;
        }
        Ok(Some(event))
    }

    /// Whether the trace has ended before its run did. The events that were read are sound.
    ///
    /// After an error, that is a last line that stops in the middle of an event and has no newline,
    /// as when its writer was killed. After `None`, it is a recording that ended early.
    pub fn is_truncated(&self) -> bool {
        self.truncation().is_some()
    }

    /// Why the trace [is truncated](Reader::is_truncated), if it is.
    pub fn truncation(&self) -> Option<&str> {
        self.truncation.as_deref().filter(|_| self.is_over)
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
            let message = format!("this line is longer than the limit of {MAX_LINE} bytes");
            return Err(self.error(1, message));
        }
        Ok(read > 0)
    }

    fn is_header(&mut self) -> Result<bool, SourceError> {
        if std::mem::replace(&mut self.started, true) {
            return Ok(false);
        }
        let header = serde_json::from_slice(&self.buffer);
        let Ok(Header { format, version, op: None, recording }) = header else {
            return Ok(false);
        };
        if format != FORMAT {
            return Err(self.error(1, format!("expected the format `{FORMAT}`, found `{format}`")));
        }
        let Some(version) = version.as_u64() else {
            let message = format!("expected a version such as {VERSION}, found {version}");
            return Err(self.error(1, message));
        };
        if version > VERSION.into() {
            let message = format!(
                "this trace has version {version}; upgrade protoll, which reads up to {VERSION}"
            );
            return Err(self.error(1, message));
        }
        (self.version, self.is_recording) = (version as u8, recording);
        self.truncation = recording.then_some(NO_END.into());
        Ok(true)
    }

    /// More events may follow an `end`, if the program went on after it had finished its session.
    fn is_end(&mut self) -> bool {
        let mut text = self.buffer.iter().filter(|byte| !byte.is_ascii_whitespace());
        if !br#"{"op":"end""#.iter().all(|byte| text.next() == Some(byte)) {
            return false;
        }
        let Ok(End { truncated }) = serde_json::from_slice(&self.buffer) else { return false };
        self.truncation = truncated.map(|why| format!("the recording ended early: {why}").into());
        true
    }

    /// Whether the line has the zero bytes that UTF-16 and UTF-32 put beside each ASCII character.
    fn is_wide(&self) -> bool {
        self.buffer.iter().take(4).any(|&byte| byte == 0)
            && self.buffer.iter().any(|&byte| byte != 0)
    }

    #[cold]
    fn malformed(&self, error: &serde_json::Error) -> SourceError {
        if self.is_wide() || (!self.is_over && str::from_utf8(&self.buffer).is_err()) {
            let message = "this trace is not UTF-8 text; save it as UTF-8".to_owned();
            return SourceError::on_line(&self.name, self.line, 1, "", message);
        }
        if let Some(at) = self.buffer.windows(3).position(|bytes| bytes == b"}\r{") {
            let message = "this line ends in CR alone; save the trace with LF or CRLF";
            return self.error(at + 2, message);
        }
        if let Ok(Header { op: None, .. }) = serde_json::from_slice(&self.buffer) {
            let message = "a header may only be the first line; check each run's trace by itself";
            return self.error(1, message);
        }
        let message = error.to_string();
        let message = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        let column = if error.line() > 1 { self.buffer.len() } else { error.column() };
        self.error(column, format!("expected one JSON event on this line: {message}"))
    }

    fn error(&self, column: usize, message: impl ToString) -> SourceError {
        let text = String::from_utf8_lossy(&self.buffer);
        SourceError::on_line(&self.name, self.line, column, &text, message.to_string())
    }
}
