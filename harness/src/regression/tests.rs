//! The gate on simulated studies, whose true change is known.

use super::*;
use crate::stats::PValues;
use crate::study::{Plan, Sample, Series, Study};

const PLAN: &str = "workloads = ['cg', 'mg']\nclasses = ['S']\nthreads = [2]\n\
                    protocols = ['star', 'ring']\nvariants = ['baseline', 'monitored']\n\
                    method = 'interleaved'\n";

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
    Rules { thresholds, budgets, require_all: false }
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
        assert_eq!(verdict(study(1, 1.0, noise), study(2, cost, noise), &[]), expected, "{cost}");
    }
}

#[test]
fn a_slower_machine_is_a_warning_and_no_regression() {
    let mut new = study(2, 1.0, 0.01);
    new.samples.iter_mut().for_each(|sample| sample.step_ns *= 3.0);
    assert!(
        compare(&side(study(1, 1.0, 0.01)), &side(new.clone()), &Rules::default())
            .unwrap()
            .warnings
            .is_empty()
    );
    new.hosts[0].machine.cpu = "Abacus".into();
    let gate = compare(&side(study(1, 1.0, 0.01)), &side(new), &Rules::default()).unwrap();
    assert_eq!(gate.verdict, Outcome::Passed);
    assert!(gate.warnings[0].contains("machines differ") && gate.warnings[0].contains("Abacus"));
}

#[test]
fn a_study_passes_against_itself_however_noisy() {
    let noisy = study(1, 3.0, 2.0);
    let (mut crowded, mut begun) = (noisy.clone(), noisy.clone());
    crowded.hosts[0].usable_cores = 1;
    begun.samples.truncate(14);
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
    for new in [crowded, unfinished] {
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
    let [near, clear] = [0.01, 0.999].map(|above| {
        let tests = [PValues { above, below: 1.0 - above }; 2];
        Some(Evidence { tests, whole: None, is_blind: false })
    });
    assert_eq!(judge(&[near, None]), [Some((Outcome::Regressed, None)), None]);
    assert_eq!(
        judge(&[near, clear, clear])[..2],
        [Some((Outcome::Inconclusive, None)), Some((Outcome::Passed, None))]
    );
}

#[test]
fn rounds_cancel_drift_that_both_sides_share() {
    let rounds = |seed: u64, count: u32, cost: f64| {
        let round = |n: u32| study(seed + u64::from(n), cost * 1.3_f64.powi(n as i32), 0.01);
        in_rounds((0..count).map(round))
    };
    let judge = |count, cost| {
        compare(&rounds(0, count, 1.0), &rounds(100, count, cost), &Rules::default())
            .unwrap()
            .verdict
    };
    assert_eq!(judge(10, 1.0), Outcome::Passed);
    assert_eq!(judge(10, 1.2), Outcome::Regressed);
    assert_eq!(judge(3, 1.2), Outcome::Inconclusive);
    assert!(compare(&rounds(0, 6, 1.0), &rounds(0, 7, 1.0), &Rules::default()).is_err());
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

    let mut fewer = study(2, 1.0, 0.01);
    fewer.plan.matrices[0].workloads.pop();
    let (old, new) = (side(study(1, 1.0, 0.01)), side(fewer));
    for (require_all, expected) in [(false, Outcome::Passed), (true, Outcome::Inconclusive)] {
        assert_eq!(first(&old, &new, &Rules { require_all, ..Rules::default() }).0, expected);
    }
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
