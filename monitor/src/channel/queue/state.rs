//! All that a queue's lock guards: its messages, who is connected, and who waits.

use super::buffered::Buffered;
use super::flavor::{Flavor, Parcel, Side, Slot};
use super::rendezvous::Rendezvous;
use super::timer::Timer;
use super::waiter::{Ticket, Waiter, Waiters, Watcher, Woken};
use crate::Error;
use std::sync::Arc;

/// The flavours that need no buffer.
pub(crate) enum Unbuffered<T, G> {
    Rendezvous(Rendezvous<T, G>),
    Timer(Timer<T>),
}

/// What a call waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Intent {
    /// To know when to look again.
    Watch,
    /// To perform its operation at this position, so the other side of a rendezvous may pair with it.
    Perform(usize),
    /// For the other side to leave this meeting.
    Await(Ticket),
}

/// Where a waiter has been left.
#[derive(Clone, Copy)]
pub(crate) enum Entry {
    Watcher(Ticket),
    Party(Ticket),
    /// With an offer or a meeting, which its call ends by other means.
    Meeting,
}

/// The layout is fixed so that a buffer's oldest message shares a cache line with the queue's status.
#[repr(C)]
pub(crate) struct State<T, G> {
    /// It has no room if the queue is `unbuffered`, so a plain operation need not ask.
    pub(super) buffer: Buffered<T, G>,
    pub(super) waiters: [Waiters; 2],
    pub(super) unbuffered: Option<Box<Unbuffered<T, G>>>,
    /// How many groups of senders and of receivers are connected.
    pub connected: [usize; 2],
    /// The error that every call now returns.
    pub failure: Option<Error>,
    /// Whether every message has a tag. If not, no operation is plain while one has.
    pub(super) is_tagged: bool,
}

/// Hands each method of [`Flavor`] to the queue's own.
macro_rules! dispatch {
    (@inner $boxed:ident) => { &mut **$boxed };
    (@inner $boxed:ident $shared:ident) => { &**$boxed };
    ($(fn $name:ident($(&$this:ident)? $(mut $own:ident)? $(, $arg:ident: $type:ty)*) -> $out:ty;)*) => {$(
        #[inline(always)]
        fn $name($(&$this)? $(&mut $own)? $(, $arg: $type)*) -> $out {
            let State { buffer, unbuffered, .. } = $($this)? $($own)?;
            match unbuffered {
                None => buffer.$name($($arg),*),
                Some(flavor) => match dispatch!(@inner flavor $($this)?) {
                    Unbuffered::Rendezvous(flavor) => flavor.$name($($arg),*),
                    Unbuffered::Timer(flavor) => Flavor::<T, G>::$name(flavor $(, $arg)*),
                },
            }
        }
    )*};
}

impl<T, G> Flavor<T, G> for State<T, G> {
    dispatch! {
        fn len(&self) -> usize;
        fn available(&self, side: Side) -> usize;
        fn reserve(mut self, side: Side) -> Option<Ticket>;
        fn release(mut self, side: Side, ticket: Ticket, refusal: Option<&Error>) -> Option<Parcel<T, G>>;
        fn put(mut self, ticket: Ticket, parcel: Parcel<T, G>) -> ();
        fn peek(&self, ticket: Ticket) -> Slot<'_, T, G>;
        fn take(mut self, ticket: Ticket) -> Parcel<T, G>;
    }
}

impl<T, G> State<T, G> {
    #[inline(always)]
    pub(super) fn new(room: usize, unbuffered: Option<Unbuffered<T, G>>) -> Self {
        State {
            buffer: Buffered::new(room),
            unbuffered: unbuffered.map(Box::new),
            connected: [1, 1],
            failure: None,
            is_tagged: false,
            waiters: [Waiters::new(), Waiters::new()],
        }
    }

    #[inline]
    pub fn rendezvous(&mut self) -> Option<&mut Rendezvous<T, G>> {
        let Unbuffered::Rendezvous(flavor) = self.unbuffered.as_deref_mut()? else { return None };
        Some(flavor)
    }

    /// Whether `side` can never again take effect.
    #[inline(always)]
    pub fn is_ended(&self, side: Side) -> bool {
        let [senders, receivers] = self.connected;
        self.failure.is_some()
            || match side {
                Side::Send => senders == 0 || receivers == 0,
                Side::Recv => senders == 0 && self.len() == 0,
            }
    }

    #[inline(always)]
    fn has_stray_tags(&self) -> bool {
        self.buffer.has_tags() && !self.is_tagged
    }

    /// Whether `side` would return without waiting, if only to fail.
    #[inline(always)]
    pub(super) fn is_ready(&self, side: Side) -> bool {
        self.available(side) > 0 || self.is_ended(side)
    }

    /// Leaves `waiter` to be notified, unless there is no need to wait.
    pub fn enlist(&mut self, side: Side, waiter: &Arc<Waiter>, intent: Intent) -> Option<Entry> {
        let (ended, failed) = (self.is_ended(side), self.failure.is_some());
        match (self.rendezvous(), intent) {
            (Some(flavor), Intent::Await(ticket)) => {
                (!failed && flavor.await_other(side, ticket, waiter)).then_some(Entry::Meeting)
            }
            (Some(flavor), Intent::Perform(position)) => (!ended && !flavor.can_meet(side, waiter))
                .then(|| Entry::Party(flavor.join(side, waiter, position, None))),
            _ => (!self.is_ready(side)).then(|| {
                Entry::Watcher(self.waiters[side as usize].join(Watcher::Shared(waiter.clone())))
            }),
        }
    }

    /// Leaves a message at a rendezvous for a receiver to commit, unless there is no need to wait.
    pub fn offer(
        &mut self,
        waiter: &Arc<Waiter>,
        parcel: impl FnOnce() -> Parcel<T, G>,
    ) -> Option<Ticket> {
        let ended = self.is_ended(Side::Send);
        let flavor = self.rendezvous().filter(|f| !ended && !f.can_meet(Side::Send, waiter))?;
        Some(flavor.join(Side::Send, waiter, 0, Some(parcel())))
    }

    /// What [`State::settle`] would give, if it has nothing to do: a buffer is open, and nobody waits.
    #[inline(always)]
    pub(super) fn calm_sides(&self) -> Option<u32> {
        let is_open = self.failure.is_none() && !self.connected.contains(&0);
        let is_awaited = self.waiters.iter().any(|waiters| waiters.waiting.len() > 0);
        let bit = |side| u32::from(self.buffer.available(side) > 0) << side as u32;
        let is_plain = self.buffer.floors == [0; 2] && !self.has_stray_tags();
        (is_open && is_plain && self.unbuffered.is_none() && !is_awaited)
            .then(|| bit(Side::Send) | bit(Side::Recv))
    }

    /// Notifies the waiters that could now go ahead, and gives a bit for each side that is ready.
    #[inline]
    pub(super) fn settle(&mut self, woken: &mut Woken) -> u32 {
        let ended = [self.is_ended(Side::Send), self.is_ended(Side::Recv)];
        let mut ready = 0;
        for side in [Side::Send, Side::Recv] {
            let available = if ended[side as usize] { usize::MAX } else { self.available(side) };
            ready |= u32::from(available > 0) << side as u32;
            while let Some(watcher) = self.waiters[side as usize].next(available) {
                woken.extend(watcher.notify());
            }
            if let Some(flavor) = self.rendezvous() {
                if ended[side as usize] {
                    flavor.notify_all(side);
                }
                woken.append(&mut flavor.woken);
            }
        }
        let floor = |side: Side| match side {
            _ if ended[side as usize] || self.has_stray_tags() => usize::MAX,
            // Taking the last message from senders that are gone ends the queue.
            Side::Recv => usize::from(self.connected[Side::Send as usize] == 0),
            Side::Send => 0,
        };
        let floors = [floor(Side::Send), floor(Side::Recv)];
        // A store would take the line from a core that only reads it.
        if floors != self.buffer.floors {
            self.buffer.floors = floors;
        }
        ready
    }
}
