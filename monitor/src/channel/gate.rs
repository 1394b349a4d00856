//! The three ways in which a send or a receive asks for the protocol's consent while all goes well.
//!
//! A gate never gives a verdict: it takes the action, or changes nothing.

use super::edge::{Note, Step};
use super::link::{Direct, Link};
use super::queue::{Locked, Oldest, Queue, Side, Tags};
use super::request::{Brief, Outgoing};
use crate::error::At;
use crate::protocol::{Digest, Kind};

pub(super) trait Gate<'a>: Copy {
    /// What it must know of a message that is sent.
    type Note;

    fn lock<T>(self, queue: &'a Queue<T>, side: Side) -> Locked<'a, T>;

    fn try_send(self, note: &Self::Note, at: At) -> bool;

    /// Keeps what the receive will need of a message that is about to be pushed.
    fn tag<T>(self, queue: &mut Locked<'_, T>, note: &mut Self::Note);

    /// All that the full judgement needs.
    fn complete(note: Self::Note, link: &Link) -> Outgoing;

    /// If it takes the receive, the oldest message must be popped.
    fn try_recv<T>(self, queue: &mut Locked<'_, T>, label: fn(&T) -> &'static str, at: At) -> bool;
}

/// The gate of a strict or unchecked channel. It is inlined into the program, where a spilled
/// register or a copied message can cost a tenth: run `scripts/gate` on every change to it.
#[derive(Clone, Copy)]
pub(super) struct Inlined<'a> {
    direct: &'a Direct,
    /// It is loaded before the lock is taken, since a load after a locked instruction waits for that.
    strict: Option<(&'a crate::protocol::Shortcut, &'a crate::protocol::Region)>,
}

impl<'a> Inlined<'a> {
    #[inline(always)]
    pub fn new(direct: &'a Direct) -> Self {
        Inlined { direct, strict: direct.shortcut.as_ref().map(|it| (it, it.home())) }
    }
}

impl<'a> Gate<'a> for Inlined<'a> {
    type Note = &'static str;

    #[inline(always)]
    fn lock<T>(self, queue: &'a Queue<T>, side: Side) -> Locked<'a, T> {
        let lock = self.strict.map_or(&queue.own_lock, |(_, home)| &home.lock);
        // SAFETY: a channel's queue is made with the lock of its edge's home, if that has one.
        unsafe { queue.lock_by(lock, side) }
    }

    #[inline(always)]
    fn try_send(self, label: &&'static str, _: At) -> bool {
        self.direct.log.is_checking()
            && self.strict.is_none_or(|(shortcut, home)| shortcut.try_send(home, label))
    }

    #[inline(always)]
    fn tag<T>(self, _: &mut Locked<'_, T>, _: &mut &'static str) {}

    fn complete(label: &'static str, link: &Link) -> Outgoing {
        let digest = link.edge.digest_of_label(label);
        Outgoing { note: Note { label: Some(label), digest, ..Note::default() }, call: None }
    }

    #[inline(always)]
    fn try_recv<T>(self, _: &mut Locked<'_, T>, _: fn(&T) -> &'static str, _: At) -> bool {
        self.direct.log.is_checking()
            && self.strict.is_none_or(|(shortcut, home)| shortcut.try_recv(home))
    }
}

/// The gate of a link that nothing observes, for a message that its digest describes: views,
/// conversations, mailboxes and calls.
#[derive(Clone, Copy)]
pub(super) struct Briefly<'a>(pub &'a Link);

impl<'a> Gate<'a> for Briefly<'a> {
    type Note = Brief;

    #[inline(always)]
    fn lock<T>(self, queue: &'a Queue<T>, side: Side) -> Locked<'a, T> {
        queue.lock(side)
    }

    #[inline(always)]
    fn try_send(self, brief: &Brief, _: At) -> bool {
        let Briefly(link) = self;
        !link.is_closed() && link.edge.try_step(Kind::Send, &brief.digest, link.holds_home())
    }

    #[inline(always)]
    fn tag<T>(self, queue: &mut Locked<'_, T>, brief: &mut Brief) {
        let call = brief.depart();
        if let Some(tags) = self.0.tags(queue, call) {
            // SAFETY: as in `Link::push_tag`.
            unsafe { tags.push_brief(self.0, brief.digest, call) };
        }
    }

    fn complete(brief: Brief, _: &Link) -> Outgoing {
        brief.into_outgoing()
    }

    #[inline(always)]
    fn try_recv<T>(self, queue: &mut Locked<'_, T>, label: fn(&T) -> &'static str, _: At) -> bool {
        let holds_home = self.0.holds_home();
        let take =
            |link: &Link, digest: &Digest| link.edge.try_step(Kind::Recv, digest, holds_home);
        match &mut queue.tags {
            Some(tags) => tags.pop_if(take),
            None => take(self.0, &self.0.oldest(queue, label).digest),
        }
    }
}

/// The gate of everything else: guards, observers, closures and requests that are passed on.
impl<'a> Gate<'a> for &'a Link {
    type Note = Outgoing;

    #[inline(always)]
    fn lock<T>(self, queue: &'a Queue<T>, side: Side) -> Locked<'a, T> {
        queue.lock(side)
    }

    #[inline(always)]
    fn try_send(self, Outgoing { note, .. }: &Outgoing, at: At) -> bool {
        let step = || note.step(Kind::Send, self.channel, at);
        !self.is_closed() && self.try_step(Kind::Send, &note.digest, step)
    }

    #[inline(always)]
    fn tag<T>(self, queue: &mut Locked<'_, T>, note: &mut Outgoing) {
        self.push_tag(queue, note, false);
    }

    fn complete(note: Outgoing, _: &Link) -> Outgoing {
        note
    }

    #[inline(always)]
    fn try_recv<T>(self, queue: &mut Locked<'_, T>, label: fn(&T) -> &'static str, at: At) -> bool {
        let oldest = self.oldest(queue, label);
        let step = || oldest.step(label(queue.oldest()), at);
        let is_taken = !oldest.is_skipped && oldest.link.try_step(Kind::Recv, &oldest.digest, step);
        if is_taken && let Some(tags) = &mut queue.tags {
            tags.pop();
        }
        is_taken
    }
}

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
    fn tags<'q, T>(&self, queue: &'q mut Locked<'_, T>, call: Option<u32>) -> Option<&'q mut Tags> {
        // Only a tag can tell `finish` that a request is unread. The inlined gate pops none.
        if queue.tags.is_none() && call.is_some() && self.direct.is_none() {
            queue.tags = Some(Tags::after(queue.len()));
        }
        queue.tags.as_mut()
    }

    /// What is known of the oldest message of this link's queue.
    #[inline(always)]
    pub(super) fn oldest<'q, T>(
        &'q self,
        queue: &'q Locked<'_, T>,
        label: fn(&T) -> &'static str,
    ) -> Oldest<'q> {
        let digest = match queue.tags.as_ref().and_then(Tags::oldest) {
            Some(oldest) => return oldest,
            None if self.edge.receive_needs_label => {
                self.edge.digest_of_label(label(queue.oldest()))
            }
            None => Digest::default(),
        };
        Oldest { link: self, digest, value: None, is_skipped: false }
    }
}

impl<'a> Oldest<'a> {
    #[inline]
    pub(super) fn step(&self, label: &'static str, at: At) -> Step<'a> {
        let (channel, digest, value) = (self.link.channel, self.digest, self.value);
        Step { kind: Kind::Recv, channel, reply: 0, label: Some(label), digest, value, at }
    }
}
