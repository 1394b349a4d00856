//! Version 2 of the trace format, and what the monitors make of it.

use super::{event, judge, read_trace, trace};
use protoll_monitor::Verdict::{Pending, Unknown, Violated};
use protoll_monitor::property::{hml::Hml, ltl::Ltl};
use protoll_monitor::trace::{Event, Op, Reader, Received, Writer};

const SECOND: &str = r#"{"format": "protoll-trace", "version": 2}"#;

fn on(channel: u64, line: &str) -> Event<'static> {
    let mut event = event(line);
    event.channel = channel;
    event
}

/// The error that ends a trace, and whether it is only a cut.
fn fault(bytes: &[u8]) -> (String, bool) {
    let mut reader = Reader::new("t", bytes);
    loop {
        if let Err(error) = reader.read().map(|event| drop(event.expect("no error"))) {
            return (error.message().to_owned(), reader.is_truncated());
        }
    }
}

#[test]
fn what_version_2_adds_is_written_and_read_back() {
    let mut events = trace("sync a b; drop p m; wait p c m; wait p c m timed; notify q c");
    (events[0].thread, events[0].peer_thread) = (Some("p".into()), Some("q\"".into()));
    events.extend([on(7, "recv a b"), Event::new(Op::formulas("f.ltl", "a: G p;\n"))]);
    let mut file = Vec::new();
    let mut writer = Writer::new(&mut file).unwrap();
    events.iter().for_each(|event| writer.write(event).unwrap());
    assert_eq!(read_trace(&file), events);
    let stored =
        format!("{SECOND}\n{}", str::from_utf8(&file).unwrap().split_once('\n').unwrap().1);
    assert_eq!(read_trace(stored.as_bytes()), events);
}

#[test]
fn without_a_header_no_later_key_is_ignored_that_could_change_a_verdict() {
    let line = r#"{"op": "recv", "from": "a", "to": "b", "channel": "#;
    for rest in ["3}", r#""x", "thread": 17, "name": {}, "text": [], "timed": 1}"#] {
        assert_eq!(read_trace(format!("{line}{rest}").as_bytes()), trace("recv a b"));
    }
    let later = r#"{"op": "sync", "from": "a", "to": "b", "thread": "p", "peer_thread": "q", "reply": 1}
        {"op": "recv", "from": "a", "to": "b", "label": "X", "external": true}
        {"op": "drop", "by": "p", "lock": "m"}"#;
    let headed = format!("{}\n{later}", SECOND.replace('2', "3"));
    assert_eq!(read_trace(later.as_bytes()), read_trace(headed.as_bytes()));
    for [first, second] in [[("send", 0), ("send", 1)], [("send", 1), ("recv", 2)]] {
        let lines = [first, second].map(|(op, n)| format!("{}{n}}}\n", line.replace("recv", op)));
        assert!(fault(lines.concat().as_bytes()).0.contains(r#"`channel` needs {"format""#));
    }
    // Dropping the answer's number would part it from its request.
    let call = r#"{"op": "sync", "from": "a", "to": "b", "reply": 1}
        {"op": "send", "from": "b", "to": "a", "channel": 1}"#;
    assert!(fault(call.as_bytes()).0.contains(r#"`channel` needs {"format""#));
    assert!(fault(format!("{SECOND}\n{line}-1}}").as_bytes()).0.contains("`channel`"));
}

#[test]
fn a_version_that_is_no_whole_number_is_named() {
    for version in ["2.0", r#""2""#] {
        let (message, _) = fault(SECOND.replace('2', version).as_bytes());
        assert_eq!(message, format!("expected a version such as 3, found {version}"));
    }
}

#[test]
fn a_line_is_cut_only_if_it_is_the_start_of_an_event_and_has_no_newline() {
    let line = r#"{"op": "send", "from": "é", "to": "\u0062", "value": [-1.5e3, true, null]}"#;
    for end in 1..line.len() {
        let cut = &line.as_bytes()[..end];
        assert!(fault(cut).1, "{end}");
        assert!(!fault(&[cut, b"\n"].concat()).1, "{end}");
    }
    assert!(!fault(b"hello").1);
}

#[test]
fn other_encodings_and_joined_traces_are_named() {
    let line = "{\"op\": \"exit\", \"by\": \"é\"}\n";
    for text in [line.to_owned(), format!("\u{feff}{line}")] {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let (message, cut) = fault(&text.encode_utf16().flat_map(order).collect::<Vec<_>>());
            assert!(message.contains("not UTF-8") && !cut, "{message}");
        }
    }
    assert!(fault(&line.chars().map(|c| c as u8).collect::<Vec<_>>()).0.contains("not UTF-8"));
    assert!(fault(format!("{line}{SECOND}\n").as_bytes()).0.contains("header"));
}

#[test]
fn a_receive_takes_from_its_own_channel_or_shows_its_message() {
    let ltl = Ltl::parse("no: G !recv(a, b, Bad);").unwrap();
    let hml =
        Hml::parse("with m:f() check [{_ <- _, m:f()}] max X.([{_ ? 'Bad'}] ff and [{_ ? _}] X).");
    let sent = [
        event("spawn a b m:f"),
        on(1, "send a b Bad"),
        event("send a b Good"),
        on(2, "send a b Good"),
    ];
    let mut shown = event("recv a b");
    shown.received = Some(Received::new("Bad", None));
    for (last, expected) in [
        (on(2, "recv a b"), Pending),
        (event("recv a b"), Pending),
        (on(1, "recv a b"), Violated),
        (on(3, "recv a b"), Unknown),
        (shown, Violated),
    ] {
        let events = [&sent[..], &[last]].concat();
        assert_eq!(judge(&mut ltl.monitor(), &events).0, expected);
        assert_eq!(judge(&mut hml.as_ref().unwrap().monitor(), &events).0, expected);
    }
}

#[test]
fn added_formulas_start_at_the_next_event_and_are_no_step() {
    let monitor = || Ltl::parse("next: G (send(a, b, _) -> X recv(a, b, _));").unwrap().monitor();
    let run = |text| {
        let added = Event::new(Op::formulas("added", text));
        [trace("close a c; send a b; drop p m"), vec![added], trace("recv a b; close a c")].concat()
    };
    assert_eq!(judge(&mut monitor(), &run("open: G !close(a, c);")), (Violated, 6));
    assert_eq!(judge(&mut monitor(), &run("open: G !close(a, b);")).0, Pending);
    assert_eq!(judge(&mut monitor(), &run("open: G !")), (Unknown, 4));
}

#[test]
fn a_known_key_in_another_spelling_is_named() {
    for (key, known) in
        [("Set", "set"), ("LABEL", "label"), ("peerThread", "peer_thread"), ("by ", "by")]
    {
        let (message, _) = fault(format!(r#"{{"op": "props", "{key}": ["p"]}}"#).as_bytes());
        assert!(message.contains(&format!("`{key}` must be spelt `{known}`")), "{message}");
    }
    assert_eq!(
        read_trace(br#"{"op": "props", "Level": 1, "span_id": 2, "set": ["p"]}"#),
        trace("+p")
    );
}

#[test]
fn an_integer_past_64_bits_is_not_rounded() {
    let (wide, low) = (u128::MAX, i128::from(i64::MIN) - 1);
    let line = format!(
        r#"{{"op": "exit", "by": "\"{wide}", "reason": [{wide}, {{"{wide}": {low}}}, 1e30, -7]}}"#
    );
    let number = |digits: String| serde_json::json!({"$number": digits});
    let reason = serde_json::json!([number(wide.to_string()), {wide.to_string(): number(low.to_string())}, 1e30, -7]);
    assert_eq!(
        read_trace(line.as_bytes()),
        [Event::new(Op::exit(format!("\"{wide}"), Some(reason)))]
    );
}
