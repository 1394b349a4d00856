//! The limits on one search: states, steps and memory.

use crate::limit::Limit;
use crate::protocol::action::Fault;

/// The work allowed for each state that the limit on states allows.
const STEPS_PER_STATE: usize = 200;
const MEMORY: Limit = Limit::new(512, "MiB of memory");

pub(super) struct Budget {
    states: Limit,
    steps: Limit,
    spent: usize,
    stored: usize,
}

impl Budget {
    pub fn new(max_states: usize) -> Budget {
        let steps = Limit::new(max_states.max(1000).saturating_mul(STEPS_PER_STATE), "steps");
        Budget { states: Limit::new(max_states, "states"), steps, spent: 0, stored: 0 }
    }

    /// Starts a new count of steps, so that a search that ran out can still be examined. That
    /// may take a quarter more memory.
    pub fn renew(&mut self) {
        self.spent = 0;
        self.stored = self.stored.min((MEMORY.most << 20) / 4 * 3);
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), Fault> {
        self.spent = self.spent.saturating_add(steps);
        Ok(self.steps.check(self.spent)?)
    }

    /// Accounts for `bytes` that are kept until the search ends.
    pub fn store(&mut self, bytes: usize) -> Result<(), Fault> {
        self.stored = self.stored.saturating_add(bytes);
        Ok(MEMORY.check(self.stored.div_ceil(1 << 20))?)
    }

    /// Whether there is room for `count` states.
    pub fn admit(&self, count: usize) -> Result<(), Fault> {
        Ok(self.states.check(count)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_runs_out_whatever_the_limit_on_states() {
        let mut budget = Budget::new(usize::MAX);
        assert!(budget.store(512 << 20).is_ok());
        let limit = budget.store(1).unwrap_err();
        assert!(limit.to_string().ends_with("the limit of 512 MiB of memory"));
        budget.renew();
        assert!(budget.store(128 << 20).is_ok() && budget.store(1).is_err());
    }
}
