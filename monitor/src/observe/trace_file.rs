//! Puts a journal's events into text, and writes whole lines only.

use super::feed::Item;
use crate::error::place;
use crate::observe::action::{Action, Roles};
use crate::trace::{self, Event};
use rustc_hash::FxHashMap;
use serde_json::Value;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

/// How many beginnings of lines are remembered.
const BEGINNINGS: usize = 1024;

pub(super) struct TraceFile {
    file: File,
    lines: Vec<u8>,
    /// Whether the last line is an `end`.
    is_ended: bool,
    /// What the run has done that is not in the file.
    gap: Option<String>,
    /// A program repeats a few actions, so each is encoded once, but for its time, channel and plain value.
    /// The key is made of addresses, which the roles that are kept here stop from being used again.
    beginnings: FxHashMap<[usize; 5], (Roles, Vec<u8>)>,
}

impl TraceFile {
    pub fn create(path: &Path) -> io::Result<TraceFile> {
        let (file, lines) = (open_privately(path)?, trace::recording_header().into());
        Ok(TraceFile { file, lines, is_ended: false, gap: None, beginnings: FxHashMap::default() })
    }

    pub fn note_gap(&mut self, why: &str) {
        self.is_ended &= self.gap.replace(why.to_owned()).is_some();
    }

    /// It is an error if a reader would refuse its line.
    #[inline]
    pub fn add_item(&mut self, item: &Item) -> io::Result<()> {
        self.is_ended = false;
        match item {
            Item::Action(kept, t) => self.add_action(&kept.action(), *t)?,
            Item::Event(event, _) => self.add(event)?,
            Item::Overlooked(_) | Item::Elapse(_) => {}
        }
        if self.lines.len() < 1 << 16 { Ok(()) } else { self.flush() }
    }

    /// Writes what has been `added`, and at the end or after an error says whether that is the whole run.
    pub fn end_batch(&mut self, added: io::Result<()>, is_end: bool) -> io::Result<()> {
        match &added {
            Ok(()) if !is_end || std::mem::replace(&mut self.is_ended, true) => {}
            Ok(()) => self.lines.extend(trace::recording_end(self.gap.as_deref()).bytes()),
            // After a failed write the file may stop in the middle of a line, so nothing can follow.
            Err(error) if error.raw_os_error().is_some() => {}
            Err(error) => self.lines.extend(trace::recording_end(Some(&error.to_string())).bytes()),
        }
        self.flush().and(added)
    }

    fn add(&mut self, event: &Event<'_>) -> io::Result<()> {
        trace::encode(event, &mut self.lines).map_err(io::Error::other)
    }

    #[inline]
    fn add_action(&mut self, action: &Action<'_>, t: u64) -> io::Result<()> {
        let located = |t| Event { t, at: Some(place(action.at).into()), ..action.event() };
        let value = action.value.filter(|_| !action.shows_received);
        let is_plain = matches!(value, None | Some(Value::Bool(_) | Value::Number(_)));
        let label = action.label.unwrap_or_default();
        let length = label.len() + action.roles[0].len() + action.roles[1].len();
        // With short names, no such line comes near the reader's limit.
        let is_usual = action.threads[0].is_none() && action.channel != Event::EXTERNAL;
        if !is_plain || length > 1024 || !is_usual {
            return self.add(&located(Some(t)));
        }
        let (roles, at) = (Arc::as_ptr(action.roles).addr(), std::ptr::from_ref(action.at).addr());
        let key = [roles, at, label.as_ptr().addr(), label.len(), action.kind as usize];
        if let Some((_, beginning)) = self.beginnings.get(&key) {
            self.lines.extend_from_slice(beginning);
        } else {
            let bare = Action { value: None, channel: 0, reply: 0, ..*action };
            let (start, at) = (self.lines.len(), Some(place(action.at).into()));
            self.add(&Event { at, ..bare.event() })?;
            self.lines.truncate(self.lines.len() - "}\n".len());
            if self.beginnings.len() == BEGINNINGS {
                self.beginnings.clear();
            }
            self.beginnings.insert(key, (action.roles.clone(), self.lines[start..].to_vec()));
        }
        if let Some(value) = value {
            self.lines.extend_from_slice(br#","value":"#);
            serde_json::to_writer(&mut self.lines, value)?;
        }
        if action.channel != 0 {
            write!(self.lines, r#","channel":{}"#, action.channel)?;
        }
        if action.reply != 0 {
            write!(self.lines, r#","reply":{}"#, action.reply)?;
        }
        self.lines.extend_from_slice(br#","t":"#);
        serde_json::to_writer(&mut self.lines, &t)?;
        self.lines.write_all(b"}\n")
    }

    fn flush(&mut self) -> io::Result<()> {
        let written = self.file.write_all(&self.lines);
        self.lines.clear();
        written
    }
}

impl Drop for TraceFile {
    /// Closing is not enough while a child process that is being started has a copy of the file.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

/// Opens an empty file that only its owner may read, and that no other session can take. A device
/// or a pipe is left as it is.
fn open_privately(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.write(true).create(true).truncate(false);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    // Here a lock would keep readers out too.
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, /* FILE_SHARE_READ */ 1);
    let file = options.open(path)?;
    if !file.metadata()?.is_file() {
        return Ok(file);
    }
    #[cfg(unix)]
    {
        if let Err(std::fs::TryLockError::WouldBlock) = file.try_lock() {
            let why =
                "another session is recording to it; drop that session and its channels first";
            return Err(io::Error::other(why));
        }
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    }
    file.set_len(0).map(|()| file)
}
