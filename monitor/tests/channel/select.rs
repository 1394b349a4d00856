//! Selecting over sends and receives.

use crate::{Msg, builder, session, stopped_send};
use protoll_monitor::{Policy, RecvError, Select, Session, select, select_biased};
use std::{panic, thread, time::Duration};

#[test]
fn two_selects_meet_at_exactly_one_rendezvous() {
    let session = session("repeat { choice { a <-> b: u32; } or { b <-> a: u32; } }");
    let (a_out, b_in) = session.channel("a", "b", 0).unwrap();
    let (b_out, a_in) = session.channel("b", "a", 0).unwrap();
    let [a_sent, b_sent] = [(a_out, a_in), (b_out, b_in)]
        .map(|(out, inbox)| {
            thread::spawn(move || {
                let round = |n: u32| {
                    select! {
                        send(out, n) -> sent => sent.is_ok(),
                        recv(inbox) -> got => { assert_eq!(got, Ok(n)); false }
                    }
                };
                // The ends outlive the rounds: a disconnected channel would be ready too.
                ((0..500).map(round).collect::<Vec<_>>(), out, inbox)
            })
        })
        .map(|thread| thread.join().unwrap());
    assert!(a_sent.0.iter().zip(&b_sent.0).all(|(a, b)| a != b));
    assert_eq!((session.finish(), session.checked()), (Ok(()), 500));
}

#[test]
fn a_select_does_not_meet_itself() {
    let (tx, rx) = Session::unchecked().build().unwrap().channel("a", "a", 0).unwrap();
    let timed_out = select! {
        send(tx, 1) -> _ => false,
        recv(rx) -> _ => false,
        default(Duration::from_millis(2)) => true,
    };
    assert!(timed_out);
}

#[test]
fn ready_operations_are_chosen_fairly_unless_biased() {
    let session = Session::unchecked().build().unwrap();
    let [(a_tx, a), (b_tx, b)] = ["a", "b"].map(|from| session.unbounded(from, "c").unwrap());
    (0..400).for_each(|_| assert!(a_tx.send(1).is_ok() && b_tx.send(0).is_ok()));
    let fair: i32 =
        (0..200).map(|_| select! { recv(a) -> n => n.unwrap(), recv(b) -> n => n.unwrap() }).sum();
    let biased: i32 = (0..200)
        .map(|_| select_biased! { recv(a) -> n => n.unwrap(), recv(b) -> n => n.unwrap() })
        .sum();
    assert!((60..140).contains(&fair), "{fair}");
    assert_eq!(biased, 200);
}

#[test]
fn a_selected_message_is_kept_from_other_receivers() {
    let session = session("a -> b: X;");
    let (tx, rx) = session.channel("a", "b", 1).unwrap();
    let mut select = Select::new();
    let (removed, index) = (select.send(&tx), select.recv(&rx));
    select.remove(removed);
    assert!(
        select.try_select().is_err() && select.ready_timeout(Duration::from_millis(1)).is_err()
    );
    tx.send(Msg::X(1)).unwrap();
    assert_eq!(select.ready(), index);
    let operation = select.select();
    assert!(rx.clone().try_recv().unwrap_err().is_empty());
    assert_eq!((operation.index(), session.checked()), (index, 1));
    assert_eq!(operation.recv(&rx), Ok(Msg::X(1)));
    session.finish().unwrap();
}

#[test]
fn a_disconnected_channel_is_ready() {
    let (tx, rx) = session("a -> b: X;").channel::<Msg>("a", "b", 1).unwrap();
    let selector = thread::spawn(move || select! { recv(rx) -> got => got });
    drop(tx);
    assert_eq!(selector.join().unwrap(), Err(RecvError::Disconnected));
}

#[test]
fn a_select_that_met_a_refused_send_waits_for_the_next() {
    let session = builder("a <-> b: X;").policy(Policy::Refuse).build().unwrap();
    let (tx, rx) = session.channel("a", "b", 0).unwrap();
    let selector = thread::spawn(move || select! { recv(rx) -> got => got });
    stopped_send(tx.send(Msg::Y(0)));
    stopped_send(select! { send(tx, Msg::Y(0)) -> sent => sent });
    assert_eq!((tx.send(Msg::X(1)), selector.join().unwrap()), (Ok(()), Ok(Msg::X(1))));
}

#[test]
fn a_selected_operation_that_is_dropped_panics_and_loses_nothing() {
    for capacity in [0, 1] {
        let (tx, rx) = Session::unchecked().build().unwrap().channel("a", "b", capacity).unwrap();
        let sender = thread::spawn(move || tx.send(5));
        let dropped = panic::catch_unwind(|| {
            let mut select = Select::new();
            select.recv(&rx);
            drop(select.select());
        });
        assert!(dropped.is_err());
        assert_eq!(rx.recv(), Ok(5));
        sender.join().unwrap().unwrap();
    }
}

#[test]
fn the_default_is_not_taken_while_some_channel_always_holds_a_message() {
    let session = Session::unchecked().build().unwrap();
    let [a, b] = ["a", "b"].map(|from| session.unbounded::<u8>(from, "c").unwrap());
    let turn = std::sync::Barrier::new(2);
    thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..20_000 {
                turn.wait();
                a.0.send(1).unwrap();
                let _ = b.1.try_recv();
                turn.wait();
            }
        });
        let defaults = (0..20_000).filter(|_| {
            b.0.send(1).unwrap();
            turn.wait();
            let is_default = select_biased! { recv(a.1) -> _ => false, recv(b.1) -> _ => false, default => true };
            turn.wait();
            a.1.try_iter().chain(b.1.try_iter()).for_each(drop);
            is_default
        });
        assert_eq!(defaults.count(), 0);
    });
}

#[test]
fn idle_arms_favour_none_of_the_ready_ones() {
    let session = Session::unchecked().build().unwrap();
    let ends: Vec<_> =
        (0..8).map(|i| session.unbounded::<u8>(&format!("a[{i}]"), "b").unwrap()).collect();
    (0..2000).for_each(|_| ends[..2].iter().for_each(|(tx, _)| tx.send(0).unwrap()));
    let first_is_chosen = |_: &u32| {
        let mut select = Select::new();
        ends.iter().for_each(|(_, rx)| _ = select.recv(rx));
        select.ready() == 0
    };
    let count = (0..2000).filter(first_is_chosen).count();
    assert!((850..1150).contains(&count), "{count}");
}

#[test]
fn a_blocked_select_wakes_on_any_of_its_arms() {
    let (tx, rx) = Session::unchecked().build().unwrap().channel("a", "b", 0).unwrap();
    // A `try_send` succeeds only once the select is waiting.
    let sender = thread::spawn(move || {
        (0..400).for_each(|n| {
            while tx.try_send(n).is_err() {
                thread::yield_now()
            }
        });
    });
    let firsts: u32 = (0..400).map(|_| select! { recv(rx) -> _ => 1, recv(rx) -> _ => 0 }).sum();
    assert!((130..270).contains(&firsts), "{firsts}");
    sender.join().unwrap();
}

#[test]
fn the_message_of_a_send_may_come_from_the_same_rendezvous() {
    let (tx, rx) = session("repeat { a <-> b: X; }").channel("a", "b", 0).unwrap();
    thread::scope(|scope| {
        let receiver = scope.spawn(|| rx.recv());
        select! {
            send(tx, { scope.spawn(|| tx.send(Msg::X(1))); rx.recv().unwrap() }) -> sent => sent.unwrap(),
        }
        assert_eq!(receiver.join().unwrap(), Ok(Msg::X(1)));
    });
}

#[test]
fn a_body_may_replace_the_end_that_was_chosen() {
    let (tx, mut rx) = session("a -> b: X;").channel::<Msg>("a", "b", 1).unwrap();
    drop(tx);
    select! { recv(rx) -> _ => rx = protoll_monitor::never() }
    assert!(rx.try_recv().unwrap_err().is_empty());
}
