//! A benchmark of a user's own, from its command line to its report.
//!
//! This program is the benchmark when `BENCH` is set, and otherwise tests it.

use protoll::{Bench, Workload};
use protoll_monitor::{Checker, property::ltl::Ltl};
use serde_json::Value;
use std::process::{Command, ExitCode};
use std::{env, fs, path::Path, sync::mpsc};

const TINY: &str =
    "threads = [2]\nprotocols = ['star']\nrounds = 4\nseconds = 0.001\nmin_runs = 6\n";

/// The variants that end or stop their process do so in a run, not in the trial that comes first.
fn misbehave(variant: &str) {
    let has_samples =
        || fs::metadata(format!("{variant}/samples.csv")).is_ok_and(|it| it.len() > 300);
    match variant {
        "aborts" if has_samples() => std::process::abort(),
        "hangs" if has_samples() => loop {
            std::thread::park();
        },
        _ => {}
    }
}

fn calm() -> impl Checker {
    Ltl::parse("calm: G !alarm;").unwrap().monitor()
}

/// A checker that holds 256 MiB, and a workload that shows what it is given.
fn with_axes() -> ExitCode {
    let hoard = || {
        std::hint::black_box(vec![1u8; 256 << 20].leak());
        calm()
    };
    let count = Workload::with_axes("count", ["off", "on"], |case| {
        let cores = std::thread::available_parallelism().unwrap().get();
        let (is_placed, size) = (cores <= case.threads && case.pin(0), case.size);
        move || (is_placed || !cfg!(target_os = "linux")) && (0..size).count() > 0
    });
    let count = count.threaded().pinned().sizes([10, 20]).events(|case| 3 * case.size);
    Bench::new().checker("hoard", hoard).workload(count.verify(|is_right| is_right)).main()
}

fn bench(odd_name: &str) -> ExitCode {
    if odd_name == "axes" {
        return with_axes();
    }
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
        .checker(odd_name, calm)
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

/// Measures into a folder named after the variant, which must fail for this cause.
#[track_caller]
fn fails(dir: &Path, workload: &str, variant: &str, cause: &str) {
    let args = format!("plan.toml;--workloads;{workload};--variants;{variant};--out;{variant}");
    let printed = run(ours(), dir, &args, 1);
    assert!(
        printed.contains(&format!("failed as {variant}")) && printed.contains(cause),
        "{printed}"
    );
}

fn a_failure_names_its_variant_and_is_no_sample(dir: &Path) {
    fs::write(dir.join("plan.toml"), format!("{TINY}deadline = 0.3\n")).unwrap();
    for (workload, variant, cause) in [
        ("idle", "lossy", "lossy made no progress"),
        ("idle", "strict", "mute"),
        ("a sum", "wrong", "a step of wrong gave a wrong answer"),
    ] {
        fails(dir, workload, variant, cause);
        assert!(
            !fs::read_to_string(dir.join(variant).join("samples.csv")).unwrap().contains(variant)
        );
    }
}

fn a_crash_or_a_hang_is_named_and_costs_no_sample(dir: &Path) {
    fs::write(dir.join("plan.toml"), format!("{TINY}deadline = 0.5\n")).unwrap();
    for (variant, cause) in [("aborts", "its process ended early"), ("hangs", "made no progress")] {
        fails(dir, "a sum", variant, cause);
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

fn summary(dir: &Path, study: &str) -> Value {
    serde_json::from_slice(&fs::read(dir.join(study).join("summary.json")).unwrap()).unwrap()
}

fn a_checker_that_holds_memory_shows_it_and_fails_its_budget(dir: &Path) {
    fs::write(dir.join("plan.toml"), format!("{TINY}method = 'whole'\nvariants = ['hoard']"))
        .unwrap();
    let printed = run(
        named("axes"),
        dir,
        "plan.toml;idle;--workloads;idle;--budget;1e9;--budget;memory=50;--out;s",
        0,
    );
    assert!(printed.contains("over (by peak memory)"), "{printed}");
    let summary = summary(dir, "s");
    let peak = |variant: usize| {
        summary["times"][variant]["peak_bytes"].as_f64().unwrap() / f64::from(1 << 20)
    };
    assert!((250.0..270.0).contains(&(peak(1) - peak(0))) && peak(0) < 100.0, "{summary}");
    assert!(summary["comparisons"][0]["memory_ratio"].as_f64().unwrap() > 3.0);
    run(installed(), dir, "compare;s;s;--budget;memory=50", 1);
    assert!(run(installed(), dir, "export;s;--format;bencher", 0).contains("memory_ratio"));
}

fn a_workload_has_axes_and_no_flag_is_passed_over_in_silence(dir: &Path) {
    fs::write(dir.join("plan.toml"), TINY).unwrap();
    run(named("axes"), dir, "plan.toml;--workloads;count;--threads;1,2;--sizes;7;--out;s", 0);
    let found = &summary(dir, "s")["comparisons"][0];
    assert_eq!(
        (&found["class"], &found["protocol"], &found["actions"]),
        (&"7".into(), &"pinned".into(), &168.into())
    );
    assert!(found["extra_ns_per_action"].is_number() && found["p99_ratio"].is_number());
    assert!(
        fs::read_to_string(dir.join("s/figures/count-7.svg")).unwrap().contains("worker threads")
    );

    assert!(
        run(ours(), dir, "--workloads;a sum;--threads;1,2,4", 2)
            .contains("--threads would have no effect")
    );
    let printed = run(ours(), dir, "idle;--workloads;a sum,idle;--threads;1;--dry-run;--bench", 0);
    assert_eq!(printed.matches("--threads has no effect on a sum").count(), 1, "{printed}");
}

fn it_behaves_like_any_other_bench_target(dir: &Path) {
    let listed = run(named("axes"), dir, "--list;--format;terse", 0);
    assert!(
        listed.contains("bench/count/20/pinned/1: benchmark\n")
            && listed.contains("bench/cg/S/star/1: "),
        "{listed}"
    );
    assert_eq!(run(named("axes"), dir, "--list;--format;terse;--ignored", 0), "");
    for args in [
        "bench/count/20/pinned/1;--exact;--nocapture",
        "20/.*/1$",
        "count;--skip;10;--threads;1;--test;--bench",
    ] {
        assert_eq!(run(named("axes"), dir, args, 0), "test bench/count/20/pinned/1 ... ok\n");
    }
    assert!(run(ours(), dir, "a sum", 1).contains("wrong answer"));
    assert!(run(ours(), dir, "nothing;--bench", 0).contains("No cell matches"));
    assert_eq!(dir.read_dir().unwrap().count(), 0);

    let short = "--threads;1;--seconds;1ms;--method;interleaved;--bench";
    assert!(
        run(named("axes"), dir, &format!("count;{short};--save-baseline;before"), 0)
            .contains("results/bench-before-")
    );
    assert!(
        run(named("axes"), dir, &format!("count;{short};--baseline;other"), 2)
            .contains("no study was saved")
    );
    // What a filter leaves out is not missing, but what the plan has lost is.
    for (fewer, is_missing) in [("count/10", false), ("count;--sizes;10", true)] {
        let args = format!("{fewer};{short};--baseline;before");
        let compared = named("axes").args(args.split(';')).current_dir(dir).output();
        let printed = String::from_utf8(compared.unwrap().stdout).unwrap();
        assert!(printed.contains("(study bench before)"), "{printed}");
        assert_eq!(printed.contains("--only-shared: count 20"), is_missing, "{printed}");
    }
}

fn names_are_plain(dir: &Path) {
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
        names_are_plain(tempfile::tempdir().unwrap().path());
        a_workload_has_axes_and_no_flag_is_passed_over_in_silence(
            tempfile::tempdir().unwrap().path(),
        );
        it_behaves_like_any_other_bench_target(tempfile::tempdir().unwrap().path());
        if cfg!(target_os = "linux") {
            a_checker_that_holds_memory_shows_it_and_fails_its_budget(
                tempfile::tempdir().unwrap().path(),
            );
        }
    }
    ExitCode::SUCCESS
}
