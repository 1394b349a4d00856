//! Takes an action from a later state than the run is in. The crate's `resync` says when and why.

use super::attempt::{Attempt, Reach};
use super::descent::How;
use super::edge::{Key, StateId};
use super::route::Action;
use super::tables::Tables;
use super::{Compiled, Step};
use crate::action::Kind;
use crate::terms::OTHER_LABEL;
use rustc_hash::FxHashSet;

/// About the most states of one automaton that are tried.
const MAX_STATES: usize = 1024;

impl Tables {
    /// `from` and the states that it leads to, nearest first. None lies past an open conversation.
    pub(super) fn ahead(&self, from: StateId) -> Vec<StateId> {
        let (mut all, mut seen, mut next) = (vec![from], FxHashSet::from_iter([from]), 0);
        while let Some(&state) = all.get(next).filter(|_| all.len() < MAX_STATES) {
            next += 1;
            let successors = self.successors(state, |key| self.lanes.each_on(key.lane()).is_none());
            all.extend(successors.into_iter().filter(|&state| seen.insert(state)));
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
    pub fn resync(&self, action: &Action<'_>, may_restart: bool, holds_home: bool) -> bool {
        let (lane, value) = (&action.way.lane, action.value);
        let reach = if may_restart { Reach::Anywhere } else { Reach::Ahead };
        let take = |key, label| {
            let gate = &mut || true;
            let mut attempt = Attempt { engine: self, lane, key, label, value, gate, reach };
            matches!(attempt.climb(|| Step::Refused(None)), Step::Taken)
        };
        let Some(path) = &action.way.path else {
            let _home = (!holds_home).then(|| lane.region.lock.hold());
            return take(Key::new(lane.id, action.kind, false), action.digest.label());
        };
        let mut open = self.open(path.eaches[0]);
        self.descend(&mut open, action, How::Resyncs, |key| take(key, OTHER_LABEL)).unwrap_or(false)
    }
}
