//! Finds threads and tasks that wait only for each other.
//!
//! Every untimed wait is noted here. A cycle of locks and joins is certain, and the wait that closes
//! it fails. Anything else could be ended by a thread that nobody has seen yet, or cancelled, so it
//! is only suspected: a patrol looks at the [`graph`] a few times in each grace period.
//!
//! Invariant: whoever ends a wait wakes its waiter before it waits itself, and beginning a wait takes
//! the lock held here. So under that lock, a wait that has not been woken is not about to be by a waiter.

mod blocked;
mod graph;
mod state;
mod users;
mod waits;

pub(crate) use blocked::{Need, Target};
pub(crate) use users::{Claim, Handle, SideId, Thread, Users};
pub use waits::{Wait, WaitKind, Waits};

use crate::alarm::Alarm;
use crate::error::log::ErrorLog;
use crate::error::{At, Error, ErrorKind, Facts, place};
use crate::primitive::{Mutex, lock};
use crate::wake::Signal;
use blocked::Blocked;
use graph::Graph;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use state::State;
use std::io::Write;
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::{Duration, Instant};

pub(crate) type WaitId = u64;

/// How many patrols there are in a grace period.
const PATROLS: u32 = 4;

const SPARE: &str =
    "\nhelp: only an end or a `Mailbox` that others were made from keeps the channel open: drop it";

/// What a builder has been told about deadlocks.
#[derive(Default)]
pub(crate) struct Settings {
    pub same_thread: Vec<Vec<String>>,
    pub grace: Duration,
    pub fails_suspected: bool,
}

pub(crate) struct Detector {
    state: Mutex<State>,
    handles: Mutex<Vec<Weak<Handle>>>,
    groups: FxHashMap<Arc<str>, Arc<str>>,
    settings: Settings,
    log: Arc<ErrorLog>,
    alarm: Arc<Alarm>,
}

impl Detector {
    pub fn new(settings: Settings, log: &Arc<ErrorLog>, alarm: &Arc<Alarm>) -> Arc<Detector> {
        let mut groups = FxHashMap::<Arc<str>, Arc<str>>::default();
        for group in &settings.same_thread {
            let roles = group.iter().map(|role| Arc::from(role.as_str()));
            let heads =
                Vec::from_iter(roles.clone().map(|it| groups.get(&it).cloned().unwrap_or(it)));
            let known = groups.values_mut().filter(|head| heads.contains(head));
            known.for_each(|head| head.clone_from(&heads[0]));
            groups.extend(roles.map(|role| (role, heads[0].clone())));
        }
        let (log, alarm, (state, handles)) = (log.clone(), alarm.clone(), Default::default());
        Arc::new(Detector { state, handles, groups, settings, log, alarm })
    }

    /// Learns of one more end of a channel.
    pub fn add_end(&self, role: &Arc<str>, side: SideId) -> Arc<Handle> {
        self.add(Handle::new(role.clone(), Some(side)))
    }

    /// Learns of a thread that is about to start.
    pub fn add_thread(&self, thread: &Arc<Thread>) -> Arc<Handle> {
        let handle = Handle::new(thread.name.clone(), None);
        handle.users.add(thread.id(), Some(thread), 0);
        self.add(handle)
    }

    fn add(&self, handle: Handle) -> Arc<Handle> {
        let (handle, mut handles) = (Arc::new(handle), lock(&self.handles));
        if handles.len() == handles.capacity() {
            handles.retain(|handle| handle.strong_count() > 0);
            let kept = handles.len();
            handles.reserve(kept);
        }
        handles.push(Arc::downgrade(&handle));
        handle
    }

    /// Notes a wait of the calling thread, or of `task`, that ends when `signal` does.
    pub fn begin(
        self: &Arc<Self>,
        needs: SmallVec<[Need; 1]>,
        signal: &Arc<Signal>,
        task: Option<&Waker>,
        at: At,
    ) -> WaitId {
        let wait = Blocked::new(needs, Some(signal.clone()), task, at);
        wait.map_or(0, |wait| self.insert(&mut lock(&self.state), wait))
    }

    /// Notes a wait for a lock or a join, until the result is dropped. If it closes a cycle of
    /// those, the program is told, and it is an error if the policy and the call `may_refuse`.
    pub fn block(
        self: &Arc<Self>,
        need: Need,
        at: At,
        may_refuse: bool,
    ) -> Result<Blocking<'_>, Error> {
        let Some(wait) = Blocked::new([need].into(), None, None, at) else {
            return Ok(Blocking(self, 0));
        };
        let mut state = lock(&self.state);
        let id = self.insert(&mut state, wait);
        let Some(cycle) = state.cycle(id) else { return Ok(Blocking(self, id)) };
        let error =
            report("deadlock: these threads wait for each other", &state.show(&cycle, None), "");
        self.log.fail(&error);
        let refuses = may_refuse && !self.log.policy.is_lenient();
        if refuses {
            // It goes before the lock does, or another thread could be refused for the same cycle.
            state.remove(id);
        } else if let Some(wait) = state.waits.get_mut(&id) {
            (wait.seen.report, wait.seen.verdict) = (Some(error.clone()), Some(error.clone()));
        }
        drop(state);
        let blocking = Blocking(self, id);
        self.log.tell(&error, !refuses);
        if refuses { Err(error) } else { Ok(blocking) }
    }

    fn insert(self: &Arc<Self>, state: &mut State, wait: Blocked) -> WaitId {
        // Loom knows nothing of the alarm's thread.
        if !std::mem::replace(&mut state.is_patrolled, true) && !cfg!(protoll_loom) {
            self.schedule_patrol(state);
        }
        state.insert(wait)
    }

    /// Forgets a wait, and gives the deadlock that ended it if one did.
    pub fn end(&self, id: WaitId) -> Option<Error> {
        // It is dropped once the lock is free: the last waker of a task may drop that task's channels.
        let wait = lock(&self.state).remove(id);
        wait?.seen.verdict
    }

    /// Looking at a wait or an end takes about a microsecond, so a large graph is patrolled less often.
    fn schedule_patrol(self: &Arc<Self>, state: &State) {
        let size = (state.waits.len() + lock(&self.handles).len()) as u64;
        let pause = (self.settings.grace / PATROLS).max(Duration::from_micros(1000 + 10 * size));
        let (own, Some(due)) = (self.clone(), Instant::now().checked_add(pause)) else { return };
        let patrol = move || {
            own.patrol();
            let mut state = lock(&own.state);
            state.is_patrolled = !state.waits.is_empty() || !state.standing.is_empty();
            if state.is_patrolled {
                own.schedule_patrol(&state);
            }
        };
        if let Err(error) = self.alarm.schedule(due, patrol) {
            self.log.fail(&error);
        }
    }

    fn with_graph<R>(&self, state: &mut State, look: impl FnOnce(&State, &Graph<'_>) -> R) -> R {
        state.refresh(&self.log.stoppables);
        let handles = Vec::from_iter(lock(&self.handles).iter().filter_map(Weak::upgrade));
        look(state, &Graph::new(&state.waits, &handles, &self.groups, self.settings.grace))
    }

    /// Reports what is newly stuck, and withdraws what has moved. Gives a suspicion that stands.
    fn patrol(&self) -> Option<Error> {
        let Settings { grace, fails_suspected, .. } = self.settings;
        let mut guard = lock(&self.state);
        let state = &mut *guard;
        let (mut stuck, mut fresh, mut news) = (Vec::new(), Vec::new(), None);
        let oldest = state.waits.values().next();
        if oldest.is_some_and(|wait| wait.since.elapsed() >= grace / PATROLS) {
            self.with_graph(state, |state, graph| {
                stuck = graph.suspects();
                fresh = graph.unreported(&stuck);
                let title = format!("suspected deadlock: nothing has moved here for {grace:?}");
                let has_spare = fresh.iter().any(|&id| graph.waits_for_spare(id));
                let help = if has_spare { SPARE } else { "" };
                news = (!fresh.is_empty())
                    .then(|| report(&title, &state.show(&fresh, Some(graph)), help));
            });
        }
        for (id, wait) in &mut state.waits {
            if fresh.binary_search(id).is_ok() {
                wait.seen.report.clone_from(&news);
            } else if stuck.binary_search(id).is_err() && wait.seen.verdict.is_none() {
                wait.seen.report = None;
            }
        }
        state.standing.extend(news.clone());
        let stands = |error: &Error| {
            let mut reports = stuck.iter().filter_map(|id| state.waits[id].seen.report.as_ref());
            reports.any(|report| Arc::ptr_eq(&report.0, &error.0))
        };
        let withdrawn = Vec::from_iter(state.standing.extract_if(.., |error| !stands(error)));
        let (standing, mut failed) = (state.standing.last().cloned(), Vec::new());
        if let Some(error) = standing.as_ref().filter(|_| fails_suspected) {
            // It is noted before any of the stuck calls can get past the lock.
            self.log.fail(error);
            for id in &stuck {
                let wait = state.waits.get_mut(id).expect("it was just found");
                if let Some(signal) = wait.signal.clone().filter(|signal| signal.notify()) {
                    wait.seen.verdict = Some(error.clone());
                    failed.push(signal);
                }
            }
        }
        drop(guard);
        failed.iter().for_each(|signal| signal.wake());
        let prints = self.log.handler.is_none() && !fails_suspected;
        for at in withdrawn.iter().filter_map(|it| it.0.facts.at).filter(|_| prints) {
            let _ = writeln!(std::io::stderr(), "withdrawn: the wait at {} has moved", place(at));
        }
        news.inspect(|error| self.log.tell(error, true));
        standing
    }

    /// Fails the run if a suspicion stands now.
    pub fn finish(&self) {
        self.patrol().inspect(|error| _ = self.log.fail(error));
    }

    pub fn waits(&self) -> Vec<Wait> {
        self.with_graph(&mut lock(&self.state), |state, graph| {
            // A thread that has been woken is running.
            let waits =
                state.waits.iter().filter(|(_, it)| it.seen.woken.is_none() || it.thread.is_none());
            let (ids, stuck) = (Vec::from_iter(waits.map(|(&id, _)| id)), graph.suspects());
            let mut waits = state.show(&ids, Some(graph));
            for (wait, id) in waits.iter_mut().zip(&ids) {
                wait.is_stuck = stuck.binary_search(id).is_ok();
            }
            waits
        })
    }
}

pub(crate) struct Blocking<'a>(&'a Detector, WaitId);

impl Drop for Blocking<'_> {
    fn drop(&mut self) {
        self.0.end(self.1);
    }
}

fn report(title: &str, waits: &[Wait], help: &str) -> Error {
    let report = waits.iter().fold(title.to_owned(), |report, wait| report + "\n  " + &wait.line());
    let (role, at) = (Some(waits[0].who.clone()), Some(waits[0].at));
    Error::with(ErrorKind::Deadlock, report + help, Facts { role, at, ..Facts::default() })
}
