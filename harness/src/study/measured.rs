//! A figure beside time, from the samples of two variants.

use super::pairing::Pairing;
use super::{Method, Metric, Sample, Verdict, round};
use crate::stats::{self, Blocks, Estimate};
use serde::Serialize;

/// A figure of two variants in one cell.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Measured {
    /// Which figure it is.
    pub metric: Metric,
    /// The variant's.
    pub value: f64,
    /// That of the variant which it is against.
    pub against: f64,
    /// Their ratio.
    pub ratio: Estimate,
    /// Against the plan's budget for the figure, if it has one.
    pub verdict: Option<Verdict>,
    /// The logarithm of each block's ratio.
    #[serde(skip)]
    pub blocks: Blocks,
}

impl Metric {
    /// The figure of one variant over some of its runs, if each of them has it. Those that add up are
    /// for a step.
    pub(super) fn over(self, runs: &[&Sample]) -> Option<f64> {
        let of = |run: &&Sample| match self {
            Metric::Memory => run.peak_bytes,
            Metric::P99 => run.p99_ns,
            Metric::Longest => run.longest_ns,
            Metric::Cpu => run.cpu_ns,
            Metric::Instructions => run.instructions,
            Metric::Cycles => run.cycles,
        };
        let mut values: Vec<f64> =
            runs.iter().map(|run| Some(of(run)? as f64)).collect::<Option<_>>()?;
        values.sort_by(f64::total_cmp);
        let steps = runs.first()?.steps;
        let figure = match self {
            // A run of few steps knows only its longest. All n of its steps are under the 99th percentile
            // with a chance of 0.99ⁿ, so that share of the runs' longest steps is.
            Metric::P99 if steps < 100 => {
                values[(0.99f64.powi(steps as i32) * values.len() as f64).ceil() as usize - 1]
            }
            Metric::Memory | Metric::P99 => stats::typical(&values),
            Metric::Longest => values[values.len() - 1],
            _ => values.iter().sum::<f64>() / runs.iter().map(|run| run.steps as f64).sum::<f64>(),
        };
        (figure > 0.0).then_some(figure)
    }

    fn of(self, pairing: &Pairing) -> Option<Measured> {
        // Interleaved variants share a process, and have only their steps to themselves.
        let is_of_steps = matches!(self, Metric::P99 | Metric::Longest);
        (is_of_steps || pairing.method == Method::Whole).then_some(())?;
        let both = |runs: &[[&Sample; 2]]| {
            let side = |side: usize| self.over(&Vec::from_iter(runs.iter().map(|run| run[side])));
            side(0).zip(side(1))
        };
        let (value, against) = both(&pairing.runs)?;
        let logs = stats::cut(&pairing.runs)?.map(|block| both(block).map(|(a, b)| (a / b).ln()));
        let blocks = Blocks(logs.into_iter().collect::<Option<Vec<_>>>()?.try_into().ok()?);
        let ratio = blocks.around(value / against).map(round);
        Some(Measured {
            metric: self,
            value: round(value),
            against: round(against),
            ratio,
            verdict: None,
            blocks,
        })
    }
}

/// Every figure of one pairing's variants, each from the first of a cell's pairings that has it.
pub fn metrics(pairing: &Pairing, all: &[Pairing]) -> Vec<Measured> {
    let same =
        || all.iter().filter(|it| (it.variant, it.against) == (pairing.variant, pairing.against));
    Metric::ALL.iter().filter_map(|metric| same().find_map(|it| metric.of(it))).collect()
}
