//! Verdicts on stored samples whose typical step looks free.

use super::*;

const ONE_CELL: &str = "workloads = ['cg']\nthreads = [2]\nprotocols = ['star']\n";

/// A study of `variant`, whose samples `change` may make dearer than the baseline's.
fn study(variant: &str, keys: &str, change: impl Fn(&mut Sample)) -> Study {
    let plan = plan(&format!("{ONE_CELL}variants = ['{variant}']\nmin_runs = 20\n{keys}"));
    let mut study = Study::simulate(plan, |_, _, run| 1.0 + f64::from(run) / 1e3);
    for sample in &mut study.samples {
        (sample.cpu_ns, sample.stolen_us) = (Some(2 * sample.total_ns), Some(0));
    }
    study.samples.iter_mut().filter(|sample| sample.variant == variant).for_each(change);
    study
}

fn verdict(study: Study) -> (Budget, Option<Reason>) {
    let dir = tempfile::tempdir().unwrap();
    study.save(dir.path()).unwrap();
    let found = Study::open(dir.path()).unwrap().summary().comparisons.remove(0);
    assert_eq!((found.method, found.ratio), (Method::Interleaved, 1.0));
    (found.verdict.unwrap(), found.reason)
}

fn slow_whole_runs(factor: f64) -> impl Fn(&mut Sample) {
    move |sample| {
        if sample.series == Series::Whole {
            sample.step_ns *= factor;
            sample.total_ns = sample.step_ns as u64;
        }
    }
}

#[test]
fn pauses_and_whole_runs_each_put_a_monitor_over() {
    assert_eq!(verdict(study("monitored", "", |_| ())), (Budget::Within, None));
    let pausing = study("monitored", "", |sample| sample.total_ns *= 3);
    assert_eq!(verdict(pausing), (Budget::Over, Some(Reason::Total)));
    let elsewhere = study("monitored", "", slow_whole_runs(1.2));
    assert_eq!(verdict(elsewhere), (Budget::Over, Some(Reason::WholeRuns)));
    assert_eq!(verdict(study("monitored", "budget = -20", |_| ())), (Budget::Over, None));
}

#[test]
fn a_background_thread_is_judged_by_whole_runs() {
    const ONLY: &str = "method = 'interleaved'";
    let busy = |sample: &mut Sample| sample.background_ns = Some(sample.total_ns / 10);
    for blind in [study("monitored", ONLY, busy), study("recorded", ONLY, |_| ())] {
        assert_eq!(verdict(blind), (Budget::Inconclusive, Some(Reason::Background)));
    }
    let cheap = study("recorded", "", slow_whole_runs(1.01));
    assert_eq!(verdict(cheap), (Budget::Within, Some(Reason::WholeRuns)));
    let mut without_cpu_times = study("recorded", ONLY, |_| ());
    without_cpu_times.samples.iter_mut().for_each(|sample| sample.cpu_ns = None);
    assert_eq!(verdict(without_cpu_times), (Budget::Within, None));
}

#[test]
fn stolen_time_is_named_only_when_it_is_the_cause() {
    for (robbed_run, reason) in [(3, Reason::Stolen), (4, Reason::Total)] {
        let stalled = study("monitored", "", |sample| {
            sample.total_ns *= if sample.run == 3 { 10 } else { 1 };
            sample.stolen_us = Some(if sample.run == robbed_run { 10_000 } else { 0 });
        });
        assert_eq!(verdict(stalled), (Budget::Inconclusive, Some(reason)));
    }
}

#[test]
fn empty_phases_are_judged_only_against_the_baseline() {
    let plan = plan("workloads = ['idle']\nthreads = [2]\nprotocols = ['star']");
    let study =
        Study::simulate(plan, |_, variant, _| if variant == "unchecked" { 0.5 } else { 1.0 });
    let [switch, check, ..] = &study.summary().comparisons[..] else { panic!("too few") };
    assert_eq!((switch.verdict, check.ratio, check.verdict), (Some(Budget::Within), 2.0, None));
}
