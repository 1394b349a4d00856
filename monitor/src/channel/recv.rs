//! Receiving. A receive tries its fast path, and then [`End::try_recv`] and a wait in turns.

use super::end::End;
use super::end::NotReceived;
use super::judge::{Busy, Terms};
use super::queue::{Hold, Intent, Locked, Side};
use super::wait::{self, Deadline, Operation, Suspension, Waitable};
use super::{RecvError, TryRecvError};
use crate::error::At;
use crate::error::log::Violation;
use crate::wake::Wake;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

impl<T> End<T> {
    /// One attempt on the slow path.
    #[inline(always)]
    fn try_recv(&self, hold: Hold, at: At) -> Result<T, NotReceived> {
        if hold.is_nothing() && self.is_blocked(Side::Recv) {
            return Err(NotReceived::Blocked(hold));
        }
        let mut queue = self.queue.lock(Side::Recv);
        let hold = queue.redeem(Side::Recv, hold);
        if queue.status(Side::Recv).is_open(0)
            && let Some(label) = queue.oldest().map(self.queue.reader.label)
            && let oldest = self.link.oldest(&queue, label)
            && !oldest.is_skipped
            && oldest.link.try_step(oldest.step(label, at))
        {
            return Ok(queue.pop_with_tag());
        }
        self.resolve_recv(queue, hold, at)
    }

    /// Goes on under the same lock with a receive that needs a verdict, or cannot happen now.
    #[cold]
    fn resolve_recv<'a>(
        &'a self,
        mut queue: Locked<'a, T>,
        hold: Hold,
        at: At,
    ) -> Result<T, NotReceived> {
        if self.queue.is_rendezvous() {
            return self.meet_sender(queue, hold, |_, message| message);
        }
        queue.fire_timer();
        loop {
            if let Some(error) = self.halted(&queue) {
                queue.leave(Side::Recv, hold);
                return Err(NotReceived::Failed(RecvError::Stopped(error)));
            }
            let is_there = queue.status(Side::Recv).units() > 0;
            let Some(label) = queue.oldest().filter(|_| is_there).map(self.queue.reader.label)
            else {
                return Err(match queue.is_disconnected(Side::Recv) {
                    true => NotReceived::Failed(RecvError::Disconnected),
                    false => NotReceived::Blocked(hold),
                });
            };
            let oldest = self.link.oldest(&queue, label);
            let step = oldest.step(label, at);
            let terms = Terms { is_skipped: oldest.is_skipped, ..self.terms() };
            let Ok(violation) = oldest.link.edge.judge(step, terms) else {
                queue.status(Side::Recv).take(1);
                drop(queue);
                Busy::ELSEWHERE.wait();
                queue = self.queue.lock(Side::Recv);
                queue.redeem(Side::Recv, Hold::Reserved);
                continue;
            };
            let message = if Violation::refuses(&violation) {
                drop(queue);
                None
            } else {
                Some(queue.pop_with_tag())
            };
            return match self.link.edge.session.settle(violation) {
                Err(error) => Err(NotReceived::Failed(RecvError::Stopped(error))),
                Ok(()) => Ok(message.expect("it was not refused")),
            };
        }
    }

    /// Receives, blocking the thread no longer than `deadline`. `Empty` means that the wait ended.
    #[inline(always)]
    pub(super) fn recv(
        &self,
        hold: &mut Hold,
        deadline: impl FnOnce() -> Deadline,
        at: At,
    ) -> Result<T, TryRecvError> {
        // Only then is it taken, so that a caller still has its reservation if the message's own code panics.
        let (received, hold) = (self.recv_fast(*hold), std::mem::take(hold));
        match received {
            Some(message) => Ok(message),
            None => {
                std::hint::cold_path();
                // Wrapping it afresh keeps the other arm's message out of memory.
                #[allow(clippy::needless_question_mark)]
                Ok(self.block_recv(hold, deadline(), at)?)
            }
        }
    }

    #[inline(never)]
    fn block_recv(&self, hold: Hold, deadline: Deadline, at: At) -> Result<T, TryRecvError> {
        self.note_use(None);
        let mut operation = Operation { hold, ..Operation::new(self, Side::Recv, 0) };
        loop {
            self.link.edge.await_observers(None);
            operation.hold = match self.try_recv(operation.hold, at) {
                Ok(message) => return Ok(message),
                Err(NotReceived::Failed(error)) => return Err(error.into()),
                Err(NotReceived::Blocked(Hold::Nothing)) if deadline.has_passed() => {
                    return Err(TryRecvError::Empty);
                }
                Err(NotReceived::Blocked(hold)) => hold,
            };
            let intent = if self.queue.is_rendezvous() { Intent::Meet } else { Intent::Retry };
            wait::sleep(std::slice::from_mut(&mut operation), deadline, at, |operation, wake| {
                self.enlist_recv(intent, wake, &mut operation.hold)
            });
            if let Some(message) = self.recv_fast(operation.hold) {
                return Ok(message);
            }
        }
    }

    #[inline]
    fn enlist_recv(&self, intent: Intent, wake: Wake, hold: &mut Hold) -> bool {
        let mut queue = self.queue.lock(Side::Recv);
        match self.queue.is_rendezvous() {
            true => self.enlist(&mut queue, (Side::Recv, intent), wake, hold),
            false => queue.await_unit(Side::Recv, intent, wake, hold),
        }
    }

    #[inline(always)]
    pub(super) fn poll_recv(
        &self,
        suspension: &mut Suspension,
        intent: Intent,
        waker: &Waker,
        at: At,
    ) -> Poll<Result<T, RecvError>> {
        let was = suspension.hold;
        // A message has woken whoever was parked, so that hold is worth nothing once there is one.
        if let Hold::Nothing | Hold::Parked(_) = was {
            if suspension.spend(waker)
                && let Some(message) = self.recv_fast(Hold::Nothing)
            {
                return suspension.complete(was, Ok(message));
            } else if self.park(waker, &mut suspension.hold) {
                return Poll::Pending;
            }
        }
        self.wait_recv(suspension, intent, waker, at)
    }

    #[inline(never)]
    fn park(&self, waker: &Waker, hold: &mut Hold) -> bool {
        self.link.is_fast && self.queue.lock(Side::Recv).park(waker, hold)
    }

    #[inline(never)]
    fn wait_recv(
        &self,
        suspension: &mut Suspension,
        intent: Intent,
        waker: &Waker,
        at: At,
    ) -> Poll<Result<T, RecvError>> {
        let was = suspension.hold;
        suspension.is_stream = intent == Intent::Watch;
        std::task::ready!(suspension.resume(self, waker));
        if let Hold::Parked(_) = was {
            suspension.cancel(self, Side::Recv);
        }
        loop {
            suspension.hold = match self.try_recv(std::mem::take(&mut suspension.hold), at) {
                Ok(message) => return suspension.complete(was, Ok(message)),
                Err(NotReceived::Failed(error)) => return suspension.complete(was, Err(error)),
                Err(NotReceived::Blocked(hold)) => hold,
            };
            let enlist = |wake, hold: &mut _| self.enlist_recv(intent, wake, hold);
            std::task::ready!(suspension.suspend(self, Side::Recv, waker, at, enlist));
        }
    }
}

/// The future of a receive.
pub(super) struct Receiving<'a, T> {
    pub end: &'a End<T>,
    pub suspension: Suspension,
    pub at: At,
}

impl<T> Future for Receiving<'_, T> {
    type Output = Result<T, RecvError>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Receiving { end, suspension, at } = self.get_mut();
        end.poll_recv(suspension, Intent::Retry, context.waker(), at)
    }
}

impl<T> Drop for Receiving<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.suspension.cancel(self.end, Side::Recv);
    }
}
