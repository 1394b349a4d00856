//! The LTL, maxHML and lock-order monitors, on traces and in live sessions.

mod cases;
mod continuing;
#[path = "../support/custom.rs"]
mod custom;
mod divided;
mod examples;
mod finishing;
mod hml;
mod hml_random;
mod live;
mod live_locks;
mod locks;
mod ltl;
mod ltl_random;
mod memory;
mod traces;

use protoll_monitor::trace::{Event, Op, Reader};
use protoll_monitor::{Checker, Value, Verdict};

type Trace = Vec<Event<'static>>;

/// Reads events written as `send a b Label 1; recv a b; +busy -idle; acquire p a shared`.
fn trace(text: &str) -> Trace {
    text.split(';').map(str::trim).filter(|line| !line.is_empty()).map(event).collect()
}

fn event(line: &str) -> Event<'static> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let word = |index: usize| words[index].to_owned();
    let json = |index: usize| words.get(index).map(|w| serde_json::from_str::<Value>(w).unwrap());
    let label = || words.get(3).filter(|&&label| label != "_").map(|_| word(3).into());
    let signed =
        |sign| words.iter().filter_map(|w| Some(w.strip_prefix(sign)?.to_owned().into())).collect();
    let (shared, is_try) = (words.contains(&"shared"), words.contains(&"try"));
    Event::new(match words[0] {
        "send" => Op::send(word(1), word(2), label(), json(4)),
        "sync" => Op::sync(word(1), word(2), label(), json(4)),
        "recv" => Op::recv(word(1), word(2)),
        "close" => Op::close(word(1), word(2)),
        "spawn" => {
            let args = (4..words.len()).filter_map(json).collect();
            Op::spawn(word(1), word(2), label(), args)
        }
        "exit" => Op::exit(word(1), json(2)),
        "join" => Op::join(word(1), word(2)),
        "request" => Op::request(word(1), word(2), shared, is_try),
        "acquire" => Op::acquire(word(1), word(2), shared, is_try),
        "release" => Op::release(word(1), word(2), shared),
        "drop" => Op::drop(word(1), word(2)),
        "wait" => Op::wait(word(1), word(2), word(3), words.contains(&"timed")),
        "notify" => Op::notify(word(1), word(2)),
        _ => Op::props(signed('+'), signed('-')),
    })
}

fn read_trace(bytes: &[u8]) -> Trace {
    let mut reader = Reader::new("trace.jsonl", bytes);
    std::iter::from_fn(|| reader.read().unwrap().map(Event::into_owned)).collect()
}

/// The verdict, and the number of the event since which it has stood (0 for `pending`).
fn judge(checker: &mut dyn Checker, trace: &[Event<'_>]) -> (Verdict, usize) {
    let mut since = (Verdict::Pending, 0);
    for (number, event) in (1..).zip(trace) {
        let broke = checker.step(event).break_value();
        let verdict = checker.verdict();
        assert_eq!(
            broke,
            matches!(verdict, Verdict::Violated | Verdict::Unknown).then_some(verdict)
        );
        if verdict != since.0 {
            since = (verdict, if verdict == Verdict::Pending { 0 } else { number });
        }
    }
    since
}

/// Checks that looking ahead foretells exactly the violations, and that neither it nor a refused
/// event changes what follows. `decoys` are only ever looked at.
fn check_look_ahead<C: Checker + Clone>(monitor: C, trace: &[Event<'_>], decoys: &[Event<'_>]) {
    let (mut wary, mut plain) = (monitor.clone(), monitor);
    for (event, decoy) in trace.iter().zip(decoys.iter().cycle()) {
        wary.objection(decoy);
        let mut stepped = plain.clone();
        let violates = stepped.step(event).break_value() == Some(Verdict::Violated);
        assert_eq!(wary.objection(event).is_some(), violates, "{event} in {trace:?}");
        if !violates {
            plain = stepped;
            assert!(wary.step(event).is_continue());
        }
        assert_eq!(wary.verdict(), plain.verdict());
    }
    assert_eq!(wary.finish(), plain.finish());
}
