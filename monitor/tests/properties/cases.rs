//! The cases in `tests/cases`. Those named `random-…` were judged by separate reference checkers,
//! and the others are model-labelled.

use crate::{judge, read_trace};
use protoll_monitor::property::{hml::Hml, lock_order::LockOrderMonitor, ltl::Ltl};
use protoll_monitor::{Checker, SourceError, Value};

fn run(cases: &str, monitor: fn(&str) -> Result<Box<dyn Checker>, SourceError>) {
    assert!(cases.lines().count() > 10);
    for case in cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let (name, expect) = (&case["name"], &case["expect"]);
        let monitor = monitor(case["spec"].as_str().unwrap_or_default());
        if let Some(wanted) = expect["error"].as_str() {
            let error = monitor.err().unwrap_or_else(|| panic!("{name} is accepted")).to_string();
            assert!(error.contains(wanted), "{name}: {error}");
            continue;
        }
        let mut monitor = monitor.unwrap();
        let lines: String =
            case["trace"].as_array().unwrap().iter().map(|e| format!("{e}\n")).collect();
        let (mut verdict, event) = judge(&mut *monitor, &read_trace(lines.as_bytes()));
        if case["complete"] == true {
            verdict = monitor.finish();
        }
        assert_eq!(expect["verdict"], verdict.to_string(), "{name}: {}", monitor.explain());
        assert!(expect["event"].is_null() || expect["event"] == event, "{name}: event {event}");
    }
}

#[test]
fn ltl() {
    let cases = include_str!("../cases/ltl.jsonl");
    run(cases, |text| Ok(Box::new(Ltl::parse_named("spec.ltl", text)?.monitor())));
}

#[test]
fn hml() {
    let cases = include_str!("../cases/hml.jsonl");
    run(cases, |text| Ok(Box::new(Hml::parse_named("spec.hml", text)?.monitor())));
}

#[test]
fn locks() {
    run(include_str!("../cases/locks.jsonl"), |_| Ok(Box::new(LockOrderMonitor::new())));
}
