//! Timed effects: the cost of an instant, the monitor's memory, and the prover's time on the
//! recorded cases and on 30 signals. A timing covers parsing, and counts only if its verdict is right.

#![allow(missing_docs, reason = "criterion's macros define public functions")]

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use protoll_monitor::analysis::hiphop::Program;
use protoll_monitor::property::timed::Effect;
use protoll_monitor::trace::Reader;
use protoll_monitor::{Checker, Value, Verdict};
use std::hint::black_box;
use std::sync::Once;
use std::time::{Duration, Instant};

/// A name, an effect, and the signals of one round. The last ties two clocks together, so it needs
/// the general engine.
const DEADLINES: [(&str, &str, &[&str]); 3] = [
    ("phase", "t < 50 : ({Phase}#t)*", &["Phase"]),
    ("reply", "t <= 50 : ({Request} . (Reply?)#t)*", &["Request", "Busy", "Reply"]),
    ("general", "t <= 50 : ({Request}#t . {Reply}#t)*", &["Request", "Reply"]),
];

/// A function that takes the next instant of a run that keeps to `effect`.
fn run(effect: &str, round: &'static [&str]) -> impl FnMut() + use<> {
    let mut monitor = Effect::parse(effect).unwrap().monitor().unwrap();
    let (mut signals, mut now) = (round.iter().cycle(), 0);
    move || {
        now += black_box(50_000);
        assert!(monitor.instant(signals.next().copied(), now).is_continue());
    }
}

fn report_memory(name: &str, effect: &str, round: &'static [&str]) {
    let instants = if name == "general" { 100_000 } else { 10_000_000 };
    let mut next = None;
    let mut take = |instants| {
        let next = next.get_or_insert_with(|| run(effect, round));
        (0..instants).for_each(|_| next());
    };
    let warm = allocation_counter::measure(|| take(1200)).bytes_current;
    let held = warm + allocation_counter::measure(|| take(instants - 1200)).bytes_current;
    eprintln!("\n{name}: {warm} bytes after 1200 instants, and {held} after {instants}");
    assert!(held <= warm, "the monitor grew");
}

fn decide(case: &Value) {
    let text = |key: &str| case[key].as_str().unwrap();
    let effect = |key: &str| Effect::parse(text(key)).unwrap();
    let verdict = match text("kind") {
        "entails" => effect("left").entails(&effect("right")).verdict(),
        "hh" => Program::parse(text("spec")).unwrap().verify().unwrap().verdict,
        _ => {
            let events = case["trace"].as_array().unwrap().iter();
            let lines: String = events.map(|event| format!("{event}\n")).collect();
            let mut monitor = effect("spec").monitor().unwrap();
            let mut trace = Reader::new("trace", lines.as_bytes());
            while trace.read().unwrap().is_some_and(|event| monitor.step(&event).is_continue()) {}
            monitor.verdict()
        }
    };
    assert_eq!(verdict.to_string(), case["expect"]["verdict"], "{}", case["name"]);
}

fn cases() -> Vec<Value> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../monitor/tests/cases/timed.jsonl");
    let cases = std::fs::read_to_string(path).expect("this benchmark runs in the repository");
    cases.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn report_slowest(cases: &[Value]) {
    let once = |case| {
        let start = Instant::now();
        decide(case);
        start.elapsed()
    };
    let median = |case| {
        let mut times = [(); 5].map(|()| once(case));
        times.sort();
        (times[2], case["name"].to_string())
    };
    let (time, name) = cases.iter().map(median).max().unwrap();
    eprintln!("\nthe slowest of {} cases is {name}: {time:.2?}", cases.len());
}

/// Inclusions that name 30 signals.
fn wide() -> [(&'static str, String, String, Verdict); 4] {
    let each = |count, between, part: fn(usize) -> String| {
        (0..count).map(part).collect::<Vec<_>>().join(between)
    };
    let awaits = each(30, " || ", |i| format!("S{i}?"));
    [
        (
            "sequence",
            format!("t < 5 : ({})#t", each(30, " . ", |i| format!("S{i}?"))),
            "t < 6 : ({}* . {S29})#t".to_owned(),
            Verdict::Satisfied,
        ),
        (
            "rounds",
            format!("t < 5 : (({})#t)*", each(15, " + ", |i| format!("{{S{i}}} . {{T{i}}}"))),
            format!("t < 6 : ({})*", each(15, " + ", |i| format!("{{S{i}}} . {{T{i}}}#t"))),
            Verdict::Satisfied,
        ),
        (
            "barrier-holds",
            format!("true : {awaits}"),
            "true : S3? . {}*".to_owned(),
            Verdict::Satisfied,
        ),
        (
            "barrier-fails",
            format!("true : {awaits}"),
            "true : {}* . {S3}".to_owned(),
            Verdict::Violated,
        ),
    ]
}

fn timed(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("timed");
    group.sampling_mode(SamplingMode::Flat);
    for (name, effect, round) in DEADLINES {
        let reported = Once::new();
        group.bench_function(format!("instant/{name}"), |bencher| {
            reported.call_once(|| report_memory(name, effect, round));
            bencher.iter(run(effect, round));
        });
    }
    let reported = Once::new();
    group.bench_function("cases", |bencher| {
        let cases = cases();
        reported.call_once(|| report_slowest(&cases));
        bencher.iter(|| cases.iter().for_each(decide));
    });
    for (name, left, right, verdict) in wide() {
        let decide = || Effect::parse(&left).unwrap().entails(&Effect::parse(&right).unwrap());
        group.bench_function(format!("30-signals/{name}"), |bencher| {
            bencher.iter(|| assert_eq!(decide().verdict(), verdict));
        });
    }
    group.finish();
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(800));
    targets = timed
}
criterion_main!(benches);
