//! The open conversations of an `each`: a map from each key to a state of the body's automaton.
//!
//! A conversation that is back at its start has no entry.

use super::edge::StateId;
use super::numbered::Numbered;
use super::path::Body;
use crate::action::CONVERSATIONS;
use rustc_hash::FxHashMap;
use serde_json::Value;
use smallvec::SmallVec;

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
    pub spares: Vec<Nested>,
}

/// The `each`es inside one conversation. The box keeps an entry of the map at three words.
#[allow(clippy::box_collection)]
pub(super) type Nested = Box<Vec<Open>>;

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
    pub fn remove(&mut self, name: &Name) -> Option<Conversation> {
        match name {
            Name::Number(number) => self.numbers.remove(*number),
            Name::Other(value) => self.others.remove(value),
        }
    }

    #[inline]
    pub fn insert(&mut self, name: &Name, conversation: Conversation) {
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
