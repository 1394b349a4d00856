//! Puts a journal's events into text, and writes whole lines only.

use super::feed::Item;
use crate::error::place;
use crate::observe::action::{Action, Roles};
use crate::trace::{self, Event};
use rustc_hash::FxHashMap;
use serde_json::Value;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

/// How many beginnings of lines are remembered.
const BEGINNINGS: usize = 1024;

pub(super) struct TraceFile {
    file: File,
    lines: Vec<u8>,
    /// A program repeats a few actions, so each is encoded once, but for its time, channel and plain value.
    /// The key is made of addresses, which the roles that are kept here stop from being used again.
    beginnings: FxHashMap<[usize; 5], (Roles, Vec<u8>)>,
}

impl TraceFile {
    pub fn create(path: &Path) -> io::Result<TraceFile> {
        let (file, mut lines) = (File::create(path)?, Vec::new());
        trace::Writer::new(&mut lines)?;
        Ok(TraceFile { file, lines, beginnings: FxHashMap::default() })
    }

    /// Writes `items` up to the first that a reader would refuse.
    pub fn write(&mut self, mut items: impl Iterator<Item = Item>) -> io::Result<()> {
        self.flush()?;
        let added = items.try_for_each(|item| {
            match item {
                Item::Action(action, t) => self.add_action(&action, t)?,
                Item::Event(event, _) => self.add(&event)?,
                Item::Overlooked(_) | Item::Elapse(_) => {}
            }
            if self.lines.len() < 1 << 16 { Ok(()) } else { self.flush() }
        });
        self.flush().and(added)
    }

    fn add(&mut self, event: &Event<'_>) -> io::Result<()> {
        trace::encode(event, &mut self.lines).map_err(io::Error::other)
    }

    fn add_action(&mut self, action: &Action<Roles>, t: u64) -> io::Result<()> {
        let located = |t| Event { t, at: Some(place(action.at).into()), ..action.event() };
        let value = action.value.as_ref().filter(|_| !action.shows_received);
        let is_plain = matches!(value, None | Some(Value::Bool(_) | Value::Number(_)));
        let label = action.label.unwrap_or_default();
        let length = label.len() + action.roles[0].len() + action.roles[1].len();
        // With short names, no such line comes near the reader's limit.
        if !is_plain || length > 1024 || action.threads[0].is_some() {
            return self.add(&located(Some(t)));
        }
        let (roles, at) = (Arc::as_ptr(&action.roles).addr(), std::ptr::from_ref(action.at).addr());
        let key = [roles, at, label.as_ptr().addr(), label.len(), action.kind as usize];
        if let Some((_, beginning)) = self.beginnings.get(&key) {
            self.lines.extend_from_slice(beginning);
        } else {
            let bare = Action { value: None, channel: 0, ..action.clone() };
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
