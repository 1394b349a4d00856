//! `protoll peer`, against shell scripts that print an NPB result block.

use serde_json::{Value, json};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output};
use std::sync::RwLock;
use tempfile::TempDir;

/// A script cannot be run while another test's new child still holds it open for writing.
static WRITING: RwLock<()> = RwLock::new(());

/// Each script starts with these defaults, changes some, and prints the block.
const DEFAULTS: &str = "kernel=IS threads=$OMP_NUM_THREADS mops=1.5 verdict=SUCCESSFUL\n\
    echo >> \"$0.runs\"; round=$(wc -l < \"$0.runs\")";
const BLOCK: &str = "printf ' %s Benchmark Completed\\n Class = S\\n Total threads = %s\\n \
    Mop/s total = %s\\n Verification = %s\\n' $kernel $threads $mops $verdict";

/// Runs `protoll peer` in a folder that holds the scripts.
fn peer(scripts: &[(&str, &str)], arguments: &str) -> (Output, TempDir) {
    let folder = TempDir::new().unwrap();
    for (name, body) in scripts {
        let _writing = WRITING.write().unwrap();
        let path = folder.path().join(name);
        std::fs::write(&path, format!("#!/bin/sh\n{DEFAULTS}\n{body}\n{BLOCK}\n")).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_protoll"));
    command.current_dir(&folder).arg("peer").args(scripts.iter().map(|(name, _)| name));
    let _starting = WRITING.read().unwrap();
    (command.args(arguments.split_whitespace()).output().unwrap(), folder)
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

#[test]
fn peers_are_grouped_by_what_they_print_and_compared_with_ours() {
    let scripts = [("slow", ""), ("other one", "kernel=MG"), ("fast", "mops=1e7")];
    let (output, _) = peer(&scripts, "--threads 1 --runs 6 --json");
    assert_eq!(output.status.code(), Some(0), "{}", text(&output.stderr));
    let summary: Value = serde_json::from_slice(&output.stdout).unwrap();
    let [slow, fast, other] = &summary["comparisons"].as_array().unwrap()[..] else {
        panic!("{summary}")
    };
    let names = |found: &Value| {
        json!(["workload", "variant", "against", "pairs"].map(|key| found[key].clone()))
    };
    assert_eq!(names(slow), json!(["is.S", "slow", "protoll", 6]));
    assert_eq!(names(other), json!(["mg.S", "other one", "protoll", 6]));
    // Both are against the same runs of ours.
    let ratio = |found: &Value| found["ratio"].as_f64().unwrap();
    assert!((ratio(slow) / ratio(fast) * 1.5e-7 - 1.0).abs() < 1e-5, "{summary}");
    assert!(slow["memory_ratio"].is_number());
}

#[test]
fn a_run_that_fails_ends_the_study() {
    for (fault, cause) in [
        ("1) verdict=UNSUCCESSFUL", "flaky did not verify"),
        ("3) verdict=UNSUCCESSFUL", "= UNSUCCESSFUL"),
        ("3) exit 9", "exit status: 9"),
        ("3) kernel=FT", "FT Benchmark Completed"),
    ] {
        let (output, _) =
            peer(&[("flaky", &format!("case $round in {fault};; esac"))], "--threads 1");
        assert_eq!(output.status.code(), Some(1));
        assert!(text(&output.stderr).contains(cause), "{}", text(&output.stderr));
    }
}

#[test]
fn a_peer_gets_our_cpus_and_our_number_of_threads() {
    let body = "echo $RAYON_NUM_THREADS $(grep Cpus_allowed_list /proc/self/status) > seen";
    let (output, folder) = peer(&[("nosy", body)], "--threads 1 --runs 1 --json");
    assert!(output.status.success());
    let seen = std::fs::read_to_string(folder.path().join("seen")).unwrap();
    assert_eq!(
        seen,
        format!("1 Cpus_allowed_list: {}\n", protoll_kernels::Topology::detect().cpus()[0].id)
    );
}

#[test]
fn bad_input_exits_2_and_a_failed_run_1() {
    for (body, arguments, cause) in [
        ("", "missing", "cannot run missing"),
        ("", ".", ". is not a program"),
        ("", "--runs 0", "--runs"),
        ("", "--threads 0", "thread"),
        ("exit 0", "", "mock: it printed no NPB result block"),
        ("exit 7", "", "ended with exit status: 7"),
        ("kernel=BT", "", "not CG, FT, IS or MG"),
        ("threads=5", "--threads 1", "it used 5 threads, not 1"),
        ("exec yes", "--timeout 100ms", "deadline of 100ms"),
        ("exec sleep 60", "--timeout 100ms", "deadline of 100ms"),
        ("exec sleep 60 >&-", "--timeout 100ms", "deadline of 100ms"),
    ] {
        let (output, _) = peer(&[("mock", body)], arguments);
        let error = text(&output.stderr);
        let is_of_a_run = cause.contains("ended with") || cause.contains("deadline");
        assert_eq!(output.status.code(), Some(if is_of_a_run { 1 } else { 2 }), "{error}");
        assert!(error.contains(cause) && output.stdout.is_empty(), "{error}");
    }
}
