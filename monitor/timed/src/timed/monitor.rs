//! The monitor of an effect: keeps the time and the verdict, picks an engine, and explains.
//!
//! Invariant: an engine moves only to states that some continuation fits, so after a violation it
//! still holds what was expected.

use super::Effect;
use super::exact::Exact;
use super::fast::Fast;
use super::future::{Futures, Outlook};
use crate::effect::compile::Meaning;
use crate::effect::derivative::First;
use crate::effect::guard::{self, Signal};
use crate::effect::limit::{Limit, Limited};
use crate::effect::linear::Form;
use crate::effect::number::Number;
use crate::effect::show::Printer;
use crate::effect::term::{Action, Store, Term};
use crate::trace::{Event, Op};
use crate::{Checker, Verdict};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::{ops::ControlFlow, sync::Arc};

/// How many terms and steps a monitor works out before it forgets them and starts again.
const REMEMBERED: usize = if cfg!(test) { 40 } else { 50_000 };

#[derive(Clone, Debug)]
enum Engine {
    Fast(Fast),
    Exact(Exact),
}

/// Judges a run, instant by instant, against an [`Effect`].
///
/// Times are nanoseconds from the start, and are always given by the caller. [`Watchdog`](super::Watchdog)
/// adds a real clock.
///
/// ```
/// use protoll_monitor::{Checker, Verdict, property::timed::Effect};
///
/// let mut monitor = Effect::parse("t <= 50 : ({Request} . (Reply?)#t)*")?.monitor()?;
/// assert!(monitor.instant(["Request"], 10_000_000).is_continue());
/// assert_eq!(monitor.verdict(), Verdict::Pending);
/// assert_eq!(monitor.deadline(), Some(60_000_001));
/// assert!(monitor.elapse(60_000_001).is_break());
/// assert!(monitor.explain().contains("missed a deadline"));
/// # Ok::<(), protoll_monitor::SourceError>(())
/// ```
#[derive(Clone, Debug)]
pub struct EffectMonitor {
    effect: Effect,
    numbers: FxHashMap<String, Signal>,
    /// The store as it was before any instant.
    fresh: Arc<Store>,
    futures: Futures,
    engine: Engine,
    /// The signals of the current instant, one bit each.
    signals: Vec<u64>,
    /// When the current instant began.
    began: u64,
    /// Whether the time of the current instant has been overlooked.
    is_excused: bool,
    instants: u64,
    outlook: Outlook,
    /// A final verdict, and its explanation.
    stopped: Option<(Verdict, String)>,
}

impl EffectMonitor {
    /// `general` asks for the general engine even where the fast one would do.
    pub(super) fn new(effect: &Effect, general: bool) -> Limited<Self> {
        let (syntax, mut store) = (&effect.syntax, Store::default());
        let parameters = effect.values(|_| Form::default());
        let start = syntax.compile(&mut store, &Meaning { parameters, ..syntax.own_meaning() })?;
        let fresh = Arc::new(store.clone());
        let fast = if general { None } else { Fast::new(&mut store, start)? };
        let contested = syntax.contested();
        let mut monitor = EffectMonitor {
            effect: effect.clone(),
            numbers: syntax.signals.iter().map(|name| name.0.clone()).zip(0..).collect(),
            fresh,
            engine: fast.map_or_else(|| Engine::Exact(Exact::new(start)), Engine::Fast),
            signals: vec![0; contested.len()],
            futures: Futures::new(store, contested),
            began: 0,
            is_excused: false,
            instants: 0,
            outlook: Outlook::default(),
            stopped: None,
        };
        match monitor.look(0) {
            Ok(outlook) => monitor.outlook = outlook,
            Err(limit) => drop(monitor.give_up(limit)),
        }
        Ok(monitor)
    }

    /// Adds a signal to the current instant. One that the effect does not name is passed over.
    pub fn emit(&mut self, signal: &str) {
        if let Some(&number) = self.numbers.get(signal) {
            guard::insert(&mut self.signals, number);
        }
    }

    /// Emits `signals` and ends the current instant at `now`, which starts the next one.
    ///
    /// A time before the instant's start counts as its start. Breaks as [`Checker::step`] does.
    pub fn instant<'a>(
        &mut self,
        signals: impl IntoIterator<Item = &'a str>,
        now: u64,
    ) -> ControlFlow<Verdict> {
        self.status()?;
        signals.into_iter().for_each(|signal| self.emit(signal));
        let nanos = self.duration(now);
        match self.try_instant(nanos) {
            Ok(outlook) if outlook.fits() => self.outlook = outlook,
            Ok(_) => {
                let explanation = self.refusal(nanos);
                return self.stop(Verdict::Violated, explanation);
            }
            Err(limit) => return self.give_up(limit),
        }
        match &mut self.engine {
            Engine::Fast(fast) => fast.commit(),
            Engine::Exact(exact) => exact.commit(),
        }
        let remembered = if let Engine::Fast(fast) = &self.engine { fast.remembered() } else { 0 };
        self.begin_instant(now);
        if remembered + self.futures.store.size() > REMEMBERED + 3 * self.fresh.size()
            && let Err(limit) = self.forget()
        {
            return self.give_up(limit);
        }
        ControlFlow::Continue(())
    }

    fn begin_instant(&mut self, now: u64) {
        (self.began, self.is_excused) = (self.began.max(now), false);
        self.instants += 1;
        self.signals.fill(0);
    }

    /// How long the current instant has lasted. An excused one counts as having been in time, if its
    /// signals allow that, so that a late reply is still the reply.
    #[inline]
    fn duration(&mut self, now: u64) -> u64 {
        let nanos = now.saturating_sub(self.began);
        if !self.is_excused {
            return nanos;
        }
        let mut choices = [0].into_iter().chain(self.outlook.longest_wait);
        choices.find(|&choice| self.try_instant(choice).is_ok_and(Outlook::fits)).unwrap_or(nanos)
    }

    fn try_instant(&mut self, nanos: u64) -> Limited<Outlook> {
        self.futures.store.solver.refill();
        match &mut self.engine {
            Engine::Fast(fast) => fast.try_instant(&mut self.futures, &self.signals, nanos),
            Engine::Exact(exact) => exact.try_instant(&mut self.futures, &self.signals, nanos),
        }
    }

    /// The outlook if the current instant lasts `waited` nanoseconds or more.
    fn look(&mut self, waited: u64) -> Limited<Outlook> {
        self.futures.store.solver.refill();
        match &mut self.engine {
            Engine::Fast(fast) => fast.outlook(&mut self.futures, waited),
            Engine::Exact(exact) => exact.outlook(&mut self.futures, waited),
        }
    }

    pub(super) fn terms(&self) -> Vec<Term> {
        match &self.engine {
            Engine::Fast(fast) => fast.terms().collect(),
            Engine::Exact(exact) => exact.states.iter().map(|state| state.0).collect(),
        }
    }

    /// Keeps memory bounded for an effect with very many derivatives, such as a wide `||`.
    #[cold]
    fn forget(&mut self) -> Limited<()> {
        let mut store = Store::clone(&self.fresh);
        let adopt = |term| store.adopt(&self.futures.store, self.fresh.size(), term);
        let terms: Vec<Term> = self.terms().into_iter().map(adopt).collect();
        match &mut self.engine {
            Engine::Fast(fast) => fast.restart(&mut store, &terms)?,
            Engine::Exact(exact) => exact.states.iter_mut().zip(terms).for_each(|(s, t)| s.0 = t),
        }
        self.futures = Futures::new(store, std::mem::take(&mut self.futures.contested));
        Ok(())
    }

    fn status(&self) -> ControlFlow<Verdict> {
        self.stopped.as_ref().map_or(ControlFlow::Continue(()), |stop| ControlFlow::Break(stop.0))
    }

    #[cold]
    fn stop(&mut self, verdict: Verdict, explanation: String) -> ControlFlow<Verdict> {
        self.stopped = Some((verdict, explanation));
        ControlFlow::Break(verdict)
    }

    #[cold]
    fn give_up(&mut self, limit: Limit) -> ControlFlow<Verdict> {
        self.stop(Verdict::Unknown, format!("the monitor stopped at {limit}"))
    }

    /// What is left of the effect.
    fn expected(&self) -> String {
        const SHOWN: usize = 4;
        let signal = |signal: Signal| self.effect.syntax.signals[signal as usize].0.clone();
        let printer = Printer { store: &self.futures.store, signal: &signal, parameters: &[] };
        let mut terms = self.terms();
        terms.dedup();
        let shown = terms.iter().take(SHOWN).map(|&term| printer.term(term)).join(" or ");
        shown + if terms.len() > SHOWN { " or …" } else { "" }
    }

    /// A report that marks each `#` that counts the current instant, if `late` is given as a label.
    fn report(&mut self, title: &str, late: Option<&str>) -> String {
        let mut marks = BTreeMap::new();
        for term in self.terms().into_iter().filter(|_| late.is_some()) {
            let steps = self.futures.store.steps(term, First::Contested(&self.futures.contested));
            for action in steps.into_iter().flatten().flat_map(|step| step.actions) {
                if let Action::Elapse(clock) = action {
                    marks.insert(self.futures.store.clocks[clock as usize].1, late.unwrap_or(""));
                }
            }
        }
        let mut marks: Vec<_> = marks.into_iter().take(8).collect();
        if marks.is_empty() {
            marks.push((self.effect.syntax.span, ""));
        }
        let notes = [format!("expected {}", self.expected())];
        self.effect.source.report("violation", title, &marks, &notes)
    }

    /// Why the current instant cannot end after `nanos`.
    #[cold]
    fn refusal(&mut self, nanos: u64) -> String {
        if !self.outlook.fits() {
            return self.explain();
        }
        let names = self.effect.syntax.signals.iter().zip(0..);
        let present = names.filter(|(_, signal)| guard::has(&self.signals, *signal));
        let instant = format!(
            "instant {}, {{{}}}, from {} ms to {} ms,",
            self.instants + 1,
            present.map(|(name, _)| &name.0).format(", "),
            Number::from_nanos(self.began),
            Number::from_nanos(self.began + nanos),
        );
        let overdue = self.look(nanos).is_ok_and(|outlook| outlook.longest_wait.is_none());
        let signals_fit = self.terms().into_iter().any(|term| {
            let steps = self.futures.store.steps(term, First::Exactly(&self.signals));
            steps.is_ok_and(|steps| steps.iter().any(|step| !step.actions.is_empty()))
        });
        let (fault, late) = match self.outlook.longest_wait {
            None => ("comes after the end of the effect", None),
            Some(_) if overdue => ("missed a deadline", Some("out of time")),
            Some(_) if signals_fit => ("leaves no way to meet the effect", Some("counts it")),
            Some(_) => ("does not fit the effect", None),
        };
        self.report(&format!("{instant} {fault}"), late)
    }
}

impl Checker for EffectMonitor {
    fn step(&mut self, event: &Event<'_>) -> ControlFlow<Verdict> {
        match &event.op {
            _ if self.stopped.is_some() => self.status(),
            Op::Instant { .. } if event.t.is_none() && !self.fresh.clocks.is_empty() => {
                let why = format!("no verdict: instant {} has no time `t`", self.instants + 1);
                self.stop(Verdict::Unknown, why)
            }
            Op::Instant { signals } => {
                self.instant(signals.iter().map(|signal| &**signal), event.t.unwrap_or(0))
            }
            _ => ControlFlow::Continue(()),
        }
    }

    fn verdict(&self) -> Verdict {
        match (&self.stopped, self.outlook) {
            (Some((verdict, _)), _) => *verdict,
            (None, Outlook { ends: true, .. }) => Verdict::Satisfied,
            (None, Outlook { longest_wait: Some(_), .. }) => Verdict::Pending,
            (None, _) => Verdict::Violated,
        }
    }

    fn finish(&mut self) -> Verdict {
        if self.verdict() == Verdict::Pending {
            let explanation = self.report("the run ended before the effect did", None);
            let _ = self.stop(Verdict::Violated, explanation);
        }
        self.verdict()
    }

    fn explain(&self) -> String {
        match (&self.stopped, self.verdict()) {
            (Some((_, explanation)), _) => explanation.clone(),
            (None, Verdict::Satisfied) => "the instants so far are in the effect".to_owned(),
            (None, Verdict::Pending) => format!("still expected: {}", self.expected()),
            (None, _) => {
                let title = "no trace at all is in this effect";
                self.effect.source.report("violation", title, &[(self.effect.syntax.span, "")], &[])
            }
        }
    }

    fn vacuity(&self) -> Option<String> {
        (self.instants == 0).then(|| "no event is an instant".to_owned())
    }

    fn needs(&self) -> protoll_core::Needs {
        protoll_core::Needs::default()
    }

    fn objection(&mut self, event: &Event<'_>) -> Option<String> {
        let (Op::Instant { signals }, None) = (&event.op, &self.stopped) else { return None };
        let emitted = self.signals.clone();
        signals.iter().for_each(|signal| self.emit(signal));
        let nanos = self.duration(event.t.unwrap_or(0));
        let refused = self.try_instant(nanos).is_ok_and(|outlook| !outlook.fits());
        let objection = refused.then(|| self.refusal(nanos));
        self.signals = emitted;
        objection
    }

    /// An instant that fits at no time is left out, and the next one starts where it ended.
    fn overlook(&mut self, event: &Event<'_>) {
        if !matches!(event.op, Op::Instant { .. }) || self.stopped.is_some() {
            return;
        }
        self.is_excused = true;
        if self.step(event) == ControlFlow::Break(Verdict::Violated) {
            self.stopped = None;
            self.begin_instant(event.t.unwrap_or(0));
        }
    }

    fn overlook_deadline(&mut self) -> bool {
        self.is_excused |= self.stopped.take_if(|stop| stop.0 == Verdict::Violated).is_some();
        self.is_excused
    }

    /// Never later than the true deadline. It is earlier only where the effect offers a choice of
    /// deadlines, and then [`Checker::elapse`] goes on and moves it.
    fn deadline(&self) -> Option<u64> {
        let longest_wait =
            self.outlook.longest_wait.filter(|_| self.stopped.is_none() && !self.is_excused)?;
        self.began.checked_add(longest_wait)?.checked_add(1)
    }

    fn elapse(&mut self, now: u64) -> ControlFlow<Verdict> {
        if self.deadline().is_none_or(|deadline| now < deadline) {
            return self.status();
        }
        match self.look(now - self.began) {
            Ok(Outlook { longest_wait: None, .. }) => {
                let title = format!(
                    "instant {} missed a deadline: it began at {} ms, and had not ended at {} ms",
                    self.instants + 1,
                    Number::from_nanos(self.began),
                    Number::from_nanos(now),
                );
                let explanation = self.report(&title, Some("out of time"));
                self.stop(Verdict::Violated, explanation)
            }
            Ok(outlook) => {
                self.outlook = outlook;
                ControlFlow::Continue(())
            }
            Err(limit) => self.give_up(limit),
        }
    }
}
