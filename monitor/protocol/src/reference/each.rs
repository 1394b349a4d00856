//! Rewrites an `each`. Every conversation has its own set of live states, so that their open
//! choices never multiply.

use super::index::{Triggers, triggers};
use super::map::Map;
use super::rewrite::{MAX_STATES, Rewrite, State, Todo, may_end, too_many_states};
use crate::action::{CONVERSATIONS, Fault};
use crate::eval::Bindings;
use crate::expr::Expr;
use crate::terms::{Each, Keyed, Node, TermId, Terms};
use serde_json::Value;
use std::sync::Arc;

/// Live states in a canonical order.
type States = Arc<[State]>;

/// The conversations of one `each` that are not at their start, or the branches of a wide `par`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Conversations {
    /// That of the `each`, if it is one.
    pub term: TermId,
    pub open: Map<Name, Conversation>,
    /// How many runs there are, and how many of them may not end.
    pub runs: usize,
    pub unfinished: usize,
    /// The runs with no key, by their [triggers](super::index).
    pub(super) filed: Map<u64, Map<Name, ()>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Name {
    Key(Value),
    /// Runs with no key are told apart only by their states.
    States(States),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Conversation {
    pub(super) states: States,
    triggers: Triggers,
    /// How many runs are in these states. With a key, one.
    pub runs: usize,
    pub may_end: bool,
}

impl Conversations {
    pub fn none(term: TermId) -> Conversations {
        Conversations { term, open: Map::EMPTY, runs: 0, unfinished: 0, filed: Map::EMPTY }
    }

    /// How they are told apart, if they have keys.
    pub(super) fn key<'t>(&self, terms: &'t Terms) -> Option<&'t Keyed> {
        let Node::Each(each) = terms.nodes[self.term] else { return None };
        terms.eaches[each as usize].key.as_ref()
    }

    /// Every open run, and one that has not begun.
    pub(super) fn all_and_new(&self) -> Vec<Option<Name>> {
        self.open.iter().map(|(name, _)| Some(name.clone())).chain([None]).collect()
    }

    fn into_todo(self) -> Todo {
        if self.open.len() == 0 { Todo::Term(self.term) } else { Todo::Each(Arc::new(self)) }
    }

    /// Adds one run to those called `name`, or takes one away.
    pub(super) fn count(&mut self, name: &Name, run: &Conversation, change: isize) {
        let runs = self.open.get(name).map_or(0, |open| open.runs).wrapping_add_signed(change);
        self.open = self.open.with(name, (runs > 0).then(|| Conversation { runs, ..run.clone() }));
        // Only the first run in these states is filed, and only the last is taken out.
        for trigger in run.triggers.iter().filter(|_| runs == usize::from(change > 0)) {
            let names = self.filed.get(trigger).cloned().unwrap_or(Map::EMPTY);
            let names = names.with(name, (runs > 0).then_some(()));
            self.filed = self.filed.with(trigger, (names.len() > 0).then_some(names));
        }
        self.runs = self.runs.wrapping_add_signed(change);
        self.unfinished = self.unfinished.wrapping_add_signed(if run.may_end { 0 } else { change });
    }
}

impl Rewrite<'_> {
    /// The runs that the chooser wants to be shown. `None` is one that has not begun.
    pub(super) fn candidates(&mut self, all: &Conversations) -> Vec<Option<Name>> {
        // A stream is filed only under its oldest message, and a run only under what it may do next.
        if (self.overtakes || self.skips.is_some()) && all.key(self.terms).is_none() {
            return all.all_and_new();
        }
        self.chooser.conversations(self.terms, all)
    }

    pub(super) fn each(
        &mut self,
        all: &Conversations,
        bindings: &Bindings,
        rest: &State,
        next: &mut Vec<State>,
    ) -> Result<(), Fault> {
        let Node::Each(each) = self.terms.nodes[all.term] else { unreachable!("not an each") };
        let (forgets, each) = (self.chooser.forgets(each), &self.terms.eaches[each as usize]);
        let Each { body, .. } = *each;
        let depth = each.key.as_ref().map(|key| key.depth);
        self.descend()?;
        for name in self.candidates(all) {
            let old = name.as_ref().and_then(|name| Some((name, all.open.get(name)?)));
            if forgets {
                // A run with no key may be any that owes something, so each gives a state.
                let Some((name, old)) = old.filter(|it| depth.is_some() || !it.1.may_end) else {
                    continue;
                };
                let mut all = all.clone();
                all.count(name, old, -1);
                next.push(rest.push(all.into_todo().within(bindings)));
                continue;
            }
            let inner = match (&name, depth) {
                (Some(Name::Key(key)), Some(depth)) => {
                    bindings.push((Expr::Key(depth), key.clone()))
                }
                _ => bindings.clone(),
            };
            let start = [self.unfolded(body, &inner)?];
            let mut states = Vec::new();
            for state in old.map_or(&start[..], |(_, old)| &old.states) {
                self.state(state, &mut states)?;
            }
            if states.is_empty() {
                continue;
            }
            let run = self.conversation(states, depth.is_none())?;
            let mut all = all.clone();
            if let Some((name, old)) = old {
                all.count(name, old, -1);
            }
            let is_over = |state: &State| *state == start[0] || *state == State::EMPTY;
            if !(run.may_end && run.states.iter().all(is_over)) {
                let name = name.filter(|_| depth.is_some());
                all.count(&name.unwrap_or_else(|| Name::States(run.states.clone())), &run, 1);
                CONVERSATIONS.check(all.open.len())?;
            }
            next.push(rest.push(all.into_todo().within(bindings)));
        }
        self.depth -= 1;
        Ok(())
    }

    pub(super) fn conversation(
        &mut self,
        mut states: Vec<State>,
        is_filed: bool,
    ) -> Result<Conversation, Fault> {
        states.sort_by_key(State::digest);
        states.dedup();
        if states.len() > MAX_STATES {
            return Err(too_many_states());
        }
        let may_end = states
            .iter()
            .try_fold(false, |any, state| Ok::<_, Fault>(any || may_end(self.terms, state)?))?;
        let triggers = if is_filed { triggers(self.terms, &states) } else { Triggers::default() };
        Ok(Conversation { states: states.into(), triggers, runs: 1, may_end })
    }
}
