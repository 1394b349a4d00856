//! Panics, dropped ends and full disks end in a clear error, and nothing hangs.

use crate::{Msg, assert_says, builder, session, stopped_recv, stopped_send};
use protoll_monitor::{ErrorKind, RecvError, Verdict};
use std::thread;

#[test]
fn a_thread_that_panics_is_named_with_what_it_owed() {
    let session = session("w -> m: X;");
    let (tx, rx) = session.channel::<Msg>("w", "m", 1).unwrap();
    let worker = thread::spawn(move || panic!("planted, holding {tx:?}"));
    assert_eq!(rx.recv(), Err(RecvError::Disconnected));
    assert!(worker.join().is_err());
    let error = session.finish().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Panic);
    assert_says(&error, &["the thread that played w panicked", "still owed: w may send X to m"]);
}

#[test]
fn a_predicate_that_panics_stops_the_session_without_a_verdict() {
    for rival in ["c -> d: X;", "a -> b: Y;"] {
        let builder = builder(&format!("par {{ a -> b: X(v) if broken(v); }} and {{ {rival} }}"));
        let session = builder.predicate("broken", |_| panic!("planted")).build().unwrap();
        let (tx, rx) = session.channel("a", "b", 1).unwrap();
        let receiver = thread::spawn(move || stopped_recv(rx.recv()));
        let error = stopped_send(tx.send(Msg::X(3)));
        assert_says(&error, &["a may send X(3) to b", "the predicate `broken` panicked: planted"]);
        assert_eq!((error.kind(), session.verdict()), (ErrorKind::Panic, Verdict::Unknown));
        assert_eq!(receiver.join().unwrap(), error);
    }
}

#[test]
fn a_trace_that_cannot_be_made_fails_the_build() {
    let folder = tempfile::tempdir().unwrap();
    let error = builder("").record(folder.path().join("missing/trace.jsonl")).build().unwrap_err();
    assert_says(&error, &["cannot write the trace", "trace.jsonl"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_stops_the_session_and_loses_no_message() {
    let session = builder("par { stream a -> b: X; } and { c -> d: X; }")
        .record("/dev/full")
        .build()
        .unwrap();
    let (tx, rx) = session.unbounded("a", "b").unwrap();
    let (_idle, empty) = session.channel::<Msg>("c", "d", 1).unwrap();
    let blocked = thread::spawn(move || stopped_recv(empty.recv()));
    let sent = (0..100_000).take_while(|&n| tx.send(Msg::X(n)).is_ok()).count();
    assert_eq!(rx.len(), sent);
    let error = blocked.join().unwrap();
    assert_eq!(error.kind(), ErrorKind::Recording);
    assert_says(&error, &["/dev/full", "No space left"]);
    assert_eq!(session.finish(), Err(error));

    let short = builder("").record("/dev/full").build().unwrap();
    assert_eq!(short.finish().unwrap_err().kind(), ErrorKind::Recording);
}

#[test]
fn unread_messages_that_panic_as_they_are_dropped_do_not_abort() {
    #[derive(protoll_monitor::Message)]
    struct Bomb;

    impl Drop for Bomb {
        fn drop(&mut self) {
            std::panic::resume_unwind(Box::new(()));
        }
    }

    let (tx, rx) = session("stream a -> b: _;").unbounded("a", "b").unwrap();
    (0..3).for_each(|_| tx.send(Bomb).unwrap());
    assert!(std::panic::catch_unwind(|| drop(rx)).is_err());
    assert!(tx.is_empty());
}
