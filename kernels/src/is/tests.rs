//! IS's ranks against sorting, and its verdict on right and wrong answers.

use super::*;
use crate::numeric::on_team;

fn ranks_of(isa: Isa, keys: &[u32], values: usize, workers: usize) -> Vec<u32> {
    let mut tallies: Vec<_> = (0..workers).map(|_| Tally::new(values, workers).unwrap()).collect();
    for (worker, tally) in tallies.iter_mut().enumerate() {
        // An earlier ranking must leave no trace.
        tally.count(isa, &[1; 300]);
        tally.count(isa, &keys[share(keys.len(), workers, worker)]);
    }
    let mut ranks = vec![u32::MAX; values];
    for (worker, own) in cut_evenly(&mut ranks, workers).into_iter().enumerate() {
        tally::rank(isa, &tallies, worker, own);
    }
    ranks
}

fn sorts(keys: &[u32], ranks: &[u32], workers: usize) -> bool {
    (0..workers).all(|worker| sort::sorts(keys, ranks, workers, worker).unwrap())
}

#[test]
fn a_rank_is_the_number_of_smaller_keys() {
    let mut rng = fastrand::Rng::with_seed(1);
    // More workers than values; counts that carry; and counts that are fetched ahead.
    for (values, workers) in [(4, 7), (1 << 13, 1), (1 << 13, 3), (1 << 23, 2)] {
        let top = values as u32 - 1;
        let key = |_| [rng.u32(..=top), rng.u32(..4), top - rng.u32(..4)][rng.usize(..3)];
        let mut keys: Vec<u32> = (0..50_001).map(key).collect();
        let all_ranks = Isa::all().map(|isa| ranks_of(isa, &keys, values, workers));
        assert!(all_ranks[0] == all_ranks[1] && sorts(&keys, &all_ranks[0], workers));
        keys.sort_unstable();
        for (value, &rank) in (0..).zip(&all_ranks[0]) {
            assert_eq!(rank as usize, keys.partition_point(|&key| key < value), "value {value}");
        }
    }
}

#[test]
fn any_one_wrong_rank_fails_the_sorting_check() {
    let mut keys = vec![0; 500];
    generate(&mut keys, 0, 64);
    let ranks = ranks_of(Isa::best(), &keys, 64, 1);
    for workers in [1, 2, 7] {
        assert!(sorts(&keys, &ranks, workers));
        for value in 0..ranks.len() {
            for error in [1, -1, 400, i32::MAX] {
                let mut wrong = ranks.clone();
                wrong[value] = wrong[value].wrapping_add_signed(error);
                assert!(
                    !sorts(&keys, &wrong, workers),
                    "{workers} workers, {value} off by {error}"
                );
            }
        }
    }
}

#[test]
fn every_instruction_set_gives_the_published_answer() {
    for isa in Isa::all() {
        let solution = on_team(3, |team| solve(team, Problem::of(Class::S), isa));
        assert_eq!((solution.verified, solution.answer), (true, Answer::Checks(51)));
    }
}

#[test]
fn a_wrong_answer_is_not_verified() {
    let mut wrong = Problem::of(Class::S);
    wrong.probes[2].rank += 1;
    let solution = on_team(1, |team| solve(team, wrong, Isa::best()));
    assert_eq!((solution.verified, solution.answer), (false, Answer::Checks(41)));
}
