//! Repeats a send or a receive until it is done, blocking a thread or suspending a task in between.

use super::end::AsEnd;
use super::queue::{AnyQueue, Entry, Flavor, Ticket, Waiter};
use super::transfer::Transfer;
use super::wait::{Operation, Patience, Wait, spin_until_ready};
use crate::Message;
use crate::error::At;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

/// One send or receive, from its first attempt until it is done or dropped.
pub(crate) struct Call<E: AsEnd, X: Transfer<E::Message>> {
    pub end: E,
    pub transfer: X,
    pub at: At,
    /// Boxed, since most calls never wait and a future is moved whole. `cancel` drops it,
    /// which leaves the drop of a call that never waited small enough to be inlined.
    wait: ManuallyDrop<Option<Box<Wait>>>,
    /// In place of a `wait`, where the link [parks tasks](super::end::Link::parks_tasks).
    parked: Option<Ticket>,
}

impl<E: AsEnd, X: Transfer<E::Message>> Call<E, X> {
    #[inline]
    pub fn new(end: E, transfer: X, at: At) -> Self {
        Call { end, transfer, at, wait: ManuallyDrop::new(None), parked: None }
    }

    /// Gives up whatever it waits for or has reserved.
    #[inline(always)]
    pub fn cancel(&mut self) {
        if self.wait.is_some() || self.parked.is_some() || self.transfer.ticket().is_some() {
            self.give_up();
        }
    }

    #[cold]
    fn give_up(&mut self) {
        let end = self.end.end();
        if let Some(ticket) = self.parked.take() {
            end.queue.delist(X::SIDE, Entry::Watcher(ticket));
        }
        if let Some(wait) = self.wait.take() {
            wait.end(&[Operation::new(end, X::SIDE, 0)]);
        }
        if let Some(ticket) = self.transfer.ticket().take() {
            let left = end.queue.lock(X::SIDE).release(X::SIDE, ticket, None);
            drop(left);
        }
    }
}

impl<E: AsEnd<Message: Message>, X: Transfer<E::Message>> Call<E, X> {
    #[inline]
    fn attempt(&mut self) -> Option<X::Output> {
        let end = self.end.end();
        let output = self.transfer.attempt(end, self.at);
        if let Some(wait) = self.wait.take() {
            wait.end(&[Operation::new(end, X::SIDE, 0)]);
        }
        output
    }

    /// Waits as long as `patience` allows.
    #[inline]
    pub fn block(&mut self, patience: Patience) -> Option<X::Output> {
        // A reply may have been polled before.
        if self.parked.is_some() {
            self.give_up();
        }
        loop {
            if let Some(observers) = &self.end.end().link.edge.session.observers {
                observers.has_room(None);
            }
            if let Some(output) = self.attempt() {
                return Some(output);
            }
            let (end, at, has_met) = (self.end.end(), self.at, self.transfer.ticket().is_some());
            let patience = if has_met { Patience::Forever } else { patience };
            let operation = [Operation::new(end, X::SIDE, 0)];
            if patience.is_spent() {
                return None;
            } else if spin_until_ready(&operation, patience) {
                continue;
            }
            let enlist = |_, waiter: &_| self.transfer.enlist(end, waiter, false, at);
            let wait = self.wait.insert(Box::new(Wait::begin(Waiter::thread(), 1, enlist)));
            wait.block(&operation, patience, !has_met, at);
            if let Some((_, ticket)) = wait.paired() {
                *self.transfer.ticket() = Some(ticket);
            }
        }
    }

    #[inline(never)]
    pub fn block_forever(&mut self) -> X::Output {
        self.block(Patience::Forever).expect("an untimed wait ends with an answer")
    }

    /// Polls a task whose wait something other than its queue may end.
    #[inline(never)]
    fn poll_waiter(&mut self, waker: &Waker) -> Poll<X::Output> {
        if let Some(wait) = &mut *self.wait {
            if wait.waiter.is_waiting() && wait.waiter.will_wake(waker) {
                return Poll::Pending;
            }
            wait.rise(&[Operation::new(self.end.end(), X::SIDE, 0)]);
        }
        loop {
            let observers = &self.end.end().link.edge.session.observers;
            if observers.as_ref().is_some_and(|observers| !observers.has_room(Some(waker))) {
                // If the old waiter still waits, it is for another task's waker.
                self.wait.as_ref().map(|wait| wait.waiter.notify());
                return Poll::Pending;
            } else if let Some(output) = self.attempt() {
                return Poll::Ready(output);
            }
            let (end, at, has_met) = (self.end.end(), self.at, self.transfer.ticket().is_some());
            let enlist = |_, waiter: &_| self.transfer.enlist(end, waiter, true, at);
            let wait = self.wait.insert(Box::new(Wait::begin(Waiter::task(waker), 1, enlist)));
            if wait.waiter.is_waiting() {
                wait.suspend(Operation::new(end, X::SIDE, 0), !has_met, at);
            }
            if wait.waiter.is_waiting() {
                return Poll::Pending;
            }
            wait.rise(&[Operation::new(end, X::SIDE, 0)]);
        }
    }
}

/// Nothing in it is pinned: a message that is offered lies in the queue.
impl<E: AsEnd, X: Transfer<E::Message>> Unpin for Call<E, X> {}

impl<E: AsEnd<Message: Message>, X: Transfer<E::Message>> Future for Call<E, X> {
    type Output = X::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<X::Output> {
        let (this, waker) = (self.get_mut(), context.waker());
        let end = this.end.end();
        if !end.link.parks_tasks {
            return this.poll_waiter(waker);
        }
        loop {
            if let Some(output) = this.transfer.attempt(end, this.at) {
                if let Some(ticket) = this.parked.take() {
                    end.queue.delist(X::SIDE, Entry::Watcher(ticket));
                }
                return Poll::Ready(output);
            }
            end.link.prepare_to_sleep(end.queue);
            if end.queue.park(X::SIDE, waker, &mut this.parked) {
                return Poll::Pending;
            }
        }
    }
}

impl<E: AsEnd, X: Transfer<E::Message>> Drop for Call<E, X> {
    #[inline(always)]
    fn drop(&mut self) {
        self.cancel();
    }
}
