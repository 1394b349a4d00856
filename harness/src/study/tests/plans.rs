//! Plans, and the runs that they lead to.

use super::*;
use clap::Parser;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    settings: Settings,
}

fn built_in(name: &str, flags: &str) -> Plan {
    let flags = Flags::parse_from(["study"].into_iter().chain(flags.split_whitespace()));
    Settings::load(Path::new(name)).unwrap().resolve(&flags.settings).unwrap()
}

fn series(task: &Task) -> String {
    task.series.iter().map(Series::to_string).collect::<Vec<_>>().join(" ")
}

#[test]
fn built_in_plans_have_their_cells_and_read_back_as_stored() {
    for (name, cells) in [("paper", 64 + 24 + 8 + 9), ("Micro", 48), ("monitors", 8)] {
        assert_eq!(built_in(name, "--cores 16").cells().len(), cells, "{name}");
    }
    for name in ["quick", "paper", "micro", "monitors"] {
        let original = built_in(name, "--seed 7 --spin 50us");
        assert_eq!(plan(&original.to_toml().unwrap()), original);
    }
}

#[test]
fn paper_measures_the_threads_that_fit_unless_asked_for_more() {
    let threads = |flags| built_in("paper", flags).matrices.remove(0).threads;
    assert_eq!([threads("--cores 1"), threads("--cores 5")], [vec![2], vec![2, 4]]);
    assert_eq!(threads("--cores 2 --threads 8"), [8]);
}

#[test]
fn threads_default_to_the_cores_up_to_sixteen() {
    assert_eq!(settings::default_threads(1), [1]);
    assert_eq!(settings::default_threads(6), [1, 2, 4, 6]);
    assert_eq!(settings::default_threads(64), [1, 2, 4, 8, 16]);
}

#[test]
fn flags_override_every_matrix_and_workloads_keep_theirs() {
    let plan = built_in("paper", "--workloads SOLO,cg --classes s --threads 3,3 --seconds 1");
    let cells: Vec<_> = plan.cells().iter().map(|(cell, _)| cell.to_string()).collect();
    let solo = ["solo ring k=3", "solo relay k=3", "solo star k=3"];
    assert_eq!(cells, [&["cg S star k=3", "cg S ring k=3"][..], &solo].concat());
    assert!(plan.matrices.iter().all(|matrix| (matrix.seconds, matrix.max_runs) == (1.0, None)));
}

#[test]
fn each_variant_is_paired_with_its_references() {
    for (variants, expected) in [
        (r#"["monitored"]"#, "monitored/baseline whole"),
        (r#"["unchecked", "ltl"]"#, "ltl/unchecked whole"),
        (r#"["unchecked"]"#, "unchecked/baseline whole"),
        (r#"["rayon", "control", "delayed"]"#, "control/baseline delayed/baseline whole"),
        (r#"["baseline", "unchecked", "hml"]"#, "hml/baseline hml/unchecked whole"),
    ] {
        assert_eq!(series(&unmeasured(&format!("variants = {variants}")).tasks()[0]), expected);
    }
    let alone = unmeasured("variants = ['rayon']\nmethod = 'interleaved'");
    assert!(message(check_runnable(&alone, &Catalog::default())).contains("--method whole"));
}

#[test]
fn paper_is_brief_only_where_it_is_oversubscribed() {
    let mut study = Study::simulate(built_in("paper", "--workloads cg --cores 16"), |_, _, _| 1.0);
    study.hosts[0].usable_cores = 4;
    let tasks = study.tasks();
    assert_eq!(series(&tasks[1]), "monitored/baseline monitored/unchecked control/baseline whole");
    assert_eq!((series(&tasks[2]).as_str(), tasks[2].max_runs), ("monitored/baseline whole", 10));
    assert_eq!(tasks[2].names(), ["rayon", "baseline", "monitored"]);
}

#[test]
fn a_bad_plan_is_refused_with_its_cause() {
    for (text, expected) in [
        ("seconds = 1\n\nthread = [2]", "test.toml:3:1"),
        ("thread = [2]", "Did you mean `threads`?"),
        ("seconds = 1\n# monitred\nvariants = ['ltl',\n 'monitred']", "test.toml:4:3"),
        ("variants = ['monitred']", "Did you mean `monitored`?"),
        ("protocols = ['rnig']", "Did you mean `ring`?"),
        ("budget = 1\n[matrix]\nbudget = 2", "test.toml:3:1"),
        ("[matrix]\n\nclases = []", "test.toml:3:1"),
        ("name = 'a'\nmin_runs = 5", "test.toml:2:1"),
        ("seconds = 'soon'", "such as 5 or 5s"),
        ("budgets = { memroy = 1 }", "Did you mean `memory`?"),
        (
            "[[command]]\nname = 'a'\nrun = 'a'\n[[command]]\nname = 'b'\nrun = 'b'\npin = true",
            "test.toml:5:9",
        ),
        ("[[matrix]]\nclases = []", "unknown field `clases`"),
        ("name = 'é'\nclasses = ['W', 'Z']", "test.toml:2:"),
        ("\r\n", "is empty"),
        ("method = 'both'", "expected one of interleaved, whole"),
        ("cpus = []", "expected CPUs"),
        ("cpus = 4", "expected CPUs"),
        ("cpus = [0, -1]", "is not a CPU"),
        ("threads = [0]", "from 1"),
        ("threads = [1025]", "limit of 1024"),
        ("threads = []", "`threads` is empty"),
        ("seconds = nan", "above 0"),
        ("budget = -100", "percentage"),
        ("grains = ['0us']", "from 1ns"),
        ("workloads = ['fanout']\nprotocols = ['ring']", "fanout needs `star`"),
        ("spin = 1", "such as 1ms"),
        ("variants = ['mine']", "unknown variant `mine`; expected one of rayon,"),
        ("[variant.'a/b']", "cannot have '/'"),
        ("[variant.'a,b']", "cannot have ','"),
        ("[variant.'<b>']", "cannot have '<'"),
        ("[variant.'=1']", "cannot have '='"),
        ("[variant.'-1']", "start with a letter"),
        ("[variant.LTL]", "is built in"),
        ("[variant.a]\n[variant.A]", "two variants"),
        ("[variant.a]\ncheck = ['a.txt']", "expected a .protocol"),
        ("[variant.a]\nbase = 'a'", "the base of `a`"),
        ("[variant.a]\nbase = 'baseline'", "the base of `a`"),
        ("[variant.a]\ninline = true", "unknown field `inline`"),
        ("[own.'a/b']\nvariants = ['x']", "the workload `a/b` cannot"),
        ("[own.a]\nvariants = ['control']", "is built in"),
        ("min_runs = 5", "needs 6 runs"),
        ("max_runs = 9", "less than 10"),
        ("protocols = ['relay']", "only for idle, solo and grain"),
        ("[[matrix]]\nbudget = 1", "whole plan"),
        ("format = 2\nnew_key = 1", "upgrade protoll"),
        (&"[[matrix]]\n".repeat(1001), "limit of 1000"),
    ] {
        let message = message(Plan::parse("test.toml", text));
        assert!(message.contains(expected), "{text}: {message}");
    }
}

#[test]
fn units_and_a_single_table_mean_what_they_say() {
    let typed = plan("budget = '2.5%'\n[matrix]\nseconds = '1m 5s'\ndeadline = '500ms'");
    assert_eq!(typed, plan("budget = 2.5\n[[matrix]]\nseconds = 65\ndeadline = 0.5"));
}

#[test]
fn names_are_read_in_any_letter_case_and_cpus_in_either_form() {
    let typed = plan("threads = [1]\nplacement = 'Spread'\nbudgets = { CPU = 9 }\ncpus = '0-1'");
    assert_eq!(typed, plan("threads = [1]\nplacement = 'spread'\nbudgets.cpu = 9\ncpus = [1, 0]"));
}

#[test]
fn a_plan_keeps_any_choice_of_its_cells_as_they_were() {
    let own = "threads = [1, 3]\n[own.mine]\nvariants = ['a']\nthreaded = true\nsizes = [5, 7]";
    let mut rng = fastrand::Rng::with_seed(1);
    for whole in [built_in("paper", "--cores 4"), plan(own)] {
        let cells = |plan: &Plan| {
            Vec::from_iter(plan.cells().into_iter().map(|(cell, it)| (cell, it.seconds)))
        };
        let mut chosen = cells(&whole);
        chosen.retain(|_| rng.bool());
        let mut kept = whole.clone();
        kept.retain(|cell| chosen.iter().any(|(it, _)| it == cell));
        assert!(!chosen.is_empty() && cells(&kept) == chosen);
        assert_eq!(plan(&kept.to_toml().unwrap()), kept);
    }
}

#[test]
fn a_plan_that_could_not_be_read_back_is_refused_before_any_work() {
    let mut study = unmeasured("workloads = ['solo']\nthreads = [2]");
    study.plan.matrices[0].threads = Vec::from_iter(1..=600);
    study.plan.retain(|cell| cell.threads > 1);
    assert!(message(check_runnable(&study, &Catalog::default())).contains("too large to store"));
}

#[test]
fn a_series_ends_by_time_between_its_fewest_and_most_runs() {
    for (limits, pairs) in [
        ("seconds = 0.01", 10),
        ("seconds = 0.25", 25),
        ("seconds = 9\nmax_runs = 12", 12),
        ("seconds = 9\nmax_runs = 12\nmin_timed = 0.24", 30),
        ("seconds = 0.2\nmax_runs = 12\nmin_timed = 9", 20),
    ] {
        let dir = tempfile::tempdir().unwrap();
        let cell =
            "workloads = ['is']\nthreads = [2]\nprotocols = ['star']\nvariants = ['monitored']";
        let study = unmeasured(&format!("{cell}\nmethod = 'interleaved'\n{limits}"));
        let forecast = dry_run(&study, &mut Mock::default()).unwrap();
        assert!(forecast.contains("is S star k=2") && forecast.contains("1 cell,"), "{forecast}");
        let study = measured(&study, dir.path());
        assert_eq!(study.summary().comparisons[0].pairs, pairs, "{limits}");
        assert!(dry_run(&study, &mut Mock::default()).unwrap().contains("0 cells"));
    }
}

#[test]
fn whole_blocks_are_shuffled() {
    let dir = tempfile::tempdir().unwrap();
    let study = unmeasured("workloads = ['is']\nthreads = [2]\nmethod = 'Whole'\nseconds = 1");
    let study = measured(&study, dir.path());
    let firsts = study.samples.chunks(4).map(|block| &block[0].variant);
    assert_eq!(firsts.collect::<std::collections::HashSet<_>>().len(), 4);
}
