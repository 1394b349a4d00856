//! A causal channel with conversations lends its messages in batches, and no call can tell.

use crate::{Msg, Task, stopped_recv};
use fastrand::Rng;
use protoll_monitor::{Protocol, Receiver, Select, Sender, Session, TryRecvError};
use std::collections::VecDeque;

/// A channel that holds `X(0)` up to `X(count - 1)`.
fn filled(capacity: usize, count: u32) -> (Session, Sender<Msg>, Receiver<Msg>) {
    let text = "causal protocol main { each n { a -> b: X(n); } choice { close a -> b; } or { } }";
    let builder = Session::builder(&Protocol::parse(text).unwrap());
    let session = builder.on_error(|_| {}).build().unwrap();
    let (tx, rx) = session.channel("a", "b", capacity).unwrap();
    (0..count).for_each(|n| tx.send(Msg::X(n)).unwrap());
    (session, tx, rx)
}

#[test]
fn the_channel_agrees_with_a_plain_list() {
    for seed in crate::random::seeds() {
        let rng = &mut Rng::with_seed(seed);
        let capacity = [17, 24, 60, usize::MAX][rng.usize(..4)];
        let ((session, tx, rx), mut list) = (filled(capacity, 0), VecDeque::new());
        let mut actions = 0;
        for n in 0..600 {
            // Spells of mostly sending and of mostly receiving fill it and empty it.
            let sends = rng.u8(..10) < if n / 60 % 2 == 0 { 8 } else { 3 };
            let (mut select, before) = (Select::new(), list.len());
            if sends {
                select.send(&tx);
                let is_sent = match rng.u8(..12) {
                    0 => select.try_select().is_ok_and(|it| it.send(&tx, Msg::X(n)).is_ok()),
                    _ => tx.try_send(Msg::X(n)).is_ok(),
                };
                assert_eq!(is_sent, list.len() < capacity, "seed {seed}");
                list.extend(is_sent.then_some(Msg::X(n)));
            } else {
                select.recv(&rx);
                let received = match rng.u8(..12) {
                    0 => select.try_select().ok().map(|it| it.recv(&rx).unwrap()),
                    1 => Task::new(rx.recv_async()).poll().map(Result::unwrap),
                    _ => rx.try_recv().ok(),
                };
                assert_eq!(received, list.pop_front(), "seed {seed}");
            }
            actions += list.len().abs_diff(before) as u64;
            if rng.u8(..25) == 0 {
                assert_eq!(tx.len(), list.len(), "seed {seed}");
            }
        }
        tx.close().unwrap();
        assert!(rx.iter().eq(list.iter().copied()), "seed {seed}");
        session.finish().unwrap();
        assert_eq!(session.checked(), actions + 1 + list.len() as u64, "seed {seed}");
    }
}

#[test]
fn a_sender_that_waits_during_a_batch_is_woken_by_the_next_receive() {
    let (_session, tx, rx) = filled(20, 10);
    assert_eq!(rx.recv(), Ok(Msg::X(0)));
    (10..21).for_each(|n| tx.try_send(Msg::X(n)).unwrap());
    let mut sender = Task::waiting(tx.send_async(Msg::X(21)));
    assert_eq!(rx.recv(), Ok(Msg::X(1)));
    assert!(sender.is_woken() && sender.poll().unwrap().is_ok());
    assert!(rx.try_iter().eq((2..22).map(Msg::X)));
}

#[test]
fn a_batch_outlives_its_sender_but_not_its_session() {
    let (_session, tx, rx) = filled(100, 10);
    assert_eq!(rx.recv(), Ok(Msg::X(0)));
    drop(tx);
    assert!(rx.try_iter().eq((1..10).map(Msg::X)));
    assert_eq!(rx.try_recv(), Err(TryRecvError::Disconnected));

    let (session, _tx, rx) = filled(100, 10);
    assert_eq!(rx.recv(), Ok(Msg::X(0)));
    assert!(session.channel("b", "a", 1).unwrap().0.send(Msg::Y(0)).is_err());
    stopped_recv(rx.recv());
}
