//! What a violation says, and what each policy makes of it.

use crate::{Msg, assert_says, builder, session, stopped_recv, stopped_send};
use protoll_monitor::{ErrorKind, Policy, SendError, Session, Verdict};
use std::sync::{Arc, Mutex};
use std::thread;

#[test]
fn a_report_names_the_role_the_call_the_place_and_the_alternatives() {
    let session = session("choice { a -> b: X(v) if v > 5; }\nor { b -> a: Y; }");
    let (tx, _rx) = session.channel("a", "b", 1).unwrap();
    let (line, error) = (line!(), stopped_send(tx.send(Msg::X(4))));
    let expected = format!(
        "\
protocol violation: a may not send X(4) to b now
 --> test.protocol:2:10
  |
2 | choice {{ a -> b: X(v) if v > 5; }}
  |          ^^^^^^^^^^^^^^^^^^^^^ allowed instead: a may send X to b, if the guard holds
3 | or {{ b -> a: Y; }}
  |      ^^^^^^^^^ allowed instead: b may send Y to a
  |
  = note: the call is at {}:{line}
  = note: to see what a did before, record the session and run `protoll check` on the trace",
        file!()
    );
    assert_eq!(error.to_string(), expected);
}

#[test]
fn a_failed_finish_says_what_is_owed() {
    let session = session("par i in 0..12 { m -> w[i]: X; }");
    let (tx, _rx) = session.channel("m", "w[0]", 1).unwrap();
    tx.send(Msg::X(0)).unwrap();
    let parts = ["still owed: w[0] may receive X from m", "m may send X to w[1]", "and 4 more"];
    assert_says(&session.finish().unwrap_err(), &parts);
    assert_eq!(session.verdict(), Verdict::Pending);
}

#[test]
fn stop_fails_every_blocked_and_later_call() {
    for overlap in ["", "par { e -> f: X; } and { e -> f: Y; }"] {
        let session = session(&format!(
            "par {{ a -> b: X; }} and {{ c -> d: X; }} and {{ d <-> c: X; }} {overlap}"
        ));
        let (tx, rx) = session.channel("a", "b", 1).unwrap();
        let (_idle, empty) = session.channel::<Msg>("c", "d", 1).unwrap();
        let (lonely, _absent) = session.channel("d", "c", 0).unwrap();
        let blocked = [
            thread::spawn(move || stopped_recv(empty.recv())),
            thread::spawn(move || stopped_send(lonely.send(Msg::X(0)))),
        ];
        let Err(SendError::Stopped(Msg::Y(7), error)) = tx.send(Msg::Y(7)) else {
            panic!("not handed back")
        };
        assert_eq!(blocked.map(|thread| thread.join().unwrap()), [error.clone(), error.clone()]);
        assert_eq!(
            [stopped_send(tx.send(Msg::X(0))), stopped_recv(rx.recv())],
            [error.clone(), error.clone()]
        );
        assert_eq!(stopped_send(tx.close()), error);
        assert_eq!(session.finish(), Err(error));
    }
}

#[test]
fn refuse_goes_on_from_where_the_protocol_was() {
    let session = builder("a <-> b: X;").policy(Policy::Refuse).build().unwrap();
    let (tx, rx) = session.channel("a", "b", 0).unwrap();
    let receiver = thread::spawn(move || rx.recv());
    assert_eq!(stopped_send(tx.send(Msg::Y(1))).kind(), ErrorKind::Violation);
    tx.send(Msg::X(2)).unwrap();
    assert_eq!(receiver.join().unwrap(), Ok(Msg::X(2)));
    assert_eq!((session.finish(), session.verdict()), (Ok(()), Verdict::Violated));
}

#[test]
fn report_tells_once_and_lets_the_program_run() {
    let reports = Arc::new(Mutex::new(Vec::new()));
    let log = reports.clone();
    let builder = builder("a -> b: X;").policy(Policy::Report);
    let session =
        builder.on_error(move |error| log.lock().unwrap().push(error.clone())).build().unwrap();
    let (tx, rx) = session.unbounded("a", "b").unwrap();
    (1..=2).for_each(|n| tx.send(Msg::Y(n)).unwrap());
    assert!(rx.try_iter().eq([Msg::Y(1), Msg::Y(2)]));
    assert_eq!(*reports.lock().unwrap(), [session.finish().unwrap_err()]);
}

#[test]
fn a_closed_channel_takes_nothing_more() {
    let session = builder("close a -> b; choice { a -> b: Y; } or { }")
        .policy(Policy::Refuse)
        .build()
        .unwrap();
    let (tx, _rx) = session.channel("a", "b", 1).unwrap();
    tx.close().unwrap();
    assert_says(&stopped_send(tx.close()), &["a may not close its channel to b"]);
    assert_says(&stopped_send(tx.send(Msg::X(0))), &["a may not send X to b"]);
    // The protocol would allow this one, but it cannot happen, so its receive is not owed.
    assert_eq!(tx.send(Msg::Y(0)), Err(SendError::Disconnected(Msg::Y(0))));
    session.finish().unwrap();
}

#[test]
fn a_session_without_a_protocol_allows_everything() {
    let session = Session::unchecked().entry("none").param("k", 2).build().unwrap();
    let (tx, rx) = session.channel("x", "y", 2).unwrap();
    tx.send(Msg::Y(1)).unwrap();
    tx.close().unwrap();
    assert_eq!(tx.send(Msg::Y(2)), Err(SendError::Disconnected(Msg::Y(2))));
    assert!(rx.iter().eq([Msg::Y(1)]));
    assert_eq!((session.finish(), session.engine(), session.checked()), (Ok(()), None, 0));
}
