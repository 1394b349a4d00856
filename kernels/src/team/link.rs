//! The messages of a team, and the little that it needs of a channel.
//!
//! Every variant waits the same way: it spins for the configured time, and then sleeps. With no
//! such time, each waits as its library does by itself.

use super::job::{Job, Sums};
use crate::Error;
use crossbeam_channel::TryRecvError;
use protoll_monitor::{Message, Receiver, RecvError, SendError, Sender, Session, Value};
use std::time::{Duration, Instant};

/// An order to run one phase.
#[derive(Clone, Copy, Debug)]
pub(super) struct Task {
    pub label: &'static str,
    pub job: Job,
    /// Counts the phases of a run, wrapping round.
    pub number: u32,
    /// The lane that brings the next task. `None` has the worker wait to be told on its side channel.
    pub next: Option<u8>,
}

/// All that the roles say to each other. A word-sized tag keeps copies aligned, which is faster.
#[derive(Clone, Copy, Debug)]
#[repr(u64)]
pub(super) enum Note {
    Task(Task),
    /// The reply to phase `number`.
    Done {
        number: u32,
        sums: Sums,
    },
}

impl Note {
    /// The phase that this orders or answers.
    pub fn number(&self) -> u32 {
        match *self {
            Note::Task(Task { number, .. }) | Note::Done { number, .. } => number,
        }
    }
}

impl Message for Note {
    #[inline]
    fn label(&self) -> &'static str {
        match self {
            Note::Task(task) => task.label,
            Note::Done { .. } => "Done",
        }
    }

    fn value(&self) -> Option<Value> {
        Some(self.number().into())
    }
}

/// Why an action did not happen.
#[derive(Debug)]
pub(super) enum Halt {
    /// The other end is closed or gone.
    Disconnected,
    /// A monitor has stopped the session.
    Stopped(protoll_monitor::Error),
    /// A user's channel did what this says.
    Broken(Box<str>),
}

impl<T> From<SendError<T>> for Halt {
    #[inline]
    fn from(error: SendError<T>) -> Halt {
        match error {
            SendError::Disconnected(_) => Halt::Disconnected,
            SendError::Stopped(_, error) => Halt::Stopped(error),
        }
    }
}

/// A kind of channel.
pub(super) trait Medium: 'static {
    type Tx: Send;
    type Rx: Send;

    /// A channel of capacity 1 between two roles.
    fn channel(&self, from: &str, to: &str) -> Result<(Self::Tx, Self::Rx), Error>;
    fn send(tx: &Self::Tx, note: Note) -> Result<(), Halt>;
    fn recv(rx: &Self::Rx) -> Result<Note, Halt>;
    fn close(tx: Self::Tx) -> Result<(), Halt>;
    /// Drops a receiver that has seen its channel closed.
    fn release(_rx: Self::Rx) -> Result<(), Halt> {
        Ok(())
    }
}

impl Medium for Session {
    type Tx = Sender<Note>;
    type Rx = Receiver<Note>;

    fn channel(&self, from: &str, to: &str) -> Result<(Self::Tx, Self::Rx), Error> {
        Session::channel(self, from, to, 1).map_err(Error::from_session)
    }

    #[inline(always)]
    fn send(tx: &Self::Tx, note: Note) -> Result<(), Halt> {
        Ok(tx.send(note)?)
    }

    #[inline(always)]
    fn recv(rx: &Self::Rx) -> Result<Note, Halt> {
        rx.recv().map_err(|error| match error {
            RecvError::Disconnected => Halt::Disconnected,
            RecvError::Stopped(error) => Halt::Stopped(error),
        })
    }

    fn close(tx: Self::Tx) -> Result<(), Halt> {
        Ok(tx.close()?)
    }
}

/// Crossbeam's channels.
pub(super) struct Plain {
    pub spin: Option<Duration>,
}

/// A crossbeam receiver that spins before it sleeps. Left alone it would sleep within microseconds.
pub(super) struct Patient<T> {
    receiver: crossbeam_channel::Receiver<T>,
    /// Zero goes straight to crossbeam's own `recv`.
    spin: Duration,
}

pub(super) fn patient_channel<T>(
    spin: Option<Duration>,
) -> (crossbeam_channel::Sender<T>, Patient<T>) {
    let (sender, receiver) = crossbeam_channel::bounded(1);
    (sender, Patient { receiver, spin: spin.unwrap_or_default() })
}

impl<T> Patient<T> {
    /// The next message, or `None` once the sender is gone.
    #[inline]
    pub fn recv(&self) -> Option<T> {
        const POLLS_PER_CLOCK_READING: u32 = 64;
        let (mut polls, mut start) = (0u32, None);
        while !self.spin.is_zero() {
            match self.receiver.try_recv() {
                Ok(message) => return Some(message),
                Err(TryRecvError::Disconnected) => return None,
                Err(TryRecvError::Empty) => polls = polls.wrapping_add(1),
            }
            if polls % POLLS_PER_CLOCK_READING == 0
                && start.get_or_insert_with(Instant::now).elapsed() >= self.spin
            {
                break;
            }
            std::hint::spin_loop();
        }
        self.receiver.recv().ok()
    }
}

impl Medium for Plain {
    type Tx = crossbeam_channel::Sender<Note>;
    type Rx = Patient<Note>;

    fn channel(&self, _: &str, _: &str) -> Result<(Self::Tx, Self::Rx), Error> {
        Ok(patient_channel(self.spin))
    }

    // A team never sends into a full channel, so only receiving has to spin.
    #[inline(always)]
    fn send(tx: &Self::Tx, note: Note) -> Result<(), Halt> {
        tx.send(note).map_err(|_| Halt::Disconnected)
    }

    #[inline(always)]
    fn recv(rx: &Self::Rx) -> Result<Note, Halt> {
        rx.recv().ok_or(Halt::Disconnected)
    }

    fn close(_: Self::Tx) -> Result<(), Halt> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::thread;

    #[test]
    fn the_baseline_does_not_allocate_each_time_that_it_sleeps() {
        for spin in [None, Some(Duration::ZERO), Some(Duration::from_micros(10))] {
            let (tx, rx) = patient_channel(spin);
            thread::spawn(move || {
                for _ in 0..20 {
                    thread::sleep(Duration::from_millis(1));
                    tx.send(()).unwrap();
                }
            });
            let receive = || assert_eq!(std::iter::from_fn(|| rx.recv()).count(), 20);
            // The first sleep makes the thread's context and the channel's list of waiters.
            assert!(allocation_counter::measure(receive).count_total <= 3, "{spin:?}");
        }
    }
}
