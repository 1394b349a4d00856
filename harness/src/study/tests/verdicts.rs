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

fn verdict(study: Study) -> (Verdict, Option<Reason>) {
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
    assert_eq!(verdict(study("monitored", "", |_| ())), (Verdict::Within, None));
    let pausing = study("monitored", "", |sample| sample.total_ns *= 3);
    assert_eq!(verdict(pausing), (Verdict::Over, Some(Reason::Total)));
    let elsewhere = study("monitored", "", slow_whole_runs(1.2));
    assert_eq!(verdict(elsewhere), (Verdict::Over, Some(Reason::WholeRuns)));
    assert_eq!(verdict(study("monitored", "budget = -20", |_| ())), (Verdict::Over, None));
}

#[test]
fn a_background_thread_is_judged_by_whole_runs() {
    const ONLY: &str = "method = 'interleaved'";
    let busy = |sample: &mut Sample| sample.background_ns = Some(sample.total_ns / 10);
    for blind in [study("monitored", ONLY, busy), study("recorded", ONLY, |_| ())] {
        assert_eq!(verdict(blind), (Verdict::Inconclusive, Some(Reason::Background)));
    }
    let cheap = study("recorded", "", slow_whole_runs(1.01));
    assert_eq!(verdict(cheap), (Verdict::Within, Some(Reason::WholeRuns)));
    let mut without_cpu_times = study("recorded", ONLY, |_| ());
    without_cpu_times.samples.iter_mut().for_each(|sample| sample.cpu_ns = None);
    let mut first_release = without_cpu_times.clone();
    assert_eq!(verdict(without_cpu_times), (Verdict::Inconclusive, Some(Reason::Background)));
    first_release.samples.iter_mut().for_each(|sample| sample.batch = None);
    assert_eq!(verdict(first_release), (Verdict::Within, None));
}

#[test]
fn stolen_time_is_named_only_when_it_is_the_cause() {
    for (robbed_run, reason) in [(3, Reason::Stolen), (4, Reason::Total)] {
        let stalled = study("monitored", "", |sample| {
            sample.total_ns *= if sample.run == 3 { 10 } else { 1 };
            sample.stolen_us = Some(if sample.run == robbed_run { 10_000 } else { 0 });
        });
        assert_eq!(verdict(stalled), (Verdict::Inconclusive, Some(reason)));
    }
}

#[test]
fn empty_phases_are_judged_only_against_the_baseline() {
    let plan = plan("workloads = ['idle']\nthreads = [2]\nprotocols = ['star']");
    let study =
        Study::simulate(plan, |_, variant, _| if variant == "unchecked" { 0.5 } else { 1.0 });
    let [switch, check, ..] = &study.summary().comparisons[..] else { panic!("too few") };
    assert_eq!((switch.verdict, check.ratio, check.verdict), (Some(Verdict::Within), 2.0, None));
}

#[test]
fn a_figure_beside_time_can_fail_a_budget_and_one_that_was_not_measured_cannot_pass() {
    let holding = |bytes: Option<u64>| {
        let mut study = study("monitored", "budgets = { memory = 50 }", |it| it.peak_bytes = bytes);
        study
            .samples
            .iter_mut()
            .for_each(|it| it.peak_bytes = it.peak_bytes.or(bytes.and(Some(100))));
        verdict(study)
    };
    let memory = Some(Reason::Metric(Metric::Memory));
    let expected =
        [(Verdict::Within, None), (Verdict::Over, memory), (Verdict::Inconclusive, memory)];
    assert_eq!([Some(140), Some(160), None].map(holding), expected);
}

#[test]
fn the_99th_percentile_is_that_of_all_steps_however_they_fall_into_runs() {
    let mut rng = fastrand::Rng::with_seed(1);
    let template = study("monitored", "", |_| ()).samples.remove(0);
    for steps in [1, 12, 50, 500] {
        let all = Vec::from_iter((0..60_000).map(|_| 1.0 - (1.0 - rng.f64()).ln()));
        let runs = Vec::from_iter(all.chunks(steps).map(|run| {
            let p99 = protoll_kernels::Sample::of_steps(run, 0).p99_seconds.unwrap();
            Sample { steps: steps as u64, p99_ns: Some((p99 * 1e9) as u64), ..template.clone() }
        }));
        let found = Metric::P99.over(&Vec::from_iter(&runs)).unwrap() / 1e9;
        assert!((found / (1.0 + 100f64.ln()) - 1.0).abs() < 0.04, "{found} from runs of {steps}");
    }
}
