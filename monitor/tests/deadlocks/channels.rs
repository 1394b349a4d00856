//! Threads at channels.

use crate::{assert_says, builder, detecting, eventually, listening, open, stuck, stuck_among};
use protoll_monitor::{ErrorKind, RecvError, Session, WaitKind, never, select};
use std::{sync::mpsc, thread, time::Duration};

#[test]
fn a_suspicion_is_reported_once_fails_no_call_and_is_withdrawn_if_it_moves() {
    let (session, heard) = listening(builder());
    let ((ask, asked), (answer, answered)) =
        (open(&session, "a", "b", 1), open(&session, "b", "a", 1));
    thread::scope(|scope| {
        let reader = scope.spawn(|| answered.recv());
        scope.spawn(|| answer.send(asked.recv().unwrap()));
        let parts =
            ["suspected", "a waits to receive from b, at ", "b waits to receive from a", file!()];
        assert_says(&heard.recv().unwrap(), &parts);
        assert!(heard.recv_timeout(Duration::from_millis(30)).is_err());
        // The role had a writer thread all along.
        ask.send(7).unwrap();
        assert_eq!(reader.join().unwrap(), Ok(7));
    });
    assert_eq!((session.error(), session.finish()), (None, Ok(())));
}

#[test]
fn a_suspicion_that_stands_fails_finish_but_only_after_the_grace_period() {
    for grace in [Duration::ZERO, Duration::MAX] {
        let session = builder().deadlock_grace(grace).build().unwrap();
        let ((ask, asked), (answer, answered)) =
            (open(&session, "a", "b", 1), open(&session, "b", "a", 1));
        let own = ask.clone();
        thread::spawn(move || answered.recv().map(|n| own.send(n)));
        thread::spawn(move || asked.recv().map(|n| answer.send(n)));
        assert_eq!(stuck(&session, 2), if grace.is_zero() { "a b" } else { "" });
        let kind = session.finish().err().map(|error| error.kind());
        assert_eq!(kind, grace.is_zero().then_some(ErrorKind::Deadlock));
        ask.send(0).unwrap();
    }
}

#[test]
fn on_request_a_cycle_fails_while_other_roles_run_on() {
    let session = builder().fail_suspected_deadlocks().build().unwrap();
    let ring = [("a", "b"), ("b", "c"), ("c", "a")].map(|(from, to)| open(&session, from, to, 0));
    let (healthy_tx, healthy_rx) = open(&session, "x", "y", 0);
    let healthy = thread::spawn(move || healthy_rx.recv());
    let sent = thread::scope(|scope| {
        ring.each_ref().map(|(tx, _)| scope.spawn(|| tx.send(0))).map(|one| one.join().unwrap())
    });
    let error = session.finish().unwrap_err();
    assert_says(&error, &["a waits to send to b", "b waits to send to c", "c waits to send to a"]);
    assert!(
        sent.iter().all(|sent| sent.as_ref().unwrap_err().to_string().contains(&error.to_string()))
    );
    healthy_tx.send(1).unwrap();
    assert_eq!(healthy.join().unwrap(), Ok(1));
}

#[test]
fn a_thread_cannot_wait_for_a_role_that_it_is_said_to_play() {
    let builder =
        builder().fail_suspected_deadlocks().same_thread(["a", "m"]).same_thread(["b", "m"]);
    let (_tx, rx) = open(&builder.build().unwrap(), "a", "b", 1);
    assert!(
        matches!(rx.recv(), Err(RecvError::Stopped(error)) if error.kind() == ErrorKind::Deadlock)
    );
}

#[test]
fn a_select_is_stuck_only_when_all_its_peers_are_and_a_timed_wait_never() {
    let session = detecting();
    let ((b_tx, from_b), (_c_tx, from_c)) =
        (open(&session, "b", "a", 0), open(&session, "c", "a", 0));
    let ((to_b, b_rx), (to_c, c_rx)) = (open(&session, "a", "b", 0), open(&session, "a", "c", 0));
    let off = never::<u8>();
    thread::scope(|scope| {
        scope.spawn(|| b_rx.recv());
        scope.spawn(|| c_rx.recv_timeout(Duration::MAX).and_then(|_| Ok(c_rx.recv()?)));
        scope.spawn(
            || select! { recv(from_b) -> _ => (), recv(off) -> _ => (), recv(from_c) -> _ => () },
        );
        assert_eq!(stuck(&session, 2), "");
        // The calling thread would go on playing the role.
        thread::scope(|inner| inner.spawn(|| to_c.send(0)).join().unwrap().unwrap());
        assert_eq!(stuck(&session, 3), "a b c");
        assert_says(&session.waits(), &["a waits to receive from b, or to receive from c"]);
        drop((b_tx, to_b, to_c));
    });
}

#[test]
fn a_pool_is_stuck_only_when_its_last_busy_worker_is() {
    for is_shared in [false, true] {
        let session = detecting();
        let ((jobs, inbox), (done, results)) =
            (open(&session, "boss", "pool", 1), open(&session, "pool", "boss", 1));
        let ((started, has_started), (end_job, job_ends)) =
            (mpsc::channel(), mpsc::channel::<()>());
        let (own, spare) = (inbox.clone(), jobs.clone());
        let own = if is_shared { &inbox } else { &own };
        thread::scope(|scope| {
            scope.spawn(|| (jobs.send(1), results.recv()));
            eventually(&session, |waits| waits.first().map(drop));
            // It never waits at a channel, and loses the job.
            scope.spawn(move || (own.try_recv().unwrap(), started.send(()), job_ends.recv()));
            has_started.recv().unwrap();
            scope.spawn(|| inbox.recv());
            assert_eq!(stuck(&session, 2), "");
            drop(end_job);
            eventually(&session, |waits| waits.iter().all(|wait| wait.is_stuck).then_some(()));
            assert_eq!((done.send(0), spare.send(0)), (Ok(()), Ok(())));
        });
    }
}

#[test]
fn the_original_of_a_cloned_sender_is_no_reason_to_wait_but_an_unused_clone_is() {
    let session = detecting();
    let (tx, rx) = open(&session, "worker", "collector", 4);
    let (quick, slow) = (tx.clone(), tx.clone());
    let (report, reported) = open(&session, "collector", "worker", 1);
    thread::spawn(move || quick.send(1)).join().unwrap().unwrap();
    let collector = thread::spawn(move || (rx.iter().count(), report).0);
    assert_eq!(stuck(&session, 1), "");
    thread::spawn(move || (slow.send(1), reported.recv()));
    eventually(&session, |waits| (stuck_among(waits) == ["collector", "worker"]).then_some(()));
    // Whoever hands out senders while the channel is in service may hand out more.
    drop(tx.clone());
    assert_eq!(stuck(&session, 2), "");
    drop((tx, collector));
}

#[test]
fn a_receiver_that_only_a_spare_keeps_waiting_is_stuck_only_if_the_spares_keeper_is() {
    let session = detecting();
    let ((mailbox, inbox), (tx, rx)) =
        (session.mailbox::<u8>("server", 1).unwrap(), open(&session, "a", "b", 1));
    drop((mailbox.sender("client"), tx.clone()));
    thread::spawn(move || inbox.recv());
    thread::spawn(move || rx.recv());
    assert_eq!((stuck(&session, 2), session.finish()), (String::new(), Ok(())));

    let session = builder().fail_suspected_deadlocks().build().unwrap();
    let (tx, rx) = open(&session, "worker", "collector", 1);
    let own = tx.clone();
    thread::spawn(move || own.send(1));
    assert_eq!(rx.iter().count(), 1);
    assert_says(&session.finish().unwrap_err(), &["collector waits to receive", "drop it"]);
}

#[test]
fn an_end_that_has_moved_on_is_no_longer_its_first_users() {
    let session = detecting();
    let ((ask, asked), (answer, answered)) =
        (open(&session, "a", "b", 2), open(&session, "b", "a", 1));
    ask.send(0).unwrap();
    thread::spawn(move || (ask.send(1), answered.recv()));
    thread::spawn(move || asked.iter().count());
    assert_eq!(stuck(&session, 2), "a b");
    drop(answer);
}

#[test]
fn an_idle_pipeline_is_not_stuck_and_its_waits_are_shown() {
    let session = detecting();
    let ((first, second), (onward, third)) =
        (open(&session, "a", "b", 1), open(&session, "b", "c", 1));
    assert_eq!(session.waits().to_string(), "nobody waits");
    let line = line!() + 1;
    session.spawn("relay", move || second.recv().map(|n| onward.send(n))).unwrap();
    assert_eq!(stuck(&session, 1), "");
    session.spawn("c", move || third.recv()).unwrap();
    assert_eq!((stuck(&session, 2), session.finish()), (String::new(), Ok(())));
    let waits = session.waits();
    assert_eq!(
        (&*waits[0].who, waits[0].thread.as_deref(), waits[0].at.line()),
        ("b", Some("relay"), line)
    );
    assert_eq!(waits[0].wants, [(WaitKind::Receive, "a".into())]);
    assert!(waits[0].waited > Duration::ZERO);
    assert_says(&waits, &["s: b waits to receive from a, at ", ", on relay\nfor "]);
    drop(first);
    assert_says(&Session::unchecked().build().unwrap().waits(), &["unknown", "detect_deadlocks"]);
}
