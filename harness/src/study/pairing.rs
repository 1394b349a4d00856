//! The paired runs behind one ratio.

use super::task::Task;
use super::variant::Variant;
use super::{Method, Sample, Series};
use crate::stats::{self, Blocks};
use itertools::Itertools;
use std::collections::BTreeMap;

/// Threads outside the team count as a monitor's own once they take this share of the runs' time,
const BACKGROUND_SHARE: f64 = 0.01;
/// and this many nanoseconds a run, which is well above the error of reading the clocks.
const BACKGROUND_NS: f64 = 50_000.0;

/// Two variants of a cell, by one method.
pub struct Pairing<'a> {
    pub variant: &'a Variant,
    pub against: &'a Variant,
    pub method: Method,
    /// The time that the cell would have taken if all its series were like this one's.
    pub cell_seconds: f64,
    /// The variant's sample and then the other's, in the order of their runs. Never empty.
    pub runs: Vec<[&'a Sample; 2]>,
    /// Whether either works on a thread of its own, which interleaving cannot see.
    pub background: bool,
}

/// The values that a ratio's intervals come from, one for each block. `compare` tests these.
#[derive(Clone, Debug, PartialEq)]
pub struct BlockValues {
    /// The logarithm of the ratio of typical steps.
    pub typical: Blocks,
    /// The logarithm of the ratio of totals.
    pub total: Blocks,
    /// The nanoseconds that the variant adds to a step.
    pub extra_ns: Blocks,
    /// The typical step of the variant that it is against, over all runs.
    pub step_ns: f64,
    /// The numbers of the runs, or rounds.
    pub runs: Vec<u32>,
}

impl BlockValues {
    /// `None` if there are too few runs.
    pub fn of(Pairing { runs, .. }: &Pairing) -> Option<BlockValues> {
        let typical = Blocks::typical(&Vec::from_iter(runs.iter().map(log_ratio)))?;
        let steps = Vec::from_iter(runs.iter().map(|[_, against]| against.step_ns));
        Some(BlockValues {
            typical,
            total: Blocks::total(&Vec::from_iter(runs.iter().map(totals)))?,
            extra_ns: typical.with(Blocks::typical(&steps)?, |log, step| step * log.exp_m1()),
            step_ns: stats::typical(&steps),
            runs: runs.iter().map(|run| run[0].run).collect(),
        })
    }
}

/// The logarithm of a run's ratio of typical steps.
pub fn log_ratio([ours, theirs]: &[&Sample; 2]) -> f64 {
    (ours.step_ns / theirs.step_ns).ln()
}

/// A run's two total times.
pub fn totals(run: &[&Sample; 2]) -> [f64; 2] {
    run.map(|sample| sample.total_ns as f64)
}

/// One variant's samples in one series, by run.
pub fn runs<'a>(
    samples: &[&'a Sample],
    series: &Series,
    variant: &str,
) -> BTreeMap<u32, &'a Sample> {
    let wanted = |sample: &&&Sample| sample.variant == variant && sample.series == *series;
    samples.iter().filter(wanted).map(|&sample| (sample.run, sample)).collect()
}

impl Task {
    /// Every pairing that the cell's samples give, the interleaved ones first.
    pub fn pairings<'a>(&'a self, samples: &[&'a Sample]) -> Vec<Pairing<'a>> {
        let mut all = Vec::new();
        for (series, tally) in self.series.iter().zip(&self.tallies) {
            // Every series gets an equal share of a cell's time.
            let cell_seconds = tally.seconds() * self.series.len() as f64;
            let (method, pairs) = match series {
                Series::Whole => (Method::Whole, self.whole_pairs()),
                _ => (Method::Interleaved, self.variants_of(series).into_iter().tuples().collect()),
            };
            for (variant, against) in pairs {
                let others = runs(samples, series, &against.name);
                let ours = runs(samples, series, &variant.name).into_iter();
                let runs: Vec<_> =
                    ours.filter_map(|(run, sample)| Some([sample, *others.get(&run)?])).collect();
                let background = [variant, against].iter().any(|it| is_in_background(it, samples));
                if !runs.is_empty() {
                    all.push(Pairing { variant, against, method, cell_seconds, runs, background });
                }
            }
        }
        all
    }
}

/// Whether a variant says that it works outside the team, or was measured to.
fn is_in_background(variant: &Variant, samples: &[&Sample]) -> bool {
    // An interleaved run's CPU times are of both variants, and are laid to the one under test.
    let is_tested = |sample: &&&Sample| match &sample.series {
        Series::Interleaved { variant: tested, .. } => *tested == variant.name,
        Series::Whole => sample.variant == variant.name,
    };
    let own = || samples.iter().filter(is_tested);
    let count = own().count() as f64;
    let time: f64 = own().map(|sample| sample.total_ns as f64).sum();
    let outside: f64 = own().filter_map(|sample| sample.background_ns).map(|ns| ns as f64).sum();
    // The first release, whose recorder had no thread, stored neither CPU times nor batches.
    let is_declared =
        variant.background && own().any(|it| it.cpu_ns.is_some() || it.batch.is_some());
    is_declared || outside > (BACKGROUND_SHARE * time).max(BACKGROUND_NS * count)
}
