//! `protoll study` and `protoll merge` as a user runs them, on real but tiny workloads.

#[cfg(target_os = "linux")]
mod peer;
#[cfg(target_os = "linux")]
mod versus;

use protoll::study::Study;
use std::process::{Command, Output, Stdio};
use std::{fs, path::Path, thread, time::Duration};

const PROTOLL: &str = env!("CARGO_BIN_EXE_protoll");
const TINY: &str = "workloads = ['solo']\nthreads = [2]\nprotocols = ['star']\n\
                    variants = ['monitored']\nrounds = 16\nseconds = 0.001\n";

fn scratch(plan: &str) -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("tiny.toml"), plan).unwrap();
    dir
}

fn command(dir: &Path, args: &str) -> Command {
    let mut command = Command::new(PROTOLL);
    command.args(args.split(' ')).current_dir(dir);
    command
}

/// Checks the exit status, and gives standard output if it is 0 and otherwise standard error.
fn ended(output: Output, status: i32) -> String {
    let (out, errors) = (String::from_utf8(output.stdout), String::from_utf8(output.stderr));
    assert_eq!(output.status.code(), Some(status), "{errors:?}");
    if status == 0 { out } else { errors }.unwrap()
}

fn protoll(dir: &Path, args: &str, status: i32) -> String {
    ended(command(dir, args).output().unwrap(), status)
}

#[test]
fn a_kernel_study_ends_with_its_report_and_exits_0_over_budget() {
    let dir = scratch(&format!("\u{feff}\r\n{}", TINY.replace('\n', "\r\n\r\n")));
    let args = "study tiny.toml --workloads IS --classes s --variants Delayed --budget 0";
    let printed = protoll(dir.path(), args, 0);
    let report = dir.path().join(printed.lines().last().unwrap().strip_prefix("Report: ").unwrap());
    let folder = report.parent().unwrap();
    assert!(folder.starts_with(dir.path().join("results")));
    for name in ["plan.toml", "machine.json", "samples.csv", "summary.json", "report.md"] {
        assert!(folder.join(name).is_file(), "{name}");
    }
    assert!(report.is_file());
    let comparisons = Study::open(folder).unwrap().summary().comparisons;
    let found: Vec<_> = comparisons.iter().map(|it| (it.method.name(), it.pairs)).collect();
    assert_eq!(found, [("interleaved", 10), ("whole", 10)]);
}

#[test]
fn bad_input_exits_2_before_any_work() {
    let dir = scratch("workload = ['cg']");
    for (args, cause) in [
        ("--classes Z", "Z"),
        ("--threads 0", "threads from 1"),
        ("--cpus 1000", "1000"),
        ("--seconds -1", "above 0"),
        ("--cores 16", "needs --dry-run"),
        ("--shard 0/2", "from 1"),
        ("--protocols relay", "only for idle, solo and grain"),
        ("--out tiny.toml/study", "create directory `tiny.toml/study`"),
        ("--resume", "no unfinished study"),
        ("--resume --out nowhere", "holds no study"),
        ("--workloads solo --classes W", "--classes would have no effect"),
        ("--budget speed=5", "one of memory, p99"),
        ("papre", "expected quick, paper"),
        ("tiny.toml", "unknown field `workload`"),
    ] {
        let errors = protoll(dir.path(), &format!("study {args}"), 2);
        assert!(errors.contains(cause), "{args}: {errors}");
        assert_eq!(dir.path().read_dir().unwrap().count(), 1, "{args}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_class_too_large_for_memory_is_refused_before_any_work() {
    let dir = scratch("");
    let script = "ulimit -v 1000000; exec \"$0\" study --workloads is,ft --classes S,C";
    let output = Command::new("sh").args(["-c", script, PROTOLL]).current_dir(&dir).output();
    assert!(ended(output.unwrap(), 2).contains("MiB of memory"));
    assert!(!dir.path().join("results").exists());
}

#[test]
fn a_dry_run_lists_the_cells_and_writes_nothing() {
    let dir = scratch("");
    let printed = protoll(dir.path(), "study paper --dry-run --cores 16", 0);
    assert!(
        printed.contains("mg P ring k=16") && printed.contains("105 cells, 0 over"),
        "{printed}"
    );
    assert!(!dir.path().join("results").exists());
}

#[test]
fn a_killed_study_keeps_its_samples_and_frees_its_lock() {
    let dir = scratch(TINY);
    let mut child = command(dir.path(), "study tiny.toml --seconds 3600 --out s");
    let mut child = child.stderr(Stdio::null()).spawn().unwrap();
    let count = || Study::open(&dir.path().join("s")).map_or(0, |study| study.samples.len());
    while count() == 0 && child.try_wait().unwrap().is_none() {
        thread::sleep(Duration::from_millis(5));
    }
    let second = command(dir.path(), "study --resume --out s").output();
    let before = count();
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(ended(second.unwrap(), 2).contains("another process"));
    assert!(count() >= before && before > 0);

    let plan = dir.path().join("s/plan.toml");
    fs::write(&plan, fs::read_to_string(&plan).unwrap().replace("3600.0", "0.001")).unwrap();
    protoll(dir.path(), "study --resume --out s", 0);
    assert_eq!(Study::open(&dir.path().join("s")).unwrap().summary().finished_cells, 1);
}

/// Whether a process has ended, or soon does.
#[cfg(target_os = "linux")]
fn ends(process: &str) -> bool {
    (0..2000).any(|_| {
        thread::sleep(Duration::from_millis(5));
        !fs::read_to_string(format!("/proc/{process}/stat"))
            .is_ok_and(|stat| !stat.contains(") Z "))
    })
}

/// Starts a study whose one run would take hours, and gives it with the process that does the run.
#[cfg(target_os = "linux")]
fn endless(dir: &Path) -> (std::process::Child, String) {
    let study = command(dir, "study tiny.toml --out s").stderr(Stdio::piped()).spawn().unwrap();
    let inside = |dir: &Path| dir.read_dir().into_iter().flatten().flatten().map(|it| it.path());
    let has = |file: &Path, text: &str| fs::read_to_string(file).is_ok_and(|it| it.contains(text));
    let parent = format!("PPid:\t{}\n", study.id());
    let is_running_child = |process: &std::path::PathBuf| {
        has(&process.join("status"), &parent)
            && inside(&process.join("task")).any(|thread| has(&thread.join("comm"), "master"))
    };
    let child = (0..2000).find_map(|_| {
        thread::sleep(Duration::from_millis(5));
        inside(Path::new("/proc")).find(is_running_child)
    });
    (study, child.unwrap().file_name().unwrap().display().to_string())
}

#[cfg(target_os = "linux")]
#[test]
fn a_child_that_stops_responding_is_ended_and_none_outlives_its_study() {
    let plan = TINY.replace("rounds = 16", "rounds = 1000000000\ndeadline = 2\nmethod = 'whole'");
    let dir = scratch(&plan);
    let (mut study, child) = endless(dir.path());
    study.kill().unwrap();
    study.wait().unwrap();
    assert!(ends(&child));

    let dir = scratch(&plan);
    let (study, child) = endless(dir.path());
    let stop = Command::new("sh").args(["-c", "kill -STOP $0", &child]).status();
    let errors = ended(study.wait_with_output().unwrap(), 1);
    assert!(
        errors.contains("`solo star k=2` failed as") && errors.contains("did not respond"),
        "{errors}"
    );
    assert!(stop.unwrap().success() && ends(&child));
}

#[cfg(unix)]
#[test]
fn a_failed_write_loses_nothing_and_only_the_same_study_resumes() {
    let dir = scratch(&format!("{TINY}min_runs = 400\nmethod = 'interleaved'"));
    // Past the size limit a write is cut short and the next one fails, as on a full disk.
    let script = "trap '' XFSZ; ulimit -f 50; exec \"$0\" study tiny.toml";
    let output = Command::new("sh").args(["-c", script, PROTOLL]).current_dir(&dir).output();
    assert!(ended(output.unwrap(), 2).contains("--resume finishes"));
    let folder = dir.path().join("results").read_dir().unwrap().next().unwrap().unwrap().path();
    let before = Study::open(&folder).unwrap().samples;
    let cut = fs::read(folder.join("samples.csv")).unwrap();

    let errors = protoll(dir.path(), "study tiny.toml --resume --threads 3", 2);
    assert!(errors.contains("`threads = [2]`") && errors.contains("`threads = [3]`"), "{errors}");
    let machine = fs::read_to_string(folder.join("machine.json")).unwrap();
    for (key, cause) in [("\"binary\": \"", "different binary"), ("\"cpu\": \"", "CPU model")] {
        fs::write(folder.join("machine.json"), machine.replace(key, &format!("{key}x"))).unwrap();
        assert!(protoll(dir.path(), "study --resume", 2).contains(cause));
    }
    fs::write(folder.join("machine.json"), machine).unwrap();
    assert_eq!(fs::read(folder.join("samples.csv")).unwrap(), cut);

    protoll(dir.path(), "study --resume", 0);
    let after = Study::open(&folder).unwrap().samples;
    assert!(!before.is_empty() && after.starts_with(&before));
    assert_eq!(after.len(), 800);
}

#[test]
fn shards_merge_into_one_report() {
    let dir = scratch(TINY);
    for shard in 1..=2 {
        let flags = format!("--protocols star,ring,relay --shard {shard}/2 --out {shard} --resume");
        protoll(dir.path(), &format!("study tiny.toml {flags}"), 0);
    }
    assert!(protoll(dir.path(), "study tiny.toml --out 1", 2).contains("already holds a study"));
    assert!(protoll(dir.path(), "merge 1 --out all", 2).contains("shard 2/2 is missing"));
    assert!(protoll(dir.path(), "merge 2 1 --out all", 0).contains("index.html"));
    let summary = Study::open(&dir.path().join("all")).unwrap().summary();
    assert_eq!((summary.cells, summary.finished_cells), (3, 3));
}

#[test]
fn a_plan_defines_variants_and_the_study_keeps_their_files() {
    let dir = scratch("");
    let write = |file: &str, text: &str| fs::write(dir.path().join(file), text).unwrap();
    fs::create_dir(dir.path().join("plans")).unwrap();
    let keys = TINY.replace("['monitored']", "['mine', 'Slow']").replace("solo", "idle");
    let variants = "[variant.mine]\ncheck = ['a.ltl', 'a.hml', 'a.effect', 'a.protocol']\n\
                    lock_order = true\nrecord = true\n\
                    [variant.slow]\nreference_engine = true\noutline = true\n";
    write("plans/p.toml", &format!("{keys}method = 'whole'\nspin = 'default'\n{variants}"));
    write("plans/a.hml", include_str!("../../../kernels/properties/numbered.hml"));
    write("plans/a.effect", include_str!("../../../kernels/properties/punctual.effect"));
    let worker = |i| {
        format!(
            "repeat {{ master -> worker[{i}]: Idle; worker[{i}] -> master: Done; }}\n\
             close master -> worker[{i}]; close worker[{i}] -> master;"
        )
    };
    write(
        "plans/a.protocol",
        &format!("protocol p {{ par {{ {} }} and {{ {} }} }}", worker(0), worker(1)),
    );

    assert!(protoll(dir.path(), "study plans/p.toml", 2).contains("cannot open plans/a.ltl"));
    write("plans/a.ltl", "calm: G !");
    assert!(protoll(dir.path(), "study plans/p.toml", 2).contains("a.ltl:1:"));
    write("plans/a.ltl", "mute: G !send(_, _, Done);");
    assert!(protoll(dir.path(), "study plans/p.toml --out broken", 1).contains("failed as mine"));
    write("plans/a.ltl", "\u{feff}calm: G !alarm;\r\n");
    protoll(dir.path(), "study plans/p.toml --out s", 0);
    let found = Study::open(&dir.path().join("s")).unwrap().summary().comparisons;
    assert_eq!(Vec::from_iter(found.iter().map(|it| &it.variant)), ["mine", "slow"]);

    write("plans/a.ltl", "calm: G !fire;");
    let changed = "another version of specs/mine/a.ltl";
    assert!(protoll(dir.path(), "study plans/p.toml --out s --resume", 2).contains(changed));
    protoll(dir.path(), "study --out s --resume", 0);
    write("s/specs/mine/a.ltl", "calm: G !fire;");
    assert!(protoll(dir.path(), "study --out s --resume", 2).contains(changed));
    fs::remove_dir_all(dir.path().join("s/specs")).unwrap();
    protoll(dir.path(), "report s", 0);
}
