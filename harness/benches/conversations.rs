//! What `each` costs in time and in memory, and the shapes of protocol that were once slow.
//!
//! Words on the command line choose among `requests`, `memory` and `shapes`.

use protoll::stats;
use protoll_monitor::trace::{Event, Op};
use protoll_monitor::{Checker, ErrorKind, Message, Protocol, Session, Verdict};
use std::collections::VecDeque;
use std::time::Instant;

/// How many requests the client keeps open.
const OPEN: u64 = 10_000;
const REQUESTS: u64 = 200_000;
const PAIRS: usize = 11;

#[derive(Message)]
struct Request {
    id: u64,
    question: u64,
}

#[derive(Message)]
struct Response {
    id: u64,
    answer: u64,
}

#[derive(Clone, Copy)]
struct Load {
    requests: u64,
    /// `None` is unbounded.
    capacity: Option<usize>,
    /// How many requests the server holds before it answers the oldest.
    held: u64,
    /// Consecutive ids are the usual kind, and others spread over a table like random ones.
    stride: u64,
}

/// `order` is `causal`, `strict`, or `none` for the same channels with no protocol.
fn session(order: &str) -> Session {
    let body = "each id { client -> server: Request(id, _); server -> client: Response(id, _); }";
    let builder = |prefix| {
        Session::builder(&Protocol::parse(&format!("{prefix} protocol main {{ {body} }}")).unwrap())
    };
    let builder = match order {
        "none" => Session::unchecked(),
        "strict" => builder(""),
        _ => builder(order),
    };
    builder.build().unwrap()
}

/// Runs a client and a server on two threads, over either library's channels, and gives the seconds.
macro_rules! serve {
    ($load:expr, $requests:expr, $responses:expr) => {{
        let Load { requests, held, stride, .. } = $load;
        let ((request_tx, request_rx), (response_tx, response_rx)) = ($requests, $responses);
        let (window, start) = (OPEN + held, Instant::now());
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let mut pending = VecDeque::new();
                for n in 0..requests + held {
                    pending.extend((n < requests).then(|| request_rx.recv().unwrap()));
                    if n >= held {
                        let Request { id, question } = pending.pop_front().unwrap();
                        assert!(response_tx.send(Response { id, answer: question + 1 }).is_ok());
                    }
                }
            });
            let id = |n: u64| n.wrapping_mul(stride) % (1 << 63);
            for n in 0..requests + window {
                if let Some(n) = n.checked_sub(window) {
                    let response: Response = response_rx.recv().unwrap();
                    assert_eq!((response.id, response.answer), (id(n), n + 1));
                }
                if n < requests {
                    assert!(request_tx.send(Request { id: id(n), question: n }).is_ok());
                }
            }
        });
        start.elapsed().as_secs_f64()
    }};
}

fn checked(order: &str, load: Load) -> f64 {
    fn open<T: Message>(on: &Session, [from, to]: [&str; 2], load: Load) -> Ends<T> {
        load.capacity.map_or_else(|| on.unbounded(from, to), |it| on.channel(from, to, it)).unwrap()
    }
    type Ends<T> = (protoll_monitor::Sender<T>, protoll_monitor::Receiver<T>);
    let session = session(order);
    let (there, back) = (["client", "server"], ["server", "client"]);
    let seconds = serve!(load, open(&session, there, load), open(&session, back, load));
    session.finish().unwrap();
    assert_eq!(session.checked(), if order == "none" { 0 } else { 4 * load.requests });
    seconds
}

fn plain(load: Load) -> f64 {
    use crossbeam_channel::{bounded, unbounded};
    serve!(
        load,
        load.capacity.map_or_else(unbounded, bounded),
        load.capacity.map_or_else(unbounded, bounded)
    )
}

fn requests() {
    println!("A request and its response, with at least {OPEN} open: protoll ÷ crossbeam-channel");
    println!("order   capacity   server holds  ids          ns ours  ns peer  total [95%]");
    let random = &mut fastrand::Rng::new();
    let (roomy, scattered) = (Some(2 * OPEN as usize), 0x9e37_79b9_7f4a_7c15);
    for order in ["causal", "strict", "none"] {
        for (capacity, held, stride) in [
            (None, 0, 1),
            (roomy, 0, 1),
            (None, OPEN, 1),
            (roomy, OPEN, 1),
            (None, OPEN, scattered),
        ] {
            let load = Load { requests: REQUESTS, capacity, held, stride };
            let pair = |_| match random.bool() {
                true => [checked(order, load), plain(load)],
                false => {
                    let peer = plain(load);
                    [checked(order, load), peer]
                }
            };
            let pairs: Vec<[f64; 2]> = (0..PAIRS).map(pair).collect();
            let [ours, peer] = [0, 1].map(|side| {
                pairs.iter().map(|pair| pair[side]).sum::<f64>() * 1e9
                    / (REQUESTS * PAIRS as u64) as f64
            });
            let ratio = stats::total(&pairs).expect("there are enough pairs");
            println!(
                "{:<8}{:<11}{held:<14}{:<12}{ours:>8.0}{peer:>9.0}{:>7.2} [{:.2}, {:.2}]",
                order,
                capacity.map_or("unbounded".into(), |room| room.to_string()),
                if stride == 1 { "consecutive" } else { "scattered" },
                ratio.value,
                ratio.low,
                ratio.high,
            );
        }
    }
}

/// The most resident memory so far, as Linux tells it.
fn peak() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    line.unwrap_or("unknown").trim().to_owned()
}

fn memory() {
    println!("Peak memory of this process");
    for requests in [100_000, 1_000_000, 10_000_000] {
        checked("causal", Load { requests, capacity: None, held: OPEN, stride: 1 });
        println!("after {requests:>8} requests in one session: {}", peak());
    }
    let session = session("causal");
    let (tx, rx) = session.channel("client", "server", 1).unwrap();
    let mut open = 0;
    while tx.send(Request { id: open, question: 0 }).is_ok() {
        rx.recv().unwrap();
        open += 1;
        if open == 1_000_000 {
            println!("with {open} open in both views: {}", peak());
        }
    }
    let error = session.finish().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
    println!("with {open}: {}, and then: {error}", peak());
}

/// Prints what it takes to compile `body` and to judge `messages`, each received at once.
fn shape(name: &str, body: &str, messages: impl Iterator<Item = (String, String, &'static str)>) {
    let text = format!("protocol main {{ {body} }} protocol nothing {{ }}");
    let events = messages.flat_map(|(from, to, label)| {
        [Op::send(from.clone(), to.clone(), Some(label.into()), None), Op::recv(from, to)]
    });
    let events: Vec<_> = events.take(8000).map(Event::new).collect();
    let [compiled, reference] = [false, true].map(|reference| {
        let start = Instant::now();
        let builder = Protocol::parse(&text).unwrap().monitor();
        let builder = if reference { builder.reference_engine() } else { builder };
        let mut monitor = builder.build().unwrap();
        assert!(events.iter().all(|event| monitor.step(event).is_continue()), "{name}");
        assert_ne!(monitor.verdict(), Verdict::Unknown, "{name}");
        format!("{:>9.1} ({})", start.elapsed().as_secs_f64() * 1e3, monitor.engine())
    });
    println!("{name:<40}{compiled}{reference}");
}

fn shapes() {
    println!("Milliseconds for 8,000 events, from the protocol's text on");
    let there = |to: &str, label| ("m".to_owned(), to.to_owned(), label);
    let back = |from: &str| (from.to_owned(), "m".to_owned(), "Y");
    for (k, busy) in [(100, 1), (300, 1), (300, 50)] {
        let body = format!(
            "repeat {{ par i in 0..{k} {{ choice {{ m -> w[i]: X; w[i] -> m: Y; }} or {{ }} }} }}"
        );
        let mut random = fastrand::Rng::with_seed(1);
        let rounds = std::iter::repeat_with(|| {
            let chosen = random.choose_multiple(0..k, busy);
            let workers: Vec<_> = chosen.iter().map(|i| format!("w[{i}]")).collect();
            let tasks = workers.iter().map(|worker| there(worker, "X"));
            tasks.chain(workers.iter().map(|worker| back(worker))).collect::<Vec<_>>()
        });
        shape(&format!("{k} optional workers, {busy} at a time"), &body, rounds.flatten());
    }
    let body = "choice { m -> w: X; par { main(); } and { nothing(); } } or { }";
    shape("an empty call in a `par`", body, std::iter::repeat(there("w", "X")));
    let body = "par { repeat { m -> w: X; w -> m: Y; } } and { repeat { m -> w: Beat; } }";
    let round = [there("w", "X"), there("w", "Beat"), back("w")];
    shape("heartbeats beside requests", body, round.into_iter().cycle());
}

fn main() {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    // Memory goes first, since a peak is that of the whole process.
    for (name, part) in [("memory", memory as fn()), ("requests", requests), ("shapes", shapes)] {
        if words.is_empty() || words.iter().any(|word| word == name) {
            part();
            println!();
        }
    }
}
