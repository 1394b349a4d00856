//! The commonest action of all: one along a first edge, by a channel that keeps its lane at hand.
//!
//! Every instruction here counts twice. It takes its own time, and it takes room in the processor's
//! window, which could otherwise reach the next action and overlap the two cache misses.

use super::edge::Key;
use super::{Compiled, Lane, Region};
use crate::action::Kind;
use crate::terms::OTHER_LABEL;
use std::sync::Arc;

/// The lane of all the actions along a channel of a strict protocol.
/// What the usual action reads comes first.
#[repr(C)]
pub struct Shortcut {
    send: Key,
    recv: Key,
    lane: Lane,
    engine: Arc<Compiled>,
}

impl Shortcut {
    pub(crate) fn new(lane: Lane, engine: Arc<Compiled>) -> Shortcut {
        let [send, recv] = [Kind::Send, Kind::Recv].map(|kind| Key::new(lane.id, kind, false));
        Shortcut { send, recv, lane, engine }
    }

    /// Whether messages may queue on it. Those are counted, which the `try_first` methods do not do.
    pub fn streams(&self) -> bool {
        self.lane.streams
    }

    /// Takes a send along the first edge of its home's state. A `false` is no verdict, and changes nothing. The caller
    /// holds the lock of `home`, and passes it to save a load.
    #[inline(always)]
    pub fn try_first_send(&self, home: &Region, text: &'static str) -> bool {
        let first = self.lane.first_edges(home);
        let Some(target) = first.and_then(|first| first.spelt(self.send, text)) else {
            return false;
        };
        home.advance(target);
        true
    }

    /// As [`Shortcut::try_first_send`]. In strict order the send has settled the label.
    #[inline(always)]
    pub fn try_first_recv(&self, home: &Region) -> bool {
        match self.lane.first_edges(home).map(|first| &first.edges[1]) {
            Some(edge) if edge.key == self.recv => home.advance(edge.target),
            _ => return false,
        }
        true
    }

    /// Takes any send that needs no guard. The first of a star's round does not look its label up,
    /// since the table for that is cold after a phase of work.
    #[inline(always)]
    pub fn try_send(&self, text: &'static str) -> bool {
        let lane = &self.lane;
        if self.try_first_send(&lane.region, text) {
            lane.note(Kind::Send);
            return true;
        }
        self.try_next_round(text)
    }

    #[inline(never)]
    fn try_next_round(&self, text: &'static str) -> bool {
        self.lane.try_first(Kind::Send, |first| first.spelt(self.send, text), || true)
            || self.try_by_number(text)
    }

    #[cold]
    #[inline(never)]
    fn try_by_number(&self, text: &'static str) -> bool {
        let label = self.engine.terms.labels.find(text).unwrap_or(OTHER_LABEL);
        self.lane.try_first(Kind::Send, |first| first.spell(self.send, label, text), || true)
            || self.engine.try_step(&self.lane, Kind::Send, label)
    }

    /// Takes any receive.
    #[inline(always)]
    pub fn try_recv(&self) -> bool {
        self.engine.try_step(&self.lane, Kind::Recv, OTHER_LABEL)
    }
}
