//! Looks at an event before it happens, and goes on after one that happened in spite of an objection.

use super::{LtlMonitor, channel_action, is_step};
use crate::limit::Limited;
use crate::ltl::facts::FactId;
use crate::trace::Event;
use smallvec::SmallVec;

impl LtlMonitor {
    /// The explanation of the violation that `event` would be. It changes nothing that can be seen:
    /// copies that it wakes stay awake, which is harmless.
    pub(super) fn rehearse(&mut self, event: &Event<'_>) -> Limited<Option<String>> {
        let (mut log, mut pulse) = (SmallVec::<[(FactId, u32); 4]>::new(), None);
        if let Some((kind, ends, label)) = channel_action(event) {
            let label = label.map(|label| self.facts.names.get(label));
            let fact = *pulse.insert(self.pulse(kind, ends, event.channel, label.as_ref())?.1);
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

    /// A channel's action moves no copy. Any other event changes what holds from then on, so it is
    /// a step for the copies that can take it, and the rest are excused.
    pub(super) fn pass_over(&mut self, event: &Event<'_>) -> Limited<()> {
        if let Some((kind, [from, to], label)) = channel_action(event) {
            let label = label.map(|label| self.facts.names.get(label));
            let link = self.facts.link(from, to);
            self.carry(kind, link, event.channel, label)?;
        } else if is_step(&event.op) {
            self.apply_lasting(&event.op, &mut |_, _| {})?;
            self.awake.iter().for_each(|&id| self.copies[id].is_excused = true);
            self.advance_all(None)?;
        }
        Ok(())
    }
}
