//! One checker in a session. It may be a user's own, so a panic is caught, and becomes its last word.

use crate::error::log::{ErrorLog, Policy, Violation};
use crate::error::{Error, ErrorKind, Facts, place};
use crate::trace::Event;
use crate::{Checker, Verdict};
use std::ops::ControlFlow;

/// What a checker has against an event.
pub(super) struct Finding {
    kind: ErrorKind,
    text: String,
    /// False for an objection, and for a deadline that was overlooked. After a last word the
    /// checker is of no more use.
    pub is_last_word: bool,
}

impl Finding {
    pub fn is_violation(&self) -> bool {
        self.kind == ErrorKind::Violation
    }

    pub fn into_error(mut self, mut facts: Facts) -> Error {
        // A report points at the rule in its specification. Failing that, its title must do.
        let pointer = self.text.lines().find(|line| line.trim_start().starts_with("--> "));
        let title = || self.text.lines().next().unwrap_or_default().replace(char::is_numeric, "");
        facts.rule = Some(pointer.map_or_else(title, |line| line.trim().to_owned()));
        // A checker is not told the place of a channel's action.
        if let Some(at) = facts.at.filter(|_| facts.action.is_some()) {
            self.text += &format!("\nnote: the action is at {}", place(at));
        }
        Error::with(self.kind, self.text, facts)
    }

    /// Applies the session's policy. An event that is not `refusable` happens whatever is found.
    #[cold]
    pub fn apply(self, log: &ErrorLog, facts: Facts, refusable: bool) -> Violation {
        let (is_last_word, is_violation) = (self.is_last_word, self.is_violation());
        let mut violation = log.apply_policy(self.into_error(facts));
        violation.happens |= !refusable;
        if is_last_word {
            (violation.is_skipped, violation.is_news) = (false, true);
        }
        if is_last_word && log.policy == Policy::Refuse {
            log.fail(&violation.error);
            if refusable && is_violation {
                // The checker could not look ahead, and others may have taken the refused event.
                log.stop(&violation.error);
            } else {
                violation.happens = true;
            }
        }
        violation
    }
}

/// Runs a checker's code.
#[inline(always)]
pub(super) fn caught<T>(work: impl FnOnce() -> T) -> Result<T, Box<Finding>> {
    protoll_core::callback::run(work).map_err(|said| {
        let text = format!("a checker panicked: {said}");
        Box::new(Finding { kind: ErrorKind::Panic, text, is_last_word: true })
    })
}

pub(crate) struct Attached(pub Box<dyn Checker>);

impl Attached {
    /// Asks a question whose answer has a safe default. A panic is met again, and reported, in a step.
    pub fn ask<T: Default>(&mut self, ask: impl FnOnce(&mut dyn Checker) -> T) -> T {
        caught(|| ask(&mut *self.0)).unwrap_or_default()
    }

    pub(super) fn objection(&mut self, event: &Event<'_>) -> Result<(), Box<Finding>> {
        let Some(text) = self.ask(|checker| checker.objection(event)) else { return Ok(()) };
        Err(Box::new(Finding { kind: ErrorKind::Violation, text, is_last_word: false }))
    }

    #[inline(always)]
    pub(super) fn step(&mut self, event: &Event<'_>) -> Result<(), Box<Finding>> {
        let flow = caught(|| self.0.step(event))?;
        self.check(flow, ErrorKind::Violation)
    }

    /// Takes an event that happens whatever is found, and goes on after an objection.
    pub(super) fn step_or_overlook(&mut self, event: &Event<'_>) -> Result<(), Box<Finding>> {
        let Err(objection) = self.objection(event) else { return self.step(event) };
        self.overlook(event);
        Err(objection)
    }

    pub(super) fn overlook(&mut self, event: &Event<'_>) {
        self.ask(|checker| checker.overlook(event));
    }

    /// If the session `goes_on` after a violation, so does a checker that can.
    pub(super) fn elapse(&mut self, now: u64, goes_on: bool) -> Result<(), Box<Finding>> {
        let flow = caught(|| self.0.elapse(now))?;
        self.check(flow, ErrorKind::Violation).map_err(|mut finding| {
            let is_forgivable = goes_on && finding.is_violation();
            finding.is_last_word = !(is_forgivable && self.ask(|own| own.overlook_deadline()));
            finding
        })
    }

    pub(super) fn finish(&mut self) -> Result<(), Box<Finding>> {
        match caught(|| self.0.finish())? {
            Verdict::Satisfied | Verdict::Pending => Ok(()),
            verdict => self.check(ControlFlow::Break(verdict), ErrorKind::Unfinished),
        }
    }

    pub(super) fn is_pending(&mut self) -> bool {
        !self.ask(|checker| checker.verdict() == Verdict::Satisfied)
    }

    #[inline(always)]
    fn check(&self, flow: ControlFlow<Verdict>, violation: ErrorKind) -> Result<(), Box<Finding>> {
        let ControlFlow::Break(verdict) = flow else { return Ok(()) };
        let kind = if verdict == Verdict::Violated { violation } else { ErrorKind::Limit };
        Err(Box::new(Finding { kind, text: caught(|| self.0.explain())?, is_last_word: true }))
    }
}
