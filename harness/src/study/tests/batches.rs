//! How cells take turns, how runs are sized, and what the blocks of time show.

use super::*;
use std::time::Duration;

#[test]
fn every_cell_is_in_every_block_of_time_even_if_its_runs_are_capped() {
    let dir = tempfile::tempdir().unwrap();
    let keys = "threads = [2]\nmethod = 'interleaved'\nseconds = 6\n\
                [[matrix]]\nworkloads = ['cg', 'mg']\n[[matrix]]\nworkloads = ['is']\nmax_runs = 12";
    let study = measured(&unmeasured(keys), dir.path());
    let summary = study.summary();
    let watched = summary.watched_seconds.unwrap();
    assert!((24.0..25.0).contains(&watched), "{watched}");
    for found in &summary.comparisons {
        let sixths = Vec::from_iter(found.blocks.iter().map(|block| 6.0 * block.seconds / watched));
        let is_in_place =
            |(sixth, block): (&f64, u8)| (sixth - f64::from(block) - 0.5).abs() < 0.75;
        assert!(sixths.iter().zip(0..).all(is_in_place), "{}: {sixths:?}", found.cell);
        assert!(found.blocks.iter().all(|block| block.round_trip_ns == Some(80.0)));
        assert!(!found.blocks_disagree);
    }
    for batch in study.samples.chunk_by(|a, b| a.batch == b.batch) {
        assert!(batch.iter().all(|sample| sample.cell == batch[0].cell));
        assert!(batch.iter().map(Sample::wall_seconds).sum::<f64>() < 0.2);
    }
}

#[test]
fn a_spell_widens_the_interval_and_is_seen() {
    let keys = "workloads = ['cg']\nthreads = [2]\nprotocols = ['star']\nmin_runs = 600";
    let mut rng = fastrand::Rng::with_seed(1);
    let study = Study::simulate(plan(keys), |_, variant, run| {
        let cost = if variant == "monitored" && run > 400 { 1.02 } else { 1.0 };
        cost + 0.001 * rng.f64()
    });
    let [monitored, _, control, ..] = &study.summary().comparisons[..] else { panic!("too few") };
    assert!(monitored.blocks_disagree && monitored.low < 1.0 && monitored.high > 1.015);
    assert!(!control.blocks_disagree && control.high - control.low < 0.001);
}

/// A user's workload, whose steps take this many seconds. It notes the last run's steps and deadline.
struct Stepping(f64, (u64, Duration));

impl Runner for Stepping {
    fn start(&mut self, _: &Task) -> Result<Started> {
        Ok(Started::default())
    }

    fn run(&mut self, task: &Task, variants: &[&Variant], _: u64) -> Result<Run> {
        let steps = task.rounds.unwrap();
        ensure!(self.0 < task.deadline(variants).as_secs_f64(), Failed("stuck".into()));
        self.1 = (steps, task.deadline(variants));
        let mut sample = protoll_kernels::Sample::whole(self.0 * steps as f64, 0);
        (sample.steps, sample.step_seconds) = (steps, self.0);
        let wall_seconds = self.0 * (variants.len() as u64 * (steps + steps.min(2))) as f64;
        Ok(Run { samples: vec![sample; variants.len()], wall_seconds, ..Run::default() })
    }
}

#[test]
fn a_trial_sizes_a_workload_s_runs_and_the_estimate_holds() {
    for (step, keys, steps, deadline, estimate) in [
        (1e-4, "", 50, 10, "about 2s"),
        (2e-3, "", 10, 10, "about 2s"),
        (0.1, "", 1, 10, "about 14s"),
        (0.1, "steps = 50", 50, 10, "about 6m 4s"),
        (11.0, "", 1, 220, "about 26m"),
    ] {
        let study = unmeasured(&format!("[own.slow]\nvariants = ['off', 'on']\n{keys}"));
        let mut runner = Stepping(step, Default::default());
        let announced = dry_run(&study, &mut runner).unwrap();
        assert!(announced.ends_with(estimate), "{announced}");

        let dir = tempfile::tempdir().unwrap();
        measure(&study, &mut Writer::create(dir.path(), &study).unwrap(), &mut runner).unwrap();
        assert_eq!(runner.1, (steps, Duration::from_secs(deadline)), "{step}");
        let took = Study::open(dir.path()).unwrap().summary().watched_seconds.unwrap();
        assert_eq!(format!("about {}", roughly(took)), estimate);
    }
}

#[test]
fn a_ratio_with_only_messages_is_never_known_to_better_than_half_a_percent() {
    let keys =
        "workloads = ['cg', 'solo']\nthreads = [2]\nprotocols = ['star']\nmethod = 'interleaved'";
    let found = Study::simulate(plan(&format!("{keys}\nvariants = ['monitored']")), |_, _, _| 1.0)
        .summary();
    let reach =
        Vec::from_iter(found.comparisons.iter().map(|it| (1e4 * (it.high - it.ratio)).round()));
    assert_eq!(reach, [0.0, 52.0]);
}
