//! How long `verify` takes on the 14 programs in the table of "Fencing off Go", and on larger
//! tables of dining philosophers. A timing covers parsing, and counts only if its verdict is right.
#![allow(missing_docs, reason = "criterion's macros define public functions")]

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use protoll_monitor::Value;
use protoll_monitor::analysis::migo::{Model, Options};
use std::time::Duration;

/// Each program of the table, and whether it is live. All are safe.
const TABLE: [(&str, bool); 14] = [
    ("sieve", true),
    ("fib", true),
    ("fib-async", true),
    ("fact", true),
    ("dinephil", true),
    ("jobsched", true),
    ("concsys", false),
    ("fanin", true),
    ("fanin-alt", false),
    ("mismatch", false),
    ("fixed", true),
    ("alt-bit", true),
    ("forselect", true),
    ("cond-recur", true),
];

fn model(name: &str) -> String {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../monitor/tests/cases/migo.jsonl");
    let cases = std::fs::read_to_string(path).expect("this benchmark runs in the repository");
    let mut cases = cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    cases.find(|case| case["name"] == name).unwrap()["spec"].as_str().unwrap().to_owned()
}

/// The table's `dinephil`, laid for `seats` philosophers.
fn philosophers(seats: usize) -> String {
    let forks =
        (0..seats).map(|seat| format!("let f{seat} = newchan int, 0; spawn fork(f{seat});\n"));
    let diners = (0..seats).map(|seat| format!("spawn phil(f{seat}, f{});\n", (seat + 1) % seats));
    let three = model("dinephil");
    let defs = &three[three.find("def fork").unwrap()..];
    format!("def main():\n{}{defs}", forks.chain(diners).collect::<String>())
}

fn verify(text: &str, live: bool) {
    let report = Model::parse(text).unwrap().verify(&Options::new());
    assert_eq!((report.live, report.safe), (Some(live), Some(true)), "{report}");
}

fn migo(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("migo");
    group.sampling_mode(SamplingMode::Flat);
    for (name, live) in TABLE {
        group.bench_function(name, |bencher| {
            let text = model(name);
            bencher.iter(|| verify(&text, live));
        });
    }
    group.bench_function("all-14", |bencher| {
        let rows = TABLE.map(|(name, live)| (model(name), live));
        bencher.iter(|| rows.iter().for_each(|(text, live)| verify(text, *live)));
    });
    for seats in [5, 7] {
        group.bench_function(format!("philosophers-{seats}"), |bencher| {
            let text = philosophers(seats);
            bencher.iter(|| verify(&text, true));
        });
    }
    group.finish();
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .nresamples(10_000)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400));
    targets = migo
}
criterion_main!(benches);
