//! The reference engine: it rewrites terms as the language's rules read.
//!
//! It runs every protocol and every view, and is the oracle for the compiled engine. A choice is
//! not made early, so a run is in a set of states: all those that fit the actions so far.

mod choosers;
mod each;
mod index;
mod map;
mod par;
pub mod rewrite;
pub mod state;

pub use choosers::Taken;
pub(crate) use choosers::named_by;

use super::action::{Fault, Kind};
use super::eval::Bindings;
use super::explain::{Deed, Outlook};
use super::terms::{Node, TermId, Terms};
use choosers::{FirstReceive, Forgetter, Lister, Matcher};
use rewrite::{Index, Rewrite};
use rustc_hash::FxHashSet;
use state::{MAX_STATES, Sent, State, Todo};
use std::sync::Arc;

/// Comparing every two live states pays only while they are few.
const COMPARED_STATES: usize = 32;
/// How many queued messages a report receives in all states, to see whether they alone held an action back.
const DRAINED_MESSAGES: usize = 64;

pub struct Reference {
    pub terms: Terms,
    index: Index,
    states: Vec<State>,
}

/// The states after an action that the protocol allows.
pub struct Successor {
    states: Vec<State>,
    /// The statements that it matched.
    pub taken: Vec<Taken>,
}

impl Reference {
    pub fn new(terms: Terms) -> Reference {
        Reference { states: vec![state::initial(&terms)], terms, index: Index::default() }
    }

    /// Where `deed` would lead, if the protocol allows it. A receive must show its message.
    pub fn prepare(&mut self, deed: Deed<'_>) -> Result<Option<Successor>, Fault> {
        self.successor(&self.states.clone(), deed, false)
    }

    /// Takes `deed` at every later place that allows it, or failing that at every place, with any
    /// receive that it owes. Says whether there is one.
    pub fn resync(&mut self, deed: Deed<'_>, may_restart: bool) -> Result<bool, Fault> {
        let mut next = self.successor(&self.states.clone(), deed, true)?;
        if next.is_none() && may_restart {
            next = self.successor(&[state::initial(&self.terms)], deed, true)?;
        }
        if let Some(sent) = next.as_ref().filter(|_| deed.kind == Kind::Send && !self.terms.causal)
        {
            next = self.successor(&sent.states, Deed { kind: Kind::Recv, ..deed }, false)?;
        }
        Ok(next.map(|next| self.commit(next)).is_some())
    }

    pub fn commit(&mut self, successor: Successor) {
        self.states = successor.states;
    }

    /// Forgets the conversation that `deed` belongs to, and says whether one was open.
    pub fn forget(&mut self, deed: Deed<'_>, over_roles: bool) -> Result<bool, Fault> {
        let mut forgetter = Forgetter::new(&mut self.terms, deed, over_roles);
        let mut rewrite = Rewrite::new(&mut self.terms, &mut self.index, &mut forgetter);
        let next = FxHashSet::from_iter(rewrite.after(&self.states)?);
        let is_open = !next.is_empty();
        if is_open {
            self.states = next.into_iter().collect();
        }
        Ok(is_open)
    }

    /// Whether a new engine would behave the same. A `false` is always safe.
    pub fn is_at_start(&mut self) -> bool {
        let [state] = &self.states[..] else { return false };
        let mut term: TermId = self.terms.root;
        while *state != State::EMPTY.push(Todo::Term(term)) {
            let Node::Call(call) = self.terms.nodes[term] else {
                let mut nothing = FirstReceive::default();
                let mut rewrite = Rewrite::new(&mut self.terms, &mut self.index, &mut nothing);
                return rewrite.unfolded(term, &Bindings::EMPTY).is_ok_and(|start| start == *state);
            };
            let Ok(body) = self.terms.body(call) else { return false };
            term = body;
        }
        true
    }

    /// What may come next. Of many conversations it shows those that `near` names, or else a few.
    pub fn outlook(&mut self, near: Option<Deed<'_>>, only_owed: bool) -> Result<Outlook, Fault> {
        let mut lister = Lister::new(near, only_owed);
        Rewrite::new(&mut self.terms, &mut self.index, &mut lister).after(&self.states)?;
        Ok(Outlook { may_end: self.may_end()?, ..lister.outlook })
    }

    pub fn may_end(&mut self) -> Result<bool, Fault> {
        state::any_may_end(&mut self.terms, &self.states)
    }

    /// Whether `deed` would be allowed once the messages in flight are received.
    pub fn awaits_receives(&mut self, deed: Deed<'_>) -> Result<bool, Fault> {
        let mut states = self.states.clone();
        states.truncate(COMPARED_STATES);
        let share = DRAINED_MESSAGES / states.len();
        for state in states.chunks_mut(1) {
            for _ in 0..share {
                let mut first = FirstReceive::default();
                let mut rewrite = Rewrite::new(&mut self.terms, &mut self.index, &mut first);
                let Some(received) = rewrite.after(state)?.pop() else { break };
                state[0] = received;
            }
        }
        Ok(self.successor(&states, deed, false)?.is_some())
    }

    fn successor(
        &mut self,
        states: &[State],
        deed: Deed<'_>,
        skips: bool,
    ) -> Result<Option<Successor>, Fault> {
        let message =
            Arc::new(Sent { label: deed.label.map(Box::from), value: deed.value.cloned() });
        let mut matcher = Matcher { deed, taken: Vec::new() };
        let mut rewrite = Rewrite::new(&mut self.terms, &mut self.index, &mut matcher);
        rewrite.message = message;
        let mut distinct = FxHashSet::default();
        for state in states.chunks(1) {
            (rewrite.skips, rewrite.overtakes) = (skips.then(Vec::new), false);
            let mut found = rewrite.after(state)?;
            // The message may have overtaken others, on a channel of its own.
            if found.is_empty() && deed.kind == Kind::Recv {
                rewrite.overtakes = true;
                found = rewrite.after(state)?;
            }
            distinct.extend(found);
            if distinct.len() > MAX_STATES {
                return Err(state::too_many_states());
            }
        }
        let mut states: Vec<_> = distinct.into_iter().collect();
        if states.len() <= COMPARED_STATES {
            drop_covered(&mut self.terms, &mut states)?;
        }
        Ok((!states.is_empty()).then_some(Successor { states, taken: matcher.taken }))
    }
}

/// Drops each state whose runs are all runs of another. Without this, a `repeat` around a `par` of
/// optional branches keeps a state for every action at which its round might have begun.
fn drop_covered(terms: &mut Terms, states: &mut Vec<State>) -> Result<(), Fault> {
    for index in (0..states.len()).rev() {
        for other in (0..states.len()).filter(|&other| other != index) {
            if covers(terms, &states[other], &states[index])? {
                states.swap_remove(index);
                break;
            }
        }
    }
    Ok(())
}

/// Whether `wide` is `narrow` with more branches in its `par`, all of which may end.
fn covers(terms: &mut Terms, wide: &State, narrow: &State) -> Result<bool, Fault> {
    let (Some((wide, after)), Some((narrow, same))) = (wide.split(), narrow.split()) else {
        return Ok(false);
    };
    if narrow.width().is_none() || wide.width() <= narrow.width() || after != same {
        return Ok(false);
    }
    let (wide, narrow) = (wide.branches(), narrow.branches());
    let mut narrow = narrow.iter().peekable();
    for branch in wide.iter() {
        if narrow.next_if(|&next| next == branch).is_none() && !state::may_end(terms, branch)? {
            return Ok(false);
        }
    }
    Ok(narrow.next().is_none())
}
