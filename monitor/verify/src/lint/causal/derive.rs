//! What a part allows, and what is left of it after an action: Brzozowski's derivative.

use super::parts::{DONE, Part, PartId, Parts, bit};
use crate::lint::graph::{Graph, actors};
use crate::protocol::action::Kind;
use crate::protocol::terms::{ChannelId, Offer, RoleId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// The bytes of an entry in one of the tables of answers, with its share of the empty ones.
const ENTRY: usize = 64;

/// A concrete action. A receive has the symbol of the message's send.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Action {
    pub kind: Kind,
    pub channel: ChannelId,
    pub symbol: u32,
}

impl Action {
    pub fn fits(self, offer: &Offer, graph: &Graph<impl Sized>) -> bool {
        let symbol = &graph.symbols[self.symbol];
        offer.kind == self.kind
            && symbol.matches(&graph.terms, &Offer { kind: symbol.kind, ..*offer })
    }

    pub fn roles(self, graph: &Graph<impl Sized>) -> [RoleId; 2] {
        actors(&graph.terms, (self.kind, self.channel))
    }
}

/// Parts, and the answers about them that have been worked out.
#[derive(Default)]
pub(super) struct Derivatives {
    pub parts: Parts,
    /// Set by [`Derivatives::after`] when it reads an action in two ways.
    pub has_forked: bool,
    after: FxHashMap<(PartId, Action), (Option<PartId>, bool)>,
    without: FxHashMap<(PartId, RoleId), Option<PartId>>,
    offers: FxHashMap<PartId, Rc<[Offer]>>,
}

impl Derivatives {
    /// What is left of `id` after `action`, if it allows that.
    pub fn after(
        &mut self,
        id: PartId,
        action: Action,
        graph: &Graph<impl Sized>,
    ) -> Option<PartId> {
        let role = action.roles(graph)[0];
        self.parts.steps += 1;
        if self.parts.facts(id).roles & bit(role) == 0 {
            return None;
        }
        let part = match self.parts.get(id).clone() {
            Part::Action(offer, _) => return action.fits(&offer, graph).then_some(DONE),
            Part::Message(send, [_, to]) => {
                let owed = Part::Owed(action.symbol, to);
                return action.fits(&send, graph).then(|| self.parts.add(owed));
            }
            Part::Owed(symbol, _) => {
                return (action.kind == Kind::Recv && action.symbol == symbol).then_some(DONE);
            }
            part => part,
        };
        if let Some(&(known, forks)) = self.after.get(&(id, action)) {
            self.has_forked |= forks;
            return known;
        }
        let had_forked = std::mem::take(&mut self.has_forked);
        let mut found = Vec::new();
        match part {
            Part::Choice(branches) => {
                found.extend(branches.iter().filter_map(|&it| self.after(it, action, graph)))
            }
            Part::Par(branches) => {
                for (index, &branch) in branches.iter().enumerate() {
                    if let Some(moved) = self.after(branch, action, graph) {
                        let all = [&branches[..index], &[moved], &branches[index + 1..]].concat();
                        found.push(self.parts.par(&all));
                    }
                }
            }
            Part::Repeat(body) => {
                let earlier = self.overtaken(id, action.roles(graph));
                found.extend(self.inside(earlier.as_slice(), (body, id), action, graph));
            }
            _ => {
                let (mut earlier, mut rest) = (Vec::new(), id);
                while self.parts.facts(rest).roles & bit(role) != 0 {
                    let (link, tail) = self.parts.split(rest);
                    found.extend(self.inside(&earlier, (link, tail), action, graph));
                    let Some(left) = self.overtaken(link, action.roles(graph)) else { break };
                    earlier.push(left);
                    rest = tail;
                }
            }
        }
        let left = self.parts.choice(&found);
        self.parts.bytes += ENTRY;
        let forks = self.has_forked || found.iter().any(|&reading| reading != found[0]);
        self.after.insert((id, action), (left, forks));
        self.has_forked = had_forked || forks;
        left
    }

    /// What is left if `link` takes the action, between `earlier` and `tail`.
    fn inside(
        &mut self,
        earlier: &[PartId],
        (link, tail): (PartId, PartId),
        action: Action,
        graph: &Graph<impl Sized>,
    ) -> Option<PartId> {
        let moved = self.after(link, action, graph)?;
        let mut readings = self.parts.branches(moved).to_vec();
        for reading in &mut readings {
            let rest = self.parts.sequence(&[*reading], tail);
            *reading = self.parts.sequence(earlier, rest);
        }
        self.parts.choice(&readings)
    }

    fn overtaken(&mut self, id: PartId, [one, other]: [RoleId; 2]) -> Option<PartId> {
        let left = self.without(id, one)?;
        if one == other { Some(left) } else { self.without(left, other) }
    }

    /// The runs of `id` that end with no action of `role`, if there are any.
    fn without(&mut self, id: PartId, role: RoleId) -> Option<PartId> {
        self.parts.steps += 1;
        let part = match self.parts.get(id).clone() {
            Part::Done => return Some(id),
            Part::Never => return None,
            Part::Action(_, roles) | Part::Message(_, roles) => {
                return (!roles.contains(&role)).then_some(id);
            }
            Part::Owed(_, receiver) => return (receiver != role).then_some(id),
            part => part,
        };
        if let Some(&known) = self.without.get(&(id, role)) {
            return known;
        }
        let mut all = |inner: &[PartId]| -> Option<Vec<PartId>> {
            inner.iter().map(|&inner| self.without(inner, role)).collect()
        };
        let left = match part {
            Part::Par(branches) => all(&branches).map(|branches| self.parts.par(&branches)),
            Part::Repeat(body) => Some(all(&[body]).map_or(DONE, |it| self.parts.repeat(it[0]))),
            Part::Choice(branches) => {
                let left: Vec<_> = branches.iter().filter_map(|&it| all(&[it])).flatten().collect();
                self.parts.choice(&left)
            }
            _ => {
                let links: Vec<_> = self.parts.links(id).collect();
                let left: Option<Vec<_>> = links.iter().map(|&it| self.without(it, role)).collect();
                left.map(|links| self.parts.sequence(&links, DONE))
            }
        };
        self.parts.bytes += ENTRY;
        self.without.insert((id, role), left);
        left
    }

    /// The actions that `id` allows with no overtaking, in order.
    pub fn offers(&mut self, id: PartId) -> Rc<[Offer]> {
        if let Some(known) = self.offers.get(&id) {
            return Rc::clone(known);
        }
        let mut offers = self.statements(id, true);
        offers.sort();
        offers.dedup();
        self.parts.bytes += ENTRY + size_of_val(&*offers);
        Rc::clone(self.offers.entry(id).or_insert(offers.into()))
    }

    /// The actions in `id`, or only those that can come first.
    pub fn statements(&mut self, id: PartId, only_first: bool) -> Vec<Offer> {
        let (mut found, mut pending, mut seen) = (Vec::new(), vec![id], FxHashSet::default());
        while let Some(id) = pending.pop() {
            match self.parts.get(id) {
                _ if !seen.insert(id) => {}
                Part::Done | Part::Never | Part::Owed(..) => {}
                &Part::Action(offer, _) | &Part::Message(offer, _) => found.push(offer),
                &Part::Sequence(head, tail) => {
                    pending.push(head);
                    pending.extend((!only_first || self.parts.facts(head).may_end).then_some(tail));
                }
                Part::Choice(inner) | Part::Par(inner) => pending.extend_from_slice(inner),
                &Part::Repeat(body) => pending.push(body),
            }
        }
        self.parts.steps += seen.len();
        found
    }
}
