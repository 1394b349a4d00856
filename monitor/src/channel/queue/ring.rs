//! A growing ring buffer.
//!
//! Its size is a power of two, so a push or a pop takes half the instructions of `VecDeque`'s.

use crate::primitive::prefetch_to_write;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// The positions from `head` up to `tail` hold items. They wrap round, and their low bits give the slot.
pub(crate) struct Ring<T> {
    head: usize,
    tail: usize,
    slots: Box<[MaybeUninit<T>]>,
}

impl<T> Default for Ring<T> {
    fn default() -> Self {
        Ring { head: 0, tail: 0, slots: Box::default() }
    }
}

impl<T> Ring<T> {
    /// How many slots it keeps after a burst: at most 64 KiB, or one.
    const KEPT: usize = 1 << ((64 << 10) / (size_of::<T>() + 1) + 1).ilog2();

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.tail.wrapping_sub(self.head)
    }

    /// It is in bounds if there are any slots.
    #[inline(always)]
    fn slot(&self, position: usize) -> usize {
        position & self.slots.len().wrapping_sub(1)
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<&T> {
        let slot = self.slot(self.head.wrapping_add(index));
        // SAFETY: that position holds an item.
        (index < self.len()).then(|| unsafe { self.slots.get_unchecked(slot).assume_init_ref() })
    }

    pub fn back_mut(&mut self) -> Option<&mut T> {
        let slot = self.slot(self.tail.wrapping_sub(1));
        // SAFETY: the last position holds an item.
        (self.len() > 0).then(|| unsafe { self.slots[slot].assume_init_mut() })
    }

    /// # Safety
    /// The caller fills the new slot before the ring is used again.
    #[inline(always)]
    pub unsafe fn add_back(&mut self) -> *mut T {
        self.make_room();
        let (room, slot) = (self.slots.len() - self.len(), self.slot(self.tail));
        self.tail = self.tail.wrapping_add(1);
        self.fetch(slot, room)
    }

    #[inline(always)]
    pub fn push_back(&mut self, item: T) {
        // SAFETY: this fills it.
        unsafe { self.add_back().write(item) };
    }

    pub fn push_front(&mut self, item: T) {
        self.make_room();
        self.head = self.head.wrapping_sub(1);
        self.slots[self.slot(self.head)].write(item);
    }

    #[inline(always)]
    pub fn pop_front(&mut self) -> Option<T> {
        if self.slots.len() > Self::KEPT {
            std::hint::cold_path();
            if self.len() == 1 {
                return self.pop_last();
            }
        }
        let (len @ 1.., slot) = (self.len(), self.slot(self.head)) else { return None };
        self.head = self.head.wrapping_add(1);
        // SAFETY: that position held an item, and the head has moved past it.
        Some(unsafe { self.fetch(slot, len).read() })
    }

    /// Gives a slot, and asks for one some cache lines on if enough of the slots from there are the
    /// caller's `own`. Another core has used that last, and would be waited for under the queue's lock.
    #[inline(always)]
    fn fetch(&mut self, slot: usize, own: usize) -> *mut T {
        let ahead = 512 / (size_of::<T>() + 1) + 1;
        let slot = self.slots.as_mut_ptr().wrapping_add(slot);
        if own > 2 * ahead {
            prefetch_to_write(slot.wrapping_add(ahead));
        }
        slot.cast()
    }

    #[inline(always)]
    fn make_room(&mut self) {
        if self.len() == self.slots.len() {
            self.grow();
        }
    }

    /// Doubles a full ring. Reallocating lets the system move whole pages, and copies no item to the stack.
    #[cold]
    #[inline(never)]
    fn grow(&mut self) {
        let (len, head) = (self.len(), self.slot(self.head));
        let (mut slots, added) = (std::mem::take(&mut self.slots).into_vec(), len.max(1));
        slots.reserve_exact(added);
        // SAFETY: a slot needs no value. The items before the head wrapped round, and now follow the others.
        unsafe {
            slots.set_len(len + added);
            let start = slots.as_mut_ptr();
            start.copy_to_nonoverlapping(start.add(len), head);
        }
        (self.head, self.tail, self.slots) = (head, head + len, slots.into());
    }

    /// Takes the last item of a burst, and gives back its memory.
    #[cold]
    #[inline(never)]
    fn pop_last(&mut self) -> Option<T> {
        // SAFETY: the ring is then empty, so it is not read again.
        let last = self.get(0).map(|last| unsafe { std::ptr::read(last) });
        let mut slots = std::mem::take(&mut self.slots).into_vec();
        slots.truncate(Self::KEPT);
        (self.head, self.tail, self.slots) = (0, 0, slots.into());
        last
    }
}

/// Every item is dropped, and then the first panic goes on: a second one would abort.
impl<T> Drop for Ring<T> {
    fn drop(&mut self) {
        let mut dropped = Ok(());
        for index in 0..self.len() {
            let item = &mut self.slots[self.slot(self.head.wrapping_add(index))];
            // SAFETY: that position holds an item.
            let drop = AssertUnwindSafe(|| unsafe { item.assume_init_drop() });
            dropped = dropped.and(catch_unwind(drop));
        }
        if let (Err(panic), false) = (dropped, std::thread::panicking()) {
            resume_unwind(panic);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{collections::VecDeque, rc::Rc};

    #[test]
    fn it_agrees_with_a_deque_and_drops_every_item() {
        let (rng, shared) = (&mut fastrand::Rng::with_seed(1), Rc::new(()));
        let (mut fast, mut simple) = (Ring::default(), VecDeque::new());
        for step in 0..20_000 {
            // Bursts go past the 64 slots that it keeps of these.
            let (item, pushes) =
                (([step; 200], shared.clone()), if step % 2000 < 600 { 8 } else { 3 });
            match rng.u8(..10) {
                0 => (fast.push_front(item.clone()), simple.push_front(item)).0,
                n if n < pushes => (fast.push_back(item.clone()), simple.push_back(item)).0,
                _ => assert_eq!(fast.pop_front(), simple.pop_front()),
            }
            let index = rng.usize(..=simple.len());
            assert_eq!((fast.len(), fast.get(index)), (simple.len(), simple.get(index)));
            assert_eq!(fast.back_mut(), simple.back_mut());
            assert!(fast.len() > 0 || fast.slots.len() <= 64);
        }
        fast.push_back(([0; 200], shared.clone()));
        drop((fast, simple));
        assert_eq!(Rc::strong_count(&shared), 1);
    }
}
