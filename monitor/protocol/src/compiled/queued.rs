//! Whether a strict protocol refused an action only because messages are still in flight.
//!
//! The answer only chooses a report's advice. It is found on copies of states, and where that
//! would take long it is no.

use super::conversations::Open;
use super::edge::{Key, StateId};
use super::outlook::Standing;
use super::route::Action;
use super::{Compiled, Step};
use crate::action::Kind;
use crate::terms::{EachId, OTHER_LABEL};

/// The most conversations of one `each` that are looked at.
const MAX_CONVERSATIONS: usize = 64;

impl Compiled {
    /// Whether the action would be allowed once the messages in flight are received. The caller
    /// holds no lock, unless the protocol has no `each`.
    pub fn awaits_receives(&self, standing: &Standing, action: &Action<'_>) -> bool {
        let &Action { way, kind, digest, value, .. } = action;
        let is_owed = |key: &Key| {
            let each = self.tables.lanes.each_on(key.lane());
            each.is_none_or(|each| self.is_finished_by_receives(each, &self.open(each)))
        };
        let receives = standing.openings.iter().flat_map(|&state| self.receives(state));
        let owed: Vec<_> = receives.filter(is_owed).collect();
        let (key, label) = match &way.path {
            None if owed.is_empty() => return false,
            None => (Key::new(way.lane.id, kind, false), digest.label()),
            Some(_) if self.conversation_allows(action) != Some(true) => return false,
            Some(_) => (Key::new(way.lane.id, Kind::Recv, true), OTHER_LABEL),
        };
        let copy =
            Compiled::new(self.terms.clone(), self.tables.clone(), self.predicates.clone(), false);
        standing.regions.iter().for_each(|&(region, state)| copy.region(region).set(state));
        for key in owed {
            copy.try_key(&copy.lane(key.lane()), key, OTHER_LABEL);
        }
        let step = copy.step_key(&copy.lane(way.lane.id), (key, label), value, &mut || true);
        matches!(step, Step::Taken)
    }

    /// The receives that `state` owes. One on the lane of an `each` finishes all its conversations.
    fn receives(&self, state: StateId) -> impl Iterator<Item = Key> {
        self.tables.edges(state).iter().map(|edge| edge.key).filter(|key| key.is_last_receive())
    }

    /// The state of a conversation once its messages are received.
    fn drained(&self, mut state: StateId, nested: Option<&Vec<Open>>) -> StateId {
        let each_on = |key: Key| self.tables.lanes.each_on(key.lane());
        for key in self.receives(state) {
            let is_owed = each_on(key).is_none_or(|each| {
                let open = nested.map(|all| &all[self.tables.bodies[each as usize].place]);
                open.is_some_and(|open| self.is_finished_by_receives(each, open))
            });
            // A strict receive has no guard, so its target is a state.
            state =
                self.tables.target(state, key, OTHER_LABEL).filter(|_| is_owed).unwrap_or(state);
        }
        state
    }

    /// Whether some conversations may not end, and all may once their messages are received.
    fn is_finished_by_receives(&self, each: EachId, open: &Open) -> bool {
        let named = open.named().map(|(_, it)| (it.state, it.nested.as_deref()));
        let counted = open.counted(&self.tables.bodies[each as usize]).map(|state| (state, None));
        let mut all = named.chain(counted);
        let may_end = |(state, nested)| self.tables.row(self.drained(state, nested)).may_end;
        open.unfinished > 0
            && all.by_ref().take(MAX_CONVERSATIONS).all(may_end)
            && all.next().is_none()
    }

    /// Whether the action's own conversation, and those around it, would allow it by then.
    fn conversation_allows(&self, action: &Action<'_>) -> Option<bool> {
        let (path, names) = action.conversation()?;
        let body =
            |level: usize| path.eaches.get(level).map(|&it| &self.tables.bodies[it as usize]);
        let outermost = self.open(path.eaches[0]);
        let (mut open, mut states) = (Some(&*outermost), Vec::new());
        for level in 0..path.eaches.len() {
            let own = body(level)?;
            let found = open.zip(names.get(level)).and_then(|(open, name)| open.get(name));
            let nested = found.and_then(|found| found.nested.as_deref());
            states = vec![self.drained(found.map_or(own.states.start, |it| it.state), nested)];
            states.extend(
                open.iter().flat_map(|it| it.counted(own)).map(|it| self.drained(it, None)),
            );
            if let Some(inner) = body(level + 1) {
                let acts = Key::new(inner.lane, Kind::Recv, true);
                self.tables.target(states[0], acts, OTHER_LABEL)?;
                open = nested.map(|all| &all[inner.place]);
            }
        }
        let (key, label) = (Key::new(path.lane, action.kind, false), action.digest.label());
        let decide = |target| self.tables.decide(target, |guard| self.passes(guard, action));
        let mut targets = states.into_iter().filter_map(|it| self.tables.target(it, key, label));
        Some(targets.any(|target| matches!(decide(target), Ok(Some(_)))))
    }
}
