//! All the threads, and the order that spawns, joins and messages put on them.

use super::clock::{Clock, Moment, ThreadId};
use super::thread::Thread;
use crate::backlog::{Backlogs, Channel, UNSENT};
use crate::limit::{Limit, Limited};
use crate::name::Name;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

const THREADS: &Limit = &Limit::new(100_000, "threads that nest locks and have not ended");
/// How many idle threads are remembered only for what they have heard of others.
const LISTENERS: usize = 16_384;
/// So many entries of a clock weigh as much as an edge.
const ENTRIES: usize = 16;

/// A thread that may still be joined.
#[derive(Clone, Debug)]
struct Ended {
    clock: Clock,
    /// Whether it was spawned, and nobody has joined it.
    is_awaited: bool,
    /// Its place among the threads that have ended, and the number of its latest event.
    number: u64,
    active: u64,
}

/// The awaited threads that ended too long ago to be kept apart. Joining them all teaches all that
/// they had done. Joining only some teaches nothing, so a cycle with their edges is in doubt.
#[derive(Clone, Debug, Default)]
struct Forgotten {
    clock: Clock,
    /// The sum of the hashes of their names, which stands for the set.
    names: u64,
    /// Who last joined a thread that is not kept, and the same sum of those that it has joined.
    joined: Option<(Name, u64)>,
    /// The latest event of any other ended thread that is not kept.
    others: u64,
}

/// A hash that is good enough to stand for what it is taken of, even in a sum.
pub(super) fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

#[derive(Clone, Debug, Default)]
pub(super) struct Threads {
    pub running: FxHashMap<Name, Box<Thread>>,
    ended: FxHashMap<Name, Ended>,
    /// How many have ended.
    ends: u64,
    forgotten: Forgotten,
    /// What each message in flight knows.
    messages: Backlogs<Name, Clock>,
    /// An edge up to this event may be in an order that the monitor has not kept.
    lost_until: u64,
    ids: ThreadId,
    /// How much has been added since the last sweep.
    pub growth: usize,
}

impl Threads {
    /// The thread of that name. One that acts after its `exit`, as a destructor may, is the same thread.
    #[inline]
    pub fn get(&mut self, name: &Name) -> &mut Box<Thread> {
        self.running.entry(name.clone()).or_insert_with(|| {
            self.growth += 1;
            let mut thread = Box::<Thread>::default();
            if let Some(ended) = self.ended.remove(name) {
                (thread.clock, thread.was_spawned) = (ended.clock, ended.is_awaited);
            }
            thread
        })
    }

    /// The moment that a thread is in.
    pub fn now(&mut self, name: &Name) -> Moment {
        self.running.entry(name.clone()).or_default().clock.now(&mut self.ids)
    }

    /// All that a thread has done so far, for another to learn.
    fn publish(&mut self, name: &Name, event: u64) -> Clock {
        let Some(thread) = self.running.get_mut(name) else {
            return self.ended.get(name).map(|ended| ended.clock.clone()).unwrap_or_default();
        };
        thread.active = event;
        if thread.clock.publish() {
            thread.forget_seen();
        }
        thread.clock.clone()
    }

    fn learn(&mut self, name: &Name, news: &Clock, event: u64) {
        if news.is_blank() {
            return;
        }
        let thread = self.get(name);
        thread.active = event;
        if thread.clock.is_blank() && news.id == 0 {
            thread.clock.past = news.past.clone();
        } else if thread.clock.learn(news.times()) {
            self.growth += thread.clock.past.len() / ENTRIES;
        }
    }

    pub fn spawn(&mut self, parent: &Name, child: &Name, event: u64) {
        let news = self.publish(parent, event);
        self.ended.remove(child);
        let thread = self.get(child);
        (thread.was_spawned, thread.active) = (true, event);
        self.learn(child, &news, event);
    }

    pub fn exit(&mut self, name: &Name) {
        self.get(name);
        let Some(mut thread) = self.running.remove(name) else { return };
        thread.clock.publish();
        self.ends += 1;
        let Thread { clock, was_spawned, active, .. } = *thread;
        let ended = Ended { clock, is_awaited: was_spawned, number: self.ends, active };
        self.ended.insert(name.clone(), ended);
    }

    pub fn join(&mut self, by: &Name, child: &Name, event: u64) {
        if self.running.contains_key(child) {
            self.exit(child);
        }
        let news = match self.ended.get_mut(child) {
            Some(ended) => {
                ended.is_awaited = false;
                ended.clock.clone()
            }
            None => {
                let Forgotten { clock, names, joined, others } = &mut self.forgotten;
                self.lost_until = self.lost_until.max(*others);
                let before = joined.take().filter(|(joiner, _)| joiner == by).map_or(0, |it| it.1);
                let (_, sum) =
                    joined.insert((by.clone(), before.wrapping_add(hash(child.to_string()))));
                if sum == names { clock.clone() } else { Clock::default() }
            }
        };
        self.learn(by, &news, event);
    }

    /// Whether an order that was not followed may have put the edge of `moment` and `event` before
    /// the rest of a cycle.
    pub fn may_have_lost(&self, moment: &Moment, event: u64) -> bool {
        let Forgotten { clock, joined, .. } = &self.forgotten;
        event <= self.lost_until || joined.is_some() && clock.knows(moment)
    }

    pub fn send(&mut self, by: &Name, channel: &Channel, event: u64) -> Limited<()> {
        let news = self.publish(by, event);
        self.messages.push(channel, news, || true)
    }

    pub fn receive(&mut self, by: &Name, channel: &Channel, event: u64) {
        match self.messages.pop(channel) {
            Ok(news) => self.learn(by, &news, event),
            Err(limit) if limit == UNSENT => {}
            Err(_) => self.lost_until = event - 1,
        }
    }

    pub fn rendezvous(&mut self, one: &Name, other: &Name, event: u64) {
        let news = [self.publish(one, event), self.publish(other, event)];
        self.learn(other, &news[0], event);
        self.learn(one, &news[1], event);
    }

    /// Visits every clock, and says whether it is a thread's own.
    pub fn each_clock(&mut self, mut visit: impl FnMut(&mut Clock, bool)) {
        self.running.values_mut().for_each(|thread| visit(&mut thread.clock, true));
        self.ended.values_mut().for_each(|ended| visit(&mut ended.clock, true));
        let messages = self.messages.iter_mut();
        messages.chain([&mut self.forgotten.clock]).for_each(|clock| visit(clock, false));
    }

    /// What a sweep has to look through.
    pub fn size(&mut self) -> usize {
        let (mut size, mut last) = (0, std::ptr::null());
        self.each_clock(|clock, _| {
            let is_new = std::mem::replace(&mut last, clock.past.as_ptr()) != clock.past.as_ptr();
            size += 1 + if is_new { clock.past.len() / ENTRIES } else { 0 };
        });
        size
    }

    pub fn sweep(&mut self, kept: usize) -> Limited<()> {
        self.growth = 0;
        self.forget_ended(kept);
        self.forget_idle()
    }

    /// Keeps the `kept` latest threads that ended, and as many that nobody has joined yet.
    fn forget_ended(&mut self, kept: usize) {
        let awaited = self.ended.values().filter(|ended| ended.is_awaited);
        let last_awaited = awaited.map(|it| it.number).k_largest(kept + 1).nth(kept).unwrap_or(0);
        let last_other = self.ends.saturating_sub(kept as u64);
        let old = self.ended.extract_if(|_, ended| {
            ended.number <= if ended.is_awaited { last_awaited } else { last_other }
        });
        let mut times = FxHashMap::default();
        for (name, ended) in old {
            if !ended.is_awaited {
                self.forgotten.others = self.forgotten.others.max(ended.active);
                continue;
            }
            self.forgotten.names = self.forgotten.names.wrapping_add(hash(name.to_string()));
            for (id, time) in ended.clock.times() {
                let latest = times.entry(id).or_insert(time);
                *latest = time.max(*latest);
            }
        }
        self.forgotten.clock.learn(times.into_iter());
    }

    /// Forgets the oldest idle threads that have made no edge. One that only used a channel has no
    /// `exit` to say that it is gone.
    fn forget_idle(&mut self) -> Limited<()> {
        let is_idle = |thread: &Thread| {
            thread.clock.id == 0 && thread.held.is_empty() && thread.waiting.is_none()
        };
        let idle = self.running.values().filter(|thread| is_idle(thread));
        let mut idle: Vec<u64> = idle.map(|thread| thread.active).collect();
        if let Some(extra) = idle.len().checked_sub(LISTENERS + 1) {
            let last = *idle.select_nth_unstable(extra).1;
            let old = self.running.extract_if(|_, thread| is_idle(thread) && thread.active <= last);
            if old.filter(|(_, thread)| !thread.clock.is_blank()).count() > 0 {
                self.lost_until = self.lost_until.max(last);
            }
        }
        THREADS.admit(self.running.len().saturating_sub(idle.len().min(LISTENERS)))
    }
}
