//! What has gone wrong in a session, and what that does to its calls.

use super::stop::{Stoppable, Stoppables};
use crate::error::{At, Error, ErrorKind, Facts};
use crate::primitive::atomic::{AtomicU8, Ordering};
use crate::primitive::{Mutex, lock};
use crossbeam_utils::CachePadded;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::sync::Arc;

/// What a violation does to a session.
///
/// ```
/// use protoll_monitor::{Policy, Protocol, Session};
///
/// let protocol = Protocol::parse("protocol main { a -> b: i32(n) if n > 0; }")?;
/// let session = Session::builder(&protocol).policy(Policy::Refuse).build()?;
/// let (tx, rx) = session.channel("a", "b", 1)?;
/// assert_eq!(tx.send(-1).unwrap_err().into_inner(), -1);
/// tx.send(1)?;
/// assert_eq!(rx.recv()?, 1);
/// session.finish()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Policy {
    /// Stop the session: the call, every blocked call and every later call return the error.
    #[default]
    Stop,
    /// Refuse that action and go on. [`Session::finish`](crate::Session::finish) judges the actions that did happen.
    Refuse,
    /// Report it, and let the action and the rest of the run go unchecked. The report goes to
    /// [`on_error`](crate::SessionBuilder::on_error), or else to standard error, and
    /// [`Session::finish`](crate::Session::finish) returns it.
    Report,
    /// Report it as `Report` does, let the action happen, and go on checking from where the
    /// protocol and the checkers were. After three violations in a row, the protocol moves on to
    /// where the program seems to be. Repeats of a fault are counted, not reported: see
    /// [`Session::errors`](crate::Session::errors).
    Continue,
}

impl Policy {
    /// Whether the monitor only reports, and never fails a call.
    pub(crate) fn is_lenient(self) -> bool {
        matches!(self, Policy::Report | Policy::Continue)
    }
}

/// A session's modes. It never returns to `CHECKING`.
const CHECKING: u8 = 0;
const STOPPED: u8 = 1;
const UNCHECKED: u8 = 2;

/// Past this many faults, new ones are told apart only by kind and call site, of which a program has only so many.
const MAX_FAULTS: usize = 1000;

pub(crate) type Handler = Box<dyn Fn(&Error) + Send + Sync>;

/// An error to which the policy has been applied. Announce it once no lock is held.
pub(crate) struct Violation {
    pub error: Error,
    /// Whether its event happens all the same.
    pub happens: bool,
    /// Whether the protocol and the checkers go on as if it had not.
    pub is_skipped: bool,
    /// False for a repeat that was only counted.
    pub is_news: bool,
}

impl Violation {
    /// Whether the event that was judged does not happen.
    #[inline]
    pub fn refuses(violation: &Option<Violation>) -> bool {
        violation.as_ref().is_some_and(|violation| !violation.happens)
    }
}

/// While a run goes well, only `stoppables` is written.
pub(crate) struct ErrorLog {
    mode: AtomicU8,
    pub policy: Policy,
    pub handler: Option<Handler>,
    pub errors: CachePadded<Mutex<Errors>>,
    pub stoppables: Stoppables,
}

/// Nobody takes another lock while holding this.
#[derive(Default)]
pub(crate) struct Errors {
    /// The first error of each fault, in order.
    pub distinct: Vec<Error>,
    positions: FxHashMap<(ErrorKind, Option<At>, Option<u64>), usize>,
    /// The error that stopped the session.
    stop: Option<Error>,
    /// The first error that fails the whole run: any but a refusal that the run outlived.
    pub failure: Option<Error>,
    /// The kind of the first error about an event: a violation, or why there is no verdict.
    pub verdict: Option<ErrorKind>,
    /// The roles whose ends of channels were dropped by a panic.
    pub panicked: BTreeSet<Arc<str>>,
    /// Where the first cancelled call was made whose request is not known, so that the protocol was not told.
    pub untold_cancel: Option<At>,
}

impl Errors {
    /// Keeps `error`, or counts it and says that it is a repeat.
    fn note(&mut self, error: &Error) -> bool {
        let (facts, fresh) = (&error.0.facts, self.distinct.len());
        let mut key = (error.0.kind, facts.at, Some(fingerprint(facts)));
        if fresh >= MAX_FAULTS && !self.positions.contains_key(&key) {
            key.2 = None;
        }
        let position = *self.positions.entry(key).or_insert(fresh);
        match self.distinct.get(position) {
            Some(first) if Arc::ptr_eq(&first.0, &error.0) => {}
            Some(first) => _ = first.0.count.fetch_add(1, Ordering::Relaxed),
            None => self.distinct.push(error.clone()),
        }
        position != fresh && key.1.is_some()
    }
}

/// What tells apart the faults at one call site, which may be in a helper that many callers share.
/// Roles that differ only in their numbers, as the workers of a pool do, make the same fault.
fn fingerprint(Facts { role, peer, action, label, rule, .. }: &Facts) -> u64 {
    let roles = [role, peer].map(|role| Some(role.as_ref()?.replace(char::is_numeric, "")));
    BuildHasherDefault::<DefaultHasher>::new().hash_one((roles, action, label, rule))
}

impl ErrorLog {
    pub fn new(policy: Policy, handler: Option<Handler>) -> ErrorLog {
        let (errors, stoppables) = Default::default();
        ErrorLog { mode: AtomicU8::new(CHECKING), policy, handler, errors, stoppables }
    }

    #[inline]
    pub fn is_checking(&self) -> bool {
        self.mode.load(Ordering::Acquire) == CHECKING
    }

    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.mode.load(Ordering::Acquire) == STOPPED
    }

    /// The error that stopped the session, if one has.
    #[inline]
    pub fn stopped(&self) -> Option<Error> {
        self.is_stopped().then(|| lock(&self.errors).stop.clone()).flatten()
    }

    /// An error of this `kind` from the protocol. It is no verdict if the protocol has missed a cancellation.
    pub fn of_protocol(&self, kind: ErrorKind, report: String, facts: Facts) -> Error {
        let Some(at) = lock(&self.errors).untold_cancel else {
            return Error::with(kind, report, facts);
        };
        let why = "was cancelled, and its request is not known; make its `ReplySender` a field";
        let report = format!("no verdict: the call at {} {why}\n{report}", super::place(at));
        Error::with(ErrorKind::Limit, report, facts)
    }

    /// Applies the policy to an event that was refused, or could not be judged.
    #[cold]
    pub fn apply_policy(&self, error: Error) -> Violation {
        let mut errors = lock(&self.errors);
        let is_repeat = errors.note(&error);
        errors.verdict.get_or_insert(error.0.kind);
        if self.policy != Policy::Refuse {
            errors.failure.get_or_insert_with(|| error.clone());
        }
        drop(errors);
        match self.policy {
            Policy::Stop => self.stop(&error),
            Policy::Report => self.mode.store(UNCHECKED, Ordering::Release),
            _ => {}
        }
        let is_skipped = self.policy == Policy::Continue;
        let happens = self.policy.is_lenient();
        Violation { error, happens, is_skipped, is_news: !(is_skipped && is_repeat) }
    }

    /// Stops the session, whatever its policy.
    pub fn stop(&self, error: &Error) {
        lock(&self.errors).stop.get_or_insert_with(|| error.clone());
        self.mode.store(STOPPED, Ordering::Release);
    }

    /// Notes an error that fails the run but leaves the session as it is. False if it is a repeat.
    pub fn fail(&self, error: &Error) -> bool {
        let mut errors = lock(&self.errors);
        errors.failure.get_or_insert_with(|| error.clone());
        !errors.note(error)
    }

    /// Wakes every blocked call if the session has stopped, and tells the program of `error`.
    pub fn announce(&self, error: &Error) {
        if let Some(stop) = self.stopped() {
            self.stoppables.fail_all(&stop);
        }
        self.tell(error, self.policy.is_lenient());
    }

    /// Gives `error` to the handler. Without one, prints it if no call will return it.
    pub fn tell(&self, error: &Error, print: bool) {
        #[cfg(feature = "tracing")]
        trace(&error.0);
        if let Some(handler) = &self.handler {
            error.fetch();
            handler(error);
        } else if print {
            let _ = std::io::stderr().write_all(format!("{error}\n").as_bytes());
        }
    }

    /// Prints the first error, if the program never looked at it.
    pub fn print_unfetched(&self) {
        let errors = lock(&self.errors);
        let mut first = errors.distinct.first().into_iter().chain(&errors.failure);
        if let Some(error) = first.find(|error| !error.0.fetched.load(Ordering::Relaxed)) {
            let report =
                format!("protoll: a session ended with an error that nobody fetched\n{error}\n");
            let _ = std::io::stderr().write_all(report.as_bytes());
        }
    }

    /// Has `place` fail if the session stops, or has already. Gives its key among the `stoppables`.
    ///
    /// # Safety
    /// As for [`Stoppables::add`].
    #[inline]
    pub unsafe fn add_stoppable(&self, place: &dyn Stoppable) -> usize {
        // SAFETY: the caller answers for it.
        let key = unsafe { self.stoppables.add(place) };
        // By the list's lock, either this sees the stop or `announce` sees the place.
        if let Some(stop) = self.stopped() {
            place.fail(&stop).wake();
        }
        key
    }
}

#[cfg(feature = "tracing")]
fn trace(crate::error::Report { kind, text, facts, .. }: &crate::error::Report) {
    tracing::error!(
        target: "protoll",
        ?kind,
        role = facts.role.as_deref(),
        action = facts.action,
        label = facts.label,
        conversation = facts.conversation.as_deref(),
        call_site = facts.at.map(crate::error::place),
        allowed = (!facts.allowed.is_empty()).then(|| facts.allowed.join("; ")),
        "{text}",
    );
}
