//! States, and the moves between them: Go's rules for channels and locks.
//!
//! `let`, `spawn`, `call` and a plain `tau` involve no other thread and no choice, so a thread runs
//! through them as part of the move before. It therefore rests only at a send, a receive, a close,
//! a lock, a choice, or a call that was left folded.
//!
//! An unsafe action, such as a send on a closed channel, changes nothing but its thread. The search
//! reports it, and can go on to judge liveness separately.

use super::program::{Call, Name, NodeId, Op, Program, RETURN};
use crate::threads::{Label, LockOp, UNLABELLED};
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

/// The most calls that one move unfolds, in all and inside one another. The rest wait for a move of
/// their own, so that no move takes long.
const UNFOLDS_PER_MOVE: usize = 4096;
const UNFOLD_DEPTH: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct State {
    pub threads: Vec<Thread>,
    /// Oldest first, in a k-limited search.
    pub channels: Vec<Channel>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Thread {
    /// Where each unfinished call goes on, and last, where the thread stands.
    pub stack: SmallVec<[NodeId; 4]>,
    /// The channels that each of those nodes needs, one node after another.
    pub channels: SmallVec<[u32; 6]>,
    /// Whether this is the thread that a liveness question is about.
    pub watched: bool,
    #[serde(skip)]
    pub label: Label,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Channel {
    pub capacity: u32,
    /// The messages in a channel, or the word of a lock.
    pub count: u32,
    pub closed: bool,
    #[serde(skip)]
    pub label: Label,
}

/// An action that a thread offers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Offer {
    pub thread: usize,
    pub node: NodeId,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Move {
    pub offer: Offer,
    /// The other half of a rendezvous.
    pub receiver: Option<Offer>,
}

/// A statement that ran. A thread or channel is labelled with the number of the entry that made it.
pub(super) struct Entry {
    pub thread: Label,
    pub node: NodeId,
    pub channel: Option<Label>,
    pub partner: Option<Label>,
    /// Whether it was a move, and not run through after one.
    pub chosen: bool,
}

/// Where to write down what runs, when a fault is being explained.
pub(super) type Log<'l> = Option<&'l mut Vec<Entry>>;

impl Thread {
    pub fn at(&self) -> &NodeId {
        self.stack.last().expect("finished threads are dropped")
    }

    /// What makes two threads of one state interchangeable.
    pub fn identity(&self) -> (&[NodeId], &[u32], bool) {
        (&self.stack, &self.channels, self.watched)
    }

    fn channel(&self, program: &Program, name: Name) -> u32 {
        let node = program.node(*self.at());
        self.channels[self.channels.len() - node.needs.len() + node.slot(name)]
    }

    /// The channel that the action at `node`, which this thread offers, is on.
    pub fn subject(&self, program: &Program, node: NodeId) -> Option<usize> {
        program.node(node).op.subject().map(|name| self.channel(program, name) as usize)
    }

    /// Moves on within the current def. `made` is a channel that a `let` has just named.
    fn go_to(&mut self, program: &Program, next: NodeId, made: Option<(Name, u32)>) {
        let meaning = |&name: &Name| match made {
            Some((new, channel)) if new == name => channel,
            _ => self.channel(program, name),
        };
        let kept: SmallVec<[u32; 8]> = program.node(next).needs.iter().map(meaning).collect();
        self.channels.truncate(self.channels.len() - program.node(*self.at()).needs.len());
        self.stack.pop();
        if next != RETURN {
            self.stack.push(next);
            self.channels.extend_from_slice(&kept);
        }
    }

    fn entry(&self, node: NodeId) -> Entry {
        Entry { thread: self.label, node, channel: None, partner: None, chosen: false }
    }

    fn arguments(&self, program: &Program, call: &Call) -> SmallVec<[u32; 8]> {
        call.arguments.iter().map(|&name| self.channel(program, name)).collect()
    }
}

impl State {
    /// Whether `thread` is interchangeable with the one before it.
    pub fn repeats(&self, thread: usize) -> bool {
        thread > 0 && self.threads[thread].identity() == self.threads[thread - 1].identity()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Machine<'p> {
    pub program: &'p Program,
    /// How many channels are tracked. `None` tracks them all, which is exact.
    pub k: Option<usize>,
    /// The stack of the first thread. A `RETURN` in it is left out.
    pub start: [NodeId; 2],
    /// The first so many channels stand for a caller that takes every action at once. They are
    /// closed, since then nothing waits on them or changes them.
    pub parameters: usize,
}

impl<'p> Machine<'p> {
    pub fn exact(program: &'p Program) -> Self {
        Machine { program, k: None, start: [RETURN, program.defs[0].entry], parameters: 0 }
    }

    pub fn start(&self, log: Log<'_>) -> State {
        let stack = SmallVec::from_iter(self.start.into_iter().filter(|&node| node != RETURN));
        let needs = stack.iter().flat_map(|&node| &*self.program.node(node).needs);
        let channels = needs.copied().collect();
        let mut state = State {
            threads: vec![Thread { stack, channels, watched: false, label: UNLABELLED }],
            channels: vec![Channel { closed: true, ..Channel::default() }; self.parameters],
        };
        self.settle(&mut state, 0, log);
        self.reduce(&mut state);
        state
    }

    /// Every move of `state`, but only for the first of threads that are interchangeable.
    pub fn moves(&self, state: &State) -> Vec<Move> {
        let program = self.program;
        let mut moves = Vec::new();
        let (mut senders, mut receivers) = (Vec::new(), Vec::new());
        for (index, thread) in state.threads.iter().enumerate() {
            for &node in program.offers(thread.at()) {
                let offer = Offer { thread: index, node };
                let on = thread.subject(program, node).map(|at| (at, state.channels[at]));
                let alone = match (&program.node(node).op, on) {
                    (_, Some((_, channel))) if channel.closed => true,
                    (Op::Send(_), Some((at, channel))) => {
                        senders.extend((channel.capacity == 0).then_some((at, offer)));
                        channel.count < channel.capacity
                    }
                    (Op::Recv(_), Some((at, channel))) => {
                        receivers.extend((channel.capacity == 0).then_some((at, offer)));
                        channel.count > 0
                    }
                    (Op::Lock(_, op), Some((_, lock))) => !op.waits(lock.count),
                    _ => !self.is_folded(thread),
                };
                if alone && !state.repeats(index) {
                    moves.push(Move { offer, receiver: None });
                }
            }
        }
        for &(channel, offer) in senders.iter().filter(|(_, offer)| !state.repeats(offer.thread)) {
            for &(_, other) in receivers.iter().filter(|&&(on, _)| on == channel) {
                let first = !state.repeats(other.thread) || other.thread == offer.thread + 1;
                if first && other.thread != offer.thread {
                    moves.push(Move { offer, receiver: Some(other) });
                }
            }
        }
        moves
    }

    /// For each thread, whether it is held up at a send, a receive, a `select` or a lock.
    pub fn waiting(&self, state: &State, moves: &[Move]) -> Vec<bool> {
        let mut waiting: Vec<bool> =
            state.threads.iter().map(|thread| !self.is_folded(thread)).collect();
        for offer in moves.iter().flat_map(|step| [Some(step.offer), step.receiver]).flatten() {
            waiting[offer.thread] = false;
        }
        for thread in (0..waiting.len()).filter(|&thread| state.repeats(thread)) {
            waiting[thread] = waiting[thread - 1];
        }
        waiting
    }

    /// A send or a close that is offered on a closed channel, or an unlock of a free lock.
    pub fn unsafe_offer(&self, state: &State) -> Option<Offer> {
        state.threads.iter().enumerate().find_map(|(index, thread)| {
            let node = self.program.offers(thread.at()).iter().find(|&&node| {
                let own = thread.subject(self.program, node).filter(|&at| at >= self.parameters);
                let on = own.map(|at| state.channels[at]);
                match self.program.node(node).op {
                    Op::Send(_) | Op::Close(_) => on.is_some_and(|channel| channel.closed),
                    Op::Lock(_, op) => on.is_some_and(|lock| op.is_unsafe(lock.count)),
                    _ => false,
                }
            });
            node.map(|&node| Offer { thread: index, node })
        })
    }

    /// The action of `offer` if it is on a parameter, which it then names by position.
    pub fn outward_action(&self, state: &State, offer: Offer) -> Option<Op> {
        let on = state.threads[offer.thread].subject(self.program, offer.node);
        let name = on.filter(|&at| at < self.parameters)? as Name;
        Some(match self.program.node(offer.node).op {
            Op::Send(_) => Op::Send(name),
            Op::Recv(_) => Op::Recv(name),
            Op::Lock(_, op) => Op::Lock(name, op),
            _ => Op::Close(name),
        })
    }

    /// Whether `thread` stands at a call with arguments, none of which is tracked.
    pub fn is_folded(&self, thread: &Thread) -> bool {
        let (Some(k), Op::Call(call)) = (self.k, &self.program.node(*thread.at()).op) else {
            return false;
        };
        let oldest = call.arguments.iter().map(|&name| thread.channel(self.program, name)).min();
        oldest.is_some_and(|oldest| oldest as usize >= k)
    }

    /// The reduced state after `step`.
    pub fn apply(&self, state: &State, step: Move, mut log: Log<'_>) -> State {
        let program = self.program;
        let mut state = state.clone();
        let halves = [(Some(step.offer), step.receiver), (step.receiver, Some(step.offer))];
        for (offer, partner) in halves {
            let Some(offer) = offer else { continue };
            let node = program.node(offer.node);
            if let Op::Call(_) = node.op {
                continue;
            }
            let partner = partner.map(|partner| state.threads[partner.thread].label);
            let thread = &mut state.threads[offer.thread];
            let channel = thread.subject(program, offer.node).map(|at| &mut state.channels[at]);
            let on = channel.as_ref().map(|channel| channel.label);
            let entry = Entry { channel: on, partner, chosen: true, ..thread.entry(offer.node) };
            record(&mut log, entry);
            let mut next = node.next;
            match (&node.op, channel.filter(|channel| !channel.closed && partner.is_none())) {
                (Op::Send(_), Some(channel)) => channel.count += 1,
                (Op::Recv(_), Some(channel)) => channel.count -= 1,
                (&Op::Lock(_, op), Some(lock)) => {
                    lock.count = op.apply(lock.count);
                    if op == LockOp::Lock && !LockOp::Drain.waits(lock.count) {
                        lock.count = LockOp::Drain.apply(lock.count);
                        next = program.node(next).next;
                    }
                }
                // What a closed channel still holds makes no difference to any later move.
                (Op::Close(_), Some(channel)) => {
                    *channel = Channel { capacity: 0, count: 0, closed: true, ..*channel };
                }
                _ => {}
            }
            thread.go_to(program, next, None);
        }
        for offer in [Some(step.offer), step.receiver].into_iter().flatten() {
            self.settle(&mut state, offer.thread, log.as_deref_mut());
        }
        self.reduce(&mut state);
        state
    }

    /// Runs a thread, and the threads that it starts, until each rests.
    fn settle(&self, state: &mut State, first: usize, mut log: Log<'_>) {
        let program = self.program;
        let mut unfolds = 0;
        // Each thread comes with the defs that it is inside since the move began, and its stack's
        // height in each. Unfolding one of those again might never end.
        let mut running: SmallVec<[_; 2]> = smallvec![(first, SmallVec::<[_; 4]>::new())];
        let mut turn = 0;
        while let Some((index, inside)) = running.get_mut(turn) {
            let thread = &state.threads[*index];
            let Some(&id) = thread.stack.last() else {
                turn += 1;
                continue;
            };
            let node = program.node(id);
            inside.retain(|&mut (_, height)| height <= thread.stack.len());
            let rests = match &node.op {
                Op::Tau | Op::Let { .. } | Op::Spawn(_) => false,
                Op::Call(call) => {
                    unfolds += 1;
                    unfolds > UNFOLDS_PER_MOVE
                        || inside.len() == UNFOLD_DEPTH
                        || inside.iter().any(|&(def, _)| def == call.def)
                        || self.is_folded(thread)
                }
                _ => true,
            };
            if rests {
                turn += 1;
                continue;
            }
            let label = record(&mut log, thread.entry(id));
            let thread = &mut state.threads[*index];
            match &node.op {
                &Op::Let { name, capacity, .. } => {
                    thread.go_to(program, node.next, Some((name, state.channels.len() as u32)));
                    state.channels.push(Channel { capacity, count: 0, closed: false, label });
                }
                Op::Call(call) => {
                    let arguments = thread.arguments(program, call);
                    thread.go_to(program, node.next, None);
                    let entry = program.defs[call.def].entry;
                    if entry != RETURN {
                        let needs = program.node(entry).needs.iter();
                        thread.channels.extend(needs.map(|&name| arguments[name as usize]));
                        thread.stack.push(entry);
                        inside.push((call.def, thread.stack.len()));
                    }
                }
                Op::Spawn(_) => {
                    let start = id - 1;
                    let needs = program.node(start).needs.iter();
                    let channels = needs.map(|&name| thread.channel(program, name)).collect();
                    thread.go_to(program, node.next, None);
                    let inherited = inside.iter().map(|&(def, _)| (def, 0)).collect();
                    running.push((state.threads.len(), inherited));
                    let stack = smallvec![start];
                    state.threads.push(Thread { stack, channels, watched: false, label });
                }
                _ => thread.go_to(program, node.next, None),
            }
        }
    }
}

/// Returns the entry's number.
fn record(log: &mut Log<'_>, entry: Entry) -> Label {
    log.as_mut().map_or(UNLABELLED, |log| {
        log.push(entry);
        log.len() as Label - 1
    })
}
