//! The team, through the crate's public interface.

mod answers;
mod interleaved;
mod placement;
mod protocols;
mod refusals;

use protoll_kernels::{Config, Shape, Variant, Workload};
use std::time::Duration;

/// A short run that never spins, since other tests share the cores.
fn config(workload: Workload, threads: usize, protocol: Shape, variant: Variant) -> Config {
    let mut config = Config::new(workload);
    (config.threads, config.protocol, config.variant) = (threads, protocol, variant);
    config.rounds = Some(10);
    config.spin = Duration::ZERO;
    config
}
