//! `protoll verify` on MiGo types and Go source, `infer`, `lint` and `coverage`, as a user meets them.

use serde_json::Value;
use std::path::Path;
use std::process::Command;

struct Ended {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Ended {
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// Runs in the repository's root. `@` at the start of a word stands for `folder`.
fn protoll_in(folder: &Path, line: &str) -> Ended {
    let words = line
        .split(' ')
        .map(|word| word.strip_prefix('@').map_or(word.into(), |file| folder.join(file)));
    let mut command = Command::new(env!("CARGO_BIN_EXE_protoll"));
    let output = command
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
        .args(words)
        .output()
        .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ended { status: output.status.code().unwrap(), stdout, stderr }
}

fn protoll(line: &str) -> Ended {
    protoll_in(Path::new(""), line)
}

fn lints_clean(workload: &str, entries: &[&str]) {
    for (entry, k) in entries.iter().flat_map(|entry| [(entry, 2), (entry, 3), (entry, 16)]) {
        let ended = protoll(&format!(
            "lint kernels/protocols/{workload}.protocol --entry {entry} --param k={k} --json"
        ));
        assert_eq!(ended.status, 0, "{workload} {entry} {k}: {}{}", ended.stdout, ended.stderr);
        assert_eq!(ended.json()["notes"], Value::Array(Vec::new()), "{workload} {entry} {k}");
    }
}

#[test]
fn the_protocols_of_cg_ft_is_and_idle_lint_clean() {
    ["cg", "ft", "is"].into_iter().for_each(|kernel| lints_clean(kernel, &["star", "ring"]));
    lints_clean("idle", &["star", "ring", "relay"]);
}

#[test]
fn the_protocol_of_mg_lints_clean() {
    lints_clean("mg", &["star", "ring"]);
}

#[test]
fn the_run_of_a_race_is_a_trace_that_check_refuses() {
    const RACY: &str = "monitor/examples/protocols/tic_tac_toe_racy.protocol";
    let folder = tempfile::tempdir().unwrap();
    let linted = protoll_in(folder.path(), &format!("lint {RACY} --json --chart @race.svg"));
    let fault = &linted.json()["faults"][0];
    assert_eq!(
        (linted.status, fault["kind"].as_str(), fault["line"].as_u64()),
        (1, Some("race"), Some(9))
    );
    assert!(std::fs::read_to_string(folder.path().join("race.svg")).unwrap().contains("too early"));

    let trace: Vec<String> =
        fault["run"].as_array().unwrap().iter().map(Value::to_string).collect();
    std::fs::write(folder.path().join("run.jsonl"), trace.join("\n")).unwrap();
    let checked = protoll_in(folder.path(), &format!("check {RACY} @run.jsonl --json"));
    assert_eq!((checked.status, checked.json()["event"].as_u64()), (1, Some(2)));
    assert_eq!(checked.json()["engine"], "compiled");
    let shown = protoll_in(folder.path(), &format!("check {RACY} @run.jsonl")).stdout;
    assert!(shown.ends_with("judged by the compiled engine\n"), "{shown}");
}

#[test]
fn lint_takes_its_options() {
    let star = "lint monitor/examples/protocols/star.protocol";
    let graph = protoll(&format!("{star} --param k=1 --dot"));
    assert!(
        graph.stdout.starts_with("digraph") && graph.stdout.ends_with("}\n"),
        "{}",
        graph.stdout
    );
    assert!(graph.status == 0 && graph.stderr.contains("no fault"));

    let stopped = protoll(&format!("{star} --param k=4 --max-states 10"));
    assert!(stopped.status == 3 && stopped.stdout.contains("limit of 10 states"));
    for (options, cause) in [
        ("", "parameter `k`"),
        (" --param k", "NAME=VALUE"),
        (" --param k=2 --capacity 0", "`<->`"),
        (" --param k=2 --mailbox nobody", "no role `nobody`"),
    ] {
        let refused = protoll(&format!("{star}{options}"));
        assert!(refused.status == 2 && refused.stderr.contains(cause), "{}", refused.stderr);
    }
}

#[test]
fn check_can_be_told_which_role_a_trace_is_of() {
    let folder = tempfile::tempdir().unwrap();
    let trace = r#"{"format":"protoll-trace","version":3}
        {"op":"recv","from":"a","to":"b","label":"X","external":true}"#;
    for (name, text) in [("p.protocol", "causal protocol p { a -> b: X; }"), ("b.jsonl", trace)] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let check = |more| protoll_in(folder.path(), &format!("check @p.protocol @b.jsonl {more}"));
    assert_eq!(["--complete", "--complete --plays b"].map(|more| check(more).status), [1, 0]);
}

#[test]
fn verify_says_how_far_its_answer_holds() {
    let verify = |rest: &str| protoll(&format!("verify monitor/examples/migo/{rest}"));
    for (rest, status, words) in [
        ("star.migo", 0, "live, safe (complete"),
        ("sieve.migo --bound 3", 0, "by induction"),
        ("ring-send-first.migo", 1, "waits for ever to send on"),
        ("star.migo --max-states 5", 3, "limit of 5 states"),
        ("star.migo --timeout 0", 3, "time limit"),
    ] {
        let ended = verify(rest);
        assert!(ended.status == status && ended.stdout.contains(words), "{rest}: {}", ended.stdout);
    }
    let json = verify("star-early-close.migo --json").json();
    let flags = ["live", "safe", "fenced", "complete"].map(|key| json[key].as_bool().unwrap());
    assert_eq!((json["verdict"].as_str(), flags), (Some("violated"), [true, false, true, true]));
}

#[test]
fn verify_draws_a_fault_and_never_over_its_input() {
    let folder = tempfile::tempdir().unwrap();
    let model =
        "def m(): let a = newchan t, 1; let b = newchan t, 1; spawn w(a, b); send a; send b;
                 def w(a, b): recv b; recv a; recv a;";
    std::fs::write(folder.path().join("m.cgo"), model).unwrap();
    assert_eq!(protoll_in(folder.path(), "verify @m.cgo --chart @m.svg").status, 1);
    // `b` overtakes `a`, so only `b` can be an arrow.
    let chart = std::fs::read_to_string(folder.path().join("m.svg")).unwrap();
    assert!([">b<", ">send a<", ">recv a<"].iter().all(|text| chart.contains(text)), "{chart}");

    let refused = protoll_in(folder.path(), "verify @m.cgo --chart @m.cgo");
    assert!(refused.status == 2 && refused.stderr.contains("overwrite"));
    assert_eq!(std::fs::read_to_string(folder.path().join("m.cgo")).unwrap(), model);
}

#[test]
fn go_source_is_verified_drawn_and_turned_into_a_type() {
    const TIMEOUT: &str = "monitor/examples/go/timeout.go";
    let folder = tempfile::tempdir().unwrap();
    let run = |line: &str| protoll_in(folder.path(), line);
    let ended = run(&format!("verify {TIMEOUT} --json --chart @leak.svg"));
    let fault = &ended.json()["faults"][0];
    assert_eq!((ended.status, &fault["file"], &fault["line"]), (1, &TIMEOUT.into(), &12.into()));
    let chart = std::fs::read_to_string(folder.path().join("leak.svg")).unwrap();
    assert!(chart.contains("fetch.func1") && chart.contains("reply &lt;-"), "{chart}");

    let inferred = run(&format!("infer {TIMEOUT}"));
    std::fs::write(folder.path().join("leak.migo"), inferred.stdout).unwrap();
    assert_eq!((inferred.status, run("verify @leak.migo").status), (0, 1));

    let tests = "package p\nimport \"os/signal\"\nfunc TestA() {}\nfunc TestB() { <-signal.C }";
    std::fs::write(folder.path().join("p_test.go"), tests).unwrap();
    for (line, status, words) in [
        ("verify @.", 3, "`signal.C` comes from code or data that is not in view"),
        ("verify @. --entry TestA", 0, "live, safe"),
        ("verify @. --chart @p_test.go", 2, "overwrite"),
        ("verify @p_test.go --chart @leak.migo", 2, "overwrite"),
        ("verify @p_test.go --entry TestA --chart @leak.svg", 0, "live, safe"),
        ("verify @leak.migo --entry TestA", 2, "--entry is for Go"),
        ("verify @leak.migo --assume-progress", 2, "--assume-progress is for Go"),
        ("infer @.", 2, "--entry TestA"),
        ("infer @. --entry TestB", 3, "p_test.go:4"),
    ] {
        let ended = run(line);
        let printed = ended.stdout + &ended.stderr;
        assert!(ended.status == status && printed.contains(words), "{line}: {printed}");
    }
}

#[test]
fn coverage_adds_traces_up_and_fails_with_a_violation() {
    let folder = tempfile::tempdir().unwrap();
    let sync = |label| format!(r#"{{"op":"sync","from":"a","to":"w[2]","label":"{label}"}}"#);
    let spec = "protocol main(k) {\n choice { a <-> w[k]: Yes; }\n or { a <-> w[k]: No; }\n}";
    std::fs::write(folder.path().join("p.protocol"), spec).unwrap();
    for label in ["Yes", "No", "Nope"] {
        std::fs::write(folder.path().join(label), sync(label)).unwrap();
    }
    let cover = |rest: &str| protoll_in(folder.path(), &format!("coverage @p.protocol {rest}"));

    let half = cover("@Yes @Yes --param k=2");
    assert!(half.status == 0 && half.stdout.contains("p.protocol:3:"), "{}", half.stdout);
    assert!(half.stdout.ends_with("1 of 2 statements taken (2 traces, 2 events)\n"));
    let json = cover("@Yes @No @Yes --param k=2 --json").json();
    let counts = [&json["taken"], &json["total"], &json["statements"][0]["count"], &json["traces"]];
    assert_eq!(counts, [2, 2, 2, 3]);

    let broken = cover("@Nope @No --param k=2");
    assert!(broken.status == 1 && broken.stderr.contains("violated at event 1"));
    assert!(broken.stdout.contains("no statement names: Nope"), "{}", broken.stdout);
    for (rest, cause) in [("@Yes", "parameter `k`"), ("@absent --param k=2", "cannot open")] {
        let refused = cover(rest);
        assert!(refused.status == 2 && refused.stderr.contains(cause), "{}", refused.stderr);
    }
}
