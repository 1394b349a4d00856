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
mod judge;
mod nesting;
mod outline;
mod trace_file;

pub(crate) use checker::Attached;
pub(crate) use inline::Holder;
pub(crate) use judge::Overtaken;
pub(crate) use nesting::{Locking, Stage};

use crate::Reads;
use crate::alarm::{Alarm, spawn};
use crate::error::log::{ErrorLog, Policy};
use crate::error::{Error, ErrorKind, Facts};
use crate::primitive::{Guard, Held, Spin, SpinLock, lock, unpoisoned};
use crate::registry::Registry;
use crossbeam_utils::CachePadded;
use feed::Item;
use inline::Inline;
use journal::Journal;
use outline::Outline;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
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

impl Attachments {
    pub fn is_empty(&self) -> bool {
        self.trace.is_none() && self.inline.is_empty() && self.outline.is_empty()
    }
}

pub(crate) struct Observers {
    inline: CachePadded<Spin<Inline>>,
    outlines: Vec<Outline>,
    pub journal: Option<Arc<Journal>>,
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

impl Observers {
    /// The observers, if there are any.
    pub fn start(
        attachments: Attachments,
        log: &Arc<ErrorLog>,
        alarm: &Arc<Alarm>,
    ) -> Result<Option<Arc<Observers>>, Error> {
        if attachments.is_empty() {
            return Ok(None);
        }
        let Attachments { trace, inline: checkers, mut outline, outline_capacity } = attachments;
        let has_checkers = !checkers.is_empty() || !outline.is_empty();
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

    pub fn freeze(&self) -> Option<Held<'_>> {
        self.journal.as_ref()?.freeze()
    }

    /// The lock that is held while the journal is frozen.
    pub fn frozen(&self) -> Option<&SpinLock> {
        Some(&self.journal.as_ref()?.frozen)
    }

    /// Tells the program of an error. It may be the last thing that the program does, so the trace goes first.
    pub fn announce(&self, error: &Error) {
        self.journal.iter().for_each(|journal| journal.flush());
        self.log.announce(error);
    }

    /// Makes sure that the checkers are told the time no later than `deadline`. The alarm may ring
    /// for one that has since been met; each checker then just names its next.
    #[inline]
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
