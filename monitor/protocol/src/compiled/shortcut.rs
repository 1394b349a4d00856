//! The commonest action of all: one along a first edge, by a channel that keeps its lane at hand.
//!
//! Between far cores, a load or a branch that depends on the state costs many times an independent one.
//! Probably it holds a place in the processor's scheduler, so that the next action's miss starts later.

use super::edge::{FirstEdges, IDLE, Key, StateId};
use super::round::Round;
use super::{Compiled, Lane, Region};
use crate::action::Kind;
use crate::terms::OTHER_LABEL;
use std::sync::{Arc, OnceLock};

/// The lane of all the actions along a channel of a strict protocol. To take an action, the caller holds
/// the lane's lock. A `false` is no verdict, and changes nothing.
#[derive(Clone)]
pub struct Shortcut {
    send: Key,
    recv: Key,
    first_edges: Arc<[FirstEdges]>,
    source: Arc<Region>,
    /// The usual action reads none of this, so it is kept out of that action's cache line.
    rest: Arc<Rest>,
}

struct Rest {
    lane: Lane,
    engine: Arc<Compiled>,
    repeat: OnceLock<Repeat>,
}

/// A round that follows itself, as in `repeat { par … }`, and the send that has begun it.
struct Repeat {
    round: Round,
    text: &'static str,
    target: StateId,
}

impl Shortcut {
    pub(crate) fn new(lane: Lane, engine: Arc<Compiled>) -> Shortcut {
        let [send, recv] = [Kind::Send, Kind::Recv].map(|kind| Key::new(lane.id, kind, false));
        let (first_edges, source) = (lane.first_edges.clone(), lane.source.clone());
        let rest = Arc::new(Rest { lane, engine, repeat: OnceLock::new() });
        Shortcut { send, recv, first_edges, source, rest }
    }

    /// Whether messages may queue on it. Those are counted, which the `try_first_` methods do not do.
    pub fn streams(&self) -> bool {
        self.rest.lane.streams
    }

    /// Takes a send along the first edge of the state, if the state is where it usually is. The
    /// caller passes the lane's `line`, to save a load.
    #[inline(always)]
    pub fn try_first_send(&self, line: &Region, text: &'static str) -> bool {
        let (source, first_edges) = (&*self.source, &*self.first_edges);
        let Some(first) = first_edges.get(source.state() as usize) else { return false };
        let Some(target) = first.spelt(self.send, text) else { return false };
        source.hand(target, line);
        line.count();
        true
    }

    /// Takes a receive along the first edge. In strict order the send has settled the label.
    #[inline(always)]
    pub fn try_first_recv(&self, line: &Region) -> bool {
        self.try_recv_by(line, 1, self.recv)
    }

    /// `column` is [`Key::column`], which the caller gives as a constant.
    #[inline(always)]
    fn try_recv_by(&self, line: &Region, column: usize, key: Key) -> bool {
        match self.first_edges.get(line.state() as usize).map(|first| &first.edges[column]) {
            Some(edge) if edge.key == key => line.advance(edge.target),
            _ => return false,
        }
        true
    }

    /// As [`Shortcut::try_first_send`], also in a stream.
    #[inline(always)]
    pub fn try_counted_send(&self, line: &Region, text: &'static str) -> bool {
        let is_taken = self.try_first_send(line, text);
        if is_taken {
            self.rest.lane.note(Kind::Send);
        }
        is_taken
    }

    /// As [`Shortcut::try_first_recv`], also in a stream.
    #[inline(always)]
    pub fn try_counted_recv(&self, line: &Region) -> bool {
        let lane = &self.rest.lane;
        // A branch, so that the lookup need not wait for the stream's count.
        let is_taken = match lane.key(Kind::Recv) {
            key if key == self.recv => self.try_first_recv(line),
            more => self.try_recv_by(line, 2, more),
        };
        if is_taken {
            lane.note(Kind::Recv);
        }
        is_taken
    }

    /// Takes the first send of a star's round. A round that repeats is kept at hand, since finding it
    /// takes seven loads, each of which waits for the last.
    #[inline(always)]
    pub fn try_next_round(&self, text: &'static str) -> bool {
        let Rest { lane, repeat, .. } = &*self.rest;
        let repeat = repeat.get().filter(|it| std::ptr::eq(it.text, text));
        repeat.is_some_and(|it| self.begin(it.round.inside, &it.round, it.target))
            || (lane.region.state() == IDLE && self.try_any_round(text))
    }

    /// It does not look the label up, since the table for that is cold after a phase of work.
    #[inline(never)]
    fn try_any_round(&self, text: &'static str) -> bool {
        let Rest { lane, repeat, .. } = &*self.rest;
        let found = lane.find_round(|first| first.spelt(self.send, text));
        let Some((from, round, target)) = found else { return false };
        if round.inside == from {
            repeat.get_or_init(|| Repeat { round: round.clone(), text, target });
        }
        self.begin(from, round, target)
    }

    #[inline(always)]
    fn begin(&self, from: StateId, round: &Round, target: StateId) -> bool {
        let lane = &self.rest.lane;
        let is_taken = lane.begin(from, round, (target, &lane.line), || true);
        if is_taken {
            lane.line.count();
        }
        is_taken
    }

    /// Takes any send that needs no guard.
    #[inline(never)]
    pub fn try_send(&self, text: &'static str) -> bool {
        let Rest { lane, engine, .. } = &*self.rest;
        if self.try_first_send(&lane.line, text) || self.try_next_round(text) {
            lane.note(Kind::Send);
            return true;
        }
        let label = engine.terms.labels.find(text).unwrap_or(OTHER_LABEL);
        let find = |first: &FirstEdges| first.spell(self.send, label, text);
        engine.at_home(lane, || lane.try_first(Kind::Send, find, || true))
            || engine.try_step(lane, Kind::Send, label)
    }

    /// Takes any receive.
    #[inline(never)]
    pub fn try_recv(&self) -> bool {
        let Rest { lane, engine, .. } = &*self.rest;
        self.try_counted_recv(&lane.line) || engine.try_step(lane, Kind::Recv, OTHER_LABEL)
    }
}
