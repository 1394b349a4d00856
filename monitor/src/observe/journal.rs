//! Records a session: a [`Feed`], and a writer that merges it into the trace file.
//!
//! An event is numbered at the moment it takes effect, under the locks that order it, so the file is
//! in an order that the checkers could have seen. The writer runs every few milliseconds, at each
//! error, and when the process exits.

use super::feed::{Backlog, Feed};
use super::trace_file::TraceFile;
use crate::alarm::spawn;
use crate::error::log::ErrorLog;
use crate::error::{Error, ErrorKind};
use crate::primitive::{Held, SpinLock, unpoisoned};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once, Weak};
use std::time::{Duration, Instant};

/// How many events may wait for the writer.
const CAPACITY: usize = 8192;

pub(crate) struct Journal {
    pub(super) feed: Feed,
    /// While it is held, only its holder's action can take effect.
    pub frozen: SpinLock,
    /// The file is `None` once a write has failed, or the recording is over.
    writer: Mutex<(Backlog, Option<TraceFile>)>,
    path: PathBuf,
    log: Arc<ErrorLog>,
}

impl Journal {
    pub fn start(path: PathBuf, log: &Arc<ErrorLog>) -> Result<Arc<Journal>, Error> {
        let file = TraceFile::create(&path).map_err(|error| cannot_record(&path, &error))?;
        let (feed, writer) = (Feed::new(CAPACITY), Mutex::new((Backlog::default(), Some(file))));
        let frozen = SpinLock::default();
        let journal = Arc::new(Journal { feed, frozen, writer, path, log: log.clone() });
        // Loom runs no threads but its own, so there `finish` writes everything.
        if !cfg!(protoll_loom) {
            let own = journal.clone();
            spawn("protoll-journal", move || own.feed.serve(|| own.flush()))?;
            close_at_exit(&journal);
        }
        Ok(journal)
    }

    /// Keeps other actions from taking effect, and waits for those that are under way. A refusal
    /// changes nothing, so only this can give it a place in the order. `None` if it is frozen already.
    pub fn freeze(&self) -> Option<Held<'_>> {
        let freeze = self.frozen.try_hold()?;
        self.feed.settle();
        Some(freeze)
    }

    /// The caller holds a stripe, so either it sees the freeze or the freeze waits for it.
    #[inline]
    pub fn is_frozen(&self) -> bool {
        self.frozen.is_held()
    }

    /// Writes every event so far. The caller holds no lock.
    pub fn flush(&self) {
        self.write(None, false).inspect(|error| self.log.tell(error, true));
    }

    /// Writes every event so far, and says in the file that they are the whole run.
    pub fn finish(&self) {
        self.write(None, true).inspect(|error| self.log.tell(error, true));
    }

    /// Has the file say, at its end, that it lacks some of the run.
    pub fn note_gap(&self, why: &str) {
        unpoisoned(self.writer.lock()).1.iter_mut().for_each(|file| file.note_gap(why));
    }

    /// Writes every event so far, and ends the recording.
    pub fn close(&self) {
        self.finish();
        self.feed.close();
        // The writer's thread may outlive the session, and the path is free from now on.
        unpoisoned(self.writer.lock()).1 = None;
    }

    /// With a deadline, this is the last write: a later one might be cut short by the exit.
    fn write(&self, deadline: Option<Instant>, is_end: bool) -> Option<Error> {
        let (backlog, file) = &mut *unpoisoned(self.writer.lock());
        let open = file.as_mut()?;
        let added = self.feed.take(backlog, deadline, |item| open.add_item(item));
        let written = open.end_batch(added, is_end);
        if written.is_err() || deadline.is_some() {
            *file = None;
            self.feed.close();
        }
        let error = cannot_record(&self.path, &written.err()?);
        // Under the writer's lock, so that `finish` cannot miss it. The program has done no wrong, and goes on.
        self.log.fail(&error);
        Some(error)
    }
}

fn cannot_record(path: &Path, error: &io::Error) -> Error {
    let report = format!("cannot write the trace to {}: {error}", path.display());
    Error::new(ErrorKind::Recording, report)
}

/// Has `journal` written out when `main` returns or panics or any thread calls `exit`, although
/// other threads still hold the session.
fn close_at_exit(journal: &Arc<Journal>) {
    /// With the process that made each, since a forked child has copies of them.
    static OPEN: Mutex<Vec<(u32, Weak<Journal>)>> = Mutex::new(Vec::new());
    static HOOK: Once = Once::new();

    unsafe extern "C" {
        safe fn atexit(hook: extern "C" fn()) -> std::ffi::c_int;
    }

    extern "C" fn close_all() {
        let open = std::mem::take(&mut *unpoisoned(OPEN.lock()));
        let own = open.iter().filter(|(process, _)| *process == std::process::id());
        for journal in own.filter_map(|(_, journal)| journal.upgrade()) {
            // A checker that calls `exit` never frees its stripe.
            if let Some(error) = journal.write(Some(Instant::now() + Duration::from_secs(1)), true)
            {
                let _ = writeln!(io::stderr(), "{error}");
            }
        }
    }

    HOOK.call_once(|| _ = atexit(close_all));
    let mut open = unpoisoned(OPEN.lock());
    open.retain(|(_, journal)| journal.strong_count() > 0);
    open.push((std::process::id(), Arc::downgrade(journal)));
}
