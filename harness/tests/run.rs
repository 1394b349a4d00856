//! `protoll run` and `protoll machine`, as a user meets them.

use serde_json::{Value, json};
use std::process::{Command, Output};

const PROTOLL: &str = env!("CARGO_BIN_EXE_protoll");

fn protoll(line: &str) -> Output {
    Command::new(PROTOLL).args(line.split(' ')).output().unwrap()
}

#[track_caller]
fn object(output: Output) -> Value {
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
fn assert_refused(output: Output, cause: &str) {
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(2), &b""[..]), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
}

#[test]
fn the_result_block_is_nasas() {
    let output = protoll("run IS --class s --threads 1 --protocol Ring --variant BASELINE");
    assert!(output.status.success());
    let text = String::from_utf8(output.stdout).unwrap();
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in ["IS Benchmark Completed Class = S", "Mop/s total =", "Verification = SUCCESSFUL"] {
        assert!(words.contains(part), "{text}");
    }
}

#[test]
fn json_has_each_kind_of_answer() {
    let run = |workload| object(protoll(&format!("run {workload} --threads 1 --json")));
    let near =
        |value: &Value, expected: f64| (value.as_f64().unwrap() / expected - 1.0).abs() < 1e-8;
    assert!(near(&run("cg")["answer"], 8.5971775078648));
    assert!(near(&run("ft")["answer"][1], 493.2597244941));
    assert!(near(&run("mg")["answer"], 0.5307707005734e-4));
    assert_eq!(run("is")["answer"], 51);

    let solo = object(protoll("run solo --threads 16 --rounds 5 --json"));
    let keys = ["verified", "answer", "class", "actions", "checked", "oversubscribed"];
    assert_eq!(json!(keys.map(|key| &solo[key])), json!([true, null, null, 320, 320, false]));
    assert!(solo["seconds"].as_f64().unwrap() > 0.0 && solo["mops"].as_f64().unwrap() > 0.0);
}

#[test]
fn bad_usage_exits_2_and_names_the_cause() {
    for (line, cause) in [
        ("run lu", "unknown workload `lu`"),
        ("run cg --class Z", "unknown class `Z`"),
        ("run cg --threads 0", "0 threads"),
        ("run idle --threads 1025", "limit is 1024"),
        ("run cg --cpus 60000", "CPU 60000 is not available"),
        ("run cg --protocol relay", "relay"),
        ("run cg --rounds 5", "--rounds is for idle, solo, fanout and grain"),
        ("run cg --spin 5", "such as 1ms"),
        ("run idle --trace -", "--trace needs a file"),
        ("run idle --trace no/such/folder/trace", "no/such/folder"),
        ("machine --threads 0", "0 threads"),
        ("machine --cpus x", "`x` is not a CPU"),
    ] {
        assert_refused(protoll(line), cause);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_class_too_large_for_memory_is_refused() {
    let script = r#"ulimit -v 1048576 && exec "$0" run ft --class C"#;
    let output = Command::new("sh").args(["-c", script, PROTOLL]).output().unwrap();
    assert_refused(output, "MiB of memory");
}

#[cfg(target_os = "linux")]
#[test]
fn more_stacks_than_fit_are_refused_and_the_rest_run() {
    let capped = |flags: &str| {
        let script =
            format!(r#"ulimit -v 2097152 && exec "$0" run idle --rounds 2 --json {flags}"#);
        Command::new("sh").args(["-c", &script, PROTOLL]).output().unwrap()
    };
    for variant in ["monitored", "rayon"] {
        assert_refused(capped(&format!("--threads 1024 --variant {variant}")), "their stacks");
    }
    assert_eq!(object(capped("--threads 400 --variant baseline"))["verified"], true);
}

/// A child inherits the mask of the thread that starts it, which is all that `taskset` does.
#[cfg(target_os = "linux")]
#[test]
fn a_run_stays_inside_its_mask() {
    let cpus = protoll_kernels::Topology::detect().cpus();
    let (first, last) = (cpus[0].id, cpus[cpus.len() - 1].id);
    let masked = move || {
        assert!(protoll_kernels::pin(last));
        for variant in ["rayon", "monitored"] {
            let line = format!("run idle --threads 3 --rounds 9 --variant {variant} --json");
            let run = object(protoll(&line));
            assert_eq!(run["cpus"], json!([last, last, last]));
            assert_eq!(run["oversubscribed"], true);
        }
        let machine = object(protoll("machine --json"));
        assert_eq!((&machine["cores"], &machine["cpus"]), (&json!(1), &json!([last])));
        if first != last {
            assert_refused(protoll(&format!("run idle --cpus {first}")), "not available");
        }
    };
    std::thread::spawn(masked).join().unwrap();
}

#[test]
fn a_trace_of_a_run_passes_check() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("a run.jsonl");
    let run = "run is --threads 3 --protocol ring --json --trace".split(' ');
    assert_eq!(
        object(Command::new(PROTOLL).args(run).arg(&trace).output().unwrap())["verified"],
        true
    );

    let spec = folder.path().join("is.protocol");
    std::fs::write(&spec, protoll_kernels::Workload::Is.protocol()).unwrap();
    let check = |entry| {
        let options = ["--param", "k=3", "--complete", "--entry", entry];
        Command::new(PROTOLL).arg("check").args([&spec, &trace]).args(options).output().unwrap()
    };
    assert_eq!(
        [check("ring"), check("star")].map(|output| output.status.code()),
        [Some(0), Some(1)]
    );
}

#[test]
fn each_shell_completes_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let output = protoll(&format!("completions {shell}"));
        let script = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.success(), "{shell}");
        assert!(script.contains("entails") && script.contains("dry-run"), "{shell}: {script}");
    }
    assert_refused(protoll("completions csh"), "bash");
}

#[cfg(target_os = "linux")]
#[test]
fn bash_offers_what_may_come_next() {
    let offers = |words: &str| {
        let script = format!(
            r#"source <("$0" completions bash); COMP_WORDS=(protoll {words})
               COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
               _protoll protoll "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[*]}}""#
        );
        let output = Command::new("bash").args(["-c", &script, PROTOLL]).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(offers("stu"), "study\n");
    assert_eq!(offers("study --dr"), "--dry-run\n");
    assert_eq!(offers("check --kind l"), "ltl\n");
}
