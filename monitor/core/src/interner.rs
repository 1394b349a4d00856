//! Gives each distinct name, term or state a small number.

use indexmap::{Equivalent, IndexSet};
use rustc_hash::FxBuildHasher;
use std::ops::{Deref, Index};
use std::{hash::Hash, sync::Arc};

/// Numbers distinct items from 0. It reads as the set of them, in that order.
#[derive(Clone)]
pub struct Interner<T>(IndexSet<T, FxBuildHasher>);

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Interner(IndexSet::default())
    }
}

impl<T: Eq + Hash> Interner<T> {
    pub fn add(&mut self, item: T) -> u32 {
        self.0.insert_full(item).0 as u32
    }

    pub fn find<Q: Equivalent<T> + Hash + ?Sized>(&self, item: &Q) -> Option<u32> {
        self.0.get_index_of(item).map(|number| number as u32)
    }

    pub fn into_all(self) -> Vec<T> {
        self.0.into_iter().collect()
    }
}

impl Interner<Arc<str>> {
    pub fn add_name(&mut self, name: &str) -> u32 {
        self.find(name).unwrap_or_else(|| self.add(name.into()))
    }
}

impl<T> Deref for Interner<T> {
    type Target = IndexSet<T, FxBuildHasher>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> Index<u32> for Interner<T> {
    type Output = T;

    fn index(&self, number: u32) -> &T {
        &self.0[number as usize]
    }
}
