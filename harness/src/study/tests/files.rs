//! The folder: interruptions, edits, locks and shards.

use super::*;
use std::path::PathBuf;

const SMALL: &str = "workloads = ['cg']\nthreads = [2]\nprotocols = ['star']\n\
                     variants = ['monitored']\nmin_runs = 6\nseconds = 0.01";

fn resume(dir: &Path, runner: &mut Mock) -> Result<()> {
    let (mut writer, study) = Writer::resume(dir, |_| Ok(()))?;
    measure(&study, &mut writer, runner)
}

#[test]
fn resuming_from_any_cut_gives_the_uninterrupted_samples() {
    let dir = tempfile::tempdir().unwrap();
    // A batch that was cut short is not taken up again, so only the batches' numbers may differ.
    let runs = |study: Study| {
        Vec::from_iter(study.samples.into_iter().map(|sample| Sample { batch: None, ..sample }))
    };
    let all = runs(measured(&unmeasured(SMALL), dir.path()));
    let file = dir.path().join("samples.csv");
    let whole = fs::read_to_string(&file).unwrap();
    // Every byte of the header, an interleaved run and a block, and then a sprinkling.
    for cut in (0..=whole.len()).filter(|cut| *cut < 420 || (whole.len() - cut).is_multiple_of(53))
    {
        fs::write(&file, &whole[..cut]).unwrap();
        let rows = whole[..cut].matches("true").count();
        assert!(rows - Study::open(dir.path()).unwrap().samples.len() <= 1, "cut at {cut}");
        resume(dir.path(), &mut Mock::default()).unwrap();
        assert_eq!(runs(Study::open(dir.path()).unwrap()), all, "cut at {cut}");
    }
    let mut runner = Mock::default();
    resume(dir.path(), &mut runner).unwrap();
    assert_eq!(runner.runs, 0);
}

#[test]
fn a_wrong_answer_is_a_failure_and_no_sample() {
    let dir = tempfile::tempdir().unwrap();
    unmeasured(&format!("{SMALL}\nmethod = 'whole'")).save(dir.path()).unwrap();
    let error = resume(dir.path(), &mut Mock { runs: 0, wrong_at: Some(4) }).unwrap_err();
    assert!(is_failure(&error) && format!("{error:#}").contains("cg S star k=2"), "{error:#}");
    assert_eq!(Study::open(dir.path()).unwrap().samples.len(), 3);
}

#[test]
fn files_saved_by_an_editor_read_like_clean_ones() {
    let dir = tempfile::tempdir().unwrap();
    let clean = measured(&unmeasured(SMALL), dir.path()).summary().to_json();
    for name in ["plan.toml", "machine.json", "samples.csv"] {
        let text = fs::read_to_string(dir.path().join(name)).unwrap();
        let saved = format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n\r\n"));
        fs::write(dir.path().join(name), saved).unwrap();
    }
    assert_eq!(Study::open(dir.path()).unwrap().summary().to_json(), clean);
    resume(dir.path(), &mut Mock::default()).unwrap();
    assert_eq!(Study::open(dir.path()).unwrap().summary().to_json(), clean);
}

#[test]
fn damage_is_refused_and_left_as_it_is() {
    let dir = tempfile::tempdir().unwrap();
    measured(&unmeasured(SMALL), dir.path());
    let text = |name: &str| fs::read_to_string(dir.path().join(name)).unwrap();
    let row = format!("{}\n", text("samples.csv").lines().nth(1).unwrap());
    for (name, from, to, expected) in [
        ("samples.csv", ",true", ",false", "samples.csv:2:1"),
        ("samples.csv", ",true", "", "expected 24 fields"),
        ("samples.csv", "cg,S,2", "cg,S,two", "`threads`"),
        ("samples.csv", "cg,S,2", "cg,S,3", "no cell `cg S star k=3`"),
        ("samples.csv", ",1,100,", ",0,100,", "above 0"),
        ("samples.csv", "step_ns", "step", "header with `step_ns`"),
        ("samples.csv", &row, "", "no sample of monitored"),
        ("samples.csv", &row, &row.repeat(2), "two samples"),
        ("plan.toml", "format = 1", "format = 2", "newer than"),
        ("machine.json", "\"format\": 1", "\"format\": 2", "newer than"),
        ("machine.json", "\"shards\": 1", "\"shards\": 0", "shards"),
        ("machine.json", "\"seed\": 0", "\"seed\": no", "machine.json:10:"),
    ] {
        let good = text(name);
        let bad = good.replacen(from, to, 1);
        fs::write(dir.path().join(name), &bad).unwrap();
        let message = message(resume(dir.path(), &mut Mock::default()));
        assert!(message.contains(expected), "{to}: {message}");
        assert_eq!(text(name), bad);
        fs::write(dir.path().join(name), good).unwrap();
    }
}

#[test]
fn a_study_has_one_writer_and_is_never_overwritten() {
    let dir = tempfile::tempdir().unwrap();
    let study = unmeasured(SMALL);
    let writer = Writer::create(dir.path(), &study).unwrap();
    assert!(message(resume(dir.path(), &mut Mock::default())).contains("another process"));
    drop(writer);
    assert!(message(study.save(dir.path())).contains("already holds a study"));

    let other = tempfile::tempdir().unwrap();
    fs::write(other.path().join("index.html"), "mine").unwrap();
    assert!(message(study.save(other.path())).contains("index.html already exists"));
    assert_eq!(other.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_start_that_was_cut_short_can_start_again() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("samples.csv"), "").unwrap();
    fs::write(dir.path().join("machine.json"), "{").unwrap();
    assert!(measured(&unmeasured(SMALL), dir.path()).is_finished());
}

#[test]
fn a_shard_has_whole_curves_unless_its_release_dealt_single_cells() {
    let mut study = unmeasured("workloads = ['cg', 'is']\nthreads = [2, 4]");
    (study.hosts[0].shard, study.hosts[0].shards) = (2, 3);
    let cells = |study: &Study| Vec::from_iter(study.tasks().iter().map(|it| it.cell.to_string()));
    assert_eq!(cells(&study), ["cg S ring k=2", "cg S ring k=4"]);
    study.hosts[0].by_curve = false;
    assert_eq!(cells(&study), ["cg S star k=4", "is S star k=2", "is S ring k=4"]);
}

#[test]
fn shards_merge_into_the_whole_and_keep_their_machines() {
    let root = tempfile::tempdir().unwrap();
    let whole = unmeasured("threads = [2]\nseconds = 0.01");
    let shard = |number: usize| {
        let mut study = whole.clone();
        (study.hosts[0].shard, study.hosts[0].shards) = (number, 3);
        study.hosts[0].machine.cpu = format!("node {number}");
        study
    };
    let dirs: Vec<PathBuf> = (1..=3).map(|number| root.path().join(number.to_string())).collect();
    for (dir, number) in dirs.iter().zip(1..) {
        assert!(measured(&shard(number), dir).summary().finished_cells < 8);
    }
    let join = |order: &[usize]| merge(&order.iter().map(|&i| dirs[i].clone()).collect::<Vec<_>>());
    join(&[2, 0, 1]).unwrap().save(&root.path().join("all")).unwrap();
    let merged = Study::open(&root.path().join("all")).unwrap();
    let (summary, unsplit) =
        (merged.summary(), measured(&whole, &root.path().join("one")).summary());
    let figures = |summary: &Summary| -> Vec<_> {
        summary.comparisons.iter().map(|found| (found.cell.clone(), found.estimate())).collect()
    };
    assert_eq!(figures(&summary), figures(&unsplit));
    let third = summary.comparisons.iter().find(|found| found.cell.to_string() == "ft S star k=2");
    assert_eq!(merged.hosts[third.unwrap().shard - 1].machine.cpu, "node 3");

    let refusal = message(join(&[0, 0]));
    for fault in ["1/3 is repeated", "2/3 is missing", "3/3 is missing"] {
        assert!(refusal.contains(fault), "{refusal}");
    }
    let with = |study: Study, name: &str| {
        study.save(&root.path().join(name)).unwrap();
        message(merge(&[dirs[0].clone(), dirs[1].clone(), root.path().join(name)]))
    };
    assert!(with(shard(3), "begun").contains("unfinished"));
    let stricter = Study { plan: Plan { budget: 1.0, ..whole.plan.clone() }, ..shard(3) };
    assert!(with(stricter, "stricter").contains("`budget = 1.0`"));
    assert!(with(whole.clone(), "unsplit").contains("one of 3 shards"));
}
