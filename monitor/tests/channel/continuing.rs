//! Checking in production: `Policy::Continue`, and errors that programs read or forget to.

use crate::{Msg, builder, child, child_role, session};
use protoll_monitor::property::ltl::Ltl;
use protoll_monitor::{ErrorKind, Policy, Protocol, Session, SessionBuilder, Verdict};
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
