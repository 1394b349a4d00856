//! A checker that judges events after they happen, from a [`Feed`].

use super::Observers;
use super::checker::{Attached, Finding};
use super::feed::{Backlog, Feed, IS_READER, Item};
use crate::error::{Facts, log::Policy};
use crate::primitive::unpoisoned;
use crate::trace::Op;
use std::sync::{Mutex, MutexGuard, TryLockError};

pub(super) struct Outline {
    pub feed: Feed,
    pub takes_formulas: bool,
    /// It is held until a finding has been announced, so whoever waits for it has heard of them all.
    reader: Mutex<Reader>,
}

pub(super) struct Reader {
    backlog: Backlog,
    /// `None` after its last word.
    pub checker: Option<Attached>,
}

impl Outline {
    pub fn new(mut checker: Attached, capacity: usize) -> Outline {
        let takes_formulas = checker.ask(|checker| checker.needs().formulas);
        let reader = Mutex::new(Reader { backlog: Backlog::default(), checker: Some(checker) });
        Outline { feed: Feed::new(capacity), takes_formulas, reader }
    }
}

impl Observers {
    /// Has `outline` judge every event so far, on the calling thread. `None` if a handler asks while
    /// the checker is in use.
    pub(super) fn catch_up<'a>(&self, outline: &'a Outline) -> Option<MutexGuard<'a, Reader>> {
        let in_handler = IS_READER.get();
        let mut reader = match outline.reader.try_lock() {
            Ok(reader) => reader,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) if in_handler => return None,
            Err(TryLockError::WouldBlock) => unpoisoned(outline.reader.lock()),
        };
        IS_READER.set(true);
        let Reader { backlog, checker: running } = &mut *reader;
        let _: Result<(), ()> = outline.feed.take(backlog, None, |item| {
            let checker = running.as_mut().ok_or(())?;
            let finding = match give(item, checker, self.log.policy == Policy::Continue) {
                Ok(deadline) => {
                    self.arm(deadline);
                    return Ok(());
                }
                Err(finding) => finding,
            };
            if finding.is_last_word {
                *running = None;
                outline.feed.close();
            } else {
                self.arm(checker.ask(|checker| checker.deadline()));
            }
            let facts = match item {
                Item::Action(kept, _) | Item::Overlooked(kept) => kept.action().facts(),
                Item::Event(_, at) => Facts { at: *at, ..Facts::default() },
                Item::Elapse(_) => Facts::default(),
            };
            self.fail(*finding, facts, matches!(item, Item::Elapse(_)));
            Ok(())
        });
        IS_READER.set(in_handler);
        Some(reader)
    }
}

/// Gives the checker's next deadline, if `item` may have changed it. If the session `goes_on`, an
/// event that the checker objects to is overlooked.
fn give(item: &Item, checker: &mut Attached, goes_on: bool) -> Result<Option<u64>, Box<Finding>> {
    let action;
    let event = match item {
        Item::Action(kept, _) => {
            action = kept.action().event();
            &action
        }
        Item::Event(event, _) => event,
        Item::Overlooked(kept) => {
            checker.overlook(&kept.action().event());
            return Ok(None);
        }
        Item::Elapse(now) => {
            checker.elapse(*now, goes_on)?;
            return Ok(checker.ask(|checker| checker.deadline()).filter(|deadline| deadline > now));
        }
    };
    if goes_on { checker.step_or_overlook(event) } else { checker.step(event) }?;
    let is_instant = matches!(event.op, Op::Instant { .. });
    Ok(is_instant.then(|| checker.ask(|checker| checker.deadline())).flatten())
}
