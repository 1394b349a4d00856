//! A recording survives the end of its process, and is always a trace that can be judged.

use crate::{Msg, assert_says, builder, child, child_role, events};
use protoll_monitor::trace::{Event, Op, Reader};
use protoll_monitor::{Checker, ErrorKind, Message, Policy, Protocol, Session, Value, Verdict};
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::{fs, path::Path, thread};

const TURNS: &str =
    "protocol main { par { repeat { a -> b: X; b -> a: Y; } } and { stream c -> d: X; } }";

/// Two threads take 100 turns and fall idle, holding the session. A third goes on for ever if `busy`.
fn record_turns(path: &Path, busy: bool) {
    let session = Session::builder(&Protocol::parse(TURNS).unwrap()).record(path).build().unwrap();
    let [there, back, aside] = [("a", "b"), ("b", "a"), ("c", "d")]
        .map(|(from, to)| session.channel(from, to, 1).unwrap());
    thread::spawn(move || there.1.iter().try_for_each(|_| back.0.send(Msg::Y(0))));
    thread::spawn(
        move || while busy && aside.0.send(Msg::X(0)).is_ok() && aside.1.recv().is_ok() {},
    );
    (0..100).for_each(|n| assert!(there.0.send(Msg::X(n)).is_ok() && back.1.recv().is_ok()));
    std::mem::forget((there.0, back.1));
}

/// How many actions of the turns a trace has. It must keep to the protocol.
fn turns_in(path: &Path) -> usize {
    let (bytes, mut turns) = (fs::read(path).unwrap(), 0);
    let mut monitor = Protocol::parse(TURNS).unwrap().monitor().build().unwrap();
    let mut reader = Reader::new("trace", &bytes[..]);
    while let Ok(Some(event)) = reader.read() {
        assert!(monitor.step(&event).is_continue(), "{}", monitor.explain());
        turns += usize::from(
            !matches!(&event.op, Op::Send { to, .. } | Op::Recv { to, .. } if to == "d"),
        );
    }
    turns
}

#[test]
fn every_action_is_there_after_a_return_a_panic_or_an_exit() {
    if let Some(role) = child_role() {
        let (how, path) = role.split_once(' ').unwrap();
        record_turns(Path::new(path), true);
        return match how {
            "exit" => std::process::exit(3),
            "panic" => std::panic::resume_unwind(Box::new(())),
            _ => {}
        };
    }
    for (how, status) in [("return", 0), ("panic", 101), ("exit", 3)] {
        let file = tempfile::NamedTempFile::new().unwrap();
        let name = "recording::every_action_is_there_after_a_return_a_panic_or_an_exit";
        let ended = child(name, &format!("{how} {}", file.path().display())).output().unwrap();
        assert_eq!((ended.status.code(), turns_in(file.path())), (Some(status), 400));
        assert_eq!(truncation(file.path()), None);
    }
}

#[test]
fn idle_threads_actions_reach_the_file_before_a_kill() {
    if let Some(path) = child_role() {
        record_turns(Path::new(&path), false);
        eprintln!("idle");
        // It ends by itself if its parent does.
        return drop(std::io::stdin().read_line(&mut String::new()));
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut command = child(
        "recording::idle_threads_actions_reach_the_file_before_a_kill",
        file.path().to_str().unwrap(),
    );
    let mut process =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(
        BufReader::new(process.stderr.take().unwrap()).lines().next().unwrap().unwrap(),
        "idle"
    );
    while turns_in(file.path()) < 400 {
        thread::yield_now();
    }
    process.kill().unwrap();
    process.wait().unwrap();
    assert_eq!(events(file.path()).len(), 400);
    assert!(truncation(file.path()).is_some());
}

/// Why the trace at `path` is not a whole run, if it is not.
pub fn truncation(path: &Path) -> Option<String> {
    let bytes = fs::read(path).unwrap();
    let mut reader = Reader::new("trace", &bytes[..]);
    while reader.read().unwrap().is_some() {}
    reader.truncation().map(str::to_owned)
}

#[test]
fn a_part_that_no_line_has_room_for_is_left_out_and_gives_no_verdict_if_it_is_needed() {
    #[derive(Message)]
    struct Chunk(u8, Vec<u8>, Value);
    let deep = (0..200).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
    let file = tempfile::NamedTempFile::new().unwrap();
    let live = "stream a -> b: Chunk(_, _, text) if text != \"\";";
    for (builder, size, text) in
        [(Session::unchecked(), 300_000, deep), (builder(live), 1, "\n".repeat(600_000).into())]
    {
        let session = builder.record(file.path()).build().unwrap();
        let (tx, _rx) = session.unbounded("a", "b").unwrap();
        tx.send(Chunk(1, vec![200; size], text)).unwrap();
        tx.send(Chunk(2, vec![200], "small".into())).unwrap();
        assert!(session.verdict() != Verdict::Unknown && session.error().is_none());
        drop((session, tx, _rx));
        assert_eq!((events(file.path()).len(), truncation(file.path())), (2, None));
        for (body, verdict) in
            [("stream a -> b: Chunk(n, ..) if n > 0;", Verdict::Pending), (live, Verdict::Unknown)]
        {
            let mut replay = Protocol::parse(&format!("protocol main {{ {body} }}"))
                .unwrap()
                .monitor()
                .build()
                .unwrap();
            events(file.path()).iter().for_each(|event| _ = replay.step(event));
            assert_eq!(replay.verdict(), verdict, "{}", replay.explain());
        }
    }
}

#[test]
fn a_recording_says_whether_it_has_the_whole_run() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let session = Session::unchecked().policy(Policy::Refuse).record(file.path()).build().unwrap();
    session.set("small").unwrap();
    session.finish().unwrap();
    assert_eq!(truncation(file.path()), None);
    session.set(&"x".repeat(2 << 20)).unwrap();
    session.set("lost").unwrap();
    let error = session.finish().unwrap_err();
    assert_says(&error, &["more than the limit"]);
    drop(session);
    assert_eq!((error.kind(), events(file.path()).len()), (ErrorKind::Recording, 1));
    assert!(truncation(file.path()).unwrap().contains("ended early: an event takes"));
}

#[test]
fn a_path_takes_one_session_at_a_time_and_only_its_owner_may_read_it() {
    let folder = tempfile::tempdir().unwrap();
    let (path, alias) = (folder.path().join("run.jsonl"), folder.path().join("./run.jsonl"));
    fs::write(&path, "an older and longer trace\n".repeat(9)).unwrap();
    let first = Session::unchecked().record(&path).build().unwrap();
    first.set("kept").unwrap();
    first.finish().unwrap();
    assert_eq!(
        Session::unchecked().record(&alias).build().unwrap_err().kind(),
        ErrorKind::Recording
    );
    assert_eq!(events(&path).len(), 1);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o077, 0);
    drop(first);
    drop(Session::unchecked().record(&alias).build().unwrap());
    assert_eq!(events(&path).len(), 0);
}

#[test]
fn a_replay_keeps_only_so_many_bytes_of_messages_in_flight() {
    let protocol = Protocol::parse("causal protocol main { stream a -> b: X; }").unwrap();
    let send = Event::new(Op::send("a", "b", Some("X".into()), Some("x".repeat(1 << 20).into())));
    let mut replay = protocol.monitor().build().unwrap();
    let pair = [&send, &Event::new(Op::recv("a", "b"))];
    assert!(pair.iter().cycle().take(1200).all(|event| replay.step(event).is_continue()));
    let kept = (0..600).take_while(|_| replay.step(&send).is_continue()).count();
    assert!(kept >= 511 && replay.verdict() == Verdict::Unknown, "{kept}");
    assert!(replay.explain().contains("sent and not received"));
}

/// The sender must wait for a slow checker long before it is 4096 events ahead.
#[test]
fn a_queue_of_events_is_bounded_in_bytes() {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    static SENT: AtomicUsize = AtomicUsize::new(0);
    struct Slow(usize);
    impl Checker for Slow {
        fn step(&mut self, event: &Event<'_>) -> std::ops::ControlFlow<Verdict> {
            if self.0 == 0 {
                thread::sleep(std::time::Duration::from_millis(300));
            }
            self.0 += usize::from(matches!(event.op, Op::Send { .. }));
            assert!(SENT.load(SeqCst) < self.0 + 100, "20 MB are waiting");
            std::ops::ControlFlow::Continue(())
        }

        fn verdict(&self) -> Verdict {
            Verdict::Satisfied
        }

        fn finish(&mut self) -> Verdict {
            if self.0 == 400 { Verdict::Satisfied } else { Verdict::Violated }
        }

        fn explain(&self) -> String {
            format!("{} sends", self.0)
        }
    }
    let session = Session::unchecked().outline(Slow(0)).build().unwrap();
    let (tx, rx) = session.channel("a", "b", 1).unwrap();
    let page: &str = "x".repeat(200_000).leak();
    for _ in 0..400 {
        assert!(tx.send(page).is_ok() && rx.recv().is_ok());
        SENT.fetch_add(1, SeqCst);
    }
    session.finish().unwrap();
}

#[test]
fn repeated_actions_are_written_with_their_own_values() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let session = Session::unchecked().record(file.path()).build().unwrap();
    let (tx, _rx) = session.unbounded("a\"", "b").unwrap();
    let values = [1.into(), Value::from(-2.5), true.into(), "text".into(), Value::Null, 1.into()];
    values.iter().for_each(|value| tx.send(value.clone()).unwrap());
    drop((session, tx, _rx));
    let events = events(file.path());
    let sends = values.map(|value| Op::send("a\"", "b", Some("Value".into()), Some(value)));
    assert!(events.iter().map(|event| &event.op).eq(&sends));
    assert!(
        events.is_sorted_by_key(|event| event.t.unwrap())
            && events.iter().all(|event| event.at.is_some())
    );
}

/// `c` is refused unless `a` has gone first. A refusal that is written after `a`'s send would replay as allowed.
#[test]
fn a_refusal_that_races_with_what_would_allow_it_replays_as_it_happened() {
    let body = "par { close a -> b; } and { close b -> a; } close c -> d;";
    let protocol = Protocol::parse(&format!("protocol main {{ {body} }}")).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    for _ in 0..200 {
        let session = builder(body).policy(Policy::Refuse).record(file.path()).build().unwrap();
        let [a, b, c] = [("a", "b"), ("b", "a"), ("c", "d")]
            .map(|(from, to)| session.channel::<Msg>(from, to, 1).unwrap());
        b.0.close().unwrap();
        let start = std::sync::Barrier::new(2);
        let is_refused = thread::scope(|scope| {
            scope.spawn(|| (start.wait(), a.0.close()));
            (start.wait(), c.0.close()).1.is_err()
        });
        assert_eq!((session.finish().is_err(), session.checked()), (is_refused, 3));
        let mut replay = protocol.monitor().build().unwrap();
        events(file.path()).iter().for_each(|event| _ = replay.step(event));
        assert_eq!(replay.verdict() == Verdict::Violated, is_refused);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_write_that_fails_at_exit_is_reported() {
    if child_role().is_some() {
        // With no event, the header is first written at the exit. A handler would hear of an earlier failure.
        let _session = builder("").record("/dev/full").on_error(|_| {}).build().unwrap();
        std::process::exit(0);
    }
    let name = "recording::a_write_that_fails_at_exit_is_reported";
    let said = || String::from_utf8(child(name, "").output().unwrap().stderr).unwrap();
    // The writer's own thread may get there first.
    assert!((0..20).any(|_| said().contains("cannot write the trace to /dev/full")));
}
