//! Every kernel gives NASA's answer, and the same bits in every variant and protocol.

use crate::{config, interleave};
use protoll_kernels::{Class, Outcome, Shape, Variant, Workload, run};

const THREADS: [usize; 5] = [1, 2, 3, 7, 16];
const SHAPES: [Shape; 2] = [Shape::Star, Shape::Ring];

/// Runs every variant at every thread count. Star and ring alternate along both axes.
///
/// To save time at class W, only the first four variants get whole runs; the others share theirs,
/// one pair at each thread count.
fn sweep(workload: Workload, class: Class) {
    let (whole, shared) =
        Variant::ALL.split_at(if class == Class::S { Variant::ALL.len() } else { 4 });
    for (row, threads) in THREADS.into_iter().enumerate() {
        let mut answers = Vec::new();
        let pair = shared.chunks(2).cycle().nth(row);
        for (column, variants) in whole.chunks(1).chain(pair).enumerate() {
            let mut config = config(workload, threads, SHAPES[(row + column) % 2], variants[0]);
            config.class = class;
            let outcome = match variants {
                [_, against] => interleave(&config, *against).map(|(outcome, _)| outcome),
                _ => run(&config),
            };
            let outcome = outcome.unwrap_or_else(|error| panic!("{config:?}: {error}"));
            assert!(outcome.verified, "{config:?}: {outcome:?}");
            // Debug output round-trips a float, so equal text means equal bits.
            answers.push(format!("{:?}", outcome.answer.unwrap()));
        }
        assert!(answers.iter().all(|answer| *answer == answers[0]), "{threads}: {answers:?}");
    }
}

macro_rules! sweeps {
    ($($name:ident: $workload:ident $class:ident,)+) => {$(
        #[test]
        fn $name() {
            sweep(Workload::$workload, Class::$class);
        }
    )+};
}

sweeps! {
    cg_s: Cg S,
    cg_w: Cg W,
    ft_s: Ft S,
    ft_w: Ft W,
    is_s: Is S,
    is_w: Is W,
    mg_s: Mg S,
    mg_w: Mg W,
}

#[test]
fn empty_phases_count_their_actions_and_checks() {
    for workload in [Workload::Idle, Workload::Solo, Workload::Fanout, Workload::Grain] {
        for &shape in Shape::ALL.iter().filter(|&&shape| workload.has_shape(shape)) {
            for threads in [1, 3] {
                for &variant in &Variant::ALL[1..] {
                    let config = config(workload, threads, shape, variant);
                    let Outcome { verified, phases, actions, checked, answer, .. } =
                        run(&config).unwrap_or_else(|error| panic!("{config:?}: {error}"));
                    let hops = threads as u64 + u64::from(shape == Shape::Ring);
                    assert_eq!((verified, phases, actions, answer), (true, 10, 40 * hops, None));
                    match variant {
                        Variant::Monitored
                        | Variant::Causal
                        | Variant::Recorded
                        | Variant::Ltl
                        | Variant::Hml => {
                            assert_eq!(checked, actions, "{config:?}");
                        }
                        _ => assert_eq!(checked, 0, "{config:?}"),
                    }
                }
            }
        }
    }
}

#[test]
fn rayon_has_phases_but_no_actions() {
    let outcome = run(&config(Workload::Idle, 3, Shape::Star, Variant::Rayon)).unwrap();
    assert_eq!((outcome.verified, outcome.phases, outcome.actions), (true, 10, 0));
}

#[test]
fn a_kernel_reports_its_rate_and_serial_fraction() {
    let outcome = run(&config(Workload::Is, 2, Shape::Star, Variant::Monitored)).unwrap();
    assert!((outcome.mops * outcome.seconds - 0.65536).abs() < 1e-9);
    assert!((0.0..1.0).contains(&outcome.serial_fraction.unwrap()));
    assert_eq!(outcome.checked, 8 * outcome.phases);
}

#[test]
fn a_grain_is_a_least_time_and_fanout_has_two_threads() {
    let mut busy = config(Workload::Grain, 2, Shape::Star, Variant::Baseline);
    busy.grain = std::time::Duration::from_millis(1);
    assert!(run(&busy).unwrap().seconds >= 0.01);
    let fanout = config(Workload::Fanout, 16, Shape::Star, Variant::Monitored);
    assert_eq!((fanout.placement().unwrap().cpus.len(), run(&fanout).unwrap().checked), (2, 640));
}
