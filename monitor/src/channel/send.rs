//! Sending and closing. A send tries its fast path, and then [`End::try_send`] and a wait in turns.

use super::end::End;
use super::judge::Terms;
use super::note::Note;
use super::queue::{Hold, Intent, Locked, Side};
use super::request::Outgoing;
use super::wait::{self, Deadline, Operation, Suspension, Waitable};
use super::{SendError, budget};
use crate::TrySendError;
use crate::error::At;
use crate::error::log::Violation;
use crate::primitive::atomic::Ordering;
use crate::protocol::Kind;
use crate::wake::Wake;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

/// A message with its note, so that its value is taken only once. It is `None` while it is offered
/// at a rendezvous.
type Unsent<T> = Option<(T, Outgoing)>;

impl<T> End<T> {
    /// Sends, blocking the thread no longer than `deadline`. `Full` means that the wait ended.
    #[inline(always)]
    pub(super) fn send(
        &self,
        message: T,
        hold: &mut Hold,
        deadline: impl FnOnce() -> Deadline,
        at: At,
    ) -> Result<(), TrySendError<T>> {
        let mut place = Some(message);
        if let Some(held) = hold.units()
            && self.send_fast(&mut place, held)
        {
            // It is empty, which the compiler cannot see.
            std::mem::forget(place);
            *hold = Hold::Nothing;
            return Ok(());
        }
        std::hint::cold_path();
        let message = place.expect("the fast path has left it");
        self.block_send(message, hold, deadline(), at)
    }

    #[inline(never)]
    fn block_send(
        &self,
        message: T,
        hold: &mut Hold,
        deadline: Deadline,
        at: At,
    ) -> Result<(), TrySendError<T>> {
        self.note_use(None);
        self.link.edge.await_observers(None);
        let note = self.queue.reader.outgoing(&message, &self.link);
        let (mut unsent, mut operation) =
            (Some((message, note)), Operation::new(self, Side::Send, 0));
        // Only now, so that a caller still has its reservation if the message's own code panics.
        operation.hold = std::mem::take(hold);
        loop {
            if let Some(sent) = self.try_send(&mut unsent, &mut operation.hold, at) {
                return Ok(sent?);
            } else if let Some((message, _)) = unsent.take_if(|_| deadline.has_passed()) {
                return Err(TrySendError::Full(message));
            }
            wait::sleep(std::slice::from_mut(&mut operation), deadline, at, |operation, wake| {
                self.enlist_send(&mut unsent, wake, &mut operation.hold, at)
            });
        }
    }

    /// One attempt on the slow path. `None` if it must wait.
    #[inline(always)]
    fn try_send(
        &self,
        unsent: &mut Unsent<T>,
        hold: &mut Hold,
        at: At,
    ) -> Option<Result<(), SendError<T>>> {
        if unsent.is_none()
            && let Some(sent) = self.withdraw(unsent, hold)
        {
            return Some(sent);
        }
        let (link, (_, note)) = (&*self.link, unsent.as_mut()?);
        if hold.is_nothing() && self.is_blocked(Side::Send) && !link.is_closed() {
            return None;
        }
        let mut queue = self.queue.lock(Side::Send);
        let has_permit = *hold == Hold::Reserved;
        *hold = queue.redeem(Side::Send, *hold);
        if !queue.status(Side::Send).is_open(0)
            || link.is_closed()
            || !link.try_step(note.note.step(Kind::Send, link.channel, at))
        {
            return self.resolve_send(queue, unsent, (hold, has_permit), at);
        }
        link.push_tag(&mut queue, note, false);
        // The note is dropped once the lock is free.
        let (message, _note) = unsent.take()?;
        queue.push(&mut Some(message), 0);
        Some(Ok(()))
    }

    /// Goes on under the same lock with a send that needs a verdict, or cannot happen now.
    #[cold]
    fn resolve_send<'a>(
        &'a self,
        queue: Locked<'a, T>,
        unsent: &mut Unsent<T>,
        (kept, has_permit): (&mut Hold, bool),
        at: At,
    ) -> Option<Result<(), SendError<T>>> {
        let (link, edge) = (&*self.link, &*self.link.edge);
        // In this order the lock is free when the note is dropped.
        let ((message, mut note), mut hold) = (unsent.take()?, std::mem::take(kept));
        let mut queue = queue;
        let kind = if self.queue.is_rendezvous() { Kind::Sync } else { Kind::Send };
        loop {
            let is_promised = has_permit || matches!(hold, Hold::Reserved | Hold::Met(_));
            let is_open = !link.is_closed()
                && !queue.connected.contains(&0)
                && (is_promised || !queue.is_shut);
            if let Some(error) = self.halted(&queue) {
                queue.leave(Side::Send, hold);
                return Some(Err(SendError::Stopped(message, error)));
            } else if !is_open && !link.judges_in_vain() {
                queue.leave(Side::Send, hold);
                return Some(Err(SendError::Disconnected(message)));
            } else if is_open && !self.find_room(&mut queue, &mut hold) {
                (*unsent, *kept) = (Some((message, note)), hold);
                return None;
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
                return Some(Err(match edge.session.settle(violation) {
                    Err(error) => SendError::Stopped(message, error),
                    Ok(()) => SendError::Disconnected(message),
                }));
            } else if let Hold::Met(key) = hold {
                note.depart(&link.edge, is_skipped);
                self.deliver(queue, key, message);
            } else {
                link.push_tag(&mut queue, &mut note, is_skipped);
                queue.push_back(&mut Some(message));
                queue.status(Side::Recv).give(1);
                drop(queue);
            }
            let _ = edge.session.settle(violation);
            return Some(Ok(()));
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

    fn enlist_send(&self, unsent: &mut Unsent<T>, wake: Wake, hold: &mut Hold, at: At) -> bool {
        if self.queue.is_rendezvous() {
            return self.offer(unsent, wake, hold, at);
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

/// The future of a send.
pub(super) struct Sending<'a, T> {
    end: &'a End<T>,
    at: At,
    /// Until the first poll.
    message: Option<T>,
    /// From then on, unless the fast path took it. A send that need not wait then makes and drops nothing.
    slow: ManuallyDrop<Option<(Unsent<T>, Suspension)>>,
}

impl<'a, T> Sending<'a, T> {
    #[inline(always)]
    pub(super) fn new(end: &'a End<T>, message: T, at: At) -> Self {
        Sending { end, at, message: Some(message), slow: ManuallyDrop::new(None) }
    }

    #[inline(never)]
    fn wait(&mut self, waker: &Waker) -> Poll<Result<(), SendError<T>>> {
        let Sending { end, at, message, slow } = self;
        // The note is taken before the task may yield, while its thread knows which call it has just made.
        let (unsent, suspension) = slow.get_or_insert_with(|| {
            let message = message.take().expect("a send was polled after it was done");
            let note = end.queue.reader.outgoing(&message, &end.link);
            (Some((message, note)), Suspension::default())
        });
        let was = suspension.hold;
        std::task::ready!(suspension.resume(*end, waker));
        loop {
            if let Some(sent) = end.try_send(unsent, &mut suspension.hold, at) {
                return suspension.complete(was, sent);
            }
            let enlist = |wake, hold: &mut _| end.enlist_send(unsent, wake, hold, at);
            std::task::ready!(suspension.suspend(*end, Side::Send, waker, at, enlist));
        }
    }

    #[inline(never)]
    fn give_up(&mut self) {
        if let Some((_unsent, mut suspension)) = self.slow.take() {
            suspension.cancel(self.end, Side::Send);
        }
    }
}

/// Nothing in it is pinned: a message that is offered lies in the queue.
impl<T> Unpin for Sending<'_, T> {}

impl<T> Future for Sending<'_, T> {
    type Output = Result<(), SendError<T>>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let (this, waker) = (self.get_mut(), context.waker());
        if this.message.is_some()
            && budget::spend(waker)
            && this.end.send_fast(&mut this.message, 0)
        {
            return Poll::Ready(Ok(()));
        }
        this.wait(waker)
    }
}

impl<T> Drop for Sending<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.slow.is_some() {
            self.give_up();
        }
    }
}
