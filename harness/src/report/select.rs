//! Picking comparisons out of a summary. Everything keeps the plan's order.

use crate::study::{Comparison, Method};
use std::collections::{HashMap, HashSet};
use std::hash::Hash;

/// Whether a variant has a monitor or a recorder attached to its channels.
pub fn observes(variant: &str) -> bool {
    !["rayon", "baseline", "unchecked", "control", "delayed"].contains(&variant)
}

/// One comparison for each cell and pair of variants: the interleaved one where there are two.
pub fn best(comparisons: &[Comparison]) -> Vec<&Comparison> {
    let pairs = groups(comparisons, |found| (&found.cell, &found.variant, &found.against));
    pairs
        .into_iter()
        .map(|pair| *pair.iter().find(|c| c.method == Method::Interleaved).unwrap_or(&pair[0]))
        .collect()
}

/// The items that share a key, in order of first appearance. No group is empty.
pub fn groups<T, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut places = HashMap::new();
    let mut groups: Vec<Vec<T>> = Vec::new();
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(item);
    }
    groups
}

/// Each item once, in order of first appearance.
pub fn distinct<T: Clone + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}
