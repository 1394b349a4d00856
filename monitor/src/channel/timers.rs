//! Receivers that time feeds. They belong to no session, and receiving from them is no action.

use super::Receiver;
use super::edge::{Edge, Edges};
use super::end::End;
use super::note::Usage;
use super::queue::{Side, Timer};
use super::reader::Reader;
use super::shared::Shared;
use crate::error::log::{ErrorLog, Policy};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

fn receiver<T>(capacity: usize) -> Receiver<T> {
    static CLOCK: LazyLock<Arc<Edge>> = LazyLock::new(|| {
        let session = Arc::new(Shared::new(None, ErrorLog::new(Policy::Stop, None)));
        Arc::<Edges>::default().get(&session, ["time".into(), "anyone".into()])
    });
    Receiver::new(End::new(
        CLOCK.clone(),
        Usage::Timer,
        Some(capacity),
        Reader::of_label(|_| "Instant"),
    ))
}

fn timer(due: Option<Instant>, period: Option<Duration>) -> Receiver<Instant> {
    let receiver = receiver(1);
    receiver.end.queue.lock(Side::Recv).timer = Some(Timer { due, period, message: |due| due });
    receiver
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
    timer(Instant::now().checked_add(duration), None)
}

/// Delivers one message, `when`, at that time.
pub fn at(when: Instant) -> Receiver<Instant> {
    timer(Some(when), None)
}

/// Delivers a message `period` from now, and again `period` after each is received.
pub fn tick(period: Duration) -> Receiver<Instant> {
    timer(Instant::now().checked_add(period), Some(period))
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
    receiver(0)
}
