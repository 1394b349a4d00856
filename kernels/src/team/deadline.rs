//! A variant with an `.effect` file: each phase of a lane ends one instant of a timed effect.
//!
//! The instants go to a watchdog of their own, so channel actions take no lock for it.

use super::job::Sums;
use super::link::Task;
use super::roles::Carrier;
use crate::{Error, Specification};
use protoll_monitor::Session;
use protoll_monitor::property::timed::{Effect, Watchdog};
use std::sync::mpsc::{self, Receiver};

const SIGNAL: &str = "Phase";

pub(super) struct Deadline {
    carrier: Box<dyn Carrier>,
    watchdog: Watchdog,
    report: Receiver<String>,
    /// A session that records a trace, in which the instants belong too.
    recording: Option<Session>,
}

impl Deadline {
    /// Starts the clock of `effect` on the phases of `carrier`.
    pub fn start(
        effect: &Specification,
        carrier: Box<dyn Carrier>,
        recording: Option<Session>,
    ) -> Result<Deadline, Error> {
        let monitor = Effect::parse_named(&effect.file, &effect.text)?.monitor()?;
        let (reporter, report) = mpsc::channel();
        let watchdog =
            Watchdog::start(monitor, move |text| drop(reporter.send(text.to_owned())))
                .map_err(|error| Error::Invalid(format!("cannot start the watchdog: {error}")))?;
        Ok(Deadline { carrier, watchdog, report, recording })
    }
}

impl Carrier for Deadline {
    fn phase(&mut self, task: Task) -> Result<Sums, Error> {
        let sums = self.carrier.phase(task)?;
        if let Some(session) = &self.recording {
            session.instant([SIGNAL]).map_err(Error::from_session)?;
        }
        self.watchdog.emit(SIGNAL);
        if self.watchdog.end_instant().is_break() {
            let report = self.report.recv().unwrap_or_default();
            return Err(Error::Failed(format!("phase {} was late: {report}", task.label)));
        }
        Ok(sums)
    }

    fn close(self: Box<Self>) -> Result<(), Error> {
        self.carrier.close()?;
        self.watchdog.finish();
        self.report.try_recv().map_or(Ok(()), |report| Err(Error::Failed(report)))
    }
}
