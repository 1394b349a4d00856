//! The checkers that judge an event before it happens, whole or divided among the roles.
//!
//! A role borrows its share of every checker, and steps those alone. An event that they cannot take
//! goes to the whole checkers, which first call in every share. A role borrows again at its next
//! event, so each event pays for at most one loan.
//!
//! Invariant: the whole checkers' lock is taken before any role's.

use super::checker::{Attached, Finding, caught};
use super::nesting::{Locking, Nesting, Stage};
use crate::Share;
use crate::primitive::Spin;
use crate::trace::Event;
use smallvec::SmallVec;
use std::sync::Arc;

/// A role or a thread, as the holder of shares.
#[repr(align(128))]
pub(crate) struct Holder {
    name: Arc<str>,
    loan: Spin<Loan>,
}

#[derive(Default)]
struct Loan {
    /// One for each checker, or none.
    shares: SmallVec<[Box<dyn Share>; 2]>,
    /// How many actions of channels they have taken.
    judged: u64,
    /// Whether there are shares, and all of them ignore repeats.
    ignores_repeats: bool,
    nesting: Nesting,
    /// A share's panic that is still to be reported.
    panic: Option<Box<Finding>>,
}

impl Holder {
    pub(super) fn new(name: Arc<str>) -> Holder {
        Holder { name, loan: Spin::default() }
    }

    /// Has the shares take `event` if all of them can, and then calls `then` before any other event
    /// of this holder can follow. A `false` is no verdict, and changes nothing.
    #[inline(always)]
    pub(super) fn take(
        &self,
        event: &Event<'_>,
        is_action: bool,
        then: impl FnOnce(),
    ) -> Result<bool, Box<Finding>> {
        self.loan.lock().take(&self.name, event, is_action, then)
    }

    /// As [`Holder::take`], for an action. If a share panics, the next `take` reports it.
    #[inline(always)]
    pub(super) fn try_take(&self, event: &Event<'_>, then: impl FnOnce()) -> bool {
        let loan = &mut *self.loan.lock();
        let taken = loan.take(&self.name, event, true, then);
        taken.map_err(|finding| loan.panic = Some(finding)).unwrap_or(false)
    }

    /// Takes a thread's locking if it is a repeat, with no event made.
    #[inline(always)]
    pub(crate) fn repeat(&self, stage: Stage, locking: Locking<'_>) -> bool {
        self.loan.lock().nesting.repeat(stage, locking).is_some()
    }

    /// Has the shares take locking at `place`, if they can and will ignore its repeats. A share that
    /// panics is met again, and reported, in [`Holder::take`].
    pub(crate) fn learn(&self, stage: Stage, locking: Locking<'_>, place: &'static str) -> bool {
        let Loan { shares, nesting, ignores_repeats: true, .. } = &mut *self.loan.lock() else {
            return false;
        };
        let op = stage.op(&self.name, locking.name, locking.shared);
        let event = Event { at: Some(place.into()), ..Event::new(op) };
        let taken = caught(|| {
            nesting.tell(&self.name, shares);
            step(shares, &event)
        });
        let taken = taken.unwrap_or(false);
        if !taken || nesting.learn(stage, locking, place).is_none() {
            nesting.clear();
        }
        taken
    }
}

/// Has `shares` take `event` if all of them can.
#[inline(always)]
fn step(shares: &mut [Box<dyn Share>], event: &Event<'_>) -> bool {
    // Most sessions have one checker, and loops would cost as much as its step.
    if let [only] = shares {
        return only.prepare(event).then(|| only.commit(event)).is_some();
    }
    let usual = !shares.is_empty() && shares.iter_mut().all(|share| share.prepare(event));
    shares.iter_mut().filter(|_| usual).for_each(|share| share.commit(event));
    usual
}

#[derive(Default)]
pub(super) struct Inline {
    /// Those that have not given their last word.
    pub checkers: Vec<Attached>,
    borrowers: Vec<Arc<Holder>>,
    /// How many borrowers there may be before those that are gone are looked for.
    limit: usize,
    /// The actions of channels judged so far, but for those of shares that are still out.
    pub judged: u64,
}

impl Inline {
    pub fn is_divisible(&mut self) -> bool {
        !self.checkers.is_empty() && self.checkers.iter_mut().all(|c| c.ask(|c| c.is_divisible()))
    }

    /// Lends `holder` its shares, unless it has them or some checker will not. Says whether it did.
    pub fn lend(&mut self, holder: &Arc<Holder>) -> bool {
        if self.borrowers.len() > self.limit {
            let alive =
                self.borrowers.iter().filter(|holder| Arc::strong_count(holder) > 1).count();
            self.limit = 2 * alive + 64;
            if alive < self.borrowers.len() {
                self.call_in();
            }
        }
        let mut loan = holder.loan.lock();
        if !loan.shares.is_empty() || !self.is_divisible() {
            return false;
        }
        let lent = self.checkers.iter_mut().map_while(|c| c.ask(|c| c.lend(&holder.name)));
        loan.shares.extend(lent);
        let is_complete = loan.shares.len() == self.checkers.len();
        let ignore = caught(|| loan.shares.iter().all(|share| share.ignores_repeats()));
        loan.ignores_repeats = ignore.unwrap_or(false);
        if !is_complete {
            loan.give_back(&holder.name);
        }
        self.borrowers.push(holder.clone());
        is_complete
    }

    /// Makes the checkers whole.
    #[inline]
    pub fn call_in(&mut self) {
        if self.borrowers.is_empty() {
            return;
        }
        for holder in self.borrowers.drain(..) {
            let mut loan = holder.loan.lock();
            self.judged += std::mem::take(&mut loan.judged);
            loan.give_back(&holder.name);
        }
        self.checkers.iter_mut().for_each(|checker| checker.ask(|checker| checker.reunite()));
    }

    /// Gives `event` to every whole checker, unless `look_ahead` is set and one of them objects.
    #[inline(always)]
    pub fn judge(&mut self, event: &Event<'_>, look_ahead: bool) -> Result<(), Box<Finding>> {
        if look_ahead {
            self.checkers.iter_mut().try_for_each(|checker| checker.objection(event))?;
        }
        self.tell_each(|checker| checker.step(event))
    }

    /// The session may outlive a checker's last word, so the others are still told. Of several
    /// findings, a violation counts.
    #[inline(always)]
    pub fn tell_each(
        &mut self,
        mut tell: impl FnMut(&mut Attached) -> Result<(), Box<Finding>>,
    ) -> Result<(), Box<Finding>> {
        let mut found: Option<Box<Finding>> = None;
        self.checkers.retain_mut(|checker| {
            let Err(finding) = tell(checker) else { return true };
            let goes_on = !finding.is_last_word;
            found = found.take().filter(|first| first.is_violation()).or(Some(finding));
            goes_on
        });
        found.map_or(Ok(()), Err)
    }

    pub fn deadline(&mut self) -> Option<u64> {
        self.checkers.iter_mut().filter_map(|checker| checker.ask(|c| c.deadline())).min()
    }
}

impl Loan {
    #[inline(always)]
    fn take(
        &mut self,
        name: &str,
        event: &Event<'_>,
        is_action: bool,
        then: impl FnOnce(),
    ) -> Result<bool, Box<Finding>> {
        let Loan { shares, judged, nesting, panic, .. } = self;
        if let Some(finding) = panic.take() {
            return Err(finding);
        }
        let taken = caught(|| {
            nesting.restart(name, shares);
            step(shares, event)
        })?;
        if taken {
            *judged += u64::from(is_action);
            then();
        }
        Ok(taken)
    }

    fn give_back(&mut self, name: &str) {
        if caught(|| self.nesting.restart(name, &mut self.shares)).is_err() {
            self.nesting.clear();
        }
        self.ignores_repeats = false;
        self.shares.drain(..).for_each(|share| drop(caught(|| share.give_back())));
    }
}
