//! The gate on simulated studies, whose true change is known.

use super::*;
use crate::study::{Plan, Study};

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
    Side::new(vec![study], Vec::new())
}

fn verdict(old: Study, new: Study, budgets: &[&str]) -> Outcome {
    let budgets: Vec<_> = budgets.iter().map(|budget| budget.parse().unwrap()).collect();
    compare(&side(old), &side(new), 10.0, &budgets).unwrap().verdict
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
        compare(&side(study(1, 1.0, 0.01)), &side(new.clone()), 10.0, &[])
            .unwrap()
            .warnings
            .is_empty()
    );
    new.hosts[0].machine.cpu = "Abacus".into();
    let gate = compare(&side(study(1, 1.0, 0.01)), &side(new), 10.0, &[]).unwrap();
    assert_eq!(gate.verdict, Outcome::Passed);
    assert!(gate.warnings[0].contains("machines differ") && gate.warnings[0].contains("Abacus"));
}

#[test]
fn a_study_passes_against_itself_whatever_it_holds() {
    let noisy = study(1, 3.0, 2.0);
    let (mut crowded, mut begun) = (noisy.clone(), noisy.clone());
    crowded.hosts[0].usable_cores = 1;
    begun.samples.truncate(4);
    for study in [noisy, crowded, begun] {
        let gate = compare(&side(study.clone()), &side(study), 0.0, &[]).unwrap();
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
    let error = compare(&side, &side, 10.0, &["ft=5".parse().unwrap()]).err().unwrap();
    assert_eq!(error.to_string(), "the budget `ft=5` matches no cell of the new study");
    for bad in ["", "cg=", "-1", "NaN", "inf", "1,5"] {
        assert!(bad.parse::<CellBudget>().is_err(), "{bad}");
    }
}

#[test]
fn many_cells_do_not_add_up_to_a_false_alarm() {
    let near = Some(PValues { above: 0.01, below: 0.99 });
    let clear = Some(PValues { above: 0.999, below: 0.001 });
    assert_eq!(judge(&[near, None]), [Some(Outcome::Regressed), None]);
    assert_eq!(
        judge(&[near, clear, clear])[..2],
        [Some(Outcome::Inconclusive), Some(Outcome::Passed)]
    );
}

#[test]
fn rounds_cancel_drift_that_both_sides_share() {
    let rounds = |seed: u64, count: u32, cost: f64| {
        let round = |n: u32| study(seed + u64::from(n), cost * 1.3_f64.powi(n as i32), 0.01);
        Side::new(
            (0..count).map(round).collect(),
            (0..count).map(|n| n.to_string().into()).collect(),
        )
    };
    let judge = |count, cost| {
        compare(&rounds(0, count, 1.0), &rounds(100, count, cost), 10.0, &[]).unwrap().verdict
    };
    assert_eq!(judge(10, 1.0), Outcome::Passed);
    assert_eq!(judge(10, 1.2), Outcome::Regressed);
    assert_eq!(judge(3, 1.2), Outcome::Inconclusive);
    assert!(compare(&rounds(0, 6, 1.0), &rounds(0, 7, 1.0), 10.0, &[]).is_err());
}
