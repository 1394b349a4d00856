//! Locks, condition variables and joins.

use crate::{assert_says, builder, detecting, eventually, listening, open, stuck};
use protoll_monitor::sync::{Condvar, Mutex, RwLock};
use protoll_monitor::{ErrorKind, Policy, property::lock_order::LockOrderMonitor};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{sync::Arc, thread, time::Duration};

#[test]
fn a_cycle_of_a_lock_and_a_join_fails_whichever_closes_it_at_once() {
    for join_closes in [true, false] {
        let builder = builder().deadlock_grace(Duration::MAX).inline(LockOrderMonitor::new());
        let session = builder.build().unwrap();
        let table = Mutex::new(&session, "table", ());
        session.scope(|scope| {
            let held = table.lock();
            let reader = scope.spawn("reader", || {
                stuck(&session, usize::from(!join_closes));
                assert_eq!(table.checked_lock().is_ok(), join_closes);
            });
            if join_closes {
                stuck(&session, 1);
            }
            let joined = catch_unwind(AssertUnwindSafe(|| reader.unwrap().join().unwrap()));
            assert_eq!(joined.is_err(), join_closes);
            drop(held);
        });
        let error = session.finish().unwrap_err();
        assert_says(
            &error,
            &["reader waits for the lock table", "waits for the end of reader", "it holds table"],
        );
        assert!(error.kind() == ErrorKind::Deadlock && error.to_string().starts_with("deadlock"));
    }
}

#[test]
fn a_lenient_policy_reports_a_certain_deadlock_once_and_fails_no_call() {
    let (session, heard) = listening(builder().policy(Policy::Report));
    let lock = Mutex::new(&session, "a", ());
    let hung = thread::spawn(move || drop((lock.lock(), lock.lock())));
    let error = heard.recv().unwrap();
    assert_eq!(session.finish(), Err(error));
    assert!(heard.try_recv().is_err() && !hung.is_finished());
}

#[test]
fn a_lock_held_at_a_channel_is_stuck_unless_its_waiter_is_another_worker() {
    for is_worker in [false, true] {
        let session = detecting();
        let (jobs, inbox) = open(&session, "boss", "pool", 1);
        let inbox = Mutex::new(&session, "inbox", inbox);
        let work = || drop(inbox.lock().unwrap().recv());
        thread::scope(|scope| {
            scope.spawn(work);
            stuck(&session, 1);
            scope.spawn(|| if is_worker { work() } else { drop(inbox.lock()) });
            assert_eq!(stuck(&session, 2).is_empty(), is_worker);
            drop(jobs);
        });
    }
}

#[test]
fn a_second_read_behind_a_writer_is_suspected() {
    let session = detecting();
    let lock = Arc::new(RwLock::new(&session, "config", ()));
    let (inner, own) = (session.clone(), lock.clone());
    let reader = move || {
        let _reading = lock.read();
        inner.spawn("writer", move || drop(own.write())).unwrap();
        eventually(&inner, |_| lock.try_read().err().map(drop));
        drop(lock.read());
    };
    session.spawn("reader", reader).unwrap();
    assert_eq!(stuck(&session, 2), "reader writer");
}

#[test]
fn a_waiter_that_keeps_out_its_notifier_is_suspected_and_fails_only_on_request() {
    for fails in [false, true] {
        let (session, heard) =
            listening(if fails { builder().fail_suspected_deadlocks() } else { builder() });
        let (outer, ready) =
            (Mutex::new(&session, "outer", ()), Mutex::new(&session, "ready", false));
        let changed = Condvar::new(&session, "changed");
        thread::scope(|scope| {
            let waiter = scope.spawn(|| {
                let _outer = outer.lock();
                changed.checked_wait(ready.lock().unwrap()).is_err()
            });
            assert_eq!(stuck(&session, 1), "");
            scope.spawn(|| drop(outer.lock()));
            assert_says(
                &heard.recv().unwrap(),
                &["on the condition variable changed", "it holds outer"],
            );
            // The notifier was only slow.
            changed.notify_one();
            assert_eq!(waiter.join().unwrap(), fails);
        });
        assert_eq!(session.finish().is_err(), fails);
    }
}

#[test]
fn workers_that_idle_on_a_condvar_are_not_stuck_and_are_woken_one_by_one() {
    let session = detecting();
    let (jobs, changed) = (Mutex::new(&session, "jobs", 0), Condvar::new(&session, "changed"));
    session.scope(|scope| {
        for name in ["first", "second"] {
            let work =
                || *changed.wait_while(jobs.lock().unwrap(), |jobs| *jobs == 0).unwrap() -= 1;
            scope.spawn(name, work).unwrap();
        }
        for idle in [2, 1] {
            let is_idle =
                |wait: &protoll_monitor::Wait| &*wait.wants[0].1 == "changed" && !wait.is_stuck;
            eventually(&session, |waits| {
                (waits.len() == idle && waits.iter().all(is_idle)).then_some(())
            });
            *jobs.lock().unwrap() += 1;
            changed.notify_one();
        }
    });
    session.finish().unwrap();
}
