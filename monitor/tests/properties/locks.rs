//! The lock-order checker: examples, and a comparison with a search of every cycle.

use crate::{Trace, check_look_ahead, judge, trace};
use fastrand::Rng;
use protoll_monitor::property::lock_order::{Deadlock, LockOrderMonitor};
use protoll_monitor::trace::Op;
use protoll_monitor::{Checker, Verdict};
use std::collections::{BTreeMap, BTreeSet};

fn nested(thread: &str, outer: &str, inner: &str) -> String {
    format!(
        "acquire {thread} {outer}; acquire {thread} {inner}; release {thread} {inner}; release {thread} {outer};"
    )
}

fn found(events: &str) -> Option<(Deadlock, usize)> {
    let mut locks = LockOrderMonitor::new();
    assert_ne!(judge(&mut locks, &trace(events)).0, Verdict::Unknown);
    locks.deadlock().map(|deadlock| (deadlock, locks.cycle().len()))
}

#[test]
fn actual_means_that_every_thread_is_waiting() {
    let holding = "acquire p a; acquire q b; acquire r c; request p b; request q c;";
    assert_eq!(found(&format!("{holding} request r a")), Some((Deadlock::Actual, 3)));
    assert_eq!(
        found(&(nested("p", "a", "b") + "acquire q b; request q a")),
        Some((Deadlock::Possible, 2))
    );
    let earlier = nested("r", "a", "b") + "acquire p a; acquire q b; request p b; request q a";
    assert_eq!(found(&earlier), Some((Deadlock::Actual, 2)));
}

#[test]
fn a_thread_can_block_itself() {
    assert_eq!(found("acquire p a shared; request p a"), Some((Deadlock::Actual, 1)));
    assert_eq!(found("acquire p a; acquire p a shared"), Some((Deadlock::Actual, 1)));
    assert_eq!(found("acquire p a shared; acquire p a shared; request p a try"), None);
}

#[test]
fn a_shared_gate_and_a_tried_first_lock_protect_nothing() {
    let gated = format!(
        "acquire p g shared; acquire q g shared; {}{}",
        nested("p", "a", "b"),
        nested("q", "b", "a")
    );
    assert_eq!(found(&gated), Some((Deadlock::Possible, 2)));
    assert_eq!(
        found(&(nested("p", "a try", "b") + &nested("q", "b", "a"))),
        Some((Deadlock::Possible, 2))
    );
}

#[test]
fn the_report_has_the_place_of_every_acquisition() {
    let mut events = trace(&(nested("p", "a", "b") + &nested("q", "b", "a shared")));
    (1..)
        .zip(&mut events)
        .for_each(|(line, event)| event.at = Some(format!("bank.rs:{line}").into()));
    let mut locks = LockOrderMonitor::new();
    judge(&mut locks, &events);
    let lines: Vec<_> = locks.cycle().iter().map(ToString::to_string).collect();
    assert_eq!(
        lines,
        [
            "event 2: p holds a (bank.rs:1) and requests b (bank.rs:2)",
            "event 6: q holds b (bank.rs:5) and requests a for reading (bank.rs:6)",
        ]
    );
    assert!(
        locks.explain().starts_with("possible deadlock") && locks.explain().contains(&lines[0])
    );
}

#[test]
fn a_cycle_may_be_long() {
    let table = |n: usize| -> String {
        (0..n)
            .map(|i| nested(&format!("p{i}"), &format!("f{i}"), &format!("f{}", (i + 1) % n)))
            .collect()
    };
    assert_eq!(found(&table(1000)), Some((Deadlock::Possible, 1000)));
    let mut locks = LockOrderMonitor::new();
    assert_eq!(judge(&mut locks, &trace(&table(1100))).0, Verdict::Unknown);
    assert!(locks.explain().contains("limit of 1024"));
}

struct Edge {
    number: usize,
    /// The numbers of the events that come before it, in its thread or by spawn and join.
    after: BTreeSet<usize>,
    gates: BTreeSet<String>,
    held: (String, bool),
    requested: (String, bool),
}

fn blocks(held: &(String, bool), requested: &(String, bool)) -> bool {
    held.0 == requested.0 && !(held.1 && requested.1)
}

fn closes<'e>(path: &mut Vec<&'e Edge>, edges: &'e [Edge]) -> bool {
    let last = path[path.len() - 1];
    blocks(&path[0].held, &last.requested)
        || edges.iter().any(|edge| {
            let free = |other: &&Edge| {
                !other.after.contains(&edge.number)
                    && !edge.after.contains(&other.number)
                    && other.gates.is_disjoint(&edge.gates)
                    && other.held.0 != edge.held.0
            };
            let fits = blocks(&edge.held, &last.requested) && path.iter().all(free);
            path.push(edge);
            let closed = fits && closes(path, edges);
            path.pop();
            closed
        })
}

/// The first event at which some cycle meets the definition, or 0.
fn first_cycle(events: &Trace) -> usize {
    let mut held: BTreeMap<&str, Vec<(String, bool)>> = BTreeMap::new();
    let mut past: BTreeMap<&str, BTreeSet<usize>> = BTreeMap::new();
    let mut edges = Vec::new();
    for (number, event) in (1..).zip(events) {
        match &event.op {
            Op::Spawn { parent: earlier, child: later, .. }
            | Op::Join { child: earlier, by: later, .. } => {
                let earlier = past.entry(earlier).or_default().clone();
                past.entry(later).or_default().extend(earlier);
            }
            Op::Release { by, lock, .. } => {
                held.entry(by).or_default().retain(|held| held.0 != *lock)
            }
            Op::Acquire { by, lock, shared, is_try, .. } => {
                let (held, after) = (held.entry(by).or_default(), past.entry(by).or_default());
                let requested = (lock.to_string(), *shared);
                let gates: BTreeSet<_> =
                    held.iter().filter(|h| !h.1).map(|h| h.0.clone()).collect();
                after.insert(number);
                for held in held.iter().filter(|_| !is_try).cloned() {
                    let (after, gates, requested) =
                        (after.clone(), gates.clone(), requested.clone());
                    edges.push(Edge { number, after, gates, held, requested });
                    if closes(&mut vec![&edges[edges.len() - 1]], &edges) {
                        return number;
                    }
                }
                held.push(requested);
            }
            _ => {}
        }
    }
    0
}

fn random_trace(random: &mut Rng) -> Trace {
    let (mut running, mut text) = (vec![0], String::new());
    let locks = random.usize(3..7);
    for fresh in 1..random.usize(5..50) {
        let by = running[random.usize(..running.len())];
        match random.u8(..10) {
            0..2 => text += &format!("spawn t{by} t{fresh};"),
            2 if fresh % 4 == 0 => {}
            2..5 => {
                let child = running[random.usize(..running.len())];
                if child != by {
                    running.retain(|&thread| thread != child);
                    text += &format!("join t{by} t{child};");
                }
                continue;
            }
            _ => {
                // Mostly neighbours in a ring, which makes for long cycles.
                let first = random.usize(..locks);
                let mut taken = vec![first, (first + 1) % locks];
                if random.u8(..5) == 0 {
                    taken.push((first + 2) % locks);
                    random.shuffle(&mut taken);
                }
                for lock in &taken {
                    let mode = ["shared", "shared", "try"].get(random.usize(..10)).unwrap_or(&"");
                    text += &format!("acquire t{by} l{lock} {mode};");
                }
                text.extend(taken.iter().map(|lock| format!("release t{by} l{lock};")));
                continue;
            }
        }
        running.push(fresh);
    }
    trace(&text)
}

#[test]
fn cycles_come_at_the_event_that_a_full_search_gives() {
    let mut lengths = BTreeSet::new();
    for seed in 0..1500 {
        let events = random_trace(&mut Rng::with_seed(seed));
        let mut locks = LockOrderMonitor::new();
        assert_eq!(judge(&mut locks, &events).1, first_cycle(&events), "seed {seed}");
        lengths.insert(locks.cycle().len());
        if seed % 20 == 0 {
            check_look_ahead(
                LockOrderMonitor::new(),
                &events,
                &random_trace(&mut Rng::with_seed(!seed)),
            );
        }
    }
    assert!([0, 2, 3, 4].iter().all(|length| lengths.contains(length)), "{lengths:?}");
}
