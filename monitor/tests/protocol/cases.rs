//! Every case of `cases/protocol.jsonl` and `cases/conversations.jsonl`, on both engines.

use protoll_monitor::{Checker, Engine, Protocol, SourceError};
use serde_json::{Value, json};

fn outcome(case: &Value, reference: bool) -> Result<(Value, Engine), SourceError> {
    let mut builder =
        Protocol::parse_named("spec.protocol", case["spec"].as_str().unwrap())?.monitor();
    for (name, value) in case["params"].as_object().into_iter().flatten() {
        builder = builder.param(name, value.clone());
    }
    let mut monitor = if reference { builder.reference_engine() } else { builder }.build()?;
    let trace = match &case["trace"] {
        Value::String(text) => text.clone(),
        events => {
            events.as_array().into_iter().flatten().map(|event| format!("{event}\n")).collect()
        }
    };
    let got = match crate::judge(&mut monitor, &trace)? {
        (verdict, Some(event)) => json!({"verdict": verdict, "event": event}),
        _ if case["complete"] == true => json!({"verdict": monitor.finish()}),
        (verdict, None) => json!({"verdict": verdict}),
    };
    Ok((got, monitor.engine()))
}

/// How many of `cases` have a verdict, and how many of those compile.
fn check(cases: &str) -> (usize, usize) {
    let (mut judged, mut compiled) = (0, 0);
    for line in cases.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        if case["kind"] == "lint" {
            continue;
        }
        let (name, expect) = (&case["name"], &case["expect"]);
        for reference in [true, false] {
            match (outcome(&case, reference), expect["error"].as_str()) {
                (Err(error), Some(wanted)) => {
                    assert!(error.to_string().contains(wanted), "{name}: {error}")
                }
                (Err(error), None) => panic!("{name}: {error}"),
                (Ok((got, engine)), _) => {
                    assert_eq!(&got, expect, "{name} on the {engine} engine");
                    judged += reference as usize;
                    compiled += (engine == Engine::Compiled) as usize;
                }
            }
        }
    }
    println!("{compiled} of {judged} cases compile");
    (judged, compiled)
}

#[test]
fn every_case_passes_on_the_reference_engine_and_on_the_compiled_one_where_it_compiles() {
    let (judged, compiled) = check(include_str!("../cases/protocol.jsonl"));
    assert!(judged > 300 && compiled * 2 > judged);
}

#[test]
fn so_does_every_case_of_causal_order_and_conversations() {
    let (judged, compiled) = check(include_str!("../cases/conversations.jsonl"));
    assert!(judged > 290 && compiled * 2 > judged);
}
