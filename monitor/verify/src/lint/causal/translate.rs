//! Turns the terms of a protocol, or of a view of it, into one [`Part`].
//!
//! Recursion is in last place, so calls are a system of linear equations, `X = A; X or B`, which
//! Arden's rule solves: `X = repeat { A } B`.

use super::parts::{DONE, NEVER, Part, PartId, Parts};
use crate::limit::Limit;
use crate::lint::graph::{actors, sort};
use crate::protocol::action::Fault;
use crate::protocol::terms::{CallId, Node, Offer, TermId, Terms};
use crate::search::Budget;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// Bounds every recursion over parts.
const NESTING: Limit = Limit::new(400, "nested blocks and calls");

/// The paths through a term: to its end (`None`), or to a call that is still being solved.
type Paths = BTreeMap<Option<CallId>, PartId>;

struct Translation<'a> {
    terms: &'a mut Terms,
    parts: &'a mut Parts,
    budget: &'a mut Budget<'static>,
    /// `None` while a call's body is being translated.
    calls: FxHashMap<CallId, Option<Paths>>,
    depth: usize,
}

pub(super) fn root(
    terms: &mut Terms,
    parts: &mut Parts,
    budget: &mut Budget<'static>,
) -> Result<PartId, Fault> {
    let root = terms.root;
    Translation { terms, parts, budget, calls: FxHashMap::default(), depth: 0 }.part(root)
}

impl Translation<'_> {
    /// A term that is not in last place, and so leads to no open call.
    fn part(&mut self, term: TermId) -> Result<PartId, Fault> {
        Ok(self.paths(term)?.get(&None).copied().unwrap_or(NEVER))
    }

    fn paths(&mut self, mut term: TermId) -> Result<Paths, Fault> {
        self.depth += 1;
        NESTING.check(self.depth)?;
        let mut heads = Vec::new();
        while let Node::Sequence(head, tail) = self.terms.nodes[term] {
            heads.push(self.part(head)?);
            term = tail;
        }
        let last = match self.terms.nodes[term].clone() {
            Node::Call(call) => self.call(call)?,
            Node::Choice(branches) => {
                let paths = branches.iter().map(|&branch| self.paths(branch));
                let paths = paths.collect::<Result<Vec<_>, _>>()?;
                self.either(paths)
            }
            block => Paths::from([(None, self.block(block)?)]),
        };
        self.depth -= 1;
        self.after(&heads, last)
    }

    fn block(&mut self, node: Node) -> Result<PartId, Fault> {
        Ok(match node {
            Node::Done => DONE,
            Node::Message(send) => self.message(send),
            Node::Action(offer) => self.action(offer),
            Node::Stream { offers, has_close } => {
                let (sends, close) = offers.split_at(offers.len() - usize::from(has_close));
                let sends: Vec<_> = sends.iter().map(|&send| self.message(send)).collect();
                let round = self.parts.choice(&sends).unwrap_or(DONE);
                let rounds = self.parts.repeat(round);
                let close = close.first().map_or(DONE, |&close| self.action(close));
                self.parts.sequence(&[rounds], close)
            }
            Node::Par(branches) => {
                let branches = branches.iter().map(|&branch| self.part(branch));
                let branches = branches.collect::<Result<Vec<_>, _>>()?;
                self.parts.par(&branches)
            }
            Node::Repeat(body) | Node::Loop(body) => {
                let body = self.part(body)?;
                let rounds = self.parts.repeat(body);
                let end = if matches!(node, Node::Loop(_)) { NEVER } else { DONE };
                self.parts.sequence(&[rounds], end)
            }
            _ => unreachable!("`paths` follows the others, and lint's terms have no conversations"),
        })
    }

    fn action(&mut self, offer: Offer) -> PartId {
        self.parts.add(Part::Action(offer, actors(self.terms, sort(&offer))))
    }

    fn message(&mut self, send: Offer) -> PartId {
        self.parts.add(Part::Message(send, self.terms.channels[send.pattern.channel].into()))
    }

    fn call(&mut self, call: CallId) -> Result<Paths, Fault> {
        let paths = match self.calls.get(&call).cloned() {
            Some(None) => return Ok(Paths::from([(Some(call), DONE)])),
            Some(Some(paths)) => self.substitute(paths)?,
            None => {
                self.calls.insert(call, None);
                let body = self.terms.written_body(call)?;
                let mut paths = self.paths(body)?;
                let again = paths.remove(&Some(call)).map(|round| self.parts.repeat(round));
                if paths.is_empty() {
                    paths.insert(None, NEVER);
                }
                self.after(again.as_slice(), paths)?
            }
        };
        self.calls.insert(call, Some(paths.clone()));
        Ok(paths)
    }

    /// Follows the calls that were open when `paths` was found, and have been solved since.
    fn substitute(&mut self, paths: Paths) -> Result<Paths, Fault> {
        let mut all = Vec::new();
        for (target, path) in paths {
            let onward = target.map_or(Ok(Paths::from([(None, DONE)])), |call| self.call(call))?;
            all.push(self.after(&[path], onward)?);
        }
        Ok(self.either(all))
    }

    fn after(&mut self, heads: &[PartId], mut paths: Paths) -> Result<Paths, Fault> {
        for path in paths.values_mut() {
            *path = self.parts.sequence(heads, *path);
            NESTING.check(self.parts.facts(*path).height)?;
            self.parts.charge(self.budget)?;
        }
        Ok(paths)
    }

    fn either(&mut self, all: Vec<Paths>) -> Paths {
        let mut by_target = BTreeMap::<_, Vec<_>>::new();
        for (target, path) in all.into_iter().flatten() {
            by_target.entry(target).or_default().push(path);
        }
        let merge = |(target, paths): (_, Vec<_>)| Some((target, self.parts.choice(&paths)?));
        by_target.into_iter().filter_map(merge).collect()
    }
}
