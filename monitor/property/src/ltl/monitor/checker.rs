//! The verdicts, looking at an event before it happens, and lending copies to their roles.

use super::{Falsified, LtlMonitor, is_step};
use crate::backlog::Backlogs;
use crate::limit::{Decided, Limited};
use crate::ltl::explain;
use crate::ltl::facts::FactId;
use crate::ltl::local::{LtlShare, Part};
use crate::ltl::template::{Instance, Template};
use crate::ltl::usage::Family;
use crate::trace::Event;
use crate::{Checker, Needs, Verdict};
use protoll_core::Share;
use smallvec::SmallVec;
use std::ops::ControlFlow;

impl Checker for LtlMonitor {
    fn step(&mut self, event: &Event<'_>) -> ControlFlow<Verdict> {
        if Decided::is_open(&mut self.decided) {
            self.events += 1;
            match self.take(event) {
                Ok(None) => {}
                Ok(Some(found)) => {
                    let why = self.violation(found, self.events, event);
                    self.decided = Some(Decided::new(Verdict::Violated, why));
                }
                Err(limit) => self.decided = Some(Decided::past(limit, self.events)),
            }
        }
        Decided::flow(&self.decided)
    }

    fn verdict(&self) -> Verdict {
        let may_still_fail = |it: &Template| it.started == 0 || it.has_forgotten || it.is_lazy;
        match &self.decided {
            Some(decided) => decided.verdict,
            None if self.satisfied == 0 || self.open > 0 => Verdict::Pending,
            None if self.templates.iter().any(|(_, it)| may_still_fail(it)) => Verdict::Pending,
            None => Verdict::Satisfied,
        }
    }

    fn finish(&mut self) -> Verdict {
        if self.decided.is_none() {
            self.decided = Some(match explain::end(&self.templates, &self.copies) {
                Ok((verdict, why)) => Decided::new(verdict, self.usage.noted_in(why)),
                Err(limit) => Decided::past(limit, self.events),
            });
        }
        self.verdict()
    }

    fn explain(&self) -> String {
        self.usage.noted_in(match &self.decided {
            Some(decided) => return decided.why.clone(),
            None if self.verdict() == Verdict::Satisfied => "every formula is satisfied".to_owned(),
            None => explain::pending(&self.templates, &self.copies),
        })
    }

    fn vacuity(&self) -> Option<String> {
        self.usage.vacuity()
    }

    fn objection(&mut self, event: &Event<'_>) -> Option<String> {
        if !Decided::is_open(&mut self.decided) || !is_step(&event.op) {
            return None;
        }
        self.rehearse(event).unwrap_or_else(|limit| {
            self.decided = Some(Decided::past(limit, self.events + 1));
            None
        })
    }

    fn overlook(&mut self, event: &Event<'_>) {
        if Decided::is_open(&mut self.decided) {
            self.events += 1;
            let past = self.skip(event).err();
            self.decided = past.map(|limit| Decided::past(limit, self.events));
        }
    }

    fn needs(&self) -> Needs {
        Needs { formulas: true, ..Needs::default() }
    }

    fn is_divisible(&self) -> bool {
        self.decided.is_none()
            && self.templates.iter().all(|(_, template)| template.local.is_some())
    }

    fn lend(&mut self, role: &str) -> Option<Box<dyn Share>> {
        if !self.is_divisible() {
            return None;
        } else if !std::mem::replace(&mut self.has_lent, true) {
            self.facts.links.values_mut().for_each(|link| link.labels = Backlogs::default());
        }
        let role = &[self.facts.names.get(role)];
        let parts = self.templates.iter().filter_map(|(_, template)| {
            let copy = match template.find(role) {
                Some(copy) => Some(copy?),
                None if template.allows(role) => None,
                None => return None,
            };
            let atoms = template.rule.atoms.iter().map(|atom| self.usage.is_never_true(atom));
            let never_true = atoms.rfold(0, |bits, never| bits << 1 | u8::from(never));
            let copy = copy.map(|id| (id, self.copies[id].state));
            Some(Part::new(template.local.as_ref()?, copy, never_true))
        });
        let returns = self.returns.address();
        Some(Box::new(LtlShare { parts: parts.collect(), events: 0, returns }))
    }

    fn reunite(&mut self) {
        while let Some(LtlShare { parts, events, .. }) = self.returns.take() {
            self.events += events;
            if events > 0 {
                self.usage.see(Family::Channels);
            }
            for (id, state) in parts.iter().filter_map(|part| Some((part.copy?, part.state))) {
                self.copies[id].state = state;
            }
        }
    }
}

impl LtlMonitor {
    /// The explanation of the violation that `event` would be. It changes nothing that can be seen:
    /// copies that it wakes stay awake, which is harmless.
    fn rehearse(&mut self, event: &Event<'_>) -> Limited<Option<String>> {
        let (mut log, mut pulse) = (SmallVec::<[(FactId, u32); 4]>::new(), None);
        if let Some(mut action) = self.action(event) {
            let labels = &self.facts.links[action.link].labels;
            action.label = action.label.or_else(|_| labels.front(&action.channel).cloned());
            let fact = *pulse.insert(self.pulse(action)?);
            self.count(fact, 1)?;
        } else {
            self.apply_lasting(&event.op, &mut |fact, held| log.push((fact, held)))?;
        }
        let why = self.evaluate()?.map(|found| self.violation(found, self.events + 1, event));
        pulse.map_or(Ok(()), |fact| self.count(fact, -1))?;
        log.iter().rev().try_for_each(|&(fact, held)| self.hold(fact, held))?;
        self.unstart();
        self.facts.crowded.then(|| self.facts.sweep()).transpose()?;
        Ok(why)
    }

    /// Goes on after an event that happened in spite of an objection. A channel's action moves no
    /// copy. Any other event changes what holds from then on, so it is a step for the copies that
    /// can take it, and the rest are excused.
    fn skip(&mut self, event: &Event<'_>) -> Limited<()> {
        if let Some(mut action) = self.action(event) {
            self.carry(&mut action)?;
        } else if is_step(&event.op) {
            self.apply_lasting(&event.op, &mut |_, _| {})?;
            self.awake.iter().for_each(|&id| self.copies[id].is_excused = true);
            self.advance_all(None)?;
        }
        Ok(())
    }

    #[cold]
    fn violation(&self, (id, values): Falsified, number: u64, event: &Event<'_>) -> String {
        let copy = Instance { values: values.into(), ..self.copies[id].clone() };
        let report = explain::violation(&self.templates[copy.template], &copy, number, event);
        self.usage.noted_in(report)
    }
}
