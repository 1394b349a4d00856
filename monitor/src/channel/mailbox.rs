//! One queue whose senders play different roles.

use super::end::{Handle, Link, Queue, Use};
use super::queue::Side;
use super::{Receiver, Sender, Session};
use crate::Message;
use crate::error::Error;
use std::{fmt, sync::Arc};

/// Makes senders to one role's mailbox, at any time. The mailbox is disconnected once this, its
/// clones and all those senders are gone or closed.
///
/// ```
/// use protoll_monitor::{Protocol, Session};
///
/// let protocol = Protocol::parse("protocol main { par { alice -> desk: u8; } and { bob -> desk: u8; } }")?;
/// let session = Session::builder(&protocol).build()?;
/// let (mailbox, inbox) = session.mailbox::<u8>("desk", 16)?;
/// mailbox.sender("bob")?.send(1)?;
/// mailbox.sender("alice")?.send(2)?;
/// drop(mailbox);
/// assert!(inbox.iter().eq([1, 2]));
/// session.finish()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Mailbox<T>(Arc<Inlet<T>>);

/// Keeps the queue connected.
struct Inlet<T>(Handle<T>);

impl Session {
    /// Makes a mailbox for `role`, with room for `capacity` messages from all senders together.
    pub fn mailbox<T: Message>(
        &self,
        role: &str,
        capacity: usize,
    ) -> Result<(Mailbox<T>, Receiver<T>), Error> {
        self.open_mailbox(role, Some(capacity))
    }

    /// Makes a mailbox that is never full.
    pub fn unbounded_mailbox<T: Message>(
        &self,
        role: &str,
    ) -> Result<(Mailbox<T>, Receiver<T>), Error> {
        self.open_mailbox(role, None)
    }

    fn open_mailbox<T>(
        &self,
        role: &str,
        capacity: Option<usize>,
    ) -> Result<(Mailbox<T>, Receiver<T>), Error> {
        self.shared.check_role(role)?;
        let link = Link::new(self.edges.inlet(&self.shared, role.into()), Use::Mailbox, capacity);
        let handle = Handle::new(Queue::new(capacity, None, self.is_observed()).with_tags(), link);
        Ok((Mailbox(Arc::new(Inlet(handle.clone()))), Receiver::new(handle)))
    }
}

impl<T> Mailbox<T> {
    /// A sender that plays `role`. Its [`close`](Sender::close) closes only that sender and its clones.
    ///
    /// It is an error to name a role that the protocol lacks.
    pub fn sender(&self, role: &str) -> Result<Sender<T>, Error> {
        let Handle { queue, link } = &self.0.0;
        link.edge.session.check_role(role)?;
        let link = Arc::new(Link::new(link.edge.sibling(role), Use::Mailbox, queue.capacity));
        queue.lock(Side::Send).connected[Side::Send as usize] += 1;
        Ok(Sender::new(Handle { queue: queue.clone(), link }))
    }
}

impl<T> Drop for Inlet<T> {
    fn drop(&mut self) {
        self.0.queue.disconnect(Side::Send, || ());
    }
}

impl<T> Clone for Mailbox<T> {
    fn clone(&self) -> Self {
        Mailbox(self.0.clone())
    }
}

impl<T> fmt::Debug for Mailbox<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mailbox({})", self.0.0.link.edge.roles()[1])
    }
}

impl<T> std::panic::UnwindSafe for Mailbox<T> {}
impl<T> std::panic::RefUnwindSafe for Mailbox<T> {}
