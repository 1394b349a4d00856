//! What a sender and a receiver are made of: a queue, and a link that says whose actions theirs are.

use super::RecvError;
use super::edge::{Edge, discarding};
use super::judge::Terms;
use super::link::Link;
use super::note::Usage;
use super::queue::{Hold, Intent, Locked, QueueRef, Side, Status};
use super::reader::Reader;
use super::wait::Waitable;
use crate::deadlock::{Detector, Handle};
use crate::error::Error;
use crate::error::log::ErrorLog;
use crate::error::stop::Stoppable;
use crate::primitive::atomic::Ordering;
use crate::protocol::{Port, Shortcut};
use crate::thread_name;
use crate::wake::{Wake, Woken};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

/// Moves a message between a place and the queue, or leaves both as they are. The last argument is
/// the number of units, 0 or 1, that the call has reserved.
type FastPath<T> = fn(&End<T>, &mut Option<T>, usize);

/// It has its own copy of all that the usual action reads, which saves that action a load.
#[repr(C)]
pub(crate) struct End<T> {
    /// What the deadlock detector knows of the sender, receiver or `Mailbox` that this is.
    pub handle: Option<Arc<Handle>>,
    /// It comes before the queue, to be dropped first.
    pub link: Arc<Link>,
    pub queue: QueueRef<T>,
    /// Whether it has a [usual](super::fast) action.
    pub has_usual: bool,
    pub fast_send: FastPath<T>,
    /// For a receive that is not usual.
    pub recv_other: FastPath<T>,
    pub log: Arc<ErrorLog>,
    /// Present if its link is at home and has a protocol.
    pub shortcut: Option<Shortcut>,
}

impl<T> UnwindSafe for End<T> {}
impl<T> RefUnwindSafe for End<T> {}

pub(crate) enum NotReceived {
    Blocked(Hold),
    Failed(RecvError),
}

impl<T> Clone for End<T> {
    fn clone(&self) -> Self {
        End {
            handle: None,
            link: self.link.clone(),
            queue: self.queue.clone(),
            log: self.log.clone(),
            shortcut: self.shortcut.clone(),
            ..*self
        }
    }
}

impl<T> End<T> {
    /// A new queue, with its receivers' link. It has no fast path yet.
    pub fn new(edge: Arc<Edge>, usage: Usage, capacity: Option<usize>, reader: Reader<T>) -> Self {
        let mut link = Link::new(edge, usage);
        let (edge, is_tagged) = (&link.edge, link.needs_tags());
        let home = edge.home().filter(|_| usage == Usage::Channel);
        let queue = QueueRef::new(capacity, home, is_tagged, reader);
        let is_fast = capacity != Some(0) && !edge.is_watched;
        let may_be_at_home = is_fast && usage == Usage::Channel && !is_tagged;
        let shortcut = edge.port.as_ref().filter(|_| may_be_at_home).and_then(Port::shortcut);
        link.is_at_home = shortcut.is_some() || (may_be_at_home && edge.port.is_none());
        // SAFETY: every holder of the link holds the queue, and drops the link first.
        link.stop_key = Some(unsafe { edge.log.add_stoppable(&*queue) });
        link.is_fast = is_fast;
        let (log, none) = (edge.log.clone(), |_: &Self, _: &mut Option<T>, _| {});
        End {
            handle: None,
            link: link.into(),
            queue,
            has_usual: false,
            fast_send: none,
            recv_other: none,
            log,
            shortcut,
        }
    }

    /// The error that every call now returns, if there is one.
    #[inline]
    pub fn halted(&self, queue: &Locked<'_, T>) -> Option<Error> {
        queue.failure.clone().or_else(|| self.log.stopped())
    }

    /// Whether a call on `side` would only wait, which needs no lock to tell.
    #[inline(always)]
    pub fn is_blocked(&self, side: Side) -> bool {
        !self.queue.status(side).may_be_ready() && !self.log.is_stopped()
    }

    /// As [`Locked::enlist`], and notes the thread that waits at a rendezvous if an observer looks.
    #[inline]
    pub fn enlist(
        &self,
        queue: &mut Locked<'_, T>,
        (side, intent): (Side, Intent),
        wake: Wake,
        hold: &mut Hold,
    ) -> bool {
        let waits = queue.enlist(side, intent, wake, hold);
        if let (Intent::Offer | Intent::Meet, Hold::Listed(key)) = (intent, *hold) {
            queue.waiters.node(key).thread = self.thread_name();
        }
        waits
    }

    pub fn terms(&self) -> Terms {
        Terms { holds_home: self.link.holds_home(), ..Terms::default() }
    }

    /// Whether no send can succeed any more.
    pub fn is_closed(&self) -> bool {
        self.queue.status(Side::Send).has_ended() || self.link.is_closed()
    }

    pub fn thread_name(&self) -> Option<Arc<str>> {
        self.link.edge.sees_threads().then(thread_name::current)
    }

    pub fn len(&self) -> usize {
        let queue = self.queue.lock(Side::Recv);
        let due = queue.timer.as_ref().and_then(|timer| timer.due);
        let len = queue.len() + usize::from(due.is_some_and(|due| due <= Instant::now()));
        len.min(self.queue.capacity.unwrap_or(usize::MAX))
    }

    /// Whether both have one queue. Every `never()` counts as the same, since nothing tells them apart.
    pub fn is_same(&self, other: &Self) -> bool {
        let is_never = |end: &Self| end.link.usage == Usage::Timer && end.queue.is_rendezvous();
        std::ptr::eq(&*self.queue, &*other.queue) || (is_never(self) && is_never(other))
    }

    /// Makes it known to the deadlock detector, as a handle on `side`.
    pub fn watched(mut self, side: Side) -> Self {
        let Edge { session, .. } = &*self.link.edge;
        let add = |it: &Arc<Detector>| {
            it.add_end(&self.link.edge.roles()[side as usize], self.side_id(side))
        };
        self.handle = session.detector.as_ref().map(add);
        self
    }

    pub fn note_clone(&self, side: Side) {
        if let Some(handle) = &self.handle {
            handle.note_clone(self.queue.is_used[side.other() as usize].load(Ordering::Relaxed));
        }
    }

    /// One more handle on `side`.
    pub fn connect(&self, side: Side) -> Self {
        self.link.handles[side as usize].fetch_add(1, Ordering::Relaxed);
        self.note_clone(side);
        self.clone()
    }

    /// Drops a handle on `side`. That is no action.
    pub fn disconnect(&self, side: Side) {
        let link = &self.link;
        link.edge.note_panic(side as usize);
        if link.handles[side as usize].fetch_sub(1, Ordering::AcqRel) > 1 {
            return;
        }
        let _spare = (side == Side::Send).then(|| link.spare.lock().take());
        let mut queue = self.queue.lock(side);
        if side == Side::Recv || !link.is_closed() {
            queue.connected[side as usize] -= 1;
        }
        if side == Side::Send && link.usage == Usage::Mailbox {
            queue.tags.as_mut().expect("a mailbox has tags").retire(link);
        } else if side == Side::Recv && queue.len() > 0 {
            // The unread messages go too, since one may hold a sender that someone waits on.
            let unread = queue.drain();
            drop(queue);
            link.edge.session.discarded.store(true, Ordering::Relaxed);
            discarding(|| drop(unread));
        }
    }
}

impl<T> Stoppable for End<T> {
    fn fail(&self, error: &Error) -> Woken {
        self.queue.fail(error)
    }
}

impl<T> Waitable for End<T> {
    #[inline]
    fn edge(&self) -> &Edge {
        &self.link.edge
    }

    #[inline]
    fn usage(&self) -> Usage {
        self.link.usage
    }

    #[inline]
    fn status(&self, side: Side) -> &Status {
        self.queue.status(side)
    }

    fn is_rendezvous(&self) -> bool {
        self.queue.is_rendezvous()
    }

    #[inline]
    fn note_use(&self, task: Option<&Waker>) {
        if let Some(handle) = &self.handle
            && handle.users.note(std::ptr::from_ref(self).addr(), task)
        {
            let side = usize::from(handle.side == Some(self.side_id(Side::Recv)));
            self.queue.is_used[side].store(true, Ordering::Relaxed);
        }
    }

    fn is_quiet(&self) -> bool {
        !self.queue.is_used[Side::Send as usize].load(Ordering::Relaxed)
    }

    fn due(&self) -> Option<Instant> {
        let queue = (self.link.usage == Usage::Timer).then(|| self.queue.lock(Side::Recv))?;
        queue.timer.as_ref()?.due
    }

    fn leave(&self, side: Side, hold: Hold) {
        let offer = self.queue.lock(side).leave(side, hold);
        drop(offer);
    }
}
