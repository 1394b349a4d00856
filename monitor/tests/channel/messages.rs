//! `#[derive(Message)]`, and what judging a message costs in allocations.

use crate::{Msg, builder};
use protoll_monitor::{Message, Value};
use serde_json::json;

#[derive(Message)]
#[allow(dead_code)]
enum Shapes<'a, T> {
    Unit,
    Pair(u8, &'a str),
    Named {
        job: fn(),
        id: u32,
    },
    Generic(T),
    #[message(label = "Login")]
    Secret(#[message(skip)] String),
}

#[derive(Message)]
struct Bounded<T: serde::Serialize>(T);

#[test]
fn the_label_is_the_name_and_the_value_the_serialisable_fields() {
    fn seen(message: impl Message) -> (&'static str, Option<Value>) {
        (message.label(), message.value())
    }
    assert_eq!(seen(Shapes::<u8>::Unit), ("Unit", None));
    assert_eq!(seen(Shapes::<u8>::Pair(1, "a")), ("Pair", Some(json!([1, "a"]))));
    assert_eq!(seen(Shapes::Named::<u8> { job: || (), id: 7 }), ("Named", Some(json!(7))));
    assert_eq!(seen(Shapes::Generic(1)), ("Generic", Some(json!(1))));
    assert_eq!(seen(Shapes::Generic(|| ())), ("Generic", None));
    assert_eq!(seen(Shapes::<u8>::Secret("word".into())), ("Login", None));
    assert_eq!(seen(Bounded(1.5)), ("Bounded", Some(json!(1.5))));
    assert_eq!(seen(Some(Box::new("text"))), ("Some", Some(json!("text"))));
}

#[test]
fn labels_that_share_an_address_or_a_text_are_told_apart_by_their_text() {
    struct Labelled(&'static str);
    impl Message for Labelled {
        fn label(&self) -> &'static str {
            self.0
        }
    }
    let session =
        builder("repeat { a -> b: Go; }").policy(protoll_monitor::Policy::Refuse).build().unwrap();
    let (tx, rx) = session.channel("a", "b", 1).unwrap();
    let text: &'static str = "Go".repeat(400).leak();
    for start in (0..796).step_by(2) {
        assert!(tx.send(Labelled(&text[start..start + 3])).is_err());
        assert!(tx.send(Labelled(&text[start..start + 2])).is_ok() && rx.recv().is_ok());
    }
}

#[test]
fn judging_allocates_nothing() {
    let star = "par i in 0..2 { m -> w[i]: X; w[i] -> m: Y(v) if v < 9 && small(v); }";
    let builder = builder(&format!("repeat {{ {star} }} {star}"));
    let session = builder.predicate("small", |args| args[0] == 1).build().unwrap();
    let pairs = [("m", "w[0]"), ("m", "w[1]"), ("w[1]", "m"), ("w[0]", "m")];
    let channels = pairs.map(|(from, to)| session.channel(from, to, 1).unwrap());
    let used = allocation_counter::measure(|| {
        for _ in 0..10 {
            for ((tx, rx), message) in
                channels.iter().zip([Msg::X(1), Msg::X(1), Msg::Y(1), Msg::Y(1)])
            {
                tx.send(message).unwrap();
                rx.recv().unwrap();
            }
        }
    });
    assert_eq!((used.count_total, session.checked()), (0, 80));
}

#[test]
fn a_channel_gives_back_the_memory_of_a_burst() {
    let (tx, rx) = builder("stream a -> b: u32;").build().unwrap().unbounded("a", "b").unwrap();
    let used = allocation_counter::measure(|| {
        (0..100_000u32).for_each(|n| tx.send(n).unwrap());
        assert!(rx.try_iter().eq(0..100_000));
    });
    assert!(used.bytes_max >= 400_000 && used.bytes_current <= 64 << 10, "{used:?}");
}
