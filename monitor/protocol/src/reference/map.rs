//! A persistent hash trie, so that an action on one of a million conversations copies one path.
//!
//! Its shape depends only on its keys, which lets two maps be compared by their structure.

use rustc_hash::FxBuildHasher;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

const BITS: u32 = 2;
const WIDTH: usize = 1 << BITS;

#[derive(Clone, PartialEq, Eq)]
pub struct Map<K: Eq, V: Eq> {
    /// The sum of the hashes of the entries.
    digest: u64,
    len: usize,
    root: Link<K, V>,
}

type Link<K, V> = Option<Arc<Node<K, V>>>;

#[derive(PartialEq, Eq)]
enum Node<K: Eq, V: Eq> {
    /// The entries whose keys have this hash.
    Leaf(u64, Vec<(K, V)>),
    Branch([Link<K, V>; WIDTH]),
}

fn child(hash: u64, level: u32) -> usize {
    (hash >> (level * BITS)) as usize % WIDTH
}

impl<K: Clone + Eq + Hash, V: Clone + Eq + Hash> Map<K, V> {
    pub const EMPTY: Self = Map { digest: 0, len: 0, root: None };

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        let hash = FxBuildHasher.hash_one(key);
        let (mut node, mut level) = (self.root.as_deref()?, 0);
        loop {
            match node {
                Node::Leaf(_, entries) => {
                    return entries.iter().find(|entry| entry.0 == *key).map(|entry| &entry.1);
                }
                Node::Branch(children) => node = children[child(hash, level)].as_deref()?,
            }
            level += 1;
        }
    }

    /// The same map with `key` bound to `value`, or to nothing.
    pub fn with(&self, key: &K, value: Option<V>) -> Self {
        let weight =
            |value: Option<&V>| value.map_or(0, |value| FxBuildHasher.hash_one((key, value)));
        let old = self.get(key);
        Map {
            digest: self.digest.wrapping_sub(weight(old)).wrapping_add(weight(value.as_ref())),
            len: self.len + value.is_some() as usize - old.is_some() as usize,
            root: Self::set(&self.root, (FxBuildHasher.hash_one(key), 0), key, value),
        }
    }

    fn set(link: &Link<K, V>, (hash, level): (u64, u32), key: &K, value: Option<V>) -> Link<K, V> {
        let leaf = |others: &[(K, V)], value: Option<V>| {
            let others = others.iter().filter(|entry| entry.0 != *key).cloned();
            let entries: Vec<_> = others.chain(value.map(|value| (key.clone(), value))).collect();
            (!entries.is_empty()).then(|| Arc::new(Node::Leaf(hash, entries)))
        };
        let mut children = match link.as_deref() {
            None => return leaf(&[], value),
            Some(Node::Leaf(own, entries)) if *own == hash => return leaf(entries, value),
            Some(Node::Leaf(own, _)) => {
                std::array::from_fn(|index| link.clone().filter(|_| index == child(*own, level)))
            }
            Some(Node::Branch(children)) => children.clone(),
        };
        let index = child(hash, level);
        children[index] = Self::set(&children[index], (hash, level + 1), key, value);
        let mut present = children.iter().flatten();
        match (present.next(), present.next()) {
            (None, _) => None,
            (Some(only), None) if matches!(**only, Node::Leaf(..)) => Some(only.clone()),
            _ => Some(Arc::new(Node::Branch(children))),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &(K, V)> {
        let mut unseen: Vec<_> = self.root.as_deref().into_iter().collect();
        let leaves = std::iter::from_fn(move || {
            loop {
                match unseen.pop()? {
                    Node::Leaf(_, entries) => return Some(entries),
                    Node::Branch(children) => {
                        unseen.extend(children.iter().filter_map(Option::as_deref))
                    }
                }
            }
        });
        leaves.flatten()
    }
}

impl<K: Eq, V: Eq> Hash for Map<K, V> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.digest);
    }
}
