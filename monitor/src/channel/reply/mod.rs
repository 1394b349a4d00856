//! The two ends of a channel for one message, of which two roles may have any number.

mod slot;

mod receiver;
mod sender;

pub use receiver::ReplyReceiver;
pub use sender::ReplySender;

use super::Sender;
use super::call::CallRef;
use super::edge::Edge;
use crate::Message;
use crate::error::At;
use slot::{Reader, Slot, slot};
use std::alloc::Layout;
use std::panic::Location;
use std::sync::Arc;

#[inline(always)]
fn ends<T>(
    (one, other): (CallRef, CallRef),
    reader: Reader<T>,
    at: At,
) -> (ReplySender<T>, ReplyReceiver<T>) {
    // SAFETY: the allocation is large enough for a `Slot<T>`, and only the sender uses this field.
    unsafe { (&raw mut (*slot::<T>(&one)).reader).write(reader) };
    (ReplySender::new(one), ReplyReceiver::new(other, at))
}

/// A reply channel along an edge that the program has named.
pub(crate) fn open<T: Message>(edge: Arc<Edge>, at: At) -> (ReplySender<T>, ReplyReceiver<T>) {
    ends(CallRef::new(edge, true, Layout::new::<Slot<T>>(), at).into(), Reader::of_message(), at)
}

impl<T> Sender<T> {
    /// Makes a channel for the answer to a request that this sends.
    #[inline]
    #[track_caller]
    pub fn reply_channel<R: Message>(&self) -> (ReplySender<R>, ReplyReceiver<R>) {
        self.call(Reader::of_message(), Location::caller())
    }

    /// As [`Sender::reply_channel`], for an answer that is no [`Message`]. `label` gives its label.
    #[track_caller]
    pub fn labelled_reply_channel<R>(
        &self,
        label: fn(&R) -> &'static str,
    ) -> (ReplySender<R>, ReplyReceiver<R>) {
        self.call(Reader::of_label(label), Location::caller())
    }

    #[inline]
    fn call<R>(&self, reader: Reader<R>, at: At) -> (ReplySender<R>, ReplyReceiver<R>) {
        ends(self.end.link.call(Layout::new::<Slot<R>>(), at), reader, at)
    }
}
