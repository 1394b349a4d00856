//! Waiting on several sends and receives at once.

use super::control::{Claim, Side};
use super::wait::{self, Operation, Patience};
use super::{At, Message, Receiver, RecvError, SendError, Sender, TryRecvError, TrySendError};
use super::{ReadyTimeoutError, SelectTimeoutError, TryReadyError, TrySelectError};
use std::cell::Cell;
use std::time::{Duration, Instant};
use std::{fmt, panic::Location};

/// Waits for one of several operations, as crossbeam's `Select` does. For a fixed set,
/// [`select!`](crate::select) is shorter.
///
/// An operation is ready if it would not block, even if it would fail. The protocol has no say in
/// which is chosen: the chosen one is judged when it is completed.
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
    /// The index that the caller knows each operation by.
    indices: Vec<usize>,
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
        self.add(Operation { core: &sender.channel.core, side: Side::Send })
    }

    /// Adds a receive, and gives its index.
    pub fn recv<T>(&mut self, receiver: &'a Receiver<T>) -> usize {
        self.add(Operation { core: &receiver.channel.core, side: Side::Recv })
    }

    fn add(&mut self, operation: Operation<'a>) -> usize {
        self.operations.push(operation);
        self.indices.push(self.next_index);
        self.next_index += 1;
        self.next_index - 1
    }

    /// Removes an operation. The others keep their indices.
    ///
    /// # Panics
    /// If there is no operation with this index.
    #[track_caller]
    pub fn remove(&mut self, index: usize) {
        let position = self.indices.binary_search(&index).expect("no operation with this index");
        self.operations.remove(position);
        self.indices.remove(position);
    }

    /// Waits for an operation, which must then be completed.
    ///
    /// # Panics
    /// If the set is empty.
    #[track_caller]
    pub fn select(&mut self) -> SelectedOperation<'a> {
        assert!(!self.operations.is_empty(), "no operations have been added to `Select`");
        self.claim(Patience::Forever, Location::caller())
            .expect("an untimed wait ends with an operation")
    }

    /// Selects an operation that is ready now.
    #[track_caller]
    pub fn try_select(&mut self) -> Result<SelectedOperation<'a>, TrySelectError> {
        self.claim(Patience::None, Location::caller()).ok_or(TrySelectError)
    }

    /// Selects an operation, waiting no longer than `timeout`.
    #[track_caller]
    pub fn select_timeout(
        &mut self,
        timeout: Duration,
    ) -> Result<SelectedOperation<'a>, SelectTimeoutError> {
        self.claim(Patience::lasting(timeout), Location::caller()).ok_or(SelectTimeoutError)
    }

    /// Selects an operation, waiting no later than `deadline`.
    #[track_caller]
    pub fn select_deadline(
        &mut self,
        deadline: Instant,
    ) -> Result<SelectedOperation<'a>, SelectTimeoutError> {
        self.claim(Patience::Until(deadline), Location::caller()).ok_or(SelectTimeoutError)
    }

    /// Waits for an operation to be ready, and gives its index. Nothing is reserved, so use a `try_` call next.
    ///
    /// # Panics
    /// If the set is empty.
    #[track_caller]
    pub fn ready(&mut self) -> usize {
        assert!(!self.operations.is_empty(), "no operations have been added to `Select`");
        self.watch(Patience::Forever, Location::caller())
            .expect("an untimed wait ends with an operation")
    }

    /// The index of an operation that is ready now.
    #[track_caller]
    pub fn try_ready(&mut self) -> Result<usize, TryReadyError> {
        self.watch(Patience::None, Location::caller()).ok_or(TryReadyError)
    }

    /// As [`Select::ready`], waiting no longer than `timeout`.
    #[track_caller]
    pub fn ready_timeout(&mut self, timeout: Duration) -> Result<usize, ReadyTimeoutError> {
        self.watch(Patience::lasting(timeout), Location::caller()).ok_or(ReadyTimeoutError)
    }

    /// As [`Select::ready`], waiting no later than `deadline`.
    #[track_caller]
    pub fn ready_deadline(&mut self, deadline: Instant) -> Result<usize, ReadyTimeoutError> {
        self.watch(Patience::Until(deadline), Location::caller()).ok_or(ReadyTimeoutError)
    }

    fn claim(&self, patience: Patience, at: At) -> Option<SelectedOperation<'a>> {
        let (position, claim) = wait::select(&self.operations, self.first(), patience, at)?;
        Some(SelectedOperation { index: self.indices[position], claim: Some(claim) })
    }

    fn watch(&self, patience: Patience, at: At) -> Option<usize> {
        wait::ready(&self.operations, self.first(), patience, at)
            .map(|position| self.indices[position])
    }

    /// Where the search for a ready operation starts: at random, so that none is starved.
    fn first(&self) -> usize {
        thread_local!(static STATE: Cell<u64> = const { Cell::new(0) });
        if self.biased {
            return 0;
        }
        // Knuth's 64-bit linear congruential generator, of which only the high half is good.
        STATE.set(
            STATE
                .get()
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407),
        );
        (((STATE.get() >> 32) * self.operations.len() as u64) >> 32) as usize
    }
}

impl fmt::Debug for Select<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Select").field("indices", &self.indices).finish_non_exhaustive()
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
pub struct SelectedOperation<'a> {
    index: usize,
    claim: Option<Claim<'a>>,
}

impl<'a> SelectedOperation<'a> {
    /// The index of the chosen operation.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Completes a send.
    #[track_caller]
    pub fn send<T: Message>(self, sender: &Sender<T>, message: T) -> Result<(), SendError<T>> {
        let (channel, at) = (&sender.channel, Location::caller());
        match channel.send_now(
            message,
            Some(self.complete(Operation { core: &channel.core, side: Side::Send })),
            at,
        ) {
            Ok(()) => Ok(()),
            Err(TrySendError::Disconnected(message)) => Err(SendError::Disconnected(message)),
            Err(TrySendError::Stopped(message, error)) => Err(SendError::Stopped(message, error)),
            // The receiver at a rendezvous panicked between its select and its receive.
            Err(TrySendError::Full(message)) => sender.send_slowly(message, at),
        }
    }

    /// Completes a receive. At a rendezvous whose sender is refused, it returns that error too.
    #[track_caller]
    pub fn recv<T: Message>(self, receiver: &Receiver<T>) -> Result<T, RecvError> {
        let (channel, at) = (&receiver.channel, Location::caller());
        match channel
            .recv_claimed(self.complete(Operation { core: &channel.core, side: Side::Recv }), at)
        {
            Ok(message) => Ok(message),
            Err(TryRecvError::Disconnected) => Err(RecvError::Disconnected),
            Err(TryRecvError::Stopped(error)) => Err(RecvError::Stopped(error)),
            // The sender at a rendezvous panicked between its select and its send.
            Err(TryRecvError::Empty) => receiver.recv_at(at),
        }
    }

    #[track_caller]
    fn complete(mut self, with: Operation<'_>) -> Claim<'a> {
        let claim = self
            .claim
            .take()
            .filter(|claim| std::ptr::eq(claim.core, with.core) && claim.side == with.side);
        claim.expect("passed an end that was not selected")
    }
}

impl Drop for SelectedOperation<'_> {
    fn drop(&mut self) {
        assert!(
            self.claim.take().is_none() || std::thread::panicking(),
            "dropped a `SelectedOperation` without completing it"
        );
    }
}

impl fmt::Debug for SelectedOperation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SelectedOperation").field("index", &self.index).finish_non_exhaustive()
    }
}
