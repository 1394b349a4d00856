//! How a channel reads its messages: through their [`Message`], or by a label that it was given.

use super::edge::{Edge, Note};
use super::link::Link;
use super::request::{Brief, Outgoing};
use crate::Message;
use protoll_core::Carried;

type Label<T> = fn(&T) -> &'static str;

/// Chosen when a channel is made, so that its ends ask nothing of `T`.
pub(crate) struct Reader<T> {
    pub label: Label<T>,
    /// The label of a message that is known to hold no reply channel.
    pub plain_label: fn(&T) -> Option<&'static str>,
    /// Unless its value is read, or it is no usual request.
    pub brief: fn(&T, &Link) -> Option<Brief>,
    outgoing: fn(Label<T>, &T, &Link) -> Outgoing,
}

impl<T> Reader<T> {
    pub fn of_message() -> Self
    where
        T: Message,
    {
        Reader {
            label: T::label,
            plain_label: |it| matches!(it.carried(), Carried::Nothing).then(|| it.label()),
            brief: |it, link| link.brief(it),
            outgoing: |_, it, link| link.outgoing(link.edge.describe(it), it.carried()),
        }
    }

    pub fn of_label(label: Label<T>) -> Self {
        let outgoing = |label, it: &T, link: &Link| {
            link.outgoing(describe_by(label, it, &link.edge), Carried::Unknown)
        };
        Reader { label, plain_label: |_| None, brief: |_, _| None, outgoing }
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

/// The same for the answer to a call.
pub(crate) struct AnswerReader<T>(Label<T>, fn(Label<T>, &T, &Edge) -> Note);

impl<T> AnswerReader<T> {
    pub fn of_message() -> Self
    where
        T: Message,
    {
        AnswerReader(T::label, |_, message, edge| edge.describe(message))
    }

    pub fn of_label(label: Label<T>) -> Self {
        AnswerReader(label, describe_by)
    }

    #[inline(always)]
    pub fn describe(&self, message: &T, edge: &Edge) -> Note {
        self.1(self.0, message, edge)
    }
}

fn describe_by<T>(label: Label<T>, message: &T, edge: &Edge) -> Note {
    struct Bare(&'static str);
    impl Message for Bare {
        fn label(&self) -> &'static str {
            self.0
        }
    }
    edge.describe(&Bare(label(message)))
}
