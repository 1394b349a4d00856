//! Checkers that judge an event before it happens.
//!
//! A checker may be a user's own, and runs where unwinding would leave the protocol half-way through
//! a step. So a panic is caught, and becomes that checker's last word.

use crate::channel::{Error, ErrorKind};
use crate::property::ltl::{Ltl, LtlMonitor};
use crate::property::share::Whole;
use crate::trace::Event;
use crate::{Checker, Verdict};
use std::any::Any;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};

trait AnyChecker: Checker + Any {}

impl<C: Checker + Any> AnyChecker for C {}

/// A checker in a session. After an error it is of no more use.
pub(super) struct Attached(Box<dyn AnyChecker>);

impl Attached {
    pub fn new(checker: impl Checker + 'static) -> Attached {
        Attached(Box::new(checker))
    }

    #[inline(always)]
    fn call<T>(&mut self, call: impl FnOnce(&mut dyn Checker) -> T) -> Result<T, Error> {
        catch_unwind(AssertUnwindSafe(|| call(&mut *self.0))).map_err(panicked)
    }

    #[inline(always)]
    pub fn step(&mut self, event: &Event<'_>) -> Result<(), Error> {
        let flow = self.call(|checker| checker.step(event))?;
        self.check(flow, ErrorKind::Violation)
    }

    pub fn elapse(&mut self, now: u64) -> Result<(), Error> {
        let flow = self.call(|checker| checker.elapse(now))?;
        self.check(flow, ErrorKind::Violation)
    }

    pub fn finish(&mut self) -> Result<(), Error> {
        match self.call(|checker| checker.finish())? {
            Verdict::Satisfied | Verdict::Pending => Ok(()),
            verdict => self.check(ControlFlow::Break(verdict), ErrorKind::Unfinished),
        }
    }

    pub fn verdict(&mut self) -> Verdict {
        self.call(|checker| checker.verdict()).unwrap_or(Verdict::Unknown)
    }

    pub fn deadline(&mut self) -> Option<u64> {
        self.call(|checker| checker.deadline()).ok()?
    }

    pub fn as_ltl(&mut self) -> Option<&mut LtlMonitor> {
        (&mut *self.0 as &mut dyn Any).downcast_mut()
    }

    #[inline(always)]
    fn check(&mut self, flow: ControlFlow<Verdict>, violation: ErrorKind) -> Result<(), Error> {
        match flow {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(Verdict::Violated) => Err(self.error(violation)),
            ControlFlow::Break(_) => Err(self.error(ErrorKind::Limit)),
        }
    }

    #[cold]
    fn error(&mut self, kind: ErrorKind) -> Error {
        self.call(|checker| Error::new(kind, checker.explain())).unwrap_or_else(|panic| panic)
    }
}

#[cold]
fn panicked(payload: Box<dyn Any + Send>) -> Error {
    let text = crate::primitive::panic_message(&*payload);
    Error::new(ErrorKind::Panic, format!("a checker panicked: {text}"))
}

/// What a checker has against an event.
pub(super) enum Finding {
    /// It would be a violation, and no checker has taken it.
    Objection(Error),
    /// A checker has given its last word.
    Final(Error),
}

/// The inline checkers that have not given their last word.
pub(super) struct Inline {
    checkers: Vec<Attached>,
}

impl Inline {
    pub fn new(checkers: Vec<Attached>) -> Inline {
        Inline { checkers }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.checkers.is_empty()
    }

    /// Each checker, as a monitor that has shares if it is one.
    pub fn wholes(&mut self) -> impl Iterator<Item = Option<Whole<'_>>> {
        self.checkers.iter_mut().map(|checker| Whole::of(&mut *checker.0))
    }

    /// Whether there are checkers, and all can be divided among the roles.
    pub fn is_divisible(&mut self) -> bool {
        !self.is_empty() && self.wholes().all(|whole| whole.is_some_and(|mut w| w.is_divisible()))
    }

    /// Gives `event` to every checker, unless `look_ahead` is set and one of them objects.
    #[inline(always)]
    pub fn judge(&mut self, event: &Event<'_>, look_ahead: bool) -> Option<Finding> {
        if look_ahead && let Some(error) = self.objection(event) {
            return Some(Finding::Objection(error));
        }
        for (index, checker) in self.checkers.iter_mut().enumerate() {
            if let Err(error) = checker.step(event) {
                return Some(self.carry_on(index, error, event));
            }
        }
        None
    }

    #[inline(never)]
    fn objection(&mut self, event: &Event<'_>) -> Option<Error> {
        // A panic here is met again, and reported, in the step.
        let why = self.checkers.iter_mut().find_map(|c| c.call(|c| c.objection(event)).ok()?)?;
        Some(Error::new(ErrorKind::Violation, why))
    }

    /// Drops the checker that failed. The session may go on, so the later ones still take the event.
    #[cold]
    fn carry_on(&mut self, failed: usize, mut error: Error, event: &Event<'_>) -> Finding {
        for mut checker in self.checkers.split_off(failed).into_iter().skip(1) {
            match checker.step(event) {
                Ok(()) => self.checkers.push(checker),
                Err(other) if error.kind() != ErrorKind::Violation => error = other,
                Err(_) => {}
            }
        }
        Finding::Final(error)
    }

    pub fn elapse(&mut self, now: u64) -> Vec<Error> {
        let mut errors = Vec::new();
        self.checkers.retain_mut(|checker| checker.elapse(now).map_err(|e| errors.push(e)).is_ok());
        errors
    }

    pub fn deadline(&mut self) -> Option<u64> {
        self.checkers.iter_mut().filter_map(Attached::deadline).min()
    }

    pub fn verdicts(&mut self) -> impl Iterator<Item = Verdict> {
        self.checkers.iter_mut().map(Attached::verdict)
    }

    /// Adds `formulas` to the first LTL monitor, if there is one.
    pub fn add(&mut self, formulas: &Ltl) -> bool {
        let monitor = self.checkers.iter_mut().find_map(Attached::as_ltl);
        monitor.map(|monitor| monitor.add(formulas)).is_some()
    }

    pub fn finish(&mut self) -> Vec<Result<(), Error>> {
        self.checkers.drain(..).map(|mut checker| checker.finish()).collect()
    }
}
