//! The open conversations of an `each`: a map from each key to a state of the body's automaton.
//!
//! A conversation that is back at its start has no entry. An action goes down from the outermost
//! `each` to its own conversation, and then each level asks the one above whether it may happen.
//! Nothing is written until the protocol around the outermost has agreed.

use super::Compiled;
use super::edge::{DECISION, IDLE, Key, NOWHERE, StateId};
use super::numbered::Numbered;
use super::path::{Body, Path};
use super::tables::Tables;
use crate::action::{CONVERSATIONS, Fault, Kind};
use crate::terms::{GuardId, LabelId, OTHER_LABEL};
use rustc_hash::FxHashMap;
use serde_json::Value;
use smallvec::SmallVec;

/// How many emptied tables an `each` keeps for its next conversations.
const SPARES: usize = 64;

/// What every action writes comes first, in one cache line.
#[derive(Default)]
#[repr(C)]
pub(super) struct Open {
    /// How many conversations may not end.
    pub unfinished: usize,
    /// How many of the runs in `counts` are cancelled, while it is not known in which states.
    /// They are not among the `unfinished`.
    pub cancelled: usize,
    /// For an `each` with no name, how many runs are in each state.
    pub counts: SmallVec<[usize; 4]>,
    /// Most keys are small integers, which need no [`Value`].
    pub numbers: Numbered<Conversation>,
    others: FxHashMap<Value, Conversation>,
    spares: Vec<Nested>,
}

/// The `each`es inside one conversation. The box keeps an entry of the map at three words.
#[allow(clippy::box_collection)]
type Nested = Box<Vec<Open>>;

pub(super) struct Conversation {
    pub state: StateId,
    pub nested: Option<Nested>,
}

/// The key of a conversation.
#[derive(Clone)]
pub(super) enum Name {
    Number(i64),
    Other(Box<Value>),
}

impl Name {
    pub fn new(key: Value) -> Name {
        key.as_i64().map_or_else(|| Name::Other(Box::new(key)), Name::Number)
    }

    pub fn value(&self) -> Value {
        match self {
            Name::Number(number) => (*number).into(),
            Name::Other(value) => (**value).clone(),
        }
    }
}

impl Open {
    /// Whether one more conversation may open.
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.numbers.len() + self.others.len() < CONVERSATIONS.most
    }

    pub fn is_empty(&self) -> bool {
        self.numbers.len() + self.others.len() == 0 && self.counts.iter().all(|&runs| runs == 0)
    }

    pub fn get(&self, name: &Name) -> Option<&Conversation> {
        match name {
            Name::Number(number) => self.numbers.get(*number),
            Name::Other(value) => self.others.get(value),
        }
    }

    #[inline]
    fn remove(&mut self, name: &Name) -> Option<Conversation> {
        match name {
            Name::Number(number) => self.numbers.remove(*number),
            Name::Other(value) => self.others.remove(value),
        }
    }

    #[inline]
    fn insert(&mut self, name: &Name, conversation: Conversation) {
        match name {
            Name::Number(number) => self.numbers.insert(*number, conversation),
            Name::Other(value) => drop(self.others.insert((**value).clone(), conversation)),
        }
    }

    pub fn named(&self) -> impl Iterator<Item = (Value, &Conversation)> {
        let numbers = self.numbers.iter().map(|(number, open)| (number.into(), open));
        numbers.chain(self.others.iter().map(|(key, open)| (key.clone(), open)))
    }

    /// The states in which there are runs with no name.
    pub fn counted(&self, body: &Body) -> impl Iterator<Item = StateId> {
        body.states.clone().zip(&self.counts).filter(|(_, runs)| **runs > 0).map(|(state, _)| state)
    }
}

/// One action on its way through the conversations. `H` decides a guard, if it can.
pub(super) struct Descent<'a, H> {
    pub tables: &'a Tables,
    pub path: &'a Path,
    pub names: &'a [Name],
    pub kind: Kind,
    pub label: LabelId,
    pub holds: H,
    /// Where it leaves the reason why it has no answer.
    pub fault: &'a std::cell::Cell<Option<Fault>>,
    pub how: How<'a>,
}

/// What a descent does to its conversation.
#[derive(Clone, Copy)]
pub(super) enum How<'a> {
    Acts,
    /// Ends it, instead of acting in it.
    Forgets,
    /// Acts in it, perhaps from a later state.
    Resyncs(&'a Compiled),
}

impl<H: Fn(GuardId) -> Result<bool, Fault>> Descent<'_, H> {
    /// Takes the action in the `each` at `level` of the path, if `around` then does. That is told
    /// whether a conversation will be left that may not end.
    #[inline]
    pub fn take(&self, open: &mut Open, level: usize, around: impl FnOnce(bool) -> bool) -> bool {
        let body = &self.tables.bodies[self.path.eaches[level] as usize];
        let Some(name) = self.names.get(level) else {
            let taken = match matches!(self.how, How::Forgets) {
                true => open.unfinished > 0 && around(open.unfinished > 1),
                false => self.counted(open, body, around),
            };
            let cancels = usize::from(taken && matches!(self.how, How::Forgets));
            (open.unfinished, open.cancelled) =
                (open.unfinished - cancels, open.cancelled + cancels);
            if open.cancelled > 0 {
                self.remove_cancelled(open, body);
            }
            return taken;
        };
        if matches!(self.how, How::Forgets) && level + 1 == self.path.eaches.len() {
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
            None => advance(Key::new(self.path.lane, self.kind, false), self.label),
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
        let (start, key) = (body.states.start, Key::new(self.path.lane, self.kind, false));
        let Some(source) = self.path.sources[self.kind as usize] else { return false };
        open.counts.resize(body.states.len(), 0);
        let old = Some(source).filter(|&source| source != start);
        if old.is_some_and(|old| open.counts[(old - start) as usize] == 0) {
            return false;
        }
        let Some(new) = self.follow(source, key, self.label) else { return false };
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
        let How::Resyncs(engine) = self.how else { return self.follow_edge(state, key, label) };
        let mut ahead = self.tables.ahead(state).into_iter();
        Some(engine.landing(key, ahead.find_map(|state| self.follow_edge(state, key, label))?))
    }

    #[inline]
    fn follow_edge(&self, state: StateId, key: Key, label: LabelId) -> Option<StateId> {
        let mut target = self.tables.target(state, key, label)?;
        while target & DECISION != 0 {
            if target == NOWHERE {
                return None;
            }
            let decision = self.tables.decision(target);
            let holds =
                (self.holds)(decision.guard).map_err(|fault| self.fault.set(Some(fault))).ok()?;
            target = if holds { decision.yes } else { decision.no };
        }
        Some(target)
    }
}
