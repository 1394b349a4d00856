//! Deadlock detection: what it finds, and what it must leave alone.

use crate::{Msg, assert_says, stopped_recv, stopped_send};
use protoll_monitor::{ErrorKind, Receiver, Sender, Session, select};
use std::{thread, time::Duration};

fn detecting() -> Session {
    Session::unchecked().detect_deadlocks().build().unwrap()
}

fn open(session: &Session, from: &str, to: &str) -> (Sender<Msg>, Receiver<Msg>) {
    session.channel(from, to, 0).unwrap()
}

#[test]
fn a_cycle_fails_while_other_roles_run_on() {
    let session = detecting();
    let ring = [("a", "b"), ("b", "c"), ("c", "a")].map(|(from, to)| open(&session, from, to));
    let (healthy_tx, healthy_rx) = open(&session, "x", "y");
    let healthy = thread::spawn(move || healthy_rx.recv());
    let errors = thread::scope(|scope| {
        ring.each_ref()
            .map(|(tx, _)| scope.spawn(|| stopped_send(tx.send(Msg::X(0)))))
            .map(|one| one.join().unwrap())
    });
    assert!(errors.iter().all(|error| *error == errors[0] && error.kind() == ErrorKind::Deadlock));
    assert_says(
        &errors[0],
        &["a waits to send to b, at ", "b waits to send to c", "c waits to send to a", file!()],
    );
    healthy_tx.send(Msg::Y(1)).unwrap();
    assert_eq!(healthy.join().unwrap(), Ok(Msg::Y(1)));
    assert_eq!(session.finish().as_ref(), Err(&errors[0]));
}

#[test]
fn roles_that_share_a_thread_cannot_wait_for_each_other() {
    let session = Session::unchecked()
        .detect_deadlocks()
        .same_thread(["a", "m"])
        .same_thread(["b", "m"])
        .build();
    let (_tx, rx) = session.unwrap().channel::<Msg>("a", "b", 1).unwrap();
    assert_says(&stopped_recv(rx.recv()), &["b waits to receive from a (on the thread of b)"]);
}

#[test]
fn a_timed_wait_never_counts() {
    let session = detecting();
    let ((a_tx, b_rx), (_b_tx, a_rx)) = (open(&session, "a", "b"), open(&session, "b", "a"));
    let b = thread::spawn(move || b_rx.recv());
    assert!(a_rx.recv_timeout(Duration::from_millis(50)).unwrap_err().is_timeout());
    a_tx.send(Msg::X(0)).unwrap();
    assert_eq!((b.join().unwrap(), session.finish()), (Ok(Msg::X(0)), Ok(())));
}

#[test]
fn a_select_is_stuck_only_when_all_its_peers_are() {
    let session = detecting();
    let ((_b_tx, from_b), (c_tx, from_c)) = (open(&session, "b", "a"), open(&session, "c", "a"));
    let ((_to_b, b_rx), (_to_c, c_rx)) = (open(&session, "a", "b"), open(&session, "a", "c"));
    thread::scope(|scope| {
        let b = scope.spawn(|| b_rx.recv());
        let a = scope.spawn(|| {
            [(); 2].map(|()| select! { recv(from_b) -> got => got, recv(from_c) -> got => got })
        });
        // The wait gives a and b time to fall asleep on each other; c is still free.
        assert!(c_rx.recv_timeout(Duration::from_millis(50)).unwrap_err().is_timeout());
        c_tx.send(Msg::X(1)).unwrap();
        let error = stopped_recv(c_rx.recv());
        assert_says(&error, &["a waits to receive from b, or a waits to receive from c"]);
        let [first, second] = a.join().unwrap();
        assert_eq!((first, stopped_recv(second)), (Ok(Msg::X(1)), error.clone()));
        assert_eq!(stopped_recv(b.join().unwrap()), error);
    });
}

#[test]
fn a_pool_that_shares_a_role_is_stuck_only_when_all_its_workers_are() {
    for last_leaves in [false, true] {
        let session = detecting();
        let ((_jobs, inbox), (done, results)) =
            (open(&session, "boss", "pool"), open(&session, "pool", "boss"));
        let idle = inbox.clone();
        let idle = thread::spawn(move || (stopped_recv(idle.recv()), idle));
        let boss = thread::spawn(move || (results.recv(), stopped_recv(results.recv())));
        // The wait gives the boss and the idle worker time to fall asleep on each other.
        assert!(inbox.recv_timeout(Duration::from_millis(50)).unwrap_err().is_timeout());
        assert_eq!((done.send(Msg::X(1)), session.error()), (Ok(()), None));
        if last_leaves {
            drop(inbox)
        } else {
            drop(stopped_recv(inbox.recv()))
        }
        assert_eq!(boss.join().unwrap(), (Ok(Msg::X(1)), idle.join().unwrap().0));
    }
}
