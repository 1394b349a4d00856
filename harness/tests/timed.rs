//! Timed effects through the binary: the recorded cases and the examples.

use protoll_monitor::Value;
use std::process::Command;

const MONITOR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../monitor");

/// The exit status, and standard output followed by standard error.
fn protoll(arguments: &[&str]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_protoll"));
    let output = command.current_dir(format!("{MONITOR}/examples/timed")).args(arguments).output();
    let output = output.unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[track_caller]
fn assert_says(arguments: &[&str], status: i32, expected: &[&str]) {
    let (got, said) = protoll(arguments);
    assert_eq!(got, status, "{said}");
    expected.iter().for_each(|expected| assert!(said.contains(expected), "{expected}\n{said}"));
}

#[test]
fn every_recorded_case_has_its_verdict() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        let path = folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        path.to_str().unwrap().to_owned()
    };
    let cases = std::fs::read_to_string(format!("{MONITOR}/tests/cases/timed.jsonl")).unwrap();
    assert_eq!(cases.lines().count(), 164);
    for case in cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let text = |key: &str| case[key].as_str().unwrap();
        let (status, said) = match text("kind") {
            "entails" => protoll(&["entails", text("left"), text("right"), "--json"]),
            "hh" => protoll(&["verify", &file("spec.hh", text("spec")), "--json"]),
            _ => {
                let events = case["trace"].as_array().unwrap().iter().map(Value::to_string);
                let trace = file("trace.jsonl", &events.collect::<Vec<_>>().join("\n"));
                protoll(&["check", &file("spec.effect", text("spec")), &trace, "--json"])
            }
        };
        let answer: Value = serde_json::from_str(&said).expect(&said);
        for (key, expected) in case["expect"].as_object().unwrap() {
            assert_eq!(&answer[key], expected, "{}: {said}", case["name"]);
        }
        assert_eq!(status, i32::from(answer["verdict"] == "violated"));
    }
}

#[test]
fn the_example_programs_are_judged() {
    assert_says(&["verify", "cooking.hh"], 0, &["inferred: t1 < d : "]);
    assert_says(&["verify", "abro.hh"], 0, &["module abro: satisfied"]);
    assert_says(
        &["verify", "broken_chain.hh"],
        1,
        &["`page` waits for ever for `Parsed`", "witness"],
    );
}

#[test]
fn check_takes_parameters() {
    let check = |value| ["check", "reply.effect", "late.jsonl", "--param", value];
    assert_says(&check("d=50.5"), 1, &["event 4", "missed a deadline"]);
    assert_says(&check("d=51"), 0, &["satisfied"]);
    assert_says(&check("d=soon"), 2, &["expected a number for `d`"]);
    assert_says(&check("e=1"), 2, &["no parameter `e`"]);
    assert_says(&check("")[..3], 2, &["--param d="]);
}

#[test]
fn a_comment_that_reads_as_an_effect_is_taken_for_a_mistyped_parallel() {
    for right in [
        "true : {Tea} // {Milk}",
        "t < 3 : ({Tea} // {Milk} // Cup?)#t",
        "true : {Tea} // true : {Milk}",
    ] {
        assert_says(&["entails", "true : {Tea}", right], 2, &["RIGHT", "`||`"]);
    }
    assert_says(&["entails", "true : {Tea}", "true : {Tea} // no milk"], 0, &["satisfied"]);
}

#[test]
fn entails_explains_and_takes_files() {
    let looser = "t < d + 1 : ({} . (Reply?)#t)*";
    assert_says(
        &["entails", "reply.effect", looser, "--explain"],
        0,
        &["[reoccur 2]", "after {Request}"],
    );
    assert_says(&["entails", "t <= 2 : {A}#t", "t < 2 : {A}#t"], 1, &["{A}#2"]);
    assert_says(&["entails", "t <= 2 : {A}#t", "t < 2 : {A}#t", "--json"], 1, &[r#""t":2000000"#]);
    assert_says(&["entails", "true : {A}", "true : {A"], 2, &["RIGHT:1:10"]);
    assert_says(&["entails", "missing.effect", "true : {A}"], 2, &["cannot open missing.effect"]);
}

#[cfg(target_os = "linux")]
#[test]
fn the_watchdog_is_not_pinned_with_the_master() {
    let field = |task: &std::path::Path, key: &str| {
        let status = std::fs::read_to_string(task.join("status")).ok()?;
        status.lines().find_map(|line| Some(line.strip_prefix(key)?.trim().to_owned()))
    };
    let mut command = Command::new(env!("CARGO_BIN_EXE_protoll"));
    command.args("run idle --threads 1 --variant timed --rounds 10000000".split(' '));
    let mut run = command.spawn().unwrap();
    let mut watchdogs = None;
    while watchdogs.is_none() && run.try_wait().unwrap().is_none() {
        let tasks = std::fs::read_dir(format!("/proc/{}/task", run.id())).unwrap();
        let mut tasks = tasks.flatten().map(|task| task.path());
        // The kernel keeps 15 bytes of a name.
        let task = tasks.find(|task| field(task, "Name:").as_deref() == Some("protoll-watchdo"));
        watchdogs = task.and_then(|task| field(&task, "Cpus_allowed_list:"));
    }
    run.kill().unwrap();
    run.wait().unwrap();
    assert_eq!(watchdogs, field("/proc/thread-self".as_ref(), "Cpus_allowed_list:"));
}
