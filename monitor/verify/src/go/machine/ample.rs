//! Partial-order reduction: finds a few moves that are enough to take from a state.
//!
//! Take some goroutines, and add every goroutine that can reach an object on which one of them is
//! about to act. The others can never get at those objects unless one of the set hands them over,
//! so they can neither affect nor be affected by the set's moves, which may therefore go first.

use super::Machine;
use super::moves::{Offers, count_after};
use super::state::{Rest, State, Thread};
use crate::go::code::Op;
use crate::go::value::{ObjectId, Value};
use crate::threads::LockOp;
use smallvec::SmallVec;

/// An object that more goroutines can reach counts as reached by all.
const MAX_HOLDERS: usize = 4;
/// How many goroutines are tried as the seed of a set.
const MAX_SEEDS: usize = 256;

type Few<T> = SmallVec<[T; 8]>;

impl Machine<'_> {
    /// Returns how many moves are in the ample set.
    pub(super) fn put_ample_first(&self, state: &State, offers: &mut Offers) -> usize {
        let mut seeds: Vec<usize> = offers.moves.iter().map(|step| step.thread).collect();
        seeds.dedup();
        if seeds.len() < 2 {
            return offers.moves.len();
        }
        // A goroutine that only computes comes last, since it may never do anything else.
        let spinner = seeds.iter().copied().find(|&seed| state.threads[seed].rest == Rest::Ready);
        seeds.retain(|&seed| state.threads[seed].rest != Rest::Ready);
        let loner = seeds.iter().find(|&&seed| {
            self.subjects(state, &state.threads[seed]).is_some_and(|on| on.is_empty())
        });
        let set = loner.map(|&seed| Few::from_elem(seed, 1)).or_else(|| {
            let holders = self.holders(state);
            let sets = seeds
                .iter()
                .take(MAX_SEEDS)
                .filter_map(|&seed| self.dependants(state, &holders, seed));
            let moves_of = |set: &Few<usize>| {
                offers.moves.iter().filter(|step| set.contains(&step.thread)).count()
            };
            // A set shrinks as its members finish. Keeping to it brings its branches back together.
            sets.min_by_key(|set| (moves_of(set), set.len()))
                .filter(|set| moves_of(set) < offers.moves.len())
        });
        let Some(set) = set.or(spinner.map(|seed| Few::from_elem(seed, 1))) else {
            return offers.moves.len();
        };
        offers.moves.sort_by_key(|step| !set.contains(&step.thread));
        offers.moves.partition_point(|step| set.contains(&step.thread))
    }

    /// Whether `thread` waits for what only other waiters can reach.
    pub(super) fn is_cut_off(&self, state: &State, thread: usize) -> bool {
        // These two waits are on no object, and others can still end them.
        let own = &state.threads[thread];
        !self.ends_test(own) && !self.idles(own) && {
            let waiting = self.offers(state).waiting;
            waiting[thread]
                && self
                    .dependants(state, &self.holders(state), thread)
                    .is_some_and(|set| set.iter().all(|&at| waiting[at]))
        }
    }

    /// The shared objects that the next move of `thread` is on. `None` if it may be on any.
    fn subjects(&self, state: &State, thread: &Thread) -> Option<Few<ObjectId>> {
        match thread.rest {
            Rest::Turn => {}
            // An exit comes last, since no state after it is judged.
            Rest::Halt(_) | Rest::Exit | Rest::Panic => return None,
            _ => return Some(Few::new()),
        }
        let instruction = thread.instruction(self.program);
        let operand = |index| thread.operand(self.program, index);
        let count = match (&instruction.op, state.sync_cell(operand(0))) {
            (Op::Select(select), _) if select.expiry => return None,
            (Op::Select(select), _) => select.cases.len(),
            (Op::Step, _) if instruction.ins.is_empty() => return None,
            // Giving something up can only let others go on, so it may as well happen at once.
            (&Op::Lock(op @ (LockOp::Unlock | LockOp::ReadUnlock)), Value::Sync { word, .. }) => {
                usize::from(self.scope.tries_locks || op.is_unsafe(word))
            }
            (Op::Add, Value::Sync { word, .. }) => {
                // The last `Done` wakes those who wait by then, so it matters who does.
                let matters = |after| after > word || after == 0;
                usize::from(count_after(word, operand(1)).is_none_or(matters))
            }
            _ => 1,
        };
        let objects = (0..count).filter_map(|index| operand(2 * index).object());
        Some(objects.filter(|&id| state.object(id).shared).collect())
    }

    /// For each object, the goroutines that can reach it, or more than `MAX_HOLDERS` of them.
    fn holders(&self, state: &State) -> Vec<SmallVec<[u16; MAX_HOLDERS + 1]>> {
        let mut holders = vec![SmallVec::new(); state.objects.len()];
        let mut pending = Vec::new();
        for (index, thread) in (0..).zip(&state.threads) {
            pending.extend(0..self.scope.globals.len() as ObjectId);
            pending.extend(thread.registers.iter().filter_map(|value| value.object()));
            while let Some(id) = pending.pop() {
                let known = &mut holders[id as usize];
                if known.len() <= MAX_HOLDERS && known.last() != Some(&index) {
                    known.push(index);
                    pending.extend(state.contents(id).iter().filter_map(|cell| cell.object()));
                }
            }
        }
        holders
    }

    fn dependants(
        &self,
        state: &State,
        holders: &[SmallVec<[u16; MAX_HOLDERS + 1]>],
        seed: usize,
    ) -> Option<Few<usize>> {
        let (mut set, mut done) = (Few::from_elem(seed, 1), 0);
        while let Some(&member) = set.get(done) {
            for id in self.subjects(state, &state.threads[member])? {
                let known =
                    Some(&holders[id as usize]).filter(|known| known.len() <= MAX_HOLDERS)?;
                let new: Few<usize> =
                    known.iter().map(|&at| at.into()).filter(|at| !set.contains(at)).collect();
                set.extend(new);
            }
            done += 1;
        }
        Some(set)
    }
}
