//! The statistics against published tables, and against simulations whose truth is known.

use super::*;
use fastrand::Rng;

/// Student's t with two degrees of freedom, which has no variance.
fn heavy_tailed(rng: &mut Rng) -> f64 {
    let p = rng.f64().max(1e-12);
    (2.0 * p - 1.0) / (2.0 * p * (1.0 - p)).sqrt()
}

/// How many of 1,000 intervals hold `truth`.
fn coverage(what: &str, truth: f64, mut interval: impl FnMut() -> Option<Estimate>) -> usize {
    let covered = (0..1000).filter(|_| interval().unwrap().covers(truth)).count();
    println!("{what}: {covered} of 1000 intervals hold the truth");
    covered
}

#[test]
fn p_values_are_those_of_the_tables_and_match_the_interval() {
    for (t, p) in [(0.0, 0.5), (2.015, 0.05), (4.032, 0.005), (5.893, 0.001), (-1.476, 0.9)] {
        let found = Mean { value: 3.0 + 2.0 * t, error: 2.0 }.p_above(3.0);
        assert!((found / p - 1.0).abs() < 1e-3, "{t}: {found}");
    }
    let mean = Blocks([1.0, 2.0, 3.0, 4.0, 5.0, 6.0]).mean();
    assert_eq!((mean.value, mean.error), (3.5, (3.5f64 / 6.0).sqrt()));
    let Estimate { low, high, .. } = mean.estimate();
    assert!((mean.p_above(low) - 0.025).abs() < 1e-9 && (mean.p_above(high) - 0.975).abs() < 1e-9);
}

#[test]
fn blocks_are_consecutive_and_drop_nothing() {
    for count in BLOCKS..50 {
        let runs = Vec::from_iter(0..count);
        let blocks = cut(&runs).unwrap();
        assert_eq!(blocks.concat(), runs);
        assert!(blocks.iter().all(|block| block.len().abs_diff(count / BLOCKS) <= 1));
    }
}

#[test]
fn small_and_tied_samples() {
    assert_eq!((paired(&[1.0; BLOCKS - 1]), total(&[[1.0; 2]; BLOCKS - 1])), (None, None));
    assert_eq!(paired(&[1.0; BLOCKS]), Some(Estimate::exactly(1.0)));
    let tied = Blocks([1.0; BLOCKS]).mean();
    assert_eq!([0.5, 1.0, 1.5].map(|bound| tied.p_above(bound)), [0.0, 1.0, 1.0]);
    assert_eq!([&[7.0][..], &[1.0, 2.0], &[90.0, 1.0, 2.0]].map(typical), [7.0, 1.5, 2.0]);
}

#[test]
fn holm_steps_down_and_keeps_the_order() {
    assert_eq!(holm(&[0.25, 0.0625, 0.75, 0.078125]), [0.5, 0.25, 0.75, 0.25]);
    assert_eq!(holm(&[0.75, 0.75]), [1.0, 1.0]);
}

#[test]
fn a_stall_on_either_side_leaves_the_truth_in_the_total_s_interval() {
    for side in 0..2 {
        let mut pairs = vec![[1.0; 2]; 50];
        (pairs[7][side], pairs[30][side]) = (1000.0, 1000.0);
        let found = total(&pairs).unwrap();
        assert!(found.covers(1.0) && found.covers(found.value) && found.value.ln().abs() > 3.0);
    }
}

/// The ratio is 1% above or below its long-run mean, in spells of random length.
#[test]
fn intervals_cover_the_truth_through_spells() {
    let mut rng = Rng::with_seed(4);
    for (runs, spells, least) in [(12, 0, 930), (300, 0, 930), (300, 30, 920), (300, 6, 820)] {
        let covered = coverage(&format!("{runs} runs in {spells} spells"), 0.02, || {
            let mut state = if spells == 0 { 0.0 } else { [-0.01, 0.01][rng.usize(..2)] };
            let run = |_| {
                state *= if rng.usize(..runs) < spells { -1.0 } else { 1.0 };
                0.02 + state + 0.002 * heavy_tailed(&mut rng)
            };
            paired(&Vec::from_iter((0..runs).map(run)))
        });
        assert!((least..=985).contains(&covered), "{covered} of {runs} runs in {spells} spells");
    }
}

/// The host stalls in proportion to the time that passes, for a time with no finite variance. The last
/// monitor pauses in one run of ten, for as long as the run takes.
#[test]
fn the_total_s_interval_covers_the_truth() {
    let mut rng = Rng::with_seed(5);
    for (runs, cost, pauses) in [(12, 1.02, 0), (300, 1.02, 0), (300, 1.0, 1)] {
        let truth = cost + 0.1 * f64::from(pauses);
        let covered =
            coverage(&format!("totals of {runs} runs, {pauses} in 10 paused"), truth, || {
                let run = |_| {
                    let (level, pause) = (1.0 + rng.f64(), f64::from(rng.u8(..10) < pauses));
                    [cost + pause, 1.0].map(|cost| {
                        let time = level * cost * (1.0 + 0.05 * (rng.f64() - 0.5));
                        let stalls = rng.f64() < 0.1 * time;
                        time + if stalls { 0.1 * (1.0 - rng.f64()).powf(-1.0 / 1.5) } else { 0.0 }
                    })
                };
                total(&Vec::from_iter((0..runs).map(run)))
            });
        assert!((930..=995).contains(&covered), "{covered} at {runs} runs");
    }
}
