//! The `fanout` workload's lane: the master alone on one thread, and all workers on another.
//!
//! Every message of the star then crosses cores, however many workers there are. So two cores show
//! what a round costs the master of a large team.

use super::job::Sums;
use super::link::{Medium, Task};
use super::roles::{self, Carrier, End, Leave, Post, Worker};
use crate::Error;

pub(super) struct Hub<M: Medium> {
    pub outboxes: Vec<End<M::Tx>>,
    pub inboxes: Vec<End<M::Rx>>,
}

impl<M: Medium> Carrier for Hub<M> {
    fn phase(&mut self, task: Task) -> Result<Sums, Error> {
        roles::scatter::<M>(&self.outboxes, task)?;
        roles::gather::<M>(&self.inboxes, task.number)
    }

    fn close(self: Box<Self>) -> Result<(), Error> {
        self.outboxes.into_iter().try_for_each(roles::close::<M>)?;
        self.inboxes.into_iter().try_for_each(roles::await_close::<M>)
    }
}

/// All the workers, served in turn.
pub(super) struct Spokes<M: Medium>(pub Vec<Worker<M>>);

impl<M: Medium> Post for Spokes<M> {
    fn serve(&mut self, lane: u8) -> Result<Leave, Error> {
        loop {
            let mut next = None;
            for worker in &self.0 {
                let Some(task) = worker.serve_one()? else { return Ok(Leave::Closed) };
                next = task.next;
            }
            if next != Some(lane) {
                return Ok(Leave::For(next));
            }
        }
    }

    fn close(self: Box<Self>) -> Result<(), Error> {
        self.0.into_iter().try_for_each(|worker| {
            roles::await_close::<M>(worker.inbox)?;
            roles::close::<M>(worker.outbox)
        })
    }
}
