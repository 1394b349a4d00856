//! What a branch of a `par` can still do, read off its terms without running it.

use crate::protocol::action::{Fault, Kind};
use crate::protocol::reference::state::{self, State, Todo};
use crate::protocol::terms::{ChannelId, Node, Offer, TermId, Terms};
use crate::search::Budget;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

const UNROLLED: &str = "unrolled terms have no views, conversations or bindings";

#[derive(Default)]
pub(super) struct Footprint {
    /// Every channel that it may use, in order.
    pub channels: Vec<ChannelId>,
    /// Every action after which it may end.
    pub last: Vec<(Kind, ChannelId)>,
    pub may_end: bool,
    /// Whether it could fail to reach an end: it has a `loop`, a guard, or what may be a recursion.
    pub may_hang: bool,
}

/// Remembers the footprint of each branch, since few of them make up many states.
#[derive(Default)]
pub(super) struct Footprints(FxHashMap<State, Rc<Footprint>>);

impl Footprints {
    pub fn of(
        &mut self,
        branch: &State,
        terms: &mut Terms,
        budget: &mut Budget<'static>,
    ) -> Result<Rc<Footprint>, Fault> {
        if let Some(known) = self.0.get(branch) {
            return Ok(Rc::clone(known));
        }
        let mut walk = Walk { terms, found: Footprint::default(), pending: Vec::new() };
        walk.state(branch, true)?;
        budget.spend(walk.terms()?)?;
        let mut found = walk.found;
        found.may_end = state::may_end(terms, branch)?;
        found.channels.sort_unstable();
        found.channels.dedup();
        found.last.sort_unstable();
        found.last.dedup();
        budget.store(200 + 4 * found.channels.capacity() + 8 * found.last.capacity())?;
        Ok(Rc::clone(self.0.entry(branch.clone()).or_insert(Rc::new(found))))
    }
}

struct Walk<'t> {
    terms: &'t mut Terms,
    found: Footprint,
    /// Terms to visit, each with whether the branch may end when it does.
    pending: Vec<(TermId, bool)>,
}

impl Walk<'_> {
    fn state(&mut self, mut state: &State, is_last: bool) -> Result<(), Fault> {
        while let Some((todo, rest)) = state.split() {
            let is_last = is_last && state::may_end(self.terms, rest)?;
            match todo {
                Todo::Term(term) | Todo::Stream { term, .. } => self.pending.push((*term, is_last)),
                Todo::Receive(offer, _) => self.action(*offer, is_last),
                Todo::Par(branches, _) => {
                    branches.iter().try_for_each(|branch| self.state(branch, is_last))?
                }
                _ => unreachable!("{UNROLLED}"),
            }
            state = rest;
        }
        Ok(())
    }

    /// Visits the pending terms, and says how many there were.
    fn terms(&mut self) -> Result<usize, Fault> {
        let mut seen = FxHashSet::default();
        while let Some((term, is_last)) = self.pending.pop() {
            let node = self.terms.nodes[term].clone();
            if !seen.insert((term, is_last)) {
                self.found.may_hang |= matches!(node, Node::Call(_));
                continue;
            }
            match node {
                Node::Done | Node::Message(_) | Node::Action(_) | Node::Stream { .. } => {
                    for &offer in node.offers() {
                        self.found.may_hang |= offer.pattern.guard.is_some();
                        self.action(offer, is_last);
                    }
                }
                Node::Sequence(head, tail) => {
                    let head_is_last = is_last && self.terms.may_end(tail)?;
                    self.pending.extend([(head, head_is_last), (tail, is_last)]);
                }
                Node::Choice(_) | Node::Par(_) | Node::Repeat(_) => {
                    self.pending.extend(node.parts().into_iter().map(|part| (part, is_last)))
                }
                Node::Loop(body) => {
                    self.found.may_hang = true;
                    self.pending.push((body, false));
                }
                Node::Call(call) => self.pending.push((self.terms.body(call)?, is_last)),
                _ => unreachable!("{UNROLLED}"),
            }
        }
        Ok(seen.len())
    }

    fn action(&mut self, Offer { kind, pattern }: Offer, is_last: bool) {
        // A message is over only once it is received.
        let kind = if kind == Kind::Send { Kind::Recv } else { kind };
        self.found.channels.push(pattern.channel);
        self.found.last.extend(is_last.then_some((kind, pattern.channel)));
    }
}
