//! Threads and tasks on one queue, which give up and are cancelled at random.

use crate::{Msg, Task, events};
use fastrand::Rng;
use protoll_monitor::trace::Op;
use protoll_monitor::{Checker, Policy, Protocol, Receiver, Sender, Session, Verdict, select};
use std::collections::BTreeSet;
use std::{thread, time::Duration};

const WAIT: Duration = Duration::from_micros(200);

/// Polls `future` a few times and then drops it.
fn briefly<F: Future + Unpin>(future: F, rng: &mut Rng) -> Option<F::Output> {
    let mut task = Task::new(future);
    (0..rng.u8(..4)).find_map(|_| task.poll().or_else(|| (thread::yield_now(), None).1))
}

/// Whether the message was sent, or `None` if its send was cancelled.
fn send(tx: &Sender<Msg>, message: Msg, rng: &mut Rng) -> Option<bool> {
    Some(match rng.u8(..6) {
        0 => tx.send(message).is_ok(),
        1 => tx.try_send(message).is_ok(),
        2 => tx.send_timeout(message, WAIT).is_ok(),
        3 => select! { send(tx, message) -> sent => sent.is_ok(), default(WAIT) => false },
        4 => Task::new(tx.send_async(message)).finish().is_ok(),
        _ => briefly(tx.send_async(message), rng)?.is_ok(),
    })
}

/// Receives until the senders are gone. A lost wake-up would hang it.
fn receive(rx: &Receiver<Msg>, rng: &mut Rng) -> Vec<Msg> {
    let mut received = Vec::new();
    loop {
        let got = match rng.u8(..6) {
            0 => Some(rx.recv()),
            1 => rx.try_recv().ok().map(Ok),
            2 => rx.recv_timeout(WAIT).ok().map(Ok),
            3 => select! { recv(rx) -> got => got.ok().map(Ok) },
            4 => Some(Task::new(rx.recv_async()).finish()),
            _ => briefly(rx.recv_async(), rng),
        };
        match got {
            Some(Ok(message)) => received.push(message),
            Some(Err(_)) => return received,
            None => {}
        }
    }
}

#[test]
fn nothing_is_lost_or_doubled_and_the_replay_agrees() {
    let (file, mut verdicts) = (tempfile::NamedTempFile::new().unwrap(), Vec::new());
    for seed in crate::random::seeds() {
        let rng = &mut Rng::with_seed(seed);
        let (capacity, is_recorded) = ([0, 0, 1, 3, 24, usize::MAX][rng.usize(..6)], rng.bool());
        let flow = match capacity {
            0 => "repeat { s[i] <-> m: X; }",
            24.. if rng.bool() => "each n { s[i] -> m: X(n); }",
            _ => "stream s[i] -> m: X;",
        };
        let order = if rng.bool() { "causal" } else { "" };
        let protocol =
            Protocol::parse(&format!("{order} protocol main {{ par i in 0..3 {{ {flow} }} }}"))
                .unwrap();
        let builder = Session::builder(&protocol).policy(Policy::Refuse).on_error(|_| {});
        let session =
            if is_recorded { builder.record(file.path()) } else { builder }.build().unwrap();
        let (senders, rx): (Vec<_>, _) = if rng.bool() {
            let (mailbox, rx) = session.mailbox("m", capacity).unwrap();
            ((0..3).map(|i| mailbox.sender(&format!("s[{i}]")).unwrap()).collect(), rx)
        } else {
            let (tx, rx) = session.channel("s[0]", "m", capacity).unwrap();
            (vec![tx; 3], rx)
        };
        let errs = rng.bool();
        let (outcomes, received) = thread::scope(|scope| {
            let senders = senders.into_iter().zip(0..).map(|(tx, index)| {
                let mut rng = rng.fork();
                scope.spawn(move || {
                    let one = |n| {
                        let message = if errs && rng.u8(..40) == 0 { Msg::Y(n) } else { Msg::X(n) };
                        (message, send(&tx, message, &mut rng))
                    };
                    (index * 40..index * 40 + 40).map(one).collect::<Vec<_>>()
                })
            });
            let senders: Vec<_> = senders.collect();
            let receivers = [rng.fork(), rng.fork()].map(|mut rng| {
                let rx = &rx;
                scope.spawn(move || receive(rx, &mut rng))
            });
            let outcomes: Vec<_> =
                senders.into_iter().flat_map(|one| one.join().unwrap()).collect();
            (outcomes, receivers.map(|one| one.join().unwrap()).concat())
        });
        for (message, outcome) in outcomes {
            let allowed = match (outcome, message) {
                (_, Msg::Y(_)) | (Some(false), _) => 0..=0,
                (Some(true), _) => 1..=1,
                (None, _) => 0..=usize::from(capacity == 0),
            };
            let count = received.iter().filter(|&&got| got == message).count();
            assert!(
                allowed.contains(&count),
                "seed {seed}: {message:?} was {outcome:?} and came {count} times"
            );
        }
        session.finish().unwrap();
        verdicts.push(session.verdict());
        if is_recorded {
            let (events, mut replay) = (events(file.path()), protocol.monitor().build().unwrap());
            events.iter().for_each(|event| _ = replay.step(event));
            assert_eq!(replay.verdict(), session.verdict(), "seed {seed}");
            let recorded = events.iter().filter_map(|event| match &event.op {
                Op::Send { label, value, .. } | Op::Sync { label, value, .. } => {
                    value.as_ref()?.as_u64().filter(|_| label.as_deref() == Some("X"))
                }
                _ => None,
            });
            let received = received.iter().map(|(Msg::X(n) | Msg::Y(n))| u64::from(*n));
            assert_eq!(BTreeSet::from_iter(recorded), BTreeSet::from_iter(received), "seed {seed}");
        }
    }
    assert!(verdicts.contains(&Verdict::Violated) && verdicts.contains(&Verdict::Satisfied));
}
