//! The timed section of every kernel, under every protocol and variant but the controls, at class S.
//!
//! Criterion times one variant after another, so drift hides small differences between them. For the
//! overhead itself, see the `overhead` benchmark.

use criterion::{Criterion, SamplingMode};
use protoll_kernels::{Config, Part, Shape, Topology, Variant, Workload};
use std::time::Duration;

fn timed_section(config: &mut Config) -> Duration {
    config.seed += 1;
    let outcome = protoll_kernels::run(config).unwrap_or_else(|error| panic!("{error}"));
    assert!(outcome.verified, "{} gave the wrong answer {:?}", config.workload, outcome.answer);
    Duration::from_secs_f64(outcome.seconds)
}

/// These test the paired method, and unpaired they only repeat the baseline.
fn is_control(variant: Variant) -> bool {
    matches!(variant.definition().part, Part::Control | Part::Planted)
}

fn kernels(criterion: &mut Criterion) {
    for &workload in Workload::KERNELS {
        let mut config = Config::new(workload);
        config.threads = Topology::detect().cores().min(16);
        let mut group = criterion.benchmark_group(format!("{workload}/{}", config.class));
        group.sampling_mode(SamplingMode::Flat);
        for protocol in [Shape::Star, Shape::Ring] {
            for &variant in Variant::ALL.iter().filter(|variant| !is_control(**variant)) {
                (config.protocol, config.variant) = (protocol, variant);
                let name = format!("{protocol}/{variant}/{}", config.threads);
                group.bench_function(name, |bencher| {
                    bencher.iter_custom(|runs| (0..runs).map(|_| timed_section(&mut config)).sum());
                });
            }
        }
        group.finish();
    }
}

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(10_000)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(800))
        .configure_from_args();
    kernels(&mut criterion);
    criterion.final_summary();
}
