//! Sending, receiving and closing in every case, for threads and for tasks.
//!
//! A [`Transfer`] makes one attempt at a time, and never waits for its peer. Under the queue's lock
//! it reserves, has the edge judge the action, and moves the message.

use super::edge::Attempt;
use super::end::{End, Fate, Use};
use super::queue::{AnyQueue, Entry, Flavor, Intent, Side, Slot, Ticket, Waiter};
use super::{RecvError, SendError};
use crate::Message;
use crate::error::log::Violation;
use crate::error::{At, Error};
use crate::primitive::atomic::Ordering;
use crate::protocol::{Digest, Kind};
use std::sync::Arc;

pub(crate) trait Transfer<T> {
    const SIDE: Side;
    type Output;

    /// `None` if it must wait.
    fn attempt(&mut self, end: End<'_, T>, at: At) -> Option<Self::Output>
    where
        T: Message;

    /// Leaves `waiter` with the queue, unless there is no need to wait.
    fn enlist(
        &mut self,
        end: End<'_, T>,
        waiter: &Arc<Waiter>,
        is_task: bool,
        at: At,
    ) -> Option<Entry>
    where
        T: Message;

    /// Its reservation, meeting or offer. While it has one it may not give up.
    fn ticket(&mut self) -> &mut Option<Ticket>;
}

fn refusal(violation: &Option<Violation>) -> Option<&Error> {
    violation.as_ref().filter(|violation| !violation.happens).map(|violation| &violation.error)
}

fn attempt<'a, T>(end: End<'_, T>, digest: &'a Digest) -> Attempt<'a> {
    let holds_home = end.link.usage == Use::Channel;
    Attempt { digest, holds_home, takes_effect: true, overlooked: false }
}

pub(crate) struct Sending<T> {
    /// `None` while it is offered, and once it is sent.
    message: Option<T>,
    ticket: Option<Ticket>,
}

impl<T> Sending<T> {
    #[inline]
    pub fn new(message: T, ticket: Option<Ticket>) -> Self {
        Sending { message: Some(message), ticket }
    }

    #[inline]
    pub fn take(&mut self) -> T {
        self.message.take().expect("a message is sent or handed back once")
    }
}

impl<T: Message> Sending<T> {
    #[inline(never)]
    fn attempt_slowly(&mut self, end: End<'_, T>, at: At) -> Option<Result<(), SendError<T>>> {
        let (link, edge) = (end.link, &*end.link.edge);
        if let (None, Some(offer)) = (&self.message, self.ticket) {
            let mut queue = end.queue.lock(Side::Send);
            let is_halted = end.halted(&queue.failure).is_some();
            let rendezvous = queue.rendezvous().expect("only a rendezvous takes offers");
            if rendezvous.has_other(Side::Send, offer) && !is_halted {
                return None;
            }
            self.ticket = None;
            match rendezvous.withdraw(offer) {
                None => return Some(Ok(())),
                Some((back, Some(error))) => return Some(Err(SendError::Stopped(back, error))),
                Some((back, None)) => self.message = Some(back),
            }
        }
        let kind = if end.queue.is_rendezvous() { Kind::Sync } else { Kind::Send };
        loop {
            // The message's own code runs before the lock is taken.
            let message = self.message.as_ref();
            let digest = edge.digest(message?);
            let mut action = edge.action(kind, link.channel, message, at);
            let mut queue = end.queue.lock(Side::Send);
            let closed = link.is_closed();
            if let Some(error) = end.halted(&queue.failure) {
                return Some(Err(SendError::Stopped(self.take(), error)));
            } else if !closed && queue.is_ended(Side::Send) {
                return Some(Err(SendError::Disconnected(self.take())));
            } else if !closed && self.ticket.is_none() {
                self.ticket = Some(queue.reserve(Side::Send)?);
            }
            if let Some((rendezvous, ticket)) = queue.rendezvous().zip(self.ticket) {
                if !rendezvous.has_other(Side::Send, ticket) {
                    // The receiver was dropped between its select and its receive.
                    rendezvous.release(Side::Send, self.ticket.take()?, None);
                    continue;
                } else if action.threads[0].is_some() {
                    action.threads = rendezvous.threads(ticket);
                }
            }
            let attempt = Attempt { takes_effect: !closed, ..attempt(end, &digest) };
            let violation = match edge.judge(action, message, attempt) {
                Ok(violation) => violation,
                Err(busy) => {
                    drop(queue);
                    busy.wait();
                    continue;
                }
            };
            if let Some(ticket) = self.ticket.take() {
                if !closed && refusal(&violation).is_none() {
                    let overlooked =
                        violation.as_ref().is_some_and(|violation| violation.overlooked);
                    queue.put(ticket, (self.take(), link.tag(digest, overlooked, None)));
                }
                queue.release(Side::Send, ticket, refusal(&violation));
            }
            drop(queue);
            return Some(match edge.session.settle(violation) {
                Err(error) => Err(SendError::Stopped(self.take(), error)),
                Ok(()) if closed => Err(SendError::Disconnected(self.take())),
                Ok(()) => Ok(()),
            });
        }
    }
}

impl<T> Transfer<T> for Sending<T> {
    const SIDE: Side = Side::Send;
    type Output = Result<(), SendError<T>>;

    #[inline(always)]
    fn attempt(&mut self, end: End<'_, T>, at: At) -> Option<Self::Output>
    where
        T: Message,
    {
        if self.ticket.is_none() {
            if end.is_blocked(Side::Send) && !end.link.is_closed() {
                return None;
            }
            let Err(back) = end.send_quickly(self.take(), false, at) else { return Some(Ok(())) };
            self.message = Some(back);
        }
        self.attempt_slowly(end, at)
    }

    fn enlist(&mut self, end: End<'_, T>, waiter: &Arc<Waiter>, _: bool, at: At) -> Option<Entry>
    where
        T: Message,
    {
        if self.ticket.is_some() || !end.queue.is_rendezvous() {
            let intent = self.ticket.map_or(Intent::Watch, Intent::Await);
            return end.queue.enlist(Side::Send, waiter, intent);
        }
        let tag = end.link.tag(end.link.edge.digest(self.message.as_ref()?), false, Some(at));
        self.ticket = Some(end.queue.lock(Side::Send).offer(waiter, || (self.take(), tag))?);
        Some(Entry::Meeting)
    }

    fn ticket(&mut self) -> &mut Option<Ticket> {
        &mut self.ticket
    }
}

#[derive(Default)]
pub(crate) struct Receiving {
    pub ticket: Option<Ticket>,
    /// A select has chosen this sender, so it shares that sender's refusal instead of waiting for the next.
    pub is_selected: bool,
}

impl Receiving {
    #[inline(never)]
    fn attempt_slowly<T: Message>(
        &mut self,
        end: End<'_, T>,
        at: At,
    ) -> Option<Result<T, RecvError>> {
        loop {
            let mut queue = end.queue.lock(Side::Recv);
            let halted = end.halted(&queue.failure);
            let ticket = match (self.ticket, &halted) {
                (Some(ticket), _) => ticket,
                (None, Some(error)) => return Some(Err(RecvError::Stopped(error.clone()))),
                _ if queue.is_ended(Side::Recv) => return Some(Err(RecvError::Disconnected)),
                _ => *self.ticket.insert(queue.reserve(Side::Recv)?),
            };
            let threads = queue.rendezvous().map(|rendezvous| rendezvous.threads(ticket));
            let (violation, error) = match (queue.peek(ticket), halted) {
                // It has been judged, so it is received even if the session has stopped since.
                (Slot::Delivered, _) => (None, None),
                (_, Some(error)) => (None, Some(Some(error))),
                (Slot::Awaited, _) => return None,
                (Slot::Cancelled(refusal), _) => {
                    (None, Some(refusal.filter(|_| self.is_selected).cloned()))
                }
                (Slot::Message(message, tag), _) => {
                    let (edge, channel) = end.link.origin(tag);
                    // An offer is its sender's action, which the receiver only commits.
                    let offered = tag.and_then(|tag| tag.at);
                    let kind = if offered.is_some() { Kind::Sync } else { Kind::Recv };
                    let mut action =
                        edge.action(kind, channel, Some(message), offered.unwrap_or(at));
                    if let Some(threads) = threads.filter(|_| action.threads[0].is_some()) {
                        action.threads = threads;
                    }
                    let digest =
                        tag.map_or_else(|| edge.digest_again(|| message), |tag| tag.digest);
                    let overlooked = tag.is_some_and(|tag| tag.fate == Fate::Overlooked);
                    let attempt = Attempt { overlooked, ..attempt(end, &digest) };
                    let Ok(violation) = edge.judge(action, Some(message), attempt) else {
                        drop(queue);
                        crate::primitive::thread::yield_now();
                        continue;
                    };
                    let is_own = offered.is_none() || self.is_selected;
                    let error = refusal(&violation).map(|error| is_own.then(|| error.clone()));
                    (violation, error)
                }
            };
            let parcel = error.is_none().then(|| queue.take(ticket));
            self.ticket = None;
            let left = queue.release(Side::Recv, ticket, refusal(&violation));
            drop(queue);
            drop(left);
            let _ = end.link.edge.session.settle(violation);
            match (parcel, error.flatten()) {
                (Some((message, _)), _) => return Some(Ok(message)),
                (None, Some(error)) => return Some(Err(RecvError::Stopped(error))),
                // This sender has left or was refused, so the call waits for the next.
                (None, None) => self.is_selected = false,
            }
        }
    }
}

impl<T> Transfer<T> for Receiving {
    const SIDE: Side = Side::Recv;
    type Output = Result<T, RecvError>;

    #[inline(always)]
    fn attempt(&mut self, end: End<'_, T>, at: At) -> Option<Self::Output>
    where
        T: Message,
    {
        if self.ticket.is_none() {
            if let Some(message) = end.recv_quickly(false, at) {
                return Some(Ok(message));
            } else if end.is_blocked(Side::Recv) {
                return None;
            }
        }
        self.attempt_slowly(end, at)
    }

    fn enlist(
        &mut self,
        end: End<'_, T>,
        waiter: &Arc<Waiter>,
        is_task: bool,
        _: At,
    ) -> Option<Entry> {
        // A task may be dropped at any moment, so no sender may commit a message to it.
        let unmet = if is_task { Intent::Watch } else { Intent::Perform(0) };
        end.queue.enlist(Side::Recv, waiter, self.ticket.map_or(unmet, Intent::Await))
    }

    fn ticket(&mut self) -> &mut Option<Ticket> {
        &mut self.ticket
    }
}

pub(crate) fn close<T>(end: End<'_, T>, at: At) -> Result<(), SendError<()>> {
    let (link, edge, digest) = (end.link, &end.link.edge, Digest::default());
    loop {
        let action = edge.action(Kind::Close, link.channel, None::<&()>, at);
        let mut queue = end.queue.lock(Side::Send);
        if let Some(error) = end.halted(&queue.failure) {
            return Err(SendError::Stopped((), error));
        }
        let was_open = !link.is_closed();
        let attempt = Attempt { takes_effect: was_open, ..attempt(end, &digest) };
        let judged = edge.judge(action, None::<&()>, attempt);
        if was_open && judged.as_ref().is_ok_and(|violation| refusal(violation).is_none()) {
            link.closed.store(true, Ordering::Relaxed);
            queue.connected[Side::Send as usize] -= 1;
        }
        drop(queue);
        match judged.map(|violation| edge.session.settle(violation)) {
            Err(busy) => busy.wait(),
            Ok(Err(error)) => return Err(SendError::Stopped((), error)),
            Ok(Ok(())) => return if was_open { Ok(()) } else { Err(SendError::Disconnected(())) },
        }
    }
}
