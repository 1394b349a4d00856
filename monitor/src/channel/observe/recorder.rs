//! Streams a session's events to a trace file.

use crate::channel::{Error, ErrorKind};
use crate::trace::{Event, Writer};
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

pub(super) struct Recorder {
    path: PathBuf,
    /// `None` once a write has failed.
    writer: Option<Writer<BufWriter<File>>>,
}

impl Recorder {
    pub fn create(path: PathBuf) -> Result<Recorder, Error> {
        let file = File::create(&path).map(|file| BufWriter::with_capacity(1 << 16, file));
        let writer = file.and_then(Writer::new).map_err(|error| cannot_record(&path, &error))?;
        Ok(Recorder { path, writer: Some(writer) })
    }

    pub fn write(&mut self, event: &Event<'_>, then_flush: bool) -> Result<(), Error> {
        self.output(|writer| writer.write(event))?;
        if then_flush { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<(), Error> {
        self.output(Writer::flush)
    }

    fn output(
        &mut self,
        write: impl FnOnce(&mut Writer<BufWriter<File>>) -> io::Result<()>,
    ) -> Result<(), Error> {
        self.writer.as_mut().map_or(Ok(()), write).map_err(|error| {
            self.writer = None;
            cannot_record(&self.path, &error)
        })
    }
}

fn cannot_record(path: &Path, error: &io::Error) -> Error {
    let report = format!("cannot write the trace to {}: {error}", path.display());
    Error::new(ErrorKind::Recording, report)
}
