//! A map from integers that is fastest when they are consecutive, as the ids of requests mostly are.
//!
//! A key's low bits choose its slot, so consecutive keys walk through memory in order and never
//! collide. A key whose slot is taken goes to a hash map, so no choice of keys is much slower than that.

use crate::primitive::prefetch_to_write;
use rustc_hash::FxHashMap;

/// How many keys ahead of the latest a slot is fetched into the cache.
const AHEAD: i64 = 8;

pub(super) struct Numbered<T> {
    /// There are none, or a power of two.
    slots: Vec<Option<(i64, T)>>,
    spilled: FxHashMap<i64, T>,
    len: usize,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Numbered { slots: Vec::new(), spilled: FxHashMap::default(), len: 0 }
    }
}

impl<T> Numbered<T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn slot(&self, key: i64) -> usize {
        key as usize & self.slots.len().wrapping_sub(1)
    }

    pub fn get(&self, key: i64) -> Option<&T> {
        let slotted = self.slots.get(self.slot(key))?.as_ref().filter(|(own, _)| *own == key);
        slotted.map(|(_, value)| value).or_else(|| self.spilled.get(&key))
    }

    #[inline(always)]
    pub fn get_mut(&mut self, key: i64) -> Option<&mut T> {
        prefetch_to_write(self.slots.get(self.slot(key.wrapping_add(AHEAD)))?);
        let slot = self.slot(key);
        match &mut self.slots[slot] {
            Some((own, value)) if *own == key => Some(value),
            _ if self.spilled.is_empty() => None,
            _ => self.spilled.get_mut(&key),
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, key: i64) -> Option<T> {
        let slot = self.slot(key);
        let value = match self.slots.get_mut(slot)?.take_if(|(own, _)| *own == key) {
            Some((_, value)) => value,
            None if self.spilled.is_empty() => return None,
            None => self.spilled.remove(&key)?,
        };
        self.len -= 1;
        Some(value)
    }

    /// Adds a key that it does not have.
    #[inline(always)]
    pub fn insert(&mut self, key: i64, value: T) {
        let slot = self.slot(key);
        match self.slots.get_mut(slot) {
            // An assignment would call the drop of what is known to be `None`.
            Some(free @ None) => std::mem::forget(free.replace((key, value))),
            _ => return self.collide(key, value),
        }
        self.len += 1;
    }

    #[inline(never)]
    fn collide(&mut self, key: i64, value: T) {
        if self.len < self.slots.len() {
            self.spilled.insert(key, value);
            self.len += 1;
            return;
        }
        let slots = std::iter::repeat_with(|| None).take((2 * self.slots.len()).max(4)).collect();
        let old = std::mem::replace(self, Numbered { slots, ..Numbered::default() });
        let all = old.slots.into_iter().flatten().chain(old.spilled).chain([(key, value)]);
        all.for_each(|(key, value)| self.insert(key, value));
    }

    pub fn iter(&self) -> impl Iterator<Item = (i64, &T)> {
        let slotted = self.slots.iter().flatten().map(|(key, value)| (*key, value));
        slotted.chain(self.spilled.iter().map(|(key, value)| (*key, value)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    #[test]
    fn it_agrees_with_an_ordinary_map() {
        for (seed, stride) in (0..).zip([1, -1, 3, 64, 1 << 40, i64::MAX]) {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let (mut fast, mut simple) = (Numbered::default(), BTreeMap::new());
            for step in 0..3000 {
                let key = rng.i64(step / 20..step / 10 + 5).wrapping_mul(stride);
                assert_eq!(fast.get(key), simple.get(&key));
                assert_eq!(fast.get_mut(key), simple.get_mut(&key));
                assert_eq!(fast.remove(key), simple.remove(&key));
                if rng.bool() {
                    fast.insert(key, step);
                    simple.insert(key, step);
                }
                assert_eq!(fast.len(), simple.len());
            }
            assert!(fast.slots.len() <= 512);
            assert_eq!(BTreeMap::from_iter(fast.iter().map(|(key, value)| (key, *value))), simple);
        }
    }
}
