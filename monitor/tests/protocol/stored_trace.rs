//! Traces as releases wrote them: version 1 with every kind of event and every key, and version 2
//! with all that it added. Never edit those files: each later release must read them as they are.

use protoll_monitor::trace::{Event, Op, Reader, Writer};
use serde_json::{Value, json};

const STORED: &str = include_str!("version-1.jsonl");

fn expected() -> Vec<Event<'static>> {
    let stamped = |op, t, at: Option<&'static str>| {
        let mut event = Event::new(op);
        (event.t, event.at) = (Some(t), at.map(Into::into));
        event
    };
    let worker = "worker[0]";
    let spawn = Op::spawn("main", worker, Some("pool:work".into()), vec![7.into(), "é".into()]);
    let task = json!({"ratio": 0.1, "rows": [1, 2]});
    vec![
        stamped(spawn, 10, Some("main.rs:3")),
        Event::new(Op::spawn("main", "logger", None, vec![])),
        stamped(Op::send("main", worker, Some("Task".into()), Some(task)), 20, None),
        Event::new(Op::recv("main", worker)),
        Event::new(Op::send("main", "logger", None, None)),
        Event::new(Op::sync(worker, "main", Some("Done".into()), Some(Value::Null))),
        Event::new(Op::close("main", worker)),
        Event::new(Op::props(vec!["busy".into(), "value(42)".into()], vec!["idle".into()])),
        Event::new(Op::request("main", "config", true, false)),
        Event::new(Op::acquire("main", "config", true, false)),
        Event::new(Op::release("main", "config", true)),
        Event::new(Op::request("main", "queue", false, true)),
        Event::new(Op::acquire("main", "queue", false, true)),
        Event::new(Op::release("main", "queue", false)),
        stamped(Op::instant(vec!["Phase".into(), "Done".into()]), 1_500_000, None),
        Event::new(Op::exit(worker, Some("normal".into()))),
        Event::new(Op::exit("logger", None)),
        Event::new(Op::join("main", worker)),
    ]
}

#[test]
fn the_stored_trace_is_read_whole() {
    let mut reader = Reader::new("version-1.jsonl", STORED.as_bytes());
    let events = std::iter::from_fn(|| reader.read().unwrap().map(Event::into_owned));
    assert_eq!(events.collect::<Vec<_>>(), expected());
}

#[test]
fn its_events_are_written_as_they_were() {
    let mut file = Vec::new();
    let mut writer = Writer::new(&mut file).unwrap();
    expected().iter().for_each(|event| writer.write(event).unwrap());
    assert!(str::from_utf8(&file).unwrap().lines().skip(1).eq(STORED.lines().skip(1)));
}

/// No key is lost, since each event gives its line back.
#[test]
fn the_stored_trace_of_version_2_is_read_whole() {
    let stored = include_str!("version-2.jsonl");
    let mut reader = Reader::new("version-2.jsonl", stored.as_bytes());
    let events = Vec::from_iter(std::iter::from_fn(|| reader.read().unwrap().map(|it| json!(it))));
    let lines = stored.lines().skip(1).map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert_eq!((events.len(), reader.truncation()), (22, None));
    assert_eq!(events, Vec::from_iter(lines));
}
