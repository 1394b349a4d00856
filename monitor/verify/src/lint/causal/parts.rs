//! Regular expressions over actions, for a role's view and for the whole protocol alike.
//!
//! Sequence is *weak* here: it orders only the actions of one role, and a send before its receive.
//! An action may thus overtake statements that leave its role out, and in doing so rules out those
//! of their branches that do not (Rensink and Wehrheim's permission relation). In a view every
//! action has the same role, so there it is the ordinary sequence.
//!
//! Invariants: equal parts have one number, a sequence's head is no sequence, and a choice is a set.

use crate::interner::Interner;
use crate::protocol::action::Fault;
use crate::protocol::terms::{Offer, RoleId};
use crate::search::Budget;
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct PartId(u32);

pub(super) const DONE: PartId = PartId(0);
/// Does nothing and may not end. It stands after the rounds of a `loop`.
pub(super) const NEVER: PartId = PartId(1);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Done,
    Never,
    /// One action, of these roles.
    Action(Offer, [RoleId; 2]),
    /// A send from the first role, and then the second's receive of that message.
    Message(Offer, [RoleId; 2]),
    /// This role's receive of the message that has this symbol.
    Owed(u32, RoleId),
    Sequence(PartId, PartId),
    Choice(Rc<[PartId]>),
    Par(Rc<[PartId]>),
    Repeat(PartId),
}

#[derive(Clone, Copy)]
pub(super) struct Facts {
    pub may_end: bool,
    /// The [`bit`] of each role that acts in it. Roles share bits, so only a clear one is certain.
    pub roles: u64,
    /// How many actions it spells out, along the longest branch of each choice.
    pub size: usize,
    /// How deep a function recurses that follows the tails of sequences with a loop.
    pub height: usize,
}

pub(super) fn bit(role: RoleId) -> u64 {
    1 << (role % 64)
}

pub(super) struct Parts {
    all: Interner<Part>,
    facts: Vec<Facts>,
    /// Steps taken and bytes stored since these were last charged to a budget.
    pub steps: usize,
    pub bytes: usize,
}

impl Default for Parts {
    fn default() -> Parts {
        let mut parts = Parts { all: Interner::default(), facts: Vec::new(), steps: 0, bytes: 0 };
        parts.add(Part::Done);
        parts.add(Part::Never);
        parts
    }
}

impl Parts {
    pub fn get(&self, id: PartId) -> &Part {
        &self.all[id.0]
    }

    pub fn facts(&self, id: PartId) -> Facts {
        self.facts[id.0 as usize]
    }

    pub fn charge(&mut self, budget: &mut Budget) -> Result<(), Fault> {
        budget.spend(std::mem::take(&mut self.steps))?;
        Ok(budget.store(std::mem::take(&mut self.bytes))?)
    }

    /// Numbers a part as it is. The other constructors keep the invariants.
    pub fn add(&mut self, part: Part) -> PartId {
        let width = match &part {
            Part::Choice(parts) | Part::Par(parts) => parts.len(),
            _ => 0,
        };
        self.steps += 1 + width / 4;
        let id = self.all.add(part);
        if id as usize == self.facts.len() {
            self.facts.push(self.facts_of(&self.all[id]));
            self.bytes += 4 * size_of::<Part>() + 2 * size_of::<Facts>() + 4 * width;
        }
        PartId(id)
    }

    fn facts_of(&self, part: &Part) -> Facts {
        let leaf = |may_end, roles| Facts { may_end, roles, size: 1, height: 0 };
        let both = |a: Facts, b: Facts| Facts {
            may_end: a.may_end && b.may_end,
            roles: a.roles | b.roles,
            size: a.size.saturating_add(b.size),
            height: a.height.max(b.height),
        };
        let either = |a: Facts, b: Facts| Facts {
            may_end: a.may_end || b.may_end,
            size: a.size.max(b.size),
            ..both(a, b)
        };
        let inside = |&id: &PartId| Facts { height: self.facts(id).height + 1, ..self.facts(id) };
        match part {
            Part::Done => leaf(true, 0),
            Part::Never => leaf(false, 0),
            Part::Action(_, [one, other]) | Part::Message(_, [one, other]) => {
                leaf(false, bit(*one) | bit(*other))
            }
            Part::Owed(_, role) => leaf(false, bit(*role)),
            Part::Sequence(head, tail) => both(inside(head), self.facts(*tail)),
            Part::Choice(parts) => parts.iter().map(inside).fold(leaf(false, 0), either),
            Part::Par(parts) => parts.iter().map(inside).fold(leaf(true, 0), both),
            Part::Repeat(body) => Facts { may_end: true, ..inside(body) },
        }
    }

    /// The first link of a sequence and the rest. Any other part is a sequence of one.
    pub fn split(&self, id: PartId) -> (PartId, PartId) {
        match *self.get(id) {
            Part::Sequence(head, tail) => (head, tail),
            _ => (id, DONE),
        }
    }

    pub fn links(&self, mut id: PartId) -> impl Iterator<Item = PartId> {
        std::iter::from_fn(move || {
            let (head, tail) = Some(self.split(id)).filter(|_| id != DONE)?;
            id = tail;
            Some(head)
        })
    }

    /// The branches of a choice. Any other part is a choice of one.
    pub fn branches(&self, id: PartId) -> Rc<[PartId]> {
        match self.get(id) {
            Part::Choice(branches) => Rc::clone(branches),
            _ => Rc::new([id]),
        }
    }

    /// Each of `heads`, and then `tail`.
    pub fn sequence(&mut self, heads: &[PartId], mut tail: PartId) -> PartId {
        let links: Vec<PartId> = heads.iter().flat_map(|&head| self.links(head)).collect();
        for link in links.into_iter().rev() {
            let (next, rest) = self.split(tail);
            if self.absorbs(next, link) {
                continue;
            }
            if self.absorbs(link, next) {
                tail = rest;
            }
            let stands_alone = tail == DONE || link == NEVER;
            tail = if stands_alone { link } else { self.add(Part::Sequence(link, tail)) };
        }
        tail
    }

    /// Whether both repeat, and each round of `narrow` is one of `wide`. Overtaking a `repeat`
    /// leaves such a narrower copy of it behind, and these would pile up.
    fn absorbs(&self, wide: PartId, narrow: PartId) -> bool {
        let (&Part::Repeat(wide), &Part::Repeat(narrow)) = (self.get(wide), self.get(narrow))
        else {
            return false;
        };
        let wide = self.branches(wide);
        self.branches(narrow).iter().all(|round| wide.binary_search(round).is_ok())
    }

    /// `None` if there is no branch.
    pub fn choice(&mut self, branches: &[PartId]) -> Option<PartId> {
        let mut all = Vec::new();
        branches.iter().for_each(|&branch| all.extend_from_slice(&self.branches(branch)));
        all.sort_unstable();
        all.dedup();
        match all[..] {
            [] => None,
            [only] => Some(only),
            _ => Some(self.add(Part::Choice(all.into()))),
        }
    }

    pub fn par(&mut self, branches: &[PartId]) -> PartId {
        let mut all = Vec::new();
        for &branch in branches {
            match self.get(branch) {
                Part::Done => {}
                Part::Par(inner) => all.extend_from_slice(inner),
                _ => all.push(branch),
            }
        }
        all.sort_unstable();
        match all[..] {
            [] => DONE,
            [only] => only,
            _ => self.add(Part::Par(all.into())),
        }
    }

    pub fn repeat(&mut self, body: PartId) -> PartId {
        let mut rounds = self.branches(body).to_vec();
        rounds.retain(|&round| round != DONE && round != NEVER);
        self.choice(&rounds).map_or(DONE, |body| self.add(Part::Repeat(body)))
    }
}
