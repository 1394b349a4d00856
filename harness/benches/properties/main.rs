//! What a step of each property monitor costs, what `check` adds to parsing, and whether memory
//! stays flat over a million events. `PROTOLL_ROUNDS` multiplies that number.
//!
//! Criterion times one side of each comparison. Each of its samples is followed at once by a sample
//! of the other side, and the ratio of those pairs is printed with its 95% interval.

mod long_runs;

use criterion::Criterion;
use protoll::stats;
use protoll_monitor::property::{hml::Hml, lock_order::LockOrderMonitor, ltl::Ltl};
use protoll_monitor::trace::{Event, Op, Reader, Writer};
use protoll_monitor::{Checker, Session, Value, Verdict};
use std::borrow::Cow;
use std::cell::LazyCell;
use std::hint::black_box;
use std::time::{Duration, Instant};

const TOKEN: &str = "with ts:loop(_, _) check
    [{_ <- _, ts:loop(Own, _)}] max Y.([{_ ? {_, _}}](
        [{_:_ ! {_, Tok} when Own == Tok}] ff and [{_:_ ! {_, Tok} when Own /= Tok}] Y)).";

/// A monitor, and traffic that keeps it undecided for ever.
struct Subject {
    name: &'static str,
    monitor: fn() -> Box<dyn Checker>,
    /// The events of one round, given its number.
    round: fn(u64) -> Vec<Event<'static>>,
}

fn ltl(text: &str) -> Box<dyn Checker> {
    Box::new(Ltl::parse(text).unwrap().monitor())
}

fn token_monitor() -> Box<dyn Checker> {
    let mut monitor = Hml::parse(TOKEN).unwrap().monitor();
    let spawn = Op::spawn("main", "server", Some("ts:loop".into()), vec![1.into(), 2.into()]);
    assert!(monitor.step(&Event::new(spawn)).is_continue());
    Box::new(monitor)
}

fn message(from: &str, to: &str, label: &'static str, value: Value) -> [Event<'static>; 2] {
    let ends = || (Cow::from(from.to_owned()), Cow::from(to.to_owned()));
    let (label, value) = (Some(label.into()), Some(value));
    let send = Op::send(ends().0, ends().1, label, value);
    [send, Op::recv(ends().0, ends().1)].map(Event::new)
}

fn requests(client: &str, round: u64) -> Vec<Event<'static>> {
    let ask = message(client, "server", "Ask", 0.into());
    [ask, message("server", client, "Token", (round + 2).into())].concat()
}

/// `p` and `q` change in an order that no branch predictor learns.
fn propositions(round: u64) -> Vec<Event<'static>> {
    let mut random = fastrand::Rng::with_seed(round);
    let mut change = || {
        let name = vec![if random.bool() { "p" } else { "q" }.into()];
        let (set, release) = if random.bool() { (name, vec![]) } else { (vec![], name) };
        Event::new(Op::props(set, release))
    };
    vec![change(), change(), change(), change()]
}

/// One of four threads nests two of eight locks, always upwards.
fn nested_locks(round: u64) -> Vec<Event<'static>> {
    const LOCKS: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let mut random = fastrand::Rng::with_seed(round);
    let (thread, first) = (["p", "q", "r", "s"][random.usize(..4)], random.usize(..7));
    let (outer, inner, shared) = (LOCKS[first], LOCKS[random.usize(first + 1..8)], false);
    let acquire = |lock: &'static str| Op::acquire(thread, lock, shared, false);
    let release = |lock: &'static str| Op::release(thread, lock, shared);
    [acquire(outer), acquire(inner), release(inner), release(outer)].map(Event::new).into()
}

const SUBJECTS: [Subject; 5] = [
    Subject { name: "ltl-propositions", monitor: || ltl("r: G (p -> F q);"), round: propositions },
    Subject {
        name: "ltl-messages",
        monitor: || ltl("r: G (send(client, server, Ask) -> F recv(server, client, Token));"),
        round: |round| requests("client", round),
    },
    Subject {
        name: "ltl-forall-16",
        monitor: || ltl("r: forall c: G (send(c, server, Ask) -> F recv(server, c, Token));"),
        round: |round| requests(&format!("client[{}]", round % 16), round),
    },
    Subject { name: "hml-token", monitor: token_monitor, round: |round| requests("client", round) },
    Subject {
        name: "lock-order",
        monitor: || Box::new(LockOrderMonitor::new()),
        round: nested_locks,
    },
];

impl Subject {
    fn events(&self, rounds: u64) -> Vec<Event<'static>> {
        (0..rounds).flat_map(self.round).collect()
    }
}

fn timed(count: u64, mut work: impl FnMut()) -> Duration {
    let start = Instant::now();
    (0..count).for_each(|_| work());
    start.elapsed()
}

/// Benchmarks `subject(count)`, and prints its ratio to `yardstick(count)`.
fn against(
    criterion: &mut Criterion,
    name: &str,
    mut subject: impl FnMut(u64) -> Duration,
    (unit, mut yardstick): (&str, impl FnMut(u64) -> Duration),
) {
    let mut logs = Vec::new();
    criterion.bench_function(name, |bencher| {
        bencher.iter_custom(|count| {
            let time = subject(count);
            logs.push(time.div_duration_f64(yardstick(count)).ln());
            time
        });
    });
    if let Some(ratio) = stats::paired(&logs).map(|estimate| estimate.map(f64::exp)) {
        println!("{name}: {:.2} [{:.2}, {:.2}] times {unit}\n", ratio.value, ratio.low, ratio.high);
    }
}

/// One iteration is a thousand steps, against a thousand actions of one thread on `bounded(1)`.
fn steps(criterion: &mut Criterion, subject: &Subject) {
    let (events, mut monitor) = (LazyCell::new(|| subject.events(250)), (subject.monitor)());
    let step = |count| {
        let events = &*events;
        timed(count, || {
            events.iter().for_each(|event| assert!(monitor.step(black_box(event)).is_continue()))
        })
    };
    let (sender, receiver) = crossbeam_channel::bounded(1);
    let exchange = |number: u64| {
        sender.send(black_box(number)).unwrap();
        black_box(receiver.recv().unwrap());
    };
    let actions = |count| timed(count, || (0..500).for_each(exchange));
    let name = format!("properties/1000-steps/{}", subject.name);
    against(criterion, &name, step, ("a crossbeam action", actions));
    assert_eq!(monitor.verdict(), Verdict::Pending, "a monitor that has decided does no work");
}

/// The loop of `protoll check` against the reader alone, on a trace in memory with no `t` or `at`.
/// Reading a file, or longer lines, would add to both sides.
fn check(criterion: &mut Criterion, subject: &Subject) {
    let trace = LazyCell::new(|| {
        let mut bytes = Vec::new();
        let mut writer = Writer::new(&mut bytes).unwrap();
        subject.events(2500).iter().for_each(|event| writer.write(event).unwrap());
        bytes
    });
    let read = |count, mut monitor: Option<Box<dyn Checker>>| {
        let bytes = &trace[..];
        timed(count, || {
            let mut reader = Reader::new("trace", bytes);
            while let Some(event) = black_box(reader.read().unwrap()) {
                if let Some(monitor) = &mut monitor {
                    assert!(
                        monitor.step(&event).is_continue() && monitor.verdict() == Verdict::Pending
                    );
                }
            }
        })
    };
    let name = format!("properties/check-10000-events/{}", subject.name);
    let parse = ("parsing alone", |count| read(count, None));
    against(criterion, &name, |count| read(count, Some((subject.monitor)())), parse);
}

/// A live maxHML share that walks its table, against one that has to rewrite because a guard adds 0.
/// One iteration is a thousand actions, of which the monitored thread makes half.
fn table(criterion: &mut Criterion) {
    let [walking, rewriting] =
        [TOKEN.to_owned(), TOKEN.replace("when Own", "when 0 + Own")].map(|text| {
            let session = Session::unchecked().inline(Hml::parse(&text).unwrap().monitor());
            let session = session.build().unwrap();
            let args = vec![1.into(), 2.into()];
            session.emit(Op::spawn("main", "server", Some("ts:loop".into()), args)).unwrap();
            let there = session.channel::<u64>("client", "server", 1).unwrap();
            let back = session.channel::<u64>("server", "client", 1).unwrap();
            move |count| {
                let time = timed(250 * count, || {
                    for (sender, receiver) in [&there, &back] {
                        sender.send(black_box(7)).unwrap();
                        black_box(receiver.recv().unwrap());
                    }
                });
                assert_eq!(session.verdict(), Verdict::Pending);
                time
            }
        });
    against(criterion, "properties/1000-actions/hml-table", walking, ("rewriting", rewriting));
}

/// The bytes that some pieces of work hold between them.
#[derive(Default)]
struct Memory {
    held: i64,
    peak: i64,
}

impl Memory {
    fn during<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let mut result = None;
        let used = allocation_counter::measure(|| result = Some(work()));
        self.held += used.bytes_current;
        self.peak = self.peak.max(self.held);
        result.expect("the work has run")
    }
}

fn scaled(rounds: u64) -> u64 {
    let factor = std::env::var("PROTOLL_ROUNDS").map_or(Ok(1), |factor| factor.parse());
    rounds * factor.expect("PROTOLL_ROUNDS is a whole number")
}

/// The most bytes that a monitor holds in its first hundred thousand events, and in all of them.
fn peaks(subject: &Subject) -> [i64; 2] {
    let mut memory = Memory::default();
    let mut monitor = memory.during(subject.monitor);
    [0..25_000, 25_000..scaled(250_000)].map(|rounds| {
        for round in rounds {
            let takes = |event: &Event<'_>| monitor.step(event).is_continue();
            assert!(memory.during(|| (subject.round)(round).iter().all(takes)));
        }
        assert_eq!(monitor.verdict(), Verdict::Pending);
        memory.peak
    })
}

/// Criterion times making a monitor. If its filter chooses that, the long run is made, once.
fn memory(criterion: &mut Criterion, subject: &Subject) {
    let (name, mut chosen) = (format!("properties/start-and-memory/{}", subject.name), false);
    criterion.bench_function(&name, |bencher| {
        chosen = true;
        bencher.iter(subject.monitor);
    });
    if chosen {
        let [early, late] = peaks(subject);
        println!(
            "{name}: {early} bytes in 100,000 events, {late} bytes in {}\n",
            scaled(1_000_000)
        );
        assert!(late <= early, "memory grew");
    }
}

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(20)
        .nresamples(10_000)
        .warm_up_time(Duration::from_millis(50))
        .measurement_time(Duration::from_millis(200))
        .configure_from_args();
    SUBJECTS.iter().for_each(|subject| steps(&mut criterion, subject));
    SUBJECTS.iter().for_each(|subject| check(&mut criterion, subject));
    table(&mut criterion);
    [0, 3, 4].iter().for_each(|&index| memory(&mut criterion, &SUBJECTS[index]));
    long_runs::all(&mut criterion);
    criterion.final_summary();
}
