//! The lock graph: which locks were requested while which were held, by whom and when.
//!
//! Invariant: levels never fall along an edge, so an edge that climbs closes no cycle.

use super::claim::{Claim, Resource};
use super::clock::Moment;
use crate::limit::{Limited, Work};
use crate::name::Name;
use protoll_core::graph::reachable;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

/// How many of a lock's gates get a [`Group`] of their own.
const GROUPS: usize = 8;
/// How many of an order's latest witnesses a new one is compared with.
const RECENT: usize = 8;
const FEW: usize = 3;

/// A node, and whether it is held or requested for reading.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct End {
    pub node: u32,
    pub shared: bool,
}

/// All the locks that a thread held, sorted, and their hash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Gates(u64, Ends);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Ends {
    /// So many of these. The usual request then allocates nothing.
    Few(u8, [End; FEW]),
    /// The edges of one request share them, since there is one for each.
    Many(Arc<[End]>),
}

impl Gates {
    pub fn new(ends: impl Iterator<Item = End>) -> Gates {
        let mut ends: SmallVec<[End; 8]> = ends.collect();
        ends.sort_unstable();
        ends.dedup_by_key(|end| end.node);
        let at = |index| ends.get(index).copied().unwrap_or_default();
        let kept = match ends.len() {
            ..=FEW => Ends::Few(ends.len() as u8, std::array::from_fn(at)),
            _ => Ends::Many(ends[..].into()),
        };
        Gates(FxBuildHasher.hash_one(&ends), kept)
    }

    pub fn ends(&self) -> &[End] {
        match &self.1 {
            Ends::Few(count, ends) => &ends[..usize::from(*count)],
            Ends::Many(ends) => ends,
        }
    }

    /// Whether no other thread can hold `end` meanwhile.
    pub fn keep_out(&self, end: End) -> bool {
        let found = self.ends().binary_search_by_key(&end.node, |own| own.node);
        found.is_ok_and(|index| !(self.ends()[index].shared && end.shared))
    }

    pub fn exclude(&self, other: &Gates) -> bool {
        other.ends().iter().any(|&end| self.keep_out(end))
    }
}

impl Hash for Gates {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0);
    }
}

/// An edge, without who made it and when.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub held: End,
    pub requested: End,
    pub gates: Gates,
}

impl Shape {
    /// The oldest lock, besides the one that the edge starts from, that was held exclusively.
    pub fn gate(&self) -> Option<End> {
        self.gates.ends().iter().copied().find(|end| !end.shared && end.node != self.held.node)
    }
}

/// Who made an edge, when and where. One that has absorbed others still describes its own edge.
#[derive(Clone, Debug)]
pub(super) struct Witness {
    pub moment: Moment,
    pub thread: Name,
    pub event: u64,
    pub held_at: Option<Name>,
    pub requested_at: Option<Name>,
    /// The [`Node::serial`] of the lock held and of the one requested, whatever they are merged with.
    pub locks: [u32; 2],
    /// A bit for the serial of each gate that has been dropped, and so is not in the shape any more.
    pub dropped_gates: u64,
}

/// The edges of one shape, oldest first.
#[derive(Clone, Debug)]
pub(super) struct Order {
    pub shape: Shape,
    pub witnesses: SmallVec<[Witness; 1]>,
    /// Whether it lacks witnesses, as when the graph was full and only the latest was kept.
    pub is_partial: bool,
}

/// Orders from one node with one gate. A search from under that gate passes over them all at once.
#[derive(Clone, Debug)]
pub(super) struct Group {
    pub gate: Option<End>,
    pub orders: SmallVec<[u32; 4]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Life {
    Alive,
    Dropped,
    /// It stands for several dropped locks.
    Merged,
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub name: Name,
    pub kind: Resource,
    pub life: Life,
    /// Tells it from other nodes, even when they are renumbered.
    pub serial: u32,
    /// `None` until it has an edge.
    pub level: Option<i64>,
    pub out: SmallVec<[Group; 1]>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Graph {
    /// The nodes that are alive.
    pub ids: FxHashMap<(Name, Resource), u32>,
    pub nodes: Vec<Node>,
    last_serial: u32,
    pub shapes: FxHashMap<Shape, u32>,
    pub orders: Vec<Order>,
    /// The number of witnesses.
    pub edges: usize,
    pub has_partial: bool,
    /// Witnesses up to this event may have been searched for under another shape than they now have.
    pub reshaped: u64,
}

impl Graph {
    pub fn node(&self, end: End) -> &Node {
        &self.nodes[end.node as usize]
    }

    pub fn end(&mut self, claim: &Claim) -> End {
        let node = *self.ids.entry((claim.name.clone(), claim.kind)).or_insert_with(|| {
            self.last_serial = self.last_serial.wrapping_add(1);
            let (name, kind, serial) = (claim.name.clone(), claim.kind, self.last_serial);
            let (life, out) = (Life::Alive, SmallVec::new());
            self.nodes.push(Node { name, kind, life, serial, level: None, out });
            self.nodes.len() as u32 - 1
        });
        End { node, shared: claim.shared }
    }

    /// Notes the end of a lock, whose name is then free for another. Says whether it was a node.
    pub fn drop_lock(&mut self, name: &Name) -> bool {
        let ids = [Resource::Lock, Resource::Queue, Resource::Condvar]
            .map(|kind| self.ids.remove(&(name.clone(), kind)));
        ids.iter().flatten().for_each(|&id| self.nodes[id as usize].life = Life::Dropped);
        ids.iter().any(Option::is_some)
    }

    /// Whether a thread that requests as in `first` waits for one that holds as in `next`.
    pub fn blocks(&self, first: &Shape, next: &Shape) -> bool {
        !(first.requested.shared && next.held.shared) || self.node(next.held).life == Life::Merged
    }

    /// Whether this edge was lately searched for and added, in this same moment.
    pub fn has(&self, shape: &Shape, now: &Moment) -> bool {
        let Some(&id) = self.shapes.get(shape) else { return false };
        let mut recent = self.orders[id as usize].witnesses.iter().rev().take(RECENT);
        recent.any(|Witness { moment, event, .. }| {
            (moment.id, moment.time) == (now.id, now.time) && *event > self.reshaped
        })
    }

    /// Merges the edge `new` with a recent one of its own thread, if its order has `few` witnesses
    /// already. A thread that locks and sends in turn then needs no sweep, and allocates nothing.
    pub fn renew(&mut self, new: &Order, few: usize) -> Option<()> {
        let witnesses = &mut self.orders[*self.shapes.get(&new.shape)? as usize].witnesses;
        let (new, is_crowded) = (&new.witnesses[0], witnesses.len() >= few);
        let mut recent = witnesses.iter_mut().rev().take(if is_crowded { RECENT } else { 0 });
        let own = recent.find(|old| old.moment.id == new.moment.id)?;
        let old = std::mem::replace(own, new.clone());
        own.moment.absorb(&old.moment, true);
        Some(())
    }

    /// Adds the edges of `new`. With `climb`, it spends time so that its shape needs no search again.
    pub fn add(&mut self, new: Order, climb: bool, work: &Work) -> Limited<()> {
        self.level(&new.shape, climb, work)?;
        self.edges += new.witnesses.len();
        let id = *self.shapes.entry(new.shape.clone()).or_insert(self.orders.len() as u32);
        if let Some(old) = self.orders.get_mut(id as usize) {
            if old.is_partial {
                self.edges -= old.witnesses.drain(..).count();
            }
            old.is_partial |= new.is_partial;
            old.witnesses.extend(new.witnesses);
            return Ok(());
        }
        let out = &mut self.nodes[new.shape.held.node as usize].out;
        let has_room = |gate: &End| out.len() < GROUPS || out.iter().any(|g| g.gate == Some(*gate));
        let gate = new.shape.gate().filter(has_room);
        match out.iter_mut().find(|group| group.gate == gate) {
            Some(group) => group.orders.push(id),
            None => out.push(Group { gate, orders: smallvec::smallvec![id] }),
        }
        self.orders.push(new);
        Ok(())
    }

    /// Keeps the invariant for a new edge. Making it climb costs a walk that ignores gates and
    /// threads, which is wasted on locks that are taken in any order under one gate. So a caller asks
    /// for that only after a search that had somewhere to go.
    fn level(&mut self, shape: &Shape, climb: bool, work: &Work) -> Limited<()> {
        let (from, to) = (shape.held.node as usize, shape.requested.node as usize);
        let below = self.nodes[to].level.map_or(0, |level| level - 1);
        let floor = *self.nodes[from].level.get_or_insert(below);
        let ceiling = floor + i64::from(climb);
        if *self.nodes[to].level.get_or_insert(floor + 1) >= ceiling {
            return Ok(());
        }
        let orders = |id: usize| self.nodes[id].out.iter().flat_map(|group| &group.orders);
        let low = reachable([to], |id| {
            let ends = orders(id).map(|&id| self.orders[id as usize].shape.requested.node as usize);
            ends.filter(|&id| self.nodes[id].level < Some(ceiling))
        });
        work.spend(low.iter().map(|&id| orders(id).count()).sum())?;
        let level = if low.contains(&from) { floor } else { ceiling };
        low.into_iter().for_each(|id| self.nodes[id].level = Some(level));
        Ok(())
    }

    /// How many locks have been nested, and in how many orders. Forgotten ones do not count.
    pub fn size(&self) -> (usize, usize) {
        let pairs = self.orders.iter().map(|order| [order.shape.held, order.shape.requested]);
        let pairs =
            pairs.filter(|ends| ends.iter().all(|&end| self.node(end).kind == Resource::Lock));
        let pairs: FxHashSet<_> = pairs.map(|ends| ends.map(|end| end.node)).collect();
        (pairs.iter().flatten().collect::<FxHashSet<_>>().len(), pairs.len())
    }
}
