//! Monitored locks and threads.

use crate::live::{attach, ltl};
use crate::read_trace;
use protoll_monitor::property::{hml::Hml, lock_order::LockOrderMonitor};
use protoll_monitor::sync::{Mutex, RwLock};
use protoll_monitor::{ErrorKind, Policy, Session};
use std::panic::{catch_unwind, resume_unwind};
use std::sync::{Arc, Barrier, TryLockError};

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
    let shown: Vec<_> = shown[1..13].iter().map(|line| line.split(" (").next().unwrap()).collect();
    let wanted = "parent spawns child, child requests a, child acquires a, child acquires a#2, \
        child releases a#2, child requests a#2 for reading, child acquires a#2 for reading, \
        child releases a#2, child releases a, child exits, parent joins child, parent exits";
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
