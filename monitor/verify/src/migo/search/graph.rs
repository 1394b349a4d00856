//! The breadth-first search of reduced states.
//!
//! Invariants: states are numbered in order of distance from the start, so the first with a fault
//! has a shortest run. A *seat* is one thread of one state. Reduction reorders threads, so each edge
//! remembers which seat each thread came from.

use super::{Budget, Cutoff, Expansion, Label, Semantics};
use crate::interner::Interner;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::rc::Rc;

/// What a stored state or seating costs beyond its own bytes, roughly.
const OVERHEAD: usize = 96;
const NO_EDGE: u32 = u32::MAX;

/// When to give up on a search whose states keep growing.
#[derive(Clone, Copy)]
pub struct Patience {
    /// States up to this size do not count as growth.
    pub size: usize,
    /// How much larger a state may get.
    pub growth: usize,
    /// After this much work, counted in sizes of states, any further growth is too much.
    pub work: usize,
}

pub enum Ending {
    Exhausted,
    KeptGrowing,
    Stopped(Cutoff),
}

struct Vertex {
    packed: Rc<[u8]>,
    /// The state from which it was first reached, and by which of that state's moves.
    origin: (u32, u32),
    first_seat: usize,
    /// The head of its list of incoming edges.
    incoming: u32,
    /// Whether some of its moves are missing: it is not yet expanded, or is open.
    open: bool,
}

struct Edge {
    source: u32,
    seating: u32,
    next: u32,
}

pub struct Graph<M> {
    pub machine: M,
    vertices: Vec<Vertex>,
    numbers: FxHashMap<Rc<[u8]>, u32>,
    edges: Vec<Edge>,
    /// For each thread of an edge's target, its position in the source.
    seatings: Interner<Box<[Label]>>,
    bytes: usize,
    /// For each seat, whether its thread is known not to be waiting.
    pub moving: Vec<bool>,
    /// How many states have been expanded.
    expanded: usize,
    /// The first state that is unsafe.
    pub first_unsafe: Option<usize>,
}

impl<M: Semantics> Graph<M> {
    pub fn search(
        machine: M,
        patience: Option<Patience>,
        budget: &mut Budget<'_>,
    ) -> (Self, Ending) {
        let mut graph = Graph {
            machine,
            vertices: Vec::new(),
            numbers: FxHashMap::default(),
            edges: Vec::new(),
            seatings: Interner::default(),
            bytes: 0,
            moving: Vec::new(),
            expanded: 0,
            first_unsafe: None,
        };
        let ending = graph.grow(patience, budget).unwrap_or_else(Ending::Stopped);
        (graph, ending)
    }

    fn grow(&mut self, patience: Option<Patience>, budget: &mut Budget) -> Result<Ending, Cutoff> {
        let machine = self.machine;
        let mut packed = Vec::new();
        self.number(&machine.initial(), (0, 0), &mut packed, budget)?;
        let (mut work, mut largest) = (0, patience.map_or(0, |patience| patience.size));
        while self.expanded < self.vertices.len() {
            let source = self.expanded;
            let state = self.state(source);
            let Expansion { moves, ample, waiting, open } = machine.expand(&state);
            let mut leads_on = false;
            for (index, &step) in moves.iter().enumerate() {
                // A state that is still to be expanded will take up the moves that are put off.
                if index == ample && leads_on {
                    break;
                }
                let next = machine.successor(&state, step);
                let origin = (source as u32, index as u32);
                let (target, size) = self.number(&next, origin, &mut packed, budget)?;
                leads_on |= target > source;
                if waiting.contains(&true) {
                    self.connect(source, target, &next);
                }
                work += size;
                if let (Some(patience), true) = (patience, size > largest) {
                    largest = size;
                    if work > patience.work || size > patience.size + patience.growth {
                        return Ok(Ending::KeptGrowing);
                    }
                }
            }
            self.seats(source).zip(waiting).for_each(|(seat, waits)| self.moving[seat] = !waits);
            self.vertices[source].open = open;
            self.expanded += 1;
        }
        Ok(Ending::Exhausted)
    }

    /// The number and the size of `state`, which is added if it is new.
    fn number(
        &mut self,
        state: &M::State,
        origin: (u32, u32),
        packed: &mut Vec<u8>,
        budget: &mut Budget<'_>,
    ) -> Result<(usize, usize), Cutoff> {
        let size = budget.compute(self.machine, state)?;
        self.machine.pack(state, packed);
        if let Some(&number) = self.numbers.get(packed.as_slice()) {
            return Ok((number as usize, size));
        }
        let number = self.vertices.len();
        budget.store(number, self.bytes)?;
        self.bytes += OVERHEAD + packed.len() + 3 * M::labels(state).len();
        let packed: Rc<[u8]> = packed.as_slice().into();
        self.numbers.insert(Rc::clone(&packed), number as u32);
        let first_seat = self.moving.len();
        self.vertices.push(Vertex { packed, origin, first_seat, incoming: NO_EDGE, open: true });
        self.moving.resize(first_seat + M::labels(state).len(), false);
        if self.first_unsafe.is_none() && self.machine.is_unsafe(state) {
            self.first_unsafe = Some(number);
        }
        Ok((number, size))
    }

    fn connect(&mut self, source: usize, target: usize, arrived: &M::State) {
        let seating: Vec<Label> = M::labels(arrived).collect();
        let seating = self.seatings.find(seating.as_slice()).unwrap_or_else(|| {
            self.bytes += OVERHEAD + size_of_val(&*seating);
            self.seatings.add(seating.into())
        });
        let next = std::mem::replace(&mut self.vertices[target].incoming, self.edges.len() as u32);
        self.edges.push(Edge { source: source as u32, seating, next });
        self.bytes += size_of::<Edge>();
    }

    pub fn state(&self, number: usize) -> M::State {
        self.machine.unpack(&self.vertices[number].packed)
    }

    fn seats(&self, number: usize) -> Range<usize> {
        let end = self.vertices.get(number + 1).map_or(self.moving.len(), |next| next.first_seat);
        self.vertices[number].first_seat..end
    }

    /// The seats of the states whose moves have been followed.
    pub fn expanded_seats(&self) -> Range<usize> {
        0..self.vertices.get(self.expanded).map_or(self.moving.len(), |next| next.first_seat)
    }

    /// The seats of the states that may have moves which the graph lacks.
    pub fn open_seats(&self) -> impl Iterator<Item = usize> {
        let open = (0..self.vertices.len()).filter(|&number| self.vertices[number].open);
        open.flat_map(|number| self.seats(number))
    }

    /// Whether every move of every state is in the graph.
    pub fn is_whole(&self) -> bool {
        !self.vertices.is_empty() && self.vertices.iter().all(|vertex| !vertex.open)
    }

    /// The state and the thread of `seat`.
    pub fn occupant(&self, seat: usize) -> (usize, usize) {
        let number = self.vertices.partition_point(|vertex| vertex.first_seat <= seat) - 1;
        (number, seat - self.vertices[number].first_seat)
    }

    /// Marks `seat`, and every seat from which its thread can get there while it waits.
    pub fn mark_back_from(&self, seat: usize, marks: &mut [bool]) {
        marks[seat] = true;
        let mut pending = vec![self.occupant(seat)];
        while let Some((number, thread)) = pending.pop() {
            let mut incoming = self.vertices[number].incoming;
            while let Some(edge) = self.edges.get(incoming as usize) {
                incoming = edge.next;
                let source = edge.source as usize;
                let was = self.seatings[edge.seating][thread] as usize;
                // A thread that the move started has no seat in the source.
                if let Some(seat) = self.seats(source).nth(was).filter(|&seat| !marks[seat]) {
                    marks[seat] = true;
                    pending.push((source, was));
                }
            }
        }
    }

    /// Which move to take from each state, on a shortest way from the start to state `number`.
    pub fn way_to(&self, mut number: usize) -> Vec<usize> {
        let mut way = Vec::new();
        while number != 0 {
            let (source, step) = self.vertices[number].origin;
            way.push(step as usize);
            number = source as usize;
        }
        way.reverse();
        way
    }
}
