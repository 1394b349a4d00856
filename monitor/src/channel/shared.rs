//! What the channels of one session share, and what a fault does to them all.

use super::builder::Policy;
use super::deadlock::Sleepers;
use super::observe::Observers;
use super::{Error, ErrorKind};
use crate::primitive::atomic::{AtomicU8, Ordering};
use crate::primitive::{Mutex, lock};
use crate::protocol::action::Standing;
use crate::protocol::compiled::{Compiled, Region};
use crate::protocol::reference::Reference;
use crate::protocol::terms::Terms;
use crossbeam_utils::CachePadded;
use rustc_hash::FxHashSet;
use std::{sync::Arc, time::Duration};

/// The session's modes. It leaves `CHECKING` at most once.
const CHECKING: u8 = 0;
const STOPPED: u8 = 1;
const UNCHECKED: u8 = 2;

pub(super) type Handler = Box<dyn Fn(&Error) + Send + Sync>;

#[allow(clippy::large_enum_variant, reason = "a session has one")]
pub(crate) enum Judge {
    Nobody,
    Compiled(Compiled),
    Reference(Mutex<Reference>),
}

/// The fields outside `ledger` and `sleepers` are only read while a run goes well.
pub(crate) struct Shared {
    pub(super) mode: AtomicU8,
    pub judge: Judge,
    pub policy: Policy,
    pub(super) handler: Option<Handler>,
    pub spin: Duration,
    pub locals: std::sync::Mutex<Vec<Arc<dyn std::any::Any + Send + Sync>>>,
    /// The one lock of all channels, if actions must happen one at a time.
    pub serial: Option<Arc<Region>>,
    pub observers: Option<Observers>,
    pub(super) ledger: CachePadded<Mutex<Ledger>>,
    pub(super) sleepers: CachePadded<Mutex<Sleepers>>,
}

/// Nobody takes another lock while holding this.
#[derive(Default)]
pub(super) struct Ledger {
    /// The first error of any kind.
    pub first: Option<Error>,
    /// The error that stopped the session.
    pub stop: Option<Error>,
    /// The first error that fails the whole run: any but a refusal that the run outlived.
    pub failure: Option<Error>,
    /// The first error about an action: a violation, or why there is no verdict.
    pub ruling: Option<Error>,
    /// The first role whose end of a channel was dropped by a panic.
    pub panicked: Option<Arc<str>>,
    pub channels: FxHashSet<(Arc<str>, Arc<str>)>,
}

impl Shared {
    #[inline]
    pub fn is_checking(&self) -> bool {
        self.mode.load(Ordering::Acquire) == CHECKING
    }

    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.mode.load(Ordering::Acquire) == STOPPED
    }

    /// The error that stopped the session, if one has.
    pub fn stopped(&self) -> Option<Error> {
        self.is_stopped().then(|| lock(&self.ledger).stop.clone()).flatten()
    }

    /// Applies the policy to an action that was refused or could not be judged, and says whether
    /// the action happens all the same. Call [`Shared::announce`] once no channel's lock is held.
    pub fn condemn(&self, error: &Error) -> bool {
        let mut ledger = lock(&self.ledger);
        let recording = error.kind() == ErrorKind::Recording;
        ledger.first.get_or_insert_with(|| error.clone());
        if !recording {
            ledger.ruling.get_or_insert_with(|| error.clone());
        }
        if recording || self.policy != Policy::Refuse {
            ledger.failure.get_or_insert_with(|| error.clone());
        }
        match self.policy {
            Policy::Stop => {
                ledger.stop.get_or_insert_with(|| error.clone());
                self.mode.store(STOPPED, Ordering::Release);
            }
            Policy::Report if !recording => self.mode.store(UNCHECKED, Ordering::Release),
            Policy::Report | Policy::Refuse => {}
        }
        self.policy == Policy::Report
    }

    /// Stops the session, whatever its policy.
    pub fn stop(&self, error: &Error) {
        lock(&self.ledger).stop.get_or_insert_with(|| error.clone());
        self.mode.store(STOPPED, Ordering::Release);
    }

    /// Notes an error that fails the run but leaves the session as it is.
    pub fn note_failure(&self, error: &Error) {
        let mut ledger = lock(&self.ledger);
        ledger.first.get_or_insert_with(|| error.clone());
        ledger.failure.get_or_insert_with(|| error.clone());
    }

    /// Wakes every blocked call if the session has stopped, and tells the program of `error`.
    pub fn announce(&self, error: &Error) {
        if self.is_stopped() {
            lock(&self.sleepers).wake_all();
        }
        match &self.handler {
            Some(handler) => handler(error),
            None if self.policy == Policy::Report => {
                let _ = std::io::Write::write_all(
                    &mut std::io::stderr(),
                    format!("{error}\n").as_bytes(),
                );
            }
            None => {}
        }
    }

    /// Runs `work` while no action of a serial session is under way.
    fn serially<T>(&self, work: impl FnOnce() -> T) -> T {
        match &self.serial {
            Some(serial) => serial.locked(work),
            None => work(),
        }
    }

    /// Shows `read` where the protocol stands. `None` if the session has no protocol.
    pub fn standing<T>(
        &self,
        read: impl FnOnce(&Standing, &Terms) -> T,
    ) -> Option<Result<T, Error>> {
        self.serially(|| match &self.judge {
            Judge::Nobody => None,
            Judge::Compiled(engine) => Some(Ok(read(&engine.standing(), &engine.terms))),
            Judge::Reference(engine) => {
                let mut engine = lock(engine);
                Some(
                    engine
                        .standing()
                        .map(|standing| read(&standing, &engine.terms))
                        .map_err(Error::from_fault),
                )
            }
        })
    }
}
