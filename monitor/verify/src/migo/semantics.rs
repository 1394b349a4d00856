//! A MiGo type as the search sees it, and which threads can help one that waits.

use super::machine::{Machine, Move, State};
use super::program::{NodeId, Op, Program};
use crate::limit::Limit;
use crate::search::Cutoff;
use crate::threads::{Expansion, Label, Semantics};
use rustc_hash::FxHashSet;

const THREADS: Limit = Limit::new(1024, "threads");
const SIZE: Limit = Limit::new(4096, "channels and calls in one state");

impl Semantics for Machine<'_> {
    type State = State;
    type Move = Move;

    fn initial(&self) -> State {
        self.start(None)
    }

    fn expand(&self, state: &State) -> Expansion<Move> {
        let moves = self.moves(state);
        let open = state.threads.iter().any(|thread| self.is_folded(thread));
        Expansion { ample: moves.len(), waiting: self.waiting(state, &moves), open, moves }
    }

    fn successor(&self, state: &State, step: Move) -> State {
        self.apply(state, step, None)
    }

    fn is_unsafe(&self, state: &State) -> bool {
        self.unsafe_offer(state).is_some()
    }

    fn size(&self, state: &State) -> Result<usize, Cutoff> {
        let calls: usize = state.threads.iter().map(|thread| thread.stack.len()).sum();
        let size = state.channels.len() + calls;
        THREADS.check(state.threads.len()).and(SIZE.check(size))?;
        Ok(size)
    }

    fn labels(state: &State) -> impl ExactSizeIterator<Item = Label> {
        state.threads.iter().map(|thread| thread.label)
    }

    fn restore(state: &mut State) {
        (0..).zip(&mut state.threads).for_each(|(position, thread)| thread.label = position);
    }

    fn watch(&self, state: &mut State, thread: usize) -> bool {
        state.threads[thread].watched = true;
        anyone_may_answer(self.program, state, thread)
    }

    fn watched(state: &State) -> Option<usize> {
        state.threads.iter().position(|thread| thread.watched)
    }

    /// Drops the threads that no chain of shared channels links to what the watched thread waits on.
    /// Channels are never sent over channels, so no such link can appear later.
    fn keep_helpers(&self, state: &mut State) {
        let mut linked = vec![false; state.channels.len()];
        let (mut kept, mut others): (Vec<_>, Vec<_>) =
            state.threads.drain(..).partition(|thread| thread.watched);
        for &node in self.program.offers(kept[0].at()) {
            kept[0].subject(self.program, node).into_iter().for_each(|at| linked[at] = true);
        }
        loop {
            let before = kept.len();
            kept.extend(others.extract_if(.., |thread| {
                let helps = thread.channels.iter().any(|&at| linked[at as usize]);
                if helps {
                    thread.channels.iter().for_each(|&at| linked[at as usize] = true);
                }
                helps
            }));
            if kept.len() == before {
                break;
            }
        }
        state.threads = kept;
        self.reduce(state);
    }
}

/// Whether the text ahead of any other thread holds a statement that could release `waiter`.
fn anyone_may_answer(program: &Program, state: &State, waiter: usize) -> bool {
    let thread = &state.threads[waiter];
    program.offers(thread.at()).iter().any(|&offer| {
        let Some(channel) = thread.subject(program, offer) else { return true };
        let mut pending: Vec<(NodeId, u32)> = Vec::new();
        for other in state.threads.iter().filter(|other| !other.watched) {
            let names = other
                .stack
                .iter()
                .flat_map(|&id| program.node(id).needs.iter().map(move |&name| (id, name)));
            let held = names.zip(&other.channels).filter(|&(_, &held)| held as usize == channel);
            pending.extend(held.map(|(name, _)| name));
        }
        let own = std::mem::discriminant(&program.node(offer).op);
        let mut seen = FxHashSet::default();
        while let Some((id, name)) = pending.pop() {
            let node = program.node(id);
            if !node.needs.contains(&name) || !seen.insert((id, name)) {
                continue;
            }
            let answers =
                matches!(node.op, Op::Lock(..)) || std::mem::discriminant(&node.op) != own;
            if node.op.subject() == Some(name) && answers {
                return true;
            }
            pending.extend(node.successors().iter().map(|&next| (next, name)));
            if let Some(call) = node.op.call() {
                let passed = (0..).zip(&call.arguments).filter(|&(_, &given)| given == name);
                pending.extend(passed.map(|(at, _)| (program.defs[call.def].entry, at)));
            }
        }
        false
    })
}
