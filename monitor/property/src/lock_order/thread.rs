//! What one thread holds and waits for, and which of its events need nobody else's state.

use super::claim::Resource::{Condvar, Lock};
use super::claim::{Claim, Resource};
use super::clock::Clock;
use crate::lending::Returns;
use crate::limit::Limit;
use crate::name::{Name, Names};
use crate::trace::{Event, Op};
use protoll_core::Share;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

pub(super) const HELD: &Limit = &Limit::new(1024, "locks held by one thread");
/// How many claims the keys of [`Thread::seen`] may add up to.
const SEEN: usize = 8192;

/// The locks that have been read. Only for those is a waiting writer an edge, so a mutex costs nothing.
pub(super) type ReadLocks = Arc<FxHashSet<Name>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Part {
    Write,
    Read,
    Tried,
    Wait,
    TimedWait,
    Notify,
}

impl Part {
    fn of(shared: bool) -> Part {
        if shared { Part::Read } else { Part::Write }
    }
}

/// Room for one event's work, kept so that a warm step allocates nothing.
#[derive(Clone, Debug, Default)]
pub(super) struct Scratch {
    pub names: Names,
    /// All that the edges of the latest event depend on.
    key: Vec<(Name, Part)>,
}

impl Scratch {
    #[inline(always)]
    pub fn claim(&mut self, name: &str, kind: Resource, shared: bool, event: &Event<'_>) -> Claim {
        let at = event.at.as_deref().map(|at| self.names.get(at));
        Claim { name: self.names.get(name), kind, shared, is_try: false, at }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Thread {
    pub held: Vec<Claim>,
    /// What it has released since it last acquired a lock. A notification often follows at once.
    pub released: Vec<Claim>,
    /// What it is blocked in, and since which event.
    pub waiting: Option<(Claim, u64)>,
    /// The keys of the events that it has had judged, and in which round. Only this round's count.
    seen: FxHashMap<Box<[(Name, Part)]>, u64>,
    round: u64,
    /// The total length of those keys.
    seen_length: usize,
    /// The monitor's epoch that `seen` is good for.
    epoch: u64,
    pub clock: Clock,
    pub was_spawned: bool,
    /// The number of its latest event.
    pub active: u64,
}

impl Thread {
    pub fn forget_seen(&mut self) {
        self.round += 1;
    }

    pub fn enter(&mut self, epoch: u64) {
        if std::mem::replace(&mut self.epoch, epoch) != epoch {
            self.forget_seen();
        }
    }

    /// Whether the event makes no edge that the graph lacks. If not, it leaves its key in `scratch`.
    #[inline(always)]
    pub fn is_usual(&self, op: &Op<'_>, read: &ReadLocks, scratch: &mut Scratch) -> bool {
        let Scratch { names, key } = scratch;
        let part = |claim: &Claim| (claim.name.clone(), Part::of(claim.shared));
        key.clear();
        match op {
            Op::Release { .. } => return true,
            Op::Acquire { .. } if self.held.len() >= HELD.most => return false,
            Op::Acquire { lock, shared, .. } if self.waits_for(Lock, lock, *shared) => return true,
            Op::Request { lock, shared, is_try, .. } | Op::Acquire { lock, shared, is_try, .. } => {
                let is_read = !read.is_empty() && read.contains(&names.get(lock));
                if *shared && !is_read {
                    return false;
                } else if *is_try || (self.held.is_empty() && (*shared || !is_read)) {
                    return true;
                }
                key.extend(self.held.iter().map(part));
                key.push((names.get(lock), Part::of(*shared)));
            }
            // A trace of version 2 repeats a long wait.
            Op::Wait { condvar, .. } if self.waits_for(Condvar, condvar, false) => return true,
            Op::Wait { lock, .. } if self.held.iter().all(|claim| claim.name.is(lock)) => {
                return true;
            }
            Op::Wait { condvar, lock, timed, .. } => {
                key.extend(self.held.iter().map(part));
                key.push((names.get(lock), Part::Write));
                key.push((names.get(condvar), if *timed { Part::TimedWait } else { Part::Wait }));
            }
            Op::Notify { condvar, .. } => {
                for claim in self.needs() {
                    key.push(part(claim));
                    key.extend(claim.is_try.then(|| (claim.name.clone(), Part::Tried)));
                }
                key.push((names.get(condvar), Part::Notify));
            }
            _ => return false,
        }
        self.seen.get(&key[..]) == Some(&self.round)
    }

    /// Notes that the event which was last found unusual has been judged.
    pub fn remember(&mut self, scratch: &Scratch) {
        if let Some(round) = self.seen.get_mut(&scratch.key[..]) {
            *round = self.round;
        } else if !scratch.key.is_empty() {
            self.seen_length += scratch.key.len();
            if self.seen_length > SEEN {
                self.seen.clear();
                self.seen_length = scratch.key.len();
            }
            self.seen.insert(scratch.key[..].into(), self.round);
        }
    }

    /// The locks that it took on its way to a notification, outermost first.
    pub fn needs(&self) -> impl Iterator<Item = &Claim> {
        self.held.iter().chain(self.released.iter().rev())
    }

    #[inline(always)]
    pub fn waits_for(&self, kind: Resource, name: &str, shared: bool) -> bool {
        let is_it = |it: &Claim| it.kind == kind && it.shared == shared && it.name.is(name);
        self.waiting.as_ref().is_some_and(|(claim, _)| is_it(claim))
    }

    /// Takes one of its own events, whose edges are in the graph.
    #[inline(always)]
    pub fn apply(&mut self, event: &Event<'_>, number: u64, scratch: &mut Scratch) {
        let waiting = |claim| Some((claim, number));
        self.active = number;
        match &event.op {
            Op::Request { is_try: true, .. } | Op::Wait { timed: true, .. } | Op::Notify { .. } => {
                self.waiting = None;
            }
            Op::Request { lock, shared, .. } => {
                self.waiting = waiting(scratch.claim(lock, Lock, *shared, event));
            }
            Op::Acquire { lock, shared, is_try, .. } => {
                self.waiting = None;
                let claim = scratch.claim(lock, Lock, *shared, event);
                self.held.push(Claim { is_try: *is_try, ..claim });
                self.released.clear();
            }
            Op::Release { lock, shared, .. } => {
                // A trace need not repeat `shared` on the release.
                let same = self.held.iter().rposition(|c| c.shared == *shared && c.name.is(lock));
                let index = same.or_else(|| self.held.iter().rposition(|c| c.name.is(lock)));
                self.released.extend(index.map(|index| self.held.remove(index)));
                self.waiting.take_if(|(claim, _)| claim.kind != Condvar);
            }
            Op::Wait { condvar, .. } if !self.waits_for(Condvar, condvar, false) => {
                self.waiting = waiting(scratch.claim(condvar, Condvar, false, event));
            }
            _ => {}
        }
    }
}

/// A thread that follows its own locking. While it repeats what it has done in this moment it adds
/// no edge, so it needs nobody else's state.
#[repr(align(128))]
pub(super) struct ThreadShare {
    pub name: Name,
    pub thread: Box<Thread>,
    /// How many events the share has taken.
    pub events: u64,
    /// The monitor's count of events at the loan. A blocked request is numbered from there, since
    /// no thread counts the events of all.
    pub start: u64,
    pub read: ReadLocks,
    pub scratch: Scratch,
    pub returns: Returns<ThreadShare>,
}

impl Share for ThreadShare {
    fn prepare(&mut self, event: &Event<'_>) -> bool {
        self.thread.is_usual(&event.op, &self.read, &mut self.scratch)
    }

    fn commit(&mut self, event: &Event<'_>) {
        self.events += 1;
        self.thread.apply(event, self.start + self.events, &mut self.scratch);
    }

    fn ignores_repeats(&self) -> bool {
        true
    }

    fn give_back(mut self: Box<Self>) {
        std::mem::take(&mut self.returns).leave(*self);
    }
}
