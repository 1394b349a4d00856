//! Takes an action from a later state than the run is in. The crate's `resync` says when and why.

use super::Compiled;
use super::attempt::{Attempt, Climb, Full, Outcome, Reach};
use super::conversations::{Descent, How};
use super::edge::{Key, StateId};
use super::outlook::Refused;
use super::route::key_in;
use super::tables::Tables;
use crate::action::Kind;
use crate::terms::OTHER_LABEL;
use rustc_hash::FxHashSet;
use std::cell::Cell;

/// About the most states of one automaton that are tried.
const MAX_STATES: usize = 1024;

impl Tables {
    /// `from` and the states that it leads to, nearest first. None lies past an open conversation.
    pub(super) fn ahead(&self, from: StateId) -> Vec<StateId> {
        let (mut all, mut seen, mut next) = (vec![from], FxHashSet::from_iter([from]), 0);
        while let Some(&state) = all.get(next).filter(|_| all.len() < MAX_STATES) {
            next += 1;
            let mut add = |state| all.extend(seen.insert(state).then_some(state));
            for edge in self.edges(state) {
                if self.lanes.each_on(edge.key.lane()).is_none() {
                    self.outcomes(edge.target, &mut add);
                }
            }
            self.entries(state).iter().for_each(|entry| add(entry.inside));
            self.row(state).inside.inspect(|inside| add(inside.then));
        }
        all
    }
}

impl Compiled {
    /// The state after the edge with this `key` and `target`, and after any receive that it owes.
    pub(super) fn landing(&self, key: Key, target: StateId) -> StateId {
        let owes = !self.terms.causal && key == Key::new(key.lane(), Kind::Send, false);
        let receive = Key::new(key.lane(), Kind::Recv, false);
        self.tables.target(target, receive, OTHER_LABEL).filter(|_| owes).unwrap_or(target)
    }

    /// Moves to the nearest state that allows `action` and takes it, if there is one. It counts nothing.
    pub fn resync(&self, action: Refused<'_>, may_restart: bool, holds_home: bool) -> bool {
        let (route, kind, digest, value) = action;
        let (way, label) = (route.way(kind, digest), digest.label());
        let reach = if may_restart { Reach::Anywhere } else { Reach::Ahead };
        let (lane, referee) =
            (&way.lane, &mut Full { value, gate: &mut || true, fault: None, reach });
        let mut take = |key, label| {
            let mut attempt = Attempt { engine: self, lane, key, label, referee: &mut *referee };
            matches!(attempt.climb(|| ()), Climb::Settled(Outcome::Taken))
        };
        let Some(path) = &way.path else {
            let _home = (!holds_home).then(|| lane.region.lock.hold());
            return take(Key::new(lane.id, kind, false), label);
        };
        let Some(names) = route.names(path, |part| key_in(part, value)) else {
            return false;
        };
        let holds = |guard| self.holds(guard, value, &names);
        let (tables, fault, how) = (&*self.tables, &Cell::new(None), How::Resyncs(self));
        let descent = Descent { tables, path, names: &names, kind, label, holds, fault, how };
        descent.take(&mut self.open(path.eaches[0]), 0, |more| {
            take(Key::new(lane.id, Kind::Recv, more), OTHER_LABEL)
        })
    }
}
