//! Receiving. Every kind of receive is [`End::try_recv_through`] and, if that is blocked, a wait.

use super::edge::Terms;
use super::end::End;
use super::end::NotReceived;
use super::gate::{Briefly, Gate, Inlined};
use super::queue::{Hold, Intent, Locked, Side};
use super::wait::{self, Deadline, Operation, Suspension, Waitable};
use super::{RecvError, TryRecvError};
use crate::error::At;
use crate::error::log::Violation;
use crate::wake::Wake;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

impl<T> End<T> {
    #[inline(always)]
    pub(super) fn try_recv(&self, hold: Hold, at: At) -> Result<T, NotReceived> {
        // Taking the lock of an empty queue would take its cache line from the sender.
        if hold == Hold::Nothing && self.is_blocked(Side::Recv) {
            return Err(NotReceived::Blocked(hold));
        }
        match &self.link.direct {
            Some(direct) => self.try_recv_through(Inlined::new(direct), hold, at),
            None => self.try_recv_noted(hold, at),
        }
    }

    #[inline(never)]
    fn try_recv_noted(&self, hold: Hold, at: At) -> Result<T, NotReceived> {
        if self.link.edge.is_unobserved {
            return self.try_recv_through(Briefly(&self.link), hold, at);
        }
        self.try_recv_observed(hold, at)
    }

    #[inline(never)]
    fn try_recv_observed(&self, hold: Hold, at: At) -> Result<T, NotReceived> {
        self.link.edge.await_observers(None);
        self.try_recv_through(&*self.link, hold, at)
    }

    #[inline(always)]
    fn try_recv_through<'a>(
        &'a self,
        gate: impl Gate<'a>,
        hold: Hold,
        at: At,
    ) -> Result<T, NotReceived> {
        let mut queue = gate.lock(&self.queue, Side::Recv);
        let hold = queue.redeem(Side::Recv, hold);
        if queue.status(Side::Recv).is_open() && gate.try_recv(&mut queue, self.reader.label, at) {
            return Ok(queue.pop());
        }
        // Wrapping it afresh keeps the other arm's message out of memory.
        #[allow(clippy::needless_question_mark)]
        Ok(self.resolve_recv(queue, hold, at)?)
    }

    /// Goes on under the same lock with a receive that its gate did not take.
    #[cold]
    #[inline(never)]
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
            } else if queue.status(Side::Recv).units() == 0 {
                return Err(match queue.is_disconnected(Side::Recv) {
                    true => NotReceived::Failed(RecvError::Disconnected),
                    false => NotReceived::Blocked(hold),
                });
            }
            let oldest = self.link.oldest(&queue, self.reader.label);
            let step = oldest.step((self.reader.label)(queue.oldest()), at);
            let terms = Terms { is_skipped: oldest.is_skipped, ..self.terms() };
            let Ok(violation) = oldest.link.edge.judge(step, terms) else {
                queue.status(Side::Recv).take(1);
                drop(queue);
                crate::primitive::thread::yield_now();
                queue = self.queue.lock(Side::Recv);
                queue.redeem(Side::Recv, Hold::Reserved);
                continue;
            };
            let message = if Violation::refuses(&violation) {
                drop(queue);
                None
            } else {
                queue.tags.iter_mut().for_each(|tags| tags.pop());
                Some(queue.pop())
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
        hold: Hold,
        deadline: impl FnOnce() -> Deadline,
        at: At,
    ) -> Result<T, TryRecvError> {
        if self.link.direct.is_none() {
            self.note_use(None);
        }
        match self.try_recv(hold, at) {
            Ok(message) => Ok(message),
            Err(not_received) => Ok(self.block_recv(not_received, deadline(), at)?),
        }
    }

    #[cold]
    #[inline(never)]
    fn block_recv(
        &self,
        mut not_received: NotReceived,
        deadline: Deadline,
        at: At,
    ) -> Result<T, TryRecvError> {
        let mut operation = [Operation::new(self, Side::Recv, 0)];
        loop {
            operation[0].hold = match not_received {
                NotReceived::Failed(error) => return Err(error.into()),
                NotReceived::Blocked(Hold::Nothing) if deadline.has_passed() => {
                    return Err(TryRecvError::Empty);
                }
                NotReceived::Blocked(hold) => hold,
            };
            let intent = if self.queue.is_rendezvous() { Intent::Meet } else { Intent::Retry };
            wait::sleep(&mut operation, deadline, at, |operation, wake| {
                self.enlist_recv(intent, wake, &mut operation.hold)
            });
            not_received = match self.try_recv(operation[0].hold, at) {
                Ok(message) => return Ok(message),
                Err(not_received) => not_received,
            };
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

    #[inline]
    pub(super) fn poll_recv(
        &self,
        suspension: &mut Suspension,
        intent: Intent,
        waker: &Waker,
        at: At,
    ) -> Poll<Result<T, RecvError>> {
        suspension.is_stream = intent == Intent::Watch;
        std::task::ready!(suspension.resume(self, waker));
        loop {
            suspension.hold = match self.try_recv(std::mem::take(&mut suspension.hold), at) {
                Ok(message) => return suspension.complete(Ok(message)),
                Err(NotReceived::Failed(error)) => return suspension.complete(Err(error)),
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

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Receiving { end, suspension, at } = self.get_mut();
        end.poll_recv(suspension, Intent::Retry, context.waker(), at)
    }
}

impl<T> Drop for Receiving<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.suspension.cancel(self.end, Side::Recv);
    }
}
