//! One channel from a role to another, as a trace sees it.

use super::call::CallRef;
use super::edge::Edge;
use super::note::{Step, Usage};
use crate::error::log::Policy;
use crate::primitive::Spin;
use crate::primitive::atomic::{AtomicBool, AtomicUsize, Ordering};
use crossbeam_utils::CachePadded;
use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

/// The clones of a sender share one. So do the receivers, unless they read a mailbox.
pub(crate) struct Link {
    /// Whether it is a buffered channel whose actions need only a label and the queue's lock.
    pub is_at_home: bool,
    pub edge: Arc<Edge>,
    pub usage: Usage,
    /// For the receivers' link, whether its queue has a buffer and nothing watches its calls.
    pub is_fast: bool,
    /// It changes under the queue's lock.
    pub closed: AtomicBool,
    pub channel: u64,
    /// Whether a send that the protocol allowed has found no receiver.
    pub has_sent_in_vain: AtomicBool,
    /// How many senders and receivers there are.
    pub handles: [AtomicUsize; 2],
    /// The edge that replies take.
    pub reverse: OnceLock<Arc<Edge>>,
    /// The edges that answers to the requests passed on along it have lately taken.
    pub answers: Spin<VecDeque<Arc<Edge>>>,
    /// A call to use again. The last sender takes it out, since a link may be dropped under a lock.
    pub spare: Box<CachePadded<Spin<Option<CallRef>>>>,
    /// For the receivers' link, the key under which a session that stops finds the queue.
    pub stop_key: Option<usize>,
}

impl Link {
    pub fn new(edge: Arc<Edge>, usage: Usage) -> Link {
        let (closed, has_sent_in_vain, reverse, answers, spare, stop_key) = Default::default();
        let (channel, handles) = (edge.number_channel(), [1, 1].map(AtomicUsize::new));
        Link {
            is_at_home: false,
            edge,
            channel,
            usage,
            is_fast: false,
            closed,
            has_sent_in_vain,
            handles,
            reverse,
            answers,
            spare,
            stop_key,
        }
    }

    /// Whether a receive needs to know more of a message than its label.
    pub fn needs_tags(&self) -> bool {
        self.usage == Usage::Mailbox
            || self.edge.log.policy == Policy::Continue
            || self.edge.receive_needs_note()
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Relaxed)
    }

    /// Whether its queue's lock is that of its edge's home, if that has one.
    #[inline(always)]
    pub fn holds_home(&self) -> bool {
        self.usage == Usage::Channel
    }

    /// Whether a send that cannot happen is judged all the same, to report the violation that it may
    /// be. A view does not depend on the receiver, but it stays behind once an allowed send has failed.
    pub fn judges_in_vain(&self) -> bool {
        let is_causal = self.edge.session.run.as_ref().is_some_and(|run| run.is_causal());
        self.is_closed() || (is_causal && !self.has_sent_in_vain.load(Ordering::Relaxed))
    }

    /// Takes an action if it is plainly allowed. A `false` is no verdict, and changes nothing.
    /// The caller holds the queue's lock.
    #[inline(always)]
    pub fn try_step(&self, step: Step<'_>) -> bool {
        match (self.edge.is_unobserved, step.label) {
            (true, Some(label)) => {
                self.edge.try_step(step.kind, label, Some(&step.digest), &self.usage)
            }
            _ => self.holds_home() && self.edge.try_observed(step),
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if let Some(key) = self.stop_key {
            self.edge.log.stoppables.remove(key);
        }
        if self.usage == Usage::Channel {
            self.edge.has_channel.store(false, Ordering::Release);
        }
    }
}
