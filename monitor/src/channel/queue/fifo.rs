//! A first-in, first-out list, for messages and for waiters.

use std::collections::VecDeque;

/// An empty deque with room for more bytes than this gives them back.
const KEPT: usize = 1 << 20;

/// The oldest item lies inline, so a queue of capacity 1 passes a small message and its status in
/// one cache line, and a queue that never holds two allocates nothing.
#[repr(C)]
pub(crate) struct Fifo<T> {
    len: usize,
    oldest: Option<T>,
    younger: VecDeque<T>,
}

impl<T> Fifo<T> {
    #[inline]
    pub fn new() -> Self {
        Fifo { len: 0, oldest: None, younger: VecDeque::new() }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn oldest(&self) -> Option<&T> {
        self.oldest.as_ref()
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        if self.len == 0 {
            std::mem::forget(self.oldest.replace(item));
        } else if self.younger.len() < self.younger.capacity() {
            self.younger.push_back(item);
        } else {
            self.grow(item);
        }
        self.len += 1;
    }

    /// Out of line, so that the usual `push_back` is seen to need no call.
    #[cold]
    fn grow(&mut self, item: T) {
        self.younger.push_back(item);
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        if self.len > 1 {
            self.len -= 1;
            return std::mem::replace(&mut self.oldest, self.younger.pop_front());
        }
        if self.younger.capacity() > KEPT / size_of::<T>().max(1) {
            self.younger.shrink_to_fit();
        }
        self.len = 0;
        self.oldest.take()
    }
}

/// Items whose keys ascend.
impl<K: Ord + Copy, V> Fifo<(K, V)> {
    #[inline]
    fn position(&self, key: K) -> Option<usize> {
        match self.oldest()?.0 {
            oldest if oldest >= key => (oldest == key).then_some(0),
            _ => Some(1 + self.younger.binary_search_by_key(&key, |item| item.0).ok()?),
        }
    }

    #[inline]
    pub fn get_mut(&mut self, key: K) -> Option<&mut V> {
        let item = match self.position(key)? {
            0 => self.oldest.as_mut(),
            position => self.younger.get_mut(position - 1),
        };
        Some(&mut item?.1)
    }

    #[inline]
    pub fn remove(&mut self, key: K) -> Option<V> {
        let item = match self.position(key)? {
            0 => self.pop(),
            position => self.younger.remove(position - 1).inspect(|_| self.len -= 1),
        };
        Some(item?.1)
    }
}
