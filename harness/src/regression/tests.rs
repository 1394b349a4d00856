//! The gate on simulated studies, whose true change is known.

use super::evidence::Test;
use super::*;
use crate::study::{Placement, Plan, Sample, Series, Spin, Study};

const PLAN: &str = "workloads = ['cg', 'mg']\nclasses = ['S']\nthreads = [2]\n\
                    protocols = ['star', 'ring']\nvariants = ['baseline', 'monitored']\n\
                    method = 'interleaved'\nmin_runs = 60\n";

/// A study in which the monitor multiplies the time of `cg S star` by `cost`, and each time is off
/// by up to `noise`.
fn study(seed: u64, cost: f64, noise: f64) -> Study {
    let mut random = fastrand::Rng::with_seed(seed);
    Study::simulate(Plan::parse("gate.toml", PLAN).unwrap(), |cell, variant, _| {
        let dearer = variant == "monitored" && cell.to_string() == "cg S star k=2";
        (if dearer { cost } else { 1.0 }) * (noise * (2.0 * random.f64() - 1.0)).exp()
    })
}

fn side(study: Study) -> Side {
    Side::new(study)
}

fn rules(thresholds: &[&str], budgets: &[&str]) -> Rules {
    let [thresholds, budgets] =
        [thresholds, budgets].map(|all| all.iter().map(|it| it.parse().unwrap()).collect());
    Rules { thresholds, budgets, ..Rules::default() }
}

fn verdict(old: Study, new: Study, budgets: &[&str]) -> Outcome {
    compare(&side(old), &side(new), &rules(&[], budgets)).unwrap().verdict
}

#[test]
fn a_rise_is_judged_against_the_threshold() {
    for (cost, noise, expected) in [
        (0.7, 0.01, Outcome::Passed),
        (1.07, 0.01, Outcome::Passed),
        (1.2, 0.01, Outcome::Regressed),
        (1.0, 0.5, Outcome::Inconclusive),
    ] {
        let (old, new) = (side(study(1, 1.0, noise)), side(study(2, cost, noise)));
        assert_eq!(first(&old, &new, &rules(&["10"], &[])).0, expected, "{cost}");
    }
}

#[test]
fn by_default_an_overhead_may_rise_by_a_quarter_or_a_point_and_not_past_the_budget() {
    let (passed, regressed) = ((Outcome::Passed, None), (Outcome::Regressed, None));
    for (old, new, expected) in [
        (1.003, 1.011, passed),
        (1.003, 1.016, regressed),
        (1.003, 1.063, regressed),
        (1.09, 1.11, passed),
        (1.09, 1.15, regressed),
        (3.0, 3.4, passed),
        (3.0, 3.6, regressed),
        (1.046, 1.054, (Outcome::Regressed, Some(Reason::Budget))),
        (1.052, 1.06, passed),
        (1.05, 1.05, passed),
    ] {
        let (before, after) = (side(study(1, old, 0.001)), side(study(2, new, 0.001)));
        assert_eq!(first(&before, &after, &Rules::default()), expected, "{old} to {new}");
    }
}

#[test]
fn a_cell_with_only_messages_may_rise_by_a_tenth() {
    let solo = |cost: f64| {
        let plan = Plan::parse("solo.toml", &PLAN.replace("'cg', 'mg'", "'solo'")).unwrap();
        side(Study::simulate(plan, |_, variant, _| if variant == "monitored" { cost } else { 1.0 }))
    };
    let judge = |cost| first(&solo(1.0), &solo(cost), &Rules::default()).0;
    assert_eq!([1.09, 1.11].map(judge), [Outcome::Passed, Outcome::Regressed]);
}

#[test]
fn times_count_only_where_the_sides_ran_in_turn() {
    let rounds = |cost: f64, seed: u64, slowness: f64, started: &str| {
        in_rounds((0..12).map(|round| {
            let mut study = study(seed + round, cost, 0.001);
            study.samples.iter_mut().for_each(|sample| sample.step_ns *= slowness);
            study.hosts[0].started = format!("{started}T00:00:{round:02}Z");
            study
        }))
    };
    let old = rounds(1.09, 0, 1.0, "2000-01-01");
    let [ahead, faster] =
        [(0, 1.0), (50, 0.25)].map(|(seed, slowness)| rounds(0.5, seed, slowness, "2000-01-01"));
    assert_eq!(first(&ahead, &faster, &Rules::default()), (Outcome::Passed, None));
    let judge = |slowness, day| first(&old, &rounds(1.09, 50, slowness, day), &Rules::default());
    assert_eq!(judge(4.0, "2000-01-01"), (Outcome::Regressed, Some(Reason::ExtraTime)));
    assert_eq!([judge(1.1, "2000-01-01"), judge(4.0, "2000-01-02")], [(Outcome::Passed, None); 2]);
}

#[test]
fn the_columns_of_a_row_agree() {
    let rounds = |seed: u64, cost| in_rounds((0..9).map(|it| study(seed + it, cost, 0.3)));
    for change in compare(&rounds(0, 1.09), &rounds(50, 1.07), &Rules::default()).unwrap().changes {
        let points = 100.0 * (change.new - change.old.unwrap());
        assert!((change.points(change.change).unwrap().value - points).abs() < 1e-9);
        let ns = change.new_extra_ns - change.old_extra_ns.unwrap();
        assert_eq!(change.extra_change_ns.map(|it| it.value), (change.new > 1.0).then_some(ns));
        assert_eq!(change.new > 1.0, change.new_extra_ns > 0.0);
    }
}

fn leeway(only_shared: bool, anyway: bool) -> Rules {
    Rules { only_shared, anyway, ..Rules::default() }
}

#[test]
fn other_conditions_give_no_verdict_unless_it_is_asked_for() {
    let old = side(study(1, 1.0, 0.001));
    type Edit = fn(&mut Study);
    let changes: [(&str, Edit); 6] = [
        ("is “Abacus”", |it| it.hosts[0].machine.cpu = "Abacus".into()),
        ("huge pages", |it| it.hosts[0].machine.huge_pages = Some("sometimes".into())),
        ("compiler", |it| it.hosts[0].machine.compiler = "rustc 9".into()),
        ("flags", |it| it.hosts[0].machine.flags = "-Cfast".into()),
        ("placement", |it| it.plan.placement = Some(Placement::Spread)),
        ("spin was “1ms”", |it| it.plan.matrices[0].spin = Some(Spin(None))),
    ];
    for (word, change) in changes {
        for (cost, outcome) in [(1.0, Outcome::Passed), (1.2, Outcome::Regressed)] {
            let mut new = study(2, cost, 0.001);
            change(&mut new);
            let new = side(new);
            let unknown = (Outcome::Inconclusive, Some(Reason::Conditions));
            assert_eq!(first(&old, &new, &Rules::default()), unknown, "{word}");
            let asked = compare(&old, &new, &leeway(false, true)).unwrap();
            assert_eq!(asked.verdict, outcome, "{word}");
            assert!(asked.warnings.len() == 1 && asked.warnings[0].contains(word), "{word}");
            // A revision's build is part of its change, but how it is measured is not.
            let gated = first(&old, &new, &Rules { is_of_revisions: true, ..Rules::default() });
            assert_eq!(gated == unknown, word.starts_with("spin") || word == "placement");
            // A budget asks nothing of the old side.
            let capped = first(&old, &new, &rules(&[], &["5"])).0;
            assert_eq!(capped, outcome.max(Outcome::Inconclusive), "{word}");
        }
    }
}

#[test]
fn each_shard_and_each_round_is_held_to_its_own_machine() {
    let on = |seed, cpus: &[&str]| {
        let mut study = study(seed, 1.0, 0.001);
        let first = study.hosts.remove(0);
        for (cpu, shard) in cpus.iter().zip(1..) {
            let mut host = crate::study::Host { shard, shards: cpus.len(), ..first.clone() };
            host.machine.cpu = cpu.to_string();
            study.hosts.push(host);
        }
        study
    };
    assert_eq!(verdict(on(1, &["a", "b"]), on(2, &["a", "b"]), &[]), Outcome::Passed);
    assert_eq!(verdict(on(1, &["a", "b"]), on(2, &["b", "a"]), &[]), Outcome::Inconclusive);
    let rounds = |last| in_rounds((0..6).map(|it| on(it, &[if it == 5 { last } else { "a" }])));
    let judge = |last| first(&rounds("b"), &rounds(last), &Rules::default()).0;
    assert_eq!(["b", "c"].map(judge), [Outcome::Passed, Outcome::Inconclusive]);
}

#[test]
fn a_machine_that_is_slower_today_is_no_regression() {
    let mut new = study(2, 1.0, 0.001);
    new.samples.iter_mut().for_each(|sample| sample.step_ns *= 3.0);
    new.hosts[0].machine.memory_bytes = Some(1);
    let gate = compare(&side(study(1, 1.0, 0.001)), &side(new), &Rules::default()).unwrap();
    assert_eq!((gate.verdict, gate.warnings.len()), (Outcome::Passed, 0));
}

#[test]
fn with_one_link_order_a_verdict_must_hold_for_any() {
    let built = |seed, cost, binary: &str| {
        let mut study = study(seed, cost, 0.001);
        (study.hosts[0].one_link_order, study.hosts[0].binary) = (true, binary.into());
        side(study)
    };
    let judge =
        |cost, binary, rules: &Rules| first(&built(1, 1.0, "a"), &built(2, cost, binary), rules);
    let (passed, regressed) = ((Outcome::Passed, None), (Outcome::Regressed, None));
    let unknown = (Outcome::Inconclusive, Some(Reason::LinkOrder));
    let found = [1.03, 1.05, 1.15, 1.18].map(|cost| judge(cost, "b", &rules(&["10"], &[])));
    assert_eq!(found, [passed, unknown, unknown, regressed]);
    assert_eq!(judge(1.03, "b", &leeway(false, true)), regressed);
    assert_eq!(judge(1.0, "a", &Rules::default()), passed);

    // The smaller margin for one stretch of time does not replace it.
    let mut old = built(1, 1.0, "a");
    old.is_batched = false;
    assert_eq!(first(&old, &built(2, 1.05, "b"), &rules(&["10"], &[])), unknown);
}

#[test]
fn a_study_from_one_stretch_of_time_shows_only_what_would_hold_at_any() {
    let judge = |workload, cost: f64, rules: &Rules| {
        let [mut old, new] = [1.0, cost].map(|cost| {
            let plan = Plan::parse("gate.toml", &PLAN.replace("'cg', 'mg'", workload)).unwrap();
            side(Study::simulate(plan, |_, it, _| if it == "monitored" { cost } else { 1.0 }))
        });
        old.is_batched = false;
        first(&old, &new, rules)
    };
    let (passed, regressed) = ((Outcome::Passed, None), (Outcome::Regressed, None));
    let unknown = (Outcome::Inconclusive, Some(Reason::Stretch));
    let found = [0.99, 1.005, 1.015, 1.03].map(|cost| judge("'cg'", cost, &Rules::default()));
    assert_eq!(found, [passed, unknown, unknown, regressed]);
    let found = [0.7, 1.01, 1.36, 1.7].map(|cost| judge("'solo'", cost, &Rules::default()));
    assert_eq!(found, [passed, unknown, unknown, regressed]);
    assert_eq!(judge("'solo'", 1.36, &leeway(false, true)), regressed);
}

#[test]
fn a_ratio_that_the_new_side_lacks_is_named_and_is_no_pass() {
    let planned = |seed: f64, from, to| {
        let plan = Plan::parse("gate.toml", &PLAN.replace(from, to)).unwrap();
        side(Study::simulate(plan, |_, _, _| seed))
    };
    let (old, fewer) = (planned(1.0, "", ""), planned(2.0, ", 'mg'", ""));
    let gate = compare(&old, &fewer, &Rules::default()).unwrap();
    assert_eq!(gate.verdict, Outcome::Inconclusive);
    let named = ": mg S star k=2 monitored/baseline, mg S ring k=2 monitored/baseline";
    assert!(gate.warnings[0].ends_with(named), "{:?}", gate.warnings);
    assert_eq!(first(&old, &fewer, &leeway(true, false)).0, Outcome::Passed);
    assert_eq!(first(&fewer, &old, &Rules::default()).0, Outcome::Passed);

    for (from, to, by_default) in [
        ("'monitored'", "'monitored', 'causal'", Outcome::Inconclusive),
        ("'monitored'", "'monitored', 'control'", Outcome::Passed),
        ("[2]", "[2, 32]", Outcome::Passed),
    ] {
        let more = planned(2.0, from, to);
        let judge = |require_all| first(&more, &old, &Rules { require_all, ..Rules::default() }).0;
        assert_eq!([false, true].map(judge), [by_default, Outcome::Inconclusive], "{to}");
    }
}

#[test]
fn a_study_passes_against_itself_however_noisy() {
    let noisy = study(1, 3.0, 2.0);
    let (mut crowded, mut begun) = (noisy.clone(), noisy.clone());
    crowded.hosts[0].usable_cores = 1;
    begun.samples.truncate(50);
    for study in [noisy, crowded, begun] {
        let gate = compare(&side(study.clone()), &side(study), &rules(&["0"], &[])).unwrap();
        assert_eq!(gate.verdict, Outcome::Passed);
    }
}

#[test]
fn oversubscribed_and_unfinished_studies_cannot_pass() {
    let (mut crowded, mut unfinished) = (study(2, 2.0, 0.01), study(2, 1.0, 0.01));
    crowded.hosts[0].usable_cores = 1;
    unfinished.samples.retain(|sample| sample.cell.workload == "mg");
    // Cells take turns, so one that failed halfway has every ratio.
    let mut halfway = study(2, 1.0, 0.001);
    halfway.samples.retain(|sample| sample.run <= 30);
    for new in [crowded, unfinished, halfway] {
        assert_eq!(verdict(study(1, 1.0, 0.01), new, &[]), Outcome::Inconclusive);
    }
}

#[test]
fn budgets_count_only_when_given_and_the_last_match_wins() {
    let judge = |budgets| verdict(study(1, 1.3, 0.01), study(2, 1.3, 0.01), budgets);
    assert_eq!(judge(&[]), Outcome::Passed);
    assert_eq!(judge(&["5"]), Outcome::Regressed);
    assert_eq!(judge(&["ring=5%"]), Outcome::Passed);
    assert_eq!(judge(&["5", "CG s star k=2=40"]), Outcome::Passed);
    assert_eq!(judge(&["cg,star=40", "monitored/baseline=5"]), Outcome::Regressed);
    let side = side(study(1, 1.0, 0.01));
    let error = compare(&side, &side, &rules(&[], &["ft=5"])).err().unwrap();
    assert_eq!(error.to_string(), "the budget `ft=5` matches no cell of the new study");
    for bad in ["", "cg=", "-100", "NaN", "inf", "1,5"] {
        assert!(bad.parse::<Bound>().is_err(), "{bad}");
    }
}

#[test]
fn many_cells_do_not_add_up_to_a_false_alarm() {
    let [near, clear] = [(0.01, false), (0.999, true)]
        .map(|(p_value, is_clear)| vec![Test { figure: None, p_value, is_clear }]);
    assert_eq!(judge(&[near.clone(), Vec::new()]), [Some((Verdict::Over, None)), None]);
    assert_eq!(
        judge(&[near, clear.clone(), clear])[..2],
        [Some((Verdict::Inconclusive, None)), Some((Verdict::Within, None))]
    );
}

#[test]
fn rounds_cancel_drift_that_both_sides_share() {
    let rounds = |seed: u64, count: u32, cost: f64| {
        let round = |n: u32| study(seed + u64::from(n), cost * 1.3_f64.powi(n as i32), 0.01);
        in_rounds((0..count).map(round))
    };
    let judge = |count, cost| {
        compare(&rounds(0, count, 1.0), &rounds(100, count, cost), &rules(&["10"], &[]))
            .unwrap()
            .verdict
    };
    assert_eq!(judge(10, 1.0), Outcome::Passed);
    assert_eq!(judge(10, 1.2), Outcome::Regressed);
    assert_eq!(judge(3, 1.2), Outcome::Inconclusive);
    assert!(compare(&rounds(0, 6, 1.0), &rounds(0, 7, 1.0), &Rules::default()).is_err());
}

#[test]
fn rounds_of_different_binaries_need_the_same_known_commit() {
    for (commits, are_rounds) in [
        ([Some("1a"), Some("1a")], true),
        ([Some("1a-dirty-2b"), Some("1a-dirty-2b")], true),
        ([Some("1a"), Some("2b")], false),
        ([Some("1a-dirty"), Some("1a-dirty")], false),
        ([Some("unknown"), Some("unknown")], false),
        ([None, None], false),
    ] {
        let rounds = commits.into_iter().zip(["one", "other"]).map(|(commit, binary)| {
            let mut round = study(1, 1.0, 0.01);
            let host = &mut round.hosts[0];
            (host.binary, host.machine.commit) = (binary.into(), commit.map(Into::into));
            Ok((round, binary.into()))
        });
        assert_eq!(Study::from_rounds("rounds", rounds).is_ok(), are_rounds, "{commits:?}");
    }
}

#[test]
fn rounds_are_finished_whatever_time_their_plan_asks_of_a_series() {
    let plan = Plan::parse("timed.toml", &format!("{PLAN}min_timed = 1")).unwrap();
    let rounds = in_rounds((0..6).map(|_| Study::simulate(plan.clone(), |_, _, _| 0.01)));
    assert!(rounds.is_finished && rounds.ratios().all(|it| it.verdict == Some(Verdict::Within)));
}

fn in_rounds(studies: impl Iterator<Item = Study>) -> Side {
    let rounds = studies.zip(0..).map(|(study, name)| Ok((study, name.to_string().into())));
    side(Study::from_rounds("rounds", rounds).unwrap())
}

/// The same study, after a change to the monitor's samples in `cg S star`.
fn changed(mut study: Study, change: impl Fn(&mut Sample)) -> Study {
    let is_chosen =
        |it: &&mut Sample| it.variant == "monitored" && it.cell.to_string() == "cg S star k=2";
    study.samples.iter_mut().filter(is_chosen).for_each(change);
    study
}

fn first(old: &Side, new: &Side, rules: &Rules) -> (Outcome, Option<Reason>) {
    let gate = compare(old, new, rules).unwrap();
    (gate.verdict, gate.changes[0].reason.or(gate.changes[0].budget_reason))
}

#[test]
fn pauses_that_leave_the_typical_step_alone_are_a_regression() {
    let pausing = |seed| changed(study(seed, 1.0, 0.01), |sample| sample.total_ns *= 3);
    let by_total = (Outcome::Regressed, Some(Reason::Total));
    let (old, new) = (side(study(1, 1.0, 0.01)), side(pausing(2)));
    assert_eq!(first(&old, &new, &Rules::default()), by_total);
    assert_eq!(first(&new, &new, &rules(&[], &["5"])), by_total);
    let old = in_rounds((0..10).map(|seed| study(seed, 1.0, 0.01)));
    assert_eq!(first(&old, &in_rounds((10..20).map(pausing)), &Rules::default()), by_total);
}

#[test]
fn stalls_of_the_host_are_never_a_regression() {
    let stalled = changed(study(2, 1.0, 0.01), |it| it.total_ns *= if it.run < 3 { 50 } else { 1 });
    let found = first(&side(study(1, 1.0, 0.01)), &side(stalled), &rules(&[], &["5"]));
    assert_eq!(found, (Outcome::Inconclusive, Some(Reason::Total)));
}

#[test]
fn a_stall_that_can_only_favour_the_new_side_does_not_keep_it_from_passing() {
    let rounds = |seed: u64, stalled: u64| {
        in_rounds((0..6).map(|round| {
            changed(study(seed + round, 1.0, 0.001), |it| {
                it.total_ns *= if round == stalled { 3 } else { 1 }
            })
        }))
    };
    let judge = |old, new| first(&rounds(0, old), &rounds(10, new), &Rules::default()).0;
    assert_eq!([judge(2, 9), judge(9, 2)], [Outcome::Passed, Outcome::Inconclusive]);
}

#[test]
fn whole_runs_see_what_interleaving_cannot() {
    let both = |seed: u32| {
        let plan = Plan::parse("both.toml", &PLAN.replace("method = 'interleaved'", "")).unwrap();
        Study::simulate(plan, |_, it, run| {
            1.0 + f64::from((seed + it.len() as u32) * run % 7) / 1e3
        })
    };
    let slower = changed(both(2), |sample| {
        if sample.series == Series::Whole {
            (sample.total_ns, sample.step_ns) = (sample.total_ns * 2, sample.step_ns * 2.0);
        }
    });
    let (old, new) = (side(both(1)), side(slower));
    let by_whole_runs = (Outcome::Regressed, Some(Reason::WholeRuns));
    assert_eq!(first(&old, &new, &Rules::default()), by_whole_runs);
    assert_eq!(first(&new, &new, &rules(&[], &["5"])), by_whole_runs);

    let busy = |study| side(changed(study, |sample| sample.background_ns = Some(sample.total_ns)));
    let blind = busy(study(2, 1.0, 0.01));
    assert_eq!(
        first(&old, &blind, &Rules::default()),
        (Outcome::Inconclusive, Some(Reason::Background))
    );
    assert_eq!(first(&blind, &blind, &Rules::default()), (Outcome::Passed, None));
    let gate = compare(&old, &busy(both(2)), &Rules::default()).unwrap();
    assert_eq!((gate.verdict, gate.changes[0].method), (Outcome::Passed, Method::Whole));
}

#[test]
fn a_gate_that_checked_nothing_does_not_pass() {
    let (mut empty, mut crowded) = (study(1, 1.0, 0.01), study(1, 1.0, 0.01));
    empty.samples.clear();
    crowded.hosts[0].usable_cores = 1;
    assert_eq!(verdict(empty.clone(), empty, &[]), Outcome::Inconclusive);
    assert_eq!(verdict(crowded.clone(), crowded, &["5"]), Outcome::Inconclusive);
}

#[test]
fn thresholds_go_by_cell_and_a_budget_may_be_negative() {
    let (old, new) = (side(study(1, 0.6, 0.01)), side(study(2, 0.75, 0.01)));
    let judge = |thresholds, budgets| first(&old, &new, &rules(thresholds, budgets)).0;
    assert_eq!(judge(&["mg=30"], &[]), Outcome::Regressed);
    assert_eq!(judge(&["5", "cg,star=30"], &["cg,star=-20"]), Outcome::Passed);
    assert_eq!(judge(&["30"], &["cg,star=-30"]), Outcome::Regressed);
    assert!(
        compare(&old, &new, &rules(&["ft=5"], &[])).is_err() && Bound::threshold("-1").is_err()
    );
}

#[test]
fn memory_is_gated_by_default_and_other_figures_when_a_bound_names_them() {
    let using = |seed, mebibytes: u64, cpu| {
        let mut study = study(seed, 1.0, 0.001);
        study.plan.matrices[0].method = Some(Method::Whole);
        for sample in &mut study.samples {
            (sample.series, sample.peak_bytes, sample.cpu_ns) =
                (Series::Whole, Some(8 << 20), Some(100));
        }
        side(changed(study, |it| (it.peak_bytes, it.cpu_ns) = (Some(mebibytes << 20), Some(cpu))))
    };
    let old = using(1, 8, 100);
    let judge = |new, thresholds, budgets| first(&old, &new, &rules(thresholds, budgets));
    let by = |outcome, metric| (outcome, Some(Reason::Metric(metric)));
    use crate::study::Metric::{Cpu, Cycles, Memory};
    assert_eq!(judge(using(2, 9, 300), &[], &[]), (Outcome::Passed, None));
    assert_eq!(judge(using(2, 264, 100), &[], &[]), by(Outcome::Regressed, Memory));
    assert_eq!(
        judge(using(2, 16, 100), &["memory=150"], &["cg,Memory=150"]),
        (Outcome::Passed, None)
    );
    assert_eq!(judge(using(2, 9, 100), &[], &["memory=5"]), by(Outcome::Regressed, Memory));
    assert_eq!(judge(using(2, 8, 300), &["cpu=50"], &[]), by(Outcome::Regressed, Cpu));
    assert_eq!(judge(using(2, 8, 100), &[], &["cycles=5"]), by(Outcome::Inconclusive, Cycles));
}
