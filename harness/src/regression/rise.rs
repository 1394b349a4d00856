//! How far a ratio has moved from one side to the other, block by block.

use crate::stats::{Blocks, Mean};
use crate::study::{BlockValues, Comparison, Metric};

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

/// What two sides have in common beyond their ratios.
#[derive(Clone, Copy)]
pub struct Meeting {
    /// Whether they are folders of rounds.
    pub by_rounds: bool,
    /// Whether those ran in turn on one machine, so that their times compare.
    pub in_turn: bool,
    /// Whether their programs differ, and the gate could link one of them in only one order.
    pub has_one_link_order: bool,
    /// The new study's own budget, in percent.
    pub budget: f64,
}

/// The same ratio on both sides.
#[derive(Clone, Copy)]
pub struct Rise<'a> {
    pub old: &'a Comparison,
    pub new: &'a Comparison,
    pub meeting: Meeting,
}

impl Rise<'_> {
    /// Any figure of the new side, less the old side's. Blocks of the same rounds are pairs.
    fn of(self, new: Blocks, old: Blocks) -> Mean {
        let (ours, theirs) = (&self.new.values, &self.old.values);
        // The same measurements, as opposed to two that happen to agree, differ by exactly nothing.
        match self.meeting.by_rounds && ours.runs == theirs.runs || ours == theirs {
            true => new.with(old, |new, old| new - old).mean(),
            false => new.mean().minus(old.mean()),
        }
    }

    pub fn figures(self) -> Figures {
        let (old, new) = (&self.old.values, &self.new.values);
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
    pub fn extra_ns(self) -> Option<Mean> {
        let (old, new) = (&self.old.values, &self.new.values);
        let value = new.added_ns() - old.added_ns();
        // A variant that is ahead adds no time, and its lead shrinks whenever the program gets faster.
        (self.meeting.in_turn && new.added_ns() > 0.0)
            .then(|| Mean { value, ..self.of(new.extra_ns, old.extra_ns) })
    }

    pub fn metric(self, metric: Metric) -> Option<Mean> {
        Some(self.of(self.new.metric(metric)?.blocks, self.old.metric(metric)?.blocks))
    }
}
