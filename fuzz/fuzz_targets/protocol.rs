//! A protocol, a trace and parameters. Both engines must agree, and the protocol is linted.
#![no_main]

use protoll_fuzz::{accepted, begin, events, judge, parameters, parsed, show};
use protoll_monitor::{Protocol, Verdict, analysis::lint::Linter};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [spec, trace, params] = begin(input);
    let Some(protocol) = parsed(spec, Protocol::parse) else { return };
    let (mut builder, mut reference) = (protocol.monitor(), protocol.monitor().reference_engine());
    let mut linter = Linter::new(&protocol).max_states(100).dot(true);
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
    let simple = judge(reference.build().expect("the other engine was built"), &events);
    if usual.0 != Verdict::Unknown && simple.0 != Verdict::Unknown {
        assert_eq!(usual, simple, "the engines disagree");
    }
    accepted(linter.run()).map(show);
});
