//! The queue of capacity 0, where a sender and a receiver meet.
//!
//! Whoever comes first waits as a party. Whoever comes second opens a meeting with it and commits
//! the message, so a refused message is never seen by a receiver. A send that waits leaves its
//! message as an offer, for the receiver to commit. A select has no message until its arm is chosen,
//! so it is paired first and delivers later. Any number of meetings may be open at once.
//!
//! Each side leaves a meeting once, and that is what the other side waits for.

use super::flavor::{Flavor, Parcel, Side, Slot};
use super::waiter::{Ticket, Waiter, Watcher, Woken};
use crate::{Error, thread_name};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::sync::Arc;

struct Party<T, G> {
    /// It becomes the meeting's.
    ticket: Ticket,
    waiter: Arc<Waiter>,
    /// The operation's position in its call.
    position: usize,
    offer: Option<Parcel<T, G>>,
    thread: Option<Arc<str>>,
}

impl<T, G> Party<T, G> {
    /// An offer stands until it is withdrawn, whatever became of its waiter.
    fn is_live(&self) -> bool {
        self.offer.is_some() || self.waiter.is_waiting()
    }
}

struct Meeting<T, G> {
    parcel: Option<Parcel<T, G>>,
    delivered: bool,
    refusal: Option<Error>,
    present: [bool; 2],
    /// The side that waits for the other to leave.
    waiter: Option<Arc<Waiter>>,
    threads: [Option<Arc<str>>; 2],
}

pub(crate) struct Rendezvous<T, G> {
    parties: [VecDeque<Party<T, G>>; 2],
    meetings: FxHashMap<Ticket, Meeting<T, G>>,
    /// Messages whose receiver left after the delivery. They are for the next.
    unclaimed: VecDeque<Parcel<T, G>>,
    tickets: Ticket,
    names_threads: bool,
    pub(super) woken: Woken,
}

impl<T, G> Rendezvous<T, G> {
    pub fn new(names_threads: bool) -> Self {
        let (parties, meetings, unclaimed, tickets, woken) = Default::default();
        Rendezvous { parties, meetings, unclaimed, tickets, names_threads, woken }
    }

    /// Whether a call of `side`, whose own waiter is `waiter`, should meet someone instead of waiting.
    pub(super) fn can_meet(&self, side: Side, waiter: &Arc<Waiter>) -> bool {
        let mut others = self.parties[side.other() as usize].iter();
        (side == Side::Recv && !self.unclaimed.is_empty())
            || others.any(|party| party.is_live() && !Arc::ptr_eq(&party.waiter, waiter))
    }

    pub(super) fn join(
        &mut self,
        side: Side,
        waiter: &Arc<Waiter>,
        position: usize,
        offer: Option<Parcel<T, G>>,
    ) -> Ticket {
        self.tickets += 1;
        let (ticket, waiter) = (self.tickets, waiter.clone());
        let thread = self.names_threads.then(thread_name::current);
        self.parties[side as usize].push_back(Party { ticket, waiter, position, offer, thread });
        ticket
    }

    /// Stops waiting, if nobody has come, and gives the offer back.
    pub(super) fn leave(&mut self, side: Side, ticket: Ticket) -> Option<Parcel<T, G>> {
        let parties = &mut self.parties[side as usize];
        let position = parties.binary_search_by_key(&ticket, |party| party.ticket).ok()?;
        parties.remove(position)?.offer
    }

    /// Has `waiter` notified when the other side leaves a meeting. False if it has left.
    pub(super) fn await_other(&mut self, side: Side, ticket: Ticket, waiter: &Arc<Waiter>) -> bool {
        let meeting = self.meeting(ticket);
        meeting.waiter = Some(waiter.clone());
        meeting.present[side.other() as usize]
    }

    /// Whether the other side is at this meeting. False for an offer that nobody has met.
    pub fn has_other(&self, side: Side, ticket: Ticket) -> bool {
        self.meetings.get(&ticket).is_some_and(|meeting| meeting.present[side.other() as usize])
    }

    /// Ends an offer. Gives the message unless it was taken, with the error if it was refused.
    pub fn withdraw(&mut self, ticket: Ticket) -> Option<(T, Option<Error>)> {
        let Some(meeting) = self.meetings.get_mut(&ticket) else {
            return self.leave(Side::Send, ticket).map(|(message, _)| (message, None));
        };
        let back = meeting.parcel.take().map(|(message, _)| (message, meeting.refusal.take()));
        self.release(Side::Send, ticket, None);
        back
    }

    /// The names of the sending and the receiving thread, if this queue keeps them.
    pub fn threads(&self, ticket: Ticket) -> [Option<Arc<str>>; 2] {
        self.meetings[&ticket].threads.clone()
    }

    /// Notifies every party of `side`, which will never be met.
    pub(super) fn notify_all(&mut self, side: Side) {
        let waiters = self.parties[side as usize].iter().map(|party| &party.waiter);
        self.woken.extend(waiters.filter(|waiter| waiter.notify()).cloned().map(Watcher::Shared));
    }

    /// Notifies all who wait at a meeting, because the queue has failed.
    pub(super) fn adjourn(&mut self) {
        let waiters = self.meetings.values_mut().filter_map(|meeting| meeting.waiter.take());
        self.woken.extend(waiters.map(Watcher::Shared).filter_map(Watcher::notify));
    }

    fn meeting(&mut self, ticket: Ticket) -> &mut Meeting<T, G> {
        self.meetings.get_mut(&ticket).expect("a meeting lasts until both sides have left")
    }
}

impl<T, G> Flavor<T, G> for Rendezvous<T, G> {
    fn len(&self) -> usize {
        self.unclaimed.len()
    }

    fn available(&self, side: Side) -> usize {
        let others = &self.parties[side.other() as usize];
        let stale = others.iter().take_while(|party| !party.is_live()).count();
        others.len() - stale + if side == Side::Recv { self.unclaimed.len() } else { 0 }
    }

    fn reserve(&mut self, side: Side) -> Option<Ticket> {
        let (parcel, refusal, waiter, threads) = Default::default();
        let mut meeting =
            Meeting { parcel, delivered: false, refusal, present: [true; 2], waiter, threads };
        let ticket = if side == Side::Recv && !self.unclaimed.is_empty() {
            meeting.parcel = self.unclaimed.pop_front();
            (meeting.delivered, meeting.present) = (true, [false, true]);
            self.tickets += 1;
            self.tickets
        } else {
            let others = &mut self.parties[side.other() as usize];
            let party = std::iter::from_fn(|| others.pop_front())
                .find(|party| party.offer.is_some() || party.waiter.pair(party.position))?;
            match party.offer {
                // Its sender has nothing to do until the receiver leaves.
                Some(offer) => (meeting.parcel, meeting.waiter) = (Some(offer), Some(party.waiter)),
                None => self.woken.push(Watcher::Shared(party.waiter)),
            }
            meeting.threads[side.other() as usize] = party.thread;
            meeting.threads[side as usize] = self.names_threads.then(thread_name::current);
            party.ticket
        };
        self.meetings.insert(ticket, meeting);
        Some(ticket)
    }

    fn release(
        &mut self,
        side: Side,
        ticket: Ticket,
        refusal: Option<&Error>,
    ) -> Option<Parcel<T, G>> {
        // An offer that nobody has met is not yet a meeting.
        let Some(meeting) = self.meetings.get_mut(&ticket) else { return self.leave(side, ticket) };
        meeting.present[side as usize] = false;
        meeting.refusal = refusal.cloned();
        self.woken.extend(meeting.waiter.take().map(Watcher::Shared).and_then(Watcher::notify));
        if side == Side::Recv && meeting.delivered {
            self.unclaimed.extend(meeting.parcel.take());
        }
        if meeting.present[side.other() as usize] {
            return None;
        }
        self.meetings.remove(&ticket)?.parcel
    }

    fn put(&mut self, ticket: Ticket, parcel: Parcel<T, G>) {
        let meeting = self.meeting(ticket);
        (meeting.parcel, meeting.delivered) = (Some(parcel), true);
    }

    fn peek(&self, ticket: Ticket) -> Slot<'_, T, G> {
        let meeting = &self.meetings[&ticket];
        match &meeting.parcel {
            Some(_) if meeting.delivered => Slot::Delivered,
            Some((message, tag)) => Slot::Message(message, tag.as_ref()),
            None if meeting.present[Side::Send as usize] => Slot::Awaited,
            None => Slot::Cancelled(meeting.refusal.as_ref()),
        }
    }

    fn take(&mut self, ticket: Ticket) -> Parcel<T, G> {
        self.meeting(ticket).parcel.take().expect("it was peeked at")
    }
}
