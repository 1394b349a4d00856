//! The search for a cycle whose edges could all be waiting at once.
//!
//! The graph had no such cycle before, so it looks only for one through the new edge.

use super::claim::Resource;
use super::graph::{Graph, Order, Shape, Witness};
use crate::limit::{Limited, Work};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

#[derive(Clone, Copy)]
pub(super) struct Edge<'a> {
    pub order: &'a Order,
    pub witness: &'a Witness,
}

impl Edge<'_> {
    /// Whether it only stands for writers of which the monitor kept nothing.
    pub fn is_supposed(&self) -> bool {
        self.witness.moment.id == 0
    }

    /// Whether it leads to `next` only because two dropped locks have been merged.
    fn only_seems_to_wait_for(self, next: Edge<'_>) -> bool {
        let (requested, held) = (self.order.shape.requested, next.order.shape.held);
        requested.node == held.node
            && (self.witness.locks[1] != next.witness.locks[0] || requested.shared && held.shared)
    }
}

pub(super) enum Found<'a> {
    /// No edge that can meet the new one leads on from it.
    DeadEnd,
    Nothing,
    /// It ends with the new edge.
    Cycle(Vec<Edge<'a>>),
}

/// What a search takes a witness to stand for.
#[derive(Clone, Copy)]
pub(super) enum Evidence {
    /// Only its own edge, just as it was made. A cycle of these is never due to forgetting.
    Own,
    /// Also all that has been merged with it. No cycle is lost, but one of three edges or more may
    /// be made of parts that do not fit.
    Merged,
    /// Also the lost witnesses of a partial order, which are supposed to meet every other.
    Lost,
}

pub(super) struct Search<'a> {
    pub graph: &'a Graph,
    pub new: Edge<'a>,
    pub evidence: Evidence,
    pub work: &'a Work,
}

/// For each node on some path back to the new edge, the orders from it, the shortest path first.
type Paths<'a> = FxHashMap<u32, Vec<&'a Order>>;

/// The choice of one edge of the path.
struct Frame<'w, 'a> {
    untried: &'w [&'a Order],
    witness: usize,
    /// Whether the witness now chosen has ruled out a later one. If not, choosing another of the
    /// same order cannot help, which matters when a thousand threads have done the same thing.
    is_blamed: bool,
}

impl Frame<'_, '_> {
    fn next_order(&mut self) {
        (self.untried, self.witness) = (&self.untried[1..], 0);
    }
}

impl<'a> Search<'a> {
    pub fn run(&self) -> Limited<Found<'a>> {
        let Shape { held, requested, .. } = self.new.order.shape;
        let levels = self.graph.node(requested).level.zip(self.graph.node(held).level);
        if levels.is_none_or(|(start, goal)| start > goal) {
            return Ok(Found::DeadEnd);
        }
        let into = self.reach()?;
        if into.is_empty() {
            return Ok(Found::DeadEnd);
        }
        Ok(self.walk(&paths(into, held.node))?.map_or(Found::Nothing, Found::Cycle))
    }

    /// The orders that can be reached by edges that each can meet the new one, by where they lead.
    fn reach(&self) -> Limited<Paths<'a>> {
        let (graph, new) = (self.graph, &self.new.order.shape);
        let (mut into, mut todo) = (Paths::default(), vec![new.requested]);
        while let Some(end) = todo.pop() {
            let groups = graph.node(end).out.iter();
            let open =
                groups.filter(|group| group.gate.is_none_or(|gate| !new.gates.keep_out(gate)));
            for &id in open.flat_map(|group| &group.orders) {
                let order = &graph.orders[id as usize];
                let to = order.shape.requested;
                self.work.spend(1)?;
                if graph.node(to).level > graph.node(new.held).level
                    || to.node == new.requested.node
                    || new.gates.exclude(&order.shape.gates)
                {
                    continue;
                }
                // The latest witness is the likeliest to be concurrent.
                let meets = |witness| self.can_meet(self.new, Edge { order, witness });
                let found = order.witnesses.iter().rev().position(meets);
                self.work.spend(found.unwrap_or(order.witnesses.len()))?;
                if found.is_some() {
                    let orders = into.entry(to.node).or_default();
                    todo.extend((orders.is_empty() && to.node != new.held.node).then_some(to));
                    orders.push(order);
                }
            }
        }
        Ok(into)
    }

    /// Depth first, with a stack of its own, since a cycle may be as long as the graph.
    fn walk(&self, paths: &Paths<'a>) -> Limited<Option<Vec<Edge<'a>>>> {
        let new = &self.new.order.shape;
        let frame = |node| {
            let untried = paths.get(&node).map_or(&[][..], Vec::as_slice);
            Frame { untried, witness: 0, is_blamed: false }
        };
        // `path[i + 1]` is the choice of `frames[i]`.
        let (mut path, mut frames) = (vec![self.new], vec![frame(new.requested.node)]);
        while let Some((top, earlier)) = frames.split_last_mut() {
            let Some(&order) = top.untried.first() else {
                if let Some(parent) = earlier.last_mut() {
                    match std::mem::take(&mut parent.is_blamed) {
                        true => parent.witness += 1,
                        false => parent.next_order(),
                    }
                }
                frames.pop();
                path.pop();
                continue;
            };
            self.work.spend(path.len() * (1 + order.shape.gates.ends().len()))?;
            let Some(witness) =
                order.witnesses.get(top.witness).filter(|_| self.fits(&path, &order.shape))
            else {
                top.next_order();
                continue;
            };
            let (edge, last) = (Edge { order, witness }, path.len() - 1);
            let closes = order.shape.requested.node == new.held.node;
            let culprit = match path.iter().position(|&other| !self.can_meet(other, edge)) {
                None if closes && self.is_peer(edge, self.new) => Some(0),
                None if self.is_peer(path[last], edge) => Some(last),
                culprit => culprit,
            };
            if let Some(culprit) = culprit {
                top.witness += 1;
                if let Some(frame) = culprit.checked_sub(1) {
                    earlier[frame].is_blamed = true;
                }
                continue;
            }
            path.push(edge);
            if closes {
                path.rotate_left(1);
                return Ok(Some(path));
            }
            frames.push(frame(order.shape.requested.node));
        }
        Ok(None)
    }

    /// Whether an edge of this shape can come next, whoever made it.
    fn fits(&self, path: &[Edge<'_>], next: &Shape) -> bool {
        let (new, last) = (&path[0].order.shape, &path[path.len() - 1].order.shape);
        let mut shapes = path.iter().map(|edge| &edge.order.shape);
        self.graph.blocks(last, next)
            && (next.requested.node != new.held.node || self.graph.blocks(next, new))
            && shapes.all(|shape| {
                shape.requested.node != next.requested.node && !shape.gates.exclude(&next.gates)
            })
    }

    fn can_meet(&self, one: Edge<'_>, other: Edge<'_>) -> bool {
        let (first, second) = (one.witness, other.witness);
        match self.evidence {
            Evidence::Lost if one.order.is_partial || other.order.is_partial => true,
            _ if one.is_supposed() || other.is_supposed() => false,
            Evidence::Own => {
                first.moment.is_itself_concurrent_with(&second.moment)
                    && first.dropped_gates & second.dropped_gates == 0
                    && !one.only_seems_to_wait_for(other)
                    && !other.only_seems_to_wait_for(one)
            }
            _ => first.moment.is_concurrent_with(&second.moment),
        }
    }

    /// Whether a notifier asks for a lock at the very place at which the next thread took it. It is
    /// then one of the waiters, queueing for its turn, and they all wait for somebody else.
    fn is_peer(&self, first: Edge<'_>, next: Edge<'_>) -> bool {
        self.graph.node(first.order.shape.held).kind == Resource::Condvar
            && first.witness.requested_at.is_some()
            && first.witness.requested_at == next.witness.held_at
    }
}

/// Keeps the orders that lead to `goal`, breadth first from there.
fn paths(mut into: Paths<'_>, goal: u32) -> Paths<'_> {
    let (mut paths, mut queue) = (Paths::default(), VecDeque::from([goal]));
    while let Some(node) = queue.pop_front() {
        for order in into.remove(&node).unwrap_or_default() {
            paths.entry(order.shape.held.node).or_default().push(order);
            queue.push_back(order.shape.held.node);
        }
    }
    paths
}
