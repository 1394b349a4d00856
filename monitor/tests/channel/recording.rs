//! A recording survives the end of its process, and is always a trace that can be judged.

use crate::{Msg, assert_says, builder, child, child_role, events};
use protoll_monitor::trace::{Op, Reader};
use protoll_monitor::{Checker, ErrorKind, Policy, Protocol, Session, Value, Verdict};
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
        assert!(events(file.path()).len() >= 400);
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
}

#[test]
fn an_event_that_no_reader_would_take_ends_the_recording() {
    let deep = (0..200).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
    for (value, why) in
        [(Value::from("x".repeat(2 << 20)), "more than the limit"), (deep, "nested deeper")]
    {
        let file = tempfile::NamedTempFile::new().unwrap();
        let session =
            Session::unchecked().policy(Policy::Refuse).record(file.path()).build().unwrap();
        let (tx, rx) = session.unbounded("a", "b").unwrap();
        [Value::from(1), value, Value::from(2)]
            .into_iter()
            .for_each(|value| tx.send(value).unwrap());
        let error = session.finish().unwrap_err();
        assert_says(&error, &[why]);
        assert_eq!(
            (error.kind(), rx.len(), events(file.path()).len()),
            (ErrorKind::Recording, 3, 1)
        );
    }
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
