//! How a session makes channels.

use super::Session;
use crate::channel::edge::Edge;
use crate::channel::end::End;
use crate::channel::fast;
use crate::channel::note::Usage;
use crate::channel::reader::Reader;
use crate::channel::reply;
use crate::error::{Error, ErrorKind};
use crate::{Mailbox, Message, Receiver, ReplyReceiver, ReplySender, Sender};
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering;

impl Session {
    /// Makes the channel from the role `from` to the role `to`, with room for `capacity` messages.
    /// Capacity 0 is a rendezvous, which a protocol writes as `<->`.
    ///
    /// It is an error to name a role that the protocol lacks, or to make the same channel again
    /// while it exists. For more between two roles, see [`Session::mailbox`] and [`Session::reply_channel`].
    pub fn channel<T: Message>(
        &self,
        from: &str,
        to: &str,
        capacity: usize,
    ) -> Result<(Sender<T>, Receiver<T>), Error> {
        self.of_message().open(from, to, Some(capacity))
    }

    /// Makes a channel that is never full. Otherwise as [`Session::channel`].
    pub fn unbounded<T: Message>(
        &self,
        from: &str,
        to: &str,
    ) -> Result<(Sender<T>, Receiver<T>), Error> {
        self.of_message().open(from, to, None)
    }

    /// Makes channels for a type that is no [`Message`], such as another crate's. `label` gives the
    /// label of each message, which has no value.
    ///
    /// ```
    /// use protoll_monitor::{Protocol, Session};
    /// use std::process::Command;
    ///
    /// let session = Session::builder(&Protocol::parse("protocol main { a -> b: Job; }")?).build()?;
    /// let (tx, _rx) = session.labelled(|_: &Command| "Job").channel("a", "b", 1)?;
    /// tx.send(Command::new("true"))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn labelled<T>(&self, label: fn(&T) -> &'static str) -> Labeller<'_, T> {
        Labeller { session: self, reader: Reader::of_label(label), choose_fast_path: |_| {} }
    }

    fn of_message<T: Message>(&self) -> Labeller<'_, T> {
        Labeller { session: self, reader: Reader::of_message(), choose_fast_path: fast::choose }
    }

    pub(super) fn edge(&self, from: &str, to: &str) -> Result<Arc<Edge>, Error> {
        self.shared.check_role(from)?;
        self.shared.check_role(to)?;
        Ok(self.edges.get(&self.shared, [from.into(), to.into()]))
    }

    /// Makes a mailbox for `role`, with room for `capacity` messages from all senders together.
    pub fn mailbox<T: Message>(
        &self,
        role: &str,
        capacity: usize,
    ) -> Result<(Mailbox<T>, Receiver<T>), Error> {
        self.of_message().open_mailbox(role, Some(capacity))
    }

    /// Makes a mailbox that is never full.
    pub fn unbounded_mailbox<T: Message>(
        &self,
        role: &str,
    ) -> Result<(Mailbox<T>, Receiver<T>), Error> {
        self.of_message().open_mailbox(role, None)
    }

    /// Makes a channel for one message from the role `from` to the role `to`, whoever is passed its request.
    /// [`Sender::reply_channel`] is quicker, since it has no names to look up.
    #[track_caller]
    pub fn reply_channel<T: Message>(
        &self,
        from: &str,
        to: &str,
    ) -> Result<(ReplySender<T>, ReplyReceiver<T>), Error> {
        Ok(reply::open(self.edge(from, to)?, Location::caller()))
    }
}

/// Makes channels whose messages are labelled by a function. Made by [`Session::labelled`].
pub struct Labeller<'a, T> {
    session: &'a Session,
    reader: Reader<T>,
    choose_fast_path: fn(&mut End<T>),
}

impl<T> Labeller<'_, T> {
    /// As [`Session::channel`].
    pub fn channel(
        &self,
        from: &str,
        to: &str,
        capacity: usize,
    ) -> Result<(Sender<T>, Receiver<T>), Error> {
        self.open(from, to, Some(capacity))
    }

    /// As [`Session::unbounded`].
    pub fn unbounded(&self, from: &str, to: &str) -> Result<(Sender<T>, Receiver<T>), Error> {
        self.open(from, to, None)
    }

    /// As [`Session::mailbox`].
    pub fn mailbox(&self, role: &str, capacity: usize) -> Result<(Mailbox<T>, Receiver<T>), Error> {
        self.open_mailbox(role, Some(capacity))
    }

    /// As [`Session::unbounded_mailbox`].
    pub fn unbounded_mailbox(&self, role: &str) -> Result<(Mailbox<T>, Receiver<T>), Error> {
        self.open_mailbox(role, None)
    }

    fn open(
        &self,
        from: &str,
        to: &str,
        capacity: Option<usize>,
    ) -> Result<(Sender<T>, Receiver<T>), Error> {
        let edge = self.session.edge(from, to)?;
        if edge.has_channel.swap(true, Ordering::AcqRel) {
            let why = "clone its ends to share them, or use a mailbox or a reply channel";
            let report = format!("the channel {from} -> {to} already exists: {why}");
            return Err(Error::new(ErrorKind::Setup, report));
        }
        let mut end = End::new(edge, Usage::Channel, capacity, self.reader);
        (self.choose_fast_path)(&mut end);
        Ok((Sender::new(end.clone()), Receiver::new(end)))
    }

    fn open_mailbox(
        &self,
        role: &str,
        capacity: Option<usize>,
    ) -> Result<(Mailbox<T>, Receiver<T>), Error> {
        self.session.shared.check_role(role)?;
        let inlet = self.session.edges.inlet(&self.session.shared, role.into());
        let mut end = End::new(inlet, Usage::Mailbox, capacity, self.reader);
        (self.choose_fast_path)(&mut end);
        Ok((Mailbox::new(end.clone()), Receiver::new(end)))
    }
}

impl<T> std::fmt::Debug for Labeller<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Labeller").finish_non_exhaustive()
    }
}
