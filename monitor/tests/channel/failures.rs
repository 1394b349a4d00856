//! Panics, dropped ends and full disks end in a clear error, and nothing hangs.

use crate::custom::custom;
use crate::{Msg, assert_says, builder, child, child_role, session, stopped_recv, stopped_send};
use protoll_monitor::{ErrorKind, Receiver, RecvError, Sender, Session, Verdict};
use protoll_monitor::{property::lock_order::LockOrderMonitor, sync::Mutex};
use std::sync::{Arc, OnceLock};
use std::{ops::ControlFlow, thread};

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
fn a_predicate_or_a_checker_that_uses_the_session_gives_no_verdict_and_does_not_hang() {
    type Ends = (Session, Sender<Msg>, Receiver<Msg>);
    type Use = Box<dyn Fn() + Send + Sync>;
    let uses: [fn(&Ends); 3] =
        [|it| _ = it.0.finish(), |it| _ = it.1.send(Msg::X(1)), |it| _ = it.2.recv()];
    let run = |way: usize, using: fn(&Ends)| {
        let ends = Arc::new(OnceLock::new());
        let own = ends.clone();
        let meddle: Use = Box::new(move || using(own.get().unwrap()));
        let guarded = builder("stream a -> b: X(v) if fine(v);");
        let builder = match way {
            0 => builder("stream a -> b: X;").inline(custom(move |_| {
                meddle();
                ControlFlow::Continue(())
            })),
            1 => guarded.predicate("fine", move |_| (meddle(), true).1),
            _ => guarded.predicate("fine", move |_| (meddle(), true).1).reference_engine(),
        };
        let session = builder.build().unwrap();
        let (tx, rx) = session.channel("a", "b", 4).unwrap();
        let (session, tx, _) = ends.get_or_init(|| (session, tx, rx));
        assert_says(&stopped_send(tx.send(Msg::X(0))), &["panicked: it may not use a session"]);
        assert_eq!(session.verdict(), Verdict::Unknown);
    };
    thread::scope(|scope| {
        (0..9).for_each(|case| _ = scope.spawn(move || run(case / 3, uses[case % 3])));
    });
}

#[test]
fn a_global_lock_that_was_used_unchecked_leaves_no_verdict() {
    static EARLY: Mutex<()> = Mutex::global("early", ());
    // A process has one global session.
    if child_role().is_none() {
        let name = "failures::a_global_lock_that_was_used_unchecked_leaves_no_verdict";
        let ended = child(name, "").output().unwrap();
        return assert!(ended.status.success(), "{ended:?}");
    }
    let watching = || Session::unchecked().inline(LockOrderMonitor::new()).build().unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let recorded = Session::unchecked().inline(LockOrderMonitor::new()).record(file.path());
    let (global, other) = (recorded.build().unwrap(), watching());
    global.finish().unwrap();
    drop(EARLY.lock());
    assert_eq!((other.verdict(), session("").finish()), (Verdict::Unknown, Ok(())));
    global.make_global().unwrap();
    assert_says(&global.finish().unwrap_err(), &["global lock early", "call `make_global` first"]);
    assert_eq!((global.verdict(), other.finish()), (Verdict::Unknown, Ok(())));
    assert!(crate::recording::truncation(file.path()).unwrap().contains("global lock early"));
}

#[test]
fn a_trace_that_cannot_be_made_fails_the_build() {
    let folder = tempfile::tempdir().unwrap();
    let error = builder("").record(folder.path().join("missing/trace.jsonl")).build().unwrap_err();
    assert_says(&error, &["cannot write the trace", "trace.jsonl"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_fails_finish_and_no_call() {
    let (reports, heard) = std::sync::mpsc::channel();
    let full = builder("stream a -> b: X;").record("/dev/full");
    let session = full.on_error(move |error| _ = reports.send(error.clone())).build().unwrap();
    let (tx, rx) = session.channel("a", "b", 1).unwrap();
    tx.send(Msg::X(0)).unwrap();
    let error = heard.recv().unwrap();
    assert!((0..20_000).all(|n| rx.recv().is_ok() && tx.send(Msg::X(n)).is_ok()));
    assert_eq!(error.kind(), ErrorKind::Recording);
    assert_says(&error, &["/dev/full", "No space left"]);
    assert_eq!(session.finish(), Err(error));
    assert_eq!(stopped_send((rx.recv(), tx.send(Msg::Y(0))).1).kind(), ErrorKind::Violation);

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
