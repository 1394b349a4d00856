//! The derived figures, on times whose truth is known.

use super::*;

const ONE_CELL: &str = "workloads = ['cg']\nthreads = [2]\nprotocols = ['star']\n";

#[test]
fn a_comparison_has_every_figure() {
    let study =
        Study::simulate(plan(&format!("{ONE_CELL}min_runs = 20")), |_, variant, run| {
            match (variant, run) {
                ("monitored", 3) => 11.02,
                ("monitored", _) => 1.02,
                ("unchecked", _) => 0.85,
                _ => 1.0,
            }
        });
    let summary = study.summary();
    let [switch, check, control, ..] = &summary.comparisons[..] else { panic!("too few") };
    assert_eq!((switch.ratio, switch.total_ratio, switch.pairs), (1.02, 1.52, 20));
    assert_eq!((check.against.as_str(), check.ratio), ("unchecked", 1.2));
    assert_eq!((switch.verdict, switch.total().covers(1.02)), (Some(Verdict::Inconclusive), true));
    assert_eq!((check.verdict, control.verdict), (Some(Verdict::Over), None));
    assert_eq!(switch.noise_floor, Some(control.estimate()));
    assert_eq!((switch.actions, switch.ns_per_action), (16_000, Some(127_500.0)));
    assert_eq!(switch.extra_ns_per_action, Some(2500.0));
    let json: serde_json::Value = serde_json::from_str(&summary.to_json()).unwrap();
    let keys = "workload class threads protocol variant against method ratio low high total_ratio \
                total_low total_high pairs oversubscribed";
    assert!(keys.split(' ').all(|key| !json["comparisons"][0][key].is_null()));
}

#[test]
fn an_inconclusive_cell_says_how_long_would_decide_it() {
    let verdicts = |runs: u32, seed: u64| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let only = "variants = ['monitored']\nmethod = 'interleaved'\nseconds = 3";
        let plan = plan(&format!("{ONE_CELL}{only}\nmin_runs = {runs}"));
        Study::simulate(plan, |_, _, _| 1.0 + 0.3 * rng.f64()).summary().comparisons.remove(0)
    };
    let unsure = (0..)
        .map(|seed| verdicts(10, seed))
        .find(|found| found.figures().iter().all(|it| (it.value - 1.0).abs() < 0.01));
    let unsure = unsure.unwrap();
    assert_eq!(unsure.verdict, Some(Verdict::Inconclusive));
    let factor = unsure.needs_factor.unwrap();
    assert!((unsure.needs_seconds.unwrap() - 3.0 * factor).abs() <= 1.0);
    let longer = (0..20).map(|seed| verdicts(10 * factor as u32, seed).verdict);
    assert!(longer.filter(|verdict| *verdict == Some(Verdict::Within)).count() >= 14, "{factor}");
}

#[test]
fn oversubscribed_and_unfinished_cells_get_no_verdict() {
    let plan = plan("workloads = ['idle', 'solo']\nthreads = [16, 17]\nprotocols = ['ring']");
    let mut study = Study::simulate(plan, |_, _, _| 1.0);
    let verdicts = |study: &Study| -> Vec<_> {
        let firsts = study.summary().comparisons.into_iter().step_by(7);
        firsts.map(|found| (found.oversubscribed, found.verdict)).collect()
    };
    let within = (false, Some(Verdict::Within));
    assert_eq!(verdicts(&study), [within, (true, None), within, within]);
    study.samples.pop();
    assert_eq!((verdicts(&study)[3], study.summary().finished_cells), ((false, None), 3));
}

#[test]
fn speedups_are_against_the_fewest_threads() {
    let plan =
        plan("workloads = ['mg']\nthreads = [8, 2]\nprotocols = ['ring']\nvariants = ['rayon']");
    let times = Study::simulate(plan, |cell, _, _| 1.0 / cell.threads as f64).summary().times;
    let points: Vec<_> =
        times.iter().map(|t| (t.seconds.value, t.speedup.unwrap().value)).collect();
    assert_eq!(points, [(0.5, 1.0), (0.5, 1.0), (0.125, 4.0), (0.125, 4.0)]);
    assert_eq!(times[1].ns_per_action, None);
}

#[test]
fn a_speedup_is_never_over_another_machine_s_time() {
    let plan = plan("workloads = ['mg']\nthreads = [2, 4, 8]\nprotocols = ['ring']");
    let mut study = Study::simulate(plan, |cell, _, _| 1.0 / cell.threads as f64);
    let first = Host { shards: 2, by_curve: false, ..study.hosts.remove(0) };
    study.hosts = vec![first.clone(), Host { shard: 2, ..first }];
    let baselines = study.summary().times.into_iter().filter(|it| it.variant == "baseline");
    let speedups = Vec::from_iter(baselines.map(|it| it.speedup.map(|it| it.value)));
    assert_eq!(speedups, [Some(1.0), None, Some(4.0)]);
}

/// A round takes 100 ns for each worker, to which checking adds 10. FT has 64 planes to deal.
#[test]
fn the_model_scales_the_work_by_the_largest_share_and_adds_a_round() {
    let keys = "protocols = ['star']\nvariants = ['unchecked', 'monitored']\nmethod = 'interleaved'\n\
                [[matrix]]\nworkloads = ['ft', 'grain']\nthreads = [2]\ngrains = ['1us', '100ns', '10us']\n\
                [[matrix]]\nworkloads = ['fanout']\nthreads = [2, 12]";
    let summary = Study::simulate(plan(keys), |cell, variant, _| {
        let work =
            cell.grain().map_or(f64::from(cell.is_kernel()) * 32_000.0, |it| it.as_nanos() as f64);
        let round = cell.threads as f64 * if variant == "monitored" { 110.0 } else { 100.0 };
        // A simulated run has a thousand phases.
        (work + round) / 1e6
    })
    .summary();
    let [two, twelve, ..] = &summary.projections[..] else { panic!("too few") };
    assert_eq!((two.extra_ns.round(), two.measured_extra_ns.map(f64::round)), (20.0, Some(20.0)));
    assert_eq!(
        (twelve.phase_ns, twelve.extra_ns.round(), twelve.measured_ratio),
        (7200.0, 120.0, None)
    );
    assert!((twelve.model_ratio - 1.016667).abs() < 2e-6);
    let shortest = &summary.shortest_phases[0];
    assert_eq!(
        [shortest.under_5_percent_ns, shortest.under_1_percent_ns],
        [Some(1200.0), Some(10_200.0)]
    );
}

/// Checking adds 25 ns for each worker in a ring, and three times that in the runs with far cores.
#[test]
fn a_ring_s_band_reaches_from_near_cores_to_far_ones() {
    let keys = "variants = ['unchecked', 'monitored']\nmethod = 'interleaved'\nmin_runs = 60\n\
                [[matrix]]\nworkloads = ['ft', 'idle']\nthreads = [2]\nprotocols = ['ring']\n\
                [[matrix]]\nworkloads = ['fanout']\nthreads = [2, 12]";
    let is_far = |run| run % 5 == 0;
    let mut study = Study::simulate(plan(keys), |cell, variant, run| {
        let checking = f64::from(variant == "monitored") * if is_far(run) { 75.0 } else { 25.0 };
        (f64::from(cell.is_kernel()) * 32_000.0 + cell.threads as f64 * (100.0 + checking)) / 1e6
    });
    let at_twelve = |study: &Study| study.summary().projections.remove(1);
    let unknown = at_twelve(&study);
    assert_eq!(
        (&*unknown.cell.protocol, unknown.phase_ns, unknown.has_far),
        ("ring", 7200.0, false)
    );
    study
        .samples
        .iter_mut()
        .for_each(|it| it.round_trip_ns = Some(if is_far(it.run) { 300 } else { 60 }));
    let both = at_twelve(&study);
    let edges = [both.model_low, both.model_high].map(|ratio| ((ratio - 1.0) * 7200.0).round());
    // The lower edge is 300 ns, less what slow drift allows for in the ten further workers.
    assert_eq!((edges, both.has_near, both.has_far), ([294.0, 900.0], true, true));

    // If far cores also add 200 ns to each unchecked worker, their 900 ns are of a phase of 9,600.
    let far_idle = |it: &&mut Sample| is_far(it.run) && it.cell.workload == "idle";
    for sample in study.samples.iter_mut().filter(far_idle) {
        let rounds = sample.actions / sample.cell.actions_per_phase().unwrap() / sample.steps;
        sample.step_ns += 400.0 * rounds as f64;
    }
    let slower = at_twelve(&study);
    assert_eq!((slower.phase_ns, ((slower.model_high - 1.0) * 9600.0).round()), (7200.0, 900.0));
}
