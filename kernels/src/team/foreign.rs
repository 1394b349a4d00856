//! A user's channels, behind a wall that keeps the team sound whatever they do.
//!
//! A task points into the kernel's data, so it must reach its own worker, once, while its phase
//! lasts. A user's code sees only a [`Parcel`], which it cannot copy, open or make:
//!
//! - It cannot be *replayed*, because it is not `Clone`.
//! - It cannot be *misdelivered*, to another worker or a later run, because it is sealed with a
//!   number that no other channel of this process has.
//! - *Dropping*, *delaying* or *reordering* it only keeps its phase from ending, and the data lives
//!   as long as the phase.
//!
//! No panic of the user's passes this wall, not even from a destructor.

use super::link::{Halt, Medium, Note};
use super::wiring::{Padding, Wiring};
use crate::guard::catch;
use crate::{Config, Error};
use fastrand::Rng;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// A message of a kernel, for a channel to carry. It cannot be copied or opened.
///
/// ```compile_fail
/// fn replay(parcel: protoll_kernels::Parcel) -> [protoll_kernels::Parcel; 2] {
///     [parcel.clone(), parcel]
/// }
/// ```
pub struct Parcel {
    seal: u64,
    note: Note,
}

impl fmt::Debug for Parcel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Parcel").finish_non_exhaustive()
    }
}

/// The channel that is wanted: one sender, one receiver, and room for at least one message.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Link<'a> {
    /// The role that sends: `master`, or `worker[0]` and so on.
    pub from: &'a str,
    /// The role that receives.
    pub to: &'a str,
    /// How long the other variants spin before they sleep. `None` leaves each to its default.
    pub spin: Option<Duration>,
}

type Wire = dyn Fn(&Config, &mut Rng, &mut Padding) -> Result<Wiring, Error> + Send + Sync;

/// A user's kind of channel.
#[derive(Clone)]
pub struct Channels(pub(super) Arc<Wire>);

impl Channels {
    /// `make` gives a channel as two functions. The first sends, and says whether it could. The
    /// second waits for a message, and gives `None` once the first has been dropped.
    pub fn new<S, R>(make: impl Fn(Link<'_>) -> (S, R) + Send + Sync + 'static) -> Channels
    where
        S: Fn(Parcel) -> bool + Send + 'static,
        R: Fn() -> Option<Parcel> + Send + 'static,
    {
        let make = Arc::new(make);
        Channels(Arc::new(move |config, random, padding| {
            Wiring::new(&Foreign { make: make.clone(), spin: config.spin }, config, random, padding)
        }))
    }
}

struct Foreign<F> {
    make: Arc<F>,
    spin: Option<Duration>,
}

struct Sealed<T> {
    seal: u64,
    /// `None` once it has been dropped.
    end: Option<T>,
}

impl<T> Sealed<T> {
    #[inline]
    fn call<U>(&self, call: impl FnOnce(&T) -> U) -> Result<U, Halt> {
        let end = self.end.as_ref().ok_or(Halt::Disconnected)?;
        catch(|| call(end)).map_err(panicked)
    }

    fn close(&mut self) -> Result<(), Halt> {
        catch(|| drop(self.end.take())).map_err(panicked)
    }
}

/// A run that goes well closes every end, so here it has failed already and has its cause.
impl<T> Drop for Sealed<T> {
    fn drop(&mut self) {
        let _ = self.close();
    }
}

#[cold]
fn panicked(text: String) -> Halt {
    Halt::Broken(format!("panicked: {text}").into())
}

impl<F, S, R> Medium for Foreign<F>
where
    F: Fn(Link<'_>) -> (S, R) + 'static,
    S: Fn(Parcel) -> bool + Send + 'static,
    R: Fn() -> Option<Parcel> + Send + 'static,
{
    type Tx = Sealed<S>;
    type Rx = Sealed<R>;

    fn channel(&self, from: &str, to: &str) -> Result<(Sealed<S>, Sealed<R>), Error> {
        static CHANNELS: AtomicU64 = AtomicU64::new(0);
        let seal = CHANNELS.fetch_add(1, Relaxed);
        let (send, recv) = catch(|| (self.make)(Link { from, to, spin: self.spin }))
            .map_err(|text| Error::Failed(format!("making {from} -> {to} panicked: {text}")))?;
        Ok((Sealed { seal, end: Some(send) }, Sealed { seal, end: Some(recv) }))
    }

    #[inline]
    fn send(tx: &Sealed<S>, note: Note) -> Result<(), Halt> {
        let sent = tx.call(|send| send(Parcel { seal: tx.seal, note }))?;
        if sent { Ok(()) } else { Err(Halt::Disconnected) }
    }

    #[inline]
    fn recv(rx: &Sealed<R>) -> Result<Note, Halt> {
        match rx.call(|recv| recv())? {
            Some(Parcel { seal, note }) if seal == rx.seal => Ok(note),
            Some(_) => Err(Halt::Broken("delivered a message of another channel".into())),
            None => Err(Halt::Disconnected),
        }
    }

    fn close(mut tx: Sealed<S>) -> Result<(), Halt> {
        tx.close()
    }

    fn release(mut rx: Sealed<R>) -> Result<(), Halt> {
        rx.close()
    }
}
