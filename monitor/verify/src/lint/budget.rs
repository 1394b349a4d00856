//! The limits on one search: states, steps and memory.

use crate::limit::{Limit, Meter};
use crate::protocol::action::Fault;

/// The work allowed for each state that the limit on states allows.
const STEPS_PER_STATE: usize = 200;
const MEMORY: Limit = Limit::new(512, "MiB of memory");

pub(super) struct Budget {
    states: Limit,
    steps: Meter,
    stored: usize,
}

impl Budget {
    pub fn new(max_states: usize) -> Budget {
        let steps = Limit::new(max_states.max(1000).saturating_mul(STEPS_PER_STATE), "steps");
        Budget { states: Limit::new(max_states, "states"), steps: Meter::new(steps), stored: 0 }
    }

    /// Starts a new count of steps, so that a search that ran out can still be examined. That
    /// may take a quarter more memory.
    pub fn renew(&mut self) {
        self.steps.reset();
        self.stored = self.stored.min((MEMORY.most << 20) / 4 * 3);
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), Fault> {
        Ok(self.steps.spend(steps)?)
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
