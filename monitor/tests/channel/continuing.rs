//! Checking in production: `Policy::Continue`, and errors that programs read or forget to.

use crate::{Msg, builder, child, child_role, session};
use protoll_monitor::property::ltl::Ltl;
use protoll_monitor::{ErrorKind, Labelled, Policy, Protocol, Session, SessionBuilder, Verdict};
use std::sync::mpsc;

fn continuing(builder: SessionBuilder) -> (Session, mpsc::Receiver<protoll_monitor::Error>) {
    let (reports, heard) = mpsc::channel();
    let builder =
        builder.policy(Policy::Continue).on_error(move |error| _ = reports.send(error.clone()));
    (builder.build().unwrap(), heard)
}

#[test]
fn a_wrong_send_happens_moves_nothing_and_is_reported_once_for_its_call_site() {
    for text in
        ["protocol main { stream a -> b: X; }", "causal protocol main { stream a -> b: X; }"]
    {
        let (session, heard) = continuing(Session::builder(&Protocol::parse(text).unwrap()));
        let (tx, rx) = session.unbounded("a", "b").unwrap();
        let sent: Vec<_> =
            (0..300).map(|n| if n % 3 == 1 { Msg::Y(n) } else { Msg::X(n) }).collect();
        sent.iter().for_each(|&message| tx.send(message).unwrap());
        tx.send(Msg::Y(300)).unwrap();
        assert!(rx.try_iter().eq(sent.into_iter().chain([Msg::Y(300)])));
        assert_eq!(heard.try_iter().collect::<Vec<_>>(), session.errors());
        assert!(session.errors().iter().map(|error| error.count()).eq([100, 1]));
        assert_eq!((session.verdict(), session.finish().is_err()), (Verdict::Violated, true));
    }
}

#[test]
fn a_wrong_receive_happens_and_the_rest_is_still_checked() {
    let text = "causal protocol main { a -> c: X; b -> c: X; }";
    let (session, heard) = continuing(Session::builder(&Protocol::parse(text).unwrap()));
    let [a, b] = ["a", "b"].map(|from| session.unbounded(from, "c").unwrap());
    assert!(a.0.send(Msg::X(1)).is_ok() && b.0.send(Msg::X(2)).is_ok());
    assert_eq!([b.1.recv(), a.1.recv()], [Ok(Msg::X(2)), Ok(Msg::X(1))]);
    a.0.send(Msg::X(3)).unwrap();
    let heard: Vec<_> = heard.try_iter().collect();
    assert!(
        heard
            .iter()
            .map(|error| (error.role(), error.action()))
            .eq([(Some("c"), Some("recv")), (Some("a"), Some("send"))])
    );
}

#[test]
fn different_faults_through_one_helper_are_each_reported_once() {
    let text = "protocol main { par i in 0..3 { stream w[i] -> log: X(n) if n > 0; } }
        protocol all { par { main(); } and { b -> log: X; } and { stream b -> c: X; } }";
    let properties = Ltl::parse("calm: G !alarm; sober: G !drunk;").unwrap().monitor();
    let protocol = Protocol::parse(text).unwrap();
    let (session, heard) = continuing(Session::builder(&protocol).entry("all").inline(properties));
    let post = |from, to, message| {
        let (tx, rx) = session.unbounded(from, to).unwrap();
        tx.send(message).unwrap();
        rx.recv().unwrap();
    };
    post("b", "log", Msg::X(0));
    for worker in ["w[0]", "w[1]", "w[2]"] {
        post(worker, "log", Msg::X(0));
        post(worker, "log", Msg::Y(0));
        post("b", "log", Msg::Y(0));
        post("b", "c", Msg::Y(0));
        post("b", "c", Msg::X(0));
        ["alarm", "drunk"]
            .iter()
            .try_for_each(|it| session.set(it).and(session.release(it)))
            .unwrap();
    }
    assert_eq!(heard.try_iter().map(|error| error.count()).collect::<Vec<_>>(), [3; 6]);
}

#[test]
fn ever_new_faults_take_bounded_memory() {
    let monitor = Ltl::parse("calm: G !send(_, _, Y);").unwrap().monitor();
    let (session, _heard) = continuing(Session::unchecked().inline(monitor));
    for n in 0..1100 {
        let name = format!("{n:b}").replace('0', "o").replace('1', "i");
        session.role(&name).unwrap().sends("b", &Msg::Y(0)).unwrap();
    }
    let errors = session.errors();
    assert_eq!((errors.len(), errors[1000].count()), (1001, 100));
}

/// Runs a script in both orders and on both engines, and asserts how many violations it has. `abX7`
/// is the message `X` with the value 7, which `a` sends and `b` then receives.
#[track_caller]
fn assert_violations(body: &str, script: &[(&str, usize)], expected: u64) {
    for (order, is_reference) in ["", "causal"].into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let protocol = Protocol::parse(&format!("{order} protocol main {{ {body} }}")).unwrap();
        let builder = Session::builder(&protocol);
        let (session, _) =
            continuing(if is_reference { builder.reference_engine() } else { builder });
        let channels = [("a", "b"), ("b", "a")].map(|it| session.unbounded(it.0, it.1).unwrap());
        let rounds = script.iter().flat_map(|&(words, times)| std::iter::repeat_n(words, times));
        for word in rounds.flat_map(str::split_whitespace) {
            let (tx, rx) = &channels[usize::from(word.starts_with('b'))];
            let label = ["H", "X", "Y", "Z"].into_iter().find(|it| word.contains(it)).unwrap();
            let value: u32 = word[3..].parse().unwrap_or(1);
            tx.send(Labelled::new(label, ()).with_value(value)).unwrap();
            rx.recv().unwrap();
        }
        let errors = session.errors();
        let count: u64 = errors.iter().map(|error| error.count()).sum();
        let context = format!("{order} {body} on {:?}: {errors:?}", session.engine());
        assert_eq!(count, expected, "{context}");
        assert!(errors.iter().all(|error| error.action() == Some("send")), "{context}");
    }
}

#[test]
fn checking_finds_its_way_back_after_a_message_that_was_left_out() {
    // Each script ends with one more fault, which shows that checking has gone on.
    for rest in [
        "repeat { a -> b: X; }",
        "stream a -> b: X;",
        "b -> a: H; repeat { a -> b: X(n) if n > 0; } a -> b: Y;",
        "par { repeat { a -> b: X; } } and { repeat { b -> a: Y; } }",
        "again(); } protocol again { a -> b: X; choice { again(); } or { }",
    ] {
        assert_violations(&format!("a -> b: H; {rest}"), &[("abX", 2000), ("abZ", 1)], 4);
    }
    let calls = "a -> b: H(n) if n > 0; b -> a: H; each id { a -> b: X(id); b -> a: Y(id); }";
    assert_violations(calls, &[("abH0 baH", 1), ("abX1 abX2 baY2 baY1", 50), ("baY3", 1)], 4);
    let rounds = "a -> b: H; repeat { a -> b: X; b -> a: Y; }";
    assert_violations(rounds, &[("abX baY", 50), ("baY", 1)], 4);
    assert_violations(&rounds.replace("repeat", "each"), &[("abX baY", 50), ("baY", 1)], 4);
    let branch = "par { a -> b: H; repeat { a -> b: X; } } and { repeat { b -> a: Y; } }";
    assert_violations(branch, &[("baY", 1), ("abX", 3), ("abX baY", 50), ("abZ", 1)], 4);
    let joined = "par { a -> b: H; } and { b -> a: H; } repeat { a -> b: X; }";
    assert_violations(joined, &[("baH", 1), ("abX", 50), ("abZ", 1)], 4);
}

#[test]
fn a_conversation_finds_its_way_back_while_others_go_on() {
    let body = "each id { a -> b: H(id); repeat { a -> b: X(id); } a -> b: Z(id); }";
    assert_violations(body, &[("abH1", 1), ("abX1 abX2", 50), ("abZ1 abZ2 abX2", 1)], 4);
}

#[test]
fn strays_move_nothing_and_a_wrong_guess_is_put_right() {
    let body = "repeat { a -> b: X; } b -> a: H; repeat { a -> b: Y; }";
    assert_violations(body, &[("abX abY abY", 50)], 100);
    assert_violations(body, &[("abY", 3), ("abX", 50), ("baH abY", 1)], 6);
}

#[test]
fn a_violation_after_the_way_back_says_that_it_may_follow_from_earlier_ones() {
    let (session, _) = continuing(builder("a -> b: H; stream a -> b: X;"));
    let (tx, rx) = session.unbounded("a", "b").unwrap();
    for message in [Msg::X(0), Msg::X(1), Msg::X(2), Msg::X(3), Msg::Y(0)] {
        tx.send(message).unwrap();
        rx.recv().unwrap();
    }
    let says_so = |error: &protoll_monitor::Error| error.to_string().contains("may follow from");
    assert!(session.errors().iter().map(says_so).eq([false, true]));
}

#[test]
fn a_receive_that_strict_order_still_owes_is_never_skipped() {
    let (session, _) = continuing(builder("repeat { a -> b: X; }"));
    let (tx, rx) = session.unbounded("a", "b").unwrap();
    (0..10).try_for_each(|n| tx.send(Msg::X(n))).unwrap();
    assert_eq!(rx.try_iter().count(), 10);
    assert!(matches!(&session.errors()[..], [error] if error.count() == 9));
}

#[test]
fn a_rendezvous_finds_its_way_back_in_both_views() {
    for order in ["", "causal"] {
        let text = format!("{order} protocol main {{ a <-> b: Y; repeat {{ a <-> b: X; }} }}");
        let (session, _) = continuing(Session::builder(&Protocol::parse(&text).unwrap()));
        let (tx, rx) = session.channel("a", "b", 0).unwrap();
        let sender = std::thread::spawn(move || (0..50).try_for_each(|n| tx.send(Msg::X(n))));
        assert!(rx.iter().count() == 50 && sender.join().unwrap().is_ok());
        assert!(matches!(&session.errors()[..], [error] if error.count() == 3));
    }
}

#[test]
fn every_checker_goes_on() {
    for inline in [true, false] {
        let monitor = Ltl::parse("calm: G !send(_, _, Y); sober: G !drunk;").unwrap().monitor();
        let builder = builder("stream a -> b: _;");
        let (session, heard) =
            continuing(if inline { builder.inline(monitor) } else { builder.outline(monitor) });
        let (tx, rx) = session.unbounded("a", "b").unwrap();
        [Msg::Y(0), Msg::X(1), Msg::Y(2)].into_iter().for_each(|message| tx.send(message).unwrap());
        assert_eq!(rx.try_iter().count(), 3);
        session.set("drunk").unwrap();
        assert_eq!(session.finish().unwrap_err().label(), Some("Y"));
        assert!(heard.try_iter().map(|error| error.count()).eq([2, 1]));
    }
}

#[test]
fn an_error_says_who_did_what_in_which_conversation() {
    let text = "causal protocol main { each id { a -> b: X(id); b -> a: Y(id); } }";
    let session = Session::builder(&Protocol::parse(text).unwrap()).build().unwrap();
    let (tx, _rx) = session.unbounded("a", "b").unwrap();
    let (line, _) = (line!(), [7, 7].map(|id| tx.send(Msg::X(id))));
    let error = session.error().unwrap();
    assert_eq!(
        [error.role(), error.action(), error.label(), error.conversation()],
        ["a", "send", "X", "id = 7"].map(Some)
    );
    assert_eq!(error.call_site().map(|at| (at.file(), at.line())), Some((file!(), line)));
    assert!(
        error.allowed().iter().any(|action| action.contains("receive Y")),
        "{:?}",
        error.allowed()
    );
}

#[test]
fn an_error_that_nobody_fetched_is_printed_when_the_session_ends() {
    if let Some(role) = child_role() {
        let session = session("a -> b: X;");
        let (tx, _rx) = session.channel("a", "b", 1).unwrap();
        let _ = tx.send(Msg::Y(0));
        return assert!(role == "careless" || session.finish().is_err());
    }
    for (role, is_printed) in [("careless", true), ("careful", false)] {
        let name = "continuing::an_error_that_nobody_fetched_is_printed_when_the_session_ends";
        let output = child(name, role).output().unwrap();
        assert_eq!(
            String::from_utf8(output.stderr).unwrap().contains("a may not send Y"),
            is_printed
        );
    }
}

#[test]
fn a_supervisor_forgives_only_the_role_that_it_names() {
    let session = session("stream w[0] -> boss: X; stream w[1] -> boss: X;");
    let (mailbox, _inbox) = session.mailbox::<Msg>("boss", 1).unwrap();
    for role in ["w[0]", "w[1]"] {
        let tx = mailbox.sender(role).unwrap();
        assert!(
            std::thread::spawn(move || std::panic::resume_unwind(Box::new(tx.len())))
                .join()
                .is_err()
        );
    }
    session.forgive_panic("w[0]");
    assert_eq!(session.finish().unwrap_err().kind(), ErrorKind::Panic);
    session.forgive_panic("w[1]");
    session.finish().unwrap();
}

#[cfg(feature = "tracing")]
#[test]
fn a_violation_is_a_tracing_event() {
    use tracing::span::{Attributes, Id, Record};

    struct Fields(mpsc::Sender<String>);

    impl tracing::Subscriber for Fields {
        fn event(&self, event: &tracing::Event<'_>) {
            event.record(&mut |field: &tracing::field::Field, value: &dyn std::fmt::Debug| {
                self.0.send(format!("{field}={value:?}")).unwrap();
            });
        }

        fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
            true
        }

        fn new_span(&self, _: &Attributes<'_>) -> Id {
            Id::from_u64(1)
        }

        fn record(&self, _: &Id, _: &Record<'_>) {}
        fn record_follows_from(&self, _: &Id, _: &Id) {}
        fn enter(&self, _: &Id) {}
        fn exit(&self, _: &Id) {}
    }

    // Other tests would hear of a global subscriber, and would switch a local one's events off.
    if child_role().is_none() {
        return assert!(
            child("continuing::a_violation_is_a_tracing_event", "").status().unwrap().success()
        );
    }
    let (fields, heard) = mpsc::channel();
    tracing::subscriber::set_global_default(Fields(fields)).unwrap();
    let (tx, _rx) = session("a -> b: X;").channel("a", "b", 1).unwrap();
    crate::stopped_send(tx.send(Msg::Y(0))).kind();
    let heard = heard.try_iter().collect::<Vec<_>>().join(" ");
    for field in [
        r#"role="a""#,
        r#"action="send""#,
        r#"label="Y""#,
        "call_site=",
        r#"allowed="a may send X to b""#,
    ] {
        assert!(heard.contains(field), "{field} is not in {heard}");
    }
}
