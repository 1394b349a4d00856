//! Sessions whose checkers are divided among the roles, against the same sessions under one lock.

use crate::live::{custom, ltl};
use crate::memory::allocations_when_warm;
use fastrand::Rng;
use protoll_monitor::property::{hml::Hml, ltl::Ltl};
use protoll_monitor::trace::Op;
use protoll_monitor::{Error, Message, Policy, Protocol, Session, SessionBuilder, Verdict};
use std::collections::HashSet;
use std::ops::ControlFlow;

#[derive(Debug, Message)]
enum Note {
    Ask(u8),
    Tell(u8),
}

const ROLES: [&str; 3] = ["a", "b", "a_role_with_a_long_name"];

/// A reply never carries 7 more than what was last received.
const HML: &str = "with w:run() check [{_ <- _, w:run()}] max X.([{_:_ ! _}]X and [{_ ? {_, N}}] \
                   max Y.([{_:_ ! {'Tell', M} when M == N + 7}]ff and [{_:_ ! _}]Y and [{_ ? _}]X)).";

/// Any order of messages, with a guard on one channel.
const PROTOCOL: &str =
    "protocol main { par { stream a -> b: _; } and { stream b -> a: Ask(n) if n < 9; } }";

/// A formula about the actions of `w`. Many of them are local.
fn formula(random: &mut Rng) -> String {
    let mut atom = || {
        let peer = ["_", "_", ROLES[random.usize(..3)]][random.usize(..3)];
        let label = ["_", "Ask", "Tell"][random.usize(..3)];
        match random.u8(..9) {
            0..4 => format!("send(w, {peer}, {label})"),
            4..8 => format!("recv({peer}, w, {label})"),
            _ => format!("close(w, {peer})"),
        }
    };
    let (p, q, r) = (atom(), atom(), atom());
    let body = match random.u8(..6) {
        0 => format!("G ({p} -> F {q})"),
        1 => format!("G ({p} -> X (!{q} U {r}))"),
        2 => format!("G ({p} -> X ((!{q} U {r}) || G !{q}))"),
        3 => format!("!{p} U {q}"),
        4 => format!("F ({p} && F {q}) || G !{r}"),
        _ => format!("G ({p} -> X !{q})"),
    };
    format!("rule: forall w: {body}{};", if random.u8(..4) == 0 { " where w != b" } else { "" })
}

/// Any checker of the user's own puts the session under one lock.
fn serial(builder: SessionBuilder) -> SessionBuilder {
    builder.inline(custom(|_| ControlFlow::Continue(())))
}

/// What a report begins with. The steps that a maxHML report then lists are numbered differently.
fn gist(error: impl ToString) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}

/// One thread plays every role at random. Gives the answer to each call, and the last verdict.
fn play(seed: u64, arrange: fn(SessionBuilder) -> SessionBuilder) -> (Vec<String>, Verdict) {
    let random = &mut Rng::with_seed(seed);
    let (mut builder, mut pairs) = (Session::unchecked(), vec![(0, 1), (1, 0), (1, 2), (2, 0)]);
    if random.bool() {
        builder = Session::builder(&Protocol::parse(PROTOCOL).unwrap());
        pairs.truncate(2);
    }
    let policy = [Policy::Stop, Policy::Refuse, Policy::Refuse, Policy::Report][random.usize(..4)];
    builder = builder.policy(policy).on_error(|_| {});
    for _ in 0..random.u8(1..3) {
        builder = match random.u8(..3) {
            0 => builder.inline(Hml::parse(HML).unwrap().monitor()),
            _ => builder.inline(Ltl::parse(&formula(random)).unwrap().monitor()),
        };
    }
    let session = arrange(builder).build().unwrap();
    let channel = |&(from, to): &(usize, usize)| {
        session.channel::<Note>(ROLES[from], ROLES[to], random.usize(1..4)).unwrap()
    };
    let channels: Vec<_> = pairs.iter().map(channel).collect();
    let spawn = |role| session.emit(Op::spawn("main", role, Some("w:run".into()), vec![]));
    let show = |result: Result<(), Error>| format!("{:?}", result.map_err(gist));

    let mut answers: Vec<_> = ROLES[..2].iter().map(|&role| show(spawn(role))).collect();
    for _ in 0..random.usize(..80) {
        let (tx, rx) = &channels[random.usize(..channels.len())];
        let note = [Note::Ask, Note::Ask, Note::Tell][random.usize(..3)](random.u8(..10));
        answers.push(match random.u8(..100) {
            0..45 => format!("{:?}", tx.try_send(note).map_err(gist)),
            45..90 => format!("{:?}", rx.try_recv().map_err(gist)),
            90 => format!("{:?}", tx.close().map_err(gist)),
            91 => show(spawn(ROLES[random.usize(..3)])),
            92 => show(session.emit(Op::exit(ROLES[random.usize(..3)], None))),
            93 => show(session.add_formulas(&Ltl::parse(&formula(random)).unwrap())),
            94 => {
                let global = Ltl::parse("global: G !(p && recv(_, _, Tell));").unwrap();
                show(session.add_formulas(&global))
            }
            95 => show(session.set("p")),
            _ => format!("{:?}", session.verdict()),
        });
    }
    let verdict = session.verdict();
    answers.push(show(session.finish()));
    (answers, verdict)
}

#[test]
fn every_call_gets_the_answer_that_it_gets_under_one_lock() {
    let mut verdicts = HashSet::new();
    for seed in 0..3000 {
        let divided = play(seed, |builder| builder);
        assert_eq!(divided, play(seed, serial), "seed {seed}");
        verdicts.insert(divided.1);
    }
    assert!(verdicts.contains(&Verdict::Violated) && verdicts.contains(&Verdict::Pending));
}

#[test]
fn threads_step_their_own_shares_while_another_calls_them_in() {
    const ROUNDS: u64 = 2000;
    let answered = ltl("forall w: G (recv(_, w, Ask) -> X (!recv(_, w, Ask) U send(w, _, Tell)))");
    let builder = Session::unchecked().inline(answered).inline(Hml::parse(HML).unwrap().monitor());
    let session = builder.policy(Policy::Refuse).on_error(|_| {}).build().unwrap();
    std::thread::scope(|scope| {
        for server in ["x", "y", "z"] {
            let (ask, asked) = session.channel(&format!("{server}0"), server, 1).unwrap();
            let (tell, told) = session.channel(server, &format!("{server}0"), 1).unwrap();
            let serve = move || {
                for round in 0..ROUNDS {
                    ask.send(Note::Ask(round as u8 % 100)).unwrap();
                    let Ok(Note::Ask(n)) = asked.recv() else { panic!("a question was sent") };
                    assert!(round % 50 != 0 || tell.send(Note::Tell(n + 7)).is_err());
                    tell.send(Note::Tell(n)).unwrap();
                    told.recv().unwrap();
                }
            };
            session.thread(server).entry("w:run").spawn_scoped(scope, serve).unwrap();
        }
        (0..200).for_each(|_| session.set("noise").unwrap());
    });
    assert_eq!(session.checked(), 3 * (4 * ROUNDS + ROUNDS / 50));
}

#[test]
fn a_warm_share_allocates_nothing() {
    let answered = ltl("forall w: G (recv(_, w, Ask) -> F send(w, _, Tell))");
    let builder = Session::unchecked().inline(answered).inline(Hml::parse(HML).unwrap().monitor());
    let session = builder.build().unwrap();
    let (ask, asked) = session.channel("a", "b", 1).unwrap();
    let (tell, told) = session.channel("b", "a", 1).unwrap();
    session.emit(Op::spawn("main", "b", Some("w:run".into()), vec![])).unwrap();
    let round = || {
        for _ in 0..10 {
            ask.send(Note::Ask(1)).unwrap();
            asked.recv().unwrap();
            tell.send(Note::Tell(1)).unwrap();
            told.recv().unwrap();
        }
    };
    assert_eq!(allocations_when_warm(round), 0);
}
