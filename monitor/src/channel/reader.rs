//! How a channel reads its messages: through their [`Message`], or by a label that it was given.

use super::edge::Edge;
use super::link::Link;
use super::note::Note;
use super::request::Outgoing;
use crate::Message;
use protoll_core::Carried;

pub(super) type Label<T> = fn(&T) -> &'static str;

/// Chosen when a channel is made, so that its ends ask nothing of `T`.
pub(crate) struct Reader<T> {
    pub label: Label<T>,
    outgoing: fn(Label<T>, &T, &Link) -> Outgoing,
}

impl<T> Reader<T> {
    pub fn of_message() -> Self
    where
        T: Message,
    {
        Reader {
            label: T::label,
            outgoing: |_, it, link| link.outgoing(link.edge.describe(it), it.carried()),
        }
    }

    pub fn of_label(label: Label<T>) -> Self {
        let outgoing = |label, it: &T, link: &Link| {
            link.outgoing(describe_by(label, it, &link.edge), Carried::Unknown)
        };
        Reader { label, outgoing }
    }

    #[inline(always)]
    pub fn outgoing(&self, message: &T, link: &Link) -> Outgoing {
        (self.outgoing)(self.label, message, link)
    }
}

impl<T> Clone for Reader<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Reader<T> {}

pub(super) fn describe_by<T>(label: Label<T>, message: &T, edge: &Edge) -> Note {
    struct Bare(&'static str);
    impl Message for Bare {
        fn label(&self) -> &'static str {
            self.0
        }
    }
    edge.describe(&Bare(label(message)))
}
