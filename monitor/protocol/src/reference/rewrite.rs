//! The states that an action turns a state into.

use super::state::{Conversations, Name, Sent, State, Todo, todo_may_end};
use crate::action::{Fault, Kind};
use crate::eval::{self, Bindings};
use crate::expr::Expr;
use crate::limit::{Limit, Meter};
use crate::list::Queue;
use crate::source::{MAX_NESTING, Span};
use crate::terms::{CallId, ChannelId, EachId, Node, Offer, Pattern, TermId, Terms};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The most terms that one action may make the engine look at.
const VISITS: Limit = Limit::new(8_000_000, "rewriting steps");

/// The most calls that are entered in skipping ahead, which recursion would do without end.
const SKIPPED_CALLS: usize = 100;

const NESTING: Limit = Limit::new(2 * MAX_NESTING, "nested `par`s and `each`es");

/// Says which actions a [`Rewrite`] takes.
pub trait Chooser {
    /// Shown each action that a state allows, with the message owed if it is a strict receive.
    fn takes(
        &mut self,
        terms: &Terms,
        offer: Offer,
        owed: Option<&Sent>,
        bindings: &Bindings,
    ) -> Result<bool, Fault>;

    /// The conversations, or the branches of a wide `par`, whose actions it wants to be shown. `None` is one that has not begun.
    fn conversations(
        &mut self,
        terms: &Terms,
        index: &Index,
        all: &Conversations,
    ) -> Vec<Option<Name>>;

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
impl<F: FnMut(&Terms, Offer, Option<&Sent>) -> Result<bool, Fault>> Chooser for F {
    fn takes(
        &mut self,
        terms: &Terms,
        offer: Offer,
        owed: Option<&Sent>,
        _: &Bindings,
    ) -> Result<bool, Fault> {
        self(terms, offer, owed)
    }

    fn conversations(&mut self, _: &Terms, _: &Index, _: &Conversations) -> Vec<Option<Name>> {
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
            visits: Meter::new(VISITS),
            depth: 0,
        }
    }

    /// Adds to `next` one state for each time that the chooser says yes, in that order. The states
    /// of one conversation count as one.
    pub fn state(&mut self, mut state: &State, next: &mut Vec<State>) -> Result<(), Fault> {
        while let Some((todo, rest)) = state.split() {
            self.todo(todo, &Bindings::EMPTY, rest, next)?;
            if self.skips.is_none() && !todo_may_end(self.terms, todo)? {
                break;
            }
            state = rest;
        }
        Ok(())
    }

    /// As [`Rewrite::state`], for a message that has overtaken others on a channel of its own.
    pub(super) fn overtaking(&mut self, state: &State, next: &mut Vec<State>) -> Result<(), Fault> {
        self.overtakes = true;
        self.state(state, next)?;
        self.overtakes = false;
        Ok(())
    }

    fn todo(
        &mut self,
        todo: &Todo,
        bindings: &Bindings,
        rest: &State,
        next: &mut Vec<State>,
    ) -> Result<(), Fault> {
        match todo {
            Todo::Term(term) => self.term(*term, bindings, rest, next),
            Todo::Receive(pattern, sent) => {
                let taken = self.takes(Kind::Recv, *pattern, Some(sent), bindings)?;
                next.extend(taken.then(|| rest.clone()));
                Ok(())
            }
            Todo::Stream { term, in_flight, closed } => {
                self.stream((*term, in_flight, *closed), bindings, rest, next)
            }
            Todo::Par(branches, _) => self.par(branches, rest, next),
            Todo::Wide(all) => self.wide(all, rest, next),
            Todo::Each(all) => self.each(all, bindings, rest, next),
            Todo::Bound(inner, bindings) => self.todo(inner, bindings, rest, next),
        }
    }

    fn takes(
        &mut self,
        kind: Kind,
        pattern: Pattern,
        owed: Option<&Sent>,
        bindings: &Bindings,
    ) -> Result<bool, Fault> {
        self.chooser.takes(self.terms, Offer { kind, pattern }, owed, bindings)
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
        next: &mut Vec<State>,
    ) -> Result<(), Fault> {
        // This also expands what comes first, and bounds the depth of the recursion below.
        self.terms.may_end(term)?;
        loop {
            self.spend(1)?;
            let mut only = |this: &mut Self, kind, pattern| {
                next.extend(this.takes(kind, pattern, None, bindings)?.then(|| rest.clone()));
                Ok(())
            };
            return match self.terms.nodes[term].clone() {
                Node::Done => Ok(()),
                Node::Send(pattern) => {
                    if self.takes(Kind::Send, pattern, None, bindings)? {
                        let owed = Todo::Receive(pattern, self.message.clone());
                        next.push(rest.push(owed.within(bindings)));
                    }
                    Ok(())
                }
                Node::Half(kind, pattern) => only(self, kind, pattern),
                Node::Sync(pattern) => only(self, Kind::Sync, pattern),
                Node::Close(pattern) => only(self, Kind::Close, pattern),
                Node::Stream(..) => self.stream((term, &Queue::EMPTY, false), bindings, rest, next),
                Node::Bind(message, names, tail) => {
                    if self.skips.is_some() {
                        self.term(tail, bindings, rest, next)?;
                    }
                    let bound =
                        names.iter().fold(
                            bindings.clone(),
                            |bound, (name, part)| match eval::part(
                                part,
                                self.message.value.as_ref(),
                            ) {
                                Some(value) => bound.push((Expr::Name(*name), value.into_owned())),
                                None => bound,
                            },
                        );
                    let rest = self.before(tail, &bound, rest);
                    self.term(message, bindings, &rest, next)
                }
                Node::Sequence(head, tail) => {
                    let after = self.before(tail, bindings, rest);
                    self.term(head, bindings, &after, next)?;
                    if self.skips.is_none() && !self.terms.may_end(head)? {
                        return Ok(());
                    }
                    term = tail;
                    continue;
                }
                Node::Choice(branches) => {
                    branches.iter().try_for_each(|&branch| self.term(branch, bindings, rest, next))
                }
                Node::Par(branches) => match self.start(term, &branches, bindings)?.split() {
                    Some((par, _)) => self.todo(par, bindings, rest, next),
                    None => Ok(()),
                },
                Node::Each(_) => self.each(&Conversations::none(term), bindings, rest, next),
                Node::Repeat(body) | Node::Loop(body) => {
                    self.term(body, bindings, &rest.push(Todo::Term(term).within(bindings)), next)
                }
                Node::Acting(inner) => self.term(inner, bindings, rest, next),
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
        next: &mut Vec<State>,
    ) -> Result<(), Fault> {
        let Node::Stream(patterns, close) = self.terms.nodes[term].clone() else {
            unreachable!("not a stream")
        };
        let becomes = |in_flight: Queue<Arc<Sent>>, closed| match (in_flight.oldest(), closed) {
            (None, true) => rest.clone(),
            (None, false) => rest.push(Todo::Term(term).within(bindings)),
            (Some(_), _) => rest.push(Todo::Stream { term, in_flight, closed }.within(bindings)),
        };
        for &pattern in patterns.iter().filter(|_| !closed) {
            if self.takes(Kind::Send, pattern, None, bindings)? {
                next.push(becomes(in_flight.push(self.message.clone()), false));
            }
        }
        let overtaken = self.overtakes.then(|| in_flight.without(&self.message)).flatten();
        let message = self.message.clone();
        if let Some(owed) = overtaken.as_ref().map(|_| &message).or(in_flight.oldest()) {
            let label = owed.label.as_deref().and_then(|label| self.terms.labels.find(label));
            let pattern = patterns.iter().find(|pattern| pattern.label == label);
            if self.takes(Kind::Recv, *pattern.unwrap_or(&patterns[0]), Some(owed), bindings)? {
                next.push(becomes(overtaken.unwrap_or_else(|| in_flight.pop()), closed));
            }
        }
        if let Some(span) = close.filter(|_| !closed)
            && self.takes(Kind::Close, closing(patterns[0], span), None, bindings)?
        {
            next.push(becomes(in_flight.clone(), true));
        }
        Ok(())
    }
}

/// The `close` at `span` that ends a stream.
pub fn closing(stream: Pattern, span: Span) -> Pattern {
    Pattern { label: None, guard: None, span, ..stream }
}
