//! The team, through the crate's public interface.

mod answers;
mod foreign;
mod interleaved;
mod placement;
mod properties;
mod protocols;
mod refusals;

use protoll_kernels::{Config, Error, Outcome, Sample, Shape, Variant, Workload};
use protoll_monitor::{Checker, Verdict, trace::Reader};
use std::time::Duration;

/// The verdict of `monitor` on a trace that is the whole run.
fn judge(mut monitor: impl Checker, trace: &str) -> Verdict {
    let mut reader = Reader::new("trace", trace.as_bytes());
    while let Some(event) = reader.read().unwrap() {
        if monitor.step(&event).is_break() {
            break;
        }
    }
    monitor.finish()
}

/// Runs `config`, and gives its trace too.
fn record(mut config: Config) -> (Outcome, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    config.trace = Some(file.path().to_owned());
    let outcome = protoll_kernels::run(&config).unwrap();
    (outcome, std::fs::read_to_string(file).unwrap())
}

/// Runs `config.variant` and `against` in turns.
fn interleave(config: &Config, against: Variant) -> Result<(Outcome, Vec<Sample>), Error> {
    protoll_kernels::measure(config, &[config.variant, against].map(Variant::definition))
}

/// A short run that never spins, since other tests share the cores.
fn config(workload: Workload, threads: usize, protocol: Shape, variant: Variant) -> Config {
    let mut config = Config::new(workload);
    (config.threads, config.protocol, config.variant) = (threads, protocol, variant);
    config.rounds = Some(10);
    config.spin = Some(Duration::ZERO);
    config
}
