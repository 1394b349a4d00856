//! Walks over graphs such as those of calls. None recurses, since a chain may be very long.

use rustc_hash::FxHashSet;
use std::hash::Hash;

/// What `roots` reach that is not yet `seen`, each after all that it leads to, except round a cycle.
pub fn postorder<N: Copy + Eq + Hash, I: IntoIterator<Item = N>>(
    roots: impl IntoIterator<Item = N>,
    seen: &mut FxHashSet<N>,
    mut next: impl FnMut(N) -> I,
) -> Vec<N> {
    let (mut order, mut path) = (Vec::new(), Vec::new());
    for root in roots {
        path.extend(seen.insert(root).then(|| (root, next(root).into_iter())));
        while let Some((_, rest)) = path.last_mut() {
            match rest.find(|&node| seen.insert(node)) {
                Some(node) => path.push((node, next(node).into_iter())),
                None => order.extend(path.pop().map(|(node, _)| node)),
            }
        }
    }
    order
}

/// `roots`, and all that they lead to.
pub fn reachable<N: Copy + Eq + Hash, I: IntoIterator<Item = N>>(
    roots: impl IntoIterator<Item = N>,
    next: impl FnMut(N) -> I,
) -> FxHashSet<N> {
    let mut seen = FxHashSet::default();
    postorder(roots, &mut seen, next);
    seen
}

/// Each node's predecessors, given each one's successors.
pub fn reversed(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut reversed = vec![Vec::new(); edges.len()];
    for (source, targets) in edges.iter().enumerate() {
        targets.iter().for_each(|&target| reversed[target].push(source));
    }
    reversed
}

/// Two nodes get the same number exactly when each can reach the other. By Kosaraju's method.
pub fn components(edges: &[Vec<usize>]) -> Vec<usize> {
    let order = postorder(0..edges.len(), &mut <_>::default(), |it| edges[it].iter().copied());
    let (back, mut seen, mut numbers) = (reversed(edges), <_>::default(), vec![0; edges.len()]);
    for &root in order.iter().rev() {
        let members = postorder([root], &mut seen, |it| back[it].iter().copied());
        members.into_iter().for_each(|member| numbers[member] = root);
    }
    numbers
}
