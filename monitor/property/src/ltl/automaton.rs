//! Rewrites a formula one step at a time, and remembers each step.
//!
//! A state is a remainder in canonical form. Its successor depends only on which atoms are true,
//! so all copies of a `forall` share one automaton, and a warm step is one table look-up.

use super::rule::{FALSE, Node, NodeId, Rule, TRUE};
use crate::clauses::{Clause, conjoin_any, normalise};
use crate::limit::{Limited, Work};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};
use std::sync::Arc;

pub(super) type State = u32;
pub(super) const VIOLATED: State = 0;
pub(super) const SATISFIED: State = 1;
const UNEXPLORED: State = State::MAX;

/// Up to this many atoms, a state has a table row with a column for every valuation.
pub(super) const DENSE_ATOMS: usize = 6;
/// The size, in rough words, that the memory of steps may gain before it is dropped.
const MEMORY: usize = 1 << 18;

/// A bit for each atom that is true, in a formula that has a dense table.
pub(super) type Valuation = u8;

pub(super) type Remainder = Arc<[Clause<NodeId>]>;

#[derive(Clone, Debug, Default)]
pub(super) struct Automaton {
    dense: Vec<State>,
    sparse: FxHashMap<(State, SmallVec<[u64; 2]>), State>,
    remainders: IndexSet<Remainder, FxBuildHasher>,
    row: usize,
    size: usize,
    /// The size that the states in use had when the memory was last dropped.
    base: usize,
}

impl Automaton {
    pub fn new(rule: &Rule) -> Automaton {
        let row = if rule.atoms.len() <= DENSE_ATOMS { 1 << rule.atoms.len() } else { 0 };
        let mut automaton = Automaton { row, ..Automaton::default() };
        automaton.state(Arc::new([Clause::new()]));
        automaton.state(Arc::new([]));
        automaton
    }

    pub fn start(&mut self, rule: &Rule) -> State {
        self.state(Arc::new([smallvec![rule.root]]))
    }

    pub fn remainder(&self, state: State) -> &Remainder {
        &self.remainders[state as usize]
    }

    /// The successor of `state`, if this step was taken before. An atom is true if its count is not 0.
    #[inline]
    pub fn known(&self, state: State, counts: &[u32]) -> Option<State> {
        if counts.len() > DENSE_ATOMS {
            return self.known_sparse(state, counts);
        }
        Some(self.dense[cell(state, counts)]).filter(|&next| next != UNEXPLORED)
    }

    /// The successor of `state` in a dense table, if it is known and decides nothing.
    #[inline(always)]
    pub fn undecided(&self, state: State, valuation: Valuation) -> Option<State> {
        let next = *self.dense.get(state as usize * self.row + valuation as usize)?;
        (SATISFIED + 1..UNEXPLORED).contains(&next).then_some(next)
    }

    #[inline(never)]
    fn known_sparse(&self, state: State, counts: &[u32]) -> Option<State> {
        self.sparse.get(&(state, counts.chunks(64).map(bits).collect())).copied()
    }

    /// Works out the successor of `state`.
    #[cold]
    pub fn explore(&mut self, rule: &Rule, state: State, counts: &[u32]) -> Limited<State> {
        let rewrite = Rewrite { nodes: &rule.nodes, counts, work: &Work::default() };
        let mut next = Vec::new();
        for clause in self.remainder(state).iter() {
            rewrite.any(clause, &mut next)?;
        }
        normalise(&mut next, rewrite.work)?;
        let next = self.state(next.into());
        if counts.len() > DENSE_ATOMS {
            self.size += 4 + counts.len() / 64;
            self.sparse.insert((state, counts.chunks(64).map(bits).collect()), next);
        } else {
            self.dense[cell(state, counts)] = next;
        }
        Ok(next)
    }

    pub fn is_crowded(&self) -> bool {
        self.size > 2 * self.base + MEMORY
    }

    /// Forgets everything but the states `in_use`, and renumbers those.
    pub fn forget<'a>(&mut self, rule: &Rule, in_use: impl Iterator<Item = &'a mut State>) {
        let old = std::mem::replace(self, Automaton::new(rule));
        for state in in_use {
            *state = self.state(old.remainder(*state).clone());
        }
        self.base = self.size;
    }

    fn state(&mut self, remainder: Remainder) -> State {
        let size = 8 + self.row / 2 + remainder.iter().map(|c| 3 + c.len()).sum::<usize>();
        let (state, is_new) = self.remainders.insert_full(remainder);
        if is_new {
            self.size += size;
            self.dense.resize(self.dense.len() + self.row, UNEXPLORED);
        }
        state as State
    }
}

#[inline]
fn bits(counts: &[u32]) -> u64 {
    counts.iter().rfold(0, |bits, &count| bits << 1 | u64::from(count != 0))
}

#[inline]
fn cell(state: State, counts: &[u32]) -> usize {
    (state as usize) << counts.len() | bits(counts) as usize
}

/// One step of rewriting. Each method adds to a conjunction what is owed from the next event on.
struct Rewrite<'a> {
    nodes: &'a [Node],
    counts: &'a [u32],
    work: &'a Work,
}

impl Rewrite<'_> {
    fn any(&self, parts: &[NodeId], out: &mut Vec<Clause<NodeId>>) -> Limited<()> {
        conjoin_any(parts, out, self.work, |&part, out| self.now(part, out))
    }

    /// One of two ways, each of which is `now && X next`.
    fn either(&self, ways: [(NodeId, NodeId); 2], out: &mut Vec<Clause<NodeId>>) -> Limited<()> {
        conjoin_any(ways, out, self.work, |(now, next), out| {
            later(next, out);
            self.now(now, out)
        })
    }

    fn now(&self, id: NodeId, out: &mut Vec<Clause<NodeId>>) -> Limited<()> {
        self.work.spend(1)?;
        match self.nodes[id as usize] {
            Node::Constant(_) => later(id, out),
            Node::Atom { atom, holds } if (self.counts[atom as usize] != 0) == holds => {}
            Node::Atom { .. } => later(FALSE, out),
            Node::And(ref parts) => parts.iter().try_for_each(|&part| self.now(part, out))?,
            Node::Or(ref parts) => self.any(parts, out)?,
            Node::Next(next) => later(next, out),
            // `g || (f && X (f U g))`
            Node::Until(f, g) => self.either([(g, TRUE), (f, id)], out)?,
            // `g && (f || X (f R g))`
            Node::Release(f, g) => {
                self.now(g, out)?;
                self.either([(f, TRUE), (TRUE, id)], out)?;
            }
        }
        Ok(())
    }
}

fn later(id: NodeId, out: &mut Vec<Clause<NodeId>>) {
    match id {
        TRUE => {}
        FALSE => out.push(Clause::new()),
        _ => out.push(smallvec![id]),
    }
}
