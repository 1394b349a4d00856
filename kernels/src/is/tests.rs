//! IS's ranks against sorting, and its verdict on right and wrong answers.

use super::*;
use crate::numeric::on_team;

fn ranks_of(isa: Isa, keys: &[u32], values: usize, workers: usize) -> Vec<u32> {
    let mut tallies: Vec<_> = (0..workers).map(|_| Tally::new(values).unwrap()).collect();
    for (worker, tally) in tallies.iter_mut().enumerate() {
        // An earlier ranking must leave no trace.
        tally.count(isa, &[1; 300]);
        tally.count(isa, &keys[share(keys.len(), workers, worker)]);
    }
    let mut ranks = vec![[u32::MAX; BLOCK]; values / BLOCK];
    for (worker, own) in cut_evenly(&mut ranks, workers).into_iter().enumerate() {
        tally::rank(isa, &tallies, share(values / BLOCK, workers, worker), own);
    }
    ranks.into_flattened()
}

#[test]
fn a_rank_is_the_number_of_smaller_keys() {
    let mut rng = fastrand::Rng::with_seed(1);
    // More workers than blocks, or than add up in 16 bits; one batch or many.
    let shapes = [(1 << 10, 1), (1 << 10, 7), (1 << 10, 600), (1 << 13, 3), (1 << 17, 2)];
    // With no crowding, bytes carry but nibbles do not overflow. With some, bytes and nibbles do.
    for ((values, workers), crowding) in
        shapes.into_iter().flat_map(|it| [(it, 0), (it, 1), (it, 70)])
    {
        let top = values as u32 - 1;
        let key = |_| match rng.usize(..100) < crowding {
            true => [rng.u32(..9), top][rng.usize(..2)],
            false => rng.u32(..=top),
        };
        let mut keys: Vec<u32> = (0..200_001).map(key).collect();
        let all_ranks = Vec::from_iter(Isa::all().map(|isa| ranks_of(isa, &keys, values, workers)));
        assert!(all_ranks.iter().all(|ranks| *ranks == all_ranks[0]));
        let mut placed = keys.clone();
        assert!(on_team(workers.min(7), |team| sort::sorts(team, &mut placed, &all_ranks[0])));
        keys.sort_unstable();
        assert!(placed == keys);
        for (value, &rank) in (0..).zip(&all_ranks[0]) {
            assert_eq!(rank as usize, keys.partition_point(|&key| key < value), "value {value}");
        }
    }
}

#[test]
fn any_one_wrong_rank_fails_the_sorting_check() {
    let mut keys = vec![0; 500];
    generate(&mut keys, 0, 64);
    let ranks = &ranks_of(Isa::best(), &keys, BLOCK, 1)[..64];
    for workers in [1, 2, 7] {
        on_team(workers, |team| {
            assert!(sort::sorts(team, &mut keys.clone(), ranks)?);
            for value in 0..ranks.len() {
                for error in [1, -1, 400, i32::MAX] {
                    let mut wrong = ranks.to_vec();
                    wrong[value] = wrong[value].wrapping_add_signed(error);
                    let sorted = sort::sorts(team, &mut keys.clone(), &wrong)?;
                    assert!(!sorted, "{workers} workers, {value} off by {error}");
                }
            }
            Ok(())
        });
    }
}

#[test]
fn every_instruction_set_gives_the_published_answer() {
    for isa in Isa::all() {
        let solution = on_team(3, |team| solve(team, Problem::of(Class::S), isa));
        assert_eq!((solution.verified, solution.answer), (true, Some(Answer::Checks(51))));
    }
}

#[test]
fn a_wrong_answer_is_not_verified() {
    let mut wrong = Problem::of(Class::S);
    wrong.probes[2].rank += 1;
    let solution = on_team(1, |team| solve(team, wrong, Isa::best()));
    assert_eq!((solution.verified, solution.answer), (false, Some(Answer::Checks(41))));
}
