//! The fast paths: one that is inlined, and one for any other usual action on a buffer.
//!
//! Each takes the queue's lock, has the action taken, and moves the message. If anything is unusual
//! it changes nothing, and the call goes on in [`super::transfer`].

use super::edge::Shortcuts;
use super::end::{Direct, End, Fate, Tag, Use};
use super::queue::{self, Side};
use crate::Message;
use crate::error::At;
use crate::protocol::{Digest, Kind};

type Plain<'a, T> = queue::Plain<'a, T, Tag>;

impl<'a, T: Message> End<'a, T> {
    /// The inlined path of a send. If it gives the queue, the protocol has moved: push `message`.
    /// A select has `reserved` the room.
    #[inline(always)]
    pub fn admit_send(self, message: &T, reserved: bool) -> Option<Plain<'a, T>> {
        // Closing a channel's only link ends its queue, which then cannot be locked plainly.
        if let Some(Direct { log, shortcuts: Shortcuts::Strict(own) }) = &self.link.direct {
            let (home, label) = (own.home(), message.label());
            // SAFETY: the queue of a channel of its own was made with the lock of its edge's home.
            let queue = unsafe { self.queue.lock_plainly_by(&home.lock, Side::Send, reserved)? };
            return (log.is_checking() && own.try_send(home, label)).then_some(queue);
        }
        let (Direct { log, shortcuts }, label) = (self.link.direct.as_ref()?, message.label());
        // SAFETY: its edge has no home, so the queue was made with no lock.
        let queue =
            unsafe { self.queue.lock_plainly_by(&self.queue.head.own_lock, Side::Send, reserved)? };
        let is_taken = log.is_checking()
            && match shortcuts {
                Shortcuts::Apart(Some([own, _])) => own.try_in_view(Kind::Send, label),
                Shortcuts::Apart(None) => self.link.edge.try_message::<false>(message),
                _ => true,
            };
        is_taken.then_some(queue)
    }

    /// The inlined path of a receive. If it gives the queue, the protocol has moved: pop a message.
    #[inline(always)]
    pub fn admit_recv(self, reserved: bool) -> Option<Plain<'a, T>> {
        let Direct { log, shortcuts } = self.link.direct.as_ref()?;
        if let Shortcuts::Strict(own) = shortcuts {
            if !self.seems_ready(Side::Recv, reserved) {
                return None;
            }
            let home = own.home();
            // SAFETY: as for a send.
            let queue = unsafe { self.queue.lock_plainly_by(&home.lock, Side::Recv, reserved)? };
            return (log.is_checking() && own.try_recv(home)).then_some(queue);
        }
        // The point of a batch is not even to read the line that the sender writes.
        if self.link.takes_batches || !self.seems_ready(Side::Recv, reserved) {
            return None;
        }
        // SAFETY: as for a send.
        let mut queue =
            unsafe { self.queue.lock_plainly_by(&self.queue.head.own_lock, Side::Recv, reserved)? };
        let buffer = queue.buffer();
        let is_taken = log.is_checking()
            && match shortcuts {
                Shortcuts::Apart(Some([_, own])) => {
                    own.try_in_view(Kind::Recv, buffer.oldest().label())
                }
                Shortcuts::Apart(None) => self.link.edge.try_message::<true>(buffer.oldest()),
                _ => true,
            };
        is_taken.then_some(queue)
    }

    #[inline(always)]
    fn seems_ready(self, side: Side, reserved: bool) -> bool {
        reserved || self.queue.head.status().is_ready(side)
    }

    /// Sends by either path, or hands the message back with nothing changed.
    #[inline(always)]
    pub fn send_quickly(self, message: T, reserved: bool, at: At) -> Result<(), T> {
        match self.admit_send(&message, reserved) {
            Some(queue) => queue.push(message),
            None => self.send_plainly(message, reserved, at)?,
        }
        Ok(())
    }

    /// Receives by either path, or changes nothing.
    #[inline(always)]
    pub fn recv_quickly(self, reserved: bool, at: At) -> Option<T> {
        self.admit_recv(reserved).map(Plain::pop).or_else(|| self.recv_plainly(reserved, at))
    }

    /// The path of mailboxes, replies, channels with several lanes or with batches, and observed channels.
    #[inline]
    pub fn send_plainly(self, message: T, reserved: bool, at: At) -> Result<(), T> {
        let End { queue, link } = self;
        if !((link.is_quick || link.is_quickly_observed) && self.seems_ready(Side::Send, reserved))
        {
            return Err(message);
        }
        // The message's own code runs before the lock is taken.
        let (edge, digest) = (&*link.edge, link.edge.digest(&message));
        let action = link
            .is_quickly_observed
            .then(|| edge.action(Kind::Send, link.channel, Some(&message), at));
        let Some(queue) = queue.lock_plainly(Side::Send, reserved) else { return Err(message) };
        let is_taken = !link.is_closed()
            && match action {
                Some(action) => edge.try_observed(action, &digest),
                None => edge.try_step(Kind::Send, &digest, link.usage == Use::Channel),
            };
        match link.usage {
            _ if !is_taken => return Err(message),
            Use::Mailbox => queue.push_tagged(message, link.full_tag(digest, Fate::Allowed, None)),
            _ => queue.push(message),
        }
        Ok(())
    }

    /// As [`End::send_plainly`].
    #[inline]
    pub fn recv_plainly(self, reserved: bool, at: At) -> Option<T> {
        let End { queue, link } = self;
        if link.takes_batches
            && let Some(mut batch) = queue.lock_batch()
        {
            let is_taken = self.try_recv_step(batch.messages.oldest()?);
            return is_taken.then(|| batch.messages.pop_present());
        }
        if !((link.is_quick || link.is_quickly_observed) && self.seems_ready(Side::Recv, reserved))
        {
            return None;
        }
        let mut queue = queue.lock_plainly(Side::Recv, reserved)?;
        let (edge, buffer, holds_home) = (&*link.edge, queue.buffer(), link.usage == Use::Channel);
        if link.usage != Use::Mailbox {
            let is_taken = if link.is_quickly_observed {
                let action = edge.action(Kind::Recv, link.channel, Some(buffer.oldest()), at);
                edge.try_observed(action, &Digest::default())
            } else {
                self.try_recv_step(buffer.oldest())
            };
            return is_taken.then(|| queue.pop());
        }
        let tag = buffer.oldest_tag().filter(|tag| link.is_quick && tag.fate == Fate::Allowed)?;
        if !link.origin(Some(tag)).0.try_step(Kind::Recv, &tag.digest, holds_home) {
            return None;
        }
        // The sender's edge may be held by this alone, so it is dropped once the lock is free.
        let _edge = buffer.pop_tag()?.from;
        Some(queue.pop())
    }

    /// Has the protocol take the receive of a message with no tag, if it plainly allows that.
    #[inline(always)]
    fn try_recv_step(self, message: &T) -> bool {
        let (link, edge) = (self.link, &*self.link.edge);
        link.takes_batches && edge.log.is_checking() && edge.try_message::<true>(message)
            || edge.try_step(Kind::Recv, &edge.digest_again(|| message), link.usage == Use::Channel)
    }
}
