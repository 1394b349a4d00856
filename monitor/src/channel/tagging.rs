//! How a link keeps what its send found out of a message, and finds it again for the receive.

use super::link::Link;
use super::queue::{Locked, Oldest, Tags};
use super::request::Outgoing;
use crate::protocol::Digest;

impl Link {
    #[inline(always)]
    pub(super) fn push_tag<T>(
        &self,
        queue: &mut Locked<'_, T>,
        outgoing: &mut Outgoing,
        is_skipped: bool,
    ) {
        let call = outgoing.depart(&self.edge, is_skipped);
        if let Some(tags) = self.tags(queue, call) {
            // SAFETY: `End::disconnect` retires the link of a mailbox's sender.
            unsafe { tags.push(self, &mut outgoing.note, call, is_skipped) };
        }
    }

    /// The queue's tags, if a message with this `call` needs one.
    #[inline(always)]
    pub(super) fn tags<'q, T>(
        &self,
        queue: &'q mut Locked<'_, T>,
        call: Option<u32>,
    ) -> Option<&'q mut Tags> {
        // Only a tag can tell `finish` that a request is unread. The fast path at home pops none.
        if call.is_some() && queue.tags.is_none() && !self.is_at_home {
            queue.tags = Some(Tags::after(queue.len()));
        }
        queue.tags.as_mut()
    }

    /// What is known of the oldest message of this link's queue.
    #[inline(always)]
    pub(super) fn oldest<'q, T>(
        &'q self,
        queue: &'q Locked<'_, T>,
        label: &'static str,
    ) -> Oldest<'q> {
        let digest = match queue.tags.as_ref().and_then(Tags::oldest) {
            Some(oldest) => return oldest,
            None if self.edge.receive_needs_label => self.edge.digest_of_label(label),
            None => Digest::default(),
        };
        Oldest { link: self, digest, value: None, is_skipped: false }
    }
}
