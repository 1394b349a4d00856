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
    /// How many of the `retired` links are not needed after this message.
    retired: u32,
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
    tags: VecDeque<Tag>,
    values: VecDeque<Value>,
    /// The links that have no sender any more, and that a tag may point to.
    retired: VecDeque<Arc<Link>>,
}

impl Tags {
    /// # Safety
    /// Unless `link` is the receivers' too, its last sender must [retire](Tags::retire) it.
    #[inline]
    pub unsafe fn push(&mut self, link: &Link, Note { digest, value, .. }: Note, is_skipped: bool) {
        let mut has_value = false;
        if let Some(value) = value.filter(|_| link.edge.receive_reads_value(&digest)) {
            self.values.push_back(value);
            has_value = true;
        }
        self.tags.push_back(Tag { link: link.into(), digest, has_value, is_skipped, retired: 0 });
    }

    #[inline]
    pub fn oldest(&self) -> Oldest<'_> {
        let Tag { link, digest, has_value, is_skipped, .. } = self.tags[0];
        let value = if has_value { self.values.front() } else { None };
        // SAFETY: a sender, a receiver or `retired` holds the link.
        Oldest { link: unsafe { link.as_ref() }, digest, value, is_skipped }
    }

    #[inline]
    pub fn pop(&mut self) {
        let tag = self.tags.pop_front().expect("every message has a tag");
        if tag.has_value || tag.retired > 0 {
            self.release(tag);
        }
        if self.tags.is_empty() {
            trim(&mut self.tags);
        }
    }

    #[cold]
    fn release(&mut self, tag: Tag) {
        self.values.drain(..usize::from(tag.has_value));
        self.retired.drain(..tag.retired as usize);
        if self.tags.is_empty() {
            trim(&mut self.values);
            trim(&mut self.retired);
        }
    }

    /// Keeps `link` until every message that is here now has been received.
    pub fn retire(&mut self, link: &Arc<Link>) {
        if let Some(youngest) = self.tags.back_mut() {
            youngest.retired += 1;
            self.retired.push_back(link.clone());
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
