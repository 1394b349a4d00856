//! The fast path: a send or a receive that need not wait, and that the protocol plainly allows.
//!
//! It never gives a verdict. It takes the action, or changes nothing and leaves it to the slow path.
//! A strict or unchecked channel is *at home*: its queue's lock is the only one that it needs. For
//! views, conversations, mailboxes and calls, the protocol takes a lock of its own.
//!
//! Ten instructions are a tenth of an action's time. So the `_first` functions save no registers:
//! whatever they call is their last step. Run `scripts/gate` on every change.

use super::link::Link;
use super::queue::{Locked, QueueRef, Side};
use crate::Message;
use crate::protocol::Kind;
use protoll_core::Carried;
use std::hint::cold_path;

/// Moves a message between a place and the queue, or leaves both as they are. The last argument is
/// the number of units, 0 or 1, that the call has reserved.
type Move<T> = fn(&Link, &QueueRef<T>, &mut Option<T>, usize);

/// Chosen when a channel is made, and compiled for its type of message.
pub(crate) struct FastPath<T> {
    pub send: Move<T>,
    pub recv: Move<T>,
}

impl<T> FastPath<T> {
    pub const NONE: Self = FastPath { send: |_, _, _, _| {}, recv: |_, _, _, _| {} };

    pub fn of_message(link: &Link) -> Self
    where
        T: Message,
    {
        match &link.shortcut {
            _ if !link.is_at_home => FastPath { send: send_locking, recv: recv_locking },
            Some(it) if it.streams() => FastPath { send: send_at_home, recv: recv_at_home },
            Some(_) => FastPath { send: send_first::<T, true>, recv: recv_first::<T, true> },
            None => FastPath { send: send_first::<T, false>, recv: recv_first::<T, false> },
        }
    }
}

impl<T> Clone for FastPath<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for FastPath<T> {}

/// The usual send at home finds the queue empty, and takes the first edge of the protocol's state.
fn send_first<T: Message, const IS_CHECKED: bool>(
    link: &Link,
    queue: &QueueRef<T>,
    place: &mut Option<T>,
    held: usize,
) {
    // The message's own code runs before any lock is taken.
    let Some(message) = place.as_ref() else { return };
    let (home, label) = (queue.home(), message.label());
    let is_usual = held == 0 && matches!(message.carried(), Carried::Nothing);
    let Some(locked) = (if is_usual { queue.try_lock() } else { None }) else {
        cold_path();
        return send_at_home(link, queue, place, held);
    };
    if locked.status(Side::Send).is_open(0)
        && locked.is_front_free()
        && link.log.is_checking()
        && (!IS_CHECKED || matches!(&link.shortcut, Some(it) if it.try_first_send(home, label)))
    {
        // SAFETY: the place is full, and the front is free.
        return unsafe { locked.push_first(place) };
    }
    cold_path();
    send_locked(link, locked, place, 0, if IS_CHECKED { label } else { "" });
}

#[inline(never)]
fn send_at_home<T: Message>(link: &Link, queue: &QueueRef<T>, place: &mut Option<T>, held: usize) {
    match place.as_ref().filter(|it| matches!(it.carried(), Carried::Nothing)).map(T::label) {
        Some(label) => send_locked(link, queue.lock(Side::Send), place, held, label),
        None => send_locking(link, queue, place, held),
    }
}

#[inline(never)]
fn send_locked<T>(
    link: &Link,
    queue: Locked<'_, T>,
    place: &mut Option<T>,
    held: usize,
    label: &'static str,
) {
    let is_open = queue.status(Side::Send).is_open(held) && link.log.is_checking();
    match &link.shortcut {
        _ if !is_open => queue.unlock_unchanged(),
        Some(shortcut) if !shortcut.try_send(label) => queue.unlock_unchanged(),
        _ => queue.push(place, held),
    }
}

fn recv_first<T, const IS_CHECKED: bool>(
    link: &Link,
    queue: &QueueRef<T>,
    place: &mut Option<T>,
    held: usize,
) {
    let home = queue.home();
    let Some(locked) = (if held == 0 { queue.try_lock() } else { None }) else {
        cold_path();
        return recv_at_home(link, queue, place, held);
    };
    if locked.status(Side::Recv).is_open(0)
        && locked.has_first()
        && link.log.is_checking()
        && (!IS_CHECKED || matches!(&link.shortcut, Some(it) if it.try_first_recv(home)))
    {
        // SAFETY: there is a first.
        return unsafe { locked.pop_first(place) };
    }
    cold_path();
    recv_locked(link, locked, place, 0);
}

#[inline(never)]
fn recv_at_home<T>(link: &Link, queue: &QueueRef<T>, place: &mut Option<T>, held: usize) {
    recv_locked(link, queue.lock(Side::Recv), place, held);
}

#[inline(never)]
fn recv_locked<T>(link: &Link, queue: Locked<'_, T>, place: &mut Option<T>, held: usize) {
    let is_open = queue.status(Side::Recv).is_open(held) && link.log.is_checking();
    match &link.shortcut {
        _ if !is_open => queue.unlock_unchanged(),
        Some(shortcut) if !shortcut.try_recv() => queue.unlock_unchanged(),
        _ => queue.pop(place, held),
    }
}

#[inline(never)]
fn send_locking<T: Message>(link: &Link, queue: &QueueRef<T>, place: &mut Option<T>, held: usize) {
    let Some(message) = place.as_ref() else { return };
    let Some((brief, dispatch)) = link.edge.brief(message) else { return };
    let call = match message.carried() {
        Carried::Nothing => None,
        Carried::Reply(call) if let Some(call) = link.own_call(call) => Some(call),
        _ => return,
    };
    queue.prefetch_rings();
    let mut queue = queue.lock(Side::Send);
    let mut request = call.map(|call| (call, call.state.lock()));
    let is_taken = queue.status(Side::Send).is_open(held)
        && !link.is_closed()
        && request.as_ref().is_none_or(|(call, state)| call.is_unsent(state))
        && link.edge.try_dispatch(Kind::Send, dispatch, &brief.digest, &link.usage);
    if !is_taken {
        drop(request);
        return queue.unlock_unchanged();
    }
    let key = request.as_mut().map(|(call, state)| call.depart_briefly(state, brief));
    drop(request);
    if let Some(tags) = link.tags(&mut queue, key) {
        // SAFETY: as in `Link::push_tag`.
        unsafe { tags.push_brief(link, brief.digest, key) };
    }
    queue.push(place, held);
}

fn recv_locking<T: Message>(own: &Link, queue: &QueueRef<T>, place: &mut Option<T>, held: usize) {
    queue.prefetch_rings();
    let mut queue = queue.lock(Side::Recv);
    let oldest = queue.oldest().filter(|_| queue.status(Side::Recv).is_open(held));
    let is_taken = match (oldest.map(T::label), &mut queue.tags) {
        (Some(label), None) => own.edge.try_step(Kind::Recv, label, None, &own.usage),
        (Some(label), Some(tags)) if let Some((link, digest)) = tags.oldest_if_usual() => {
            link.edge.try_step(Kind::Recv, label, Some(digest), &own.usage) && tags.pop_usual()
        }
        _ => false,
    };
    if is_taken { queue.pop(place, held) } else { queue.unlock_unchanged() }
}
