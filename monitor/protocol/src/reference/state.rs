//! One state of a protocol: what is still to do, and the conversations that are open.

use super::map::Map;
use crate::action::Fault;
use crate::eval::Bindings;
use crate::list::{List, Queue};
use crate::terms::{Keyed, Node, Offer, TermId, Terms};
use serde_json::Value;
use std::borrow::Cow;
use std::sync::Arc;

/// The most states that are alive at once.
pub const MAX_STATES: usize = 10_000;

/// A message in flight.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sent {
    pub label: Option<Box<str>>,
    pub value: Option<Value>,
}

/// What is still to do, first to last.
pub type State = List<Todo>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Todo {
    Term(TermId),
    /// The receive of a message that has been sent.
    Receive(Offer, Arc<Sent>),
    /// A stream with messages in flight. It takes no more once `closed`.
    Stream {
        term: TermId,
        in_flight: Queue<Arc<Sent>>,
        closed: bool,
    },
    /// A `par` that has begun: its unfinished branches in a canonical order, and how deep `par`s nest in it.
    Par(Arc<[State]>, usize),
    /// The same, with many branches.
    Wide(Arc<Conversations>),
    /// An `each` with conversations open.
    Each(Arc<Conversations>),
    /// Something whose guards and roles may use these names.
    Bound(Arc<Todo>, Bindings),
}

impl Todo {
    pub(super) fn within(self, bindings: &Bindings) -> Todo {
        if bindings.split().is_none() {
            self
        } else {
            Todo::Bound(Arc::new(self), bindings.clone())
        }
    }

    /// How many branches it has, if it is a `par` that has begun.
    pub(super) fn width(&self) -> Option<usize> {
        match self {
            Todo::Par(branches, _) => Some(branches.len()),
            Todo::Wide(all) => Some(all.runs),
            _ => None,
        }
    }

    /// Those branches, in a canonical order.
    pub(super) fn branches(&self) -> Cow<'_, [State]> {
        match self {
            Todo::Par(branches, _) => Cow::Borrowed(branches),
            Todo::Wide(all) => {
                let runs =
                    all.open.iter().map(|(_, run)| std::iter::repeat_n(&run.states[0], run.runs));
                let mut branches: Vec<_> = runs.flatten().cloned().collect();
                branches.sort_by_key(State::digest);
                branches.into()
            }
            _ => Cow::Borrowed(&[]),
        }
    }
}

pub fn initial(terms: &Terms) -> State {
    State::EMPTY.push(Todo::Term(terms.root))
}

pub fn may_end(terms: &mut Terms, state: &State) -> Result<bool, Fault> {
    state.iter().try_fold(true, |all, todo| Ok(all && todo_may_end(terms, todo)?))
}

pub fn any_may_end(terms: &mut Terms, states: &[State]) -> Result<bool, Fault> {
    states.iter().try_fold(false, |any, state| Ok(any || may_end(terms, state)?))
}

pub(super) fn todo_may_end(terms: &mut Terms, todo: &Todo) -> Result<bool, Fault> {
    match todo {
        Todo::Term(term) => Ok(terms.may_end(*term)?),
        Todo::Receive(..) | Todo::Stream { .. } => Ok(false),
        Todo::Each(all) | Todo::Wide(all) => Ok(all.unfinished == 0),
        Todo::Bound(inner, _) => todo_may_end(terms, inner),
        Todo::Par(branches, _) => {
            branches.iter().try_fold(true, |all, branch| Ok(all && may_end(terms, branch)?))
        }
    }
}

pub fn too_many_states() -> Fault {
    Fault::Limit(format!(
        "the run fits more than the limit of {MAX_STATES} states of the protocol at once"
    ))
}

/// Live states in a canonical order.
type States = Arc<[State]>;
/// Some runs of an `each`, by name. `None` is one that has not begun.
pub type Runs = Vec<Option<Name>>;
/// See [`index`](super::index).
pub(super) type Triggers = Arc<[u64]>;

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
    pub(super) triggers: Triggers,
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
    pub(super) fn all_and_new(&self) -> Runs {
        self.open.iter().map(|(name, _)| Some(name.clone())).chain([None]).collect()
    }

    pub(super) fn into_todo(self) -> Todo {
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
