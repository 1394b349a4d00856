//! One queue whose senders play different roles.

use super::Sender;
use super::end::End;
use super::link::Link;
use super::note::Usage;
use super::queue::Side;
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
struct Inlet<T>(End<T>);

impl<T> Mailbox<T> {
    pub(crate) fn new(end: End<T>) -> Self {
        Mailbox(Arc::new(Inlet(end.watched(Side::Send))))
    }

    /// A sender that plays `role`. Its [`close`](Sender::close) closes only that sender and its clones.
    ///
    /// It is an error to name a role that the protocol lacks.
    pub fn sender(&self, role: &str) -> Result<Sender<T>, Error> {
        let End { queue, link, .. } = &self.0.0;
        link.edge.session.check_role(role)?;
        let edge = link.edge.between([role.into(), link.edge.roles()[1].clone()]);
        let link = Arc::new(Link::new(edge, Usage::Mailbox));
        queue.lock(Side::Send).connected[Side::Send as usize] += 1;
        self.0.0.handle.iter().for_each(|handle| handle.note_clone(true));
        Ok(Sender::new(End { link, ..self.0.0.clone() }))
    }
}

impl<T> Drop for Inlet<T> {
    fn drop(&mut self) {
        self.0.queue.lock(Side::Send).connected[Side::Send as usize] -= 1;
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
