//! A channel's messages, and the quick paths on which almost every action runs.
//!
//! A quick path takes the lock, lets the protocol step, moves the message and stores the new
//! length. If anything is unusual it changes nothing, and the call goes on in [`super::transfer`].

use super::Message;
use super::control::{Core, LENGTH, Locked};
use super::link::Link;
use crate::primitive::Guarded;
use crate::primitive::atomic::Ordering;
use crate::protocol::action::Kind;
use crate::protocol::compiled::OTHER_LABEL;
use crossbeam_utils::CachePadded;
use std::collections::VecDeque;

/// The channel's lock guards the messages. `oldest` is `None` only if there are none, so a channel
/// of capacity 1 passes a small message and its status in one cache line.
#[repr(C, align(128))]
pub(super) struct Channel<T> {
    oldest: Guarded<Option<T>>,
    pub core: Core,
    /// The quick paths run while the status is below these, so 0 turns them off.
    quick_room: usize,
    quick_length: usize,
    younger: CachePadded<Guarded<VecDeque<T>>>,
}

impl<T> Channel<T> {
    pub fn new(link: Link) -> Channel<T> {
        let quick = link.session.serial.is_none() && link.seats.is_none() && !link.is_rendezvous();
        let quick_room = if quick && !link.needs_value {
            link.capacity.unwrap_or(LENGTH).min(LENGTH)
        } else {
            0
        };
        Channel {
            oldest: Guarded::new(None),
            quick_room,
            quick_length: if quick { LENGTH } else { 0 },
            core: Core::new(link),
            younger: Guarded::new(VecDeque::new()).into(),
        }
    }

    /// # Safety
    /// The caller holds the channel's lock, and `len` is the number of messages.
    #[inline(always)]
    unsafe fn push_at(&self, len: usize, message: T) {
        // SAFETY: the lock is held. `oldest` is `None` when `len` is 0, so overwriting it leaks nothing.
        unsafe {
            if len == 0 {
                self.oldest.get().write(Some(message))
            } else {
                (*self.younger.get()).push_back(message)
            }
        }
    }

    /// # Safety
    /// As for `push_at`.
    #[inline(always)]
    unsafe fn pop_at(&self, len: usize) -> Option<T> {
        // SAFETY: the lock is held.
        unsafe {
            self.oldest.get().replace(if len > 1 {
                (*self.younger.get()).pop_front()
            } else {
                None
            })
        }
    }

    pub fn push(&self, locked: &mut Locked<'_>, message: T) {
        assert!(std::ptr::eq(locked.core, &self.core));
        // SAFETY: `locked` is this channel's lock.
        unsafe { self.push_at(locked.len, message) };
        locked.len += 1;
    }

    pub fn pop(&self, locked: &mut Locked<'_>) -> Option<T> {
        assert!(std::ptr::eq(locked.core, &self.core));
        // SAFETY: `locked` is this channel's lock.
        let message = unsafe { self.pop_at(locked.len) }?;
        locked.len -= 1;
        Some(message)
    }

    pub fn peek<'a>(&'a self, locked: &'a Locked<'_>) -> Option<&'a T> {
        assert!(std::ptr::eq(locked.core, &self.core));
        // SAFETY: `locked` is this channel's lock, and nothing can push or pop while it is borrowed.
        unsafe { (*self.oldest.get()).as_ref() }
    }
}

impl<T: Message> Channel<T> {
    /// Sends, or hands the message back with nothing changed.
    #[inline(always)]
    pub fn send_quickly(&self, message: T) -> Result<(), T> {
        let Core { status, link, .. } = &self.core;
        if status.load(Ordering::Relaxed) >= self.quick_room {
            return Err(message);
        }
        let label = link.label_number(|| message.label());
        let lock = &link.region.lock;
        lock.lock();
        let len = status.load(Ordering::Relaxed);
        if len >= self.quick_room || !link.take_quickly(Kind::Send, false, label) {
            lock.unlock();
            return Err(message);
        }
        // SAFETY: the lock is held, and a status below `quick_room` is a bare length.
        unsafe { self.push_at(len, message) };
        status.store(len + 1, Ordering::Release);
        lock.unlock();
        Ok(())
    }

    /// Receives, or changes nothing.
    #[inline(always)]
    pub fn recv_quickly(&self) -> Option<T> {
        let Core { status, link, .. } = &self.core;
        let has_message = |status: usize| status.wrapping_sub(1) < self.quick_length;
        if !has_message(status.load(Ordering::Relaxed)) {
            return None;
        }
        let lock = &link.region.lock;
        lock.lock();
        let len = status.load(Ordering::Relaxed);
        if !has_message(len) || !link.take_quickly(Kind::Recv, len > 1, OTHER_LABEL) {
            lock.unlock();
            return None;
        }
        // SAFETY: the lock is held, and such a status is a bare length.
        let message = unsafe { self.pop_at(len) };
        status.store(len - 1, Ordering::Release);
        lock.unlock();
        message
    }

    /// As `send_quickly`, where the checkers are divided and the sender's shares must step too.
    #[inline(always)]
    pub fn send_by_shares(&self, message: T) -> Result<(), T> {
        let Core { status, link, .. } = &self.core;
        let Some(seats) = link.seats.as_ref().filter(|_| !link.is_guarded()) else {
            return Err(message);
        };
        let (label, value) = (message.label(), seats.value(&message));
        let (number, room) = (link.label_number(|| label), link.capacity.unwrap_or(LENGTH));
        link.region.locked(|| {
            let len = status.load(Ordering::Relaxed);
            let protocol = || link.take_quickly(Kind::Send, false, number);
            if len >= room.min(LENGTH)
                || !seats.take(Kind::Send, Some(label), value.as_ref(), protocol)
            {
                return Err(message);
            }
            // SAFETY: the lock is held, and a status below `LENGTH` is a bare length.
            unsafe { self.push_at(len, message) };
            status.store(len + 1, Ordering::Release);
            Ok(())
        })
    }

    /// As `recv_quickly`, where the checkers are divided. The channel is buffered.
    #[inline(always)]
    pub fn recv_by_shares(&self) -> Option<T> {
        let Core { status, link, .. } = &self.core;
        let length =
            || Some(status.load(Ordering::Relaxed)).filter(|len| (1..=LENGTH).contains(len));
        let seats = link.seats.as_ref().filter(|_| length().is_some())?;
        link.region.locked(|| {
            let len = length()?;
            // SAFETY: the lock is held.
            let oldest = unsafe { (*self.oldest.get()).as_ref() }?;
            let protocol = || link.take_quickly(Kind::Recv, len > 1, OTHER_LABEL);
            if !seats.take(Kind::Recv, Some(oldest.label()), seats.value(oldest).as_ref(), protocol)
            {
                return None;
            }
            // SAFETY: the lock is held, and such a status is a bare length.
            let message = unsafe { self.pop_at(len) };
            status.store(len - 1, Ordering::Release);
            message
        })
    }
}
