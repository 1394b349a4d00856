//! Steps a monitor through the [`flat`] table for as long as it can, and then hands it back.

use super::rewrite::{Branch, State};
use super::script::flat::{
    self, ITEM, ITEMS, NOT_FLAT, OWN, PEER, Rule, SLOT, SLOTS, Shape, Start, Word,
};
use super::script::{Act, ActKind, Script};
use super::term::Body;
use super::watch::{HISTORY, UNNUMBERED, Watch};
use crate::clauses::Clause;
use crate::lending::OwnAction;
use serde_json::Value;
use std::sync::Arc;

type Position = (Start, [Word; SLOTS]);

/// What a monitor needs of a step to explain it.
#[derive(Default)]
struct Footprint {
    before: Position,
    kind: ActKind,
    shape: Shape,
    is_array: bool,
    peer: Word,
    items: [Word; ITEMS],
}

/// Invariant: while `at` is flat, the monitor's own state and history are `steps` behind.
pub(super) struct Walker {
    rules: Arc<[Rule]>,
    own: Word,
    at: Position,
    next: Position,
    steps: usize,
    /// A ring, whose spare place is at `steps % len`.
    trail: Box<[Footprint; HISTORY + 1]>,
}

impl Walker {
    pub fn new(script: &Script, watch: &Watch) -> Option<Walker> {
        let nowhere = (NOT_FLAT, Default::default());
        let mut walker = Walker {
            rules: script.table().rules.clone(),
            own: Word::of(&watch.own)?,
            at: nowhere,
            next: nowhere,
            steps: 0,
            trail: Box::default(),
        };
        walker.take_over(script, watch);
        Some(walker)
    }

    #[inline(always)]
    pub fn is_walking(&self) -> bool {
        self.at.0 != NOT_FLAT
    }

    /// Starts walking if the state of `watch` is flat.
    pub fn take_over(&mut self, script: &Script, watch: &Watch) {
        let [clause] = &watch.state[..] else { return };
        let [Branch { node, bindings }] = &clause[..] else { return };
        let mut slots = [Word::default(); SLOTS];
        for (index, term) in bindings.iter().enumerate() {
            let (Some(slot), Some(word)) = (slots.get_mut(index), Word::of(term)) else { return };
            *slot = word;
        }
        self.at = (script.table().starts[*node as usize], slots);
    }

    /// Works out the step, if it leads from a flat state to another.
    #[inline(always)]
    pub fn prepare(&mut self, kind: ActKind, action: &OwnAction<'_>) -> Option<()> {
        let rules = self.rules.get(self.at.0 as usize..)?;
        let ((shape, items), peer) = (message(action)?, Word::text(action.peer)?);
        let mut words = flat::Words::default();
        (words[OWN], words[PEER]) = (self.own, peer);
        words[ITEM..][..ITEMS].copy_from_slice(&items);
        words[SLOT..][..SLOTS].copy_from_slice(&self.at.1);
        self.next = flat::step(rules, kind, shape, &mut words)?;
        let is_array = action.value.is_some_and(Value::is_array);
        self.trail[self.steps % (HISTORY + 1)] =
            Footprint { before: self.at, kind, shape, is_array, peer, items };
        Some(())
    }

    #[inline(always)]
    pub fn commit(&mut self) {
        self.at = self.next;
        self.steps += 1;
    }

    /// Stops walking, and brings `watch` up to date.
    pub fn hand_back(&mut self, script: &Script, watch: &mut Watch) {
        let steps = std::mem::take(&mut self.steps);
        let forgotten = steps.saturating_sub(HISTORY);
        watch.steps += forgotten;
        for step in forgotten..steps {
            let footprint = &self.trail[step % (HISTORY + 1)];
            self.restore(script, footprint.before, &mut watch.state);
            watch.note(footprint.act());
            watch.commit();
        }
        if steps > 0 {
            self.restore(script, self.at, &mut watch.state);
        }
        self.at.0 = NOT_FLAT;
    }

    fn restore(&self, script: &Script, (start, slots): Position, state: &mut State) {
        let node = self.rules[start as usize].node;
        let used = script.live[node as usize].checked_ilog2().map_or(0, |top| top as usize + 1);
        let bindings = slots[..used].iter().map(|word| word.term()).collect();
        state.clear();
        state.push(Clause::from_buf([Branch { node, bindings }]));
    }
}

impl Footprint {
    fn act(&self) -> Act {
        let values = &self.items[1..self.shape.max(1).into()];
        let body = Body::new(Some(self.items[0].term()), values, self.is_array, |it| it.term());
        Act { kind: self.kind, number: UNNUMBERED, peer: self.peer.term(), body }
    }
}

/// What [`Body::message`] gives, as words.
#[inline(always)]
fn message(action: &OwnAction<'_>) -> Option<(Shape, [Word; ITEMS])> {
    let word = |value: &Value| match value {
        Value::String(text) => Word::text(text),
        // A live message has this for each part that nothing reads.
        Value::Null => Word::text("null"),
        _ => value.as_i64().map(Word::integer),
    };
    let (label, zero) = (Word::text(action.label?)?, Word::default());
    let values = match action.value {
        None => return Some((0, [label, zero, zero])),
        Some(Value::Array(values)) => &values[..],
        Some(value) => std::slice::from_ref(value),
    };
    match values {
        [only] => Some((2, [label, word(only)?, zero])),
        [first, second] => Some((3, [label, word(first)?, word(second)?])),
        _ => None,
    }
}
