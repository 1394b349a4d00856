//! The lint against a notion of its own, on small random protocols.
//!
//! Here a protocol is just the set of its traces up to a length, and a race is what the words say:
//! two traces that look the same to a role, where the protocol allows its action after the longer
//! and not after the shorter. There are no states, and none of the monitor's code.

use super::{lint, shuffles};
use fastrand::Rng;
use protoll_monitor::analysis::lint::FaultKind;
use std::collections::BTreeSet;

const LONGEST: usize = 9;
const ROLES: [char; 3] = ['a', 'b', 'c'];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verb {
    Send,
    Recv,
    Sync,
    Close,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Action {
    verb: Verb,
    channel: (char, char),
    label: char,
}

/// Every trace that a protocol allows, and whether it may end there.
type Traces = BTreeSet<(Vec<Action>, bool)>;

fn only(actions: &[Action]) -> Traces {
    (0..=actions.len())
        .map(|length| (actions[..length].to_vec(), length == actions.len()))
        .collect()
}

fn then(first: &Traces, second: &Traces) -> Traces {
    let mut all: Traces = first.iter().map(|(trace, _)| (trace.clone(), false)).collect();
    for (head, _) in first.iter().filter(|(_, ends)| *ends) {
        let tails = second.iter().filter(|(tail, _)| head.len() + tail.len() <= LONGEST);
        all.extend(tails.map(|(tail, ends)| ([&head[..], tail].concat(), *ends)));
    }
    all
}

fn beside(left: &Traces, right: &Traces) -> Traces {
    let mut all = Traces::new();
    for (one, one_ends) in left {
        for (other, other_ends) in
            right.iter().filter(|(other, _)| one.len() + other.len() <= LONGEST)
        {
            all.extend(
                shuffles(one, other).into_iter().map(|trace| (trace, *one_ends && *other_ends)),
            );
        }
    }
    all
}

fn repeated(body: &Traces) -> Traces {
    (0..LONGEST).fold(only(&[]), |rest, _| &then(body, &rest) | &only(&[]))
}

fn stream(send: Action, closes: bool) -> Traces {
    let (mut all, mut pending) = (Traces::new(), vec![(Vec::new(), 0, false)]);
    while let Some((trace, in_flight, closed)) = pending.pop() {
        let with = |action| [&trace[..], &[action]].concat();
        if trace.len() < LONGEST {
            if !closed {
                pending.push((with(send), in_flight + 1, false));
            }
            if in_flight > 0 {
                pending.push((with(Action { verb: Verb::Recv, ..send }), in_flight - 1, closed));
            }
            if closes && !closed {
                pending.push((
                    with(Action { verb: Verb::Close, label: ' ', ..send }),
                    in_flight,
                    true,
                ));
            }
        }
        all.insert((trace, in_flight == 0 && closed == closes));
    }
    all
}

/// A protocol of `size` actions. It mostly starts with `speaker`, so that not all of them race.
fn generate(random: &mut Rng, size: usize, speaker: &mut char, may_loop: bool) -> (String, Traces) {
    if may_loop && size <= 2 && random.u8(..6) == 0 {
        let (text, traces) = generate(random, size, speaker, false);
        return (format!("repeat {{ {text} }}"), repeated(&traces));
    }
    if size > 1 {
        let (start, kind, left) = (*speaker, random.u8(..5), random.usize(1..size));
        let (one, first) = generate(random, left, speaker, may_loop && kind != 0);
        if kind < 2 {
            *speaker = start;
        }
        let (other, second) = generate(random, size - left, speaker, may_loop && kind != 0);
        return match kind {
            0 => (format!("par {{ {one} }} and {{ {other} }}"), beside(&first, &second)),
            1 => (format!("choice {{ {one} }} or {{ {other} }}"), &first | &second),
            _ => (format!("{one} {other}"), then(&first, &second)),
        };
    }
    let from = if random.u8(..6) == 0 { ROLES[random.usize(..3)] } else { *speaker };
    let others: Vec<char> = ROLES.into_iter().filter(|&role| role != from).collect();
    let (to, label) = (others[random.usize(..2)], ['X', 'Y'][random.usize(..2)]);
    *speaker = to;
    let action = |verb| Action {
        verb,
        channel: (from, to),
        label: if verb == Verb::Close { ' ' } else { label },
    };
    let close = format!("close {from} -> {to};");
    match random.u8(..10) {
        0 | 1 => (close, only(&[action(Verb::Close)])),
        2 | 3 => (format!("{from} <-> {to}: {label};"), only(&[action(Verb::Sync)])),
        4 if may_loop => {
            let closes = random.bool();
            // The block keeps a `close` that happens to follow from joining the stream.
            let text = format!(
                "for i in 0..1 {{ stream {from} -> {to}: {label}; {} }}",
                if closes { &close } else { "" }
            );
            (text, stream(action(Verb::Send), closes))
        }
        _ => (format!("{from} -> {to}: {label};"), only(&[action(Verb::Send), action(Verb::Recv)])),
    }
}

/// Whether the channels let `action` take effect after `trace`.
fn is_possible(trace: &[Action], action: Action, capacity: usize) -> bool {
    let on = |verb| trace.iter().filter(move |it| (it.verb, it.channel) == (verb, action.channel));
    let mut in_flight = on(Verb::Send).skip(on(Verb::Recv).count());
    match action.verb {
        Verb::Send => in_flight.count() < capacity,
        Verb::Recv => in_flight.next().is_some_and(|oldest| oldest.label == action.label),
        Verb::Sync | Verb::Close => true,
    }
}

fn acts(role: char, Action { verb, channel: (from, to), .. }: Action) -> bool {
    role == from && verb != Verb::Recv || role == to && matches!(verb, Verb::Recv | Verb::Sync)
}

/// The length of the shortest race, send after close and double close.
fn shortest_faults(traces: &Traces, capacity: usize) -> [Option<usize>; 3] {
    let allowed: BTreeSet<&[Action]> = traces.iter().map(|(trace, _)| &trace[..]).collect();
    let mut lengths = [Vec::new(), Vec::new(), Vec::new()];
    for trace in &allowed {
        let Some((&last, before)) = trace.split_last() else { continue };
        if !(0..trace.len()).all(|at| is_possible(&trace[..at], trace[at], capacity)) {
            continue;
        }
        if last.verb != Verb::Recv
            && before.iter().any(|it| (it.verb, it.channel) == (Verb::Close, last.channel))
        {
            lengths[if last.verb == Verb::Close { 2 } else { 1 }].push(trace.len());
            continue;
        }
        let sees = |role, other: Action| {
            acts(role, other) || other.verb == Verb::Close && other.channel.1 == role
        };
        let unseen =
            |at: &usize| !ROLES.iter().any(|&role| acts(role, last) && sees(role, before[*at]));
        for at in (0..before.len()).rev().take_while(unseen) {
            let early = [&before[..at], &[last]].concat();
            if is_possible(&before[..at], last, capacity) && !allowed.contains(&early[..]) {
                lengths[0].push(early.len());
            }
        }
    }
    lengths.map(|lengths| lengths.into_iter().min())
}

#[test]
fn the_lint_finds_the_same_faults_at_the_same_distance() {
    let (mut clean, mut faulty) = (0, [0; 3]);
    for seed in 0..500 {
        let mut random = Rng::with_seed(seed);
        let (size, capacity) = (random.usize(2..=4), random.usize(1..=2));
        let (body, traces) = generate(&mut random, size, &mut 'a', true);
        let report = lint(&body, capacity);
        let shortest =
            [FaultKind::Race, FaultKind::SendOnClosed, FaultKind::DoubleClose].map(|kind| {
                report.faults.iter().filter(|it| it.kind == kind).map(|it| it.run.len()).min()
            });
        let context = format!("seed {seed}, capacity {capacity}: {body}\n{report}");
        assert_eq!(shortest, shortest_faults(&traces, capacity), "{context}");
        assert_eq!(report.faults.is_empty(), shortest == [None; 3], "{context}");
        clean += usize::from(report.faults.is_empty());
        (0..3).for_each(|kind| faulty[kind] += usize::from(shortest[kind].is_some()));
    }
    assert!(
        clean >= 100 && faulty[0] >= 100 && faulty.iter().all(|&n| n >= 10),
        "{clean} {faulty:?}"
    );
}
