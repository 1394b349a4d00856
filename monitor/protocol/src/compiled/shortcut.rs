//! The commonest action of all: one along a first edge, by a channel that keeps its lane at hand.
//!
//! Every instruction here counts twice. It takes its own time, and it takes room in the processor's
//! window, which could otherwise reach the next action and overlap the two cache misses.

use super::edge::{ANY_LABEL, IDLE, Key, StateId};
use super::{Compiled, Lane, Region};
use crate::action::Kind;
use crate::labels::Labels;
use crate::terms::{LabelId, OTHER_LABEL};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// The lane of all the actions along a channel of a strict protocol.
/// What the usual action reads comes first.
#[repr(C)]
pub struct Shortcut {
    /// A send's and a receive's.
    keys: [Key; 2],
    lane: Lane,
    labels: Arc<Labels>,
    engine: Arc<Compiled>,
}

impl Shortcut {
    pub(crate) fn new(lane: Lane, labels: Arc<Labels>, engine: Arc<Compiled>) -> Shortcut {
        let keys = [Kind::Send, Kind::Recv].map(|kind| Key::new(lane.id, kind, false));
        Shortcut { keys, lane, labels, engine }
    }

    /// Its lane's home. The caller locks it and hands it back, since a load after a locked
    /// instruction waits for that, and loading this again would lengthen every action's chain of them.
    #[inline(always)]
    pub fn home(&self) -> &Region {
        &self.lane.region
    }

    /// Takes a send of a strict protocol if it is plainly allowed. A `false` is no verdict, and
    /// changes nothing. The caller holds the home's lock.
    #[inline(always)]
    pub fn try_send(&self, home: &Region, text: &'static str) -> bool {
        let Some(target) = self.spelt(home, Kind::Send, text) else {
            return self.try_beyond(Kind::Send, Some(text));
        };
        home.advance(target);
        if self.lane.streams {
            self.lane.note(Kind::Send);
        }
        true
    }

    /// As [`Shortcut::try_send`]. In strict order the send has settled the label.
    #[inline(always)]
    pub fn try_recv(&self, home: &Region) -> bool {
        let lane = &self.lane;
        if lane.streams {
            return lane.try_first_edge(Kind::Recv, OTHER_LABEL)
                || self.try_beyond(Kind::Recv, None);
        }
        match lane.first_edges(home).map(|first| &first.edges[1]) {
            Some(edge) if edge.matches(self.keys[1], OTHER_LABEL) => home.advance(edge.target),
            _ => return self.try_beyond(Kind::Recv, None),
        }
        true
    }

    /// Where the first edge leads, if it is known to take this label.
    #[inline(always)]
    fn spelt(&self, home: &Region, kind: Kind, text: &'static str) -> Option<StateId> {
        let (first, column) = (self.lane.first_edges(home)?, column(kind));
        let edge = &first.edges[column];
        let fits = edge.key == self.keys[column]
            && (first.is_spelt(column, text) || edge.label == ANY_LABEL);
        if fits { Some(edge.target) } else { None }
    }

    #[cold]
    fn try_beyond(&self, kind: Kind, text: Option<&'static str>) -> bool {
        let engine = &*self.engine;
        let label = text.map_or(OTHER_LABEL, |text| self.labels.number(text));
        let lane = &self.lane;
        if kind == Kind::Send
            && lane.region.state() == IDLE
            && engine.next_round(lane, (self.keys[0], label), || true).is_some()
        {
            lane.region.count();
            lane.note(Kind::Send);
            return true;
        }
        self.try_slowly(engine, kind, label, text)
    }

    #[inline(never)]
    fn try_slowly(
        &self,
        engine: &Compiled,
        kind: Kind,
        label: LabelId,
        text: Option<&'static str>,
    ) -> bool {
        let (lane, column) = (&self.lane, column(kind));
        if let Some((first, text)) = lane.first_edges(&lane.region).zip(text)
            && (first.edges[column].key, first.edges[column].label) == (self.keys[column], label)
            && first.addresses[column].load(Relaxed) == 0
            && let Ok(length) = u32::try_from(text.len())
        {
            first.lengths[column].store(length, Relaxed);
            first.addresses[column].store(text.as_ptr().addr(), Relaxed);
        }
        engine.try_step(lane, kind, label)
    }
}

/// The place of a send or a receive among the keys, the first edges and their spellings.
#[inline(always)]
fn column(kind: Kind) -> usize {
    usize::from(kind == Kind::Recv)
}
