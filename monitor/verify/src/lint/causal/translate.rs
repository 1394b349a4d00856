//! Turns a protocol's terms into one [`Part`], and that into each role's view.
//!
//! Recursion is in last place, so calls are a system of linear equations, `X = A; X or B`, which
//! Arden's rule solves: `X = repeat { A } B`.
//!
//! The monitor's `view` cannot serve here. It expands the syntax again for each role, with numbers
//! of its own and with any number of conversations, where lint needs one numbering and two. A seeded
//! test has the monitor follow lint's runs.

use super::parts::{DONE, NEVER, Part, PartId, Parts};
use crate::limit::Limit;
use crate::protocol::action::{Fault, Kind};
use crate::protocol::reference::rewrite::closing;
use crate::protocol::terms::{CallId, Node, Offer, Pattern, RoleId, TermId, Terms};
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

pub(super) fn whole(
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
            Node::Send(pattern) => self.action(Kind::Send, pattern),
            Node::Sync(pattern) => self.action(Kind::Sync, pattern),
            Node::Close(pattern) => self.action(Kind::Close, pattern),
            Node::Stream(patterns, close) => {
                let sends: Vec<_> =
                    patterns.iter().map(|&it| self.action(Kind::Send, it)).collect();
                let round = self.parts.choice(&sends).unwrap_or(DONE);
                let rounds = self.parts.repeat(round);
                let close = close.map(|span| self.action(Kind::Close, closing(patterns[0], span)));
                self.parts.sequence(&[rounds], close.unwrap_or(DONE))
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

    fn action(&mut self, kind: Kind, pattern: Pattern) -> PartId {
        let (from, to) = self.terms.channels[pattern.channel];
        self.parts.add(match kind {
            Kind::Send => Part::Message(pattern, [from, to]),
            Kind::Close => Part::Action(Offer { kind, pattern }, [from, from]),
            _ => Part::Action(Offer { kind, pattern }, [from, to]),
        })
    }

    fn call(&mut self, call: CallId) -> Result<Paths, Fault> {
        let paths = match self.calls.get(&call).cloned() {
            Some(None) => return Ok(Paths::from([(Some(call), DONE)])),
            Some(Some(paths)) => self.substitute(paths)?,
            None => {
                self.calls.insert(call, None);
                let body = self.terms.body(call)?;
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

impl Parts {
    /// `whole` with everyone's actions but `role`'s left out.
    pub fn view(&mut self, whole: PartId, role: RoleId) -> PartId {
        self.project(whole, role, &mut FxHashMap::default())
    }

    fn project(
        &mut self,
        id: PartId,
        role: RoleId,
        known: &mut FxHashMap<PartId, PartId>,
    ) -> PartId {
        if let Some(&view) = known.get(&id) {
            return view;
        }
        self.steps += 1;
        let mut each = |parts: &mut Parts, inner: &[PartId]| -> Vec<PartId> {
            inner.iter().map(|&inner| parts.project(inner, role, known)).collect()
        };
        let view = match self.get(id).clone() {
            Part::Done | Part::Never => id,
            Part::Action(_, roles) if roles.contains(&role) => id,
            Part::Action(..) | Part::Owed(..) => DONE,
            Part::Message(pattern, [from, to]) => {
                let own = [(Kind::Send, from), (Kind::Recv, to)].into_iter();
                let own = own.filter(|(_, actor)| *actor == role);
                let own = own.map(|(kind, _)| Part::Action(Offer { kind, pattern }, [role; 2]));
                let own: Vec<_> = own.map(|part| self.add(part)).collect();
                self.sequence(&own, DONE)
            }
            Part::Sequence(..) => {
                let links: Vec<_> = self.links(id).collect();
                let links = each(self, &links);
                self.sequence(&links, DONE)
            }
            Part::Choice(branches) => {
                let branches = each(self, &branches);
                self.choice(&branches).unwrap_or(NEVER)
            }
            Part::Par(branches) => {
                let branches = each(self, &branches);
                self.par(&branches)
            }
            Part::Repeat(body) => {
                let body = each(self, &[body])[0];
                self.repeat(body)
            }
        };
        known.insert(id, view);
        view
    }
}
