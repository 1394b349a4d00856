//! The channel of capacity 0, where a sender and a receiver meet.
//!
//! | Who waits | How | Who comes second |
//! |---|---|---|
//! | A send | It leaves its message as an offer | has the offer judged, and takes it |
//! | A thread that receives, or a select | It can be paired | pairs it; the sender then delivers |
//! | A task that receives | It is only woken | waits too, and the task then comes second |
//!
//! So no message is committed to a task that may be dropped, with one exception: a select that a
//! task has paired cannot take its send back. That message stays in the queue, *unclaimed*, for the
//! task or any other receiver, and no later message passes until it is taken.

use super::end::End;
use super::end::NotReceived;
use super::judge::{Busy, Terms};
use super::queue::{Hold, Intent, Key, Locked, Offer, Parcel, Side, Stage};
use super::request::Outgoing;
use super::{RecvError, SendError};
use crate::error::At;
use crate::error::log::Violation;
use crate::protocol::Kind;
use crate::wake::Wake;
use std::sync::Arc;

impl<T> End<T> {
    /// Leaves a `blocked` send for a receiver to take, unless there is no need to wait.
    pub fn offer(
        &self,
        blocked: &mut Option<(T, Outgoing)>,
        wake: Wake,
        hold: &mut Hold,
        at: At,
    ) -> bool {
        let mut queue = self.queue.lock(Side::Send);
        let waits = self.enlist(&mut queue, (Side::Send, Intent::Offer), wake, hold);
        if let (true, Hold::Listed(key)) = (waits, *hold)
            && let Some((message, note)) = blocked.take()
        {
            let (edge, channel) = (self.link.edge.clone(), self.link.channel);
            let offer = Some(Offer { note, edge, channel, at, refusal: None });
            queue.parcels.insert(key, Parcel { message, offer });
        }
        waits
    }

    /// The result of an offer that has been taken or refused. Any other is `blocked` again, unless
    /// it is a task's and can keep its place.
    pub fn withdraw(
        &self,
        blocked: &mut Option<(T, Outgoing)>,
        hold: &mut Hold,
    ) -> Option<Result<(), SendError<T>>> {
        let Hold::Listed(key) = *hold else { panic!("a send was polled after it was done") };
        let mut queue = self.queue.lock(Side::Send);
        let node = queue.waiters.node(key);
        if node.stage == Stage::Waiting && node.is_task {
            return None;
        }
        let Some(Parcel { message, offer }) = queue.leave(Side::Send, std::mem::take(hold)) else {
            return Some(Ok(()));
        };
        drop(queue);
        let Offer { note, refusal, .. } = offer.expect("a sender's parcel is an offer");
        match refusal {
            Some(error) => return Some(Err(SendError::Stopped(message, error))),
            None => *blocked = Some((message, note)),
        }
        None
    }

    /// The sending and the receiving thread of the meeting that a sender holds.
    pub fn meeting_threads(
        &self,
        queue: &mut Locked<'_, T>,
        hold: Hold,
    ) -> Option<[Option<Arc<str>>; 2]> {
        let Hold::Met(key) = hold else { return None };
        let receiver = queue.waiters.node(key).partner;
        Some([self.thread_name(), receiver.and_then(|key| queue.waiters.node(key).thread.clone())])
    }

    /// Hands a message that has been judged to the partner of the sender's node, and unlocks.
    pub fn deliver(&self, mut queue: Locked<'_, T>, sender: Key, message: T) {
        let partner = queue.waiters.node(sender).partner;
        match partner {
            Some(receiver) if !queue.waiters.node(receiver).is_task => {
                queue.parcels.insert(receiver, Parcel { message, offer: None });
                queue.waiters.wake(receiver, Stage::Done);
            }
            _ => queue.push_back(&mut Some(message)),
        }
        queue.leave(Side::Send, Hold::Met(sender));
    }

    /// One attempt to receive. `keep` gets the message while the queue is still locked.
    pub fn meet_sender<'a, R>(
        &'a self,
        mut queue: Locked<'a, T>,
        mut hold: Hold,
        keep: impl FnOnce(&mut Locked<'a, T>, T) -> R,
    ) -> Result<R, NotReceived> {
        loop {
            // A message that has been delivered is received even if the session has stopped since.
            if let Hold::Met(key) = hold
                && let Some(Parcel { message, .. }) = queue.parcels.remove(&key)
            {
                queue.leave(Side::Recv, hold);
                return Ok(keep(&mut queue, message));
            } else if let Some(error) = self.halted(&queue) {
                queue.leave(Side::Recv, hold);
                return Err(NotReceived::Failed(RecvError::Stopped(error)));
            } else if hold != Hold::Nothing {
                return Err(NotReceived::Blocked(hold));
            } else if let Some(message) = queue.pop_front() {
                return Ok(keep(&mut queue, message));
            } else if queue.is_disconnected(Side::Recv) {
                return Err(NotReceived::Failed(RecvError::Disconnected));
            }
            let sender = queue.waiters.pair(Side::Send).ok_or(NotReceived::Blocked(hold))?;
            if queue.waiters.node(sender).intent == Intent::Meet {
                let own = queue.waiters.meet(Side::Recv, sender);
                queue.waiters.node(own).thread = self.thread_name();
                hold = Hold::Met(own);
                continue;
            }
            let threads = Some([queue.waiters.node(sender).thread.clone(), self.thread_name()]);
            let offer = queue.parcels.get_mut(&sender).and_then(|parcel| parcel.offer.as_mut());
            let Offer { note, edge, channel, at, refusal } = offer.expect("it has left an offer");
            let step = note.note.step(Kind::Sync, *channel, at);
            let Ok(violation) = edge.judge(step, Terms { threads, ..self.terms() }) else {
                drop(queue);
                Busy::ELSEWHERE.wait();
                queue = self.queue.lock(Side::Recv);
                continue;
            };
            let is_refused = Violation::refuses(&violation);
            *refusal = violation.as_ref().filter(|_| is_refused).map(|it| it.error.clone());
            if !is_refused {
                note.depart(edge, violation.as_ref().is_some_and(|it| it.is_skipped));
            }
            queue.waiters.wake(sender, Stage::Done);
            if !is_refused {
                let parcel = queue.parcels.remove(&sender).expect("it was just judged");
                let kept = keep(&mut queue, parcel.message);
                drop(queue);
                let _ = self.link.edge.session.settle(violation);
                return Ok(kept);
            }
            // The error is the sender's. This call goes on to the next.
            drop(queue);
            let _ = self.link.edge.session.settle(violation);
            queue = self.queue.lock(Side::Recv);
        }
    }
}
