//! Small random programs, and a search of every schedule of one.

use fastrand::Rng;
use std::collections::BTreeSet;

pub const LOCKS: usize = 2;

/// A send or a receive whose peer has ended just returns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Send(usize),
    Recv(usize),
    /// Receives from either.
    Select(usize, usize),
    Lock(usize),
    Unlock(usize),
    Join(usize),
}

#[derive(Debug)]
pub struct Program {
    pub players: Vec<Vec<Op>>,
    /// Of every channel. There is one from each player to each other.
    pub capacity: usize,
}

/// How many steps each player has made, its end being one, and the length of each channel.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct State(Vec<usize>, Vec<Vec<usize>>);

impl Program {
    /// Sends and receives that match, and then a few changes that may or may not do harm.
    pub fn random(random: &mut Rng, has_locks: bool) -> Program {
        let count = random.usize(2..=4);
        let mut players = vec![Vec::new(); count];
        for _ in 0..random.usize(..8) {
            let from = random.usize(..count);
            let [to, other] = [(); 2].map(|()| (from + random.usize(1..count)) % count);
            players[from].push(Op::Send(to));
            let selects = other != to && random.bool();
            players[to].push(if selects { Op::Select(from, other) } else { Op::Recv(from) });
        }
        for child in 1..count {
            if random.u8(..3) == 0 {
                players[random.usize(..child)].push(Op::Join(child));
            }
        }
        for ops in &mut players {
            if random.bool() {
                random.shuffle(ops);
            }
            for lock in (0..LOCKS).filter(|_| has_locks) {
                if random.u8(..5) < 3 {
                    let start = random.usize(..=ops.len());
                    ops.insert(random.usize(start..=ops.len()), Op::Unlock(lock));
                    ops.insert(start, Op::Lock(lock));
                }
            }
        }
        Program { players, capacity: random.usize(..3) }
    }

    /// Those who have not ended after so many `steps`.
    pub fn unfinished(&self, steps: &[usize]) -> Vec<usize> {
        (0..steps.len()).filter(|&player| steps[player] <= self.players[player].len()).collect()
    }

    /// The steps that the players have made in each state from which nobody can move.
    pub fn ends(&self) -> BTreeSet<Vec<usize>> {
        let count = self.players.len();
        let mut todo = vec![State(vec![0; count], vec![vec![0; count]; count])];
        let (mut seen, mut ends) = (BTreeSet::new(), BTreeSet::new());
        while let Some(state) = todo.pop() {
            if seen.insert(state.clone()) {
                let next =
                    self.unfinished(&state.0).into_iter().flat_map(|own| self.moves(&state, own));
                let before = todo.len();
                todo.extend(next);
                ends.extend((todo.len() == before).then(|| state.0.clone()));
            }
        }
        ends
    }

    fn moves(&self, State(steps, lengths): &State, own: usize) -> Vec<State> {
        let has_ended = |player: usize| steps[player] > self.players[player].len();
        let next_op = |player: usize| self.players[player].get(steps[player]).copied();
        let step = |change: &dyn Fn(&mut State)| {
            let mut next = State(steps.clone(), lengths.clone());
            next.0[own] += 1;
            change(&mut next);
            Some(next)
        };
        let receive = |from: usize| match lengths[from][own] {
            1.. => step(&|next| next.1[from][own] -= 1),
            0 if has_ended(from) => step(&|_| ()),
            0 if self.capacity == 0 && next_op(from) == Some(Op::Send(own)) => {
                step(&|next| next.0[from] += 1)
            }
            0 => None,
        };
        let holds = |player: usize, lock| {
            let done = || self.players[player].iter().take(steps[player]);
            done().any(|&op| op == Op::Lock(lock)) && done().all(|&op| op != Op::Unlock(lock))
        };
        Vec::from_iter(match next_op(own) {
            Some(Op::Select(one, other)) => {
                return [one, other].into_iter().filter_map(receive).collect();
            }
            Some(Op::Recv(from)) => receive(from),
            Some(Op::Send(to)) if !has_ended(to) => {
                step(&|next| next.1[own][to] += 1).filter(|_| lengths[own][to] < self.capacity)
            }
            Some(Op::Lock(lock)) if (0..steps.len()).any(|player| holds(player, lock)) => None,
            Some(Op::Join(child)) if !has_ended(child) => None,
            _ => step(&|_| ()),
        })
    }
}
