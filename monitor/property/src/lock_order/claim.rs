//! What threads hold and ask for.

use crate::name::Name;

/// What a thread can be kept waiting by. Each is a node of the lock graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Resource {
    Lock,
    /// The queue of a reader-writer lock. A writer holds it while it waits, and a new reader has to
    /// pass through it.
    Queue,
    /// A waiter requests it, and a notifier holds it until it notifies.
    Condvar,
}

/// A lock as one thread holds it or asks for it.
#[derive(Clone, Debug)]
pub(super) struct Claim {
    pub name: Name,
    pub kind: Resource,
    pub shared: bool,
    pub is_try: bool,
    pub at: Option<Name>,
}

impl Claim {
    /// Whether a thread that has this claim keeps `request` waiting.
    pub fn blocks(&self, request: &Claim) -> bool {
        self.name == request.name
            && match (self.kind, request.kind) {
                (Resource::Lock, Resource::Lock) => !(self.shared && request.shared),
                (Resource::Queue, Resource::Lock) => request.shared,
                _ => false,
            }
    }

    /// The same claim on the queue of its lock.
    pub fn in_queue(&self) -> Claim {
        Claim { kind: Resource::Queue, ..self.clone() }
    }

    pub fn is_write(&self) -> bool {
        self.kind == Resource::Lock && !self.shared
    }
}
