//! Random protocols on real threads, each of which tries random actions.

use crate::Msg;
use crate::random_protocol::{self, BUFFERED, RENDEZVOUS};
use fastrand::Rng;
use protoll_monitor::trace::{Op, Reader};
use protoll_monitor::{Checker, Policy, Protocol, Receiver, Sender, Session, Verdict};
use std::collections::BTreeMap;
use std::{fs, thread, time::Duration};

type Channel = (&'static str, &'static str);
/// The values that went into each channel, or came out of it.
type Log = BTreeMap<Channel, Vec<u32>>;

/// Plays `role` at random. Every value is unique, so that a refused message cannot pass for an accepted one.
fn play(
    role: &str,
    ends: &[(Channel, Sender<Msg>, Receiver<Msg>)],
    rng: &mut Rng,
    closes: bool,
) -> (Log, Log) {
    const WAIT: Duration = Duration::from_micros(100);
    let (mut sent, mut received) = (Log::new(), Log::new());
    let own: Vec<_> = ends.iter().filter(|((from, to), ..)| [*from, *to].contains(&role)).collect();
    for value in 0..60 {
        let (channel, tx, rx) = own[rng.usize(..own.len())];
        if channel.1 == role {
            let got = if rng.bool() { rx.try_recv().ok() } else { rx.recv_timeout(WAIT).ok() };
            received
                .entry(*channel)
                .or_default()
                .extend(got.map(|(Msg::X(value) | Msg::Y(value))| value));
        } else if closes && rng.u8(..12) == 0 {
            let _ = tx.close();
        } else {
            let message = if rng.u8(..4) > 0 { Msg::X(value) } else { Msg::Y(value) };
            let accepted = if rng.bool() {
                tx.try_send(message).is_ok()
            } else {
                tx.send_timeout(message, WAIT).is_ok()
            };
            sent.entry(*channel).or_default().extend(accepted.then_some(value));
        }
    }
    (sent, received)
}

/// Runs four threads, and checks that each channel delivered just what it accepted. Gives how much that was.
fn run(session: &Session, seed: u64, closes: bool) -> usize {
    let rng = &mut Rng::with_seed(seed);
    let open = |&(from, to): &Channel| {
        let (tx, rx) = session
            .channel(from, to, if RENDEZVOUS.contains(&(from, to)) { 0 } else { rng.usize(1..4) })
            .unwrap();
        ((from, to), tx, rx)
    };
    let ends: Vec<_> = BUFFERED.iter().chain(&RENDEZVOUS).map(open).collect();
    let (mut sent, mut received) = (Log::new(), Log::new());
    thread::scope(|scope| {
        let players = ["a", "b", "c", "d"].map(|role| {
            let (ends, mut rng) = (&ends, rng.fork());
            scope.spawn(move || play(role, ends, &mut rng, closes))
        });
        for (own_sent, own_received) in players.map(|player| player.join().unwrap()) {
            sent.extend(own_sent);
            received.extend(own_received);
        }
    });
    for (channel, _, rx) in &ends {
        let (sent, received) =
            (&*sent.entry(*channel).or_default(), &*received.entry(*channel).or_default());
        assert!(
            sent.starts_with(received) && sent.len() == received.len() + rx.len(),
            "seed {seed}: {sent:?} {received:?}"
        );
    }
    sent.values().map(Vec::len).sum()
}

/// A random protocol, in which all four roles exist.
fn protocol(seed: u64) -> Protocol {
    let text = random_protocol::protocol(&mut Rng::with_seed(seed));
    Protocol::parse(&format!(
        "{text} protocol all {{ choice {{ main(); }} or {{ a <-> b: Z; c <-> d: Z; }} }}"
    ))
    .unwrap()
}

pub fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("PROTOLL_SEEDS").map_or(90, |seeds| seeds.parse().unwrap())
}

#[test]
fn the_live_verdict_is_that_of_the_recorded_trace() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.jsonl");
    let (mut accepted, mut verdicts) = (0, Vec::new());
    for seed in seeds() {
        // Random actions break almost any protocol, so some runs get one that they cannot break.
        let streams: Vec<_> =
            BUFFERED.iter().map(|(from, to)| format!("{{ stream {from} -> {to}: _; }}")).collect();
        let meetings = "{ repeat { b <-> c: _; } } and { repeat { a <-> d: _; } }";
        let lenient = format!("protocol all {{ par {} and {meetings} }}", streams.join(" and "));
        let protocol =
            if seed % 5 == 0 { Protocol::parse(&lenient).unwrap() } else { protocol(seed) };
        let policy = [Policy::Stop, Policy::Refuse, Policy::Report][seed as usize % 3];
        let builder = Session::builder(&protocol).entry("all").policy(policy).on_error(|_| ());
        let session = builder.record(&path).build().unwrap();
        let sent = run(&session, seed, seed % 5 > 0);
        let finished = session.finish();

        let trace = fs::read(&path).unwrap();
        let (mut reader, mut sends) = (Reader::new("trace", &trace[..]), 0);
        let mut replay = protocol.monitor().entry("all").reference_engine().build().unwrap();
        while let Some(event) = reader.read().unwrap() {
            let allowed = replay.step(&event).is_continue();
            sends += (allowed && matches!(event.op, Op::Send { .. } | Op::Sync { .. })) as usize;
        }
        assert_eq!(session.verdict(), replay.verdict(), "seed {seed}");
        if policy == Policy::Stop {
            assert_eq!(
                (sent, finished.is_ok()),
                (sends, replay.finish() == Verdict::Satisfied),
                "seed {seed}"
            );
        }
        accepted += sent;
        verdicts.push(session.verdict());
    }
    assert!(
        accepted > 200
            && verdicts.contains(&Verdict::Violated)
            && verdicts.iter().any(|v| *v != Verdict::Violated)
    );
}

/// Without a recording most actions take the fast path.
#[test]
fn an_unrecorded_session_delivers_what_it_accepts() {
    let session = |seed| {
        Session::builder(&protocol(seed))
            .entry("all")
            // Under `Continue` the threads keep losing their place, and move each other's `par`s.
            .policy([Policy::Refuse, Policy::Continue][seed as usize % 2])
            .on_error(|_| ())
            .build()
            .unwrap()
    };
    assert!(seeds().map(|seed| run(&session(seed), seed, true)).sum::<usize>() > 100);
}
