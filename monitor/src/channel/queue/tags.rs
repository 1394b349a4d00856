//! What the send of each queued message found out, kept for its receive.

use super::ring::Ring;
use crate::channel::link::Link;
use crate::channel::note::{Note, Step};
use crate::error::At;
use crate::protocol::{Digest, Kind};
use serde_json::Value;
use std::ptr::NonNull;
use std::sync::Arc;

struct Tag {
    /// It counts no reference, since every send and receive would then write the link's cache line.
    link: NonNull<Link>,
    digest: Digest,
    /// The key of its call, if it is a request.
    call: u32,
    flags: u32,
}

/// Its value is the oldest of the `values`.
const HAS_VALUE: u32 = 1;
const IS_SKIPPED: u32 = 2;
/// The oldest group of `retired` links is not needed after it.
const RETIRES: u32 = 4;
const NO_CALL: u32 = u32::MAX;

// SAFETY: `link` is a shared reference to a `Link`.
unsafe impl Send for Tag {}

/// The oldest message's tag.
pub(crate) struct Oldest<'a> {
    /// The link that it was sent along.
    pub link: &'a Link,
    pub digest: Digest,
    pub value: Option<&'a Value>,
    /// Whether its send was a violation that the session went on from.
    pub is_skipped: bool,
}

impl<'a> Oldest<'a> {
    #[inline]
    pub fn step(&self, label: &'static str, at: At) -> Step<'a> {
        let (channel, digest, value) = (self.link.channel, self.digest, self.value);
        Step { kind: Kind::Recv, channel, reply: 0, label: Some(label), digest, value, at }
    }
}

#[derive(Default)]
#[repr(C)]
pub(crate) struct Tags {
    tags: Ring<Tag>,
    /// How many messages came before the first that needed a tag.
    untagged: usize,
    values: Ring<Value>,
    /// The links that have no sender any more, and that a tag may point to.
    retired: Ring<Vec<Arc<Link>>>,
}

impl Tags {
    pub fn after(untagged: usize) -> Tags {
        Tags { untagged, ..Tags::default() }
    }

    /// # Safety
    /// Unless `link` is the receivers' too, its last sender must [retire](Tags::retire) it.
    #[inline(always)]
    pub unsafe fn push(
        &mut self,
        link: &Link,
        note: &mut Note,
        call: Option<u32>,
        is_skipped: bool,
    ) {
        let value = note.value.take_if(|_| link.edge.receive_reads_value(&note.digest));
        let has_value = value.map(|value| self.values.push_back(value)).is_some();
        let flags = u32::from(has_value) * HAS_VALUE + u32::from(is_skipped) * IS_SKIPPED;
        let (link, call) = (link.into(), call.unwrap_or(NO_CALL));
        self.tags.push_back(Tag { link, digest: note.digest, call, flags });
    }

    /// # Safety
    /// As for [`Tags::push`].
    #[inline(always)]
    pub unsafe fn push_brief(&mut self, link: &Link, digest: Digest, call: Option<u32>) {
        let (link, call) = (link.into(), call.unwrap_or(NO_CALL));
        self.tags.push_back(Tag { link, digest, call, flags: 0 });
    }

    /// The link and the digest of the oldest message, if its tag has no more.
    #[inline(always)]
    pub fn oldest_if_usual(&self) -> Option<(&Link, &Digest)> {
        let tag = self.tags.get(0).filter(|tag| tag.flags == 0 && self.untagged == 0)?;
        // SAFETY: as in `oldest`.
        Some((unsafe { tag.link.as_ref() }, &tag.digest))
    }

    /// Drops that tag. It is always true, to end a chain of tests.
    #[inline(always)]
    pub fn pop_usual(&mut self) -> bool {
        self.tags.pop_front();
        true
    }

    /// The keys of the calls whose requests are here.
    pub fn requests(&self) -> impl Iterator<Item = u32> {
        (0..)
            .map_while(|index| self.tags.get(index))
            .map(|tag| tag.call)
            .filter(|&call| call != NO_CALL)
    }

    #[inline(always)]
    pub fn oldest(&self) -> Option<Oldest<'_>> {
        if self.untagged > 0 {
            return None;
        }
        let &Tag { link, digest, flags, .. } = self.tags.get(0)?;
        let is_skipped = flags & IS_SKIPPED != 0;
        let value = if flags & HAS_VALUE != 0 { self.values.get(0) } else { None };
        // SAFETY: a sender, a receiver or `retired` holds the link.
        Some(Oldest { link: unsafe { link.as_ref() }, digest, value, is_skipped })
    }

    #[inline(always)]
    pub fn pop(&mut self) {
        if self.untagged > 0 {
            self.untagged -= 1;
            return;
        }
        let flags = self.tags.pop_front().map_or(0, |tag| tag.flags);
        if flags & HAS_VALUE != 0 {
            self.values.pop_front();
        }
        if flags & RETIRES != 0 {
            self.retired.pop_front();
        }
    }

    /// Keeps `link` until every message that is here now has been received.
    pub fn retire(&mut self, link: &Arc<Link>) {
        if let Some(youngest) = self.tags.back_mut() {
            match self.retired.back_mut().filter(|_| youngest.flags & RETIRES != 0) {
                Some(group) => group.push(link.clone()),
                None => self.retired.push_back(vec![link.clone()]),
            }
            youngest.flags |= RETIRES;
        }
    }
}
