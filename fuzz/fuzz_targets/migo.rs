//! A MiGo type, searched as far as a few hundred states.
#![no_main]

use protoll_fuzz::{begin, parsed, show};
use protoll_monitor::analysis::migo::{Model, Options};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [spec] = begin(input);
    if let Some(model) = parsed(spec, Model::parse) {
        let report = model.verify(&Options::new().max_states(200));
        serde_json::to_string(&report).expect("a report is JSON");
        show(report);
    }
});
