//! The states that an action turns a state into.

use super::state::{Conversations, Runs, Sent, State, Todo, todo_may_end};
use crate::action::{Fault, Kind};
use crate::eval::{self, Bindings};
use crate::expr::Expr;
use crate::limit::{Limit, Meter};
use crate::list::Queue;
use crate::source::MAX_NESTING;
use crate::terms::{CallId, ChannelId, EachId, Node, Offer, TermId, Terms};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The most terms that one action may make the engine look at.
const VISITS: Limit = Limit::new(8_000_000, "rewriting steps");

/// The most calls that are entered in skipping ahead, which recursion would do without end.
const SKIPPED_CALLS: usize = 100;

const NESTING: Limit = Limit::new(2 * MAX_NESTING, "nested `par`s and `each`es");

/// An action that a state allows.
pub struct Offered<'a> {
    pub terms: &'a Terms,
    pub offer: Offer,
    /// The message that is owed, if it is a strict receive.
    pub owed: Option<&'a Sent>,
    pub bindings: &'a Bindings,
}

/// Says which actions a [`Rewrite`] takes.
pub trait Chooser {
    fn takes(&mut self, _: Offered<'_>) -> Result<bool, Fault> {
        Ok(false)
    }

    /// The conversations, or the branches of a wide `par`, whose actions it wants to be shown.
    fn conversations(&mut self, terms: &Terms, index: &Index, all: &Conversations) -> Runs;

    /// Whether it ends those conversations of this `each`, instead of acting in them.
    fn forgets(&self, _each: EachId) -> bool {
        false
    }

    /// Whether it passes over the branches of a `par` that may end.
    fn wants_only_owed(&self) -> bool {
        false
    }
}

/// A function will do for terms that are [unrolled](Terms::is_unrolled).
impl<F: FnMut(Offered<'_>) -> Result<bool, Fault>> Chooser for F {
    fn takes(&mut self, offered: Offered<'_>) -> Result<bool, Fault> {
        self(offered)
    }

    fn conversations(&mut self, _: &Terms, _: &Index, _: &Conversations) -> Runs {
        unreachable!("unrolled terms have no `each`")
    }
}

/// What the engine has worked out about its terms.
#[derive(Default)]
pub struct Index {
    /// The expressions of a message by which some run has been filed.
    pub(super) compared: FxHashMap<ChannelId, Vec<Expr>>,
    /// Each wide `par` before its first action, under the names that it last had.
    pub(super) starts: FxHashMap<TermId, (Bindings, State)>,
}

/// Rewrites states by the actions that a [`Chooser`] takes.
pub struct Rewrite<'a> {
    pub(super) terms: &'a mut Terms,
    pub(super) index: &'a mut Index,
    pub(super) chooser: &'a mut dyn Chooser,
    /// What a send that is taken puts in flight.
    pub message: Arc<Sent>,
    /// Whether a stream may give up `message` although it is not its oldest.
    pub(super) overtakes: bool,
    /// Present if an action may be taken without those before it. It holds the calls entered so far.
    pub(super) skips: Option<Vec<CallId>>,
    /// The states that the actions taken so far lead to.
    pub(super) next: Vec<State>,
    visits: Meter,
    /// How many `par`s and `each`es enclose the part being rewritten.
    pub(super) depth: usize,
}

impl<'a> Rewrite<'a> {
    pub fn new(terms: &'a mut Terms, index: &'a mut Index, chooser: &'a mut dyn Chooser) -> Self {
        Rewrite {
            terms,
            index,
            chooser,
            message: Arc::default(),
            overtakes: false,
            skips: None,
            next: Vec::new(),
            visits: Meter::new(VISITS),
            depth: 0,
        }
    }

    /// One state for each time that the chooser says yes, in that order. The states of one
    /// conversation count as one.
    pub fn after(&mut self, states: &[State]) -> Result<Vec<State>, Fault> {
        let first = self.next.len();
        for mut state in states {
            while let Some((todo, rest)) = state.split() {
                self.todo(todo, &Bindings::EMPTY, rest)?;
                if self.skips.is_none() && !todo_may_end(self.terms, todo)? {
                    break;
                }
                state = rest;
            }
        }
        Ok(self.next.split_off(first))
    }

    fn todo(&mut self, todo: &Todo, bindings: &Bindings, rest: &State) -> Result<(), Fault> {
        match todo {
            Todo::Term(term) => self.term(*term, bindings, rest),
            Todo::Receive(offer, sent) => self.offer(*offer, Some(sent), bindings, || rest.clone()),
            Todo::Stream { term, in_flight, closed } => {
                self.stream((*term, in_flight, *closed), bindings, rest)
            }
            Todo::Par(branches, _) => self.par(branches, rest),
            Todo::Wide(all) => self.wide(all, rest),
            Todo::Each(all) => self.each(all, bindings, rest),
            Todo::Bound(inner, bindings) => self.todo(inner, bindings, rest),
        }
    }

    /// Shows an action to the chooser. If that takes it, it leads to the state that `then` makes.
    fn offer(
        &mut self,
        offer: Offer,
        owed: Option<&Sent>,
        bindings: &Bindings,
        then: impl FnOnce() -> State,
    ) -> Result<(), Fault> {
        let is_taken = self.chooser.takes(Offered { terms: self.terms, offer, owed, bindings })?;
        self.next.extend(is_taken.then(then));
        Ok(())
    }

    /// Enters a `par` or an `each`, through which a recursion can nest without end.
    pub(super) fn descend(&mut self) -> Result<(), Fault> {
        self.depth += 1;
        Ok(NESTING.check(self.depth)?)
    }

    pub(super) fn spend(&mut self, visits: usize) -> Result<(), Fault> {
        let too_many = |limit| Fault::Limit(format!("one action needs more than {limit}"));
        self.visits.spend(visits).map_err(too_many)
    }

    /// `term`, then `rest`.
    pub(super) fn before(&mut self, term: TermId, bindings: &Bindings, rest: &State) -> State {
        if self.terms.is_empty(term) {
            rest.clone()
        } else {
            rest.push(Todo::Term(term).within(bindings))
        }
    }

    /// The state at the start of `term`, in the form to which a run of it comes back.
    pub(super) fn unfolded(&mut self, term: TermId, bindings: &Bindings) -> Result<State, Fault> {
        match self.terms.nodes[term].clone() {
            Node::Par(branches) => self.start(term, &branches, bindings),
            _ => Ok(self.before(term, bindings, &State::EMPTY)),
        }
    }

    /// The actions of `term` itself, with `rest` to follow.
    fn term(
        &mut self,
        mut term: TermId,
        mut bindings: &Bindings,
        rest: &State,
    ) -> Result<(), Fault> {
        // This also expands what comes first, and bounds the depth of the recursion below.
        self.terms.may_end(term)?;
        loop {
            self.spend(1)?;
            return match self.terms.nodes[term].clone() {
                Node::Done => Ok(()),
                Node::Message(send) => {
                    let owed =
                        Todo::Receive(Offer { kind: Kind::Recv, ..send }, self.message.clone());
                    self.offer(send, None, bindings, || rest.push(owed.within(bindings)))
                }
                Node::Action(offer) => self.offer(offer, None, bindings, || rest.clone()),
                Node::Stream { .. } => self.stream((term, &Queue::EMPTY, false), bindings, rest),
                Node::Bind(message, names, tail) => {
                    if self.skips.is_some() {
                        self.term(tail, bindings, rest)?;
                    }
                    let mut bound = bindings.clone();
                    for (name, part) in names.iter() {
                        if let Some(value) = eval::part(part, self.message.value.as_ref()) {
                            bound = bound.push((Expr::Name(*name), value.into_owned()));
                        }
                    }
                    let rest = self.before(tail, &bound, rest);
                    self.term(message, bindings, &rest)
                }
                Node::Sequence(head, tail) => {
                    let after = self.before(tail, bindings, rest);
                    self.term(head, bindings, &after)?;
                    if self.skips.is_none() && !self.terms.may_end(head)? {
                        return Ok(());
                    }
                    term = tail;
                    continue;
                }
                Node::Choice(branches) => {
                    branches.iter().try_for_each(|&branch| self.term(branch, bindings, rest))
                }
                Node::Par(branches) => match self.start(term, &branches, bindings)?.split() {
                    Some((par, _)) => self.todo(par, bindings, rest),
                    None => Ok(()),
                },
                Node::Each(_) => self.each(&Conversations::none(term), bindings, rest),
                Node::Repeat(body) | Node::Loop(body) => {
                    self.term(body, bindings, &rest.push(Todo::Term(term).within(bindings)))
                }
                Node::Acting(inner) => self.term(inner, bindings, rest),
                Node::Call(call) => {
                    if let Some(entered) = &mut self.skips {
                        if entered.len() == SKIPPED_CALLS || entered.contains(&call) {
                            return Ok(());
                        }
                        entered.push(call);
                    }
                    (term, bindings) = (self.terms.body(call)?, &eval::UNBOUND);
                    continue;
                }
            };
        }
    }

    fn stream(
        &mut self,
        (term, in_flight, closed): (TermId, &Queue<Arc<Sent>>, bool),
        bindings: &Bindings,
        rest: &State,
    ) -> Result<(), Fault> {
        let (node, message) = (self.terms.nodes[term].clone(), self.message.clone());
        let becomes = |in_flight: Queue<Arc<Sent>>, closed| match (in_flight.oldest(), closed) {
            (None, true) => rest.clone(),
            (None, false) => rest.push(Todo::Term(term).within(bindings)),
            (Some(_), _) => rest.push(Todo::Stream { term, in_flight, closed }.within(bindings)),
        };
        for &offer in node.offers().iter().filter(|_| !closed) {
            self.offer(offer, None, bindings, || match offer.kind {
                Kind::Close => becomes(in_flight.clone(), true),
                _ => becomes(in_flight.push(message.clone()), false),
            })?;
        }
        let overtaken = self.overtakes.then(|| in_flight.without(&message)).flatten();
        let Some(owed) = overtaken.as_ref().map(|_| &message).or(in_flight.oldest()) else {
            return Ok(());
        };
        let label = owed.label.as_deref().and_then(|label| self.terms.labels.find(label));
        let send =
            node.offers().iter().find(|it| it.kind == Kind::Send && it.pattern.label == label);
        let receive = Offer { kind: Kind::Recv, ..*send.unwrap_or(&node.offers()[0]) };
        let left = || overtaken.unwrap_or_else(|| in_flight.pop());
        self.offer(receive, Some(owed), bindings, || becomes(left(), closed))
    }
}
