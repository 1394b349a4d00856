//! The fast path: a send or a receive that need not wait, and that the protocol plainly allows.
//!
//! It never gives a verdict. It takes the action, or changes nothing and leaves it to the slow path.
//! A strict or unchecked channel is *at home*: its queue's lock is the only one that it needs. For
//! views, conversations, mailboxes and calls, the protocol takes a lock of its own.
//!
//! The *usual* action is at home, on a queue that holds at most this message, and takes the first edge
//! of the protocol's state. What is inlined here was settled by measuring: a receive gains a tenth by
//! it. A send is one call, since only [`choose`] knows the message's type well enough to inline its label.
//! Run `scripts/gate` on every change.

use super::end::End;
use super::queue::{Hold, Locked, Side};
use crate::Message;
use crate::protocol::{Kind, Shortcut};
use protoll_core::Carried;
use std::hint::cold_path;

/// Gives a new end the fast path for its channel, compiled for its type of message.
pub(crate) fn choose<T: Message>(end: &mut End<T>) {
    (end.fast_send, end.recv_other) = match end.link.is_at_home {
        _ if !end.link.is_fast => return,
        true => (send_at_home as _, recv_at_home as _),
        false => (send_locking as _, recv_locking as _),
    };
    let streams = end.shortcut.as_ref().is_some_and(Shortcut::streams);
    if end.link.is_at_home && Locked::<T>::FITS && !streams {
        (end.fast_send, end.has_usual) = (send_usual, true);
    }
}

/// The label of a message that carries nothing. This is the message's own code, so it runs under no lock.
#[inline(always)]
fn plain_label<T: Message>(message: &T) -> Option<&'static str> {
    matches!(message.carried(), Carried::Nothing).then(|| message.label())
}

impl<T> End<T> {
    /// Sends the message in `place`, into the room that is `held` if any is. False if it is still there.
    #[inline(always)]
    pub(super) fn send_fast(&self, place: &mut Option<T>, held: usize) -> bool {
        (self.fast_send)(self, place, held);
        place.is_none()
    }

    /// Receives the oldest message, which `hold` may have reserved.
    #[inline(always)]
    pub(super) fn recv_fast(&self, hold: Hold) -> Option<T> {
        let held = hold.units()?;
        let (status, home) = (self.queue.status(Side::Recv), self.queue.home());
        // Taking the lock of an empty queue would take its cache line from the sender.
        if !status.is_open(held) {
            return None;
        }
        let is_usual = self.has_usual && held == 0;
        let Some(queue) = (if is_usual { self.queue.try_lock() } else { None }) else {
            cold_path();
            let mut place = None;
            (self.recv_other)(self, &mut place, held);
            return place;
        };
        if status.is_open(0) && queue.has_first() && self.allows(|it| it.try_first_recv(home)) {
            // SAFETY: there is a first.
            return Some(unsafe { queue.pop_first() });
        }
        cold_path();
        let mut place = None;
        recv_locked(self, queue, &mut place, 0);
        place
    }
}

fn send_usual<T: Message>(end: &End<T>, place: &mut Option<T>, held: usize) {
    let (status, home) = (end.queue.status(Side::Send), end.queue.home());
    let label = place.as_ref().and_then(plain_label).filter(|_| held == 0);
    let Some((label, queue)) = label.and_then(|label| Some((label, end.queue.try_lock()?))) else {
        cold_path();
        return send_at_home(end, place, held);
    };
    if !(status.is_open(0) && queue.is_front_free() && end.log.is_checking()) {
        cold_path();
        send_locked(end, queue, place, 0, label);
    } else if end.shortcut.as_ref().is_none_or(|it| it.try_first_send(home, label)) {
        // SAFETY: the place is full, and the front is free.
        unsafe { queue.push_first(place) };
    } else {
        cold_path();
        // SAFETY: the same.
        unsafe { send_opening(end, queue, place, label) };
    }
}

/// Goes on with a send that would be usual, except that it may begin a round of a star.
///
/// # Safety
/// `place` is full, and the front is free.
#[inline(never)]
unsafe fn send_opening<T>(
    end: &End<T>,
    queue: Locked<'_, T>,
    place: &mut Option<T>,
    label: &'static str,
) {
    if end.shortcut.as_ref().is_some_and(|it| it.try_next_round(label)) {
        // SAFETY: the caller's promise.
        return unsafe { queue.push_first(place) };
    }
    send_locked(end, queue, place, 0, label);
}

/// This and [`recv_at_home`] try the first edge themselves, though the general case does that too. The
/// call that it saves is a tenth of a stream's time.
#[inline(never)]
fn send_at_home<T: Message>(end: &End<T>, place: &mut Option<T>, held: usize) {
    let Some(label) = place.as_ref().and_then(plain_label) else {
        return send_locking(end, place, held);
    };
    let (status, home) = (end.queue.status(Side::Send), end.queue.home());
    let queue = end.queue.lock(Side::Send);
    if status.is_open(held) && end.allows(|it| it.try_counted_send(home, label)) {
        return queue.push(place, held);
    }
    cold_path();
    send_locked(end, queue, place, held, label);
}

#[inline(never)]
fn send_locked<T>(
    end: &End<T>,
    queue: Locked<'_, T>,
    place: &mut Option<T>,
    held: usize,
    label: &'static str,
) {
    if queue.status(Side::Send).is_open(held) && end.allows(|it| it.try_send(label)) {
        return queue.push(place, held);
    }
    queue.unlock_unchanged();
}

fn recv_at_home<T>(end: &End<T>, place: &mut Option<T>, held: usize) {
    let (status, home) = (end.queue.status(Side::Recv), end.queue.home());
    let queue = end.queue.lock(Side::Recv);
    if status.is_open(held) && end.allows(|it| it.try_counted_recv(home)) {
        return queue.pop(place, held);
    }
    cold_path();
    recv_locked(end, queue, place, held);
}

#[inline(never)]
fn recv_locked<T>(end: &End<T>, queue: Locked<'_, T>, place: &mut Option<T>, held: usize) {
    if queue.status(Side::Recv).is_open(held) && end.allows(Shortcut::try_recv) {
        return queue.pop(place, held);
    }
    queue.unlock_unchanged();
}

impl<T> End<T> {
    /// Whether an action at home may go ahead: it is unchecked, or `take` has taken it. The caller holds
    /// the queue's lock.
    #[inline(always)]
    fn allows(&self, take: impl FnOnce(&Shortcut) -> bool) -> bool {
        self.log.is_checking() && self.shortcut.as_ref().is_none_or(take)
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
