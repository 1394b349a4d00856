//! All the waits of a session, and the certain cycles among them.

use super::blocked::{Blocked, Target};
use super::graph::Graph;
use super::users::{ActorId, Claim};
use super::{Wait, WaitId};
use crate::Error;
use crate::error::stop::Stoppables;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

#[derive(Default)]
pub(super) struct State {
    pub waits: BTreeMap<WaitId, Blocked>,
    last_id: WaitId,
    /// The waits for a lock or a join.
    certain: Vec<WaitId>,
    /// For each task that waits, how many waits it has, and the last id given out when one of them ended.
    tasks: FxHashMap<ActorId, (usize, WaitId)>,
    /// The suspicions that have been reported and not withdrawn.
    pub standing: Vec<Error>,
    pub is_patrolled: bool,
}

impl State {
    pub fn insert(&mut self, wait: Blocked) -> WaitId {
        self.last_id += 1;
        if wait.signal.is_none() {
            self.certain.push(self.last_id);
        } else if wait.thread.is_none() {
            self.tasks.entry(wait.actor).or_default().0 += 1;
        }
        self.waits.insert(self.last_id, wait);
        self.last_id
    }

    /// Brings what each wait knows of itself up to date.
    pub fn refresh(&mut self, calls: &Stoppables) {
        let now = Instant::now();
        for (id, wait) in &mut self.waits {
            wait.seen.woken = wait.seen.woken.or(wait.has_been_woken().then_some(now));
            wait.seen.is_kept = self.tasks.get(&wait.actor).is_some_and(|(_, ended)| ended >= id);
            // A request may have been passed on since.
            if let Target::Reply(key) = wait.needs[0].target
                && let Some(Some(role)) = calls.with(key, |call| call.answerer())
            {
                wait.needs[0].name = role;
            }
        }
    }

    pub fn remove(&mut self, id: WaitId) -> Option<Blocked> {
        let wait = self.waits.remove(&id)?;
        if wait.signal.is_none() {
            self.certain.retain(|&other| other != id);
        } else if wait.thread.is_none() {
            let (count, ended) = self.tasks.get_mut(&wait.actor).expect("its wait was counted");
            (*count, *ended) = (*count - 1, self.last_id);
            if *count == 0 {
                self.tasks.remove(&wait.actor);
            }
        }
        Some(wait)
    }

    /// The shortest cycle of locks and joins through the wait `first`, from there on.
    pub fn cycle(&self, first: WaitId) -> Option<Vec<WaitId>> {
        let (mut paths, mut seen) = (VecDeque::from([vec![first]]), FxHashSet::default());
        while let Some(path) = paths.pop_front() {
            let wait = &self.waits[path.last()?];
            for &other in self.certain.iter().filter(|other| self.waits[other].blocks(wait)) {
                if other == first {
                    return Some(path);
                }
                paths.extend(seen.insert(other).then(|| [&path[..], &[other]].concat()));
            }
        }
        None
    }

    pub fn show(&self, ids: &[WaitId], graph: Option<&Graph<'_>>) -> Vec<Wait> {
        let wanted = self.certain.iter().map(|id| &self.waits[id]);
        let wanted = wanted.filter_map(|wait| Some((wait.claim()?.lock, &wait.needs[0].name)));
        let wanted = FxHashMap::from_iter(wanted);
        let show = |wait: &Blocked| {
            let thread = wait.thread.as_ref().map(|thread| thread.name.clone());
            let who = wait.needs[0].role.clone().or(thread.clone()).unwrap_or_default();
            let roles = graph.and_then(|graph| graph.roles.get(&wait.actor)).into_iter().flatten();
            let is_other = |role: &Arc<str>| *role != who && Some(role) != thread.as_ref();
            let mut also_plays = Vec::from_iter(roles.map(|&role| role.clone()).filter(is_other));
            also_plays.sort_unstable();
            also_plays.dedup();
            let hold = |held: &Claim| Some((Arc::clone(wanted.get(&held.lock)?), held.at));
            Wait {
                who,
                thread,
                also_plays,
                wants: wait.needs.iter().map(|need| (need.kind, need.name.clone())).collect(),
                holds: wait.held.iter().filter_map(hold).collect(),
                at: wait.at,
                waited: wait.since.elapsed(),
                is_woken: wait.seen.woken.is_some(),
                is_stuck: true,
            }
        };
        ids.iter().map(|id| show(&self.waits[id])).collect()
    }
}
