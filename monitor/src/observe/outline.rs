//! A checker that judges events after they happen, from a [`Feed`].

use super::checker::{Attached, Finding};
use super::feed::{Backlog, Feed, IS_READER, Item};
use crate::error::Facts;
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

/// What an outline checker has to tell its session.
pub(super) enum News {
    Deadline(u64),
    Finding { finding: Box<Finding>, facts: Facts, in_silence: bool },
}

impl Outline {
    pub fn new(mut checker: Attached, capacity: usize) -> Outline {
        let takes_formulas = checker.ask(|checker| checker.needs().formulas);
        let reader = Mutex::new(Reader { backlog: Backlog::default(), checker: Some(checker) });
        Outline { feed: Feed::new(capacity), takes_formulas, reader }
    }

    /// Judges every event so far, on the calling thread. If the session `goes_on`, an event that
    /// the checker objects to is overlooked. `None` if a handler asks while the checker is in use.
    pub fn catch_up(
        &self,
        goes_on: bool,
        mut tell: impl FnMut(News),
    ) -> Option<MutexGuard<'_, Reader>> {
        let in_handler = IS_READER.get();
        let mut reader = match self.reader.try_lock() {
            Ok(reader) => reader,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) if in_handler => return None,
            Err(TryLockError::WouldBlock) => unpoisoned(self.reader.lock()),
        };
        IS_READER.set(true);
        let Reader { backlog, checker: running } = &mut *reader;
        let _: Result<(), ()> = self.feed.take(backlog, None, |item| {
            let checker = running.as_mut().ok_or(())?;
            let finding = match give(item, checker, goes_on) {
                Ok(deadline) => {
                    deadline.into_iter().for_each(|it| tell(News::Deadline(it)));
                    return Ok(());
                }
                Err(finding) => finding,
            };
            if finding.is_last_word {
                *running = None;
                self.feed.close();
            } else if let Some(deadline) = checker.ask(|checker| checker.deadline()) {
                tell(News::Deadline(deadline));
            }
            let facts = match item {
                Item::Action(kept, _) | Item::Overlooked(kept) => kept.action().facts(),
                Item::Event(_, at) => Facts { at: *at, ..Facts::default() },
                Item::Elapse(_) => Facts::default(),
            };
            tell(News::Finding { finding, facts, in_silence: matches!(item, Item::Elapse(_)) });
            Ok(())
        });
        IS_READER.set(in_handler);
        Some(reader)
    }
}

/// Gives the checker's next deadline, if `item` may have changed it.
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
