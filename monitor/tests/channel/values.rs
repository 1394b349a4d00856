//! What a session takes from a message, what its guards make of that, and what reports show.

use crate::{assert_says, builder, events, stopped_send};
use protoll_monitor::property::{hml::Hml, ltl::Ltl};
use protoll_monitor::{Checker, ErrorKind, Message, Protocol, Session, Value, Verdict};
use serde::Serialize;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, RwLock};

#[derive(Message)]
struct One<T: Serialize>(#[message(serialize)] T);
#[derive(Message)]
struct Two<A: Serialize, B: Serialize>(#[message(serialize)] A, #[message(serialize)] B);
#[derive(Message)]
struct Unbounded<T>(T);

/// The verdict on one message and its receive, and any report. Each engine gives the same verdict,
/// with and without a recording, and so does a replay.
#[track_caller]
fn judged<T: Message>(text: &str, message: impl Fn() -> T) -> (Verdict, String) {
    let (protocol, file) =
        (Protocol::parse(text).unwrap(), tempfile::NamedTempFile::new().unwrap());
    let plain = || Session::builder(&protocol);
    let mut all = Vec::new();
    for builder in [plain(), plain().reference_engine(), plain().record(file.path())] {
        let session = builder.build().unwrap();
        let (tx, rx) = session.channel("a", "b", 1).unwrap();
        let _ = (tx.send(message()), rx.try_recv());
        all.push((session.verdict(), session.error().map(|it| it.to_string()).unwrap_or_default()));
    }
    let mut replay = protocol.monitor().build().unwrap();
    events(file.path()).iter().for_each(|event| _ = replay.step(event));
    all.push((replay.verdict(), replay.explain()));
    assert!(all.iter().all(|it| it.0 == all[0].0 && !it.1.contains("hunter2")), "{text}: {all:#?}");
    all.swap_remove(0)
}

#[track_caller]
fn gives<T: Message>(statement: &str, message: impl Fn() -> T, verdict: Verdict, says: &str) {
    let (got, report) = judged(&format!("protocol main {{ a -> b: {statement}; }}"), message);
    assert!(got == verdict && report.contains(says), "{statement}: {got}\n{report}");
}

#[test]
fn ordinary_values_pass_their_guards_and_others_do_not() {
    use Verdict::{Satisfied, Violated};
    gives("u128(n) if n % 2 == 1 && n > 0", || u128::MAX, Satisfied, "");
    gives("u128(n) if n % 2 == 0", || u128::MAX, Violated, &format!("u128({})", u128::MAX));
    gives("f64(x) if x > 0.0", || f64::INFINITY, Satisfied, "");
    gives("f64(x) if x > 0.0", || f64::NEG_INFINITY, Violated, "f64(-inf)");
    gives("f64(x) if x > 0.0 || x <= 0.0", || f64::NAN, Violated, "f64(NaN)");
    gives("f32(x) if x <= 0.1 && x >= 0.1", || 0.1f32, Satisfied, "");
    gives("Unbounded(n) if n > 0", || Unbounded(5u32), Satisfied, "");
    gives("Unbounded(n) if n > 5", || Unbounded(5u32), Violated, "Unbounded(5)");
    gives(
        "Two(m, n) if n == m[\"[1,2]\"]",
        || Two(BTreeMap::from([((1, 2), 3)]), 3),
        Satisfied,
        "",
    );
    let keyed = "causal protocol main { each id { a -> b: Two(id, _); } }";
    assert_eq!(judged(keyed, || Two(1u128 << 127, "hunter2")).0, Satisfied);
}

#[test]
fn a_report_says_why_a_guard_could_not_judge() {
    use Verdict::{Unknown, Violated};
    gives("Vec(v) if v > 0", || vec![1], Violated, "has no value");
    gives("One(v) if v > 0", || One("text"), Violated, "one type on both sides, found `text`");
    gives("One(v) if v.id > 0", || One(BTreeMap::from([("di", 1)])), Violated, "no field `id`");
    gives("One(v) if 1 / v > 0", || One(0), Violated, "a divisor other than zero");
    gives("Two(x, y, z) if x > 0", || Two(1, 2), Violated, "3 items, and the message has 2");
    gives("Unbounded(v) if v[0] > 0", || Unbounded([1]), Unknown, "no `Serialize` bound");
    gives("Two(_, v) if v > 0", || Two(1, Cell::new(1)), Unknown, "a lock, a cell or an atomic");
}

#[test]
fn a_report_shows_only_the_fields_that_are_read() {
    #[derive(Serialize)]
    struct User {
        id: u32,
        password: &'static str,
    }
    let user = || One(User { id: 1, password: "hunter2" });
    gives("One(u) if u.id > 9", user, Verdict::Violated, r#"One({"id":1})"#);
    let login = || Two(1, "hunter2");
    gives("Two(id, password) if id > 9", login, Verdict::Violated, "Two([1,_])");
    gives("Other(n) if n > 9; a -> b: Two", login, Verdict::Violated, "send Two to b");
    for text in [
        "causal protocol main { each id { b -> a: Hello(id); a -> b: Two(id, _); } }",
        "protocol main { choice { a -> b: X; main(); b -> a: Two; } or { } }",
        "protocol main { par { a -> b: X; } and { a -> b: X; } c -> d: _(all) if all == 1; }",
        "protocol main { a -> b: X; up(0); } protocol up(i) { a -> b: Two(n, _) if n == i; up(i + 1); }",
    ] {
        assert_eq!(judged(text, login).0, Verdict::Violated);
    }

    let file = tempfile::NamedTempFile::new().unwrap();
    let ltl = Ltl::parse("quiet: G !send(a, b, _);").unwrap().monitor();
    let session = Session::unchecked().inline(ltl).record(file.path()).build().unwrap();
    let error =
        stopped_send(session.channel("a", "b", 1).map(|(tx, _rx)| tx.send(login())).unwrap());
    assert_says(&error, &["a sends Two to b"]);
}

#[test]
fn no_lock_cell_or_atomic_is_looked_into() {
    #[derive(Serialize)]
    struct Inner<'a> {
        locks: Vec<Option<&'a RwLock<u8>>>,
        cell: Box<Option<&'a RefCell<u8>>>,
    }
    /// Not one of `std`'s, whatever its name.
    #[derive(Serialize)]
    struct AtomicCell(u8);
    let (mutex, lock, cell) = (Mutex::new(1), RwLock::new(1), RefCell::new(1));
    let _held = (mutex.lock(), lock.write(), cell.borrow_mut());
    let inner = || Inner { locks: vec![Some(&lock)], cell: Box::new(Some(&cell)) };
    let message = || Two(AtomicCell(1), (&mutex, AtomicU64::new(1), inner()));
    gives("Two(n, _) if n > 0", message, Verdict::Satisfied, "");
    assert_eq!(message().value().unwrap().to_string().matches("$omitted").count(), 4);
}

#[test]
fn no_serialize_of_the_programs_own_runs_unless_its_field_is_marked() {
    #[derive(Serialize)]
    #[serde(transparent)]
    struct Transparent(Mutex<u8>);
    #[derive(Serialize)]
    struct Flattened {
        #[serde(flatten)]
        inner: Mutex<BTreeMap<u8, u8>>,
    }
    #[derive(PartialEq, Eq, PartialOrd, Ord, Clone)]
    struct ByHand;
    impl Serialize for ByHand {
        fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            panic!("it might have taken a lock")
        }
    }
    #[derive(Message)]
    struct Job<T: Serialize>(u8, T);
    #[track_caller]
    fn is_left_out<T: Serialize>(field: T) {
        gives("Job(n, _) if n > 0", || Job(1, &field), Verdict::Satisfied, "");
        gives("Job(_, it) if it == 1", || Job(1, &field), Verdict::Unknown, "left out");
    }
    let (transparent, flattened) = (Transparent(1.into()), Flattened { inner: Mutex::default() });
    let _held = (transparent.0.lock(), flattened.inner.lock());
    is_left_out(&transparent);
    is_left_out(vec![Some(Box::new(&flattened))]);
    is_left_out((1, [std::borrow::Cow::Borrowed(&ByHand)]));
    is_left_out(std::cmp::Reverse(ByHand));
    is_left_out(BTreeMap::from([(ByHand, 1)]));
    gives("Job(_, it) if it > 0", || Job(1, ByHand), Verdict::Unknown, "`#[message(serialize)]`");

    let texts = (String::from("é"), std::borrow::Cow::from("b"), std::path::Path::new("c"), 'd');
    let others = (Box::new(true), Ok::<_, ()>(1..2), std::time::Duration::ZERO, Value::from([1]));
    let plain = (texts, others, std::collections::HashMap::from([(1usize, vec![Some(0.5)])]));
    assert_eq!(Job(1, &plain).value(), Some(serde_json::json!([1, plain])));
}

#[test]
fn a_value_is_taken_once_and_an_unread_field_never() {
    struct Counter<'a>(&'a AtomicU64);
    impl Message for Counter<'_> {
        fn label(&self) -> &'static str {
            "X"
        }

        fn value(&self) -> Option<Value> {
            Some(self.0.fetch_add(1, Relaxed).into())
        }
    }
    impl Serialize for Counter<'_> {
        fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
            self.value().serialize(to)
        }
    }
    let script = "with m:f() check [{_ <- _, m:f()}] max X.([{_ ? {'X', 1}}] ff and [{_ ? {'Two', 0, _}}] X).";
    for (order, capacity) in [("", 0), ("", 1), ("causal", 1)] {
        let calls = AtomicU64::new(0);
        let arrow = if capacity == 0 { "<->" } else { "->" };
        let body = format!("a {arrow} b: X(n) if n == 0; c {arrow} b: Two(m, _) if m == n;");
        let protocol = Protocol::parse(&format!("{order} protocol main {{ {body} }}")).unwrap();
        let session = Session::builder(&protocol)
            .inline(Hml::parse(script).unwrap().monitor())
            .build()
            .unwrap();
        session
            .emit(protoll_monitor::trace::Op::spawn("main", "b", Some("m:f".into()), vec![]))
            .unwrap();
        let (first, second) = (
            session.channel("a", "b", capacity).unwrap(),
            session.channel("c", "b", capacity).unwrap(),
        );
        std::thread::scope(|scope| {
            scope.spawn(|| first.0.send(Counter(&calls)).unwrap());
            first.1.recv().unwrap();
            scope.spawn(|| second.0.send(Two(0, Counter(&calls))).unwrap());
            second.1.recv().unwrap();
        });
        session.finish().unwrap();
        assert_eq!(calls.load(Relaxed), 1);
    }
}

/// No guard reads the values, but they say which branch's message has been received.
#[test]
fn rival_receives_are_told_apart_live_as_in_a_replay() {
    let par = "par { a -> b: u8; b -> c: u8; } and { a -> d: u8; a -> b: u8; b -> d: u8; }";
    // So many statements come first that the `par` is expanded only when the run gets there.
    let late = format!(
        "protocol main {{ step(0); }}
         protocol step(n) {{
             if n < 4 {{ for i in 0..60000 {{ }} x -> a: u8; step(n + 1); }} else {{ {par} }}
         }}"
    );
    let late = Session::builder(&protoll_monitor::Protocol::parse(&late).unwrap());
    for (builder, steps) in [(builder(par), 0), (late, 4)] {
        let session = builder.build().unwrap();
        for _ in 0..steps {
            let (tx, rx) = session.channel::<u8>("x", "a", 1).unwrap();
            assert!(tx.send(0).is_ok() && rx.recv().is_ok());
        }
        let [ab, ad, bd] = [("a", "b"), ("a", "d"), ("b", "d")]
            .map(|(from, to)| session.channel::<u8>(from, to, 2).unwrap());
        assert!(ab.0.send(1).is_ok() && ad.0.send(0).is_ok() && ad.1.recv().is_ok());
        assert!(ab.0.send(2).is_ok() && ab.1.recv().is_ok());
        assert_eq!(stopped_send(bd.0.send(0)).kind(), ErrorKind::Violation);
    }
}

#[test]
fn every_unread_message_is_dropped_even_if_each_drop_panics() {
    static DROPS: AtomicU64 = AtomicU64::new(0);
    #[derive(Message)]
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            DROPS.fetch_add(1, Relaxed);
            std::panic::resume_unwind(Box::new(()));
        }
    }
    let (tx, rx) = Session::unchecked().build().unwrap().unbounded("a", "b").unwrap();
    (0..5).for_each(|_| tx.send(Bomb).unwrap());
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(rx))).is_err());
    assert_eq!(DROPS.load(Relaxed), 5);
}

#[test]
fn an_io_error_does_not_run_the_display_of_what_it_wraps() {
    #[derive(Debug)]
    struct Locking;
    impl std::error::Error for Locking {}
    impl std::fmt::Display for Locking {
        fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            panic!("this could wait for the sender's lock");
        }
    }
    let statement = r#"Error(e) if e == "entity not found""#;
    gives(statement, || std::io::Error::other(Locking), Verdict::Unknown, "a custom `io::Error`");
    gives(statement, || std::io::Error::from(std::io::ErrorKind::NotFound), Verdict::Satisfied, "");
}

#[cfg(unix)]
#[test]
fn a_path_that_is_not_text_does_not_pass_for_one_that_is() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::PathBuf};
    let statement = "Path(p) if p == \"\u{fffd}\"";
    gives(statement, || PathBuf::from("\u{fffd}"), Verdict::Satisfied, "");
    gives(statement, || PathBuf::from(OsStr::from_bytes(&[255])), Verdict::Unknown, "");
}
