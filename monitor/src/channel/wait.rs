//! Waiting: [`sleep`] blocks a thread, and [`Suspension::suspend`] leaves a task to be woken.
//!
//! Both go through [`Watch::begin`], which is the one place where the deadlock detector learns of a wait.

use super::edge::Edge;
use super::link::Usage;
use super::queue::{Hold, Side, Status};
use super::{budget, spin::spin};
use crate::alarm::{self, Alarm};
use crate::deadlock::{WaitId, Want, Who};
use crate::error::At;
use crate::error::stop::Stoppable;
use crate::primitive::thread;
use crate::wake::{Signal, Wake};
use smallvec::SmallVec;
use std::sync::{Arc, LazyLock};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

/// How long a call may wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Deadline {
    Now,
    At(Instant),
    Never,
}

impl Deadline {
    pub fn after(timeout: Duration) -> Deadline {
        // A timed call never counts as deadlocked, so even the longest keeps a deadline.
        const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
        Deadline::At(Instant::now() + timeout.min(CENTURY))
    }

    #[inline]
    pub fn has_passed(self) -> bool {
        match self {
            Deadline::Now => true,
            Deadline::At(deadline) => Instant::now() >= deadline,
            Deadline::Never => false,
        }
    }
}

/// The end of a channel or of a reply, whatever its messages are.
pub(super) trait Waitable: Stoppable {
    fn edge(&self) -> &Edge;

    fn usage(&self) -> Usage;

    fn status(&self, side: Side) -> &Status;

    fn is_rendezvous(&self) -> bool {
        false
    }

    /// When time alone will make it ready.
    fn due(&self) -> Option<Instant> {
        None
    }

    /// Gives up what a call holds.
    fn leave(&self, side: Side, hold: Hold);
}

/// One of the things that a call waits for. Only a select has several.
pub(super) struct Operation<'a, E: ?Sized> {
    pub end: &'a E,
    pub status: &'a Status,
    pub side: Side,
    /// What a select's caller knows it by.
    pub index: usize,
    pub hold: Hold,
}

impl<'a, E: Waitable + ?Sized> Operation<'a, E> {
    #[inline]
    pub fn new(end: &'a E, side: Side, index: usize) -> Self {
        Operation { end, status: end.status(side), side, index, hold: Hold::Nothing }
    }

    #[inline]
    pub fn leave(&mut self) {
        if self.hold != Hold::Nothing {
            self.end.leave(self.side, std::mem::take(&mut self.hold));
        }
    }

    fn want(&self) -> Want {
        let roles = self.end.edge().roles();
        let [role, peer] = [self.side, self.side.other()].map(|side| roles[side as usize].clone());
        let verb = match (self.side, self.end.usage()) {
            (Side::Send, Usage::Mailbox) => "for room in the mailbox of",
            (Side::Send, _) => "to send to",
            (Side::Recv, Usage::Reply) => "for a reply from",
            (Side::Recv, _) => "to receive from",
        };
        Want { role, peer, verb }
    }
}

impl<E: ?Sized> Clone for Operation<'_, E> {
    fn clone(&self) -> Self {
        Operation { ..*self }
    }
}

/// Blocks the thread until one of `operations` is worth trying again, or the deadline passes. If a
/// rendezvous has paired one, it gives that one's index.
///
/// `enlist` leaves a wake with an operation's queue, or says that there is no need to wait. The
/// caller redeems or leaves each hold afterwards.
pub(super) fn sleep<E: Waitable + ?Sized>(
    operations: &mut [Operation<'_, E>],
    deadline: Deadline,
    at: At,
    mut enlist: impl FnMut(&mut Operation<'_, E>, Wake) -> bool,
) -> Option<usize> {
    // A partner's message is on its way, so that wait is neither timed nor a deadlock.
    let has_met = operations.iter().any(|one| matches!(one.hold, Hold::Met(_)));
    let deadline = if has_met { Deadline::Never } else { deadline };
    let asked = operations.iter().filter_map(|one| one.end.edge().session.spin).max();
    let is_late = || deadline.has_passed();
    // A rendezvous finds only those who have enlisted, and a timer's status says nothing.
    let enlists_first =
        operations.iter().any(|one| one.end.is_rendezvous() || one.end.usage() == Usage::Timer);
    if !enlists_first
        && spin(asked, is_late, || operations.iter().any(|it| it.status.may_be_ready()))
    {
        return None;
    }
    let signal = Signal::thread();
    for operation in operations.iter_mut() {
        if !enlist(operation, Wake::Signal(signal.clone(), operation.index as u32)) {
            signal.notify();
            return signal.paired();
        }
    }
    if enlists_first && spin(asked, is_late, || !signal.is_waiting()) {
        return signal.paired();
    }
    let may_deadlock = deadline == Deadline::Never && !has_met;
    let watch = may_deadlock.then(|| Watch::begin(operations, Who::Thread, &signal, at)).flatten();
    let deadline = if let Deadline::At(deadline) = deadline { Some(deadline) } else { None };
    let deadline = operations.iter().filter_map(|one| one.end.due()).chain(deadline).min();
    while signal.is_waiting() {
        match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
            None => thread::park(),
            Some(Duration::ZERO) => _ = signal.notify(),
            Some(left) => std::thread::park_timeout(left),
        }
    }
    if let Some(watch) = watch {
        watch.end(operations);
    }
    signal.paired()
}

/// A wait that the deadlock detector knows of.
struct Watch(WaitId);

impl Watch {
    fn begin<E: Waitable + ?Sized>(
        operations: &[Operation<'_, E>],
        who: Who,
        signal: &Arc<Signal>,
        at: At,
    ) -> Option<Watch> {
        let session = &operations.first()?.end.edge().session;
        let detector = session.detector.as_ref()?;
        // A session cannot tell what another will do.
        if operations.iter().any(|one| !Arc::ptr_eq(&one.end.edge().session, session)) {
            return None;
        }
        // A select has shuffled its operations, and a report lists them as the program does.
        let mut operations: SmallVec<[_; 1]> = operations.iter().collect();
        operations.sort_by_key(|operation| operation.index);
        let wants = operations.into_iter().map(Operation::want).collect();
        let (id, deadlock) = detector.begin(who, signal, wants, at);
        deadlock.inspect(|error| session.announce(error));
        Some(Watch(id))
    }

    /// If a deadlock ended the wait, its queues fail from now on.
    fn end<E: Waitable + ?Sized>(self, operations: &[Operation<'_, E>]) {
        let detector = operations[0].end.edge().session.detector.as_ref();
        if let Some(error) = detector.and_then(|detector| detector.end(self.0)) {
            operations.iter().for_each(|one| one.end.fail(&error).wake());
        }
    }
}

/// Wakes the tasks that wait for a timer.
static TIMERS: LazyLock<Arc<Alarm>> = LazyLock::new(Arc::default);

/// What a task's call keeps from one poll to the next. It must be [cancelled](Self::cancel) when dropped.
#[derive(Default)]
pub(super) struct Suspension {
    pub hold: Hold,
    has_waited: bool,
    has_yielded: bool,
    watched: Option<Box<Watched>>,
}

/// A task's wait that a clock or the deadlock detector may end too.
struct Watched {
    signal: Arc<Signal>,
    side: Side,
    watch: Option<Watch>,
    timer: Option<alarm::Key>,
}

impl Suspension {
    /// Begins a poll, and says whether the call may make its attempt.
    #[inline(always)]
    pub fn resume(&mut self, end: &impl Waitable, waker: &Waker) -> Poll<()> {
        if std::mem::take(&mut self.has_yielded) {
            budget::refill();
        } else if !self.has_waited && !budget::spend(waker, end.edge().yields) {
            self.has_yielded = true;
            return Poll::Pending;
        }
        if self.watched.is_some() || !end.edge().is_unobserved {
            return self.resume_watched(end, waker);
        }
        Poll::Ready(())
    }

    #[cold]
    fn resume_watched(&mut self, end: &impl Waitable, waker: &Waker) -> Poll<()> {
        // A poll for another reason leaves the wait as it is, so that it goes on ageing.
        let stands = |signal: &Signal| signal.is_waiting() && signal.will_wake(waker);
        if self.watched.as_ref().is_some_and(|watched| stands(&watched.signal)) {
            return Poll::Pending;
        }
        self.unwatch(end);
        if end.edge().await_observers(Some(waker)) { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Leaves the task to be woken. If it is ready instead, the call tries again.
    #[inline]
    pub fn suspend<E: Waitable>(
        &mut self,
        end: &E,
        side: Side,
        waker: &Waker,
        at: At,
        enlist: impl FnOnce(Wake, &mut Hold) -> bool,
    ) -> Poll<()> {
        let is_watched = end.edge().session.detector.is_some() || end.usage() == Usage::Timer;
        let signal = is_watched.then(|| Signal::task(waker));
        let wake = match &signal {
            None => Wake::Task(waker.clone()),
            Some(signal) => Wake::Signal(signal.clone(), 0),
        };
        if !enlist(wake, &mut self.hold) {
            return Poll::Ready(());
        }
        self.has_waited = true;
        if let Some(signal) = signal {
            self.watch(Operation::new(end, side, 0), signal, at);
        }
        Poll::Pending
    }

    #[cold]
    fn watch<E: Waitable>(&mut self, operation: Operation<'_, E>, signal: Arc<Signal>, at: At) {
        let (end, side) = (operation.end, operation.side);
        let is_idle = side == Side::Recv && end.usage() != Usage::Reply;
        let who = if is_idle { Who::IdleTask } else { Who::Task };
        let may_deadlock = !matches!(self.hold, Hold::Met(_));
        let watch = may_deadlock.then(|| Watch::begin(&[operation], who, &signal, at)).flatten();
        let timer = end.due().map(|due| {
            let signal = signal.clone();
            let ring = move || _ = signal.notify().then(|| signal.wake());
            TIMERS.schedule(due, ring).expect("a timer needs a thread")
        });
        self.watched = Some(Box::new(Watched { signal, side, watch, timer }));
    }

    fn unwatch(&mut self, end: &impl Waitable) {
        let Some(watched) = self.watched.take() else { return };
        watched.timer.into_iter().for_each(|key| TIMERS.cancel(key));
        if let Some(watch) = watched.watch {
            watch.end(&[Operation::new(end, watched.side, 0)]);
        }
    }

    /// Forgets a hold that its queue has ended.
    #[inline]
    pub fn release(&mut self, end: &impl Waitable) {
        self.hold = Hold::Nothing;
        if self.watched.is_some() {
            self.unwatch(end);
        }
    }

    /// Ends a call that holds nothing any more.
    #[inline(always)]
    pub fn complete<T>(&mut self, output: T) -> Poll<T> {
        if std::mem::take(&mut self.has_waited) {
            budget::refill();
        }
        Poll::Ready(output)
    }

    /// Gives up whatever the call waits for or has been handed.
    #[inline(always)]
    pub fn cancel(&mut self, end: &impl Waitable, side: Side) {
        if self.hold != Hold::Nothing {
            self.unwatch(end);
            end.leave(side, std::mem::take(&mut self.hold));
        }
    }
}
