//! What a call has at a queue between two attempts, and how it gets and gives up that.

use super::{Intent, Key, Locked, Parcel, Side, Stage, Status};
use crate::wake::Wake;
use std::task::Waker;

/// A call must [redeem](Locked::redeem) it or [leave](Locked::leave).
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Hold {
    #[default]
    Nothing,
    /// One unit: a permit to send, or a message that a select has chosen.
    Reserved,
    /// A node among the waiters.
    Listed(Key),
    /// A node that has been paired at a rendezvous. The call may no longer time out.
    Met(Key),
    /// The ticket of a task that is, or was, [parked](super::Waiters::parked). It is only left, never redeemed.
    Parked(u32),
}

impl Hold {
    #[inline(always)]
    pub fn is_nothing(&self) -> bool {
        matches!(self, Hold::Nothing)
    }

    /// How many units it is, if the fast path can take it up.
    #[inline(always)]
    pub fn units(&self) -> Option<usize> {
        match self {
            Hold::Nothing => Some(0),
            Hold::Reserved => Some(1),
            _ => None,
        }
    }
}

impl<T> Locked<'_, T> {
    /// Keeps a unit, of which there is one, for a later attempt, and unlocks.
    #[inline]
    pub fn reserve(self, side: Side) -> Hold {
        self.status(side).take(1);
        self.unlock_unchanged();
        Hold::Reserved
    }

    /// Gives back what a call holds, for it to take at once under the same lock. What it keeps is
    /// a meeting, or a task's place in the line if the task was polled for another reason.
    #[inline(always)]
    pub fn redeem(&mut self, side: Side, hold: Hold) -> Hold {
        match hold {
            Hold::Nothing | Hold::Parked(_) => {}
            Hold::Reserved => _ = self.status(side).give(1),
            Hold::Listed(key) | Hold::Met(key) => {
                return self.redeem_node(side, key);
            }
        }
        Hold::Nothing
    }

    #[inline]
    fn redeem_node(&mut self, side: Side, key: Key) -> Hold {
        let (own, other, node) =
            (self.status(side), self.status(side.other()), self.waiters.node(key));
        match node.stage {
            Stage::Met | Stage::Done => return Hold::Met(key),
            Stage::Waiting if node.is_task && !own.may_be_ready() => return Hold::Listed(key),
            // Its unused waker is dropped as waiters are woken, which a fast path may skip.
            Stage::Waiting => other.add_flags(Status::AWAITED),
            Stage::Notified | Stage::Woken => {}
        }
        if let room @ 1.. = self.waiters.remove(key) {
            own.give(room);
        }
        Hold::Nothing
    }

    /// Gives back what a call holds, for others. It returns an offer, to drop once the lock is free.
    pub fn leave(&mut self, side: Side, hold: Hold) -> Option<Parcel<T>> {
        let (Hold::Listed(key) | Hold::Met(key)) = hold else {
            let waiters = &mut self.waiters;
            if let Some(own) = waiters.parked.take_if(|_| hold == Hold::Parked(waiters.ticket)) {
                waiters.woken.push(Wake::Task(own), false);
            }
            self.redeem(side, hold);
            return None;
        };
        let room = self.waiters.remove(key);
        self.status(side).give(room);
        let parcel = self.parcels.remove(&key)?;
        if side == Side::Send {
            return Some(parcel);
        }
        self.push_front(parcel.message);
        None
    }

    /// Leaves `wake` to be woken when it is worth trying again. False if it is already.
    pub fn enlist(&mut self, side: Side, intent: Intent, wake: Wake, hold: &mut Hold) -> bool {
        if let Hold::Listed(key) | Hold::Met(key) = *hold {
            let waits = matches!(self.waiters.node(key).stage, Stage::Waiting | Stage::Met);
            if waits && self.failure.is_none() {
                self.waiters.renew(key, wake);
                return true;
            }
        } else if !self.is_ready(side, intent, Some(&wake)) {
            *hold = Hold::Listed(self.waiters.join(side, intent, wake));
            return true;
        }
        self.waiters.woken.push(wake, false);
        false
    }

    /// Parks a task that receives at a queue with a buffer, and unlocks. False if it need not wait,
    /// or others do.
    #[inline(always)]
    pub fn park(mut self, waker: &Waker, hold: &mut Hold) -> bool {
        let (status, waiters) = (self.status(Side::Recv), &mut self.waiters);
        let has_place = match waiters.parked {
            Some(_) => *hold == Hold::Parked(waiters.ticket),
            None => !waiters.has_line(Side::Recv),
        };
        if !has_place || status.may_be_ready() {
            self.unlock_unchanged();
            return false;
        }
        let _old = waiters.parked.replace(waker.clone());
        waiters.ticket = waiters.ticket.wrapping_add(1);
        *hold = Hold::Parked(waiters.ticket);
        status.take_awaited(0, true);
        self.unlock_unchanged();
        true
    }

    /// As [`Locked::enlist`] at a queue with a buffer, and unlocks.
    #[inline(always)]
    pub fn await_unit(mut self, side: Side, intent: Intent, wake: Wake, hold: &mut Hold) -> bool {
        if *hold != Hold::Nothing || self.status(side).may_be_ready() {
            return self.enlist(side, intent, wake, hold);
        }
        *hold = Hold::Listed(self.waiters.join(side, intent, wake));
        self.status(side).add_flags(Status::AWAITED);
        self.unlock_unchanged();
        true
    }

    /// Whether a call of `side` would return without waiting, if only to fail.
    pub fn is_ready(&self, side: Side, intent: Intent, own: Option<&Wake>) -> bool {
        let meets =
            || (side == Side::Recv && self.len() > 0) || self.waiters.has_party(side.other(), own);
        let has_ended = self.is_disconnected(side) || self.failure.is_some();
        has_ended
            || match intent {
                Intent::End => false,
                Intent::Room(wanted) => self.status(side).units() >= wanted,
                _ => self.status(side).units() > 0 || (self.capacity == Some(0) && meets()),
            }
    }
}
