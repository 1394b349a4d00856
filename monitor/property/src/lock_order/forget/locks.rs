//! Takes dropped locks out of the graph.
//!
//! A dropped lock gets no new edge, so it can be on a later cycle only if an edge into it can meet
//! one out of it. Most have no such pair, and go. The others are merged with those that have the same
//! neighbours, which keeps every cycle through them.

use crate::limit::{Limited, Work};
use crate::lock_order::graph::{End, Gates, Graph, Life, Order, Shape};
use crate::lock_order::threads::hash;
use itertools::{Itertools, iproduct};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many pairs of edges are compared for one lock. One that has more stays.
const PAIRS: usize = 1024;

/// The orders into a dropped lock, and those out of it.
type Sides = [SmallVec<[u32; 2]>; 2];

pub(super) fn forget(graph: &mut Graph) -> Limited<()> {
    if graph.ids.len() == graph.nodes.len() {
        return Ok(());
    }
    let mut sides = vec![Sides::default(); graph.nodes.len()];
    for (id, Order { shape, .. }) in (0..).zip(&graph.orders) {
        for (side, end) in [shape.requested, shape.held].into_iter().enumerate() {
            if graph.node(end).life != Life::Alive {
                sides[end.node as usize][side].push(id);
            }
        }
    }
    for Order { shape, witnesses, .. } in &mut graph.orders {
        let gates = shape.gates.ends().iter().map(|gate| &graph.nodes[gate.node as usize]);
        for gate in gates.filter(|gate| gate.life != Life::Alive) {
            witnesses.iter_mut().for_each(|it| it.dropped_gates |= 1 << (gate.serial % 64));
        }
    }
    let gone = trim(graph, &mut sides);
    // Two rounds, so that a dropped neighbour is told apart by its own neighbours.
    let kinds = (0..2).fold(vec![0; graph.nodes.len()], |kinds, _| classify(graph, &sides, &kinds));

    let (mut nodes, mut first_of_kind) = (Vec::new(), FxHashMap::default());
    let mut numbers = vec![None; graph.nodes.len()];
    for (old, mut node) in graph.nodes.drain(..).enumerate().filter(|(old, _)| !gone[*old]) {
        let next = nodes.len() as u32;
        let number = match node.life {
            Life::Alive => next,
            _ => *first_of_kind.entry(kinds[old]).or_insert(next),
        };
        numbers[old] = Some(number);
        if number == next {
            node.out.clear();
            nodes.push(node);
        } else {
            // The witnesses that are kept are the latest, so a report should name the latest lock.
            let merged = &mut nodes[number as usize];
            (merged.life, merged.name) = (Life::Merged, node.name);
        }
    }
    graph.nodes.append(&mut nodes);
    graph.ids.values_mut().for_each(|id| *id = numbers[*id as usize].expect("it is alive"));
    renumber(graph, &numbers)
}

/// Says which nodes no cycle can pass through, and takes their orders out of `sides`.
fn trim(graph: &Graph, sides: &mut [Sides]) -> Vec<bool> {
    let mut gone = vec![false; graph.nodes.len()];
    let is_dropped = |&node: &usize| graph.nodes[node].life != Life::Alive;
    let ends = |&id: &u32| {
        let Shape { held, requested, .. } = graph.orders[id as usize].shape;
        [held.node as usize, requested.node as usize]
    };
    let mut todo: Vec<usize> = (0..graph.nodes.len()).filter(is_dropped).collect();
    // In rounds, so that a lock whose many neighbours go is looked at once, not once for each.
    while !todo.is_empty() {
        for node in std::mem::take(&mut todo) {
            for side in &mut sides[node] {
                side.retain(|id| ends(id).iter().all(|&end| !gone[end]));
            }
            if !gone[node] && !is_passable(graph, &sides[node]) {
                gone[node] = true;
                let orders = std::mem::take(&mut sides[node]);
                let neighbours = orders.iter().flatten().flat_map(ends);
                todo.extend(neighbours.filter(|end| !gone[*end] && is_dropped(end)));
            }
        }
        todo.sort_unstable();
        todo.dedup();
    }
    gone
}

fn is_passable(graph: &Graph, [into, out]: &Sides) -> bool {
    let edges = |&id: &u32| {
        let order = &graph.orders[id as usize];
        order.witnesses.iter().map(move |witness| (order, &witness.moment))
    };
    let pairs = iproduct!(into.iter().flat_map(edges), out.iter().flat_map(edges));
    pairs.enumerate().any(|(tried, ((first, now), (next, then)))| {
        tried == PAIRS
            || graph.blocks(&first.shape, &next.shape)
                && !first.shape.gates.exclude(&next.shape.gates)
                && (now.is_concurrent_with(then) || first.is_partial || next.is_partial)
    })
}

/// For each dropped lock, a hash of its edges, in which a dropped neighbour counts as its `kinds`.
fn classify(graph: &Graph, sides: &[Sides], kinds: &[u64]) -> Vec<u64> {
    let is_alive = |end: &End| graph.node(*end).life == Life::Alive;
    let name =
        |end: End| (is_alive(&end).then_some(end.node), kinds[end.node as usize], end.shared);
    let describe = |&id: &u32| {
        let Shape { held, requested, gates } = &graph.orders[id as usize].shape;
        let gates: Vec<End> = gates.ends().iter().copied().filter(is_alive).collect();
        (name(*held), name(*requested), gates)
    };
    let side =
        |side: &SmallVec<_>| side.iter().map(describe).sorted_unstable().dedup().collect_vec();
    sides
        .iter()
        .map(|sides| if sides[0].is_empty() { 0 } else { hash(sides.each_ref().map(side)) })
        .collect()
}

/// Adds the orders again, between the nodes' new `numbers`. A dropped lock is no longer a gate, since
/// each one that was held around some order would otherwise keep a shape of its own for ever.
fn renumber(graph: &mut Graph, numbers: &[Option<u32>]) -> Limited<()> {
    let end = |end: End| Some(End { node: numbers[end.node as usize]?, ..end });
    let mut renamed = FxHashMap::default();
    graph.shapes.clear();
    graph.edges = 0;
    for mut order in std::mem::take(&mut graph.orders) {
        let Shape { held, requested, gates } = order.shape;
        let Some((held, requested)) = end(held).zip(end(requested)) else { continue };
        let gates = renamed.entry(gates).or_insert_with_key(|gates| {
            let ends = gates.ends().iter().copied().filter_map(end);
            Gates::new(ends.filter(|&end| graph.node(end).life == Life::Alive))
        });
        order.shape = Shape { held, requested, gates: gates.clone() };
        let events = order.witnesses.iter().map(|witness| witness.event);
        graph.reshaped = events.fold(graph.reshaped, u64::max);
        if held.node != requested.node {
            graph.add(order, false, &Work::default())?;
        }
    }
    Ok(())
}
