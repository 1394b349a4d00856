//! `report`, `compare`, `history` and `export`, run on simulated studies.
//!
//! The studies stay under `target/tmp/reports`, so that their figures can be looked at.

#[cfg(unix)]
mod gate;
mod releases;

use protoll::study::{Cell, Plan, Study};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const SMALL: &str = "workloads = ['cg']\nclasses = ['S']\nthreads = [2]\nprotocols = ['star']\n\
                     variants = ['baseline', 'monitored']\nmethod = 'interleaved'\n";

struct Ran {
    status: i32,
    out: String,
    err: String,
}

fn protoll(args: &[&str], dirs: &[&Path]) -> Ran {
    let output =
        Command::new(env!("CARGO_BIN_EXE_protoll")).args(args).args(dirs).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        status: output.status.code().unwrap(),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

fn succeed(args: &[&str], dirs: &[&Path]) -> String {
    let ran = protoll(args, dirs);
    assert_eq!(ran.status, 0, "{}{}", ran.out, ran.err);
    ran.out
}

/// A study on `cores` cores, in which a variant takes `cost(cell, variant)` times the baseline's time.
fn simulate(plan: &str, cores: usize, seed: u64, cost: impl Fn(&Cell, &str) -> f64) -> Study {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut study = Study::simulate(Plan::parse("plan.toml", plan).unwrap(), |cell, variant, _| {
        let noise = if cell.threads > cores { 0.5 } else { 0.006 };
        let time = 0.1 / cell.threads.min(cores) as f64 + 0.001 * cell.threads as f64;
        time * cost(cell, variant) * (noise * (2.0 * random.f64() - 1.0)).exp()
    });
    study.hosts[0].machine.commit =
        Some(format!("{:040x}", random.u128(..) | 1 << 127).split_off(8));
    study.hosts[0].usable_cores = cores;
    let brief = study.plan.matrices.iter().any(|matrix| matrix.brief_when_oversubscribed);
    study.samples.retain(|sample| {
        let is_reference =
            |name| sample.variant == name || sample.series.to_string().contains(name);
        !(brief
            && sample.cell.threads > cores
            && (is_reference("unchecked") || is_reference("control")))
    });
    study
}

fn monitored(cost: f64) -> impl Fn(&Cell, &str) -> f64 {
    move |_, variant| if variant == "monitored" { cost } else { 1.0 }
}

fn scratch(name: &str) -> PathBuf {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("reports").join(name);
    let _ = fs::remove_dir_all(&dir);
    dir
}

fn save(name: &str, study: &Study) -> PathBuf {
    let dir = scratch(name);
    study.save(&dir).unwrap();
    dir
}

fn read(dir: &Path, file: &str) -> String {
    fs::read_to_string(dir.join(file)).unwrap()
}

/// Every file of a study, by its path within it.
fn files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries =
        [dir.to_owned(), dir.join("figures")].into_iter().flat_map(|d| d.read_dir().unwrap());
    let paths = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
    paths
        .map(|path| (path.strip_prefix(dir).unwrap().to_owned(), fs::read(&path).unwrap()))
        .collect()
}

/// The rows of every Markdown table, without their padding.
fn rows(markdown: &str) -> Vec<String> {
    let lines = markdown.lines().filter(|line| line.starts_with('|'));
    lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

fn paper(name: &str, cores: usize) -> PathBuf {
    let cost = |cell: &Cell, variant: &str| match (cell.workload.as_str(), variant) {
        ("idle", "monitored") => 0.5 + 0.04 * cell.threads as f64,
        ("mg", "monitored") if cell.threads > 12 => 1.08,
        ("fanout" | "grain", "monitored") => 1.01,
        (_, "monitored") => 1.0 + 0.001 * cell.threads as f64,
        (_, "rayon") => 1.02,
        _ => 1.0,
    };
    // All thread counts, whatever this machine has.
    let plan =
        include_str!("../../src/study/plans/paper.toml").replace("fit = true", "fit = false");
    let dir = save(name, &simulate(&plan, cores, 1, cost));
    succeed(&["report"], &[&dir]);
    dir
}

#[test]
fn a_report_names_the_cpus_that_its_study_used() {
    // Two NUMA nodes take turns at the numbers, and the second release gave them out in that order.
    let cpus = [0, 1, 2, 3].map(|id| {
        let mut cpu = protoll_kernels::Cpu::new(id, 0, id, 1);
        cpu.node = Some(id % 2);
        cpu
    });
    for (stored, keys, expected) in [
        (vec![], "", Some("| 2 | 0, 1 | 0 | 0, 1 |")),
        (vec![1, 3, 0, 2], "placement = 'spread'", Some("| 2 | 1, 3 | 0 | 1 |")),
        (vec![], "placement = 'spread'", None),
    ] {
        let mut study = simulate(&format!("{SMALL}{keys}"), 2, 1, monitored(1.0));
        (study.hosts[0].machine.topology, study.hosts[0].cpus) = (cpus.to_vec(), stored);
        let dir = save("cpus", &study);
        succeed(&["report"], &[&dir]);
        let rows = rows(&read(&dir, "report.md"));
        assert_eq!(rows.iter().find(|row| row.starts_with("| 2 |")).map(String::as_str), expected);
    }
}

#[test]
fn a_report_says_when_the_machine_changed() {
    let plan = Plan::parse("spell.toml", &format!("{SMALL}min_runs = 120\nseconds = 60")).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let mut study = Study::simulate(plan, |_, variant, run| {
        random.f64() / 500.0 + if variant == "monitored" && run > 80 { 1.03 } else { 1.0 }
    });
    study
        .samples
        .iter_mut()
        .for_each(|it| it.round_trip_ns = Some(if it.run > 80 { 300 } else { 70 }));
    let dir = save("spell", &study);
    let table = succeed(&["report"], &[&dir]);
    assert!(
        table.contains("the machine changed") && table.contains("round trip of 300 ns"),
        "{table}"
    );
    assert!(read(&dir, "figures/time-cg-s.svg").contains("round trip (ns)"));
    let steady = succeed(&["report"], &[&save("steady", &simulate(SMALL, 2, 1, monitored(1.0)))]);
    assert!(steady.contains("over 6 blocks") && !steady.contains("changed"), "{steady}");
}

#[test]
fn the_reference_study_is_redrawn_byte_for_byte() {
    let reference = Path::new(env!("CARGO_MANIFEST_DIR")).join("../results/reference");
    let dir = scratch("reference");
    fs::create_dir_all(&dir).unwrap();
    for stored in ["plan.toml", "machine.json", "samples.csv"] {
        fs::copy(reference.join(stored), dir.join(stored)).unwrap();
    }
    succeed(&["report"], &[&dir]);
    let (committed, redrawn) = (files(&reference), files(&dir));
    assert_eq!(committed.keys().collect::<Vec<_>>(), redrawn.keys().collect::<Vec<_>>());
    for (path, bytes) in &committed {
        assert!(redrawn[path] == *bytes, "{path:?} differs; run `protoll report` on the study");
    }
    assert!(committed.values().map(Vec::len).sum::<usize>() < 4_000_000);
}

#[test]
fn the_paper_on_sixteen_cores_says_where_its_claim_holds() {
    let dir = paper("paper-16", 16);
    let report = read(&dir, "report.md");
    assert!(report.contains("holds in 30 of the 32 kernel cells that can be judged, fails in 2"));
    let expected = "| MG class P | star | baseline | 2, 4, 6, 8, 10, 12 | 14, 16 |";
    assert!(rows(&report).iter().any(|row| row == expected), "{report}");
    assert!(report.contains("2.1 GHz") && report.contains("96 GB") && report.contains("JVM"));
    let kernels = read(&dir, "figures/paper-kernels.svg");
    assert_eq!(kernels.matches(" class ").count(), 4);
    assert!(kernels.contains(">ring, model<") && !kernels.contains("log scale"));
    assert!(rows(&report).contains(&"| MG class P | 1000 | 881 |".to_owned()));
    let page = read(&dir, "index.html");
    let (first_screen, _) = page.split_once("<details>").unwrap();
    assert_eq!(["<svg", "<table"].map(|tag| first_screen.matches(tag).count()), [1, 1]);
    assert!(kernels.contains("5%") && !kernels.contains("oversubscribed"));
    assert_eq!(read(&dir, "figures/paper-micro.svg").matches(">workers, k<").count(), 3);
}

#[test]
fn the_paper_on_two_cores_judges_only_two_threads() {
    let dir = paper("paper-2", 2);
    let report = read(&dir, "report.md");
    assert!(report.contains("holds in 4 of the 4 kernel cells"));
    let expected = "| MG class P | star | baseline | 2 | – | 4, 6, 8, 10, 12, 14, 16 |";
    assert!(rows(&report).iter().any(|row| row == &expected.replace(" – |", "")), "{report}");
    let crowded = |row: &&String| row.contains("ring k=16") || row.starts_with("| ring | 16 |");
    assert!(rows(&report).iter().filter(crowded).all(|row| row.ends_with("| oversubscribed |")));
    assert!(read(&dir, "figures/cg-w.svg").contains("oversubscribed"));
    assert!(!read(&dir, "figures/paper-kernels.svg").contains("oversubscribed"));
    for (extension, start) in [("png", &b"\x89PNG"[..]), ("pdf", b"%PDF")] {
        assert!(
            fs::read(dir.join("figures/grain").with_extension(extension))
                .unwrap()
                .starts_with(start)
        );
    }

    let picked = succeed(&["report", "--only", "ft,k=2", "--only", "is,ring,2"], &[&dir]);
    assert_eq!(picked.matches(" k=").count(), 3, "{picked}");
    let latex = succeed(&["export", "--format", "latex", "--only", "cg,star,2,monitored"], &[&dir]);
    assert_eq!(latex.matches("cg W star k=2 & $").count(), 2, "{latex}");
}

#[test]
fn a_report_has_every_column_and_the_same_bytes_in_any_folder() {
    let plan = "workloads = ['cg']\nclasses = ['S']\nthreads = [1, 2, 4]\nprotocols = ['star', 'ring']\n\
                variants = ['baseline', 'unchecked', 'monitored', 'control']\n";
    let cost = |cell: &Cell, variant: &str| match (variant, cell.threads) {
        ("monitored", 2) => 1.049,
        ("monitored" | "unchecked", 4) => 1.2,
        _ => 1.0,
    };
    let study = simulate(plan, 4, 1, cost);
    let (first, second) = (save("here", &study), save("there", &study));
    let table = succeed(&["report"], &[&first]);
    succeed(&["report"], &[&second]);
    assert!(files(&first) == files(&second));

    let line = |cell: &str| table.lines().find(|line| line.starts_with(cell)).unwrap();
    assert!(line("cg S star k=1").ends_with("within"));
    assert!(line("cg S star k=2").contains("inconclusive: needs "), "{table}");
    assert!(line("cg S star k=4").ends_with("over"));
    let headings = "| protocol | k | ratio of | method | ratio [95%] | ratio of totals [95%] | noise \
                    floor [95%] | pairs | actions per run | ns per action | extra ns | context switches \
                    | verdict |";
    assert!(rows(&read(&first, "report.md")).iter().any(|row| row == headings));
    let page = read(&first, "index.html");
    assert!(page.contains("<svg") && !page.contains("src=") && !page.contains("<link"));
}

#[test]
fn several_monitors_are_drawn_side_by_side() {
    let cost = |_: &Cell, variant: &str| if variant == "recorded" { 1.07 } else { 1.0 };
    let dir = save(
        "monitors",
        &simulate(include_str!("../../src/study/plans/monitors.toml"), 2, 1, cost),
    );
    succeed(&["report"], &[&dir]);
    let figure = read(&dir, "figures/monitors.svg");
    for name in ["monitored", "ltl", "hml", "timed", "recorded", "star", "ring", "MG W, k=2"] {
        assert!(figure.contains(&format!(">{name}<")), "{name}");
    }
}

#[test]
fn a_study_without_ratios_still_has_a_report() {
    let mut study = simulate(SMALL, 2, 1, monitored(1.0));
    study.samples.truncate(4);
    let table = succeed(&["report"], &[&save("begun", &study)]);
    assert!(table.contains("no ratio") && table.contains("0 of its 1 cell finished"), "{table}");
}

#[test]
fn compare_exits_by_its_verdict() {
    let study = |name, plan: &str, cores, seed, cost| {
        save(name, &simulate(plan, cores, seed, monitored(cost)))
    };
    let old = study("old", SMALL, 2, 1, 1.0);
    let status =
        |new: &Path, flags: &[&str]| protoll(&[&["compare"], flags].concat(), &[&old, new]).status;
    let slower = study("slower", SMALL, 2, 2, 1.2);
    assert_eq!(status(&old, &[]), 0);
    assert_eq!(status(&slower, &[]), 1);
    assert_eq!(status(&slower, &["--threshold", "25%"]), 0);
    assert_eq!(status(&slower, &["--threshold", "25", "--budget", "cg=5"]), 1);
    assert_eq!(status(&slower, &["--threshold", "NaN"]), 2);
    assert_eq!(status(&study("crowded", SMALL, 1, 3, 1.0), &[]), 3);
    assert_eq!(status(&study("other", &SMALL.replace("cg", "ft"), 2, 4, 1.0), &[]), 2);
    assert_eq!(status(&scratch("absent"), &[]), 2);
    let spinning = study("spinning", &format!("spin = '5us'\n{SMALL}"), 2, 2, 1.2);
    assert_eq!([status(&spinning, &[]), status(&spinning, &["--anyway"])], [3, 1]);
    let more = study("more", &SMALL.replace("'cg'", "'cg', 'ft'"), 2, 1, 1.0);
    for (flags, status) in [("", 3), ("--only-shared", 0), ("--only-shared --require-all", 2)] {
        let words = Vec::from_iter(["compare"].into_iter().chain(flags.split_whitespace()));
        assert_eq!(protoll(&words, &[&more, &old]).status, status, "{flags}");
    }

    let json: Value =
        serde_json::from_str(&protoll(&["compare", "--json"], &[&old, &slower]).out).unwrap();
    assert_eq!(json["verdict"], "regressed");
    assert!((json["changes"][0]["change"]["value"].as_f64().unwrap() - 1.2).abs() < 0.01);
}

#[test]
fn history_flags_small_rises_that_each_pass_the_gate() {
    let plan = SMALL.replace("[2]", "[2, 16]").replace("['star']", "['star', 'ring']");
    let commit = |n: i32| {
        save(&format!("commit-{n}"), &simulate(&plan, 16, n as u64, monitored(1.04_f64.powi(n))))
    };
    let studies: Vec<_> = (0..5).map(commit).collect();
    for pair in studies.windows(2) {
        succeed(&["compare", "--threshold", "10"], &[&pair[0], &pair[1]]);
    }
    let out = scratch("history");
    let dirs: Vec<&Path> = [&out].into_iter().chain(&studies).map(PathBuf::as_path).collect();
    let text = succeed(&["history", "--threshold", "10", "--out"], &dirs);
    let verdicts: Vec<_> =
        text.lines().skip(1).take(5).map(|l| l.rsplit(' ').next().unwrap()).collect();
    assert_eq!(verdicts, ["pinned", "steady", "steady", "DRIFT", "DRIFT"]);
    assert!(text.contains("flagged since study 4"), "{text}");
    assert!(read(&out, "figures/history-cg-s.svg").contains("k = 16"));
}

#[test]
fn exports_hold_ratios_in_each_tool_s_shape() {
    let dir = save("export", &simulate(SMALL, 2, 1, monitored(1.5)));
    let export = |format| succeed(&["export", "--format", format], &[&dir]);
    let name = "cg S star k=2 monitored/baseline interleaved";
    let bencher: Value = serde_json::from_str(&export("bencher")).unwrap();
    let [low, value, high] = ["lower_value", "value", "upper_value"]
        .map(|key| bencher[name]["ratio"][key].as_f64().unwrap());
    assert!(1.48 < low && low < value && value < high && high < 1.52);
    let github: Value = serde_json::from_str(&export("github")).unwrap();
    assert_eq!((&github[0]["name"], &github[0]["value"]), (&name.into(), &value.into()));
    assert!(github[0]["unit"] == "ratio" && github[0]["range"].is_string());
    let row = format!("cg,S,2,star,monitored,baseline,interleaved,{value},{low},{high},");
    assert!(export("CSV").lines().nth(1).unwrap().starts_with(&row));
}

#[test]
fn names_stay_text_in_every_output() {
    const NAME: &str = "=<i>\"a|b";
    const MARKDOWN: &str = "=&lt;i&gt;\"a\\|b";
    let mut study = simulate(SMALL, 2, 1, monitored(1.0));
    let plain = save("plain", &study);
    study.plan.name = NAME.into();
    study.hosts[0].machine.cpu = format!("{NAME}\n\x1b[2J");
    study.hosts[0].machine.commit = Some(NAME.into());
    let (dir, out) = (save("named", &study), scratch("named-history"));

    let closing = succeed(&["report"], &[&dir]);
    let compared = protoll(&["compare"], &[&plain, &dir]);
    let history = succeed(&["history", "--out"], &[&out, &plain, &dir]);
    for terminal in [&closing, &compared.out, &compared.err, &history] {
        assert!(!terminal.contains('\x1b'), "{terminal}");
    }
    for markdown in [read(&dir, "report.md"), compared.out, read(&out, "history.md")] {
        assert!(markdown.contains(MARKDOWN), "{markdown}");
        assert!(!markdown.contains("<i>") && !markdown.contains("a|b"), "{markdown}");
    }
    let figure = read(&out, "figures/history-cg-s.svg");
    for markup in [read(&dir, "index.html"), read(&out, "history.html"), figure] {
        assert!(markup.contains("=&lt;i&gt;") && !markup.contains("<i>"));
    }
    let json = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(json(&read(&dir, "summary.json"))["name"], NAME);
    let gate = json(&succeed(&["compare", "--json", "--anyway"], &[&plain, &dir]));
    assert!(gate["warnings"][0].as_str().unwrap().contains(NAME));

    let export = |format, dir: &Path| succeed(&["export", "--format", format], &[dir]);
    for format in ["bencher", "github"] {
        assert_eq!(export(format, &dir), export(format, &plain));
    }
    let csv = export("csv", &dir);
    let record = csv::Reader::from_reader(csv.as_bytes()).records().next().unwrap().unwrap();
    let names: Vec<_> = record.iter().filter(|field| field.contains(NAME)).collect();
    assert_eq!(names.len(), 3);
    assert!(names.iter().all(|name| name.starts_with("'=")));
}

#[test]
fn a_folder_of_rounds_is_reported_and_exported() {
    let (plan, dir) = (SMALL.replace("[2]", "[1, 2]"), scratch("rounds"));
    for round in 0..8 {
        simulate(&plan, 2, round, monitored(1.02)).save(&dir.join(round.to_string())).unwrap();
    }
    assert!(succeed(&["report"], &[&dir]).contains("2 within"));
    assert!(read(&dir, "report.md").contains("8 rounds, each counted as one run"));
    let export = |only| protoll(&["export", "--format", "csv", "--only", only], &[&dir]);
    let rows = export("k=2,monitored").out;
    let rows: Vec<Vec<_>> = rows.lines().skip(1).map(|row| row.split(',').collect()).collect();
    assert_eq!((rows.len(), rows[0][2], rows[0][11]), (1, "2", "8"));
    assert!((rows[0][7].parse::<f64>().unwrap() - 1.02).abs() < 0.003);
    assert_eq!(export("ring").status, 2);
}
