//! A cache by the labels of live messages, which compares no text.
//!
//! A label is a `&'static str`, so its address and length stand for it. The cache fills as labels
//! are first seen and is then only read, so every core keeps its own copy.

use std::sync::OnceLock;

const BUCKETS: usize = 16;
/// The most labels in a bucket. It bounds the cost of a program that leaks a new label each time.
const CHAIN: usize = 8;

pub(crate) struct ByLabel<V> {
    /// Most channels have only one label, which is then found with no hash and no pointer to follow.
    first: OnceLock<Entry<V>>,
    buckets: [Slot<V>; BUCKETS],
}

type Slot<V> = OnceLock<Box<Entry<V>>>;

#[repr(C)]
struct Entry<V> {
    label: &'static str,
    value: V,
    next: Slot<V>,
}

impl<V> ByLabel<V> {
    pub fn new() -> Self {
        ByLabel { first: OnceLock::new(), buckets: [const { OnceLock::new() }; BUCKETS] }
    }

    /// `None` if there is no room for `label`. A closure for `make` would be built on every call.
    #[inline(always)]
    pub fn get<O>(&self, label: &'static str, owner: &O, make: fn(&O, &str) -> V) -> Option<&V> {
        match self.first.get() {
            Some(entry) if std::ptr::eq(entry.label, label) => Some(&entry.value),
            _ => self.search(label, owner, make),
        }
    }

    #[inline(never)]
    fn search<O>(&self, label: &'static str, owner: &O, make: fn(&O, &str) -> V) -> Option<&V> {
        let new = || Entry { label, value: make(owner, label), next: OnceLock::new() };
        // Literals of one length are aligned alike, so the low bits alone would not spread them.
        let hash = (label.as_ptr().addr() as u32).wrapping_mul(0x9e37_79b9);
        let mut slot = &self.buckets[(hash >> (32 - BUCKETS.ilog2())) as usize];
        let mut entry = self.first.get_or_init(new);
        for _ in 0..CHAIN {
            if std::ptr::eq(entry.label, label) {
                break;
            }
            entry = slot.get_or_init(|| Box::new(new()));
            slot = &entry.next;
        }
        std::ptr::eq(entry.label, label).then_some(&entry.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_tells_labels_apart_until_it_is_full() {
        let (text, cache) = (&*"x".repeat(600).leak(), ByLabel::new());
        let labels = || (0..400).map(|n| (n, &text[n / 2..n / 2 + 1 + n % 2]));
        let kept = labels().filter(|&(n, label)| cache.get(label, &n, |&n, _| n).is_some()).count();
        assert_eq!(kept, 1 + BUCKETS * CHAIN);
        assert!(
            labels().all(|(n, label)| cache.get(label, &0, |&n, _| n).is_none_or(|&it| it == n))
        );
    }
}
