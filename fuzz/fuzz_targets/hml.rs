//! A Hennessy-Milner script and a trace.
#![no_main]

use protoll_fuzz::{begin, events, judge, parsed};
use protoll_monitor::property::hml::Hml;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [spec, trace] = begin(input);
    if let Some(spec) = parsed(spec, Hml::parse) {
        judge(spec.monitor(), &events(trace));
    }
});
