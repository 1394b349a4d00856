//! Roles that announce what they do over other transports.

#[allow(dead_code, reason = "its `main` is not called")]
#[path = "../../examples/two_processes.rs"]
mod two_processes;

use crate::{Msg, assert_says, child, child_role, events, random_protocol};
use fastrand::Rng;
use protoll_monitor::property::ltl::Ltl;
use protoll_monitor::{Checker, Error, ErrorKind, Policy, Protocol, Session, Verdict};

fn causal(body: &str) -> Protocol {
    Protocol::parse(&format!("causal protocol main {{ {body} }}")).unwrap()
}

#[test]
fn each_of_two_processes_checks_its_own_role() {
    if let Some(twin) = child_role() {
        let port = std::env::var(two_processes::PORT).unwrap();
        return two_processes::client(&port, twin == "faulty").unwrap();
    }
    let run = |twin| {
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut client = child("roles::each_of_two_processes_checks_its_own_role", twin);
        client
            .stdout(log.as_file().try_clone().unwrap())
            .stderr(log.as_file().try_clone().unwrap());
        (two_processes::server(client), std::fs::read_to_string(log.path()).unwrap())
    };
    let (served, client) = run("correct");
    assert!(served.is_ok() && client.contains("Quotient { id: 2, value: 12 }"), "{client}");
    let (served, client) = run("faulty");
    assert!(client.contains("client may not send Bye to server"), "{client}");
    let error = served.unwrap_err().downcast::<Error>().unwrap();
    assert_says(&error, &["protocol unfinished", "not finished: server"]);
}

#[test]
fn finish_asks_only_the_roles_that_are_played_here_or_have_acted() {
    let protocol =
        causal("a -> b: X; b -> c: X; each w { a -> worker[w]: X; worker[w] -> a: Y; } c -> a: Y;");
    let is_owed = |session: &Session, by| assert_says(&session.finish().unwrap_err(), &[by]);
    let everyone = Session::builder(&protocol).build().unwrap();
    let alone = Session::builder(&protocol).plays(["b"]).build().unwrap();
    is_owed(&alone, "not finished: b");
    for session in [&everyone, &alone] {
        let b = session.role("b").unwrap();
        b.received("a", &Msg::X(0)).and_then(|()| b.sends("c", &Msg::X(0))).unwrap();
    }
    is_owed(&everyone, "not finished: a, c");
    alone.finish().unwrap();
    alone.role("worker[3]").unwrap().received("a", &Msg::X(0)).unwrap();
    is_owed(&alone, "not finished: worker[3]");
}

#[test]
fn a_transport_may_lose_messages_but_a_channel_beside_it_may_not() {
    let protocol = causal("repeat { config -> worker: X; } worker -> log: Y;");
    for builder in [Session::builder(&protocol), Session::builder(&protocol).reference_engine()] {
        let session = builder.build().unwrap();
        let [config, worker] = ["config", "worker"].map(|name| session.role(name).unwrap());
        let (watched, mut watcher) = tokio::sync::watch::channel(Msg::X(0));
        for n in 1..=5 {
            config.sends("worker", &Msg::X(n)).unwrap();
            watched.send(Msg::X(n)).unwrap();
        }
        worker.received("config", &*watcher.borrow_and_update()).unwrap();
        let (tx, rx) = session.unbounded("worker", "log").unwrap();
        tx.send(Msg::Y(0)).unwrap();
        assert_says(&session.finish().unwrap_err(), &["1 message was sent"]);
        rx.recv().unwrap();
        session.finish().unwrap();
        let error = worker.received("config", &Msg::X(6)).unwrap_err();
        assert_eq!(error.call_site().map(|at| at.file()), Some(file!()));
        assert_eq!(config.sends("worker", &Msg::X(7)), Err(error));
    }
}

#[test]
fn a_handle_needs_a_causal_protocol_and_roles_that_it_has() {
    let strict = Protocol::parse("protocol main { a -> b: X; }").unwrap();
    let builder = Session::builder;
    assert_says(&builder(&strict).build().unwrap().role("a").unwrap_err(), &["write `causal"]);
    assert_says(&builder(&strict).plays(["a"]).build().unwrap_err(), &["write `causal"]);
    let protocol = causal("a -> b: X;");
    assert_says(&builder(&protocol).plays(["A"]).build().unwrap_err(), &["no role `A`"]);
    let session = builder(&protocol).build().unwrap();
    assert_says(&session.role("c").unwrap_err(), &["no role `c`"]);
    assert_says(&session.role("a").unwrap().sends("c", &Msg::X(0)).unwrap_err(), &["no role `c`"]);
    let unchecked = Session::unchecked().plays(["a"]).build().unwrap();
    unchecked.role("a").unwrap().received("anyone", &Msg::Y(0)).unwrap();
}

#[test]
fn a_role_keeps_its_place_with_more_peers_than_it_remembers() {
    let protocol = causal("each c { client[c] -> server: X; server -> client[c]: Y; }");
    let session = Session::builder(&protocol).plays(["server"]).build().unwrap();
    let server = session.role("server").unwrap();
    let clients = || (0..1100).map(|c| format!("client[{c}]"));
    clients().try_for_each(|client| server.received(&client, &Msg::X(0))).unwrap();
    clients().try_for_each(|client| server.sends(&client, &Msg::Y(0))).unwrap();
    session.finish().unwrap();
    assert_says(&server.sends("client[5]", &Msg::Y(0)).unwrap_err(), &["conversation c = 5"]);
}

#[test]
fn a_property_sees_the_message_of_a_receive_live_and_in_a_recording() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.jsonl");
    let ltl = Ltl::parse("calm: G !recv(_, _, Y);").unwrap();
    let session = Session::unchecked().outline(ltl.monitor()).record(&path).build().unwrap();
    let [a, b] = ["a", "b"].map(|name| session.role(name).unwrap());
    a.sends("b", &Msg::Y(0)).unwrap();
    b.received("a", &Msg::X(1)).unwrap();
    b.received("a", &Msg::Y(2)).unwrap();
    assert_says(&session.finish().unwrap_err(), &["event 3: b receives Y from a"]);
    let mut replay = ltl.monitor();
    assert_eq!(events(&path).iter().position(|event| replay.step(event).is_break()), Some(2));
}

/// One role acts at random. Both engines, live and on the recording, must agree.
#[test]
fn the_verdict_on_a_role_is_that_on_its_recording() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut verdicts) = (folder.path().join("trace.jsonl"), Vec::new());
    for seed in crate::random::seeds() {
        let rng = &mut Rng::with_seed(seed);
        let text = random_protocol::protocol(rng).replace("<->", "->");
        let all = "causal protocol all { choice { main(); } or { a -> b: Z; c -> d: Z; } }";
        // Some of these have recursion that is not in last place.
        let protocol = Protocol::parse(&format!("{text} {all}")).unwrap();
        let builder = || Session::builder(&protocol).entry("all").plays(["a"]);
        let Ok(probe) = builder().reference_engine().policy(Policy::Refuse).build() else {
            continue;
        };
        let session = builder().record(&path).build().unwrap();
        let [tried, kept] = [&probe, &session].map(|session| session.role("a").unwrap());
        for step in 0..30 {
            let (peer, kind) = (["b", "c", "d"][rng.usize(..3)], rng.u8(..9));
            let message = if rng.bool() { Msg::X(rng.u32(..3)) } else { Msg::Y(rng.u32(..3)) };
            let act = |role: &protoll_monitor::Role| match kind {
                0 => role.closes(peer),
                1..5 => role.sends(peer, &message),
                _ => role.received(peer, &message),
            };
            let is_allowed = act(&tried).is_ok();
            if is_allowed || (step == 29 && seed % 3 == 0) {
                assert_eq!(act(&kept).is_ok(), is_allowed, "seed {seed}");
            }
        }
        let _ = (session.finish(), probe.finish());
        let mut replay = protocol.monitor().entry("all").plays(["a"]).build().unwrap();
        events(&path).iter().for_each(|event| _ = replay.step(event));
        assert_eq!(session.verdict(), replay.verdict(), "seed {seed}");
        verdicts.push(replay.verdict());
    }
    let all = [Verdict::Satisfied, Verdict::Pending, Verdict::Violated];
    assert!(all.iter().all(|verdict| verdicts.contains(verdict)), "{verdicts:?}");
}

#[test]
fn a_thread_that_panics_with_a_handle_fails_the_run() {
    let session = Session::builder(&causal("repeat { a -> b: X; }")).build().unwrap();
    let a = session.role("a").unwrap();
    let thread = std::thread::spawn(move || {
        std::panic::resume_unwind(Box::new(a.sends("b", &Msg::X(0))));
    });
    assert!(thread.join().is_err());
    assert_eq!(session.finish().unwrap_err().kind(), ErrorKind::Panic);
}
