//! Brings states that differ only in the order of goroutines and the numbers of objects to one form.
//!
//! Invariant: the result is a renaming of what can be reached in the input. So a tie that is broken
//! badly can make the search visit a state twice, and can never change a verdict.

use super::Machine;
use super::state::{Rest, State, Thread};
use crate::go::code::{Op, Timer};
use crate::go::value::{NO_OBJECT, ObjectId, Value};
use rustc_hash::FxHasher;
use std::hash::{Hash, Hasher};

impl Machine<'_> {
    pub fn reduce(&self, state: &mut State) {
        let mut threads = std::mem::take(&mut state.threads);
        threads.retain(|thread| thread.rest == Rest::Exit || !self.has_ended(state, thread));
        if threads.len() > 1 {
            threads.sort_by_cached_key(|thread| shape(state, thread));
            // One goroutine that hangs in a call tells as much as many.
            threads.dedup_by(|a, b| a.rest == Rest::Hung && a.is_like(b));
        }
        let mut copy = Copier {
            new: State {
                threads: Vec::new(),
                objects: Vec::with_capacity(state.objects.len()),
                cells: Vec::with_capacity(state.cells.len()),
                ..*state
            },
            numbers: vec![NO_OBJECT; state.objects.len()],
            old: state,
            first_own: 0,
            scanned: 0,
            shared: Vec::new(),
        };
        for mut global in 0..self.scope.globals.len() as ObjectId {
            copy.number(&mut global);
            copy.shared.extend((threads.len() > 1).then_some(global));
        }
        copy.follow();
        for thread in &mut threads {
            copy.first_own = copy.new.objects.len() as ObjectId;
            for id in thread.registers.iter_mut().filter_map(Value::object_mut) {
                copy.number(id);
            }
            copy.follow();
        }
        let Copier { mut new, shared, .. } = copy;
        // A goroutine that is followed alone must remember what it has shared with the others.
        if !self.precision.alone {
            new.objects.iter_mut().for_each(|object| object.shared = false);
            if threads.len() > 1 {
                new.share(shared.into_iter().map(Value::Tuple));
            }
        }
        *state = State { threads, ..new };
    }

    /// A timer's own goroutine ends when the timer is stopped.
    fn has_ended(&self, state: &State, thread: &Thread) -> bool {
        thread.frames.is_empty()
            || matches!(&thread.instruction(self.program).op, Op::Select(select) if select.expiry)
                && state
                    .channel(thread.operand(self.program, 0))
                    .is_some_and(|(_, channel)| channel.timer == Some(Timer::Off))
    }
}

/// Copies objects in the order in which they are found.
struct Copier<'s> {
    old: &'s State,
    new: State,
    numbers: Vec<ObjectId>,
    /// The objects before this one were found from somewhere else than the current goroutine.
    first_own: ObjectId,
    /// The cells before this one have their new numbers.
    scanned: usize,
    shared: Vec<ObjectId>,
}

impl Copier<'_> {
    fn number(&mut self, id: &mut ObjectId) {
        let number = &mut self.numbers[*id as usize];
        if *number == NO_OBJECT {
            *number = self.new.objects.len() as ObjectId;
            let mut object = *self.old.object(*id);
            object.start = self.new.cells.len() as u32;
            self.new.objects.push(object);
            self.new.cells.extend_from_slice(self.old.contents(*id));
        } else if *number < self.first_own {
            self.shared.push(*number);
        }
        *id = *number;
    }

    fn follow(&mut self) {
        while let Some(mut cell) = self.new.cells.get(self.scanned).copied() {
            if let Some(id) = cell.object_mut() {
                self.number(id);
                self.new.cells[self.scanned] = cell;
            }
            self.scanned += 1;
        }
    }
}

/// A hash of `thread` and of what it points at directly, whatever the numbers of the objects.
fn shape(state: &State, thread: &Thread) -> u64 {
    let mut hasher = FxHasher::default();
    let anonymous = |mut value: Value| {
        value.object_mut().into_iter().for_each(|id| *id = 0);
        value
    };
    thread.frames.iter().for_each(|frame| frame.pc.hash(&mut hasher));
    (thread.rest, thread.flags).hash(&mut hasher);
    for &value in thread.registers.iter().filter(|&&value| value != Value::Nil) {
        anonymous(value).hash(&mut hasher);
        if let Some(id) = value.object() {
            (state.object(id).kind, state.object(id).origin).hash(&mut hasher);
            state.contents(id).iter().take(8).for_each(|&cell| anonymous(cell).hash(&mut hasher));
        }
    }
    hasher.finish()
}
