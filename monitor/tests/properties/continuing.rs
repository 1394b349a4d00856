//! `Policy::Continue`: each monitor reports a fault once, is not misled by it, and finds the next.

use crate::custom::custom;
use crate::live::{attach, ltl};
use protoll_monitor::property::{hml::Hml, lock_order::LockOrderMonitor, timed::Effect};
use protoll_monitor::sync::{Condvar, Mutex};
use protoll_monitor::trace::{Event, Op};
use protoll_monitor::{Checker, Policy, Protocol, Session, SessionBuilder};
use std::ops::ControlFlow;
use std::sync::mpsc;
use std::time::Duration;

fn continuing(builder: SessionBuilder) -> SessionBuilder {
    builder.policy(Policy::Continue).on_error(|_| {})
}

/// Runs `program` inline and outline. Each report must have its words, and its count.
#[track_caller]
fn reports<C: Checker + 'static>(
    checker: impl Fn() -> C,
    program: impl Fn(&Session),
    wanted: &[(&str, u64)],
) {
    for inline in [true, false] {
        let session = attach(continuing(Session::unchecked()), inline, checker()).build().unwrap();
        program(&session);
        assert!(session.finish().is_err());
        let errors = session.errors();
        assert_eq!(errors.len(), wanted.len(), "inline: {inline}: {errors:#?}");
        for (error, (words, count)) in errors.iter().zip(wanted) {
            assert!(error.to_string().contains(words), "inline: {inline}: {error}");
            assert_eq!(error.count(), *count, "inline: {inline}: {error}");
        }
    }
}

fn on_a_thread(work: impl FnOnce() + Send) {
    std::thread::scope(|scope| scope.spawn(work).join().unwrap());
}

#[test]
fn a_lock_that_closed_a_cycle_is_held_like_any_other() {
    let program = |session: &Session| {
        let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| Mutex::new(session, name, ()));
        on_a_thread(|| drop((a.lock(), b.lock())));
        on_a_thread(|| drop((a.lock(), d.lock(), c.lock())));
        for _ in 0..3 {
            let _b = b.lock();
            let _a = a.lock();
            // Only `a` makes this order safe.
            drop((c.lock(), d.lock()));
        }
        let _c = c.lock();
        drop(d.lock());
    };
    reports(LockOrderMonitor::new, program, &[("and requests a", 3), ("and requests d", 1)]);
}

#[test]
fn a_cycle_that_a_notification_closes_does_not_end_the_checking() {
    let program = |session: &Session| {
        let [a, b, outer, inner] = ["a", "b", "outer", "inner"].map(|n| Mutex::new(session, n, ()));
        let changed = Condvar::new(session, "changed");
        let waiter = [
            Op::acquire("w", "outer", false, false),
            Op::acquire("w", "inner", false, false),
            Op::wait("w", "changed", "inner", false),
            Op::release("w", "inner", false),
            Op::release("w", "outer", false),
        ];
        waiter.into_iter().for_each(|op| session.emit(op).unwrap());
        drop((outer.lock(), inner.lock()));
        changed.notify_one();
        on_a_thread(|| drop((a.lock(), b.lock())));
        drop((b.lock(), a.lock()));
    };
    reports(LockOrderMonitor::new, program, &[("notify changed", 1), ("and requests a", 1)]);
}

#[test]
fn a_message_that_breaks_the_protocol_still_orders_the_locks() {
    for inline in [true, false] {
        let protocol = Protocol::parse("protocol main { stream p -> q: u8(n) if n > 0; }").unwrap();
        let builder = continuing(Session::builder(&protocol));
        let session = attach(builder, inline, LockOrderMonitor::new()).build().unwrap();
        let [a, b] = ["a", "b"].map(|name| Mutex::new(&session, name, ()));
        let (tx, rx) = session.channel::<u8>("p", "q", 1).unwrap();
        on_a_thread(|| {
            drop((a.lock(), b.lock()));
            tx.send(0).unwrap();
        });
        rx.recv().unwrap();
        drop((b.lock(), a.lock()));
        assert!(session.finish().is_err());
        assert_eq!(session.errors().len(), 1, "{:?}", session.errors());
    }
}

#[test]
fn a_formula_is_reported_once_for_as_long_as_it_stays_false() {
    let program = |session: &Session| {
        let (tx, rx) = session.channel::<u8>("a", "b", 1).unwrap();
        let lock = Mutex::new(session, "table", ());
        for _ in 0..3 {
            let held = lock.lock();
            session.set("writing").unwrap();
            drop(held);
            tx.send(1).unwrap();
            rx.recv().unwrap();
            session.release("writing").unwrap();
        }
        session.set("writing").unwrap();
    };
    let guarded = || ltl("G (writing -> holds(_, table))");
    reports(guarded, program, &[("releases table", 3), ("writing", 1)]);
}

#[test]
fn a_maxhml_monitor_stays_where_it_was_and_later_threads_get_theirs() {
    let script = "with w:run(_) check [{_ <- _, w:run(Most)}] max X.(\
        [{_:_ ! {_, N} when N > Most}] ff and [{_:_ ! _}] X and [{_ ** panic}] ff).";
    let program = |session: &Session| {
        let (tx, rx) = session.unbounded::<u8>("w", "boss").unwrap();
        for most in [5, 1] {
            session.emit(Op::spawn("main", "w", Some("w:run".into()), vec![most.into()])).unwrap();
            [9, 1, 4].into_iter().for_each(|number| tx.send(number).unwrap());
            session.emit(Op::exit("w", Some("panic".into()))).unwrap();
        }
        assert_eq!(rx.try_iter().count(), 6);
    };
    let monitor = || Hml::parse(script).unwrap().monitor();
    reports(monitor, program, &[("u8 9", 3), ("panic", 2)]);
}

#[test]
fn a_late_reply_is_still_the_reply_and_a_stray_instant_is_left_out() {
    let effect = Effect::parse("t <= 50 : ({Ask} . {Reply}#t)*").unwrap();
    let mut monitor = effect.monitor().unwrap();
    let run = "Ask 0, Reply 70, Ask 500, Stray 520, Reply 560, Ask 600, Reply 700";
    let objects = |instant: &str| {
        let (signal, ms) = instant.split_once(' ').unwrap();
        let mut event = Event::new(Op::instant(vec![signal.into()]));
        event.t = Some(ms.parse::<u64>().unwrap() * 1_000_000);
        let objects = monitor.objection(&event).is_some();
        match objects {
            true => monitor.overlook(&event),
            false => assert!(monitor.step(&event).is_continue()),
        }
        objects
    };
    let objected: Vec<_> = run.split(", ").map(objects).collect();
    assert_eq!(objected, [false, true, false, true, false, false, true]);
    assert_eq!(monitor.verdict(), protoll_monitor::Verdict::Satisfied);
}

#[test]
fn each_deadline_that_passes_in_silence_is_reported_once() {
    for inline in [true, false] {
        let monitor = Effect::parse("t <= 1 : ({Ask} . {Reply}#t)*").unwrap().monitor().unwrap();
        let (errors, heard) = mpsc::channel();
        let builder = attach(Session::unchecked().policy(Policy::Continue), inline, monitor);
        let builder = builder.on_error(move |error| errors.send(error.to_string()).unwrap());
        let session = builder.build().unwrap();
        for _ in 0..3 {
            session.instant(["Ask"]).unwrap();
            let report = heard.recv_timeout(Duration::from_secs(60)).unwrap();
            assert!(report.contains("had not ended"), "{report}");
            session.instant(["Reply"]).unwrap();
        }
        assert!(session.finish().is_err());
        assert_eq!(heard.try_iter().collect::<Vec<_>>(), [""; 0]);
    }
}

#[test]
fn a_full_queue_does_not_hold_up_a_task_in_a_call_that_it_cannot_await() {
    let (permits, permitted) = mpsc::channel::<()>();
    let stuck = custom(move |_| {
        let _ = permitted.recv();
        ControlFlow::Continue(())
    });
    let session = Session::unchecked().outline(stuck).outline_capacity(2).build().unwrap();
    let (tx, rx) = session.unbounded::<u8>("a", "b").unwrap();
    let lock = Mutex::new(&session, "lock", ());
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        tx.send_async(0).await.unwrap();
        for _ in 0..100 {
            drop(lock.lock());
            session.set("busy").unwrap();
            tx.try_send(1).unwrap();
        }
    });
    drop(permits);
    session.finish().unwrap();
    assert_eq!((rx.len(), session.checked()), (101, 101));
}
