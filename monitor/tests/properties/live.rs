//! Checkers in live sessions: inline and outline, under each policy, and against replayed traces.

use crate::custom::custom;
use crate::memory::allocations_when_warm;
use crate::{judge, read_trace};
use fastrand::Rng;
use protoll_monitor::property::ltl::{Ltl, LtlMonitor};
use protoll_monitor::property::{hml::Hml, lock_order::LockOrderMonitor};
use protoll_monitor::sync::Mutex;
use protoll_monitor::trace::{Event, Op};
use protoll_monitor::{Checker, ErrorKind, Policy, Protocol, Session, SessionBuilder, Verdict};
use std::ops::ControlFlow;
use std::sync::mpsc;
use std::time::Duration;

pub fn ltl(formula: &str) -> LtlMonitor {
    Ltl::parse(&format!("rule: {formula};")).unwrap().monitor()
}

pub fn attach(
    builder: SessionBuilder,
    inline: bool,
    checker: impl Checker + 'static,
) -> SessionBuilder {
    if inline { builder.inline(checker) } else { builder.outline(checker) }
}

#[test]
fn stop_refuses_the_action_and_wakes_blocked_calls() {
    let session = Session::unchecked().inline(ltl("G !send(a, _, i32)")).build().unwrap();
    let (tx, rx) = session.channel::<i32>("a", "b", 1).unwrap();
    let blocked = std::thread::spawn(move || rx.recv());
    let refused = tx.send(7).unwrap_err();
    assert!(refused.to_string().contains("`rule` is false at event 1"), "{refused}");
    assert!(refused.to_string().contains(&format!("the action is at {}:", file!())));
    assert_eq!(refused.into_inner(), 7);
    assert!(blocked.join().unwrap().is_err());
    assert_eq!(session.set("p").unwrap_err().kind(), ErrorKind::Violation);
    assert_eq!((session.checked(), session.verdict()), (1, Verdict::Violated));
}

#[test]
fn report_lets_the_action_and_the_rest_go_unchecked() {
    let (errors, heard) = mpsc::channel();
    let builder = Session::unchecked().inline(ltl("G !send(_, _, _)")).policy(Policy::Report);
    let session =
        builder.on_error(move |error| errors.send(error.kind()).unwrap()).build().unwrap();
    let (tx, rx) = session.unbounded("a", "b").unwrap();
    (1..=2).for_each(|n| tx.send(n).unwrap());
    assert_eq!(rx.try_iter().collect::<Vec<i32>>(), [1, 2]);
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), [ErrorKind::Violation]);
    assert!(session.finish().is_err());
}

#[test]
fn a_refused_action_moves_neither_the_protocol_nor_any_checker() {
    let protocol = Protocol::parse("protocol main { a -> b: i32(n) if n < 100; }").unwrap();
    let once = || ltl("G (send(a, b, _) -> X G !send(a, b, _))");
    let positive = Hml::parse("with m:a() check [{_ <- _, m:a()}] <{_:_ ! {_, N} when N > 0}> tt.");
    let builder = Session::builder(&protocol).policy(Policy::Refuse).inline(once()).outline(once());
    let session = builder.inline(positive.unwrap().monitor()).inline(once()).build().unwrap();
    let (tx, rx) = session.channel("a", "b", 1).unwrap();
    let sender =
        session.thread("a").entry("m:a").spawn(move || [100, -1, 5].map(|n| tx.send(n).is_ok()));
    assert_eq!(sender.unwrap().join().unwrap(), [false, false, true]);
    assert_eq!(rx.recv().unwrap(), 5);
    session.finish().unwrap();
}

#[test]
fn a_checker_that_cannot_look_ahead_stops_a_session_that_refuses() {
    let never = custom(|_| ControlFlow::Break(Verdict::Violated));
    let session = Session::unchecked().policy(Policy::Refuse).inline(never).build().unwrap();
    assert!(session.set("p").is_err() && session.set("q").is_err() && session.finish().is_err());
}

#[test]
fn a_limit_or_a_panic_in_a_checker_is_no_verdict() {
    for (inline, kind) in
        [true, false].into_iter().flat_map(|i| [(i, ErrorKind::Limit), (i, ErrorKind::Panic)])
    {
        let fails = custom(move |_| match kind {
            ErrorKind::Limit => ControlFlow::Break(Verdict::Unknown),
            _ => std::panic::resume_unwind(Box::new("on purpose")),
        });
        let builder = attach(Session::unchecked().policy(Policy::Refuse), inline, fails);
        let session = builder.inline(ltl("G !bad")).build().unwrap();
        session.set("fine").unwrap();
        assert_eq!(session.verdict(), Verdict::Unknown);
        assert!(session.set("bad").is_err(), "the other checker goes on");
        assert_eq!(session.finish().unwrap_err().kind(), kind);
    }
}

#[test]
fn a_full_queue_slows_the_program_and_drops_nothing() {
    let ((permits, permitted), (seen, judged)) = (mpsc::channel(), mpsc::channel());
    let slow = custom(move |event| {
        let _ = permitted.recv();
        seen.send(event.to_string()).unwrap();
        ControlFlow::Continue(())
    });
    let session = Session::unchecked().outline(slow).outline_capacity(2).build().unwrap();
    let (tx, rx) = session.unbounded("a", "b").unwrap();
    let producer = std::thread::spawn(move || (0..500).for_each(|n| tx.send(n).unwrap()));
    permits.send(()).unwrap();
    assert_eq!(judged.recv().unwrap(), "a sends i32 0 to b");
    assert!(!producer.is_finished(), "it cannot be more than two queues ahead");
    drop(permits);
    producer.join().unwrap();
    session.finish().unwrap();
    assert!(judged.try_iter().eq((1..500).map(|n| format!("a sends i32 {n} to b"))));
    assert_eq!((rx.len(), session.checked()), (500, 500));
}

#[test]
fn an_outline_violation_stops_the_session_from_its_own_thread() {
    let (sessions, own) = mpsc::sync_channel::<Session>(1);
    let own = std::sync::Mutex::new(own);
    let builder = Session::unchecked().outline(ltl("G !bad")).outline_capacity(1);
    // The handler uses the session, while the program keeps the queue full.
    let handler = move |_: &_| assert!(own.lock().unwrap().recv().unwrap().finish().is_err());
    let session = builder.on_error(handler).build().unwrap();
    sessions.send(session.clone()).unwrap();
    let (_tx, rx) = session.channel::<i32>("a", "b", 1).unwrap();
    session.set("bad").unwrap();
    while session.set("more").is_ok() {}
    assert!(rx.recv().is_err());
    assert_eq!(session.finish().unwrap_err().kind(), ErrorKind::Violation);
}

#[test]
fn formulas_are_added_between_two_events() {
    let late = Ltl::parse("late: !early && F done;").unwrap();
    for (inline, done) in [(true, true), (true, false), (false, true), (false, false)] {
        let session = attach(Session::unchecked(), inline, LtlMonitor::new()).build().unwrap();
        session.set("early").unwrap();
        session.add_formulas(&late).unwrap();
        session.props(done.then_some("done"), ["early"]).unwrap();
        let ended = session.finish().map_err(|error| error.kind());
        assert_eq!(ended, if done { Ok(()) } else { Err(ErrorKind::Unfinished) });
    }
    let session = Session::unchecked().inline(LockOrderMonitor::new()).build().unwrap();
    assert_eq!(session.add_formulas(&late).unwrap_err().kind(), ErrorKind::Setup);
}

/// Owes an instant within a millisecond of the first one.
struct Prompt(Option<u64>);

impl Checker for Prompt {
    fn step(&mut self, event: &Event<'_>) -> ControlFlow<Verdict> {
        self.0 = event.t.map(|t| t + 1_000_000);
        ControlFlow::Continue(())
    }

    fn verdict(&self) -> Verdict {
        Verdict::Pending
    }

    fn finish(&mut self) -> Verdict {
        Verdict::Satisfied
    }

    fn explain(&self) -> String {
        "late".to_owned()
    }

    fn deadline(&self) -> Option<u64> {
        self.0
    }

    fn elapse(&mut self, now: u64) -> ControlFlow<Verdict> {
        let late = self.0.is_some_and(|deadline| now >= deadline);
        if late { ControlFlow::Break(Verdict::Violated) } else { ControlFlow::Continue(()) }
    }
}

#[test]
fn a_silent_program_misses_its_deadline() {
    for (inline, from_start) in [(true, true), (true, false), (false, true), (false, false)] {
        let (file, (errors, heard)) = (tempfile::NamedTempFile::new().unwrap(), mpsc::channel());
        let builder = attach(Session::unchecked(), inline, Prompt(from_start.then_some(1_000_000)));
        let builder = builder.on_error(move |error| errors.send(error.to_string()).unwrap());
        let session = builder.record(file.path()).build().unwrap();
        if !from_start {
            session.instant(["Start"]).unwrap();
        }
        assert_eq!(heard.recv_timeout(Duration::from_secs(60)).unwrap(), "late");
        let last = read_trace(&std::fs::read(file.path()).unwrap()).pop().unwrap();
        assert!(last.op == Op::instant(vec![]) && last.t >= Some(1_000_000), "{last:?}");
        assert!(session.finish().is_err());
    }
}

#[test]
fn an_unobserved_session_and_a_warm_inline_one_allocate_nothing() {
    let checked =
        Session::unchecked().inline(ltl("forall x: G (send(x, _, _) -> F recv(x, _, _))"));
    for (builder, with_props) in
        [(Session::unchecked(), true), (checked.inline(LockOrderMonitor::new()), false)]
    {
        let session = builder.build().unwrap();
        let (tx, rx) = session.channel("a", "b", 1).unwrap();
        let (outer, inner) = (Mutex::new(&session, "lock", ()), Mutex::new(&session, "lock", ()));
        let round = || {
            let _held = (outer.lock(), inner.lock());
            tx.send(1).unwrap();
            rx.recv().unwrap();
            with_props.then(|| session.set("p").unwrap());
        };
        assert_eq!(allocations_when_warm(round), 0);
    }
}

fn checker(which: u64) -> Box<dyn Checker> {
    let hml = "with w:run(Own) check [{_ <- _, w:run(_)}] max X.([{_:_ ! {_, N} when N == Own + 7}]ff \
               and [{_:_ ! _}]X and [{_ ? _}]X).";
    match which % 4 {
        0 => Box::new(ltl("forall x, y: G !(busy(x) && send(y, x, _)) where x != y")),
        1 => Box::new(ltl("forall x: G (busy(x) -> F recv(_, x, u8))")),
        2 => Box::new(Hml::parse(hml).unwrap().monitor()),
        _ => Box::new(LockOrderMonitor::new()),
    }
}

/// Three threads in a ring do random things, and go on whatever is refused.
fn random_program(session: &Session, seed: u64) {
    let name = |index: u8| format!("w{}", index % 3);
    let ring = (0..3).map(|i| session.channel::<u8>(&name(i), &name(i + 1), 2).unwrap());
    let (ring, locks): (Vec<_>, Vec<_>) =
        ring.map(|ends| (ends, Mutex::new(session, "lock", ()))).unzip();
    // It keeps a real deadlock away, and the checkers do not know of it.
    let gate = std::sync::Mutex::new(());
    std::thread::scope(|scope| {
        for index in 0..3 {
            let (ring, locks, gate, own) = (&ring, &locks, &gate, usize::from(index));
            let (mut random, busy) =
                (Rng::with_seed(seed * 3 + u64::from(index)), format!("busy(w{index})"));
            let work = move || {
                for _ in 0..12 {
                    match random.u8(..8) {
                        0 | 1 => drop(ring[own].0.try_send(random.u8(..12))),
                        2 | 3 => drop(ring[(own + 2) % 3].1.try_recv()),
                        4 => drop(session.set(&busy)),
                        5 | 6 => drop(session.release(&busy)),
                        _ => {
                            let (_gate, other) = (gate.lock(), (own + random.usize(1..3)) % 3);
                            drop((locks[own].checked_lock(), locks[other].checked_lock()));
                        }
                    }
                    std::thread::yield_now();
                }
            };
            let _ =
                session.thread(&name(index)).entry("w:run").arg(index).spawn_scoped(scope, work);
        }
    });
}

#[test]
fn live_verdicts_are_the_replayed_ones() {
    let mut seen = std::collections::HashSet::new();
    for seed in 0..144 {
        let (inline, policy) =
            (seed / 4 % 2 == 0, [Policy::Stop, Policy::Refuse, Policy::Report][seed as usize % 3]);
        let file = tempfile::NamedTempFile::new().unwrap();
        let builder = Session::unchecked().policy(policy).on_error(|_| {}).record(file.path());
        let session = attach(builder.outline_capacity(4), inline, checker(seed)).build().unwrap();
        random_program(&session, seed);
        let (live, error, ended) = (session.verdict(), session.error(), session.finish());

        let mut replay = checker(seed);
        let (verdict, event) =
            judge(&mut replay, &read_trace(&std::fs::read(file.path()).unwrap()));
        assert_eq!(live, verdict, "seed {seed}");
        match error {
            Some(error) => {
                assert!(error.to_string().contains(&format!("event {event}:")), "{error}")
            }
            None => assert_eq!(ended.is_ok(), replay.finish() == Verdict::Satisfied, "seed {seed}"),
        }
        seen.insert((inline, verdict == Verdict::Violated));
    }
    assert_eq!(seen.len(), 4, "both modes see good runs and bad ones");
}
