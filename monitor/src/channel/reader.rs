//! How a channel reads its messages: through their [`Message`], or by a label that it was given.

use super::edge::{Edge, Note};
use crate::Message;

type Label<T> = fn(&T) -> &'static str;

/// Chosen when a channel is made, so that its ends ask nothing of `T`.
pub(crate) struct Reader<T> {
    pub label: Label<T>,
    describe: fn(Label<T>, &T, &Edge) -> Note,
}

impl<T> Reader<T> {
    pub fn of_message() -> Self
    where
        T: Message,
    {
        Reader { label: T::label, describe: |_, message, edge| edge.describe(message) }
    }

    pub fn of_label(label: Label<T>) -> Self {
        struct Bare(&'static str);
        impl Message for Bare {
            fn label(&self) -> &'static str {
                self.0
            }
        }
        Reader { label, describe: |label, message, edge| edge.describe(&Bare(label(message))) }
    }

    #[inline(always)]
    pub fn describe(&self, message: &T, edge: &Edge) -> Note {
        (self.describe)(self.label, message, edge)
    }
}

impl<T> Clone for Reader<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Reader<T> {}
