//! The calls that wait at a queue, in the order in which they came.
//!
//! Each has a node, which it keeps until it leaves. A node that still waits is linked into a line,
//! so joining, waking and leaving all cost O(1).

use super::status::Side;
use crate::wake::{Wake, Woken};
use std::sync::Arc;
use std::task::Waker;

pub(crate) type Key = u32;

/// What a call wants done for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Intent {
    /// To be woken for one unit, which it then competes for. Nobody else is woken for that unit
    /// until it leaves. Reserving the unit would keep running threads waiting for a sleeping one.
    Retry,
    /// To be woken, without standing in anyone's way: nothing tells when a `Stream` is given up.
    Watch,
    /// To be handed so much room, so that no later sender can overtake it.
    Room(usize),
    /// At a rendezvous, for a receiver to take the message that it has left.
    Offer,
    /// At a rendezvous, to be paired. Only a thread may be, since a task can be dropped at any time.
    Meet,
    /// To be woken when no send can succeed any more.
    End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// It is in its line.
    Waiting,
    /// It has been woken for a unit.
    Notified,
    /// It has been woken, and owes nobody a turn.
    Woken,
    /// It has a partner at a rendezvous, and the message is still to come.
    Met,
    /// The message has passed, or has been refused.
    Done,
}

pub(crate) struct Node {
    side: Side,
    pub intent: Intent,
    pub stage: Stage,
    pub is_task: bool,
    wake: Option<Wake>,
    /// The room that it has been handed.
    pub room: usize,
    pub partner: Option<Key>,
    /// At a rendezvous whose events name threads.
    pub thread: Option<Arc<str>>,
    /// Its neighbours in its line, where it has them. A node that is free has the next that is.
    previous: Key,
    next: Key,
}

impl Node {
    #[inline]
    fn line(&self) -> usize {
        match self.intent {
            Intent::Offer | Intent::Meet => PARTIES + self.side as usize,
            Intent::End => ENDING,
            _ => self.side as usize,
        }
    }
}

/// The lines after those of the senders and the receivers that wait for a unit.
const PARTIES: usize = 2;
const ENDING: usize = 4;

#[derive(Clone, Copy, Default)]
struct Line {
    first: Key,
    last: Key,
    len: u32,
}

impl Line {
    #[inline(always)]
    fn first(&self) -> Option<Key> {
        (self.len > 0).then_some(self.first)
    }
}

#[derive(Default)]
#[repr(C)]
pub(crate) struct Waiters {
    /// The usual waiter: a task that found no other receiver waiting. It is woken for any message, and
    /// stands in nobody's way, so it needs no node and has nothing to give back afterwards.
    pub parked: Option<Waker>,
    /// Tells that task from those that were parked before.
    pub ticket: u32,
    nodes: Vec<Node>,
    /// The first node that is free, or the number of nodes, and how many are not.
    free: Key,
    used: u32,
    lines: [Line; 5],
    /// How many of each side are [`Stage::Notified`].
    notified: [usize; 2],
    pub woken: Woken,
}

impl Waiters {
    #[inline]
    pub fn node(&mut self, key: Key) -> &mut Node {
        &mut self.nodes[key as usize]
    }

    #[inline]
    pub fn has_line(&self, side: Side) -> bool {
        self.lines[side as usize].len > 0
    }

    #[inline]
    pub fn is_awaited(&self, side: Side) -> bool {
        self.has_line(side) || (side == Side::Recv && self.parked.is_some())
    }

    #[inline]
    fn wake_parked(&mut self, side: Side) {
        self.woken.notify(self.parked.take_if(|_| side == Side::Recv).map(Wake::Task));
    }

    /// How many of `side` wait for a partner.
    #[inline]
    pub fn parties(&self, side: Side) -> usize {
        self.lines[PARTIES + side as usize].len as usize
    }

    /// Adds a node that is in no line.
    #[inline(always)]
    pub fn add(&mut self, side: Side, intent: Intent, stage: Stage) -> Key {
        let key = self.free;
        if key as usize == self.nodes.len() {
            self.grow();
        }
        let node = &mut self.nodes[key as usize];
        (node.side, node.intent, node.stage, node.is_task, node.room) =
            (side, intent, stage, false, 0);
        (self.free, self.used) = (node.next, self.used + 1);
        key
    }

    #[cold]
    fn grow(&mut self) {
        let (side, intent, stage, next) = (Side::Send, Intent::Retry, Stage::Done, self.free + 1);
        let (is_task, wake, room, partner, thread, previous) = Default::default();
        self.nodes.push(Node {
            side,
            intent,
            stage,
            is_task,
            wake,
            room,
            partner,
            thread,
            previous,
            next,
        });
    }

    /// Adds a node at the end of its line.
    #[inline(always)]
    pub fn join(&mut self, side: Side, intent: Intent, wake: Wake) -> Key {
        let key = self.add(side, intent, Stage::Waiting);
        let node = &mut self.nodes[key as usize];
        let line = &mut self.lines[node.line()];
        (node.is_task, node.previous) = (wake.is_task(), line.last);
        // A node that was free has none to drop.
        std::mem::forget(node.wake.replace(wake));
        match line.len {
            0 => line.first = key,
            _ => self.nodes[line.last as usize].next = key,
        }
        (line.last, line.len) = (key, line.len + 1);
        key
    }

    /// Changes whom a node wakes. It keeps its place.
    pub fn renew(&mut self, key: Key, wake: Wake) {
        let node = self.node(key);
        node.is_task = wake.is_task();
        if let Some(old) = node.wake.replace(wake) {
            self.woken.push(old, false);
        }
    }

    /// Moves a node out of its line and on to `stage`, and gives its wake.
    #[inline(always)]
    fn advance(&mut self, key: Key, stage: Stage) -> Option<Wake> {
        let node = self.node(key);
        let (was, wake) = (std::mem::replace(&mut node.stage, stage), node.wake.take());
        if was == Stage::Waiting {
            let (line, previous, next) = (node.line(), node.previous, node.next);
            let line = &mut self.lines[line];
            line.len -= 1;
            if key == line.first {
                line.first = next;
            } else if key == line.last {
                line.last = previous;
            } else {
                (self.node(previous).next, self.node(next).previous) = (next, previous);
            }
        }
        wake
    }

    #[inline(always)]
    pub fn wake(&mut self, key: Key, stage: Stage) {
        let wake = self.advance(key, stage);
        self.woken.notify(wake);
    }

    /// Removes a node, and gives the room that it was handed.
    #[inline(always)]
    pub fn remove(&mut self, key: Key) -> usize {
        let Node { side, intent, stage, room, partner, .. } = *self.node(key);
        self.notified[side as usize] -= usize::from(stage == Stage::Notified);
        if stage == Stage::Waiting || matches!(intent, Intent::Offer | Intent::Meet) {
            self.detach(key, side, partner);
        }
        self.node(key).next = std::mem::replace(&mut self.free, key);
        self.used -= 1;
        if self.nodes.len() > 1024 && self.used == 0 {
            (self.nodes, self.free) = (Vec::new(), 0);
        }
        room
    }

    fn detach(&mut self, key: Key, side: Side, partner: Option<Key>) {
        if let Some(unused) = self.advance(key, Stage::Done) {
            self.woken.push(unused, false);
        }
        let node = self.node(key);
        (node.partner, node.thread) = (None, None);
        if let Some(partner) = partner {
            self.node(partner).partner = None;
            // A sender has committed itself, but a receiver can look for another.
            if side == Side::Send && self.node(partner).stage == Stage::Met {
                self.wake(partner, Stage::Woken);
            }
        }
    }

    /// Wakes as many of `side` as there are `units` for, and gives the room that it handed out.
    #[inline(always)]
    pub fn serve(&mut self, side: Side, units: usize) -> usize {
        if units > 0 {
            self.wake_parked(side);
        }
        let mut handed = 0;
        while let Some(key) = self.lines[side as usize].first()
            && let spare @ 1.. = (units - handed).saturating_sub(self.notified[side as usize])
        {
            let (node, mut stage) = (self.node(key), Stage::Woken);
            match node.intent {
                Intent::Room(wanted) => {
                    let share = spare.min(wanted - node.room);
                    (node.room, handed) = (node.room + share, handed + share);
                    if node.room < wanted {
                        break;
                    }
                }
                Intent::Retry => stage = Stage::Notified,
                _ => {}
            }
            self.notified[side as usize] += usize::from(stage == Stage::Notified);
            self.wake(key, stage);
        }
        handed
    }

    fn wake_line(&mut self, line: usize) {
        while let Some(key) = self.lines[line].first() {
            self.wake(key, Stage::Woken);
        }
    }

    /// Wakes everyone of `side` who waits for a partner.
    pub fn wake_parties(&mut self, side: Side) {
        self.wake_line(PARTIES + side as usize);
    }

    /// Wakes everyone of `side` who is in a line.
    pub fn wake_all(&mut self, side: Side) {
        self.wake_parked(side);
        self.wake_line(side as usize);
        self.wake_parties(side);
        if side == Side::Send {
            self.wake_ending();
        }
    }

    pub fn wake_ending(&mut self) {
        self.wake_line(ENDING);
    }

    /// Wakes the receivers that have a partner, and leaves them paired.
    pub fn wake_paired(&mut self) {
        for node in self.nodes.iter_mut().filter(|node| node.stage == Stage::Met) {
            self.woken.notify(node.wake.take());
        }
    }

    /// Whether someone of `side` could be met by a call that waits with `own`.
    pub fn has_party(&self, side: Side, own: Option<&Wake>) -> bool {
        let line = self.lines[PARTIES + side as usize];
        let keys = std::iter::successors(Some(line.first), |&key| {
            Some(self.nodes.get(key as usize)?.next)
        });
        keys.take(line.len as usize).map(|key| &self.nodes[key as usize]).any(|party| {
            let (Intent::Meet, Some(Wake::Signal(signal, _))) = (party.intent, &party.wake) else {
                return true;
            };
            let is_own = matches!(own, Some(Wake::Signal(own, _)) if Arc::ptr_eq(own, signal));
            signal.is_waiting() && !is_own
        })
    }

    /// The first of `side` who waits for a partner. An offer stays as it is, and a thread is paired.
    pub fn pair(&mut self, side: Side) -> Option<Key> {
        loop {
            let key = self.lines[PARTIES + side as usize].first()?;
            let node = self.node(key);
            let (Intent::Meet, Some(Wake::Signal(signal, index))) = (node.intent, &node.wake)
            else {
                return Some(key);
            };
            // It fails if the thread has timed out, or another arm of its select has come first.
            let is_paired = signal.pair(*index);
            let wake = self.advance(key, if is_paired { Stage::Met } else { Stage::Woken });
            self.woken.push(wake?, is_paired);
            if is_paired {
                return Some(key);
            }
        }
    }

    /// Adds a node of `side` as the partner of one that has just been paired.
    pub fn meet(&mut self, side: Side, partner: Key) -> Key {
        let own = self.add(side, Intent::Meet, Stage::Met);
        self.node(own).partner = Some(partner);
        self.node(partner).partner = Some(own);
        own
    }
}
