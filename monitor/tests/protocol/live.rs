//! Random conversations, judged live and from a trace, on both engines, in both orders.

use crate::custom::custom;
use crate::random_conversations::{Action, BUFFERED, Msg, RENDEZVOUS, Script};
use fastrand::Rng;
use protoll_monitor::trace::{Event, Op};
use protoll_monitor::{
    Checker, Engine, Message, Policy, Protocol, Receiver, SendError, Sender, Session,
    SessionBuilder, TryRecvError, Verdict,
};
use std::ops::ControlFlow;
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};
use std::{collections::BTreeMap, fs, pin::pin, thread, time::Duration};

type Channel = (&'static str, &'static str);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Taken,
    Refused,
    /// The channel was empty or closed, so there was no action.
    Idle,
}

/// A session that goes on after a refusal, with every channel.
struct Stage {
    session: Session,
    ends: BTreeMap<Channel, (Sender<Msg>, Receiver<Msg>)>,
}

impl Stage {
    fn new(builder: SessionBuilder) -> Stage {
        let session = builder.policy(Policy::Refuse).on_error(|_| ()).build().unwrap();
        let open = |channel @ (from, to)| {
            let capacity = if channel == RENDEZVOUS { 0 } else { 1000 };
            (channel, session.channel(from, to, capacity).unwrap())
        };
        Stage { ends: BUFFERED.into_iter().chain([RENDEZVOUS]).map(open).collect(), session }
    }

    /// One thread plays both ends of a rendezvous: the send is left waiting while the receive runs.
    fn play(&self, channel: Channel, action: &Action) -> Outcome {
        let (tx, rx) = &self.ends[&channel];
        let outcome = |result: Result<(), SendError<()>>| match result {
            Ok(()) => Outcome::Taken,
            Err(SendError::Stopped(..)) => Outcome::Refused,
            Err(_) => Outcome::Idle,
        };
        match action {
            Action::Receive => match rx.try_recv() {
                Ok(_) => Outcome::Taken,
                Err(TryRecvError::Stopped(_)) => Outcome::Refused,
                Err(_) => Outcome::Idle,
            },
            _ if tx.is_closed_by_sender() => Outcome::Idle,
            Action::Close => outcome(tx.close()),
            Action::Send(message) => {
                let mut send = pin!(tx.send_async(message.clone()));
                loop {
                    match send.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                        Poll::Ready(Ok(())) => return Outcome::Taken,
                        Poll::Ready(Err(_)) => return Outcome::Refused,
                        Poll::Pending => drop(rx.try_recv()),
                    }
                }
            }
        }
    }
}

fn event(&(channel @ (from, to), ref action): &(Channel, Action)) -> Event<'static> {
    Event::new(match action {
        Action::Send(message) => {
            let op = if channel == RENDEZVOUS { Op::sync } else { Op::send };
            op(from, to, Some(message.label().into()), message.value())
        }
        Action::Receive => Op::recv(from, to),
        Action::Close => Op::close(from, to),
    })
}

/// The verdict after each of `actions`.
fn verdicts(mut checker: impl Checker, actions: &[(Channel, Action)]) -> Vec<Verdict> {
    let step =
        |action| checker.step(&event(action)).break_value().unwrap_or_else(|| checker.verdict());
    actions.iter().map(step).collect()
}

fn seeds(usual: u64) -> u64 {
    std::env::var("PROTOLL_SEEDS").map_or(usual, |seeds| seeds.parse().unwrap())
}

fn compare(order: &str) {
    let (seeds, folder) = (seeds(120), tempfile::tempdir().unwrap());
    let path = folder.path().join("trace.jsonl");
    let (mut compiled, mut taken_in_all, mut ended) = (0, 0, 0);
    for seed in 0..seeds {
        let rng = &mut Rng::with_seed(seed);
        let script = Script::new(rng);
        let text = format!("{order} {}", script.text);
        let protocol = Protocol::parse(&text).unwrap();
        let fast = Stage::new(Session::builder(&protocol));
        let slow = Stage::new(Session::builder(&protocol).reference_engine());
        let (mut run, mut last_refused) = (Vec::new(), None);
        // What does not compile is often so ambiguous that every action multiplies its states.
        let longest = if fast.session.engine() == Some(Engine::Compiled) { 30 } else { 8 };
        for _ in 0..100 {
            if run.len() == longest {
                break;
            }
            let (channel, action) = script.action(rng);
            let outcome = slow.play(channel, &action);
            let context = || format!("seed {seed}: {text}\nafter {run:?}\n{channel:?} {action:?}");
            assert_eq!(fast.play(channel, &action), outcome, "{}", context());
            match outcome {
                Outcome::Taken => {
                    run.push((channel, action));
                    last_refused = None;
                }
                Outcome::Refused => last_refused = Some((channel, action)),
                Outcome::Idle => {}
            }
        }
        let context = format!("seed {seed}: {text}\n{run:?}\n{last_refused:?}");
        let mut replay = protocol.monitor().reference_engine().build().unwrap();
        assert!(run.iter().all(|it| replay.step(&event(it)).is_continue()), "{context}");
        let may_end = replay.verdict() == Verdict::Satisfied;
        assert_eq!(fast.session.finish().is_ok(), may_end, "{context}");

        if order.is_empty() {
            let causal = Protocol::parse(&format!("causal {text}")).unwrap();
            let causal = verdicts(causal.monitor().build().unwrap(), &run);
            assert!(!causal.contains(&Verdict::Violated), "causal order is wider: {context}");
        }

        let is_broken = last_refused.is_some();
        run.extend(last_refused);
        let [usual, simple] = [protocol.monitor(), protocol.monitor().reference_engine()]
            .map(|builder| verdicts(builder.build().unwrap(), &run));
        assert_eq!(usual, simple, "{context}");
        assert_eq!(simple.last() == Some(&Verdict::Violated), is_broken, "{context}");

        let recorded = Stage::new(Session::builder(&protocol).record(&path));
        run.iter().for_each(|(channel, action)| _ = recorded.play(*channel, action));
        let _ = recorded.session.finish();
        let trace = fs::read_to_string(&path).unwrap();
        let replayed = crate::judge(&mut protocol.monitor().build().unwrap(), &trace).unwrap();
        let expected = (recorded.session.verdict(), is_broken.then_some(run.len() as u64));
        assert_eq!(replayed, expected, "{context}");

        if fast.session.engine() == Some(Engine::Compiled) {
            compiled += 1;
            taken_in_all += run.len() as u64;
            ended += simple.iter().filter(|&&verdict| verdict == Verdict::Satisfied).count() as u64;
        }
    }
    println!("{compiled} of {seeds} compile; {taken_in_all} actions, {ended} of them at an end");
    assert!(compiled > seeds / 3 && taken_in_all > 8 * compiled && ended > compiled);
}

#[test]
fn all_ways_to_judge_agree_in_strict_order() {
    compare("");
}

#[test]
fn all_ways_to_judge_agree_in_causal_order() {
    compare("causal");
}

#[test]
fn racing_threads_get_nothing_past_the_compiled_engine() {
    let mut taken = 0;
    for seed in 0..seeds(80) {
        let rng = &mut Rng::with_seed(seed);
        let script = Script::new(rng);
        let text = format!("{} {}", ["", "causal"][seed as usize % 2], script.text);
        let protocol = Protocol::parse(&text).unwrap();
        // The events that the protocol lets through, in the order in which they take effect.
        let (events, log) = mpsc::channel();
        let logger = custom(move |event| {
            _ = events.send(event.clone().into_owned());
            ControlFlow::Continue(())
        });
        let stage = Stage::new(Session::builder(&protocol).inline(logger));
        if stage.session.engine() != Some(Engine::Compiled) {
            continue;
        }
        let race = |mut rng: Rng| {
            let play = |_: &u8| match script.action(&mut rng) {
                (RENDEZVOUS, Action::Send(message)) => {
                    let ((tx, rx), wait) = (&stage.ends[&RENDEZVOUS], Duration::from_micros(100));
                    match rng.bool() {
                        true => tx.send_timeout(message, wait).is_ok(),
                        false => rx.recv_timeout(wait).is_ok(),
                    }
                }
                (channel, action) => stage.play(channel, &action) == Outcome::Taken,
            };
            (0..30).filter(play).count()
        };
        thread::scope(|scope| {
            let threads = [(); 3].map(|()| rng.fork()).map(|rng| scope.spawn(move || race(rng)));
            taken += threads.map(|thread| thread.join().unwrap()).iter().sum::<usize>();
        });
        let mut replay = protocol.monitor().reference_engine().build().unwrap();
        log.try_iter().for_each(|event| _ = replay.step(&event));
        assert_ne!(replay.verdict(), Verdict::Violated, "{text}\n{}", replay.explain());
        let may_end = replay.verdict() == Verdict::Satisfied;
        assert_eq!(stage.session.finish().is_ok(), may_end, "{text}");
    }
    assert!(taken > 200, "{taken}");
}

/// With no observer the state travels with the message, and no log shows the order. So each role passes
/// on one more than it heard, and also sends before it has heard: only its turn may get through.
#[test]
fn a_state_that_travels_lets_no_early_send_through_and_refuses_none_in_turn() {
    const LAPS: u32 = 300;
    let ring = "for i in 0..3 { r[i] -> r[(i + 1) % 3]: u32; }";
    for body in [
        format!("repeat {{ {ring} }}"),
        format!("repeat {{ {ring} }} close r[0] -> r[1];"),
        format!("repeat {{ par {{ {ring} }} and {{ stream x -> y: u32; }} }}"),
    ] {
        let protocol = Protocol::parse(&format!("protocol main {{ {body} }}")).unwrap();
        let builder = Session::builder(&protocol).policy(Policy::Refuse).on_error(|_| ());
        let (session, name) = (builder.build().unwrap(), |i: u32| format!("r[{}]", i % 3));
        let ends = [0, 1, 2].map(|i| session.channel::<u32>(&name(i), &name(i + 1), 2).unwrap());
        let play = |role: usize| {
            let (tx, rx, rng) = (&ends[role].0, &ends[(role + 2) % 3].1, &mut Rng::with_seed(1));
            for turn in (role as u32..=3 * LAPS).step_by(3) {
                if turn > 0 {
                    assert!((0..rng.u8(..3)).all(|_| tx.send(0).is_err()), "{body}");
                    let heard = match rng.bool() {
                        true => rx.recv(),
                        false => protoll_monitor::select!(recv(rx) -> heard => heard),
                    };
                    assert_eq!(heard, Ok(turn), "{body}");
                }
                assert!(turn == 3 * LAPS || tx.send(turn + 1).is_ok(), "{body}");
            }
        };
        thread::scope(|scope| (0..3).for_each(|role| _ = scope.spawn(move || play(role))));
        assert_eq!(ends[0].0.close().is_ok(), body.contains("close"));
        session.finish().unwrap();
    }
}

/// Statements with no guard, few of which may end a run, so that most of their states travel.
fn plain_block(rng: &mut Rng, channels: &[Channel], depth: u8) -> String {
    let statement = |_| {
        let ((from, to), inner) = (channels[rng.usize(..channels.len())], depth.saturating_sub(1));
        let (choice, label) =
            (if depth == 0 { 9 } else { rng.u8(..10) }, ["X", "Y"][rng.usize(..2)]);
        let mut block = |channels| plain_block(rng, channels, inner);
        let (left, right) = channels.split_at(channels.len() / 2);
        match choice {
            0 => format!("repeat {{ {} }}", block(channels)),
            1 => format!("choice {{ {} }} or {{ {} }}", block(channels), block(channels)),
            2 | 3 if !left.is_empty() => {
                format!("par {{ {} }} and {{ {} }}", block(left), block(right))
            }
            _ => format!("{from} -> {to}: {label};"),
        }
    };
    [(); 2].map(statement).join(" ")
}

/// Plays the same random actions on the compiled engine and the reference engine, which must agree on each.
fn play_both(
    protocol: &Protocol,
    channels: &[Channel],
    steps: usize,
    rng: &mut Rng,
    case: &str,
) -> [Stage; 2] {
    let stages = [Session::builder(protocol), Session::builder(protocol).reference_engine()];
    let [fast, slow] = stages.map(Stage::new);
    for _ in 0..steps {
        let channel = channels[rng.usize(..channels.len())];
        let actions = [Action::Send(Msg::X(0)), Action::Send(Msg::Y(0)), Action::Receive];
        let action = &actions[rng.usize(..3)];
        assert_eq!(fast.play(channel, action), slow.play(channel, action), "{case}");
    }
    [fast, slow]
}

#[test]
fn states_that_travel_agree_with_the_reference_engine() {
    let (seeds, mut ended) = (seeds(200), 0);
    for seed in 0..seeds {
        let rng = &mut Rng::with_seed(seed);
        let (body, last) = (plain_block(rng, &BUFFERED, 2), plain_block(rng, &BUFFERED, 0));
        let all_roles = "choice { } or { w[0] <-> w[1]: U; a <-> b: U; b <-> c: U; }";
        let body = if rng.bool() { format!("repeat {{ {body} }}") } else { body };
        let text = format!("protocol main {{ {body} {last} {all_roles} }}");
        let protocol = Protocol::parse(&text).unwrap();
        let stages = play_both(&protocol, &BUFFERED, 200, rng, &text);
        let [fast, slow] = stages.map(|it| (it.session.checked(), it.session.finish().is_ok()));
        assert_eq!(fast, slow, "{text}");
        ended += u64::from(fast.1);
    }
    assert!(ended > seeds / 20 && ended < seeds, "{ended}");
}

/// A channel keeps a round that repeats. That must not let in another label, a round before
/// its time, or the first loop's round in the second.
#[test]
fn a_round_that_repeats_agrees_with_the_reference_engine() {
    let round = |reply| format!("par {{ a -> b: X; b -> a: {reply}; }} and {{ a -> c: X; }}");
    let body = format!("repeat {{ {} }} b -> a: X; repeat {{ {} }}", round("X"), round("Y"));
    let all_roles = "choice { } or { w[0] <-> w[1]: U; b <-> c: U; }";
    let protocol = Protocol::parse(&format!("protocol main {{ {body} {all_roles} }}")).unwrap();
    for seed in 0..seeds(16) {
        let (rng, case) = (&mut Rng::with_seed(seed), format!("seed {seed}"));
        let [fast, slow] = play_both(&protocol, &BUFFERED[..3], 2000, rng, &case);
        assert_eq!(fast.session.checked(), slow.session.checked(), "seed {seed}");
    }
}
