//! The fast path: a send or a receive that need not wait, and that the protocol plainly allows.
//!
//! It never gives a verdict. It takes the action, or changes nothing and leaves it to the slow path.
//! A strict or unchecked channel is *at home*: its queue's lock is the only one that it needs. For
//! views, conversations, mailboxes and calls, the protocol takes a lock of its own.
//!
//! Its time goes on loads that wait for each other, and on registers that are spilled round calls.
//! Either can cost a tenth: run `scripts/gate` on every change.

use super::link::{Direct, Link};
use super::queue::{QueueRef, Side};
use crate::Message;
use crate::protocol::{Kind, Region, Shortcut};
use protoll_core::Carried;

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

    /// Takes the message out of its `place` if it sends it. At home, the usual send is inlined but
    /// for its label, and whatever else it calls is its last step.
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
            } else if !direct.try_first_edge(home, Some(label)) {
                locked.unlock_unchanged();
            } else if locked.is_front_free() {
                return locked.push(place, held);
            } else {
                return out_of_line(move || locked.push(place, held));
            }
        }
        std::hint::cold_path();
        out_of_line(move || {
            let locked = queue.lock(Side::Send);
            match locked.status(Side::Send).is_open(held) && direct.try_any(Some(label)) {
                true => locked.push(place, held),
                false => locked.unlock_unchanged(),
            }
        });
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
            if !(locked.status(Side::Recv).is_open(held) && direct.try_first_edge(home, None)) {
                locked.unlock_unchanged();
            } else if locked.has_first() {
                return locked.pop(held);
            } else {
                return Some(out_of_line(move || locked.pop(held))?);
            }
        }
        std::hint::cold_path();
        Some(out_of_line(move || {
            let locked = queue.lock(Side::Recv);
            let is_taken = locked.status(Side::Recv).is_open(held) && direct.try_any(None);
            locked.pop_if(is_taken, held)
        })?)
    }
}

impl<T> Clone for FastPath<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for FastPath<T> {}

#[inline(never)]
fn out_of_line<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// Each takes the send of a message with this `label`, or else a receive, which needs none.
impl Direct {
    #[inline(always)]
    fn try_first_edge(&self, home: &Region, label: Option<&'static str>) -> bool {
        self.log.is_checking()
            && match (&self.shortcut, label) {
                (Some(shortcut), Some(label)) => shortcut.try_send(home, label),
                (Some(shortcut), None) => shortcut.try_recv(home),
                (None, _) => true,
            }
    }

    #[inline]
    fn try_any(&self, label: Option<&'static str>) -> bool {
        let step = |it: &Shortcut| label.map_or_else(|| it.try_any_recv(), |l| it.try_any_send(l));
        self.log.is_checking() && self.shortcut.as_ref().is_none_or(step)
    }
}

fn send_locking<T: Message>(link: &Link, queue: &QueueRef<T>, place: &mut Option<T>, held: usize) {
    // The message's own code runs before any lock is taken.
    let Some(message) = place.as_ref() else { return };
    let Some((brief, dispatch)) = link.edge.brief(message) else { return };
    let call = match message.carried() {
        Carried::Nothing => None,
        Carried::Reply(call) if let Some(call) = link.own_call(call) => Some(call),
        _ => return,
    };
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

fn recv_locking<T: Message>(own: &Link, queue: &QueueRef<T>, held: usize) -> Option<T> {
    let mut queue = queue.lock(Side::Recv);
    let oldest = queue.oldest().filter(|_| queue.status(Side::Recv).is_open(held));
    let is_taken = match (oldest.map(T::label), &mut queue.tags) {
        (Some(label), None) => own.edge.try_step(Kind::Recv, label, None, &own.usage),
        (Some(label), Some(tags)) if let Some((link, digest)) = tags.oldest_if_usual() => {
            link.edge.try_step(Kind::Recv, label, Some(digest), &own.usage) && tags.pop_usual()
        }
        _ => false,
    };
    queue.pop_if(is_taken, held)
}
