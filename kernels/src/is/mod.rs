//! IS: ranking integer keys, ten times over.
//!
//! Source: Bailey et al., "The NAS Parallel Benchmarks", RNR-94-007. A ranking is two phases: each
//! worker counts its share of the keys, then adds up everyone's counts for its share of the values.
//! Nothing of one ranking is used in the next. `protocols/is.protocol` lists the phases.

mod problem;
mod sort;
mod tally;
#[cfg(test)]
mod tests;

use crate::numeric::{
    Buffer, Isa, Random, cut_evenly, footprint, largest_part, make_shares, share,
};
use crate::{Answer, Class, Description, Error, Solution, team::Team};
use problem::Problem;
use tally::{BLOCK, Tally};

const ITERATIONS: usize = 10;

pub(crate) fn describe(class: Class, workers: usize) -> Description {
    let Problem { keys, values, .. } = Problem::of(class);
    // The tallies are gone by the time the keys are placed.
    let ranking = workers as u64 * Tally::memory(values);
    let placing = workers as u64 * footprint::<u32>(keys / workers) + footprint::<u32>(values);
    Description {
        size: keys.to_string(),
        iterations: ITERATIONS,
        operations: (ITERATIONS * keys) as f64,
        memory: footprint::<u32>(keys) + footprint::<u32>(values) + ranking.max(placing),
        largest_share: largest_part(keys, workers),
    }
}

pub(crate) fn run(team: &mut Team, class: Class) -> Result<Solution, Error> {
    solve(team, Problem::of(class), Isa::best())
}

fn solve(team: &mut Team, problem: Problem, isa: Isa) -> Result<Solution, Error> {
    let workers = team.workers();
    let mut keys = Buffer::shared(team, problem.keys, workers)?;
    team.phase("Generate", &mut cut_evenly(&mut keys, workers), |worker, own| {
        generate(own, share(problem.keys, workers, worker).start, problem.values);
        []
    })?;
    let mut tallies = make_shares(team, "Prepare", |_| Tally::new(problem.values))?;
    let blocks = problem.values / BLOCK;
    let mut ranks = Buffer::shared(team, blocks, workers)?;

    // Returns how many probes had their published rank.
    let mut rank = |team: &mut Team, iterations: usize| {
        let mut passed = 0;
        team.steps(iterations, |team, step| {
            let t = step + 1;
            keys[t] = t as u32;
            keys[t + ITERATIONS] = (problem.values - t) as u32;
            team.phase("Count", &mut tallies, |worker, tally| {
                tally.count(isa, &keys[share(problem.keys, workers, worker)]);
                []
            })?;
            team.phase("Rank", &mut cut_evenly(&mut ranks, workers), |worker, own| {
                tally::rank(isa, &tallies, share(blocks, workers, worker), own);
                []
            })?;
            for probe in problem.probes {
                let rank = i64::from(ranks.as_flattened()[keys[probe.index] as usize]);
                passed += u32::from(rank == probe.rank + probe.step * t as i64);
            }
            Ok(())
        })?;
        Ok(passed)
    };
    rank(team, 1)?;
    let probes_passed = team.timed(|team| rank(team, ITERATIONS))?;
    drop(tallies);

    let sorted = sort::sorts(team, &mut keys, ranks.as_flattened())?;
    let checks = probes_passed + u32::from(sorted);
    let verified = checks as usize == problem.probes.len() * ITERATIONS + 1;
    Ok(Solution { answer: Some(Answer::Checks(checks)), verified })
}

/// Makes the keys from number `first` on. A key is `values / 4` times the sum of four draws, rounded
/// down; that sum is exact in `f64`, so integers give the same key.
fn generate(keys: &mut [u32], first: usize, values: usize) {
    let mut random = Random::after(4 * first);
    let shift = Random::BITS + 2 - values.ilog2();
    for key in keys {
        *key = (random.draw::<4>().iter().sum::<u64>() >> shift) as u32;
    }
}
