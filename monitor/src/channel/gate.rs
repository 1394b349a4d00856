//! The fast path: a send or a receive that need not wait, and that the protocol plainly allows.
//!
//! It never gives a verdict. It takes the action, or changes nothing and leaves it to the slow path.
//! Its time goes on loads that wait for each other, and on copies of the message that are read in
//! other pieces than they were written in. Either can cost a tenth: run `scripts/gate` on every change.

use super::call::Call;
use super::edge::Brief;
use super::link::{Direct, Link};
use super::queue::{Locked, QueueRef, Side};
use crate::Message;
use crate::protocol::{Dispatch, Kind, Shortcut};
use protoll_core::Carried;
use std::ptr::NonNull;

/// Chosen when a channel is made, and compiled for its type of message. The last argument of each
/// is the number of units, 0 or 1, that the call has reserved.
pub(crate) struct FastPath<T> {
    /// The label of a message that is known to hold no reply channel.
    plain_label: fn(&T) -> Option<&'static str>,
    send: fn(&Link, &QueueRef<T>, &mut Option<T>, usize),
    recv: fn(&Link, &QueueRef<T>, usize) -> Option<T>,
}

impl<T> FastPath<T> {
    pub const NONE: Self =
        FastPath { plain_label: |_| None, send: |_, _, _, _| {}, recv: |_, _, _| None };

    pub fn of_message() -> Self
    where
        T: Message,
    {
        let plain_label = |it: &T| matches!(it.carried(), Carried::Nothing).then(|| it.label());
        FastPath { plain_label, send: send_locking, recv: recv_locking }
    }

    /// Takes the message out of its `place` if it sends it.
    ///
    /// At home, the usual send is inlined but for its label. No call that it makes comes back to it,
    /// since whatever lives across one would be spilled on every send.
    #[inline(always)]
    pub fn send(&self, link: &Link, queue: &QueueRef<T>, place: &mut Option<T>, held: usize) {
        let (Some(direct), Some(message)) = (&link.direct, place.as_ref()) else {
            return (self.send)(link, queue, place, held);
        };
        let Some(label) = (self.plain_label)(message) else {
            return (self.send)(link, queue, place, held);
        };
        // A load after a locked instruction waits for that.
        let home = queue.home();
        if let Some(locked) = queue.try_lock() {
            if !locked.status(Side::Send).is_open(held) {
                return locked.unlock_unchanged();
            } else if !direct.allows(
                #[inline(always)]
                |it| it.try_send(home, label),
            ) {
                locked.unlock_unchanged();
            } else if locked.is_front_free() {
                return locked.push(place, held);
            } else {
                return apart(move || locked.push(place, held));
            }
        }
        std::hint::cold_path();
        send_beyond(direct, queue, place, held, label);
    }

    /// The mirror of [`FastPath::send`].
    #[inline(always)]
    #[allow(clippy::needless_question_mark, reason = "it keeps the usual message out of memory")]
    pub fn recv(&self, link: &Link, queue: &QueueRef<T>, held: usize) -> Option<T> {
        // Taking the lock of an empty queue would take its cache line from the sender.
        if !queue.status(Side::Recv).is_open(held) {
            return None;
        }
        let Some(direct) = &link.direct else { return (self.recv)(link, queue, held) };
        let home = queue.home();
        if let Some(locked) = queue.try_lock() {
            if !(locked.status(Side::Recv).is_open(held)
                && direct.allows(
                    #[inline(always)]
                    |it| it.try_recv(home),
                ))
            {
                locked.unlock_unchanged();
            } else if locked.has_first() {
                return locked.pop(held);
            } else {
                return Some(apart(move || locked.pop(held))?);
            }
        }
        std::hint::cold_path();
        Some(recv_beyond(direct, queue, held)?)
    }
}

#[inline(never)]
fn apart<R>(work: impl FnOnce() -> R) -> R {
    work()
}

impl Direct {
    #[inline(always)]
    fn allows(&self, step: impl FnOnce(&Shortcut) -> bool) -> bool {
        self.log.is_checking()
            && match &self.shortcut {
                Some(shortcut) => step(shortcut),
                None => true,
            }
    }
}

#[inline(never)]
fn send_beyond<T>(
    direct: &Direct,
    queue: &QueueRef<T>,
    place: &mut Option<T>,
    held: usize,
    label: &'static str,
) {
    send(queue, place, held, AtHome(direct, label));
}

#[inline(never)]
fn recv_beyond<T>(direct: &Direct, queue: &QueueRef<T>, held: usize) -> Option<T> {
    recv(queue, held, |_| direct.allows(Shortcut::try_any_recv))
}

impl<T> Clone for FastPath<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for FastPath<T> {}

/// How a send asks for the protocol's consent. It is made before any lock is taken, so the
/// message's own code runs under none.
trait Gate {
    /// If it takes the send, the message must be pushed.
    fn try_send<T>(self, queue: &mut Locked<'_, T>) -> bool;
}

#[inline(always)]
fn send<T>(queue: &QueueRef<T>, place: &mut Option<T>, held: usize, gate: impl Gate) {
    let mut queue = queue.lock(Side::Send);
    match queue.status(Side::Send).is_open(held) && gate.try_send(&mut queue) {
        true => queue.push(place, held),
        false => queue.unlock_unchanged(),
    }
}

/// `gate` says whether the protocol has taken the receive of the oldest message.
#[inline(always)]
fn recv<T>(
    queue: &QueueRef<T>,
    held: usize,
    gate: impl FnOnce(&mut Locked<'_, T>) -> bool,
) -> Option<T> {
    let mut queue = queue.lock(Side::Recv);
    if queue.status(Side::Recv).is_open(held) && gate(&mut queue) {
        return queue.pop(held);
    }
    queue.unlock_unchanged();
    None
}

/// The gate of a strict or unchecked channel, whose queue's lock is the only one that it needs.
struct AtHome<'a>(&'a Direct, &'static str);

impl Gate for AtHome<'_> {
    #[inline(always)]
    fn try_send<T>(self, _: &mut Locked<'_, T>) -> bool {
        self.0.allows(|shortcut| shortcut.try_any_send(self.1))
    }
}

/// The gate of views, conversations, mailboxes and calls, where the protocol takes a lock of its own.
struct Locking<'a> {
    link: &'a Link,
    brief: Brief,
    dispatch: Option<&'a Dispatch>,
    /// The call whose reply channel the message holds, and so keeps alive.
    call: Option<NonNull<Call>>,
}

fn send_locking<T: Message>(link: &Link, queue: &QueueRef<T>, place: &mut Option<T>, held: usize) {
    let Some(message) = place else { return };
    let Some((brief, dispatch)) = link.edge.brief(message) else { return };
    let call = match message.carried() {
        Carried::Nothing => None,
        Carried::Reply(call) if let Some(call) = link.own_call(call) => Some(call.address()),
        _ => return,
    };
    send(queue, place, held, Locking { link, brief, dispatch, call });
}

impl Gate for Locking<'_> {
    #[inline(always)]
    fn try_send<T>(self, queue: &mut Locked<'_, T>) -> bool {
        let Locking { link, brief, dispatch, call } = self;
        // SAFETY: the message is not yet in the queue.
        let call = call.map(|call| unsafe { call.as_ref() });
        let mut request = call.map(|call| (call, call.state.lock()));
        if link.is_closed()
            || request.as_ref().is_some_and(|(call, state)| !call.is_unsent(state))
            || !link.edge.try_dispatch(Kind::Send, dispatch, &brief.digest, &link.usage)
        {
            return false;
        }
        let key = request.as_mut().map(|(call, state)| call.depart_briefly(state, brief));
        drop(request);
        if let Some(tags) = link.tags(queue, key) {
            // SAFETY: as in `Link::push_tag`.
            unsafe { tags.push_brief(link, brief.digest, key) };
        }
        true
    }
}

fn recv_locking<T: Message>(own: &Link, queue: &QueueRef<T>, held: usize) -> Option<T> {
    recv(
        queue,
        held,
        #[inline(always)]
        |queue| {
            let Some(label) = queue.oldest().map(T::label) else { return false };
            let Some(tags) = &mut queue.tags else {
                return own.edge.try_step(Kind::Recv, label, None, &own.usage);
            };
            let Some((link, digest)) = tags.oldest_if_usual() else { return false };
            let is_taken = link.edge.try_step(Kind::Recv, label, Some(digest), &own.usage);
            if is_taken {
                tags.pop_usual();
            }
            is_taken
        },
    )
}
