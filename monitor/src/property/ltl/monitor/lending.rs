//! Lends the copies of local formulas to their roles.

use super::LtlMonitor;
use crate::property::backlog::Backlogs;
use crate::property::ltl::local::{Part, Share};
use crate::property::name::Name;

impl LtlMonitor {
    pub(in crate::property) fn is_divisible(&mut self) -> bool {
        self.decided.is_none()
            && self.templates.iter_mut().all(|(_, template)| template.local().is_some())
    }

    pub(in crate::property) fn lend(&mut self, role: &Name) -> Share {
        let parts = self.templates.iter_mut().filter_map(|(_, template)| {
            let copy = match template.copies_with(role) {
                // An empty list means that the copy is satisfied, or that `where` rules it out.
                Some(copies) => Some(*copies.first()?),
                None => None,
            };
            Some(Part::new(template.local()?, copy.map(|id| (id, self.copies[id].state))))
        });
        Share(parts.collect())
    }

    pub(in crate::property) fn take_back(&mut self, share: Share, events: u64) {
        self.events += events;
        for Part { copy, state, .. } in share.0 {
            copy.inspect(|&id| self.copies[id].state = state);
        }
    }

    pub(in crate::property) fn set_in_flight(
        &mut self,
        [from, to]: [&str; 2],
        label: Option<&str>,
    ) {
        let link = self.facts.link(from, to);
        self.facts.links[link].labels =
            Backlogs::of(label.map(|label| self.facts.names.get(label)));
    }
}
