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
    pub fn grow(&mut self, random: &mut Rng, most_bytes: usize) {
        self.0.push(std::hint::black_box(Vec::with_capacity(random.usize(1..=most_bytes))));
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
        let mut routes: Vec<_> = routes(shape, config.threads).into_iter().enumerate().collect();
        random.shuffle(&mut routes);
        let mut channels = Vec::with_capacity(routes.len());
        for (index, (from, to)) in routes {
            padding.grow(random, 512);
            let (tx, rx) = medium.channel(&from.to_string(), &to.to_string())?;
            channels.push((index, (End { end: tx, from, to }, End { end: rx, from, to })));
        }
        channels.sort_by_key(|(index, _)| *index);
        let channels: Vec<Channel<M>> = channels.into_iter().map(|(_, ends)| ends).collect();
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
