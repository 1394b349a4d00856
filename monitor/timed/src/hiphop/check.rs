//! The obligations of one module. Each is an inclusion, so each failure comes with a witness.

use super::automaton::{Automaton, END, START};
use super::code::{COPY_BITS, Code, Ending, SignalKind, Unit};
use super::print;
use super::react::{Completion, Reactor};
use super::report::FaultKind::{Causality, Ensures, Requires, Stuck};
use super::report::{Fault, FaultKind, ModuleReport};
use super::syntax::Module;
use super::usage::Modules;
use crate::Verdict;
use crate::effect::Witness;
use crate::effect::derivative::First;
use crate::effect::guard::{self, Guard, Signal};
use crate::effect::limit::{self, Limit, Limited};
use crate::effect::prover::Counterexample;
use crate::effect::strategy::{Answer, Inclusion};
use crate::effect::syntax::Parsed;
use crate::effect::term::Term;
use crate::source::{Source, Span};
use itertools::Itertools;
use std::collections::BTreeSet;

/// A module's checks stop once they have found this many faults.
const MOST_FAULTS: usize = 16;
/// Showing a fault's lines takes a pass over the file, so later faults give only their place.
const MOST_SHOWN: usize = 50;

const UNFINISHED: &str = ": a loop counts by every prefix, and this one stops in an unfinished round; \
    allow that, as in `({A} . {B})* . (emp + {A})`";
const CUT_SHORT: &str = ", if `abort count` cuts its body short; the verifier counts no ticks, \
    so it cannot tell whether that can happen so soon";

/// The kind of an obligation, the places to mark if it fails, and what the module then does wrong.
type Obligation<'a> = (FaultKind, &'a [(Span, &'a str)], &'a str);

struct Checks<'a> {
    source: &'a Source,
    modules: &'a Modules,
    module: &'a Module,
    unit: Unit,
    faults: Vec<Fault>,
    /// How many faults the modules before it had.
    earlier: usize,
    effect: Option<String>,
    /// The runs that end, once they are known, if others loop for ever.
    ends: Option<Term>,
}

/// Verifies one module, and tells its callers what its runs can come to.
pub(super) fn module(
    source: &Source,
    modules: &Modules,
    number: usize,
    unit: Unit,
    earlier: usize,
) -> Parsed<(ModuleReport, Ending)> {
    let (module, faults) = (&modules.all[number], Vec::new());
    let mut checks =
        Checks { source, modules, module, unit, faults, earlier, effect: None, ends: None };
    let ending = match checks.instantaneous_loop() {
        Ok(Some(span)) => {
            let message = "the body of this loop can take no time; expected a `yield` or an \
                           `await` on every path through it";
            return Err(source.error(span, message));
        }
        Ok(None) => checks.all(),
        Err(limit) => Err(limit),
    };
    let ending = ending.unwrap_or_else(|limit| {
        checks.gave_up(module.name.span, limit);
        Ending { may_end: true, may_loop: true }
    });
    let Checks { unit, faults, effect, .. } = checks;
    let verdict = match faults.iter().any(|fault| fault.kind != FaultKind::Limit) {
        true => Verdict::Violated,
        false if faults.is_empty() => Verdict::Satisfied,
        false => Verdict::Unknown,
    };
    let name = module.name.text.clone();
    Ok((ModuleReport { name, verdict, effect, notes: unit.notes, faults }, ending))
}

impl Checks<'_> {
    fn instantaneous_loop(&mut self) -> Limited<Option<Span>> {
        let Unit { store, code, sites, .. } = &mut self.unit;
        for (statement, span) in code.iter() {
            if let Code::Loop(body) = statement {
                let reactions = Reactor::new(store, code, sites).react(*body, &[])?;
                if reactions.iter().any(|reaction| reaction.control.completion == Completion::Done)
                {
                    return Ok(Some(*span));
                }
            }
        }
        Ok(None)
    }

    fn all(&mut self) -> Limited<Ending> {
        let automaton = Automaton::explore(&mut self.unit)?;
        let looping = automaton.looping(&mut self.unit.store)?;
        let ending = automaton.reaching(automaton.select(|state, _| state == END));
        let stops = automaton.select(|state, _| state == END || (state != START && looping[state]));
        match print::effect(&mut self.unit, &automaton, &stops) {
            Ok((effect, whole)) => {
                self.effect = Some(effect);
                let note = "the printed effect leaves out bounds that `#` cannot express; the checks use them";
                self.unit.notes.extend((!whole).then(|| note.to_owned()));
            }
            Err(limit) => {
                self.unit.notes.push(format!("the effect is not printed, as it is past {limit}"))
            }
        }
        self.calls(&automaton)?;
        self.consistency(&automaton)?;
        self.progress(&automaton, |state| ending[state] || looping[state])?;
        let runs = automaton.term(&mut self.unit.store, &stops, |_| false)?;
        if looping[START] {
            let end = automaton.select(|state, _| state == END);
            self.ends = Some(automaton.term(&mut self.unit.store, &end, |_| false)?);
        }
        for (index, clause) in self.module.ensures.iter().enumerate() {
            let message =
                &format!("has a run that its `ensures` clause {} does not allow", index + 1);
            self.prove(runs, self.unit.ensures[index], (Ensures, &[(clause.span, "")], message));
        }
        Ok(Ending { may_end: ending[START], may_loop: looping[START] })
    }

    fn calls(&mut self, automaton: &Automaton) -> Limited<()> {
        let nowhere = vec![false; automaton.states.len()];
        for index in 0..self.unit.sites.len() {
            let site = &self.unit.sites[index];
            let (callee, requires, doubtful) =
                (&self.modules.all[site.module], site.requires, site.doubtful);
            let marks = &[(site.span, "this call"), (callee.requires.span, "needs this")];
            let mut message =
                format!("runs `{}` where its `requires` does not hold", callee.name.text);
            if let Some(constraint) = doubtful {
                let probes =
                    automaton.term(&mut self.unit.store, &nowhere, |e| e.probed == Some(index))?;
                if !self.prove(probes, constraint, (Requires, marks, &message)) {
                    continue;
                }
            }
            if requires == Term::EMP {
                message +=
                    "; a history includes the current instant, so write `{}*` for any history";
            }
            let histories =
                automaton.term(&mut self.unit.store, &nowhere, |e| e.entered.contains(&index))?;
            self.prove(histories, requires, (Requires, marks, &message));
        }
        Ok(())
    }

    /// Some reaction must fit every input, or the module would hold of anything.
    fn consistency(&mut self, automaton: &Automaton) -> Limited<()> {
        let message = "has no consistent next instant: a signal is emitted only if it is absent";
        let paradoxes = automaton.select(|_, state| state.paradox);
        let marks = &[(self.module.name.span, "")];
        self.unreachable(automaton, &paradoxes, (Causality, marks, message))?;
        if self.faults.is_empty() && !automaton.real()[START] {
            let start = automaton.select(|state, _| state == START);
            let message = "has no run that is consistent with the `ensures` of its callees";
            self.unreachable(automaton, &start, (Causality, marks, message))?;
        }
        Ok(())
    }

    /// No `await` may be left with no way out, and every run must be able to end or to loop.
    fn progress(&mut self, automaton: &Automaton, goes_on: impl Fn(usize) -> bool) -> Limited<()> {
        let (real, faults) = (automaton.real(), self.faults.len());
        for at in 0..self.unit.code.len() {
            let (Code::Await(signal), span) = self.unit.code[at] else { continue };
            let (name, kind) = self.unit.signal(signal);
            if *kind == SignalKind::Input {
                continue;
            }
            let message = &format!("waits for ever for `{name}`, which nothing can emit any more");
            self.unit.store.solver.spend(automaton.states.len())?;
            let freed = automaton.reaching(automaton.select(|index, state| {
                let real_edges = state.edges.iter().filter(|e| e.target.is_some_and(|to| real[to]));
                index == END || real_edges.into_iter().any(|edge| !edge.waiting.contains(&at))
            }));
            let stuck = automaton.select(|state, _| real[state] && !freed[state]);
            self.unreachable(automaton, &stuck, (Stuck, &[(span, "")], message))?;
        }
        if self.faults.len() == faults {
            let stuck = automaton.select(|state, _| real[state] && !goes_on(state));
            let mut states = automaton.states.iter().zip(&stuck).filter(|(_, stuck)| **stuck);
            let pause = states.find_map(|(state, _)| state.pauses.first());
            let span = pause.map_or(self.module.name.span, |pause| self.unit.code[pause.at].1);
            let message = "waits for ever for a signal that nothing can emit any more";
            self.unreachable(automaton, &stuck, (Stuck, &[(span, "")], message))?;
        }
        Ok(())
    }

    fn unreachable(&mut self, all: &Automaton, states: &[bool], why: Obligation) -> Limited<()> {
        if states.contains(&true) {
            let arrivals = all.term(&mut self.unit.store, states, |_| false)?;
            self.prove(arrivals, Term::BOT, why);
        }
        Ok(())
    }

    /// Returns whether `left ⊑ right` was proved, and files a fault if it was not.
    fn prove(&mut self, left: Term, right: Term, (kind, marks, message): Obligation) -> bool {
        if self.faults.len() >= MOST_FAULTS {
            return false;
        }
        let (kind, found, cause) = match self.refute(left, right) {
            Ok(None) => return true,
            Ok(Some((found, true))) => (FaultKind::Limit, found, CUT_SHORT),
            Ok(Some((found, false))) => {
                let is_unfinished =
                    kind == Ensures && self.is_unfinished(&found, right) == Ok(true);
                (kind, found, if is_unfinished { UNFINISHED } else { "" })
            }
            Err(limit) => {
                self.gave_up(marks[0].0, limit);
                return false;
            }
        };
        let witness = Witness::new(&found, &|signal| self.unit.name(signal), &self.unit.parameters);
        self.file((kind, marks, &format!("{message}{cause}")), Some(witness));
        false
    }

    /// A counterexample to `left ⊑ right`, and whether every one has a timeout. Ticks are not
    /// counted, so such a run may have its timeout sooner than a real one can.
    fn refute(&mut self, left: Term, right: Term) -> Limited<Option<(Counterexample, bool)>> {
        let Unit { store, assumptions, signals, .. } = &mut self.unit;
        let decide = |store: &mut _, right| {
            Inclusion { assumptions, left, right, signals: None }.decide(store, limit::WORK)
        };
        let Answer::Refuted(found) = decide(store, right)? else { return Ok(None) };
        let mut timeout = Guard::NEVER;
        for index in signals.iter().positions(|(_, kind)| *kind == SignalKind::Timeout) {
            let present = store.guards.literal((index as Signal) << COPY_BITS, true);
            timeout = store.guards.or(timeout, present)?;
        }
        if timeout == Guard::NEVER {
            return Ok(Some((found, false)));
        }
        let (timeout, anything) = (store.instant(timeout), store.anything());
        let from_timeout = store.sequence(timeout, anything);
        let cut_short = store.sequence(anything, from_timeout);
        let excused = store.union(&[right, cut_short]);
        Ok(Some(match decide(store, excused)? {
            Answer::Proved(_) => (found, true),
            Answer::Refuted(uncut) => (uncut, false),
        }))
    }

    /// Whether `run` is only the start of one that loops for ever, and `clause` could take more of it.
    fn is_unfinished(&mut self, run: &Counterexample, clause: Term) -> Limited<bool> {
        let Some(ends) = self.ends else { return Ok(false) };
        let (ends, clause) = (self.after(ends, run)?, self.after(clause, run)?);
        let may_end = |term: &Term| self.unit.store.traits(*term).may_end;
        Ok(!clause.is_empty() && !ends.iter().chain(&clause).any(may_end))
    }

    /// What can be left of `term` after the signals of `run`, whatever its times.
    fn after(&mut self, term: Term, run: &Counterexample) -> Limited<BTreeSet<Term>> {
        let mut terms = BTreeSet::from([term]);
        let mut present = vec![0; (self.unit.signals.len().max(1) << COPY_BITS) / 64];
        for (signals, _) in &run.instants {
            signals.iter().for_each(|&signal| guard::insert(&mut present, signal));
            for term in std::mem::take(&mut terms) {
                let steps = self.unit.store.steps(term, First::Exactly(&present))?;
                terms
                    .extend(steps.iter().map(|step| step.target).filter(|&term| term != Term::BOT));
            }
            signals.iter().for_each(|&signal| present[signal as usize / 64] = 0);
        }
        Ok(terms)
    }

    fn gave_up(&mut self, span: Span, limit: Limit) {
        let message = &format!("was not decided within {limit}");
        self.file((FaultKind::Limit, &[(span, "")], message), None);
    }

    fn file(&mut self, (kind, marks, message): Obligation, witness: Option<Witness>) {
        let message = format!("module `{}` {message}", self.module.name.text);
        let mut notes = witness.iter().map(|witness| format!("witness: {witness}")).collect_vec();
        let level = if kind == FaultKind::Limit { "unknown" } else { "violation" };
        let shown = if self.earlier + self.faults.len() < MOST_SHOWN {
            self.source.fault(level, &message, marks, &notes)
        } else {
            notes.insert(0, format!("at {}", self.source.place(marks[0].0)));
            self.source.report(level, &message, &[], &notes)
        };
        let (line, column) = self.source.position(marks[0].0);
        self.faults.push(Fault { kind, line, column, message, witness, shown });
    }
}
