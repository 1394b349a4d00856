//! How far a ratio has moved from one side to the other, block by block.

use crate::stats::{Blocks, Mean};
use crate::study::BlockValues;

/// The logarithms of a ratio's figures of time, or of their rises.
#[derive(Clone, Copy)]
pub struct Figures {
    /// The ratio of typical steps.
    pub typical: Mean,
    /// The ratio of totals.
    pub total: Mean,
    /// The same, but in no block below the typical step's. A stall that falls on the other side says
    /// nothing against this one, yet widens the total's interval. This figure is at least the total, so it
    /// can show a pass as well.
    pub total_at_most: Mean,
}

impl BlockValues {
    /// The ratio of typical steps, unrounded.
    pub fn ratio(&self) -> f64 {
        self.typical.mean().value.exp()
    }

    /// What the variant adds to a typical step.
    pub fn added_ns(&self) -> f64 {
        self.step_ns * (self.ratio() - 1.0)
    }

    pub fn figures(&self) -> Figures {
        let total_at_most = self.total.with(self.typical, f64::max).mean();
        Figures { typical: self.typical.mean(), total: self.total.mean(), total_at_most }
    }
}

/// The same ratio on both sides.
#[derive(Clone, Copy)]
pub struct Rise<'a> {
    pub old: &'a BlockValues,
    pub new: &'a BlockValues,
    /// Whether the sides are folders of rounds, so that blocks of the same rounds are pairs.
    pub by_rounds: bool,
}

impl Rise<'_> {
    /// Any figure of the new side, less the old side's.
    pub fn of(self, new: Blocks, old: Blocks) -> Mean {
        // The same measurements, as opposed to two that happen to agree, differ by exactly nothing.
        match self.by_rounds && self.new.runs == self.old.runs || self.new == self.old {
            true => new.with(old, |new, old| new - old).mean(),
            false => new.mean().minus(old.mean()),
        }
    }

    pub fn figures(self) -> Figures {
        let Rise { old, new, .. } = self;
        // What the new totals would be if they had risen from the old ones just as the typical step has.
        let rises = new.typical.with(old.typical, |new, old| new - old);
        let in_step = rises.with(old.total, |rise, old| old + rise);
        Figures {
            typical: self.of(new.typical, old.typical),
            total: self.of(new.total, old.total),
            total_at_most: self.of(new.total.with(in_step, f64::max), old.total),
        }
    }

    /// In nanoseconds a step, and centred on the two figures that are printed beside it.
    pub fn extra_ns(self) -> Mean {
        let Rise { old, new, .. } = self;
        Mean { value: new.added_ns() - old.added_ns(), ..self.of(new.extra_ns, old.extra_ns) }
    }
}
