//! A protocol, a trace and parameters. Both engines must agree, the trace's coverage is counted, and
//! the protocol is linted.
#![no_main]

use protoll_fuzz::{accepted, begin, events, judge, parameters, parsed, show};
use protoll_monitor::analysis::{coverage::Coverage, lint::Linter};
use protoll_monitor::{Protocol, Verdict};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [spec, trace, params] = begin(input);
    let Some(protocol) = parsed(spec, Protocol::parse) else { return };
    let (mut builder, mut reference) = (protocol.monitor(), protocol.monitor().reference_engine());
    let mut linter = Linter::new(&protocol).max_states(100);
    for (name, value) in parameters(params) {
        if let ("entry", Some(entry)) = (name.as_str(), value.as_str()) {
            builder = builder.entry(entry);
            reference = reference.entry(entry);
            linter = linter.entry(entry);
        } else {
            builder = builder.param(&name, value.clone());
            reference = reference.param(&name, value.clone());
            linter = linter.param(&name, value);
        }
    }
    let Some(monitor) = accepted(builder.build()) else { return };
    let events = events(trace);
    let usual = judge(monitor, &events);
    let simple = judge(reference.clone().build().expect("the other engine was built"), &events);
    if usual.0 != Verdict::Unknown && simple.0 != Verdict::Unknown {
        assert_eq!(usual, simple, "the engines disagree");
    }
    if let Some(mut coverage) = accepted(Coverage::new(reference)) {
        let counted = judge(coverage.run().expect("the monitor was built"), &events);
        assert_eq!(counted, simple, "counting changed the verdict");
        show(coverage.report());
    }
    // Only a search that draws nothing leaves out interleavings.
    for dot in [true, false] {
        accepted(linter.clone().dot(dot).run()).map(show);
    }
});
