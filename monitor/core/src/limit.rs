//! A stated limit, and the words in which a refusal names it. Reaching one is never a verdict.

/// A bound on something that an input can make grow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the limit of {most} {what}")]
pub struct Limit {
    pub most: usize,
    /// What is counted, in the plural.
    pub what: &'static str,
}

impl Limit {
    pub const STATES: Limit = Limit::new(10_000, "simultaneous states");

    pub const fn new(most: usize, what: &'static str) -> Limit {
        Limit { most, what }
    }

    #[inline]
    pub fn check(self, count: usize) -> Result<(), Limit> {
        if count > self.most { Err(self) } else { Ok(()) }
    }

    /// As [`Limit::check`], with an error of one word, for a monitor's work on every event.
    #[inline]
    pub fn admit(&'static self, count: usize) -> Result<(), &'static Limit> {
        if count <= self.most { Ok(()) } else { Err(self) }
    }
}

/// Counts what has been spent against a limit.
#[derive(Clone, Debug)]
pub struct Meter {
    limit: Limit,
    spent: usize,
}

impl Meter {
    pub fn new(limit: Limit) -> Meter {
        Meter { limit, spent: 0 }
    }

    #[inline]
    pub fn spend(&mut self, amount: usize) -> Result<(), Limit> {
        self.spent = self.spent.saturating_add(amount);
        self.limit.check(self.spent)
    }

    pub fn reset(&mut self) {
        self.spent = 0;
    }
}
