//! Compares the monitor, with and without forgetting, with a search of every cycle.

use super::forget::Retention;
use super::{LockOrderMonitor, WaitKind};
use crate::trace::{Event, Op};
use crate::{Checker, Verdict};
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// A node, and whether it is held or requested for reading.
type Claim = (String, bool);

struct Edge {
    number: usize,
    /// The numbers of the events that come before it.
    after: BTreeSet<usize>,
    gates: Vec<Claim>,
    held: Claim,
    requested: Claim,
}

fn blocks(held: &Claim, requested: &Claim) -> bool {
    held.0 == requested.0 && !(held.1 && requested.1)
}

fn closes<'e>(path: &mut Vec<&'e Edge>, edges: &'e [Edge]) -> bool {
    let last = path[path.len() - 1];
    blocks(&path[0].held, &last.requested)
        || edges.iter().any(|edge| {
            let free = |other: &&Edge| {
                !other.after.contains(&edge.number)
                    && !edge.after.contains(&other.number)
                    && !other.gates.iter().any(|one| edge.gates.iter().any(|two| blocks(one, two)))
                    && other.held.0 != edge.held.0
            };
            let fits = blocks(&edge.held, &last.requested) && path.iter().all(free);
            path.push(edge);
            let closed = fits && closes(path, edges);
            path.pop();
            closed
        })
}

/// The definition. It forgets nothing, and a lock that is made again after a drop has a new name.
#[derive(Default)]
struct Model<'a> {
    held: BTreeMap<&'a str, Vec<Claim>>,
    past: BTreeMap<&'a str, BTreeSet<usize>>,
    messages: BTreeMap<(&'a str, &'a str, u64), VecDeque<BTreeSet<usize>>>,
    drops: BTreeMap<&'a str, usize>,
    edges: Vec<Edge>,
}

impl<'a> Model<'a> {
    fn name(&self, lock: &str) -> String {
        format!("{lock}/{}", self.drops.get(lock).unwrap_or(&0))
    }

    fn order(&mut self, earlier: &'a str, later: &'a str) {
        let earlier = self.past.entry(earlier).or_default().clone();
        self.past.entry(later).or_default().extend(earlier);
    }

    /// Says whether the event closes a cycle.
    fn step(&mut self, number: usize, event: &'a Event<'_>) -> bool {
        let mut new: Vec<(Claim, Claim, Vec<Claim>)> = Vec::new();
        let from_each = |held: &[Claim], to: Claim| -> Vec<_> {
            let others = held.iter().filter(|held| held.0 != to.0);
            others.map(|from| (from.clone(), to.clone(), held.to_vec())).collect()
        };
        let mut actor = "";
        match &event.op {
            Op::Spawn { parent: earlier, child: later, .. }
            | Op::Join { child: earlier, by: later } => self.order(earlier, later),
            Op::Sync { from, to, .. } => {
                self.order(from, to);
                self.order(to, from);
            }
            Op::Send { from, to, .. } => {
                let past = self.past.entry(event.thread.as_deref().unwrap()).or_default().clone();
                self.messages.entry((from, to, event.channel)).or_default().push_back(past);
            }
            Op::Recv { from, to } => {
                let past = self.messages.entry((from, to, event.channel)).or_default().pop_front();
                self.past
                    .entry(event.thread.as_deref().unwrap())
                    .or_default()
                    .extend(past.unwrap_or_default());
            }
            Op::Drop { lock, .. } => *self.drops.entry(lock).or_default() += 1,
            Op::Release { by, lock, .. } => {
                let (lock, held) = (self.name(lock), self.held.entry(by).or_default());
                held.remove(held.iter().rposition(|held| held.0 == lock).unwrap());
            }
            Op::Acquire { by, lock, shared, is_try } => {
                let (claim, queue) =
                    ((self.name(lock), *shared), (self.name(lock) + " queue", false));
                let held = self.held.entry(by).or_default();
                if !is_try {
                    new = from_each(held, claim.clone());
                    if *shared {
                        new.extend(from_each(held, queue));
                    } else {
                        new.push((queue, claim.clone(), held.clone()));
                    }
                }
                held.push(claim);
                actor = by;
            }
            Op::Wait { by, condvar, lock, timed } => {
                let (lock, mut others) = (self.name(lock), self.held[&**by].clone());
                others.retain(|held| held.0 != lock);
                new = from_each(&others, (lock, false));
                new.extend(
                    from_each(&others, (self.name(condvar), false)).into_iter().filter(|_| !timed),
                );
                actor = by;
            }
            Op::Notify { by, condvar } => {
                let held = &self.held[&**by];
                let edge = |index: usize| {
                    ((self.name(condvar), false), held[index].clone(), held[..index].to_vec())
                };
                new = (0..held.len()).map(edge).collect();
                actor = by;
            }
            _ => {}
        }
        let after = self.past.entry(actor).or_default();
        after.insert(number);
        new.into_iter().any(|(held, requested, gates)| {
            self.edges.push(Edge { number, after: after.clone(), gates, held, requested });
            closes(&mut vec![&self.edges[self.edges.len() - 1]], &self.edges)
        })
    }
}

/// Some locks of a ring, nested. Mostly they are neighbours, which makes for long cycles.
fn nest(random: &mut Rng, by: &str, locks: usize, is_closed: bool) -> Vec<Op<'static>> {
    let first = random.usize(..if is_closed { locks } else { locks - 2 });
    let mut taken = vec![first, (first + 1) % locks];
    match random.u8(..24) {
        0..3 if is_closed => taken.reverse(),
        3 => taken.push((first + 2) % locks),
        4..6 => taken.truncate(1),
        6..10 => taken.insert(0, locks),
        _ => {}
    }
    let mut modes: Vec<u8> = taken.iter().map(|_| random.u8(..12)).collect();
    if is_closed && random.u8(..30) == 0 {
        (taken, modes) = (vec![first, first], vec![0, 0]);
    }
    let (by, name) = (|| by.to_owned(), |lock: &usize| format!("l{lock}"));
    let claims = taken.iter().zip(&modes);
    let mut ops: Vec<_> =
        claims.map(|(lock, &mode)| Op::acquire(by(), name(lock), mode < 2, mode == 2)).collect();
    let last = name(&taken[taken.len() - 1]);
    match random.u8(..16) {
        _ if modes.iter().any(|&mode| mode <= 2) => {}
        0 => ops.push(Op::notify(by(), "c")),
        1 if is_closed => ops.extend([
            Op::wait(by(), "c", last.clone(), random.u8(..4) == 0),
            Op::release(by(), last.clone(), false),
            Op::acquire(by(), last, false, false),
        ]),
        _ => {}
    }
    ops.extend(taken.iter().map(|lock| Op::release(by(), name(lock), false)));
    ops
}

/// The ring of locks stays open for a while, so that there is much to forget before a cycle can come.
fn foreign_trace(random: &mut Rng) -> Vec<Event<'static>> {
    let (mut running, mut events) = (vec!["t0".to_owned()], Vec::new());
    let (locks, rounds) = (random.usize(3..7), random.usize(5..70));
    let (open, strangers) = (random.usize(..rounds), random.bool());
    for round in 1..rounds {
        let [by, other] = [(); 2].map(|()| running[random.usize(..running.len())].clone());
        let ops = match random.u8(..24) {
            0..3 => {
                running.push(format!("t{round}"));
                vec![Op::spawn(by, format!("t{round}"), None, vec![])]
            }
            3 if strangers => {
                running.push(format!("t{round}"));
                continue;
            }
            4..8 if by != other => {
                running.retain(|thread| *thread != other);
                let joins = !strangers || random.bool();
                [Op::exit(other.clone(), None)]
                    .into_iter()
                    .chain(joins.then(|| Op::join(by, other)))
                    .collect()
            }
            8..13 => {
                let op =
                    if random.bool() { Op::send("a", "b", None, None) } else { Op::recv("a", "b") };
                events.push(Event {
                    thread: Some(by.into()),
                    channel: random.u64(..5) / 4,
                    ..Event::new(op)
                });
                continue;
            }
            13 if by != other => vec![Op::sync(by, other, None, None)],
            14 | 15 => vec![Op::drop(by, format!("l{}", [1, 2, locks][random.usize(..3)]))],
            _ => nest(random, &by, locks, round >= open),
        };
        events.extend(ops.into_iter().map(Event::new));
    }
    events
}

/// The same, where each lock that has readers says so before it is first taken, as an `RwLock` does.
fn random_trace(random: &mut Rng) -> Vec<Event<'static>> {
    let (events, mut announced, mut all) = (foreign_trace(random), BTreeSet::new(), Vec::new());
    let is_read = |name| {
        events
            .iter()
            .any(|it| matches!(&it.op, Op::Acquire { lock, shared: true, .. } if lock == name))
    };
    for event in &events {
        match &event.op {
            Op::Acquire { by, lock, .. } if announced.insert(lock) && is_read(lock) => {
                all.push(Event::new(Op::request(by.clone(), lock.clone(), true, true)));
            }
            Op::Drop { lock, .. } => _ = announced.remove(lock),
            _ => {}
        }
        all.push(event.clone());
    }
    all
}

fn first_cycle(events: &[Event<'_>]) -> Option<usize> {
    let mut model = Model::default();
    events.iter().enumerate().position(|(number, event)| model.step(number, event))
}

#[test]
fn cycles_come_at_the_event_that_a_full_search_gives() {
    let (mut lengths, mut kinds) = (BTreeSet::new(), Vec::new());
    for seed in 0..800 {
        let events = random_trace(&mut Rng::with_seed(seed));
        let decoys = random_trace(&mut Rng::with_seed(!seed));
        let (mut locks, mut decoys) = (LockOrderMonitor::new(), decoys.iter().cycle());
        let found = events.iter().position(|event| {
            if seed % 8 > 0 {
                return locks.step(event).is_break();
            }
            decoys.next().map(|decoy| locks.objection(decoy));
            let objects = locks.objection(event).is_some();
            assert_eq!(locks.step(event).is_break(), objects, "seed {seed}");
            objects
        });
        assert_eq!(found, first_cycle(&events), "seed {seed}");
        lengths.insert(locks.cycle().len());
        kinds.extend(locks.cycle().iter().map(|wait| wait.kind));
    }
    assert!([0, 2, 3, 4].iter().all(|length| lengths.contains(length)), "{lengths:?}");
    assert!([WaitKind::Writer, WaitKind::Wait].iter().all(|kind| kinds.contains(kind)));
}

#[test]
fn writes_before_a_first_read_hide_no_cycle() {
    let (mut doubted, mut real) = (0, 0);
    for seed in 0..800 {
        let (events, mut locks) =
            (foreign_trace(&mut Rng::with_seed(seed)), LockOrderMonitor::new());
        if seed % 2 == 0 {
            locks.retention = Retention { growth: 0, witnesses: 1, ..Retention::default() };
        }
        let stopped = events.iter().position(|event| {
            locks.allowance = 0;
            locks.step(event).is_break()
        });
        let exact = first_cycle(&events);
        if locks.verdict() == Verdict::Unknown {
            assert!(exact.is_none() || stopped <= exact, "seed {seed}");
            (doubted, real) = (doubted + 1, real + usize::from(stopped == exact));
        } else {
            assert_eq!(stopped, exact, "seed {seed}");
        }
    }
    println!("{doubted} in doubt, of which {real} were cycles");
    assert!(real > 10 && doubted < 200);
}

#[test]
fn threads_that_step_their_own_shares_find_the_same_cycle() {
    let mut taken = 0;
    for seed in 0..300 {
        let events = random_trace(&mut Rng::with_seed(seed));
        let (mut locks, mut shares) = (LockOrderMonitor::new(), BTreeMap::new());
        let found = events.iter().position(|event| {
            if let Op::Acquire { by, .. } | Op::Release { by, .. } | Op::Notify { by, .. } =
                &event.op
            {
                locks.until_loan = 0;
                let share = shares.entry(by).or_insert_with(|| locks.lend(by).unwrap());
                if share.prepare(event) {
                    share.commit(event);
                    taken += 1;
                    return false;
                }
            }
            std::mem::take(&mut shares).into_values().for_each(|share| share.give_back());
            locks.reunite();
            locks.step(event).is_break()
        });
        assert_eq!(found, first_cycle(&events), "seed {seed}");
    }
    assert!(taken > 5000, "{taken}");
}

#[test]
fn forgetting_all_the_time_loses_no_cycle_and_invents_none() {
    let (mut edges, mut found, mut invented, mut doubted) = ([0, 0], 0, 0, 0);
    // In seed 1924, a thread makes edges on both sides of a `join`.
    for seed in 0..2000 {
        let events = random_trace(&mut Rng::with_seed(seed));
        let (mut locks, mut plain) = (LockOrderMonitor::new(), LockOrderMonitor::new());
        locks.retention = Retention { growth: 0, witnesses: 1, ended: 1, ..Retention::default() };
        let stopped = events.iter().position(|event| {
            locks.allowance = 0;
            let _ = plain.step(event);
            locks.step(event).is_break()
        });
        let exact = first_cycle(&events);
        if stopped != exact {
            assert!(
                stopped.is_some_and(|early| exact.is_none_or(|exact| early < exact)),
                "seed {seed}"
            );
            assert_eq!(locks.verdict(), Verdict::Unknown, "seed {seed}: {}", locks.explain());
            invented += 1;
        }
        doubted += usize::from(locks.verdict() == Verdict::Unknown);
        found += usize::from(exact.is_some());
        edges = [edges[0] + locks.graph.edges, edges[1] + plain.graph.edges];
    }
    println!("{found} cycles; {doubted} in doubt, of which {invented} were none");
    assert!(found > 400 && invented > 0 && doubted * 20 < found);
    assert!(edges[0] * 4 < edges[1] * 3, "{edges:?}");
}

#[test]
fn a_full_graph_keeps_one_witness_of_a_gated_order_and_never_guesses() {
    let nest = |locks: &mut LockOrderMonitor, by: &str, names: &[&str]| {
        let acquire = names.iter().map(|&name| Op::acquire(by, name, false, false));
        let release = names.iter().map(|&name| Op::release(by, name, false));
        acquire.chain(release).try_for_each(|op| locks.step(&Event::new(op))).break_value()
    };
    let mut locks = LockOrderMonitor::new();
    locks.retention = Retention { growth: 0, edges: 8, ..Retention::default() };
    for by in ["p", "q", "r", "s", "t", "u"] {
        assert_eq!(nest(&mut locks, by, &["g", "a", "b"]), None);
        assert_eq!(nest(&mut locks, by, &["g", "b", "a"]), None);
    }
    assert!(locks.graph.has_partial);
    assert_eq!(nest(&mut locks.clone(), "p", &["b", "a"]), Some(Verdict::Violated));
    assert_eq!(nest(&mut locks, "u", &["b", "a"]), Some(Verdict::Unknown));
}
