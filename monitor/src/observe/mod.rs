//! What watches a session besides its protocol: checkers inline and outline, and the journal.
//!
//! An event that the protocol allows passes the inline checkers; only if it happens does it reach
//! the outline ones. The journal gets it either way.
//!
//! Invariants: locks are taken in the order journal's stripe, inline checkers, holder. Errors are
//! announced only once all are free, since a handler may use the session.

pub(crate) mod action;
mod checker;
mod feed;
mod inline;
mod journal;
mod nesting;
mod outline;
mod trace_file;

pub(crate) use checker::Attached;
pub(crate) use inline::Holder;
pub(crate) use nesting::{Locking, Stage};

use crate::Reads;
use crate::alarm::{Alarm, spawn};
use crate::error::log::{ErrorLog, Policy, Violation};
use crate::error::{At, Error, ErrorKind, Facts};
use crate::observe::action::Action;
use crate::primitive::{Guard, Held, Spin, SpinLock, lock, unpoisoned};
use crate::registry::Registry;
use crate::trace::{Event, Op};
use checker::Finding;
use crossbeam_utils::CachePadded;
use feed::{Item, Stripe};
use inline::Inline;
use journal::Journal;
use outline::{News, Outline, Reader};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::task::Waker;
use std::time::{Duration, Instant};

/// The observers that a builder has been asked for.
#[derive(Default)]
pub(crate) struct Attachments {
    pub trace: Option<PathBuf>,
    pub inline: Vec<Attached>,
    pub outline: Vec<Attached>,
    pub outline_capacity: usize,
}

pub(crate) struct Observers {
    inline: CachePadded<Spin<Inline>>,
    outlines: Vec<Outline>,
    journal: Option<Arc<Journal>>,
    holders: Mutex<Registry<Arc<str>, Holder>>,
    log: Arc<ErrorLog>,
    has_checkers: bool,
    pub is_divided: bool,
    /// Whether a receive shows its message, because the checkers may not have seen its send.
    pub shows_received: bool,
    /// Whether anything looks at the value of a message that is sent, and of one that is received.
    pub sees_values: [bool; 2],
    /// The parts of messages that the checkers read.
    pub reads: Reads,
    /// Whether no instant has ended since the run was finished, so that no deadline is running.
    is_finished: AtomicBool,
    pub sees_threads: AtomicBool,
    alarm: Arc<Alarm>,
    /// The deadline for which the alarm is set, in nanoseconds from `start`.
    due: AtomicU64,
    start: Instant,
    this: Weak<Observers>,
}

/// The session stopped, or its journal froze, before an event could take effect.
pub(crate) struct Overtaken;

/// The journal's stripe, if there is a journal. An action holds it until the protocol has moved.
pub(crate) struct Entry<'a>(Option<Stripe<'a>>);

impl Entry<'_> {
    #[inline(always)]
    fn number(&mut self) {
        self.0.iter_mut().for_each(Stripe::number);
    }
}

impl Observers {
    /// The observers, if there are any.
    pub fn start(
        Attachments { trace, inline: checkers, mut outline, outline_capacity }: Attachments,
        log: &Arc<ErrorLog>,
        alarm: &Arc<Alarm>,
    ) -> Result<Option<Arc<Observers>>, Error> {
        let has_checkers = !checkers.is_empty() || !outline.is_empty();
        if trace.is_none() && !has_checkers {
            return Ok(None);
        }
        let journal = trace.map(|path| Journal::start(path, log)).transpose()?;
        let mut inline = Inline::default();
        inline.checkers = checkers;
        let is_divided = outline.is_empty() && inline.is_divisible();
        let (mut reads, mut threads, mut deadline) = (Reads::NOTHING, false, None);
        for checker in inline.checkers.iter_mut().chain(&mut outline) {
            let needs = checker.ask(|checker| checker.needs());
            reads.add(&needs.values);
            threads |= needs.threads;
            deadline = deadline.into_iter().chain(checker.ask(|checker| checker.deadline())).min();
        }
        let values = reads != Reads::NOTHING;
        let shows_received = is_divided || (has_checkers && log.policy == Policy::Continue);
        let observers = Arc::new_cyclic(|this| Observers {
            inline: Spin::new(inline).into(),
            outlines: outline.into_iter().map(|one| Outline::new(one, outline_capacity)).collect(),
            sees_values: [values || journal.is_some(), values && shows_received],
            reads,
            is_finished: false.into(),
            journal,
            holders: Mutex::default(),
            log: log.clone(),
            has_checkers,
            is_divided,
            shows_received,
            sees_threads: threads.into(),
            alarm: alarm.clone(),
            due: u64::MAX.into(),
            start: Instant::now(),
            this: this.clone(),
        });
        let serve = |index: usize| {
            let own = observers.clone();
            spawn("protoll-outline", move || {
                own.outlines[index].feed.serve(|| drop(own.catch_up(&own.outlines[index])));
            })
        };
        (0..observers.outlines.len()).try_for_each(serve).inspect_err(|_| observers.close())?;
        observers.arm(deadline);
        Ok(Some(observers))
    }

    /// The holder of the shares of a role or a thread, if the checkers are divided.
    pub fn holder(&self, name: &Arc<str>) -> Option<Arc<Holder>> {
        let make = |name: &Arc<str>| Holder::new(name.clone());
        self.is_divided.then(|| unpoisoned(self.holders.lock()).get_or_make(name.clone(), make))
    }

    pub fn is_recorded(&self) -> bool {
        self.journal.is_some()
    }

    /// Whether every feed has room. If not, a task is left to be woken, and a thread waits until they have.
    #[inline]
    pub fn has_room(&self, task: Option<&Waker>) -> bool {
        self.journal.iter().all(|journal| journal.feed.has_room(task))
            && self.outlines.iter().all(|outline| outline.feed.has_room(task))
    }

    #[inline(always)]
    pub fn entry(&self) -> Entry<'_> {
        Entry(self.journal.as_ref().map(|journal| journal.feed.stripe()))
    }

    pub fn freeze(&self) -> Option<Held<'_>> {
        self.journal.as_ref()?.freeze()
    }

    /// The lock that is held while the journal is frozen.
    pub fn frozen(&self) -> Option<&SpinLock> {
        Some(&self.journal.as_ref()?.frozen)
    }

    /// Has the checkers judge an action that the protocol allows, and gives it its place in the
    /// journal. One that is not `checked` only gets the place.
    #[inline(always)]
    pub fn admit(
        &self,
        action: &Action<'_>,
        holder: Option<&Arc<Holder>>,
        entry: &mut Entry<'_>,
        (checked, has_freeze): (bool, bool),
    ) -> Result<Option<Violation>, Overtaken> {
        if !has_freeze && self.journal.as_ref().is_some_and(|journal| journal.is_frozen()) {
            return Err(Overtaken);
        } else if !(checked && self.has_checkers) {
            if self.log.is_stopped() {
                return Err(Overtaken);
            }
            entry.number();
            return Ok(None);
        }
        let keep = |_: &Event<'_>| Item::Action(action.keep(), 0);
        self.pass(&mut action.event(), true, holder, entry, keep, || action.facts())
    }

    /// Whether usual actions need no common lock, and no thread's name.
    #[inline]
    pub fn are_quick(&self) -> bool {
        (self.is_divided || !self.has_checkers) && !self.sees_threads.load(Ordering::Relaxed)
    }

    /// As [`Observers::admit`], if that needs no wait and no whole checker. A `false` is no verdict,
    /// and changes nothing.
    #[inline(always)]
    pub fn try_admit(
        &self,
        action: &Action<'_>,
        holder: Option<&Holder>,
        entry: &mut Entry<'_>,
    ) -> bool {
        let is_held_up = |journal: &Arc<Journal>| journal.is_frozen() || journal.feed.is_full();
        if self.journal.as_ref().is_some_and(is_held_up) || !self.log.is_checking() {
            return false;
        }
        let Some(holder) = holder else {
            entry.number();
            return true;
        };
        let event = action.event();
        let is_taken = holder.try_take(&event, || entry.number());
        // It borrows everything, and a `ManuallyDrop` would copy it.
        std::mem::forget(event);
        is_taken
    }

    /// Tells the checkers of an action that happens without moving them.
    #[cold]
    pub fn overlook(&self, action: &Action<'_>) {
        let (mut inline, event) = (self.whole(), action.event());
        inline.checkers.iter_mut().for_each(|checker| checker.overlook(&event));
        let keep = || Item::Overlooked(action.keep());
        self.outlines.iter().for_each(|outline| outline.feed.push(keep));
    }

    /// Records an action that has its place. One that the protocol has just `refused` gets it here.
    #[inline(always)]
    pub fn record(&self, action: &Action<'_>, mut entry: Entry<'_>, refused: bool) {
        if refused {
            entry.number();
        }
        if let Some(stripe) = entry.0 {
            stripe.append(|| Item::Action(action.keep(), self.now()));
        }
    }

    /// Judges and records an event that is not a channel's.
    pub fn observe(
        &self,
        event: Event<'_>,
        holder: Option<&Arc<Holder>>,
        at: At,
    ) -> Result<Option<Violation>, Overtaken> {
        self.has_room(None);
        self.observe_at_once(event, holder, at)
    }

    /// As [`Observers::observe`], for a caller that holds a lock and so cannot wait for room.
    pub fn observe_at_once(
        &self,
        mut event: Event<'_>,
        holder: Option<&Arc<Holder>>,
        at: At,
    ) -> Result<Option<Violation>, Overtaken> {
        let mut entry = self.entry();
        let keep = |event: &Event<'_>| Item::Event(Box::new(event.clone().into_owned()), Some(at));
        let facts = || Facts { at: Some(at), ..Facts::default() };
        let passed = self.pass(&mut event, false, holder, &mut entry, keep, facts);
        self.record_event(event, entry);
        passed
    }

    fn record_event(&self, mut event: Event<'_>, entry: Entry<'_>) {
        if let Some(stripe) = entry.0 {
            event.t.get_or_insert_with(|| self.now());
            stripe.append(|| Item::Event(Box::new(event.into_owned()), None));
        }
    }

    /// The way of every event through the checkers: its holder's shares, or failing that the wholes.
    /// It is numbered under the lock of whichever takes it.
    #[inline(always)]
    fn pass(
        &self,
        event: &mut Event<'_>,
        is_action: bool,
        holder: Option<&Arc<Holder>>,
        entry: &mut Entry<'_>,
        keep: impl Fn(&Event<'_>) -> Item,
        facts: impl Fn() -> Facts,
    ) -> Result<Option<Violation>, Overtaken> {
        let log = &*self.log;
        let holder = holder.filter(|_| log.is_checking());
        let mut taken =
            holder.map_or(Ok(false), |own| own.take(event, is_action, || entry.number()));
        if let Ok(true) = taken {
            return Ok(None);
        }
        let inline = &mut *self.inline.lock();
        if log.is_stopped() {
            return Err(Overtaken);
        } else if let (Some(holder), Ok(_)) = (holder, &taken)
            && inline.lend(holder)
        {
            taken = holder.take(event, is_action, || entry.number());
            if let Ok(true) = taken {
                return Ok(None);
            }
        }
        inline.call_in();
        entry.number();
        let is_instant = matches!(event.op, Op::Instant { .. });
        event.t = is_instant.then(|| self.now());
        if !log.is_checking() {
            return Ok(None);
        }
        inline.judged += u64::from(is_action);
        let refusable = event.op.is_refusable();
        let look_ahead = refusable && matches!(log.policy, Policy::Refuse | Policy::Continue);
        // An action moves all the checkers and the protocol, or none. Any other event that happens
        // whatever is found is each checker's own affair.
        let is_apart = !is_action && log.policy == Policy::Continue;
        let judged = taken.and_then(|_| match is_apart {
            true => inline.tell_each(|checker| checker.step_or_overlook(event)),
            false => inline.judge(event, look_ahead),
        });
        let violation = judged.err().map(|finding| finding.apply(log, facts(), refusable));
        let is_step = |b: &Violation| b.happens && (is_apart || !b.is_skipped) && log.is_checking();
        if violation.as_ref().is_none_or(is_step) {
            self.outlines.iter().for_each(|outline| outline.feed.push(|| keep(event)));
        }
        if is_instant {
            self.is_finished.store(false, Ordering::Relaxed);
            self.arm(inline.deadline());
        }
        Ok(violation)
    }

    /// Gives `event` to the first checker that takes formulas, and says whether there is one.
    pub fn add_formulas(&self, event: Event<'_>) -> bool {
        let mut entry = self.entry();
        let mut inline = self.whole();
        let mut takers = inline.checkers.iter_mut();
        if let Some(checker) = takers.find_map(|c| c.ask(|c| c.needs().formulas).then_some(c)) {
            // What a checker has against the formulas is final, so its next step says it again.
            let _ = checker.step(&event);
        } else if let Some(outline) = self.outlines.iter().find(|outline| outline.takes_formulas) {
            outline.feed.push(|| Item::Event(Box::new(event.clone().into_owned()), None));
        } else {
            return false;
        }
        entry.number();
        self.record_event(event, entry);
        true
    }

    /// Tells the program of an error. It may be the last thing that the program does, so the trace goes first.
    pub fn announce(&self, error: &Error) {
        self.journal.iter().for_each(|journal| journal.flush());
        self.log.announce(error);
    }

    /// Applies the policy to a finding about what has already happened, and announces it. A
    /// deadline that passed in silence is recorded as an empty instant, so that a replay agrees.
    fn fail(&self, finding: Finding, facts: Facts, in_silence: bool) {
        let mut entry = self.entry();
        let inline = self.inline.lock();
        if !self.log.is_checking() {
            return;
        } else if in_silence {
            entry.number();
        }
        let violation = finding.apply(&self.log, facts, false);
        self.record_event(Event::new(Op::Instant { signals: Vec::new() }), entry);
        drop(inline);
        if violation.is_news {
            self.announce(&violation.error);
        }
    }

    /// Makes sure that the checkers are told the time no later than `deadline`. The alarm may ring
    /// for one that has since been met; each checker then just names its next.
    fn arm(&self, deadline: Option<u64>) {
        let Some(due) = deadline.filter(|&due| due < self.due.fetch_min(due, Ordering::AcqRel))
        else {
            return;
        };
        let this = self.this.clone();
        let ring = move || {
            let is_current = |own: &Arc<Observers>| {
                own.due.compare_exchange(due, u64::MAX, Ordering::AcqRel, Ordering::Acquire).is_ok()
            };
            this.upgrade().filter(is_current).inspect(|own| own.elapse());
        };
        let Some(time) = self.start.checked_add(Duration::from_nanos(due)) else { return };
        if let Err(error) = self.alarm.schedule(time, ring) {
            self.log.fail(&error);
        }
    }

    fn elapse(&self) {
        let mut inline = self.whole();
        if !self.log.is_checking() || self.is_finished.load(Ordering::Relaxed) {
            return;
        }
        let now = self.now();
        self.outlines.iter().for_each(|outline| outline.feed.push(|| Item::Elapse(now)));
        let goes_on = self.log.policy == Policy::Continue;
        let told = inline.tell_each(|checker| checker.elapse(now, goes_on));
        self.arm(inline.deadline().filter(|&deadline| deadline > now));
        drop(inline);
        if let Err(finding) = told {
            self.fail(*finding, Facts::default(), true);
        }
    }

    fn catch_up<'a>(&self, outline: &'a Outline) -> Option<MutexGuard<'a, Reader>> {
        outline.catch_up(self.log.policy == Policy::Continue, |news| match news {
            News::Deadline(deadline) => self.arm(Some(deadline)),
            News::Finding { finding, facts, in_silence } => self.fail(*finding, facts, in_silence),
        })
    }

    /// Has the outline checkers catch up, and says whether any checker is still owed something.
    pub fn is_pending(&self) -> bool {
        let readers = self.outlines.iter().filter_map(|outline| self.catch_up(outline));
        let pending = readers.map(|mut reader| reader.checker.iter_mut().any(Attached::is_pending));
        pending.fold(false, |any, one| any | one)
            | self.whole().checkers.iter_mut().any(Attached::is_pending)
    }

    /// How many actions the checkers have judged.
    pub fn judged(&self) -> u64 {
        self.whole().judged
    }

    /// Has every checker judge the run as complete. Those that find nothing wrong stay attached,
    /// since more events may come all the same. The caller holds no lock.
    pub fn finish(&self) {
        let mut findings = Vec::new();
        let mut stays =
            |checker: &mut Attached| checker.finish().map_err(|it| findings.push(it)).is_ok();
        let mut inline = self.whole();
        self.is_finished.store(true, Ordering::Relaxed);
        inline.checkers.retain_mut(&mut stays);
        drop(inline);
        for outline in &self.outlines {
            let Some(mut reader) = self.catch_up(outline) else { continue };
            if reader.checker.take_if(|checker| !stays(checker)).is_some() {
                outline.feed.close();
            }
        }
        // After a failure the checkers have not seen the whole run, but that failure comes first.
        for error in findings.into_iter().map(|finding| finding.into_error(Facts::default())) {
            let kind = Some(error.0.kind).filter(|&kind| kind != ErrorKind::Unfinished);
            lock(&self.log.errors).verdict.get_or_insert(kind.unwrap_or(ErrorKind::Violation));
            self.log.fail(&error);
        }
        self.journal.iter().for_each(|journal| journal.finish());
    }

    /// Deals with the last events, and ends the threads.
    pub fn close(&self) {
        for outline in &self.outlines {
            drop(self.catch_up(outline));
            outline.feed.close();
        }
        self.journal.iter().for_each(|journal| journal.close());
    }

    /// The inline checkers, with every share called in.
    fn whole(&self) -> Guard<'_, Inline> {
        let mut inline = self.inline.lock();
        inline.call_in();
        inline
    }

    fn now(&self) -> u64 {
        self.start.elapsed().as_nanos() as u64
    }
}
