//! Rendezvous, bounded and unbounded channels behave as crossbeam's do.

use crate::{Msg, session};
use protoll_monitor::{
    ErrorKind, RecvError, RecvTimeoutError, SendError, Session, TryRecvError, TrySendError,
};
use std::{thread, time::Duration};

const MOMENT: Duration = Duration::from_millis(1);

#[test]
fn a_send_is_judged_after_it_has_waited_for_room() {
    let session = session("for i in 0..200 { a -> b: X; a -> b: Y; }");
    let (tx, rx) = session.channel("a", "b", 1).unwrap();
    let sender = thread::spawn(move || {
        (0..200).try_for_each(|n| tx.send(Msg::X(n)).and_then(|()| tx.send(Msg::Y(n))))
    });
    assert!(rx.into_iter().eq((0..200).flat_map(|n| [Msg::X(n), Msg::Y(n)])));
    sender.join().unwrap().unwrap();
    session.finish().unwrap();
    assert_eq!(session.checked(), 800);
}

#[test]
fn a_call_that_gives_up_is_no_action() {
    for (capacity, arrow) in [(0, "<->"), (1, "->")] {
        let session = session(&format!("a {arrow} b: X;"));
        let (tx, rx) = session.channel("a", "b", capacity).unwrap();
        assert_eq!(rx.try_recv(), Err(TryRecvError::Empty));
        assert_eq!(rx.recv_timeout(MOMENT), Err(RecvTimeoutError::Timeout));
        (0..capacity).for_each(|_| tx.send(Msg::X(0)).unwrap());
        assert_eq!(tx.try_send(Msg::Y(1)), Err(TrySendError::Full(Msg::Y(1))));
        assert!(tx.send_timeout(Msg::Y(1), MOMENT).unwrap_err().is_timeout());
        assert_eq!((tx.len(), tx.is_full(), rx.capacity()), (capacity, true, Some(capacity)));
        assert_eq!((session.checked(), session.error()), (capacity as u64, None));
    }
}

#[test]
fn try_calls_meet_a_waiting_partner_at_a_rendezvous() {
    let session = session("a <-> b: X; a <-> b: Y;");
    let (tx, rx) = session.channel("a", "b", 0).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            while tx.try_send(Msg::X(1)).is_err() {
                thread::yield_now();
            }
            tx.send_timeout(Msg::Y(2), Duration::MAX).unwrap();
        });
        assert_eq!(rx.recv(), Ok(Msg::X(1)));
        assert_eq!(std::iter::repeat_with(|| rx.try_recv()).find_map(Result::ok), Some(Msg::Y(2)));
    });
    session.finish().unwrap();
}

#[test]
fn a_closed_stream_drains_in_order() {
    let session = session("stream a -> b: u32; close a -> b;");
    let (tx, rx) = session.unbounded("a", "b").unwrap();
    (0..1000u32).for_each(|n| tx.send(n).unwrap());
    tx.close().unwrap();
    assert_eq!(session.finish().unwrap_err().kind(), ErrorKind::Unfinished);
    assert!(rx.is_closed_by_sender() && rx.try_iter().eq(0..1000));
    assert_eq!(rx.recv(), Err(RecvError::Disconnected));
    session.finish().unwrap();
}

#[test]
fn dropping_the_last_end_disconnects_and_is_no_action() {
    for capacity in [0, 1] {
        let session = session("a -> b: X; b -> a: X;");
        let (tx, rx) = session.channel::<Msg>("a", "b", capacity).unwrap();
        let receiver = thread::spawn(move || rx.recv());
        drop((tx.clone(), tx));
        assert_eq!(receiver.join().unwrap(), Err(RecvError::Disconnected));
        let (tx, _) = session.channel("b", "a", capacity).unwrap();
        assert_eq!(tx.send(Msg::Y(3)), Err(SendError::Disconnected(Msg::Y(3))));
        assert!(tx.is_closed() && !tx.is_closed_by_sender());
        assert_eq!((session.checked(), session.error()), (0, None));
    }
}

#[test]
fn unread_messages_are_dropped_with_the_receiver() {
    let session = Session::unchecked().build().unwrap();
    let (reply_tx, reply_rx) = session.channel::<u8>("b", "a", 1).unwrap();
    let (tx, rx) = session.channel("a", "b", 1).unwrap();
    tx.send(vec![reply_tx]).unwrap();
    drop(rx);
    assert_eq!(reply_rx.recv(), Err(RecvError::Disconnected));
}

#[test]
fn cloned_ends_neither_lose_nor_repeat_a_message() {
    for capacity in [0, 1, 5] {
        let session =
            session(if capacity == 0 { "repeat { a <-> b: _; }" } else { "stream a -> b: _;" });
        let (tx, rx) = session.channel("a", "b", capacity).unwrap();
        let receivers = [rx.clone(), rx.clone(), rx]
            .map(|rx| thread::spawn(move || rx.iter().collect::<Vec<u32>>()));
        for (tx, first) in [(tx.clone(), 0), (tx.clone(), 300), (tx, 600)] {
            thread::spawn(move || (first..first + 300).for_each(|n| tx.send(n).unwrap()));
        }
        let mut received = receivers.map(|receiver| receiver.join().unwrap()).concat();
        received.sort();
        assert!(received.into_iter().eq(0..900));
        session.finish().unwrap();
    }
}

#[test]
fn a_wrong_channel_is_refused_when_it_is_made() {
    let session = session("alice -> bob: X;");
    crate::assert_says(
        &session.channel::<Msg>("alice", "bbo", 1).unwrap_err(),
        &["no role `bbo`", "alice, bob"],
    );
    let _ends = session.channel::<Msg>("alice", "bob", 1).unwrap();
    assert_eq!(session.unbounded::<u8>("alice", "bob").unwrap_err().kind(), ErrorKind::Setup);
}

#[test]
fn a_channel_of_large_messages_is_made_on_a_small_stack() {
    let make = || {
        let session = Session::unchecked().build().unwrap();
        let channels = [0, 1].map(|room| session.mailbox::<[u8; 1 << 20]>("b", room).unwrap());
        (session.channel::<[u8; 1 << 20]>("a", "b", 1).unwrap(), channels)
    };
    thread::Builder::new().stack_size(1 << 18).spawn(make).unwrap().join().unwrap();
}
