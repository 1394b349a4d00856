//! The calls that tokio's channels have and crossbeam's lack.

use crate::{Msg, Task, builder, session, stopped_send};
use protoll_monitor::{ErrorKind, Policy, Protocol, SendError, Session, TryRecvError};
use std::pin::pin;

#[test]
fn a_permit_is_no_action_and_its_send_is_judged() {
    let session = builder("stream a -> b: X;").policy(Policy::Refuse).build().unwrap();
    let (tx, rx) = session.channel("a", "b", 2).unwrap();
    let (wrong, right) = (tx.try_reserve().unwrap(), tx.clone().try_reserve_owned().unwrap());
    let mut next = Task::waiting(tx.send_async(Msg::X(2)));
    assert_eq!((tx.room(), session.checked()), (0, 0));
    assert_eq!(stopped_send(wrong.send(Msg::Y(0))).kind(), ErrorKind::Violation);
    assert!(right.send(Msg::X(1)).is_ok() && next.is_woken() && next.poll() == Some(Ok(())));
    assert!(rx.try_iter().eq([Msg::X(1), Msg::X(2)]) && tx.room() == 2);
}

#[test]
fn a_large_reservation_is_not_overtaken() {
    let (tx, rx) = session("stream a -> b: X;").channel("a", "b", 3).unwrap();
    (0..2).for_each(|n| tx.send(Msg::X(n)).unwrap());
    let mut many = Task::waiting(Box::pin(tx.reserve_many(3)));
    let mut one = Task::waiting(Box::pin(tx.reserve()));
    assert!(rx.recv().is_ok() && !many.is_woken() && tx.try_reserve().is_err());
    assert!(rx.recv().is_ok() && many.is_woken() && !one.is_woken());
    assert_eq!(many.poll().unwrap().unwrap().len(), 3);
    assert!(one.is_woken() && one.poll().unwrap().is_ok());
    let too_many = Task::new(pin!(tx.reserve_many(4))).poll().unwrap().map(drop);
    assert_eq!(stopped_send(too_many).kind(), ErrorKind::Setup);
}

#[test]
fn a_receiver_that_closes_still_gets_what_was_sent_or_reserved() {
    let session = session("stream a -> b: X;");
    let (tx, rx) = session.channel("a", "b", 4).unwrap();
    let (mut closed, used) = (Task::waiting(Box::pin(tx.closed())), tx.try_reserve().unwrap());
    let unused = tx.try_reserve().unwrap();
    tx.send(Msg::X(1)).unwrap();
    assert!(!closed.is_woken() && !tx.is_closed() && !rx.is_closed());
    rx.close();
    assert!(closed.is_woken() && closed.poll().is_some() && tx.is_closed() && rx.is_closed());
    assert_eq!(tx.send(Msg::X(9)), Err(SendError::Disconnected(Msg::X(9))));
    used.send(Msg::X(2)).unwrap();
    let mut buffer = Vec::new();
    assert_eq!(Task::new(pin!(rx.recv_many(&mut buffer, 5))).poll(), Some(2));
    assert_eq!((buffer, rx.try_recv()), (vec![Msg::X(1), Msg::X(2)], Err(TryRecvError::Empty)));
    let last = Task::waiting(rx.recv_async());
    drop(unused);
    assert!(last.is_woken() && last.finish().is_err() && session.finish().is_ok());
}

#[test]
fn a_weak_sender_keeps_its_role_while_any_role_can_send() {
    let session = session("par { stream a -> m: X; } and { stream m -> m: Y; }");
    let (mailbox, inbox) = session.unbounded_mailbox("m").unwrap();
    let (client, own) = (mailbox.sender("a").unwrap(), mailbox.sender("m").unwrap().downgrade());
    drop(mailbox);
    (0..2).for_each(|n| own.upgrade().unwrap().send(Msg::Y(n)).unwrap());
    assert_eq!((own.strong_count(), inbox.sender_weak_count()), (1, 1));
    drop(client);
    assert!(own.upgrade().is_none() && inbox.iter().eq([Msg::Y(0), Msg::Y(1)]));
    session.finish().unwrap();
}

#[test]
fn a_view_judges_a_send_whose_receiver_has_gone() {
    let text = "causal protocol main { a -> b: X; a -> b: Y; }";
    for (sent, is_violation) in [([Msg::Y(0), Msg::X(0)], true), ([Msg::X(0), Msg::Y(0)], false)] {
        let session = Session::builder(&Protocol::parse(text).unwrap()).build().unwrap();
        let (tx, _) = session.unbounded("a", "b").unwrap();
        assert!(sent.iter().all(|&message| tx.send(message).is_err()));
        assert_eq!(
            session.error().map(|it| it.kind()),
            is_violation.then_some(ErrorKind::Violation)
        );
    }
}

#[test]
fn a_channel_can_be_given_its_labels() {
    struct Foreign(bool);
    let session = builder("a -> b: Yes;").policy(Policy::Refuse).build().unwrap();
    let labeller = session.labelled(|it: &Foreign| if it.0 { "Yes" } else { "No" });
    let (mailbox, inbox) = labeller.mailbox("b", 1).unwrap();
    let tx = mailbox.sender("a").unwrap();
    assert_eq!(stopped_send(tx.send(Foreign(false))).label(), Some("No"));
    assert!(tx.send(Foreign(true)).is_ok() && inbox.recv().unwrap().0 && session.finish().is_ok());
}
