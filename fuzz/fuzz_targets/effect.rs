//! A timed effect, a trace, parameters, and a second effect that may include the first.
#![no_main]

use protoll_fuzz::{accepted, begin, events, judge, parameters, parsed, show};
use protoll_monitor::property::timed::Effect;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [left, trace, params, right] = begin(input);
    let Some(left) = parsed(left, Effect::parse) else { return };
    if let Some(right) = parsed(right, Effect::parse) {
        let entailment = left.entails(&right);
        entailment.proof().map(show);
        show(entailment);
    }
    let bound =
        parameters(params).iter().try_fold(left, |left, (name, value)| left.param(name, value));
    if let Some(monitor) = accepted(bound.and_then(|effect| effect.monitor())) {
        judge(monitor, &events(trace));
    }
});
