//! Finds roles that wait only for each other.
//!
//! A *player* is a role, or the roles that one thread plays. A wait is stuck if every player that
//! could end it is stuck, and a player is stuck if all its threads and tasks are. It may have as many
//! of those as it has clones of any one end.
//!
//! Whoever ends a wait notifies its waiter before it waits itself, and beginning a wait takes the
//! lock held here, so threads that are seen to be stuck really are. A task's wait can be cancelled
//! from outside, so a cycle with a task in it is only suspected, once it has stood for a while.

use crate::alarm::Alarm;
use crate::error::log::ErrorLog;
use crate::error::{At, Error, ErrorKind, Facts, place};
use crate::primitive::{Mutex, lock};
use crate::wake::Signal;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

type Player = Arc<str>;
pub(crate) type WaitId = u64;

/// What a builder has been told about deadlocks.
pub(crate) struct Settings {
    pub same_thread: Vec<Vec<String>>,
    pub grace: Duration,
    pub fails_suspected: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Who {
    Thread,
    /// A task that waits for room or for a reply.
    Task,
    /// A task that waits for its next message. It keeps its player from being stuck.
    IdleTask,
}

/// One of the operations that would end a wait.
pub(crate) struct Want {
    pub role: Arc<str>,
    pub peer: Arc<str>,
    /// What the role waits for, in words that end with its peer.
    pub verb: &'static str,
}

struct Wait {
    who: Who,
    waiter: Arc<Signal>,
    wants: SmallVec<[Want; 1]>,
    at: At,
    /// How many patrols have seen it.
    patrols: u32,
    reported: bool,
    verdict: Option<Error>,
}

/// How many patrols there are in a grace period.
const PATROLS: u32 = 4;

pub(crate) struct Detector {
    graph: Mutex<Graph>,
    grace: Duration,
    fails_suspected: bool,
    log: Arc<ErrorLog>,
    alarm: Arc<Alarm>,
}

#[derive(Default)]
struct Graph {
    /// The player of each role that shares a thread.
    players: FxHashMap<Arc<str>, Player>,
    waits: BTreeMap<WaitId, Wait>,
    waits_of: FxHashMap<Player, BTreeSet<WaitId>>,
    /// The ends that each player has clones of, by address and whether they receive, and how many.
    clones: FxHashMap<Player, FxHashMap<(usize, bool), usize>>,
    last_id: WaitId,
    is_patrolled: bool,
}

impl Detector {
    pub fn new(settings: Settings, log: &Arc<ErrorLog>, alarm: &Arc<Alarm>) -> Arc<Detector> {
        let mut graph = Graph::default();
        for group in &settings.same_thread {
            let roles = group.iter().map(|role| Arc::from(role.as_str()));
            let joined: Vec<Player> =
                roles.clone().map(|role| graph.player(&role).clone()).collect();
            let known = graph.players.values_mut().filter(|player| joined.contains(player));
            known.for_each(|player| player.clone_from(&joined[0]));
            graph.players.extend(roles.map(|role| (role, joined[0].clone())));
        }
        let Settings { grace, fails_suspected, .. } = settings;
        let (log, alarm) = (log.clone(), alarm.clone());
        Arc::new(Detector { graph: Mutex::new(graph), grace, fails_suspected, log, alarm })
    }

    /// Notes a wait. A thread's may complete a deadlock.
    pub fn begin(
        self: &Arc<Self>,
        who: Who,
        waiter: &Arc<Signal>,
        wants: SmallVec<[Want; 1]>,
        at: At,
    ) -> (WaitId, Option<Error>) {
        let graph = &mut *lock(&self.graph);
        graph.last_id += 1;
        let (id, waiter) = (graph.last_id, waiter.clone());
        for want in &wants {
            graph.waits_of.entry(graph.player(&want.role).clone()).or_default().insert(id);
        }
        let wait = Wait { who, waiter, wants, at, patrols: 0, reported: false, verdict: None };
        graph.waits.insert(id, wait);
        if who == Who::Task && !std::mem::replace(&mut graph.is_patrolled, true) {
            self.schedule_patrol();
        }
        (id, (who == Who::Thread).then(|| self.fail_threads(graph, id)).flatten())
    }

    /// Forgets a wait, and gives the deadlock that ended it if one did.
    pub fn end(&self, id: WaitId) -> Option<Error> {
        let graph = &mut *lock(&self.graph);
        let wait = graph.waits.remove(&id)?;
        for want in &wait.wants {
            let player = graph.player(&want.role).clone();
            if graph.waits_of.get_mut(&player).is_some_and(|ids| ids.remove(&id) && ids.is_empty())
            {
                graph.waits_of.remove(&player);
            }
        }
        wait.verdict
    }

    /// Learns that `role` has cloned one of its ends, or has dropped a clone. With one thread fewer,
    /// the others may all be stuck.
    pub fn count_clone(&self, role: &Arc<str>, end: (usize, bool), cloned: bool) -> Option<Error> {
        let graph = &mut *lock(&self.graph);
        let player = graph.player(role).clone();
        let ends = graph.clones.entry(player.clone()).or_default();
        let count = ends.entry(end).or_default();
        *count = if cloned { *count + 1 } else { count.saturating_sub(1) };
        if *count == 0 && ends.remove(&end).is_some() && ends.is_empty() {
            graph.clones.remove(&player);
        }
        let &id = graph.waits_of.get(&player).filter(|_| !cloned)?.first()?;
        self.fail_threads(graph, id)
    }

    /// If the wait `id` is stuck among threads, fails every call that is.
    fn fail_threads(&self, graph: &mut Graph, id: WaitId) -> Option<Error> {
        let mut stuck = graph.stuck_threads(id)?;
        // Those who wait for the cycle from outside it are no less stuck.
        let outside = graph.stuck(|wait| wait.who == Who::Thread, &[false, true]);
        let outside: Vec<_> = outside.into_iter().filter(|id| !stuck.contains(id)).collect();
        stuck.extend(outside);
        let error = graph.report("deadlock: these roles wait only for each other", &stuck);
        self.fail(graph, &stuck, &error);
        Some(error)
    }

    fn fail(&self, graph: &mut Graph, stuck: &[WaitId], error: &Error) {
        // It is noted before any of the stuck calls can get past the graph's lock.
        self.log.fail(error);
        for id in stuck {
            let wait = graph.waits.get_mut(id).expect("it was just found");
            if wait.waiter.notify() {
                wait.verdict = Some(error.clone());
                wait.waiter.wake();
            }
        }
    }

    fn schedule_patrol(self: &Arc<Self>) {
        let (own, pause) = (self.clone(), (self.grace / PATROLS).max(Duration::from_millis(1)));
        let Some(due) = Instant::now().checked_add(pause) else { return };
        if let Err(error) = self.alarm.schedule(due, move || own.patrol()) {
            self.log.fail(&error);
        }
    }

    /// Reports the cycles whose waits have all lasted for the grace period.
    fn patrol(self: &Arc<Self>) {
        let mut graph = lock(&self.graph);
        graph.waits.values_mut().for_each(|wait| wait.patrols = wait.patrols.saturating_add(1));
        graph.is_patrolled = graph.waits.values().any(|wait| wait.who == Who::Task);
        if graph.is_patrolled {
            self.schedule_patrol();
        }
        // Tasks clone senders as a matter of course, so only a shared receiver tells of a pool.
        let stuck = graph.stuck(|w| w.who != Who::IdleTask && w.patrols > PATROLS, &[true]);
        let cycles = graph.cycles(&stuck);
        let is_new = |id| graph.waits[id].who == Who::Task && !graph.waits[id].reported;
        if !cycles.iter().any(is_new) {
            return;
        }
        let title = format!(
            "suspected deadlock: these roles have waited only for each other for {:?}",
            self.grace
        );
        let fresh: Vec<_> = cycles.into_iter().filter(|id| !graph.waits[id].reported).collect();
        let error = graph.report(&title, &fresh);
        graph.waits.iter_mut().for_each(|(id, wait)| wait.reported |= fresh.contains(id));
        if self.fails_suspected {
            self.fail(&mut graph, &Vec::from_iter(stuck), &error);
        }
        drop(graph);
        self.log.tell(&error, true);
    }
}

impl Graph {
    fn player<'a>(&'a self, role: &'a Arc<str>) -> &'a Player {
        self.players.get(role).unwrap_or(role)
    }

    /// The waits of the player of `role`, unless it may have a thread that is not waiting.
    fn all_waits(&self, role: &Arc<str>, sides: &[bool]) -> Option<&BTreeSet<WaitId>> {
        let player = self.player(role);
        let ends = self.clones.get(player).into_iter().flatten();
        let clones = ends.filter(|((_, side), _)| sides.contains(side)).map(|(_, &count)| count);
        let clones = clones.max().unwrap_or(0);
        self.waits_of.get(player).filter(|waits| waits.len() > clones)
    }

    /// The waits that `first` depends on, itself first, if all are threads' and none can end. It
    /// runs whenever a thread sleeps, so it looks no further than it must.
    fn stuck_threads(&self, first: WaitId) -> Option<Vec<WaitId>> {
        let (mut stuck, mut seen) = (vec![first], FxHashSet::from_iter([first]));
        let mut next = 0;
        while let Some(id) = stuck.get(next) {
            let wait = &self.waits[id];
            if wait.who != Who::Thread || !wait.waiter.is_waiting() {
                return None;
            }
            for want in &wait.wants {
                let waits = self.all_waits(&want.peer, &[false, true])?;
                stuck.extend(waits.iter().filter(|&&id| seen.insert(id)));
            }
            next += 1;
        }
        Some(stuck)
    }

    /// The largest set of waits that `count` and depend only on each other.
    fn stuck(&self, counts: impl Fn(&Wait) -> bool, sides: &[bool]) -> BTreeSet<WaitId> {
        let waits = self.waits.iter().filter(|(_, wait)| counts(wait) && wait.waiter.is_waiting());
        self.shrink(waits.map(|(&id, _)| id).collect(), |stuck| {
            let is_stuck = |player: &&Player| {
                self.all_waits(player, sides).is_some_and(|waits| waits.is_subset(stuck))
            };
            let players: FxHashSet<_> = self.waits_of.keys().filter(is_stuck).collect();
            Box::new(move |want| players.contains(self.player(&want.peer)))
        })
    }

    /// `stuck`, without those who only wait for a cycle from outside it.
    fn cycles(&self, stuck: &BTreeSet<WaitId>) -> BTreeSet<WaitId> {
        self.shrink(stuck.clone(), |stuck| {
            let wants = stuck.iter().flat_map(|id| &self.waits[id].wants);
            let awaited: FxHashSet<_> = wants.map(|want| self.player(&want.peer)).collect();
            Box::new(move |want| awaited.contains(self.player(&want.role)))
        })
    }

    /// Removes the waits with a want that fails the test that the rest give, until none does.
    fn shrink<'a>(
        &self,
        mut waits: BTreeSet<WaitId>,
        test: impl Fn(&BTreeSet<WaitId>) -> Box<dyn Fn(&Want) -> bool + 'a>,
    ) -> BTreeSet<WaitId> {
        loop {
            let (before, passes) = (waits.len(), test(&waits));
            waits.retain(|id| self.waits[id].wants.iter().all(&passes));
            if waits.len() == before {
                return waits;
            }
        }
    }

    fn report(&self, title: &str, stuck: &[WaitId]) -> Error {
        let mut report = title.to_owned();
        for wait in stuck.iter().map(|id| &self.waits[id]) {
            let wants = wait.wants.iter().map(|Want { role, peer, verb }| {
                let first = self.waits_of[self.player(peer)].first().expect("it is stuck");
                let played_with = &self.waits[first].wants;
                let shared = match played_with.iter().any(|want| want.role == *peer) {
                    true => String::new(),
                    false => format!(" (on the thread of {})", played_with[0].role),
                };
                format!("{role} waits {verb} {peer}{shared}")
            });
            let wants = wants.collect::<Vec<_>>().join(", or ");
            let _ = write!(report, "\n  {wants}, at {}", place(wait.at));
        }
        let first = &self.waits[&stuck[0]];
        let (role, at) = (Some(first.wants[0].role.clone()), Some(first.at));
        Error::with(ErrorKind::Deadlock, report, Facts { role, at, ..Facts::default() })
    }
}
