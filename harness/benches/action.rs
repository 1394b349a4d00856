//! The cost of one channel action, a send or a receive.
//!
//! In `solo` one thread plays every role, so the time is the action's own. In `idle` the roles are on
//! two cores, so it includes moving the message between them.

use criterion::{Criterion, SamplingMode};
use protoll_kernels::{Config, Shape, Variant, Workload};
use std::time::Duration;

/// Runs about `actions` actions on new channels, and gives the time of exactly that many.
fn time(config: &mut Config, actions: u64) -> Duration {
    config.seed += 1;
    config.rounds = Some(actions.div_ceil(4 * config.threads as u64));
    let outcome = protoll_kernels::run(config).unwrap_or_else(|error| panic!("{error}"));
    assert!(outcome.verified, "a reply went missing");
    Duration::from_secs_f64(outcome.seconds * actions as f64 / outcome.actions as f64)
}

fn action(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("action");
    group.sampling_mode(SamplingMode::Flat);
    for (workload, threads) in [(Workload::Solo, 2), (Workload::Solo, 16), (Workload::Idle, 2)] {
        let mut config = Config::new(workload);
        config.threads = threads;
        let crowded = config.placement().is_ok_and(|placement| placement.oversubscribed);
        let mark = if crowded { "/oversubscribed" } else { "" };
        for protocol in [Shape::Star, Shape::Ring] {
            for variant in [Variant::Baseline, Variant::Unchecked, Variant::Monitored] {
                (config.protocol, config.variant) = (protocol, variant);
                let name = format!("{workload}/{protocol}/{variant}/{threads}{mark}");
                group.bench_function(name, |bencher| {
                    bencher.iter_custom(|actions| time(&mut config, actions));
                });
            }
        }
    }
    group.finish();
}

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(30)
        .nresamples(10_000)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_millis(700))
        .configure_from_args();
    action(&mut criterion);
    criterion.final_summary();
}
