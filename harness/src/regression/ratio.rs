//! One ratio of one side, block by block, and how far it has moved from the other side's.

use crate::report::select::Key;
use crate::stats::{self, Blocks, Estimate, Mean};
use crate::study::{Measured, Metric, Pairing, Spin, Task, log_ratio, metrics, totals};
use protoll_kernels::Part;

#[derive(PartialEq)]
pub struct Ratio {
    pub key: Key,
    pub part: Part,
    pub oversubscribed: bool,
    /// Whether a variant works on a thread of its own.
    pub background: bool,
    pub spin: Spin,
    /// The ratio of typical steps.
    pub value: f64,
    /// The figures beside time.
    metrics: Vec<Measured>,
    /// The typical step of the variant that it is against.
    step_ns: f64,
    /// `None` if there are too few rounds.
    blocks: Option<Figures<Blocks>>,
    /// The numbers of its runs, or rounds.
    runs: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Figures<T> {
    /// The logarithm of the ratio of typical steps.
    pub typical: T,
    /// The logarithm of the ratio of totals.
    pub total: T,
    /// The same, but in no block below the typical step's. A stall that falls on the other side says
    /// nothing against this one, yet widens the total's interval. This figure is at least the total, so it
    /// can show a pass as well.
    pub total_at_most: T,
    /// The nanoseconds that the variant adds to a step.
    pub extra_ns: T,
}

impl Ratio {
    pub fn new(task: &Task, pairing: &Pairing, all: &[Pairing]) -> Ratio {
        let Pairing { variant, against, runs, background, .. } = pairing;
        let logs = Vec::from_iter(runs.iter().map(log_ratio));
        let steps = Vec::from_iter(runs.iter().map(|[_, against]| against.step_ns));
        let blocks = Blocks::typical(&logs).and_then(|typical| {
            let total = Blocks::total(&Vec::from_iter(runs.iter().map(totals)))?;
            let extra_ns = typical.with(Blocks::typical(&steps)?, |log, step| step * log.exp_m1());
            Some(Figures { typical, total, total_at_most: total.with(typical, f64::max), extra_ns })
        });
        let [variant_name, against] = [variant, against].map(|it| it.name.clone());
        let (cell, method) = (task.cell.clone(), pairing.method());
        Ratio {
            key: Key { cell, variant: variant_name, against, method },
            part: variant.part,
            oversubscribed: task.oversubscribed,
            background: *background,
            spin: task.spin,
            value: blocks.map_or_else(|| stats::typical(&logs), |it| it.typical.mean().value).exp(),
            metrics: metrics(pairing, all),
            step_ns: stats::typical(&steps),
            blocks,
            runs: runs.iter().map(|run| run[0].run).collect(),
        }
    }

    /// The ratio of typical steps. With too few rounds, its interval is unbounded.
    pub fn estimate(&self) -> Estimate {
        let unbounded = Estimate { value: self.value, low: 0.0, high: f64::INFINITY };
        self.means().map_or(unbounded, |means| means.typical.estimate().map(f64::exp))
    }

    /// The variant's typical step.
    pub fn variant_ns(&self) -> f64 {
        self.step_ns * self.value
    }

    /// How much of that the other variant does not take.
    pub fn extra_ns(&self) -> f64 {
        self.variant_ns() - self.step_ns
    }

    pub fn means(&self) -> Option<Figures<Mean>> {
        let Figures { typical, total, total_at_most, extra_ns } = self.blocks?;
        let [typical, total, total_at_most, extra_ns] =
            [typical, total, total_at_most, extra_ns].map(Blocks::mean);
        Some(Figures { typical, total, total_at_most, extra_ns })
    }

    pub fn metric(&self, metric: Metric) -> Option<&Measured> {
        self.metrics.iter().find(|found| found.metric == metric)
    }

    /// A figure of ours less `old`'s. If the sides are `by_rounds`, blocks of the same rounds are pairs.
    pub fn rise(&self, old: &Ratio, by_rounds: bool, [ours, theirs]: [Blocks; 2]) -> Mean {
        // The same measurements, as opposed to two that happen to agree, differ by exactly nothing.
        match by_rounds && self.runs == old.runs || self.blocks == old.blocks {
            true => ours.with(theirs, |new, old| new - old).mean(),
            false => ours.mean().minus(theirs.mean()),
        }
    }

    /// The same for each figure of time.
    pub fn rise_from(&self, old: &Ratio, by_rounds: bool) -> Option<Figures<Mean>> {
        let rise = |ours, theirs| self.rise(old, by_rounds, [ours, theirs]);
        let (ours, theirs) = (self.blocks?, old.blocks?);
        // What our totals would be if they had risen from the old ones just as the typical step has.
        let in_step = ours
            .typical
            .with(theirs.typical, |new, old| new - old)
            .with(theirs.total, |rise, old| old + rise);
        Some(Figures {
            total_at_most: rise(ours.total.with(in_step, f64::max), theirs.total),
            typical: rise(ours.typical, theirs.typical),
            total: rise(ours.total, theirs.total),
            // Centred on the two figures that are printed beside it.
            extra_ns: Mean {
                value: self.extra_ns() - old.extra_ns(),
                ..rise(ours.extra_ns, theirs.extra_ns)
            },
        })
    }
}
