//! A benchmark of a user's own, from its command line to its report.
//!
//! This program is the benchmark when `BENCH` is set, and otherwise tests it.

use protoll::{Bench, Workload};
use protoll_monitor::property::ltl::Ltl;
use serde_json::Value;
use std::process::{Command, ExitCode};
use std::{env, fs, path::Path, sync::mpsc};

const TINY: &str =
    "threads = [2]\nprotocols = ['star']\nrounds = 4\nseconds = 0.001\nmin_runs = 6\n";

/// The variants that end or stop their process do so in a run, not in the trial that comes first.
fn misbehave(variant: &str) {
    let has_samples =
        || fs::metadata(format!("{variant}/samples.csv")).is_ok_and(|it| it.len() > 200);
    match variant {
        "aborts" if has_samples() => std::process::abort(),
        "hangs" if has_samples() => loop {
            std::thread::park();
        },
        _ => {}
    }
}

fn bench(odd_name: &str) -> ExitCode {
    let sum = Workload::new(
        "a sum",
        ["logging off", "logging on", "wrong", "aborts", "hangs"],
        |variant| {
            misbehave(variant);
            let last = if variant == "wrong" { 9 } else { 10 };
            move || (1..=last).sum::<u32>()
        },
    );
    let channels = |is_lossy: bool| {
        move |_: protoll::Link| {
            let (tx, rx) = mpsc::sync_channel(1);
            (move |parcel| is_lossy || tx.send(parcel).is_ok(), move || rx.recv().ok())
        }
    };
    Bench::new()
        .checker(odd_name, || Ltl::parse("calm: G !alarm;").unwrap().monitor())
        .checker("strict", || Ltl::parse("mute: G !send(_, _, Done);").unwrap().monitor())
        .channels("std", channels(false))
        .channels("lossy", channels(true))
        .workload(sum.verify(|sum| sum == 55))
        .main()
}

/// Runs a program in `dir`, checks its status, and gives all that it printed.
#[track_caller]
fn run(mut command: Command, dir: &Path, args: &str, status: i32) -> String {
    let output = command.args(args.split_terminator(';')).current_dir(dir).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{args}: {printed}");
    printed
}

fn named(checker: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.env("BENCH", checker);
    command
}

fn ours() -> Command {
    named("mine")
}

fn installed() -> Command {
    Command::new(env!("CARGO_BIN_EXE_protoll"))
}

fn all_three_kinds_have_the_whole_harness(dir: &Path) {
    let plan = format!(
        "{TINY}workloads = ['idle', 'a sum']\n\
         variants = ['mine', 'far', 'std', 'logging on', 'control']\n\
         [variant.far]\nbase = 'mine'\noutline = true\n"
    );
    fs::write(dir.join("plan.toml"), plan).unwrap();
    for shard in 1..=2 {
        run(ours(), dir, &format!("plan.toml;--shard;{shard}/2;--out;{shard};--resume;--bench"), 0);
    }
    run(installed(), dir, "merge;1;2;--out;all", 0);
    let summary: Value =
        serde_json::from_slice(&fs::read(dir.join("all/summary.json")).unwrap()).unwrap();
    let all = summary["comparisons"].as_array().unwrap().iter();
    let found = all.filter(|found| found["method"] == "interleaved").map(|found| {
        let words =
            ["variant", "against", "part", "spin"].map(|key| found[key].as_str().unwrap_or("-"));
        words.join(";")
    });
    let expected = [
        "mine;baseline;monitor;default",
        "far;baseline;monitor;default",
        "std;baseline;alternative;default",
        "control;baseline;control;default",
        "logging on;logging off;alternative;-",
        "control;logging off;control;-",
    ];
    assert_eq!(found.collect::<Vec<_>>(), expected);
    assert_eq!(summary["comparisons"][1]["background"], true);
    assert!(
        fs::read_to_string(dir.join("all/figures/a-sum.svg")).unwrap().contains(">logging on<")
    );

    assert!(run(installed(), dir, "compare;all;all", 0).contains("logging on/logging off"));
    run(ours(), dir, "compare;all;all;--budget;a sum,logging on=-99", 1);
    let csv = run(installed(), dir, "export;all;--format;csv;--only;logging on,whole", 0);
    assert!(csv.lines().nth(1).unwrap().starts_with("a sum,,1,,logging on,logging off,whole,"));
    assert!(run(installed(), dir, "study;all/plan.toml", 2).contains("not in this program"));
}

fn a_failure_names_its_variant_and_is_no_sample(dir: &Path) {
    fs::write(dir.join("plan.toml"), format!("{TINY}deadline = 0.3\n")).unwrap();
    for (workload, variant, cause) in [
        ("idle", "lossy", "lossy made no progress"),
        ("idle", "strict", "mute"),
        ("a sum", "wrong", "a step of wrong gave a wrong answer"),
    ] {
        let args = format!("plan.toml;--workloads;{workload};--variants;{variant};--out;{variant}");
        let printed = run(ours(), dir, &args, 1);
        assert!(
            printed.contains(&format!("failed as {variant}")) && printed.contains(cause),
            "{printed}"
        );
        assert!(
            !fs::read_to_string(dir.join(variant).join("samples.csv")).unwrap().contains(variant)
        );
    }
}

fn a_crash_or_a_hang_is_named_and_costs_no_sample(dir: &Path) {
    fs::write(dir.join("plan.toml"), format!("{TINY}deadline = 0.5\n")).unwrap();
    for (variant, cause) in
        [("aborts", "its process ended in a run"), ("hangs", "made no progress")]
    {
        let args = format!("plan.toml;--workloads;a sum;--variants;{variant};--out;{variant}");
        let printed = run(ours(), dir, &args, 1);
        assert!(
            printed.contains(&format!("failed as {variant}")) && printed.contains(cause),
            "{printed}"
        );
        assert!(!protoll::study::Study::open(&dir.join(variant)).unwrap().samples.is_empty());
    }
}

fn a_study_records_the_user_s_commit(dir: &Path) {
    let git = |args: &str| {
        let who = "-c;user.name=test;-c;user.email=;-c;commit.gpgsign=false";
        run(Command::new("git"), dir, &format!("{who};{args}"), 0)
    };
    let source = |out: &str| {
        let mut bench = ours();
        bench.env("CARGO_MANIFEST_DIR", dir);
        run(
            bench,
            dir,
            &format!("plan.toml;--workloads;a sum;--variants;control,logging on;--out;{out}"),
            0,
        );
        let study = protoll::study::Study::open(&dir.join(out)).unwrap();
        study.hosts[0].commit().unwrap().to_owned()
    };
    fs::write(dir.join("plan.toml"), TINY).unwrap();
    assert_eq!(source("outside"), "unknown");
    for args in ["init;-q", "add;plan.toml", "commit;-qm;first"] {
        git(args);
    }
    let head = git("rev-parse;HEAD").trim().to_owned();
    assert_eq!(source("clean"), head);
    fs::write(dir.join("plan.toml"), format!("{TINY}budget = 1")).unwrap();
    assert_eq!(source("dirty"), head + "-dirty");
}

fn names_are_plain_and_no_arguments_measure_nothing(dir: &Path) {
    for (name, cause) in [
        ("a/b", "'/'"),
        ("a,b", "','"),
        ("<b", "'<'"),
        ("=1", "'='"),
        ("ltl", "built in"),
        ("std", "two"),
    ] {
        assert!(run(named(name), dir, "--bench", 2).contains(cause), "{name}");
    }
    let cells = run(ours(), dir, "", 0);
    assert!(cells.contains("mine/unchecked") && cells.contains("wrong/logging off"), "{cells}");
    assert_eq!(dir.read_dir().unwrap().count(), 0);
}

fn main() -> ExitCode {
    if let Ok(name) = env::var("BENCH") {
        return bench(&name);
    }
    if !env::args().any(|arg| arg == "--list") {
        all_three_kinds_have_the_whole_harness(tempfile::tempdir().unwrap().path());
        a_failure_names_its_variant_and_is_no_sample(tempfile::tempdir().unwrap().path());
        a_crash_or_a_hang_is_named_and_costs_no_sample(tempfile::tempdir().unwrap().path());
        a_study_records_the_user_s_commit(tempfile::tempdir().unwrap().path());
        names_are_plain_and_no_arguments_measure_nothing(tempfile::tempdir().unwrap().path());
    }
    ExitCode::SUCCESS
}
