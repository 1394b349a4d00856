//! The queue that nobody sends to, and in which a message appears when its time comes.

use super::flavor::{Flavor, Parcel, Side, Slot};
use super::waiter::Ticket;
use crate::Error;
use std::time::{Duration, Instant};

pub(crate) struct Timer<T> {
    /// `None` once no more is to come.
    pub due: Option<Instant>,
    period: Option<Duration>,
    message: fn(Instant) -> T,
    reserved: Vec<Instant>,
}

impl Timer<Instant> {
    pub fn new(due: Option<Instant>, period: Option<Duration>) -> Self {
        Timer { due, period, message: std::convert::identity, reserved: Vec::new() }
    }
}

impl<T, G> Flavor<T, G> for Timer<T> {
    fn len(&self) -> usize {
        usize::from(self.due.is_some_and(|due| due <= Instant::now()))
    }

    fn available(&self, side: Side) -> usize {
        if side == Side::Recv { Flavor::<T, G>::len(self) } else { 0 }
    }

    fn reserve(&mut self, _: Side) -> Option<Ticket> {
        let now = Instant::now();
        self.reserved.push(self.due.filter(|&due| due <= now)?);
        // Ticks that nobody took are not made up for.
        self.due = self.period.and_then(|period| now.checked_add(period));
        Some(0)
    }

    fn release(&mut self, _: Side, _: Ticket, _: Option<&Error>) -> Option<Parcel<T, G>> {
        self.reserved.remove(0);
        None
    }

    fn put(&mut self, _: Ticket, _: Parcel<T, G>) {
        unreachable!("a timer has no sender");
    }

    fn peek(&self, _: Ticket) -> Slot<'_, T, G> {
        Slot::Delivered
    }

    fn take(&mut self, _: Ticket) -> Parcel<T, G> {
        ((self.message)(self.reserved[0]), None)
    }
}
