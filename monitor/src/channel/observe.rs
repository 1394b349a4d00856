//! What watches a session besides its protocol. Every action of such a session passes through
//! here, under the session's one lock, so the order seen here is the order that the monitor saw.

use super::link::{Attempt, Link, Ruling};
use super::shared::Shared;
use super::{Error, ErrorKind, SessionBuilder, place};
use crate::primitive::{Mutex, lock};
use crate::protocol::action::Kind;
use crate::trace::{Event, Op, Writer};
use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::time::Instant;

/// The observers that a builder has been asked for.
#[derive(Default)]
pub(super) struct Attachments {
    trace: Option<PathBuf>,
}

impl SessionBuilder {
    /// Streams the trace to the file at `path`, replacing it. A refused action is recorded too.
    ///
    /// Recording puts all actions under one lock. If the file cannot be written, recording ends and
    /// [`Session::finish`](crate::Session::finish) says so; under [`Policy::Stop`](crate::Policy::Stop)
    /// the session also stops.
    pub fn record(mut self, path: impl AsRef<Path>) -> Self {
        self.attachments.trace = Some(path.as_ref().to_owned());
        self
    }
}

impl Attachments {
    pub fn start(self) -> Result<Option<Observers>, Error> {
        let Some(path) = self.trace else { return Ok(None) };
        let writer = File::create(&path)
            .and_then(|file| Writer::new(BufWriter::with_capacity(1 << 16, file)));
        let writer = Some(writer.map_err(|error| cannot_record(&path, &error))?);
        Ok(Some(Observers {
            recorder: Mutex::new(Recorder { path, writer }),
            start: Instant::now(),
        }))
    }
}

pub(crate) struct Observers {
    recorder: Mutex<Recorder>,
    start: Instant,
}

impl Observers {
    /// Judges and records an action. The caller holds the session's lock.
    pub(super) fn judge<'a>(&self, link: &'a Link, attempt: &Attempt<'_>) -> Ruling<'a> {
        let ruling = link.ask_protocol(attempt, &mut || attempt.takes_effect);
        if matches!(ruling, Ruling::Allowed) && !attempt.takes_effect {
            return ruling;
        }
        let mut event = event(link, attempt);
        (event.t, event.at) =
            (Some(self.start.elapsed().as_nanos() as u64), Some(place(attempt.at).into()));
        // A violation may be the last thing that the program does, so it must not stay in the buffer.
        let broken = matches!(ruling, Ruling::Broken { .. });
        let written = lock(&self.recorder).write(|writer| {
            writer.write(&event)?;
            if broken { writer.flush() } else { Ok(()) }
        });
        match written {
            Ok(()) => ruling,
            Err(error) => {
                link.session.condemn(&error);
                if broken { ruling } else { Ruling::Broken { error, happens: true } }
            }
        }
    }

    /// Ends the run. The caller holds no lock.
    pub(super) fn finish(&self, session: &Shared) -> Result<(), Error> {
        let flushed = lock(&self.recorder).write(Writer::flush);
        flushed.inspect_err(|error| session.note_failure(error))
    }
}

fn event<'a>(link: &'a Link, attempt: &Attempt<'a>) -> Event<'a> {
    let (from, to) = (Cow::Borrowed(&*link.from), Cow::Borrowed(&*link.to));
    let (label, value) = (attempt.label.map(Cow::Borrowed), attempt.value.map(Cow::Borrowed));
    Event::new(match attempt.kind {
        Kind::Send => Op::Send { from, to, label, value },
        Kind::Sync => Op::Sync { from, to, label, value },
        Kind::Recv => Op::Recv { from, to },
        Kind::Close => Op::Close { from, to },
    })
}

struct Recorder {
    path: PathBuf,
    /// `None` once a write has failed.
    writer: Option<Writer<BufWriter<File>>>,
}

impl Recorder {
    fn write(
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
    Error::new(
        ErrorKind::Recording,
        format!("cannot write the trace to {}: {error}", path.display()),
    )
}
