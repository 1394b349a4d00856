//! A first-in, first-out list, for messages and for waiters.

use std::collections::VecDeque;

/// A list that empties keeps room for so many bytes, and gives the rest back.
const KEPT: usize = 64 << 10;

/// An item that finds the list empty lies inline. So a queue of capacity 1 passes a small message
/// and its status in one cache line, and a list that never holds two allocates nothing.
#[repr(C)]
pub(crate) struct Fifo<T> {
    len: usize,
    first: Option<T>,
    rest: VecDeque<T>,
}

impl<T> Fifo<T> {
    #[inline]
    pub fn new() -> Self {
        Fifo { len: 0, first: None, rest: VecDeque::new() }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn oldest(&self) -> Option<&T> {
        self.first.as_ref().or_else(|| self.rest.front())
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        if self.len == 0 {
            // It was `None`, which the compiler cannot see.
            std::mem::forget(self.first.replace(item));
        } else {
            self.rest.push_back(item);
        }
        self.len += 1;
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        (self.len > 0).then(|| self.pop_present())
    }

    /// Takes the oldest item of a list that is known to have one.
    #[inline(always)]
    pub fn pop_present(&mut self) -> T {
        self.len -= 1;
        if let Some(item) = self.first.take() {
            return item;
        }
        let kept = KEPT / size_of::<T>().max(1);
        if self.len == 0 && self.rest.capacity() > kept {
            self.rest.shrink_to(kept);
        }
        self.rest.pop_front().expect("the list has an item")
    }
}

/// Items whose keys ascend.
impl<K: Ord + Copy, V> Fifo<(K, V)> {
    #[inline]
    pub fn get_mut(&mut self, key: K) -> Option<&mut V> {
        if let Some(first) = self.first.as_mut().filter(|first| first.0 == key) {
            return Some(&mut first.1);
        }
        let position = self.rest.binary_search_by_key(&key, |item| item.0).ok()?;
        Some(&mut self.rest[position].1)
    }

    #[inline]
    pub fn remove(&mut self, key: K) -> Option<V> {
        if self.oldest()?.0 > key {
            return None;
        }
        let item = self.first.take_if(|first| first.0 == key).or_else(|| {
            self.rest.remove(self.rest.binary_search_by_key(&key, |item| item.0).ok()?)
        })?;
        self.len -= 1;
        Some(item.1)
    }
}
