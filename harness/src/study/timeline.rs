//! A ratio block by block, which shows when the machine changed during a study.

use super::pairing::{Pairing, log_ratio};
use super::task::Task;
use super::{Cell, Sample, Study, round};
use crate::stats::{self, Blocks, Estimate};
use serde::Serialize;
use std::collections::HashMap;

/// Blocks disagree only from this share of the ratio up: with work, and with only messages.
const NOTABLE: [f64; 2] = [0.005, 0.05];

/// Cores count as far apart from this round trip up. Those that share a cache take about half of it.
pub const FAR_NS: u64 = 150;

/// One block of a ratio's runs.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Block {
    /// Its middle, in seconds of measuring since the study began.
    pub seconds: f64,
    /// The typical step's ratio in it.
    pub ratio: f64,
    /// A cache line's typical way to another core and back.
    pub round_trip_ns: Option<f64>,
}

/// When each batch of each shard began. Time passes only while the study measures.
#[derive(Default)]
pub struct Clock {
    starts: HashMap<(usize, u32), f64>,
    ends: HashMap<usize, f64>,
}

impl Clock {
    /// A folder of rounds has no clock, nor has a study without batches.
    pub fn of(study: &Study) -> Clock {
        let (tasks, mut clock) = (study.tasks(), Clock::default());
        let shards: HashMap<&Cell, usize> = tasks.iter().map(|it| (&it.cell, it.shard)).collect();
        for sample in study.samples.iter().filter(|_| study.rounds.is_empty()) {
            let Some((&shard, batch)) = shards.get(&sample.cell).zip(sample.batch) else {
                continue;
            };
            let now = clock.ends.entry(shard).or_default();
            clock.starts.entry((shard, batch)).or_insert(*now);
            *now += sample.wall_seconds();
        }
        clock
    }

    /// How long the study watched its machine; of several, the one that it watched least.
    pub fn watched(&self) -> Option<f64> {
        self.ends.values().copied().reduce(f64::min).map(round)
    }

    /// The blocks of a ratio, if the clock knows its runs.
    pub fn blocks(&self, task: &Task, pairing: &Pairing) -> Option<Vec<Block>> {
        let block = |runs: &[[&Sample; 2]]| {
            let typical = |figure: &dyn Fn(&Sample) -> Option<f64>| {
                let values = Vec::from_iter(runs.iter().filter_map(|run| figure(run[0])));
                (!values.is_empty()).then(|| round(stats::typical(&values)))
            };
            Some(Block {
                seconds: typical(&|it| self.starts.get(&(task.shard, it.batch?)).copied())?,
                ratio: round(stats::typical(&Vec::from_iter(runs.iter().map(log_ratio))).exp()),
                round_trip_ns: typical(&|it| it.round_trip_ns.map(|ns| ns as f64)),
            })
        };
        stats::cut(&pairing.runs)?.into_iter().map(block).collect()
    }
}

/// Whether the highest block and the lowest are further apart than the noise within them explains,
/// and far enough to matter.
pub fn disagree(cell: &Cell, pairing: &Pairing) -> Option<bool> {
    let logs = Vec::from_iter(pairing.runs.iter().map(log_ratio));
    let mut blocks = stats::cut(&logs)?;
    blocks.sort_by(|a, b| stats::typical(a).total_cmp(&stats::typical(b)));
    let [lowest, .., highest] = blocks.map(|block| Some(Blocks::typical(block)?.mean().estimate()));
    let (lowest, highest) = (lowest?, highest?);
    let notable = NOTABLE[usize::from(!cell.has_work())];
    Some(highest.low > lowest.high && highest.value - lowest.value > notable)
}

/// A round of messages, in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Round {
    /// Its phase in the variant that is compared with.
    pub phase: f64,
    /// What the other adds.
    pub extra: Estimate,
}

/// The round in the runs with near cores, and in those with far ones.
pub fn by_distance(cell: &Cell, pairing: &Pairing) -> [Option<Round>; 2] {
    [false, true].map(|is_far| {
        let is_wanted =
            |run: &&[&Sample; 2]| run[0].round_trip_ns.is_some_and(|ns| (ns >= FAR_NS) == is_far);
        let times = |[ours, theirs]: &[&Sample; 2]| {
            let rounds = ours.actions as f64 / cell.actions_per_phase()? as f64 / ours.steps as f64;
            (rounds > 0.0)
                .then(|| (theirs.step_ns / rounds, (ours.step_ns - theirs.step_ns) / rounds))
        };
        let runs = pairing.runs.iter().filter(is_wanted);
        let (phases, extras): (Vec<f64>, Vec<f64>) = runs.map(times).collect::<Option<_>>()?;
        // A few runs may have met the very moment at which the cores moved.
        let extra = stats::paired(&extras).filter(|_| extras.len() >= 2 * stats::BLOCKS)?;
        Some(Round { phase: stats::typical(&phases), extra })
    })
}
