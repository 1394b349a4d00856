//! Threads and tasks, and which of them have used an end of a channel or a lock.

use crate::error::At;
use crate::primitive::{Spin, thread_local};
use crate::thread_name;
use rustc_hash::FxHashMap;
use std::cell::{OnceCell, RefCell};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::Waker;

/// A thread or a task: the address of its [`Thread`], or of its waker's data. It is never 0.
pub(super) type ActorId = usize;

/// How many tasks are remembered as the users of one thing. Nothing tells when a task has ended.
const TASKS: usize = 256;

/// Only the thread itself keeps this alive, so a `Weak` tells whether it has ended.
pub(crate) struct Thread {
    pub(super) name: Arc<str>,
    /// The task that it polled last, or 0.
    task: AtomicUsize,
    /// Who has used ends and locks on it: nobody (0), itself, one task, or `SEVERAL`.
    user: AtomicUsize,
}

const SEVERAL: ActorId = ActorId::MAX;

/// A lock as a thread holds it or asks for it.
#[derive(Clone, Copy)]
pub(crate) struct Claim {
    /// No two locks ever have the same number.
    pub lock: u64,
    pub shared: bool,
    pub at: At,
}

impl Claim {
    pub(super) fn excludes(&self, other: &Claim) -> bool {
        self.lock == other.lock && !(self.shared && other.shared)
    }

    /// Notes that the calling thread has the lock. Nobody else learns of that until it waits.
    pub fn acquire(self) {
        let _ = LOCAL.try_with(|local| local.held.borrow_mut().push(self));
    }

    pub fn release(self) {
        let _ = LOCAL.try_with(|local| {
            let held = &mut *local.held.borrow_mut();
            held.iter().rposition(|own| own.lock == self.lock).map(|index| held.remove(index))
        });
    }
}

#[derive(Default)]
struct Local {
    thread: OnceCell<Arc<Thread>>,
    held: RefCell<Vec<Claim>>,
}

impl Local {
    #[inline]
    fn thread(&self) -> &Arc<Thread> {
        self.thread.get_or_init(|| Thread::new(thread_name::current()))
    }
}

thread_local!(static LOCAL: Local = Local::default());

impl Thread {
    pub fn new(name: Arc<str>) -> Arc<Thread> {
        Arc::new(Thread { name, task: AtomicUsize::new(0), user: AtomicUsize::new(0) })
    }

    /// Makes this the calling thread, which has just started.
    pub fn enter(self: Arc<Self>) {
        LOCAL.with(|local| drop(local.thread.set(self)));
    }

    /// The calling thread and the locks that it holds, unless it is being torn down.
    pub(super) fn current() -> Option<(Arc<Thread>, Vec<Claim>)> {
        LOCAL.try_with(|local| (local.thread().clone(), local.held.borrow().clone())).ok()
    }

    pub(super) fn id(&self) -> ActorId {
        std::ptr::from_ref(self).addr()
    }

    pub(super) fn polls_tasks(&self) -> bool {
        self.task.load(Relaxed) != 0
    }

    /// A thread that polls tasks stands for its latest: if either is blocked, so is the other.
    pub(super) fn actor(&self) -> ActorId {
        if self.polls_tasks() { self.task.load(Relaxed) } else { self.id() }
    }

    /// Who keeps an end that was cloned on this thread, unless any of several tasks may.
    pub(super) fn keeper(&self) -> Option<ActorId> {
        (!self.polls_tasks() || self.user.load(Relaxed) == self.actor()).then(|| self.actor())
    }

    /// Who makes a call on this thread: the task that has this waker, or else the thread.
    #[inline]
    pub(super) fn caller(&self, task: Option<&Waker>) -> ActorId {
        let Some(waker) = task else { return self.id() };
        let task = waker.data().addr().max(1);
        self.task.store(task, Relaxed);
        task
    }
}

/// A task, or a thread that has not ended.
#[derive(Clone)]
pub(super) enum User {
    Task(ActorId),
    Thread(Arc<Thread>),
}

/// Who has used something since it was last moved.
#[derive(Default)]
pub(crate) struct Users {
    /// The latest, and where the thing then lay. While both stay the same, a use writes nothing.
    latest: [AtomicUsize; 2],
    /// A task has `None`.
    all: Spin<FxHashMap<ActorId, Option<Weak<Thread>>>>,
}

impl Users {
    /// Notes a use of the thing at `address`, and says whether it may be the first.
    #[inline]
    pub fn note(&self, address: usize, task: Option<&Waker>) -> bool {
        let noted = LOCAL.try_with(|local| {
            let (thread, [latest, place]) = (local.thread(), &self.latest);
            let caller = thread.caller(task);
            let is_new = latest.load(Relaxed) != caller || place.load(Relaxed) != address;
            if is_new {
                let is_sole = [0, caller].contains(&thread.user.load(Relaxed));
                thread.user.store(if is_sole { caller } else { SEVERAL }, Relaxed);
                self.add(caller, task.is_none().then_some(thread), address);
            }
            is_new
        });
        noted.unwrap_or(false)
    }

    #[cold]
    pub(super) fn add(&self, caller: ActorId, thread: Option<&Arc<Thread>>, address: usize) {
        let (mut all, [latest, place]) = (self.all.lock(), &self.latest);
        if place.load(Relaxed) != address {
            // Only an owner can move it, so those who used it before have given it up.
            all.clear();
        } else if all.len() == all.capacity() && !all.contains_key(&caller) {
            let keeps_tasks = all.len() < TASKS;
            all.retain(|_, user| user.as_ref().map_or(keeps_tasks, |it| it.strong_count() > 0));
        }
        all.entry(caller).or_insert_with(|| thread.map(Arc::downgrade));
        latest.store(caller, Relaxed);
        place.store(address, Relaxed);
    }

    pub(super) fn alive(&self) -> Vec<User> {
        let user = |(&id, thread): (&ActorId, &Option<Weak<Thread>>)| match thread {
            None => Some(User::Task(id)),
            Some(thread) => thread.upgrade().map(User::Thread),
        };
        self.all.lock().iter().filter_map(user).collect()
    }
}

/// One side of one queue, by address.
pub(crate) type SideId = usize;

/// One sender, receiver or `Mailbox`, or a thread that a session has spawned. Its users play its
/// role for as long as it exists, which is also how a task that has ended stops playing.
pub(crate) struct Handle {
    pub(super) role: Arc<str>,
    /// `None` for a thread, which plays the role that it is named after.
    pub side: Option<SideId>,
    pub users: Users,
    /// `None` until another end is made from it.
    pub(super) cloned: Spin<Option<Cloned>>,
}

/// How the latest end was made from another.
#[derive(Clone)]
pub(super) struct Cloned {
    pub by: Weak<Thread>,
    /// Whether more are likely to follow: the other side was in use by then, or this is a `Mailbox`.
    pub is_in_service: bool,
}

impl Handle {
    /// Notes that the calling thread has made another end from this one.
    pub fn note_clone(&self, is_in_service: bool) {
        let by = LOCAL.try_with(|local| Arc::downgrade(local.thread())).unwrap_or_default();
        *self.cloned.lock() = Some(Cloned { by, is_in_service });
    }

    pub(super) fn new(role: Arc<str>, side: Option<SideId>) -> Handle {
        Handle { role, side, users: Users::default(), cloned: Spin::default() }
    }
}
