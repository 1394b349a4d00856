//! `protoll peer`, against shell scripts that print an NPB result block.
#![cfg(target_os = "linux")]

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
    let scripts = [("slow", ""), ("other one", "kernel=MG"), ("fast", "mops=1e12")];
    let (output, _) = peer(&scripts, "--threads 1 --runs 6 --json");
    assert_eq!(output.status.code(), Some(0), "{}", text(&output.stderr));
    let record: Value = serde_json::from_slice(&output.stdout).unwrap();
    let [is, mg] = &record["kernels"].as_array().unwrap()[..] else { panic!("{record}") };
    assert_eq!((&is["workload"], &is["class"]), (&json!("is"), &json!("S")));
    assert_eq!(mg["peers"][0]["program"], "other one");

    let (slow, fast) = (&is["peers"][0], &is["peers"][1]);
    assert_eq!(slow["samples"], json!(vec![1.5; 6]));
    let number = |value: &Value| value.as_f64().unwrap();
    let ours: Vec<f64> = is["protoll"]["samples"].as_array().unwrap().iter().map(number).collect();
    // With six pairs, the interval runs from the least ratio to the greatest.
    let greatest = ours.iter().copied().fold(0.0, f64::max) / 1.5;
    assert!((number(&slow["high"]) / greatest - 1.0).abs() < 1e-9, "{record}");
    assert!(number(&slow["low"]) <= number(&slow["ratio"]) && number(&fast["high"]) < 1.0);
    assert!(number(&is["protoll"]["peak_bytes"]) > 1e6);
    assert_eq!(record["geometric_means"][0]["workloads"], json!(["is", "mg"]));
}

#[test]
fn a_run_that_fails_is_left_out_and_the_rest_are_kept() {
    let body = "case $round in 1) verdict=UNSUCCESSFUL mops=999;; 2) exit 9;; 3) kernel=FT;; esac";
    let (output, _) = peer(&[("flaky", body)], "--threads 1 --runs 4");
    assert_eq!(output.status.code(), Some(1));
    let row: Vec<_> = text(&output.stdout).lines().last().unwrap().split_whitespace().collect();
    assert_eq!((row[0], row[1], row[row.len() - 1]), ("1/4", "2", "flaky"));
    for warning in ["flaky did not verify", "exit status: 9", "no longer runs is at class S"] {
        assert!(text(&output.stderr).contains(warning), "{}", text(&output.stderr));
    }
}

#[test]
fn a_peer_gets_our_cpus_and_our_number_of_threads() {
    let body = "echo $RAYON_NUM_THREADS $(grep Cpus_allowed_list /proc/self/status) > seen";
    let (output, folder) = peer(&[("nosy", body)], "--threads 1 --runs 1 --json");
    let record: Value = serde_json::from_slice(&output.stdout).unwrap();
    let seen = std::fs::read_to_string(folder.path().join("seen")).unwrap();
    assert_eq!(seen, format!("1 Cpus_allowed_list: {}\n", record["cpus"][0]));
}

#[test]
fn bad_input_exits_2_and_names_the_cause() {
    for (body, arguments, cause) in [
        ("", "missing", "cannot run missing"),
        ("", ".", ". is not a program"),
        ("", "--runs 0", "--runs"),
        ("", "--threads 0", "thread"),
        ("exit 0", "", "mock: it printed no NPB result block"),
        ("exit 7", "", "mock: it ended with exit status: 7"),
        ("kernel=BT", "", "not CG, FT, IS or MG"),
        ("threads=5", "--threads 1", "it used 5 threads, not 1"),
        ("exec yes", "", "limit of 1048576 bytes"),
        ("exec sleep 60", "--timeout 100ms", "limit of 100ms"),
        ("exec sleep 60 >&-", "--timeout 100ms", "limit of 100ms"),
    ] {
        let (output, _) = peer(&[("mock", body)], arguments);
        let error = text(&output.stderr).lines().last().unwrap();
        assert_eq!(output.status.code(), Some(2), "{error}");
        assert!(error.contains(cause) && output.stdout.is_empty(), "{error}");
    }
}
