//! Rewrites an `each`. Every conversation has its own set of live states, so that their open
//! choices never multiply.

use super::index::triggers;
use super::rewrite::Rewrite;
use super::state::{
    Conversation, Conversations, MAX_STATES, Name, Runs, State, Triggers, any_may_end,
    too_many_states,
};
use crate::action::{CONVERSATIONS, Fault};
use crate::eval::Bindings;
use crate::expr::Expr;
use crate::terms::{Each, Node};

impl Rewrite<'_> {
    /// The runs that the chooser wants to be shown.
    pub(super) fn candidates(&mut self, all: &Conversations) -> Runs {
        // A stream is filed only under its oldest message, and a run only under what it may do next.
        if (self.overtakes || self.skips.is_some()) && all.key(self.terms).is_none() {
            return all.all_and_new();
        }
        self.chooser.conversations(self.terms, self.index, all)
    }

    pub(super) fn each(
        &mut self,
        all: &Conversations,
        bindings: &Bindings,
        rest: &State,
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
                self.next.push(rest.push(all.into_todo().within(bindings)));
                continue;
            }
            let inner = match (&name, depth) {
                (Some(Name::Key(key)), Some(depth)) => {
                    bindings.push((Expr::Key(depth), key.clone()))
                }
                _ => bindings.clone(),
            };
            let start = [self.unfolded(body, &inner)?];
            let states = self.after(old.map_or(&start[..], |(_, old)| &old.states))?;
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
            self.next.push(rest.push(all.into_todo().within(bindings)));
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
        let may_end = any_may_end(self.terms, &states)?;
        let triggers =
            if is_filed { triggers(self.terms, self.index, &states) } else { Triggers::default() };
        Ok(Conversation { states: states.into(), triggers, runs: 1, may_end })
    }
}
