//! All of a channel but its messages: who is connected, who waits, and what is promised to whom.
//!
//! Everything here changes under the channel's lock. Letting go of the lock publishes a summary in
//! the status word and wakes each waiter whose operation has become ready, so no wake-up is lost.

use super::Error;
use super::link::Link;
use super::wait::{Outcome, Waiter};
use crate::primitive::Guarded;
use crate::primitive::atomic::{AtomicUsize, Ordering};
use smallvec::SmallVec;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

/// The status word is the number of messages and these flags. The quick paths need all flags clear.
pub(super) const LENGTH: usize = usize::MAX >> 3;
/// Closed, disconnected or deadlocked.
const ENDED: usize = LENGTH + 1;
/// A select holds a promise.
const PROMISED: usize = ENDED << 1;
const WAITERS: usize = ENDED << 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Send,
    Recv,
    /// A receiver that has met a sender at a rendezvous, and waits for the message.
    Delivery,
}

/// A rendezvous. One side finds the other waiting and pairs with it; then the sender, with both
/// committed, has the action judged and leaves the message. So a refused message never leaves its sender.
#[derive(Default)]
pub(super) enum Meeting {
    #[default]
    None,
    Paired,
    Delivered,
    /// The sender has left without delivering, perhaps because it was refused.
    Cancelled(Option<Error>),
    /// The receiver has left before the delivery.
    Abandoned,
    /// The receiver has left after the delivery, so the message is for the next.
    Unclaimed,
}

/// A blocked call's operation on this channel.
pub(super) struct Entry {
    pub waiter: Arc<Waiter>,
    pub side: Side,
    /// The operation's index in its call, if the call means to perform it and not just to watch it.
    pub taker: Option<usize>,
}

#[derive(Default)]
pub(super) struct Control {
    pub closed: bool,
    pub senders: usize,
    pub receivers: usize,
    /// Room and messages that selects have been promised.
    promised_room: usize,
    promised_messages: usize,
    pub meeting: Meeting,
    pub deadlock: Option<Error>,
    pub entries: Vec<Entry>,
}

/// The status word comes first, to share a cache line with the oldest message, which lies just before it.
#[repr(C)]
pub(super) struct Core {
    pub status: AtomicUsize,
    control: Guarded<Control>,
    /// Keeps the link, which both ends read, off the lines that they write.
    gap: [u8; 32],
    pub link: Link,
}

impl Core {
    pub fn new(link: Link) -> Core {
        let control = Guarded::new(Control { senders: 1, receivers: 1, ..Control::default() });
        Core { status: AtomicUsize::new(0), control, gap: [0; 32], link }
    }

    pub fn lock(&self) -> Locked<'_> {
        self.link.region.lock.lock();
        Locked { core: self, len: self.len(), woken: SmallVec::new() }
    }

    pub fn len(&self) -> usize {
        self.status.load(Ordering::Acquire) & LENGTH
    }

    /// Whether a call that polls should now take the lock and look.
    #[inline]
    pub fn stirred(&self, side: Side) -> bool {
        let status = self.status.load(Ordering::Acquire);
        let moved = match side {
            Side::Send => status & !WAITERS < self.link.capacity.unwrap_or(LENGTH).min(LENGTH),
            Side::Recv => status & LENGTH > 0 && status & PROMISED == 0,
            Side::Delivery => return status & LENGTH > 0 || self.link.session.is_stopped(),
        };
        moved || (status & ENDED != 0 && status & PROMISED == 0) || self.link.session.is_stopped()
    }

    /// Whether `side` is plainly not ready, which needs no lock to tell.
    #[inline]
    pub fn blocked(&self, side: Side) -> bool {
        let idle = if side == Side::Send { self.link.capacity.unwrap_or(LENGTH) } else { 0 };
        let status = self.status.load(Ordering::Acquire);
        status == idle && status <= LENGTH && !self.link.session.is_stopped()
    }
}

/// The channel's lock, held.
pub(super) struct Locked<'a> {
    pub core: &'a Core,
    pub len: usize,
    woken: SmallVec<[Arc<Waiter>; 2]>,
}

impl<'a> Locked<'a> {
    /// The error that every call now returns, if there is one.
    pub fn halted(&self) -> Option<Error> {
        self.deadlock.clone().or_else(|| self.core.link.session.stopped())
    }

    /// Whether `side` can never again take effect.
    pub fn disconnected(&self, side: Side) -> bool {
        match side {
            Side::Send => self.closed || self.receivers == 0,
            Side::Recv | Side::Delivery => (self.closed || self.senders == 0) && self.len == 0,
        }
    }

    /// Whether a buffered channel has room, or a message, that is promised to nobody.
    pub fn available(&self, side: Side) -> bool {
        match side {
            Side::Send => self
                .core
                .link
                .capacity
                .is_none_or(|capacity| self.len + self.promised_room < capacity),
            Side::Recv | Side::Delivery => self.len > self.promised_messages,
        }
    }

    fn doomed(&self, side: Side) -> bool {
        self.deadlock.is_some() || self.core.link.session.is_stopped() || self.disconnected(side)
    }

    /// The calls other than `except` that wait to meet `side` at a rendezvous.
    fn partners(
        &self,
        side: Side,
        except: Option<&Arc<Waiter>>,
    ) -> impl Iterator<Item = (&Arc<Waiter>, usize)> {
        let entries = if matches!(self.meeting, Meeting::None) { &self.entries[..] } else { &[] };
        entries.iter().filter_map(move |entry| {
            let other =
                entry.side != side && except.is_none_or(|own| !Arc::ptr_eq(own, &entry.waiter));
            Some((&entry.waiter, entry.taker.filter(|_| other && entry.waiter.is_waiting())?))
        })
    }

    /// Whether `side` would return without waiting, for the call of `waiter`.
    pub fn ready(&self, side: Side, waiter: Option<&Arc<Waiter>>) -> bool {
        match (side, &self.meeting) {
            (Side::Delivery, meeting) => {
                !matches!(meeting, Meeting::Paired) || self.core.link.session.is_stopped()
            }
            (Side::Recv, Meeting::Unclaimed) => true,
            _ if self.core.link.is_rendezvous() => {
                self.doomed(side) || self.partners(side, waiter).next().is_some()
            }
            _ => self.doomed(side) || self.available(side),
        }
    }

    /// If `side` is ready, makes sure that it stays so.
    pub fn claim(&mut self, side: Side) -> Option<Claim<'a>> {
        let claim = |core, held| Some(Claim { core, side, held });
        if self.doomed(side) {
            return claim(self.core, false);
        }
        if !self.core.link.is_rendezvous() {
            if !self.available(side) {
                return None;
            }
            *self.promises(side) += 1;
        } else if side == Side::Recv && matches!(self.meeting, Meeting::Unclaimed) {
            self.meeting = Meeting::Delivered;
        } else {
            let (partner, _) = self
                .partners(side, None)
                .find(|(waiter, index)| waiter.resolve(Outcome::Paired(*index)))?;
            let partner = partner.clone();
            self.woken.push(partner);
            self.meeting = Meeting::Paired;
        }
        claim(self.core, true)
    }

    fn promises(&mut self, side: Side) -> &mut usize {
        if side == Side::Send { &mut self.promised_room } else { &mut self.promised_messages }
    }
}

impl Deref for Locked<'_> {
    type Target = Control;

    fn deref(&self) -> &Control {
        // SAFETY: `self` holds the channel's lock, and only a `Locked` reaches the control.
        unsafe { &*self.core.control.get() }
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Control {
        // SAFETY: as in `deref`, and `self` is borrowed mutably.
        unsafe { &mut *self.core.control.get() }
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let mut woken = std::mem::take(&mut self.woken);
        for Entry { waiter, side, .. } in &self.entries {
            if waiter.is_waiting()
                && self.ready(*side, Some(waiter))
                && waiter.resolve(Outcome::Retry)
            {
                woken.push(waiter.clone());
            }
        }
        let flag = |set: bool, flag| if set { flag } else { 0 };
        let ended =
            self.closed || self.senders == 0 || self.receivers == 0 || self.deadlock.is_some();
        let promised = self.promised_room + self.promised_messages > 0
            || !matches!(self.meeting, Meeting::None);
        let waiters = self.entries.iter().any(|entry| entry.waiter.is_waiting());
        let status =
            self.len | flag(ended, ENDED) | flag(promised, PROMISED) | flag(waiters, WAITERS);
        self.core.status.store(status, Ordering::Release);
        self.core.link.region.lock.unlock();
        // Waking is a system call, and the woken thread wants the lock at once.
        woken.iter().for_each(|waiter| waiter.wake());
    }
}

/// A select's right to one operation. Dropping it gives up whatever was promised.
pub(super) struct Claim<'a> {
    pub core: &'a Core,
    pub side: Side,
    /// False if the operation was ready only to fail, and once the claim is settled.
    pub held: bool,
}

impl Claim<'_> {
    /// Ends the claim, under the lock. At a rendezvous this is the sender's or receiver's leaving,
    /// unless it has first moved the meeting on.
    pub fn settle(&mut self, locked: &mut Locked<'_>, refusal: Option<&Error>) {
        if !std::mem::take(&mut self.held) {
            return;
        }
        if !self.core.link.is_rendezvous() {
            *locked.promises(self.side) -= 1;
            return;
        }
        let delivered = locked.len > 0;
        locked.meeting = match (self.side, &locked.meeting) {
            (Side::Send, Meeting::Paired) if delivered => Meeting::Delivered,
            (Side::Send, Meeting::Paired) => Meeting::Cancelled(refusal.cloned()),
            (_, Meeting::Paired) => Meeting::Abandoned,
            (_, Meeting::Delivered) if delivered => Meeting::Unclaimed,
            _ => Meeting::None,
        };
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if self.held {
            self.settle(&mut self.core.lock(), None);
        }
    }
}
