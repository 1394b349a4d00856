//! Conditions on the signals of one instant, as reduced ordered binary decision diagrams
//! (Bryant, 1986). They keep the prover from ever listing the 2ⁿ instants of n signals.
//!
//! Invariant: equal conditions are the same [`Guard`].

use super::limit::{self, Limited};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Guard(u32);

impl Guard {
    pub const NEVER: Guard = Guard(0);
    pub const ALWAYS: Guard = Guard(1);
}

/// A signal, by number. Lower numbers are tested first.
pub(crate) type Signal = u32;
/// Signals, each present (`true`) or absent.
pub(crate) type Cube = Vec<(Signal, bool)>;

/// A signal, the condition where it is absent, and the condition where it is present.
type Node = (Signal, Guard, Guard);

#[derive(Clone, Debug)]
pub(crate) struct Guards {
    nodes: IndexSet<Node, FxBuildHasher>,
    selected: FxHashMap<[Guard; 3], Guard>,
}

impl Default for Guards {
    fn default() -> Guards {
        let nodes = [Guard::NEVER, Guard::ALWAYS].map(|leaf| (Signal::MAX, leaf, leaf));
        Guards { nodes: nodes.into_iter().collect(), selected: FxHashMap::default() }
    }
}

/// Whether a set of signals, one bit each, has `signal`.
pub(crate) fn has(set: &[u64], signal: Signal) -> bool {
    set[signal as usize / 64] >> (signal % 64) & 1 == 1
}

pub(crate) fn insert(set: &mut [u64], signal: Signal) {
    set[signal as usize / 64] |= 1 << (signal % 64);
}

impl Guards {
    fn node(&mut self, node: Node) -> Guard {
        if node.1 == node.2 { node.1 } else { Guard(self.nodes.insert_full(node).0 as u32) }
    }

    pub fn literal(&mut self, signal: Signal, present: bool) -> Guard {
        self.node((signal, Guard(u32::from(!present)), Guard(u32::from(present))))
    }

    /// `then` where `test` holds, and `otherwise` elsewhere.
    pub fn select(&mut self, test: Guard, then: Guard, otherwise: Guard) -> Limited<Guard> {
        let key = [test, then, otherwise];
        match key {
            [Guard::NEVER, ..] => return Ok(otherwise),
            [_, Guard::ALWAYS, Guard::NEVER] => return Ok(test),
            _ if test == Guard::ALWAYS || then == otherwise => return Ok(then),
            _ => {}
        }
        if let Some(&known) = self.selected.get(&key) {
            return Ok(known);
        }
        limit::NODES.check(self.selected.len())?;
        let nodes = key.map(|guard| self.nodes[guard.0 as usize]);
        let first = nodes[0].0.min(nodes[1].0).min(nodes[2].0);
        let (mut absent, mut present) = (key, key);
        for (index, node) in nodes.iter().enumerate().filter(|(_, node)| node.0 == first) {
            (absent[index], present[index]) = (node.1, node.2);
        }
        let absent = self.select(absent[0], absent[1], absent[2])?;
        let present = self.select(present[0], present[1], present[2])?;
        let guard = self.node((first, absent, present));
        self.selected.insert(key, guard);
        Ok(guard)
    }

    pub fn and(&mut self, a: Guard, b: Guard) -> Limited<Guard> {
        self.select(a, b, Guard::NEVER)
    }

    /// The condition that each of `literals` holds. It is quickest if they are in order.
    pub fn cube(&mut self, literals: Cube) -> Limited<Guard> {
        literals.into_iter().try_rfold(Guard::ALWAYS, |rest, (signal, present)| {
            let literal = self.literal(signal, present);
            self.and(literal, rest)
        })
    }

    pub fn or(&mut self, a: Guard, b: Guard) -> Limited<Guard> {
        self.select(a, Guard::ALWAYS, b)
    }

    pub fn and_not(&mut self, a: Guard, b: Guard) -> Limited<Guard> {
        self.select(b, Guard::NEVER, a)
    }

    /// Puts `rename(s)` for each signal s. Where that is `None`, s may take whichever value suits.
    pub fn map(
        &mut self,
        guard: Guard,
        rename: &dyn Fn(Signal) -> Option<Signal>,
    ) -> Limited<Guard> {
        self.map_below(guard, rename, &mut FxHashMap::default())
    }

    fn map_below(
        &mut self,
        guard: Guard,
        rename: &dyn Fn(Signal) -> Option<Signal>,
        done: &mut FxHashMap<Guard, Guard>,
    ) -> Limited<Guard> {
        if guard <= Guard::ALWAYS {
            return Ok(guard);
        }
        if let Some(&mapped) = done.get(&guard) {
            return Ok(mapped);
        }
        let (signal, absent, present) = self.nodes[guard.0 as usize];
        let absent = self.map_below(absent, rename, done)?;
        let present = self.map_below(present, rename, done)?;
        let mapped = match rename(signal) {
            Some(signal) => {
                let test = self.literal(signal, true);
                self.select(test, present, absent)?
            }
            None => self.or(absent, present)?,
        };
        done.insert(guard, mapped);
        Ok(mapped)
    }

    pub fn holds(&self, mut guard: Guard, present: &[u64]) -> bool {
        while guard > Guard::ALWAYS {
            let node = self.nodes[guard.0 as usize];
            guard = if has(present, node.0) { node.2 } else { node.1 };
        }
        guard == Guard::ALWAYS
    }

    /// The signals present in one instant that passes `guard`, chosen to have few of them.
    pub fn example(&self, mut guard: Guard) -> Vec<Signal> {
        let mut signals = Vec::new();
        while guard > Guard::ALWAYS {
            let (signal, absent, present) = self.nodes[guard.0 as usize];
            if absent == Guard::NEVER {
                signals.push(signal);
            }
            guard = if absent == Guard::NEVER { present } else { absent };
        }
        signals
    }

    /// Disjoint cubes whose union is `guard`, or `None` if there are more than `most`.
    pub fn cubes(&self, guard: Guard, most: usize) -> Option<Vec<Cube>> {
        let (mut cubes, mut open) = (Vec::new(), vec![(guard, Cube::new())]);
        while let Some((guard, cube)) = open.pop() {
            match guard {
                Guard::NEVER => {}
                Guard::ALWAYS if cubes.len() == most => return None,
                Guard::ALWAYS => cubes.push(cube),
                _ => {
                    let (signal, absent, present) = self.nodes[guard.0 as usize];
                    open.push((absent, [&cube[..], &[(signal, false)]].concat()));
                    open.push((present, [&cube[..], &[(signal, true)]].concat()));
                }
            }
        }
        Some(cubes)
    }
}
