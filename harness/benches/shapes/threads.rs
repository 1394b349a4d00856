//! The shapes that threads make, written once for both libraries.

use crate::{Cost, Shape};
use protoll_monitor::{Protocol, Session};

/// `None` is unbounded.
type Capacity = Option<usize>;

/// Defines the programs over the `open`, `finish` and `select!` that are in scope.
macro_rules! programs {
    () => {
        /// Senders and receivers on one channel.
        pub fn shared([senders, receivers]: [u64; 2], capacity: Capacity, messages: u64) -> Cost {
            let session = start(&flow("a", "b", capacity));
            let (tx, rx) = open(&session, "a", "b", capacity);
            let cost = Cost::of(|| {
                std::thread::scope(|scope| {
                    for _ in 0..senders {
                        scope.spawn(|| (0..messages / senders).for_each(|n| tx.send(n).unwrap()));
                    }
                    let take = || (0..messages / receivers).map(|_| rx.recv().unwrap()).sum();
                    let takers: Vec<_> = (0..receivers).map(|_| scope.spawn(take)).collect();
                    let sum = takers.into_iter().map(|taker| -> u64 { taker.join().unwrap() });
                    assert_eq!(sum.sum::<u64>(), senders * (0..messages / senders).sum::<u64>());
                })
            });
            finish(session);
            cost
        }

        /// One receiver selects over the channels of four senders.
        pub fn selecting(capacity: Capacity, messages: u64) -> Cost {
            let session = start(&format!("par i in 0..4 {{ {} }}", flow("a[i]", "b", capacity)));
            let ends = [0, 1, 2, 3].map(|i| open(&session, &format!("a[{i}]"), "b", capacity));
            let cost = Cost::of(|| {
                std::thread::scope(|scope| {
                    for (tx, _) in &ends {
                        scope.spawn(|| (0..messages / 4).for_each(|n| tx.send(n).unwrap()));
                    }
                    let take = |_| {
                        select! {
                            recv(ends[0].1) -> n => n.unwrap(),
                            recv(ends[1].1) -> n => n.unwrap(),
                            recv(ends[2].1) -> n => n.unwrap(),
                            recv(ends[3].1) -> n => n.unwrap(),
                        }
                    };
                    let sum: u64 = (0..messages).map(take).sum();
                    assert_eq!(sum, 4 * (0..messages / 4).sum::<u64>());
                })
            });
            finish(session);
            cost
        }

        /// A token goes round a ring of threads.
        pub fn token(threads: u64, capacity: Capacity, messages: u64) -> Cost {
            let arrow = if capacity == Some(0) { "<->" } else { "->" };
            let hop = format!("t[i] {arrow} t[(i + 1) % {threads}]: u64;");
            let session = start(&format!("repeat {{ for i in 0..{threads} {{ {hop} }} }}"));
            let name = |i| format!("t[{}]", i % threads);
            let ends: Vec<_> =
                (0..threads).map(|i| open(&session, &name(i), &name(i + 1), capacity)).collect();
            let laps = messages / threads;
            let cost = Cost::of(|| {
                std::thread::scope(|scope| {
                    for pair in ends.windows(2) {
                        let pass = |_| pair[1].0.send(pair[0].1.recv().unwrap() + 1).unwrap();
                        scope.spawn(move || (0..laps).for_each(pass));
                    }
                    let lap = |token: u64, _| {
                        ends[0].0.send(token + 1).unwrap();
                        ends[ends.len() - 1].1.recv().unwrap()
                    };
                    assert_eq!((0..laps).fold(0, lap), messages);
                })
            });
            finish(session);
            cost
        }
    };
}

/// Any number of messages from one role to another.
fn flow(from: &str, to: &str, capacity: Capacity) -> String {
    match capacity {
        Some(0) => format!("repeat {{ {from} <-> {to}: u64; }}"),
        _ => format!("stream {from} -> {to}: u64;"),
    }
}

mod ours {
    use super::*;
    use protoll_monitor::{Receiver, Sender, select};

    fn start(body: &str) -> Session {
        let protocol = Protocol::parse(&format!("protocol main {{ {body} }}")).unwrap();
        Session::builder(&protocol).build().unwrap()
    }

    fn open(on: &Session, from: &str, to: &str, room: Capacity) -> (Sender<u64>, Receiver<u64>) {
        room.map_or_else(|| on.unbounded(from, to), |room| on.channel(from, to, room)).unwrap()
    }

    fn finish(session: Session) {
        session.finish().unwrap();
        assert!(session.checked() > 0);
    }

    programs!();
}

mod peer {
    use super::*;
    use crossbeam_channel::{Receiver, Sender, bounded, select, unbounded};

    struct Nothing;

    fn start(_: &str) -> Nothing {
        Nothing
    }

    fn open(_: &Nothing, _: &str, _: &str, room: Capacity) -> (Sender<u64>, Receiver<u64>) {
        room.map_or_else(unbounded, bounded)
    }

    fn finish(_: Nothing) {}

    programs!();
}

pub fn shapes() -> Vec<Shape> {
    let mut shapes = Vec::new();
    macro_rules! shape {
        ($name:expr, $threads:expr, $capacity:ident, $program:ident($($argument:expr)?)) => {
            shapes.push(Shape {
                name: match $capacity {
                    Some(capacity) => format!("{}, capacity {capacity}", $name),
                    None => format!("{}, unbounded", $name),
                },
                threads: $threads as usize,
                ours: Box::new(move |messages| ours::$program($($argument,)? $capacity, messages)),
                peer: Box::new(move |messages| peer::$program($($argument,)? $capacity, messages)),
            })
        };
    }
    for capacity in [Some(0), Some(1), Some(1024), None] {
        for [senders, receivers] in [[1, 1], [4, 1], [4, 4]] {
            let name = format!("{senders} to {receivers}");
            shape!(name, senders + receivers, capacity, shared([senders, receivers]));
        }
        shape!("select of 4", 5, capacity, selecting());
    }
    for threads in [2, 4] {
        for capacity in [Some(0), Some(1)] {
            shape!(format!("token round {threads}"), threads, capacity, token(threads));
        }
    }
    shapes
}
