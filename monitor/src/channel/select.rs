//! Waiting on several sends and receives at once.

use super::choose::{Operation, choose};
use super::end::End;
use super::queue::Side;
use super::wait::Deadline;
use super::{ReadyTimeoutError, SelectTimeoutError, TryReadyError, TrySelectError};
use super::{Receiver, RecvError, SendError, Sender, TryRecvError, TrySendError};
use crate::error::At;
use std::time::{Duration, Instant};
use std::{fmt, panic::Location};

/// Waits for one of several operations, as crossbeam's `Select` does. For a fixed set,
/// [`select!`](crate::select) is shorter.
///
/// An operation is ready if it would not block, even if it would fail. The protocol has no say in
/// which is chosen: the chosen one is judged when it is completed. A receive at a rendezvous is
/// ready only once a message has passed, so a send that is refused does not end the select.
///
/// ```
/// use protoll_monitor::{Protocol, Select, Session};
///
/// let protocol = Protocol::parse("protocol main { choice i in 0..2 { client[i] -> server: i32; } }")?;
/// let session = Session::builder(&protocol).build()?;
/// let clients = [session.channel("client[0]", "server", 1)?, session.channel("client[1]", "server", 1)?];
/// clients[1].0.send(7)?;
///
/// let mut select = Select::new();
/// for (_, inbox) in &clients {
///     select.recv(inbox);
/// }
/// let operation = select.select();
/// let index = operation.index();
/// assert_eq!((index, operation.recv(&clients[index].1)?), (1, 7));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
pub struct Select<'a> {
    operations: Vec<Operation<'a>>,
    next_index: usize,
    biased: bool,
}

impl<'a> Select<'a> {
    /// An empty set, which chooses at random among the operations that are ready.
    pub fn new() -> Select<'a> {
        Select::default()
    }

    /// An empty set, which chooses the ready operation with the lowest index.
    pub fn new_biased() -> Select<'a> {
        Select { biased: true, ..Select::default() }
    }

    /// Adds a send, and gives its index.
    pub fn send<T>(&mut self, sender: &'a Sender<T>) -> usize {
        self.add(Operation::new(&sender.end, Side::Send, self.next_index))
    }

    /// Adds a receive, and gives its index.
    pub fn recv<T>(&mut self, receiver: &'a Receiver<T>) -> usize {
        self.add(Operation::new(&receiver.end, Side::Recv, self.next_index))
    }

    fn add(&mut self, operation: Operation<'a>) -> usize {
        self.operations.push(operation);
        self.next_index += 1;
        self.next_index - 1
    }

    /// Removes an operation. The others keep their indices.
    ///
    /// # Panics
    /// If there is no operation with this index.
    #[track_caller]
    pub fn remove(&mut self, index: usize) {
        let position = self.operations.iter().position(|operation| operation.index == index);
        self.operations.remove(position.expect("no operation with this index"));
    }

    /// Waits for an operation, which must then be completed.
    ///
    /// # Panics
    /// If the set is empty.
    #[track_caller]
    pub fn select(&mut self) -> SelectedOperation<'a> {
        assert!(!self.operations.is_empty(), "no operations have been added to `Select`");
        self.claim(Deadline::Never, Location::caller())
            .expect("an untimed wait ends with an operation")
    }

    /// Selects an operation that is ready now.
    #[track_caller]
    pub fn try_select(&mut self) -> Result<SelectedOperation<'a>, TrySelectError> {
        self.claim(Deadline::Now, Location::caller()).ok_or(TrySelectError)
    }

    /// Selects an operation, waiting no longer than `timeout`.
    #[track_caller]
    pub fn select_timeout(
        &mut self,
        timeout: Duration,
    ) -> Result<SelectedOperation<'a>, SelectTimeoutError> {
        self.claim(Deadline::after(timeout), Location::caller()).ok_or(SelectTimeoutError)
    }

    /// Selects an operation, waiting no later than `deadline`.
    #[track_caller]
    pub fn select_deadline(
        &mut self,
        deadline: Instant,
    ) -> Result<SelectedOperation<'a>, SelectTimeoutError> {
        self.claim(Deadline::At(deadline), Location::caller()).ok_or(SelectTimeoutError)
    }

    /// Waits for an operation to be ready, and gives its index. Nothing is reserved, so use a `try_` call next.
    ///
    /// # Panics
    /// If the set is empty.
    #[track_caller]
    pub fn ready(&mut self) -> usize {
        assert!(!self.operations.is_empty(), "no operations have been added to `Select`");
        self.watch(Deadline::Never, Location::caller())
            .expect("an untimed wait ends with an operation")
    }

    /// The index of an operation that is ready now.
    #[track_caller]
    pub fn try_ready(&mut self) -> Result<usize, TryReadyError> {
        self.watch(Deadline::Now, Location::caller()).ok_or(TryReadyError)
    }

    /// As [`Select::ready`], waiting no longer than `timeout`.
    #[track_caller]
    pub fn ready_timeout(&mut self, timeout: Duration) -> Result<usize, ReadyTimeoutError> {
        self.watch(Deadline::after(timeout), Location::caller()).ok_or(ReadyTimeoutError)
    }

    /// As [`Select::ready`], waiting no later than `deadline`.
    #[track_caller]
    pub fn ready_deadline(&mut self, deadline: Instant) -> Result<usize, ReadyTimeoutError> {
        self.watch(Deadline::At(deadline), Location::caller()).ok_or(ReadyTimeoutError)
    }

    fn claim(&mut self, deadline: Deadline, at: At) -> Option<SelectedOperation<'a>> {
        choose(&mut self.operations, self.biased, true, deadline, at).map(SelectedOperation)
    }

    fn watch(&mut self, deadline: Deadline, at: At) -> Option<usize> {
        Some(choose(&mut self.operations, self.biased, false, deadline, at)?.index)
    }
}

impl fmt::Debug for Select<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Select").field("operations", &self.operations.len()).finish_non_exhaustive()
    }
}

/// What `select!` expands to. Its arms lie on the stack.
#[allow(missing_docs)]
pub mod expansion {
    use super::*;

    pub struct Arm<'a>(Operation<'a>);

    #[inline]
    pub fn send<T>(sender: &Sender<T>, index: usize) -> Arm<'_> {
        Arm(Operation::new(&sender.end, Side::Send, index))
    }

    #[inline]
    pub fn recv<T>(receiver: &Receiver<T>, index: usize) -> Arm<'_> {
        Arm(Operation::new(&receiver.end, Side::Recv, index))
    }

    /// `default` is `Some(None)` for a default arm with no timeout.
    #[inline]
    #[track_caller]
    pub fn select<'a, const N: usize>(
        arms: [Arm<'a>; N],
        biased: bool,
        default: Option<Option<Duration>>,
    ) -> Option<SelectedOperation<'a>> {
        assert!(N > 0 || default.is_some(), "no operations have been added to `Select`");
        let limited = |timeout: Option<Duration>| timeout.map_or(Deadline::Now, Deadline::after);
        let (deadline, at) = (default.map_or(Deadline::Never, limited), Location::caller());
        choose(&mut arms.map(|arm| arm.0), biased, true, deadline, at).map(SelectedOperation)
    }
}

/// The operation that a [`Select`] chose. Complete it with [`send`](Self::send) or [`recv`](Self::recv).
///
/// ```
/// # let session = protoll_monitor::Session::unchecked().build()?;
/// let (tx, rx) = session.channel::<u8>("a", "b", 1)?;
/// let mut select = protoll_monitor::Select::new();
/// select.send(&tx);
/// select.select().send(&tx, 7)?;
/// assert_eq!(rx.recv()?, 7);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Panics
/// If it is dropped without being completed, or completed on another end than the chosen one.
#[must_use]
pub struct SelectedOperation<'a>(Operation<'a>);

impl SelectedOperation<'_> {
    /// The index of the chosen operation.
    #[inline]
    pub fn index(&self) -> usize {
        self.0.index
    }

    /// Completes a send.
    #[inline]
    #[track_caller]
    pub fn send<T>(mut self, sender: &Sender<T>, message: T) -> Result<(), SendError<T>> {
        self.check(&sender.end, Side::Send);
        // If the message's own code panics, the reservation is still here to be given up.
        let sent =
            sender.end.send(message, &mut self.0.hold, || Deadline::Never, Location::caller());
        std::mem::forget(self);
        sent.map_err(TrySendError::untimed)
    }

    /// Completes a receive.
    #[inline]
    #[track_caller]
    pub fn recv<T>(mut self, receiver: &Receiver<T>) -> Result<T, RecvError> {
        self.check(&receiver.end, Side::Recv);
        let received = receiver.end.recv(&mut self.0.hold, || Deadline::Never, Location::caller());
        std::mem::forget(self);
        received.map_err(TryRecvError::untimed)
    }

    #[inline]
    #[track_caller]
    fn check<T>(&self, end: &End<T>, side: Side) {
        let is_chosen = std::ptr::eq(self.0.status, end.queue.status(side));
        assert!(is_chosen, "passed an end that was not selected");
    }
}

impl Drop for SelectedOperation<'_> {
    fn drop(&mut self) {
        self.0.leave();
        assert!(std::thread::panicking(), "dropped a `SelectedOperation` without completing it");
    }
}

impl fmt::Debug for SelectedOperation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SelectedOperation").field("index", &self.index()).finish_non_exhaustive()
    }
}
