//! Wires one variant's channels into a star or a ring.
//!
//! Where a channel lies in memory changes its speed by as much as a fifth. So channels are made in
//! shuffled order behind random padding, which turns that bias into noise from run to run.

use super::fanout::{Hub, Spokes};
use super::link::Medium;
use super::roles::{Carrier, Channel, End, Master, Post, Role, Worker};
use super::solo::Solo;
use crate::{Config, Error, Shape, Workload};
use fastrand::Rng;

/// The channels of one medium, dealt to their roles.
pub(super) struct Wiring {
    pub actions_per_phase: u64,
    pub carrier: Box<dyn Carrier>,
    /// The sides of the workers from 1 up.
    pub posts: Vec<Box<dyn Post>>,
}

/// Holds memory, to move whatever is allocated after it.
#[derive(Default)]
pub(crate) struct Padding(Vec<Vec<u8>>);

impl Padding {
    /// Calls `make` for each index in shuffled order, each time behind up to `most_bytes` more of
    /// padding. The results are in the order of their indices.
    pub fn scatter<T>(
        &mut self,
        random: &mut Rng,
        count: usize,
        most_bytes: usize,
        mut make: impl FnMut(usize, &mut Rng, &mut Padding) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut order = Vec::from_iter(0..count);
        random.shuffle(&mut order);
        let mut made = Vec::from_iter((0..count).map(|_| None));
        for index in order {
            self.0.push(std::hint::black_box(Vec::with_capacity(random.usize(1..=most_bytes))));
            made[index] = Some(make(index, random, self)?);
        }
        Ok(made.into_iter().flatten().collect())
    }
}

/// The channels of a shape. A star has each worker's inbox and then its outbox; a ring goes round.
pub(super) fn routes(shape: Shape, workers: usize) -> Vec<(Role, Role)> {
    let workers = (0..workers).map(Role::Worker);
    match shape {
        Shape::Star | Shape::Relay => {
            workers.flat_map(|worker| [(Role::Master, worker), (worker, Role::Master)]).collect()
        }
        Shape::Ring => {
            let senders = [Role::Master].into_iter().chain(workers.clone());
            senders.zip(workers.chain([Role::Master])).collect()
        }
    }
}

impl Wiring {
    pub fn new<M: Medium>(
        medium: &M,
        config: &Config,
        random: &mut Rng,
        padding: &mut Padding,
    ) -> Result<Wiring, Error> {
        let shape = config.protocol;
        let routes = routes(shape, config.threads);
        let channels = padding.scatter(random, routes.len(), 512, |index, _, _| {
            let (from, to) = routes[index];
            let (tx, rx) = medium.channel(&from.to_string(), &to.to_string())?;
            Ok((End { end: tx, from, to }, End { end: rx, from, to }))
        })?;
        let (carrier, posts): (Box<dyn Carrier>, _) = match config.workload {
            Workload::Solo => (Box::new(Solo::<M>::new(channels, shape, config.seed)), Vec::new()),
            workload => cast::<M>(channels, shape, workload),
        };
        Ok(Wiring { actions_per_phase: shape.actions(config.threads), carrier, posts })
    }
}

/// Deals the ends of [`routes`] to their roles.
fn cast<M: Medium>(
    channels: Vec<Channel<M>>,
    shape: Shape,
    workload: Workload,
) -> (Box<dyn Carrier>, Vec<Box<dyn Post>>) {
    let (senders, receivers): (Vec<_>, Vec<_>) = channels.into_iter().unzip();
    let (outboxes, senders): (Vec<_>, Vec<_>) =
        senders.into_iter().partition(|end| end.from == Role::Master);
    let (inboxes, receivers): (Vec<_>, Vec<_>) =
        receivers.into_iter().partition(|end| end.to == Role::Master);
    let ends = receivers.into_iter().zip(senders).enumerate();
    let mut workers =
        ends.map(|(index, (inbox, outbox))| Worker::<M> { index, shape, inbox, outbox });
    if workload == Workload::Fanout {
        return (
            Box::new(Hub::<M> { outboxes, inboxes }),
            vec![Box::new(Spokes(workers.collect()))],
        );
    }
    let first = workers.next().expect("a team has a worker");
    let posts = workers.map(|worker| Box::new(worker) as Box<dyn Post>).collect();
    (Box::new(Master { outboxes, inboxes, first }), posts)
}
