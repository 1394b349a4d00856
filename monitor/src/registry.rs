//! Finds shared values by name for as long as someone holds them.

use rustc_hash::FxHashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

pub(crate) struct Registry<K, V> {
    known: FxHashMap<K, Weak<V>>,
    /// The size at which to forget the values that are gone: twice what was left the last time.
    limit: usize,
}

impl<K, V> Default for Registry<K, V> {
    fn default() -> Self {
        Registry { known: FxHashMap::default(), limit: 0 }
    }
}

impl<K: Hash + Eq, V> Registry<K, V> {
    pub fn get_or_make(&mut self, key: K, make: impl FnOnce(&K) -> V) -> Arc<V> {
        self.known.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            if self.known.len() >= self.limit {
                self.known.retain(|_, value| value.strong_count() > 0);
                self.limit = 2 * self.known.len() + 64;
            }
            let value = Arc::new(make(&key));
            self.known.insert(key, Arc::downgrade(&value));
            value
        })
    }
}
