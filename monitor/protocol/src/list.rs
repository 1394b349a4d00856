//! Persistent lists and queues, so that the live states of a run share what they have in common.
//!
//! They can be millions long, so nothing here recurses: not comparing, not hashing, not dropping.

use rustc_hash::FxBuildHasher;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

pub struct List<T>(Option<Arc<Link<T>>>);

struct Link<T> {
    head: T,
    tail: List<T>,
    hash: u64,
}

impl<T> List<T> {
    pub const EMPTY: List<T> = List(None);

    pub fn split(&self) -> Option<(&T, &List<T>)> {
        self.0.as_deref().map(|link| (&link.head, &link.tail))
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        std::iter::successors(self.split(), |(_, tail)| tail.split()).map(|(head, _)| head)
    }

    pub fn digest(&self) -> u64 {
        self.0.as_ref().map_or(0, |link| link.hash)
    }

    pub fn push(&self, head: T) -> List<T>
    where
        T: Hash,
    {
        let hash = FxBuildHasher.hash_one((1u8, &head, self.digest()));
        List(Some(Arc::new(Link { head, tail: self.clone(), hash })))
    }
}

impl<T> Clone for List<T> {
    fn clone(&self) -> Self {
        List(self.0.clone())
    }
}

impl<T> Hash for List<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.digest());
    }
}

impl<T: Eq> Eq for List<T> {}

impl<T: Eq> PartialEq for List<T> {
    fn eq(&self, other: &Self) -> bool {
        let (mut left, mut right) = (self, other);
        loop {
            match (&left.0, &right.0) {
                (Some(a), Some(b)) if Arc::ptr_eq(a, b) => return true,
                (Some(a), Some(b)) if a.hash == b.hash && a.head == b.head => {
                    (left, right) = (&a.tail, &b.tail)
                }
                (a, b) => return a.is_none() && b.is_none(),
            }
        }
    }
}

impl<T> Drop for List<T> {
    fn drop(&mut self) {
        while let Some(mut link) = self.0.take().and_then(Arc::into_inner) {
            self.0 = link.tail.0.take();
        }
    }
}

/// First in, first out. The front is empty only if the queue is.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Queue<T: Eq> {
    front: List<T>,
    back: List<T>,
}

impl<T: Clone + Eq + Hash> Queue<T> {
    pub const EMPTY: Queue<T> = Queue { front: List::EMPTY, back: List::EMPTY };

    pub fn oldest(&self) -> Option<&T> {
        self.front.split().map(|(head, _)| head)
    }

    pub fn push(&self, item: T) -> Queue<T> {
        Queue::balanced(&self.front, &self.back.push(item))
    }

    pub fn pop(&self) -> Queue<T> {
        self.front.split().map_or(Queue::EMPTY, |(_, front)| Queue::balanced(front, &self.back))
    }

    /// The queue without the oldest item that equals `item`, if it has one.
    pub fn without(&self, item: &T) -> Option<Queue<T>> {
        let mut items: Vec<_> = self.back.iter().collect();
        items.extend(self.front.iter().collect::<Vec<_>>().into_iter().rev());
        items.remove(items.iter().rposition(|&other| other == item)?);
        let front = items.into_iter().fold(List::EMPTY, |list, item| list.push(item.clone()));
        Some(Queue { front, back: List::EMPTY })
    }

    fn balanced(front: &List<T>, back: &List<T>) -> Queue<T> {
        if front.split().is_some() {
            return Queue { front: front.clone(), back: back.clone() };
        }
        Queue {
            front: back.iter().fold(List::EMPTY, |list, item| list.push(item.clone())),
            back: List::EMPTY,
        }
    }
}
