//! What the master and the workers do in one phase of a star, a ring or a relay.
//!
//! A phase succeeds only when a reply with its own number has come from, or through, every worker. So
//! a stray message can fail a run, but cannot end a phase while a worker is still computing.
//!
//! The steps are always inlined. Out of line they copy each note again, and a round of any variant
//! takes a fifth longer.

use super::job::Sums;
use super::link::{Halt, Medium, Note, Task};
use crate::{Error, Shape};
use protoll_monitor::Message;
use std::fmt;

/// A party to the protocol.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Master,
    Worker(usize),
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Role::Master => f.write_str("master"),
            Role::Worker(index) => write!(f, "worker[{index}]"),
        }
    }
}

/// One end of the channel `from -> to`, which can say what went wrong on it.
pub(super) struct End<T> {
    pub end: T,
    pub from: Role,
    pub to: Role,
}

/// Both ends of a channel.
pub(super) type Channel<M> = (End<<M as Medium>::Tx>, End<<M as Medium>::Rx>);

impl<T> End<T> {
    #[cold]
    pub fn halted(&self, halt: Halt, due: &str) -> Error {
        let End { from, to, .. } = self;
        match halt {
            Halt::Stopped(error) => Error::from_session(error),
            Halt::Broken(what) => Error::Failed(format!("the channel {from} -> {to} {what}")),
            Halt::Disconnected => {
                Error::Failed(format!("{from} -> {to} was closed when only {due} was allowed"))
            }
        }
    }

    #[cold]
    fn unexpected(&self, note: Note, due: &str) -> Error {
        let (label, number) = (note.label(), note.number());
        let End { from, to, .. } = self;
        Error::Failed(format!(
            "{from} sent {label} of phase {number} to {to} when only {due} was allowed"
        ))
    }
}

#[inline(always)]
fn send<M: Medium>(outbox: &End<M::Tx>, note: Note) -> Result<(), Error> {
    M::send(&outbox.end, note).map_err(|halt| outbox.halted(halt, "a send"))
}

#[inline(always)]
fn recv_task<M: Medium>(inbox: &End<M::Rx>) -> Result<Task, Error> {
    match M::recv(&inbox.end) {
        Ok(Note::Task(task)) => Ok(task),
        Ok(other) => Err(inbox.unexpected(other, "a task")),
        Err(halt) => Err(inbox.halted(halt, "a task")),
    }
}

#[inline(always)]
fn recv_done<M: Medium>(inbox: &End<M::Rx>, phase: u32) -> Result<Sums, Error> {
    let due = || format!("Done of phase {phase}");
    match M::recv(&inbox.end) {
        Ok(Note::Done { number, sums }) if number == phase => Ok(sums),
        Ok(other) => Err(inbox.unexpected(other, &due())),
        Err(halt) => Err(inbox.halted(halt, &due())),
    }
}

#[inline(always)]
pub(super) fn scatter<M: Medium>(outboxes: &[End<M::Tx>], task: Task) -> Result<(), Error> {
    outboxes.iter().try_for_each(|outbox| send::<M>(outbox, Note::Task(task)))
}

/// Adds the replies to a phase, in the order of their inboxes.
#[inline(always)]
pub(super) fn gather<M: Medium>(inboxes: &[End<M::Rx>], phase: u32) -> Result<Sums, Error> {
    inboxes.iter().try_fold(Sums::default(), |sums, inbox| Ok(sums + recv_done::<M>(inbox, phase)?))
}

pub(super) fn close<M: Medium>(outbox: End<M::Tx>) -> Result<(), Error> {
    let End { end, from, to } = outbox;
    M::close(end).map_err(|halt| End { end: (), from, to }.halted(halt, "a close"))
}

fn release<M: Medium>(inbox: End<M::Rx>) -> Result<(), Error> {
    let End { end, from, to } = inbox;
    M::release(end).map_err(|halt| End { end: (), from, to }.halted(halt, "a close"))
}

pub(super) fn await_close<M: Medium>(inbox: End<M::Rx>) -> Result<(), Error> {
    match M::recv(&inbox.end) {
        Err(Halt::Disconnected) => release::<M>(inbox),
        Ok(note) => Err(inbox.unexpected(note, "a close")),
        Err(halt) => Err(inbox.halted(halt, "a close")),
    }
}

/// The master's side of a lane.
pub(super) trait Carrier {
    /// Has every worker run the task, and adds their sums in worker order.
    fn phase(&mut self, task: Task) -> Result<Sums, Error>;
    /// Who is to blame if a phase panics.
    fn host(&self) -> String {
        Role::Worker(0).to_string()
    }
    /// Closes the lane, and waits until the workers have closed their sides.
    fn close(self: Box<Self>) -> Result<(), Error>;
}

/// A worker's side of a lane.
pub(super) trait Post: Send {
    /// Does tasks until one names another lane than `lane`, or the inbox closes.
    fn serve(&mut self, lane: u8) -> Result<Leave, Error>;
    fn close(self: Box<Self>) -> Result<(), Error>;
}

/// Why a worker leaves a lane.
pub(super) enum Leave {
    /// The next task comes on this lane, or on one that the side channel will name.
    For(Option<u8>),
    Closed,
}

pub(super) struct Worker<M: Medium> {
    pub index: usize,
    pub shape: Shape,
    pub inbox: End<M::Rx>,
    pub outbox: End<M::Tx>,
}

impl<M: Medium> Worker<M> {
    /// Computes this worker's share. In a ring, the others get the task first.
    #[inline(always)]
    fn compute(&self, task: Task) -> Result<Sums, Error> {
        if self.shape == Shape::Ring {
            send::<M>(&self.outbox, Note::Task(task))?;
        }
        // SAFETY: only this worker has this index, which is below the number of shares. It gets each
        // task once, and the phase lasts until it has replied or has been joined.
        Ok(unsafe { task.job.run(self.index) })
    }

    /// Passes this worker's sums on. In a ring, they are added to those of the workers before it.
    #[inline(always)]
    fn reply(&self, number: u32, mut sums: Sums) -> Result<(), Error> {
        if self.shape == Shape::Ring {
            sums = recv_done::<M>(&self.inbox, number)? + sums;
        }
        send::<M>(&self.outbox, Note::Done { number, sums })
    }

    /// Takes one task and replies to it. `None` if the inbox is closed.
    #[inline(always)]
    pub fn serve_one(&self) -> Result<Option<Task>, Error> {
        let task = match M::recv(&self.inbox.end) {
            Ok(Note::Task(task)) => task,
            Ok(other) => return Err(self.inbox.unexpected(other, "a task")),
            Err(Halt::Disconnected) => return Ok(None),
            Err(halt) => return Err(self.inbox.halted(halt, "a task")),
        };
        self.reply(task.number, self.compute(task)?)?;
        Ok(Some(task))
    }
}

impl<M: Medium> Post for Worker<M> {
    fn serve(&mut self, lane: u8) -> Result<Leave, Error> {
        while let Some(task) = self.serve_one()? {
            if task.next != Some(lane) {
                return Ok(Leave::For(task.next));
            }
        }
        Ok(Leave::Closed)
    }

    fn close(self: Box<Self>) -> Result<(), Error> {
        close::<M>(self.outbox)?;
        release::<M>(self.inbox)
    }
}

/// The master, and worker 0 who shares its thread. A ring's master has one outbox and one inbox.
pub(super) struct Master<M: Medium> {
    pub outboxes: Vec<End<M::Tx>>,
    pub inboxes: Vec<End<M::Rx>>,
    pub first: Worker<M>,
}

impl<M: Medium> Master<M> {
    /// Hands worker 0 the task, and plays that worker as far as its sums.
    #[inline(always)]
    fn start_first(&self, task: Task) -> Result<Sums, Error> {
        send::<M>(&self.outboxes[0], Note::Task(task))?;
        self.first.compute(recv_task::<M>(&self.first.inbox)?)
    }

    fn star(&self, task: Task) -> Result<Sums, Error> {
        scatter::<M>(&self.outboxes[1..], task)?;
        self.first.reply(task.number, self.start_first(task)?)?;
        gather::<M>(&self.inboxes, task.number)
    }

    fn ring(&self, task: Task) -> Result<Sums, Error> {
        let own = self.start_first(task)?;
        recv_task::<M>(&self.inboxes[0])?;
        send::<M>(&self.outboxes[0], Note::Done { number: task.number, sums: Sums::default() })?;
        self.first.reply(task.number, own)?;
        recv_done::<M>(&self.inboxes[0], task.number)
    }

    fn relay(&self, task: Task) -> Result<Sums, Error> {
        self.first.reply(task.number, self.start_first(task)?)?;
        let mut sums = Sums::default() + recv_done::<M>(&self.inboxes[0], task.number)?;
        for (outbox, inbox) in self.outboxes.iter().zip(&self.inboxes).skip(1) {
            send::<M>(outbox, Note::Task(task))?;
            sums = sums + recv_done::<M>(inbox, task.number)?;
        }
        Ok(sums)
    }
}

impl<M: Medium> Carrier for Master<M> {
    fn phase(&mut self, task: Task) -> Result<Sums, Error> {
        match self.first.shape {
            Shape::Star => self.star(task),
            Shape::Ring => self.ring(task),
            Shape::Relay => self.relay(task),
        }
    }

    fn close(self: Box<Self>) -> Result<(), Error> {
        let Master { outboxes, inboxes, first } = *self;
        outboxes.into_iter().try_for_each(close::<M>)?;
        await_close::<M>(first.inbox)?;
        close::<M>(first.outbox)?;
        inboxes.into_iter().try_for_each(await_close::<M>)
    }
}
