//! What watches a session besides its protocol: the recorder, and checkers inline and outline.
//!
//! Every event of such a session passes through here under one lock, so all of them see one order.
//! The protocol rules first, then the inline checkers; only an event that happens reaches the
//! outline ones. That lock is also every channel's, unless the checkers are divided among [`roles`].
//!
//! Invariant: errors are announced only once that lock is free, since a handler may use the session.

mod action;
mod alarm;
mod attach;
mod divided;
mod events;
mod inline;
mod outline;
mod recorder;
mod roles;

pub(super) use attach::Attachments;
pub(crate) use events::Unheard;
pub(super) use roles::Seats;

use super::link::{Attempt, Link, Ruling};
use super::shared::{Judge, Shared};
use super::{Error, ErrorKind, Policy};
use crate::Verdict;
use crate::primitive::{Guarded, Mutex, lock};
use crate::protocol::compiled::{Busy, Region};
use crate::sync::Register;
use crate::trace::{Event, Op};
use action::Action;
use alarm::Alarm;
use divided::Overtaken;
use inline::{Finding, Inline};
use outline::{Item, Outline};
use recorder::Recorder;
use roles::Roles;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Instant;

pub(crate) struct Observers {
    /// Guards `inline` and `roles`. Where the channels share it, a mutex of their own would be one
    /// more cache line for the threads to pass between them at every action.
    lock: Arc<Region>,
    inline: Guarded<Inline>,
    /// `None` unless the checkers are divided.
    roles: Option<Guarded<Roles>>,
    outlines: Vec<Arc<Outline>>,
    recorder: Option<Box<Mutex<Recorder>>>,
    alarm: Arc<Alarm>,
    start: Instant,
    pub(crate) register: Arc<Register>,
}

/// An error to which the policy has been applied, and whether its event happens all the same.
struct Outcome {
    error: Error,
    happens: bool,
}

/// What the inline checkers have against an action that the protocol allows.
#[inline(always)]
fn ask(inline: &mut Inline, link: &Link, attempt: &Attempt<'_>) -> Option<Outcome> {
    let session = &*link.session;
    if inline.is_empty() || !session.is_checking() {
        return None;
    }
    let Attempt { kind, label, value, at, .. } = *attempt;
    // It borrows everything, so dropping it would only be a slow way of doing nothing.
    let event = ManuallyDrop::new(action::event(kind, [&link.from, &link.to], label, value));
    let mut finding = inline.judge(&event, session.policy == Policy::Refuse)?;
    let (Finding::Objection(error) | Finding::Final(error)) = &mut finding;
    *error = action::locate(error, at);
    Some(finding.apply(session, true))
}

impl Observers {
    /// Starts the outline threads, and the wait for deadlines.
    pub(super) fn begin(&self, session: &Arc<Shared>) -> Result<(), Error> {
        self.alarm.serve(session, self.start);
        self.outlines.iter().try_for_each(|outline| outline.begin(session, &self.alarm))?;
        self.exclusively(|inline| self.alarm.arm(inline.deadline()))
    }

    /// The lock that every channel must share, unless the checkers are divided.
    pub(super) fn serial(&self) -> Option<Arc<Region>> {
        self.roles.is_none().then(|| self.lock.clone())
    }

    /// How many actions the checkers have judged, if they are divided.
    pub(super) fn judged(&self) -> Option<u64> {
        self.divided(|_, roles| roles.judged)
    }

    /// Judges and records an action. The caller holds the channel's lock.
    pub(super) fn judge<'a>(&self, link: &'a Link, attempt: &Attempt<'_>) -> Ruling<'a> {
        let session = &*link.session;
        let (mut outcome, mut overtaken) = (None, false);
        let mut gate = || {
            match &link.seats {
                _ if !attempt.takes_effect => return false,
                // SAFETY: a channel without seats has the observers' lock as its own.
                None => outcome = ask(unsafe { &mut *self.inline.get() }, link, attempt),
                Some(seats) => match self.ask_divided(seats, link, attempt) {
                    Ok(answer) => outcome = answer,
                    Err(Overtaken) => overtaken = true,
                },
            }
            !overtaken && outcome.as_ref().is_none_or(|outcome| outcome.happens)
        };
        if !matches!(session.judge, Judge::Nobody) {
            match link.ask_protocol(attempt, &mut gate) {
                Ruling::Broken { error, happens } => outcome = Some(Outcome { error, happens }),
                Ruling::Allowed => {}
                busy @ Ruling::Busy(_) => return busy,
            }
        } else {
            // SAFETY: as in the gate.
            let has_inline = || !unsafe { &*self.inline.get() }.is_empty();
            let serial = link.seats.is_none();
            if serial && session.is_checking() && (has_inline() || !self.outlines.is_empty()) {
                link.region.count();
            }
            gate();
        }
        if overtaken {
            return Ruling::Busy(Busy(None));
        }
        if self.recorder.is_some() || !self.outlines.is_empty() {
            self.pass_on(link, attempt, &mut outcome);
        }
        outcome
            .map_or(Ruling::Allowed, |Outcome { error, happens }| Ruling::Broken { error, happens })
    }

    /// Gives a judged action to the outline checkers and the recorder.
    #[inline(never)]
    fn pass_on(&self, link: &Link, attempt: &Attempt<'_>, outcome: &mut Option<Outcome>) {
        if attempt.takes_effect && outcome.as_ref().is_none_or(|outcome| outcome.happens) {
            self.enqueue(&link.session, || Item::Action(Action::new(link, attempt)));
        }
        if attempt.takes_effect || outcome.is_some() {
            self.record(&link.session, outcome, |r| {
                r.action(Action::new(link, attempt), self.now())
            });
        }
    }

    fn enqueue(&self, session: &Shared, item: impl Fn() -> Item) {
        if session.is_checking() {
            self.outlines.iter().for_each(|outline| outline.push(item()));
        }
    }

    /// Calls `write` if the session is recorded. A failure becomes the outcome, if there is no other.
    fn record(
        &self,
        session: &Shared,
        outcome: &mut Option<Outcome>,
        write: impl FnOnce(&mut Recorder) -> Result<(), Error>,
    ) {
        let Some(mut recorder) = self.recorder.as_deref().map(lock) else { return };
        // A violation may be the last thing that the program does, so it must not stay in the buffer.
        let flush =
            |recorder: &mut Recorder| if outcome.is_some() { recorder.flush() } else { Ok(()) };
        if let Err(error) = write(&mut recorder).and_then(|()| flush(&mut recorder)) {
            session.condemn(&error);
            outcome.get_or_insert(Outcome { error, happens: true });
        }
    }

    /// Applies the policy to a checker's final verdict on what has already happened, and announces
    /// it. A deadline that passed in silence is recorded as an empty instant, so a replay agrees.
    fn fail(&self, session: &Shared, error: Error, in_silence: bool) {
        let first = self.lock.locked(|| {
            let first = session.is_checking();
            if first && in_silence {
                let event = Event {
                    t: Some(self.now()),
                    ..Event::new(Op::Instant { signals: Vec::new() })
                };
                self.record(session, &mut None, |recorder| recorder.event(&event));
            }
            first.then(|| Finding::Final(error).apply(session, false))
        });
        if let Some(Outcome { error, .. }) = first {
            let _ = self.flush(session);
            session.announce(&error);
        }
    }

    /// Tells every checker the time, because some deadline has come.
    fn elapse(&self, session: &Shared) {
        let errors = self.exclusively(|inline| {
            let now = self.now();
            self.enqueue(session, || Item::Elapse(now));
            let errors = if session.is_checking() { inline.elapse(now) } else { Vec::new() };
            // The thread that runs this is the alarm's own, so there is none to start.
            let _ = self.alarm.arm(inline.deadline().filter(|&deadline| deadline > now));
            errors
        });
        errors.into_iter().for_each(|error| self.fail(session, error, true));
    }

    /// Waits for the outline checkers, and says whether any checker is still owed something.
    pub(super) fn is_pending(&self) -> bool {
        let outlines = self.outlines.iter().filter_map(|outline| outline.drained(|c| c.verdict()));
        let mut verdicts: Vec<Verdict> = outlines.collect();
        self.exclusively(|inline| verdicts.extend(inline.verdicts()));
        verdicts.iter().any(|&verdict| verdict != Verdict::Satisfied)
    }

    /// Ends the run. The caller holds no lock.
    pub(super) fn finish(&self, session: &Shared) -> Result<(), Error> {
        self.alarm.close();
        let mut ended: Vec<_> =
            self.outlines.iter().filter_map(|outline| outline.finish()).collect();
        ended.extend(self.exclusively(Inline::finish));
        // After a failure the checkers have not seen the whole run, but that failure comes first.
        ended
            .iter()
            .filter_map(|end| end.as_ref().err())
            .for_each(|error| session.note_failure(error));
        self.flush(session)
    }

    fn flush(&self, session: &Shared) -> Result<(), Error> {
        let flushed = self.recorder.as_ref().map_or(Ok(()), |recorder| lock(recorder).flush());
        flushed.inspect_err(|error| session.note_failure(error))
    }

    /// Runs `work` on the inline checkers, made whole, while no other event is being judged.
    fn exclusively<T>(&self, work: impl FnOnce(&mut Inline) -> T) -> T {
        self.locked(|inline, roles| {
            roles.into_iter().for_each(|roles| roles.call_in(inline));
            work(inline)
        })
    }

    /// Runs `work` under the lock. Shares of the checkers may be out.
    fn locked<T>(&self, work: impl FnOnce(&mut Inline, Option<&mut Roles>) -> T) -> T {
        self.lock.locked(|| {
            // SAFETY: the lock is held.
            let (inline, roles) =
                unsafe { (&mut *self.inline.get(), self.roles.as_ref().map(|r| &mut *r.get())) };
            work(inline, roles)
        })
    }

    fn now(&self) -> u64 {
        self.start.elapsed().as_nanos() as u64
    }
}

impl Drop for Observers {
    fn drop(&mut self) {
        self.alarm.close();
        self.outlines.iter().for_each(|outline| outline.close());
    }
}

impl Finding {
    /// Applies the session's policy. An event that is not `refusable` happens whatever is found.
    #[cold]
    fn apply(self, session: &Shared, refusable: bool) -> Outcome {
        let (Finding::Objection(error) | Finding::Final(error)) = &self;
        let mut happens = session.condemn(error) || !refusable;
        if session.policy == Policy::Refuse && matches!(self, Finding::Final(_)) {
            session.note_failure(error);
            if refusable && error.kind() == ErrorKind::Violation {
                // The checker could not look ahead, and others may have taken the refused event.
                session.stop(error);
            } else {
                happens = true;
            }
        }
        Outcome { error: error.clone(), happens }
    }
}
