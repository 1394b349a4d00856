//! The events that a program makes itself: propositions, instants, threads and locks.

use super::outline::{Item, Outline};
use super::{Observers, Outcome};
use crate::channel::shared::Shared;
use crate::channel::{At, Error, ErrorKind, Policy, Session, place};
use crate::property::ltl::Ltl;
use crate::trace::{Event, Op};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::cell::RefCell;
use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;

/// Why an event did not become part of the run.
pub(crate) enum Unheard {
    Refused(Error),
    /// The session had stopped before it.
    Stopped(Error),
}

impl From<Unheard> for Error {
    fn from((Unheard::Refused(error) | Unheard::Stopped(error)): Unheard) -> Error {
        error
    }
}

impl Session {
    /// Sets a proposition such as `busy` or `value(42)`, which then holds until it is released.
    ///
    /// Like every event, it is refused if an inline checker objects, and costs next to nothing in
    /// a session with no checker and no recording.
    ///
    /// ```
    /// use protoll_monitor::{Session, property::ltl::Ltl};
    ///
    /// let ltl = Ltl::parse("exclusive: G !(writing && reading(_));")?;
    /// let session = Session::unchecked().inline(ltl.monitor()).build()?;
    /// session.set("reading(1)")?;
    /// session.props(["writing"], ["reading(1)"])?;
    /// assert!(session.set("reading(2)").is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn set(&self, proposition: &str) -> Result<(), Error> {
        self.props([proposition], [])
    }

    /// Releases a proposition.
    #[track_caller]
    pub fn release(&self, proposition: &str) -> Result<(), Error> {
        self.props([], [proposition])
    }

    /// Sets and releases propositions in one event. One that is in both lists ends up set.
    #[track_caller]
    pub fn props<'a>(
        &self,
        set: impl IntoIterator<Item = &'a str>,
        release: impl IntoIterator<Item = &'a str>,
    ) -> Result<(), Error> {
        let op = || Op::Props { set: texts(set), release: texts(release) };
        Ok(self.observe(op, Location::caller())?)
    }

    /// Ends the current instant of a timed effect, now, with these signals present in it.
    #[track_caller]
    pub fn instant<'a>(&self, signals: impl IntoIterator<Item = &'a str>) -> Result<(), Error> {
        Ok(self.observe(|| Op::Instant { signals: texts(signals) }, Location::caller())?)
    }

    /// Makes any event but a channel's, such as the `spawn` of a role that a thread pool plays.
    ///
    /// ```
    /// use protoll_monitor::{Session, trace::Op};
    ///
    /// let session = Session::unchecked().build()?;
    /// let entry = Some("pool:work".into());
    /// session.emit(Op::spawn("main", "worker[0]", entry, vec![]))?;
    /// # Ok::<(), protoll_monitor::Error>(())
    /// ```
    #[track_caller]
    pub fn emit(&self, op: Op<'_>) -> Result<(), Error> {
        if matches!(op, Op::Send { .. } | Op::Sync { .. } | Op::Recv { .. } | Op::Close { .. }) {
            return Err(Error::new(ErrorKind::Setup, "only a channel can make a channel's events"));
        }
        Ok(self.observe(|| op, Location::caller())?)
    }

    /// Starts checking more formulas at the next event, on the first inline
    /// [`LtlMonitor`](crate::property::ltl::LtlMonitor), or else the first outline one. It is an
    /// error if there is none. A trace does not record the addition.
    ///
    /// ```
    /// use protoll_monitor::Session;
    /// use protoll_monitor::property::ltl::{Ltl, LtlMonitor};
    ///
    /// let session = Session::unchecked().inline(LtlMonitor::new()).build()?;
    /// session.add_formulas(&Ltl::parse("served: F done(17);")?)?;
    /// assert!(session.finish().is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn add_formulas(&self, formulas: &Ltl) -> Result<(), Error> {
        let session = &*self.shared;
        let added = session.observers.as_ref().is_some_and(|observers| {
            observers.exclusively(|inline| {
                let outline = observers.outlines.iter().find(|outline| outline.is_ltl);
                let add = |outline: &Arc<Outline>| outline.push(Item::Add(formulas.clone()));
                inline.add(formulas) || outline.map(add).is_some()
            })
        });
        match session.stopped() {
            Some(error) => Err(error),
            None if added || !session.is_checking() => Ok(()),
            None => Err(Error::new(
                ErrorKind::Setup,
                "no LTL monitor is running; attach one with `.inline(LtlMonitor::new())`",
            )),
        }
    }

    /// Has an event judged and recorded. `op` is called only if something observes the session.
    #[inline]
    pub(crate) fn observe<'a>(&self, op: impl FnOnce() -> Op<'a>, at: At) -> Result<(), Unheard> {
        match &self.shared.observers {
            Some(observers) => observers.observe(&self.shared, op(), at),
            None => self.shared.stopped().map_or(Ok(()), |error| Err(Unheard::Stopped(error))),
        }
    }
}

fn texts<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<Cow<'a, str>> {
    texts.into_iter().map(Cow::Borrowed).collect()
}

impl Observers {
    fn observe(&self, session: &Shared, op: Op<'_>, at: At) -> Result<(), Unheard> {
        // These three report what no answer can undo.
        let refusable = !matches!(op, Op::Release { .. } | Op::Exit { .. } | Op::Join { .. });
        let is_instant = matches!(op, Op::Instant { .. });
        let place = cached_place(at);
        let mut event = Event { at: Some(Cow::Borrowed(&*place)), ..Event::new(op) };
        let outcome = self.exclusively(|inline| {
            session.stopped().map_or(Ok(()), |error| Err(Unheard::Stopped(error)))?;
            event.t = is_instant.then(|| self.now());
            let look_ahead = refusable && session.policy == Policy::Refuse;
            let finding = session.is_checking().then(|| inline.judge(&event, look_ahead)).flatten();
            let mut outcome = finding.map(|finding| finding.apply(session, refusable));
            if outcome.as_ref().is_none_or(|outcome| outcome.happens) {
                self.enqueue(session, || Item::Event(Box::new(event.clone().into_owned())));
            }
            if is_instant && let Err(error) = self.alarm.arm(inline.deadline()) {
                session.note_failure(&error);
            }
            self.record(session, &mut outcome, |recorder| {
                event.t.get_or_insert_with(|| self.now());
                recorder.event(&event)
            });
            Ok(outcome)
        })?;
        let Some(Outcome { error, happens }) = outcome else { return Ok(()) };
        session.announce(&error);
        if happens { Ok(()) } else { Err(Unheard::Refused(error)) }
    }
}

/// `file:line`, formatted once for each place and thread.
pub(super) fn cached_place(at: At) -> Rc<str> {
    thread_local! {
        static PLACES: RefCell<FxHashMap<usize, Rc<str>>> = RefCell::default();
    }
    let (address, text) = (std::ptr::from_ref(at).addr(), || Rc::from(place(at)));
    let cached =
        PLACES.try_with(|places| places.borrow_mut().entry(address).or_insert_with(text).clone());
    cached.unwrap_or_else(|_| text())
}
