//! The one state search, under lint, MiGo and Go.
//!
//! A language says what follows a state. The search numbers the states, hands them out breadth
//! first, charges them to a [`Budget`], and remembers the edges for runs and for walking backwards.
//!
//! Invariants: states are numbered in order of distance from the start, so the first with a fault
//! has a shortest run among the edges that were followed. After a [`Cutoff`], what was found so far
//! is still true.

mod budget;
mod options;

pub(crate) use budget::{Budget, Cutoff};
pub use options::Options;

use crate::interner::Interner;
use std::borrow::Borrow;
use std::hash::Hash;
use std::ops::Index;
use std::rc::Rc;

/// What a stored value costs beyond its own bytes, roughly: its allocation and its place in a table.
pub(crate) const OVERHEAD: usize = 96;
const NO_EDGE: u32 = u32::MAX;

/// States of type `S`, and edges that carry an action `A`. Indexing gives a state by its number.
pub(crate) struct Search<S: ?Sized, A> {
    states: Interner<Rc<S>>,
    /// For each state, the first and the latest edge into it.
    ends: Vec<[u32; 2]>,
    edges: Vec<Stored<A>>,
    /// How many states have been handed out by [`Search::next_state`], and finished.
    expanded: usize,
    is_expanding: bool,
}

/// An [`Edge`] in few bytes, linked to the one before it that has the same target.
struct Stored<A> {
    source: u32,
    earlier: u32,
    action: A,
}

/// It reads as its action. It is found from its target, so it need not spend bytes on that.
#[derive(Clone, Copy, derive_more::Deref)]
pub(crate) struct Edge<A> {
    pub source: usize,
    #[deref]
    pub action: A,
}

impl<S: ?Sized + Eq + Hash, A: Copy> Search<S, A> {
    pub fn new() -> Self {
        let (states, ends, edges, expanded, is_expanding) = Default::default();
        Search { states, ends, edges, expanded, is_expanding }
    }

    /// The number of `state`, and whether it is new. The first is the start. Any other new one
    /// needs an edge, if it is to have a path.
    pub fn number(
        &mut self,
        state: impl Borrow<S> + Into<Rc<S>>,
        bytes: impl FnOnce(&S) -> usize,
        budget: &mut Budget<'_>,
    ) -> Result<(usize, bool), Cutoff> {
        if let Some(number) = self.find(state.borrow()) {
            return Ok((number, false));
        }
        budget.admit(self.len() + 1, OVERHEAD + bytes(state.borrow()))?;
        self.ends.push([NO_EDGE; 2]);
        Ok((self.states.add(state.into()) as usize, true))
    }

    pub fn find(&self, state: &S) -> Option<usize> {
        self.states.get_index_of(state)
    }

    /// Keeps the edge even if it fails, since its target may have no other.
    pub fn connect(
        &mut self,
        source: usize,
        action: A,
        target: usize,
        budget: &mut Budget<'_>,
    ) -> Result<(), Cutoff> {
        let (index, [first, earlier]) = (self.edges.len() as u32, self.ends[target]);
        self.ends[target] = [first.min(index), index];
        self.edges.push(Stored { source: source as u32, earlier, action });
        budget.store(size_of::<Stored<A>>())
    }

    /// The next state to expand. Asking says that the one before it has all its edges.
    pub fn next_state(&mut self) -> Option<usize> {
        self.expanded += usize::from(self.is_expanding);
        self.is_expanding = self.expanded < self.len();
        self.is_expanding.then_some(self.expanded)
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The states before this one have all their edges.
    pub fn expanded(&self) -> usize {
        self.expanded
    }

    pub fn edge(&self, index: usize) -> Edge<A> {
        let Stored { source, action, .. } = self.edges[index];
        Edge { source: source as usize, action }
    }

    pub fn edges(&self) -> impl ExactSizeIterator<Item = Edge<A>> {
        (0..self.edges.len()).map(|index| self.edge(index))
    }

    /// The edges into `state`, the latest first.
    pub fn incoming(&self, state: usize) -> impl Iterator<Item = Edge<A>> {
        let listed = |index: u32| (index != NO_EDGE).then_some(index as usize);
        let earlier = move |&index: &usize| listed(self.edges[index].earlier);
        std::iter::successors(listed(self.ends[state][1]), earlier).map(|index| self.edge(index))
    }

    /// The edge by which `state` was first reached.
    pub fn origin(&self, state: usize) -> Option<Edge<A>> {
        (state > 0).then(|| self.edge(self.ends[state][0] as usize))
    }

    /// The edges of a shortest path from the start to `state`.
    pub fn path_to(&self, state: usize) -> Vec<Edge<A>> {
        let back = std::iter::successors(self.origin(state), |edge| self.origin(edge.source));
        let mut path = Vec::from_iter(back);
        path.reverse();
        path
    }
}

impl<S: ?Sized, A> Index<usize> for Search<S, A> {
    type Output = Rc<S>;

    fn index(&self, number: usize) -> &Rc<S> {
        &self.states[number as u32]
    }
}
