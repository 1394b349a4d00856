//! Studies whose runs are made up, so that no test sleeps or depends on this machine's speed.

mod batches;
mod figures;
mod files;
mod plans;
mod verdicts;

use super::runner::{Run, Runner, Started};
use super::variant::Variant;
use super::*;
use protoll_kernels::Error::Failed;
use std::{fs, path::Path};

/// Runs take 10 ms of wall time. `monitored` is 3% slower, and the noise follows from the seed.
#[derive(Default)]
struct Mock {
    runs: usize,
    wrong_at: Option<usize>,
}

impl Runner for Mock {
    fn start(&mut self, _: &Task) -> Result<Started> {
        Ok(Started { seconds: 0.0, round_trip_ns: Some(80) })
    }

    fn run(&mut self, _: &Task, variants: &[&Variant], seed: u64) -> Result<Run> {
        self.runs += 1;
        ensure!(self.wrong_at != Some(self.runs), Failed("its answer was wrong".into()));
        let mut rng = fastrand::Rng::with_seed(seed);
        let part = |variant: &&Variant| {
            let cost = if variant.name == "monitored" { 1.03 } else { 1.0 };
            let seconds = 0.004 * cost * (1.0 + rng.f64() / 1000.0);
            protoll_kernels::Sample::whole(seconds, 100)
        };
        Ok(Run {
            samples: variants.iter().map(part).collect(),
            wall_seconds: 0.01,
            ..Run::default()
        })
    }
}

fn plan(text: &str) -> Plan {
    Plan::parse("test.toml", text).unwrap()
}

/// A study with no samples yet, on 16 cores.
fn unmeasured(text: &str) -> Study {
    Study { samples: Vec::new(), ..Study::simulate(plan(text), |_, _, _| 1.0) }
}

fn measured(study: &Study, dir: &Path) -> Study {
    measure(study, &mut Writer::create(dir, study).unwrap(), &mut Mock::default()).unwrap();
    Study::open(dir).unwrap()
}

fn message<T>(result: Result<T>) -> String {
    format!("{:#}", result.err().expect("it should be refused"))
}
