//! The `solo` workload's lane: one thread plays every role, which isolates the cost of an action.
//!
//! The order of actions is worked out before the clock starts. In a star it is a random interleaving
//! of the workers' exchanges; a ring and a relay allow only one order.

use super::job::Sums;
use super::link::{Medium, Note, Task};
use super::roles::{self, Carrier, Channel};
use crate::{Error, Shape};
use fastrand::Rng;

/// How many different orders a star goes through before they repeat.
const ORDERS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Act {
    SendTask,
    SendDone,
    Receive,
}

/// An action, on a channel numbered as in `wiring::routes`.
type Move = (u32, Act);

pub(super) struct Solo<M: Medium> {
    channels: Vec<Channel<M>>,
    orders: Vec<Vec<Move>>,
    played: usize,
    /// What a reply adds to the count of workers. A ring has one reply more than it has workers.
    extra_replies: f64,
}

impl<M: Medium> Solo<M> {
    /// Lanes with the same seed play the same orders.
    pub fn new(channels: Vec<Channel<M>>, shape: Shape, seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let orders =
            (0..ORDERS).map(|_| order(shape, channels.len() as u32, &mut random)).collect();
        Solo { channels, orders, played: 0, extra_replies: f64::from(shape == Shape::Ring) }
    }
}

fn order(shape: Shape, channels: u32, random: &mut Rng) -> Vec<Move> {
    let pass = |channel, send| [(channel, send), (channel, Act::Receive)];
    if shape == Shape::Ring {
        let lap = |send| (0..channels).flat_map(move |channel| pass(channel, send));
        return lap(Act::SendTask).chain(lap(Act::SendDone)).collect();
    }
    let exchange = |worker: u32| {
        pass(2 * worker, Act::SendTask).into_iter().chain(pass(2 * worker + 1, Act::SendDone))
    };
    let mut exchanges: Vec<_> = (0..channels / 2).map(exchange).collect();
    let mut turns: Vec<usize> = (0..exchanges.len()).flat_map(|worker| [worker; 4]).collect();
    if shape == Shape::Star {
        random.shuffle(&mut turns);
    }
    turns.into_iter().filter_map(|worker| exchanges[worker].next()).collect()
}

impl<M: Medium> Carrier for Solo<M> {
    /// Leaves the task's job alone, and gives the number of workers whose reply arrived.
    fn phase(&mut self, task: Task) -> Result<Sums, Error> {
        self.played += 1;
        let notes = [Note::Task(task), Note::Done { number: task.number, sums: Sums::default() }];
        let mut replies = 0;
        for &(channel, act) in &self.orders[self.played % ORDERS] {
            let (tx, rx) = &self.channels[channel as usize];
            if act == Act::Receive {
                let note = M::recv(&rx.end).map_err(|halt| rx.halted(halt, "a message"))?;
                replies += u32::from(matches!(note, Note::Done { .. }));
            } else {
                M::send(&tx.end, notes[act as usize]).map_err(|halt| tx.halted(halt, "a send"))?;
            }
        }
        Ok(Sums([f64::from(replies) - self.extra_replies, 0.0, 0.0]))
    }

    fn close(self: Box<Self>) -> Result<(), Error> {
        self.channels.into_iter().try_for_each(|(tx, rx)| {
            roles::close::<M>(tx)?;
            roles::await_close::<M>(rx)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_is_shuffled_but_keeps_each_worker_in_order() {
        let mut random = Rng::with_seed(1);
        let relay = order(Shape::Relay, 16, &mut random);
        let star = order(Shape::Star, 16, &mut random);
        assert_ne!(star, relay);
        assert_ne!(star, order(Shape::Star, 16, &mut random));
        let mut by_worker = star;
        by_worker.sort_by_key(|(channel, _)| channel / 2);
        assert_eq!(by_worker, relay);
    }
}
