//! Sending and closing. Every kind of send is [`End::try_send_through`] and, if that is blocked, a wait.

use super::SendError;
use super::edge::{Note, Terms};
use super::end::End;
use super::gate::{Briefly, Gate, Inlined};
use super::link::Link;
use super::queue::{Hold, Intent, Locked, Side};
use super::request::Outgoing;
use super::wait::{self, Deadline, Operation, Suspension, Waitable};
use crate::TrySendError;
use crate::error::At;
use crate::error::log::Violation;
use crate::primitive::atomic::Ordering;
use crate::protocol::Kind;
use crate::wake::Wake;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

pub(super) enum NotSent<T> {
    /// It must wait. The note is kept, so that the message's value is taken only once.
    Blocked(T, Outgoing, Hold),
    Failed(SendError<T>),
}

impl<T> End<T> {
    /// The first attempt of a send. The message's own code runs here, before any lock is taken.
    #[inline(always)]
    pub(super) fn try_send(&self, message: T, hold: &mut Hold, at: At) -> Result<(), NotSent<T>> {
        if let Some(direct) = &self.link.direct
            && let Some(label) = (self.reader.plain_label)(&message)
        {
            return self.try_send_through(
                Inlined::new(direct),
                message,
                label,
                std::mem::take(hold),
                at,
            );
        }
        self.try_send_noted(message, hold, at)
    }

    #[inline(never)]
    fn try_send_noted(&self, message: T, hold: &mut Hold, at: At) -> Result<(), NotSent<T>> {
        match (self.reader.brief)(&message, &self.link) {
            Some(brief) => {
                self.try_send_through(Briefly(&self.link), message, brief, std::mem::take(hold), at)
            }
            None => self.try_send_fully(message, hold, at),
        }
    }

    #[inline(never)]
    fn try_send_fully(&self, message: T, hold: &mut Hold, at: At) -> Result<(), NotSent<T>> {
        self.link.edge.await_observers(None);
        let note = self.reader.outgoing(&message, &self.link);
        self.try_send_through(&*self.link, message, note, std::mem::take(hold), at)
    }

    /// Sends, blocking the thread no longer than `deadline`. `Full` means that the wait ended.
    #[inline(always)]
    pub(super) fn send(
        &self,
        message: T,
        hold: &mut Hold,
        deadline: impl FnOnce() -> Deadline,
        at: At,
    ) -> Result<(), TrySendError<T>> {
        if self.link.direct.is_none() {
            self.note_use(None);
        }
        match self.try_send(message, hold, at) {
            Ok(()) => Ok(()),
            Err(not_sent) => self.block_send(not_sent, deadline(), at),
        }
    }

    #[inline(always)]
    fn try_send_through<'a, G: Gate<'a>>(
        &'a self,
        gate: G,
        message: T,
        mut note: G::Note,
        hold: Hold,
        at: At,
    ) -> Result<(), NotSent<T>> {
        let mut queue = gate.lock(&self.queue, Side::Send);
        let has_permit = hold == Hold::Reserved;
        let hold = queue.redeem(Side::Send, hold);
        if queue.status(Side::Send).is_open() && gate.try_send(&note, at) {
            gate.tag(&mut queue, &mut note);
            queue.push(message);
            return Ok(());
        }
        self.resolve_send::<G>(queue, message, note, (hold, has_permit), at)
    }

    /// Goes on under the same lock with a send that its gate did not take.
    #[cold]
    #[inline(never)]
    fn resolve_send<'a, G: Gate<'a>>(
        &'a self,
        queue: Locked<'a, T>,
        message: T,
        note: G::Note,
        (mut hold, has_permit): (Hold, bool),
        at: At,
    ) -> Result<(), NotSent<T>> {
        let (link, edge) = (&*self.link, &*self.link.edge);
        // In this order the lock is free when the note is dropped.
        let mut note = G::complete(note, link);
        let mut queue = queue;
        let kind = if self.queue.is_rendezvous() { Kind::Sync } else { Kind::Send };
        loop {
            let is_promised = has_permit || matches!(hold, Hold::Reserved | Hold::Met(_));
            let is_open = !link.is_closed()
                && !queue.connected.contains(&0)
                && (is_promised || !queue.is_shut);
            if let Some(error) = self.halted(&queue) {
                queue.leave(Side::Send, hold);
                return Err(NotSent::Failed(SendError::Stopped(message, error)));
            } else if !is_open && !link.judges_in_vain() {
                queue.leave(Side::Send, hold);
                return Err(NotSent::Failed(SendError::Disconnected(message)));
            } else if is_open && !self.find_room(&mut queue, &mut hold) {
                return Err(NotSent::Blocked(message, note, hold));
            }
            let threads = self.meeting_threads(&mut queue, hold);
            let terms = Terms { takes_effect: is_open, threads, ..self.terms() };
            let violation = match edge.judge(note.note.step(kind, link.channel, at), terms) {
                Ok(violation) => violation,
                Err(busy) => {
                    drop(queue);
                    busy.wait();
                    queue = self.queue.lock(Side::Send);
                    continue;
                }
            };
            let is_skipped = violation.as_ref().is_some_and(|it| it.is_skipped);
            if !is_open || Violation::refuses(&violation) {
                link.has_sent_in_vain.fetch_or(violation.is_none(), Ordering::Relaxed);
                queue.leave(Side::Send, hold);
                drop(queue);
                return Err(NotSent::Failed(match edge.session.settle(violation) {
                    Err(error) => SendError::Stopped(message, error),
                    Ok(()) => SendError::Disconnected(message),
                }));
            } else if let Hold::Met(key) = hold {
                note.depart(&link.edge, is_skipped);
                self.deliver(queue, key, message);
            } else {
                link.push_tag(&mut queue, &mut note, is_skipped);
                queue.push_back(message);
                queue.status(Side::Recv).give(1);
                drop(queue);
            }
            let _ = edge.session.settle(violation);
            return Ok(());
        }
    }

    /// Makes `hold` a reservation, or a meeting with a receiver. False if the send must wait.
    pub(super) fn find_room(&self, queue: &mut Locked<'_, T>, hold: &mut Hold) -> bool {
        if *hold == Hold::Nothing && self.queue.is_rendezvous() {
            let receiver = queue.waiters.pair(Side::Recv);
            *hold = receiver.map_or(*hold, |it| Hold::Met(queue.waiters.meet(Side::Send, it)));
        } else if *hold == Hold::Nothing && queue.status(Side::Send).units() > 0 {
            queue.status(Side::Send).take(1);
            *hold = Hold::Reserved;
        }
        matches!(hold, Hold::Reserved | Hold::Met(_))
    }

    #[cold]
    #[inline(never)]
    fn block_send(
        &self,
        not_sent: NotSent<T>,
        deadline: Deadline,
        at: At,
    ) -> Result<(), TrySendError<T>> {
        let mut blocked = match not_sent {
            NotSent::Failed(error) => return Err(error.into()),
            NotSent::Blocked(message, note, _) => Some((message, note)),
        };
        let mut operation = [Operation::new(self, Side::Send, 0)];
        while !deadline.has_passed() || blocked.is_none() {
            wait::sleep(&mut operation, deadline, at, |operation, wake| {
                self.enlist_send(&mut blocked, wake, &mut operation.hold, at)
            });
            if let Some(sent) = self.retry_send(&mut blocked, &mut operation[0].hold, at) {
                return Ok(sent?);
            }
        }
        Err(TrySendError::Full(blocked.expect("a thread withdraws its offer as it wakes").0))
    }

    /// Tries a `blocked` send again, which is `None` while it is offered at a rendezvous.
    fn retry_send(
        &self,
        blocked: &mut Option<(T, Outgoing)>,
        hold: &mut Hold,
        at: At,
    ) -> Option<Result<(), SendError<T>>> {
        if blocked.is_none()
            && let Some(sent) = self.withdraw(blocked, hold)
        {
            return Some(sent);
        }
        let (message, note) = blocked.take()?;
        let gate: &Link = &self.link;
        keep_blocked(
            self.try_send_through(gate, message, note, std::mem::take(hold), at),
            blocked,
            hold,
        )
    }

    fn enlist_send(
        &self,
        blocked: &mut Option<(T, Outgoing)>,
        wake: Wake,
        hold: &mut Hold,
        at: At,
    ) -> bool {
        if self.queue.is_rendezvous() {
            return self.offer(blocked, wake, hold, at);
        }
        let intent = if wake.is_task() { Intent::Room(1) } else { Intent::Retry };
        self.queue.lock(Side::Send).await_unit(Side::Send, intent, wake, hold)
    }

    pub(super) fn close(&self, at: At) -> Result<(), SendError<()>> {
        let (link, edge, note) = (&self.link, &self.link.edge, Note::default());
        loop {
            let mut queue = self.queue.lock(Side::Send);
            if let Some(error) = self.halted(&queue) {
                return Err(SendError::Stopped((), error));
            }
            let was_open = !link.is_closed();
            let terms = Terms { takes_effect: was_open, ..self.terms() };
            let judged = edge.judge(note.step(Kind::Close, link.channel, at), terms);
            if was_open && judged.as_ref().is_ok_and(|violation| !Violation::refuses(violation)) {
                link.closed.store(true, Ordering::Relaxed);
                queue.connected[Side::Send as usize] -= 1;
                queue.waiters.wake_ending();
            }
            drop(queue);
            match judged.map(|violation| edge.session.settle(violation)) {
                Err(busy) => busy.wait(),
                Ok(Err(error)) => return Err(SendError::Stopped((), error)),
                Ok(Ok(())) if was_open => return Ok(()),
                Ok(Ok(())) => return Err(SendError::Disconnected(())),
            }
        }
    }
}

/// The result of an attempt, unless it was blocked.
#[inline(always)]
fn keep_blocked<T>(
    attempt: Result<(), NotSent<T>>,
    blocked: &mut Option<(T, Outgoing)>,
    hold: &mut Hold,
) -> Option<Result<(), SendError<T>>> {
    match attempt {
        Ok(()) => Some(Ok(())),
        Err(NotSent::Failed(error)) => Some(Err(error)),
        Err(NotSent::Blocked(message, note, kept)) => {
            (*blocked, *hold) = (Some((message, note)), kept);
            None
        }
    }
}

/// The future of a send.
pub(super) struct Sending<'a, T> {
    end: &'a End<T>,
    /// The message, until the first attempt.
    unsent: Option<T>,
    blocked: Option<(T, Outgoing)>,
    suspension: Suspension,
    at: At,
}

impl<'a, T> Sending<'a, T> {
    #[inline]
    pub(super) fn new(end: &'a End<T>, message: T, at: At) -> Self {
        Sending { end, unsent: Some(message), blocked: None, suspension: Suspension::default(), at }
    }
}

/// Nothing in it is pinned: a message that is offered lies in the queue.
impl<T> Unpin for Sending<'_, T> {}

impl<T> Future for Sending<'_, T> {
    type Output = Result<(), SendError<T>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let (this, waker) = (self.get_mut(), context.waker());
        std::task::ready!(this.suspension.resume(this.end, waker));
        let Some(message) = this.unsent.take() else { return this.wait(None, waker) };
        match this.end.try_send(message, &mut Hold::Nothing, this.at) {
            Ok(()) => Poll::Ready(Ok(())),
            Err(not_sent) => this.wait(Some(not_sent), waker),
        }
    }
}

impl<T> Sending<'_, T> {
    /// Goes on after a `first` attempt that did not send, or after a wait.
    #[inline(never)]
    fn wait(
        &mut self,
        mut first: Option<NotSent<T>>,
        waker: &Waker,
    ) -> Poll<Result<(), SendError<T>>> {
        let Sending { end, blocked, suspension, at, .. } = self;
        loop {
            let sent = match first.take() {
                Some(not_sent) => keep_blocked(Err(not_sent), blocked, &mut suspension.hold),
                None => end.retry_send(blocked, &mut suspension.hold, at),
            };
            if let Some(sent) = sent {
                return suspension.complete(sent);
            }
            let enlist = |wake, hold: &mut _| end.enlist_send(blocked, wake, hold, at);
            std::task::ready!(suspension.suspend(*end, Side::Send, waker, at, enlist));
        }
    }
}

impl<T> Drop for Sending<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.suspension.cancel(self.end, Side::Send);
    }
}
