//! Go source, searched as far as a few hundred states, and its inferred type.
#![no_main]

use protoll_fuzz::{begin, show};
use protoll_verify::go::{Package, Sources};
use protoll_monitor::Verdict;
use protoll_monitor::analysis::migo::{Model, Options};
use std::time::Duration;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [source] = begin(input);
    let Ok(text) = str::from_utf8(source) else { return };
    let Ok(package) = Package::parse(Sources::file("main.go", text), None).map_err(show) else {
        return;
    };
    let options = Options::new().max_states(200).timeout(Duration::from_millis(200));
    let report = package.verify(&options);
    serde_json::to_string(&report).expect("a report is JSON");
    assert!(report.whole.verdict != Verdict::Unknown || !report.unknown.is_empty(), "{report}");
    show(report);
    if let Ok(inferred) = package.infer(&options).map_err(show) {
        Model::parse(&inferred).expect("an inferred type can be read back");
    }
});
