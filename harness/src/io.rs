//! What every command does with files and standard streams, and how it ends.

use crate::text::printable;
use anyhow::{Context, Result, ensure};
use protoll_core::source::MAX_BYTES;
use protoll_monitor::Verdict;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, IsTerminal, Read, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// How a command ended. Bad usage or input is an `Err` instead, and exits 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Fine = 0,
    /// A violation, a wrong kernel answer or a regression.
    Failed = 1,
    /// Inconclusive, unknown, or stopped by a stated limit.
    NoAnswer = 3,
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Exit {
        match verdict {
            Verdict::Satisfied | Verdict::Pending => Exit::Fine,
            Verdict::Violated => Exit::Failed,
            Verdict::Unknown => Exit::NoAnswer,
        }
    }
}

/// Opens a file, or standard input for `-`.
pub fn open(path: &Path) -> Result<BufReader<Box<dyn Read>>> {
    let input: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).with_context(|| format!("cannot open {}", path.display()))?)
    };
    Ok(BufReader::with_capacity(1 << 16, input))
}

/// Reads a specification or a plan, without its byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let cannot_read = || format!("cannot read {}", path.display());
    let mut bytes = Vec::new();
    open(path)?.take(MAX_BYTES as u64 + 4).read_to_end(&mut bytes).with_context(cannot_read)?;
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    ensure!(
        bytes.len() <= MAX_BYTES,
        "{} is larger than the limit of {MAX_BYTES} bytes",
        path.display()
    );
    let text =
        str::from_utf8(bytes).with_context(|| format!("{} is not UTF-8 text", path.display()))?;
    Ok(text.to_owned())
}

/// Writes a file, and makes its folder if need be.
pub fn save(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    path.parent().map_or(Ok(()), fs_err::create_dir_all)?;
    Ok(fs_err::write(path, contents)?)
}

/// Prints a result and a newline. A closed pipe is no error, so the exit status still tells the verdict.
pub fn print(text: impl Display) -> Result<()> {
    match writeln!(io::stdout().lock(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Prints one JSON object on one line.
pub fn print_json(object: &impl serde::Serialize) -> Result<()> {
    // JSON escapes only the controls below space, and a terminal obeys those from 0x7f to 0x9f too.
    print(escape_controls(&serde_json::to_string(object)?))
}

/// Writes each control character but the newline as JSON's escape for it.
pub fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c.is_control() && c != '\n' {
            true => escaped += &format!("\\u{:04x}", u32::from(c)),
            false => escaped.push(c),
        }
    }
    escaped
}

/// Prints a report as `--json` chose.
pub fn print_report(report: &(impl Display + serde::Serialize), json: bool) -> Result<()> {
    if json { print_json(report) } else { print(report) }
}

/// Prints a command's tables, and where its whole report is.
pub fn print_tables(tables: &str, page: &Path) -> Result<()> {
    print(format_args!("{}\n\nReport: {}", tables.trim_end(), printable(&page.to_string_lossy())))
}

/// Prints progress to standard error. There is nowhere to report a failure to do so.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr().lock(), "{text}");
}

/// Prints a warning to standard error.
pub fn warn(text: impl Display) {
    note(format_args!("warning: {text}"));
}

/// Shows that long work is going on, where standard error is no terminal: it prints its latest text
/// whenever it has been silent for a while, until it is dropped. Its thread sleeps in between.
pub struct Ticker {
    text: Arc<Mutex<String>>,
    spoke: mpsc::Sender<()>,
}

impl Default for Ticker {
    fn default() -> Ticker {
        const SILENCE: Duration = Duration::from_secs(20);
        let (text, (spoke, silence)) = (Arc::<Mutex<String>>::default(), mpsc::channel());
        let latest = text.clone();
        let tick = move || {
            loop {
                match silence.recv_timeout(SILENCE) {
                    Ok(()) => {}
                    Err(RecvTimeoutError::Timeout) => note(latest.lock().expect("nobody panics")),
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        };
        if !io::stderr().is_terminal() {
            // Without the thread there are only fewer lines.
            let _ = std::thread::Builder::new().spawn(tick);
        }
        Ticker { text, spoke }
    }
}

impl Ticker {
    /// Sets what it prints when next it has been silent.
    pub fn set(&self, text: impl Display) {
        *self.text.lock().expect("nobody panics") = text.to_string();
    }

    /// The same, and prints it now.
    pub fn say(&self, text: impl Display) {
        note(&text);
        self.set(text);
        let _ = self.spoke.send(());
    }
}
