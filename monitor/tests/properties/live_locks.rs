//! Monitored locks and threads.

use crate::divided::{Quota, serial};
use crate::live::{attach, ltl};
use crate::{judge, read_trace};
use protoll_monitor::property::{hml::Hml, lock_order::LockOrderMonitor};
use protoll_monitor::sync::{Condvar, Mutex, RwLock};
use protoll_monitor::trace::Op;
use protoll_monitor::{ErrorKind, Policy, Session, Verdict};
use std::panic::{catch_unwind, resume_unwind};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Barrier, TryLockError};
use std::time::Duration;

#[test]
fn locks_and_threads_make_their_events_in_order() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let session = Session::unchecked().record(file.path()).build().unwrap();
    let locks = Arc::new((Mutex::new(&session, "a", 1), RwLock::new(&session, "a", 2)));
    let inner = session.clone();
    let parent = session.spawn("parent", move || {
        let child = inner.spawn("child", move || {
            let first = locks.0.lock().unwrap();
            assert!(locks.0.try_lock().is_err());
            *locks.1.try_write().unwrap() += *first;
            *locks.1.read().unwrap()
        });
        child.unwrap().join().unwrap()
    });
    assert_eq!(parent.unwrap().join().unwrap(), 3);
    session.finish().unwrap();

    let events = read_trace(&std::fs::read(file.path()).unwrap());
    assert!(events.iter().all(|event| event.at.as_ref().unwrap().starts_with(file!())));
    let shown: Vec<_> = events.iter().map(ToString::to_string).collect();
    let shown: Vec<_> = shown[1..15].iter().map(|line| line.split(" (").next().unwrap()).collect();
    let wanted = "parent spawns child, child requests a, child acquires a, child acquires a#2, \
        child releases a#2, child requests a#2 for reading, child acquires a#2 for reading, \
        child releases a#2, child releases a, child drops a, child drops a#2, child exits, parent joins child, parent exits";
    assert_eq!(shown.join(", "), wanted);
}

#[test]
fn refusing_a_request_breaks_a_real_deadlock() {
    for policy in [Policy::Stop, Policy::Refuse] {
        let session =
            Session::unchecked().policy(policy).inline(LockOrderMonitor::new()).build().unwrap();
        let (locks, both_hold) =
            (["a", "b"].map(|name| Mutex::new(&session, name, ())), Barrier::new(2));
        let take = |first: usize| {
            let _first = locks[first].lock();
            both_hold.wait();
            locks[1 - first].checked_lock().is_ok()
        };
        let got = std::thread::scope(|scope| {
            [0, 1].map(|i| scope.spawn(move || take(i))).map(|t| t.join().unwrap())
        });
        assert!(session.error().unwrap().to_string().starts_with("actual deadlock: 2 threads"));
        let goes_on = policy == Policy::Refuse;
        assert_eq!((got[0] != got[1], session.finish().is_ok()), (goes_on, goes_on));
        assert!(locks[0].lock().is_ok(), "a stopped session's locks still work");
    }
}

#[test]
fn only_join_excuses_a_reversal() {
    for (inline, joined) in [(true, true), (true, false), (false, true), (false, false)] {
        let session =
            attach(Session::unchecked(), inline, LockOrderMonitor::new()).build().unwrap();
        let (a, b) = (RwLock::new(&session, "a", ()), RwLock::new(&session, "b", ()));
        std::thread::scope(|scope| {
            let first = session.thread("p").spawn_scoped(scope, || drop((a.write(), b.read())));
            joined.then(|| first.unwrap().join());
        });
        drop((b.checked_write(), a.checked_read()));
        assert_eq!(session.finish().is_ok(), joined);
    }
}

#[test]
fn a_refused_lock_panics_or_looks_busy_and_is_not_held() {
    let builder =
        Session::unchecked().policy(Policy::Refuse).inline(ltl("G !(frozen && holds(_, a))"));
    let session = builder.build().unwrap();
    let lock = Mutex::new(&session, "a", ());
    session.set("frozen").unwrap();
    assert!(matches!(lock.try_lock(), Err(TryLockError::WouldBlock)));
    let panic = catch_unwind(|| drop(lock.lock())).unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().contains("`rule` is false"));
    session.release("frozen").unwrap();
    assert!(lock.try_lock().is_ok());
}

#[test]
fn a_panic_poisons_the_lock_and_is_the_exit_reason() {
    let hml = Hml::parse("with m:f() monitor and([_ <- _, m:f()] and([_ ** panic] ff)).").unwrap();
    let session =
        Session::unchecked().policy(Policy::Refuse).inline(hml.monitor()).build().unwrap();
    let lock = Arc::new(Mutex::new(&session, "a", 1));
    let shared = lock.clone();
    let thread = session.thread("t").entry("m:f").spawn(move || {
        let _held = shared.lock();
        resume_unwind(Box::new("on purpose"))
    });
    assert!(thread.unwrap().join().is_err());
    assert_eq!(*lock.lock().unwrap_err().into_inner(), 1);
    assert!(matches!(lock.try_lock(), Err(TryLockError::Poisoned(_))));
    lock.clear_poison();
    assert!(!lock.is_poisoned());
    assert_eq!(session.finish().unwrap_err().kind(), ErrorKind::Violation);
}

#[test]
fn a_name_is_free_again_once_its_thread_is_joined() {
    let session = Session::unchecked().inline(LockOrderMonitor::new()).build().unwrap();
    let first = session.spawn("worker", || ()).unwrap();
    assert_eq!(session.spawn("worker", || ()).unwrap_err().kind(), ErrorKind::Setup);
    first.join().unwrap();
    session.spawn("worker", || ()).unwrap().join().unwrap();
}

fn watched(policy: Policy) -> Session {
    Session::unchecked().policy(policy).inline(LockOrderMonitor::new()).build().unwrap()
}

#[test]
fn a_thread_of_std_ends_with_an_exit_and_a_server_may_start_any_number() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let session =
        Session::unchecked().inline(LockOrderMonitor::new()).record(file.path()).build().unwrap();
    let (a, b) = (Mutex::new(&session, "a", ()), Mutex::new(&session, "b", ()));
    for _ in 0..1100 {
        std::thread::scope(|scope| scope.spawn(|| drop((a.lock(), b.lock()))).join().unwrap());
    }
    let _b = b.lock();
    assert!(a.checked_lock().unwrap_err().to_string().starts_with("possible deadlock"));
    let events = read_trace(&std::fs::read(file.path()).unwrap());
    assert_eq!(events.iter().filter(|event| event.to_string().contains(" exits")).count(), 1100);
}

#[test]
fn a_message_excuses_a_reversal_live_and_in_the_replay() {
    for (capacity, waits) in [(0, true), (1, true), (1, false)] {
        let file = tempfile::NamedTempFile::new().unwrap();
        let builder = Session::unchecked().inline(LockOrderMonitor::new());
        let session = builder.record(file.path()).build().unwrap();
        let (a, b) = (Mutex::new(&session, "a", ()), Mutex::new(&session, "b", ()));
        let (sender, receiver) = session.channel::<u8>("first", "second", capacity).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                drop((a.lock(), b.lock()));
                sender.send(1).unwrap();
            });
            waits.then(|| receiver.recv().unwrap());
        });
        drop((b.checked_lock(), a.checked_lock()));
        assert_eq!(session.finish().is_ok(), waits);
        let events = read_trace(&std::fs::read(file.path()).unwrap());
        assert_eq!(judge(&mut LockOrderMonitor::new(), &events).0 == Verdict::Pending, waits);
    }
}

#[test]
fn a_thread_that_has_its_share_is_still_seen_to_wait() {
    let (quota, shared) = Quota::new(u64::MAX);
    let builder = Session::unchecked().policy(Policy::Refuse).inline(LockOrderMonitor::new());
    let session = builder.inline(quota).build().unwrap();
    let (locks, both_hold) =
        (["a", "b"].map(|name| Mutex::new(&session, name, ())), Barrier::new(2));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for round in 0..=100 {
                let _a = locks[0].lock();
                if round == 100 {
                    both_hold.wait();
                    both_hold.wait();
                }
                drop(locks[1].lock());
            }
        });
        both_hold.wait();
        assert!(
            (6..30).contains(&shared.load(Ordering::Relaxed)),
            "repeats are left out: {shared:?}"
        );
        let _b = locks[1].lock();
        both_hold.wait();
        // The cycle is possible from the start, and actual once the other thread has asked.
        while locks[0].checked_lock().unwrap_err().to_string().starts_with("possible") {
            std::thread::yield_now();
        }
    });
    assert!(session.finish().is_ok());
}

/// Locks, unlocks and notifies at random, mostly in the same few ways. Then another thread, which
/// exists only as events, asks what the monitor knows. Gives each report without its event numbers.
fn probe(seed: u64, is_divided: bool) -> (Vec<String>, u64) {
    let (mut random, (quota, shared)) = (fastrand::Rng::with_seed(seed), Quota::new(u64::MAX));
    let builder = Session::unchecked().policy(Policy::Refuse).on_error(|_| {});
    let builder = builder.inline(LockOrderMonitor::new()).inline(quota);
    let session = if is_divided { builder } else { serial(builder) }.build().unwrap();
    let names = ["a", "b", "c"];
    let locks = names.map(|name| RwLock::new(&session, name, ()));
    let changed = Condvar::new(&session, "changed");
    let mut held = Vec::new();
    for _ in 0..random.usize(100..400) {
        let next = held.last().map_or(0, |(index, _)| index + 1) + usize::from(random.u8(..8) == 0);
        match random.u8(..100) {
            0 if held.len() > 1 => drop(held.remove(0)),
            1..50 if next < 3 => held.push((next, (Some(locks[next].write()), None))),
            50..55 if next < 3 => held.push((next, (None, Some(locks[next].read())))),
            55..58 => changed.notify_all(),
            _ => drop(held.pop()),
        }
    }
    changed.notify_one();
    let mut reports = Vec::new();
    for name in names {
        let ask = [
            Op::acquire("other", name, false, true),
            Op::wait("other", "changed", "m", false),
            Op::request("other", "a", false, false),
            Op::release("other", name, false),
        ];
        reports.extend(
            ask.into_iter().map(|op| format!("{:?}", session.emit(op).map_err(|e| e.to_string()))),
        );
    }
    let lines = reports.iter().flat_map(|report| report.split("event "));
    let plain = lines.map(|line| line.trim_start_matches(|c: char| c.is_ascii_digit()).to_owned());
    (plain.collect(), shared.load(Ordering::Relaxed))
}

#[test]
fn leaving_out_repeats_changes_no_report() {
    let (mut divided, mut notifications) = (0, 0);
    for seed in 0..150 {
        let (reports, shared) = probe(seed, true);
        assert_eq!((reports.clone(), 0), probe(seed, false), "seed {seed}");
        divided += u32::from(shared > 0);
        notifications += u32::from(reports.iter().any(|line| line.contains("can notify")));
    }
    assert!(divided > 100 && notifications > 50, "{divided}, {notifications}");
}

#[test]
fn a_repeated_notification_is_left_out_until_it_needs_another_lock() {
    let (quota, shared) = Quota::new(u64::MAX);
    let session =
        Session::unchecked().inline(LockOrderMonitor::new()).inline(quota).build().unwrap();
    let [outer, inner] = ["outer", "inner"].map(|name| Mutex::new(&session, name, ()));
    let changed = Condvar::new(&session, "changed");
    // The other nesting is known by the end, but no notification has followed it.
    for round in 0..=400 {
        for is_nested in [true, false] {
            let held = is_nested.then(|| outer.lock());
            drop(inner.lock());
            drop(held);
            if !is_nested || round == 400 {
                changed.notify_all();
            }
        }
    }
    assert!(shared.load(Ordering::Relaxed) < 100, "{shared:?}");
    session.emit(Op::acquire("other", "outer", false, false)).unwrap();
    let error = session.emit(Op::wait("other", "changed", "m", false)).unwrap_err();
    assert!(error.to_string().contains("needs outer"), "{error}");
}

#[test]
fn a_second_read_behind_a_writer_is_refused() {
    let session = watched(Policy::Refuse);
    let lock = RwLock::new(&session, "config", ());
    std::thread::scope(|scope| {
        let _reading = lock.read();
        scope.spawn(|| drop(lock.write()));
        while lock.try_read().is_ok() {
            std::thread::yield_now();
        }
        let error = lock.checked_read().unwrap_err().to_string();
        assert!(
            error.starts_with("actual deadlock") && error.contains("ahead of new readers"),
            "{error}"
        );
    });
}

#[test]
fn a_write_before_the_first_read_could_have_come_between_two() {
    let session = watched(Policy::Refuse);
    let lock = RwLock::new(&session, "config", ());
    let (wrote, written) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(|| wrote.send(lock.write().is_ok()));
        assert!(written.recv().unwrap());
        let _reading = lock.read();
        assert!(lock.checked_read().unwrap_err().to_string().starts_with("possible deadlock"));
    });
}

#[test]
fn a_condvar_has_the_meaning_of_stds() {
    let detecting = Session::unchecked().detect_deadlocks().build().unwrap();
    for session in [watched(Policy::Stop), Session::unchecked().build().unwrap(), detecting] {
        let (turn, changed) = (Mutex::new(&session, "turn", 0), Condvar::new(&session, "changed"));
        let play = |parity| {
            for _ in 0..200 {
                *changed.wait_while(turn.lock().unwrap(), |turn| *turn % 2 != parity).unwrap() += 1;
                changed.notify_all();
            }
        };
        std::thread::scope(|scope| drop([0, 1].map(|parity| scope.spawn(move || play(parity)))));
        let short = Duration::from_millis(1);
        for waits in [true, false] {
            let (guard, result) =
                changed.wait_timeout_while(turn.lock().unwrap(), short, |_| waits).unwrap();
            assert_eq!((*guard, result.timed_out()), (400, waits));
        }
        session.finish().unwrap();
    }
}

#[test]
fn the_end_of_the_sessions_scope_is_seen_and_a_report_says_so() {
    for is_ours in [true, false] {
        let session = watched(Policy::Stop);
        let (a, b) = (Mutex::new(&session, "a", ()), Mutex::new(&session, "b", ()));
        let nest = || drop((a.lock(), b.lock()));
        if is_ours {
            session.scope(|scope| {
                scope.spawn("first", nest).unwrap().join().unwrap();
                let inner = scope.clone();
                scope.spawn("first", move || drop(inner.spawn("nested", nest).unwrap())).unwrap();
            });
        } else {
            std::thread::scope(|scope| drop(scope.spawn(nest)));
        }
        drop((b.checked_lock(), a.checked_lock()));
        let report = session.finish().err().map(|error| error.to_string());
        assert_eq!(
            report.map(|it| it.contains("use `Session::scope`")),
            (!is_ours).then_some(true)
        );
    }
}

#[test]
fn static_locks_join_the_global_session() {
    static A: Mutex<u8> = Mutex::global("a", 0);
    static B: RwLock<u8> = RwLock::global("b", 0);
    static CHANGED: Condvar = Condvar::global("changed");
    let session = watched(Policy::Stop);
    session.make_global().unwrap();
    assert_eq!(session.make_global().unwrap_err().kind(), ErrorKind::Setup);
    drop(CHANGED.wait_timeout(A.lock().unwrap(), Duration::ZERO));
    std::thread::spawn(|| drop((A.lock(), B.write()))).join().unwrap();
    let _b = B.read();
    assert!(A.checked_lock().unwrap_err().to_string().contains("holds b for reading"));
}
