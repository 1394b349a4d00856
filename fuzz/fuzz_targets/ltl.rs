//! LTL formulas and a trace.
#![no_main]

use protoll_fuzz::{begin, events, judge, parsed};
use protoll_monitor::property::ltl::Ltl;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [spec, trace] = begin(input);
    if let Some(spec) = parsed(spec, Ltl::parse) {
        judge(spec.monitor(), &events(trace));
    }
});
