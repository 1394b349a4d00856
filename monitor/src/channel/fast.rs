//! The fast path: a send or a receive that need not wait, and that the protocol plainly allows.
//!
//! It never gives a verdict. It takes the action, or changes nothing and leaves it to the slow path.
//! A strict or unchecked channel is *at home*: its queue's lock is the only one that it needs. For
//! views, conversations, mailboxes and calls, the protocol takes a lock of its own.
//!
//! Ten instructions are a tenth of an action's time. So the `_first` functions save no registers:
//! whatever they call is their last step. Run `scripts/gate` on every change.

use super::end::End;
use super::queue::{Locked, Side};
use crate::Message;
use crate::protocol::{Kind, Shortcut};
use protoll_core::Carried;
use std::hint::cold_path;

/// Gives a new end the fast path for its channel, compiled for its type of message.
pub(crate) fn choose<T: Message>(end: &mut End<T>) {
    let never_first = !Locked::<T>::FITS || end.shortcut.as_ref().is_some_and(Shortcut::streams);
    (end.send_fast, end.recv_fast) = match &end.shortcut {
        _ if !end.link.is_fast => return,
        _ if !end.link.is_at_home => (send_locking as _, recv_locking as _),
        _ if never_first => (send_at_home as _, recv_at_home as _),
        Some(_) => (send_first::<T, true> as _, recv_first::<T, true> as _),
        None => (send_first::<T, false> as _, recv_first::<T, false> as _),
    };
}

/// The usual send at home finds the queue empty, and takes the first edge of the protocol's state.
fn send_first<T: Message, const IS_CHECKED: bool>(
    end: &End<T>,
    place: &mut Option<T>,
    held: usize,
) {
    let Some(message) = place.as_ref() else { return };
    let (home, label) = (end.queue.home(), message.label());
    let is_usual = held == 0 && matches!(message.carried(), Carried::Nothing);
    let Some(queue) = (if is_usual { end.queue.try_lock() } else { None }) else {
        cold_path();
        return send_at_home(end, place, held);
    };
    if queue.status(Side::Send).is_open(0)
        && queue.is_front_free()
        && end.log.is_checking()
        && (!IS_CHECKED || matches!(&end.shortcut, Some(it) if it.try_first_send(home, label)))
    {
        // SAFETY: the place is full, and the front is free.
        return unsafe { queue.push_first(place) };
    }
    cold_path();
    send_locked(end, queue, place, 0, if IS_CHECKED { label } else { "" });
}

#[inline(never)]
fn send_at_home<T: Message>(end: &End<T>, place: &mut Option<T>, held: usize) {
    // The message's own code runs before any lock is taken.
    match place.as_ref().filter(|it| matches!(it.carried(), Carried::Nothing)).map(T::label) {
        Some(label) => send_locked(end, end.queue.lock(Side::Send), place, held, label),
        None => send_locking(end, place, held),
    }
}

#[inline(never)]
fn send_locked<T>(
    end: &End<T>,
    queue: Locked<'_, T>,
    place: &mut Option<T>,
    held: usize,
    label: &'static str,
) {
    if queue.status(Side::Send).is_open(held) && end.try_at_home(Kind::Send, label) {
        return queue.push(place, held);
    }
    queue.unlock_unchanged();
}

fn recv_first<T, const IS_CHECKED: bool>(end: &End<T>, place: &mut Option<T>, held: usize) {
    let home = end.queue.home();
    let Some(queue) = (if held == 0 { end.queue.try_lock() } else { None }) else {
        cold_path();
        return recv_at_home(end, place, held);
    };
    if queue.status(Side::Recv).is_open(0)
        && queue.has_first()
        && end.log.is_checking()
        && (!IS_CHECKED || matches!(&end.shortcut, Some(it) if it.try_first_recv(home)))
    {
        // SAFETY: there is a first.
        return unsafe { queue.pop_first(place) };
    }
    cold_path();
    recv_locked(end, queue, place, 0);
}

#[inline(never)]
fn recv_at_home<T>(end: &End<T>, place: &mut Option<T>, held: usize) {
    recv_locked(end, end.queue.lock(Side::Recv), place, held);
}

#[inline(never)]
fn recv_locked<T>(end: &End<T>, queue: Locked<'_, T>, place: &mut Option<T>, held: usize) {
    if queue.status(Side::Recv).is_open(held) && end.try_at_home(Kind::Recv, "") {
        return queue.pop(place, held);
    }
    queue.unlock_unchanged();
}

impl<T> End<T> {
    /// Takes an action at home if it is plainly allowed. The caller holds the queue's lock.
    #[inline(always)]
    fn try_at_home(&self, kind: Kind, label: &'static str) -> bool {
        match &self.shortcut {
            _ if !self.log.is_checking() => false,
            Some(shortcut) if kind == Kind::Send => shortcut.try_send(label),
            Some(shortcut) => shortcut.try_recv(),
            None => true,
        }
    }
}

#[inline(never)]
fn send_locking<T: Message>(end: &End<T>, place: &mut Option<T>, held: usize) {
    let End { link, queue, .. } = end;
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

fn recv_locking<T: Message>(end: &End<T>, place: &mut Option<T>, held: usize) {
    let End { link: own, queue, .. } = end;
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
