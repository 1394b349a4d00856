//! Mailboxes and reply channels.

use crate::{Msg, Task, assert_says, builder, events, session, stopped_recv, stopped_send};
use protoll_monitor::{
    Checker, ErrorKind, Policy, Protocol, RecvError, SendError, Session, Verdict,
};
use std::thread;

#[test]
fn each_sender_to_a_mailbox_is_judged_in_its_own_role() {
    for (capacity, flow) in
        [(0, "repeat { R <-> m: L; }"), (1, "stream R -> m: L;"), (64, "stream R -> m: L;")]
    {
        let [a, b] = [("a", "X"), ("b", "Y")]
            .map(|(role, label)| flow.replace('R', role).replace('L', label));
        let session = builder(&format!("par {{ {a} }} and {{ {b} }}"))
            .policy(Policy::Refuse)
            .build()
            .unwrap();
        let (mailbox, inbox) = session.mailbox("m", capacity).unwrap();
        let receiver =
            thread::spawn(move || inbox.iter().filter(|got| matches!(got, Msg::X(_))).count());
        let (a, b) = (mailbox.sender("a").unwrap(), mailbox.sender("b").unwrap());
        assert_eq!(stopped_send(b.send(Msg::X(0))).role(), Some("b"));
        let other = thread::spawn(move || (0..300).try_for_each(|n| b.send(Msg::Y(n))));
        (0..200).for_each(|n| a.send(Msg::X(n)).unwrap());
        assert_eq!(mailbox.sender("c").unwrap_err().kind(), ErrorKind::Setup);
        drop((mailbox, a));
        assert_eq!((other.join().unwrap(), receiver.join().unwrap()), (Ok(()), 200));
        session.finish().unwrap();
    }
}

#[test]
fn a_receive_from_a_mailbox_is_judged_by_who_sent_the_message() {
    let session = session("par { a -> m: X; } and { stream b -> m: X; close b -> m; }");
    let (mailbox, inbox) = session.unbounded_mailbox("m").unwrap();
    let (a, b) = (mailbox.sender("a").unwrap(), mailbox.sender("b").unwrap());
    b.send(Msg::X(1)).unwrap();
    b.close().unwrap();
    a.send(Msg::X(2)).unwrap();
    assert_eq!(inbox.recv(), Ok(Msg::X(1)));
    assert_says(&session.finish().unwrap_err(), &["m may receive X from a"]);
    drop((mailbox, a));
    assert_eq!([inbox.recv(), inbox.recv()], [Ok(Msg::X(2)), Err(RecvError::Disconnected)]);
    session.finish().unwrap();
}

#[test]
fn replies_are_received_in_any_order_and_replay_so() {
    let text = "causal protocol main { each id { c -> s: X(id); s -> c: Y(id); } }";
    let (protocol, file) =
        (Protocol::parse(text).unwrap(), tempfile::NamedTempFile::new().unwrap());
    let session = Session::builder(&protocol).record(file.path()).build().unwrap();
    let (tx, rx) = session.unbounded("c", "s").unwrap();
    let answers = [1, 2, 3].map(|id| {
        let (reply, answer) = tx.reply_channel();
        assert!(tx.send(Msg::X(id)).is_ok() && rx.recv().is_ok());
        reply.send(Msg::Y(id)).unwrap();
        answer
    });
    let [first, second, third] = answers;
    assert_eq!([third.recv(), first.recv()], [Ok(Msg::Y(3)), Ok(Msg::Y(1))]);
    assert_says(&session.finish().unwrap_err(), &["id = 2"]);
    drop(second);
    session.finish().unwrap();

    let mut replay = protocol.monitor().build().unwrap();
    assert!(events(file.path()).iter().all(|event| replay.step(event).is_continue()));
    assert_eq!(replay.finish(), Verdict::Satisfied);
}

#[test]
fn a_reply_that_nobody_waits_for_still_ends_its_conversation() {
    let session = session("s -> c: X;");
    let (reply, answer) = session.reply_channel("s", "c").unwrap();
    drop(Task::waiting(answer));
    assert!(reply.is_closed());
    assert_eq!(reply.send(Msg::X(1)), Err(SendError::Disconnected(Msg::X(1))));
    assert_eq!((session.checked(), session.finish()), (2, Ok(())));
}

#[test]
fn a_dropped_reply_is_a_fault_only_if_someone_waits_and_a_protocol_is_kept() {
    let body = "choice { s -> c: X; } or { close s -> c; } or { }";
    let checked = session(body);
    drop(checked.reply_channel::<Msg>("s", "c").unwrap());
    let (declined, answer) = checked.reply_channel::<Msg>("s", "c").unwrap();
    declined.close().unwrap();
    assert_eq!((answer.recv(), checked.finish()), (Err(RecvError::Disconnected), Ok(())));

    let error =
        stopped_recv(checked.reply_channel::<Msg>("s", "c").map(|ends| ends.1).unwrap().recv());
    assert_says(&error, &["dropped reply: s never answered c", file!()]);
    assert_eq!(checked.finish(), Err(error));

    let lenient = builder(body).policy(Policy::Continue).on_error(|_| {});
    for (session, is_fault) in
        [(lenient.build().unwrap(), true), (Session::unchecked().build().unwrap(), false)]
    {
        let answer = session.reply_channel::<Msg>("s", "c").map(|ends| ends.1).unwrap();
        assert_eq!(
            (answer.recv(), session.finish().is_err()),
            (Err(RecvError::Disconnected), is_fault)
        );
    }
}

#[test]
fn a_channel_that_is_gone_can_be_made_again_and_is_another_in_the_trace() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let session = Session::unchecked().record(file.path()).build().unwrap();
    for is_read in [true, false, true] {
        let (tx, rx) = session.channel("a", "b", 1).unwrap();
        tx.send(1).unwrap();
        assert!(!is_read || rx.recv() == Ok(1));
    }
    session.finish().unwrap();
    assert!(events(file.path()).iter().map(|event| event.channel).eq([0, 0, 0, 1, 1]));
}

#[test]
fn roles_and_channels_that_are_gone_take_no_memory() {
    let text = "causal protocol main { each i { worker[i] -> boss: X; boss -> worker[i]: Y; } }";
    for builder in [Session::builder(&Protocol::parse(text).unwrap()), Session::unchecked()] {
        let session = builder.detect_deadlocks().build().unwrap();
        let (mailbox, inbox) = session.mailbox("boss", 1).unwrap();
        let come_and_go = |index| {
            let worker = mailbox.sender(&format!("worker[{index}]")).unwrap();
            let (reply, answer) = worker.reply_channel();
            let answer = Task::waiting(answer);
            worker.send(Msg::X(0)).unwrap();
            inbox.recv().unwrap();
            reply.send(Msg::Y(index)).unwrap();
            assert_eq!(answer.finish(), Ok(Msg::Y(index)));
        };
        (0..200).for_each(come_and_go);
        let held = allocation_counter::measure(|| (200..4200).for_each(come_and_go)).bytes_current;
        assert!(held < 32_000, "{held} bytes");
        session.finish().unwrap();
    }
}
