//! What an [`each`](super::each) compiles to: one automaton, and for each lane the way to its conversation.

use super::edge::{LaneId, StateId};
use crate::digest::Probe;
use crate::expr::Expr;
use crate::terms::EachId;
use std::{ops::Range, sync::Arc};

/// The automaton of one `each`.
#[derive(Clone, Default)]
pub(super) struct Body {
    /// The first is its start.
    pub states: Range<StateId>,
    pub lane: LaneId,
    /// Its position among the `each`es of the same conversation, or among the outermost.
    pub place: usize,
    /// How many `each`es it holds directly.
    pub nested: usize,
}

/// The way to the conversation of an action on one lane.
pub(super) struct Path {
    pub lane: LaneId,
    /// The `each`es around it, outermost first. All have names, but perhaps the last.
    pub eaches: Vec<EachId>,
    /// For each name, the part of the message that is its key. `None` if a role's index is.
    pub parts: Vec<Option<Expr>>,
    /// What a digest must know to stand in for the message, if one can.
    pub probe: Option<Probe>,
    /// In an `each` with no name, the one state that takes each kind of action.
    pub sources: [Option<StateId>; 4],
    pub hops: Option<Hops>,
}

/// What one label does to a conversation in each state.
#[derive(Clone)]
pub(super) struct Hops {
    pub start: StateId,
    /// For a send and for a receive, from the start state on.
    pub by_state: Arc<[[Option<Hop>; 2]]>,
}

#[derive(Clone, Copy)]
pub(super) struct Hop {
    pub target: StateId,
    /// The fewest and the most items that the value may have.
    pub lengths: [u16; 2],
    /// What it adds to the number of conversations that may not end.
    pub unfinished: i8,
    /// Whether its target may not end.
    pub owes: bool,
    pub is_over: bool,
}
