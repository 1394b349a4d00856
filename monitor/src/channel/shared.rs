//! What the channels of one session share. It lasts until the last of them, and the session, are gone.

use crate::alarm::Alarm;
use crate::deadlock::Detector;
use crate::error::log::{ErrorLog, Violation};
use crate::error::{Error, ErrorKind};
use crate::observe::Observers;
use crate::protocol::Run;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

pub(crate) struct Shared {
    pub log: Arc<ErrorLog>,
    pub run: Option<Arc<Run>>,
    pub observers: Option<Arc<Observers>>,
    pub detector: Option<Arc<Detector>>,
    pub alarm: Arc<Alarm>,
    /// How long a blocked call spins, if the program has said.
    pub spin: Option<Duration>,
    /// Whether every async call yields first.
    pub yields: bool,
    /// The protocol's rulings that were set aside and asked for again, which it has counted twice.
    pub retried: AtomicU64,
    /// The last number given to a channel that is not the first between its roles.
    pub channels: AtomicU64,
    /// Whether a message was dropped unread. A trace would take it for the next on a channel with its number.
    pub discarded: AtomicBool,
}

impl Shared {
    /// A session that nothing observes.
    pub fn new(run: Option<Arc<Run>>, log: ErrorLog) -> Shared {
        let (observers, detector, alarm, spin, yields, retried, channels, discarded) =
            Default::default();
        let log = Arc::new(log);
        Shared { log, run, observers, detector, alarm, spin, yields, retried, channels, discarded }
    }

    /// Catches a misspelt role where the program names it, and not at its first action.
    pub fn check_role(&self, role: &str) -> Result<(), Error> {
        let checked = self.run.as_ref().map_or(Ok(()), |run| run.check_role(role));
        checked.map_err(|why| Error::new(ErrorKind::Setup, why))
    }

    /// Tells the program of `violation`, and gives the error if its event was refused. The caller holds no lock.
    #[inline]
    pub fn settle(&self, violation: Option<Violation>) -> Result<(), Error> {
        let Some(Violation { error, happens, is_news, .. }) = violation else { return Ok(()) };
        if is_news {
            self.announce(&error);
        }
        if happens { Ok(()) } else { Err(error) }
    }

    pub fn announce(&self, error: &Error) {
        match &self.observers {
            Some(observers) => observers.announce(error),
            None => self.log.announce(error),
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.alarm.close();
        self.observers.iter().for_each(|observers| observers.close());
        self.log.print_unfetched();
    }
}
