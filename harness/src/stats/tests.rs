//! The statistics against enumeration, and against their definitions on random input.

use super::*;

fn close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-9 * b.abs()
}

#[test]
fn null_distributions_match_enumeration() {
    let ranks = |mask: u32| (0..10).filter(move |bit| mask >> bit & 1 == 1).map(|bit| bit + 1);
    for value in 0..=55 {
        let ways = (0..1024).filter(|&mask| ranks(mask).sum::<u64>() <= value).count();
        assert_eq!(Null::signed_rank(10).at_most(value), ways as f64 / 1024.0);
    }
    for value in 0..=24 {
        let fours = (0..1024u32).filter(|mask| mask.count_ones() == 4);
        let ways = fours.filter(|&mask| ranks(mask).sum::<u64>() - 10 <= value).count();
        assert_eq!(Null::rank_sum(4, 6).at_most(value), ways as f64 / 210.0);
    }
    assert_eq!(Null::sign(10).at_most(1), 11.0 / 1024.0);
}

#[test]
fn the_normal_approximation_continues_the_exact_counts() {
    assert!(close(null::normal_below(-1.959963984540054), 0.025));
    assert!(close(null::normal_below(-5.0), 2.866515718791933e-7));
    assert!(close(null::normal_below(3.0), 0.9986501019683699));
    let share = |null: Null| null.largest_within(0.025).unwrap() as f64 / null.most() as f64;
    assert!((share(Null::signed_rank(100)) - share(Null::signed_rank(101))).abs() < 0.002);
    assert!((share(Null::rank_sum(50, 50)) - share(Null::rank_sum(50, 51))).abs() < 0.002);
    assert!((share(Null::sign(100)) - share(Null::sign(101))).abs() < 0.01);
}

#[test]
fn selection_matches_sorting_every_pair() {
    let mut rng = fastrand::Rng::with_seed(1);
    for round in 0..100 {
        let mut draw = || -> Vec<f64> {
            let count = rng.usize(1..12);
            let tied = round % 2 == 0;
            (0..count).map(|_| if tied { rng.i8(-2..3).into() } else { rng.f64() - 0.5 }).collect()
        };
        let (a, b) = (&draw(), &draw());
        let averages = (0..a.len()).flat_map(|i| a[i..].iter().map(move |y| (a[i] + y) / 2.0));
        let differences = a.iter().flat_map(|x| b.iter().map(move |y| x - y));
        for (sums, all) in [
            (Sums::walsh(a), averages.collect::<Vec<_>>()),
            (Sums::differences(a, b), differences.collect()),
        ] {
            let found: Vec<f64> = (0..all.len() as u64).map(|rank| sums.nth(rank)).collect();
            assert_eq!(found, sorted(&all));
        }
    }
}

#[test]
fn an_interval_ends_where_its_test_starts_to_reject() {
    let mut rng = fastrand::Rng::with_seed(2);
    for n in [6, 10, 30, 300, 5000] {
        let mut draw = || -> Vec<f64> { (0..n).map(|_| rng.f64()).collect() };
        let (a, b) = (draw(), draw());
        let agree = |estimate: Estimate, test: &dyn Fn(f64) -> PValues| {
            assert!(test(estimate.low.next_down()).above <= 0.025);
            assert!(test(estimate.low).above > 0.025);
            assert!(test(estimate.high.next_up()).below <= 0.025);
            assert!(test(estimate.high).below > 0.025);
        };
        agree(paired(&a).unwrap(), &|centre| paired_test(&a, centre));
        agree(shift(&a, &b).unwrap(), &|by| shift_test(&a, &b, by));
    }
}

#[test]
fn small_and_tied_samples() {
    assert_eq!(paired(&[1.0; FEWEST - 1]), None);
    assert_eq!(median(&[]), None);
    assert_eq!(shift(&[], &[1.0; 200]), None);
    assert_eq!(paired(&[1.0; FEWEST]), Some(Estimate { value: 1.0, low: 1.0, high: 1.0 }));
    assert_eq!(paired_test(&[0.0; 20], 0.0), PValues { above: 1.0, below: 1.0 });
    let ten: Vec<f64> = (1..=10).map(f64::from).collect();
    assert_eq!(median(&ten), Some(Estimate { value: 5.5, low: 2.0, high: 9.0 }));
    assert_eq!(middle(&[3.0, 1.0, 2.0]), Some(2.0));
}

#[test]
fn holm_steps_down_and_keeps_the_order() {
    assert_eq!(holm(&[0.25, 0.0625, 0.75, 0.078125]), [0.5, 0.25, 0.75, 0.25]);
    assert_eq!(holm(&[0.75, 0.75]), [1.0, 1.0]);
}

#[test]
fn the_total_s_test_is_the_one_that_flips_signs() {
    let mut rng = fastrand::Rng::with_seed(3);
    for n in [6, 9, 11] {
        let pairs: Vec<[f64; 2]> = (0..n).map(|_| [1.0 + rng.f64(), 1.0 + rng.f64()]).collect();
        for stated in [0.8, 1.0, 1.1] {
            let sum = |flips: u32| -> f64 {
                let sign = |index: usize| if flips >> index & 1 == 1 { -1.0 } else { 1.0 };
                pairs.iter().enumerate().map(|(index, [a, b])| sign(index) * (a - stated * b)).sum()
            };
            let as_large = (0..1 << n).filter(|&flips| sum(flips) >= sum(0)).count();
            assert_eq!(total_test(&pairs, stated).above, as_large as f64 / f64::from(1 << n));
        }
        let Estimate { low, high, .. } = total(&pairs).unwrap();
        assert!(total_test(&pairs, low.next_down()).above <= 0.025);
        assert!(total_test(&pairs, low).above > 0.025 && total_test(&pairs, high).below > 0.025);
    }
    assert_eq!(total(&[[1.0; 2]; FEWEST - 1]), None);
}

#[test]
fn a_stall_widens_the_total_s_interval_on_one_side() {
    let mut pairs = vec![[1.0; 2]; 50];
    pairs[7][0] = 1000.0;
    let steady = [[1.0; 2]; 40];
    for Estimate { value, low, high } in
        [total(&pairs), total_shift(&pairs, &steady)].map(Option::unwrap)
    {
        assert!(low == 1.0 && value > 20.0 && high > value);
    }
    assert!(total_shift_test(&pairs, &steady, 1.1).above > 0.4);
}
