//! The reduced states of a program, and which of their threads wait.
//!
//! Each thread of each state has a number of its own, in the order of the states. Reduction reorders
//! a state's threads, so each edge remembers the position that each of them came from.

use super::{Expansion, Label, Semantics};
use crate::interner::Interner;
use crate::search::{Budget, Cutoff, OVERHEAD, Search};
use std::collections::BTreeMap;
use std::ops::Range;

/// When to give up on a search whose states keep growing.
#[derive(Clone, Copy)]
pub struct GrowthBound {
    /// States up to this size do not count as growth.
    pub size: usize,
    /// How much larger a state may get.
    pub growth: usize,
    /// After this much work, counted in sizes of states, any further growth is too much.
    pub work: usize,
}

/// Some of a graph's threads.
#[derive(Clone, Default)]
pub struct Marks {
    pub threads: Vec<bool>,
    /// For a thread and the position of one that has a contest, how many branches lead to a mark.
    pub branches: BTreeMap<(usize, usize), Label>,
}

pub struct Graph<M> {
    pub machine: M,
    /// Packed states. An action is the number of a permutation.
    search: Search<[u8], u32>,
    /// For each thread of an edge's target, its position in the source. Then any `contest`.
    permutations: Interner<Box<[Label]>>,
    /// The number of each state's first thread, and then the count of all.
    first_threads: Vec<usize>,
    /// For each state, whether some of its moves are missing: it is not yet expanded, or is open.
    open: Vec<bool>,
    /// For each state, the index of the move by which it was first reached.
    first_moves: Vec<u32>,
    /// For each thread, whether it is known not to be waiting.
    pub moving: Vec<bool>,
    /// For each thread, whether its state is one that is not judged.
    pub spared: Vec<bool>,
    /// The first state that is unsafe.
    pub first_unsafe: Option<usize>,
    /// Why the search stopped before it ran out of states.
    pub cutoff: Option<Cutoff>,
}

impl<M: Semantics> Graph<M> {
    pub fn search(machine: M, bound: Option<GrowthBound>, budget: &mut Budget<'_>) -> Self {
        let (search, first_threads, first_moves) = (Search::new(), vec![0], vec![0]);
        let (permutations, open, moving, spared, first_unsafe, cutoff) = Default::default();
        let mut graph = Graph {
            machine,
            search,
            permutations,
            first_threads,
            first_moves,
            open,
            moving,
            spared,
            first_unsafe,
            cutoff,
        };
        budget.free_memory();
        graph.cutoff = graph.grow(bound, budget).err();
        graph
    }

    fn grow(&mut self, bound: Option<GrowthBound>, budget: &mut Budget<'_>) -> Result<(), Cutoff> {
        let machine = self.machine;
        let (mut packed, mut permutation) = (Vec::new(), Vec::new());
        let start = machine.initial();
        machine.charge(&start, budget)?;
        self.number(&start, &mut packed, budget)?;
        let (mut work, mut largest) = (0, bound.map_or(0, |bound| bound.size));
        while let Some(source) = self.search.next_state() {
            let state = self.state(source);
            let Expansion { moves, ample, waiting, open } = machine.expand(&state);
            let contest = moves.first().and_then(|&step| machine.contest(&state, step));
            let mut onward = 0;
            for (index, &step) in moves.iter().enumerate() {
                // A state that is still to be expanded will take up the moves that are put off. Each
                // branch of a contest must lead to one, since any of them may always be taken.
                if index == ample && onward >= contest.map_or(1, |[_, branches]| branches) {
                    break;
                }
                let next = machine.successor(&state, step);
                let size = machine.charge(&next, budget)?;
                let (target, is_new) = self.number(&next, &mut packed, budget)?;
                self.first_moves.extend(is_new.then_some(index as u32));
                onward += Label::from(target > source);
                // Only paths and waiting threads need edges.
                if is_new || waiting.contains(&true) {
                    permutation.clear();
                    permutation.extend(M::labels(&next));
                    permutation.extend(machine.contest(&state, step).into_iter().flatten());
                    let known = self.permutations.find(&permutation[..]);
                    let id = known.unwrap_or_else(|| self.permutations.add(permutation[..].into()));
                    self.search.connect(source, id, target, budget)?;
                    budget.store(known.map_or(OVERHEAD + size_of_val(&permutation[..]), |_| 0))?;
                }
                work += size;
                if let (Some(bound), true) = (bound, size > largest) {
                    largest = size;
                    if work > bound.work || size > bound.size + bound.growth {
                        return Err(Cutoff::Growth);
                    }
                }
            }
            let threads = self.threads(source);
            self.spared[threads.clone()].fill(!machine.is_judged(&state, &waiting));
            threads.zip(waiting).for_each(|(it, waits)| self.moving[it] = !waits);
            self.open[source] = open;
        }
        Ok(())
    }

    fn number(
        &mut self,
        state: &M::State,
        packed: &mut Vec<u8>,
        budget: &mut Budget<'_>,
    ) -> Result<(usize, bool), Cutoff> {
        self.machine.pack(state, packed);
        let threads = M::labels(state).len();
        let (number, is_new) =
            self.search.number(&packed[..], |it| it.len() + 4 * threads, budget)?;
        if is_new {
            self.moving.resize(self.moving.len() + threads, false);
            self.spared.resize(self.moving.len(), false);
            self.first_threads.push(self.moving.len());
            self.open.push(true);
            if self.first_unsafe.is_none() && self.machine.is_unsafe(state) {
                self.first_unsafe = Some(number);
            }
        }
        Ok((number, is_new))
    }

    pub fn state(&self, number: usize) -> M::State {
        self.machine.unpack(&self.search[number])
    }

    pub fn len(&self) -> usize {
        self.search.len()
    }

    pub fn find(&self, state: &M::State) -> Option<usize> {
        self.search.find(&self.machine.packed(state))
    }

    fn threads(&self, state: usize) -> Range<usize> {
        self.first_threads[state]..self.first_threads[state + 1]
    }

    /// The threads of the states whose moves have been followed.
    pub fn expanded_threads(&self) -> Range<usize> {
        0..self.first_threads[self.search.expanded()]
    }

    /// The threads of the states that may have moves which the graph lacks.
    pub fn open_threads(&self) -> impl Iterator<Item = usize> {
        (0..self.open.len()).filter(|&state| self.open[state]).flat_map(|it| self.threads(it))
    }

    /// Whether every move of every state is in the graph.
    pub fn is_whole(&self) -> bool {
        self.cutoff.is_none() && !self.open.contains(&true)
    }

    /// The state of `thread`, and its position there.
    pub fn locate(&self, thread: usize) -> (usize, usize) {
        let state = self.first_threads.partition_point(|&first| first <= thread) - 1;
        (state, thread - self.first_threads[state])
    }

    /// Marks `thread`, and the same thread in every state from which it can get there while it waits.
    pub fn mark_back_from(&self, thread: usize, marks: &mut Marks) {
        marks.threads[thread] = true;
        let mut pending = vec![self.locate(thread)];
        while let Some((state, position)) = pending.pop() {
            for edge in self.search.incoming(state) {
                let permutation = &self.permutations[edge.action];
                let was = permutation[position] as usize;
                // A thread that the move started is not in the source.
                let thread = self.threads(edge.source).nth(was);
                let Some(thread) = thread.filter(|&it| !marks.threads[it]) else { continue };
                if let [chooser, branches] = permutation[self.threads(state).len()..] {
                    let marked = marks.branches.entry((thread, chooser as usize)).or_default();
                    *marked += 1;
                    if *marked < branches {
                        continue;
                    }
                }
                marks.threads[thread] = true;
                pending.push((edge.source, was));
            }
        }
    }

    /// The index of the move to take from each state, on a shortest path from the start to `state`.
    pub fn path_to(&self, state: usize) -> Vec<usize> {
        // Each edge leads to the source of the next.
        let reached = self.search.path_to(state).into_iter().map(|edge| edge.source).chain([state]);
        reached.skip(1).map(|state| self.first_moves[state] as usize).collect()
    }
}
