//! Two variants take turns within one run.

use crate::{config, interleave};
use protoll_kernels::{Shape, Variant, Workload, run};

#[test]
fn each_variant_carries_half_of_the_steps() {
    for workload in [Workload::Idle, Workload::Solo, Workload::Fanout] {
        for &shape in Shape::ALL.iter().filter(|&&shape| workload.has_shape(shape)) {
            // Two workers make steps of 128 rounds, so 5 steps and 7 rounds outside them.
            let mut config = config(workload, 2, shape, Variant::Monitored);
            config.rounds = Some(5 * 128 + 7);
            let (outcome, samples) = interleave(&config, Variant::Baseline).unwrap();
            let per_round = outcome.actions / outcome.phases;
            assert!(outcome.verified);
            for sample in &samples {
                assert_eq!((sample.steps, sample.actions), (2, 2 * 128 * per_round));
            }
            // The odd step goes to either variant, and the rounds outside steps to the checking one.
            assert!([2 * 128 + 7, 3 * 128 + 7].contains(&(outcome.checked / per_round)));
            assert!(samples[0].total_seconds + samples[1].total_seconds < outcome.seconds);
        }
    }
}

#[test]
fn every_pair_of_variants_can_take_turns() {
    let variants = &Variant::ALL[1..];
    for (row, &variant) in variants.iter().enumerate() {
        for (column, &against) in variants.iter().enumerate() {
            let mut config = config(Workload::Idle, 3, Shape::ALL[(row + column) % 3], variant);
            config.seed = (row * column) as u64;
            let paired = interleave(&config, against);
            assert!(
                paired.as_ref().is_ok_and(|(it, _)| it.verified),
                "{against} {config:?}: {paired:?}"
            );
        }
    }
}

#[test]
fn kernels_pair_their_timed_steps_and_keep_their_answers() {
    // CG has 15 solves of 25 steps, each of which leaves one step over.
    // FT warms up without a step, so its first pair only shows the team how long a step is.
    // It goes through its 6 steps four times, and MG through its 4 six times.
    for (workload, pairs) in Workload::KERNELS.iter().zip([15 * 12, 11, 5, 12]) {
        for (seed, shape) in [Shape::Star, Shape::Ring].into_iter().enumerate() {
            let mut config = config(*workload, 2, shape, Variant::Monitored);
            config.seed = seed as u64;
            let (outcome, samples) = interleave(&config, Variant::Monitored).unwrap();
            assert_eq!((samples[0].steps, samples[1].steps), (pairs, pairs), "{workload}");
            assert_eq!(outcome.answer, run(&config).unwrap().answer);
            assert_eq!(outcome.checked, outcome.actions);
        }
    }
}
