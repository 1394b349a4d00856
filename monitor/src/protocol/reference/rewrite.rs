//! One state of a protocol, and the states that an action turns it into.

use super::list::{List, Queue};
use crate::protocol::action::{Fault, Kind, Offer};
use crate::protocol::terms::{Node, Pattern, TermId, Terms};
use crate::source::{MAX_NESTING, Span};
use serde_json::Value;
use std::sync::Arc;

/// The most terms that one action may make the engine look at.
const MAX_VISITS: usize = 8_000_000;
/// The most states that are alive at once.
pub(crate) const MAX_STATES: usize = 10_000;

/// A message in flight.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Sent {
    pub label: Option<Box<str>>,
    pub value: Option<Value>,
}

/// What is still to do, first to last.
pub(crate) type State = List<Todo>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Todo {
    Term(TermId),
    /// The receive of a message that has been sent.
    Receive(Pattern, Arc<Sent>),
    /// A stream with messages in flight. It takes no more once `closed`.
    Stream {
        term: TermId,
        in_flight: Queue<Arc<Sent>>,
        closed: bool,
    },
    /// A `par` that has begun: its unfinished branches in a canonical order, and how deep `par`s nest in it.
    Par(Arc<[State]>, usize),
}

pub(crate) fn initial(terms: &Terms) -> State {
    State::EMPTY.push(Todo::Term(terms.root))
}

pub(crate) fn may_end(terms: &mut Terms, state: &State) -> Result<bool, Fault> {
    for todo in state.iter() {
        if !todo_may_end(terms, todo)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn todo_may_end(terms: &mut Terms, todo: &Todo) -> Result<bool, Fault> {
    match todo {
        Todo::Term(term) => Ok(terms.may_end(*term)?),
        Todo::Receive(..) | Todo::Stream { .. } => Ok(false),
        Todo::Par(branches, _) => {
            branches.iter().try_fold(true, |all, branch| Ok(all && may_end(terms, branch)?))
        }
    }
}

pub(crate) fn too_many_states() -> Fault {
    Fault::Limit(format!(
        "the run fits more than the limit of {MAX_STATES} states of the protocol at once"
    ))
}

/// Shown each action that a state allows, with the message owed if it is a receive. Says whether to take it.
pub(crate) type Pick<'a> = dyn FnMut(&Terms, Offer, Option<&Sent>) -> Result<bool, Fault> + 'a;

/// Rewrites states by the actions that `pick` takes.
pub(crate) struct Rewrite<'a> {
    terms: &'a mut Terms,
    pick: &'a mut Pick<'a>,
    /// What a send that is taken puts in flight.
    message: Arc<Sent>,
    visits: usize,
}

impl<'a> Rewrite<'a> {
    pub fn new(terms: &'a mut Terms, message: Arc<Sent>, pick: &'a mut Pick<'a>) -> Self {
        Rewrite { terms, pick, message, visits: 0 }
    }

    /// Adds to `next` one state for each time that `pick` says yes, in that order.
    pub fn state(&mut self, mut state: &State, next: &mut Vec<State>) -> Result<(), Fault> {
        while let Some((todo, rest)) = state.split() {
            match todo {
                Todo::Term(term) => self.term(*term, rest, next)?,
                Todo::Receive(pattern, sent) => {
                    if self.takes(Kind::Recv, *pattern, Some(sent))? {
                        next.push(rest.clone());
                    }
                }
                Todo::Stream { term, in_flight, closed } => {
                    self.stream(*term, in_flight, *closed, rest, next)?
                }
                Todo::Par(branches, _) => self.par(branches, rest, next)?,
            }
            if !todo_may_end(self.terms, todo)? {
                break;
            }
            state = rest;
        }
        Ok(())
    }

    fn takes(&mut self, kind: Kind, pattern: Pattern, owed: Option<&Sent>) -> Result<bool, Fault> {
        (self.pick)(self.terms, Offer { kind, pattern }, owed)
    }

    fn spend(&mut self, visits: usize) -> Result<(), Fault> {
        self.visits += visits;
        if self.visits > MAX_VISITS {
            return Err(Fault::Limit(format!(
                "one action needs more than the limit of {MAX_VISITS} rewriting steps"
            )));
        }
        Ok(())
    }

    /// The actions of `term` itself, with `rest` to follow.
    fn term(&mut self, mut term: TermId, rest: &State, next: &mut Vec<State>) -> Result<(), Fault> {
        // This also expands what comes first, and bounds the depth of the recursion below.
        self.terms.may_end(term)?;
        loop {
            self.spend(1)?;
            match self.terms.nodes[term].clone() {
                Node::Done => {}
                Node::Send(pattern) => {
                    if self.takes(Kind::Send, pattern, None)? {
                        next.push(rest.push(Todo::Receive(pattern, self.message.clone())));
                    }
                }
                Node::Sync(pattern) => {
                    next.extend(self.takes(Kind::Sync, pattern, None)?.then(|| rest.clone()))
                }
                Node::Close(pattern) => {
                    next.extend(self.takes(Kind::Close, pattern, None)?.then(|| rest.clone()))
                }
                Node::Stream(..) => self.stream(term, &Queue::EMPTY, false, rest, next)?,
                Node::Sequence(head, tail) => {
                    self.term(head, &rest.push(Todo::Term(tail)), next)?;
                    if self.terms.may_end(head)? {
                        term = tail;
                        continue;
                    }
                }
                Node::Choice(branches) => {
                    branches.iter().try_for_each(|&branch| self.term(branch, rest, next))?
                }
                Node::Par(branches) => {
                    let branches: Vec<_> = branches
                        .iter()
                        .map(|&branch| State::EMPTY.push(Todo::Term(branch)))
                        .collect();
                    self.par(&branches, rest, next)?;
                }
                Node::Repeat(body) | Node::Loop(body) => {
                    self.term(body, &rest.push(Todo::Term(term)), next)?
                }
                Node::Call(call) => {
                    term = self.terms.body(call)?;
                    continue;
                }
            }
            return Ok(());
        }
    }

    fn stream(
        &mut self,
        term: TermId,
        in_flight: &Queue<Arc<Sent>>,
        closed: bool,
        rest: &State,
        next: &mut Vec<State>,
    ) -> Result<(), Fault> {
        let Node::Stream(pattern, close) = self.terms.nodes[term] else {
            unreachable!("not a stream")
        };
        let becomes = |in_flight: Queue<Arc<Sent>>, closed| match (in_flight.oldest(), closed) {
            (None, true) => rest.clone(),
            (None, false) => rest.push(Todo::Term(term)),
            (Some(_), _) => rest.push(Todo::Stream { term, in_flight, closed }),
        };
        if !closed && self.takes(Kind::Send, pattern, None)? {
            next.push(becomes(in_flight.push(self.message.clone()), false));
        }
        if let Some(oldest) = in_flight.oldest()
            && self.takes(Kind::Recv, pattern, Some(oldest))?
        {
            next.push(becomes(in_flight.pop(), closed));
        }
        if let Some(span) = close.filter(|_| !closed)
            && self.takes(Kind::Close, closing(pattern, span), None)?
        {
            next.push(becomes(in_flight.clone(), true));
        }
        Ok(())
    }

    fn par(
        &mut self,
        branches: &[State],
        rest: &State,
        next: &mut Vec<State>,
    ) -> Result<(), Fault> {
        let mut moved = Vec::new();
        for (index, branch) in branches.iter().enumerate() {
            // Equal branches lead to equal states.
            if index > 0 && branches[index - 1] == *branch {
                continue;
            }
            self.state(branch, &mut moved)?;
            for branch in moved.drain(..) {
                self.spend(branches.len())?;
                let mut all = [&branches[..index], &branches[index + 1..]].concat();
                match branch.split() {
                    None => {}
                    Some((Todo::Par(inner, _), after)) if after.split().is_none() => {
                        all.extend_from_slice(inner)
                    }
                    Some(_) => all.push(branch),
                }
                next.push(join(all, rest)?);
            }
        }
        Ok(())
    }
}

/// The `close` at `span` that ends a stream.
pub(crate) fn closing(stream: Pattern, span: Span) -> Pattern {
    Pattern { label: None, guard: None, span, ..stream }
}

/// `branches` side by side, then `rest`.
fn join(mut branches: Vec<State>, rest: &State) -> Result<State, Fault> {
    if branches.is_empty() {
        return Ok(rest.clone());
    }
    // A `par` that has begun is always at the top of its state.
    let below = branches.iter().map(|branch| match branch.split() {
        Some((Todo::Par(_, depth), _)) => *depth,
        _ => 0,
    });
    let depth = below.max().unwrap_or(0) + 1;
    if let [only] = &branches[..]
        && depth > 1
    {
        // Recursion through a `par` whose other branches are over must not pile up levels.
        let todos: Vec<_> = only.iter().collect();
        return Ok(todos.into_iter().rfold(rest.clone(), |state, todo| state.push(todo.clone())));
    }
    if depth > MAX_NESTING {
        return Err(Fault::Limit(format!(
            "running `par`s nest deeper than the limit of {MAX_NESTING} levels"
        )));
    }
    branches.sort_by_key(State::digest);
    Ok(rest.push(Todo::Par(branches.into(), depth)))
}
