//! The way of one event through the checkers, and into the journal and the outline feeds.

use super::Observers;
use super::action::Action;
use super::checker::Finding;
use super::feed::{Item, Stripe};
use super::inline::Holder;
use super::journal::Journal;
use crate::error::log::{Policy, Violation};
use crate::error::{At, Facts};
use crate::trace::{Event, Op};
use std::sync::Arc;
use std::sync::atomic::Ordering;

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
    #[inline(always)]
    pub fn entry(&self) -> Entry<'_> {
        Entry(self.journal.as_ref().map(|journal| journal.feed.stripe()))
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

    /// Judges and records an event that is not a channel's. It does not wait for room, since the caller may hold a lock.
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

    /// Applies the policy to a finding about what has already happened, and announces it. A
    /// deadline that passed in silence is recorded as an empty instant, so that a replay agrees.
    pub(super) fn fail(&self, finding: Finding, facts: Facts, in_silence: bool) {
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
}
