//! The properties of the `ltl`, `hml` and `timed` variants hold of real traffic, and can say no.

use crate::{config, judge, record};
use protoll_kernels::{Shape, Variant, Workload};
use protoll_monitor::property::{hml::Hml, ltl::Ltl, timed::Effect};
use protoll_monitor::{Checker, Value, Verdict};
use serde_json::json;

/// For each shape, checks a recorded run, and the same run after `spoil`.
fn holds_until_spoilt<C: Checker>(
    variant: Variant,
    monitor: impl Fn() -> C,
    spoil: impl Fn(&mut Vec<Value>),
) {
    for &shape in Shape::ALL {
        let (_, trace) = record(config(Workload::Idle, 3, shape, variant));
        assert_eq!(judge(monitor(), &trace), Verdict::Satisfied, "{shape}");
        let mut events = trace.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        spoil(&mut events);
        let spoilt: Vec<String> = events.iter().map(Value::to_string).collect();
        assert_eq!(judge(monitor(), &spoilt.join("\n")), Verdict::Violated, "{shape}");
    }
}

/// Worker 1's fifth reply.
fn a_reply(events: &mut [Value]) -> &mut Value {
    let is_reply = |event: &&mut Value| event["from"] == "worker[1]" && event["label"] == "Done";
    events.iter_mut().filter(is_reply).nth(4).unwrap()
}

#[test]
fn every_task_is_answered_before_the_next() {
    let ltl = Ltl::parse(include_str!("../../properties/answered.ltl")).unwrap();
    let spoil = |events: &mut Vec<Value>| a_reply(events)["label"] = json!("Busy");
    holds_until_spoilt(Variant::Ltl, || ltl.monitor(), spoil);
}

#[test]
fn a_reply_carries_the_number_of_its_phase() {
    let hml = Hml::parse(include_str!("../../properties/numbered.hml")).unwrap();
    let spoil = |events: &mut Vec<Value>| a_reply(events)["value"] = json!(4);
    holds_until_spoilt(Variant::Hml, || hml.monitor(), spoil);
}

#[test]
fn every_phase_is_punctual() {
    let effect = Effect::parse(include_str!("../../properties/punctual.effect")).unwrap();
    let spoil = |events: &mut Vec<Value>| {
        let last = events.iter_mut().rfind(|event| event["op"] == "instant").unwrap();
        last["t"] = json!(last["t"].as_u64().unwrap() + 60_000_000_000);
    };
    holds_until_spoilt(Variant::Timed, || effect.monitor().unwrap(), spoil);
}
