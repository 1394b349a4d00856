//! Lends the copies of local formulas to their roles.

use super::LtlMonitor;
use crate::backlog::Backlogs;
use crate::lending::{OwnAction, Returns};
use crate::ltl::local::Part;
use crate::ltl::usage::Family;
use crate::name::Name;
use crate::trace::Event;
use protoll_core::Share;
use smallvec::SmallVec;

/// One role's copies that are undecided or still to start.
pub(super) struct Copies {
    parts: SmallVec<[Part; 1]>,
    events: u64,
}

struct LtlShare {
    copies: Copies,
    returns: Returns<Copies>,
}

impl Share for LtlShare {
    /// Locking is left to the whole, since a formula that is added later sees which locks are held.
    fn prepare(&mut self, event: &Event<'_>) -> bool {
        let Some(action) = OwnAction::of(event) else { return false };
        self.copies.parts.iter_mut().all(|part| part.prepare(&action))
    }

    fn commit(&mut self, _event: &Event<'_>) {
        self.copies.parts.iter_mut().for_each(|part| part.state = part.next);
        self.copies.events += 1;
    }

    fn give_back(self: Box<Self>) {
        self.returns.leave(self.copies);
    }
}

impl LtlMonitor {
    pub(super) fn share(&mut self, role: &Name) -> Box<dyn Share> {
        if !std::mem::replace(&mut self.has_lent, true) {
            self.facts.links.values_mut().for_each(|link| link.labels = Backlogs::default());
        }
        let parts = self.templates.iter().filter_map(|(_, template)| {
            let role = std::slice::from_ref(role);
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
        let copies = Copies { parts: parts.collect(), events: 0 };
        Box::new(LtlShare { copies, returns: self.returns.address() })
    }

    pub(super) fn take_back(&mut self) {
        while let Some(Copies { parts, events }) = self.returns.take() {
            self.events += events;
            if events > 0 {
                self.usage.see(Family::Channels);
            }
            for Part { copy, state, .. } in parts {
                if let Some(id) = copy {
                    self.copies[id].state = state;
                }
            }
        }
    }
}
