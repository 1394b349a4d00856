//! A sender that does not keep its channel open.

use super::Sender;
use super::end::End;
use super::queue::Side;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;

/// Becomes a [`Sender`] of its role again, for as long as the channel has a sender of any role.
///
/// ```
/// # let session = protoll_monitor::Session::unchecked().build()?;
/// let (tx, _rx) = session.channel::<u8>("a", "b", 1)?;
/// let weak = tx.downgrade();
/// assert!(weak.upgrade().is_some());
/// drop(tx);
/// assert!(weak.upgrade().is_none());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct WeakSender<T>(End<T>);

impl<T> Sender<T> {
    /// A handle that does not count as a sender.
    pub fn downgrade(&self) -> WeakSender<T> {
        WeakSender::new(&self.end)
    }
}

impl<T> WeakSender<T> {
    fn new(end: &End<T>) -> Self {
        end.queue.senders.weak.fetch_add(1, Relaxed);
        WeakSender(end.clone())
    }

    /// A sender, unless all are gone or closed.
    pub fn upgrade(&self) -> Option<Sender<T>> {
        let (end, side) = (&self.0, Side::Send as usize);
        let mut queue = end.queue.lock(Side::Send);
        if queue.connected[side] == 0 {
            return None;
        } else if end.link.handles[side].fetch_add(1, Relaxed) == 0 && !end.link.is_closed() {
            queue.connected[side] += 1;
        }
        drop(queue);
        Some(Sender::new(end.clone()))
    }

    /// How many senders the channel has.
    pub fn strong_count(&self) -> usize {
        self.0.queue.senders.strong.load(Relaxed)
    }

    /// How many weak senders it has.
    pub fn weak_count(&self) -> usize {
        self.0.queue.senders.weak.load(Relaxed)
    }
}

impl<T> Clone for WeakSender<T> {
    fn clone(&self) -> Self {
        WeakSender::new(&self.0)
    }
}

impl<T> Drop for WeakSender<T> {
    fn drop(&mut self) {
        self.0.queue.senders.weak.fetch_sub(1, Relaxed);
    }
}

impl<T> fmt::Debug for WeakSender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = self.0.link.edge.roles();
        write!(f, "WeakSender({from} -> {to})")
    }
}
