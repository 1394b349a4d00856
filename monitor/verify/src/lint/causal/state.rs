//! A state of a causal protocol, and a move from it.

use super::derive::Action;
use super::parts::PartId;
use crate::lint::graph::{self, Channels};
use crate::protocol::terms::{ChannelId, Pattern};

#[derive(PartialEq, Eq, Hash)]
pub(super) struct State {
    /// What is left of each role's view.
    pub views: Vec<PartId>,
    /// What is left of the whole protocol, or `None` once it has stopped following.
    pub whole: Option<PartId>,
    /// A message is the symbol of its send.
    pub channels: Channels<u32>,
    /// For each role with a mailbox, the channels of the messages in it, oldest first.
    pub mailboxes: Channels<ChannelId>,
}

impl graph::State for State {
    fn closed(&self) -> &[ChannelId] {
        &self.channels.closed
    }

    fn bytes(&self) -> usize {
        self.channels.bytes() + self.mailboxes.bytes() + 32 + size_of_val(&*self.views)
    }
}

/// An action that the views and the queues allow.
pub(super) struct Move {
    pub action: Action,
    pub by: Vec<Pattern>,
    /// A role takes what arrives, but need not send once its view may end.
    pub is_due: bool,
}
