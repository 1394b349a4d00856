//! Waiting: [`sleep`] blocks a thread, and [`Suspension::suspend`] leaves a task to be woken.
//!
//! Both go through [`Watch::begin`], which is the one place where the deadlock detector learns of a wait.

use super::edge::Edge;
use super::note::Usage;
use super::queue::{Hold, Side, Status};
use super::{budget, spin::spin};
use crate::alarm::{self, Alarm};
use crate::deadlock::{Detector, Need, SideId, Target, WaitId, WaitKind};
use crate::error::At;
use crate::error::stop::Stoppable;
use crate::primitive::thread;
use crate::wake::{Signal, Wake};
use smallvec::SmallVec;
use std::mem::ManuallyDrop;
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

    /// Tells the deadlock detector that `task`, or else this thread, uses this end.
    fn note_use(&self, _task: Option<&Waker>) {}

    /// Whether nobody has tried to send yet. Only the deadlock detector keeps track.
    fn is_quiet(&self) -> bool {
        false
    }

    /// What the deadlock detector knows `side` by. A call gives its key among the `stoppables`.
    fn side_id(&self, side: Side) -> SideId {
        std::ptr::from_ref(self.status(side)).addr()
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

    fn need(&self, is_stream: bool) -> Need {
        let (end, sides) = (self.end, [self.side, self.side.other()]);
        let [role, name] = sides.map(|side| end.edge().roles()[side as usize].clone());
        let kind = match (self.side, end.usage()) {
            (Side::Send, Usage::Mailbox) => WaitKind::Mailbox,
            (Side::Send, _) => WaitKind::Send,
            (Side::Recv, Usage::Reply) => WaitKind::Reply,
            (Side::Recv, _) => WaitKind::Receive,
        };
        let [own, peer] = sides.map(|side| end.side_id(side));
        let is_quiet = kind == WaitKind::Receive && end.is_quiet();
        let target = match kind {
            WaitKind::Reply => Target::Reply(peer),
            _ => Target::Channel { own, peer, is_quiet, is_stream },
        };
        Need { kind, name, role: Some(role), target }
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
        if !enlist(operation, Wake::Signal(signal.clone(), operation.index)) {
            signal.notify();
            return signal.paired();
        }
    }
    if enlists_first && spin(asked, is_late, || !signal.is_waiting()) {
        return signal.paired();
    }
    let may_deadlock = deadline == Deadline::Never && !has_met;
    let watch =
        may_deadlock.then(|| Watch::begin(operations, &signal, (None, false), at)).flatten();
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
        signal: &Arc<Signal>,
        (task, is_stream): (Option<&Waker>, bool),
        at: At,
    ) -> Option<Watch> {
        let detector = Watch::detector(operations)?;
        let is_off =
            |one: &&Operation<'_, E>| one.end.usage() == Usage::Timer && one.end.due().is_none();
        let mut operations: SmallVec<[_; 1]> =
            operations.iter().filter(|one| !is_off(one)).collect();
        // A session cannot tell what another will do, and a timer belongs to none.
        let is_own = |other: &Arc<Detector>| Arc::ptr_eq(other, detector);
        if !operations
            .iter()
            .all(|one| one.end.edge().session.detector.as_ref().is_some_and(is_own))
        {
            return None;
        }
        // A select has shuffled its operations, and a report lists them as the program does.
        operations.sort_by_key(|operation| operation.index);
        let needs = operations.into_iter().map(|one| one.need(is_stream)).collect();
        Some(Watch(detector.begin(needs, signal, task, at)))
    }

    fn detector<'a, E: Waitable + ?Sized>(
        operations: &[Operation<'a, E>],
    ) -> Option<&'a Arc<Detector>> {
        operations.iter().find_map(|one| one.end.edge().session.detector.as_ref())
    }

    /// If a deadlock ended the wait, its queues fail from now on.
    fn end<E: Waitable + ?Sized>(self, operations: &[Operation<'_, E>]) {
        if let Some(error) = Watch::detector(operations).and_then(|detector| detector.end(self.0)) {
            let channels = operations.iter().filter(|one| one.end.usage() != Usage::Timer);
            channels.for_each(|one| one.end.fail(&error).wake());
        }
    }
}

/// Wakes the tasks that wait for a timer.
static TIMERS: LazyLock<Arc<Alarm>> = LazyLock::new(Arc::default);

/// What a task's call keeps from one poll to the next. It must be [cancelled](Self::cancel) when dropped.
#[derive(Default)]
pub(super) struct Suspension {
    pub hold: Hold,
    has_yielded: bool,
    /// Whether it is a receiver's own, which no future's drop cancels.
    pub is_stream: bool,
    /// Only a call with a hold has one, so `cancel` drops it, and a future's drop stays small.
    watched: ManuallyDrop<Option<Box<Watched>>>,
}

/// A task's wait that a clock or the deadlock detector may end too.
struct Watched {
    signal: Arc<Signal>,
    side: Side,
    watch: Option<Watch>,
    timer: Option<alarm::Key>,
}

impl Suspension {
    /// Begins a poll, and says whether the task's budget allows the call. One that has waited is free.
    #[inline(always)]
    pub fn spend(&self, waker: &Waker) -> bool {
        !self.hold.is_nothing() || budget::spend(waker)
    }

    /// Goes on with a poll off the fast path, and says whether the call may make its attempt.
    #[inline(always)]
    pub fn resume(&mut self, end: &impl Waitable, waker: &Waker) -> Poll<()> {
        if std::mem::take(&mut self.has_yielded) {
            budget::refill();
        } else if self.hold.is_nothing() && (end.edge().yields || budget::refuses(waker)) {
            self.has_yielded = true;
            waker.wake_by_ref();
            return Poll::Pending;
        }
        if self.watched.is_some() || end.edge().is_watched {
            return self.resume_watched(end, waker);
        }
        Poll::Ready(())
    }

    #[cold]
    fn resume_watched(&mut self, end: &impl Waitable, waker: &Waker) -> Poll<()> {
        end.note_use(Some(waker));
        // A poll for another reason leaves the wait as it is, so that it goes on ageing.
        let stands = |signal: &Signal| signal.is_waiting() && signal.will_wake(waker);
        if self.watched.as_ref().is_some_and(|watched| stands(&watched.signal)) {
            return Poll::Pending;
        }
        self.unwatch(end);
        if end.edge().await_observers(Some(waker)) { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Leaves the task to be woken. If it is ready instead, the call tries again.
    #[inline(always)]
    pub fn suspend<E: Waitable>(
        &mut self,
        end: &E,
        side: Side,
        waker: &Waker,
        at: At,
        enlist: impl FnOnce(Wake, &mut Hold) -> bool,
    ) -> Poll<()> {
        let is_shared = end.edge().session.detector.is_some() || end.usage() == Usage::Timer;
        let signal = is_shared.then(|| Signal::task(waker));
        let wake =
            signal.clone().map_or_else(|| Wake::Task(waker.clone()), |it| Wake::Signal(it, 0));
        if !enlist(wake, &mut self.hold) {
            return Poll::Ready(());
        } else if let Some(signal) = signal {
            self.watch(Operation::new(end, side, 0), signal, waker, at);
        }
        Poll::Pending
    }

    #[cold]
    fn watch<E: Waitable>(
        &mut self,
        operation: Operation<'_, E>,
        signal: Arc<Signal>,
        waker: &Waker,
        at: At,
    ) {
        let (end, side) = (operation.end, operation.side);
        let task = (Some(waker), self.is_stream);
        let may_deadlock = !matches!(self.hold, Hold::Met(_));
        let watch = may_deadlock.then(|| Watch::begin(&[operation], &signal, task, at)).flatten();
        let timer = end.due().map(|due| {
            let signal = signal.clone();
            let ring = move || _ = signal.notify().then(|| signal.wake());
            TIMERS.schedule(due, ring).expect("a timer needs a thread")
        });
        *self.watched = Some(Box::new(Watched { signal, side, watch, timer }));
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

    /// Ends a call that holds nothing any more. `was` is what it held when this poll began.
    #[inline(always)]
    pub fn complete<T>(&mut self, was: Hold, output: T) -> Poll<T> {
        if !was.is_nothing() {
            self.hold = Hold::Nothing;
            budget::refill();
        }
        Poll::Ready(output)
    }

    /// Gives up whatever the call waits for or has been handed.
    #[inline(always)]
    pub fn cancel(&mut self, end: &impl Waitable, side: Side) {
        if !self.hold.is_nothing() {
            self.give_up(end, side);
        }
    }

    #[inline(never)]
    fn give_up(&mut self, end: &impl Waitable, side: Side) {
        self.unwatch(end);
        end.leave(side, std::mem::take(&mut self.hold));
    }
}
