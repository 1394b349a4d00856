//! Waiting on several sends and receives at once.

use super::call::Call;
use super::end::AsEnd;
use super::queue::{Intent, Side, Status, Ticket, Waiter};
use super::transfer::{Receiving, Sending};
use super::wait::{Operation, Patience, Wait, spin_until_ready};
use super::{ReadyTimeoutError, SelectTimeoutError, TryReadyError, TrySelectError};
use super::{Receiver, RecvError, SendError, Sender};
use crate::Message;
use crate::error::At;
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
        self.add(Operation::new(sender.handle.end(), Side::Send, self.next_index))
    }

    /// Adds a receive, and gives its index.
    pub fn recv<T>(&mut self, receiver: &'a Receiver<T>) -> usize {
        self.add(Operation::new(receiver.handle.end(), Side::Recv, self.next_index))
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

    fn claim(&mut self, patience: Patience, at: At) -> Option<SelectedOperation<'a>> {
        choose(&mut self.operations, self.biased, true, patience, at).map(SelectedOperation::new)
    }

    fn watch(&mut self, patience: Patience, at: At) -> Option<usize> {
        Some(choose(&mut self.operations, self.biased, false, patience, at)?.0.index)
    }
}

impl fmt::Debug for Select<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Select").field("operations", &self.operations.len()).finish_non_exhaustive()
    }
}

/// Waits for one of `operations` to be ready. If asked to `reserve` it, gives the reservation too,
/// unless it is ready only to fail.
#[inline]
fn choose<'a>(
    operations: &mut [Operation<'a>],
    biased: bool,
    reserve: bool,
    patience: Patience,
    at: At,
) -> Option<(Operation<'a>, Option<Ticket>)> {
    let mut ended: Option<(Wait, Vec<Operation<'a>>)> = None;
    loop {
        let scanned = scan(operations, biased, reserve);
        ended.take().into_iter().for_each(|(wait, operations)| wait.end(&operations));
        match scanned {
            Ok(chosen) => return Some(chosen),
            // Each was not ready when it was looked at. Unless none has changed since, there may
            // have been no moment at which none was ready.
            Err(changes) if patience.is_spent() => {
                let statuses = operations.iter().map(|operation| operation.head.status());
                if statuses.fold(0, sum) == changes {
                    return None;
                }
            }
            Err(_) if spin_until_ready(operations, patience) => {}
            Err(_) => {
                let mut wait =
                    Wait::begin(Waiter::thread(), operations.len(), |position, waiter| {
                        let intent =
                            if reserve { Intent::Perform(position) } else { Intent::Watch };
                        operations[position].queue.enlist(operations[position].side, waiter, intent)
                    });
                wait.block(operations, patience, true, at);
                if let Some((position, ticket)) = wait.paired() {
                    wait.end(operations);
                    return Some((operations[position], Some(ticket)));
                }
                // The next scan shuffles the operations.
                ended = Some((wait, operations.to_vec()));
            }
        }
    }
}

fn sum(changes: u32, status: Status) -> u32 {
    changes.wrapping_add(status.changes())
}

/// Tries each operation once, or gives the sum of their queues' changes. It shuffles them as it
/// goes: starting at a random one would favour each that follows a run of idle ones.
#[inline]
fn scan<'a>(
    operations: &mut [Operation<'a>],
    biased: bool,
    reserve: bool,
) -> Result<(Operation<'a>, Option<Ticket>), u32> {
    let mut changes = 0;
    for position in 0..operations.len() {
        if !biased && !cfg!(protoll_loom) {
            operations.swap(position, position + random_below(operations.len() - position));
        }
        let operation @ Operation { queue, head, side, .. } = operations[position];
        let status = head.status();
        if operation.is_stopped() {
            return Ok((operation, None));
        } else if status.may_be_ready(side)
            && let Some(ticket) = queue.select(side, reserve)
        {
            return Ok((operation, ticket));
        }
        changes = sum(changes, status);
    }
    Err(changes)
}

/// Knuth's 64-bit linear congruential generator, of which only the high half is good.
#[inline]
fn random_below(bound: usize) -> usize {
    thread_local!(static STATE: Cell<u64> = const { Cell::new(0) });
    STATE.with(|state| {
        // The increment is odd, and differs from thread to thread.
        let increment = (std::ptr::from_ref(state).addr() as u64).wrapping_mul(0x9e37_79b9) | 1;
        state.set(state.get().wrapping_mul(6_364_136_223_846_793_005).wrapping_add(increment));
        (((state.get() >> 32) * bound as u64) >> 32) as usize
    })
}

/// What `select!` expands to. Its arms lie on the stack.
#[allow(missing_docs)]
pub mod expansion {
    use super::*;

    pub struct Arm<'a>(Operation<'a>);

    #[inline]
    pub fn send<T>(sender: &Sender<T>, index: usize) -> Arm<'_> {
        Arm(Operation::new(sender.handle.end(), Side::Send, index))
    }

    #[inline]
    pub fn recv<T>(receiver: &Receiver<T>, index: usize) -> Arm<'_> {
        Arm(Operation::new(receiver.handle.end(), Side::Recv, index))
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
        let limited = |timeout: Option<Duration>| timeout.map_or(Patience::None, Patience::lasting);
        let (patience, at) = (default.map_or(Patience::Forever, limited), Location::caller());
        choose(&mut arms.map(|arm| arm.0), biased, true, patience, at).map(SelectedOperation::new)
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
    operation: Operation<'a>,
    ticket: Option<Ticket>,
}

impl<'a> SelectedOperation<'a> {
    #[inline]
    fn new((operation, ticket): (Operation<'a>, Option<Ticket>)) -> Self {
        SelectedOperation { operation, ticket }
    }

    /// The index of the chosen operation.
    #[inline]
    pub fn index(&self) -> usize {
        self.operation.index
    }

    /// Completes a send.
    #[track_caller]
    pub fn send<T: Message>(self, sender: &Sender<T>, message: T) -> Result<(), SendError<T>> {
        let end = sender.handle.end();
        let ticket = self.complete(Operation::new(end, Side::Send, 0));
        let at = Location::caller();
        let sent = end.send_quickly(message, ticket.is_some(), at);
        sent.or_else(|message| Call::new(end, Sending::new(message, ticket), at).block_forever())
    }

    /// Completes a receive. At a rendezvous whose sender is refused, it returns that error too.
    #[track_caller]
    pub fn recv<T: Message>(self, receiver: &Receiver<T>) -> Result<T, RecvError> {
        let end = receiver.handle.end();
        let ticket = self.complete(Operation::new(end, Side::Recv, 0));
        let at = Location::caller();
        if let Some(message) = end.recv_quickly(ticket.is_some(), at) {
            return Ok(message);
        }
        Call::new(end, Receiving { ticket, is_selected: true }, at).block_forever()
    }

    #[inline]
    #[track_caller]
    fn complete(self, with: Operation<'_>) -> Option<Ticket> {
        let Operation { queue, side, .. } = self.operation;
        let is_chosen = std::ptr::addr_eq(queue, with.queue) && side == with.side;
        assert!(is_chosen, "passed an end that was not selected");
        std::mem::ManuallyDrop::new(self).ticket
    }
}

impl Drop for SelectedOperation<'_> {
    fn drop(&mut self) {
        let Operation { queue, side, .. } = self.operation;
        self.ticket.into_iter().for_each(|ticket| queue.release(side, ticket));
        assert!(std::thread::panicking(), "dropped a `SelectedOperation` without completing it");
    }
}

impl fmt::Debug for SelectedOperation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SelectedOperation").field("index", &self.index()).finish_non_exhaustive()
    }
}
