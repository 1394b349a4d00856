//! `protoll check` and `protoll locks`, as a user meets them.

use serde_json::{Value, json};
use std::fs;
use std::process::Command;
use tempfile::TempDir;

const PING: &str = r#"{"op": "send", "from": "a", "to": "b[1]", "label": "Ping"}"#;
const FILES: [(&str, &str); 9] = [
    ("f.ltl", "seen: F send(a, _, Ping);"),
    ("g.LTL", "\u{feff}// none\r\nquiet: G !send(a, _, Ping);\r\n"),
    ("owed.ltl", "owed: G (send(a, _, _) -> F recv(a, _, _));"),
    ("s.hml", "with m:f() check ff."),
    ("p.protocol", "protocol one(k, M) { a -> b[k]: M; } protocol two { a -> c: X; }"),
    ("e.effect", "t < d : ({Go})#t"),
    ("go.jsonl", r#"{"op": "instant", "signals": ["Go"], "t": 5000000}"#),
    ("spawn.jsonl", r#"{"op": "spawn", "parent": "a", "child": "b", "entry": "m:f"}"#),
    ("empty.jsonl", ""),
];

struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        let folder = Folder(TempDir::new().unwrap());
        FILES.iter().for_each(|(name, text)| folder.write(name, text));
        let header = r#"{"format": "protoll-trace", "version": 1}"#;
        folder.write("t.jsonl", &format!("{header}\r\n\r\n{{\"op\": \"props\"}}\r\n{PING}"));
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    /// The exit status, standard output and standard error of a line that may end in `< FILE`.
    fn run(&self, line: &str) -> (i32, String, String) {
        let (line, input) = line.split_once(" < ").unwrap_or((line, "empty.jsonl"));
        let mut command = Command::new(env!("CARGO_BIN_EXE_protoll"));
        command.args(line.split(' ')).current_dir(&self.0);
        let output =
            command.stdin(fs::File::open(self.0.path().join(input)).unwrap()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }
}

#[test]
fn each_kind_of_specification_gives_its_verdict_event_and_status() {
    let folder = Folder::new();
    let pairs: Vec<_> = (0..30).map(|i| format!("F a{i} && F b{i}")).collect();
    folder.write("huge.ltl", &format!("huge: {};", pairs.join(" || ")));
    for (line, status, wanted) in [
        ("f.ltl t.jsonl", 0, json!(["satisfied", 2, 4])),
        ("g.LTL - < t.jsonl", 1, json!(["violated", 2, 4])),
        ("- t.jsonl --kind ltl < owed.ltl", 0, json!(["pending", null, null])),
        ("owed.ltl t.jsonl --complete", 1, json!(["violated", null, null])),
        ("huge.ltl t.jsonl --complete", 3, json!(["unknown", 1, 3])),
        ("s.hml spawn.jsonl", 1, json!(["violated", 1, 1])),
        ("s.hml t.jsonl --complete", 3, json!(["unknown", null, null])),
        (
            "p.protocol t.jsonl --entry one --param k=1 --param M=Ping",
            0,
            json!(["pending", null, null]),
        ),
        ("p.protocol t.jsonl --entry two", 1, json!(["violated", 2, 4])),
        ("e.effect go.jsonl --param d=5.5", 0, json!(["satisfied", null, null])),
        ("e.effect go.jsonl --param d=5", 1, json!(["violated", 1, 1])),
    ] {
        let (code, output, errors) = folder.run(&format!("check --json {line}"));
        let got: Value = serde_json::from_str(&output).expect(&errors);
        assert_eq!(
            (code, json!([got["verdict"], got["event"], got["line"]])),
            (status, wanted),
            "{line}"
        );
    }
}

#[test]
fn bad_usage_and_input_exit_2_and_name_the_cause() {
    let folder = Folder::new();
    folder.write("cut.jsonl", &format!("{PING}\n{}", &PING[..20]));
    folder.write("tea.effect", "// true : {Go}\ntrue : {Go}\n  // {Milk}\n");
    folder.write("keyless.jsonl", r#"{"op": "acquire", "by": "p"}"#);
    folder.write("back.jsonl", &format!("{}\n{}", FILES[6].1, FILES[6].1.replace("50", "40")));
    for (line, cause) in [
        ("check t.jsonl f.ltl", "before the trace"),
        ("check - - --kind ltl", "only one"),
        ("check f.ltl t.jsonl --param k=1", "--param is for"),
        ("check s.hml t.jsonl --entry main", "--entry is for"),
        ("check p.protocol t.jsonl --param k", "NAME=VALUE"),
        ("check f.ltl missing.jsonl", "cannot open missing.jsonl"),
        ("check f.ltl t.jsonl --chart ./t.jsonl", "would overwrite"),
        ("check owed.ltl cut.jsonl --complete", "cut.jsonl:2"),
        ("check owed.ltl back.jsonl", "the instant before"),
        ("check tea.effect go.jsonl", "`||`"),
        ("locks keyless.jsonl", "`lock`"),
    ] {
        let (code, output, errors) = folder.run(line);
        assert!(
            code == 2 && output.is_empty() && errors.contains(cause),
            "{line}: {code} {errors}"
        );
    }
}

#[test]
fn a_check_that_judged_nothing_or_not_the_whole_run_is_unknown() {
    let folder = Folder::new();
    folder.write("any.protocol", "protocol main { stream a -> b[1]: _; }");
    let header = r#"{"format": "protoll-trace", "version": 3, "recording": true}"#;
    folder.write("killed.jsonl", &format!("{header}\n{PING}\n"));
    folder.write("whole.jsonl", &format!("{header}\n{PING}\n{{\"op\": \"end\"}}\n"));
    for (line, cause) in [
        ("check any.protocol empty.jsonl", "the trace has no events"),
        ("check any.protocol go.jsonl --complete", "no event is a send"),
        ("check g.LTL go.jsonl", "no event is an action of a channel"),
        ("check s.hml t.jsonl", "no thread has matched"),
        ("check e.effect t.jsonl --param d=1", "no event is an instant"),
        ("locks t.jsonl", "no event is about a lock"),
        ("check f.ltl killed.jsonl --complete", "not a whole run"),
    ] {
        let (code, output, _) = folder.run(line);
        assert!(
            code == 3 && output.starts_with("unknown") && output.contains(cause),
            "{line}: {output}"
        );
    }
    assert_eq!(folder.run("check f.ltl whole.jsonl --complete").0, 0);
    assert_eq!(folder.run("check g.LTL killed.jsonl --complete").0, 1);
    let (code, _, warning) = folder.run("check f.ltl killed.jsonl");
    assert!(code == 0 && warning.contains("no `end` line"), "{warning}");
}

#[test]
fn a_report_and_its_chart_show_only_the_fields_that_are_read() {
    let folder = Folder::new();
    let wide = u128::MAX;
    folder.write("login.protocol", "protocol main(old) { a -> b: Login(id, _) if id != old; }");
    let login = format!(
        r#"{{"op": "send", "from": "a", "to": "b", "label": "Login", "value": [{wide}, "hunter2"]}}"#
    );
    folder.write("login.jsonl", &login);
    assert_eq!(
        folder.run(&format!("check login.protocol login.jsonl --param old={}", wide - 1)).0,
        0
    );
    let (code, output, _) =
        folder.run(&format!("check login.protocol login.jsonl --param old={wide} --chart out.svg"));
    assert!(code == 1 && output.contains(&format!("Login([{wide},_])")), "{output}");
    assert!(!fs::read_to_string(folder.0.path().join("out.svg")).unwrap().contains("hunter2"));
}

#[test]
fn a_violation_is_printed_and_drawn() {
    let folder = Folder::new();
    let (code, output, _) = folder.run("check g.LTL t.jsonl --chart out.svg");
    assert!(code == 1 && output.starts_with("violated at event 2 (t.jsonl:4)\n"), "{output}");
    assert!(output.contains("g.LTL:2:1") && output.contains("a sends Ping to b[1]"), "{output}");
    let chart = fs::read_to_string(folder.0.path().join("out.svg")).unwrap();
    assert!(chart.contains("violated at event 2") && chart.contains("b[1]"));
}

#[test]
fn locks_gives_the_cycle() {
    let folder = Folder::new();
    let events = [
        ("acquire", "p", "a"),
        ("acquire", "q", "b"),
        ("request", "p", "b"),
        ("request", "q", "a"),
    ];
    let line = |(op, by, lock)| {
        format!("{}\n", json!({"op": op, "by": by, "lock": lock, "at": format!("{by}.rs:{op}")}))
    };
    folder.write("locks.jsonl", &events.map(line).concat());
    let (code, output, _) = folder.run("locks --json - < locks.jsonl");
    let got: Value = serde_json::from_str(&output).unwrap();
    assert_eq!((code, &got["deadlock"], &got["event"]), (1, &json!("actual"), &json!(4)));
    assert_eq!(
        (&got["cycle"][0]["holds_at"], &got["cycle"][1]["requests"]),
        (&json!("p.rs:acquire"), &json!("a"))
    );
    folder.write("calm.jsonl", &line(events[0]));
    assert!(folder.run("locks calm.jsonl").1.starts_with("pending after 1 event"));
}

/// The cases are model-labelled.
#[test]
fn every_case_of_traces_gets_its_verdict() {
    let folder = Folder::new();
    let cases = fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../monitor/tests/cases/traces.jsonl"
    ));
    for case in cases.unwrap().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let (kind, expect) = (case["kind"].as_str().unwrap(), &case["expect"]);
        folder.write("spec", case["spec"].as_str().unwrap());
        folder.write("run.jsonl", case["trace"].as_str().unwrap());
        let (code, output, _) = folder.run(&match kind {
            "locks" => "locks run.jsonl".to_owned(),
            _ => format!("check spec run.jsonl --complete --kind {kind}"),
        });
        let agrees = match expect["verdict"].as_str() {
            Some(verdict) => output.starts_with(verdict),
            None => expect["exit"].as_array().unwrap().contains(&code.into()),
        };
        assert!(agrees, "{}: {code} {output}", case["name"]);
    }
}
