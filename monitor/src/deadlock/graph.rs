//! The wait-for graph, built afresh for each look at it.
//!
//! An edge leads from a thread or task to each of its waits, and from a wait to whoever could end
//! it. A node is stuck if no path leads from it to somebody who is running.
//!
//! A *weak* edge is a mere possibility, such as an end that nobody has used. That excuses a program
//! that idles, but not one with a send or a call outstanding: for those, a node that has strong
//! edges loses its weak ones.

use super::users::{ActorId, Claim, Cloned, Handle, SideId, User};
use super::{Blocked, Need, PATROLS, Target, WaitId, WaitKind};
use protoll_core::graph::reachable;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node<'a> {
    /// Anybody who is not known to wait.
    Running,
    Actor(ActorId),
    Wait(WaitId),
    /// Whoever plays this role.
    Role(&'a str),
    /// Whoever could use this side of a queue.
    Side(SideId),
    /// Whoever has an end that nobody is known to have.
    Stranger,
}

const WEAK: bool = true;
const STRONG: bool = false;

pub(super) struct Graph<'a> {
    waits: &'a BTreeMap<WaitId, Blocked>,
    /// In order, since loom needs every run to read the signals alike.
    by_actor: BTreeMap<ActorId, Vec<(WaitId, &'a Blocked)>>,
    /// For each role, the one that stands for all those that share its thread.
    groups: &'a FxHashMap<Arc<str>, Arc<str>>,
    edges: FxHashMap<Node<'a>, Vec<(Node<'a>, bool)>>,
    /// The roles of each thread and task.
    pub roles: FxHashMap<ActorId, Vec<&'a Arc<str>>>,
    /// The waiters that hold each lock.
    holders: FxHashMap<u64, Vec<(ActorId, &'a Claim)>>,
    /// The sides that are only kept open by ends that others were made from.
    spares: FxHashSet<Node<'a>>,
    now: Instant,
    grace: Duration,
}

impl<'a> Graph<'a> {
    pub fn new(
        waits: &'a BTreeMap<WaitId, Blocked>,
        handles: &'a [Arc<Handle>],
        groups: &'a FxHashMap<Arc<str>, Arc<str>>,
        grace: Duration,
    ) -> Self {
        let (by_actor, edges, roles, holders, spares) = Default::default();
        let now = Instant::now();
        let mut graph =
            Graph { waits, by_actor, groups, edges, roles, holders, spares, now, grace };
        for (&id, wait) in waits {
            graph.by_actor.entry(wait.actor).or_default().push((id, wait));
            for claim in &wait.held {
                graph.holders.entry(claim.lock).or_default().push((wait.actor, claim));
            }
        }
        graph.link_roles(handles);
        graph.link_sides(handles);
        graph.link_waits();
        graph.link_stranger(handles);
        // This comes last. A peer that has dropped its end meanwhile has woken its waiter before.
        graph.link_actors();
        graph
    }

    fn link(&mut self, from: Node<'a>, to: Node<'a>, is_weak: bool) {
        self.edges.entry(from).or_default().push((to, is_weak));
    }

    /// Whether a wait has lasted as long as from one patrol to the next, and so is no passing one.
    fn has_stood(&self, wait: &Blocked) -> bool {
        self.now - wait.seen.woken.unwrap_or(wait.since) >= self.grace / PATROLS
    }

    fn actor(&self, actor: ActorId) -> Node<'a> {
        if self.by_actor.contains_key(&actor) { Node::Actor(actor) } else { Node::Running }
    }

    fn role(&self, role: &'a Arc<str>) -> Node<'a> {
        Node::Role(self.groups.get(role).unwrap_or(role))
    }

    /// The node of a role that somebody plays.
    fn played(&self, role: &'a Arc<str>) -> Option<Node<'a>> {
        Some(self.role(role)).filter(|role| self.edges.contains_key(role))
    }

    fn link_users(&mut self, from: Node<'a>, users: &[User]) {
        let has_task = users.iter().any(|user| matches!(user, User::Task(_)));
        for user in users {
            let to = match user {
                User::Task(task) => self.actor(*task),
                User::Thread(thread) => {
                    let mut waits = self.by_actor.get(&thread.actor()).into_iter().flatten();
                    match waits.any(|(_, wait)| wait.is_on(thread)) {
                        true => Node::Actor(thread.actor()),
                        // A task's `try_send` looks like its executor's, which is never seen to wait.
                        false if has_task && thread.polls_tasks() => continue,
                        false => Node::Running,
                    }
                }
            };
            self.link(from, to, STRONG);
        }
    }

    fn link_roles(&mut self, handles: &'a [Arc<Handle>]) {
        let used = handles.iter().map(|handle| (&handle.role, handle.users.alive()));
        let waited = self.waits.values().flat_map(|wait| {
            let user = wait.thread.clone().map_or(User::Task(wait.actor), User::Thread);
            let roles = wait.needs.iter().filter_map(|need| need.role.as_ref());
            roles.map(move |role| (role, vec![user.clone()]))
        });
        let mut players = FxHashMap::<_, Vec<User>>::default();
        for (role, users) in used.chain(waited) {
            for user in &users {
                let actor = match user {
                    User::Task(task) => *task,
                    User::Thread(thread) => thread.id(),
                };
                self.roles.entry(actor).or_default().push(role);
            }
            players.entry(self.role(role)).or_default().extend(users);
        }
        players.iter().for_each(|(&role, users)| self.link_users(role, users));
    }

    fn link_sides(&mut self, handles: &'a [Arc<Handle>]) {
        let mut sides = FxHashMap::<SideId, Vec<&Handle>>::default();
        for handle in handles {
            handle.side.inspect(|&side| sides.entry(side).or_default().push(handle));
        }
        for need in self.waits.values().flat_map(|wait| &wait.needs) {
            let Target::Channel { peer, .. } = need.target else { continue };
            let side = Node::Side(peer);
            if self.edges.contains_key(&side) {
                continue;
            }
            self.edges.insert(side, Vec::new());
            let Some(handles) = sides.get(&peer) else {
                self.link(side, Node::Running, STRONG);
                continue;
            };
            // Room is made by those who receive. But any player may send, as a worker does once it is done.
            let users: Vec<User> = handles.iter().flat_map(|handle| handle.users.alive()).collect();
            if need.kind != WaitKind::Receive && !users.is_empty() {
                self.link_users(side, &users);
                continue;
            }
            let has_only_spares = handles
                .iter()
                .all(|it| self.played(&it.role).is_none() && it.cloned.lock().is_some());
            self.spares.extend(has_only_spares.then_some(side));
            for handle in handles {
                let players = self.played(&handle.role);
                players.inspect(|&players| self.link(side, players, STRONG));
                let cloned = handle.cloned.lock().clone();
                let keeper = match cloned {
                    None if players.is_none() => None,
                    Some(Cloned { by, is_in_service }) if is_in_service || has_only_spares => {
                        by.upgrade().and_then(|thread| thread.keeper())
                    }
                    // What is left over from making the ends in use will not be used while they are.
                    _ => continue,
                };
                self.link(side, keeper.map_or(Node::Stranger, |it| self.actor(it)), WEAK);
            }
        }
    }

    fn link_waits(&mut self) {
        // The room or the message that a future was woken for goes to nobody else.
        let mut unpolled = FxHashMap::default();
        for (&id, wait) in self.waits {
            if let (true, Target::Channel { own, .. }) =
                (wait.is_unpolled() && self.has_stood(wait), &wait.needs[0].target)
            {
                unpolled.insert(*own, id);
            }
        }
        for (&id, wait) in self.waits.iter().filter(|(_, wait)| wait.seen.woken.is_none()) {
            wait.needs.iter().for_each(|need| self.link_need(id, need, &unpolled));
        }
    }

    /// Whether `need` is most likely the receive on a shutdown channel, which has never carried a message.
    fn is_weak(&self, need: &'a Need, demands: bool) -> bool {
        need.is_quiet() && (demands || self.played(&need.name).is_none())
    }

    fn link_need(&mut self, id: WaitId, need: &'a Need, unpolled: &FxHashMap<SideId, WaitId>) {
        let (from, is_weak) = (Node::Wait(id), self.is_weak(need, self.waits[&id].demands()));
        let to = match &need.target {
            Target::Channel { own, peer, .. } => {
                vec![unpolled.get(own).map_or(Node::Side(*peer), |&id| Node::Wait(id))]
            }
            Target::Reply(_) => vec![self.played(&need.name).unwrap_or(Node::Stranger)],
            Target::Join(thread) => {
                Vec::from_iter(thread.upgrade().map(|thread| self.actor(thread.actor())))
            }
            Target::Lock(claim) => {
                let holders = self.holders.get(&claim.lock).map_or(&[][..], Vec::as_slice);
                let excluding = holders.iter().filter(|(_, held)| held.excludes(claim));
                let mut to = Vec::from_iter(excluding.map(|&(actor, _)| Node::Actor(actor)));
                if to.is_empty() && !holders.is_empty() {
                    // A reader that only readers keep out is queued behind a writer.
                    let writes = |it: &&Blocked| it.claim().is_some_and(|it| it.excludes(claim));
                    to.extend(self.waits.values().filter(writes).map(|it| Node::Actor(it.actor)));
                }
                to
            }
            Target::Condvar { notifiers, lockers } => {
                let mut users = notifiers.alive();
                if users.is_empty() {
                    self.link(from, Node::Stranger, WEAK);
                }
                // Whoever takes the mutex may change the condition, but for those who wait for that.
                let is_waiter = |user: &User| {
                    let User::Thread(thread) = user else { return false };
                    let mut waits = self.by_actor.get(&thread.actor()).into_iter().flatten();
                    waits.any(|(_, other)| other.needs[0].name == need.name)
                };
                users.extend(lockers.alive().into_iter().filter(|user| !is_waiter(user)));
                return self.link_users(from, &users);
            }
        };
        let to = if to.is_empty() { vec![Node::Running] } else { to };
        to.into_iter().for_each(|to| self.link(from, to, is_weak));
    }

    /// A thread that waits for a lock or a join has not said which role it plays, so it may be the
    /// stranger, and so may any thread that the session has spawned. But one that asks for a lock on
    /// the line where its holder took it is only another worker of the same pool.
    fn link_stranger(&mut self, handles: &'a [Arc<Handle>]) {
        let may_be_stranger = |wait: &&Blocked| match &wait.needs[0].target {
            Target::Join(_) => true,
            Target::Lock(claim) => {
                self.holders.get(&claim.lock).into_iter().flatten().all(|(_, it)| it.at != claim.at)
            }
            _ => false,
        };
        let blocked = self.waits.values().filter(may_be_stranger);
        let mut to = Vec::from_iter(blocked.map(|wait| Node::Actor(wait.actor)));
        if to.is_empty() {
            to.push(Node::Running);
        }
        for user in handles.iter().filter(|it| it.side.is_none()).flat_map(|it| it.users.alive()) {
            if let User::Thread(thread) = user {
                to.push(self.actor(thread.actor()));
            }
        }
        to.into_iter().for_each(|to| self.link(Node::Stranger, to, STRONG));
    }

    fn link_actors(&mut self) {
        for (actor, mut waits) in std::mem::take(&mut self.by_actor) {
            // A task gets nowhere while the thread that polls it is blocked.
            if waits.iter().any(|(_, wait)| wait.thread.is_some()) {
                waits.retain(|(_, wait)| wait.thread.is_some());
            }
            waits.retain(|(_, wait)| {
                !(wait.is_stream() && wait.seen.woken.is_some() && self.has_stood(wait))
            });
            let is_moving = |wait: &Blocked| {
                !self.has_stood(wait) || (wait.has_been_woken() && !wait.is_unpolled())
            };
            if waits.iter().any(|(_, wait)| is_moving(wait))
                || waits.iter().all(|(_, wait)| wait.is_set_aside())
            {
                self.link(Node::Actor(actor), Node::Running, STRONG);
                continue;
            }
            let demands = waits.iter().any(|(_, wait)| wait.demands());
            for (id, wait) in waits {
                let is_weak = wait.seen.woken.is_some()
                    || (demands && wait.is_stream())
                    || wait.needs.iter().all(|it| self.is_weak(it, demands));
                self.link(Node::Actor(actor), Node::Wait(id), is_weak);
            }
        }
    }

    /// The nodes from which a path leads to one of `goals`.
    fn leading_to(&self, goals: Vec<Node<'a>>, heeds_weak: bool) -> FxHashSet<Node<'a>> {
        let mut sources = FxHashMap::<_, Vec<_>>::default();
        for (&from, edges) in &self.edges {
            let heeds_weak = heeds_weak || edges.iter().all(|&(_, is_weak)| is_weak);
            for &(to, _) in edges.iter().filter(|&&(_, is_weak)| heeds_weak || !is_weak) {
                sources.entry(to).or_default().push(from);
            }
        }
        reachable(goals, |node| sources.remove(&node).unwrap_or_default())
    }

    /// The waits that have been stuck for the grace period, oldest first, with the unpolled futures
    /// that are why. Their ages do not tell, since the last hope may have only just gone.
    pub fn suspects(&self) -> Vec<WaitId> {
        let [may_move, will_move] =
            [true, false].map(|it| self.leading_to(vec![Node::Running], it));
        let is_stuck = |wait: &&Blocked| {
            let hopeful = if wait.demands() { &will_move } else { &may_move };
            wait.seen.woken.is_none() && !hopeful.contains(&Node::Actor(wait.actor))
        };
        let stuck = self.waits.values().filter(is_stuck).map(|wait| Node::Actor(wait.actor));
        let stuck = self.reached_from(stuck.collect(), |node| !will_move.contains(node));
        let (mut suspects, mut recent) = (Vec::new(), Vec::new());
        for (&id, wait) in self.waits {
            let since = wait.seen.stuck.get().unwrap_or(self.now);
            wait.seen.stuck.set(stuck.contains(&Node::Wait(id)).then_some(since));
            match wait.seen.stuck.get().map(|since| self.now - since + self.grace / PATROLS) {
                Some(stood) if stood >= self.grace => suspects.push(id),
                Some(_) => recent.push(Node::Wait(id)),
                None => {}
            }
        }
        let recent = self.leading_to(recent, false);
        suspects.retain(|&id| !recent.contains(&Node::Wait(id)));
        suspects
    }

    /// Those of `suspects` whose cause has not been reported.
    pub fn unreported(&self, suspects: &[WaitId]) -> Vec<WaitId> {
        let reported = suspects.iter().filter(|id| self.waits[id].seen.report.is_some());
        let hopeful = self.leading_to(vec![Node::Running], false);
        let causes = self
            .reached_from(reported.map(|&id| Node::Wait(id)).collect(), |it| !hopeful.contains(it));
        let known = self.leading_to(causes.into_iter().collect(), false);
        suspects.iter().copied().filter(|&id| !known.contains(&Node::Wait(id))).collect()
    }

    /// Whether nothing but a spare end keeps this wait's channel open.
    pub fn waits_for_spare(&self, id: WaitId) -> bool {
        let mut next = self.edges.get(&Node::Wait(id)).into_iter().flatten();
        next.any(|(to, _)| self.spares.contains(to))
    }

    fn reached_from(
        &self,
        starts: Vec<Node<'a>>,
        enters: impl Fn(&Node<'a>) -> bool,
    ) -> FxHashSet<Node<'a>> {
        let next = |node| self.edges.get(&node).into_iter().flatten().map(|&(to, _)| to);
        reachable(starts, |node| next(node).filter(&enters))
    }
}
