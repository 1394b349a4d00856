//! A call that waits, as the detector keeps it.

use super::WaitKind;
use super::users::{ActorId, Claim, SideId, Thread, Users};
use crate::error::{At, Error};
use crate::wake::Signal;
use smallvec::SmallVec;
use std::cell::Cell;
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Instant;

/// One of the things that would end a wait.
pub(crate) struct Need {
    pub kind: WaitKind,
    /// The role, lock or thread that it waits for.
    pub name: Arc<str>,
    /// The role that waits, at a channel.
    pub role: Option<Arc<str>>,
    pub target: Target,
}

pub(crate) enum Target {
    Channel {
        own: SideId,
        peer: SideId,
        /// Whether it is a receive, and nobody has ever tried to send.
        is_quiet: bool,
        /// Whether it is a `Stream`'s, which stays when its task turns away, and holds nothing.
        is_stream: bool,
    },
    /// With the key of its call among the `stoppables`.
    Reply(usize),
    Lock(Claim),
    Condvar {
        notifiers: Arc<Users>,
        /// The users of its mutex.
        lockers: Arc<Users>,
    },
    Join(Weak<Thread>),
}

impl Need {
    pub(super) fn is_quiet(&self) -> bool {
        matches!(self.target, Target::Channel { is_quiet: true, .. })
    }
}

pub(super) struct Blocked {
    pub actor: ActorId,
    /// `None` for a task.
    pub thread: Option<Arc<Thread>>,
    pub needs: SmallVec<[Need; 1]>,
    /// The locks that its thread held when it began.
    pub held: Vec<Claim>,
    /// `None` for a lock or a join, which wait inside `std`.
    pub signal: Option<Arc<Signal>>,
    pub at: At,
    pub since: Instant,
    pub seen: Seen,
}

/// What the detector has found out about a wait since it began.
#[derive(Default)]
pub(super) struct Seen {
    /// When it was first seen to have been woken.
    pub woken: Option<Instant>,
    /// Since when it has been stuck at every look.
    pub stuck: Cell<Option<Instant>>,
    /// Whether another wait of its task has ended since it began.
    pub is_kept: bool,
    /// The report that names it.
    pub report: Option<Error>,
    /// The deadlock that has been held against it for good.
    pub verdict: Option<Error>,
}

impl Blocked {
    /// A wait of the calling thread or of `task`, unless the thread is being torn down.
    pub fn new(
        needs: SmallVec<[Need; 1]>,
        signal: Option<Arc<Signal>>,
        task: Option<&Waker>,
        at: At,
    ) -> Option<Blocked> {
        let (thread, held) = Thread::current()?;
        let actor = if task.is_some() { thread.caller(task) } else { thread.actor() };
        let (thread, since) = (task.is_none().then_some(thread), Instant::now());
        Some(Blocked { actor, thread, needs, held, signal, at, since, seen: Seen::default() })
    }

    pub fn is_on(&self, thread: &Thread) -> bool {
        self.thread.as_ref().is_some_and(|own| own.id() == thread.id())
    }

    pub fn has_been_woken(&self) -> bool {
        self.signal.as_ref().is_some_and(|signal| !signal.is_waiting())
    }

    pub fn is_stream(&self) -> bool {
        matches!(self.needs[0].target, Target::Channel { is_stream: true, .. })
    }

    /// Whether it is a future that has been woken, and so may hold what another call waits for.
    pub fn is_unpolled(&self) -> bool {
        self.seen.woken.is_some() && self.thread.is_none() && !self.is_stream()
    }

    /// Whether its task has most likely gone on to other work, as a worker does that keeps a
    /// receive on a shutdown channel.
    pub fn is_set_aside(&self) -> bool {
        self.thread.is_none() && self.seen.is_kept && (self.needs[0].is_quiet() || self.is_stream())
    }

    /// Whether it has work outstanding, and does not just idle until some comes.
    pub fn demands(&self) -> bool {
        use WaitKind::{Mailbox, Reply, Send};
        self.seen.woken.is_none()
            && self.needs.iter().any(|it| matches!(it.kind, Send | Mailbox | Reply))
    }

    /// The lock that it waits for.
    pub fn claim(&self) -> Option<&Claim> {
        if let Target::Lock(claim) = &self.needs[0].target { Some(claim) } else { None }
    }

    /// Whether `other`, a wait for a lock or a join, cannot end before this one has.
    pub fn blocks(&self, other: &Blocked) -> bool {
        match &other.needs[0].target {
            Target::Lock(claim) => self.held.iter().any(|held| held.excludes(claim)),
            Target::Join(thread) => self.thread.as_ref().map(Arc::as_ptr) == Some(thread.as_ptr()),
            _ => false,
        }
    }
}
