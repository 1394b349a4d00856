//! The events that a program makes itself: propositions, instants, threads and locks.

use super::Session;
use crate::channel::shared::Shared;
use crate::error::{At, Error, ErrorKind, place};
use crate::observe::Holder;
use crate::primitive::unpoisoned;
use crate::trace::{Event, Op};
use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

/// Why an event did not become part of the run.
pub(crate) enum Unheard {
    Refused(Error),
    /// The session had stopped before it.
    Stopped(Error),
}

impl Unheard {
    /// Whether a lock's method fails. One that is not checked does so by a panic, and a second would abort.
    pub fn fails(&self, is_checked: bool) -> bool {
        is_checked || (matches!(self, Unheard::Refused(_)) && !std::thread::panicking())
    }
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
        Ok(self.shared.observe(op, Location::caller())?)
    }

    /// Ends the current instant of a timed effect, now, with these signals present in it.
    #[track_caller]
    pub fn instant<'a>(&self, signals: impl IntoIterator<Item = &'a str>) -> Result<(), Error> {
        Ok(self.shared.observe(|| Op::Instant { signals: texts(signals) }, Location::caller())?)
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
        Ok(self.shared.observe(|| op, Location::caller())?)
    }

    /// Gives a `formulas` event to the first checker that takes one.
    pub(crate) fn give_formulas(&self, formulas: Op<'_>) -> Result<(), Error> {
        let (log, event) = (&self.shared.log, Event::new(formulas));
        let added =
            self.shared.observers.as_ref().is_some_and(|observers| observers.add_formulas(event));
        match log.stopped() {
            Some(error) => Err(error),
            None if added || !log.is_checking() => Ok(()),
            None => Err(Error::new(
                ErrorKind::Setup,
                "no LTL monitor is running; attach one with `.inline(LtlMonitor::new())`",
            )),
        }
    }
}

impl Shared {
    /// Whether it has a checker or a recording.
    #[inline]
    pub(crate) fn is_observed(&self) -> bool {
        self.observers.is_some()
    }

    /// Has an event judged and recorded. `op` is called only if something observes the session.
    #[inline]
    pub(crate) fn observe<'a>(&self, op: impl FnOnce() -> Op<'a>, at: At) -> Result<(), Unheard> {
        self.observe_as(None, op, at)
    }

    /// As [`Shared::observe`], but tries the shares of `holder` first.
    #[inline]
    pub(crate) fn observe_as<'a>(
        &self,
        holder: Option<&Arc<Holder>>,
        op: impl FnOnce() -> Op<'a>,
        at: At,
    ) -> Result<(), Unheard> {
        if let Some(observers) = &self.observers {
            let event = Event { at: Some(cached_place(at).into()), ..Event::new(op()) };
            observers.has_room(None);
            if let Ok(violation) = observers.observe_at_once(event, holder, at) {
                return self.settle(violation).map_err(Unheard::Refused);
            }
        }
        self.log.stopped().map_or(Ok(()), |error| Err(Unheard::Stopped(error)))
    }

    /// Has a recording say which thread performs each action of a channel, from now on.
    pub(crate) fn record_threads(&self) {
        let recorded = self.observers.iter().filter(|observers| observers.is_recorded());
        recorded.for_each(|observers| observers.sees_threads.store(true, Ordering::Relaxed));
    }
}

fn texts<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<Cow<'a, str>> {
    texts.into_iter().map(Cow::Borrowed).collect()
}

/// `file:line`, formatted once for each place. A program has only so many, so they are never freed.
#[inline]
pub(crate) fn cached_place(at: At) -> &'static str {
    static PLACES: Mutex<BTreeMap<usize, &str>> = Mutex::new(BTreeMap::new());
    thread_local! {
        static RECENT: [Cell<(usize, &'static str)>; 64] = const { [const { Cell::new((0, "")) }; 64] };
    }
    let address = std::ptr::from_ref(at).addr();
    RECENT.with(|recent| {
        let slot = &recent[address / align_of::<Location<'_>>() % recent.len()];
        if slot.get().0 != address {
            let text =
                *unpoisoned(PLACES.lock()).entry(address).or_insert_with(|| place(at).leak());
            slot.set((address, text));
        }
        slot.get().1
    })
}
