//! Gives each distinct name or term a small number.

use rustc_hash::FxHashMap;
use std::{borrow::Borrow, hash::Hash, ops::Index, sync::Arc};

/// Numbers distinct items from 0.
#[derive(Clone)]
pub(crate) struct Interner<T> {
    items: Vec<T>,
    numbers: FxHashMap<T, u32>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Interner { items: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Interner<T> {
    pub fn add(&mut self, item: T) -> u32 {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() as u32 - 1
        })
    }

    pub fn find<Q: Eq + Hash + ?Sized>(&self, item: &Q) -> Option<u32>
    where
        T: Borrow<Q>,
    {
        self.numbers.get(item).copied()
    }

    pub fn all(&self) -> &[T] {
        &self.items
    }

    pub fn into_all(self) -> Vec<T> {
        self.items
    }
}

impl Interner<Arc<str>> {
    pub fn add_name(&mut self, name: &str) -> u32 {
        self.find(name).unwrap_or_else(|| self.add(name.into()))
    }
}

impl<T> Index<u32> for Interner<T> {
    type Output = T;

    fn index(&self, number: u32) -> &T {
        &self.items[number as usize]
    }
}
