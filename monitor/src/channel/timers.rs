//! Receivers that time feeds. They belong to no session, and receiving from them is no action.

use super::edge::Edge;
use super::end::{Handle, Link, Queue, Use};
use super::{Receiver, Session};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

fn receiver<T>(queue: Queue<T>) -> Receiver<T> {
    static CLOCK: LazyLock<Arc<Edge>> = LazyLock::new(|| {
        let session = Session::unchecked().build();
        session.and_then(|session| session.edge("time", "anyone")).expect("nothing is checked")
    });
    Receiver::new(Handle::new(queue, Link::new(CLOCK.clone(), Use::Timer, Some(0))))
}

/// Delivers one message, the time that it was due, after `duration`.
///
/// ```
/// use protoll_monitor::{Session, after, select};
///
/// let (_tx, rx) = Session::unchecked().build()?.channel::<u8>("a", "b", 1)?;
/// select! {
///     recv(rx) -> message => panic!("nothing was sent: {message:?}"),
///     recv(after(std::time::Duration::from_millis(1))) -> _ => {}
/// }
/// # Ok::<(), protoll_monitor::Error>(())
/// ```
pub fn after(duration: Duration) -> Receiver<Instant> {
    receiver(Queue::timer(Instant::now().checked_add(duration), None))
}

/// Delivers one message, `when`, at that time.
pub fn at(when: Instant) -> Receiver<Instant> {
    receiver(Queue::timer(Some(when), None))
}

/// Delivers a message `period` from now, and again `period` after each is received.
pub fn tick(period: Duration) -> Receiver<Instant> {
    receiver(Queue::timer(Instant::now().checked_add(period), Some(period)))
}

/// Delivers nothing and never disconnects, to switch an arm of a select off.
///
/// ```
/// use protoll_monitor::{Receiver, never, select};
///
/// let maybe: Option<&Receiver<u8>> = None;
/// select! {
///     recv(maybe.unwrap_or(&never())) -> message => panic!("{message:?}"),
///     default => {}
/// }
/// ```
pub fn never<T>() -> Receiver<T> {
    receiver(Queue::new(Some(0), None, false))
}
