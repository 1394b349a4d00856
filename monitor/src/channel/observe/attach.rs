//! How a builder is asked for observers.

use super::inline::{Attached, Inline};
use super::outline::Outline;
use super::{Observers, Recorder};
use crate::Checker;
use crate::channel::{Error, ErrorKind, SessionBuilder};
use crate::primitive::{Guarded, Mutex};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

/// How many events may wait for an outline checker, unless the builder says otherwise.
const QUEUE: usize = 4096;

/// The observers that a builder has been asked for.
#[derive(Default)]
pub(in crate::channel) struct Attachments {
    trace: Option<PathBuf>,
    inline: Vec<Attached>,
    outline: Vec<Attached>,
    queue: Option<usize>,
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

    /// Has `checker` judge every event as it happens, so that an offending action is treated as one
    /// that breaks the protocol. Attach any number.
    ///
    /// The checker runs under a lock of the session, and must not use the session.
    ///
    /// ```
    /// use protoll_monitor::{Session, property::ltl::Ltl};
    ///
    /// let ltl = Ltl::parse("quiet: G (asleep -> !send(_, _, _));")?;
    /// let session = Session::unchecked().inline(ltl.monitor()).build()?;
    /// let (tx, _rx) = session.unbounded("alice", "bob")?;
    /// tx.send(1)?;
    /// session.set("asleep")?;
    /// assert_eq!(tx.send(2).unwrap_err().into_inner(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn inline(mut self, checker: impl Checker + 'static) -> Self {
        self.attachments.inline.push(Attached::new(checker));
        self
    }

    /// Has `checker` judge every event on a thread of its own, shortly after it happens. The
    /// program pays only for putting the event in a queue, and waits if that is full.
    ///
    /// The policy applies once a violation is found, too late to refuse the action.
    /// [`Session::finish`](crate::Session::finish) waits until every event is judged.
    ///
    /// ```
    /// use protoll_monitor::{ErrorKind, Session, property::ltl::Ltl};
    ///
    /// let session = Session::unchecked().outline(Ltl::parse("calm: G !alarm;")?.monitor()).build()?;
    /// session.set("alarm")?;
    /// assert_eq!(session.finish().unwrap_err().kind(), ErrorKind::Violation);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn outline(mut self, checker: impl Checker + 'static) -> Self {
        self.attachments.outline.push(Attached::new(checker));
        self
    }

    /// Sets how many events may wait for each outline checker. The default is 4096.
    pub fn outline_capacity(mut self, events: usize) -> Self {
        self.attachments.queue = Some(events);
        self
    }
}

impl Attachments {
    /// The observers, if there are any. `serial` says that the protocol needs one lock anyway.
    pub fn start(self, serial: bool) -> Result<Option<Observers>, Error> {
        if self.queue == Some(0) {
            return Err(Error::new(ErrorKind::Setup, "the outline capacity must be at least 1"));
        }
        if self.trace.is_none() && self.inline.is_empty() && self.outline.is_empty() {
            return Ok(None);
        }
        let recorder = self.trace.map(Recorder::create).transpose()?;
        let outline = |checker| Arc::new(Outline::new(checker, self.queue.unwrap_or(QUEUE)));
        let mut inline = Inline::new(self.inline);
        let needs_order = serial || recorder.is_some() || !self.outline.is_empty();
        let divided = !needs_order && inline.is_divisible();
        Ok(Some(Observers {
            lock: Arc::default(),
            inline: Guarded::new(inline),
            roles: divided.then(|| Guarded::new(Default::default())),
            outlines: self.outline.into_iter().map(outline).collect(),
            recorder: recorder.map(|recorder| Box::new(Mutex::new(recorder))),
            alarm: Arc::default(),
            start: Instant::now(),
            register: Arc::default(),
        }))
    }
}
