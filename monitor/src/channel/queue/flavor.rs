//! What every kind of queue can do. An operation reserves, then puts or takes, and then releases.

use super::waiter::Ticket;
use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Side {
    Send,
    Recv,
}

impl Side {
    #[inline(always)]
    pub fn other(self) -> Side {
        if self == Side::Send { Side::Recv } else { Side::Send }
    }
}

/// A message, and perhaps a tag that the queue keeps beside it and never reads.
pub(crate) type Parcel<T, G> = (T, Option<G>);

/// What a receiver's reservation holds.
pub(crate) enum Slot<'a, T, G> {
    /// A message that is the receiver's to take or to leave.
    Message(&'a T, Option<&'a G>),
    /// A message that its sender has already handed over at a rendezvous.
    Delivered,
    /// Nothing yet: the sender at a rendezvous is still to deliver.
    Awaited,
    /// That sender has left, with this error if it was refused.
    Cancelled(Option<&'a Error>),
}

pub(crate) trait Flavor<T, G> {
    /// The messages that it holds.
    fn len(&self) -> usize;

    /// How many operations of `side` could go ahead now.
    fn available(&self, side: Side) -> usize;

    /// Makes sure that one operation of `side` stays able to go ahead, if one can.
    fn reserve(&mut self, side: Side) -> Option<Ticket>;

    /// Ends a reservation, used or not. Gives any message that is now nobody's, to drop with no lock held.
    fn release(
        &mut self,
        side: Side,
        ticket: Ticket,
        refusal: Option<&Error>,
    ) -> Option<Parcel<T, G>>;

    fn put(&mut self, ticket: Ticket, parcel: Parcel<T, G>);

    fn peek(&self, ticket: Ticket) -> Slot<'_, T, G>;

    /// Takes the message that [`Flavor::peek`] shows.
    fn take(&mut self, ticket: Ticket) -> Parcel<T, G>;
}
