//! Takes an action of a [route](super::route), which may belong to a conversation.
//!
//! Such an action goes down from the outermost `each` to its own conversation, and then each level
//! asks the one above whether it may happen. Nothing is written until the protocol around the
//! outermost has agreed.

use super::conversations::{Conversation, Name, Open};
use super::edge::{IDLE, Key, StateId};
use super::path::{Body, Path};
use super::route::{Action, Way};
use super::tables::Tables;
use super::{Compiled, Step};
use crate::action::{CONVERSATIONS, Fault, Kind};
use crate::terms::{LabelId, OTHER_LABEL};
use std::cell::Cell;

/// How many emptied tables an `each` keeps for its next conversations.
const SPARES: usize = 64;

/// What a descent does to its conversation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum How {
    Acts,
    /// Ends it, instead of acting in it.
    Forgets,
    /// Acts in it, perhaps from a later state.
    Resyncs,
}

impl Compiled {
    /// Takes an action if the digest shows that it is plainly allowed. A `false` is no verdict.
    #[inline]
    pub fn try_take(&self, action: &Action<'_>) -> bool {
        let &Action { way: way @ Way { lane, path, .. }, kind, digest, .. } = action;
        if way.needs_value(digest) {
            return false;
        }
        let Some(path) = path else {
            return lane.line.locked(|| self.try_step(lane, kind, digest.label()));
        };
        let mut open = self.open(path.eaches[0]);
        let around = |key| self.try_key(lane, key, OTHER_LABEL);
        let taken = self.descend(&mut open, action, How::Acts, around).unwrap_or(false);
        if taken {
            lane.note(kind);
            lane.region.count();
        }
        taken
    }

    /// Takes an action if the protocol allows it and then `gate` does. `counts` says whether an
    /// outcome adds to those judged.
    pub fn take(
        &self,
        action: &Action<'_>,
        counts: fn(&Step<'_>) -> bool,
        gate: &mut dyn FnMut() -> bool,
    ) -> Step<'_> {
        let &Action { way: Way { lane, path, .. }, kind, digest, value, .. } = action;
        let counted = |step| {
            if counts(&step) {
                lane.line.count();
            }
            step
        };
        let Some(path) = path else {
            let _held = lane.line.lock.hold();
            return counted(self.step(lane, kind, digest.label(), value, gate));
        };
        let (mut open, mut step) = (self.open(path.eaches[0]), Step::Refused(None));
        let around = |key| {
            step = self.step_key(lane, (key, OTHER_LABEL), None, gate);
            matches!(step, Step::Taken)
        };
        match self.descend(&mut open, action, How::Acts, around) {
            Ok(true) => lane.note(kind),
            Ok(false) => {}
            Err(fault) => step = Step::Fault(fault),
        }
        counted(step)
    }

    /// Forgets the conversation of an action. See [`End::forget`](crate::machine::End::forget).
    pub fn forget(&self, action: &Action<'_>, over_roles: bool) -> Step<'_> {
        let mut step = Step::Refused(None);
        let Way { lane, path: Some(path), .. } = action.way else { return step };
        let around = |key| {
            step = self.step_key(lane, (key, OTHER_LABEL), None, &mut || true);
            matches!(step, Step::Taken)
        };
        let innermost = &self.terms.eaches[path.eaches[path.eaches.len() - 1] as usize];
        if over_roles || !innermost.is_over_roles() {
            _ = self.descend(&mut self.open(path.eaches[0]), action, How::Forgets, around);
        }
        step
    }

    /// Takes `action` in its conversation, if `around` then takes the edge of the outermost `each`
    /// that has this key. `open` has the conversations of that `each`.
    #[inline]
    pub(super) fn descend(
        &self,
        open: &mut Open,
        action: &Action<'_>,
        how: How,
        around: impl FnOnce(Key) -> bool,
    ) -> Result<bool, Fault> {
        let Some((path, names)) = action.conversation() else { return Ok(false) };
        let (tables, fault) = (&*self.tables, Cell::new(None));
        let descent = Descent { engine: self, tables, action, path, names, how, fault };
        let key = |more| Key::new(action.way.lane.id, Kind::Recv, more);
        let taken = descent.take(open, 0, |more| around(key(more)));
        descent.fault.into_inner().map_or(Ok(taken), Err)
    }
}

/// One action on its way through the conversations.
struct Descent<'a> {
    engine: &'a Compiled,
    tables: &'a Tables,
    action: &'a Action<'a>,
    path: &'a Path,
    names: &'a [Name],
    how: How,
    /// Where it leaves the reason why it has no answer.
    fault: Cell<Option<Fault>>,
}

impl Descent<'_> {
    /// Takes the action in the `each` at `level` of the path, if `around` then does. That is told
    /// whether a conversation will be left that may not end.
    #[inline]
    fn take(&self, open: &mut Open, level: usize, around: impl FnOnce(bool) -> bool) -> bool {
        let body = &self.tables.bodies[self.path.eaches[level] as usize];
        let Some(name) = self.names.get(level) else {
            let taken = match self.how == How::Forgets {
                true => open.unfinished > 0 && around(open.unfinished > 1),
                false => self.counted(open, body, around),
            };
            let cancels = usize::from(taken && self.how == How::Forgets);
            (open.unfinished, open.cancelled) =
                (open.unfinished - cancels, open.cancelled + cancels);
            if open.cancelled > 0 {
                self.remove_cancelled(open, body);
            }
            return taken;
        };
        if self.how == How::Forgets && level + 1 == self.path.eaches.len() {
            let Some(old) = open.get(name).map(|it| it.state) else { return false };
            let taken = self.settle(&mut open.unfinished, (Some(old), body.states.start), around);
            return taken && open.remove(name).is_some();
        }
        // It is out of the map while it moves, and goes back unless it is then at its start.
        let (old, mut nested) = match open.remove(name) {
            Some(Conversation { state, nested }) => (state, nested),
            None => (body.states.start, None),
        };
        let has_room = open.has_room();
        let (mut state, unfinished) = (old, &mut open.unfinished);
        let advance = |key, label| {
            let Some(new) = self.follow(old, key, label) else { return false };
            if !has_room && !self.tables.row(new).fresh {
                self.fault.set(Some(CONVERSATIONS.into()));
                return false;
            }
            let taken = self.settle(unfinished, (Some(old), new), around);
            state = if taken { new } else { old };
            taken
        };
        let taken = match self.path.eaches.get(level + 1) {
            None => advance(
                Key::new(self.path.lane, self.action.kind, false),
                self.action.digest.label(),
            ),
            Some(&inner) => {
                let inner = &self.tables.bodies[inner as usize];
                let new = || Box::new((0..body.nested).map(|_| Open::default()).collect());
                let all = nested.get_or_insert_with(|| open.spares.pop().unwrap_or_else(new));
                let mut advance = Some(advance);
                self.take_nested(&mut all[inner.place], level + 1, &mut |more| {
                    let key = Key::new(inner.lane, Kind::Recv, more);
                    advance.take().is_some_and(|advance| advance(key, OTHER_LABEL))
                })
            }
        };
        if !self.tables.row(state).fresh {
            open.insert(name, Conversation { state, nested });
        } else if let Some(nested) = nested.filter(|_| open.spares.len() < SPARES) {
            // No conversation lingers in a nested `each`, so these are empty.
            open.spares.push(nested);
        }
        taken
    }

    /// Not generic, which ends the recursion of types.
    #[inline(never)]
    fn take_nested(
        &self,
        open: &mut Open,
        level: usize,
        around: &mut dyn FnMut(bool) -> bool,
    ) -> bool {
        self.take(open, level, around)
    }

    fn counted(&self, open: &mut Open, body: &Body, around: impl FnOnce(bool) -> bool) -> bool {
        let (start, key) = (body.states.start, Key::new(self.path.lane, self.action.kind, false));
        let Some(source) = self.path.sources[self.action.kind as usize] else { return false };
        open.counts.resize(body.states.len(), 0);
        let old = Some(source).filter(|&source| source != start);
        if old.is_some_and(|old| open.counts[(old - start) as usize] == 0) {
            return false;
        }
        let Some(new) = self.follow(source, key, self.action.digest.label()) else { return false };
        if !self.settle(&mut open.unfinished, (old, new), around) {
            return false;
        }
        if let Some(old) = old {
            open.counts[(old - start) as usize] -= 1;
        }
        if new != IDLE && !self.tables.row(new).fresh {
            open.counts[(new - start) as usize] += 1;
        }
        true
    }

    /// Removes the cancelled runs, once their states are known.
    fn remove_cancelled(&self, open: &mut Open, body: &Body) {
        let owing = open.counted(body).filter(|&state| !self.tables.row(state).may_end);
        let owing: Vec<_> = owing.map(|state| (state - body.states.start) as usize).collect();
        if open.unfinished == 0 || owing.len() == 1 {
            owing.into_iter().for_each(|place| open.counts[place] = open.unfinished);
            open.cancelled = 0;
        }
    }

    /// Asks `around` about a conversation that goes from `old` to `new`, and counts it if that agrees.
    #[inline]
    fn settle(
        &self,
        unfinished: &mut usize,
        (old, new): (Option<StateId>, StateId),
        around: impl FnOnce(bool) -> bool,
    ) -> bool {
        let owes = |state| !self.tables.row(state).may_end as usize;
        let left = *unfinished + owes(new) - old.map_or(0, owes);
        let taken = around(left > 0);
        if taken {
            *unfinished = left;
        }
        taken
    }

    #[inline]
    fn follow(&self, state: StateId, key: Key, label: LabelId) -> Option<StateId> {
        if self.how != How::Resyncs {
            return self.follow_edge(state, key, label);
        }
        let mut ahead = self.tables.ahead(state).into_iter();
        Some(self.engine.landing(key, ahead.find_map(|state| self.follow_edge(state, key, label))?))
    }

    #[inline]
    fn follow_edge(&self, state: StateId, key: Key, label: LabelId) -> Option<StateId> {
        let target = self.tables.target(state, key, label)?;
        let decided = self.tables.decide(target, |guard| self.engine.passes(guard, self.action));
        decided.map_err(|fault| self.fault.set(Some(fault))).ok()?
    }
}
