//! The compiled engine against the reference engine, on random protocols and traces.

use crate::random_protocol::{self, BUFFERED, RENDEZVOUS};
use fastrand::Rng;
use protoll_monitor::trace::{Event, Op};
use protoll_monitor::{Checker, Engine, Protocol, ProtocolMonitor, Value, Verdict};
use std::borrow::Cow;

/// An action that the protocol's report lists as next, or any action at all.
fn random_event(rng: &mut Rng, hint: &str) -> Event<'static> {
    let listed: Vec<_> = hint.split(" may ").collect();
    let verb = |text: &str| text.split(' ').next().unwrap().to_owned();
    let offers: Vec<_> = listed
        .windows(2)
        .map(|pair| (pair[0].rsplit(' ').next().unwrap(), verb(pair[1])))
        .collect();
    let wanted = rng.choice(offers).filter(|_| rng.u8(..30) > 0);
    for _ in 0..20 {
        let all: Vec<_> = BUFFERED.iter().chain(&RENDEZVOUS).collect();
        let &(from, to) = all[rng.usize(..all.len())];
        let passing = if RENDEZVOUS.contains(&(from, to)) { "hand" } else { "send" };
        let verb = wanted
            .as_ref()
            .map_or([passing, passing, "receive", "close"][rng.usize(..4)], |(_, verb)| verb);
        if wanted
            .as_ref()
            .is_some_and(|(role, _)| *role != if verb == "receive" { to } else { from })
        {
            continue;
        }
        let (from, to) = (Cow::from(from), Cow::from(to));
        let label = Some(Cow::from(["X", "X", "Y", "Z"][rng.usize(..4)]));
        let value = Some(Value::from(rng.u8(..3)));
        return Event::new(match verb {
            "send" => Op::send(from, to, label, value),
            "hand" => Op::sync(from, to, label, value),
            "receive" => Op::recv(from, to),
            _ => Op::close(from, to),
        });
    }
    Event::new(Op::close("a", "b"))
}

/// A refused event ends a monitor, so going on from before it means starting again.
fn replayed(protocol: &Protocol, accepted: &[Event<'_>]) -> [ProtocolMonitor; 2] {
    [protocol.monitor(), protocol.monitor().reference_engine()].map(|builder| {
        let mut monitor = builder.build().unwrap();
        assert!(accepted.iter().all(|event| monitor.step(event).is_continue()));
        monitor
    })
}

#[test]
fn the_engines_agree_on_random_protocols_and_traces() {
    let seeds = std::env::var("PROTOLL_SEEDS").map_or(150, |seeds| seeds.parse().unwrap());
    let (mut compiled, mut accepted_in_all, mut ended) = (0, 0, 0);
    for seed in 0..seeds {
        let rng = &mut Rng::with_seed(seed);
        let text = random_protocol::protocol(rng);
        let protocol = Protocol::parse(&text).unwrap();
        let mut accepted = Vec::new();
        let [mut fast, mut slow] = replayed(&protocol, &accepted);
        if fast.engine() != Engine::Compiled {
            continue;
        }
        compiled += 1;
        let mut hint = slow.explain();
        for _ in 0..80 {
            let event = random_event(rng, &hint);
            let (step, verdict) = (slow.step(&event), slow.verdict());
            assert_eq!(
                (fast.step(&event), fast.verdict()),
                (step, verdict),
                "{text}after {accepted:#?}\non {event:?}"
            );
            if step.is_break() {
                [fast, slow] = replayed(&protocol, &accepted);
            } else {
                accepted.push(event);
                hint = slow.explain();
                ended += (verdict == Verdict::Satisfied) as u64;
            }
        }
        accepted_in_all += accepted.len() as u64;
    }
    println!(
        "{compiled} of {seeds} compile; {accepted_in_all} actions accepted, {ended} of them at an end"
    );
    assert!(compiled > seeds / 3 && accepted_in_all > 5 * compiled && ended > compiled);
}
