//! A synchronous program, verified.
#![no_main]

use protoll_fuzz::{accepted, begin, parsed, show};
use protoll_monitor::analysis::hiphop::Program;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [spec] = begin(input);
    if let Some(report) =
        parsed(spec, Program::parse).and_then(|program| accepted(program.verify()))
    {
        serde_json::to_string(&report).expect("a report is JSON");
        show(report);
    }
});
