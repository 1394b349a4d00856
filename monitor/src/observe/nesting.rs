//! Leaves out the events of locking that a thread's shares have already taken once.
//!
//! Making and judging an event costs many times what a lock does, and a thread mostly nests the same
//! locks again and again. So the nestings that its shares have taken are kept as a tree, and a repeat
//! only walks that tree. The shares are told where the thread has got to before they see anything else.
//!
//! Invariants: the root is the shares' state when the tree was last cleared, and every other event
//! clears it. That includes the `drop` of any lock, so an address in the tree names one lock.

use crate::Share;
use crate::error::At;
use crate::trace::{Event, Op};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// How many nodes the tree may have before it starts again.
const NODES: usize = 4096;

/// The part of a lock's use that an event stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Request,
    Acquire,
    Release,
    /// Of a condition variable, which then takes the place of the lock.
    Notify,
}

/// A lock as one line of the program takes it.
#[derive(Clone, Copy)]
pub(crate) struct Locking<'a> {
    pub name: &'a Arc<str>,
    pub shared: bool,
    pub at: At,
}

impl Stage {
    pub fn op<'a>(self, by: &'a str, lock: &'a str, shared: bool) -> Op<'a> {
        match self {
            Stage::Request => Op::request(by, lock, shared, false),
            Stage::Acquire => Op::acquire(by, lock, shared, false),
            Stage::Release => Op::release(by, lock, shared),
            Stage::Notify => Op::notify(by, lock),
        }
    }
}

/// A node's index, or `None` for the root.
type Position = Option<u32>;

/// The innermost lock that is held, and the mode, the name's address and the line of the next.
type Key = (Position, bool, usize, usize);

/// A lock that is taken while those above it are held.
struct Node {
    parent: Position,
    name: Arc<str>,
    shared: bool,
    place: &'static str,
}

#[derive(Default)]
pub(super) struct Nesting {
    /// The innermost lock that the thread holds.
    held: Position,
    /// The lock that it acquired last. What a notification needs is on the way from there to the root.
    latest: Position,
    /// The lock that it has requested and not yet acquired.
    requested: Option<u32>,
    /// The nodes that the shares have not been told of, outermost first. The thread holds the first
    /// `untold_held`. It has requested the rest, or has released them, which a notification asks about.
    untold: Vec<u32>,
    untold_held: usize,
    nodes: Vec<Node>,
    children: FxHashMap<Key, u32>,
    notifications: FxHashSet<(Key, u32)>,
}

impl Nesting {
    #[inline(always)]
    fn key(&self, Locking { name, shared, at }: Locking<'_>) -> Key {
        (self.held, shared, name.as_ptr().addr(), std::ptr::from_ref(at).addr())
    }

    /// The node of the innermost lock, if that is this one.
    #[inline(always)]
    fn innermost(&self, locking: Locking<'_>) -> Option<&Node> {
        let node = &self.nodes[self.held? as usize];
        (Arc::ptr_eq(&node.name, locking.name) && node.shared == locking.shared).then_some(node)
    }

    /// Takes the event in place of the shares, if it is a repeat.
    #[inline(always)]
    pub fn repeat(&mut self, stage: Stage, locking: Locking<'_>) -> Option<()> {
        match stage {
            Stage::Request => {
                let node = *self.children.get(&self.key(locking))?;
                self.untold.truncate(self.untold_held);
                self.untold.push(node);
                self.requested = Some(node);
            }
            Stage::Acquire if self.untold.len() > self.untold_held => {
                self.held = Some(self.requested.take()?);
                self.latest = self.held;
                self.untold_held += 1;
            }
            Stage::Release if self.untold_held > 0 => {
                self.held = self.innermost(locking)?.parent;
                self.untold_held -= 1;
            }
            Stage::Notify if self.notifications.contains(&(self.key(locking), self.latest?)) => {}
            _ => return None,
        }
        Some(())
    }

    /// Follows an event that the shares have taken. `None` if the tree has no place for it.
    pub fn learn(&mut self, stage: Stage, locking: Locking<'_>, place: &'static str) -> Option<()> {
        match stage {
            Stage::Request if self.nodes.len() == NODES => return None,
            Stage::Request => {
                let (Locking { name, shared, .. }, node) = (locking, self.nodes.len() as u32);
                self.children.insert(self.key(locking), node);
                self.nodes.push(Node { parent: self.held, name: name.clone(), shared, place });
                self.requested = Some(node);
            }
            Stage::Acquire => {
                self.held = Some(self.requested.take()?);
                self.latest = self.held;
            }
            Stage::Notify => _ = self.notifications.insert((self.key(locking), self.latest?)),
            Stage::Release => self.held = self.innermost(locking)?.parent,
        }
        Some(())
    }

    /// Brings the shares of the thread `by` up to date.
    #[inline(never)]
    pub fn tell(&mut self, by: &str, shares: &mut [Box<dyn Share>]) {
        let mut tell = |stage: Stage, &node: &u32| {
            let Node { name, shared, place, .. } = &self.nodes[node as usize];
            let event =
                Event { at: Some((*place).into()), ..Event::new(stage.op(by, name, *shared)) };
            for share in shares.iter_mut() {
                assert!(share.prepare(&event), "a share that ignores repeats has refused one");
                share.commit(&event);
            }
        };
        let untold = std::mem::take(&mut self.untold);
        let held = std::mem::take(&mut self.untold_held);
        let acquired = if self.requested.is_some() { held } else { untold.len() };
        for (depth, node) in untold.iter().enumerate() {
            tell(Stage::Request, node);
            if depth < acquired {
                tell(Stage::Acquire, node);
            }
        }
        untold[held..acquired].iter().rev().for_each(|node| tell(Stage::Release, node));
        self.untold = untold;
        self.untold.clear();
    }

    /// Tells the shares, and makes their state the root.
    #[inline]
    pub fn restart(&mut self, by: &str, shares: &mut [Box<dyn Share>]) {
        if !self.nodes.is_empty() {
            self.tell(by, shares);
            self.clear();
        }
    }

    #[inline(never)]
    pub fn clear(&mut self) {
        (self.held, self.latest, self.requested, self.untold_held) = (None, None, None, 0);
        self.notifications.clear();
        self.untold.clear();
        self.nodes.clear();
        self.children.clear();
    }
}
