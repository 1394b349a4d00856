//! What a first protocol's author is told, what a recording needs, and the shapes that must not be slow.

use protoll_monitor::trace::{Event, Op};
use protoll_monitor::{
    Checker, Engine, Error, ErrorKind, Message, Protocol, SendError, Session, SessionBuilder,
    Verdict,
};

#[derive(Clone, Copy, Debug, Message)]
enum Msg {
    Ask(u32, &'static str),
    Answer(u32),
    Stop,
}

const REQUESTS: &str = "protocol main { each id { c -> s: Ask(id, _); s -> c: Answer(id); } }";

/// A builder for each engine.
fn engines(text: &str) -> [SessionBuilder; 2] {
    let protocol = Protocol::parse(text).unwrap();
    [Session::builder(&protocol), Session::builder(&protocol).reference_engine()]
}

#[track_caller]
fn refusal(result: Result<(), SendError<Msg>>) -> Error {
    let Err(SendError::Stopped(_, error)) = result else { panic!("not refused: {result:?}") };
    error
}

#[test]
fn a_violation_names_its_conversation_and_says_how_to_see_more() {
    for builder in ["", "causal"].iter().flat_map(|order| engines(&format!("{order} {REQUESTS}"))) {
        let session = builder.build().unwrap();
        let (asks, inbox) = session.unbounded("c", "s").unwrap();
        let (answers, _unread) = session.unbounded("s", "c").unwrap();
        asks.send(Msg::Ask(7, "why")).unwrap();
        inbox.recv().unwrap();
        let error = refusal(answers.send(Msg::Answer(8)));
        assert_eq!(error.conversation(), Some("id = 8"));
        for part in ["s may not send Answer(8) to c now, in the conversation id = 8", "record the"]
        {
            assert!(error.to_string().contains(part), "{error}");
        }
    }
}

#[test]
fn a_failed_finish_lists_the_open_conversations() {
    for builder in ["", "causal"].iter().flat_map(|order| engines(&format!("{order} {REQUESTS}"))) {
        let session = builder.build().unwrap();
        let (asks, inbox) = session.unbounded("c", "s").unwrap();
        let (answers, outbox) = session.unbounded("s", "c").unwrap();
        for id in [10, 9, 4] {
            asks.send(Msg::Ask(id, "why")).unwrap();
            inbox.recv().unwrap();
        }
        answers.send(Msg::Answer(4)).unwrap();
        outbox.recv().unwrap();
        let error = session.finish().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unfinished);
        assert!(error.to_string().ends_with("open conversations: id = 9; id = 10"), "{error}");
    }
}

#[test]
fn causal_is_suggested_only_if_a_queued_message_is_all_that_is_wrong() {
    for (body, second, is_suggested) in [
        ("repeat { a -> b: Answer; } a -> b: Stop;", Msg::Stop, true),
        ("a -> b: Answer; b -> a: Ask; a -> b: Stop;", Msg::Stop, false),
        ("each id { a -> b: Answer(id); a -> b: Ask(id, _); }", Msg::Ask(1, ""), true),
        ("each id { a -> b: Answer(id); a -> b: Ask(id, _); }", Msg::Ask(2, ""), false),
        ("each id { a -> b: Answer(id); } a -> b: Stop;", Msg::Stop, true),
        ("each { a -> b: Answer; } a -> b: Stop;", Msg::Stop, true),
        ("each id { a -> b: Answer(id); b -> a: Ask(id); } a -> b: Stop;", Msg::Stop, false),
        ("a -> b: Answer; each id { a -> b: Ask(id, _); }", Msg::Ask(2, ""), true),
        ("a -> b: Answer; each id { a -> b: Ask(id, _) if id > 5; }", Msg::Ask(2, ""), false),
        ("each id { a -> b: Answer(id); each n { a -> b: Ask(id, n); } }", Msg::Ask(1, ""), true),
        ("stream a -> b: Answer; a -> b: Stop;", Msg::Stop, true),
    ] {
        for builder in engines(&format!("protocol main {{ {body} }}")) {
            let session = builder.build().unwrap();
            let (tx, _rx) = session.unbounded("a", "b").unwrap();
            tx.send(Msg::Answer(1)).unwrap();
            let error = refusal(tx.send(second)).to_string();
            assert_eq!(error.contains("write `causal protocol`"), is_suggested, "{error}");
        }
    }
}

#[test]
fn so_it_is_with_several_messages_of_a_stream_in_flight() {
    for builder in engines("protocol main { stream a -> b: Answer; a -> b: Stop; }") {
        let session = builder.build().unwrap();
        let (tx, _rx) = session.unbounded("a", "b").unwrap();
        (0..3).for_each(|n| tx.send(Msg::Answer(n)).unwrap());
        let error = refusal(tx.send(Msg::Stop)).to_string();
        assert!(error.contains("write `causal protocol`"), "{error}");
    }
}

fn send(from: &str, to: &str, label: &str, value: u32) -> Event<'static> {
    let label = Some(label.to_owned().into());
    Event::new(Op::send(from.to_owned(), to.to_owned(), label, Some(value.into())))
}

/// A message and its receive.
fn pass(from: &str, to: &str, label: &str) -> [Event<'static>; 2] {
    [send(from, to, label, 1), Event::new(Op::recv(from.to_owned(), to.to_owned()))]
}

#[test]
fn a_replay_shows_the_last_actions_of_the_role_at_fault() {
    for order in ["", "causal"] {
        let text = format!(
            "{order} protocol main {{ each id {{ c -> s: Ask(id); s -> c: Answer(id); }} }}"
        );
        let mut monitor = Protocol::parse(&text).unwrap().monitor().build().unwrap();
        let round = [pass("c", "s", "Ask"), pass("s", "c", "Answer")].concat();
        assert!(round.iter().all(|event| monitor.step(event).is_continue()));
        assert!(monitor.step(&send("s", "c", "Answer", 1)).is_break());
        let report = monitor.explain();
        let last: Vec<_> = report.lines().rev().take(2).map(str::trim).collect();
        assert_eq!(last, ["send Answer(1) to c", "receive Ask(1) from c"], "{report}");
    }
    let mut monitor = Protocol::parse(REQUESTS).unwrap().monitor().build().unwrap();
    let ask = Event::new(Op::send("c", "s", Some("Ask".into()), Msg::Ask(7, "why").value()));
    assert!(monitor.step(&ask).is_continue() && monitor.step(&ask).is_break());
    assert!(monitor.explain().ends_with("send Ask to s, in the conversation 7"));
}

#[test]
fn a_long_value_with_no_label_is_shown_as_cut() {
    let protocol = Protocol::parse("protocol main { a -> b: _(text) if text == \"\"; }").unwrap();
    let mut monitor = protocol.monitor().build().unwrap();
    let long = Event::new(Op::send("a", "b", None, Some("x".repeat(70).into())));
    assert!(monitor.step(&long).is_break());
    assert!(monitor.explain().contains("xxx… to b now"), "{}", monitor.explain());
}

#[test]
fn a_recording_tells_two_channels_between_the_same_roles_apart() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.jsonl");
    let protocol = Protocol::parse(&format!("causal {REQUESTS}")).unwrap();
    for channels in [1, 2] {
        let session = Session::builder(&protocol).record(&path).build().unwrap();
        let (asks, inbox) = session.unbounded("c", "s").unwrap();
        let ask = |id| {
            asks.send(Msg::Ask(id, "why")).unwrap();
            inbox.recv().unwrap();
            let (answer, reply) = session.reply_channel("s", "c").unwrap();
            answer.send(Msg::Answer(id)).unwrap();
            reply
        };
        let replies: Vec<_> = (0..channels).map(ask).collect();
        replies.into_iter().rev().for_each(|reply| _ = reply.recv().unwrap());
        session.finish().unwrap();
        let trace = std::fs::read_to_string(&path).unwrap();
        assert_eq!(trace.contains(r#""channel":2"#), channels == 2, "{trace}");
        let replayed = crate::judge(&mut protocol.monitor().build().unwrap(), &trace);
        assert_eq!(replayed.unwrap(), (Verdict::Satisfied, None));
    }
}

/// Each of these once kept one more state alive in every round, and so ran into a limit.
#[test]
fn optional_workers_empty_calls_and_heartbeats_run_on_and_on() {
    let workers = (0..300).flat_map(|n| {
        let worker = format!("w[{}]", n * 7 % 12);
        [pass("m", &worker, "X"), pass(&worker, "m", "Y")].concat()
    });
    let beats = [pass("m", "w", "X"), pass("m", "w", "Beat"), pass("w", "m", "Y")].concat();
    for (body, events) in [
        (
            "repeat { par i in 0..12 { choice { m -> w[i]: X; w[i] -> m: Y; } or { } } }",
            workers.collect(),
        ),
        (
            "choice { m -> w: X; par { main(); } and { nothing(); } } or { }",
            vec![pass("m", "w", "X"); 600].concat(),
        ),
        (
            "par { repeat { m -> w: X; w -> m: Y; } } and { repeat { m -> w: Beat; } }",
            vec![beats; 200].concat(),
        ),
    ] {
        let text = format!("protocol main {{ {body} }} protocol nothing {{ }}");
        let protocol = Protocol::parse(&text).unwrap();
        assert_eq!(protocol.monitor().build().unwrap().engine(), Engine::Compiled, "{body}");
        for builder in [protocol.monitor(), protocol.monitor().reference_engine()] {
            let mut monitor = builder.build().unwrap();
            let is_kept = events.iter().all(|event| monitor.step(event).is_continue());
            assert!(is_kept && monitor.verdict() == Verdict::Satisfied, "{}", monitor.explain());
            let early = [send("w", "m", "Y", 1), send("w[0]", "m", "Y", 1)];
            assert!(monitor.step(&early[body.contains("w[i]") as usize]).is_break(), "{body}");
        }
    }
}

#[test]
fn a_receive_from_the_wrong_channel_is_a_violation_on_either_engine() {
    let protocol = Protocol::parse("protocol main { a -> b: X; }").unwrap();
    for (channel, expected) in [(1, (Verdict::Satisfied, None)), (2, (Verdict::Violated, Some(2)))]
    {
        let trace = format!(
            r#"{{"format":"protoll-trace","version":2}}
            {{"op":"send","from":"a","to":"b","channel":1,"label":"X"}}
            {{"op":"recv","from":"a","to":"b","channel":{channel}}}"#
        );
        for builder in [protocol.monitor(), protocol.monitor().reference_engine()] {
            assert_eq!(crate::judge(&mut builder.build().unwrap(), &trace).unwrap(), expected);
        }
    }
}

/// A first edge remembers where its label's text lies, and tables are shared among sessions.
#[test]
fn a_label_is_not_taken_for_a_longer_one_at_the_same_address() {
    static TEXT: &str = "Asked";
    let labelled = |length| protoll_monitor::Labelled::new(&TEXT[..length], ());
    for order in ["", "causal"] {
        let text = format!("{order} protocol main {{ repeat {{ a -> b: Ask; }} }}");
        let protocol = Protocol::parse(&text).unwrap();
        for wrong in [0, 2, 5] {
            let session = Session::builder(&protocol).build().unwrap();
            let (tx, rx) = session.channel("a", "b", 1).unwrap();
            for _ in 0..3 {
                tx.send(labelled(3)).unwrap();
                rx.recv().unwrap();
            }
            assert!(tx.send(labelled(wrong)).is_err());
            assert_eq!(session.finish().unwrap_err().kind(), ErrorKind::Violation);
        }
    }
}
