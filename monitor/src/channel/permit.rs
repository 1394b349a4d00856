//! Room in a channel, reserved before there is a message for it, and the other calls of tokio's senders.

use super::end::End;
use super::queue::{Hold, Intent, Side};
use super::wait::{Deadline, Suspension, Waitable};
use super::{SendError, Sender, TrySendError};
use crate::error::{Error, ErrorKind};
use crate::wake::Wake;
use std::panic::Location;
use std::task::{Poll, ready};
use std::{fmt, future::poll_fn};

/// Room for one message. Reserving it is no action, and neither is dropping it: the send is judged.
///
/// ```
/// # let session = protoll_monitor::Session::unchecked().build()?;
/// let (tx, rx) = session.channel::<u8>("a", "b", 1)?;
/// let permit = tx.try_reserve()?;
/// assert!(tx.try_send(1).unwrap_err().is_full());
/// permit.send(2)?;
/// assert_eq!(rx.recv()?, 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Permit<'a, T>(PermitIterator<'a, T>);

/// Room for several messages, as one [`Permit`] for each.
pub struct PermitIterator<'a, T> {
    end: &'a End<T>,
    left: usize,
}

/// A [`Permit`] that owns its sender.
pub struct OwnedPermit<T>(Option<Sender<T>>);

impl<T> Sender<T> {
    /// Waits for room for one message, in turn with the tasks that send.
    #[track_caller]
    pub fn reserve(&self) -> impl Future<Output = Result<Permit<'_, T>, SendError<()>>> {
        let reserving = self.reserve_many(1);
        async { reserving.await.map(Permit) }
    }

    /// Waits for room for `count` messages. It is an error to ask for more than the capacity, so
    /// nothing can be reserved at a rendezvous.
    #[track_caller]
    pub fn reserve_many(
        &self,
        count: usize,
    ) -> impl Future<Output = Result<PermitIterator<'_, T>, SendError<()>>> {
        let (mut waiting, at) = (Waiting(&self.end, Suspension::default()), Location::caller());
        poll_fn(move |context| {
            let (Waiting(end, suspension), waker) = (&mut waiting, context.waker());
            if let Some(capacity) = end.queue.capacity.filter(|&capacity| capacity < count) {
                let report = format!("cannot reserve room for {count} in a channel of {capacity}");
                return Poll::Ready(Err(SendError::Stopped(
                    (),
                    Error::new(ErrorKind::Setup, report),
                )));
            }
            let was = suspension.hold;
            suspension.spend(waker);
            ready!(suspension.resume(*end, waker));
            loop {
                match end.try_reserve(count, &mut suspension.hold) {
                    Err(TrySendError::Full(())) => {}
                    reserved => {
                        return suspension.complete(was, reserved.map_err(TrySendError::untimed));
                    }
                }
                let enlist = |wake, hold: &mut _| {
                    end.queue.lock(Side::Send).await_unit(
                        Side::Send,
                        Intent::Room(count),
                        wake,
                        hold,
                    )
                };
                ready!(suspension.suspend(*end, Side::Send, waker, at, enlist));
            }
        })
    }

    /// As [`Sender::reserve`], for a permit that borrows nothing.
    pub async fn reserve_owned(self) -> Result<OwnedPermit<T>, SendError<()>> {
        std::mem::forget(self.reserve().await?);
        Ok(OwnedPermit(Some(self)))
    }

    /// Reserves room for one message if that needs no wait.
    pub fn try_reserve(&self) -> Result<Permit<'_, T>, TrySendError<()>> {
        self.try_reserve_many(1).map(Permit)
    }

    /// Reserves room for `count` messages if that needs no wait.
    pub fn try_reserve_many(
        &self,
        count: usize,
    ) -> Result<PermitIterator<'_, T>, TrySendError<()>> {
        self.end.try_reserve(count, &mut Hold::Nothing)
    }

    /// As [`Sender::try_reserve`], for a permit that borrows nothing. An error hands the sender back.
    pub fn try_reserve_owned(self) -> Result<OwnedPermit<T>, TrySendError<Self>> {
        match self.try_reserve().map(std::mem::forget) {
            Ok(()) => Ok(OwnedPermit(Some(self))),
            Err(TrySendError::Full(())) => Err(TrySendError::Full(self)),
            Err(TrySendError::Disconnected(())) => Err(TrySendError::Disconnected(self)),
            Err(TrySendError::Stopped((), error)) => Err(TrySendError::Stopped(self, error)),
        }
    }

    /// Waits until the channel [is closed](Sender::is_closed).
    pub fn closed(&self) -> impl Future<Output = ()> {
        let mut waiting = Waiting(&self.end, Suspension::default());
        poll_fn(move |context| {
            let Waiting(end, Suspension { hold, .. }) = &mut waiting;
            let wake = Wake::Task(context.waker().clone());
            let mut queue = end.queue.lock(Side::Send);
            queue.leave(Side::Send, std::mem::take(hold));
            match !end.is_closed() && queue.enlist(Side::Send, Intent::End, wake, hold) {
                true => Poll::Pending,
                false => Poll::Ready(()),
            }
        })
    }
}

/// Gives up a sender's wait when its future is dropped.
struct Waiting<'a, T>(&'a End<T>, Suspension);

impl<T> Drop for Waiting<'_, T> {
    fn drop(&mut self) {
        self.1.cancel(self.0, Side::Send);
    }
}

impl<T> End<T> {
    fn try_reserve(
        &self,
        count: usize,
        hold: &mut Hold,
    ) -> Result<PermitIterator<'_, T>, TrySendError<()>> {
        let mut queue = self.queue.lock(Side::Send);
        *hold = queue.redeem(Side::Send, *hold);
        let halted = self.halted(&queue);
        if halted.is_some() || self.is_closed() {
            queue.leave(Side::Send, std::mem::take(hold));
            return Err(
                halted.map_or(TrySendError::Disconnected(()), |it| TrySendError::Stopped((), it))
            );
        } else if queue.status(Side::Send).units() < count {
            return Err(TrySendError::Full(()));
        }
        queue.status(Side::Send).take(count);
        Ok(PermitIterator { end: self, left: count })
    }
}

impl<T> Permit<'_, T> {
    /// Sends `message`, without waiting. That works even after [`Receiver::close`](crate::Receiver::close).
    #[track_caller]
    pub fn send(self, message: T) -> Result<(), SendError<T>> {
        /// Gives the room back if the message's own code panics.
        struct Unused<'a, T>(&'a End<T>, Hold);
        impl<T> Drop for Unused<'_, T> {
            fn drop(&mut self) {
                if self.1 != Hold::Nothing {
                    self.0.leave(Side::Send, self.1);
                }
            }
        }
        let Unused(end, hold) =
            &mut Unused(std::mem::ManuallyDrop::new(self).0.end, Hold::Reserved);
        end.send(message, hold, || Deadline::Never, Location::caller())
            .map_err(TrySendError::untimed)
    }
}

impl<'a, T> Iterator for PermitIterator<'a, T> {
    type Item = Permit<'a, T>;

    fn next(&mut self) -> Option<Permit<'a, T>> {
        self.left = self.left.checked_sub(1)?;
        Some(Permit(PermitIterator { end: self.end, left: 1 }))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl<T> ExactSizeIterator for PermitIterator<'_, T> {}

impl<T> Drop for PermitIterator<'_, T> {
    fn drop(&mut self) {
        if self.left > 0 {
            self.end.queue.lock(Side::Send).status(Side::Send).give(self.left);
        }
    }
}

impl<T> OwnedPermit<T> {
    /// As [`Permit::send`], and gives the sender back.
    #[track_caller]
    pub fn send(mut self, message: T) -> Result<Sender<T>, SendError<T>> {
        let sender = self.0.take().expect("it is taken only as the permit is used up");
        Permit(PermitIterator { end: &sender.end, left: 1 }).send(message)?;
        Ok(sender)
    }

    /// Gives the room up, and the sender back.
    pub fn release(mut self) -> Sender<T> {
        let sender = self.0.take().expect("it is taken only as the permit is used up");
        sender.end.leave(Side::Send, Hold::Reserved);
        sender
    }
}

impl<T> Drop for OwnedPermit<T> {
    fn drop(&mut self) {
        self.0.iter().for_each(|sender| sender.end.leave(Side::Send, Hold::Reserved));
    }
}

macro_rules! debug {
    ($($name:ident $(<$life:lifetime>)?),*) => {$(
        impl<T> fmt::Debug for $name<$($life,)? T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

debug!(Permit<'_>, PermitIterator<'_>, OwnedPermit);
