//! The calls of a session that are asleep: to wake them when it stops, and to find deadlocks.
//!
//! A *player* is a thread, known by the roles that it plays. A sleeper is stuck if every player that
//! could wake it is stuck. Whoever wakes a waiter resolves it before going to sleep itself, and going
//! to sleep takes the lock held here, so a set that is seen to be stuck really is.

use super::control::Side;
use super::shared::Shared;
use super::wait::{Operation, Outcome, Patience, Waiter};
use super::{At, Error, ErrorKind, place};
use crate::primitive::lock;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::fmt::Write;
use std::sync::Arc;

type Player = usize;

#[derive(Default)]
pub(super) struct Sleepers {
    /// By ticket, not by address, so that a run under loom repeats exactly.
    waiters: FxHashMap<u64, Arc<Waiter>>,
    tickets: u64,
    detector: Option<Detector>,
}

#[derive(Default)]
struct Detector {
    players: FxHashMap<Arc<str>, Player>,
    next_player: Player,
    asleep: FxHashMap<Player, Arc<Sleep>>,
    /// The errors that deadlocked calls have yet to pick up, by the waiter's address.
    verdicts: FxHashMap<usize, Error>,
}

struct Sleep {
    waiter: Arc<Waiter>,
    wants: Vec<Want>,
    at: At,
}

struct Want {
    side: Side,
    role: Arc<str>,
    peer: Arc<str>,
    player: Player,
    peer_player: Player,
}

fn address(waiter: &Arc<Waiter>) -> usize {
    Arc::as_ptr(waiter).addr()
}

impl Sleepers {
    /// Detects deadlocks if given the groups of roles that share a thread.
    pub fn new(same_thread: Option<&Vec<Vec<String>>>) -> Sleepers {
        let detector = same_thread.map(|groups| {
            let mut detector = Detector::default();
            for group in groups {
                let joined: Vec<_> =
                    group.iter().map(|role| detector.player(&role.as_str().into())).collect();
                detector
                    .players
                    .values_mut()
                    .filter(|player| joined.contains(player))
                    .for_each(|player| *player = joined[0]);
            }
            detector
        });
        Sleepers { detector, ..Sleepers::default() }
    }

    pub fn wake_all(&self) {
        self.waiters
            .values()
            .filter(|waiter| waiter.resolve(Outcome::Retry))
            .for_each(|waiter| waiter.wake());
    }
}

/// Runs `sleep` with `waiter` known to the sessions of `operations`. Gives the deadlock that ended it, if one did.
pub(super) fn while_asleep(
    waiter: &Arc<Waiter>,
    operations: &[Operation<'_>],
    patience: Patience,
    at: At,
    sleep: impl FnOnce(),
) -> Option<Error> {
    let mut sessions = SmallVec::<[(&Shared, u64); 1]>::new();
    for session in operations.iter().map(|operation| &*operation.core.link.session) {
        if !sessions.iter().any(|(known, _)| std::ptr::eq(*known, session)) {
            sessions.push((session, 0));
        }
    }
    // A session cannot tell what another will do, and a sender that has been met is running.
    let counts = patience == Patience::Forever
        && sessions.len() == 1
        && operations[0].side != Side::Delivery;
    let (mut entered, mut found) = (None, None);
    for (session, ticket) in &mut sessions {
        let mut sleepers = lock(&session.sleepers);
        sleepers.tickets += 1;
        *ticket = sleepers.tickets;
        sleepers.waiters.insert(*ticket, waiter.clone());
        if session.is_stopped() {
            waiter.resolve(Outcome::Retry);
        }
        if let Some(detector) = sleepers.detector.as_mut().filter(|_| counts) {
            let sleep = entered.insert(detector.enter(waiter, operations, at));
            // It is noted before any of the stuck threads can get past this lock.
            found = detector.deadlock_around(sleep).inspect(|error| session.note_failure(error));
        }
    }
    sleep();
    let mut verdict = None;
    for (session, ticket) in &sessions {
        let mut sleepers = lock(&session.sleepers);
        sleepers.waiters.remove(ticket);
        if let Some((detector, sleep)) = sleepers.detector.as_mut().zip(entered.as_ref()) {
            sleep.wants.iter().for_each(|want| drop(detector.asleep.remove(&want.player)));
            verdict = detector.verdicts.remove(&address(waiter));
        }
    }
    found.inspect(|error| sessions[0].0.announce(error));
    verdict
}

impl Detector {
    fn player(&mut self, role: &Arc<str>) -> Player {
        self.players.get(role).copied().unwrap_or_else(|| {
            self.next_player += 1;
            self.players.insert(role.clone(), self.next_player);
            self.next_player
        })
    }

    fn enter(&mut self, waiter: &Arc<Waiter>, operations: &[Operation<'_>], at: At) -> Arc<Sleep> {
        let wants = operations.iter().map(|&Operation { core, side }| {
            let (from, to) = (core.link.from.clone(), core.link.to.clone());
            let (role, peer) = if side == Side::Send { (from, to) } else { (to, from) };
            Want { side, player: self.player(&role), peer_player: self.player(&peer), role, peer }
        });
        let sleep = Arc::new(Sleep { waiter: waiter.clone(), wants: wants.collect(), at });
        self.asleep.extend(sleep.wants.iter().map(|want| (want.player, sleep.clone())));
        sleep
    }

    /// The sleepers that `sleep` depends on, itself first, if none of them can be woken.
    fn stuck<'a>(&'a self, sleep: &'a Arc<Sleep>) -> Option<Vec<&'a Arc<Sleep>>> {
        let (mut stuck, mut seen) = (vec![sleep], FxHashSet::default());
        let mut next = 0;
        while let Some(&current) = stuck.get(next) {
            if !current.waiter.is_waiting() {
                return None;
            }
            for want in &current.wants {
                let peer = self.asleep.get(&want.peer_player)?;
                if !Arc::ptr_eq(peer, sleep) && seen.insert(address(&peer.waiter)) {
                    stuck.push(peer);
                }
            }
            next += 1;
        }
        Some(stuck)
    }

    /// If `sleep` completes a deadlock, fails every call that is stuck.
    fn deadlock_around(&mut self, sleep: &Arc<Sleep>) -> Option<Error> {
        let mut stuck = self.stuck(sleep)?;
        // Those who wait for the cycle from outside it are no less stuck.
        let mut outside: Vec<_> =
            self.asleep.iter().filter(|(_, sleep)| self.stuck(sleep).is_some()).collect();
        outside.sort_by_key(|(player, _)| **player);
        for (_, sleep) in outside {
            if !stuck.iter().any(|known| Arc::ptr_eq(known, sleep)) {
                stuck.push(sleep);
            }
        }
        let error = Error::new(ErrorKind::Deadlock, self.report(&stuck));
        let waiters: Vec<_> = stuck.iter().map(|sleep| sleep.waiter.clone()).collect();
        for waiter in waiters.iter().filter(|waiter| waiter.resolve(Outcome::Retry)) {
            self.verdicts.insert(address(waiter), error.clone());
            waiter.wake();
        }
        Some(error)
    }

    fn report(&self, stuck: &[&Arc<Sleep>]) -> String {
        let mut report = String::from("deadlock: these roles wait only for each other");
        for sleep in stuck {
            let wants = sleep.wants.iter().map(|Want { side, role, peer, peer_player, .. }| {
                let played_with = &self.asleep[peer_player].wants;
                let shared = match played_with.iter().any(|want| want.role == *peer) {
                    true => String::new(),
                    false => format!(" (on the thread of {})", played_with[0].role),
                };
                let verb = if *side == Side::Send { "send to" } else { "receive from" };
                format!("{role} waits to {verb} {peer}{shared}")
            });
            let _ = write!(
                report,
                "\n  {}, at {}",
                wants.collect::<Vec<_>>().join(", or "),
                place(sleep.at)
            );
        }
        report
    }
}
