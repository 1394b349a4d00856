//! Rewrites an `each`. Every conversation has its own set of live states, so that their open
//! choices never multiply.

use super::map::Map;
use super::rewrite::{MAX_STATES, Rewrite, State, Todo, may_end, too_many_states};
use crate::action::{CONVERSATIONS, Fault};
use crate::eval::Bindings;
use crate::expr::Expr;
use crate::terms::{Each, Node, TermId};
use serde_json::Value;
use std::sync::Arc;

/// Live states in a canonical order.
type States = Arc<[State]>;

/// The conversations of one `each` that are not at their start.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Conversations {
    pub term: TermId,
    pub open: Map<Name, Conversation>,
    /// How many of them may not end.
    pub unfinished: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Name {
    Key(Value),
    /// Runs with no key are told apart only by their states.
    States(States),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Conversation {
    states: States,
    /// How many runs are in these states. With a key, one.
    pub runs: usize,
    pub may_end: bool,
}

impl Conversations {
    pub fn none(term: TermId) -> Conversations {
        Conversations { term, open: Map::EMPTY, unfinished: 0 }
    }

    /// Adds one run to those called `name`, or takes one away.
    fn count(&mut self, name: &Name, run: &Conversation, change: isize) {
        let runs = self.open.get(name).map_or(0, |open| open.runs).wrapping_add_signed(change);
        self.open = self.open.with(name, (runs > 0).then(|| Conversation { runs, ..run.clone() }));
        self.unfinished = self.unfinished.wrapping_add_signed(if run.may_end { 0 } else { change });
    }
}

impl Rewrite<'_> {
    pub(super) fn each(
        &mut self,
        all: &Conversations,
        bindings: &Bindings,
        rest: &State,
        next: &mut Vec<State>,
    ) -> Result<(), Fault> {
        let Node::Each(each) = self.terms.nodes[all.term] else { unreachable!("not an each") };
        let each = &self.terms.eaches[each as usize];
        let Each { body, .. } = *each;
        let depth = each.key.as_ref().map(|key| key.depth);
        self.descend()?;
        // `None` is a run that has not begun.
        for name in self.chooser.conversations(self.terms, all) {
            let old = name.as_ref().and_then(|name| Some((name, all.open.get(name)?)));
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
            let run = self.conversation(states)?;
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
            let todo =
                if all.open.len() == 0 { Todo::Term(all.term) } else { Todo::Each(Arc::new(all)) };
            next.push(rest.push(todo.within(bindings)));
        }
        self.depth -= 1;
        Ok(())
    }

    fn conversation(&mut self, mut states: Vec<State>) -> Result<Conversation, Fault> {
        states.sort_by_key(State::digest);
        states.dedup();
        if states.len() > MAX_STATES {
            return Err(too_many_states());
        }
        let may_end = states
            .iter()
            .try_fold(false, |any, state| Ok::<_, Fault>(any || may_end(self.terms, state)?))?;
        Ok(Conversation { states: states.into(), runs: 1, may_end })
    }
}
