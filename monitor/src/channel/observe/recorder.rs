//! Streams a session's events to a trace file.
//!
//! Channel actions are put into text a batch at a time. Between two phases of real work the code
//! that does so has left the cache, and one action alone would take several times as long.

use super::action::Action;
use super::events::cached_place;
use crate::channel::{Error, ErrorKind};
use crate::trace::{Event, Writer};
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

const BATCH: usize = 256;

pub(super) struct Recorder {
    /// Actions that are still to be written, and their times.
    batch: Vec<(Action, u64)>,
    /// `None` once a write has failed.
    writer: Option<Writer<BufWriter<File>>>,
    path: PathBuf,
}

impl Recorder {
    pub fn create(path: PathBuf) -> Result<Recorder, Error> {
        let file = File::create(&path).map(|file| BufWriter::with_capacity(1 << 16, file));
        let writer = file.and_then(Writer::new).map_err(|error| cannot_record(&path, &error))?;
        Ok(Recorder { batch: Vec::with_capacity(BATCH), writer: Some(writer), path })
    }

    pub fn action(&mut self, action: Action, t: u64) -> Result<(), Error> {
        self.batch.push((action, t));
        if self.batch.len() < BATCH { Ok(()) } else { self.output(|_| Ok(())) }
    }

    pub fn event(&mut self, event: &Event<'_>) -> Result<(), Error> {
        self.output(|writer| writer.write(event))
    }

    pub fn flush(&mut self) -> Result<(), Error> {
        self.output(Writer::flush)
    }

    /// Writes the batch, and then calls `write`.
    fn output(
        &mut self,
        write: impl FnOnce(&mut Writer<BufWriter<File>>) -> io::Result<()>,
    ) -> Result<(), Error> {
        let mut batch = self.batch.drain(..);
        let Some(writer) = &mut self.writer else { return Ok(()) };
        let written = batch.try_for_each(|(action, t)| {
            let at = cached_place(action.at);
            writer.write(&Event { t: Some(t), at: Some((*at).into()), ..action.event() })
        });
        written.and_then(|()| write(writer)).map_err(|error| {
            self.writer = None;
            cannot_record(&self.path, &error)
        })
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        // There is nobody left to tell of an error; `finish` is the call that reports one.
        let _ = self.flush();
    }
}

fn cannot_record(path: &Path, error: &io::Error) -> Error {
    let report = format!("cannot write the trace to {}: {error}", path.display());
    Error::new(ErrorKind::Recording, report)
}
