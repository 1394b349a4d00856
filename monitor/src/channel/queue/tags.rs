//! What the send of each queued message found out, kept for its receive.

use crate::channel::edge::Note;
use crate::channel::link::Link;
use crate::protocol::Digest;
use serde_json::Value;
use std::collections::VecDeque;
use std::ptr::NonNull;
use std::sync::Arc;

struct Tag {
    /// It counts no reference, since every send and receive would then write the link's cache line.
    link: NonNull<Link>,
    digest: Digest,
    has_value: bool,
    is_skipped: bool,
    /// Whether the oldest group of `retired` links is not needed after this message.
    retires: bool,
    is_request: bool,
    /// If so, the key of its call.
    call: u32,
}

impl Tag {
    #[inline(always)]
    fn new(link: &Link, digest: Digest, call: Option<u32>) -> Tag {
        let (link, is_request, call) = (link.into(), call.is_some(), call.unwrap_or(0));
        Tag { link, digest, has_value: false, is_skipped: false, retires: false, is_request, call }
    }
}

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

#[derive(Default)]
pub(crate) struct Tags {
    /// How many messages came before the first that needed a tag.
    untagged: usize,
    tags: VecDeque<Tag>,
    values: VecDeque<Value>,
    /// The links that have no sender any more, and that a tag may point to.
    retired: VecDeque<Vec<Arc<Link>>>,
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
        let has_value = note.value.is_some() && link.edge.receive_reads_value(&note.digest);
        if has_value {
            self.values.extend(note.value.take());
        }
        self.tags.push_back(Tag { has_value, is_skipped, ..Tag::new(link, note.digest, call) });
    }

    /// # Safety
    /// As for [`Tags::push`].
    #[inline(always)]
    pub unsafe fn push_brief(&mut self, link: &Link, digest: Digest, call: Option<u32>) {
        self.tags.push_back(Tag::new(link, digest, call));
    }

    /// Pops the oldest message's tag if it has only a link and a digest, and `take` agrees.
    #[inline(always)]
    pub fn pop_if(&mut self, take: impl FnOnce(&Link, &Digest) -> bool) -> bool {
        let is_usual = |tag: &&Tag| !(tag.has_value | tag.is_skipped | tag.retires);
        let Some(tag) = self.tags.front().filter(is_usual).filter(|_| self.untagged == 0) else {
            return false;
        };
        // SAFETY: as in `oldest`.
        let is_taken = take(unsafe { tag.link.as_ref() }, &tag.digest);
        if is_taken && self.tags.pop_front().is_some() && self.tags.is_empty() {
            trim(&mut self.tags);
        }
        is_taken
    }

    /// The keys of the calls whose requests are here.
    pub fn requests(&self) -> impl Iterator<Item = u32> {
        self.tags.iter().filter(|tag| tag.is_request).map(|tag| tag.call)
    }

    #[inline(always)]
    pub fn oldest(&self) -> Option<Oldest<'_>> {
        if self.untagged > 0 {
            return None;
        }
        let Tag { link, digest, has_value, is_skipped, .. } = self.tags[0];
        let value = if has_value { self.values.front() } else { None };
        // SAFETY: a sender, a receiver or `retired` holds the link.
        Some(Oldest { link: unsafe { link.as_ref() }, digest, value, is_skipped })
    }

    #[inline(always)]
    pub fn pop(&mut self) {
        if self.untagged > 0 {
            self.untagged -= 1;
            return;
        }
        let tag = self.tags.pop_front().expect("every message has a tag");
        if tag.has_value || tag.retires {
            self.release(tag);
        }
        if self.tags.is_empty() {
            trim(&mut self.tags);
        }
    }

    #[cold]
    fn release(&mut self, tag: Tag) {
        self.values.drain(..usize::from(tag.has_value));
        self.retired.drain(..usize::from(tag.retires));
        if self.tags.is_empty() {
            trim(&mut self.values);
            trim(&mut self.retired);
        }
    }

    /// Keeps `link` until every message that is here now has been received.
    pub fn retire(&mut self, link: &Arc<Link>) {
        if let Some(youngest) = self.tags.back_mut() {
            match self.retired.back_mut().filter(|_| youngest.retires) {
                Some(group) => group.push(link.clone()),
                None => self.retired.push_back(vec![link.clone()]),
            }
            youngest.retires = true;
        }
    }
}

/// Gives back the memory of a burst, but for 64 KiB.
#[inline]
pub(super) fn trim<T>(list: &mut VecDeque<T>) {
    let kept = ((64 << 10) / size_of::<T>().max(1)).max(1);
    if list.capacity() > kept {
        list.shrink_to(kept);
    }
}
