//! What the compiler holds while it works. Its steps are in [`build`](super::build),
//! [`determinise`](super::determinise) and [`moves`](super::moves).

use super::edge::{Key, LaneId, ParId, RegionId, StateId};
use super::obstacle::Obstacle;
use super::tables::Tables;
use crate::interner::Interner;
use crate::limit::Meter;
use crate::terms::{GuardId, LabelId, TermId, Terms};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(super) struct Compiler<'a> {
    pub terms: &'a mut Terms,
    pub tables: Tables,
    pub automata: Automata,
    /// Each is a frame, the stack below it, and its height.
    pub stacks: Interner<(Frame, u32, u16)>,
    /// The branches of each `par` that is multiplied out, as it runs.
    pub products: Interner<Stacks>,
    /// The size up to which a `par` is, and above zero, that any is.
    pub flat_size: usize,
    pub flat: usize,
    pub flat_pars: FxHashMap<(TermId, bool), bool>,
    /// The lanes on which a region with children has edges of its own.
    pub direct: Vec<(LaneId, RegionId)>,
    pub budget: Meter,
}

/// The automata of one region while they are built.
#[derive(Default)]
pub(super) struct Automata {
    pub numbers: FxHashMap<Stacks, StateId>,
    pub unexplored: Vec<(StateId, Stacks)>,
    /// The distinct `par`s that its states can begin.
    pub pars: Vec<(TermId, ParId)>,
    pub par_numbers: FxHashMap<TermId, ParId>,
    // The moves of the state being explored.
    pub moves: Vec<Move>,
    pub par_moves: Vec<(TermId, Stacks)>,
}

pub(super) type Built<T> = Result<T, Obstacle>;

/// What is still to do: a [`Frame`] on top of another stack, by number.
pub(super) type Stack = u32;
pub(super) const EMPTY: Stack = Stack::MAX;
pub(super) type Stacks = SmallVec<[Stack; 4]>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Frame {
    Term(TermId),
    /// The receive that this send owes, on the lane that it took.
    Receive(TermId, LaneId),
    /// This stream, with messages in flight.
    Flowing {
        stream: TermId,
        closed: bool,
    },
    /// This `each`, with a conversation that may not end.
    Busy(TermId),
    /// A `par` that has no regions of its own: the number of its list of branches.
    Product(u32),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Move {
    pub key: Key,
    pub label: LabelId,
    pub guard: Option<GuardId>,
    pub to: Stack,
}
